//! Variables and backtraces, on waves set up by following the fixtures' machine code by hand.

use gcnkit_debuginfo::eval::Location;
use gcnkit_debuginfo::frame::{End, Frame, Program, Stop};
use gcnkit_debuginfo::info::{Die, Dwarf};
use gcnkit_debuginfo::wave::{AddressSpace, Snapshot, Uncaptured};
use gcnkit_debuginfo::{Register, Sections, Spelling, append_type_name};
use gcnkit_object::CodeObject;

const BIAS: u64 = 0x7f00_0000_0000;
const LANE: u32 = 5;

fn with_program(name: &str, test: impl FnOnce(&Program)) {
    let bytes =
        std::fs::read(format!("{}/../../fixtures/dwarf/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
    let sections = Sections::new(&CodeObject::parse(&bytes).unwrap());
    test(&Program::new(&Dwarf::new(&sections), BIAS));
}

fn register(name: &str) -> Register {
    Register::parse(name, 64).unwrap()
}

fn variable<'a>(frame: &Frame<'a>, name: &str) -> Die<'a> {
    let locals = frame.calls().into_iter().flat_map(|call| call.variables);
    locals
        .chain(Frame::globals(frame.unit().unwrap()))
        .find(|variable| variable.name() == Some(name.as_bytes()))
        .unwrap()
}

fn address_in(program: &Program, function: &str, offset: u64) -> u64 {
    BIAS + program
        .functions()
        .iter()
        .find(|found| found.name == function.as_bytes())
        .unwrap()
        .range
        .start
        + offset
}

#[test]
fn each_producer_and_kind_of_scratch_finds_a_local() {
    // At -O0 `outer` keeps its structure at s33 + 48, and s33 counts wave bytes only on gfx90a.
    let cases = [
        ("clang22-gfx90a-O0.co", 0x4000u32),
        ("clang23-gfx90a-O0.co", 0x4000),
        ("fork-gfx942-O0.co", 0x100),
    ];
    for (name, frame_pointer) in cases {
        with_program(name, |program| {
            let mut wave = Snapshot::new(64);
            wave.set_register(register("s33"), 0, &frame_pointer.to_le_bytes());
            for (dword, value) in [7u32, 0x000b_fffe, 9, 1].into_iter().enumerate() {
                let address = (0x100 + 48 + 4 * dword as u64) * 64 + 4 * u64::from(LANE);
                wave.set_memory(AddressSpace::PrivateWave, 0, address, &value.to_le_bytes());
            }
            let frame = program.frame(&wave, Some(LANE), address_in(program, "outer", 0x200));
            let expected = "{id = 7, charge = -2, alive = 1, kind = 5, key = 4294967305}";
            assert_eq!(frame.read(variable(&frame, "particle")).to_string(), expected, "{name}");
            assert_eq!(frame.read(variable(&frame, "kept")).to_string(), "<not captured>");
        });
    }
}

#[test]
fn inlined_calls_come_innermost_first() {
    with_program("clang22-gfx90a-O0.co", |program| {
        let calls = program.symbolic_frame(&Uncaptured(64), None, BIAS + 0x28a0).calls();
        let found: Vec<_> = calls
            .iter()
            .map(|call| (call.entry.name().unwrap(), call.line.unwrap(), call.is_inlined()))
            .collect();
        assert_eq!(
            found,
            [(&b"square"[..], 23, true), (b"norm", 28, true), (b"middle", 50, false)]
        );
    });
}

#[test]
fn the_forks_constant_data_is_found_by_its_symbol() {
    for name in ["fork-gfx942-O0.co", "clang22-gfx90a-O0.co"] {
        with_program(name, |program| {
            let frame = program.frame(&Uncaptured(64), Some(LANE), address_in(program, "outer", 0));
            let (space, address) =
                frame.locate(variable(&frame, "weights")).unwrap().address().unwrap();
            let object = frame.unit().unwrap().dwarf().sections().object();
            assert_eq!(space, AddressSpace::Global);
            assert_eq!(object.loaded_bytes(address - BIAS).unwrap()[..8], [2, 0, 0, 0, 3, 0, 0, 0]);
        });
    }
}

