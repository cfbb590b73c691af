//! Sections, and the place in them at which the next byte goes.

use crate::error::lossy;
use crate::object::Part;
use crate::{Emitter, Error, Symbol};

/// ELF's section flags.
pub mod flags {
    /// `w`: writable.
    pub const WRITE: u64 = 0x1;
    /// `a`: loaded.
    pub const ALLOC: u64 = 0x2;
    /// `x`: executable.
    pub const EXECUTE: u64 = 0x4;
    /// `M`: equal entries may be merged.
    pub const MERGE: u64 = 0x10;
    /// `S`: the entries are strings.
    pub const STRINGS: u64 = 0x20;
    /// `o`: kept and ordered with another section.
    pub const LINK_ORDER: u64 = 0x80;
    /// `G`: part of a group.
    pub const GROUP: u64 = 0x200;
    /// `T`: thread-local.
    pub const TLS: u64 = 0x400;
    /// `R`: kept even if nothing refers to it.
    pub const RETAIN: u64 = 0x20_0000;
    /// `e`: left out by the linker.
    pub const EXCLUDE: u64 = 0x8000_0000;

    /// Each flag's letter, in the order in which text shows them.
    pub const LETTERS: [(u8, u64); 10] = [
        (b'a', ALLOC),
        (b'e', EXCLUDE),
        (b'x', EXECUTE),
        (b'w', WRITE),
        (b'M', MERGE),
        (b'S', STRINGS),
        (b'T', TLS),
        (b'o', LINK_ORDER),
        (b'G', GROUP),
        (b'R', RETAIN),
    ];
}

use flags::*;

/// ELF's section types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectionType(pub u32);

impl SectionType {
    /// Code or data.
    pub const PROGBITS: Self = Self(1);
    /// Notes.
    pub const NOTE: Self = Self(7);
    /// Zeros that take no room in the file.
    pub const NOBITS: Self = Self(8);

    const NAMES: [(&str, Self); 10] = [
        ("progbits", Self::PROGBITS),
        ("note", Self::NOTE),
        ("nobits", Self::NOBITS),
        ("init_array", Self(14)),
        ("fini_array", Self(15)),
        ("preinit_array", Self(16)),
        ("unwind", Self(0x7000_0001)),
        ("llvm_linker_options", Self(0x6fff_4c01)),
        ("llvm_dependent_libraries", Self(0x6fff_4c04)),
        ("llvm_offloading", Self(0x6fff_4c0b)),
    ];

    /// The type that `.section` calls `name`, such as `progbits`.
    pub fn by_name(name: &[u8]) -> Option<Self> {
        Self::NAMES.iter().find(|row| row.0.as_bytes() == name).map(|row| row.1)
    }
}

/// What a name implies, alone or before a further dot.
const CONVENTIONS: [(&str, u64, SectionType); 13] = [
    (".text", ALLOC | EXECUTE, SectionType::PROGBITS),
    (".rodata", ALLOC, SectionType::PROGBITS),
    (".data", ALLOC | WRITE, SectionType::PROGBITS),
    (".bss", ALLOC | WRITE, SectionType::NOBITS),
    (".rodata1", ALLOC, SectionType::PROGBITS),
    (".data1", ALLOC | WRITE, SectionType::PROGBITS),
    (".init", ALLOC | EXECUTE, SectionType::PROGBITS),
    (".fini", ALLOC | EXECUTE, SectionType::PROGBITS),
    (".tdata", ALLOC | WRITE | TLS, SectionType::PROGBITS),
    (".tbss", ALLOC | WRITE | TLS, SectionType::NOBITS),
    (".init_array", ALLOC | WRITE, SectionType(14)),
    (".fini_array", ALLOC | WRITE, SectionType(15)),
    (".preinit_array", ALLOC | WRITE, SectionType(16)),
];

/// Sections that have these flags and this entry size unless they are given others.
const STANDARD: [(&str, u64, u64); 3] = [
    (".debug_str", MERGE | STRINGS, 1),
    (".debug_line_str", MERGE | STRINGS, 1),
    (".eh_frame", ALLOC, 0),
];

/// Describes a section. Two with the same name, group, link and number are the same one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Section {
    /// Its name.
    pub name: Vec<u8>,
    /// Its [`flags`], beyond those that its name implies: `.text.f` is loaded and executable.
    pub flags: u64,
    /// Its type, if not the one that its name implies.
    pub kind: Option<SectionType>,
    /// The size of the entries that may be merged.
    pub entry_size: u64,
    /// The symbol that names its group.
    pub group: Option<Symbol>,
    /// Whether the linker keeps only one group of that name.
    pub comdat: bool,
    /// A symbol in the section that this one goes with.
    pub linked_to: Option<Symbol>,
    /// Tells apart sections that are otherwise the same.
    pub unique: Option<u32>,
}

