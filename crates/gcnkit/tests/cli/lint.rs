//! `gcnkit lint`.

use crate::support::{Run, command, gcnkit};

const EXAMPLE: &str = "../examples/scale.s";

fn lint_source(source: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    Run::of(command(["lint", "-"]).args(flags), source)
}

#[test]
fn json_has_both_instructions_with_their_lines() {
    let report = gcnkit(["lint", "--json", EXAMPLE]).exits(1).json();
    let finding = &report["findings"][0];
    assert_eq!(finding["rule"], "missing-wait");
    assert_eq!(finding["kernel"], "scale");
    assert_eq!(finding["address"], "0x18");
    assert_eq!((&finding["line"], &finding["cause"]["line"]), (&13.into(), &12.into()));
    assert_eq!(finding["cause"]["instruction"], "global_load_dword v1, v0, s[2:3]");
}

#[test]
fn rules_are_allowed_by_name() {
    let run = gcnkit(["lint", EXAMPLE, "--allow", "missing-wait"]).exits(1).prints("wait-states");
    assert!(!run.stdout.contains("missing-wait"));
    gcnkit(["lint", EXAMPLE, "--allow", "missing-wait,wait-states"]).exits(0).prints("no findings");
    gcnkit(["lint", EXAMPLE, "--allow", "missing-waits"]).exits(2).complains("missing-wait'");
}

#[test]
fn a_linked_object_has_the_findings_of_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let [object, linked] = ["scale.o", "scale.co"].map(|name| folder.path().join(name));
    let [object, linked] = [&object, &linked].map(|path| path.to_str().unwrap());
    gcnkit(["as", "-g", EXAMPLE, "-o", object]).exits(0);
    gcnkit(["link", object, "-o", linked]).exits(0);
    for file in [object, linked] {
        gcnkit(["lint", file]).exits(1).prints("scale.s:13: missing-wait").prints("2 findings");
    }
    gcnkit(["lint", linked, "--kernel", "other"]).exits(2).complains("scale");
}

#[test]
fn compiled_libraries_are_clean() {
    gcnkit(["lint", "../examples/libdemo.so", "dwarf", "listings/calls-gfx1200.co"]).exits(0);
    let report = gcnkit(["lint", "--json", "containers/libhost-only.so"]).exits(0).json();
    assert_eq!(report["findings"], serde_json::json!([]));
    gcnkit(["lint", "containers/spirv-none.spv"]).exits(2).complains("not checked");
}

/// Its `reduce` has barriers with no fence.
#[test]
fn a_bundle_of_assembly_is_checked() {
    gcnkit(["lint", "containers/bundle-text.s"]).exits(1).prints("(gfx1100):25: barrier-wait");
}

#[test]
fn lines_are_the_assembly_s_own_however_it_is_saved() {
    let source = ".file 1 \"a.hip\"\n.loc 1 70\nv_exp_f32 v1, v0\nv_add_f32 v2, v1, v1\n\
        .section .debug_info\n.long 7\n";
    for text in [source.to_owned(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
        lint_source(text, &["--gpu", "MI300X"]).exits(1).prints("<stdin>:4: wait-states");
    }
    lint_source(source, &["--gpu", "gfx90a"]).exits(0);
}

#[test]
fn an_instruction_in_a_macro_has_its_own_line_and_the_call_s() {
    let source = ".macro twice r\nv_add_f32 \\r, \\r, \\r\n.endm\nv_exp_f32 v1, v0\ntwice v1\n";
    lint_source(source, &["--gpu", "gfx942"]).exits(1).prints("> <stdin>:2, from line 5  v_add");
}

#[test]
fn what_can_t_be_read_is_trouble_and_hides_nothing() {
    lint_source("s_endpgm\n", &[]).exits(2).complains("no target GPU");
    lint_source("s_endpgn\n", &["--gpu", "gfx942"]).exits(2).complains("<stdin>:1:1");
    gcnkit(["lint", "absent.s", EXAMPLE]).exits(2).complains("absent.s").prints("missing-wait");
}
