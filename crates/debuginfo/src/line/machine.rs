//! The state machine that turns a line program into rows.

use crate::{Problem, Reader, Result};
use gimli::{DwLne, DwLns};

/// The fields of a line program's header that give its instructions their meaning.
#[derive(Debug, Clone, Copy)]
pub struct Machine<'a> {
    /// The unit of address advances.
    pub minimum_instruction_length: u8,
    /// The operations in a VLIW instruction.
    pub operations_per_instruction: u8,
    /// Whether rows start as statements.
    pub default_is_statement: u8,
    /// The least line advance of a special opcode.
    pub line_base: i8,
    /// The number of line advances that special opcodes have.
    pub line_range: u8,
    /// The first special opcode.
    pub opcode_base: u8,
    /// The number of operands of each standard opcode, from 1 on.
    pub operand_counts: &'a [u8],
}

impl<'a> Machine<'a> {
    pub(super) fn read(header: &mut Reader<'a>, version: u16) -> Result<Self> {
        let machine = Self {
            minimum_instruction_length: header.u8()?,
            operations_per_instruction: if version >= 4 { header.u8()? } else { 1 },
            default_is_statement: header.u8()?,
            line_base: header.u8()? as i8,
            line_range: header.u8()?,
            opcode_base: header.u8()?,
            operand_counts: &[],
        };
        let operand_counts = header.bytes(machine.opcode_base.saturating_sub(1).into())?;
        Ok(Self { operand_counts, ..machine })
    }

    fn first_row(&self) -> LineRow {
        LineRow {
            file: 1,
            line: 1,
            is_statement: self.default_is_statement != 0,
            ..LineRow::default()
        }
    }
}

/// One row of a line table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LineRow {
    /// The first address that it covers.
    pub address: u64,
    /// The index of the file.
    pub file: u64,
    /// The line, from 1; 0 if the code has none.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
    /// Tells blocks with the same position apart.
    pub discriminator: u32,
    /// The instruction set.
    pub isa: u8,
    /// The operation within a VLIW instruction.
    pub operation: u8,
    /// Whether it is a good place for a breakpoint.
    pub is_statement: bool,
    /// Whether a basic block starts here.
    pub starts_block: bool,
    /// Whether a function's prologue ends here.
    pub ends_prologue: bool,
    /// Whether a function's epilogue starts here.
    pub starts_epilogue: bool,
    /// Whether the address is the one after the last of a sequence.
    pub ends_sequence: bool,
}

/// What one instruction of a line program did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineAction<'a> {
    /// A standard opcode set a flag or made a row.
    Plain,
    /// A standard opcode gave the line, file, column or instruction set this value.
    Set(u64),
    /// A standard or special opcode moved on.
    Advance {
        /// By how many bytes.
        bytes: u64,
        /// By how many operations of an instruction.
        operations: i16,
        /// By how many lines.
        lines: i32,
    },
    /// A standard opcode that we don't know had these LEB128 operands.
    Unknown(&'a [u8]),
    /// An extended opcode, with its operand if it has one.
    Extended(DwLne, Option<u64>),
    /// `DW_LNE_define_file` gave this name, directory, time and size.
    DefineFile(&'a [u8], [u64; 3]),
    /// An extended opcode that we don't know had this length.
    UnknownExtended(DwLne, u64),
}

/// One instruction of a line program, and its effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Step<'a> {
    /// Where it starts in the section.
    pub offset: u64,
    /// Its first byte.
    pub opcode: u8,
    /// What it did.
    pub action: LineAction<'a>,
    /// The row that it made.
    pub row: Option<LineRow>,
}

/// The steps of a line program. The first error is the last item.
#[derive(Debug, Clone)]
pub struct Steps<'a> {
    machine: Machine<'a>,
    reader: Reader<'a>,
    state: LineRow,
}

impl<'a> Iterator for Steps<'a> {
    type Item = Result<Step<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.reader.is_empty()).then(|| self.step().inspect_err(|_| self.reader.finish()))
    }
}

impl<'a> Steps<'a> {
    pub(super) fn new(machine: Machine<'a>, reader: Reader<'a>) -> Self {
        Self { machine, reader, state: machine.first_row() }
    }

