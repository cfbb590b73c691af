//! The global symbols, and what any symbol of any file stands for.

use gcnkit_object::{Symbol, elf};
use hashbrown::HashTable;

use crate::anchors::Anchor;
use crate::input::{InputSection, State};
use crate::{Binding, Linked};

pub(crate) type GlobalId = u32;

/// The file of a symbol that no object mentions.
pub(crate) const LINKER: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Definition<'a> {
    Undefined,
    /// Offered by an archive member that has not been needed.
    Lazy {
        member: u32,
    },
    /// In another code object.
    Imported {
        library: u32,
    },
    /// Becomes a section once all files are loaded.
    Common {
        align: u64,
    },
    Absolute(u64),
    Section {
        file: u32,
        section: u32,
        offset: u64,
    },
    Anchor(Anchor<'a>),
}

impl Definition<'_> {
    /// What `symbol` says of itself.
    pub fn of(file: u32, symbol: &Symbol<'_>) -> Self {
        match (symbol.section, symbol.shndx) {
            (Some(section), _) => {
                Self::Section { file, section: section as u32, offset: symbol.value }
            }
            (_, elf::SHN_ABS) => Self::Absolute(symbol.value),
            (_, elf::SHN_COMMON) if symbol.binding != elf::STB_LOCAL => {
                Self::Common { align: symbol.value }
            }
            _ => Self::Undefined,
        }
    }

    /// Whether the symbol is part of the output.
    pub fn is_here(self) -> bool {
        !matches!(self, Self::Undefined | Self::Lazy { .. } | Self::Imported { .. })
    }

    /// Whether its value depends on where the code object is loaded.
    pub fn is_address(self) -> bool {
        matches!(self, Self::Section { .. } | Self::Anchor(_))
    }
}

pub(crate) struct Global<'a> {
    pub name: &'a [u8],
    pub definition: Definition<'a>,
    /// The file that defines it or, failing that, first refers to it.
    pub file: u32,
    pub size: u64,
    pub kind: elf::SymbolType,
    /// That of the definition; with none, weak only if every reference is.
    pub binding: elf::SymbolBind,
    /// The strictest that any file gives it.
    pub visibility: elf::SymbolVisibility,
    /// Whether an object in the link names it, and not only archives and libraries.
    pub mentioned: bool,
    /// Whether a section that survives garbage collection refers to it.
    pub used: bool,
    /// Whether it has been the signature of a COMDAT group.
    pub names_group: bool,
    /// Its index in `.dynsym`.
    pub dynamic_index: u32,
}

impl Global<'_> {
    pub fn is_weak(&self) -> bool {
        self.binding == elf::STB_WEAK
    }

    /// Whether the loader sees it.
    pub fn is_dynamic(&self) -> bool {
        matches!(self.visibility, elf::STV_DEFAULT | elf::STV_PROTECTED)
    }

    pub fn restrict(&mut self, visibility: elf::SymbolVisibility) {
        // Apart from the default, 0, a smaller number is stricter.
        if visibility.0.wrapping_sub(1) < self.visibility.0.wrapping_sub(1) {
            self.visibility = visibility;
        }
    }
}

/// Global symbols, in the order in which they were first seen.
#[derive(Default)]
pub(crate) struct Symbols<'a> {
    pub all: Vec<Global<'a>>,
    /// With the hashes, so that growing reads no name.
    by_name: HashTable<(NameHash, GlobalId)>,
}

/// The hash of a name. Mangled names are long, so files hash theirs side by side.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct NameHash(u32);

impl NameHash {
    pub fn of(name: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(name) as u32)
    }

    /// The table looks at both ends of its 64 bits.
    fn wide(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

impl<'a> Symbols<'a> {
    pub fn find(&self, name: &[u8]) -> Option<GlobalId> {
        self.find_hashed(name, NameHash::of(name))
    }

    fn find_hashed(&self, name: &[u8], hash: NameHash) -> Option<GlobalId> {
        let is_it = |entry: &(NameHash, GlobalId)| entry.0 == hash && self[entry.1].name == name;
        self.by_name.find(hash.wide(), is_it).map(|entry| entry.1)
    }

    pub fn intern(&mut self, name: &'a [u8]) -> GlobalId {
        self.intern_hashed(name, NameHash::of(name))
    }

    pub fn intern_hashed(&mut self, name: &'a [u8], hash: NameHash) -> GlobalId {
        if let Some(id) = self.find_hashed(name, hash) {
            return id;
        }
        let id = self.all.len() as GlobalId;
        self.by_name.insert_unique(hash.wide(), (hash, id), |entry| entry.0.wide());
        self.all.push(Global {
            name,
            definition: Definition::Undefined,
            file: LINKER,
            size: 0,
            kind: elf::STT_NOTYPE,
            binding: elf::STB_WEAK,
            visibility: elf::STV_DEFAULT,
            mentioned: false,
            used: false,
            names_group: false,
            dynamic_index: 0,
        });
        id
    }
}

impl<'a> std::ops::Index<GlobalId> for Symbols<'a> {
    type Output = Global<'a>;

    fn index(&self, id: GlobalId) -> &Global<'a> {
        &self.all[id as usize]
    }
}

