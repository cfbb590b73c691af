//! Each rule on the smallest code that breaks it, and on the nearest that doesn't. Distances are
//! those that `llc` 22 keeps.

use gcnkit_lint::{Finding, Options, lint};

fn findings(gpu: &str, source: &str) -> Vec<Finding> {
    let (gpu, features) = gpu.split_once(' ').unwrap_or((gpu, ""));
    let options = gcnkit_asm::Options {
        gpu: Some(gpu.parse().unwrap()),
        features: features.into(),
        ..Default::default()
    };
    let outcome = gcnkit_asm::assemble("test.s", source.replace('|', "\n").as_bytes(), &options);
    let object = outcome.output.unwrap_or_else(|| panic!("{}", outcome.diagnostics[0]));
    let wave_size = features.contains("64").then_some(64);
    lint(&object, &Options { wave_size, ..Options::default() }).unwrap().findings
}

#[track_caller]
fn assert_rules(gpu: &str, source: &str, expected: &[&str]) {
    let found = findings(gpu, source);
    let rules: Vec<_> = found.iter().map(|finding| finding.rule.name).collect();
    assert_eq!(rules, expected, "{gpu}: {source}\n{found:#?}");
}

/// The GPU, code with `@` where something is missing, the rule, and what the fix must insert there.
#[rustfmt::skip]
const MISSING: &[(&str, &str, &str, &str)] = &[
    ("gfx90a", "global_load_dword v1, v0, s[0:1] | @ | v_mov_b32 v2, v1", "missing-wait", "s_waitcnt vmcnt(0)"),
    ("gfx90a", "global_load_dword v1, v0, s[0:1] | @ | v_mov_b32 v1, 0", "missing-wait", "s_waitcnt vmcnt(0)"),
    // Stores count on vmcnt before gfx10 only.
    ("gfx906:xnack-", "global_load_dword v1, v0, s[0:1] | global_store_dword v0, v0, s[0:1] | @ | v_mov_b32 v2, v1", "missing-wait", "s_waitcnt vmcnt(1)"),
    ("gfx1030", "global_load_dword v1, v0, s[0:1] | global_store_dword v0, v0, s[0:1] | s_waitcnt vmcnt(1) | @ | v_mov_b32 v2, v1", "missing-wait", "s_waitcnt vmcnt(0)"),
    // Scalar loads finish in any order, and don't count behind LDS.
    ("gfx1100", "s_load_b32 s4, s[0:1] | s_load_b32 s5, s[0:1] | s_waitcnt lgkmcnt(1) | @ | s_mov_b32 s6, s4", "missing-wait", "s_waitcnt lgkmcnt(0)"),
    ("gfx1100", "ds_load_b32 v1, v0 | s_load_b32 s5, s[0:1] | ds_load_b32 v2, v0 | s_waitcnt lgkmcnt(2) | @ | v_mov_b32 v3, v1", "missing-wait", "s_waitcnt lgkmcnt(1)"),
    ("gfx900:xnack-", "flat_load_dword v2, v[0:1] | flat_load_dword v3, v[0:1] | @ | v_mov_b32 v4, v2", "missing-wait", "s_waitcnt vmcnt(0) lgkmcnt(0)"),
    ("gfx803", "flat_load_dword v2, v[0:1] | flat_load_dword v3, v[0:1] | @ | v_mov_b32 v4, v2", "missing-wait", "s_waitcnt vmcnt(1)"),
    ("gfx1200", "global_load_b32 v1, v0, s[0:1] | @ | global_load_b32 v1, v0, s[0:1]", "missing-wait", "s_wait_loadcnt 0"),
    ("gfx1200", "s_load_b32 s4, s[0:1] | s_wait_dscnt 0 | @ | s_mov_b32 s6, s4", "missing-wait", "s_wait_kmcnt 0"),
    ("gfx1100", "ds_load_u16_d16_hi v1, v0 | @ | v_add_f16 v2.l, v1.l, v1.l", "missing-wait", "s_waitcnt lgkmcnt(0)"),
    ("gfx1030", "exp mrt0 v0, v1, v2, v3 done | @ | v_mov_b32 v1, 0", "missing-wait", "s_waitcnt expcnt(0)"),
    // One path skips the wait; a loop carries the load round.
    ("gfx942", "ds_read_b32 v1, v0 | s_cbranch_scc0 1f | s_waitcnt lgkmcnt(0) | 1: @ | v_mov_b32 v2, v1", "missing-wait", "s_waitcnt lgkmcnt(0)"),
    ("gfx942", "1: @ | v_mov_b32 v2, v1 | ds_read_b32 v1, v0 | ds_read_b32 v3, v0 | s_cbranch_scc0 1b", "missing-wait", "s_waitcnt lgkmcnt(1)"),
    ("gfx942", "ds_write_b32 v0, v1 | @ | s_barrier", "barrier-wait", "s_waitcnt lgkmcnt(0)"),
    ("gfx1201", "ds_store_b32 v0, v1 | @ | s_barrier_signal -1", "barrier-wait", "s_wait_dscnt 0"),

    ("gfx90a", "v_readfirstlane_b32 s0, v0 | @ | global_load_dword v1, v0, s[0:1]", "wait-states", "s_nop 4"),
    ("gfx90a", "v_mov_b32 v0, 0 | s_mov_b32 s0, 0 | @ | v_mov_b32_dpp v1, v0 row_shr:1", "wait-states", "s_nop 0"),
    ("gfx942", "v_cmp_eq_u32 vcc, v0, v1 | @ | v_cndmask_b32 v2, v0, v1, vcc", "mask-wait-states", "s_nop 1"),
    ("gfx942", "v_exp_f32 v1, v0 | @ | v_add_f32 v2, v1, v1", "wait-states", "s_nop 0"),
    ("gfx942", "global_store_dwordx4 v0, v[4:7], s[0:1] | @ | v_mov_b32 v6, 0", "wait-states", "s_nop 1"),
    ("gfx950", "v_mov_b32 v0, 0 | @ | v_permlane32_swap_b32 v0, v1", "wait-states", "s_nop 1"),
    ("gfx90a", "s_mov_b32 m0, 0 | @ | s_movrels_b32 s0, s1", "wait-states", "s_nop 0"),
    ("gfx90a", "s_setreg_b32 hwreg(HW_REG_MODE), s0 | @ | s_getreg_b32 s1, hwreg(HW_REG_MODE)", "wait-states", "s_nop 1"),
    ("gfx90a", "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0 | @ | s_rfe_b64 s[2:3]", "wait-states", "s_nop 0"),
    ("gfx90a", "s_setreg_b32 hwreg(HW_REG_MODE, 28, 1), s0 | @ | v_mov_b32 v0, 0", "wait-states", "s_nop 1"),
    ("gfx90a", "v_cmp_eq_u32 vcc, v0, v1 | @ | v_mov_b32 v2, src_vccz", "wait-states", "s_nop 4"),
    // The shortest path is the loop's.
    ("gfx90a", "s_nop 7 | 1: @ | v_readlane_b32 s1, v0, s0 | v_readfirstlane_b32 s0, v0 | s_cbranch_scc0 1b", "wait-states", "s_nop 2"),
    ("gfx90a", "v_dot4_i32_i8 v0, v1, v2, v0 | v_dot4_i32_i8 v0, v1, v2, v0 | @ | v_mov_b32 v3, v0", "matrix-hazard", "s_nop 2"),
    ("gfx908", "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3] | @ | v_accvgpr_read_b32 v0, a1", "matrix-hazard", "s_nop 9"),
    ("gfx90a", "v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], 0 | @ | v_mov_b32 v0, v5 | v_mov_b32 v1, v6", "matrix-hazard", "s_nop 10"),
    ("gfx942", "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], 0 | @ | v_mov_b32 v0, v5", "matrix-hazard", "s_nop 6"),
    ("gfx950", "v_mfma_f32_32x32x4_2b_f16 a[0:31], v[0:1], v[2:3], 0 | s_nop 15 | @ | v_accvgpr_read_b32 v0, a9", "matrix-hazard", "s_nop 3"),
    ("gfx1100", "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[8:15], v[0:7] | @ | v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]", "matrix-hazard", "v_nop"),
    ("gfx90a", "global_load_dword v2, v0, s[0:1] | @ | global_load_dword v0, v1, s[0:1]", "xnack-replay", "s_nop 0"),

    ("gfx1010", "global_load_dword v1, v0, s[0:1] | s_nop 9 | @ | s_mov_b32 s1, 0", "alu-hazard", "s_waitcnt_depctr depctr_vm_vsrc(0)"),
    ("gfx1010", "s_load_dword s4, s[0:1] | @ | v_readfirstlane_b32 s0, v0", "alu-hazard", "s_mov_b32 null, 0"),
    ("gfx1010", "ds_write_b32 v0, v1 | s_branch 1f | 1: @ | global_store_dword v0, v1, s[0:1]", "alu-hazard", "s_waitcnt_vscnt null, 0"),
    ("gfx1100", "v_cmpx_eq_u32 v0, v1 | v_nop | @ | v_permlane64_b32 v2, v3", "alu-hazard", "v_mov_b32 v0, v0"),
    ("gfx1100", "v_exp_f32 v1, v0 | v_mov_b32 v3, 0 | @ | v_add_f32 v2, v1, v1", "alu-hazard", "s_waitcnt_depctr depctr_va_vdst(0)"),
    ("gfx1100 +wavefrontsize64", "v_mov_b32 v0, 0 | s_mov_b64 exec, -1 | v_mov_b32 v1, 0 | @ | v_add_f32 v2, v0, v1", "alu-hazard", "s_waitcnt_depctr depctr_va_vdst(0)"),
    ("gfx1100 +wavefrontsize64", "v_cndmask_b32 v0, v1, v2, s[2:3] | s_mov_b64 s[2:3], 0 | @ | s_mov_b32 s0, s2", "alu-hazard", "s_waitcnt_depctr depctr_sa_sdst(0)"),
    ("gfx1200", "v_mov_b32 v0, s2 | s_mov_b32 s3, 0 | @ | s_mov_b32 s0, s3", "alu-hazard", "s_wait_alu depctr_sa_sdst(0)"),
    ("gfx1200", "v_mov_b32 v0, s2 | v_readfirstlane_b32 s2, v1 | @ | v_mov_b32 v0, s2", "alu-hazard", "s_wait_alu depctr_va_sdst(0)"),
];

