//! What the rules need to know of an instruction, worked out once for each distinct one.

use gcnkit_flow::{Reg, RegisterSet, Step};
use gcnkit_isa::{Access, Counter, Instruction, Operand, Register, RegisterFile, Value};
use gcnkit_target::TargetId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::rules::hazards::{Parts, Tables};
use crate::traits::*;

/// What an instruction does with a register, and what kind of register it is.
pub type Roles = u32;

bits!(Roles, 0;
    /// Its value is used, and it is named in the text.
    READ,
    /// Its value is used although the text doesn't name it, as EXEC's is by vector instructions.
    IMPLIED,
    WRITE,
    /// It is written, and named in the text.
    RESULT,
    /// It is written only in part.
    KEPT,
    /// The A or B of a matrix or dot product, or the index of a sparse one.
    FACTOR,
    /// The C of one.
    ADDEND,
    /// It says which lane.
    LANE,
    /// It is stored.
    DATA,
    /// It is a lane mask that is read.
    MASK,
    /// It is read for none of these purposes.
    VALUE,
    SGPR, VCC, EXEC, M0, VGPR, AGPR,
    /// `vccz` or `execz`, given as the register that it tests.
    ZERO_FLAG,
    /// A hardware register, given as [`hardware_register`].
    HWREG,
);

pub const SCALAR: Roles = SGPR | VCC | EXEC | M0;
pub const VECTOR: Roles = VGPR | AGPR;

/// Digests are dropped beyond this many, so that they stay in the processor's cache.
const MOST_DIGESTS: usize = 1 << 15;

/// The numbers of two hardware registers.
pub const MODE: u16 = 1;
pub const TRAP_STATUS: u16 = 3;

/// `hwreg(id)`, numbered past all operand codes.
pub const fn hardware_register(id: u16) -> Register {
    Register { file: RegisterFile::Special, index: 512 + id, count: 1 }
}

/// Registers that an instruction uses.
#[derive(Clone, Copy)]
pub struct Use {
    pub register: Register,
    pub roles: Roles,
}

/// The digest of an instruction.
#[derive(Default)]
pub struct Op {
    pub traits: Traits,
    pub uses: SmallVec<[Use; 6]>,
    /// What it has in the role [`READ`] or [`IMPLIED`].
    pub reads: RegisterSet,
    pub writes: RegisterSet,
    /// The counters that it increments.
    pub counters: [Option<Counter>; 2],
    /// The counters that it waits on, each with what may stay outstanding.
    pub waits: [Option<(Counter, u8)>; 3],
    /// The wait states that it makes.
    pub states: u8,
    /// For an MFMA, the passes that it takes.
    pub passes: u8,
    /// The parts that it may play in the rows of the hazard tables.
    pub parts: Parts,
}

