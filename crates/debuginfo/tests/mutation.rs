//! No corruption of the debug sections makes the verifier, the unwinder or the variables panic.

use gcnkit_debuginfo::frame::{Frame, Program};
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_debuginfo::wave::{AddressSpace, WaveState};
use gcnkit_debuginfo::{Register, SectionId, Sections, Spelling, append_type_name, verify};
use gcnkit_object::CodeObject;

struct Ones;

impl WaveState for Ones {
    fn wave_size(&self) -> u32 {
        64
    }

    fn read_register(&self, _: Register, _: u32, bytes: &mut [u8]) -> bool {
        bytes.fill(1);
        true
    }

    fn read_memory(&self, _: AddressSpace, _: u64, bytes: &mut [u8]) -> bool {
        bytes.fill(0xff);
        true
    }
}

/// Returns how many faults were found.
fn exercise(bytes: &[u8], random: &mut fastrand::Rng) -> usize {
    let sections = Sections::new(&CodeObject::parse(bytes).unwrap());
    let dwarf = Dwarf::new(&sections);
    let program = Program::new(&dwarf, 0);
    let function = random.choice(program.functions()).unwrap();
    let pc = function.range.start.wrapping_add(random.u64(..0x100));
    drop(program.rules(function, 64));
    for frame in [program.frame(&Ones, Some(3), pc), program.symbolic_frame(&Ones, None, pc)] {
        let locals = frame.calls().into_iter().flat_map(|call| call.variables);
        for variable in locals.chain(dwarf.units().flat_map(Frame::globals)) {
            frame.read(variable);
            append_type_name(&mut Vec::new(), variable.type_entry(), Spelling::Whole);
        }
        frame.backtrace();
    }
    let tables = [
        verify::abbreviations(&sections),
        verify::lines(&dwarf),
        verify::names(&dwarf),
        verify::string_offsets(&dwarf),
    ];
    let frames = [SectionId::Frame, SectionId::EhFrame].map(|id| verify::frames(&sections, id));
    dwarf.units().map(verify::unit).chain(tables).chain(frames).flatten().count()
        + dwarf.errors().len()
}

#[test]
fn corrupt_sections_are_reported_and_survived() {
    let mut random = fastrand::Rng::with_seed(2);
    for name in
        ["kinds-v2.o", "kinds-v5.co", "kinds-types4.o", "fork-gfx90a-O2.o", "clang23-gfx942-O2.co"]
    {
        let sound =
            std::fs::read(format!("{}/../../fixtures/dwarf/{name}", env!("CARGO_MANIFEST_DIR")))
                .unwrap();
        assert_eq!(exercise(&sound, &mut random), 0, "{name}");
        let object = CodeObject::parse(&sound).unwrap();
        let is_debug =
            |name: &[u8]| SectionId::named(name.strip_prefix(b".rela").unwrap_or(name)).is_some();
        let targets: Vec<_> = object.sections().filter(|section| is_debug(section.name)).collect();
        let mut noticed = 0;
        for _ in 0..600 {
            let (mut bytes, section) = (sound.clone(), random.choice(&targets).unwrap());
            for _ in 0..random.u8(1..6) {
                bytes[(section.offset + random.u64(..section.size)) as usize] =
                    [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            noticed += usize::from(exercise(&bytes, &mut random) > 0);
        }
        assert!(noticed > 200, "{name}: {noticed}");
    }
}
