//! Runs call frame instructions to get the rows of the unwind table.

use super::{Action, Instructions};
use crate::expr::Expression;
use crate::{Problem, Register, Result};

/// How deeply `DW_CFA_remember_state` may nest.
pub const MAX_REMEMBERED_STATES: usize = 256;

/// How many registers a row may have rules for: twice the numbers that AMDGPU has.
const MAX_COLUMNS: usize = 8192;

/// How to find the canonical frame address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CfaRule<'a> {
    /// At a register's contents plus an offset.
    Register {
        /// The register.
        register: Register,
        /// The offset in bytes.
        offset: i64,
        /// The address space, if one was given.
        space: Option<u64>,
    },
    /// At the memory location that the expression yields.
    Expression(Expression<'a>),
}

/// Where the value that a register had in the caller is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule<'a> {
    /// It is lost.
    Undefined,
    /// It is still in the register.
    SameValue,
    /// It is this many bytes from the CFA, in the CFA's address space.
    Offset(i64),
    /// It is the address this many bytes from the CFA.
    ValueOffset(i64),
    /// It is in another register.
    Register(Register),
    /// It is at the location that the expression yields, started with the CFA on the stack.
    Expression(Expression<'a>),
    /// It is the value that the expression yields, started with the CFA on the stack.
    ValueExpression(Expression<'a>),
}

/// The rules for a range of addresses.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Row<'a> {
    /// The first address covered.
    pub start: u64,
    /// The address after the last one covered.
    pub end: u64,
    /// The rule for the CFA, if there is one.
    pub cfa: Option<CfaRule<'a>>,
    /// The registers that have rules, in order of number.
    pub registers: Vec<(Register, Rule<'a>)>,
}

impl<'a> Row<'a> {
    /// Whether the row has no rule at all.
    pub fn is_empty(&self) -> bool {
        self.cfa.is_none() && self.registers.is_empty()
    }

    fn position(&self, register: Register) -> Result<usize, usize> {
        self.registers.binary_search_by_key(&register, |column| column.0)
    }

    /// The rule for `register`, if it has one.
    pub fn rule(&self, register: Register) -> Option<Rule<'a>> {
        self.position(register).ok().map(|index| self.registers[index].1)
    }

    /// Gives `register` a rule, or takes its rule away.
    pub fn set(&mut self, register: Register, rule: Option<Rule<'a>>) {
        match (self.position(register), rule) {
            (Ok(index), Some(rule)) => self.registers[index].1 = rule,
            (Err(index), Some(rule)) => self.registers.insert(index, (register, rule)),
            (Ok(index), None) => drop(self.registers.remove(index)),
            (Err(_), None) => {}
        }
    }
}

/// The rows of one FDE. Each is lent in turn, as rows are large and differ little.
#[derive(Debug, Clone)]
pub struct Rows<'a> {
    instructions: Instructions<'a>,
    initial: Row<'a>,
    row: Row<'a>,
    remembered: Vec<Row<'a>>,
    end: u64,
    finished: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn new(instructions: Instructions<'a>, initial: Row<'a>, end: u64) -> Self {
        let row = Row { end: initial.start, ..initial.clone() };
        Self { instructions, initial, row, remembered: Vec::new(), end, finished: false }
    }

    pub(super) fn last_row(mut self) -> Result<Row<'a>> {
        while self.next_row()?.is_some() {}
        Ok(self.row)
    }

    /// The next row. An entry whose instructions give no rule has no rows.
    pub fn next_row(&mut self) -> Result<Option<&Row<'a>>> {
        if self.finished {
            return Ok(None);
        }
        self.row.start = self.row.end;
        while let Some(instruction) = self.instructions.next() {
            let instruction = instruction?;
            let applied = self.apply(instruction.action);
            let next =
                applied.map_err(|why| self.instructions.error_at(instruction.offset, why))?;
            if let Some(address) = next {
                self.row.end = address;
                return Ok(Some(&self.row));
            }
        }
        self.finished = true;
        self.row.end = self.end;
        Ok(Some(&self.row).filter(|row| !row.is_empty()))
    }

    /// Returns the address of the next row, if `action` starts one.
    fn apply(&mut self, action: Action<'a>) -> Result<Option<u64>, Problem> {
        let row = &mut self.row;
        match action {
            Action::Nop | Action::ArgumentsSize(_) => {}
            Action::Advance(delta) => return Ok(Some(row.start.wrapping_add(delta))),
            Action::SetAddress(address) if address < row.start => {
                return Err(Problem::Malformed("DW_CFA_set_loc goes backward"));
            }
            Action::SetAddress(address) => return Ok(Some(address)),
            Action::Cfa(rule) => row.cfa = Some(rule),
            Action::CfaRegister(new) => {
                let blank = CfaRule::Register { register: new, offset: 0, space: None };
                let CfaRule::Register { register, .. } = row.cfa.get_or_insert(blank) else {
                    return Err(Problem::Malformed(
                        "DW_CFA_def_cfa_register follows an expression",
                    ));
                };
                *register = new;
            }
            Action::CfaOffset(new) => {
                let Some(CfaRule::Register { offset, .. }) = &mut row.cfa else {
                    return Err(Problem::Malformed("DW_CFA_def_cfa_offset without a CFA register"));
                };
                *offset = new;
            }
            Action::Set(..) if row.registers.len() == MAX_COLUMNS => {
                return Err(Problem::Limit("the number of registers with rules", MAX_COLUMNS));
            }
            Action::Set(register, rule) => row.set(register, Some(rule)),
            Action::Restore(register) => row.set(register, self.initial.rule(register)),
            Action::RememberState if self.remembered.len() == MAX_REMEMBERED_STATES => {
                return Err(Problem::Limit("DW_CFA_remember_state", MAX_REMEMBERED_STATES));
            }
            Action::RememberState => self.remembered.push(row.clone()),
            Action::RestoreState => {
                let unmatched = Problem::Malformed("DW_CFA_restore_state with nothing remembered");
                *row = Row { start: row.start, ..self.remembered.pop().ok_or(unmatched)? };
            }
        }
        Ok(None)
    }
}