impl Op {
    /// Whether it has any of `traits`.
    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.traits & traits != 0
    }

    /// Its registers that have any of `roles`.
    pub fn with(&self, roles: Roles) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(move |used| used.roles & roles != 0)
    }

    fn new(instruction: &Instruction, mut form_of: impl FnMut(&Instruction) -> Form) -> Self {
        let mut op = Self { states: 1, ..Self::default() };
        let halves = instruction.halves();
        for half in halves.as_ref().map_or(std::slice::from_ref(instruction), |both| both) {
            let form = form_of(half);
            (op.traits, op.passes) = (op.traits | form.traits, form.passes);
            op.add_operands(half, form.traits);
        }
        op.add_modifiers(instruction);
        if !op.is(VALU) {
            op.add_counters(instruction);
        }
        for used in op.uses.iter().filter(|used| used.roles & ZERO_FLAG == 0) {
            if used.roles & (READ | IMPLIED) != 0 {
                op.reads.extend(Reg::each(used.register));
            }
            if used.roles & WRITE != 0 {
                op.writes.extend(Reg::each(used.register));
            }
        }
        op
    }

    fn add_operands(&mut self, instruction: &Instruction, traits: Traits) {
        for operand in instruction.operands().chain(instruction.implicit_operands()) {
            match operand.value {
                Value::Register(register) => {
                    let (register, file) = classify(register);
                    let roles = file | roles(&operand, traits, file);
                    if file != 0 {
                        self.uses.push(Use { register, roles });
                    }
                }
                Value::Immediate(value) => self.add_immediate(instruction, operand.name, value),
                Value::Inline(_) | Value::Literal(_) => {}
            }
        }
        let has_offset_register = || {
            let is_offset = |operand: Operand| {
                operand.name == "soffset" && matches!(operand.value, Value::Register(_))
            };
            traits & BUFFER != 0 && instruction.operands().any(is_offset)
        };
        if traits & VECTOR_MEMORY != 0
            && self.with(DATA).any(|data| data.register.count > 2)
            && !instruction.mnemonic().starts_with("image")
            && !has_offset_register()
        {
            self.traits |= WIDE_STORE;
        }
        if instruction.format() == "mimg" && instruction.size() >= 16 {
            self.traits |= LONG_IMAGE;
        }
    }

    fn add_immediate(&mut self, instruction: &Instruction, name: &str, value: i64) {
        /// The fields of `s_wait_alu`.
        const DEPENDENCIES: [(i64, Traits); 5] =
            [(1, SA_SDST), (2, VA_VCC), (7 << 2, VM_VSRC), (7 << 9, VA_SDST), (15 << 12, VA_VDST)];
        match (name, instruction.mnemonic()) {
            ("depctr", _) => {
                let zeros = DEPENDENCIES.iter().filter(|field| value & field.0 == 0);
                self.traits |= zeros.fold(0, |all, field| all | field.1);
            }
            ("hwreg", _) => {
                let roles = HWREG | if self.is(SETREG) { WRITE } else { READ };
                let register = hardware_register(value as u16 & 63);
                self.uses.push(Use { register, roles });
                let (first_bit, width) = (value >> 6 & 31, (value >> 11 & 31) + 1);
                if self.is(SETREG) && value & 63 == MODE.into() && (first_bit, width) == (28, 1) {
                    self.traits |= SETS_VSKIP;
                }
            }
            (_, "s_nop") => self.states = (value as u8 & 15) + 1,
            (_, "s_set_vgpr_msb") if value != 0 => self.traits |= SWITCHES_BANKS,
            _ => {}
        }
    }

    fn add_modifiers(&mut self, instruction: &Instruction) {
        const WHOLE_DWORD: i64 = 6;
        /// The formats of a matrix from this one on have 6 or 4 bits.
        const NARROW_FORMAT: i64 = 2;
        let mut narrow_factors = 0;
        for (name, value) in instruction.modifiers() {
            match name {
                "lds" if value != 0 => self.traits |= FILLS_LDS | READS_M0_EARLY,
                "gds" if value != 0 => self.traits |= GDS | READS_M0_EARLY,
                "offset" if self.is(BUFFER) && value & 6 != 0 => self.traits |= ODD_OFFSET,
                "dst_sel" if value != WHOLE_DWORD => self.traits |= SHIFTS_RESULT,
                "op_sel" if value != 0 && instruction.format() == "vop3" => {
                    self.select_destination(instruction, value)
                }
                "cbsz" | "blgp" if value >= NARROW_FORMAT => narrow_factors += 1,
                "wait_exp" => self.waits[0] = Some((Counter::Export, value as u8)),
                _ => {}
            }
        }
        if narrow_factors == 2 && instruction.mnemonic().ends_with("f8f6f4") {
            self.passes /= 2;
        }
    }

    /// The element of `op_sel` after those of the sources picks a part of the destination.
    fn select_destination(&mut self, instruction: &Instruction, op_sel: i64) {
        let sources = instruction.operands().filter(|operand| operand.name.starts_with("src"));
        if op_sel >> sources.count() != 0 {
            self.traits |= SHIFTS_RESULT;
        }
    }

    fn add_counters(&mut self, instruction: &Instruction) {
        if !self.is(WAITS) {
            let mut counters = instruction.counters();
            self.counters = [counters.next(), counters.next()];
            return;
        }
        for (place, wait) in self.waits.iter_mut().zip(instruction.waits()) {
            *place = Some(wait);
            self.traits |= match wait {
                (Counter::Store, 0) => VSCNT,
                (Counter::LdsAndScalar, 0) => LGKMCNT,
                _ => 0,
            };
        }
        if self.waits.iter().all(|wait| matches!(wait, Some((_, 0)))) {
            self.traits |= VM_VSRC;
        }
    }
}