#[test]
fn what_is_missing_is_found_and_its_fix_cures_it() {
    for &(gpu, code, rule, cure) in MISSING {
        let broken = code.replace('@', "");
        assert_rules(gpu, &broken, &[rule]);
        let finding = &findings(gpu, &broken)[0];
        assert!(finding.fix.contains(&format!("`{cure}`")), "{code}: {}", finding.fix);
        assert!(finding.cause.is_some(), "{code}");
        assert_rules(gpu, &code.replace('@', cure), &[]);
    }
}

#[test]
fn what_the_hardware_orders_needs_nothing() {
    #[rustfmt::skip]
    let cases = [
        ("gfx1100", "global_load_b32 v1, v0, s[0:1] | global_load_b32 v1, v0, s[0:1]"),
        // The register's value is no longer that of the first instruction.
        ("gfx906", "v_readlane_b32 s1, v0, 0 | s_add_u32 s1, s1, 1 | global_load_dword v1, v0, s[0:1]"),
        ("gfx90a", "v_mfma_f32_16x16x16f16 v[6:9], v[0:1], v[2:3], 0 | v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[6:9] | v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]"),
        ("gfx900", "ds_read_b32 v1, v0 | .rept 15 | ds_read_b32 v2, v0 | .endr | v_mov_b32 v3, v1"),
        ("gfx90a", "v_cmp_eq_u32 vcc, v0, v1 | v_cndmask_b32 v2, v0, v1, vcc"),
        ("gfx90a:xnack-", "global_load_dword v2, v0, s[0:1] | global_load_dword v0, v1, s[0:1]"),
        ("gfx900:xnack-", "flat_load_dword v2, v[0:1] | .rept 15 | flat_store_dword v[0:1], v0 | .endr | s_waitcnt vmcnt(0) | v_mov_b32 v3, v2"),
        ("gfx942", "v_exp_f32 v1, v0 | v_log_f32 v2, v1"),
        ("gfx942", ".rept 2 | v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3] | .endr"),
        ("gfx1030", "v_mov_b32 v0, 0 | v_mov_b32_dpp v1, v0 row_shr:1"),
        ("gfx1150", "v_exp_f32 v1, v0 | v_add_f32 v2, v1, v1"),
        ("gfx1200", "v_mov_b32 v0, s2 | s_setreg_b32 hwreg(1), s2 | v_mov_b32 v0, s2"),
    ];
    cases.iter().for_each(|(gpu, code)| assert_rules(gpu, code, &[]));
}

