//! The table of `.amdhsa_*` directives.

use gcnkit_target::{Accumulators, Processor};

use super::Role::{self, *};
use super::Word::{self, *};
use super::{Bits, Field};
use Targets::*;

/// A set of processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Targets {
    /// All of them.
    All,
    /// Those from one `(major, minor)` version on.
    Since(u8, u8),
    /// Those before one `(major, minor)` version.
    Before(u8, u8),
    /// Those from the first `(major, minor)` version to before the second.
    Between((u8, u8), (u8, u8)),
    /// Those whose AGPRs follow the VGPRs in one file: gfx90a, gfx942 and gfx950.
    UnifiedRegisters,
    /// Those that can load kernel arguments into SGPRs before launch.
    Preloading,
    /// Those on which the hardware sets up scratch: gfx942, gfx950, and gfx11 and later.
    ArchitectedScratch,
    /// Those on which the kernel does.
    ManualScratch,
}

impl Targets {
    /// Whether `processor` is one of them.
    pub fn include(self, processor: &Processor) -> bool {
        let version = (processor.version.major, processor.version.minor);
        match self {
            All => true,
            Since(major, minor) => version >= (major, minor),
            Before(major, minor) => version < (major, minor),
            Between(first, end) => (first..end).contains(&version),
            UnifiedRegisters => processor.resources.accumulators == Accumulators::Unified,
            Preloading => UnifiedRegisters.include(processor) || version >= (12, 5),
            ArchitectedScratch => processor.design.has_architected_scratch(),
            ManualScratch => !processor.design.has_architected_scratch(),
        }
    }
}

const fn at(word: Word, shift: u8, width: u8) -> Option<Bits> {
    Some(Bits { word, shift, width })
}

const fn field(
    directive: &'static str,
    bits: Option<Bits>,
    default: u32,
    role: Role,
    targets: Targets,
) -> Field {
    Field { directive, bits, role, default, targets }
}