/// The kind of a register, or 0 if no rule follows it.
fn classify(register: Register) -> (Register, Roles) {
    const VCCZ: u16 = 251;
    const EXECZ: u16 = 252;
    let tested = |index| (Register { index, count: 2, ..register }, ZERO_FLAG);
    let file = match (register.file, register.index) {
        (RegisterFile::Scalar, _) => SGPR,
        (RegisterFile::Vector, _) => VGPR,
        (RegisterFile::Accumulator, _) => AGPR,
        (RegisterFile::Trap, _) => SGPR,
        (_, index) if index & !1 == Register::VCC => VCC,
        (_, index) if index & !1 == Register::EXEC => EXEC,
        (_, Register::M0) => M0,
        (_, VCCZ) => return tested(Register::VCC),
        (_, EXECZ) => return tested(Register::EXEC),
        _ => 0,
    };
    (register, file)
}

fn roles(operand: &Operand, traits: Traits, file: Roles) -> Roles {
    let is = |wanted| traits & wanted != 0;
    let is_implied = operand.name.is_empty();
    let (read, write) = if is_implied { (IMPLIED, WRITE) } else { (READ, WRITE | RESULT) };
    let access = match operand.access {
        Access::Read => read,
        Access::Write => return write,
        Access::ReadWrite if is(ACCUMULATES) || is_implied => read | write,
        Access::ReadWrite => return write | KEPT,
    };
    let purpose = match operand.name {
        "src2" if is(SPARSE) => FACTOR,
        "src0" | "src1" | "scale0" | "scale1" if is(MFMA | WMMA | DOT) => FACTOR,
        "src2" | "vdst" if is(MFMA | WMMA | DOT) => ADDEND,
        "src1" if is(LANE_ACCESS) => LANE,
        "src2" if is(DIV_FMAS) => VALUE,
        "src2" | "vcc" | "mask" | "" if is(TAKES_MASK) && file & (SGPR | VCC) != 0 => MASK,
        "vdata" | "data0" | "data1" => DATA,
        "" => 0,
        _ => VALUE,
    };
    access | purpose
}

/// The digests that one thread has made. Kernels from one template have most instructions in common.
pub struct Digests {
    pub tables: Tables,
    /// The first is that of a word that is no instruction.
    pub ops: Vec<Op>,
    by_bytes: FxHashMap<(u64, u64), u32>,
    /// By the addresses of the mnemonic and of the encoding's name.
    forms: FxHashMap<(usize, usize, usize), Form>,
}

impl Digests {
    pub fn new(target: TargetId) -> Self {
        let (by_bytes, forms) = Default::default();
        Self { tables: Tables::new(target), ops: vec![Op::default()], by_bytes, forms }
    }

    /// The place in [`Digests::ops`] of each step's digest. Earlier places are no longer valid.
    pub fn of(&mut self, steps: &[Step]) -> Vec<u32> {
        if self.ops.len() > MOST_DIGESTS {
            self.ops.truncate(1);
            self.by_bytes.clear();
        }
        let place = |step: &Step| step.instruction.as_ref().map_or(0, |one| self.place_of(one));
        steps.iter().map(place).collect()
    }

    fn place_of(&mut self, instruction: &Instruction) -> u32 {
        let (words, _) = instruction.bytes().as_chunks();
        let word = |index: usize| {
            words.get(index).map_or(0, |&bytes| u64::from(u32::from_le_bytes(bytes)))
        };
        let lanes = u64::from(instruction.isa().wave_size());
        let mut digest = || {
            let mut op = Op::new(instruction, |half| {
                let (mnemonic, format) = (half.mnemonic(), half.format());
                let key = (mnemonic.as_ptr().addr(), mnemonic.len(), format.as_ptr().addr());
                *self.forms.entry(key).or_insert_with(|| Form::of(half))
            });
            op.parts = self.tables.parts_of(&op);
            self.ops.push(op);
            self.ops.len() as u32 - 1
        };
        // Longer instructions are rare, and a short key keeps the table small.
        if words.len() > 3 {
            return digest();
        }
        *self
            .by_bytes
            .entry((word(0) | word(1) << 32, word(2) | lanes << 32))
            .or_insert_with(digest)
    }
}
