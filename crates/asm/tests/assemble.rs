//! Source in, bytes or diagnostics out. Expected bytes are LLVM 22's.

use std::path::{Path, PathBuf};

use gcnkit_asm::{Config, Format, Options, Outcome, assemble, assemble_file};
use gcnkit_object::CodeObject;

const FIXTURES: [&str; 4] = ["language", "sections", "debug", "tiles"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/asm").join(name)
}

fn read(name: &str, extension: &str) -> Vec<u8> {
    std::fs::read(fixture(name).with_extension(extension)).unwrap()
}

fn for_gpu(gpu: &str) -> Options {
    Options {
        gpu: Some(gpu.parse().unwrap()),
        include_dirs: vec![fixture("")],
        ..Options::default()
    }
}

fn as_llvm(format: Format) -> Options {
    Options {
        llvm: Some(Config::new("gfx90a".parse().unwrap()).unwrap().with_format(format)),
        ..for_gpu("gfx90a")
    }
}

fn report(outcome: &Outcome) -> String {
    outcome.diagnostics.iter().map(ToString::to_string).collect()
}

fn output(source: impl AsRef<[u8]>, options: &Options) -> Vec<u8> {
    let outcome = assemble("test.s", source.as_ref(), options);
    let report = report(&outcome);
    outcome.output.unwrap_or_else(|| panic!("{report}"))
}

fn errors(source: &str, options: &Options) -> String {
    let outcome = assemble("test.s", source.as_bytes(), options);
    assert!(outcome.output.is_none(), "{source}");
    report(&outcome)
}

fn section(object: &[u8], name: &str) -> Option<Vec<u8>> {
    let object = CodeObject::parse(object).unwrap();
    object.section_by_name(name).map(|section| object.section_data(&section).unwrap().into())
}

fn words(object: &[u8], name: &str) -> Vec<u32> {
    section(object, name)
        .unwrap()
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}

/// The offset, type, symbol's section and addend of each relocation of a section.
fn relocations(object: &[u8], name: &str) -> Vec<(u64, &'static str, String, i64)> {
    let object = CodeObject::parse(object).unwrap();
    let (table, symbols) =
        (object.section_by_name(&format!(".rela{name}")).unwrap(), object.symbols().unwrap());
    let describe = |entry: gcnkit_object::Relocation| {
        let symbol = symbols.get(entry.symbol).unwrap();
        let name = if symbol.name.is_empty() {
            object.section(symbol.section.unwrap()).unwrap().name
        } else {
            symbol.name
        };
        (
            entry.offset,
            entry.kind().unwrap().name,
            String::from_utf8_lossy(name).into(),
            entry.addend.unwrap(),
        )
    };
    object.relocations(&table).unwrap().map(describe).collect()
}

#[test]
fn fixtures_give_llvms_object_and_text() {
    for name in FIXTURES {
        assert!(output(read(name, "s"), &for_gpu("gfx90a")) == read(name, "o"), "{name}");
        let text = output(read(name, "s"), &as_llvm(Format::TextWithEncodings));
        assert_eq!(String::from_utf8(text).unwrap(), String::from_utf8(read(name, "txt")).unwrap());
    }
}

#[test]
fn line_endings_and_byte_order_marks_change_nothing() {
    for name in FIXTURES {
        let source = String::from_utf8(read(name, "s")).unwrap();
        let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for variant in [
            windows.as_bytes(),
            &wide,
            source.replace('\n', "\r").as_bytes(),
            source.trim_end().as_bytes(),
        ] {
            assert!(output(variant, &for_gpu("gfx90a")) == read(name, "o"), "{name}");
        }
    }
}

#[test]
fn a_frame_without_rules() {
    let source = "f:\n  .cfi_sections .debug_frame\n  .cfi_startproc\n  s_nop 0\n  .cfi_endproc\n";
    let text = output(source, &as_llvm(Format::Text));
    assert!(text.ends_with(
        b"f:\n\t.cfi_sections .debug_frame\n\t.cfi_startproc\n\ts_nop 0\n\t.cfi_endproc\n"
    ));
    let object = output(source, &for_gpu("gfx900"));
    assert_eq!(
        words(&object, ".debug_frame"),
        [12, !0, 0x0008_0004, 0x0010_0404, 20, 0, 0, 0, 4, 0]
    );
    assert_eq!(
        CodeObject::parse(&object).unwrap().section_by_name(".debug_frame").unwrap().align,
        8
    );
    let expected = [
        (0x14, "R_AMDGPU_ABS32", ".debug_frame".into(), 0),
        (0x18, "R_AMDGPU_ABS64", ".text".into(), 0),
    ];
    assert_eq!(relocations(&object, ".debug_frame"), expected);
}

