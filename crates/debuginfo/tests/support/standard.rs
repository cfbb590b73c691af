//! Random expressions of standard DWARF, and their results by our evaluator and by gimli's.

use gcnkit_debuginfo::Register;
use gcnkit_debuginfo::eval::{BaseType, Context, Evaluator, NumberKind};
use gcnkit_debuginfo::expr::{Expression, assemble};
use gcnkit_debuginfo::wave::{AddressSpace, WaveState};
use gimli::{EvaluationResult, Value, ValueType};

const UNARY: [&str; 7] = ["abs", "neg", "not", "plus_uconst 300", "deref", "deref_size 2", "nop"];
const BINARY: [&str; 14] =
    ["plus", "minus", "mul", "div", "mod", "and", "or", "xor", "eq", "ne", "lt", "le", "gt", "ge"];
const SHUFFLES: [&str; 4] =
    ["swap; minus", "over; xor; mul", "dup; rot; minus; plus", "pick 1; plus; swap; drop"];

/// A base type's offset is its index here.
const TYPES: [(ValueType, NumberKind, u8); 6] = [
    (ValueType::Generic, NumberKind::Generic, 8),
    (ValueType::I8, NumberKind::Signed, 1),
    (ValueType::U16, NumberKind::Unsigned, 2),
    (ValueType::I32, NumberKind::Signed, 4),
    (ValueType::U64, NumberKind::Unsigned, 8),
    (ValueType::F64, NumberKind::Float, 8),
];

/// Mnemonics that push one generic value.
fn value(random: &mut fastrand::Rng, depth: u32) -> String {
    let mut operand = || value(&mut random.fork(), depth.saturating_sub(1));
    let (a, b) = if depth == 0 { Default::default() } else { (operand(), operand()) };
    let mut one_of = |names: &[&'static str]| names[random.usize(..names.len())];
    let (unary, binary, shuffle) = (one_of(&UNARY), one_of(&BINARY), one_of(&SHUFFLES));
    let (shift, real) = (one_of(&["shl", "shr", "shra"]), one_of(&["plus", "mul", "lt", "ge"]));
    match random.u32(if depth == 0 { 0..5 } else { 5..14 }) {
        0 => format!("lit{}", random.u8(..32)),
        1 => format!("consts {}", random.i64(..) >> random.u32(..64)),
        2 => format!("const2s {}", random.i16(..)),
        3 => format!("const4u {}", random.u32(..)),
        4 => format!("breg17 {}", random.i8(..)),
        5 => format!("{a}; {unary}"),
        6 => format!("{a}; {b}; {shuffle}"),
        7 => format!("{a}; const1u {}; {shift}", random.u8(..70)),
        8 => format!("{a}; {b}; bra 1; neg"),
        9 => format!("{a}; convert {0}; {b}; convert {0}; {binary}; convert 0", random.u8(1..5)),
        10 => format!(
            "{a}; convert 2; convert 5; {b}; convert 2; convert 5; {real}; convert 4; convert 0"
        ),
        _ => format!("{a}; {b}; {binary}"),
    }
}

/// `count` expressions of one to some fifty operations.
pub fn expressions(count: u32) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(6);
    (0..count).map(|number| assemble(&value(&mut random, number % 4), 64).unwrap()).collect()
}

const EXEC: u64 = 0x8000_00f0_0000_a5a5;

fn memory(address: u64) -> u64 {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

struct Machine;

impl WaveState for Machine {
    fn wave_size(&self) -> u32 {
        64
    }

    fn read_register(&self, _: Register, _: u32, bytes: &mut [u8]) -> bool {
        bytes.copy_from_slice(&EXEC.to_le_bytes());
        true
    }

    fn read_memory(&self, _: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        bytes.copy_from_slice(&memory(address).to_le_bytes()[..bytes.len()]);
        true
    }
}

impl Context for Machine {
    fn wave(&self) -> &dyn WaveState {
        self
    }

    fn base_type(&self, offset: u64) -> gcnkit_debuginfo::eval::Result<BaseType> {
        let (_, kind, size) = TYPES[offset as usize];
        Ok(BaseType { offset: offset as u32, kind, size })
    }
}

/// `None` if the evaluation fails.
pub fn ours(bytes: &[u8]) -> Option<u64> {
    let value = Evaluator::new(&Machine).value(Expression::new(bytes, Default::default()));
    Some(value.ok()?.number().ok()?.bits() as u64)
}

/// `None` if the evaluation fails.
pub fn gimlis(bytes: &[u8]) -> Option<u64> {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 5 };
    let mut evaluation =
        gimli::Expression(gimli::EndianSlice::new(bytes, gimli::LittleEndian)).evaluation(encoding);
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::RequiresRegister { .. } => {
                evaluation.resume_with_register(Value::Generic(EXEC))
            }
            EvaluationResult::RequiresBaseType(offset) => {
                evaluation.resume_with_base_type(TYPES[offset.0].0)
            }
            EvaluationResult::RequiresMemory { address, size, .. } => {
                // gimli leaves it to its caller to refuse a read that wraps around.
                address.checked_add(u64::from(size) - 1)?;
                evaluation.resume_with_memory(Value::Generic(
                    memory(address) & u64::MAX >> (64 - 8 * size),
                ))
            }
            _ => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
        };
    }
}
