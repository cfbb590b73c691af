//! Conditions on a diff that fail a build.

use std::str::FromStr;

use serde::Serialize;

use super::Diff;
use crate::{KernelInfo, Metric};

/// Something that must not happen.
#[derive(Clone, Debug)]
pub enum Gate {
    /// Any of these metrics gets worse for a kernel, or a new kernel has what none should.
    Worse(Vec<&'static Metric>),
    /// A kernel is added.
    Added,
    /// A kernel is removed.
    Removed,
}

/// A name that is no gate.
#[derive(Debug, thiserror::Error)]
#[error("expected spills, {}, added or removed", Metric::ALL.iter().map(|metric| metric.name).collect::<Vec<_>>().join(", "))]
pub struct UnknownGate;

impl FromStr for Gate {
    type Err = UnknownGate;

    fn from_str(name: &str) -> Result<Self, UnknownGate> {
        match name.trim().to_ascii_lowercase().as_str() {
            "added" => Ok(Self::Added),
            "removed" => Ok(Self::Removed),
            name => Some(Metric::named(name))
                .filter(|metrics| !metrics.is_empty())
                .map(Self::Worse)
                .ok_or(UnknownGate),
        }
    }
}

/// A gate that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// The metric, `added` or `removed`.
    pub gate: &'static str,
    /// How many kernels fail it.
    pub kernels: usize,
}

impl Diff {
    /// Those of `gates` that fail.
    pub fn failures(&self, gates: &[Gate]) -> Vec<Failure> {
        let worse = |metric: &&'static Metric| {
            let starts_badly =
                |kernel: &&KernelInfo| metric.should_be_zero && (metric.of)(kernel) > Some(0);
            let regressed =
                self.changed.iter().filter(|change| change.worsening(metric) > 0).count();
            Failure {
                gate: metric.name,
                kernels: regressed + self.added.iter().filter(starts_badly).count(),
            }
        };
        let judge = |gate: &Gate| match gate {
            Gate::Worse(metrics) => metrics.iter().map(worse).collect(),
            Gate::Added => vec![Failure { gate: "added", kernels: self.added.len() }],
            Gate::Removed => vec![Failure { gate: "removed", kernels: self.removed.len() }],
        };
        gates.iter().flat_map(judge).filter(|failure| failure.kernels > 0).collect()
    }
}
