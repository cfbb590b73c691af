//! What lanes start with, and how values move between them.

use crate::program::{Program, vgpr};

const WAVE64: (&str, u32) = (".amdhsa_wavefront_size32", 0);

/// A target, statements, and what each of 64 lanes then has in `v1`, from 99. `v0` is its number.
#[rustfmt::skip]
#[allow(clippy::type_complexity)]
const MOVES: &[(&str, &str, fn(u32) -> u32)] = &[
    ("gfx90a", "v_mov_b32_dpp v1, v0 row_shr:2", |n| if n % 16 < 2 { 99 } else { n - 2 }),
    ("gfx90a", "v_mov_b32_dpp v1, v0 row_shl:1 bound_ctrl:1", |n| if n % 16 == 15 { 0 } else { n + 1 }),
    ("gfx90a", "v_mov_b32_dpp v1, v0 row_ror:4 bank_mask:1", |n| if n % 16 < 4 { n + 12 } else { 99 }),
    ("gfx90a", "v_mov_b32_dpp v1, v0 wave_ror:1", |n| (n + 63) % 64),
    ("gfx90a", "v_add_u32_dpp v1, v0, v1 row_bcast:15 row_mask:0xa", |n| 99 + [0, 15, 0, 47][n as usize / 16]),
    ("gfx90a", "v_mov_b32_dpp v1, v0 row_bcast:31 row_mask:0xc", |n| if n < 32 { 99 } else { 31 }),
    ("gfx90a", "s_mov_b64 exec, -2; v_mov_b32_dpp v1, v0 quad_perm:[1,0,3,2]", |n| if n < 2 { 99 } else { n ^ 1 }),
    ("gfx1030", "s_mov_b64 exec, -2; v_mov_b32_dpp v1, v0 row_xmask:1 fi:1", |n| if n == 0 { 99 } else { n ^ 1 }),
    ("gfx1030", "s_mov_b64 exec, -3; v_mov_b32_dpp v1, v0 dpp8:[1,1,1,1,1,1,1,1]", |n| match n { 1 => 99, ..8 => 0, _ => n & !7 | 1 }),
    ("gfx1100", "s_mov_b64 exec, -3; v_mov_b32_dpp v1, v0 dpp8:[1,1,1,1,1,1,1,1] fi:1", |n| if n == 1 { 99 } else { n & !7 | 1 }),
    ("gfx1030", "s_mov_b32 s4, 0x89abcdef; v_permlanex16_b32 v1, v0, s4, 0x01234567", |n| n ^ 31),
    ("gfx1100", "v_permlane64_b32 v1, v0", |n| n ^ 32),
    ("gfx950", "v_permlane32_swap_b32 v1, v0", |n| if n < 32 { 99 } else { n - 32 }),
    ("gfx90a", "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,8)", |n| n ^ 8),
    ("gfx90a", "ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,32,15)", |n| n & 32 | 15),
    ("gfx90a", "v_lshlrev_b32 v2, 2, v0; ds_bpermute_b32 v1, v2, v0 offset:12", |n| (n + 3) % 64),
    ("gfx1100", "v_lshlrev_b32 v2, 2, v0; ds_bpermute_b32 v1, v2, v0 offset:12", |n| n & 32 | ((n + 3) % 32)),
    ("gfx90a", "v_lshlrev_b32 v2, 2, v0; ds_permute_b32 v1, v2, v0 offset:4", |n| (n + 63) % 64),
    ("gfx90a", "v_readlane_b32 s4, v0, 40; v_writelane_b32 v1, s4, 7", |n| if n == 7 { 40 } else { 99 }),
    ("gfx90a", "v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, -1, v1", |n| n),
    ("gfx1030", "v_cmpx_gt_u32 40, v0; v_mov_b32 v1, 1", |n| if n < 40 { 1 } else { 99 }),
    ("gfx90a", "v_cmp_gt_u32 vcc, 40, v0; v_addc_co_u32 v1, vcc, 0, v1, vcc", |n| if n < 40 { 100 } else { 99 }),
];

#[test]
fn values_move_between_lanes() {
    for &(target, text, expected) in MOVES {
        let wave = Program::with(target, &[WAVE64], &format!("v_mov_b32 v1, 99; {text}")).end();
        assert_eq!(vgpr(&wave, 1), (0..64).map(expected).collect::<Vec<_>>(), "{target}: {text}");
    }
}

#[test]
fn the_last_wave_of_a_clipped_group_knows_its_place() {
    let fields = [
        WAVE64,
        (".amdhsa_system_vgpr_workitem_id", 2),
        (".amdhsa_system_sgpr_workgroup_id_y", 1),
        (".amdhsa_system_sgpr_workgroup_id_z", 1),
    ];
    for target in ["gfx90a", "gfx1030", "gfx1201"] {
        // The last group is (2, 1, 0), of 5 × 4 × 4; lane 3 of its second wave is work-item 67.
        let wave = Program::with(target, &fields, "s_nop 0").shaped([21, 8, 4], [8, 4, 4]).end();
        assert_eq!((wave.exec(), wave.wave_in_group()), (0xffff, 1));
        assert_eq!(wave.sgprs()[2..5], [2, 1, 0]);
        match target {
            "gfx1030" => assert_eq!([0, 1, 2].map(|axis| vgpr(&wave, axis)[3]), [2, 1, 3]),
            _ => assert_eq!(vgpr(&wave, 0)[3], 2 | 1 << 10 | 3 << 20),
        }
        assert!(target != "gfx1201" || [wave.ttmps()[9], wave.ttmps()[7]] == [2, 1]);
    }
}

#[test]
fn preloaded_arguments_skip_the_code_that_would_load_them() {
    let fields = [
        (".amdhsa_user_sgpr_kernarg_preload_length", 2),
        (".amdhsa_user_sgpr_kernarg_preload_offset", 1),
        (".amdhsa_user_sgpr_count", 4),
    ];
    let wave = Program::with("gfx942", &fields, &["s_trap 2"; 64].join(";")).end();
    assert_eq!(wave.sgprs()[2..5], [0x0706_0504, 0x0b0a_0908, 0]);
}
