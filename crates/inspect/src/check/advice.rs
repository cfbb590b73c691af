//! What a user can try, short of another build.

use std::collections::BTreeSet;
use std::fmt;

use gcnkit_target::{Device, PROCESSORS, Processor, Setting, TargetId};
use serde::Serialize;

use super::judge::{Judgement, route};

/// One piece of advice. It displays, and serialises, as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
#[non_exhaustive]
pub enum Advice {
    /// Everything loads with xnack switched on or off.
    SwitchXnack(bool),
    /// Everything loads if the GPU poses as this relative.
    Override(&'static Processor),
    /// Posing as this relative fixes some code, but not all.
    PartialOverride(&'static Processor),
    /// No code that is missing has a build for a relative of this processor.
    NoOverride(&'static Processor),
    /// The code needs a setting of sramecc, and the GPU's isn't known.
    SrameccUnknown,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SwitchXnack(on) => {
                write!(f, "With HSA_XNACK={} everything loads, if the driver allows that mode.", u8::from(on))
            }
            Self::Override(other) => write!(
                f,
                "HSA_OVERRIDE_GFX_VERSION={} has a chance: everything has code for {other}, which is of the same \
                 family. It can still fail on an instruction or a register count that only {other} has.",
                other.version
            ),
            Self::PartialOverride(other) => write!(
                f,
                "HSA_OVERRIDE_GFX_VERSION won't help all of it: it holds for the whole process, and only some of the \
                 code is built for {other}."
            ),
            Self::NoOverride(ours) => write!(
                f,
                "HSA_OVERRIDE_GFX_VERSION won't help: none of the missing code is built for a GPU whose instructions \
                 {ours} shares. It takes a build for {ours}."
            ),
            Self::SrameccUnknown => f.write_str(
                "Some of the code needs sramecc on or off, and this GPU's mode isn't known: add :sramecc+ or :sramecc- \
                 to --gpu, as rocminfo shows it.",
            ),
        }
    }
}

impl From<Advice> for String {
    fn from(advice: Advice) -> Self {
        advice.to_string()
    }
}

/// `device` as the runtime sees it under `HSA_OVERRIDE_GFX_VERSION`.
pub(super) fn posing_as(device: Device, processor: &'static Processor) -> Device {
    let keep = |has_mode, ours| match (has_mode, ours) {
        (false, _) => Setting::Unsupported,
        (true, Setting::Unsupported) => Setting::Off,
        (true, ours) => ours,
    };
    let TargetId { sramecc, xnack, .. } = device.target;
    let (sramecc, xnack) = (keep(processor.has_sramecc, sramecc), keep(processor.has_xnack, xnack));
    Device { target: TargetId { processor, sramecc, xnack } }
}

pub(super) fn advise(sets: &[Judgement], device: Device) -> Vec<Advice> {
    let all: BTreeSet<_> = sets.iter().map(|set| &set.targets).collect();
    let failing: Vec<_> = sets.iter().filter(|set| set.route.is_none()).collect();
    let loads = |targets: &BTreeSet<String>, device| {
        targets.iter().any(|target| route(target, device).is_some())
    };
    let loads_all = |device| all.iter().all(|targets| loads(targets, device));
    let target = device.target;

    if failing.is_empty() {
        let in_mode = |sramecc| loads_all(Device { target: TargetId { sramecc, ..target } });
        let depends =
            target.sramecc == Setting::Any && !(in_mode(Setting::On) && in_mode(Setting::Off));
        return depends.then_some(Advice::SrameccUnknown).into_iter().collect();
    }
    // The labels promise such code, so no setting can be judged by them.
    if failing.iter().any(|set| loads(&set.targets, device)) {
        return Vec::new();
    }
    if let Some(on) = target.xnack.required()
        && loads_all(Device { target: TargetId { xnack: Setting::from_bool(!on), ..target } })
    {
        return vec![Advice::SwitchXnack(!on)];
    }
    // The nearest relative is the likeliest to work, and of those the oldest.
    let mut relatives: Vec<_> =
        PROCESSORS.iter().filter(|other| device.may_pose_as(other)).collect();
    relatives.sort_by_key(|other| other.version.minor != target.processor.version.minor);
    let full = relatives.iter().find(|other| loads_all(posing_as(device, other)));
    let partial = relatives
        .iter()
        .find(|other| failing.iter().any(|set| loads(&set.targets, posing_as(device, other))));
    vec![match (full, partial) {
        (Some(other), _) => Advice::Override(other),
        (None, Some(other)) => Advice::PartialOverride(other),
        (None, None) if failing.iter().all(|set| set.refusal.is_some()) => return Vec::new(),
        (None, None) => Advice::NoOverride(target.processor),
    }]
}
