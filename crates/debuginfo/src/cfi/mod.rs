//! Call frame information from `.debug_frame` and `.eh_frame`: entries, instructions and rows.
//!
//! Unlike general readers, this one takes the augmentations that AMD's compilers write
//! (`[llvm:v0.0]`) and a CFA in any address space.

mod instruction;
mod rows;

pub use instruction::{Action, Instruction, Instructions};
pub use rows::{CfaRule, MAX_REMEMBERED_STATES, Row, Rows, Rule};

use crate::{
    Address, AddressRange, Contribution, Problem, Reader, Register, Result, Section, SectionId,
    expr,
};
use gimli::{DwEhPe, Format};

/// The entries of one frame section.
#[derive(Debug, Clone, Copy)]
pub struct FrameTable<'a> {
    section: Section<'a>,
}

/// An entry of a frame section.
#[derive(Debug, Clone, Copy)]
pub enum Entry<'a> {
    /// What several functions have in common.
    Cie(Cie<'a>),
    /// The rules of one function.
    Fde(Fde<'a>),
    /// The zero length at this offset, which ends `.eh_frame`.
    Terminator(u64),
}

/// A common information entry.
#[derive(Debug, Clone, Copy)]
pub struct Cie<'a> {
    /// Its place and size. The body is narrowed to the instructions.
    pub extent: Contribution<'a>,
    /// 1, 3 or 4.
    pub version: u8,
    /// The augmentation string.
    pub augmentation: &'a [u8],
    /// The bytes that a `z` augmentation adds.
    pub augmentation_data: &'a [u8],
    /// The bytes in an address.
    pub address_size: u8,
    /// The bytes in a segment selector.
    pub segment_size: u8,
    /// The unit of code advances.
    pub code_alignment: u64,
    /// The unit of factored offsets; positive on AMDGPU, where the stack grows upward.
    pub data_alignment: i64,
    /// The column that holds the return address.
    pub return_column: Register,
    /// The address of the personality routine.
    pub personality: Option<u64>,
    pointer_encoding: DwEhPe,
    lsda_encoding: DwEhPe,
    section: Section<'a>,
}

/// A frame description entry.
#[derive(Debug, Clone, Copy)]
pub struct Fde<'a> {
    /// Its place and size. The body is narrowed to the instructions.
    pub extent: Contribution<'a>,
    /// The field that leads to the CIE, as stored.
    pub cie_pointer: u64,
    /// That CIE.
    pub cie: Cie<'a>,
    /// The first address covered.
    pub start: Address,
    /// The number of bytes covered.
    pub size: u64,
    /// The address of the language-specific data.
    pub lsda: Option<u64>,
}

impl<'a> FrameTable<'a> {
    /// The table in `section`, which is `.debug_frame` or `.eh_frame`.
    pub fn new(section: Section<'a>) -> Self {
        Self { section }
    }

    fn is_eh(&self) -> bool {
        self.section.id == SectionId::EhFrame
    }

