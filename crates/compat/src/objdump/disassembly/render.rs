//! The text of a listing.

use std::ops::Range;

use gcnkit_disasm::descriptor::{Descriptor, Setting, write_listing};
use gcnkit_disasm::{Location, SourceLines, write_name};
use gcnkit_isa::{Instruction, Isa};
use gcnkit_object::descriptor;
use gcnkit_output::Text;
use gcnkit_target::Processor;

use super::blocks::{Block, Code, Cursor, Opening};
use super::labels::{Label, Labels, branch_target};
use crate::objdump::options::Options;
use crate::objdump::relocations::Named;
use crate::readelf::{printable, write_relocation_type};

/// The width of an instruction's text, with its tab, before its address and bytes.
const TEXT_WIDTH: usize = 60;

/// What is the same for the whole of a file's listing.
pub struct Renderer<'a, 's> {
    pub options: &'a Options,
    pub isa: Isa,
    pub processor: &'static Processor,
    pub setting: Setting,
    pub labels: &'a Labels<'a>,
    pub source: Option<&'a SourceLines<'s>>,
}

/// Part of a listing.
///
/// Source comments say what changed since the instruction before, which for the first one is in
/// another part. So those are left out, to be filled in when the parts are joined.
#[derive(Default)]
pub struct Part<'a> {
    pub text: Vec<u8>,
    /// The location of the first instruction, and where in `text` its comments belong.
    pub first: Option<(usize, Location<'a>)>,
    pub last: Location<'a>,
    /// The last symbol that a branch was described by, and its name as shown.
    target: (Option<&'a Label<'a>>, Vec<u8>),
}

impl<'a> Part<'a> {
    /// Notes the location of the next instruction, which may be the first of a block.
    #[inline]
    fn locate(&mut self, source: &'a SourceLines, section: usize, address: u64, is_first: bool) {
        if !is_first {
            source.advance(&mut self.last, section, address, &mut self.text);
        } else if self.first.is_some() {
            source.change(&mut self.last, source.locate(section, address), &mut self.text);
        } else {
            self.last = source.locate(section, address);
            self.first = Some((self.text.len(), self.last));
        }
    }
}

