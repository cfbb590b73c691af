//! A file at a glance: its targets, their kernels, and the worst spills.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use crate::image::Contents;
use crate::{DebugFormat, Detail, Fault, ImageInfo, KernelInfo, Subject};

/// How many of the worst spillers are kept.
const WORST: usize = 5;

/// The sum over images. Start from the default and [`Overview::add`] each image's [`Part`].
#[derive(Debug, Default, Serialize)]
pub struct Overview {
    /// The totals of each target.
    pub targets: BTreeMap<String, TargetTotals>,
    /// The kernels that spill most, VGPRs before SGPRs, each on its worst target.
    pub worst_spills: Vec<KernelInfo>,
}

/// The images of one target.
#[derive(Debug, Default, Serialize)]
pub struct TargetTotals {
    /// How many there are.
    pub images: usize,
    /// Their kernels, if any image can tell.
    pub kernels: Option<usize>,
    /// The kernels that spill registers of either kind.
    pub spilling: usize,
    /// Their size once inflated.
    pub bytes: u64,
    /// Their formats.
    pub formats: BTreeSet<&'static str>,
    /// The kinds of debug information among them.
    pub debug: BTreeSet<DebugFormat>,
}

/// What one image adds to an [`Overview`].
pub struct Part {
    info: ImageInfo,
    spilling: Vec<KernelInfo>,
}

impl Part {
    /// Reads an image.
    pub fn of(subject: &mut Subject<'_>) -> Result<Self, Fault> {
        let spills = |kernel: &gcnkit_object::KernelMetadata<'_>| {
            kernel.vgpr_spills.max(kernel.sgpr_spills) > Some(0)
        };
        let contents = subject.contents()?;
        let info = subject.describe(&contents)?;
        let spilling = match contents {
            Contents::Object(object) => subject.kernels_where(object, Detail::default(), spills)?,
            _ => Vec::new(),
        };
        Ok(Self { info, spilling })
    }
}

impl Overview {
    /// Counts an image.
    pub fn add(&mut self, Part { info, spilling }: Part) {
        let totals = self.targets.entry(info.target).or_default();
        totals.images += 1;
        totals.kernels =
            totals.kernels.into_iter().chain(info.kernels).reduce(|sum, more| sum + more);
        totals.spilling += spilling.len();
        totals.bytes += info.size;
        totals.formats.insert(info.format);
        totals.debug.insert(info.debug);

        self.worst_spills.extend(spilling);
        self.worst_spills.sort_by_key(|kernel| Reverse((kernel.vgpr_spills, kernel.sgpr_spills)));
        let mut seen = HashSet::new();
        self.worst_spills.retain(|kernel| seen.len() < WORST && seen.insert(kernel.name.clone()));
    }
}