    /// The entries in order. A broken one is skipped if its length is sound.
    pub fn entries(self) -> impl Iterator<Item = Result<Entry<'a>>> + Clone {
        let mut last_cie = None;
        self.section.reader().contributions().map(move |extent| self.entry(extent?, &mut last_cie))
    }

    /// The FDEs in order, and the errors among the entries.
    pub fn fdes(self) -> impl Iterator<Item = Result<Fde<'a>>> {
        self.entries().filter_map(|entry| match entry {
            Ok(Entry::Fde(fde)) => Some(Ok(fde)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// Reads the field after the length: the CIE pointer of an FDE, or `None` for a CIE.
    fn cie_pointer(&self, extent: &mut Contribution<'a>) -> Result<Option<u64>> {
        let (format, cie_id) = match extent.format {
            _ if self.is_eh() => (Format::Dwarf32, 0),
            Format::Dwarf32 => (Format::Dwarf32, u32::MAX.into()),
            Format::Dwarf64 => (Format::Dwarf64, u64::MAX),
        };
        Ok(Some(extent.body.word(format)?).filter(|&id| id != cie_id))
    }

    fn entry(&self, mut extent: Contribution<'a>, last: &mut Option<Cie<'a>>) -> Result<Entry<'a>> {
        if extent.length == 0 {
            return Ok(Entry::Terminator(extent.offset));
        }
        let field = extent.body;
        let Some(pointer) = self.cie_pointer(&mut extent)? else {
            return Ok(Entry::Cie(*last.insert(self.cie(extent)?)));
        };
        let offset = if self.is_eh() { field.offset().wrapping_sub(pointer) } else { pointer };
        let cie = match *last {
            Some(cie) if cie.extent.offset == offset => cie,
            _ => {
                let cie = self.cie_at(offset);
                *last.insert(
                    cie.ok_or_else(|| field.error(Problem::Invalid("CIE pointer", pointer)))?,
                )
            }
        };
        Self::fde(extent, pointer, cie).map(Entry::Fde)
    }

    fn cie_at(&self, offset: u64) -> Option<Cie<'a>> {
        let mut extent = self.section.reader().at(offset).contribution().ok()?;
        self.cie_pointer(&mut extent).ok()?.is_none().then(|| self.cie(extent).ok())?
    }

    fn cie(&self, extent: Contribution<'a>) -> Result<Cie<'a>> {
        let mut body = extent.body;
        let version = body.u8()?;
        if !matches!(version, 1 | 3 | 4) {
            return Err(extent.body.error(Problem::Unknown("CIE version", version.into())));
        }
        let mut cie = Cie {
            extent,
            version,
            augmentation: body.string()?,
            augmentation_data: &[],
            address_size: if version == 4 { body.address_size()? } else { 8 },
            segment_size: if version == 4 { body.u8()? } else { 0 },
            code_alignment: body.uleb()?,
            data_alignment: body.sleb()?,
            return_column: if version == 1 {
                Register(body.u8()?.into())
            } else {
                register(&mut body)?
            },
            personality: None,
            pointer_encoding: gimli::DW_EH_PE_absptr,
            lsda_encoding: gimli::DW_EH_PE_omit,
            section: self.section,
        };
        match cie.augmentation {
            // `[vendor:vX.Y]` announces the extensions and adds no fields.
            [] | [b'[', .., b']'] => {}
            [b'z', letters @ ..] => {
                let length = body.uleb()?;
                cie.read_augmentation(letters, body.take(length)?)?;
            }
            _ => return Err(extent.body.error(Problem::Malformed("unknown CIE augmentation"))),
        }
        cie.extent.body = body;
        Ok(cie)
    }

    fn fde(mut extent: Contribution<'a>, cie_pointer: u64, cie: Cie<'a>) -> Result<Fde<'a>> {
        let body = &mut extent.body;
        let section = cie.section.target_at(body.offset());
        let start = Address { value: cie.pointer(body, cie.pointer_encoding)?, section };
        let size = cie.pointer(body, cie.pointer_encoding.format())?;
        let mut lsda = None;
        if cie.augmentation.starts_with(b"z") {
            let length = body.uleb()?;
            let mut data = body.take(length)?;
            if cie.lsda_encoding != gimli::DW_EH_PE_omit {
                lsda = Some(cie.pointer(&mut data, cie.lsda_encoding)?);
            }
        }
        Ok(Fde { extent, cie_pointer, cie, start, size, lsda })
    }
}

fn register(reader: &mut Reader) -> Result<Register> {
    let start = *reader;
    let number = reader.uleb()?;
    number.try_into().map(Register).map_err(|_| start.error(Problem::Invalid("register", number)))
}

impl<'a> Cie<'a> {
    fn read_augmentation(&mut self, letters: &[u8], mut data: Reader<'a>) -> Result<()> {
        self.augmentation_data = data.rest();
        for &letter in letters {
            match letter {
                b'R' => self.pointer_encoding = DwEhPe(data.u8()?),
                b'L' => self.lsda_encoding = DwEhPe(data.u8()?),
                b'P' => {
                    let encoding = DwEhPe(data.u8()?);
                    self.personality = Some(self.pointer(&mut data, encoding)?);
                }
                b'S' => {}
                // The length of the data lets a reader skip what it doesn't know.
                _ => break,
            }
        }
        Ok(())
    }

