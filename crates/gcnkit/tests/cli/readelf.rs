//! `readelf` and `readobj`.

use std::fs;
use std::path::PathBuf;

use gcnkit::compat::{Streams, Tool};

use crate::support::{Run, command, fixture, gcnkit};

/// Repeats the runs of `tool` in `fixtures/listings/expected`, which hold LLVM's output.
pub fn assert_matches_llvm(tool: &str) {
    let mut runs = 0;
    for entry in fs::read_dir(fixture("listings/expected")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        let (line, expected) = text.split_once('\n').unwrap();
        if line.starts_with(tool) {
            let run =
                Run::of(command(line.split(' ')).current_dir(fixture("listings")), "").exits(0);
            assert!(run.stdout == expected, "`{line}` printed:\n{}", run.stdout);
            runs += 1;
        }
    }
    assert!(runs > 0);
}

/// Runs each of `commands` on damaged copies of code objects. None may panic.
pub fn assert_survives_mutations(commands: &[&str]) {
    let mut random = fastrand::Rng::with_seed(2);
    let mut successes = 0;
    for name in ["listings/tables.o", "listings/tables.so", "listings/calls-gfx942.co"] {
        let original = fs::read(fixture(name)).unwrap();
        for _ in 0..300 {
            let mut bytes = original.clone();
            for _ in 0..4 {
                let at = random.usize(20..bytes.len() - 8);
                let value = [random.u8(..), 0, 0xff][random.usize(..3)];
                bytes[at..at + [1, 1, 8][random.usize(..3)]].fill(value);
            }
            for line in commands {
                let (tool, flags) = line.split_once(' ').unwrap();
                let words: Vec<_> = flags.split(' ').chain(["-"]).map(Into::into).collect();
                let (out, err) = (&mut Vec::new(), &mut Vec::new());
                let streams = &mut Streams { stdin: &mut &bytes[..], out, err };
                successes +=
                    usize::from(Tool::by_name(tool).unwrap().run(&words, streams).unwrap() == 0);
            }
        }
    }
    assert!(successes > 300 * commands.len());
}

/// A copy of a fixture in `folder`, with the first `from` in it replaced by `to`.
pub fn patched(folder: &tempfile::TempDir, name: &str, from: &[u8], to: &[u8]) -> PathBuf {
    let mut bytes = fs::read(fixture(name)).unwrap();
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..at + to.len()].copy_from_slice(to);
    let path = folder.path().join("patched");
    fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn both_styles_match_llvm() {
    assert_matches_llvm("readelf");
    assert_matches_llvm("readobj");
}

#[test]
fn containers_are_opened_and_images_can_be_picked() {
    let all = gcnkit(["readelf", "-h", "containers/libcompressed.so"]).exits(0);
    let one = gcnkit(["readelf", "-h", "--gpu=gfx1100", "containers/libcompressed.so"]).exits(0);
    assert!(all.stdout.contains(", gfx90a") && !one.stdout.contains(", gfx90a"));
    one.prints("File: containers/libcompressed.so(image 0, gfx1100)\n").prints("0x41, gfx1100\n");
}

#[test]
fn json_is_valid_where_llvms_is_not() {
    let flags = "readobj --elf-output-style=JSON -a --addrsig --dyn-relocations --stack-sizes";
    let files = ["listings/tables.o", "listings/tables.so"];
    let json = gcnkit(flags.split(' ').chain(files)).exits(0).json();
    assert_eq!(json[0]["Addrsig"][0]["Sym"]["Name"], "f");
    assert_eq!(json[1]["VersionDefinitions"][1]["Definition"]["Name"], "V2");
}

#[test]
fn an_unknown_relocation_shows_its_number() {
    let folder = tempfile::tempdir().unwrap();
    let offset_and_type = b"\x0c\0\0\0\0\0\0\0\x08\0\0\0";
    let path = patched(&folder, "listings/tables.o", offset_and_type, b"\x0c\0\0\0\0\0\0\0\x55");
    for tool in ["readelf", "readobj"] {
        gcnkit([tool, "-r", path.to_str().unwrap()]).exits(0).prints(" Unknown(85) ");
    }
}

#[test]
fn a_bad_input_does_not_hide_the_next() {
    let truncated = &fs::read(fixture("listings/tables.so")).unwrap()[..1000];
    Run::of(&mut command(["readelf", "-h", "-", "absent.co", "listings/tables.o"]), truncated)
        .exits(1)
        .complains("<stdin>")
        .complains("absent.co")
        .prints("REL (Relocatable file)");
}

#[test]
fn flags_that_are_not_implemented_are_refused() {
    gcnkit(["readelf", "--bb-addr-map", "listings/tables.o"]).exits(1).complains("--bb-addr-map");
}

#[test]
fn damaged_files_cause_no_panic() {
    assert_survives_mutations(&[
        "readelf -a -X --hash-symbols --dyn-relocations --addrsig --stack-sizes -x 2 -p 1",
        "readelf -t --needed-libs --hash-table --gnu-hash-table",
        "readobj -a --sr --st --dyn-syms --elf-output-style=JSON",
    ]);
}
