//! Lays a draft out as a file.

use gcnkit_object::elf;
use object::{LittleEndian as LE, U32, U64, bytes_of, bytes_of_slice};

use super::check::stray_segments;
use super::{Draft, Expected, Part, Segment};
use crate::error::{Result, refuse};
use crate::fat_binary::PAGE;
use crate::rope::Rope;

impl Draft<'_> {
    /// The file, and what reading it back must find.
    pub fn finish(mut self) -> Result<(Rope, Expected)> {
        self.renumber()?;
        let mut file = self.body.clone();
        let mut behind: Vec<_> =
            self.parts.iter_mut().skip(1).filter(|part| !part.is_in_body).collect();
        behind.sort_by_key(|part| part.header.offset);
        for part in behind {
            part.header.offset = file.align(part.header.align.min(PAGE));
            file.append(part.current());
        }
        let header = self.file_header(file.align(8))?;
        let section_table: Vec<_> = self.parts.iter().map(section_header).collect();
        file.append(bytes_of_slice(&section_table).to_vec());

        let segment_table: Vec<_> = self.segments.iter().map(segment_header).collect();
        let mut overlays = vec![
            (0, Rope::from(bytes_of(&header).to_vec())),
            (self.segment_table, bytes_of_slice(&segment_table).to_vec().into()),
        ];
        let dirty = self.parts.iter_mut().filter(|part| part.is_in_body && part.is_dirty);
        overlays.extend(dirty.map(|part| (part.header.offset, part.current())));
        let sections = self.parts.iter_mut().map(|part| (part.header.address, part.current()));
        let expected =
            Expected { sections: sections.collect(), stray_segments: stray_segments(&self.object) };
        Ok((overlay(&file, overlays)?, expected))
    }

    /// Numbers that don't fit in the header go in section 0.
    fn file_header(&mut self, section_table: u64) -> Result<elf::FileHeader64<LE>> {
        let small = |number: usize| u16::try_from(number).ok().filter(|&n| n < elf::SHN_LORESERVE);
        let (count, mut header) = (self.parts.len(), *self.object.header());
        let (Some(names), Some(segments)) = (self.names, small(self.segments.len())) else {
            refuse!("it has no section names, or too many segments");
        };
        header.e_phoff.set(LE, self.segment_table);
        header.e_phnum.set(LE, segments);
        header.e_shoff.set(LE, section_table);
        header.e_shnum.set(LE, small(count).unwrap_or(0));
        header.e_shstrndx.set(LE, small(names).map_or(elf::SHN_XINDEX, elf::SymbolSection));
        let first = &mut self.parts[0].header;
        first.size = small(count).map_or(count as u64, |_| 0);
        first.link = small(names).map_or(names as u32, |_| 0);
        Ok(header)
    }
}

/// `file` with each of `overlays` in place of the bytes at its offset.
fn overlay(file: &Rope, mut overlays: Vec<(u64, Rope)>) -> Result<Rope> {
    overlays.retain(|(_, contents)| contents.len() > 0);
    overlays.sort_by_key(|(offset, _)| *offset);
    let mut whole = Rope::default();
    for (offset, contents) in overlays {
        if offset < whole.len() {
            refuse!("its headers and sections overlap at {offset:#x}");
        }
        whole.append(file.slice(whole.len()..offset));
        whole.append(contents);
    }
    whole.append(file.slice(whole.len()..file.len()));
    Ok(whole)
}

fn section_header(Part { header, name_offset, .. }: &Part) -> elf::SectionHeader64<LE> {
    elf::SectionHeader64 {
        sh_name: U32::new(LE, *name_offset),
        sh_type: U32::new(LE, header.kind),
        sh_flags: U64::new(LE, header.flags),
        sh_addr: U64::new(LE, header.address),
        sh_offset: U64::new(LE, header.offset),
        sh_size: U64::new(LE, header.size),
        sh_link: U32::new(LE, header.link),
        sh_info: U32::new(LE, header.info),
        sh_addralign: U64::new(LE, header.align),
        sh_entsize: U64::new(LE, header.entry_size),
    }
}

fn segment_header(segment: &Segment) -> elf::ProgramHeader64<LE> {
    elf::ProgramHeader64 {
        p_type: U32::new(LE, segment.kind),
        p_flags: U32::new(LE, segment.flags),
        p_offset: U64::new(LE, segment.offset),
        p_vaddr: U64::new(LE, segment.address),
        p_paddr: U64::new(LE, segment.physical_address),
        p_filesz: U64::new(LE, segment.file_size),
        p_memsz: U64::new(LE, segment.size),
        p_align: U64::new(LE, segment.align),
    }
}
