//! The evaluator: against gimli, at its limits, and on any bytes.

#[path = "support/standard.rs"]
mod standard;

use gcnkit_debuginfo::Register;
use gcnkit_debuginfo::eval::{
    self, BaseType, Context, Entry, ErrorKind, Evaluator, Location, NumberKind, Procedure,
    Reference,
};
use gcnkit_debuginfo::expr::{Encoding, Expression, Opcode, assemble};
use gcnkit_debuginfo::wave::{AddressSpace, Apertures, Snapshot, WaveState};

#[test]
fn standard_expressions_agree_with_gimli() {
    let mut with_result = 0;
    for bytes in standard::expressions(20_000) {
        let expected = standard::gimlis(&bytes);
        assert_eq!(
            standard::ours(&bytes),
            expected,
            "{}",
            Expression::new(&bytes, Encoding::default())
        );
        with_result += usize::from(expected.is_some());
    }
    assert!(with_result > 18_000, "{with_result}");
}

/// Lane 3 of a wave32. Every entry is a procedure that calls itself; base type N has N bytes.
struct Lane {
    wave: Snapshot,
    is_symbolic: bool,
}

impl Context for Lane {
    fn wave(&self) -> &dyn WaveState {
        &self.wave
    }

    fn lane(&self) -> Option<u32> {
        (!self.is_symbolic).then_some(3)
    }

    fn entry_register(&self, register: Register) -> eval::Result<Location> {
        Location::register(Register(register.0.wrapping_add(1)))
    }

    fn base_type(&self, offset: u64) -> eval::Result<BaseType> {
        let kind =
            [NumberKind::Signed, NumberKind::Float, NumberKind::Unsigned][offset as usize / 32 % 3];
        Ok(BaseType { offset: offset as u32, kind, size: (offset % 32).clamp(1, 16) as u8 })
    }

    fn procedure(&self, _: Reference) -> eval::Result<Procedure<'_>> {
        Ok(Procedure::Shared(Expression::new(&[0x98, 0, 0], Encoding::default())))
    }

    fn is_symbolic(&self) -> bool {
        self.is_symbolic
    }
}

fn lane(is_symbolic: bool) -> Lane {
    let mut wave = Snapshot::new(32);
    wave.apertures = Apertures {
        local: 1 << 48..(1 << 48) + (1 << 32),
        private: 2 << 48..(2 << 48) + (1 << 32),
    };
    wave.set_register(Register::sgpr(4).unwrap(), 0, &[0xaa, 0xbb]);
    wave.set_register(Register::sgpr(6).unwrap(), 0, &[9, 0, 0, 0]);
    wave.set_memory(AddressSpace::Local, 0, 8, &[0x11]);
    wave.set_memory(AddressSpace::Global, 0, 8, &[0x22]);
    // The third dword of lane 3.
    wave.set_memory(AddressSpace::PrivateWave, 0, 2 * 128 + 3 * 4, &[0x33]);
    Lane { wave, is_symbolic }
}

fn evaluate(context: &Lane, text: &str) -> eval::Result<Entry> {
    let bytes = assemble(text, 32).unwrap();
    Evaluator::new(context)
        .entry(Expression::new(&bytes, Encoding { provisional: true, ..Encoding::default() }))
}

fn shown(context: &Lane, text: &str) -> String {
    evaluate(context, text).map_or_else(|error| error.to_string(), |entry| entry.to_string())
}

#[test]
fn generic_addresses_go_through_the_apertures() {
    for (address, byte) in [("8", "0x22"), ("0x1000000000008", "0x11"), ("0x2000000000008", "0x33")]
    {
        assert_eq!(shown(&lane(false), &format!("lit1; constu {address}; xderef_size 1")), byte);
    }
}

