//! What an instruction is and does: its class, its operands and the counters it affects.

use crate::instruction::Instruction;
use crate::operand::source::{self, Source};
use crate::operand::{self, Kind, constant, export};
use crate::register::Register;
use crate::table::{Form, Role, Slot, Suffix, counts, flag, implicit, model, traits};

/// The broad kind of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Arithmetic and logic on scalar registers.
    ScalarAlu,
    /// Arithmetic and logic in each lane.
    VectorAlu,
    /// A matrix product: MFMA, WMMA and their sparse forms.
    Matrix,
    /// Reads memory, or permutes lanes through the LDS unit.
    Load,
    /// Writes memory.
    Store,
    /// Reads and writes memory.
    Atomic,
    /// Always goes to its [target](Instruction::branch_target).
    Branch,
    /// Goes to its target or on.
    ConditionalBranch,
    /// Goes to an address that it computes; a return is one.
    IndirectBranch,
    /// Saves the return address, and goes to its target or to an address in registers.
    Call,
    /// Ends the wave.
    End,
    /// Waits on counters: see [`Instruction::waits`].
    Wait,
    /// Signals or waits at a barrier.
    Barrier,
    /// Sends a message.
    Message,
    /// Exports graphics data.
    Export,
    /// Anything else: modes, caches, hints, traps.
    Control,
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// It is only read.
    Read,
    /// It is written, in the active lanes, whatever it held.
    Write,
    /// It is read and written, or partly written.
    ReadWrite,
}

/// How an operand reads constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    /// 32 bits, integer or float; also each element of a wider packed operand.
    B32,
    /// A 16-bit integer.
    I16,
    /// A half-precision float.
    F16,
    /// A bfloat16.
    Bf16,
    /// Two half-precision floats.
    F16x2,
    /// Two half-precision floats, of which an inline float gives both.
    F16Pair,
    /// Two bfloat16s.
    Bf16x2,
    /// A 64-bit integer.
    I64,
    /// A double, of which a 32-bit literal is the high half.
    F64,
}

/// What an operand holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Registers.
    Register(Register),
    /// The bits of an inline constant in the operand's type; integers are sign-extended.
    Inline(u64),
    /// The bits of the literal in the operand's type; 32 bits of an integer are zero-extended.
    Literal(u64),
    /// A field of the word, such as an offset or a hardware register; a signed one has its sign.
    Immediate(i64),
}

/// An operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The name of its slot, such as `vdst`, `src0` or `saddr`; empty if it is implicit.
    pub name: &'static str,
    /// What it holds.
    pub value: Value,
    /// What the instruction does with it.
    pub access: Access,
    /// How it reads constants.
    pub value_type: ValueType,
    /// For half a register, whether it is the high one.
    pub high_half: Option<bool>,
    /// Whether it is negated, after `absolute`.
    pub negated: bool,
    /// Whether its absolute value is taken.
    pub absolute: bool,
    /// Whether it is sign-extended.
    pub sign_extended: bool,
}

impl Operand {
    fn new(name: &'static str, value: Value, access: Access) -> Operand {
        let (negated, absolute, sign_extended) = (false, false, false);
        let (value_type, high_half) = (ValueType::B32, None);
        Operand { name, value, access, value_type, high_half, negated, absolute, sign_extended }
    }
}

/// A wait counter. Each generation has only some.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// `vmcnt`, or `loadcnt` on gfx12.
    Load,
    /// `vscnt`, or `storecnt` on gfx12.
    Store,
    /// `samplecnt`.
    Sample,
    /// `bvhcnt`.
    Bvh,
    /// `expcnt`.
    Export,
    /// `lgkmcnt`.
    LdsAndScalar,
    /// `dscnt`.
    Lds,
    /// `kmcnt`.
    Scalar,
}

/// Instructions that wait on single counters, each with the lowest bit of its count.
const WAITS: [(&str, Counter, u8); 15] = [
    ("s_waitcnt_vmcnt", Counter::Load, 0),
    ("s_waitcnt_vscnt", Counter::Store, 0),
    ("s_waitcnt_expcnt", Counter::Export, 0),
    ("s_waitcnt_lgkmcnt", Counter::LdsAndScalar, 0),
    ("s_wait_loadcnt", Counter::Load, 0),
    ("s_wait_storecnt", Counter::Store, 0),
    ("s_wait_samplecnt", Counter::Sample, 0),
    ("s_wait_bvhcnt", Counter::Bvh, 0),
    ("s_wait_expcnt", Counter::Export, 0),
    ("s_wait_dscnt", Counter::Lds, 0),
    ("s_wait_kmcnt", Counter::Scalar, 0),
    ("s_wait_loadcnt_dscnt", Counter::Load, 8),
    ("s_wait_loadcnt_dscnt", Counter::Lds, 0),
    ("s_wait_storecnt_dscnt", Counter::Store, 8),
    ("s_wait_storecnt_dscnt", Counter::Lds, 0),
];