/// The bytes are those of clang 23's assembler.
#[test]
fn vector_frame_rules() {
    let cases = [
        ("def_aspace_cfa s32, 0, 6", "30 40 00 06"),
        ("register_pair pc, s30, 32, s31, 32", "10 10 08 90 3e 93 04 90 3f 93 04"),
        ("vector_registers 65, v[32 + 8], 6, 32", "10 41 06 90 a8 14 e9 05 18"),
        (
            "vector_registers 16, 2600, 2, 32, 2600, 3, 32",
            "10 10 0c 90 a8 14 9d 20 40 90 a8 14 9d 20 60",
        ),
        (
            "vector_offset v42, 32, exec, 64, 256",
            "10 aa 14 11 90 aa 14 16 e9 05 80 02 e9 07 11 94 08 e9 0c 20 40",
        ),
        (
            "vector_register_mask v40, a0, 32, 17, 64",
            "10 a8 14 0f 90 a8 14 90 80 18 e9 07 11 94 08 e9 0c 20 40",
        ),
    ];
    for (rule, bytes) in cases {
        let source =
            format!(".cfi_sections .debug_frame\n.cfi_startproc\n.cfi_llvm_{rule}\n.cfi_endproc");
        let expected: Vec<u8> =
            bytes.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
        assert!(
            section(&output(source, &for_gpu("gfx90a")), ".debug_frame").unwrap()[40..]
                .starts_with(&expected),
            "{rule}"
        );
    }
}

#[test]
fn forced_frames_cover_each_function_once() {
    let source = "first: s_nop 0\nloop: s_branch loop\n.globl second\nsecond: s_nop 0\n\
                  .type third,@function\nthird: .cfi_startproc\ns_nop 0\n.cfi_endproc\n\
                  .type sized,@function\nsized: s_nop 0\n.size sized, 4\n.p2align 6\n.data\ndatum: .long 0";
    let object = output(source, &Options { force_frames: true, ..for_gpu("gfx900") });
    let starts =
        relocations(&object, ".debug_frame").into_iter().filter(|entry| entry.2 == ".text");
    let mut frames: Vec<_> = starts
        .map(|entry| (entry.3, words(&object, ".debug_frame")[entry.0 as usize / 4 + 2]))
        .collect();
    frames.sort();
    assert_eq!(frames, [(0, 8), (8, 4), (12, 4), (16, 4)]);
    assert_eq!([section(&object, ".eh_frame"), section(&object, ".debug_line")], [None, None]);
}

#[test]
fn debug_frames_get_derived_rules() {
    let source = "f: s_cbranch_scc0 1f\n1: s_setpc_b64 s[30:31]";
    let rules = |debug| {
        let object = output(source, &Options { debug, force_frames: true, ..for_gpu("gfx90a") });
        section(&object, ".debug_frame").unwrap()[40..].to_vec()
    };
    // The return address is in s30 and s31, as clang 23 says it.
    let pair = [0x10, 0x10, 0x08, 0x90, 0x3e, 0x93, 0x04, 0x90, 0x3f, 0x93, 0x04];
    assert!(rules(true).windows(pair.len()).any(|window| window == pair));
    assert!(rules(false).is_empty());
}

#[test]
fn a_literal_may_be_a_constant_that_is_defined_later() {
    let object =
        output("s_mov_b32 s0, size\ns_mov_b32 s0, size + 1\nsize = 100", &for_gpu("gfx900"));
    assert_eq!(words(&object, ".text"), [0xbe80_00ff, 100, 0xbe80_00ff, 101]);
}

#[test]
fn a_parameter_may_have_an_empty_name() {
    for source in [".irp \"\",1,2\n.long 7\n.endr", ".macro m \"\"\n.long 7, 7\n.endm\nm 2"] {
        assert_eq!(words(&output(source, &for_gpu("gfx900")), ".text"), [7, 7]);
    }
}

#[test]
fn a_label_may_be_added_to_many_times() {
    let source =
        "a: .long 0\nb:\nx = a\nn = b - a\n.rept 5000\nx = x + 4\nn = n + 1\n.endr\n.long x - a, n";
    assert_eq!(words(&output(source, &for_gpu("gfx900")), ".text"), [0, 20_000, 5004]);
}