impl std::ops::IndexMut<GlobalId> for Symbols<'_> {
    fn index_mut(&mut self, id: GlobalId) -> &mut Self::Output {
        &mut self.all[id as usize]
    }
}

/// A symbol that a relocation refers to. The order is that of the GOT.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Global(GlobalId),
    Local { file: u32, index: u32 },
}

impl<'a> Linked<'a> {
    #[inline]
    pub(crate) fn subject(&self, file: u32, index: usize) -> Subject {
        let owner = &self.files[file as usize];
        match index.checked_sub(owner.first_global) {
            Some(global) => Subject::Global(owner.globals[global]),
            None => Subject::Local { file, index: index as u32 },
        }
    }

    #[inline]
    pub(crate) fn definition(&self, subject: Subject) -> Definition<'a> {
        match subject {
            Subject::Global(id) => self.symbols[id].definition,
            Subject::Local { file, index } => {
                Definition::of(file, &self.files[file as usize].symbols[index as usize])
            }
        }
    }

    /// Whether the symbol lies in a section that is not in the output.
    pub(crate) fn is_discarded(&self, definition: Definition<'a>) -> bool {
        matches!(definition, Definition::Section { file, section, .. }
            if self.files[file as usize].sections[section as usize].state != State::Live)
    }

    /// Whether the loader decides what the symbol stands for.
    pub(crate) fn is_preemptible(&self, subject: Subject) -> bool {
        let Subject::Global(id) = subject else { return false };
        let symbol = &self.symbols[id];
        let bound_here = match self.options.binding {
            Binding::Local => true,
            Binding::LocalFunctions => symbol.kind == elf::STT_FUNC,
            Binding::Dynamic | Binding::DynamicWherePossible => false,
        };
        symbol.visibility == elf::STV_DEFAULT && !(bound_here && symbol.definition.is_here())
    }

    /// The address of a live section or, if it is merged, of the data that holds its pieces.
    #[inline]
    pub(crate) fn start_of(&self, section: &InputSection<'a>) -> u64 {
        self.sections[section.output as usize].address + section.offset
    }

    /// The index of the output section that holds a definition, and its address.
    #[inline]
    pub(crate) fn locate(&self, definition: Definition<'a>) -> Option<(Option<usize>, u64)> {
        match definition {
            Definition::Section { file, section, offset } => {
                let section = &self.files[file as usize].sections[section as usize];
                if section.state != State::Live {
                    return None;
                }
                let start = self.start_of(section);
                Some((
                    Some(section.output as usize),
                    start.wrapping_add(section.translate(offset)?),
                ))
            }
            Definition::Absolute(value) => Some((None, value)),
            Definition::Anchor(anchor) => {
                let (section, address) = self.locate_anchor(anchor);
                Some((Some(section), address))
            }
            _ => None,
        }
    }

    /// A symbol's definition and the addend that remains. The addend of a section symbol picks a
    /// place in the section, which matters once its pieces have been rearranged.
    #[inline]
    pub(crate) fn referent(&self, subject: Subject, addend: i64) -> (Definition<'a>, i64) {
        match (subject, self.definition(subject)) {
            (Subject::Local { index, .. }, Definition::Section { file, section, offset })
                if self.files[file as usize].symbols[index as usize].kind == elf::STT_SECTION =>
            {
                (
                    Definition::Section {
                        file,
                        section,
                        offset: offset.wrapping_add_signed(addend),
                    },
                    0,
                )
            }
            (_, definition) => (definition, addend),
        }
    }

    /// The address of a symbol plus `addend`; `None` if it is undefined or discarded.
    #[inline]
    pub(crate) fn address_of(&self, subject: Subject, addend: i64) -> Option<u64> {
        let (definition, addend) = self.referent(subject, addend);
        Some(self.locate(definition)?.1.wrapping_add_signed(addend))
    }
}