    fn pointer(&self, reader: &mut Reader, encoding: DwEhPe) -> Result<u64> {
        let start = *reader;
        let unknown = || start.error(Problem::Unknown("pointer encoding", encoding.0.into()));
        let value = match encoding.format() {
            gimli::DW_EH_PE_absptr => reader.unsigned(self.address_size)?,
            gimli::DW_EH_PE_uleb128 => reader.uleb()?,
            gimli::DW_EH_PE_sleb128 => reader.sleb()? as u64,
            DwEhPe(size @ 2..=4) => reader.unsigned(1 << (size - 1))?,
            DwEhPe(size @ 10..=12) => reader.signed(1 << (size - 9))? as u64,
            _ => return Err(unknown()),
        };
        match encoding.application() {
            gimli::DW_EH_PE_absptr => Ok(value),
            gimli::DW_EH_PE_pcrel => {
                Ok(self.section.address.wrapping_add(start.offset()).wrapping_add(value))
            }
            _ => Err(unknown()),
        }
    }

    fn expression_encoding(&self) -> expr::Encoding {
        let reference_size = self.extent.format.word_size();
        expr::Encoding { address_size: self.address_size, reference_size, provisional: false }
    }

    /// The initial instructions.
    pub fn instructions(&self) -> Instructions<'a> {
        Instructions::new(*self, self.extent.body)
    }

    /// The rules with which every FDE of this CIE starts.
    pub fn initial_row(&self) -> Result<Row<'a>> {
        Rows::new(self.instructions(), Row::default(), 0).last_row()
    }
}

impl<'a> Fde<'a> {
    /// An entry for `range` with these instructions, and the CIE that the AMDGPU guide specifies.
    pub fn new(range: AddressRange, instructions: &'a [u8]) -> Self {
        let section = Section::new(SectionId::Frame, instructions);
        let extent = Contribution {
            offset: 0,
            length: section.reader().end(),
            format: Format::Dwarf32,
            body: section.reader(),
        };
        let cie = Cie {
            extent: Contribution { body: extent.body.at(extent.length), ..extent },
            version: 4,
            augmentation: &[],
            augmentation_data: &[],
            address_size: 8,
            segment_size: 0,
            code_alignment: 4,
            data_alignment: 4,
            return_column: Register::PC,
            personality: None,
            pointer_encoding: gimli::DW_EH_PE_absptr,
            lsda_encoding: gimli::DW_EH_PE_omit,
            section,
        };
        let (start, size) = (
            Address { value: range.start, section: range.section },
            range.end.wrapping_sub(range.start),
        );
        Self { extent, cie_pointer: 0, cie, start, size, lsda: None }
    }

    /// The address after the last one covered.
    pub fn end(&self) -> u64 {
        self.start.value.wrapping_add(self.size)
    }

    /// The addresses covered.
    pub fn range(&self) -> AddressRange {
        AddressRange { section: self.start.section, start: self.start.value, end: self.end() }
    }

    /// The instructions.
    pub fn instructions(&self) -> Instructions<'a> {
        Instructions::new(self.cie, self.extent.body)
    }

    /// Whether it or its CIE gives any rule. clang 22 writes FDEs that don't.
    pub fn has_rules(&self) -> bool {
        let mut all = self.cie.instructions().chain(self.instructions()).flatten();
        all.any(|instruction| instruction.action != Action::Nop)
    }

    /// The rows of the unwind table.
    pub fn rows(&self) -> Result<Rows<'a>> {
        let first = Row { start: self.start.value, ..self.cie.initial_row()? };
        Ok(Rows::new(self.instructions(), first, self.end()))
    }

    /// The row that covers `address`.
    pub fn row_at(&self, address: u64) -> Result<Option<Row<'a>>> {
        let mut rows = self.rows()?;
        while let Some(row) = rows.next_row()? {
            if (row.start..row.end).contains(&address) {
                return Ok(Some(row.clone()));
            }
        }
        Ok(None)
    }
}
