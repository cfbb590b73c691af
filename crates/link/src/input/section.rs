//! A section of an input that may go to the output.

use std::borrow::Cow;

use gcnkit_object::{Section, elf};

use crate::merge::Piece;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Not content, stripped, or a second copy of a COMDAT group.
    Dropped,
    /// Not reached by garbage collection, or not yet.
    Unused,
    Live,
}

pub(crate) struct InputSection<'a> {
    pub header: Section<'a>,
    pub data: Cow<'a, [u8]>,
    pub state: State,
    /// The index that its relocation section has in the file.
    pub relocations: Option<u32>,
    /// The index of its group in [`File::groups`].
    pub group: Option<u32>,
    /// Its strings or constants, if it is merged with others.
    pub pieces: Vec<Piece>,
    /// The piece in which each block of its bytes starts.
    pub piece_index: Vec<u32>,
    /// The index of the output section that holds it.
    pub output: u32,
    /// Where it, or the merged data that holds its pieces, starts in that section.
    pub offset: u64,
}

impl<'a> InputSection<'a> {
    pub(super) fn new(header: Section<'a>, data: Cow<'a, [u8]>) -> Self {
        Self {
            header,
            data,
            state: State::Unused,
            relocations: None,
            group: None,
            pieces: Vec::new(),
            piece_index: Vec::new(),
            output: 0,
            offset: 0,
        }
    }

    /// A section that the linker adds to a file.
    pub fn added(
        name: &'a [u8],
        kind: elf::SectionType,
        flags: elf::SectionFlags,
        size: u64,
        align: u64,
    ) -> Self {
        let (index, address, offset, link, info, entry_size) = Default::default();
        let header = Section {
            index,
            name,
            kind,
            flags,
            address,
            offset,
            size,
            link,
            info,
            align,
            entry_size,
        };
        Self::new(header, Cow::Borrowed(&[]))
    }

    pub fn is_loaded(&self) -> bool {
        self.header.flags.0 & elf::SHF_ALLOC.0 != 0
    }

    /// Whether the linker added it for a common symbol.
    pub fn is_common(&self) -> bool {
        self.header.index == 0 && self.header.kind == elf::SHT_NOBITS
    }

    pub fn is_eh_frame(&self) -> bool {
        self.header.name == b".eh_frame"
    }

    pub fn is_debug(&self) -> bool {
        !self.is_loaded() && self.header.name.starts_with(b".debug")
    }
}
