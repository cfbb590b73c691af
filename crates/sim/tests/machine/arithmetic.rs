//! What single instructions compute, above all with modifiers that compilers seldom use.

use gcnkit_sim::Reason;

use crate::program::{Program, vgpr};

/// A target, statements, the values of `v1` to `v3`, and what `v4` becomes from `0x11112222`.
#[rustfmt::skip]
const VECTOR: &[(&str, &str, [u32; 3], u32)] = &[
    // The other half of a 16-bit result.
    ("gfx90a", "v_add_u16 v4, v1, v2", [0x7_ffff, 2, 0], 1),
    ("gfx90a", "v_mad_u16 v4, v1, v2, v3", [3, 4, 5], 0x1111_0011),
    ("gfx90a", "v_mad_u16 v4, v1, v2, v3 op_sel:[1,0,0,1]", [0x3_0009, 4, 5], 0x0011_2222),
    ("gfx90a", "v_add_i16 v4, v1, v2 op_sel:[0,1,1] clamp", [0x7ff0, 0x100_0000, 0], 0x7fff_2222),
    ("gfx1030", "v_add_nc_u16 v4, v1, v2", [0x7_ffff, 2, 0], 0x1111_0001),
    ("gfx1030", "v_cvt_f16_f32 v4, v1", [0x3fc0_0000, 0, 0], 0x1111_3e00),
    ("gfx1100", "v_add_f16 v4.h, v1.l, v2.h", [0x3c00, 0x4000_0000, 0], 0x4200_2222),
    ("gfx1201", "v_fmac_f16 v4.h, v1.l, v2.l", [0, 0, 0], 0x1111_2222),
    ("gfx1201", "v_swap_b16 v4.l, v1.h", [0xabcd_0000, 0, 0], 0x1111_abcd),
    // SDWA.
    ("gfx90a", "v_add_u32_sdwa v4, sext(v1), v2 src0_sel:BYTE_2 src1_sel:WORD_1", [0xfe_0000, 0x5_0000, 0], 3),
    ("gfx90a", "v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", [0x1f0, 0, 0], 0xf000),
    ("gfx90a", "v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", [0x1f0, 0, 0], 0xffff_f000),
    ("gfx1030", "v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", [0x1f0, 0, 0], 0x1111_f022),
    ("gfx1030", "v_mul_f16_sdwa v4, -v1, |v2| dst_sel:DWORD src0_sel:WORD_1", [0x4000_0000, 0xc200, 0], 0xc600),
    // Packed and mixed.
    ("gfx90a", "v_pk_sub_i16 v4, v1, v2 op_sel:[1,0] op_sel_hi:[0,1]", [0x9_0005, 0x1_0002, 0], 0x4_0007),
    ("gfx90a", "v_pk_add_u16 v4, v1, 1 op_sel_hi:[1,0] clamp", [0xffff_0005, 0, 0], 0xffff_0006),
    ("gfx1100", "v_pk_mul_f16 v4, v1, v2 neg_hi:[1,0]", [0x4000_4000, 0x4200_3c00, 0], 0xc600_4000),
    ("gfx1100", "v_pk_fmac_f16 v1, v2, v3; v_mov_b32 v4, v1", [0x3c00_4000, 0x4000_4000, 0x4000_3c00], 0x4500_4400),
    ("gfx942", "v_pk_mul_f32 v[4:5], v[2:3], 2.0 op_sel:[1,0] op_sel_hi:[0,0]", [0, 0, 0x4040_0000], 0x40c0_0000),
    ("gfx942", "v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]; v_sub_u32 v4, v2, v3", [0, 3, 10], 7),
    ("gfx90a", "v_fma_mix_f32 v4, v1, v2, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,0]", [0x4000_0000, 0x4040_0000, 0], 0x40e0_0000),
    ("gfx1030", "v_fma_mixhi_f16 v4, -v1, v2, 0", [0x4000_0000, 0x4040_0000, 0], 0xc600_2222),
    ("gfx1100", "v_dual_mov_b32 v4, v1 :: v_dual_add_nc_u32 v1, v4, v2; v_xor_b32 v4, v4, v1", [1, 0x10, 0], 0x1111_2233),
    ("gfx90a", "v_dot2_f32_f16 v4, v1, v2, v3 neg_hi:[1,0,0]", [0x4000_3c00, 0x4200_4400, 0x4120_0000], 0x4100_0000),
    ("gfx1100", "v_dot4_i32_iu8 v4, v1, v2, v3 neg_lo:[1,0,0]", [0x02ff, 0x03ff, 1000], 751),
    // Floats.
    ("gfx90a", "v_add_f32_e64 v4, v1, v2 clamp", [0x3f80_0000, 0x3f80_0000, 0], 0x3f80_0000),
    ("gfx90a", "v_add_f32_e64 v4, v1, v2 clamp", [0x7fc0_0000, 0, 0], 0),
    ("gfx90a", "v_add_f32_e64 v4, v1, v1 mul:4", [0x3f80_0000, 0, 0], 0x4000_0000),
    ("gfx1201", "v_add_f32_e64 v4, v1, v1 mul:4", [0x3f80_0000, 0, 0], 0x4100_0000),
    ("gfx1030", "v_mul_f32 v4, 0.5, v1", [0x0080_0000, 0, 0], 0x0040_0000),
    ("gfx1030", "s_denorm_mode 12; v_mul_f32 v4, -0.5, v1", [0x0080_0000, 0, 0], 0x8000_0000),
    ("gfx90a", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; v_mul_f32 v4, 4.0, v1", [0x0040_0000, 0, 0], 0),
    ("gfx90a", "v_min_f32 v4, v1, v2", [0, 0x8000_0000, 0], 0x8000_0000),
    ("gfx90a", "v_max_f32 v4, v1, v2", [0x7fc0_0000, 0xbf80_0000, 0], 0xbf80_0000),
    ("gfx90a", "v_fract_f32 v4, v1", [0xa000_0000, 0, 0], 0x3f7f_ffff),
    ("gfx90a", "v_sin_f32 v4, v1", [0x3f40_0000, 0, 0], 0xbf80_0000),
    ("gfx90a", "v_cos_f32 v4, v1", [0x3e80_0000, 0, 0], 0),
    ("gfx90a", "v_cvt_pkrtz_f16_f32 v4, v1, v2", [0x3f80_1fff, 0xc800_0000, 0], 0xfbff_3c00),
    ("gfx90a", "v_cvt_u32_f32 v4, v1", [0xbf80_0000, 0, 0], 0),
    // 1.5 × 683/1024 is a tie, 1 + 2⁻¹¹, which only the least denormal breaks.
    ("gfx1030", "v_fma_f16 v4, v1, v2, v3", [0x3e00, 0x3956, 1], 0x1111_3c01),
    // As LLVM folds them.
    ("gfx90a", "v_trig_preop_f64 v[2:3], 1.0, 0; v_mov_b32 v4, v3", [0; 3], 0x3fe4_5f30),
    ("gfx90a", "v_trig_preop_f64 v[4:5], 1.0, 1", [0; 3], 0x9d5f_47d4),
    ("gfx1030", "v_trig_preop_f64 v[4:5], 0x7e37e43c, 2", [0; 3], 0x525d_4d7f),
    ("gfx1201", "v_readfirstlane_b32 s4, v1; s_mul_f32 s4, s4, 4.0; v_mov_b32 v4, s4", [0x3f80_0000, 0, 0], 0x4080_0000),
    // Integers.
    ("gfx90a", "v_perm_b32 v4, v1, v2, v3", [0x4433_2211, 0x80bb_aa99, 0x090c_0601], 0xff00_33aa),
    ("gfx90a", "v_bfe_i32 v4, v1, 28, 8", [0x9000_0000, 0, 0], 0xffff_fff9),
    ("gfx90a", "v_bfe_i32 v4, v1, 4, 0", [!0, 0, 0], 0),
    ("gfx90a", "v_alignbit_b32 v4, v1, v2, 32", [1, 2, 0], 2),
    ("gfx950", "v_bitop3_b32 v4, v1, v2, v3 bitop3:0x6c", [0xf0, 0xcc, 0xaa], 0x6c),
    ("gfx90a", "v_ffbh_i32 v4, v1", [0xfff0_0000, 0, 0], 12),
    ("gfx90a", "v_accvgpr_write_b32 a3, v1; v_accvgpr_read_b32 v4, a3", [9, 0, 0], 9),
    // Indexed registers.
    ("gfx90a", "s_set_gpr_idx_on 2, gpr_idx(SRC0); v_mov_b32 v4, v1; s_set_gpr_idx_off", [5, 6, 7], 7),
    ("gfx90a", "s_set_gpr_idx_on 2, gpr_idx(DST); v_mov_b32 v2, v1; s_set_gpr_idx_off", [5, 6, 7], 5),
    ("gfx1030", "s_mov_b32 m0, 1; v_movrels_b32 v4, v1", [5, 6, 7], 6),
    ("gfx1201", "s_mov_b32 m0, 3; v_movreld_b32 v1, v3", [5, 6, 7], 7),
];

/// A target, statements, and what `s[4:5]`, from zero, and `scc` become.
#[rustfmt::skip]
const SCALAR: &[(&str, &str, u64, bool)] = &[
    ("gfx90a", "s_add_u32 s4, -1, 2; s_addc_u32 s5, -1, 0", 1, true),
    ("gfx90a", "s_sub_u32 s4, 0, 1; s_subb_u32 s5, 1, 0", 0xffff_ffff, false),
    ("gfx90a", "s_add_i32 s4, 0x7fffffff, 1", 0x8000_0000, true),
    ("gfx90a", "s_movk_i32 s4, 0x8000; s_cmpk_lt_i32 s4, 0", 0xffff_8000, true),
    ("gfx90a", "s_mov_b32 s4, 0x8000; s_cmpk_eq_u32 s4, 0x8000", 0x8000, true),
    ("gfx90a", "s_mov_b32 s4, 0x80000000; s_xor_b32 s4, s4, 0x80000000", 0, false),
    ("gfx90a", "s_not_b32 s4, -1", 0, false),
    ("gfx90a", "s_mov_b64 s[4:5], 0x80000000; s_bitcmp1_b64 s[4:5], 32", 0x8000_0000, false),
    ("gfx90a", "s_mov_b32 s4, 0x80; s_bfe_i64 s[4:5], s[4:5], 0x80000", !0x7f, true),
    ("gfx90a", "s_bfe_u32 s4, -1, 4", 0, false),
    ("gfx90a", "s_andn2_saveexec_b64 s[4:5], 5", !0, false),
    ("gfx1100", "s_and_saveexec_b32 s4, 5; s_mov_b32 s5, exec_lo", 0x5_ffff_ffff, true),
    ("gfx1030", "s_wqm_b32 s4, 0x80000120", 0xf000_0ff0, true),
    ("gfx1030", "s_mov_b64 s[4:5], src_private_base", 2 << 48, false),
    ("gfx90a", "s_getreg_b32 s4, hwreg(HW_REG_SH_MEM_BASES, 16, 16)", 1, false),
    ("gfx90a", "s_mov_b32 s9, 7; s_mov_b32 m0, 3; s_movrels_b32 s4, s6", 7, false),
    ("gfx1201", "s_cmp_nlt_f32 0x7fc00000, 1.0", 0, true),
    ("gfx1201", "s_cvt_f16_f32 s4, 2.0", 0x4000, false),
];

#[test]
fn vector_instructions_compute_what_the_guides_define() {
    for &(target, text, [a, b, c], expected) in VECTOR {
        let start = format!("v_mov_b32 v1, {a}; v_mov_b32 v2, {b}; v_mov_b32 v3, {c}");
        let wave =
            Program::new(target, &format!("{start}; v_mov_b32 v4, 0x11112222; {text}")).end();
        let lanes = vgpr(&wave, 4);
        assert!(lanes.iter().all(|&lane| lane == expected), "{target}: {text}: {:#x}", lanes[0]);
    }
}

#[test]
fn scalar_instructions_compute_what_the_guides_define() {
    for &(target, text, value, scc) in SCALAR {
        let wave = Program::new(target, &format!("s_mov_b64 s[4:5], 0; {text}")).end();
        let pair = u64::from(wave.sgprs()[5]) << 32 | u64::from(wave.sgprs()[4]);
        assert_eq!((pair, wave.scc()), (value, scc), "{target}: {text}");
    }
}

#[test]
fn what_is_lacking_stops_the_run_by_name() {
    let rows = [
        ("gfx90a", "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]", "v_mfma_f32_4x4x1f32"),
        ("gfx90a", "ds_add_u32 v0, v1 offset:4; ds_append v0", "ds_append"),
        ("gfx1030", "ds_read_b32 v0, v0 gds", "ds_read_b32 with gds"),
        ("gfx1030", "buffer_load_format_x v0, off, s[0:3], 0", "buffer_load_format_x"),
        ("gfx1030", "s_round_mode 1; v_add_f32 v0, v0, v0", "v_add_f32_e32 with a rounding mode"),
    ];
    for (target, text, name) in rows {
        let reason = Program::new(target, &format!("v_mov_b32 v0, 0; {text}")).stop().reason;
        assert!(
            matches!(&reason, Reason::Unimplemented(own) if own.starts_with(name)),
            "{reason:?}"
        );
    }
    let reason = Program::new("gfx90a", "v_lshlrev_b64 v[16:17], 1, 0").stop().reason;
    assert_eq!(reason, Reason::Unallocated("v[16:17]".into()));
}
