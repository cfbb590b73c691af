//! `eval`, `locate` and `cfi`.

use serde_json::json;

use crate::support::{Run, fixture, gcnkit};

fn run(line: &str) -> Run {
    gcnkit(line.split(' '))
}

fn with_state(state: impl AsRef<[u8]>, arguments: &[&str]) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, state).unwrap();
    gcnkit([arguments, &["--state", file.path().to_str().unwrap()]].concat())
}

#[test]
fn eval_takes_mnemonics_or_bytes_as_people_write_them() {
    let spellings = [
        "regx v2; LLVM_offset_uconst 8",
        "DW_OP_regx VGPR2, DW_OP_LLVM_user DW_OP_LLVM_offset_uconst 0x8",
        "90 82 14 E9 05 08",
        "0x90, 0x82, 0x14, 0xe9, 0x05, 0x08",
        "908214e90508",
    ];
    for expression in spellings {
        let result = &gcnkit(["eval", "--json", expression]).exits(0).json()["result"];
        assert_eq!(
            *result,
            json!({"kind": "register", "register": "v2", "number": 2562, "bit": 64, "text": "v2[2]"})
        );
    }
}

#[test]
fn eval_tells_its_failures_apart() {
    gcnkit(["eval", "lit1; lit0; div"])
        .exits(1)
        .prints("evaluation error: division by zero (`div` at byte 2)");
    gcnkit(["eval", "regx s4; piece 8"])
        .exits(2)
        .complains("ill-formed: a part of 64 bits ends past its storage");
    gcnkit(["eval", "skip -3"]).exits(2).complains("limit exceeded: more than 200000 steps");
    gcnkit(["eval", "lit1; frobnicate"]).exits(2).complains("`frobnicate`: unknown operation");
}

