//! The symbols that a listing is divided by and that branches are described with.

use std::borrow::Cow;

use gcnkit_isa::{Instruction, Isa};
use gcnkit_object::{SymbolTable, elf};

use crate::objdump::headers::Listed;
use crate::objdump::symbols;
use crate::readelf::File;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label<'a> {
    pub address: u64,
    pub name: Cow<'a, [u8]>,
    pub kind: elf::SymbolType,
}

impl Label<'_> {
    pub fn is_data(&self) -> bool {
        matches!(self.kind, elf::STT_OBJECT | elf::STT_COMMON)
    }
}

/// The symbols of `file`. As in LLVM, one with no section headers has none.
pub fn table<'a>(file: &File<'a>) -> SymbolTable<'a> {
    let table = file.or_warn(file.object.symbols()).filter(|_| !file.sections.is_empty());
    table.unwrap_or_default()
}

/// Where an instruction branches to. LLVM shows a fork's target as a plain number.
#[inline]
pub fn branch_target(instruction: &Instruction, address: u64) -> Option<u64> {
    instruction.branch_target(address).filter(|_| instruction.mnemonic() != "s_cbranch_i_fork")
}

/// Each list is in the order of addresses, then of names.
pub struct Labels<'a> {
    by_section: Vec<Vec<Label<'a>>>,
    absolute: Vec<Label<'a>>,
    /// The address and index of each section, in order; empty if sections have no addresses yet.
    section_starts: Vec<(u64, usize)>,
}

impl<'a> Labels<'a> {
    pub fn read(file: &File<'a>, sections: &[Listed]) -> Self {
        let mut by_section = vec![Vec::new(); sections.len()];
        let mut absolute = Vec::new();
        let table = table(file);
        for symbol in table.iter().filter(|s| !s.name.is_empty() && s.kind != elf::STT_SECTION) {
            let address = symbols::address(file, &symbol);
            let list =
                symbol.section.and_then(|index| by_section.get_mut(index)).unwrap_or(&mut absolute);
            list.push(Label { address, name: symbol.name.into(), kind: symbol.kind });
        }
        by_section.iter_mut().for_each(|labels| labels.sort_unstable());
        let placed = sections.iter().filter(|_| !file.object.is_relocatable());
        let mut section_starts: Vec<_> =
            placed.map(|s| (s.header.address, s.header.index)).collect();
        section_starts.sort_unstable();
        Self { by_section, absolute, section_starts }
    }

    pub fn of(&self, section: usize) -> &[Label<'a>] {
        &self.by_section[section]
    }

    /// Gives a section that doesn't start with a symbol its own name for one.
    pub fn name_start(&mut self, section: &Listed<'a>) {
        let (labels, address) =
            (&mut self.by_section[section.header.index], section.header.address);
        if labels.first().is_none_or(|first| first.address != address) {
            let is_code = section.header.has(elf::SHF_EXECINSTR);
            let kind = if is_code { elf::STT_FUNC } else { elf::STT_OBJECT };
            labels.push(Label { address, name: section.name.clone(), kind });
            labels.sort_unstable();
        }
    }

    /// Adds `L0`, `L1` and so on at the branch targets of a section that have no label.
    pub fn name_branch_targets(&mut self, section: &Listed, data: &[u8], isa: Isa) {
        let (index, mut targets, mut offset) = (section.header.index, Vec::new(), 0);
        while let Some(rest @ [_, ..]) = data.get(offset..) {
            let instruction = isa.decode(rest);
            let address = section.header.address.wrapping_add(offset as u64);
            targets
                .extend(instruction.and_then(|instruction| branch_target(&instruction, address)));
            offset += instruction.map_or(4, |instruction| instruction.size());
        }
        targets.retain(|&target| self.plain_label(index, target).is_none());
        targets.sort_unstable();
        targets.dedup();
        self.by_section[index].extend(targets.into_iter().zip(0..).map(|(address, number)| {
            Label { address, name: format!("L{number}").into_bytes().into(), kind: elf::STT_NOTYPE }
        }));
        self.by_section[index].sort_unstable();
    }

    /// The label with no type at `address`, which a branch there shows as its operand.
    #[inline]
    pub fn plain_label(&self, section: usize, address: u64) -> Option<&Label<'a>> {
        let labels = self.of(section);
        let from_here = &labels[labels.partition_point(|label| label.address < address)..];
        let mut here = from_here.iter().take_while(|label| label.address == address);
        here.find(|label| label.kind == elf::STT_NOTYPE)
    }

    /// The symbol that `address`, reached from `section`, is counted from.
    pub fn preceding(&self, section: usize, address: u64) -> Option<&Label<'a>> {
        let last_in = |index: usize| {
            let labels = self.of(index);
            labels[..labels.partition_point(|label| label.address <= address)].last()
        };
        let starts = &self.section_starts;
        let before = &starts[..starts.partition_point(|start| start.0 <= address)];
        let nearest =
            before.iter().rev().take_while(|start| Some(start.0) == before.last().map(|s| s.0));
        let found = match starts.is_empty() {
            true => last_in(section),
            false => nearest.filter_map(|start| last_in(start.1)).next(),
        };
        found.or_else(|| self.absolute.iter().filter(|label| label.address <= address).max())
    }
}
