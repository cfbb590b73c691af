//! The kinds of instruction that rules speak of, as bits.

use gcnkit_isa::{Class, Instruction};

pub type Traits = u128;

/// Declares constants that each take one bit.
macro_rules! bits {
    ($type:ty, $bit:expr;) => {};
    ($type:ty, $bit:expr; $(#[$doc:meta])* $name:ident, $($rest:tt)*) => {
        $(#[$doc])* pub const $name: $type = 1 << $bit;
        bits!($type, $bit + 1; $($rest)*);
    };
}
pub(crate) use bits;

bits!(Traits, 0;
    /// Any vector arithmetic, matrix products included.
    VALU,
    /// Any scalar instruction but one for memory.
    SALU,
    SMEM,
    /// Buffer, image, global and scratch instructions.
    VMEM,
    FLAT,
    DS,
    EXPORT,
    LOAD,
    STORE,
    ATOMIC,
    BRANCH,
    CALL,
    /// Has no operand but an immediate: waits, branches, hints.
    PROGRAM_CONTROL,
    /// Where the waves of a group meet.
    BARRIER,
    TRANSCENDENTAL,
    DOT,
    DPP,
    /// An MFMA whose inputs are narrower than f32.
    XDL,
    MFMA_F32,
    MFMA_F64,
    WMMA,
    SPARSE,
    FMA_F64,
    SHIFT_64,
    DIV_FMAS,
    /// Reads or writes one lane.
    LANE_ACCESS,
    PERMLANE,
    PERMLANE_SWAP,
    CMPX,
    V_NOP,
    ACCVGPR_READ,
    ACCVGPR_WRITE,
    /// Its last source is a lane mask.
    TAKES_MASK,
    /// Its destination is a source too, and not just partly kept.
    ACCUMULATES,
    /// Its result is its one source.
    COPIES,
    /// Some of a source, or all, may have no effect on its result.
    MERGES,
    /// It may be a store to the stack.
    SPILLS,
    /// Its result is moved to another part of the register, by SDWA or `op_sel`.
    SHIFTS_RESULT,
    /// Stores over 64 bits, and reads them late.
    WIDE_STORE,
    /// Loads from memory straight into LDS.
    FILLS_LDS,
    /// A DS instruction that touches no LDS memory.
    CROSS_LANE,
    GDS,
    /// Reads M0 too early to see a write just before it.
    READS_M0_EARLY,
    /// Reaches registers at a distance that M0 gives, or makes others do so.
    INDEXES,
    SWITCHES_BANKS,
    SETREG,
    GETREG,
    RFE,
    SETVSKIP,
    /// An `s_setreg` of the one bit MODE.VSKIP.
    SETS_VSKIP,
    DENORM_MODE,
    FLOAT_ATOMIC,
    INST_PREFETCH,
    BUFFER,
    SAMPLES,
    BVH,
    /// An image instruction of 16 bytes or more.
    LONG_IMAGE,
    /// A buffer instruction whose offset has bit 1 or 2 set.
    ODD_OFFSET,
    INVALIDATES,
    WRITES_BACK,
    TRAP,
    GETS_PC,
    WAITS,
    /// Waits for every counter.
    WAITS_IDLE,
    /// These each wait until the counter of that name is 0.
    SA_SDST, VA_SDST, VA_VCC, VA_VDST, VM_VSRC, VSCNT, LGKMCNT,
);

pub const ANY: Traits = Traits::MAX;
pub const MFMA: Traits = XDL | MFMA_F32 | MFMA_F64;
pub const VECTOR_MEMORY: Traits = VMEM | FLAT;
pub const MEMORY: Traits = VECTOR_MEMORY | DS | EXPORT;

/// Patterns of mnemonics without their encoding suffix, with `*` for any text.
#[rustfmt::skip]
const BY_MNEMONIC: &[(&str, Traits)] = &[
    ("v_exp_* v_log_* v_rcp_* v_rsq_* v_sqrt_* v_sin_* v_cos_* v_tanh_* v_s_*", TRANSCENDENTAL),
    ("v_dot*", DOT),
    ("v_wmma_* v_swmmac_*", WMMA),
    ("v_smfmac_* v_swmmac_*", SPARSE | ACCUMULATES),
    ("v_fma_f64 v_fmac_f64", FMA_F64),
    ("v_lshlrev_b64 v_lshrrev_b64 v_ashrrev_i64", SHIFT_64),
    ("v_div_fmas_*", DIV_FMAS | TAKES_MASK),
    ("v_readlane_b32 v_readfirstlane_b32 v_writelane_b32", LANE_ACCESS),
    ("v_permlane*", PERMLANE),
    ("v_permlane*_swap_b32", PERMLANE_SWAP),
    ("v_cmpx_*", CMPX),
    ("v_nop", V_NOP),
    ("v_accvgpr_read_b32", ACCVGPR_READ),
    ("v_accvgpr_write_b32", ACCVGPR_WRITE),
    ("v_*cndmask_* v_addc_* v_subb* v_*_co_ci_u32", TAKES_MASK),
    ("v_mac_* v_*fmac_* v_dot*c_* v_dual_dot2acc_* v_*swap* v_interp_p2_f32", ACCUMULATES),
    ("s_addk_* s_mulk_* s_fmac_* s_bitset* *_atomic_*", ACCUMULATES),
    ("s_mov_b* v_mov_b* v_accvgpr_* v_readfirstlane_b32", COPIES),
    ("v_dual_mov_b32 v_pk_mov_b32 v_writelane_b32 v_bfi_b32 v_perm_b32 v_align* *pack_* v_*cndmask_*", MERGES),
    ("s_and_b* s_andn2_b* s_and_not1_b* s_or_b* s_cselect_* v_and_* v_or_b* v_lshl_or_b32", MERGES),
    ("scratch_store_* buffer_store_dword", SPILLS),
    ("v_*_mixhi_*", SHIFTS_RESULT),
    ("*_load_lds_*", FILLS_LDS | READS_M0_EARLY),
    ("ds_swizzle_* ds_*permute_* ds_nop", CROSS_LANE),
    ("s_sendmsg s_sendmsghalt s_ttracedata s_movrel* ds_*_addtid_* v_interp_* buffer_store_lds_*", READS_M0_EARLY),
    ("*_movrel* v_swaprel_* s_set_gpr_idx_on", INDEXES),
    ("s_barrier s_barrier_signal*", BARRIER),
    ("s_setreg_*", SETREG),
    ("s_getreg_*", GETREG),
    ("s_rfe_*", RFE),
    ("s_setvskip", SETVSKIP),
    ("s_denorm_mode", DENORM_MODE),
    ("*_atomic_f*", FLOAT_ATOMIC),
    ("s_inst_prefetch", INST_PREFETCH),
    ("image_sample* image_gather* image_get_lod image_msaa_load", SAMPLES),
    ("image_bvh*", BVH),
    ("buffer_*inv* global_*inv", INVALIDATES),
    ("buffer_wbl2 global_wb*", WRITES_BACK),
    ("s_trap s_sethalt s_code_end", TRAP),
    ("s_getpc_b64 s_get_pc_i64", GETS_PC),
    ("s_wait_idle", WAITS_IDLE),
];

/// Patterns of the names of encodings.
#[rustfmt::skip]
const BY_FORMAT: &[(&str, Traits)] = &[
    ("sop*", SALU),
    ("sopp", PROGRAM_CONTROL),
    ("smem", SMEM),
    ("m*buf vbuffer", VMEM | BUFFER),
    ("mimg vimage vsample *global *scratch", VMEM),
    ("*flat", FLAT),
    ("ds", DS),
    ("exp", EXPORT),
    ("*-dpp*", DPP),
];

/// The passes of an MFMA on gfx908 and gfx90a, whose mnemonics end in the type with no `_`, and on
/// later GPUs. The first match counts. Those for f64 only tell the two sizes apart.
#[rustfmt::skip]
const PASSES: &[(&str, u8)] = &[
    ("*_f64_4x4x*", 4),
    ("*_4x4x*", 2),
    ("*_f64_* *_16x16x1_* *_16x16x4_*", 8),
    ("v_mfma*_16x16x128_*", 8),
    ("v_mfma*_32x32x64_* *_32x32x1_* *_32x32x2_* *_32x32x4_2b_*", 16),
    ("*_16x16x8_* *_16x16x16_* *_16x16x32_* *_16x16x64_* *_16x16x128_*", 4),
    ("*_32x32x4_* *_32x32x8_* *_32x32x16_* *_32x32x32_* *_32x32x64_*", 8),
    ("*_16x16x*", 8),
    ("*_32x32x*", 16),
];

/// What the mnemonic and the encoding of an instruction say, whatever its operands.
#[derive(Clone, Copy)]
pub struct Form {
    pub traits: Traits,
    /// For an MFMA, the passes that it takes.
    pub passes: u8,
}

impl Form {
    pub fn of(instruction: &Instruction) -> Self {
        let stem = stem(instruction.mnemonic());
        let rows = |table: &[(&str, Traits)], name| {
            table.iter().filter(|row| matches_any(row.0, name)).fold(0, |all, row| all | row.1)
        };
        let by_class = match instruction.class() {
            Class::Matrix if matches_any("v_mfma_ld_scale_* v_*wmma*", stem) => VALU,
            Class::Matrix if stem.ends_with("f64") => VALU | MFMA_F64,
            Class::Matrix if stem.ends_with("f32") && !stem.ends_with("xf32") => VALU | MFMA_F32,
            Class::Matrix => VALU | XDL,
            Class::VectorAlu => VALU,
            Class::Load => LOAD,
            Class::Store => STORE,
            Class::Atomic => ATOMIC,
            Class::Branch | Class::ConditionalBranch | Class::IndirectBranch => BRANCH,
            Class::Call => CALL,
            Class::Wait => WAITS,
            _ => 0,
        };
        let passes = PASSES.iter().find(|row| by_class & MFMA != 0 && matches_any(row.0, stem));
        Self {
            traits: by_class | rows(BY_MNEMONIC, stem) | rows(BY_FORMAT, instruction.format()),
            passes: passes.map_or(0, |row| row.1),
        }
    }
}

/// A mnemonic without its encoding suffix.
pub fn stem(mnemonic: &str) -> &str {
    let suffixes = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"];
    suffixes.iter().find_map(|suffix| mnemonic.strip_suffix(suffix)).unwrap_or(mnemonic)
}

fn matches_any(patterns: &str, text: &str) -> bool {
    patterns.as_bytes().split(|&byte| byte == b' ').any(|one| matches(one, text.as_bytes()))
}

fn matches(pattern: &[u8], text: &[u8]) -> bool {
    match pattern.split_first() {
        None => text.is_empty(),
        Some((b'*', rest)) => (0..=text.len()).rev().any(|skip| matches(rest, &text[skip..])),
        Some((byte, rest)) => text.first() == Some(byte) && matches(rest, &text[1..]),
    }
}
