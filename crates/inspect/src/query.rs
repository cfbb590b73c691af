//! Running a function over the selected images of some inputs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use gcnkit_container::{
    Bytes, Census, Found, Image, KpackReference, Mapped, Place, Selection, Walk,
};
use gcnkit_demangle::{Demangler, demangle};

use crate::image::kernel_names;
use crate::{Error, Fault, KernelFilter, Match};

/// Inputs, and which of their images and kernels are wanted.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Files, folders and code object URIs.
    pub inputs: Vec<PathBuf>,
    /// The images wanted.
    pub selection: Selection,
    /// The kernels wanted. Images with none of them are passed over.
    pub kernel: Option<KernelFilter>,
}

/// One selected image, while a [`Query`] works on it.
pub struct Subject<'a> {
    /// Where it is.
    pub image: &'a Image,
    /// What it holds.
    pub bytes: &'a Bytes,
    pub(crate) demangler: &'a mut Demangler,
    wanted: Option<(&'a KernelFilter, Match)>,
}

impl Subject<'_> {
    /// Whether the query wants the kernel with this mangled name.
    pub(crate) fn wants(&mut self, name: &str) -> bool {
        self.wanted
            .is_none_or(|(filter, needed)| filter.matches(name, self.demangler) >= Some(needed))
    }
}

/// What a [`Query`] reports as it goes.
pub enum Event<R> {
    /// What the function made of an image.
    Result(Image, R),
    /// Something is broken. The rest still follows.
    Broken(Error),
}

/// What a [`Query`] met on its way.
#[derive(Debug, Default)]
pub struct Survey {
    /// All images, selected or not.
    pub images: Census,
    /// The files with NVIDIA code.
    pub nvidia: Vec<Arc<Place>>,
    /// The libraries whose device code is in kpack archives.
    pub kpack: Vec<KpackReference>,
    /// Whether anything was [`Event::Broken`].
    pub is_incomplete: bool,
}

impl Survey {
    pub(crate) fn note(&mut self, found: Found) {
        match found {
            Found::Bundle(bundle) => bundle.images.iter().for_each(|image| self.images.add(image)),
            Found::Nvidia(place) => self.nvidia.push(place),
            Found::Kpack(reference) => self.kpack.push(reference),
        }
    }

    /// What the inputs are, if they hold no image.
    pub fn why_empty(&self) -> Option<String> {
        if self.images.count() > 0 || self.is_incomplete {
            return None;
        }
        Some(match (self.kpack.first(), self.nvidia.is_empty()) {
            (Some(reference), _) => {
                format!(
                    "its GPU code is in a separate package, as {}",
                    reference.search_paths.join(" or ")
                )
            }
            (None, false) => "only NVIDIA GPU code, and none for AMD".to_owned(),
            (None, true) => "no GPU code".to_owned(),
        })
    }
}

impl Query {
    /// Calls `work` on each selected image, on all cores, and `receive` on the results in file
    /// order. A selection that matches nothing is an error.
    pub fn run<R: Send, E: From<Error>>(
        &self,
        work: impl Fn(&mut Subject<'_>) -> Result<R, Fault> + Sync,
        mut receive: impl FnMut(Event<R>) -> Result<(), E>,
    ) -> Result<Survey, E> {
        let wanted = self.kernel.as_ref().map(|filter| (filter, self.best_match(filter)));
        let work = |demangler: &mut Demangler, image: &Image, bytes: &Bytes| match wanted {
            Some((filter, needed)) if filter.best_in(bytes, demangler)? < Some(needed) => Ok(None),
            _ => work(&mut Subject { image, bytes, demangler, wanted }).map(Some),
        };
        let (mut survey, mut selected, mut matched) = (Survey::default(), false, false);
        self.walk().map(&self.selection, Demangler::new, work, |mapped| {
            if let Mapped::Selected(image, _) | Mapped::Skipped(image) = &mapped {
                survey.images.add(image);
            }
            selected |= matches!(mapped, Mapped::Selected(..));
            let event = match mapped {
                Mapped::Selected(image, Ok(Some(result))) => Event::Result(image, result),
                Mapped::Selected(image, Err(fault)) => {
                    Event::Broken(Error::in_image(&image, fault))
                }
                Mapped::Error(error) => Event::Broken(error.into()),
                Mapped::Selected(_, Ok(None)) | Mapped::Skipped(_) => return Ok(()),
                Mapped::Other(found) => {
                    survey.note(found);
                    return Ok(());
                }
            };
            matched |= matches!(event, Event::Result(..));
            survey.is_incomplete |= matches!(event, Event::Broken(_));
            receive(event)
        })?;
        let why = match &self.kernel {
            _ if matched || survey.is_incomplete => return Ok(survey),
            None if self.selection.is_everything() => return Ok(survey),
            Some(filter) if selected => filter.why_nothing_matches(self),
            _ => survey
                .why_empty()
                .unwrap_or_else(|| survey.images.why_nothing_matches(&self.selection)),
        };
        Err(Error::NothingSelected { inputs: self.name(), why }.into())
    }

    /// The inputs as they were named.
    pub fn name(&self) -> String {
        self.inputs.iter().map(|input| input.to_string_lossy()).collect::<Vec<_>>().join(", ")
    }

    fn walk(&self) -> Walk {
        Walk::new(&self.inputs)
    }

    /// An exact name wins, and whether there is one is known only by looking through everything.
    fn best_match(&self, filter: &KernelFilter) -> Match {
        let grade =
            |demangler: &mut Demangler, _: &Image, bytes: &Bytes| filter.best_in(bytes, demangler);
        let stop_at_exact = |mapped| match mapped {
            Mapped::Selected(_, Ok(Some(Match::Exact))) => Err(Match::Exact),
            _ => Ok(()),
        };
        self.walk()
            .map(&self.selection, Demangler::new, grade, stop_at_exact)
            .err()
            .unwrap_or(Match::Pattern)
    }

    pub(crate) fn kernels_present(&self) -> String {
        const SHOWN: usize = 10;
        let mut names = BTreeSet::new();
        let list = |(): &mut (), _: &Image, bytes: &Bytes| {
            kernel_names(bytes)
                .unwrap_or_default()
                .into_iter()
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let has_more = self.walk().map(
            &self.selection,
            || (),
            list,
            |mapped| {
                if let Mapped::Selected(_, found) = mapped {
                    names.extend(found);
                }
                if names.len() > SHOWN { Err(()) } else { Ok(()) }
            },
        );
        let shown: String =
            names.iter().take(SHOWN).map(|name| format!("\n  {}", demangle(name))).collect();
        match has_more {
            _ if names.is_empty() => "there are none".to_owned(),
            Ok(()) => format!("there are:{shown}"),
            Err(()) => format!("there are, among others:{shown}"),
        }
    }
}