/// A kernel for gfx90a with 4 VGPRs, 4 AGPRs, and a pointer in s[0:1].
fn kernel(code: &str) -> String {
    format!(
        ".globl k | .p2align 8 | k: {code} | .rodata | .amdhsa_kernel k | .amdhsa_next_free_vgpr 8 \
         | .amdhsa_accum_offset 4 | .amdhsa_next_free_sgpr 10 \
         | .amdhsa_user_sgpr_kernarg_segment_ptr 1 | .end_amdhsa_kernel"
    )
}

#[test]
fn a_kernel_has_only_what_its_descriptor_gives() {
    #[rustfmt::skip]
    let cases: [(&str, &[&str]); 14] = [
        ("v_add_u32 v3, s2, v0 | v_accvgpr_write_b32 a3, v3 | s_mov_b32 s9, s1 | s_endpgm", &[]),
        ("v_mov_b32 v4, 0 | v_mov_b32 v9, 0 | s_endpgm", &["register-range"]),
        ("v_accvgpr_write_b32 a4, 0 | s_endpgm", &["register-range"]),
        ("s_mov_b32 s16, 0 | s_endpgm", &["register-range"]),
        ("v_add_u32 v2, v1, v0 | s_endpgm", &["undefined-register"]),
        ("s_add_u32 s4, s3, 1 | s_endpgm", &["undefined-register"]),
        ("v_mov_b32 v2, v1 | global_store_dword v0, v2, s[0:1] | s_endpgm", &["undefined-register"]),
        ("global_store_dword v[0:1], v0, off | s_endpgm", &["undefined-register"]),
        ("s_cbranch_execz 1f | v_mov_b32 v1, 0 | 1: v_add_u32 v2, v1, v0 | s_endpgm", &[]),
        ("s_cbranch_execz 1 | v_mov_b32 v1, 1234 | s_endpgm", &["bad-branch"]),
        ("s_cbranch_execz 100 | s_endpgm", &["bad-branch"]),
        ("s_cbranch_execz 1f | s_endpgm | 1: v_mov_b32 v1, 0", &["falls-off-end"]),
        (".long -1 | s_endpgm", &["invalid-instruction"]),
        ("s_mov_b32 m0, 0 | s_mov_b32 s3, 0 | buffer_load_dword off, s[0:3], 0 lds | ds_read_b32 v1, v0 | s_endpgm", &["missing-wait"]),
    ];
    for (code, rules) in cases {
        assert_rules("gfx90a", &kernel(code), rules);
    }
}

