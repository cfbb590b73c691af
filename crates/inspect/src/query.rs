//! Running a function over the selected images of some inputs.

use std::path::PathBuf;
use std::sync::Arc;

use gcnkit_container::{
    Bytes, Census, Found, Image, KpackReference, Mapped, Place, Selection, Walk,
};
use gcnkit_demangle::Demangler;
use gcnkit_output::ordered;

use crate::filter::{Grade, Others};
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

/// What became of a selected image on the walk.
enum Step<R> {
    Done(R),
    /// It has no kernel with the exact name, so the work wasn't done.
    Graded(Grade),
}

impl Query {
    /// Calls `work` on each selected image, on all cores, and `receive` on the results in file
    /// order. A selection that matches nothing is an error.
    pub fn run<R: Send, E: From<Error>>(
        &self,
        work: impl Fn(&mut Subject<'_>) -> Result<R, Fault> + Sync,
        receive: impl FnMut(Event<R>) -> Result<(), E>,
    ) -> Result<Survey, E> {
        self.run_over(Walk::new(&self.inputs), work, receive)
    }

    /// An exact name wins, and whether there is one is known only at the end. So images that match
    /// as a pattern wait until then, and the inputs are read once.
    pub(crate) fn run_over<R: Send, E: From<Error>>(
        &self,
        walk: Walk,
        work: impl Fn(&mut Subject<'_>) -> Result<R, Fault> + Sync,
        mut receive: impl FnMut(Event<R>) -> Result<(), E>,
    ) -> Result<Survey, E> {
        let work = |demangler: &mut Demangler, image: &Image, bytes: &Bytes, needed| {
            let wanted = self.kernel.as_ref().map(|filter| (filter, needed));
            work(&mut Subject { image, bytes, demangler, wanted })
        };
        let step = |demangler: &mut Demangler, image: &Image, bytes: &Bytes| match self
            .kernel
            .as_ref()
            .map(|filter| filter.grade(bytes, demangler))
            .transpose()?
        {
            None | Some(Ok(Match::Exact)) => {
                work(demangler, image, bytes, Match::Exact).map(Step::Done)
            }
            Some(grade) => Ok(Step::Graded(grade)),
        };
        let (mut survey, mut selected, mut matched) = (Survey::default(), false, false);
        let (mut waiting, mut others) = (Vec::new(), Others::default());
        let mut deliver = |event, survey: &mut Survey| {
            survey.is_incomplete |= matches!(event, Event::Broken(_));
            receive(event)
        };
        walk.map(&self.selection, Demangler::new, step, |mapped| {
            if let Mapped::Selected(image, _) | Mapped::Skipped(image) = &mapped {
                survey.images.add(image);
            }
            selected |= matches!(mapped, Mapped::Selected(..));
            match mapped {
                Mapped::Selected(image, Ok(Step::Done(result))) => {
                    matched = true;
                    waiting.clear();
                    return deliver(Event::Result(image, result), &mut survey);
                }
                Mapped::Selected(image, Err(fault)) => {
                    return deliver(Event::Broken(Error::in_image(&image, fault)), &mut survey);
                }
                Mapped::Error(error) => return deliver(Event::Broken(error.into()), &mut survey),
                Mapped::Selected(image, Ok(Step::Graded(Ok(_)))) => {
                    waiting.extend((!matched).then_some(image))
                }
                Mapped::Selected(_, Ok(Step::Graded(Err(names)))) => others.add(names),
                Mapped::Skipped(_) => {}
                Mapped::Other(found) => survey.note(found),
            }
            Ok(())
        })?;
        let by_pattern = |demangler: &mut Demangler, image: &Image| {
            let bytes = image.load()?;
            let result = work(demangler, image, &bytes, Match::Pattern);
            bytes.release();
            Ok(Event::Result(image.clone(), result.map_err(|fault| Error::in_image(image, fault))?))
        };
        ordered::map(
            waiting.chunk_by(Image::shares_stream_with),
            Demangler::new,
            |demangler, images| -> Vec<_> {
                images
                    .iter()
                    .map(|image| by_pattern(demangler, image).unwrap_or_else(Event::Broken))
                    .collect()
            },
            |events| events.into_iter().try_for_each(|event| deliver(event, &mut survey)),
        )?;
        let why = match &self.kernel {
            _ if matched || !waiting.is_empty() || survey.is_incomplete => return Ok(survey),
            None if self.selection.is_everything() => return Ok(survey),
            Some(filter) if selected => filter.why_nothing_matches(&others),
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
}
