//! A GPU that code may be loaded on, and the runtime's rules for doing so.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Processor, Setting, TargetId, products};

/// A GPU in its current modes.
///
/// Parse one from a target ID or a product name. xnack is off unless the name says otherwise, as
/// it is without `HSA_XNACK=1`. sramecc stays [`Setting::Any`], meaning unknown, unless the name or
/// the product fixes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// The processor and its modes.
    pub target: TargetId,
}

/// How code suits a device. The runtime prefers the smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Built for this processor.
    Exact,
    /// Built for its generic target.
    Generic,
}

/// Why a device won't load code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// Built for another processor.
    Processor,
    /// Built for the other setting of a mode.
    Mode {
        /// `xnack` or `sramecc`.
        name: &'static str,
        /// Whether the code needs the mode on.
        needs_on: bool,
    },
}

impl Device {
    /// The device with `target`'s processor and modes, and with xnack off if that is left open.
    pub fn new(mut target: TargetId) -> Result<Self, Error> {
        if target.processor.is_generic() {
            return Err(Error::GenericDevice(target.processor.name));
        }
        if target.xnack == Setting::Any {
            target.xnack = Setting::Off;
        }
        Ok(Self { target })
    }

    /// Whether the runtime loads code built for `code` on this device.
    pub fn loads(&self, code: TargetId) -> Result<Fit, Mismatch> {
        let processor = self.target.processor;
        let fit = if code.processor == processor {
            Fit::Exact
        } else if Some(code.processor) == processor.generic() {
            Fit::Generic
        } else {
            return Err(Mismatch::Processor);
        };
        for ((name, needed), (_, actual)) in code.settings().into_iter().zip(self.target.settings())
        {
            let lacks_mode = needed == Setting::On && actual == Setting::Unsupported;
            if lacks_mode || needed.conflicts_with(actual) {
                return Err(Mismatch::Mode { name, needs_on: needed == Setting::On });
            }
        }
        Ok(fit)
    }

    /// Whether code for `other` has a chance here under `HSA_OVERRIDE_GFX_VERSION`.
    ///
    /// It has one within a generic family, whose members encode instructions alike, unless it may
    /// count on more LDS than this device has. It can still fail on an instruction that only
    /// `other` has.
    pub fn may_pose_as(&self, other: &Processor) -> bool {
        let ours = self.target.processor;
        ours != other
            && ours.generic().is_some_and(|family| Some(family) == other.generic())
            && ours.resources.lds_pool >= other.resources.lds_pool
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // rocminfo prints an ISA as a triple and a target ID.
        let text = text.trim().trim_start_matches("amdgcn-amd-amdhsa--");
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        let usual = match Processor::by_name(name) {
            Some(processor) => TargetId::new(processor),
            None => products::find(name)?,
        };
        let mut target = TargetId::new(usual.processor).with_features(parts)?;
        if target.sramecc == Setting::Any {
            target.sramecc = usual.sramecc;
        }
        Self::new(target)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loads(device: &str, code: &str) -> Result<Fit, Mismatch> {
        device.parse::<Device>().unwrap().loads(code.parse().unwrap())
    }

    #[test]
    fn processors_must_be_equal_or_generic() {
        assert_eq!(loads("gfx1031", "gfx1030"), Err(Mismatch::Processor));
        assert_eq!(loads("gfx1031", "gfx10-3-generic"), Ok(Fit::Generic));
        assert_eq!(loads("gfx90a", "gfx9-generic"), Err(Mismatch::Processor));
    }

    #[test]
    fn modes_must_agree() {
        let needs = |name, needs_on| Err(Mismatch::Mode { name, needs_on });
        assert_eq!(loads("gfx90a", "gfx90a:xnack-"), Ok(Fit::Exact));
        assert_eq!(loads("gfx90a", "gfx90a:xnack+"), needs("xnack", true));
        assert_eq!(loads("gfx90a:xnack+", "gfx90a"), Ok(Fit::Exact));
        assert_eq!(loads("MI250X", "gfx90a:sramecc-"), needs("sramecc", false));
        assert_eq!(loads("MI250X:sramecc-", "gfx90a:sramecc-"), Ok(Fit::Exact));
    }

    #[test]
    fn an_override_stays_within_a_family() {
        let may = |device: &str, other| {
            device.parse::<Device>().unwrap().may_pose_as(Processor::by_name(other).unwrap())
        };
        assert!(may("gfx1031", "gfx1030"));
        assert!(may("gfx1103", "gfx1100"));
        assert!(!may("gfx1010", "gfx1030"));
        assert!(!may("gfx942", "gfx90a"));
        assert!(!may("gfx942", "gfx950"));
    }
}
