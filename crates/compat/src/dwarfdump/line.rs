//! `.debug_line`: headers, rows, and in verbose text the instructions that make the rows.

use super::Part;
use super::printer::{DumpText, Plan, Printer};
use super::value::Context;
use gcnkit_debuginfo::line::{File, LineAction, LineProgram, LineRow, Step};
use gcnkit_debuginfo::{Reader, Result};
use gcnkit_output::Text;
use gimli::DwLns;

const STEPS_PER_JOB: usize = 8192;

/// The width of the offset that starts an instruction's line.
const VERBOSE_INDENT: usize = 12;

const COLUMNS: [&str; 2] = [
    "Address            Line   Column File   ISA Discriminator OpIndex Flags\n",
    "------------------ ------ ------ ------ --- ------------- ------- -------------\n",
];

pub fn plan<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    for program in LineProgram::all(part.dwarf, part.id)? {
        let Some(program) = plan.note(program) else { continue };
        if part.offset.is_some_and(|offset| offset != program.extent.offset) {
            continue;
        }
        let (steps, opcode_base) = (program.steps(), program.machine.opcode_base);
        let context =
            Context { dwarf: part.dwarf, unit: program.unit(), encoding: program.encoding };
        plan.add(move |printer| printer.line_header(&program, context));
        plan.each(steps, STEPS_PER_JOB, move |printer, step| {
            step.map(|step| printer.step(&step, opcode_base))
        });
        plan.text("\n");
    }
    Ok(())
}

fn field<'o>(out: &'o mut Vec<u8>, name: &str) -> &'o mut Vec<u8> {
    out.text("\n").right(name, 16).text(": ")
}

impl<'a> Printer<'a> {
    fn line_header(&mut self, program: &LineProgram<'a>, context: Context<'a>) -> Result<()> {
        line_parameters(&mut self.out, program);
        for (directory, index) in program.directories.iter().zip(program.first_index()..) {
            self.out.text("include_directories[").decimal_right(index, 3).text("] = ");
            self.value(directory, context)?;
            self.out.text("\n");
        }
        for (file, index) in program.files.iter().zip(program.first_index()..) {
            self.out.text("file_names[").decimal_right(index, 3).text("]:\n");
            self.file(program, file, context)?;
        }
        if !program.extent.body.is_empty() {
            let indent = if self.style.verbose { VERBOSE_INDENT } else { 0 };
            COLUMNS.iter().fold(self.out.text("\n"), |out, line| out.spaces(indent).text(line));
        }
        Ok(())
    }

    fn file(
        &mut self,
        program: &LineProgram<'a>,
        file: &File<'a>,
        context: Context<'a>,
    ) -> Result<()> {
        self.out.text("           name: ");
        self.value(&file.name, context)?;
        self.out.text("\n      dir_index: ").decimal(file.directory);
        if let Some(digest) = file.md5 {
            self.out.text("\n   md5_checksum: ").text(hex::encode(digest));
        }
        for (label, number) in
            [("\n       mod_time: ", file.time), ("\n         length: ", file.size)]
        {
            if let Some(number) = number {
                self.out.text(label).prefixed(number, 8);
            }
        }
        if let Some(source) = file.source.filter(|source| program.text(source) != Some(b"")) {
            self.out.text("\n         source: ");
            self.value(&source, context)?;
        }
        self.out.text("\n");
        Ok(())
    }

    fn step(&mut self, step: &Step, opcode_base: u8) {
        if self.style.verbose {
            self.out.prefixed(step.offset, 8).text(": ").hex(step.opcode.into(), 2).text(" ");
            instruction(&mut self.out, step, opcode_base).text("\n");
        }
        if let Some(row) = &step.row {
            line_row(self.out.spaces(if self.style.verbose { VERBOSE_INDENT } else { 0 }), row);
        }
    }
}