    #[inline]
    fn step(&mut self) -> Result<Step<'a>> {
        let offset = self.reader.offset();
        let opcode = self.reader.u8()?;
        let (action, makes_row) = if opcode == 0 {
            (self.extended()?, self.state.ends_sequence)
        } else if opcode >= self.machine.opcode_base {
            let (operations, lines) = self.split_special(opcode)?;
            (self.advance(operations, lines), true)
        } else {
            (self.standard(DwLns(opcode))?, DwLns(opcode) == gimli::DW_LNS_copy)
        };
        Ok(Step { offset, opcode, action, row: makes_row.then(|| self.take_row()) })
    }

    fn take_row(&mut self) -> LineRow {
        let row = self.state;
        self.state = if row.ends_sequence {
            self.machine.first_row()
        } else {
            LineRow {
                discriminator: 0,
                starts_block: false,
                ends_prologue: false,
                starts_epilogue: false,
                ..row
            }
        };
        row
    }

    fn split_special(&self, opcode: u8) -> Result<(u64, i32)> {
        let Machine { opcode_base, line_range, line_base, .. } = self.machine;
        if line_range == 0 {
            return Err(self.reader.error(Problem::Invalid("line range", 0)));
        }
        let number = opcode - opcode_base;
        Ok(((number / line_range).into(), i32::from(line_base) + i32::from(number % line_range)))
    }

    fn advance(&mut self, operations: u64, lines: i32) -> LineAction<'a> {
        let state = &mut self.state;
        let total = operations.wrapping_add(state.operation.into());
        let (instructions, operation) = match u64::from(self.machine.operations_per_instruction) {
            0 | 1 => (total, 0),
            width => (total / width, (total % width) as u8),
        };
        let bytes = instructions.wrapping_mul(self.machine.minimum_instruction_length.into());
        let operations = i16::from(operation) - i16::from(state.operation);
        state.address = state.address.wrapping_add(bytes);
        state.line = state.line.wrapping_add_signed(lines);
        state.operation = operation;
        LineAction::Advance { bytes, operations, lines }
    }

    fn standard(&mut self, opcode: DwLns) -> Result<LineAction<'a>> {
        let (state, reader) = (&mut self.state, &mut self.reader);
        match opcode {
            gimli::DW_LNS_copy => {}
            gimli::DW_LNS_negate_stmt => state.is_statement ^= true,
            gimli::DW_LNS_set_basic_block => state.starts_block = true,
            gimli::DW_LNS_set_prologue_end => state.ends_prologue = true,
            gimli::DW_LNS_set_epilogue_begin => state.starts_epilogue = true,
            gimli::DW_LNS_advance_line => {
                state.line = state.line.wrapping_add(reader.sleb()? as u32);
                return Ok(LineAction::Set(state.line.into()));
            }
            gimli::DW_LNS_set_file | gimli::DW_LNS_set_column | gimli::DW_LNS_set_isa => {
                let value = reader.uleb()?;
                match opcode {
                    gimli::DW_LNS_set_file => state.file = value,
                    gimli::DW_LNS_set_column => state.column = value as u32,
                    _ => state.isa = value as u8,
                }
                return Ok(LineAction::Set(value));
            }
            gimli::DW_LNS_advance_pc => return reader.uleb().map(|count| self.advance(count, 0)),
            gimli::DW_LNS_const_add_pc => {
                return self.split_special(u8::MAX).map(|(count, _)| self.advance(count, 0));
            }
            gimli::DW_LNS_fixed_advance_pc => {
                let bytes = reader.u16()?.into();
                (state.address, state.operation) = (state.address.wrapping_add(bytes), 0);
                return Ok(LineAction::Advance { bytes, operations: 0, lines: 0 });
            }
            DwLns(number) => {
                let mut start = *reader;
                for _ in 0..self.machine.operand_counts[usize::from(number) - 1] {
                    reader.uleb()?;
                }
                return start.bytes(reader.offset() - start.offset()).map(LineAction::Unknown);
            }
        }
        Ok(LineAction::Plain)
    }

    fn extended(&mut self) -> Result<LineAction<'a>> {
        let length = self.reader.uleb()?;
        let mut operands = self.reader.take(length)?;
        let (opcode, state) = (DwLne(operands.u8()?), &mut self.state);
        let value = match opcode {
            gimli::DW_LNE_end_sequence => {
                state.ends_sequence = true;
                None
            }
            gimli::DW_LNE_set_address => {
                let size = (length - 1).try_into().unwrap_or(u8::MAX);
                (state.address, state.operation) = (operands.unsigned(size)?, 0);
                Some(state.address)
            }
            gimli::DW_LNE_set_discriminator => {
                state.discriminator = operands.uleb()? as u32;
                Some(state.discriminator.into())
            }
            gimli::DW_LNE_define_file => {
                let name = operands.string()?;
                let numbers = [operands.uleb()?, operands.uleb()?, operands.uleb()?];
                return Ok(LineAction::DefineFile(name, numbers));
            }
            _ => return Ok(LineAction::UnknownExtended(opcode, length)),
        };
        Ok(LineAction::Extended(opcode, value))
    }
}