/// Every directive, in the order in which LLVM's assembler prints them. One whose width changed
/// has a row for each width.
#[rustfmt::skip]
pub static FIELDS: &[Field] = &[
    field(".amdhsa_group_segment_fixed_size",           at(GroupSegmentSize, 0, 32),   0, Plain,         All),
    field(".amdhsa_private_segment_fixed_size",         at(PrivateSegmentSize, 0, 32), 0, Plain,         All),
    field(".amdhsa_kernarg_size",                       at(KernargSize, 0, 32),        0, Plain,         All),
    field(".amdhsa_user_sgpr_count",                    at(Rsrc2, 1, 5),               0, UserSgprCount, Before(12, 5)),
    field(".amdhsa_user_sgpr_count",                    at(Rsrc2, 1, 6),               0, UserSgprCount, Since(12, 5)),
    field(".amdhsa_user_sgpr_private_segment_buffer",   at(Properties, 0, 1),          0, UserSgprs(4),  ManualScratch),
    field(".amdhsa_user_sgpr_dispatch_ptr",             at(Properties, 1, 1),          0, UserSgprs(2),  All),
    field(".amdhsa_user_sgpr_queue_ptr",                at(Properties, 2, 1),          0, UserSgprs(2),  All),
    field(".amdhsa_user_sgpr_kernarg_segment_ptr",      at(Properties, 3, 1),          0, UserSgprs(2),  All),
    field(".amdhsa_user_sgpr_dispatch_id",              at(Properties, 4, 1),          0, UserSgprs(2),  All),
    field(".amdhsa_user_sgpr_flat_scratch_init",        at(Properties, 5, 1),          0, UserSgprs(2),  ManualScratch),
    field(".amdhsa_user_sgpr_kernarg_preload_length",   at(KernargPreload, 0, 7),      0, UserSgprs(1),  Preloading),
    field(".amdhsa_user_sgpr_kernarg_preload_offset",   at(KernargPreload, 7, 9),      0, Plain,         Preloading),
    field(".amdhsa_user_sgpr_private_segment_size",     at(Properties, 6, 1),          0, UserSgprs(1),  All),
    field(".amdhsa_wavefront_size32",                   at(Properties, 10, 1),         1, Wave32,        Since(10, 0)),
    field(".amdhsa_uses_dynamic_stack",                 at(Properties, 11, 1),         0, Plain,         All),
    field(".amdhsa_system_sgpr_private_segment_wavefront_offset", at(Rsrc2, 0, 1),               0, Plain,         ManualScratch),
    field(".amdhsa_enable_private_segment",             at(Rsrc2, 0, 1),               0, Plain,         ArchitectedScratch),
    field(".amdhsa_system_sgpr_workgroup_id_x",         at(Rsrc2, 7, 1),               1, Plain,         All),
    field(".amdhsa_system_sgpr_workgroup_id_y",         at(Rsrc2, 8, 1),               0, Plain,         All),
    field(".amdhsa_system_sgpr_workgroup_id_z",         at(Rsrc2, 9, 1),               0, Plain,         All),
    field(".amdhsa_system_sgpr_workgroup_info",         at(Rsrc2, 10, 1),              0, Plain,         All),
    field(".amdhsa_system_vgpr_workitem_id",            at(Rsrc2, 11, 2),              0, Plain,         All),
    field(".amdhsa_next_free_vgpr",                     at(Rsrc1, 0, 6),               0, NextFreeVgpr,  All),
    field(".amdhsa_next_free_sgpr",                     at(Rsrc1, 6, 4),               0, NextFreeSgpr,  All),
    field(".amdhsa_accum_offset",                       at(Rsrc3, 0, 6),               0, AccumOffset,   UnifiedRegisters),
    field(".amdhsa_named_barrier_count",                at(Rsrc3, 14, 3),              0, Plain,         Since(12, 5)),
    field(".amdhsa_reserve_vcc",                        None,                          1, ReserveVcc,    All),
    field(".amdhsa_reserve_flat_scratch",               None,                          1, ReserveFlatScratch, ManualScratch),
    field(".amdhsa_reserve_xnack_mask",                 None,                          0, ReserveXnackMask, Since(8, 0)),
    field(".amdhsa_float_round_mode_32",                at(Rsrc1, 12, 2),              0, Plain,         All),
    field(".amdhsa_float_round_mode_16_64",             at(Rsrc1, 14, 2),              0, Plain,         All),
    field(".amdhsa_float_denorm_mode_32",               at(Rsrc1, 16, 2),              0, Plain,         All),
    field(".amdhsa_float_denorm_mode_16_64",            at(Rsrc1, 18, 2),              3, Plain,         All),
    field(".amdhsa_dx10_clamp",                         at(Rsrc1, 21, 1),              1, Plain,         Before(12, 0)),
    field(".amdhsa_ieee_mode",                          at(Rsrc1, 23, 1),              1, Plain,         Before(12, 0)),
    field(".amdhsa_fp16_overflow",                      at(Rsrc1, 26, 1),              0, Plain,         Since(9, 0)),
    field(".amdhsa_tg_split",                           at(Rsrc3, 16, 1),              0, ThreadGroupSplit, UnifiedRegisters),
    field(".amdhsa_workgroup_processor_mode",           at(Rsrc1, 29, 1),              1, WorkgroupProcessorMode, Between((10, 0), (12, 5))),
    field(".amdhsa_memory_ordered",                     at(Rsrc1, 30, 1),              1, Plain,         Since(10, 0)),
    field(".amdhsa_forward_progress",                   at(Rsrc1, 31, 1),              1, Plain,         Since(10, 0)),
    field(".amdhsa_shared_vgpr_count",                  at(Rsrc3, 0, 4),               0, Plain,         Between((10, 0), (12, 0))),
    field(".amdhsa_inst_pref_size",                     at(Rsrc3, 4, 6),               0, Plain,         Between((11, 0), (12, 0))),
    field(".amdhsa_inst_pref_size",                     at(Rsrc3, 4, 8),               0, Plain,         Since(12, 0)),
    field(".amdhsa_round_robin_scheduling",             at(Rsrc1, 21, 1),              0, Plain,         Since(12, 0)),
    field(".amdhsa_exception_fp_ieee_invalid_op",       at(Rsrc2, 24, 1),              0, Plain,         All),
    field(".amdhsa_exception_fp_denorm_src",            at(Rsrc2, 25, 1),              0, Plain,         All),
    field(".amdhsa_exception_fp_ieee_div_zero",         at(Rsrc2, 26, 1),              0, Plain,         All),
    field(".amdhsa_exception_fp_ieee_overflow",         at(Rsrc2, 27, 1),              0, Plain,         All),
    field(".amdhsa_exception_fp_ieee_underflow",        at(Rsrc2, 28, 1),              0, Plain,         All),
    field(".amdhsa_exception_fp_ieee_inexact",          at(Rsrc2, 29, 1),              0, Plain,         All),
    field(".amdhsa_exception_int_div_zero",             at(Rsrc2, 30, 1),              0, Plain,         All),
];
