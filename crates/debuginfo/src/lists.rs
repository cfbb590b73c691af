//! Range lists and location lists, in the formats of DWARF 2 to 5 and of GNU's split DWARF.

use crate::info::{Attribute, Unit, Value};
use crate::{Address, AddressRange, Contribution, Problem, Reader, Result, Section, SectionId};

/// What an entry of a list says. Before DWARF 5 only `End`, `OffsetPair` and `Base` exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// The list ends.
    End,
    /// The base address changes to an entry of `.debug_addr`.
    BaseIndex,
    /// A range between two entries of `.debug_addr`.
    IndexPair,
    /// A range by an entry of `.debug_addr` and a length.
    IndexLength,
    /// A range by two offsets from the base address.
    OffsetPair,
    /// The location wherever no range applies.
    Default,
    /// The base address changes.
    Base,
    /// A range between two addresses.
    AddressPair,
    /// A range by an address and a length.
    AddressLength,
}

use EntryKind::*;

const LOCATION_KINDS: [EntryKind; 9] =
    [End, BaseIndex, IndexPair, IndexLength, OffsetPair, Default, Base, AddressPair, AddressLength];
const RANGE_KINDS: [EntryKind; 8] =
    [End, BaseIndex, IndexPair, IndexLength, OffsetPair, Base, AddressPair, AddressLength];

impl EntryKind {
    /// The name after `DW_LLE_` or `DW_RLE_`.
    pub fn name(self) -> &'static str {
        let name = gimli::DwLle(self as u8).static_string().unwrap_or_default();
        name.trim_start_matches("DW_LLE_")
    }

    /// How many operands it has.
    pub fn operand_count(self) -> usize {
        match self {
            End | Default => 0,
            BaseIndex | Base => 1,
            _ => 2,
        }
    }
}

/// One entry of a list, as it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ListEntry<'a> {
    /// Where it starts in the section.
    pub offset: u64,
    /// What it says.
    pub kind: EntryKind,
    /// Its addresses, indices, offsets or length.
    pub operands: [u64; 2],
    /// In a relocatable object, the section that its address is in.
    pub target: Option<u32>,
    /// The location, if this entry of a location list has one.
    pub expression: Option<&'a [u8]>,
}

/// What an entry covers, once indices and the base address are applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// It ends the list or changes the base address.
    Nothing,
    /// These addresses.
    Range(AddressRange),
    /// The addresses that no other entry covers.
    Elsewhere,
    /// Code that the linker discarded.
    Discarded,
    /// It needs a base address or an address table that isn't at hand.
    Unknown,
}

/// The entries of one list, each with what it covers. The end or the first error is the last item.
#[derive(Debug, Clone)]
pub struct List<'a> {
    section: Section<'a>,
    reader: Reader<'a>,
    address_size: u8,
    unit: Option<Unit<'a>>,
    base: Option<Address>,
    /// Stands in for addresses that aren't at hand.
    fallback: Option<Address>,
    ended: bool,
}

impl<'a> List<'a> {
    /// The list at `reader`, which is in `section`, with no base address and no address table.
    pub fn new(section: Section<'a>, reader: Reader<'a>, address_size: u8) -> Self {
        Self { section, reader, address_size, unit: None, base: None, fallback: None, ended: false }
    }

    /// Looks indices up in the address table of `unit`.
    pub fn indexed_by(self, unit: Option<Unit<'a>>) -> Self {
        Self { unit, ..self }
    }

    /// Gives every entry a range, as LLVM does: an address that isn't at hand is taken as 0, and the
    /// index of such a base as the base.
    pub fn relative(self) -> Self {
        Self { fallback: Some(Address { value: 0, section: None }), ..self }
    }