#[test]
fn a_state_file_may_have_a_bom_but_no_unknown_key() {
    let state =
        "\u{feff}{\r\n\"registers\": {\"S4\": -1, \"v1\": [null, \"0X2A\"]}, \"exec\": 2}\r\n";
    with_state(state, &["eval", "regx v1; push_lane; lit4; mul; offset; deref_size 4"])
        .exits(0)
        .prints("value 0x2a");
    with_state(state, &["eval", "--read=5", "regx s4; piece 1; piece 1; regx v1; piece 3"])
        .exits(0)
        .prints("bytes ff ?? -- -- --");
    with_state(r#"{"register": {}}"#, &["eval", "lit0"])
        .exits(2)
        .complains("unknown field `register`");
    with_state(r#"{"registers": {"s4": "0x100000000"}}"#, &["eval", "lit0"])
        .exits(2)
        .complains("doesn't fit in s4");
}

#[test]
fn locate_gives_each_piece() {
    let report = run("locate dwarf/clang23-gfx942-O2.co --pc inner+0x7c --json").exits(0).json();
    let wide = report["variables"]
        .as_array()
        .unwrap()
        .iter()
        .find(|variable| variable["name"] == "wide")
        .unwrap();
    // As llvm-dwarfdump lists them.
    assert_eq!(
        wide["pieces"],
        json!([{"bits": 32, "location": "v43[lane]"}, {"bits": 32, "location": "v40[lane]"}])
    );
    assert_eq!(wide["type"], "u64");
    run("locate dwarf/clang22-gfx90a-O0.co --pc 28a0")
        .exits(0)
        .prints("square (inlined)")
        .prints("private_lane[(s33 >> 6) + 12]");
    for file in ["kinds-split5.co", "kinds-v2.o"] {
        run(&format!("locate dwarf/{file} --pc scale+4"))
            .exits(0)
            .prints("scale at /src/kinds.hip:59");
    }
}

#[test]
fn locate_says_why_it_has_no_answer() {
    run("locate dwarf/kinds-v5.co --pc 0x1").exits(2).complains("no function covers 0x1");
    run("locate dwarf/kinds-v2.o --pc 0x4").exits(2).complains("give FUNCTION+OFFSET");
    run("locate dwarf/clang23-gfx942-O2.co --state dwarf/wave.json --frame 2")
        .exits(2)
        .complains("the wave has 2");
}

#[test]
fn cfi_gives_rules_as_locations() {
    let row = |file| {
        run(&format!("cfi dwarf/{file} --pc descend --json")).exits(0).json()["functions"][0]["rows"][0].take()
    };
    assert_eq!(row("fork-gfx90a-O2.o")["cfa"], "private_wave[s32]");
    // On flat scratch s32 counts a lane's bytes, although only the fork says so.
    for file in ["clang23-gfx942-O2.co", "fork-gfx942-O0.co"] {
        assert_eq!(row(file)["cfa"], "private_wave[s32 << 6]");
        assert_eq!(row(file)["registers"]["pc"], "{32: s30, 32: s31}");
    }
    run("cfi dwarf/clang22-gfx90a-O0.co --kernel outer").exits(0).prints("gave it no rules");
}

#[test]
fn code_with_no_rules_is_unwound_by_derived_ones() {
    // By llvm-objdump, `descend` has put s30, s31 and s33 in these lanes of v40, and `inner` ends at 0x2378.
    let state = r#"{"pc": "0x1c00", "lane": 0, "registers": {"s33": "0x4000", "v40": ["0x2300", 0, 0, 0, "0x2000"]}}"#;
    let report =
        with_state(state, &["cfi", "dwarf/clang22-gfx90a-O0.co", "--json"]).exits(1).json();
    assert_eq!(report["frames"][1]["function"], "inner");
    assert_eq!(report["frames"][1]["cfa"], "private_wave[0x2000]");
    assert_eq!(report["complete"], false);
    assert!(report["stopped"].as_str().unwrap().contains("was not captured"));
}

#[test]
fn cfi_verify_notes_the_compilers_gaps() {
    for file in
        ["clang23-gfx90a-O0.co", "clang23-gfx90a-O2.o", "fork-gfx942-O0.co", "calls-gfx1100-O2.co"]
    {
        run(&format!("cfi --verify dwarf/{file}"))
            .exits(0)
            .prints("note: s33: the epilogue overwrites")
            .prints("errors: 0");
    }
    run("cfi --verify dwarf/calls-gfx942-O0.co")
        .exits(0)
        .prints("note: cfa: it is the realigned frame");
}

#[test]
fn cfi_verify_catches_a_planted_register_or_offset() {
    // Each is the first instruction with these bytes, and is in `descend`.
    let plants: [(&[u8], &[u8], &str); 8] = [
        (&[0x30, 0x40, 0x00, 0x06], &[0x30, 0x41, 0x00, 0x06], "cfa"),
        (&[0x30, 0x40, 0x00, 0x06], &[0x30, 0x40, 0x04, 0x06], "cfa"),
        (&[0x0d, 0x41], &[0x0d, 0x40], "cfa"),
        (&[0x05, 0xa9, 0x14, 0x40], &[0x05, 0xa9, 0x14, 0x41], "v41"),
        (&[0x05, 0xa9, 0x14, 0x40], &[0x05, 0x85, 0x14, 0x40], "v5"),
        (&[0x90, 0xa9, 0x14, 0xe9, 0x05, 0x10], &[0x90, 0xa9, 0x14, 0xe9, 0x05, 0x14], "s33"),
        (&[0x90, 0xa9, 0x14, 0x9d, 0x20, 0x40], &[0x90, 0xa8, 0x14, 0x9d, 0x20, 0x40], "pc"),
        (&[0x16, 0xe9, 0x05, 0x00], &[0x16, 0xe9, 0x05, 0x04], "v40"),
    ];
    let sound = std::fs::read(fixture("dwarf/clang23-gfx942-O2.co")).unwrap();
    let frames = gcnkit::object::CodeObject::parse(&sound)
        .unwrap()
        .section_by_name(".eh_frame")
        .unwrap()
        .offset as usize;
    for (old, new, register) in plants {
        let (mut bytes, file) = (sound.clone(), tempfile::NamedTempFile::new().unwrap());
        let start =
            frames + sound[frames..].windows(old.len()).position(|window| window == old).unwrap();
        bytes[start..][..new.len()].copy_from_slice(new);
        std::fs::write(&file, bytes).unwrap();
        gcnkit(["cfi", "--verify", file.path().to_str().unwrap()])
            .exits(1)
            .prints(&format!("error: {register}: the rule is wrong"));
    }
}

/// Each `$ gcnkit …` in the manual, run among the fixtures, prints the lines that follow it.
#[test]
fn the_examples_of_the_manual_are_true() {
    let page = std::fs::read_to_string(fixture("../docs/locations.md")).unwrap();
    let examples: Vec<_> = page.split("\n$ gcnkit ").skip(1).collect();
    assert!(examples.len() > 8);
    for example in examples {
        let (line, rest) = example.split_once('\n').unwrap();
        let words = line.split('\'').enumerate().flat_map(|(n, part)| {
            if n % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
        });
        let run = Run::of(crate::support::command(words).current_dir(fixture("dwarf")), "");
        assert_eq!(
            (run.stdout + &run.stderr).trim_end(),
            rest.split("```").next().unwrap().trim_end(),
            "{line}"
        );
    }
}

#[test]
fn a_diverged_lane_is_shown_where_it_waits() {
    let object = tempfile::NamedTempFile::new().unwrap();
    let object = object.path().to_str().unwrap();
    gcnkit(["link", "dwarf/lanes.s", "-o", object]).exits(0);
    for (lane, variable) in [("0", "in_then"), ("1", "in_else")] {
        let found = gcnkit(["locate", object, "--pc", "choose", "--lane", lane, "--json"]).exits(0);
        assert_eq!(found.json()["variables"][0]["name"], variable);
    }
}
