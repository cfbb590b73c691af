//! Chooses the symbols that the object lists, and works out their entries.

use gcnkit_object::elf;
use rustc_hash::FxHashSet;

use super::relocate::Relocation;
use crate::symbol::Definition;
use crate::{Binding, Emitter, Error, Expr, LateError, Symbol};

/// Where a symbol is.
#[derive(Clone, Copy)]
pub(super) enum Home {
    /// In one of the emitter's sections.
    Section(usize),
    /// In the group section that it names.
    Group,
    /// At one of ELF's special section numbers.
    Special(u16),
}

const UNDEFINED: Home = Home::Special(elf::SHN_UNDEF.0);
const LDS: Home = Home::Special(0xff00);
const ABSOLUTE: Home = Home::Special(elf::SHN_ABS.0);
const COMMON: Home = Home::Special(elf::SHN_COMMON.0);

pub(super) struct Listed {
    pub symbol: Symbol,
    pub home: Home,
    pub value: u64,
    pub size: u64,
    pub binding: Binding,
    pub kind: u8,
}

impl Emitter {
    /// The symbol table: local symbols first, each kind in the order of first mention.
    pub(super) fn list_symbols(&mut self, relocations: &[Vec<Relocation>]) -> Vec<Listed> {
        let relocated: FxHashSet<Symbol> =
            relocations.iter().flatten().filter_map(|entry| entry.symbol).collect();
        let signatures: FxHashSet<Symbol> =
            self.sections.iter().filter_map(|section| section.header.group).collect();
        for (alias, target) in std::mem::take(&mut self.weak_references) {
            if self.symbols[alias].rank != 0 && self.symbols[target].rank == 0 {
                self.set_binding(target, Binding::Weak);
            }
        }
        let mut listed = Vec::new();
        for symbol in self.symbols.all() {
            let (entry, is_relocated) = (&self.symbols[symbol], relocated.contains(&symbol));
            let is_signature = signatures.contains(&symbol);
            if !is_relocated && !is_signature && (entry.temporary || entry.rank == 0) {
                continue;
            }
            match self.entry(symbol, is_signature && !is_relocated) {
                Ok(entry) => listed.extend(entry),
                Err(error) => self.errors.push(error),
            }
        }
        listed.sort_by_key(|entry| {
            (entry.binding != Binding::Local, self.symbols[entry.symbol].rank)
        });
        listed
    }

    /// `None` for a name for something outside the object, which relocations go straight to.
    fn entry(&self, symbol: Symbol, only_names_group: bool) -> Result<Option<Listed>, LateError> {
        let entry = &self.symbols[symbol];
        let (mut kind, mut size) = (entry.kind, self.sizes.get(&symbol));
        let (home, value) = match entry.definition {
            Definition::None if only_names_group => (Home::Group, 0),
            Definition::None => (UNDEFINED, 0),
            Definition::Label(place) => {
                (Home::Section(self.section_of(place)), self.address(place))
            }
            Definition::Common { alignment, in_lds, .. } => {
                (if in_lds { LDS } else { COMMON }, alignment.into())
            }
            Definition::Variable(expr) => {
                let origin = self.assigned_at.get(&symbol).copied().unwrap_or(0);
                let value = self.evaluate(expr).map_err(|error| LateError { origin, error })?;
                if let Some(base) = value.plus {
                    kind = kind.merge(self.symbols[base].kind);
                    size = size.or(self.sizes.get(&base));
                }
                match (value.as_number(), self.locate(value)) {
                    (Some(number), _) => (ABSOLUTE, number as u64),
                    (_, Some((section, offset))) => (Home::Section(section), offset),
                    _ if value.minus.is_none() => return Ok(None),
                    _ => {
                        return Err(LateError {
                            origin,
                            error: Error::Expression("expression could not be evaluated"),
                        });
                    }
                }
            }
        };
        let size = match (size, entry.definition) {
            (_, Definition::Common { size, .. }) => size,
            (Some(&(size, origin)), _) => {
                self.size(size).map_err(|error| LateError { origin, error })?
            }
            (None, _) => 0,
        };
        let is_local = entry.is_defined() || only_names_group;
        let binding =
            entry.binding.unwrap_or(if is_local { Binding::Local } else { Binding::Global });
        let kind = if entry.is_section { elf::STT_SECTION.0 } else { kind.number() };
        Ok(Some(Listed { symbol, home, value, size, binding, kind }))
    }

    fn size(&self, size: Expr) -> Result<u64, Error> {
        let size = self.evaluate(size)?.as_number();
        size.map(|size| size as u64).ok_or(Error::Expression("size expression must be absolute"))
    }
}