#[test]
fn a_location_without_code_makes_no_row() {
    let source = ".file 1 \"a\"\n.cfi_startproc\n.loc 1 1\ns_nop 0\n.loc 1 5\n.cfi_endproc";
    let rows = relocations(&output(source, &for_gpu("gfx900")), ".debug_line");
    assert_eq!(rows.iter().map(|row| &row.2).collect::<Vec<_>>(), [".text"]);
}

#[test]
fn a_register_index_may_be_a_symbol_that_looks_like_a_register() {
    let object = output("acc0 = 4\nv_mov_b32 v[acc0 + 1], 0", &for_gpu("gfx906"));
    assert_eq!(words(&object, ".text"), [0x7e0a_0280]);
}

#[test]
fn a_got_slot_is_for_the_symbol_itself() {
    let object = output("s_nop 0\nhere: s_mov_b32 s0, here@gotpcrel32@lo+4", &for_gpu("gfx900"));
    assert_eq!(relocations(&object, ".text"), [(8, "R_AMDGPU_GOTPCREL32_LO", "here".into(), 4)]);
}

#[test]
fn gfx101x_branches_avoid_the_faulty_distance() {
    let source = "s_branch end\n.fill 63, 4, 0xbf800001\nend:";
    assert_eq!(
        words(&output(source, &for_gpu("gfx1010")), ".text")[..2],
        [0xbf82_0040, 0xbf80_0000]
    );
    assert_eq!(
        words(&output(source, &for_gpu("gfx1030")), ".text")[..2],
        [0xbf82_003f, 0xbf80_0001]
    );
}

fn kernel(name: &str, mask: &str, wave32: u8) -> String {
    format!(
        ".text\n{name}: v_cmp_eq_u32 {mask}, v0, v1\n.rodata\n.amdhsa_kernel {name}\n.amdhsa_wavefront_size32 {wave32}\n.amdhsa_next_free_vgpr 2\n.amdhsa_next_free_sgpr 0\n.end_amdhsa_kernel\n"
    )
}

#[test]
fn descriptors_decide_the_wave_size() {
    for source in [kernel("a", "vcc", 0), kernel("a", "vcc", 0) + &kernel("b", "vcc_lo", 1)] {
        assert_eq!(words(&output(source, &for_gpu("gfx1100")), ".text")[0], 0x7c94_0300);
    }
    assert!(errors(&kernel("a", "vcc", 1), &for_gpu("gfx1100")).starts_with("test.s:2:"));
}

#[test]
fn the_target_comes_from_the_source_unless_it_is_given() {
    let source = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942:xnack-\"\ns_nop 0";
    let target = |options| {
        CodeObject::parse(&output(source, &options)).unwrap().target().unwrap().to_string()
    };
    assert_eq!(
        [Options::default(), for_gpu("gfx942"), for_gpu("gfx90a")].map(target),
        ["gfx942:xnack-", "gfx942:xnack-", "gfx90a"]
    );
    assert!(errors("s_nop 0", &Options::default()).contains("no target GPU"));
    assert!(errors(source, &as_llvm(Format::Object)).contains("does not match"));
}

#[test]
fn one_run_reports_every_error_with_its_expansions() {
    let source = ".macro jump to\n  s_branch \\to\n  .lnog 1\n.endm\n\tjump .Lnowhere\n.rept 2\n.byte 255 + \\+\n.endr\n";
    let expected = "\
test.s:3:3: error: unknown directive
  .lnog 1
  ^
help: did you mean '.long'?
test.s:5:2: note: in the expansion of macro 'jump'
\tjump .Lnowhere
\t^
test.s:7:7: error: value 256 is out of range for 8 bits
.byte 255 + 1
      ^
test.s:6:1: note: in round 2 of this repetition
.rept 2
^
test.s:2:3: error: undefined label '.Lnowhere'
  s_branch .Lnowhere
  ^
test.s:5:2: note: in the expansion of macro 'jump'
\tjump .Lnowhere
\t^
";
    assert_eq!(errors(source, &for_gpu("gfx900")), expected);
}

