//! Turns addresses into source lines, inlined frames and symbols: by DWARF in a code object, by
//! CodeView in a [`CoffObject`] or a [`Pdb`], and by the debug instructions of a SPIR-V module.
//!
//! A [`Symbolizer`] reads nothing until it is asked, and then only the unit and the function that
//! hold the address. It is `Sync`, and threads share what it has read.
//!
//! ```
//! use gcnkit_debuginfo::{Sections, info::Dwarf};
//! use gcnkit_object::CodeObject;
//! use gcnkit_symbolize::Symbolizer;
//!
//! let object = CodeObject::parse(include_bytes!("../../../fixtures/symbolize/frames.co"))?;
//! let sections = Sections::new(&object);
//! let dwarf = Dwarf::new(&sections);
//! let symbolizer = Symbolizer::new(object, &dwarf);
//!
//! let frames: Vec<_> = symbolizer.frames(symbolizer.code_address(0x1f20)).collect();
//! assert_eq!(frames[0].function.unwrap().name, Some(&b"square"[..]));
//! assert_eq!(frames[0].location.line, 23);
//! assert_eq!(frames[1].function.unwrap().name, Some(&b"frames"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The answers ([`Frame`], [`Location`], [`Variable`]) say nothing of the format that they came
//! from. All that knows a format is in the module of its name.

mod answers;
mod codeview;
mod debug_file;
mod dwarf;
mod faults;
mod intervals;
mod spirv;
mod symbols;

use std::sync::OnceLock;

pub use answers::{Frame, Function, Line, Location, SourceFile, Symbol, Variable};
pub use codeview::{CoffObject, Pdb, PdbId, PdbReference};
pub use debug_file::DebugFileSearch;
pub use dwarf::SplitUnits;
use gcnkit_debuginfo::info::Dwarf;
pub use gcnkit_debuginfo::{Address, Error};
use gcnkit_object::{CodeObject, elf};
use smallvec::SmallVec;

use codeview::CodeViewIndex;
use dwarf::DwarfIndex;
use spirv::SpirvIndex;
use symbols::SymbolIndex;

/// Answers questions about the addresses of one file of code.
///
/// An [`Address`] names its section in a relocatable object, and no section in a linked one. In
/// SPIR-V it counts words from the start of the module.
pub struct Symbolizer<'a> {
    /// The loaded sections of a relocatable object: index, size, and whether it holds code.
    sections: Vec<(u32, u64, bool)>,
    symbols: OnceLock<SymbolIndex<'a>>,
    debug: Debug<'a>,
}

