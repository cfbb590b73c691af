//! The relocations of an input section.

use std::fmt::Display;

use gcnkit_object::{Base, Relocation, RelocationKind, Section};
use object::LittleEndian as LE;
use object::read::elf::SectionHeader;

use super::{File, InputSection};
use crate::Error;
use crate::error::{demangled, text};

/// A relocation whose type, symbol and place have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub offset: usize,
    pub kind: &'static RelocationKind,
    pub symbol: usize,
    pub addend: i64,
}

impl<'a> File<'a> {
    /// The relocations of `section`, not yet checked.
    pub fn relocations(
        &self,
        section: &InputSection<'a>,
    ) -> Result<impl Iterator<Item = Relocation> + use<'a>, Error> {
        // Finding the table's name, which may be long, would take more time than reading it.
        let index = section.relocations.unwrap_or(0) as usize;
        let table = match section.relocations.map(|_| &self.headers[index]) {
            Some(raw) => Section {
                index,
                name: b"",
                kind: raw.sh_type(LE),
                offset: raw.sh_offset(LE),
                size: raw.sh_size(LE),
                ..section.header
            },
            None => section.header,
        };
        self.object.relocations(&table).map_err(|cause| self.error(cause))
    }

    /// Calls `visit` on each relocation of `section`.
    #[inline]
    pub fn for_each_fixup(
        &self,
        section: &InputSection<'a>,
        mut visit: impl FnMut(Fixup) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if section.relocations.is_none() {
            return Ok(());
        }
        self.relocations(section)?
            .try_for_each(|relocation| visit(self.fixup(section, relocation)?))
    }

    /// Checks a relocation.
    #[inline]
    pub fn fixup(
        &self,
        section: &InputSection<'a>,
        relocation: Relocation,
    ) -> Result<Fixup, Error> {
        let Relocation { offset, symbol, addend, number } = relocation;
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        let invalid = |cause| self.invalid_relocation(section, offset, number, cause);
        let kind = relocation.kind().ok_or_else(|| invalid("is unknown"))?;
        if kind.base == Base::LoadAddress {
            return Err(invalid("is for the loader, and can't be in an object"));
        }
        if symbol >= self.symbols.len() {
            return Err(invalid("refers to a missing symbol"));
        }
        let bytes = section.data.get(offset..).filter(|bytes| bytes.len() >= kind.size());
        let bytes = bytes.ok_or_else(|| invalid("lies outside its section"))?;
        let addend = addend.unwrap_or_else(|| kind.implicit_addend(bytes).unwrap_or(0));
        Ok(Fixup { offset, kind, symbol, addend })
    }

    #[cold]
    fn invalid_relocation(
        &self,
        section: &InputSection<'a>,
        offset: usize,
        number: u32,
        cause: &str,
    ) -> Error {
        Error::input(&self.place(section, offset), format!("relocation of type {number} {cause}"))
    }

    pub fn place(&self, section: &InputSection<'a>, offset: usize) -> String {
        format!("{}:({}+{offset:#x})", self.name, text(section.header.name))
    }

    #[cold]
    pub fn fixup_error(
        &self,
        section: &InputSection<'a>,
        fixup: Fixup,
        cause: impl Display,
    ) -> Error {
        Error::Relocation {
            place: self.place(section, fixup.offset),
            kind: fixup.kind.name,
            symbol: demangled(self.symbols[fixup.symbol].name),
            cause: cause.to_string(),
        }
    }
}
