//! Text to instructions: each form of the mnemonic is tried in turn.

use crate::check::Bus;
use crate::cursor::{Cursor, Fail, Parse};
use crate::field::{Bit, Field};
use crate::hash::hash;
use crate::instruction::Instruction;
use crate::isa::Isa;
use crate::operand::{self, Kind};
use crate::register::{Register, RegisterFile};
use crate::statement::{
    Expressions, Fixup, NumbersOnly, ParseError, Parsed, RegisterCounts, Warning,
};
use crate::table::{FORMS, Form, Half, MNEMONICS, SPELLINGS, Suffix, flag, shape};

const SUFFIXES: [(&str, Suffix); 5] = [
    ("_e32", Suffix::E32),
    ("_e64", Suffix::E64),
    ("_e64_dpp", Suffix::E64Dpp),
    ("_dpp", Suffix::Dpp),
    ("_sdwa", Suffix::Sdwa),
];

/// The most operands that one form has.
const MOST_OPERANDS: usize = 6;

/// A mnemonic as written.
#[derive(Clone, Copy)]
pub struct Mnemonic {
    /// The forms that it may stand for, with the targets on which it does.
    pub spellings: &'static [(u16, u32)],
    pub suffix: Option<Suffix>,
}

impl Mnemonic {
    #[inline]
    pub fn find(name: &[u8]) -> Option<Mnemonic> {
        let split = |(text, suffix): &(&str, Suffix)| {
            Some((name.strip_suffix(text.as_bytes())?, Some(*suffix)))
        };
        let (stem, suffix) = SUFFIXES.iter().find_map(split).unwrap_or((name, None));
        let mut place = hash(stem);
        loop {
            let (known, first, count) = MNEMONICS[place % MNEMONICS.len()];
            if count == 0 {
                return Mnemonic::find_in_lower_case(name);
            } else if known.bytes() == stem {
                return Some(Mnemonic {
                    spellings: &SPELLINGS[first.into()..][..count.into()],
                    suffix,
                });
            }
            place += 1;
        }
    }

    #[cold]
    fn find_in_lower_case(name: &[u8]) -> Option<Mnemonic> {
        name.iter()
            .any(u8::is_ascii_uppercase)
            .then(|| Mnemonic::find(&name.to_ascii_lowercase()))?
    }

    #[inline]
    pub fn forms(self, isa: Isa) -> impl Iterator<Item = &'static Form> {
        let here = self.spellings.iter().filter(move |spelling| isa.has(spelling.1));
        let forms = here.map(|spelling| &FORMS[usize::from(spelling.0)]);
        forms.filter(move |form| self.suffix.is_none_or(|suffix| suffix == form.shape().suffix))
    }
}

/// One attempt to read a statement as one form.
pub struct Assembly<'a, 'b> {
    pub cursor: &'a mut Cursor<'b>,
    pub instruction: Instruction,
    /// The form being read, which may be a second half.
    pub form: &'static Form,
    /// The bits that an operand or modifier has set.
    pub written: u128,
    /// The value and size of the literal, as encoded.
    pub literal: Option<(u64, u8)>,
    pub fixup: Option<Fixup>,
    pub warning: Option<Warning>,
    pub next_free: RegisterCounts,
    pub bus: Bus,
    /// A fault that rules out the statement, if it is otherwise of this form.
    pub conflict: Option<Fail>,
    /// Where a hint that depends on the scope is, and whether it is called bypass.
    pub bypasses: Option<(usize, bool)>,
    /// The operand being read; for each, where it starts and how many registers it names.
    pub position: usize,
    pub columns: [usize; MOST_OPERANDS],
    pub counts: [u8; MOST_OPERANDS],
}

impl Isa {
    /// Parses one statement: a mnemonic and its operands, without label or comment.
    #[inline]
    pub fn parse(
        self,
        text: &[u8],
        expressions: &mut dyn Expressions,
    ) -> Result<Parsed, ParseError> {
        let mut cursor = Cursor::new(text, expressions);
        self.statement(&mut cursor).map_err(|fail| self.explain(&mut cursor, fail))
    }

    /// Assembles one statement in which every number is plain: it has no symbols or operators.
    pub fn assemble(self, text: &str) -> Result<Instruction, ParseError> {
        Ok(self.parse(text.as_bytes(), &mut NumbersOnly)?.instruction)
    }

    /// The [`Parsed::warning`] that a statement of plain numbers earned before it was refused.
    pub fn warning_before_error(self, text: &[u8]) -> Option<Warning> {
        let expressions = &mut NumbersOnly;
        let mut cursor = Cursor::new(text, expressions);
        self.statement(&mut cursor).err().and(cursor.warning)
    }

