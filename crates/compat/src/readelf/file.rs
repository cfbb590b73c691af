//! One code object being dumped, and what several dumps need to know about it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use gcnkit_object::{CodeObject, Error, Section, Symbol, SymbolTable, elf};
use gcnkit_output::Text;
use object::LittleEndian as LE;
use object::read::elf::FileHeader;

use super::dynamic::Dynamic;
use super::versions::Versions;

/// What LLVM prints for a name that can't be read.
pub const UNKNOWN_NAME: &[u8] = b"<?>";

/// A code object with its section table at hand.
///
/// As in LLVM, a damaged table draws a warning and the dump goes on without it.
pub struct File<'a> {
    pub object: CodeObject<'a>,
    pub sections: Vec<Section<'a>>,
    pub dynamic: Dynamic<'a>,
    pub versions: Versions<'a>,
    pub demangle: bool,
    warnings: RefCell<(Vec<String>, HashSet<String>)>,
}

/// A symbol table with its raw entries.
#[derive(Clone, Copy, Default)]
pub struct Symbols<'a> {
    pub table: SymbolTable<'a>,
    pub raw: &'a [elf::Sym64<LE>],
    /// Whether names take a version, as in `name@V1`.
    pub versioned: bool,
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8], demangle: bool) -> Result<Self, Error> {
        let object = CodeObject::parse(bytes)?;
        let mut file = Self {
            object,
            sections: object.sections().collect(),
            dynamic: Dynamic::default(),
            versions: Versions::default(),
            demangle,
            warnings: RefCell::default(),
        };
        file.dynamic = Dynamic::read(&file);
        file.versions = Versions::read(&file);
        Ok(file)
    }

    /// Notes a warning, unless it was already given.
    #[cold]
    pub fn warn(&self, message: impl Display) {
        let (warnings, seen) = &mut *self.warnings.borrow_mut();
        if seen.insert(message.to_string()) {
            warnings.push(message.to_string());
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.borrow_mut().0)
    }

    /// The value of `result`, or else a warning.
    pub fn or_warn<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.warn(error)).ok()
    }

    pub fn is_amdgpu(&self) -> bool {
        self.object.header().e_machine(LE) == elf::EM_AMDGPU
    }

    pub fn format_name(&self) -> &'static str {
        if self.is_amdgpu() { "elf64-amdgpu" } else { "elf64-unknown" }
    }

    pub fn architecture(&self) -> &'static str {
        match self.object.flags() as u8 {
            0x01..=0x10 if self.is_amdgpu() => "r600",
            0x20.. if self.is_amdgpu() => "amdgcn",
            _ => "unknown",
        }
    }

    pub fn sections_of(&self, kind: elf::SectionType) -> impl Iterator<Item = &Section<'a>> {
        self.sections.iter().filter(move |section| section.kind == kind)
    }

    pub fn section_name(&self, index: usize) -> &'a [u8] {
        self.sections.get(index).map_or_else(
            || {
                self.warn(format_args!("invalid section index: {index}"));
                UNKNOWN_NAME
            },
            |section| section.name,
        )
    }

    /// A section's bytes, or none and a warning.
    pub fn data(&self, section: &Section) -> &'a [u8] {
        self.or_warn(self.object.section_data(section)).unwrap_or_default()
    }

    /// The symbols of the section with this index; none for index 0.
    pub fn symbols_in(&self, index: usize) -> Symbols<'a> {
        let read = || {
            let section = self.or_warn(self.object.section(index))?;
            let table = self.or_warn(self.object.symbol_table(&section))?;
            let versioned = section.kind == elf::SHT_DYNSYM;
            Some(Symbols { table, raw: records(self.data(&section)), versioned })
        };
        (index != 0).then(read).flatten().unwrap_or_default()
    }

    pub fn static_symbols(&self) -> Symbols<'a> {
        self.symbols_in(self.sections_of(elf::SHT_SYMTAB).next().map_or(0, |table| table.index))
    }

    pub fn dynamic_symbols(&self) -> Symbols<'a> {
        if let Some(section) = self.sections_of(elf::SHT_DYNSYM).next() {
            return self.symbols_in(section.index);
        }
        let table = self.or_warn(self.object.dynamic_symbols()).unwrap_or_default();
        let raw = records(self.pointed_to(elf::DT_SYMTAB).unwrap_or_default());
        Symbols { table, raw: &raw[..table.len().min(raw.len())], versioned: false }
    }

    /// The bytes from the address in a dynamic entry to the end of their segment.
    pub fn pointed_to(&self, tag: elf::DynamicTag) -> Option<&'a [u8]> {
        self.object.loaded_bytes(self.dynamic.get(tag)?)
    }

    /// A symbol's name as it is in the file; a section symbol has its section's.
    #[inline]
    pub fn plain_name(&self, symbol: &Symbol<'a>) -> &'a [u8] {
        match symbol.section {
            Some(index) if symbol.kind == elf::STT_SECTION && symbol.name.is_empty() => {
                self.section_name(index)
            }
            _ => symbol.name,
        }
    }

    /// Appends a symbol's name as it is shown: demangled if asked for, and with its version.
    #[inline]
    pub fn write_name(&self, out: &mut Vec<u8>, symbols: &Symbols, symbol: &Symbol<'a>) {
        gcnkit_disasm::write_name(out, self.plain_name(symbol), self.demangle);
        if symbols.versioned
            && let Some((version, is_default)) = self.versions.of(symbol)
        {
            out.text(if is_default { "@@" } else { "@" }).text(version);
        }
    }

    /// The name, as it is shown, of the symbol with this index.
    pub fn name_of(&self, symbols: &Symbols<'a>, index: usize) -> Vec<u8> {
        let mut name = Vec::new();
        match symbols.table.get(index) {
            Some(symbol) => self.write_name(&mut name, symbols, &symbol),
            None => {
                self.warn(format_args!("invalid symbol index: {index}"));
                name.text(UNKNOWN_NAME);
            }
        }
        name
    }
}

/// As many whole records as `bytes` hold.
pub fn records<T: object::Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>())
        .map_or(&[], |(records, _)| records)
}
