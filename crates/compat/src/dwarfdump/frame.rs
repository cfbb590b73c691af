//! `.debug_frame` and `.eh_frame`: entries, their instructions and their unwind tables.

use super::Part;
use super::options::Options;
use super::printer::{DumpText, Plan, Printer};
use gcnkit_debuginfo::cfi::{
    Action, CfaRule, Cie, Entry, Fde, FrameTable, Instruction, Instructions, Row, Rule,
};
use gcnkit_debuginfo::constants::frame_instruction_name;
use gcnkit_debuginfo::{Contribution, Result, SectionId, Sections};
use gcnkit_output::Text;

/// Few, since one FDE with hundreds of columns makes much text.
const ENTRIES_PER_JOB: usize = 16;

pub fn plan<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let is_eh = part.id == SectionId::EhFrame;
    let is_wanted = move |entry: &Result<Entry>| match (part.offset, entry) {
        (Some(offset), Ok(Entry::Cie(Cie { extent, .. }) | Entry::Fde(Fde { extent, .. }))) => {
            extent.offset == offset
        }
        (offset, _) => offset.is_none(),
    };
    if part.offset.is_none() {
        plan.text("\n");
    }
    let entries = FrameTable::new(part.section()?).entries().filter(is_wanted);
    plan.each(entries, ENTRIES_PER_JOB, move |printer, entry| {
        let printed = match entry? {
            Entry::Terminator(offset) => {
                printer.out.hex(offset, 8).text(" ZERO terminator\n");
                return Ok(());
            }
            Entry::Cie(cie) => printer.cie(&cie, is_eh),
            Entry::Fde(fde) => printer.fde(&fde, is_eh),
        };
        printer.out.text("\n");
        printed
    });
    Ok(())
}

/// Appends a line for each instruction and then a blank one, with registers as numbers. `start`
/// is the address that advances count from.
pub(crate) fn write_frame_program(
    out: &mut Vec<u8>,
    sections: &Sections,
    instructions: Instructions,
    start: Option<u64>,
) -> Result<()> {
    let options = Options::default();
    let mut printer = Printer::new(&options, sections, std::mem::take(out));
    printer.style.numbers_registers = true;
    let printed = printer.instructions(instructions, start);
    *out = printer.out;
    printed
}

