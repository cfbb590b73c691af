//! Decodes call frame instructions.

use super::{CfaRule, Cie, Rule, register};
use crate::constants::{DW_CFA_LLVM_DEF_ASPACE_CFA, DW_CFA_LLVM_DEF_ASPACE_CFA_SF};
use crate::expr::Expression;
use crate::{Error, Problem, Reader, Register, Result};
use gimli::DwCfa;

/// One call frame instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Instruction<'a> {
    /// Where it starts in the section.
    pub offset: u64,
    /// Its opcode, without an operand packed into the low six bits.
    pub opcode: DwCfa,
    /// What it does.
    pub action: Action<'a>,
}

/// What an instruction does. Offsets and advances are in bytes: the CIE's factors are applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action<'a> {
    /// Nothing.
    Nop,
    /// Starts a row this many bytes on.
    Advance(u64),
    /// Starts a row at this address.
    SetAddress(u64),
    /// Replaces the rule for the CFA.
    Cfa(CfaRule<'a>),
    /// Changes the register of the CFA.
    CfaRegister(Register),
    /// Changes the offset of the CFA.
    CfaOffset(i64),
    /// Gives a register a rule.
    Set(Register, Rule<'a>),
    /// Gives a register the rule that the CIE gave it.
    Restore(Register),
    /// Pushes all rules.
    RememberState,
    /// Pops all rules.
    RestoreState,
    /// Notes the bytes of arguments on the stack.
    ArgumentsSize(u64),
}

/// The instructions of a CIE or FDE. The first error is the last item.
#[derive(Debug, Clone)]
pub struct Instructions<'a> {
    cie: Cie<'a>,
    reader: Reader<'a>,
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Result<Instruction<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.reader.is_empty()).then(|| self.decode().inspect_err(|_| self.reader.finish()))
    }
}

impl<'a> Instructions<'a> {
    pub(super) fn new(cie: Cie<'a>, reader: Reader<'a>) -> Self {
        Self { cie, reader }
    }

    pub(super) fn error_at(&self, offset: u64, problem: Problem) -> Error {
        self.reader.at(offset).error(problem)
    }

    fn decode(&mut self) -> Result<Instruction<'a>> {
        let offset = self.reader.offset();
        let byte = self.reader.u8()?;
        let opcode = DwCfa(if byte < 0x40 { byte } else { byte & 0xc0 });
        let packed = byte & 0x3f;
        let action = match opcode {
            gimli::DW_CFA_nop => Action::Nop,
            gimli::DW_CFA_advance_loc => self.advance(packed.into()),
            DwCfa(size @ 2..=4) => {
                let delta = self.reader.unsigned(1 << (size - 2))?;
                self.advance(delta)
            }
            gimli::DW_CFA_set_loc => {
                Action::SetAddress(self.cie.pointer(&mut self.reader, self.cie.pointer_encoding)?)
            }
            gimli::DW_CFA_offset => {
                Action::Set(Register(packed.into()), Rule::Offset(self.factored()?))
            }
            gimli::DW_CFA_restore => Action::Restore(Register(packed.into())),
            gimli::DW_CFA_restore_extended => Action::Restore(self.register()?),
            gimli::DW_CFA_remember_state => Action::RememberState,
            gimli::DW_CFA_restore_state => Action::RestoreState,
            gimli::DW_CFA_GNU_args_size => Action::ArgumentsSize(self.reader.uleb()?),
            gimli::DW_CFA_def_cfa_register => Action::CfaRegister(self.register()?),
            gimli::DW_CFA_def_cfa_offset => Action::CfaOffset(self.reader.uleb()? as i64),
            gimli::DW_CFA_def_cfa_offset_sf => Action::CfaOffset(self.signed_factored()?),
            gimli::DW_CFA_def_cfa_expression => {
                Action::Cfa(CfaRule::Expression(self.expression()?))
            }
            gimli::DW_CFA_def_cfa => self.cfa(false, false)?,
            gimli::DW_CFA_def_cfa_sf => self.cfa(true, false)?,
            DW_CFA_LLVM_DEF_ASPACE_CFA => self.cfa(false, true)?,
            DW_CFA_LLVM_DEF_ASPACE_CFA_SF => self.cfa(true, true)?,
            _ => self.register_rule(opcode, offset)?,
        };
        Ok(Instruction { offset, opcode, action })
    }

    fn register_rule(&mut self, opcode: DwCfa, offset: u64) -> Result<Action<'a>> {
        let column = self.register();
        let rule = match opcode {
            gimli::DW_CFA_undefined => Rule::Undefined,
            gimli::DW_CFA_same_value => Rule::SameValue,
            gimli::DW_CFA_register => Rule::Register(self.register()?),
            gimli::DW_CFA_offset_extended => Rule::Offset(self.factored()?),
            gimli::DW_CFA_offset_extended_sf => Rule::Offset(self.signed_factored()?),
            gimli::DW_CFA_GNU_negative_offset_extended => {
                Rule::Offset(self.factored()?.wrapping_neg())
            }
            gimli::DW_CFA_val_offset => Rule::ValueOffset(self.factored()?),
            gimli::DW_CFA_val_offset_sf => Rule::ValueOffset(self.signed_factored()?),
            gimli::DW_CFA_expression => Rule::Expression(self.expression()?),
            gimli::DW_CFA_val_expression => Rule::ValueExpression(self.expression()?),
            DwCfa(number) => {
                let problem = Problem::Unknown("call frame instruction", number.into());
                return Err(self.error_at(offset, problem));
            }
        };
        Ok(Action::Set(column?, rule))
    }

    fn cfa(&mut self, factored: bool, with_space: bool) -> Result<Action<'a>> {
        Ok(Action::Cfa(CfaRule::Register {
            register: self.register()?,
            offset: if factored { self.signed_factored()? } else { self.reader.uleb()? as i64 },
            space: if with_space { Some(self.reader.uleb()?) } else { None },
        }))
    }

    fn advance(&self, delta: u64) -> Action<'a> {
        Action::Advance(delta.wrapping_mul(self.cie.code_alignment))
    }

    fn register(&mut self) -> Result<Register> {
        register(&mut self.reader)
    }

    fn factored(&mut self) -> Result<i64> {
        Ok((self.reader.uleb()? as i64).wrapping_mul(self.cie.data_alignment))
    }

    fn signed_factored(&mut self) -> Result<i64> {
        Ok(self.reader.sleb()?.wrapping_mul(self.cie.data_alignment))
    }

    fn expression(&mut self) -> Result<Expression<'a>> {
        Ok(Expression::new(self.reader.block()?, self.cie.expression_encoding()))
    }
}
