//! What the loader reads: dynamic symbols, their hash tables, relocations and `.dynamic`.

use gcnkit_object::{RelocationKind, elf};

use crate::record::Record;
use crate::scan::Resolver;
use crate::sections::Role;
use crate::symbols::{Definition, GlobalId, Subject};
use crate::symtab::SYMBOL_SIZE;
use crate::{Binding, Linked};

pub(crate) const RELA_SIZE: u64 = 24;

/// The shift that gives a name's second bit in the Bloom filter of `.gnu.hash`.
const BLOOM_SHIFT: u32 = 26;

/// Sections whose address and size `.dynamic` gives.
const ARRAYS: [(&[u8], elf::DynamicTag, elf::DynamicTag); 3] = [
    (b".preinit_array", elf::DT_PREINIT_ARRAY, elf::DT_PREINIT_ARRAYSZ),
    (b".init_array", elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ),
    (b".fini_array", elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ),
];

pub(crate) struct Export {
    id: GlobalId,
    name: u32,
    /// The GNU hash of its name, if it is defined here.
    hash: Option<u32>,
}

/// The dynamic symbols in their final order, and the dynamic strings.
pub(crate) struct Exports {
    pub symbols: Vec<Export>,
    strings: Vec<u8>,
    /// `DT_NEEDED` and `DT_SONAME`, with their strings.
    names: Vec<(elf::DynamicTag, u64)>,
    buckets: u32,
}