enum Debug<'a> {
    Dwarf(CodeObject<'a>, DwarfIndex<'a>),
    CodeView(CodeViewIndex<'a>),
    Spirv(SpirvIndex<'a>),
}

impl<'a> Symbolizer<'a> {
    /// Takes symbols from `object`, and the rest from `dwarf`, which may be a separate file's.
    pub fn new(object: CodeObject<'a>, dwarf: &'a Dwarf<'a>) -> Self {
        let sections = object.is_relocatable().then(|| object.sections()).into_iter().flatten();
        let sections = sections
            .filter(|section| section.has(elf::SHF_ALLOC) && section.kind != elf::SHT_NOTE)
            .map(|section| (section.index as u32, section.size, section.has(elf::SHF_EXECINSTR)));
        let debug = Debug::Dwarf(object, DwarfIndex::new(dwarf, object.is_relocatable()));
        Self::with(sections.collect(), debug)
    }

    /// Answers from the CodeView in an object.
    pub fn of_coff(object: &'a CoffObject<'a>) -> Self {
        Self::with(object.loaded_sections(), Debug::CodeView(CodeViewIndex::of_object(object)))
    }

    /// Answers for the PE file that `pdb` describes, as loaded at `image_base`.
    pub fn of_pdb(pdb: &'a Pdb<'a>, image_base: u64) -> Result<Self, Error> {
        Ok(Self::with(Vec::new(), Debug::CodeView(CodeViewIndex::of_pdb(pdb, image_base)?)))
    }

    /// Answers for a SPIR-V module, which is read at once.
    pub fn of_spirv(module: &'a [u8]) -> Self {
        Self::with(Vec::new(), Debug::Spirv(SpirvIndex::new(module)))
    }

    fn with(sections: Vec<(u32, u64, bool)>, debug: Debug<'a>) -> Self {
        Self { sections, symbols: OnceLock::new(), debug }
    }

    /// Lets functions be found in split DWARF. Without this, a skeleton gives only what it holds.
    pub fn with_split_units(mut self, find: SplitUnits<'a>) -> Self {
        if let Debug::Dwarf(_, index) = &mut self.debug {
            index.split_units = Some(find);
        }
        self
    }

    /// Whether there is any debug information.
    pub fn has_debug_info(&self) -> bool {
        match &self.debug {
            Debug::Dwarf(_, index) => !index.is_empty(),
            Debug::CodeView(_) => true,
            Debug::Spirv(index) => index.has_lines(),
        }
    }

    /// Whether the answers come from CodeView.
    pub fn is_codeview(&self) -> bool {
        matches!(self.debug, Debug::CodeView(_))
    }

    /// The code address that a bare number means. In a relocatable object, where every section
    /// starts at 0, that is in the first section of code that is long enough.
    pub fn code_address(&self, value: u64) -> Address {
        self.address_in(value, true)
    }

    /// The data address that a bare number means, as [`Self::code_address`] does for code.
    pub fn data_address(&self, value: u64) -> Address {
        self.address_in(value, false)
    }

    fn address_in(&self, value: u64, code: bool) -> Address {
        let found =
            self.sections.iter().find(|&&(_, size, is_code)| is_code == code && value < size);
        Address { value, section: found.map(|section| section.0) }
    }

    /// The source position of the instruction at `address`. In DWARF this reads only line tables,
    /// and [`Line::end`] lets a caller that walks through code skip most lookups.
    pub fn line(&self, address: Address) -> Option<Line<'_>> {
        self.find_line(address, false)
    }

    /// As [`Self::line`], but code that has line 0 gets the nearest line before it.
    pub fn nearest_line(&self, address: Address) -> Option<Line<'_>> {
        self.find_line(address, true)
    }

    #[inline]
    fn find_line(&self, address: Address, skip_line_zero: bool) -> Option<Line<'_>> {
        match &self.debug {
            Debug::Dwarf(_, index) => index.line(address, skip_line_zero),
            Debug::CodeView(index) => index.line(address),
            Debug::Spirv(index) => index.line(address.value, skip_line_zero),
        }
    }

    /// The frames at `address`, from the innermost inlined call to the function that holds it.
    /// There is always one, though it may have neither function nor location.
    pub fn frames(&self, address: Address) -> impl Iterator<Item = Frame<'_>> {
        let mut listed = SmallVec::<[Frame<'_>; 2]>::new();
        match &self.debug {
            Debug::Dwarf(..) => {}
            Debug::CodeView(index) => index.frames(address, self.symbol_index(), &mut listed),
            Debug::Spirv(index) => index.frames(address.value, &mut listed),
        }
        let (mut dwarf, mut listed) =
            (self.dwarf().map(|index| index.frames(address)), listed.into_iter());
        std::iter::from_fn(move || dwarf.as_mut().map_or_else(|| listed.next(), Iterator::next))
    }

    fn dwarf(&self) -> Option<&DwarfIndex<'a>> {
        match &self.debug {
            Debug::Dwarf(_, index) => Some(index),
            _ => None,
        }
    }

    /// The variables and parameters of the innermost function at `address`, and of the calls
    /// inlined into it. Only DWARF is read for these.
    pub fn locals(&self, address: Address) -> Vec<Variable<'_>> {
        self.dwarf().map(|index| index.locals(address)).unwrap_or_default()
    }

    /// Where the global variable that starts at `address` is declared. Only DWARF is read for this.
    pub fn declaration(&self, address: Address) -> Option<Location<'_>> {
        self.dwarf()?.declaration(address)
    }

    /// The symbol that covers `address`. One with no size covers all up to the next.
    pub fn symbol(&self, address: Address) -> Option<&Symbol<'a>> {
        self.symbol_index().covering(address).filter(|symbol| match &self.debug {
            Debug::CodeView(index) => index.may_cover(symbol, address),
            _ => true,
        })
    }

    /// The symbols of code and data, by address.
    pub fn symbols(&self) -> &[Symbol<'a>] {
        &self.symbol_index().all
    }

    /// The symbols with this name, by address.
    pub fn symbols_named(&self, name: &[u8]) -> impl Iterator<Item = &Symbol<'a>> {
        self.symbol_index().named(name)
    }

    /// The start and size of each function that CodeView gives this qualified name, with any
    /// template arguments. This reads all of the debug information.
    pub fn procedures_called(&self, name: &[u8]) -> Vec<(Address, u64)> {
        match &self.debug {
            Debug::CodeView(index) => index.procedures_called(name),
            _ => Vec::new(),
        }
    }

    /// Takes the faults that have been found in the debug information since the last call.
    /// Lookups go on past them, with what could be read.
    pub fn take_errors(&self) -> Vec<Error> {
        match &self.debug {
            Debug::Dwarf(_, index) => index.faults.take(),
            Debug::CodeView(index) => index.faults.take(),
            Debug::Spirv(index) => index.faults.take(),
        }
    }

    fn symbol_index(&self) -> &SymbolIndex<'a> {
        self.symbols.get_or_init(|| match &self.debug {
            Debug::Dwarf(object, _) => SymbolIndex::of_code_object(object),
            Debug::CodeView(index) => SymbolIndex::new(index.symbols()),
            Debug::Spirv(index) => SymbolIndex::new(index.symbols()),
        })
    }
}