#[test]
fn values_are_formatted_by_type() {
    for name in ["kinds-v2.o", "kinds-v5.co", "kinds-types4.o"] {
        with_program(name, |program| {
            let frame = program.frame(&Uncaptured(64), Some(LANE), address_in(program, "scale", 0));
            let (space, address) =
                frame.locate(variable(&frame, "derived")).unwrap().address().unwrap();
            let mut wave = Snapshot::new(64);
            let bytes =
                hex::decode("060000000000c03f003e40c0c8014100010002000300fcff10000000").unwrap();
            wave.set_memory(space, 0, address, &bytes);
            let frame = program.frame(&wave, Some(LANE), frame.pc());
            let expected = "{<Base> = {bits = -2, {u = 1.5, s = 0}}, h = 1.5, g = -3.0, color = Green, flag = true, \
                letter = 65 'A', grid = {{1, 2}, {3, -4}}, lds = local#0x10}";
            assert_eq!(frame.read(variable(&frame, "derived")).to_string(), expected, "{name}");
        });
    }
}

#[test]
fn types_are_spelled_as_they_are_declared() {
    with_program("kinds-v5.co", |program| {
        let unit =
            program.frame(&Uncaptured(64), None, address_in(program, "scale", 0)).unit().unwrap();
        let members = [
            ("handlers", "void (*[2])()"),
            ("text", "char *__restrict"),
            ("counter", "_Atomic(int)"),
            ("nested", "int (*(*)(float))[5]"),
        ];
        for (name, expected) in members {
            let (member, mut spelled) = (
                unit.entries().find(|entry| entry.name() == Some(name.as_bytes())).unwrap(),
                Vec::new(),
            );
            append_type_name(&mut spelled, member.type_entry(), Spelling::Whole);
            assert_eq!(String::from_utf8_lossy(&spelled), expected);
        }
    });
}

/// The registers and scratch that `descend` of `clang23-gfx942-O2.co` uses for its frame.
#[derive(Clone)]
struct Wave {
    s: [u32; 36],
    /// v40 and v41.
    v: [[u32; 64]; 2],
    scratch: Snapshot,
}

/// What an instruction does to the frame.
#[derive(Clone, Copy)]
enum Effect {
    Move(usize, usize),
    Add(usize, u32),
    WriteLane(usize, usize),
    ReadLane(usize, usize),
    Store(usize, u32),
    Load(usize, u32),
    SetHere,
}

use Effect::*;

const PROLOGUE: [(u64, Effect); 11] = [
    (0x2604, Move(0, 33)),
    (0x2608, Move(33, 32)),
    (0x2610, Store(41, 4)),
    (0x261c, WriteLane(4, 0)),
    (0x2624, Add(32, 16)),
    (0x2628, Store(40, 0)),
    (0x2630, WriteLane(0, 34)),
    (0x2638, WriteLane(1, 35)),
    (0x2640, WriteLane(2, 30)),
    (0x264c, WriteLane(3, 31)),
    (0x2654, SetHere),
];

const EPILOGUE: [(u64, Effect); 9] = [
    (0x2698, Load(40, 0)),
    (0x26a0, ReadLane(30, 2)),
    (0x26a8, ReadLane(31, 3)),
    (0x26c0, Move(32, 33)),
    (0x26c4, ReadLane(0, 4)),
    (0x26d0, Load(41, 4)),
    (0x26d8, Move(1, 1)),
    (0x26dc, Move(33, 0)),
    (0x26e4, Move(1, 1)),
];

const AFTER_CALL_IN_KERNEL: u64 = BIAS + 0x2c60;
const AFTER_RECURSIVE_CALL: u64 = BIAS + 0x2688;

impl Wave {
    fn run(&mut self, effect: Effect) {
        let row = |offset| u64::from(self.s[33] + offset) * 64;
        match effect {
            Move(to, from) => self.s[to] = self.s[from],
            Add(to, amount) => self.s[to] += amount,
            WriteLane(lane, from) => self.v[1][lane] = self.s[from],
            ReadLane(to, lane) => self.s[to] = self.v[1][lane],
            Store(from, offset) => {
                self.scratch.set_memory(
                    AddressSpace::PrivateWave,
                    0,
                    row(offset),
                    self.v[from - 40].map(u32::to_le_bytes).as_flattened(),
                );
            }
            Load(to, offset) => {
                let bytes = Location::memory(AddressSpace::PrivateWave, None, row(offset))
                    .read(&self.scratch, 2048)
                    .bytes;
                self.v[to - 40] = std::array::from_fn(|lane| {
                    u32::from_le_bytes(bytes[4 * lane..][..4].try_into().unwrap())
                });
            }
            SetHere => self.v[0] = [100 + self.s[33]; 64],
        }
    }

    fn call(&mut self, returns_to: u64) {
        (self.s[30], self.s[31]) = (returns_to as u32, (returns_to >> 32) as u32);
    }

