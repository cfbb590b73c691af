//! Choosing an instruction set.

use crate::table::{FAKE16, PROCESSORS, TRUE16, WAVE32, WAVE64, model};
use gcnkit_target::Processor;

/// Why no [`Isa`] could be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IsaError {
    /// The processor is unknown, or older than gfx8.
    #[error("the instructions of {0} are not supported (gfx8 to gfx12 are)")]
    Processor(String),
    /// A feature that isn't implemented.
    #[error("the target feature '{0}' is not supported")]
    Feature(String),
}

/// Features that change descriptors or ELF flags, but no instruction.
const WITHOUT_EFFECT: [&str; 4] = ["xnack", "sramecc", "cumode", "tgsplit"];

/// An instruction set: a processor, a wave size and the features that change bytes or text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    /// The bits that the targets of a row must have: one model, one wave size, one kind of 16 bits.
    targets: u32,
    pub(crate) model: u8,
    /// An index into [`PROCESSORS`].
    processor: u8,
    /// Whether the assembler takes the lane masks of either wave size.
    pub(crate) any_wave: bool,
    pub(crate) has_xnack: bool,
}

impl Isa {
    /// The instruction set of a processor (`gfx90a`, `fiji`, `gfx11-generic`), with LLVM's defaults.
    pub fn new(processor: &str) -> Result<Isa, IsaError> {
        let unsupported = || IsaError::Processor(processor.into());
        let known = Processor::by_name(processor).ok_or_else(unsupported)?;
        let index =
            PROCESSORS.iter().position(|row| row.0 == known.name).ok_or_else(unsupported)?;
        let model = PROCESSORS[index].1;
        let halves =
            if (model::GFX1100..=model::GFX1150).contains(&model) { TRUE16 } else { FAKE16 };
        let isa = Isa {
            targets: 1 << model | halves,
            model,
            processor: index as u8,
            any_wave: false,
            has_xnack: known.has_xnack,
        };
        Ok(isa.with_wave_size(known.default_wave_size()))
    }

    /// Applies a list such as `+wavefrontsize64,-real-true16,+xnack`, as `-mattr` takes it.
    pub fn with_features(mut self, features: &str) -> Result<Isa, IsaError> {
        // Processors that have only wave32 keep it unless it is turned off.
        let is_wave32_only = self.since(model::GFX1250);
        let (mut wave32, mut wave64) = (is_wave32_only && self.wave_size() == 32, false);
        for feature in features.split(',').filter(|feature| !feature.is_empty()) {
            let is_on = !feature.starts_with('-');
            match feature.trim_start_matches(['+', '-']).to_ascii_lowercase().as_str() {
                "wavefrontsize32" => wave32 = is_on,
                "wavefrontsize64" => wave64 = is_on,
                "real-true16" => self = self.with_true16(is_on),
                name if WITHOUT_EFFECT.contains(&name) => {}
                _ => return Err(IsaError::Feature(feature.into())),
            }
        }
        if wave32 || wave64 {
            self = self.with_wave_size(if wave64 && (is_wave32_only || !wave32) { 64 } else { 32 });
            self.any_wave = wave32 && wave64;
        }
        Ok(self)
    }

    /// Selects 32 or 64 lanes. Processors before gfx10 stay at 64.
    pub fn with_wave_size(self, lanes: u32) -> Isa {
        let wave = if lanes == 32 && self.since(model::GFX1010) { WAVE32 } else { WAVE64 };
        Isa { targets: self.targets & !(WAVE32 | WAVE64) | wave, any_wave: false, ..self }
    }

    /// Whether 16-bit operands are halves of registers (`v1.l`, `v1.h`), from gfx11.
    pub fn with_true16(self, is_on: bool) -> Isa {
        let halves = if is_on { TRUE16 } else { FAKE16 };
        Isa { targets: self.targets & !(TRUE16 | FAKE16) | halves, ..self }
    }

    /// Lanes in a wave.
    #[inline]
    pub fn wave_size(self) -> u32 {
        if self.targets & WAVE32 != 0 { 32 } else { 64 }
    }

    /// The name of its processor, such as `gfx90a`.
    pub fn processor(self) -> &'static str {
        PROCESSORS[usize::from(self.processor)].0
    }

    /// The names of all processors that have an instruction set.
    pub fn processors() -> impl Iterator<Item = &'static str> {
        PROCESSORS.iter().map(|row| row.0)
    }

    /// The symbols that LLVM's assembler defines for the operand of `s_version`.
    pub fn version_symbols() -> impl Iterator<Item = (&'static str, u64)> {
        crate::operand::immediate::VERSIONS.into_iter()
    }

    /// Registers in a lane mask.
    #[inline]
    pub(crate) fn mask_dwords(self) -> u8 {
        (self.wave_size() / 32) as u8
    }

    #[inline]
    pub(crate) fn has(self, targets: u32) -> bool {
        targets & self.targets == self.targets
    }

    #[inline]
    pub(crate) fn since(self, model: u8) -> bool {
        self.model >= model
    }

    #[inline]
    pub(crate) fn within(self, first: u8, last: u8) -> bool {
        (first..=last).contains(&self.model)
    }
}
