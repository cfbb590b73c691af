//! Checks debug information for consistency. Each function covers one part and lists its faults.

mod entries;
mod frames;
mod tables;

pub use entries::unit;
pub use frames::frames;
pub use tables::{abbreviations, lines, names, string_offsets};

use crate::info::Die;
use crate::{AddressRange, Error};
use gimli::{DwAt, DwForm, DwTag};

/// Something wrong, and the entries that it concerns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding<'a> {
    /// What is wrong.
    pub fault: Fault,
    /// The entries at fault, a parent before its child.
    pub entries: Vec<Die<'a>>,
}

/// The kinds of fault.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The data can't be read, or breaks a rule that the error states.
    Malformed(Error),
    /// The abbreviation with this code has this attribute twice.
    RepeatedAttribute(u64, DwAt),
    /// The first entry of a unit has this tag, which the unit's kind doesn't allow.
    WrongRoot(DwTag),
    /// A reference of this form has this offset, past the end of a unit of this size.
    ReferencePastUnit(DwForm, u64, u64),
    /// No entry starts at this offset, to which a reference leads.
    ReferenceToNoEntry(u64),
    /// This attribute refers to an entry with this tag, which can't be what it means.
    WrongReferent(DwAt, DwTag),
    /// This attribute has this index into the files of a line program, which has no such file.
    NoSuchFile(DwAt, u64),
    /// A range ends before it starts.
    BackwardRange(AddressRange),
    /// Two ranges of one entry overlap.
    OverlappingRanges(AddressRange, AddressRange),
    /// Two children of one entry cover the same address.
    OverlappingEntries,
    /// An entry covers an address that its parent doesn't.
    OutsideParent,
    /// An expression is ill-formed; the error's offset is that of the operation in its section.
    Expression(Error),
    /// Two FDEs of this section, at these offsets, cover the same address.
    OverlappingFrames(&'static str, [(u64, AddressRange); 2]),
}

impl From<Fault> for Finding<'_> {
    fn from(fault: Fault) -> Self {
        Self { fault, entries: Vec::new() }
    }
}

impl From<Error> for Finding<'_> {
    fn from(error: Error) -> Self {
        Fault::Malformed(error).into()
    }
}

/// Whether a range is what a linker leaves of discarded code: it resolves the address to 0 or 1.
fn is_discarded(range: &AddressRange, sections: &crate::Sections) -> bool {
    range.start <= 1 && range.section.is_none() && !sections.object().is_relocatable()
}

/// Sorts `items` by range, and returns each that overlaps an earlier one, after that one.
fn overlaps<T: Copy>(items: &mut [(T, AddressRange)]) -> Vec<[(T, AddressRange); 2]> {
    items.sort_by_key(|item| item.1);
    let mut found = Vec::new();
    let mut furthest: Option<(T, AddressRange)> = None;
    for &item in items.iter().filter(|item| item.1.start < item.1.end) {
        furthest = furthest.filter(|earlier| earlier.1.section == item.1.section);
        found.extend(
            furthest.filter(|earlier| item.1.start < earlier.1.end).map(|earlier| [earlier, item]),
        );
        furthest = furthest.filter(|earlier| earlier.1.end >= item.1.end).or(Some(item));
    }
    found
}
