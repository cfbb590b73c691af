//! ELF notes.

use object::read::elf::{NoteIterator, ProgramHeader};
use object::{LittleEndian as LE, elf};

use crate::{CodeObject, Error};

/// The type of the `AMDGPU` note that holds MessagePack metadata.
pub const NT_AMDGPU_METADATA: u32 = 32;
/// The type of the `AMD` note that holds the YAML metadata of code object version 2.
pub const NT_AMD_HSA_METADATA: u32 = 10;

/// One note.
#[derive(Clone, Copy, Debug)]
pub struct Note<'a> {
    /// Its owner, such as `AMDGPU`, without the final NUL.
    pub name: &'a [u8],
    /// `n_type`.
    pub kind: u32,
    /// Its contents.
    pub data: &'a [u8],
}

impl<'a> CodeObject<'a> {
    /// The notes of every note section or, with no section headers, of every note segment.
    pub fn notes(&self) -> Result<Vec<Note<'a>>, Error> {
        let of_sections = self.sections().filter(|section| section.kind == elf::SHT_NOTE);
        let of_segments = self
            .segments()
            .iter()
            .filter(|segment| self.sections.is_empty() && segment.p_type(LE) == elf::PT_NOTE);
        let areas = of_sections.map(|section| (section.offset, section.size, section.align)).chain(
            of_segments
                .map(|segment| (segment.p_offset(LE), segment.p_filesz(LE), segment.p_align(LE))),
        );
        let mut notes = Vec::new();
        for (offset, size, align) in areas {
            let malformed = |cause| Error::malformed("the notes", offset, cause);
            let data = self.range("the note area", offset, size)?;
            for note in
                NoteIterator::<elf::FileHeader64<LE>>::new(LE, align, data).map_err(malformed)?
            {
                let note = note.map_err(malformed)?;
                notes.push(Note { name: note.name(), kind: note.n_type(LE).0, data: note.desc() });
            }
        }
        Ok(notes)
    }
}