#[test]
fn a_kernel_s_registers_must_do_for_its_callees() {
    let call =
        "s_getpc_b64 s[4:5] | s_add_u32 s4, s4, f@rel32@lo+4 | s_addc_u32 s5, s5, f@rel32@hi+12";
    for call in [&format!("{call} | s_swappc_b64 s[6:7], s[4:5]"), "s_call_b64 s[6:7], f"] {
        for (register, rules) in [("v3", &[][..]), ("v4", &["register-range"])] {
            let callee =
                format!(".type f,@function | f: v_mov_b32 {register}, 0 | s_setpc_b64 s[6:7]");
            assert_rules("gfx90a", &kernel(&format!("{call} | s_endpgm | {callee}")), rules);
        }
    }
}

#[test]
fn one_finished_fill_of_lds_may_be_the_one_that_is_read() {
    let fill = "buffer_load_dword off, s[0:3], 0 lds";
    let code = format!("s_mov_b32 m0, 0 | s_mov_b32 s3, 0 | {fill} | {fill} | s_waitcnt vmcnt(1)");
    assert_rules("gfx90a", &kernel(&format!("{code} | ds_read_b32 v1, v0 | s_endpgm")), &[]);
}

#[test]
fn a_prologue_may_set_up_scratch_that_is_not_enabled() {
    let with_buffer = |code| kernel(code).replace("kernarg_segment_ptr", "private_segment_buffer");
    assert_rules("gfx90a", &with_buffer("s_add_u32 s0, s0, s5 | s_endpgm"), &[]);
    assert_rules(
        "gfx90a",
        &with_buffer("s_add_u32 s4, s4, s5 | s_endpgm"),
        &["undefined-register"],
    );
}