    /// The kernel has called `descend`, which has called itself twice and is at its entry.
    fn in_third_call() -> Self {
        let mut wave = Self { s: [0; 36], v: [[0; 64]; 2], scratch: Snapshot::new(64) };
        wave.call(AFTER_CALL_IN_KERNEL);
        for _ in 0..2 {
            PROLOGUE.iter().for_each(|step| wave.run(step.1));
            wave.call(AFTER_RECURSIVE_CALL);
        }
        wave
    }

    fn snapshot(&self, exec: u64) -> Snapshot {
        let mut snapshot = self.scratch.clone();
        snapshot.set_register(register("exec"), 0, &exec.to_le_bytes());
        self.s.iter().zip(0..).for_each(|(value, index)| {
            snapshot.set_register(Register::sgpr(index).unwrap(), 0, &value.to_le_bytes())
        });
        for (lanes, name) in self.v.iter().zip(["v40", "v41"]) {
            snapshot.set_register(register(name), 0, lanes.map(u32::to_le_bytes).as_flattened());
        }
        snapshot
    }
}

#[test]
fn at_no_instruction_of_a_recursive_call_is_the_backtrace_wrong() {
    with_program("clang23-gfx942-O2.co", |program| {
        let (mut wave, mut complete) = (Wave::in_third_call(), Vec::new());
        for (address, effect) in [(0x2600, Move(1, 1))].into_iter().chain(PROLOGUE).chain(EPILOGUE)
        {
            let snapshot = wave.snapshot(u64::MAX);
            let backtrace = program.frame(&snapshot, Some(LANE), BIAS + address).backtrace();
            let found: Vec<_> = backtrace.frames.iter().map(Frame::pc).collect();
            let truth =
                [BIAS + address, AFTER_RECURSIVE_CALL, AFTER_RECURSIVE_CALL, AFTER_CALL_IN_KERNEL];
            assert!(found.len() >= 3 && truth.starts_with(&found), "{found:x?}");
            assert_eq!(backtrace.end == End::Complete, found.len() == 4, "{address:#x}");
            complete.extend((backtrace.end == End::Complete).then_some(address));
            wave.run(effect);
        }
        // Elsewhere the caller's s33 is, or may be, in a register that no rule names.
        let described = [
            0x2600, 0x2624, 0x2628, 0x2630, 0x2638, 0x2640, 0x264c, 0x2654, 0x2698, 0x26a0, 0x26a8,
            0x26c0, 0x26c4, 0x26d0,
        ];
        assert_eq!(complete, described);
    });
}

#[test]
fn outer_frames_keep_what_was_saved_and_lose_the_rest() {
    with_program("clang23-gfx942-O2.co", |program| {
        let mut wave = Wave::in_third_call();
        PROLOGUE.iter().for_each(|step| wave.run(step.1));
        let snapshot = wave.snapshot(1 << LANE);
        let values = |lane, name| -> Vec<_> {
            let frames = program.frame(&snapshot, Some(lane), BIAS + 0x2658).backtrace().frames;
            frames[..3].iter().map(|frame| frame.read(variable(frame, name)).to_string()).collect()
        };
        assert_eq!(values(LANE, "here"), ["132", "116", "100"]);
        // Nothing tells whether a lane that is off now was on when v40 was saved.
        assert_eq!(values(LANE + 1, "here"), ["132", "<optimized out>", "<optimized out>"]);
        let caller = program.frame(&snapshot, Some(LANE), BIAS + 0x2658).caller().unwrap().unwrap();
        assert_eq!(caller.cfa().unwrap().address(), Some((AddressSpace::PrivateWave, 16 * 64)));
        assert_eq!(caller.register(register("v0")), Ok(Location::UNDEFINED));
        assert_eq!(caller.register(register("s48")), Location::register(register("s48")));
    });
}

#[test]
fn a_backtrace_that_stops_says_why() {
    with_program("clang22-gfx90a-O0.co", |program| {
        let end = |function| {
            program.frame(&Uncaptured(64), None, address_in(program, function, 8)).backtrace().end
        };
        assert!(matches!(end("outer"), End::Stopped(Stop::NoRule(_))));
        assert_eq!(end("frames"), End::Complete);
    });
    with_program("clang23-gfx942-O2.co", |program| {
        let end = |wave: &Snapshot| program.frame(wave, None, BIAS + 0x2600).backtrace().end;
        assert!(matches!(end(&Snapshot::new(64)), End::Stopped(Stop::Unreadable(_))));
        let mut wave = Wave::in_third_call();
        wave.call(0x1234);
        assert_eq!(end(&wave.snapshot(1)), End::Stopped(Stop::OutsideCode(0x1234)));
    });
}
