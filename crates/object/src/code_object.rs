//! The ELF header and the tables that it points to.

use std::fmt::Display;

use gcnkit_target::TargetId;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Pod, elf};

use crate::Error;

/// An AMDGPU ELF image, linked or relocatable.
#[derive(Clone, Copy)]
pub struct CodeObject<'a> {
    data: &'a [u8],
    header: &'a elf::FileHeader64<LE>,
    segments: &'a [elf::ProgramHeader64<LE>],
    pub(crate) sections: &'a [elf::SectionHeader64<LE>],
    pub(crate) section_names: &'a [u8],
}

impl<'a> CodeObject<'a> {
    /// Reads the header and finds the section and segment tables. The machine isn't checked.
    pub fn parse(data: &'a [u8]) -> Result<Self, Error> {
        if !data.starts_with(b"\x7fELF\x02\x01") {
            return Err(Error::NotElf64);
        }
        let header: &elf::FileHeader64<LE> = &table(data, "the ELF header", 0, 1)?[0];
        let mut object = Self { data, header, segments: &[], sections: &[], section_names: &[] };
        let malformed = |cause| Error::malformed("the ELF header", 0, cause);
        if header.e_shoff(LE) != 0 {
            let what = "the section header table";
            table::<elf::SectionHeader64<LE>>(
                data,
                what,
                header.e_shoff(LE),
                header.e_shnum(LE).max(1).into(),
            )?;
            object.sections = header.section_headers(LE, data).map_err(malformed)?;
        }
        if header.e_phoff(LE) != 0 {
            let count = header.phnum(LE, data).map_err(malformed)?;
            object.segments =
                table(data, "the program header table", header.e_phoff(LE), count.into())?;
        }
        if !object.sections.is_empty() && header.e_shstrndx(LE) != elf::SHN_UNDEF {
            let names = object.section(header.shstrndx(LE, data).map_err(malformed)? as usize)?;
            object.section_names =
                object.range("the section name table", names.offset, names.size)?;
        }
        Ok(object)
    }

    /// The whole image.
    pub fn data(&self) -> &'a [u8] {
        self.data
    }

    /// The raw ELF header.
    pub fn header(&self) -> &'a elf::FileHeader64<LE> {
        self.header
    }

    /// The raw program headers.
    pub fn segments(&self) -> &'a [elf::ProgramHeader64<LE>] {
        self.segments
    }

    /// `e_flags`.
    pub fn flags(&self) -> u32 {
        self.header.e_flags(LE).0
    }

    /// Whether this is an object that is yet to be linked.
    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }

    /// The code object version, from 2 on. `None` for PAL, Mesa and no OS, which have none.
    pub fn version(&self) -> Option<u32> {
        const OS_ABI_HSA: u8 = 64;
        let ident = &self.header.e_ident;
        (ident.os_abi.0 == OS_ABI_HSA).then(|| u32::from(ident.abi_version) + 2)
    }

    /// The target in `e_flags`, or `None` if the processor is unknown.
    pub fn target(&self) -> Option<TargetId> {
        TargetId::from_elf(
            self.flags(),
            self.header.e_ident.os_abi.0,
            self.header.e_ident.abi_version,
        )
    }

    /// The bytes from a virtual address to the end of the file's part of its segment.
    pub fn loaded_bytes(&self, address: u64) -> Option<&'a [u8]> {
        self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD).find_map(
            |segment| {
                let skip = usize::try_from(address.checked_sub(segment.p_vaddr(LE))?).ok()?;
                segment.data(LE, self.data).ok()?.get(skip..).filter(|rest| !rest.is_empty())
            },
        )
    }

    /// `size` bytes at a file offset, or an error that names them as `what`.
    pub fn range(&self, what: impl Display, offset: u64, size: u64) -> Result<&'a [u8], Error> {
        table(self.data, what, offset, size)
    }

    /// Where `part`, which must be borrowed from the image, starts in it.
    pub fn offset_of(&self, part: &[u8]) -> u64 {
        part.as_ptr().addr().saturating_sub(self.data.as_ptr().addr()) as u64
    }
}

/// `count` records at `offset`.
pub(crate) fn table<T: Pod>(
    data: &[u8],
    what: impl Display,
    offset: u64,
    count: u64,
) -> Result<&[T], Error> {
    let read = || {
        let rest = data.get(usize::try_from(offset).ok()?..)?;
        Some(object::slice_from_bytes(rest, usize::try_from(count).ok()?).ok()?.0)
    };
    read().ok_or_else(|| Error::OutOfBounds {
        what: what.to_string(),
        offset,
        size: count.saturating_mul(size_of::<T>() as u64),
        end: data.len() as u64,
    })
}

/// The string at `offset` of a string table, unless that is outside it.
pub fn string_at(strings: &[u8], offset: u64) -> Option<&[u8]> {
    let rest = strings.get(usize::try_from(offset).ok()?..).filter(|rest| !rest.is_empty())?;
    Some(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
}
