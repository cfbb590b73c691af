//! The symbol table, sorted for lookups.

use std::sync::OnceLock;

use gcnkit_object::{CodeObject, STT_AMDGPU_HSA_KERNEL, elf};

use crate::intervals::key;
use crate::{Address, Symbol};

pub(crate) struct SymbolIndex<'a> {
    /// By address, then by size, so that the last at an address is the largest.
    pub all: Vec<Symbol<'a>>,
    by_name: OnceLock<Vec<usize>>,
}

impl<'a> SymbolIndex<'a> {
    pub fn new(mut all: Vec<Symbol<'a>>) -> Self {
        all.sort_by_key(|symbol| (key(symbol.address.section, symbol.address.value), symbol.size));
        Self { all, by_name: OnceLock::new() }
    }

    pub fn of_code_object(object: &CodeObject<'a>) -> Self {
        let loaded: Vec<bool> =
            object.sections().map(|section| section.has(elf::SHF_ALLOC)).collect();
        let (mut all, mut file) = (Vec::new(), None);
        for symbol in object.symbols().unwrap_or_default().iter() {
            match (symbol.kind, symbol.section) {
                (elf::STT_FILE, _) => file = Some(symbol.name).filter(|name| !name.is_empty()),
                (
                    elf::STT_NOTYPE | elf::STT_OBJECT | elf::STT_FUNC | STT_AMDGPU_HSA_KERNEL,
                    Some(section),
                ) if loaded.get(section) != Some(&false) => {
                    let section = object.is_relocatable().then_some(section as u32);
                    all.push(Symbol {
                        name: symbol.name,
                        address: Address { value: symbol.value, section },
                        size: symbol.size,
                        file: file.filter(|_| symbol.binding == elf::STB_LOCAL),
                    });
                }
                _ => {}
            }
        }
        Self::new(all)
    }

    pub fn covering(&self, address: Address) -> Option<&Symbol<'a>> {
        let wanted = key(address.section, address.value);
        let after = self
            .all
            .partition_point(|symbol| key(symbol.address.section, symbol.address.value) <= wanted);
        self.all[..after].last().filter(|symbol| {
            symbol.address.section == address.section
                && (symbol.size == 0 || address.value - symbol.address.value < symbol.size)
        })
    }

    pub fn named(&self, name: &[u8]) -> impl Iterator<Item = &Symbol<'a>> + use<'_, 'a> {
        let order = self.by_name.get_or_init(|| {
            let mut order: Vec<usize> = (0..self.all.len()).collect();
            order.sort_by_key(|&index| self.all[index].name);
            order
        });
        let start = order.partition_point(|&index| self.all[index].name < name);
        let end = order.partition_point(|&index| self.all[index].name <= name);
        order[start..end].iter().map(|&index| &self.all[index])
    }
}
