//! A code object as a program: sections cut into pieces, symbols, and the references among them.

mod addresses;
mod pieces;
mod references;
mod relocations;
mod sections;
mod selection;
mod symbols;

use std::collections::BTreeMap;

use gcnkit_isa::Isa;
use gcnkit_object::{CodeObject, RelocationKind};
use gcnkit_target::TargetId;
pub use pieces::{Content, Piece};
pub use sections::Section;
pub use symbols::{Symbol, quoted};

use crate::Error;

/// A byte of one of the program's sections, or the end of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// An index into [`Program::sections`].
    pub section: usize,
    pub offset: u64,
}

/// What an expression starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// An index into [`Program::symbols`].
    Symbol(usize),
    /// A place, which gets a label unless a symbol can stand for it.
    Place(Place),
    Zero,
}

/// Bytes that depend on where something is: a relocation, real or recovered from linked code.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub kind: &'static RelocationKind,
    pub base: Base,
    pub addend: i64,
}

pub struct Program<'a> {
    pub object: CodeObject<'a>,
    pub target: TargetId,
    pub isa: Isa,
    pub sections: Vec<Section<'a>>,
    /// In the order of their places; those with none come first.
    pub symbols: Vec<Symbol<'a>>,
    /// In the order of their places. Only alignment padding lies between them.
    pub pieces: Vec<Piece>,
    pub references: BTreeMap<Place, Reference>,
    /// The places that need a label, in order.
    pub labels: Vec<Place>,
    /// Whether only some of the pieces are selected.
    pub is_partial: bool,
    pub warnings: Vec<String>,
    /// For a linked object, the sections that are loaded, by address.
    by_address: Vec<usize>,
    /// For a linked object, what each slot of the global offset table holds, by address.
    slots: BTreeMap<u64, Reference>,
}

impl<'a> Program<'a> {
    /// Reads `object`, and selects the pieces that `kernels` need, or all of them.
    pub fn read(object: CodeObject<'a>, kernels: Option<&[&[u8]]>) -> Result<Self, Error> {
        if object.version() == Some(2) {
            let message = "code object version 2 has no assembly syntax that is still supported";
            return Err(Error::Unsupported(message.into()));
        }
        let target = object.target().ok_or_else(|| {
            Error::Unsupported(format!("unknown processor {:#x}", object.flags() as u8))
        })?;
        let mut program = Self {
            object,
            target,
            isa: Isa::new(target.processor.name)?,
            sections: sections::read(&object)?,
            symbols: Vec::new(),
            pieces: Vec::new(),
            references: BTreeMap::new(),
            labels: Vec::new(),
            is_partial: kernels.is_some(),
            warnings: Vec::new(),
            by_address: Vec::new(),
            slots: BTreeMap::new(),
        };
        program.index_addresses();
        program.read_symbols()?;
        program.read_relocations()?;
        program.cut_pieces();
        program.select(kernels)?;
        Ok(program)
    }

    /// The bytes from `place` to the end of its section; none in a section like `.bss`.
    pub fn bytes_from(&self, place: Place) -> &'a [u8] {
        self.sections[place.section].data.get(place.offset as usize..).unwrap_or_default()
    }

    /// The address of `place` or, in a relocatable object, its offset.
    pub fn address(&self, place: Place) -> u64 {
        self.sections[place.section].header.address.wrapping_add(place.offset)
    }

    fn index_addresses(&mut self) {
        let is_loaded = |&index: &usize| self.sections[index].is_loaded();
        self.by_address = (0..self.sections.len()).filter(is_loaded).collect();
        self.by_address.sort_by_key(|&index| {
            let header = &self.sections[index].header;
            (header.address, header.size)
        });
    }

    /// The place that an address of a linked object stands for.
    fn place_at(&self, address: u64) -> Option<Place> {
        let header = |index: usize| &self.sections[index].header;
        let after = self.by_address.partition_point(|&index| header(index).address <= address);
        let section = *self.by_address[..after].last()?;
        let offset = address - header(section).address;
        (offset <= header(section).size).then_some(Place { section, offset })
    }
}

impl Place {
    pub fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    pub fn plus(self, distance: usize) -> Self {
        self.at(self.offset.saturating_add(distance as u64))
    }
}
