//! Accesses in each kind of memory, and those that are out of bounds.

use gcnkit_sim::{Direction, Problem, Space};

use crate::program::{BUFFER, Program, vgpr};

/// `v1` is four times the lane's number, and `s[4:7]` describes the first 12 bytes of the buffer.
const START: &str = "v_lshlrev_b32 v1, 2, v0; v_mov_b32 v2, 0x11112222; \
    s_mov_b64 s[4:5], s[0:1]; s_mov_b64 s[6:7], 12";

/// A target, statements, and what lane 2 then has in `v2`.
#[rustfmt::skip]
const ACCESSES: &[(&str, &str, u32)] = &[
    ("gfx90a", "global_load_dword v2, v1, s[0:1] offset:3", 0x0e0d_0c0b),
    ("gfx90a", "global_load_sbyte_d16_hi v2, v1, s[0:1] offset:128", 0xff88_2222),
    ("gfx1100", "global_load_d16_u8 v2, v1, s[0:1] offset:128", 0x1111_0088),
    ("gfx1201", "global_store_d16_hi_b8 v0, v2, s[0:1] offset:9; global_load_b32 v2, v1, s[0:1]", 0x1111_1108),
    ("gfx90a", "ds_write2_b32 v1, v2, v0 offset1:64; ds_read2st64_b32 v[2:3], v1 offset0:1", 2),
    ("gfx90a", "v_mov_b32 v3, 0; ds_write_b32 v3, v3; ds_add_rtn_u32 v2, v3, v1", 4),
    ("gfx90a", "ds_write_b32 v1, v2; ds_cmpst_b32 v1, v2, v0; ds_read_b32 v2, v1", 2),
    ("gfx1100", "ds_store_b32 v1, v2; ds_cmpstore_b32 v1, v0, v2; ds_load_b32 v2, v1", 2),
    ("gfx1100", "ds_store_b32 v1, v0; ds_storexchg_rtn_b32 v2, v1, v1", 2),
    ("gfx90a", "global_atomic_dec v1, v0, s[0:1]; global_atomic_swap v2, v1, v0, s[0:1] glc", 2),
    ("gfx942", "scratch_store_dword off, v0, off offset:6; scratch_load_ushort v2, off, off offset:6", 2),
    ("gfx1100", "scratch_store_b32 off, v0, off offset:8; s_mov_b64 s[4:5], src_private_base; \
        v_mov_b32 v4, 4; v_mov_b32 v5, s5; flat_load_b32 v2, v[4:5] offset:4", 2),
    ("gfx1100", "s_mov_b64 s[4:5], src_shared_base; v_mov_b32 v4, v1; v_mov_b32 v5, s5; \
        flat_store_b32 v[4:5], v0; ds_load_b32 v2, v1 offset:4", 3),
    ("gfx90a", "buffer_load_dwordx2 v[2:3], v1, s[4:7], 0 offen; v_add_u32 v2, v2, v3", 0x0b0a_0908),
    ("gfx90a", "buffer_store_dword v0, v1, s[4:7], 0 offen; global_load_dword v2, v1, s[0:1] offset:4", 0x0f0e_0d0c),
    ("gfx1201", "s_load_i8 s4, s[0:1], 0x81; v_mov_b32 v2, s4", 0xffff_ff81),
    ("gfx1030", "s_buffer_load_dwordx2 s[4:5], s[4:7], 8; s_add_u32 s4, s4, s5; v_mov_b32 v2, s4", 0x0b0a_0908),
];

#[test]
fn accesses_move_the_right_bytes() {
    for &(target, text, expected) in ACCESSES {
        let wave = Program::new(target, &format!("{START}; {text}")).end();
        assert_eq!(vgpr(&wave, 2)[2], expected, "{target}: {text}");
    }
}

#[test]
fn a_violation_names_the_first_lane_and_its_address() {
    use {Direction::*, Problem::*, Space::*};
    #[rustfmt::skip]
    let rows = [
        ("global_load_dwordx2 v[2:3], v1, s[0:1] offset:1000", Some(5), Global, 1020, Load, OutOfBounds),
        ("global_store_byte v1, v0, s[0:1] offset:-1", Some(0), Global, -1, Store, OutOfBounds),
        ("global_atomic_add v0, v0, s[0:1]", Some(1), Global, 1, Atomic, Misaligned),
        ("ds_read2_b32 v[2:3], v1 offset1:100", Some(28), Local, 512, Load, OutOfBounds),
        ("scratch_store_dword v1, v0, off", Some(4), Private, 16, Store, OutOfBounds),
        ("s_load_dwordx2 s[4:5], s[0:1], 1020", None, Global, 1020, Load, OutOfBounds),
        ("s_swappc_b64 s[30:31], s[0:1]", None, Global, 0, Fetch, Forbidden),
    ];
    for (text, lane, space, offset, direction, problem) in rows {
        let program = Program::new("gfx942", &format!("{START}; {text}"));
        let base = if space == Global { program.dispatch.kernarg } else { 0 };
        let found = program.violation();
        assert_eq!((found.lane, found.space, found.direction), (lane, space, direction), "{text}");
        assert_eq!((found.address, found.problem), (base.wrapping_add_signed(offset), problem));
    }
}

#[test]
fn an_instruction_at_fault_changes_nothing() {
    let program =
        Program::new("gfx90a", "v_lshlrev_b32 v1, 5, v0; global_store_dword v1, v0, s[0:1]");
    assert_eq!(program.violation().lanes, !0 << (BUFFER / 32));
    assert_eq!((program.stop().wave().pc(), program.dword(0)), (program.entry + 4, 0x0302_0100));
    let code =
        Program::new("gfx90a", "s_getpc_b64 s[0:1]; global_store_byte v0, v0, s[0:1] offset:-64");
    assert_eq!(code.violation().problem, Problem::Forbidden);
}