#[test]
fn a_read_tells_undefined_bits_from_uncaptured_ones() {
    let context = lane(false);
    let Ok(Entry::Location(location)) =
        evaluate(&context, "bit_piece 4 0; regx s4; bit_piece 16 8")
    else {
        panic!()
    };
    let bits = location.read(&context.wave, 24);
    assert_eq!(bits.bytes, [0xb0, 0x0b, 0x00]);
    assert_eq!(bits.undefined, [0x0f, 0x00, 0xf0]);
    assert_eq!(bits.uncaptured, [0x00, 0xf0, 0x0f]);
}

#[test]
fn typed_values_of_16_bytes_and_of_half_precision() {
    let context = lane(false);
    assert_eq!(
        shown(&context, "const1s -1; convert 8; convert 16; lit1; convert 16; shl"),
        "i128(-2)"
    );
    assert_eq!(shown(&context, "const_type 34 2 003e; dup; mul"), "f16(2.25)");
    assert_eq!(
        shown(&context, "lit1; convert 4; lit1; plus"),
        "ill-formed: the operands have different types"
    );
}

#[test]
fn entry_values_use_the_registers_on_entry_and_no_memory() {
    let context = lane(false);
    assert_eq!(shown(&context, "entry_value(regx s5)"), "9");
    assert_eq!(shown(&context, "entry_value(regval_type s5 4)"), "i32(9)");
    assert_eq!(
        evaluate(&context, "entry_value(lit8; deref_size 1)").unwrap_err().kind(),
        ErrorKind::Unavailable
    );
}

#[test]
fn what_is_unknown_becomes_a_formula() {
    let context = lane(true);
    let local = "regx s33; deref_size 4; lit5; shr; lit16; plus; stack_value; deref_size 4; lit5; form_aspace_address";
    assert_eq!(shown(&context, local), "@private_lane[(s33 >> 5) + 16]");
    assert_eq!(
        shown(&context, "regx v2; push_lane; lit4; mul; offset; deref_size 4; consts -1; plus"),
        "v2[lane] - 1"
    );
    assert_eq!(shown(&context, "push_lane; bra 0"), "evaluation error: it depends on lane");
}

#[test]
fn loops_recursion_and_huge_composites_hit_limits() {
    let nested = "regx s4; extend 8 1; skip -7";
    let doubled = "regx s4; extend 8 256; extend 2048 256; extend 8 256";
    let formula = "push_lane; dup; mul; skip -5";
    for text in [
        "skip -3",
        "lit0; dup; skip -4",
        "call2 0",
        "regx s4; extend 8 0xffffffffffff",
        nested,
        doubled,
        formula,
    ] {
        assert_eq!(evaluate(&lane(true), text).unwrap_err().kind(), ErrorKind::Limit, "{text}");
    }
}

#[test]
fn no_sequence_of_operations_panics() {
    let opcodes: Vec<_> =
        (0..0x180).map(Opcode).filter(|opcode| opcode.name() != "unknown").collect();
    let starts = [
        "lit3; regx s4; regx v1; push_lane",
        "regx s4; piece 2; piece_end; consts -1; lit6",
        "addr 8; dup; lit1; lit4",
    ];
    let starts = starts.map(|text| assemble(text, 32).unwrap());
    let (mut random, contexts, mut results) =
        (fastrand::Rng::with_seed(3), [lane(false), lane(true)], 0);
    for _ in 0..100_000 {
        let mut bytes = random.choice(&starts).unwrap().clone();
        for _ in 0..random.u8(1..5) {
            let opcode = random.choice(&opcodes).unwrap();
            opcode.encode(&mut bytes);
            for _ in opcode.operands() {
                let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
                if random.u8(..8) == 0 { bytes.extend(huge) } else { bytes.push(random.u8(..40)) }
            }
        }
        let context = random.choice(&contexts).unwrap();
        let expression =
            Expression::new(&bytes, Encoding { provisional: true, ..Encoding::default() });
        if let Ok(Entry::Location(location)) = Evaluator::new(context).entry(expression) {
            assert_eq!(location.read(&context.wave, 100).bytes.len(), 13, "{location}");
            results += usize::from(!location.to_string().is_empty());
        }
    }
    assert!(results > 3000, "{results}");
}
