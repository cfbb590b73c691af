//! A unit, and what its attributes' indices and offsets lead to.

use super::tree::Tree;
use super::{Abbreviations, Attribute, Attributes, Die, Dwarf, UnitHeader, Value};
use crate::line::LineProgram;
use crate::{Address, Error, Problem, Reader, Result, Section, SectionId, expr};
use gimli::{DwAt, Format};
use std::sync::{Arc, OnceLock};

#[derive(Debug)]
pub(super) struct UnitData<'a> {
    pub header: UnitHeader,
    pub body: Reader<'a>,
    pub section: Section<'a>,
    /// Tells sections of one name apart: each type unit of an object has its own.
    pub ordinal: usize,
    pub abbreviations: Arc<Abbreviations>,
    /// In a package, where this unit's slice of each section starts.
    slices: Vec<(SectionId, u64)>,
    /// The attributes of the first entry.
    top: Vec<Attribute<'a>>,
    string_offsets_base: u64,
    tree: OnceLock<Tree>,
    paths: OnceLock<Vec<Option<Vec<u8>>>>,
}

impl<'a> UnitData<'a> {
    pub fn new(
        header: UnitHeader,
        body: Reader<'a>,
        section: Section<'a>,
        ordinal: usize,
        slices: Vec<(SectionId, u64)>,
    ) -> Self {
        Self {
            header,
            body,
            section,
            ordinal,
            slices,
            abbreviations: Arc::default(),
            top: Vec::new(),
            string_offsets_base: 0,
            tree: OnceLock::new(),
            paths: OnceLock::new(),
        }
    }

    pub fn set_abbreviations(&mut self, table: &Result<Arc<Abbreviations>>) {
        match table {
            Ok(table) => self.abbreviations = table.clone(),
            Err(error) => self.tree = Tree::failed(error.clone()).into(),
        }
        let mut reader = self.body;
        if let Some(position) =
            reader.uleb().ok().and_then(|code| self.abbreviations.position(code))
        {
            let specs = &self.abbreviations.declared()[position as usize].attributes;
            let read = |&spec| Attribute::read(&mut reader, spec, self.header.encoding).ok();
            self.top = specs.iter().map_while(read).collect();
        }
        let header_size = if self.header.encoding.version < 5 { 0 } else { self.table_header(4) };
        self.string_offsets_base = self
            .offset_in_top(gimli::DW_AT_str_offsets_base)
            .unwrap_or(self.slice(SectionId::StrOffsets).1 + header_size);
    }

    /// The size of a table's header, which has `rest` bytes after its initial length.
    fn table_header(&self, rest: u64) -> u64 {
        rest + if self.header.encoding.format == Format::Dwarf64 { 12 } else { 4 }
    }

    pub fn slice(&self, id: SectionId) -> (SectionId, u64) {
        let id = if self.section.id.is_split() { id.split() } else { id };
        (id, self.slices.iter().find(|slice| slice.0 == id).map_or(0, |slice| slice.1))
    }

    fn offset_in_top(&self, name: DwAt) -> Option<u64> {
        match self.top.iter().find(|attribute| attribute.name == name)?.value {
            Value::SectionOffset(offset) | Value::Constant(offset) => Some(offset),
            _ => None,
        }
    }
}

/// A compilation or type unit.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub(super) dwarf: &'a Dwarf<'a>,
    pub(super) data: &'a UnitData<'a>,
}

impl std::fmt::Debug for Unit<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "unit at {}+{:#x}", self.data.section.id.name(), self.data.header.offset)
    }
}

impl<'a> Unit<'a> {
    /// All the units of its object.
    pub fn dwarf(self) -> &'a Dwarf<'a> {
        self.dwarf
    }

