//! `symbolize` and `addr2line`. Expected text is LLVM 22's, except where a test says otherwise.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use gcnkit::object::CodeObject;

use crate::support::{Run, command, fixture, gcnkit};

const INLINED: &str = "square(int)\n./frames.hip:23:23\nframes\n./frames.hip:76:16\n\n";

fn run(line: &str) -> Run {
    Run::of(command(line.split(' ')).current_dir(fixture("symbolize")), "")
}

fn answers(line: &str) -> String {
    run(line).exits(0).stdout
}

fn with_input(input: impl AsRef<[u8]>) -> Run {
    Run::of(&mut command(["symbolize", "-e", "symbolize/frames.co"]), input).exits(0)
}

#[test]
fn each_style_prints_inlined_frames() {
    assert_eq!(answers("symbolize --obj frames.co 0x1f20"), INLINED);
    assert_eq!(answers("addr2line -e frames.co 1f20 10"), "./frames.hip:23\n??:0\n");
    assert_eq!(
        answers("addr2line -fiapC -e frames.co 1f20"),
        "0x1f20: square(int) at ./frames.hip:23\n (inlined by) frames at ./frames.hip:76\n"
    );
    let json = run("symbolize --output-style=JSON -e frames.co 0x1f20 frames").json();
    assert_eq!(json[0]["Symbol"][0]["FunctionName"], "square(int)");
    assert_eq!(json[0]["Symbol"][1]["StartAddress"], "0x1f00");
    assert_eq!(json[1]["Loc"][0]["Line"], 74);
}

#[test]
fn data_frames_and_symbols_are_asked_for_by_line() {
    let printed = with_input("DATA 0x844\nFRAME 0x1f20\nframes+0x20\n").stdout;
    let expected = "weights\n2112 16\n./frames.hip:20\n\nsquare\nvalue\n./frames.hip:22\n?? 4 ??\n\nframes\n./frames.hip:23:23\n\n";
    assert_eq!(printed, expected);
}

/// LLVM answers for the start of the symbol.
#[test]
fn an_offset_past_its_symbol_is_unknown() {
    assert_eq!(answers("symbolize -e frames.co frames+0x1000"), "??\n??:0:0\n\n");
}

#[test]
fn a_load_bias_is_subtracted() {
    assert_eq!(
        answers("symbolize -e frames.co --adjust-vma=0x7f0000000000 0x7f0000001f20"),
        INLINED
    );
}

#[test]
fn lists_read_the_same_however_they_were_saved() {
    let utf16: Vec<u8> = "\u{feff}0x1f20\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [
        &b"0x1f20"[..],
        b"\xef\xbb\xbf0x1f20\r\n",
        b" \t0X1F20 v_mov\n",
        b"7968\r",
        b"000000001F20\n",
        &utf16,
    ] {
        assert_eq!(with_input(input).stdout, INLINED, "{input:?}");
    }
    assert_eq!(with_input("\n1f20\n  \n\n").stdout, INLINED);
}

#[test]
fn numbers_that_may_be_hexadecimal_are_not_misread_in_silence() {
    let run = with_input("1f20\n1900\n").prints("descend\n./frames.hip:32:0");
    assert_eq!(run.stderr, "");
    with_input("1900\n").prints("??").complains("did you mean 0x1900?");
    with_input("6400\n1f20\n").prints("descend").complains("earlier ones were read as decimal");
    gcnkit(["symbolizer", "-e", "symbolize/frames.co", "1f20"])
        .prints("??")
        .complains("write 0x1f20");
}

#[test]
fn a_pipe_is_answered_line_by_line() {
    let mut child = command(["addr2line", "-e", "symbolize/frames.co"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for (address, expected) in
        [("1f20\n", "./frames.hip:23"), ("\n", "??:0"), ("1900\n", "./frames.hip:32")]
    {
        child.stdin.as_ref().unwrap().write_all(address.as_bytes()).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), expected);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn many_answers_keep_their_order() {
    let expected = format!("{INLINED}??\n??:0:0\n\n").repeat(3000);
    assert!(with_input("0x1f20\n0x10\n".repeat(3000)).stdout == expected);
}

#[test]
fn source_comes_from_the_disk_or_the_debug_information() {
    run("symbolize -e frames.co --print-source-context-lines=3 0x1948")
        .prints("33  :   int here = seed + depth;\n34 >:   if (depth == 0)\n");
    gcnkit("symbolize -e symbolize/split.co --print-source-context-lines=1 0x1300".split(' '))
        .prints("3 >: int step(int x)");
}

#[test]
fn split_and_separate_debug_files_are_found() {
    assert!(answers("symbolize -e split.co 0x1328").starts_with("twice\n./split.c:1:"));
    assert_eq!(answers("symbolize -e stripped.co 0x1f20"), INLINED);
}

/// Only the `symbolizer` form is LLVM's text.
#[test]
fn with_no_debug_information_the_symbol_and_offset_are_given() {
    let folder = tempfile::tempdir().unwrap();
    let alone = folder.path().join("stripped.co");
    fs::copy(fixture("symbolize/stripped.co"), &alone).unwrap();
    fs::write(folder.path().join("frames.co"), "has the wrong checksum").unwrap();
    let alone = alone.display();
    assert_eq!(answers(&format!("symbolize -e {alone} 0x1f20")), "frames+0x20\n??:0:0\n\n");
    assert_eq!(answers(&format!("symbolizer -e {alone} 0x1f20")), "frames\n??:0:0\n\n");
    assert_eq!(answers(&format!("symbolize -e {alone} --debug-file frames.co 0x1f20")), INLINED);
}

#[test]
fn corrupt_dwarf_is_reported_with_its_place() {
    let mut bytes = fs::read(fixture("symbolize/frames.co")).unwrap();
    let version =
        CodeObject::parse(&bytes).unwrap().section_by_name(".debug_line").unwrap().offset + 4;
    bytes[version as usize] = 99;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    run(&format!("symbolize -e {} 0x1f20", file.path().display()))
        .exits(1)
        .complains(".debug_line at offset 0x00000004")
        .prints("square(int)\n??:0:0\n");
}

#[test]
fn bad_usage_is_named() {
    run("symbolize -e missing.co 1").exits(1).complains("missing.co");
    run("symbolize --filter-markup").exits(1).complains("--filter-markup");
    run("symbolize --output-style=XML").exits(1).complains("LLVM or GNU or JSON");
    run("symbolize -e ../link/library.a 0").exits(1).complains("--image");
    run("symbolize -e ../link/library.a --image 2 4").exits(0).prints("helper+0x4");
}
