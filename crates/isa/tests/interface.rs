//! Inspection, expressions and errors.

use gcnkit_isa::{
    Access, Class, Counter, Evaluated, Expressions, Fixup, FixupKind, Instruction, Isa, IsaError,
    ParseError, Value,
};

fn assemble(processor: &str, text: &str) -> Instruction {
    Isa::new(processor).unwrap().assemble(text).unwrap()
}

/// The registers of an instruction: `=` marks those written and `+` those read too.
fn flow(processor: &str, text: &str) -> String {
    let instruction = assemble(processor, text);
    let operands = instruction.operands().chain(instruction.implicit_operands());
    let registers = operands.filter_map(|operand| {
        let Value::Register(register) = operand.value else { return None };
        Some(match operand.access {
            Access::Read => register.to_string(),
            Access::Write => format!("={register}"),
            Access::ReadWrite => format!("+{register}"),
        })
    });
    registers.collect::<Vec<_>>().join(" ")
}

#[test]
fn operands_have_their_direction() {
    for (processor, text, expected) in [
        ("gfx900", "s_addc_u32 s0, s1, 5", "=s0 s1 +src_scc"),
        ("gfx900", "s_cmpk_eq_i32 s3, 1", "s3 =src_scc"),
        ("gfx900", "s_and_saveexec_b64 s[0:1], vcc", "=s[0:1] vcc +exec =src_scc"),
        ("gfx900", "v_addc_co_u32 v0, vcc, v1, v2, vcc", "=v0 =vcc v1 v2 vcc exec"),
        ("gfx900", "v_mac_f32 v0, s1, v2", "+v0 s1 v2 exec"),
        ("gfx900", "v_mov_b32 v0, v1 dst_sel:WORD_1", "+v0 v1 exec"),
        ("gfx900", "buffer_store_dword v1, off, s[4:7], s2", "v1 s[4:7] s2 exec"),
        ("gfx900", "buffer_atomic_add v1, v2, s[4:7], 0 offen glc", "+v1 v2 s[4:7] exec"),
        ("gfx900", "s_load_dwordx2 s[0:1], s[4:5], 8", "=s[0:1] s[4:5]"),
        ("gfx90a", "ds_read_b64 a[2:3], v1", "=a[2:3] v1 exec"),
        ("gfx1030", "v_cmpx_eq_u32 v1, v2", "v1 v2 +exec_lo"),
        ("gfx1030", "v_swap_b32 v1, v2", "+v1 +v2 exec_lo"),
        ("gfx1030", "image_load v0, [v4, v2], s[0:7] dmask:1 dim:2D", "=v0 v4 v2 s[0:7] exec_lo"),
        (
            "gfx1100",
            "v_dual_mov_b32 v0, v1 :: v_dual_fmac_f32 v1, v2, v3",
            "=v0 v1 +v1 v2 v3 exec_lo",
        ),
    ] {
        assert_eq!(flow(processor, text), expected, "{text}");
    }
}

#[test]
fn constants_have_the_bits_of_their_type() {
    let source = |text| assemble("gfx900", text).operands().nth(1).unwrap().value;
    assert_eq!(source("v_add_f16 v0, 1.0, v1"), Value::Inline(0x3c00));
    assert_eq!(source("s_mov_b64 s[0:1], -2"), Value::Inline(-2_i64 as u64));
    assert_eq!(source("v_ceil_f64 v[0:1], 100.0"), Value::Literal(100_f64.to_bits()));
    let load = assemble("gfx900", "global_load_dword v0, v[2:3], off offset:-8");
    assert!(load.modifiers().any(|modifier| modifier == ("offset", -8)));
}

#[test]
fn classes_branches_and_counters() {
    let branch = assemble("gfx900", "s_cbranch_scc1 -3");
    assert_eq!(
        (branch.class(), branch.branch_target(0x100)),
        (Class::ConditionalBranch, Some(0xf8))
    );
    assert_eq!(assemble("gfx900", "s_swappc_b64 s[30:31], s[4:5]").class(), Class::Call);
    assert_eq!(assemble("gfx900", "ds_wrxchg_rtn_b32 v0, v1, v2").class(), Class::Atomic);

    let counters = |processor, text| assemble(processor, text).counters().collect::<Vec<_>>();
    assert_eq!(
        counters("gfx900", "flat_store_dword v[0:1], v2"),
        [Counter::Load, Counter::LdsAndScalar]
    );
    assert_eq!(counters("gfx1200", "flat_store_b32 v[0:1], v2"), [Counter::Store, Counter::Lds]);
    let waits = |processor, text| assemble(processor, text).waits().collect::<Vec<_>>();
    assert_eq!(waits("gfx900", "s_waitcnt vmcnt(40)"), [(Counter::Load, 40)]);
    assert_eq!(
        waits("gfx1200", "s_wait_storecnt_dscnt 0x102"),
        [(Counter::Store, 1), (Counter::Lds, 2)]
    );
}