#[test]
fn errata_are_found() {
    let shift = ".globl k | k: v_mov_b32 v7, 1 | v_lshlrev_b64 v[0:1], v7, 1 | s_endpgm | .rodata \
        | .amdhsa_kernel k | .amdhsa_next_free_vgpr 8 | .amdhsa_accum_offset 8 \
        | .amdhsa_next_free_sgpr 4 | .end_amdhsa_kernel";
    assert_rules("gfx90a", shift, &["erratum"]);
    assert_rules("gfx942", shift, &[]);
    let far = "s_branch 1f | .rept 63 | s_nop 0 | .endr | 1: s_endpgm";
    assert_rules("gfx1010", &far.replace("1f", "63"), &["erratum"]);
    assert_rules("gfx1030", far, &[]);
}

#[test]
fn a_function_keeps_what_the_convention_says() {
    #[rustfmt::skip]
    let cases: [(&str, &[&str]); 8] = [
        ("s_waitcnt 0 | v_add_f32 v0, v0, v1 | v_mov_b32 v39, 0", &[]),
        ("v_add_f32 v0, v0, v1", &["missing-wait"]),
        ("s_waitcnt 0 | ds_read_b32 v0, v1", &["missing-wait"]),
        ("v_mov_b32 v40, 0", &["callee-saved"]),
        ("s_mov_b32 s4, s34 | s_mov_b32 s34, 0 | s_mov_b32 s34, s4", &[]),
        ("s_mov_b32 s4, s34 | s_mov_b32 s34, 0 | s_cbranch_scc0 1f | s_mov_b32 s34, s4 | 1:", &["callee-saved"]),
        ("s_add_i32 s32, s32, 16", &["callee-saved"]),
        ("s_swappc_b64 s[30:31], s[4:5]", &["callee-saved"]),
    ];
    for (code, rules) in cases {
        let function = format!(".type f,@function | f: {code} | s_setpc_b64 s[30:31]");
        assert_rules("gfx942", &function, rules);
    }
}

#[test]
fn metadata_must_agree_with_the_descriptor() {
    let source = kernel("s_endpgm")
        + "| .amdgpu_metadata | amdhsa.version: [1, 2] | amdhsa.kernels: [{.name: k, .symbol: k.kd, \
        .kernarg_segment_size: 8, .kernarg_segment_align: 8, .group_segment_fixed_size: 0, \
        .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 10, .vgpr_count: 8, \
        .max_flat_workgroup_size: 64}] | .end_amdgpu_metadata";
    assert_rules("gfx90a", &source, &[]);
    let changes = [
        ("group_segment_fixed_size: 0", "group_segment_fixed_size: 256"),
        ("private_segment_fixed_size: 0", "private_segment_fixed_size: 4"),
        ("wavefront_size: 64", "wavefront_size: 32"),
        ("vgpr_count: 8", "vgpr_count: 9"),
        ("sgpr_count: 10", "sgpr_count: 40"),
        (".symbol:", ".args: [{.offset: 8, .size: 4, .value_kind: by_value}], .symbol:"),
        (".end_amdhsa_kernel", ".amdhsa_kernarg_size 16 | .end_amdhsa_kernel"),
        (".p2align 8", ".p2align 8 | s_nop 0"),
    ];
    for (right, wrong) in changes {
        assert_rules("gfx90a", &source.replace(right, wrong), &["descriptor-mismatch"]);
    }
    // One is listed and missing, and the other there and not listed.
    assert_rules("gfx90a", &source.replace("k.kd", "other.kd"), &["descriptor-mismatch"; 2]);
}

#[test]
fn damaged_objects_give_a_report_or_an_error() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut with_findings = 0;
    for gpu in ["gfx942", "gfx1100", "gfx1200", "gfx1250"] {
        let sound = std::fs::read(format!("../../fixtures/listings/calls-{gpu}.co")).unwrap();
        assert!(lint(&sound, &Default::default()).unwrap().findings.is_empty(), "{gpu}");
        for _ in 0..150 {
            let mut bytes = sound.clone();
            (0..12).for_each(|_| bytes[random.usize(..sound.len())] = random.u8(..));
            if lint(&bytes, &Default::default()).is_ok_and(|report| !report.findings.is_empty()) {
                with_findings += 1;
            }
        }
    }
    assert!(with_findings > 50, "{with_findings}");
}
