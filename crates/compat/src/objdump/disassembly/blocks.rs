//! Cuts sections into blocks, one for each address that has symbols, and walks through blocks.

use std::ops::Range;

use gcnkit_isa::{Instruction, Isa};
use gcnkit_object::{STT_AMDGPU_HSA_KERNEL, descriptor, elf};

use super::labels::Label;
use crate::objdump::headers::Listed;
use crate::objdump::options::Options;
use crate::objdump::relocations::Named;

/// The size of the header that a kernel of code object version 2 starts with.
const V2_HEADER_SIZE: usize = 256;
/// Fewer zeros than this are listed as instructions.
const MIN_SKIPPED_ZEROS: usize = 8;

/// A section that is being listed.
pub struct Code<'a> {
    pub section: &'a Listed<'a>,
    pub data: &'a [u8],
    /// Those to show between instructions, with their offsets in the section, in order.
    pub relocations: Vec<(usize, Named<'a>)>,
}

impl Code<'_> {
    pub fn address(&self, offset: usize) -> u64 {
        self.section.header.address.wrapping_add(offset as u64)
    }
}

/// What a block opens with, before any instructions.
#[derive(Clone, Copy)]
pub enum Opening<'a> {
    Nothing,
    /// The section has no bytes.
    Absent,
    /// All of it is a variable among code.
    Data,
    Descriptor(&'a Label<'a>),
    OldKernelHeader(&'a Label<'a>),
}

pub struct Block<'a> {
    pub code: &'a Code<'a>,
    pub opens_section: bool,
    /// The symbols to show.
    pub labels: Vec<&'a Label<'a>>,
    pub opening: Opening<'a>,
    /// The offsets of its symbols and of its end.
    pub extent: Range<usize>,
    /// The offset at which listing starts.
    pub first: usize,
}

impl Block<'_> {
    /// The offsets that are left for instructions.
    pub fn instructions(&self) -> Range<usize> {
        let skipped = match self.opening {
            Opening::Nothing => 0,
            Opening::Absent | Opening::Data => self.extent.len(),
            Opening::Descriptor(_) => descriptor::SIZE,
            Opening::OldKernelHeader(_) => V2_HEADER_SIZE,
        };
        self.first.max(self.extent.start.saturating_add(skipped)).min(self.extent.end)
            ..self.extent.end
    }
}

/// Appends the blocks of a section.
pub fn cut<'a>(
    code: &'a Code<'a>,
    labels: &'a [Label<'a>],
    options: &Options,
    blocks: &mut Vec<Block<'a>>,
) {
    let (header, first_block) = (&code.section.header, blocks.len());
    let size = if header.kind == elf::SHT_NOBITS { header.size } else { code.data.len() as u64 };
    let limit = header.address.saturating_add(size).min(options.stop_address);
    let offset = |address: u64| address.saturating_sub(header.address) as usize;
    let mut groups = labels.chunk_by(|a, b| a.address == b.address).peekable();
    while let Some(here) = groups.next() {
        let (start, end) =
            (here[0].address, groups.peek().map_or(limit, |n| n[0].address.min(limit)));
        let mut shown: Vec<_> = here.iter().collect();
        if !options.symbols_to_disassemble.is_empty() {
            shown.retain(|label| super::wanted(&label.name, options).is_some());
        }
        let Some(&main) = shown
            .iter()
            .rfind(|label| options.disassemble_all || !label.is_data())
            .or(shown.last())
        else {
            continue;
        };
        if start < header.address || end <= start.max(options.start_address) {
            continue;
        }
        if options.symbols_to_disassemble.is_empty() && !options.show_all_symbols {
            shown = vec![main];
        }
        let is_variable =
            main.is_data() && header.has(elf::SHF_EXECINSTR) && !options.disassemble_all;
        let opening = match here.iter().find_map(special_opening) {
            _ if header.kind == elf::SHT_NOBITS => Opening::Absent,
            Some(opening) => opening,
            None if is_variable => Opening::Data,
            None => Opening::Nothing,
        };
        blocks.push(Block {
            code,
            opens_section: blocks.len() == first_block,
            labels: shown,
            opening,
            extent: offset(start)..offset(end),
            first: offset(start.max(options.start_address)),
        });
    }
}

fn special_opening<'a>(label: &'a Label<'a>) -> Option<Opening<'a>> {
    match label.kind {
        STT_AMDGPU_HSA_KERNEL => Some(Opening::OldKernelHeader(label)),
        elf::STT_OBJECT if label.name.ends_with(b".kd") => Some(Opening::Descriptor(label)),
        _ => None,
    }
}

/// Walks through a block.
pub struct Cursor<'a> {
    pub offset: usize,
    end: usize,
    data: &'a [u8],
    /// Those at or after `offset`.
    relocations: &'a [(usize, Named<'a>)],
    isa: Isa,
    skips_zeros: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(block: &Block<'a>, offset: usize, isa: Isa, options: &Options) -> Self {
        let Code { data, relocations, .. } = block.code;
        let relocations = &relocations[relocations.partition_point(|entry| entry.0 < offset)..];
        let skips_zeros = !options.disassemble_zeroes;
        Self { offset, end: block.extent.end, data, relocations, isa, skips_zeros }
    }

    /// Skips a run of zeros, if one starts here. It ends at a relocation, so that that is shown.
    #[inline]
    pub fn skip_zeros(&mut self) -> bool {
        let rest = &self.data[self.offset..];
        if !(rest.starts_with(&[0; MIN_SKIPPED_ZEROS]) && self.skips_zeros) {
            return false;
        }
        let end = self.relocations.first().map_or(self.end, |entry| entry.0.min(self.end));
        let count = rest[..end - self.offset].iter().take_while(|&&byte| byte == 0).count();
        self.offset += if count < MIN_SKIPPED_ZEROS { 0 } else { count & !3 };
        count >= MIN_SKIPPED_ZEROS
    }

    /// The instruction here. The last one of a block may reach into the next.
    #[inline(always)]
    pub fn decode(&self) -> Option<Instruction> {
        self.isa.decode(&self.data[self.offset..])
    }

    /// Moves past what was decoded or, if that is nothing, past up to four bytes. Gives those bytes
    /// and their relocations.
    #[inline]
    pub fn pass(&mut self, decoded: &Option<Instruction>) -> (&'a [u8], &'a [(usize, Named<'a>)]) {
        let rest = &self.data[self.offset..];
        let size = decoded.as_ref().map_or(rest.len().min(4), Instruction::size);
        self.offset += size;
        let count = self.relocations.iter().take_while(|entry| entry.0 < self.offset).count();
        (&rest[..size], self.relocations.split_off(..count).unwrap_or_default())
    }
}
