//! Many waves and work-groups: barriers, waiting, hangs, calls and counts.

use gcnkit_sim::{Options, Reason};

use crate::program::Program;

#[test]
fn atomics_of_all_cores_add_up() {
    let text = "v_mov_b32 v1, 0; v_mov_b32 v2, 1; global_atomic_add v1, v2, s[0:1]";
    let program = Program::new("gfx90a", text).shaped([20_000 * 64, 1, 1], [64, 1, 1]);
    let outcome = program.run();
    assert_eq!((program.dword(0) - 0x0302_0100, outcome.instructions), (20_000 * 64, 80_000));
    assert_eq!(outcome.profile[2], (program.entry + 8, 20_000));
}

#[test]
fn a_barrier_holds_waves_until_all_have_written() {
    let barriers =
        [("gfx1100", "s_barrier"), ("gfx1201", "s_barrier_signal -1; s_barrier_wait -1")];
    for (target, barrier) in barriers {
        let text = format!(
            "v_lshlrev_b32 v1, 2, v0; ds_store_b32 v1, v0; {barrier}; v_xor_b32 v2, 508, v1; \
             ds_load_b32 v2, v2; global_store_b32 v1, v2, s[0:1]"
        );
        let program = Program::new(target, &text).shaped([128, 1, 1], [128, 1, 1]);
        assert!(program.run().stop.is_none());
        assert_eq!([program.dword(0), program.dword(400)], [127, 27]);
    }
}

/// Spins until the first dword of the buffer is zero.
const WAIT: &str = "s_load_dword s4, s[0:1], 0; s_cmp_eq_u32 s4, 0; s_cbranch_scc0 -4";

#[test]
fn groups_may_wait_for_a_later_one() {
    let text = format!(
        "s_cmp_eq_u32 s2, 39; s_cbranch_scc0 3; v_mov_b32 v1, 0; global_store_dword v1, v1, s[0:1]; {WAIT}"
    );
    assert!(Program::new("gfx90a", &text).shaped([40, 1, 1], [1, 1, 1]).run().stop.is_none());
}

#[test]
fn a_barrier_across_the_grid_costs_each_wave_little() {
    let text = "v_mov_b32 v1, 1; global_atomic_add v0, v1, s[0:1]; \
                s_load_dword s4, s[0:1], 0; s_cmp_eq_u32 s4, 0x03020300; s_cbranch_scc0 -5";
    let outcome = Program::new("gfx90a", text).shaped([512, 1, 1], [1, 1, 1]).run();
    assert!(outcome.stop.is_none() && outcome.instructions < 512 * 10_000);
}

#[test]
fn hangs_are_told_apart() {
    let some_spin = format!("v_cmp_gt_u32 vcc, 64, v0; s_cbranch_vccnz 4; {WAIT}; s_barrier");
    let rows = [
        ("gfx90a", WAIT, Reason::EndlessLoop),
        ("gfx90a", "s_sleep 1; s_branch -2", Reason::EndlessLoop),
        ("gfx90a", &some_spin, Reason::BarrierDeadlock),
        ("gfx1201", "s_barrier_wait -1", Reason::BarrierDeadlock),
        ("gfx90a", "s_add_u32 s4, s4, 1; s_branch -2", Reason::Runaway),
        ("gfx90a", "s_call_b64 s[30:31], -1", Reason::EndlessLoop),
    ];
    for (target, text, reason) in rows {
        let stop = Program::new(target, text).shaped([512, 1, 1], [128, 1, 1]).stop();
        assert_eq!((&stop.reason, stop.wave().workgroup()), (&reason, [0; 3]), "{text}");
    }
}

#[test]
fn the_first_group_at_fault_is_reported_and_not_those_that_wait_for_it() {
    let trap_from = |group| format!("s_cmp_ge_u32 s2, {group}; s_cbranch_scc0 1; s_trap 2");
    for (text, group) in [(trap_from(30_000), 30_000), (format!("{}; {WAIT}", trap_from(20)), 20)] {
        let stop = Program::new("gfx90a", &text).shaped([40_000, 1, 1], [1, 1, 1]).stop();
        assert_eq!((&stop.reason, stop.wave().workgroup()), (&Reason::Trap(2), [group, 0, 0]));
    }
}

#[test]
fn a_watcher_sees_calls_come_and_go() {
    let program =
        Program::new("gfx90a", "s_call_b64 s[30:31], 1; s_branch 1; s_setpc_b64 s[30:31]");
    let mut seen = Vec::new();
    let mut watcher = |wave: &gcnkit_sim::Wave, _: &[u8]| {
        seen.push((wave.pc() - program.entry, wave.calls().len()));
        seen.len() == 4
    };
    let outcome =
        gcnkit_sim::watch(&program.memory, &program.dispatch, &Options::default(), &mut watcher);
    assert_eq!(outcome.unwrap().stop.unwrap().reason, Reason::Watched);
    assert_eq!(seen, [(0, 0), (8, 1), (4, 0), (12, 0)]);
}
