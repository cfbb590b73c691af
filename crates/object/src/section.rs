//! Sections and their contents.

use std::borrow::Cow;
use std::fmt;

use gcnkit_container::inflate::{self, Method};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, Pod, elf};

use crate::code_object::{string_at, table};
use crate::{CodeObject, Error};

/// A section header, with its name looked up. It displays as `section .name`.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    /// Its place in the section table.
    pub index: usize,
    /// Its name; empty if `sh_name` points outside the name table.
    pub name: &'a [u8],
    /// `sh_type`.
    pub kind: elf::SectionType,
    /// `sh_flags`.
    pub flags: elf::SectionFlags,
    /// `sh_addr`.
    pub address: u64,
    /// `sh_offset`.
    pub offset: u64,
    /// `sh_size`.
    pub size: u64,
    /// `sh_link`.
    pub link: u32,
    /// `sh_info`.
    pub info: u32,
    /// `sh_addralign`.
    pub align: u64,
    /// `sh_entsize`.
    pub entry_size: u64,
}

impl Section<'_> {
    /// Whether `flag` is set.
    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// The bytes that it takes in the file.
    pub fn file_size(&self) -> u64 {
        if matches!(self.kind, elf::SHT_NOBITS | elf::SHT_NULL) { 0 } else { self.size }
    }
}

impl fmt::Display for Section<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            [] => write!(f, "section {}", self.index),
            name => write!(f, "section {}", String::from_utf8_lossy(name)),
        }
    }
}

impl<'a> CodeObject<'a> {
    /// Every section, the null one at index 0 included.
    pub fn sections(&self) -> impl ExactSizeIterator<Item = Section<'a>> + Clone + use<'a> {
        let object = *self;
        self.sections.iter().enumerate().map(move |(index, header)| object.describe(index, header))
    }

    /// The section with this index.
    pub fn section(&self, index: usize) -> Result<Section<'a>, Error> {
        let header = self.sections.get(index).ok_or_else(|| {
            let cause =
                format!("section {index} is referred to, but there are {}", self.sections.len());
            Error::malformed("the section header table", self.header().e_shoff(LE), cause)
        })?;
        Ok(self.describe(index, header))
    }

    /// The first section with this name.
    pub fn section_by_name(&self, name: &str) -> Option<Section<'a>> {
        self.sections().find(|section| section.name == name.as_bytes())
    }

    /// A section's bytes as they are in the file.
    pub fn section_data(&self, section: &Section<'_>) -> Result<&'a [u8], Error> {
        self.section_records(section)
    }

    /// A section's bytes as whole records.
    pub(crate) fn section_records<T: Pod>(&self, section: &Section<'_>) -> Result<&'a [T], Error> {
        match section.file_size() / size_of::<T>() as u64 {
            0 => Ok(&[]),
            count => table(self.data(), section, section.offset, count),
        }
    }

    /// A section's bytes, inflated if it is `SHF_COMPRESSED` or a `.zdebug_*` section.
    pub fn uncompressed_data(&self, section: &Section<'_>) -> Result<Cow<'a, [u8]>, Error> {
        let data = self.section_data(section)?;
        let malformed = |cause: &dyn fmt::Display| Error::malformed(section, section.offset, cause);
        let (method, size, stream) = if section.has(elf::SHF_COMPRESSED) {
            let (header, stream) = object::from_bytes::<elf::CompressionHeader64<LE>>(data)
                .map_err(|()| malformed(&"too short for a compression header"))?;
            (header.ch_type.get(LE), header.ch_size.get(LE), stream)
        } else if section.name.starts_with(b".zdebug")
            && let Some((size, stream)) =
                data.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk)
        {
            (elf::ELFCOMPRESS_ZLIB, u64::from_be_bytes(*size), stream)
        } else {
            return Ok(Cow::Borrowed(data));
        };
        let method = match method {
            elf::ELFCOMPRESS_ZLIB => Method::Zlib,
            elf::ELFCOMPRESS_ZSTD => Method::Zstd,
            other => return Err(malformed(&format_args!("unknown compression type {}", other.0))),
        };
        inflate::exactly(method, stream, size).map(Cow::Owned).map_err(|cause| malformed(&cause))
    }

    fn describe(&self, index: usize, header: &elf::SectionHeader64<LE>) -> Section<'a> {
        Section {
            index,
            name: string_at(self.section_names, header.sh_name(LE).into()).unwrap_or_default(),
            kind: header.sh_type(LE),
            flags: header.sh_flags(LE),
            address: header.sh_addr(LE),
            offset: header.sh_offset(LE),
            size: header.sh_size(LE),
            link: header.sh_link(LE),
            info: header.sh_info(LE),
            align: header.sh_addralign(LE),
            entry_size: header.sh_entsize(LE),
        }
    }
}
