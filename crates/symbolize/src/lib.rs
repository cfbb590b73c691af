//! Turns addresses in a code object into source lines, inlined frames and symbols.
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
//! from. All that knows DWARF is in the module `dwarf`.

mod answers;
mod debug_file;
mod dwarf;
mod intervals;
mod symbols;

use std::sync::OnceLock;

pub use answers::{Frame, Function, Line, Location, SourceFile, Symbol, Variable};
pub use debug_file::DebugFileSearch;
pub use dwarf::SplitUnits;
use gcnkit_debuginfo::info::Dwarf;
pub use gcnkit_debuginfo::{Address, Error};
use gcnkit_object::{CodeObject, elf};

/// Answers questions about the addresses of one code object.
///
/// An [`Address`] names its section in a relocatable object, and no section in a linked one.
pub struct Symbolizer<'a> {
    object: CodeObject<'a>,
    symbols: OnceLock<symbols::SymbolIndex<'a>>,
    debug: dwarf::DwarfIndex<'a>,
}

impl<'a> Symbolizer<'a> {
    /// Takes symbols from `object`, and the rest from `dwarf`, which may be a separate file's.
    pub fn new(object: CodeObject<'a>, dwarf: &'a Dwarf<'a>) -> Self {
        let debug = dwarf::DwarfIndex::new(dwarf, object.is_relocatable());
        Self { object, symbols: OnceLock::new(), debug }
    }

    /// Lets functions be found in split DWARF. Without this, a skeleton gives only what it holds.
    pub fn with_split_units(mut self, find: SplitUnits<'a>) -> Self {
        self.debug.split_units = Some(find);
        self
    }

    /// Whether there is any debug information.
    pub fn has_debug_info(&self) -> bool {
        !self.debug.is_empty()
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
        let find = || {
            self.object.sections().find(|section| {
                section.has(elf::SHF_ALLOC)
                    && section.has(elf::SHF_EXECINSTR) == code
                    && section.kind != elf::SHT_NOTE
                    && value < section.size
            })
        };
        let section = self.object.is_relocatable().then(find).flatten();
        Address { value, section: section.map(|section| section.index as u32) }
    }

    /// The source position of the instruction at `address`. This reads only line tables, and
    /// [`Line::end`] lets a caller that walks through code skip most lookups.
    pub fn line(&self, address: Address) -> Option<Line<'_>> {
        self.debug.line(address, false)
    }

    /// As [`Self::line`], but code that has line 0 gets the nearest line before it.
    pub fn nearest_line(&self, address: Address) -> Option<Line<'_>> {
        self.debug.line(address, true)
    }

    /// The frames at `address`, from the innermost inlined call to the function that holds it.
    /// There is always one, though it may have neither function nor location.
    pub fn frames(&self, address: Address) -> impl Iterator<Item = Frame<'_>> {
        self.debug.frames(address)
    }

    /// The variables and parameters of the innermost function at `address`, and of the calls
    /// inlined into it.
    pub fn locals(&self, address: Address) -> Vec<Variable<'_>> {
        self.debug.locals(address)
    }

    /// Where the global variable that starts at `address` is declared.
    pub fn declaration(&self, address: Address) -> Option<Location<'_>> {
        self.debug.declaration(address)
    }

    /// The symbol that covers `address`. One with no size covers all up to the next.
    pub fn symbol(&self, address: Address) -> Option<&Symbol<'a>> {
        self.symbol_index().covering(address)
    }

    /// The symbols of code and data, by address.
    pub fn symbols(&self) -> &[Symbol<'a>] {
        &self.symbol_index().all
    }

    /// The symbols with this name, by address.
    pub fn symbols_named(&self, name: &[u8]) -> impl Iterator<Item = &Symbol<'a>> {
        self.symbol_index().named(name)
    }

    /// Takes the faults that have been found in the debug information since the last call.
    /// Lookups go on past them, with what could be read.
    pub fn take_errors(&self) -> Vec<Error> {
        self.debug.take_errors()
    }

    fn symbol_index(&self) -> &symbols::SymbolIndex<'a> {
        self.symbols.get_or_init(|| symbols::SymbolIndex::new(&self.object))
    }
}
