//! Rules about operands that are each valid, but may not go together.

use crate::cursor::{Fail, Parse};
use crate::inspect::Access;
use crate::operand::source::Source;
use crate::operand::{Kind, image, policy};
use crate::parse::Assembly;
use crate::register::{Register, RegisterFile};
use crate::table::model::*;
use crate::table::{Form, Role, Slot, implicit, traits};

/// The distinct scalar registers that a vector instruction reads, and where it last named a new one.
#[derive(Default)]
pub struct Bus {
    registers: [Option<Register>; 6],
    count: u8,
    column: usize,
    /// The sizes of the operands that read the literal, as bits.
    literal_widths: u8,
}

impl Bus {
    #[inline]
    fn read(&mut self, register: Register, column: usize) {
        if !self.registers[..self.count.into()].contains(&Some(register)) && self.count < 6 {
            self.registers[usize::from(self.count)] = Some(register);
            (self.count, self.column) = (self.count + 1, column.max(self.column));
        }
    }

    pub fn read_literal(&mut self, dwords: u8, column: usize) {
        self.literal_widths |= dwords.min(2);
        self.column = column;
    }
}

impl Assembly<'_, '_> {
    /// Notes a scalar register in the operand being read.
    #[inline]
    pub fn read_scalar(&mut self, slot: &Slot, register: Register) {
        let is_free = register.is_special(Register::NULL)
            || register.is_special(Register::LDS_DIRECT)
            || register.is_special(Register::M0)
                && self.form.is(traits::FREE_M0)
                && self.position == 2;
        if slot.role == Role::Source && self.form.is(traits::VALU) && !is_free {
            self.bus.read(register, self.column());
        }
    }

    #[inline]
    pub fn check(&mut self) -> Parse<()> {
        if self.form.is(traits::VALU) {
            self.check_bus()?;
        }
        if self.form.is(traits::LOW_SCALARS) && self.isa().since(GFX1250) {
            self.check_low_scalars()?;
        }
        let special = traits::ACCUMULATES | traits::WHOLE_DESTINATION | traits::EVEN_DATA;
        if self.form.is(special) {
            self.check_traits()?;
        }
        if self.instruction.image.address != 0 {
            image::check(self)?;
        }
        self.bypasses.map_or(Ok(()), |hint| policy::check_bypass(&self.instruction, hint))
    }

    /// Scalar registers and the literal reach the vector unit over one bus; from gfx10, over two.
    #[inline]
    fn check_bus(&mut self) -> Parse<()> {
        let isa = self.isa();
        let reads = self.instruction.forms().fold(0, |all, form| all | form.implicit_reads());
        if reads & implicit::VCC != 0 {
            // Even in wave32 LLVM counts it apart from a `vcc_lo` that a source names.
            self.bus.read(Register::special(Register::VCC, 2), 0);
        }
        if reads & implicit::M0 != 0 {
            self.bus.read(Register::special(Register::M0, 1), 0);
        }
        let limit = if isa.since(GFX1010) && !self.form.is(traits::ONE_SCALAR) { 2 } else { 1 };
        if u32::from(self.bus.count) + self.bus.literal_widths.count_ones() > limit {
            let message = "invalid operand (violates constant bus restrictions)";
            return Err(Fail::new(self.bus.column, message));
        }
        Ok(())
    }

    fn check_low_scalars(&self) -> Parse<()> {
        let (shape, word) = (self.form.shape(), self.instruction.word);
        let high = shape.value("op_sel", word) | shape.value("op_sel_hi", word);
        let reads_high = |(index, slot): &(usize, &Slot)| match self.instruction.source(slot) {
            Some(Source::Register(register)) if high >> index & 1 == 1 => {
                matches!(register.file, RegisterFile::Scalar | RegisterFile::Special)
                    && !register.is_special(Register::NULL)
            }
            _ => false,
        };
        let message = "op_sel and op_sel_hi must be 0 for a scalar source on this GPU";
        let found = shape.operands().skip(1).enumerate().find(reads_high);
        found.map_or(Ok(()), |(index, _)| Err(Fail::new(self.columns[index + 1], message)))
    }

    /// The vector register in each of the first four operands of a form.
    fn vectors(&self, form: &Form) -> [Option<Register>; 4] {
        let mut registers = [None; 4];
        for (register, slot) in registers.iter_mut().zip(form.shape().operands()) {
            if let (Kind::Register, Some(Source::Register(found))) =
                (slot.kind, self.instruction.source(slot))
            {
                *register = Some(found).filter(|found| found.is_vector());
            }
        }
        registers
    }

    fn check_traits(&self) -> Parse<()> {
        let (form, isa) = (self.form, self.isa());
        let registers = self.vectors(form);
        let Some(first) = registers[0] else { return Ok(()) };
        let fail = |position: usize, message| Err(Fail::new(self.columns[position], message));
        let overlaps = |sum: Register| sum.overlaps(first) && sum != first;
        if form.is(traits::ACCUMULATES) && first.count > 4 && registers[3].is_some_and(overlaps) {
            return fail(3, "source 2 operand must not partially overlap with dst");
        }
        if form.is(traits::EVEN_DATA) && isa.within(GFX90A, GFX950) && first.index % 2 == 1 {
            return fail(0, "vgpr must be even aligned");
        }
        let selects_part =
            |slot: &Slot| slot.field.get(self.instruction.word) != u64::from(slot.default);
        if form.is(traits::WHOLE_DESTINATION)
            && form.shape().slot("dst_sel").is_some_and(selects_part)
        {
            return fail(0, "this instruction writes its whole destination: dst_sel must be DWORD");
        }
        Ok(())
    }

    /// The halves of a dual instruction run at once, so each pair of operands needs two VGPR banks.
    pub fn check_banks(&self) -> Result<(), &'static str> {
        let (isa, x, y) = (self.isa(), self.instruction.form, self.form);
        let [own, other] = [x, y].map(|form| {
            let mut registers = self.vectors(form);
            if form.effects().destination == Access::ReadWrite {
                registers[3] = registers[0];
            }
            registers
        });
        let is_long = x.shape().size == 12;
        let is_move = |form: &Form| form.mnemonic.text() == "v_dual_mov_b32";
        let shares_moves = isa.since(GFX1200) && is_move(x) && is_move(y);
        for (position, pair) in own.into_iter().zip(other).enumerate() {
            let (Some(a), Some(b)) = pair else { continue };
            let banks = if position == 3 && !is_long { 2 } else { 4 };
            let used = |r: Register| (r.index..r.end()).fold(0, |set, i| set | 1 << (i % banks));
            if position == 0 && a.overlaps(b) {
                return Err("the two destinations must be different");
            } else if position > 0
                && used(a) & used(b) != 0
                && !shares_moves
                && !(isa.since(GFX1250) && a == b)
            {
                return Err("these sources of the two halves must use different VGPR banks");
            }
        }
        Ok(())
    }
}
