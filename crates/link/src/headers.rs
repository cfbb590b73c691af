//! The ELF header, the program and section headers, and the build ID.

use std::io::{self, Write};

use gcnkit_object::elf;
use sha2::{Digest, Sha256};

use crate::layout::{FILE_HEADER_SIZE, SEGMENT_HEADER_SIZE, Segment};
use crate::record::Record;
use crate::sections::{Chunk, Role};
use crate::symbols::Subject;
use crate::{BuildId, Error, Errors, Linked};

const SECTION_HEADER_SIZE: u16 = 64;

impl Linked<'_> {
    pub(crate) fn write_headers(&mut self) -> Result<(), Error> {
        let mut strings = vec![0];
        let names: Vec<u32> =
            self.sections.iter().map(|section| strings.string(section.name)).collect();
        self.fill(Role::SectionNames, strings);
        let table_offset = self.assign_remaining_offsets()?.next_multiple_of(8);
        let mut table = vec![0; SECTION_HEADER_SIZE.into()];
        for (section, name) in self.sections.iter().zip(names) {
            table
                .u32(name)
                .u32(section.kind.0)
                .u64(section.flags)
                .u64(section.address)
                .u64(section.offset);
            table
                .u64(section.size)
                .u32(section.link)
                .u32(section.info)
                .u64(section.align)
                .u64(section.entry_size);
        }
        let mut front = self.file_header(table_offset);
        for segment in &self.segments {
            self.write_segment(&mut front, segment);
        }
        self.headers = vec![Chunk::bytes(0, front), Chunk::bytes(table_offset, table)];
        Ok(())
    }

    fn file_header(&self, section_table: u64) -> Vec<u8> {
        let entry = self.symbols.find(self.options.entry.as_bytes());
        let entry = entry.and_then(|id| self.address_of(Subject::Global(id), 0)).unwrap_or(0);
        let names = self.position(Role::SectionNames).map_or(0, |index| index as u16 + 1);
        let mut header = b"\x7fELF\x02\x01\x01".to_vec();
        header.u8(self.target.os_abi).u64(self.target.abi_version.into());
        header
            .u16(elf::ET_DYN.0)
            .u16(elf::EM_AMDGPU.0)
            .u32(1)
            .u64(entry)
            .u64(FILE_HEADER_SIZE)
            .u64(section_table);
        header.u32(self.target.flags).u16(FILE_HEADER_SIZE as u16);
        header.u16(SEGMENT_HEADER_SIZE as u16).u16(self.segments.len() as u16);
        header.u16(SECTION_HEADER_SIZE).u16(self.sections.len() as u16 + 1).u16(names);
        header
    }

    fn write_segment(&self, table: &mut Vec<u8>, segment: &Segment) {
        let sections = &self.sections[segment.sections.clone()];
        let (offset, address, file_size, size) = match sections.first().zip(sections.last()) {
            Some((first, last)) => {
                let holds_headers = segment.kind == elf::PT_LOAD && segment.sections.start == 0;
                let (offset, address) =
                    if holds_headers { (0, 0) } else { (first.offset, first.address) };
                (
                    offset,
                    address,
                    last.offset + last.file_size() - offset,
                    last.address + last.size - address,
                )
            }
            None if segment.kind == elf::PT_PHDR => {
                let size = SEGMENT_HEADER_SIZE * self.segments.len() as u64;
                (FILE_HEADER_SIZE, FILE_HEADER_SIZE, size, size)
            }
            None => (0, 0, 0, 0),
        };
        table.u32(segment.kind.0).u32(segment.flags).u64(offset).u64(address).u64(address);
        table.u64(file_size).u64(size).u64(segment.align);
    }

    pub(crate) fn build_id_note(&self, digest: &[u8; 32]) -> Option<Vec<u8>> {
        let id = match self.options.build_id.as_ref()? {
            BuildId::Digest(length) => &digest[..digest.len().min(*length)],
            BuildId::Given(bytes) => bytes,
        };
        let mut note = Vec::new();
        note.u32(4).u32(id.len() as u32).u32(elf::NT_GNU_BUILD_ID.0).string(b"GNU");
        note.extend_from_slice(id);
        note.resize(note.len().next_multiple_of(4), 0);
        Some(note)
    }

    /// The digest is that of the image with its note left zero.
    pub(crate) fn write_build_id(&mut self) -> Result<(), Errors> {
        let mut digester = Digester(Sha256::new());
        if matches!(self.options.build_id, Some(BuildId::Digest(_))) {
            self.stream_image(&mut digester)?;
        }
        if let Some(note) = self.build_id_note(&digester.0.finalize().into()) {
            self.fill(Role::BuildId, note);
        }
        Ok(())
    }
}

struct Digester(Sha256);

impl Write for Digester {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
