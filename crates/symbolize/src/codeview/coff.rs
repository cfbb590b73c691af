//! COFF objects, which hold their CodeView, and PE files, which name a PDB.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcnkit_debuginfo::{Address, Error, Problem, Reader, Result};
use object::{
    BinaryFormat, File, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget,
    SectionKind, SymbolKind,
};

use super::module::{Parts, Placement};
use super::pdb::PdbId;
use super::records::{each, next_subsection, signed, subsection};
use crate::Symbol;

const SYMBOLS: &str = ".debug$S";
const TYPES: &str = ".debug$T";
/// The types of the object that a precompiled header was made with.
const PRECOMPILED_TYPES: &str = ".debug$P";

fn unreadable(why: object::Error) -> Error {
    Error::new("the COFF headers", 0, Problem::Unloadable(why.to_string()))
}

/// The PDB that a PE file was linked with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PdbReference {
    /// Its path on the machine that linked it.
    pub path: String,
    /// What it must carry.
    pub id: PdbId,
    /// The address that the PE file asks to be loaded at.
    pub image_base: u64,
}

impl PdbReference {
    /// What a PE file names, if anything. MinGW writes an ID with no path, which names nothing.
    pub fn of(bytes: &[u8]) -> Result<Option<Self>> {
        let file = File::parse(bytes).map_err(unreadable)?;
        let found = file.pdb_info().map_err(unreadable)?.filter(|info| !info.path().is_empty());
        Ok(found.map(|info| Self {
            path: String::from_utf8_lossy(info.path()).into(),
            id: PdbId { guid: info.guid(), age: info.age() },
            image_base: file.relative_address_base(),
        }))
    }

    /// The last part of its path.
    pub fn file_name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    /// The files that may be it: beside the PE file at `image`, and where the linker left it.
    pub fn candidates(&self, image: &Path) -> Vec<PathBuf> {
        let mut paths = vec![image.with_file_name(self.file_name()), image.with_extension("pdb")];
        // The path comes from the input, which mustn't make us connect to a network share,
        let is_remote = self.path.bytes().take(2).all(|byte| matches!(byte, b'/' | b'\\'));
        paths.extend((!is_remote).then(|| PathBuf::from(&self.path)));
        paths.dedup();
        // nor read a device or a pipe.
        paths.retain(|path| path.is_file());
        paths
    }
}

/// A COFF object.
pub struct CoffObject<'a> {
    file: File<'a>,
}

impl<'a> CoffObject<'a> {
    /// Reads the headers. `None` for a file of another kind.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        File::parse(bytes)
            .ok()
            .filter(|file| file.format() == BinaryFormat::Coff)
            .map(|file| Self { file })
    }

    /// Whether it has lines or types. Compilers write a `.debug$S` even when not asked to.
    pub fn has_codeview(&self) -> Result<bool> {
        let mut found = self.file.section_by_name(TYPES).is_some();
        self.subsections(false, |kind, _, _| found |= kind == subsection::LINES)?;
        Ok(found)
    }

    /// Whether any function has a local variable, which line tables alone don't describe.
    pub fn has_variables(&self) -> Result<bool> {
        self.parts(false)?.has_variables()
    }

    pub(super) fn parts(&self, is_relocated: bool) -> Result<Parts<'a>> {
        let mut parts = Parts::default();
        self.subsections(is_relocated, |kind, contents, placement| {
            parts.add(kind, contents, placement.clone());
        })?;
        Ok(parts)
    }

    fn subsections(
        &self,
        is_relocated: bool,
        mut visit: impl FnMut(u32, Reader<'a>, &Placement),
    ) -> Result<()> {
        for section in self.file.sections().filter(|section| section.name() == Ok(SYMBOLS)) {
            let relocations = is_relocated.then(|| section.relocations()).into_iter().flatten();
            let mut targets: Vec<_> = relocations
                .filter(|(_, relocation)| relocation.kind() == RelocationKind::SectionOffset)
                .filter_map(|(offset, relocation)| {
                    let RelocationTarget::Symbol(index) = relocation.target() else { return None };
                    Some((offset, address_of(&self.file.symbol_by_index(index).ok()?)?))
                })
                .collect();
            targets.sort_unstable_by_key(|&(offset, _)| offset);
            let placement = Placement::Relocated(Arc::from(targets));
            let contents = Reader::new(SYMBOLS, section.data().map_err(unreadable)?);
            // Import libraries carry a note in an older form, which has no subsections.
            if !contents.is_empty() && !matches!(contents.rest(), [1 | 2, 0, 0, 0, ..]) {
                for subsection in each(signed(contents)?, next_subsection) {
                    let (kind, contents) = subsection?;
                    visit(kind, contents, &placement);
                }
            }
        }
        Ok(())
    }

    /// Types and IDs, which an object numbers together.
    pub(super) fn types(&self) -> Result<Reader<'a>> {
        let named = |name| self.file.section_by_name(name);
        match named(TYPES).or_else(|| named(PRECOMPILED_TYPES)) {
            Some(section) => signed(Reader::new(TYPES, section.data().map_err(unreadable)?)),
            None => Ok(Reader::new(TYPES, &[])),
        }
    }

    pub(super) fn symbols(&self) -> Vec<Symbol<'a>> {
        let symbol = |symbol: object::Symbol<'a, '_>| {
            let name = symbol.name_bytes().ok()?;
            let is_wanted = matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data);
            Some(Symbol { name, address: address_of(&symbol)?, size: 0, file: None })
                .filter(|_| is_wanted && !name.starts_with(b"."))
        };
        self.file.symbols().filter_map(symbol).collect()
    }

    /// The index and size of each section that is loaded, and whether it holds code.
    pub(crate) fn loaded_sections(&self) -> Vec<(u32, u64, bool)> {
        use SectionKind::{Data, ReadOnlyData, Text, UninitializedData};
        let sections = self.file.sections();
        sections
            .filter(|section| {
                matches!(section.kind(), Text | Data | ReadOnlyData | UninitializedData)
            })
            .map(|section| (section.index().0 as u32, section.size(), section.kind() == Text))
            .collect()
    }
}

fn address_of(symbol: &object::Symbol<'_, '_>) -> Option<Address> {
    Some(Address { value: symbol.address(), section: Some(symbol.section_index()?.0 as u32) })
}