impl Instruction {
    /// Its broad kind.
    #[inline]
    pub fn class(&self) -> Class {
        self.form.effects().class
    }

    /// The name of its encoding in the tables, such as `sop2`, `vop3-dpp16` or `global`.
    pub fn format(&self) -> &'static str {
        self.form.shape().format.text()
    }

    /// Its opcode within its format.
    pub fn opcode(&self) -> u16 {
        self.form.opcode
    }

    /// The two operations of a dual instruction, to be inspected or printed one by one.
    pub fn halves(&self) -> Option<[Instruction; 2]> {
        Some([self.form, self.second?].map(|form| Instruction { form, second: None, ..*self }))
    }

    /// The operands that its text shows, in order. `off` is none, and a list of addresses several.
    pub fn operands(&self) -> impl Iterator<Item = Operand> + '_ {
        // Written out, since nested `flat_map`s are slow to step through.
        let (mut form, mut second) = (self.form, self.second);
        let mut slots = form.shape().operands();
        let mut list: Option<(&Slot, _)> = None;
        std::iter::from_fn(move || {
            loop {
                if let Some((slot, registers)) = &mut list {
                    match Iterator::next(registers) {
                        Some(next) => {
                            return Some(self.operand(form, slot, Value::Register(next)));
                        }
                        None => list = None,
                    }
                }
                let Some(slot) = slots.next() else {
                    form = second.take()?;
                    slots = form.shape().operands();
                    continue;
                };
                if matches!(slot.kind, Kind::ImageData | Kind::ImageAddress | Kind::RayAddress) {
                    list = Some((slot, self.image_registers(slot)));
                } else if let Some(value) = self.value(slot) {
                    return Some(self.operand(form, slot, value));
                }
            }
        })
    }

    /// The registers that it uses without naming them: `exec`, `vcc`, `m0` and `src_scc`.
    pub fn implicit_operands(&self) -> impl Iterator<Item = Operand> + use<> {
        let join = |all: (u8, u8), form: &Form| {
            (all.0 | form.implicit_reads(), all.1 | form.effects().writes)
        };
        let (reads, writes) = self.forms().fold((0, 0), join);
        let registers = [
            (implicit::EXEC, Register::special(Register::EXEC, self.exec_dwords())),
            (implicit::VCC, source::vcc(self.isa)),
            (implicit::SCC, Register::special(Register::SCC, 1)),
            (implicit::M0, Register::special(Register::M0, 1)),
        ];
        registers.into_iter().filter_map(move |(bit, register)| {
            let access = match (reads & bit != 0, writes & bit != 0) {
                (true, true) => Access::ReadWrite,
                (true, false) => Access::Read,
                (false, is_written) => is_written.then_some(Access::Write)?,
            };
            Some(Operand::new("", Value::Register(register), access))
        })
    }

    /// Scalar instructions such as `s_and_saveexec_b32` use as much of `exec` as they save.
    fn exec_dwords(&self) -> u8 {
        let saved =
            self.form.shape().operands().next().filter(|_| self.class() == Class::ScalarAlu);
        saved.map_or(self.isa.mask_dwords(), |slot| slot.dwords)
    }

    /// Every modifier that it allows, such as `offset`, `glc` or `op_sel`, with the value of its
    /// field. A list has its first element in the lowest bit.
    pub fn modifiers(&self) -> impl Iterator<Item = (&'static str, i64)> + '_ {
        let slots = self.forms().flat_map(|form| form.shape().modifiers());
        slots.map(|slot| (slot.name.text(), self.number(slot)))
    }

    /// The counters that it increments until it completes. Those of gfx1250 alone are not known.
    pub fn counters(&self) -> impl Iterator<Item = Counter> + use<> {
        let is_split = self.isa.since(model::GFX1200);
        let returns = self.operands().any(|operand| operand.access != Access::Read);
        let vector = match self.class() {
            _ if is_split && self.mnemonic().contains("bvh") => Counter::Bvh,
            _ if self.format() == "vsample" => Counter::Sample,
            Class::Store | Class::Atomic if !returns && self.isa.since(model::GFX1010) => {
                Counter::Store
            }
            _ => Counter::Load,
        };
        let own = |counter| if is_split { counter } else { Counter::LdsAndScalar };
        let counters = [
            (counts::VECTOR, vector),
            (counts::LDS, own(Counter::Lds)),
            (counts::SCALAR, own(Counter::Scalar)),
            (counts::EXPORT, Counter::Export),
        ];
        let counted = self.form.effects().counts;
        counters.into_iter().filter(move |pair| counted & pair.0 != 0).map(|pair| pair.1)
    }

    /// The counters that it waits on, each with the number of operations that may stay pending.
    pub fn waits(&self) -> impl Iterator<Item = (Counter, u8)> + use<> {
        let last = self.form.shape().operands().last();
        let value = last.map_or(0, |slot| slot.field.get(self.word));
        let combined = last
            .filter(|slot| slot.kind == Kind::Counters)
            .map(|_| operand::waits(self.isa, value));
        let counters = [Counter::Load, Counter::Export, Counter::LdsAndScalar];
        let combined = counters.into_iter().zip(combined.unwrap_or_default());
        let mnemonic = self.mnemonic();
        let single = WAITS.iter().filter(move |row| row.0 == mnemonic);
        let single = single.map(move |row| (row.1, (value >> row.2) as u8 & 63));
        combined.filter_map(|(counter, count)| Some((counter, count? as u8))).chain(single)
    }

    fn value(&self, slot: &Slot) -> Option<Value> {
        let literal = |kind| {
            let bytes = &self.bytes()[self.literal_offset().unwrap_or(self.size())..];
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Value::Literal(if kind == ValueType::F64 && bytes.len() == 4 {
                bits << 32
            } else {
                bits
            })
        };
        Some(match slot.kind {
            Kind::Register => match self.source(slot)? {
                Source::Register(register) => Value::Register(register),
                Source::Constant(code) if constant::literal_size(code) != 0 => {
                    literal(slot.value_type)
                }
                Source::Constant(code) => Value::Inline(slot.value_type.inline_value(code)),
                Source::Off => return None,
            },
            Kind::Vcc => Value::Register(source::vcc(self.isa)),
            Kind::Off => return None,
            Kind::Literal | Kind::Word => literal(slot.value_type),
            Kind::ExportSource(index) => Value::Register(export::source(self, index)?),
            Kind::Branch => Value::Immediate(slot.field.get_signed(self.word)),
            _ => Value::Immediate(self.number(slot)),
        })
    }

    fn operand(&self, form: &Form, slot: &Slot, value: Value) -> Operand {
        let is_half = slot.is(flag::HALF) && matches!(value, Value::Register(r) if r.is_vector());
        let access = match self.access(form, slot) {
            _ if !matches!(value, Value::Register(_)) => Access::Read,
            Access::Write if is_half || self.preserves_part(slot) => Access::ReadWrite,
            access => access,
        };
        Operand {
            value_type: slot.value_type,
            high_half: is_half.then(|| slot.high.is_set(self.word)),
            negated: slot.neg.is_set(self.word),
            absolute: slot.abs.is_set(self.word),
            sign_extended: slot.sext.is_set(self.word),
            ..Operand::new(slot.name.text(), value, access)
        }
    }

    fn access(&self, form: &Form, slot: &Slot) -> Access {
        let effects = form.effects();
        let is_set = |name| form.shape().value(name, self.word) & 1 == 1;
        match (slot.role, effects.class) {
            (Role::Source, _) if form.is(traits::SWAPS) => Access::ReadWrite,
            (Role::Source, _) | (Role::Data, Class::Store) => Access::Read,
            // The register of `s_setreg_b32` is in the field of a result.
            (Role::Result, _) if effects.destination == Access::Read => Access::Read,
            (Role::Result, _) => Access::Write,
            (Role::Data, Class::Atomic) if ["glc", "sc0", "th"].into_iter().any(is_set) => {
                Access::ReadWrite
            }
            (Role::Data, Class::Atomic) => Access::Read,
            (Role::Data | Role::Destination, _) => effects.destination,
        }
    }

    /// Whether SDWA keeps some bits of this vector destination, or DPP some lanes.
    fn preserves_part(&self, slot: &Slot) -> bool {
        const DWORD: u64 = 6;
        const PRESERVE: u64 = 2;
        let shape = self.form.shape();
        let value = |name| shape.value(name, self.word);
        slot.is(flag::VECTOR)
            && match shape.suffix {
                Suffix::E32 | Suffix::E64 => false,
                Suffix::Sdwa => value("dst_unused") == PRESERVE && value("dst_sel") != DWORD,
                Suffix::Dpp | Suffix::E64Dpp => {
                    let writes_all_lanes =
                        value("row_mask") & value("bank_mask") == 15 && value("bound_ctrl") == 1;
                    shape.slot("row_mask").is_some() && !writes_all_lanes
                }
            }
    }
}
