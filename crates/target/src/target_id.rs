//! Target IDs, as text and as ELF header flags.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Processor};

/// What code assumes about one mode of the GPU. The numbers are those in `e_flags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// The processor has no such mode.
    Unsupported = 0,
    /// The code runs either way.
    Any = 1,
    /// The mode must be off.
    Off = 2,
    /// The mode must be on.
    On = 3,
}

impl Setting {
    /// `On` or `Off`.
    pub fn from_bool(on: bool) -> Self {
        if on { Self::On } else { Self::Off }
    }

    /// Whether the mode must be on, if it matters.
    pub fn required(self) -> Option<bool> {
        matches!(self, Self::On | Self::Off).then_some(self == Self::On)
    }

    /// Whether one side requires the mode on and the other off.
    pub fn conflicts_with(self, other: Self) -> bool {
        self.required().zip(other.required()).is_some_and(|(ours, theirs)| ours != theirs)
    }
}

/// A processor with the modes that code needs of it, such as `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetId {
    /// The GPU or generic target.
    pub processor: &'static Processor,
    /// ECC on SRAM.
    pub sramecc: Setting,
    /// Replay of memory accesses.
    pub xnack: Setting,
}

/// The `EI_ABIVERSION` of code object version 4, from which on each mode has two bits.
const TWO_BIT_ABI: u8 = 2;
const OS_ABI_HSA: u8 = 64;

impl TargetId {
    /// The target that runs in any mode of `processor`.
    pub fn new(processor: &'static Processor) -> Self {
        let any = |has_mode| if has_mode { Setting::Any } else { Setting::Unsupported };
        Self { processor, sramecc: any(processor.has_sramecc), xnack: any(processor.has_xnack) }
    }

    /// Reads an ELF header's `e_flags`, `EI_OSABI` and `EI_ABIVERSION`. `None` if the processor is
    /// unknown.
    pub fn from_elf(flags: u32, os_abi: u8, abi_version: u8) -> Option<Self> {
        use Setting::*;
        let mut target = Self::new(Processor::by_machine(flags as u8)?);
        for (index, setting) in [&mut target.xnack, &mut target.sramecc].into_iter().enumerate() {
            if os_abi == OS_ABI_HSA && abi_version >= TWO_BIT_ABI {
                *setting = [Unsupported, Any, Off, On][(flags >> (8 + 2 * index)) as usize & 3];
            } else if *setting == Any {
                *setting = Setting::from_bool(flags >> (8 + index) & 1 != 0);
            }
        }
        Some(target)
    }

    /// The `e_flags` of code object version 4 or later.
    pub fn elf_flags(self) -> u32 {
        let generic_version = u32::from(self.processor.is_generic());
        u32::from(self.processor.machine)
            | (self.xnack as u32) << 8
            | (self.sramecc as u32) << 10
            | generic_version << 24
    }

    /// Both modes with their names, in the order in which a target ID spells them.
    pub fn settings(self) -> [(&'static str, Setting); 2] {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
    }

    /// Requires the modes listed in `features`, such as `["sramecc+", "xnack-"]`.
    pub(crate) fn with_features<'a>(
        mut self,
        features: impl Iterator<Item = &'a str>,
    ) -> Result<Self, Error> {
        for text in features {
            let bad = || Error::BadFeature(text.to_owned());
            let name = text.strip_suffix(['+', '-']).ok_or_else(bad)?;
            let (feature, setting) = [("sramecc", &mut self.sramecc), ("xnack", &mut self.xnack)]
                .into_iter()
                .find(|(feature, _)| feature.eq_ignore_ascii_case(name))
                .ok_or_else(bad)?;
            match setting {
                Setting::Any => *setting = Setting::from_bool(text.ends_with('+')),
                Setting::Unsupported => {
                    return Err(Error::UnsupportedFeature {
                        processor: self.processor.name,
                        feature,
                    });
                }
                Setting::On | Setting::Off => return Err(bad()),
            }
        }
        Ok(self)
    }
}

impl FromStr for TargetId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.trim().split(':');
        let name = parts.next().unwrap_or_default();
        let processor =
            Processor::by_name(name).ok_or_else(|| Error::UnknownProcessor(name.to_owned()))?;
        Self::new(processor).with_features(parts)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor.name)?;
        for (name, setting) in self.settings() {
            if let Some(on) = setting.required() {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_normalised() {
        let target: TargetId = "GFX90A:xnack-:sramecc+".parse().unwrap();
        assert_eq!(target.to_string(), "gfx90a:sramecc+:xnack-");
    }

    #[test]
    fn bad_features_are_named() {
        let error = |text: &str| text.parse::<TargetId>().unwrap_err().to_string();
        assert_eq!(error("gfx1100:xnack+"), "gfx1100 has no xnack mode");
        assert!(error("gfx90a:xnack").starts_with("bad target feature `xnack`"));
        assert!(error("gfx90a:xnack+:xnack-").starts_with("bad target feature `xnack-`"));
    }

    #[test]
    fn flags_depend_on_the_code_object_version() {
        let read = |flags, abi| TargetId::from_elf(flags, 64, abi).unwrap();
        assert_eq!(read(0x12f, 1).to_string(), "gfx906:sramecc-:xnack+");
        assert_eq!(read(0x52f, 2).to_string(), "gfx906");
        assert_eq!(read(0xe3f, 4).to_string(), "gfx90a:sramecc+:xnack-");
        assert_eq!(read(0x100_075f, 4).elf_flags(), 0x100_075f);
    }
}
