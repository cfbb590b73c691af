//! Will this code run on that GPU?
//!
//! The runtime loads one image of each bundle: the one for the GPU itself, else for its generic
//! target, else SPIR-V. So the unit of judgement is a set of alternatives. Most are bundles; the
//! per-GPU files of a folder, and a library's entries in several kpack archives, are such sets too.

mod advice;
mod alternatives;
mod judge;
mod topology;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

pub use advice::Advice;
use alternatives::{Alternatives, Key, Samples};
use gcnkit_container::{Bundle, Found, KpackReference, Place, Walk};
use gcnkit_output::ordered;
use gcnkit_target::Device;
use judge::{Judgement, Route};
use serde::Serialize;
pub use topology::{KFD_TOPOLOGY, devices_in};

use crate::{Error, Survey};

/// The answer for one GPU.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// The GPU's target ID.
    pub gpu: String,
    /// Whether there is AMD GPU code, all of it was readable, and all of it loads.
    pub runs: bool,
    /// The bundles, and sets of per-GPU files, that have AMD GPU code.
    pub bundles: usize,
    /// How many of them load through their generic target.
    pub through_generic: usize,
    /// How many are compiled from SPIR-V as they load.
    pub through_spirv: usize,
    /// What the inputs hold instead, if they hold no AMD GPU code.
    pub no_code: Option<String>,
    /// What may help, and what won't.
    pub advice: Vec<Advice>,
    /// The files with code that doesn't load.
    #[serde(skip)]
    pub missing: Vec<Missing>,
}

/// A file, or a folder of per-GPU files, that lacks code for a GPU.
#[derive(Debug, Default, Serialize)]
pub struct Missing {
    /// The file or folder on disk.
    pub file: String,
    /// The member of an archive or wheel.
    pub member: Option<String>,
    /// The GPU that it lacks code for.
    pub gpu: String,
    /// What its failing bundles are built for.
    pub targets: BTreeSet<String>,
    /// The mangled names of the kernels that would be missing.
    pub kernels: BTreeSet<String>,
    /// How many of its bundles fail.
    pub failing_bundles: usize,
    /// How many it has.
    pub bundles: usize,
    /// The cause, where there is more to it than the processor.
    pub reason: Option<String>,
}

/// Checks files, folders and code object URIs against `device`. `report` gets each fault.
pub fn check(inputs: &[PathBuf], device: Device, report: &mut dyn FnMut(Error)) -> Verdict {
    let mut checker =
        Checker { device, sets: Alternatives::default(), survey: Survey::default(), report };
    checker.walk(inputs, None);
    let references = checker.survey.kpack.clone();
    for reference in &references {
        if !checker.sets.has_library(&reference.name) {
            checker.walk(&archives_of(reference, device), Some(&reference.name));
        }
    }
    checker.verdict(&references)
}

/// The kpack archives on disk that a library would look in.
fn archives_of(reference: &KpackReference, device: Device) -> Vec<PathBuf> {
    let processor = device.target.processor;
    let names = [
        Some(device.to_string()),
        Some(processor.to_string()),
        processor.generic().map(ToString::to_string),
    ];
    let expand = |path: &String| names.clone().map(|name| Some(path.replace("@GFXARCH@", &name?)));
    let relative: BTreeSet<_> = reference.search_paths.iter().flat_map(expand).flatten().collect();
    let paths = relative.into_iter().map(|path| reference.place.file.with_file_name(path));
    paths.filter(|path| reference.place.members.is_empty() && path.is_file()).collect()
}

struct Checker<'a> {
    device: Device,
    sets: Alternatives,
    survey: Survey,
    report: &'a mut dyn FnMut(Error),
}

impl Checker<'_> {
    /// Judges every bundle of `inputs` or, given `library`, those of that library.
    fn walk(&mut self, inputs: &[PathBuf], library: Option<&str>) {
        let is_wanted = |found: &Result<Found, _>| match (found, library) {
            (Ok(Found::Bundle(Bundle { owner, .. })), Some(_)) => {
                owner.as_deref().map(alternatives::library_of) == library
            }
            _ => true,
        };
        let device = self.device;
        let mut samples = Samples::default();
        let jobs = Walk::new(inputs).filter(is_wanted).map(move |found| {
            let is_sample = matches!(&found, Ok(Found::Bundle(bundle)) if samples.take(bundle));
            (found, is_sample)
        });
        let work =
            |(): &mut (), (found, is_sample): (Result<Found, gcnkit_container::Error>, bool)| {
                let found = found?;
                let judgement = if let Found::Bundle(bundle) = &found {
                    judge::judge(bundle, device, is_sample)?
                } else {
                    None
                };
                Ok((found, judgement))
            };
        let receive = |result: Result<(Found, Option<Judgement>), Error>| {
            match result {
                Ok((found, judgement)) => {
                    judgement.into_iter().for_each(|judgement| self.sets.add(judgement));
                    self.survey.note(found);
                }
                Err(error) => {
                    self.survey.is_incomplete = true;
                    (self.report)(error);
                }
            }
            Ok::<_, Infallible>(())
        };
        let Ok(()) = ordered::map(jobs, || (), work, receive);
    }

    fn verdict(self, references: &[KpackReference]) -> Verdict {
        let gpu = self.device.to_string();
        let mut files: BTreeMap<Arc<Place>, Missing> = BTreeMap::new();
        for reference in
            references.iter().filter(|reference| !self.sets.has_library(&reference.name))
        {
            let archives = reference
                .search_paths
                .join(" or ")
                .replace("@GFXARCH@", self.device.target.processor.name);
            let reason = format!(
                "its GPU code is in a separate package, and {archives} isn't installed beside it"
            );
            files.insert(
                reference.place.clone(),
                Missing { reason: Some(reason), ..Missing::default() },
            );
        }
        let sets = self.sets.into_sets();
        for set in &sets {
            let is_owner = |reference: &&KpackReference| matches!(&set.key, Key::Kpack(owner) if alternatives::library_of(owner) == reference.name);
            let place =
                references.iter().find(is_owner).map_or(&set.place, |reference| &reference.place);
            let file = files.entry(place.clone()).or_default();
            file.bundles += 1;
            if set.route.is_none() {
                file.failing_bundles += 1;
                file.targets.extend(set.targets.iter().cloned());
                file.kernels.extend(set.kernels.iter().cloned());
                file.reason = file.reason.take().or_else(|| set.reason());
            }
        }
        let name = |(place, missing): (Arc<Place>, Missing)| Missing {
            file: place.file.to_string_lossy().into_owned(),
            member: place.member(),
            gpu: gpu.clone(),
            ..missing
        };
        let failing =
            files.into_iter().filter(|(_, file)| file.failing_bundles > 0 || file.reason.is_some());
        let missing: Vec<_> = failing.map(name).collect();
        let instead = || {
            self.survey
                .why_empty()
                .unwrap_or_else(|| format!("no AMD GPU code, only {}", self.survey.images))
        };
        let through = |route| sets.iter().filter(|set| set.route == Some(route)).count();
        Verdict {
            runs: missing.is_empty() && !sets.is_empty() && !self.survey.is_incomplete,
            bundles: sets.len(),
            through_generic: through(Route::Generic),
            through_spirv: through(Route::Spirv),
            no_code: (sets.is_empty() && missing.is_empty() && !self.survey.is_incomplete)
                .then(instead),
            advice: advice::advise(&sets, self.device),
            missing,
            gpu,
        }
    }
}