fn line_parameters(out: &mut Vec<u8>, program: &LineProgram) {
    let (gimli::Encoding { format, version, address_size }, machine) =
        (program.encoding, &program.machine);
    out.text("debug_line[").prefixed(program.extent.offset, 8).text("]\nLine table prologue:");
    field(out, "total_length").word(program.extent.length, format);
    field(out, "format").format_name(format);
    field(out, "version").decimal(version);
    if version >= 5 {
        field(out, "address_size").decimal(address_size);
        field(out, "seg_select_size").decimal(program.segment_size);
    }
    field(out, "prologue_length").word(program.header_length, format);
    field(out, "min_inst_length").decimal(machine.minimum_instruction_length);
    if version >= 4 {
        field(out, "max_ops_per_inst").decimal(machine.operations_per_instruction);
    }
    field(out, "default_is_stmt").decimal(machine.default_is_statement);
    field(out, "line_base").decimal(machine.line_base);
    field(out, "line_range").decimal(machine.line_range);
    field(out, "opcode_base").decimal(machine.opcode_base).text("\n");
    for (&count, opcode) in machine.operand_counts.iter().zip(1..=u8::MAX) {
        out.text("standard_opcode_lengths[").constant(
            DwLns(opcode).static_string(),
            "LNS",
            opcode.into(),
        );
        out.text("] = ").decimal(count).text("\n");
    }
}

fn instruction<'o>(out: &'o mut Vec<u8>, step: &Step, opcode_base: u8) -> &'o mut Vec<u8> {
    let standard = DwLns(step.opcode);
    let name = standard.static_string().unwrap_or_default();
    match step.action {
        LineAction::Plain => out.text(name),
        LineAction::Set(value) => out.text(name).text(" (").decimal(value).text(")"),
        LineAction::Advance { bytes, operations, lines } if step.opcode >= opcode_base => {
            out.text("address += ").decimal(bytes).text(",  line += ").decimal(lines);
            out.text(",  op-index += ").decimal(operations)
        }
        LineAction::Advance { bytes, operations, .. } => {
            out.text(name).text(" (addr += ");
            match standard {
                gimli::DW_LNS_fixed_advance_pc => {
                    return out.prefixed(bytes, 4).text(", op-index = 0)");
                }
                gimli::DW_LNS_const_add_pc => out.prefixed(bytes, 16),
                _ => out.decimal(bytes),
            };
            out.text(", op-index += ").decimal(operations).text(")")
        }
        LineAction::Unknown(operands) => {
            out.text("Unrecognized standard opcode");
            let mut reader = Reader::new("", operands);
            for (index, operand) in std::iter::from_fn(|| reader.uleb().ok()).enumerate() {
                out.text(if index == 0 { " (operands: " } else { ", " }).prefixed(operand, 16);
            }
            out.text(if operands.is_empty() { "" } else { ")" })
        }
        LineAction::Extended(opcode, operand) => {
            out.text(opcode.static_string().unwrap_or_default());
            match (opcode, operand) {
                (_, None) => out,
                (gimli::DW_LNE_set_address, Some(address)) => {
                    out.text(" (").prefixed(address, 16).text(")")
                }
                (_, Some(value)) => out.text(" (").decimal(value).text(")"),
            }
        }
        LineAction::DefineFile(name, [directory, time, size]) => out
            .text("DW_LNE_define_file (")
            .text(name)
            .format(format_args!(", dir={directory}, mod_time=({time:#018x}), length={size})")),
        LineAction::UnknownExtended(opcode, length) => out
            .text("Unrecognized extended op ")
            .sized(opcode.0.into(), 1)
            .text(" length ")
            .decimal(length),
    }
}

fn line_row(out: &mut Vec<u8>, row: &LineRow) {
    out.prefixed(row.address, 16);
    let numbers = [
        (row.line.into(), 6),
        (row.column.into(), 6),
        (row.file, 6),
        (row.isa.into(), 3),
        (row.discriminator.into(), 13),
        (row.operation.into(), 7),
    ];
    for (number, width) in numbers {
        out.text(" ").decimal_right(number, width);
    }
    out.text(" ");
    let flags = [
        (row.is_statement, " is_stmt"),
        (row.starts_block, " basic_block"),
        (row.ends_prologue, " prologue_end"),
        (row.starts_epilogue, " epilogue_begin"),
        (row.ends_sequence, " end_sequence"),
    ];
    for (_, name) in flags.into_iter().filter(|flag| flag.0) {
        out.text(name);
    }
    out.text("\n");
}
