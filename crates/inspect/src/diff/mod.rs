//! What changed in the kernels between two builds.

mod baseline;
mod gate;
mod pairing;

use std::cmp::Reverse;

pub use baseline::read_baseline;
pub use gate::{Failure, Gate, UnknownGate};
use serde::Serialize;

use crate::{KernelInfo, Metric};

/// The kernels that differ between two builds.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// Those only in the new build, the worst first.
    pub added: Vec<KernelInfo>,
    /// Those only in the old build.
    pub removed: Vec<KernelInfo>,
    /// Those whose name or figures differ, the worst regression first.
    pub changed: Vec<Change>,
    /// How many are the same in both.
    pub unchanged: usize,
}

/// One kernel in both builds.
#[derive(Debug, Serialize)]
pub struct Change {
    /// As it was.
    pub old: KernelInfo,
    /// As it is.
    pub new: KernelInfo,
}

impl Change {
    /// By how much `metric` got worse; negative if it got better, and 0 if a side doesn't know it.
    pub fn worsening(&self, metric: &Metric) -> i64 {
        metric.badness(&self.new).zip(metric.badness(&self.old)).map_or(0, |(new, old)| new - old)
    }

    /// The metrics that differ, from the one that matters most.
    pub fn metrics(&self) -> impl Iterator<Item = &'static Metric> {
        Metric::ALL.iter().filter(|metric| self.worsening(metric) != 0)
    }

    /// Whether it has another name now.
    pub fn is_renamed(&self) -> bool {
        self.old.name != self.new.name
    }

    /// Regressions rank by the weightiest metric that got worse; improvements follow likewise.
    fn rank(&self) -> impl Ord + use<> {
        let each = |sign: i64| {
            Metric::ALL
                .iter()
                .map(|metric| (sign * self.worsening(metric)).max(0))
                .collect::<Vec<_>>()
        };
        Reverse((each(1), each(-1)))
    }
}

impl Diff {
    /// Pairs the kernels of two builds and compares them.
    pub fn new(mut old: Vec<KernelInfo>, mut new: Vec<KernelInfo>) -> Self {
        // SPIR-V has no figures to compare, and a baseline needn't list it.
        [&mut old, &mut new].into_iter().for_each(|side| side.retain(|kernel| !kernel.is_spirv()));
        let pairing::Pairs { pairs: mut changed, removed, mut added } = pairing::pair(old, new);
        let paired = changed.len();
        changed.retain(|change| change.is_renamed() || change.metrics().next().is_some());
        changed.sort_by_cached_key(Change::rank);
        added.sort_by_key(|kernel| {
            Reverse((kernel.vgpr_spills, kernel.scratch, kernel.sgpr_spills))
        });
        Self { unchanged: paired - changed.len(), added, removed, changed }
    }
}

#[cfg(test)]
mod tests;
