//! A descriptor as `llvm-objdump` lists it.

use std::ops::Range;

use gcnkit_object::descriptor::Targets::{self, *};
use gcnkit_object::descriptor::Word::{self, Rsrc1, Rsrc2, Rsrc3};
use gcnkit_object::descriptor::{Bits, FIELDS, Field, Role};
use gcnkit_output::Text;

use super::{Descriptor, write_directive};

/// What a listing depends on besides the descriptor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Setting {
    /// The code object is of version 4, which has no dynamic stack flag.
    pub is_version_4: bool,
    /// The `xnack` feature is on.
    pub xnack: bool,
}

/// Bits that should be zero are set. The text is LLVM's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("kernel descriptor {0}")]
pub struct ListingError(String);

/// Bits that must be zero, numbered in the whole descriptor or, if they have a name, in a word.
struct Reserved(Targets, Option<(Word, &'static str)>, Range<usize>, &'static str);

const fn of(word: Word, name: &'static str) -> Option<(Word, &'static str)> {
    Some((word, name))
}

const GFX10: Targets = Between((10, 0), (11, 0));
const GFX11: Targets = Between((11, 0), (12, 0));
const GFX10_TO_12: Targets = Between((10, 0), (12, 5));

#[rustfmt::skip]
const RESERVED: &[Reserved] = &[
    Reserved(All,              None,                   96..128,  ""),
    Reserved(All,              None,                   192..352, ""),
    Reserved(UnifiedRegisters, of(Rsrc3, "RSRC3"),     6..16,    "on gfx90a"),
    Reserved(UnifiedRegisters, of(Rsrc3, "RSRC3"),     17..32,   "on gfx90a"),
    Reserved(Since(12, 0),     of(Rsrc3, "RSRC3"),     0..4,     "on gfx12+"),
    Reserved(GFX10,            of(Rsrc3, "RSRC3"),     4..12,    "on gfx10"),
    Reserved(Since(10, 0),     of(Rsrc3, "RSRC3"),     12..13,   "on gfx10+"),
    Reserved(Between((10, 0), (12, 0)), of(Rsrc3, "RSRC3"), 13..14, "on gfx10 or gfx11"),
    Reserved(GFX10_TO_12,      of(Rsrc3, "RSRC3"),     14..22,   "on gfx10+"),
    Reserved(Since(10, 0),     of(Rsrc3, "RSRC3"),     22..31,   "on gfx10+"),
    Reserved(GFX10,            of(Rsrc3, "RSRC3"),     31..32,   "on gfx10"),
    Reserved(Since(10, 0),     of(Rsrc1, "RSRC1_GRANULATED_WAVEFRONT_SGPR_COUNT"), 6..10, "on gfx10+"),
    Reserved(All,              of(Rsrc1, "RSRC1_PRIORITY"),   10..12, ""),
    Reserved(All,              of(Rsrc1, "RSRC1_PRIV"),       20..21, ""),
    Reserved(All,              of(Rsrc1, "RSRC1_DEBUG_MODE"), 22..23, ""),
    Reserved(All,              of(Rsrc1, "RSRC1_BULKY"),      24..25, ""),
    Reserved(All,              of(Rsrc1, "RSRC1_CDBG_USER"),  25..26, ""),
    Reserved(Before(9, 0),     of(Rsrc1, "RSRC1"),     26..27,   "pre-gfx9"),
    Reserved(Before(12, 5),    of(Rsrc1, "RSRC1"),     27..28,   ""),
    Reserved(All,              of(Rsrc1, "RSRC1"),     28..29,   ""),
    Reserved(Before(10, 0),    of(Rsrc1, "RSRC1"),     29..32,   ""),
    Reserved(All,              of(Rsrc2, "RSRC2_ENABLE_EXCEPTION_ADDRESS_WATCH"), 13..14, ""),
    Reserved(All,              of(Rsrc2, "RSRC2_ENABLE_EXCEPTION_MEMORY"),        14..15, ""),
    Reserved(All,              of(Rsrc2, "RSRC2_GRANULATED_LDS_SIZE"),            15..24, ""),
    Reserved(All,              of(Rsrc2, "RSRC2"),     31..32,   ""),
    Reserved(All,              None,                   455..458, ""),
    Reserved(Between((9, 0), (10, 0)), None,           458..459, "on gfx9"),
    Reserved(All,              None,                   460..464, ""),
    Reserved(All,              None,                   480..512, ""),
];

/// Lines of the listing.
enum Lines {
    /// The directives that the processor has among these, each without `.amdhsa_`.
    Directives(&'static str),
    /// Directives that are listed on any processor, but only if they aren't zero.
    UnlessZero(&'static str),
    /// Bits that no directive sets: their word, lowest bit and width.
    Comment(Targets, &'static str, Word, u8, u8),
}
use Lines::{Comment, Directives, UnlessZero};

const LISTING: &[Lines] = &[
    Directives(
        "group_segment_fixed_size private_segment_fixed_size kernarg_size accum_offset tg_split \
         shared_vgpr_count inst_pref_size",
    ),
    Comment(GFX11, "TRAP_ON_START", Rsrc3, 10, 1),
    Comment(GFX11, "TRAP_ON_END", Rsrc3, 11, 1),
    Comment(Since(12, 0), "GLG_EN", Rsrc3, 13, 1),
    Directives("named_barrier_count"),
    Comment(Since(12, 5), "ENABLE_DYNAMIC_VGPR", Rsrc3, 17, 1),
    Comment(Since(12, 5), "TCP_SPLIT", Rsrc3, 18, 3),
    Comment(Since(12, 5), "ENABLE_DIDT_THROTTLE", Rsrc3, 21, 1),
    Comment(Since(11, 0), "IMAGE_OP", Rsrc3, 31, 1),
    Directives(
        "next_free_vgpr reserve_vcc reserve_flat_scratch reserve_xnack_mask next_free_sgpr \
         float_round_mode_32 float_round_mode_16_64 float_denorm_mode_32 float_denorm_mode_16_64 \
         dx10_clamp ieee_mode fp16_overflow",
    ),
    Comment(Since(12, 5), "FLAT_SCRATCH_IS_NV", Rsrc1, 27, 1),
    Directives(
        "workgroup_processor_mode memory_ordered forward_progress round_robin_scheduling \
         system_sgpr_private_segment_wavefront_offset enable_private_segment \
         system_sgpr_workgroup_id_x system_sgpr_workgroup_id_y system_sgpr_workgroup_id_z \
         system_sgpr_workgroup_info system_vgpr_workitem_id exception_fp_ieee_invalid_op \
         exception_fp_denorm_src exception_fp_ieee_div_zero exception_fp_ieee_overflow \
         exception_fp_ieee_underflow exception_fp_ieee_inexact exception_int_div_zero \
         user_sgpr_private_segment_buffer user_sgpr_dispatch_ptr user_sgpr_queue_ptr \
         user_sgpr_kernarg_segment_ptr user_sgpr_dispatch_id user_sgpr_flat_scratch_init \
         user_sgpr_private_segment_size wavefront_size32 uses_dynamic_stack",
    ),
    UnlessZero("user_sgpr_kernarg_preload_length user_sgpr_kernarg_preload_offset"),
];

/// Appends the `.amdhsa_kernel` block that `llvm-objdump` prints for the kernel `name`. Unlike the
/// source from [`disassemble`](crate::disassemble), it doesn't always give back the same bytes.
pub fn write_listing(
    out: &mut Vec<u8>,
    name: &[u8],
    descriptor: Descriptor<'_>,
    setting: Setting,
) -> Result<(), ListingError> {
    check_reserved_bits(descriptor)?;
    out.text(".amdhsa_kernel ").text(name).push(b'\n');
    let named = |name| FIELDS.iter().filter(move |field| short_name(field) == name);
    for lines in LISTING {
        match *lines {
            Directives(names) => (names.split(' ').flat_map(named))
                .filter(|field| field.targets.include(descriptor.processor))
                .for_each(|field| write_field(out, field, descriptor, setting)),
            UnlessZero(names) => (names.split(' ').flat_map(named))
                .filter(|field| descriptor.read(field) != 0)
                .for_each(|field| write_field(out, field, descriptor, setting)),
            Comment(targets, name, word, shift, width) if targets.include(descriptor.processor) => {
                write_comment(out, name, Bits { word, shift, width }.read(descriptor.bytes));
            }
            Comment(..) => {}
        }
    }
    out.text(".end_amdhsa_kernel\n");
    Ok(())
}

fn short_name(field: &Field) -> &'static str {
    &field.directive[".amdhsa_".len()..]
}

fn write_field(out: &mut Vec<u8>, field: &Field, descriptor: Descriptor, setting: Setting) {
    let value = descriptor.value(field);
    match short_name(field) {
        "uses_dynamic_stack" if setting.is_version_4 => {}
        "shared_vgpr_count" if descriptor.wave_size() == 32 => {
            write_comment(out, "SHARED_VGPR_COUNT", value);
        }
        _ if field.role == Role::ReserveXnackMask => {
            let is_always_on = Since(12, 5).include(descriptor.processor);
            write_directive(out, field, u32::from(setting.xnack || is_always_on));
        }
        _ => write_directive(out, field, value),
    }
}

fn write_comment(out: &mut Vec<u8>, name: &str, value: u32) {
    out.text("\t; ").text(name).text(" ").decimal(value).push(b'\n');
}

fn check_reserved_bits(Descriptor { bytes, processor }: Descriptor) -> Result<(), ListingError> {
    let is_set = |Reserved(targets, word, bits, _): &&Reserved| {
        let first = word.map_or(0, |(word, _)| 8 * word.offset());
        targets.include(processor)
            && bits.clone().any(|i| bytes[(first + i) / 8] >> (i % 8) & 1 != 0)
    };
    let found = RESERVED.iter().find(is_set);
    let has_rsrc3 = UnifiedRegisters.include(processor) || Since(10, 0).include(processor);
    let comes_first =
        found.is_some_and(|found| found.1.is_none() && found.2.end <= 8 * Rsrc3.offset());
    if !has_rsrc3 && !comes_first && Rsrc3.read(bytes) != 0 {
        return Err(ListingError("COMPUTE_PGM_RSRC3 must be all zero before gfx9".into()));
    }
    let Some(Reserved(_, word, bits, scope)) = found else { return Ok(()) };
    let name = word.map_or(String::new(), |(_, name)| format!("COMPUTE_PGM_{name} "));
    let bits = match bits.len() {
        1 => format!("bit ({})", bits.start),
        _ => format!("bits in range ({}:{})", bits.end - 1, bits.start),
    };
    let reason = if scope.is_empty() { "" } else { ", must be zero " };
    Err(ListingError(format!("{name}reserved {bits} set{reason}{scope}")))
}