impl Linked<'_> {
    pub(crate) fn select_exports(&mut self) -> Exports {
        let mut strings = vec![0];
        let mut needed: Vec<bool> =
            self.libraries.iter().map(|library| !library.as_needed).collect();
        let mut symbols = Vec::new();
        for (id, symbol) in self.output_globals().filter(|(_, symbol)| symbol.is_dynamic()) {
            if let Definition::Imported { library } = symbol.definition {
                needed[library as usize] |= !symbol.is_weak();
            }
            let hash = symbol.definition.is_here().then(|| elf::gnu_hash(symbol.name));
            symbols.push(Export { id, name: strings.string(symbol.name), hash });
        }
        let needed = self.libraries.iter().zip(needed).filter(|(_, needed)| *needed);
        let names = (needed.map(|(library, _)| (elf::DT_NEEDED, library.soname)))
            .chain(self.options.soname.iter().map(|name| (elf::DT_SONAME, name.as_bytes())))
            .map(|(tag, name)| (tag, strings.string(name).into()))
            .collect();
        let buckets =
            (symbols.iter().filter(|symbol| symbol.hash.is_some()).count() as u32 / 4).max(1);
        if self.options.hash_style != crate::HashStyle::Sysv {
            symbols.sort_by_key(|symbol| symbol.hash.map(|hash| hash % buckets));
        }
        for (index, symbol) in (1..).zip(&symbols) {
            self.symbols[symbol.id].dynamic_index = index;
        }
        Exports { symbols, strings, names, buckets }
    }

    /// Writes the tables that depend on no address, and sizes `.dynamic`.
    pub(crate) fn write_fixed_dynamic_tables(&mut self, exports: &Exports) {
        self.fill(Role::DynamicStrings, exports.strings.clone());
        if self.section(Role::GnuHash).is_some() {
            self.fill(Role::GnuHash, gnu_hash_table(exports));
        }
        if self.section(Role::Hash).is_some() {
            self.fill(Role::Hash, self.sysv_hash_table(exports));
        }
        self.fill(Role::Dynamic, self.dynamic_section(exports));
    }

    pub(crate) fn write_dynamic_tables(&mut self, exports: &Exports) {
        let mut table = vec![0; SYMBOL_SIZE as usize];
        for export in &exports.symbols {
            self.write_global(&mut table, export.name, &self.symbols[export.id]);
        }
        self.fill(Role::DynamicSymbols, table);
        self.set_first_global(Role::DynamicSymbols, 1);
        self.references.got_address = self.section(Role::Got).map_or(0, |got| got.address);
        self.fill(Role::Got, self.got());
        self.fill(Role::Relocations, self.relocation_table());
        self.fill(Role::Dynamic, self.dynamic_section(exports));
    }

    fn sysv_hash_table(&self, exports: &Exports) -> Vec<u8> {
        let count = exports.symbols.len() + 1;
        let (mut buckets, mut chains) = (vec![0; count], vec![0]);
        for (index, export) in (1..).zip(&exports.symbols) {
            let bucket = elf::hash(self.symbols[export.id].name) as usize % count;
            chains.push(std::mem::replace(&mut buckets[bucket], index));
        }
        [count as u32; 2]
            .into_iter()
            .chain(buckets)
            .chain(chains)
            .flat_map(u32::to_le_bytes)
            .collect()
    }

    /// Who fills in a GOT slot.
    fn slot_resolver(&self, subject: Subject) -> Resolver {
        self.resolver(subject, RelocationKind::ABS64).unwrap_or(Resolver::Linker)
    }

    fn got(&self) -> Vec<u8> {
        let value = |&subject| self.stored_value(self.slot_resolver(subject), subject, 0);
        self.references.got.iter().map(value).flat_map(u64::to_le_bytes).collect()
    }

    fn dynamic_resolvers(&self) -> impl Iterator<Item = Resolver> {
        let slots = self.references.got.iter().map(|&subject| self.slot_resolver(subject));
        let places = self.references.dynamic.iter().map(|place| place.resolver);
        slots.chain(places).filter(|&resolver| resolver != Resolver::Linker)
    }

    pub(crate) fn dynamic_relocation_count(&self) -> u64 {
        self.dynamic_resolvers().count() as u64
    }

    /// Sorted by symbol, which puts the relative ones first, and then by place.
    fn relocation_table(&self) -> Vec<u8> {
        let slots = (self.references.got_address..).step_by(8).zip(&self.references.got);
        let slots = slots.map(|(place, &subject)| {
            (place, RelocationKind::ABS64, subject, 0, self.slot_resolver(subject))
        });
        let places = self.references.dynamic.iter().map(|place| {
            let (file, section, fixup) = (place.file, place.section, place.fixup);
            let location =
                self.locate(Definition::Section { file, section, offset: fixup.offset as u64 });
            let subject = self.subject(file, fixup.symbol);
            (location.unwrap_or_default().1, fixup.kind, subject, fixup.addend, place.resolver)
        });
        let entries =
            slots.chain(places).filter_map(
                |(place, kind, subject, addend, resolver)| match resolver {
                    Resolver::Linker => None,
                    Resolver::Relative => Some((
                        0,
                        place,
                        RelocationKind::RELATIVE64.number,
                        self.address_of(subject, addend).unwrap_or(0),
                    )),
                    Resolver::Symbolic(id) => {
                        Some((self.symbols[id].dynamic_index, place, kind.number, addend as u64))
                    }
                },
            );
        let mut entries: Vec<_> = entries.collect();
        entries.sort_unstable();
        let mut table = Vec::new();
        for (symbol, place, number, addend) in entries {
            table.u64(place).u32(number).u32(symbol).u64(addend);
        }
        table
    }

    fn dynamic_section(&self, exports: &Exports) -> Vec<u8> {
        let mut entries = exports.names.clone();
        let text_relocations = self.references.has_text_relocations;
        let flags = [
            (self.options.binding == Binding::Local, elf::DF_SYMBOLIC),
            (text_relocations, elf::DF_TEXTREL),
            (self.options.bind_now, elf::DF_BIND_NOW),
        ];
        let flags: u64 = flags.iter().filter(|(set, _)| *set).map(|(_, flag)| flag.0).sum();
        entries.extend((flags != 0).then_some((elf::DT_FLAGS, flags)));
        entries.extend(self.options.bind_now.then_some((elf::DT_FLAGS_1, elf::DF_1_NOW.0)));
        if let Some(table) = self.section(Role::Relocations) {
            entries.extend([
                (elf::DT_RELA, table.address),
                (elf::DT_RELASZ, table.size),
                (elf::DT_RELAENT, RELA_SIZE),
            ]);
            let relative =
                self.dynamic_resolvers().filter(|&resolver| resolver == Resolver::Relative).count()
                    as u64;
            entries.extend((relative > 0).then_some((elf::DT_RELACOUNT, relative)));
        }
        let address = |tag, role| Some((tag, self.section(role)?.address));
        entries.extend(address(elf::DT_SYMTAB, Role::DynamicSymbols));
        entries.push((elf::DT_SYMENT, SYMBOL_SIZE));
        entries.extend(address(elf::DT_STRTAB, Role::DynamicStrings));
        entries.push((elf::DT_STRSZ, exports.strings.len() as u64));
        entries.extend(text_relocations.then_some((elf::DT_TEXTREL, 0)));
        entries.extend(address(elf::DT_GNU_HASH, Role::GnuHash));
        entries.extend(address(elf::DT_HASH, Role::Hash));
        for (name, start, size) in ARRAYS {
            if let Some(array) = self.sections.iter().find(|section| section.name == name) {
                entries.extend([(start, array.address), (size, array.size)]);
            }
        }
        entries.push((elf::DT_NULL, 0));
        entries
            .into_iter()
            .flat_map(|(tag, value)| [tag.0 as u64, value])
            .flat_map(u64::to_le_bytes)
            .collect()
    }
}

fn gnu_hash_table(exports: &Exports) -> Vec<u8> {
    let hashes: Vec<u32> = exports.symbols.iter().filter_map(|symbol| symbol.hash).collect();
    let first = (exports.symbols.len() - hashes.len()) as u32 + 1;
    // At least twelve bits for each name.
    let mut bloom = vec![0u64; (hashes.len() * 12 / 64 + 1).next_power_of_two()];
    let mut buckets = vec![0; exports.buckets as usize];
    let mut chains = Vec::new();
    for chain in hashes.chunk_by(|one, next| one % exports.buckets == next % exports.buckets) {
        buckets[(chain[0] % exports.buckets) as usize] = first + chains.len() as u32;
        for (remaining, hash) in (0..chain.len()).rev().zip(chain) {
            let word = *hash as usize / 64 % bloom.len();
            bloom[word] |= 1 << (hash % 64) | 1 << ((hash >> BLOOM_SHIFT) % 64);
            chains.push(hash & !1 | u32::from(remaining == 0));
        }
    }
    let mut table = Vec::new();
    table.u32(exports.buckets).u32(first).u32(bloom.len() as u32).u32(BLOOM_SHIFT);
    table.extend(bloom.into_iter().flat_map(u64::to_le_bytes));
    table.extend(buckets.into_iter().chain(chains).flat_map(u32::to_le_bytes));
    table
}