    /// Parses the register that `text` starts with (`s4`, `v[2:3]`, `exec_lo`) and says where it
    /// ends; `None` if it starts with something else.
    pub fn parse_register(
        self,
        text: &[u8],
        expressions: &mut dyn Expressions,
    ) -> Result<Option<(Register, usize)>, ParseError> {
        let mut cursor = Cursor::new(text, expressions);
        let written = cursor.register(self).map_err(|fail| cursor.error(fail))?;
        Ok(written.map(|written| (written.register, cursor.column())))
    }

    pub(crate) fn parse_quietly(
        self,
        text: &[u8],
        expressions: &mut dyn Expressions,
    ) -> Option<Parsed> {
        self.statement(&mut Cursor::new(text, expressions)).ok()
    }

    /// Of the forms that fail, the one that got furthest says why.
    pub(crate) fn statement(self, cursor: &mut Cursor) -> Parse<Parsed> {
        let mut best = cursor.fail("invalid instruction");
        let mnemonic = Mnemonic::find(cursor.name()).ok_or(best)?;
        let start = cursor.column();
        for form in mnemonic.forms(self).filter(|form| form.shape().half != Half::Y) {
            let may_omit_vcc = form.shape().flags & shape::OPTIONAL_VCC != 0;
            for omits_vcc in [false, true].into_iter().take(1 + usize::from(may_omit_vcc)) {
                cursor.seek(start);
                let mut assembly = Assembly::new(self, form, cursor);
                match assembly.read(omits_vcc) {
                    Ok(()) => return assembly.finish(),
                    Err(fail) if fail.column > best.column && !omits_vcc => best = fail,
                    Err(_) => {}
                }
            }
        }
        Err(best)
    }
}

impl<'a, 'b> Assembly<'a, 'b> {
    #[inline]
    fn new(isa: Isa, form: &'static Form, cursor: &'a mut Cursor<'b>) -> Self {
        Assembly {
            cursor,
            instruction: Instruction { is_parsed: true, ..Instruction::new(isa, form, 0) },
            form,
            written: 0,
            literal: None,
            fixup: None,
            warning: None,
            next_free: RegisterCounts::default(),
            bus: Bus::default(),
            conflict: None,
            bypasses: None,
            position: 0,
            columns: [0; MOST_OPERANDS],
            counts: [0; MOST_OPERANDS],
        }
    }

    #[inline]
    pub fn isa(&self) -> Isa {
        self.instruction.isa
    }

    /// Where the operand being read starts.
    #[inline]
    pub fn column(&self) -> usize {
        self.columns[self.position]
    }

    #[inline]
    pub fn put(&mut self, field: Field, value: u64) {
        self.put_bits(field.mask(), field.place(value));
    }

    #[inline]
    pub fn put_bits(&mut self, mask: u128, bits: u128) {
        let mask = mask & self.form.shape().used;
        self.instruction.word = self.instruction.word & !mask | bits & mask;
        self.written |= mask;
    }

    /// Sets a bit that several operands may share, and says whether they agree.
    #[inline]
    pub fn agree(&mut self, bit: Bit, is_set: bool) -> bool {
        let agrees = !bit.is_set(self.written) || bit.is_set(self.instruction.word) == is_set;
        self.put_bits(bit.mask(), if is_set { u128::MAX } else { 0 });
        agrees
    }

    #[inline]
    pub fn note(&mut self, register: Register) {
        let next_free = match register.file {
            RegisterFile::Scalar => &mut self.next_free.scalar,
            RegisterFile::Vector => &mut self.next_free.vector,
            RegisterFile::Accumulator => &mut self.next_free.accumulator,
            RegisterFile::Trap | RegisterFile::Special => return,
        };
        *next_free = register.end().max(*next_free);
    }

    /// Notes a [`conflict`](Self::conflict) at the operand being read.
    pub fn object(&mut self, message: &'static str) {
        self.conflict = self.conflict.or(Some(Fail::new(self.column(), message)));
    }

    #[inline]
    fn read(&mut self, omits_vcc: bool) -> Parse<()> {
        self.read_form(omits_vcc)?;
        if self.form.shape().half == Half::X {
            self.read_second_half()?;
        }
        match self.cursor.at_end() {
            true => Ok(()),
            false => Err(self.cursor.fail("invalid operand for instruction")),
        }
    }