    /// Its header.
    pub fn header(self) -> &'a UnitHeader {
        &self.data.header
    }

    /// The section that it is in.
    pub fn section(self) -> &'a Section<'a> {
        &self.data.section
    }

    /// The section in which this unit finds the data of kind `id` (the `.dwo` form for a split
    /// unit), and where its slice of that starts, which is 0 except in a package.
    pub fn slice(self, id: SectionId) -> (SectionId, u64) {
        self.data.slice(id)
    }

    /// The expression in `bytes`, with this unit's operand sizes.
    pub fn expression(self, bytes: &'a [u8]) -> expr::Expression<'a> {
        expr::Expression::new(bytes, self.header().encoding.into())
    }

    pub(super) fn tree(self) -> &'a Tree {
        let UnitData { header, body, abbreviations, tree, .. } = self.data;
        tree.get_or_init(|| Tree::build(header, *body, abbreviations))
    }

    /// Why the entries stop short of the end of the unit, if they do.
    pub fn error(self) -> Option<&'a Error> {
        self.tree().error.as_ref()
    }

    /// The entries in file order, null entries included.
    pub fn entries(self) -> impl ExactSizeIterator<Item = Die<'a>> + Clone {
        self.entries_in(0..usize::MAX)
    }

    /// The entries with these indices.
    pub fn entries_in(
        self,
        range: std::ops::Range<usize>,
    ) -> impl ExactSizeIterator<Item = Die<'a>> + Clone {
        let nodes = &self.tree().nodes;
        (range.start..range.end.min(nodes.len())).map(move |index| Die::new(self, nodes, index))
    }

    /// The entry that describes the unit itself.
    pub fn root(self) -> Option<Die<'a>> {
        self.entries().next()
    }

    /// The entry that starts `offset` bytes into the unit.
    pub fn entry_at(self, offset: u64) -> Option<Die<'a>> {
        let tree = self.tree();
        Some(Die::new(self, &tree.nodes, tree.find(offset)?))
    }

    /// The entry that a reference of any form leads to.
    pub fn follow(self, reference: Value) -> Option<Die<'a>> {
        match reference {
            Value::UnitReference(offset) => self.entry_at(offset),
            Value::SectionReference(offset) => {
                let unit = self.dwarf.unit_holding(self.data.ordinal, offset)?;
                unit.entry_at(offset.checked_sub(unit.header().offset)?)
            }
            Value::Signature(signature) => {
                let &index =
                    self.dwarf.by_signature.get(&(signature, self.section().id.is_split()))?;
                Unit { data: &self.dwarf.units[index], ..self }.described_type()
            }
            _ => None,
        }
    }

    /// The type that a type unit describes.
    pub fn described_type(self) -> Option<Die<'a>> {
        self.entry_at(self.header().described_type?.1)
    }

    /// An attribute of the root entry. This doesn't read the other entries.
    pub fn top(self, name: DwAt) -> Option<Attribute<'a>> {
        self.data.top.iter().find(|attribute| attribute.name == name).copied()
    }

    /// A string attribute of the root entry.
    pub fn top_string(self, name: DwAt) -> Option<&'a [u8]> {
        self.string(self.top(name)?.value)?.ok()
    }

    /// An attribute of the root entry that is an offset into another section.
    pub fn top_offset(self, name: DwAt) -> Option<u64> {
        self.data.offset_in_top(name)
    }

    /// The addresses that the root entry covers.
    pub fn top_ranges(self) -> Result<Vec<crate::AddressRange>> {
        self.ranges_of(self.data.top.iter().copied())
    }

    pub(super) fn attributes_at(
        self,
        offset: u64,
        specs: &'a [super::AttributeSpec],
    ) -> Attributes<'a> {
        Attributes::new(self.data.body.at(offset), specs, self.header().encoding)
    }

    /// What ties a skeleton and its split unit together.
    pub fn dwo_id(self) -> Option<u64> {
        self.header().dwo_id.or_else(|| self.top(gimli::DW_AT_GNU_dwo_id)?.unsigned())
    }

    /// For a skeleton, the name of the file that holds its entries.
    pub fn dwo_name(self) -> Option<&'a [u8]> {
        let names = [gimli::DW_AT_dwo_name, gimli::DW_AT_GNU_dwo_name];
        let name = names.into_iter().find_map(|name| self.top_string(name));
        name.filter(|_| !self.section().id.is_split())
    }

    /// The skeleton of a split unit, if it was given to [`Dwarf::with_skeleton`].
    pub fn skeleton(self) -> Option<Unit<'a>> {
        self.dwarf
            .skeleton
            .filter(|skeleton| self.dwo_id().is_some() && skeleton.dwo_id() == self.dwo_id())
    }

    /// The string that `value` holds or leads to, if it is of a string form.
    #[inline]
    pub fn string(self, value: Value<'a>) -> Option<Result<&'a [u8]>> {
        let offset = match value {
            Value::StringIndex(index) => self.string_offset(index),
            Value::StringOffset(offset) => Ok(offset),
            _ => return self.dwarf.string(value),
        };
        Some(offset.and_then(|offset| self.dwarf.string_at(self.slice(SectionId::Str).0, offset)))
    }

    fn string_offset(self, index: u64) -> Result<u64> {
        let format = self.header().encoding.format;
        let table = self.dwarf.sections.reader(self.slice(SectionId::StrOffsets).0)?;
        let distance = index.saturating_mul(format.word_size().into());
        table.at(self.data.string_offsets_base).ahead(distance).word(format)
    }

    /// Entry `index` of this unit's table in `.debug_addr`.
    pub fn indexed_address(self, index: u64) -> Option<Address> {
        let unit = self.skeleton().unwrap_or(self);
        let names = [gimli::DW_AT_addr_base, gimli::DW_AT_GNU_addr_base];
        let base = names.into_iter().find_map(|name| unit.top_offset(name))?;
        let size = unit.header().encoding.address_size;
        let table = unit.dwarf.sections.get(SectionId::Addr).ok()?;
        let offset = base.checked_add(index.checked_mul(size.into())?)?;
        let value = table.reader().at(offset).unsigned(size).ok()?;
        Some(table.address_at(offset, value))
    }

    /// The address that `attribute` holds or leads to.
    pub fn address(self, attribute: &Attribute) -> Option<Address> {
        match attribute.value {
            Value::Address(value) => Some(self.section().address_at(attribute.offset, value)),
            Value::AddressIndex(index, offset) => {
                Some(self.indexed_address(index)?.plus(offset.into()))
            }
            _ => None,
        }
    }

    /// The address that the offsets in this unit's lists start from.
    pub fn base_address(self) -> Option<Address> {
        let unit = self.skeleton().unwrap_or(self);
        unit.address(&unit.top(gimli::DW_AT_low_pc).or_else(|| unit.top(gimli::DW_AT_entry_pc))?)
    }

    /// The offset into another section that `attribute` holds.
    pub fn section_offset(self, attribute: &Attribute) -> Option<u64> {
        let is_wide = matches!(attribute.form, gimli::DW_FORM_data4 | gimli::DW_FORM_data8);
        match attribute.value {
            Value::SectionOffset(offset) => Some(offset),
            Value::Constant(offset) if is_wide && self.header().encoding.version < 4 => {
                Some(offset)
            }
            _ => None,
        }
    }

    /// Where list `index` starts in `.debug_loclists` or `.debug_rnglists`.
    pub fn indexed_list(self, section: SectionId, index: u64) -> Result<u64> {
        let name = match section {
            SectionId::Loclists => gimli::DW_AT_loclists_base,
            _ => gimli::DW_AT_rnglists_base,
        };
        let (id, start) = self.slice(section);
        let base = self.top_offset(name).unwrap_or(start + self.data.table_header(8));
        let format = self.header().encoding.format;
        let mut reader = self.dwarf.sections.reader(id)?.at(base.saturating_sub(4));
        if index >= reader.u32()?.into() {
            return Err(reader.error(Problem::Invalid("list index", index)));
        }
        let offset = reader.ahead(index * u64::from(format.word_size())).word(format)?;
        Ok(base.saturating_add(offset))
    }

    /// This unit's line program, if it has one.
    pub fn line_program(self) -> Option<Result<LineProgram<'a>>> {
        let unit = self.skeleton().unwrap_or(self);
        let (id, start) = unit.slice(SectionId::Line);
        let offset = start.saturating_add(unit.top_offset(gimli::DW_AT_stmt_list)?);
        let extent = || unit.dwarf.sections.reader(id)?.at(offset).contribution();
        Some(extent().and_then(|extent| LineProgram::read(unit.dwarf, Some(unit), id, extent)))
    }

    /// The full path of file `index` of the line program.
    pub fn file_path(self, index: u64) -> Option<&'a [u8]> {
        let paths = self.data.paths.get_or_init(|| {
            let Some(Ok(program)) = self.line_program() else { return Vec::new() };
            (0..=program.files.len() as u64).map(|index| program.path(index)).collect()
        });
        paths.get(usize::try_from(index).ok()?)?.as_deref()
    }
}