impl Section {
    /// The section called `name`, as it was before or as its name implies.
    pub fn named(name: impl AsRef<[u8]>) -> Self {
        Self { name: name.as_ref().into(), ..Self::default() }
    }

    /// Sets [`Section::flags`].
    pub fn with_flags(self, flags: u64) -> Self {
        Self { flags, ..self }
    }

    /// Sets [`Section::kind`].
    pub fn with_type(self, kind: SectionType) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Adds what the name and the other fields imply.
    fn completed(&self) -> Self {
        let mut section = self.clone();
        let convention = CONVENTIONS
            .iter()
            .find(|row| matches!(self.name.strip_prefix(row.0.as_bytes()), Some([] | [b'.', ..])));
        let other =
            if self.name.starts_with(b".note") { SectionType::NOTE } else { SectionType::PROGBITS };
        section.kind.get_or_insert(convention.map_or(other, |row| row.2));
        section.flags |= convention.map_or(0, |row| row.1) | self.group.map_or(0, |_| GROUP);
        if let Some(row) =
            STANDARD.iter().find(|row| row.0.as_bytes() == self.name && self.flags == 0)
        {
            (section.flags, section.entry_size) = (row.1, row.2);
        }
        section
    }
}

pub(crate) type SectionKey = (Vec<u8>, Option<Symbol>, Option<Symbol>, Option<u32>);

/// A section that has been entered.
pub(crate) struct OpenSection {
    /// With [`Section::kind`] set.
    pub header: Section,
    pub symbol: Symbol,
    pub alignment: u64,
    /// Its subsections' numbers and parts, in order.
    pub parts: Vec<(u32, u32)>,
    pub size: u64,
    /// A label at its end, if something needs one.
    pub end: Option<Symbol>,
}

impl OpenSection {
    pub fn is_nobits(&self) -> bool {
        self.header.kind == Some(SectionType::NOBITS)
    }

    pub fn is_code(&self) -> bool {
        self.header.flags & EXECUTE != 0
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        Error::Section { name: lossy(&self.header.name), problem: problem.to_string() }
    }
}

/// A place in a [`Part`]: after so many bytes of its data and so many of its gaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub part: u32,
    pub offset: u32,
    pub gaps: u32,
}

impl Emitter {
    /// Sends what follows to the end of `section`.
    pub fn switch_section(&mut self, section: &Section) -> Result<(), Error> {
        self.switch_subsection(Some(section), 0)
    }

    /// Sends what follows to a subsection of `section`, or of the current one. A section's
    /// subsections are joined in the order of their numbers.
    pub fn switch_subsection(
        &mut self,
        section: Option<&Section>,
        number: u32,
    ) -> Result<(), Error> {
        let index = match section {
            Some(section) => self.open(section)?,
            None => self.section_index(),
        };
        let parts = &mut self.sections[index].parts;
        let position =
            parts.binary_search_by_key(&number, |part| part.0).unwrap_or_else(|position| {
                parts.insert(position, (number, self.parts.len() as u32));
                self.parts.push(Part::new(index, number));
                position
            });
        let part = parts[position].1;
        self.previous_part = Some(self.part);
        self.enter(part);
        Ok(())
    }

    /// Remembers the current section, for [`Emitter::pop_section`].
    pub fn push_section(&mut self) {
        self.section_stack.push((self.part, self.previous_part));
    }

    /// Returns to the section of the last [`Emitter::push_section`].
    pub fn pop_section(&mut self) -> Result<(), Error> {
        let unmatched = Error::Invalid(".popsection without corresponding .pushsection");
        let (part, previous) = self.section_stack.pop().ok_or(unmatched)?;
        self.previous_part = previous;
        self.enter(part);
        Ok(())
    }

    /// Returns to the section before the last switch.
    pub fn previous_section(&mut self) -> Result<(), Error> {
        let part =
            self.previous_part.ok_or(Error::Invalid(".previous without corresponding .section"))?;
        self.previous_part = Some(self.part);
        self.enter(part);
        Ok(())
    }

    /// Runs `body` in `section`, and returns to the current one.
    pub fn in_section<T>(
        &mut self,
        section: &Section,
        body: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.push_section();
        let result = self.switch_section(section).and_then(|()| body(self));
        self.pop_section().and(result)
    }

