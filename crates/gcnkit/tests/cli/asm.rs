//! `as` and `mc`.

use std::fs;

use crate::support::{Run, command, fixture, gcnkit};

#[test]
fn as_takes_the_target_from_the_source_and_finds_includes_beside_it() {
    let tiles = gcnkit(["as", "asm/tiles.s", "-o", "-"]).exits(0);
    assert!(tiles.bytes == fs::read(fixture("asm/tiles.o")).unwrap());
    let language = gcnkit(["as", "asm/language.s", "--gpu", "gfx90a", "-o", "-"]).exits(0);
    assert!(language.bytes == fs::read(fixture("asm/language.o")).unwrap());
    let longer = gcnkit(["as", "asm/tiles.s", "-D", "STEPS=0x10", "-o", "-"]).exits(0);
    assert!(longer.bytes.len() > tiles.bytes.len());
}

#[test]
fn a_failed_run_leaves_files_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let [source, object] =
        ["a.s", "a.o"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    fs::write(&source, "s_nop 0\ns_nope 0\n").unwrap();
    gcnkit(["as", &source, "--gpu", "gfx900", "-o", &object]).exits(2).complains("a.s:2:1: error");
    gcnkit(["mc", &source, "-mcpu=gfx900", "-o", &object]).exits(1).complains("a.s:2:1: error");
    gcnkit(["as", &source, "--gpu", "gfx900", "-o", &source]).exits(2).complains("would replace");
    gcnkit(["mc", &source, "-mcpu=gfx900", "-o", &source]).exits(1).complains("would replace");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn debug_information_leads_from_an_address_to_the_source() {
    let folder = tempfile::tempdir().unwrap();
    let [object, linked] =
        ["a.o", "a.co"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let source = ".globl f\n.type f,@function\nf:\n  s_nop 0\n\n  s_endpgm\n.size f, .-f\n";
    Run::of(&mut command(["as", "-", "--gpu", "gfx942", "-g", "-o", &object]), source).exits(0);
    gcnkit(["link", &object, "-o", &linked]).exits(0);
    let bytes = fs::read(&linked).unwrap();
    let code = gcnkit::object::CodeObject::parse(&bytes).unwrap();
    assert!(
        code.section_by_name(".debug_frame").is_some()
            && code.section_by_name(".eh_frame").is_none()
    );
    let address = format!("{:#x}", code.section_by_name(".text").unwrap().address + 4);
    let answer = gcnkit(["symbolize", "--obj", &linked, &address]).exits(0).stdout;
    assert!(answer.starts_with("f\n") && answer.contains("<stdin>:6:0"), "{answer}");
}

#[test]
fn mc_prints_llvms_text_and_refuses_what_it_lacks() {
    let text =
        gcnkit(["mc", "-mcpu", "gfx90a", "-show-encoding", "-Iasm", "asm/language.s"]).exits(0);
    assert_eq!(text.stdout, fs::read_to_string(fixture("asm/language.txt")).unwrap());
    assert!(
        gcnkit(["mc", "-mcpu=gfx90a", "-filetype=null", "asm/tiles.s"]).exits(0).bytes.is_empty()
    );
    gcnkit(["mc", "-mcpu=gfx90a", "--show-inst", "asm/tiles.s"]).exits(1).complains("--show-inst");
    gcnkit(["mc", "-mcpu=gfx700", "asm/tiles.s"]).exits(1).complains("gfx700");
}