    /// The section that the list is in.
    pub fn section(&self) -> &Section<'a> {
        &self.section
    }

    /// Where the next entry starts in the section.
    pub fn offset(&self) -> u64 {
        self.reader.offset()
    }

    /// This list and those that follow it, up to the end of their table or to one that is broken.
    pub fn and_following(self) -> impl Iterator<Item = Self> + Clone {
        let following = |list: &Self| {
            let mut rest = list.clone();
            while rest.read().ok()?.kind != End {}
            Some(rest)
        };
        std::iter::successors(Some(self), following).take_while(|list| !list.reader.is_empty())
    }

    /// The ranges of the entries.
    pub fn ranges(self) -> impl Iterator<Item = Result<AddressRange>> {
        self.filter_map(|item| match item {
            Ok((_, Coverage::Range(range))) => Some(Ok(range)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }

    fn highest_address(&self) -> u64 {
        u64::MAX >> (64 - 8 * u32::from(self.address_size.clamp(1, 8)))
    }

    fn address(&mut self, entry: &mut ListEntry) -> Result<u64> {
        entry.target = self.section.target_at(self.reader.offset()).or(entry.target);
        self.reader.unsigned(self.address_size)
    }

    fn read(&mut self) -> Result<ListEntry<'a>> {
        let offset = self.reader.offset();
        let mut entry =
            ListEntry { offset, kind: End, operands: [0; 2], target: None, expression: None };
        let id = self.section.id;
        match id {
            SectionId::Ranges | SectionId::Loc => self.read_pair(&mut entry)?,
            SectionId::Rnglists | SectionId::RnglistsDwo => {
                self.read_tagged(&mut entry, &RANGE_KINDS)?
            }
            _ => self.read_tagged(&mut entry, &LOCATION_KINDS)?,
        }
        if !matches!(entry.kind, End | Base | BaseIndex) {
            entry.expression = match id {
                SectionId::Loclists | SectionId::LoclistsDwo => Some(self.reader.block()?),
                SectionId::Loc | SectionId::LocDwo => {
                    let length = self.reader.u16()?;
                    Some(self.reader.bytes(length.into())?)
                }
                _ => None,
            };
        }
        Ok(entry)
    }

    fn read_pair(&mut self, entry: &mut ListEntry) -> Result<()> {
        (entry.kind, entry.operands) = match [self.address(entry)?, self.address(entry)?] {
            [0, 0] => (End, [0, 0]),
            [marker, base] if marker == self.highest_address() => (Base, [base, 0]),
            pair => (OffsetPair, pair),
        };
        Ok(())
    }

    fn read_tagged(&mut self, entry: &mut ListEntry, kinds: &[EntryKind]) -> Result<()> {
        let start = self.reader;
        let tag = self.reader.u8()?;
        let unknown = || start.error(Problem::Unknown("kind of list entry", tag.into()));
        entry.kind = *kinds.get(usize::from(tag)).ok_or_else(unknown)?;
        entry.operands = match entry.kind {
            End | Default => [0, 0],
            BaseIndex => [self.reader.uleb()?, 0],
            IndexLength if self.section.id == SectionId::LocDwo => {
                [self.reader.uleb()?, self.reader.u32()?.into()]
            }
            IndexPair | IndexLength | OffsetPair => [self.reader.uleb()?, self.reader.uleb()?],
            Base => [self.address(entry)?, 0],
            AddressPair => [self.address(entry)?, self.reader.unsigned(self.address_size)?],
            AddressLength => [self.address(entry)?, self.reader.uleb()?],
        };
        Ok(())
    }

    fn coverage(&mut self, entry: &ListEntry) -> Coverage {
        let [first, second] = entry.operands;
        let (unit, fallback) = (self.unit, self.fallback);
        let looked_up = |index| unit.and_then(|unit| unit.indexed_address(index));
        let indexed = |index| looked_up(index).or(fallback);
        let direct = Address { value: first, section: entry.target };
        let (origin, start, end) = match entry.kind {
            End => return Coverage::Nothing,
            Default => return Coverage::Elsewhere,
            Base | BaseIndex => {
                self.base = if entry.kind == Base {
                    Some(direct)
                } else {
                    looked_up(first).or(fallback.and(Some(direct)))
                };
                return self.base.map_or(Coverage::Unknown, |_| Coverage::Nothing);
            }
            OffsetPair => (self.base.or(fallback), first, second),
            IndexLength => (indexed(first), 0, second),
            AddressLength => (Some(direct), 0, second),
            AddressPair => (Some(direct), 0, second.wrapping_sub(first)),
            IndexPair => match indexed(first).zip(indexed(second)) {
                Some((start, end)) => (Some(start), 0, end.value.wrapping_sub(start.value)),
                None => return Coverage::Unknown,
            },
        };
        match origin {
            None => Coverage::Unknown,
            Some(origin) if origin.value == self.highest_address() => Coverage::Discarded,
            Some(origin) => Coverage::Range(AddressRange {
                start: origin.plus(start).value,
                end: origin.plus(end).value,
                section: origin.section.or(entry.target),
            }),
        }
    }
}

impl<'a> Iterator for List<'a> {
    type Item = Result<(ListEntry<'a>, Coverage)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let entry = self.read();
        self.ended = !entry.as_ref().is_ok_and(|entry| entry.kind != End);
        Some(entry.map(|entry| (entry, self.coverage(&entry))))
    }
}

/// The header of a table in `.debug_loclists` or `.debug_rnglists`.
#[derive(Debug, Clone, Copy)]
pub struct ListTable<'a> {
    /// Its place and size. The body is narrowed to the lists.
    pub extent: Contribution<'a>,
    /// The bytes in an address.
    pub address_size: u8,
    /// The bytes in a segment selector.
    pub segment_size: u8,
    /// The number of offsets.
    pub offset_count: u32,
    /// The offsets of the lists that have an index, from the first of these offsets.
    pub offsets: Reader<'a>,
}