    /// The group of the current section, and whether it is a COMDAT.
    pub fn current_group(&self) -> (Option<Symbol>, bool) {
        let header = &self.section().header;
        (header.group, header.comdat)
    }

    /// Whether the current section is executable.
    pub fn is_in_code(&self) -> bool {
        self.section().is_code()
    }

    pub(crate) fn section_index(&self) -> usize {
        self.parts[self.part as usize].section
    }

    pub(crate) fn section(&self) -> &OpenSection {
        &self.sections[self.section_index()]
    }

    pub(crate) fn section_of(&self, place: Place) -> usize {
        self.parts[place.part as usize].section
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        let part = &self.parts[self.part as usize];
        Place { part: self.part, offset: part.data.len() as u32, gaps: part.gaps.len() as u32 }
    }

    /// The index of `section`, which is made if it is new.
    fn open(&mut self, section: &Section) -> Result<usize, Error> {
        let key = (section.name.clone(), section.group, section.linked_to, section.unique);
        let header = section.completed();
        if section.linked_to.is_some_and(|symbol| self.symbols[symbol].place().is_none()) {
            return Err(Error::Invalid("linked-to symbol is not in a section"));
        }
        if let Some(&index) = self.section_indices.get(&key) {
            let known = &self.sections[index];
            let is_described =
                section.flags != 0 || section.entry_size != 0 || section.kind.is_some();
            let changed = if section.kind.is_some() && header.kind != known.header.kind {
                "type"
            } else if is_described && header.flags != known.header.flags {
                "flags"
            } else if is_described && header.entry_size != known.header.entry_size {
                "entry size"
            } else {
                return Ok(index);
            };
            return Err(known.error(format_args!("was declared with a different {changed} before")));
        }
        let mut symbol = self.symbol(&section.name);
        if self.symbols[symbol].is_defined() {
            symbol = self.symbols.unlisted(&section.name);
        }
        let (index, part) = (self.sections.len(), self.parts.len() as u32);
        let entry = &mut self.symbols[symbol];
        entry.definition = crate::symbol::Definition::Label(Place { part, offset: 0, gaps: 0 });
        (entry.is_section, entry.temporary, entry.binding) = (true, true, None);
        section.group.into_iter().chain([symbol]).for_each(|symbol| self.symbols.enlist(symbol));
        self.parts.push(Part::new(index, 0));
        self.sections.push(OpenSection {
            header,
            symbol,
            alignment: 1,
            parts: vec![(0, part)],
            size: 0,
            end: None,
        });
        self.section_indices.insert(key, index);
        Ok(index)
    }

    /// Opens `.text`, where output starts. Text doesn't say so until it is asked for by name.
    pub(crate) fn open_text_section(&mut self) {
        if let Ok(index) = self.open(&Section::named(".text")) {
            self.sections[index].alignment = 4;
        }
    }

    pub(crate) fn enter(&mut self, part: u32) {
        // A location with no code after it makes no row in another section.
        self.lines.is_pending &= self.part == part;
        self.part = part;
        if !self.is_text() || self.printed_part.replace(part) == Some(part) {
            return;
        }
        let (section, number) = (self.section().header.clone(), self.parts[part as usize].number);
        let Some(mut text) = self.printer() else { return };
        if matches!(&section.name[..], b".text" | b".data")
            && section.unique.or(section.group.map(|_| 0)).is_none()
        {
            text.text("\t").text(&section.name);
            return if number == 0 { text.end() } else { text.text("\t").number(number).end() };
        }
        let letters = LETTERS.iter().filter(|letter| section.flags & letter.1 != 0);
        let letters: Vec<u8> = letters.map(|letter| letter.0).collect();
        text.directive(".section").name(&section.name, b"_.").text(",").string(&letters).text(",@");
        match SectionType::NAMES.iter().find(|row| Some(row.1) == section.kind) {
            Some(row) => text.text(row.0),
            None => text.hex(section.kind.map_or(0, |kind| kind.0.into()), 1),
        };
        if section.entry_size != 0 {
            text.text(",").number(section.entry_size);
        }
        match section.linked_to {
            Some(symbol) => text.text(",").symbol(symbol),
            None => text.text(if section.flags & LINK_ORDER != 0 { ",0" } else { "" }),
        };
        if let Some(group) = section.group {
            let name = text.symbols.name(group);
            text.text(",").name(name, b"_.").text(if section.comdat { ",comdat" } else { "" });
        }
        if let Some(unique) = section.unique {
            text.text(",unique,").number(unique);
        }
        text.end();
        if number != 0 {
            text.directive(".subsection").number(number).end();
        }
    }
}
