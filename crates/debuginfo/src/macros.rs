//! Preprocessor macros: `.debug_macro`, and `.debug_macinfo` before DWARF 5.

use crate::info::{Dwarf, Unit, Value};
use crate::{Problem, Reader, Result, SectionId};
use gimli::{DwMacro, Format};

/// The header of a list in `.debug_macro`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MacroHeader {
    /// 4 for GNU's format, or 5.
    pub version: u16,
    /// The flags, as stored.
    pub flags: u8,
    /// Whether offsets have 32 or 64 bits.
    pub format: Format,
    /// The line program that names the files.
    pub line_offset: Option<u64>,
}

/// What an entry of a macro list says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Macro<'a> {
    /// This line defines or removes this macro.
    Text(u64, &'a [u8]),
    /// This line includes the file with this index.
    StartFile(u64, u64),
    /// The included file ends.
    EndFile,
    /// The list at this offset applies here.
    Import(u64),
    /// A vendor's number and string.
    Vendor(u64, &'a [u8]),
}

/// One list of macros.
#[derive(Debug, Clone)]
pub struct MacroList<'a> {
    /// Where it starts in the section.
    pub offset: u64,
    /// Its header; lists in `.debug_macinfo` have none.
    pub header: Option<MacroHeader>,
    /// Each entry's opcode and meaning.
    pub entries: Vec<(u8, Macro<'a>)>,
}

impl MacroHeader {
    fn read(reader: &mut Reader) -> Result<Self> {
        let (version, flags) = (reader.version(4..=5)?, reader.u8()?);
        if flags & 4 != 0 {
            return Err(
                reader.error(Problem::Unknown("table of macro operands, flags", flags.into()))
            );
        }
        let format = if flags & 1 == 0 { Format::Dwarf32 } else { Format::Dwarf64 };
        let line_offset = (flags & 2 != 0).then(|| reader.word(format)).transpose()?;
        Ok(Self { version, flags, format, line_offset })
    }
}

impl<'a> MacroList<'a> {
    /// The lists of a macro section. The first error is the last item.
    pub fn all(
        dwarf: &'a Dwarf<'a>,
        section: SectionId,
    ) -> Result<impl Iterator<Item = Result<Self>>> {
        let start_of = |unit: Unit<'a>| {
            let (id, start) = unit.slice(SectionId::Macro);
            let offset = unit.top_offset(gimli::DW_AT_macros).filter(|_| id == section)?;
            Some((start.saturating_add(offset), unit))
        };
        let owners: rustc_hash::FxHashMap<_, _> = dwarf.units().filter_map(start_of).collect();
        let mut reader = dwarf.sections().reader(section)?;
        Ok(std::iter::from_fn(move || {
            let owner = owners.get(&reader.offset()).copied();
            (!reader.is_empty()).then(|| {
                Self::read(dwarf, owner, section, &mut reader).inspect_err(|_| reader.finish())
            })
        }))
    }

    fn read(
        dwarf: &'a Dwarf<'a>,
        unit: Option<Unit<'a>>,
        section: SectionId,
        reader: &mut Reader<'a>,
    ) -> Result<Self> {
        let offset = reader.offset();
        let has_header = matches!(section, SectionId::Macro | SectionId::MacroDwo);
        let header = has_header.then(|| MacroHeader::read(reader)).transpose()?;
        let strings = if section.is_split() { SectionId::StrDwo } else { SectionId::Str };
        let mut entries = Vec::new();
        while !reader.is_empty()
            && let (start, opcode @ 1..) = (*reader, reader.u8()?)
        {
            let entry = match (DwMacro(opcode), header) {
                (gimli::DW_MACRO_define | gimli::DW_MACRO_undef, _) => {
                    Macro::Text(reader.uleb()?, reader.string()?)
                }
                (gimli::DW_MACRO_start_file, _) => Macro::StartFile(reader.uleb()?, reader.uleb()?),
                (gimli::DW_MACRO_end_file, _) => Macro::EndFile,
                (gimli::DW_MACRO_define_strp | gimli::DW_MACRO_undef_strp, Some(header)) => {
                    Macro::Text(
                        reader.uleb()?,
                        dwarf.string_at(strings, reader.word(header.format)?)?,
                    )
                }
                (gimli::DW_MACRO_define_strx | gimli::DW_MACRO_undef_strx, Some(_)) => {
                    let (line, index) = (reader.uleb()?, Value::StringIndex(reader.uleb()?));
                    let orphan =
                        || start.error(Problem::Malformed("no unit refers to this macro list"));
                    Macro::Text(line, unit.and_then(|unit| unit.string(index)).ok_or_else(orphan)??)
                }
                (gimli::DW_MACRO_import, Some(header)) => {
                    Macro::Import(reader.word(header.format)?)
                }
                (DwMacro(0xff), None) => Macro::Vendor(reader.uleb()?, reader.string()?),
                _ => return Err(start.error(Problem::Unknown("macro opcode", opcode.into()))),
            };
            entries.push((opcode, entry));
        }
        Ok(Self { offset, header, entries })
    }
}