impl<'a> ListTable<'a> {
    /// Reads the header.
    pub fn read(mut extent: Contribution<'a>) -> Result<Self> {
        let body = &mut extent.body;
        body.version(5..=5)?;
        let (address_size, segment_size, offset_count) =
            (body.address_size()?, body.u8()?, body.u32()?);
        let offsets = body.take(u64::from(offset_count) * u64::from(extent.format.word_size()))?;
        Ok(Self { extent, address_size, segment_size, offset_count, offsets })
    }
}

impl<'a> Unit<'a> {
    fn list(
        self,
        attribute: &Attribute,
        old: SectionId,
        new: SectionId,
    ) -> Option<Result<List<'a>>> {
        let kind = if self.header().encoding.version < 5 { old } else { new };
        let (mut id, mut start) = self.slice(kind);
        let mut owner = self;
        if kind == SectionId::Ranges && self.section().id.is_split() {
            // GNU's split DWARF leaves range lists with the skeleton.
            owner = self.skeleton()?;
            (id, start) = (kind, owner.top_offset(gimli::DW_AT_GNU_ranges_base).unwrap_or(0));
        }
        let offset = match attribute.value {
            Value::ListIndex(index) => self.indexed_list(new, index),
            _ => Ok(start.saturating_add(self.section_offset(attribute)?)),
        };
        Some(offset.and_then(|offset| {
            let section = owner.dwarf().sections().get(id)?;
            let list = List::new(
                section,
                section.reader().at(offset),
                self.header().encoding.address_size,
            );
            Ok(List { unit: Some(self), base: self.base_address(), ..list })
        }))
    }

    /// The location list that `attribute` leads to, if it leads to one.
    pub fn location_list(self, attribute: &Attribute) -> Option<Result<List<'a>>> {
        let is_offset = matches!(attribute.value, Value::ListIndex(_))
            || self.section_offset(attribute).is_some();
        (is_offset && attribute.may_be_location_list())
            .then(|| self.list(attribute, SectionId::Loc, SectionId::Loclists))?
    }

    /// The range list that a `DW_AT_ranges` leads to, unless that is with an absent skeleton.
    pub fn range_list(self, attribute: &Attribute) -> Option<Result<List<'a>>> {
        self.list(attribute, SectionId::Ranges, SectionId::Rnglists)
    }

    /// The addresses that an entry with these attributes covers.
    pub(crate) fn ranges_of(
        self,
        attributes: impl Iterator<Item = Attribute<'a>>,
    ) -> Result<Vec<AddressRange>> {
        let (mut low, mut high) = (None, None);
        for attribute in attributes {
            match attribute.name {
                gimli::DW_AT_low_pc => low = self.address(&attribute),
                gimli::DW_AT_high_pc => high = Some(attribute),
                gimli::DW_AT_ranges => {
                    let Some(mut list) = self.range_list(&attribute).transpose()? else { continue };
                    if !self.section().id.is_split() {
                        list = list.relative();
                    }
                    return list.ranges().collect();
                }
                _ => {}
            }
        }
        let range = || {
            let (low, high) = (low.filter(|low| low.value != u64::MAX)?, high?);
            let end = self.address(&high).or_else(|| Some(low.plus(high.unsigned()?)))?;
            Some(AddressRange { start: low.value, end: end.value, section: low.section })
        };
        Ok(range().into_iter().collect())
    }
}