impl Printer<'_> {
    fn frame_header(&mut self, extent: &Contribution, id: u64, is_eh: bool) -> &mut Vec<u8> {
        let digits = 2 * usize::from(extent.format.word_size());
        self.out.hex(extent.offset, 8).text(" ").hex(extent.length, digits);
        self.out.text(" ").hex(id, if is_eh { 8 } else { digits })
    }

    fn cie(&mut self, cie: &Cie, is_eh: bool) -> Result<()> {
        fn field<'o>(out: &'o mut Vec<u8>, name: &str) -> &'o mut Vec<u8> {
            out.text("\n  ").left(name, 23)
        }
        let id = if is_eh { 0 } else { u64::MAX >> (64 - 8 * cie.extent.format.word_size()) };
        let out = self.frame_header(&cie.extent, id, is_eh).text(" CIE");
        field(out, "Format:").format_name(cie.extent.format);
        field(out, "Version:").decimal(cie.version);
        field(out, "Augmentation:").text("\"").text(cie.augmentation).text("\"");
        if cie.version >= 4 {
            field(out, "Address size:").decimal(cie.address_size);
            field(out, "Segment desc size:").decimal(cie.segment_size);
        }
        field(out, "Code alignment factor:").decimal(cie.code_alignment);
        field(out, "Data alignment factor:").decimal(cie.data_alignment);
        field(out, "Return address column:").decimal(cie.return_column.0);
        if let Some(address) = cie.personality {
            out.text("\n  Personality Address: ").hex(address, 16);
        }
        if !cie.augmentation_data.is_empty() {
            out.text("\n  Augmentation data:    ");
            cie.augmentation_data
                .iter()
                .for_each(|&byte| _ = out.text(" ").upper_hex(byte.into(), 2));
        }
        out.text("\n\n");
        self.instructions(cie.instructions(), None)?;
        let row = cie.initial_row()?;
        if !row.is_empty() {
            self.out.text("  ");
            self.row(&row);
        }
        Ok(())
    }

    fn fde(&mut self, fde: &Fde, is_eh: bool) -> Result<()> {
        let out = self.frame_header(&fde.extent, fde.cie_pointer, is_eh);
        out.text(" FDE cie=").hex(fde.cie.extent.offset, 8);
        out.text(" pc=").hex(fde.start.value, 8).text("...").hex(fde.end(), 8);
        out.text("\n  Format:       ").format_name(fde.extent.format).text("\n");
        if let Some(address) = fde.lsda {
            out.text("  LSDA Address: ").hex(address, 16).text("\n");
        }
        self.instructions(fde.instructions(), Some(fde.start.value))?;
        let mut rows = fde.rows()?;
        while let Some(row) = rows.next_row()? {
            self.out.text("  ").prefixed(row.start, 1).text(": ");
            self.row(row);
        }
        Ok(())
    }

    fn instructions(&mut self, instructions: Instructions, mut address: Option<u64>) -> Result<()> {
        for instruction in instructions {
            let instruction = instruction?;
            let name = frame_instruction_name(instruction.opcode);
            self.out.text("  ").constant(name, "CFA", instruction.opcode.0.into()).text(":");
            self.instruction_operands(instruction, &mut address);
            self.out.text("\n");
        }
        self.out.text("\n");
        Ok(())
    }

    fn instruction_operands(&mut self, instruction: Instruction, address: &mut Option<u64>) {
        // Offsets that are stored unfactored get a plus sign.
        let is_factored =
            frame_instruction_name(instruction.opcode).is_some_and(|name| name.ends_with("_sf"));
        let cfa_offset = |out: &mut Vec<u8>, offset| {
            _ = if is_factored { out.decimal(offset) } else { out.signed(offset) }
        };
        if !matches!(instruction.action, Action::Nop | Action::RememberState | Action::RestoreState)
        {
            self.out.text(" ");
        }
        match instruction.action {
            Action::Nop | Action::RememberState | Action::RestoreState => {}
            Action::Advance(delta) => {
                self.out.decimal(delta as i64);
                if let Some(address) = address {
                    *address = address.wrapping_add(delta);
                    self.out.text(" to ").prefixed(*address, 1);
                }
            }
            Action::SetAddress(new) => _ = self.out.hex(*address.insert(new), 1),
            Action::ArgumentsSize(size) => _ = self.out.signed(size as i64),
            Action::CfaOffset(offset) => cfa_offset(&mut self.out, offset),
            Action::CfaRegister(register) | Action::Restore(register) => self.register(register),
            Action::Cfa(CfaRule::Expression(expression)) => self.expression(expression, None),
            Action::Cfa(CfaRule::Register { register, offset, space }) => {
                self.register(register);
                cfa_offset(self.out.text(" "), offset);
                self.address_space(space);
            }
            Action::Set(register, rule) => {
                self.register(register);
                self.out.spaces((!matches!(rule, Rule::Undefined | Rule::SameValue)).into());
                match rule {
                    Rule::Undefined | Rule::SameValue => {}
                    Rule::Offset(offset) | Rule::ValueOffset(offset) => {
                        _ = self.out.decimal(offset)
                    }
                    Rule::Register(other) => self.register(other),
                    Rule::Expression(expression) | Rule::ValueExpression(expression) => {
                        self.expression(expression, None)
                    }
                }
            }
        }
    }

    fn address_space(&mut self, space: Option<u64>) {
        if let Some(space) = space {
            self.out.text(" in addrspace").decimal(space);
        }
    }

    fn row(&mut self, row: &Row) {
        self.out.text("CFA=");
        match row.cfa {
            None => _ = self.out.text("unspecified"),
            Some(CfaRule::Expression(expression)) => self.expression(expression, None),
            Some(CfaRule::Register { register, offset, space }) => {
                self.register(register);
                if offset != 0 || space.is_some() {
                    self.out.signed(offset);
                }
                self.address_space(space);
            }
        }
        for (index, &(register, rule)) in row.registers.iter().enumerate() {
            self.out.text(if index == 0 { ": " } else { ", " });
            self.register(register);
            self.rule(rule);
        }
        self.out.text("\n");
    }

    fn rule(&mut self, rule: Rule) {
        let is_place = matches!(rule, Rule::Offset(_) | Rule::Expression(_));
        self.out.text(if is_place { "=[" } else { "=" });
        match rule {
            Rule::Undefined => _ = self.out.text("undefined"),
            Rule::SameValue => _ = self.out.text("same"),
            Rule::Offset(0) | Rule::ValueOffset(0) => _ = self.out.text("CFA"),
            Rule::Offset(offset) | Rule::ValueOffset(offset) => {
                _ = self.out.text("CFA").signed(offset)
            }
            Rule::Register(other) => self.register(other),
            Rule::Expression(expression) | Rule::ValueExpression(expression) => {
                self.expression(expression, None)
            }
        }
        if is_place {
            self.out.text("]");
        }
    }
}
