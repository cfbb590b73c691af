//! How each family of GPUs lays out a saved wave.

use gcnkit_target::{Accumulators, Processor};

use crate::memory::{bit, bits};

/// The highest and the lowest bit of a field.
type Field = (u32, u32);

/// The name of a hardware register, its first dword and how many it has.
type Slot = (&'static str, usize, usize);

pub struct Layout {
    /// In a wave's word of the control stack.
    pub scratch_slot: Field,
    pub engine: Field,
    pub has_scratch: u32,
    pub is_first: u32,
    pub is_last: u32,
    /// In a state word, with the bytes that it counts.
    lds: (Field, u64),
    /// In `compute_tmpring_size`, with the bytes that it counts.
    pub slot_size: (Field, u64),
    /// Whether the hardware itself points `flat_scratch` at the wave's scratch.
    pub sets_scratch: bool,
    pub hardware: &'static [Slot],
    /// The trap register with the index of the packet, and the field.
    pub packet: (usize, Field),
    /// The trap register whose bit 31 vouches for `ttmp6`.
    pub voucher: Option<usize>,
    /// The trap register with the low half of a stopped wave's real PC.
    pub parked_pc: Option<usize>,
    /// The bits for a page fault, a bad address and an illegal instruction among the exception flags.
    pub fault_bits: [u32; 3],
    /// The bits for a single step, a wave's start and its end among the exception flags.
    pub step_bits: Option<[u32; 3]>,
}

const GFX900: Layout = Layout {
    scratch_slot: (8, 0),
    engine: (12, 11),
    has_scratch: 15,
    is_first: 17,
    is_last: 16,
    lds: ((17, 9), 512),
    slot_size: ((24, 12), 1024),
    sets_scratch: false,
    hardware: &[
        ("m0", 0, 1),
        ("status", 5, 1),
        ("trapsts", 6, 1),
        ("xnack_mask", 7, 2),
        ("mode", 9, 1),
    ],
    packet: (6, (24, 0)),
    voucher: None,
    parked_pc: Some(7),
    fault_bits: [28, 8, 11],
    step_bits: None,
};
const GFX908: Layout = Layout { engine: (13, 11), ..GFX900 };
const GFX90A: Layout = Layout { engine: (11, 9), lds: ((16, 9), 512), ..GFX900 };
const GFX942: Layout = Layout {
    engine: (10, 9),
    sets_scratch: true,
    packet: (11, (30, 6)),
    voucher: Some(11),
    parked_pc: None,
    step_bits: Some([25, 23, 24]),
    ..GFX90A
};
const GFX950: Layout = Layout { lds: ((16, 9), 1280), ..GFX942 };
const GFX1010: Layout = Layout {
    scratch_slot: (9, 0),
    engine: (25, 24),
    has_scratch: 11,
    is_first: 12,
    is_last: 29,
    lds: ((17, 10), 512),
    hardware: &[
        ("m0", 0, 1),
        ("status", 5, 1),
        ("trapsts", 6, 1),
        ("xnack_mask", 7, 1),
        ("mode", 8, 1),
        ("flat_scratch", 9, 2),
    ],
    ..GFX900
};
const GFX1030: Layout = Layout { parked_pc: None, ..GFX1010 };
const GFX11: Layout = Layout {
    engine: (26, 24),
    slot_size: ((26, 12), 256),
    sets_scratch: true,
    step_bits: Some([20, 17, 18]),
    ..GFX1010
};
const GFX12: Layout = Layout {
    slot_size: ((29, 12), 256),
    hardware: &[
        ("m0", 0, 1),
        ("state_priv", 5, 1),
        ("excp_flag_priv", 6, 1),
        ("xnack_mask", 7, 1),
        ("mode", 8, 1),
        ("scratch_base", 9, 2),
        ("excp_flag_user", 11, 1),
        ("trap_ctrl", 12, 1),
        ("status", 13, 1),
    ],
    packet: (8, (24, 0)),
    voucher: Some(8),
    parked_pc: Some(10),
    fault_bits: [12, 4, 6],
    step_bits: Some([11, 8, 9]),
    ..GFX11
};

/// What a state word says of the waves that follow it. Sizes are in bytes.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub lanes: u32,
    pub vgprs: u64,
    pub agprs: u64,
    pub shared_vgprs: u64,
    pub sgprs: u64,
    pub lds: u64,
    pub padding: u64,
    /// The bytes of the pairs that take the last scalar slots: VCC, and on gfx9 two more before it.
    special_sgprs: u64,
}

impl Sizes {
    /// Where the ordinary SGPRs end, and where VCC is.
    pub fn scalar_places(&self) -> Option<(u64, u64)> {
        let end = self.sgprs.min(108 * 4);
        Some((end.checked_sub(self.special_sgprs)?, end - 8))
    }
}

impl Layout {
    pub fn of(processor: &Processor) -> Option<&'static Self> {
        use gcnkit_target::Design::*;
        Some(match processor.design {
            Gfx900 => &GFX900,
            Gfx908 => &GFX908,
            Gfx90a => &GFX90A,
            Gfx942 => &GFX942,
            Gfx950 => &GFX950,
            Gfx101 => &GFX1010,
            Gfx103 => &GFX1030,
            Gfx110 | Gfx115 => &GFX11,
            Gfx120 => &GFX12,
            Gfx6 | Gfx7 | Gfx8 | Gfx125 => return None,
        })
    }

    /// The smallest state word for these numbers of registers and bytes of LDS.
    pub fn state_word(
        &self,
        processor: &Processor,
        lanes: u32,
        vgprs: u32,
        agprs: u32,
        lds: u64,
    ) -> u32 {
        let units = |count: u32, unit| count.div_ceil(unit).max(1) - 1;
        let registers = match processor.resources.accumulators {
            _ if processor.version.major > 9 => {
                u32::from(lanes == 32) << 24 | units(vgprs, 256 / lanes)
            }
            Accumulators::Unified => 7 << 6 | units(vgprs, 4) << 24 | units(vgprs + agprs, 8),
            _ => 7 << 6 | units(vgprs, 4),
        };
        let ((_, low), unit) = self.lds;
        1 << 31 | (lds.div_ceil(unit) as u32) << low | registers
    }

    pub fn sizes(&self, processor: &Processor, word: u32) -> Sizes {
        let field = |field| u64::from(bits(word, field));
        let (granules, lds) = (field((5, 0)) + 1, field(self.lds.0) * self.lds.1);
        if processor.version.major > 9 {
            let is_wave32 = bit(word, 24);
            return Sizes {
                lanes: if is_wave32 { 32 } else { 64 },
                vgprs: granules * 1024,
                agprs: 0,
                shared_vgprs: if is_wave32 { 0 } else { field((29, 26)) * 8 * 128 },
                sgprs: 128 * 4,
                lds: if processor.version.major == 12 && bit(word, 6) { 128 << 10 } else { lds },
                padding: 0,
                special_sgprs: 8,
            };
        }
        let (vgprs, agprs) = match processor.resources.accumulators {
            Accumulators::None => (granules * 4, 0),
            Accumulators::Separate => (granules * 4, granules * 4),
            Accumulators::Unified => {
                let vgprs = (field((29, 24)) + 1) * 4;
                (vgprs, (granules * 8).saturating_sub(vgprs))
            }
        };
        let (vgprs, agprs, sgprs) = (vgprs * 256, agprs * 256, field((8, 6)) * 16 * 4);
        Sizes {
            lanes: 64,
            vgprs,
            agprs,
            shared_vgprs: 0,
            sgprs,
            lds,
            padding: 64,
            special_sgprs: 24,
        }
    }
}