impl<'a> Renderer<'a, '_> {
    /// Lists the instructions of `block` that start in `offsets`, and what it opens with if they
    /// are its first.
    pub fn render(&self, block: &Block<'a>, offsets: Range<usize>, part: &mut Part<'a>) {
        if offsets.start == block.instructions().start {
            self.open(block, &mut part.text);
        }
        let (code, mut is_first) = (block.code, true);
        let mut cursor = Cursor::new(block, offsets.start, self.isa, self.options);
        while cursor.offset < offsets.end {
            let address = code.address(cursor.offset);
            if cursor.skip_zeros() {
                part.text.text("\t\t...\n");
                continue;
            }
            if let Some(source) = self.source {
                part.locate(
                    source,
                    code.section.header.index,
                    address,
                    std::mem::take(&mut is_first),
                );
            }
            let decoded = cursor.decode();
            let (bytes, relocations) = cursor.pass(&decoded);
            match &decoded {
                Some(instruction) => self.instruction(code, address, instruction, part),
                None => unknown(address, bytes, &mut part.text),
            }
            for (offset, relocation) in relocations {
                self.relocation(code.address(*offset), relocation, &mut part.text);
            }
        }
    }

    fn open(&self, block: &Block, out: &mut Vec<u8>) {
        let code = block.code;
        if block.opens_section {
            out.text("\nDisassembly of section ").text(&code.section.name).text(":\n");
        }
        out.push(b'\n');
        for label in &block.labels {
            if !self.options.no_leading_address {
                out.hex(label.address, 16).push(b' ');
            }
            write_name(out.text("<"), &label.name, self.options.demangle);
            out.text(">:\n");
        }
        let bytes = || &code.data[block.extent.start..block.instructions().start];
        match block.opening {
            Opening::Nothing => {}
            Opening::Absent => _ = out.text("...\n"),
            Opening::Data => variable(code, block.first..block.extent.end, out),
            Opening::Descriptor(label) => self.descriptor(label, bytes(), out),
            Opening::OldKernelHeader(label) => {
                self.undecoded(label, "code object v2 is not supported", bytes(), out);
            }
        }
    }

    fn descriptor(&self, label: &Label, bytes: &[u8], out: &mut Vec<u8>) {
        let whole =
            bytes.first_chunk().filter(|_| label.address.is_multiple_of(descriptor::SIZE as u64));
        let Some(whole) = whole else {
            return self.undecoded(label, "kernel descriptor must be 64-byte aligned", bytes, out);
        };
        let kernel = &label.name[..label.name.len() - ".kd".len()];
        let descriptor = Descriptor { bytes: whole, processor: self.processor };
        if let Err(error) = write_listing(out, kernel, descriptor, self.setting) {
            self.undecoded(label, &error.to_string(), whole, out);
        }
    }

    #[inline]
    fn instruction(
        &self,
        code: &Code,
        address: u64,
        instruction: &Instruction,
        part: &mut Part<'a>,
    ) {
        let start = part.text.len();
        part.text.push(b'\t');
        match branch_target(instruction, address) {
            Some(target) => self.branch(code, address, instruction, target, part),
            None => {
                instruction.print(&mut part.text);
                encoding(start, address, instruction.bytes(), &mut part.text);
            }
        }
        part.text.push(b'\n');
    }

    fn branch(
        &self,
        code: &Code,
        address: u64,
        instruction: &Instruction,
        target: u64,
        part: &mut Part<'a>,
    ) {
        let (section, out) = (code.section.header.index, &mut part.text);
        let start = out.len() - 1;
        let operand = self.labels.plain_label(section, target);
        match operand {
            Some(label) => {
                instruction.print_symbolic(out, &mut |out| write_operand(out, &label.name))
            }
            None => instruction.print(out),
        }
        encoding(start, address, instruction.bytes(), out);
        let is_described = operand.is_none() && !instruction.mnemonic().starts_with("s_call");
        let Some(base) = self.labels.preceding(section, target).filter(|_| is_described) else {
            return;
        };
        let (known, name) = &mut part.target;
        if !known.replace(base).is_some_and(|known| std::ptr::eq(known, base)) {
            name.clear();
            write_name(name, &base.name, self.options.demangle);
        }
        out.text(" <").text(name);
        if target != base.address {
            out.text("+0x").hex(target - base.address, 0);
        }
        out.push(b'>');
    }

    fn undecoded(&self, label: &Label, cause: &str, bytes: &[u8], out: &mut Vec<u8>) {
        write_name(out.text("; error decoding "), &label.name, self.options.demangle);
        out.text(": ").text(cause).text("\n; decoding failed region as bytes\n");
        bytes
            .iter()
            .for_each(|&byte| out.text("\t.byte\t 0x").upper_hex(byte.into(), 0).push(b'\n'));
    }

    fn relocation(&self, address: u64, relocation: &Named, out: &mut Vec<u8>) {
        out.text("\t\t");
        if !self.options.no_leading_address {
            out.hex(address, 16).text(":  ");
        }
        write_relocation_type(out, &relocation.entry).push(b'\t');
        relocation.write_value(out, self.options.demangle);
    }
}

/// A symbol as an operand, in quotes if an assembler would need them.
fn write_operand(out: &mut Vec<u8>, name: &[u8]) {
    let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(byte));
    let quote = if is_plain { "" } else { "\"" };
    out.text(quote).text(name).text(quote);
}

/// Pads the line that begins at `start`, and appends the address and the words of `bytes`.
#[inline(always)]
fn encoding(start: usize, address: u64, bytes: &[u8], out: &mut Vec<u8>) {
    // A copy of fixed size that is then cut back is a few moves, where `resize` is a call.
    let column = out.len().max(start + TEXT_WIDTH);
    out.text([b' '; TEXT_WIDTH]).truncate(column);
    out.text("// ").upper_hex(address, 12).push(b':');
    for &word in bytes.as_chunks().0 {
        out.text(" ").upper_hex(u32::from_le_bytes(word).into(), 8);
    }
}

fn unknown(address: u64, bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    if let Some(&word) = bytes.first_chunk() {
        out.text("\t.long 0x").hex(u32::from_le_bytes(word).into(), 8);
        encoding(start, address, bytes, out);
    } else {
        for (index, &byte) in bytes.iter().enumerate() {
            out.text(if index == 0 { "\t.byte 0x" } else { ", 0x" }).hex(byte.into(), 2);
        }
        encoding(start, address, bytes, out);
        bytes.iter().for_each(|&byte| _ = out.text(" ").upper_hex(byte.into(), 2));
    }
    out.push(b'\n');
}

/// A variable that lies among code, as bytes and characters.
fn variable(code: &Code, offsets: Range<usize>, out: &mut Vec<u8>) {
    for (offset, row) in offsets.clone().step_by(8).zip(code.data[offsets].chunks(8)) {
        out.format(format_args!("{:8x}:", code.address(offset)));
        row.iter().for_each(|&byte| _ = out.text(" ").hex(byte.into(), 2));
        printable(out.spaces(3 * (8 - row.len()) + 9), row).push(b'\n');
    }
}