/// Knows `n`, which is 6, and `a1`, which is 2; any other letter is resolved later.
struct Letters;

impl Expressions for Letters {
    fn parse(
        &mut self,
        text: &[u8],
        start: usize,
        _: bool,
    ) -> Result<(Evaluated, usize), ParseError> {
        if text[start..].starts_with(b"a1") {
            return Ok((Evaluated::Constant(2), start + 2));
        }
        let later = Evaluated::Deferred(text[start].into());
        Ok((if text[start] == b'n' { Evaluated::Constant(6) } else { later }, start + 1))
    }
}

#[test]
fn expressions_are_the_callers() {
    let parse = |text: &str| Isa::new("gfx900").unwrap().parse(text.as_bytes(), &mut Letters);
    let parsed = parse("v_add_u32 v[n], x, v2").unwrap();
    let fixup = Fixup { offset: 4, kind: FixupKind::Literal32, expression: b'x'.into() };
    assert_eq!((parsed.fixup, parsed.next_free.vector), (Some(fixup), 7));
    let mut text = Vec::new();
    parsed.instruction.print_symbolic(&mut text, &mut |out| out.push(b'x'));
    assert_eq!(text, b"v_add_u32_e32 v6, x, v2");
    assert_eq!(parse("s_branch x").unwrap().fixup.unwrap().kind, FixupKind::Branch);
    assert!(parse("v_mov_b32 v0, -v1").is_err(), "a register is no symbol");
    assert_eq!(parse("v_mov_b32 v[a1], 0").unwrap().next_free.vector, 3, "a symbol is no register");
    assert_eq!(parse("s_nop x").unwrap_err().column, 6);
    assert_eq!(parse("v_ceil_f64 v[0:1], 0.1").unwrap().warning.unwrap().column, 19);
}

#[test]
fn errors_point_and_suggest() {
    for (processor, text, column, help) in [
        (
            "gfx908",
            "v_pk_add_f32 v[0:1], v[2:3], v[4:5]",
            0,
            "exists on gfx90a, gfx942, gfx950, gfx1250, gfx1251, not gfx908",
        ),
        ("gfx900", "v_ad_f32 v0, v1, v2", 0, "did you mean v_add_f32?"),
        ("gfx900", "s_mov_b64 s[0:1], v2", 18, "expected 2 SGPRs or a constant"),
        (
            "gfx90a",
            "global_load_dword v0, v[2:3], off sc0",
            34,
            "this is valid on gfx942, gfx950, not gfx90a",
        ),
        (
            "gfx1030",
            "v_cmp_eq_u32_e64 s[0:1], v1, v2",
            17,
            "expected an SGPR; this is valid only in wave64",
        ),
    ] {
        let error = Isa::new(processor).unwrap().assemble(text).unwrap_err();
        assert_eq!((error.column, error.help.as_deref()), (column, Some(help)), "{text}");
    }
}

#[test]
fn values_are_never_cut_to_fit() {
    let isa = Isa::new("gfx900").unwrap();
    for text in
        ["buffer_load_dword v0, off, s[0:3], 0 offset:4096", "s_nop 65536", "s_mov_b32 src_scc, 0"]
    {
        assert!(isa.assemble(text).is_err(), "{text}");
    }
}

#[test]
fn unknown_processors_and_features_are_refused_by_name() {
    assert_eq!(Isa::new("gfx700"), Err(IsaError::Processor("gfx700".into())));
    let isa = Isa::new("gfx1100").unwrap();
    assert_eq!(isa.with_features("+dpp"), Err(IsaError::Feature("+dpp".into())));
    assert_eq!(isa.with_features("+wavefrontsize64").unwrap().wave_size(), 64);
}
