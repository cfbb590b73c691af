//! The references that an object's relocations spell out.

use gcnkit_object::{Base as Formula, Relocation, RelocationKind, Section, SymbolTable, elf};
use rustc_hash::FxHashMap;

use super::sections::{dynamic_entry, made_up};
use super::{Base, Place, Program, Reference};
use crate::Error;

impl<'a> Program<'a> {
    pub(super) fn read_relocations(&mut self) -> Result<(), Error> {
        if self.object.is_relocatable() { self.read_static() } else { self.read_dynamic() }
    }

    fn read_static(&mut self) -> Result<(), Error> {
        let symbols = self.object.symbols()?;
        let declared: FxHashMap<_, _> = self.symbols.iter().map(|s| s.raw.index).zip(0..).collect();
        for table in self.object.sections().filter(Section::is_relocation_table) {
            let Some(section) = self.section_numbered(table.info as usize) else { continue };
            for entry in self.object.relocations(&table)? {
                let place = Place { section, offset: entry.offset };
                let (symbol, bytes) =
                    (declared.get(&entry.symbol).copied(), self.bytes_from(place));
                let reference = self.reference(&table, &entry, bytes, &symbols, symbol)?;
                self.add_relocation(&table, place, reference)?;
            }
        }
        Ok(())
    }

    fn read_dynamic(&mut self) -> Result<(), Error> {
        let symbols = self.object.dynamic_symbols()?;
        let globals = self.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_local());
        let declared: FxHashMap<_, _> = globals.map(|(index, s)| (s.raw.name, index)).collect();
        for table in self.dynamic_tables() {
            for entry in self.object.relocations(&table)? {
                let symbol =
                    symbols.get(entry.symbol).and_then(|raw| declared.get(raw.name).copied());
                let bytes = self.object.loaded_bytes(entry.offset).unwrap_or_default();
                let reference = self.reference(&table, &entry, bytes, &symbols, symbol)?;
                match self.place_at(entry.offset).filter(|&at| !self.bytes_from(at).is_empty()) {
                    Some(place) => self.add_relocation(&table, place, reference)?,
                    None => _ = self.slots.insert(entry.offset, reference),
                }
            }
        }
        Ok(())
    }

    fn dynamic_tables(&self) -> Vec<Section<'static>> {
        let table = |(name, kind, start, size)| {
            let bytes = self.object.loaded_bytes(dynamic_entry(&self.object, start)?)?;
            let size = dynamic_entry(&self.object, size)?;
            Some(Section { offset: self.object.offset_of(bytes), size, ..made_up(name, kind) })
        };
        let tables = [
            (".rela.dyn", elf::SHT_RELA, elf::DT_RELA, elf::DT_RELASZ),
            (".rel.dyn", elf::SHT_REL, elf::DT_REL, elf::DT_RELSZ),
        ];
        tables.into_iter().filter_map(table).collect()
    }

    /// What `entry`, which applies to the start of `bytes`, refers to. `declared` is its symbol,
    /// if the source declares that.
    fn reference(
        &self,
        table: &Section,
        entry: &Relocation,
        bytes: &[u8],
        symbols: &SymbolTable,
        declared: Option<usize>,
    ) -> Result<Reference, Error> {
        let fault = |cause: &str| fault(table, entry.offset, cause);
        let kind =
            entry.kind().ok_or_else(|| fault(&format!("has unknown type {}", entry.number)))?;
        let stored = kind.implicit_addend(bytes).map_err(|_| fault("is outside its section"))?;
        let addend = entry.addend.unwrap_or(stored);
        if kind.base == Formula::LoadAddress {
            let place =
                self.place_at(addend as u64).ok_or_else(|| fault("points to no section"))?;
            return Ok(Reference {
                kind: RelocationKind::ABS64,
                base: Base::Place(place),
                addend: 0,
            });
        }
        let raw = symbols.get(entry.symbol).ok_or_else(|| fault("has no symbol"))?;
        let (base, addend) = match (declared, self.place_of(&raw)) {
            (Some(index), _) => (Base::Symbol(index), addend),
            (_, Some(place)) => self.nearest(place, addend),
            _ if raw.section.is_none() => (Base::Zero, addend.wrapping_add_unsigned(raw.value)),
            _ => return Err(fault("refers to a section that the source leaves out")),
        };
        Ok(Reference { kind, base, addend })
    }

    fn add_relocation(&mut self, table: &Section, at: Place, new: Reference) -> Result<(), Error> {
        match self.references.insert(at, new) {
            Some(_) => Err(fault(table, self.address(at), "shares its place with another")),
            None => Ok(()),
        }
    }

    /// `place + distance`, as the nearest place in the same section and the distance left over.
    pub(super) fn nearest(&self, place: Place, distance: i64) -> (Base, i64) {
        let size = self.sections[place.section].header.size;
        let offset = place.offset.saturating_add_signed(distance).min(size);
        (
            Base::Place(place.at(offset)),
            distance.wrapping_sub(offset.wrapping_sub(place.offset) as i64),
        )
    }
}

fn fault(table: &Section, address: u64, cause: &str) -> Error {
    let cause = format!("the relocation for {address:#x} {cause}");
    gcnkit_object::Error::malformed(table, table.offset, cause).into()
}
