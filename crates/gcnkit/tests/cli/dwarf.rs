//! `dwarfdump`, `eval`, `locate` and `cfi`.

mod commands;

use gcnkit::debuginfo::info::{Die, Dwarf};
use gcnkit::debuginfo::{SectionId, Sections};
use gcnkit::object::CodeObject;
use sha2::{Digest, Sha256};

use crate::support::{Run, command, fixture, gcnkit};

fn dump(arguments: &str) -> Run {
    gcnkit(["dwarfdump"].into_iter().chain(arguments.split(' ')))
}

#[test]
fn dumps_are_llvms() {
    let table = std::fs::read_to_string(fixture("dwarf/llvm-22.tsv")).unwrap();
    for (digest, arguments) in table.lines().map(|line| line.split_once('\t').unwrap()) {
        let found: String = Sha256::digest(dump(arguments).exits(0).bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        assert_eq!(found, digest, "compare with llvm-dwarfdump {arguments}");
    }
}

#[test]
fn wave32_registers_have_names() {
    dump("dwarf/clang22-gfx1100-O2.co").exits(0).prints("DW_OP_bregx VGPR0+0, DW_OP_lit1");
}

#[test]
fn eh_frame_of_an_object_is_relocated() {
    // `descend` and `inner` by the symbol table.
    dump("--eh-frame dwarf/clang23-gfx90a-O2.o")
        .exits(0)
        .prints("pc=00000000...000000e4")
        .prints("pc=00000100...000001d0");
}

#[test]
fn containers_are_opened() {
    let run = dump("--debug-line containers/libdwarf.so")
        .exits(0)
        .prints("containers/libdwarf.so(image 0, gfx");
    run.prints("Line table prologue:");
}

#[test]
fn lookup_gives_function_and_line_and_follows_a_skeleton() {
    let found =
        "Line info: file 'frames.hip', line 23, column 17, start file 'frames.hip', start line 22";
    dump("--lookup=0x28a0 dwarf/clang22-gfx90a-O0.co")
        .exits(0)
        .prints("DW_TAG_inlined_subroutine")
        .prints(found);
    dump("--lookup=0x1 dwarf/clang22-gfx90a-O0.co").exits(1);
    let bytes = std::fs::read(fixture("dwarf/kinds-split5.co")).unwrap();
    let scale = CodeObject::parse(&bytes)
        .unwrap()
        .symbols()
        .unwrap()
        .iter()
        .find(|symbol| symbol.name == b"scale")
        .unwrap();
    let low_pc = format!("DW_AT_low_pc\t({:#018x})", scale.value);
    dump(&format!("--lookup={} dwarf/kinds-split5.co", scale.value))
        .exits(0)
        .prints("(\"scale\")")
        .prints(&low_pc);
    dump("--dwo dwarf/kinds-split5.co")
        .exits(0)
        .prints("DW_TAG_skeleton_unit")
        .prints("(\"scale\")");
}

#[test]
fn unimplemented_flags_and_overwriting_an_input_are_refused() {
    dump("--statistics dwarf/kinds-v5.co").exits(1).complains("--statistics");
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.co"), folder.path().join("out.txt"));
    std::fs::copy(fixture("dwarf/kinds-v5.co"), &input).unwrap();
    let to = |output| Run::of(command(["dwarfdump", "-o"]).args([output, &input]), "");
    to(&input).exits(1).complains("would replace an input");
    assert_eq!(to(&output).exits(0).stdout, "");
    assert!(std::fs::read_to_string(&output).unwrap().contains("DW_TAG_compile_unit"));
}

/// Runs `dwarfdump FLAG` on a fixture in which `plant` has said what to write where in `section`.
fn planted(
    name: &str,
    section: SectionId,
    flag: &str,
    plant: impl FnOnce(&Dwarf) -> (u64, Vec<u8>),
) -> Run {
    let sound = std::fs::read(fixture(name)).unwrap();
    let object = CodeObject::parse(&sound).unwrap();
    let (offset, patch) = plant(&Dwarf::new(&Sections::new(&object)));
    let mut bytes = sound.clone();
    let start = (object.section_by_name(section.name()).unwrap().offset + offset) as usize;
    bytes[start..][..patch.len()].copy_from_slice(&patch);
    Run::of(&mut command(["dwarfdump", flag, "-"]), bytes)
}

/// Where the value of `attribute` is in the first entry with `tag` that has it.
fn place_of(dwarf: &Dwarf, tag: &str, attribute: &str) -> u64 {
    let entries = dwarf
        .units()
        .flat_map(|unit| unit.entries())
        .filter(|entry| entry.tag().to_string() == tag);
    entries
        .flat_map(Die::attributes)
        .find(|found| found.name.to_string() == attribute)
        .unwrap()
        .offset
}

#[test]
fn verify_catches_planted_faults() {
    let faults: [(&str, &str, &[u8], &str); 5] = [
        ("DW_TAG_variable", "DW_AT_type", &[0x0d, 0, 0, 0], "invalid DIE reference 0x0000000d"),
        ("DW_TAG_variable", "DW_AT_type", &[0, 0, 1, 0], "CU offset 0x00010000 is invalid"),
        (
            "DW_TAG_lexical_block",
            "DW_AT_high_pc",
            &[0, 0, 1, 0],
            "not contained in its parent's ranges",
        ),
        (
            "DW_TAG_formal_parameter",
            "DW_AT_location",
            &[5, 0xe9, 0x0e],
            "unknown DW_OP_LLVM_user operation 0xe",
        ),
        ("DW_TAG_variable", "DW_AT_decl_file", &[9], "invalid file index 9"),
    ];
    for (tag, attribute, patch, message) in faults {
        let plant = |dwarf: &Dwarf| (place_of(dwarf, tag, attribute), patch.to_vec());
        planted("dwarf/clang22-gfx90a-O0.co", SectionId::Info, "--verify", plant)
            .exits(1)
            .prints(message)
            .prints("Errors detected.");
    }
    // The size of the first FDE, which follows a CIE of 16 bytes.
    let longer = |_: &Dwarf| (32, vec![0, 0x10]);
    planted("dwarf/clang22-gfx90a-O0.co", SectionId::Frame, "--verify", longer)
        .exits(1)
        .prints("FDEs have overlapping address ranges");
}

#[test]
fn a_corrupt_unit_is_reported_and_the_next_is_printed() {
    let dump = |offset, byte| {
        planted("dwarf/two-units.co", SectionId::Info, "--debug-info", |_| (offset, vec![byte]))
            .exits(1)
    };
    dump(4, 9)
        .complains(".debug_info at offset 0x00000004: unknown version 0x9")
        .prints("(\"descend\")");
    dump(11, 0x7f)
        .complains(".debug_info at offset 0x0000000b: unknown abbreviation code 0x7f")
        .prints("(\"descend\")");
}

#[test]
fn no_corruption_of_a_debug_section_crashes_the_dump() {
    let (tool, mut random) =
        (gcnkit::compat::Tool::by_name("dwarfdump").unwrap(), fastrand::Rng::with_seed(4));
    for name in ["v5.co", "v4.o", "wide4.co", "apple.o", "split4.co", "split5.dwo"] {
        let sound = std::fs::read(fixture(&format!("dwarf/kinds-{name}"))).unwrap();
        let sections = CodeObject::parse(&sound).unwrap().sections();
        let targets: Vec<_> =
            sections.filter(|section| SectionId::named(section.name).is_some()).collect();
        let mut reported = 0;
        for _ in 0..300 {
            let (mut bytes, section) = (sound.clone(), random.choice(&targets).unwrap());
            for _ in 0..random.u8(1..5) {
                let reach = section.size.min(if random.bool() { 40 } else { u64::MAX });
                bytes[(section.offset + random.u64(..reach)) as usize] =
                    [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            let (mut out, mut err) = (std::io::sink(), Vec::new());
            let mut streams =
                gcnkit::compat::Streams { stdin: &mut &bytes[..], out: &mut out, err: &mut err };
            let status = tool
                .run(&[random.choice(["-v", "--all"]).unwrap().into(), "-".into()], &mut streams)
                .unwrap();
            assert_eq!(status == 1, String::from_utf8_lossy(&err).contains(" at offset 0x"));
            reported += usize::from(status);
        }
        assert!(reported > 50, "{name}: {reported}");
    }
}