#[test]
fn errors_name_their_cause() {
    let descriptor = |lines: &str| {
        format!(".amdhsa_kernel k\n.amdhsa_next_free_sgpr 1\n{lines}\n.end_amdhsa_kernel\n")
    };
    let cases = [
        ("v_fmac_f64 v[0:1], v[2:3], v[4:5]".into(), "gfx90a"),
        (descriptor(".amdhsa_next_free_vpgr 1"), "did you mean '.amdhsa_next_free_vgpr'"),
        (
            descriptor(".amdhsa_next_free_vgpr n") + "n = 999",
            ".amdhsa_next_free_vgpr is out of range",
        ),
        (".amdgpu_metadata\namdhsa.version: [1, 2]\n.end_amdgpu_metadata".into(), "amdhsa.kernels"),
        (".if width\n.error \"a\"\n.else\n.error \"b\"\n.endif".into(), "'width' has no value"),
        ("a = b\nb = a".into(), "cyclic"),
        ("a: .fill 0x8000, 4, 0\ns_branch a".into(), "out of range for a branch"),
        (".bss\n.long 1".into(), "nothing but zeros"),
        (".if 0\ns_nop 0\n".into(), "test.s:1:1: error: this .if has no .endif"),
        (".cfi_startproc".into(), "unfinished frame"),
        (".macro m\n".into(), "no matching '.endm'"),
        ("s_branch 1f".into(), "directional label"),
    ];
    for (source, cause) in cases {
        let report = errors(&source, &for_gpu("gfx908"));
        assert!(report.contains(cause), "{source}\n{report}");
    }
}

#[test]
fn counting_from_an_unknown_value_makes_no_chain() {
    let count = |start, step| {
        format!("{start}\n.rept 5000\nn = n {step}\n.endr\n.data\n.long n\nlater = 7\n")
    };
    let object =
        |source: &str| assemble("in.s", source.as_bytes(), &for_gpu("gfx900")).output.unwrap();
    assert!(
        object(&count("n = later", "+ 1")).windows(4).any(|word| word == 5007u32.to_le_bytes())
    );
    assert!(errors(&count("", "+ 1"), &for_gpu("gfx900")).contains("cyclic"));
    assert_eq!(errors(&count("n = later", "* 3"), &for_gpu("gfx900")).matches("limit").count(), 1);
}

#[test]
fn runaways_reach_a_limit() {
    let deep = format!(".long {}1", "(".repeat(100_000));
    let long = format!(".long a{}", "+a".repeat(100_000));
    let sources = [
        ".macro m\nm\nm\n.endm\nm",
        ".macro m a\nm \\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\n.endm\nm x",
        ".rept 0x7fffffffffff\n.endr",
        ".rept 1000000\n.err\n.endr",
        ".fill 0x7fffffffffff, 8, 1",
        ".zero size\nsize = 1 << 40",
        ".org 1 << 40",
        ".rept 100000\n.fill 100000, 8, 1\n.endr",
        &deep,
        &long,
    ];
    for source in sources {
        assert!(errors(source, &for_gpu("gfx900")).contains("limit"), "{source:.80}");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("itself.s");
    std::fs::write(&path, ".include \"itself.s\"\n.include \"itself.s\"\n").unwrap();
    assert!(report(&assemble_file(&path, &for_gpu("gfx900")).unwrap()).contains("limit"));
}

#[test]
fn damaged_sources_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    let sources = FIXTURES.map(|name| read(name, "s"));
    let pieces: [&[u8]; 12] = [
        b"\n",
        b"\"",
        b"\\",
        b"(",
        b",",
        b"-",
        b"/*",
        b"'",
        b"0x7fffffffffffffff",
        b"\xff",
        b" ",
        b".",
    ];
    for round in 0..3000 {
        let mut source = sources[round % sources.len()].clone();
        for _ in 0..random.usize(1..5) {
            let (at, from) = (random.usize(..source.len()), random.usize(..source.len()));
            let copied = source[from..source.len().min(from + random.usize(..30))].to_vec();
            let new =
                if random.bool() { copied } else { pieces[random.usize(..pieces.len())].to_vec() };
            source.splice(at..source.len().min(at + random.usize(..6)), new);
        }
        source.truncate(if round % 10 == 0 { random.usize(..source.len()) } else { source.len() });
        let options = if round % 3 == 0 {
            as_llvm(Format::Text)
        } else {
            Options { debug: round % 5 == 0, force_frames: round % 5 == 0, ..for_gpu("gfx90a") }
        };
        let outcome = assemble("test.s", &source, &options);
        assert!(outcome.output.is_some() || report(&outcome).contains("error"));
    }
}
