//! Symbols that the linker defines.

use gcnkit_object::elf;
use rustc_hash::FxHashSet;

use crate::error::demangled;
use crate::input::State;
use crate::sections::{OutputSection, Role};
use crate::symbols::{Definition, GlobalId, LINKER};
use crate::{Error, Linked, SymbolValue};

/// A place in the output that has a conventional name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchor<'a> {
    Header,
    EndOfText,
    EndOfData,
    End,
    Start(&'a [u8]),
    Stop(&'a [u8]),
}

/// Each is defined only if something refers to it and nothing defines it.
const ANCHORS: &[(&str, Anchor<'static>, elf::SymbolVisibility)] = &[
    ("__ehdr_start", Anchor::Header, elf::STV_HIDDEN),
    ("__executable_start", Anchor::Header, elf::STV_HIDDEN),
    ("__dso_handle", Anchor::Header, elf::STV_HIDDEN),
    ("__init_array_start", Anchor::Start(b".init_array"), elf::STV_HIDDEN),
    ("__init_array_end", Anchor::Stop(b".init_array"), elf::STV_HIDDEN),
    ("__fini_array_start", Anchor::Start(b".fini_array"), elf::STV_HIDDEN),
    ("__fini_array_end", Anchor::Stop(b".fini_array"), elf::STV_HIDDEN),
    ("__preinit_array_start", Anchor::Start(b".preinit_array"), elf::STV_HIDDEN),
    ("__preinit_array_end", Anchor::Stop(b".preinit_array"), elf::STV_HIDDEN),
    ("__bss_start", Anchor::Start(b".bss"), elf::STV_DEFAULT),
    ("etext", Anchor::EndOfText, elf::STV_DEFAULT),
    ("_etext", Anchor::EndOfText, elf::STV_DEFAULT),
    ("edata", Anchor::EndOfData, elf::STV_DEFAULT),
    ("_edata", Anchor::EndOfData, elf::STV_DEFAULT),
    ("end", Anchor::End, elf::STV_DEFAULT),
    ("_end", Anchor::End, elf::STV_DEFAULT),
];

impl<'a> Linked<'a> {
    pub(crate) fn define_linker_symbols(&mut self) -> Result<(), Error> {
        self.define_requested_symbols()?;
        for &(name, anchor, visibility) in ANCHORS {
            if let Some(id) = self.symbols.find(name.as_bytes()) {
                self.provide(id, anchor, visibility);
            }
        }

        let dynamic = self.symbols.intern(b"_DYNAMIC");
        self.symbols[dynamic].mentioned = true;
        self.provide(dynamic, Anchor::Start(b".dynamic"), elf::STV_HIDDEN);
        Ok(())
    }

    fn provide(&mut self, id: GlobalId, anchor: Anchor<'a>, visibility: elf::SymbolVisibility) {
        let symbol = &mut self.symbols[id];
        if symbol.mentioned && !symbol.definition.is_here() {
            symbol.restrict(visibility);
            self.define(id, Definition::Anchor(anchor), elf::STT_NOTYPE);
        }
    }

    fn define(&mut self, id: GlobalId, definition: Definition<'a>, kind: elf::SymbolType) {
        let symbol = &mut self.symbols[id];
        (symbol.definition, symbol.kind, symbol.binding) = (definition, kind, elf::STB_GLOBAL);
        (symbol.file, symbol.size, symbol.mentioned) = (LINKER, 0, true);
    }

    fn define_requested_symbols(&mut self) -> Result<(), Error> {
        for (name, value) in &self.options.definitions {
            let (definition, kind) = match value {
                SymbolValue::Number(value) => (Definition::Absolute(*value), elf::STT_NOTYPE),
                SymbolValue::Alias(original) => {
                    let id = self.symbols.intern(original.as_bytes());
                    let original = &self.symbols[id];
                    if !original.definition.is_here() {
                        let place = format!("the definition of {name}");
                        return Err(Error::Undefined { symbol: demangled(original.name), place });
                    }
                    (original.definition, original.kind)
                }
            };
            let id = self.symbols.intern(name.as_bytes());
            self.define(id, definition, kind);
        }
        Ok(())
    }

    /// `__start_NAME` and `__stop_NAME` bound a section whose name is a C identifier. As in
    /// `ld.lld`, they don't keep it from garbage collection.
    pub(crate) fn define_section_bounds(&mut self) {
        let mut section_names: Option<FxHashSet<&[u8]>> = None;
        for id in 0..self.symbols.all.len() as GlobalId {
            let symbol = &self.symbols[id];
            let anchor = (symbol.name.strip_prefix(b"__start_").map(Anchor::Start))
                .or_else(|| symbol.name.strip_prefix(b"__stop_").map(Anchor::Stop));
            let Some(anchor @ (Anchor::Start(name) | Anchor::Stop(name))) = anchor else {
                continue;
            };
            let names = section_names.get_or_insert_with(|| {
                let sections = self.files.iter().flat_map(|file| &file.sections);
                sections
                    .filter(|section| section.state == State::Live)
                    .map(|section| section.header.name)
                    .collect()
            });
            if names.contains(name)
                && name.iter().all(|&byte| byte == b'_' || byte.is_ascii_alphanumeric())
            {
                self.provide(id, anchor, elf::STV_PROTECTED);
            }
        }
    }

    /// The index of the section that an anchor belongs to, and its address.
    pub(crate) fn locate_anchor(&self, anchor: Anchor<'a>) -> (usize, u64) {
        let loaded =
            |section: &OutputSection<'_>| section.is_loaded() && section.role != Role::RelroPadding;
        let found = self.sections.iter().rposition(|section| match anchor {
            Anchor::Header => false,
            Anchor::EndOfText => loaded(section) && !section.has(elf::SHF_WRITE),
            Anchor::EndOfData => loaded(section) && section.kind != elf::SHT_NOBITS,
            Anchor::End => loaded(section),
            Anchor::Start(name) | Anchor::Stop(name) => section.name == name,
        });
        match (found, anchor) {
            (None, _) => (0, 0),
            (Some(index), Anchor::Start(_)) => (index, self.sections[index].address),
            (Some(index), _) => (index, self.sections[index].address + self.sections[index].size),
        }
    }
}
