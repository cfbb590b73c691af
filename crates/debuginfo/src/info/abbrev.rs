//! Abbreviation tables: the shapes of entries.

use crate::{Problem, Reader, Result};
use gimli::{DwAt, DwForm, DwTag};

/// The name and form of one attribute of an abbreviation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AttributeSpec {
    /// The attribute.
    pub name: DwAt,
    /// How its value is encoded.
    pub form: DwForm,
    /// Its value, if the form is `DW_FORM_implicit_const`.
    pub implicit: i64,
}

/// The shape that many entries share.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Abbreviation {
    /// The number by which entries refer to it.
    pub code: u64,
    /// The kind of entry.
    pub tag: DwTag,
    /// Whether children follow the entry.
    pub has_children: bool,
    /// The attributes, in order.
    pub attributes: Vec<AttributeSpec>,
}

/// One table of `.debug_abbrev`.
#[derive(Debug, Clone, Default)]
pub struct Abbreviations {
    declared: Vec<Abbreviation>,
    /// Indices into `declared` in order of code. Empty if the codes count up from 1, as is usual.
    by_code: Vec<u32>,
}

fn constant(reader: &mut Reader, what: &'static str) -> Result<u16> {
    let start = *reader;
    let number = reader.uleb()?;
    number.try_into().map_err(|_| start.error(Problem::Invalid(what, number)))
}

impl Abbreviation {
    fn read(code: u64, reader: &mut Reader) -> Result<Self> {
        let tag = DwTag(constant(reader, "tag")?);
        let has_children = reader.u8()? != 0;
        let mut attributes = Vec::with_capacity(8);
        loop {
            let name = DwAt(constant(reader, "attribute")?);
            let form = DwForm(constant(reader, "form")?);
            if (name.0, form.0) == (0, 0) {
                return Ok(Self { code, tag, has_children, attributes });
            }
            let implicit = if form == gimli::DW_FORM_implicit_const { reader.sleb()? } else { 0 };
            attributes.push(AttributeSpec { name, form, implicit });
        }
    }
}

impl Abbreviations {
    /// Reads one table, and leaves `reader` at the next.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let mut table = Self::default();
        while !reader.is_empty()
            && let code @ 1.. = reader.uleb()?
        {
            table.declared.push(Abbreviation::read(code, reader)?);
        }
        if table.declared.iter().zip(1..).any(|(abbreviation, code)| abbreviation.code != code) {
            table.by_code = (0..table.declared.len() as u32).collect();
            table.by_code.sort_by_key(|&index| table.declared[index as usize].code);
        }
        Ok(table)
    }

    /// The abbreviations in the order of their declarations.
    pub fn declared(&self) -> &[Abbreviation] {
        &self.declared
    }

    /// Where in [`Self::declared`] the abbreviation with `code` is.
    #[inline]
    pub(super) fn position(&self, code: u64) -> Option<u32> {
        if self.by_code.is_empty() {
            return (1..=self.declared.len() as u64).contains(&code).then(|| code as u32 - 1);
        }
        let code_of = |&index: &u32| self.declared[index as usize].code;
        self.by_code.binary_search_by_key(&code, code_of).ok().map(|found| self.by_code[found])
    }
}