    fn read_second_half(&mut self) -> Parse<()> {
        if !self.cursor.starts_with("::") {
            return Err(self.cursor.fail("expected :: and the second half of a dual instruction"));
        }
        self.cursor.advance(2);
        let fail = self.cursor.fail("this can't be the second half of this dual instruction");
        let (isa, size) = (self.isa(), self.form.shape().size);
        let mut forms = Mnemonic::find(self.cursor.name()).ok_or(fail)?.forms(isa);
        let is_partner = |form: &&Form| form.shape().half == Half::Y && form.shape().size == size;
        self.form = forms.find(is_partner).ok_or(fail)?;
        self.instruction.second = Some(self.form);
        self.read_form(false)?;
        // A longer encoding may allow what this one doesn't.
        self.check_banks().map_err(|message| Fail::new(self.cursor.column(), message))
    }

    #[inline]
    fn read_form(&mut self, omits_vcc: bool) -> Parse<()> {
        let shape = self.form.shape();
        self.instruction.word |= self.form.ones() & !shape.optional | shape.defaults;
        for (position, slot) in shape.operands().enumerate() {
            self.position = position;
            self.columns[position] = self.cursor.column();
            if omits_vcc && slot.kind == Kind::Vcc {
                self.read_scalar(slot, operand::source::vcc(self.isa()));
            } else {
                operand::parse(self, slot)?;
                self.cursor.eat(b',');
            }
        }
        let column = self.cursor.column();
        if !self.cursor.at_end() {
            self.read_modifiers()?;
        }
        if shape.modifiers().len() != 0 || self.written & shape.refused != 0 {
            self.check_modifiers(column)?;
        }
        let is_right = self.instruction.word & shape.mask == shape.value;
        is_right
            .then_some(())
            .ok_or(self.cursor.fail("a modifier is missing or isn't allowed here"))
    }

    /// Modifiers come in the order of their slots, but cache policies in any order among themselves.
    fn read_modifiers(&mut self) -> Parse<()> {
        let (mut next, mut seen, mut in_policy) = (0, 0_u32, false);
        while !self.cursor.at_end() && !self.cursor.starts_with("::") {
            let (column, name) = (self.cursor.column(), self.cursor.peek_name());
            let mut slots = self.form.shape().modifiers().enumerate();
            let fail = |message| Fail::new(column, message);
            let found = slots.find(|(_, slot)| operand::answers_to(slot, name));
            let (index, slot) = found.ok_or(fail("invalid operand for instruction"))?;
            if seen >> index & 1 == 1 {
                return Err(fail("duplicate modifier"));
            } else if index < next && !(in_policy && slot.is(flag::CACHE)) {
                return Err(fail("this modifier must come earlier"));
            }
            (next, in_policy) = (next.max(index), slot.is(flag::CACHE));
            seen |= 1 << index;
            operand::parse_modifier(self, slot)?;
            self.cursor.eat(b',');
        }
        Ok(())
    }

    /// What can be checked only once the modifiers, which start at `column`, are known.
    fn check_modifiers(&mut self, column: usize) -> Parse<()> {
        let (shape, word) = (self.form.shape(), self.instruction.word);
        if shape.flags & shape::VERBOSE != 0 {
            let mut required = shape.modifiers().filter(|slot| slot.is(flag::REQUIRED));
            if let Some(slot) = required.find(|slot| self.written & slot.field.mask() == 0) {
                return Err(Fail {
                    expected: Some(slot),
                    ..Fail::new(column, "too few operands for instruction")
                });
            }
        }
        if (word ^ shape.defaults) & shape.refused != 0 {
            let message = "this instruction doesn't take this modifier or value on this GPU";
            self.conflict = self.conflict.or(Some(Fail::new(column, message)));
        }
        for (position, slot) in shape.operands().enumerate() {
            if slot.is(flag::PLUS | flag::COUNT | flag::MATRIX)
                && self.counts[position] != self.instruction.dwords(slot)
            {
                let message = "the number of registers doesn't match the modifiers";
                self.conflict = self.conflict.or(Some(Fail::new(self.columns[position], message)));
            }
        }
        Ok(())
    }

    #[inline]
    fn finish(mut self) -> Parse<Parsed> {
        if let Some(fail) = self.conflict.or_else(|| self.check().err()) {
            self.cursor.warning = self.warning;
            return Err(fail);
        }
        self.instruction.store(self.literal);
        let Assembly { instruction, fixup, next_free, warning, .. } = self;
        Ok(Parsed { instruction, fixup, next_free, warning })
    }
}
