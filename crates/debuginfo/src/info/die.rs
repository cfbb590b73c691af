//! One debugging information entry, and the ways from it to others.

use super::tree::{NONE, Node};
use super::{Abbreviation, Attribute, AttributeSpec, Unit};
use crate::{AddressRange, Error, Problem, Reader, Result};
use gimli::{DwAt, DwTag};

/// How many origins and specifications are followed, so that a cycle of them ends.
const MAX_ORIGINS: usize = 16;

/// A debugging information entry, or the null entry that ends a list of children.
#[derive(Clone, Copy)]
pub struct Die<'a> {
    unit: Unit<'a>,
    node: &'a Node,
    index: usize,
}

impl PartialEq for Die<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.node, other.node)
    }
}

impl Eq for Die<'_> {}

impl std::hash::Hash for Die<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.node, state);
    }
}

impl std::fmt::Debug for Die<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {:#x}", self.tag(), self.offset())
    }
}

impl<'a> Die<'a> {
    pub(super) fn new(unit: Unit<'a>, nodes: &'a [Node], index: usize) -> Self {
        Self { unit, node: &nodes[index], index }
    }

    /// The unit that it is in.
    pub fn unit(self) -> Unit<'a> {
        self.unit
    }

    /// Where it starts in its section.
    #[inline]
    pub fn offset(self) -> u64 {
        self.unit.header().offset + u64::from(self.node.offset)
    }

    /// An error at this entry.
    pub fn error(self, problem: Problem) -> Error {
        Error::new(self.unit.section().id.name(), self.offset(), problem)
    }

    /// The number of its ancestors.
    #[inline]
    pub fn depth(self) -> usize {
        self.node.depth.into()
    }

    /// Its shape, or `None` for a null entry.
    #[inline]
    pub fn abbreviation(self) -> Option<&'a Abbreviation> {
        self.unit.data.abbreviations.declared().get(self.node.abbreviation as usize)
    }

    /// Its kind; `DW_TAG_null` for a null entry.
    #[inline]
    pub fn tag(self) -> DwTag {
        self.abbreviation().map_or(gimli::DW_TAG_null, |abbreviation| abbreviation.tag)
    }

    /// The entry that it is a child of.
    pub fn parent(self) -> Option<Self> {
        let parent = self.node.parent;
        (parent != NONE).then(|| Self::new(self.unit, &self.unit.tree().nodes, parent as usize))
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |entry| entry.parent())
    }

    /// Its children, without the null entry.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let at = move |index: usize| self.unit.entries_in(index..self.node.end as usize).next();
        std::iter::successors(at(self.index + 1), move |child| at(child.node.end as usize))
            .filter(|child| child.node.abbreviation != NONE)
    }

    /// Itself and all its descendants in file order, null entries included.
    pub fn subtree(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        self.unit.entries_in(self.index..self.node.end as usize)
    }

    fn specs(self) -> &'a [AttributeSpec] {
        self.abbreviation().map_or(&[], |abbreviation| &abbreviation.attributes)
    }

    /// Its attributes in order.
    #[inline]
    pub fn attributes(self) -> Attributes<'a> {
        self.unit.attributes_at(self.offset() + u64::from(self.node.code_size), self.specs())
    }

    /// Whether it has the attribute `name`.
    pub fn has(self, name: DwAt) -> bool {
        self.specs().iter().any(|spec| spec.name == name)
    }

    /// Its own attribute `name`.
    pub fn attribute(self, name: DwAt) -> Option<Attribute<'a>> {
        self.attributes().nth(self.specs().iter().position(|spec| spec.name == name)?)
    }

    /// The value of its own attribute `name`, if that is a constant or flag.
    pub fn unsigned(self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.unsigned()
    }

    /// The value of its own attribute `name`, if that is a string.
    pub fn string(self, name: DwAt) -> Option<&'a [u8]> {
        self.unit.string(self.attribute(name)?.value)?.ok()
    }

    /// The entry that its own attribute `name` refers to.
    pub fn reference(self, name: DwAt) -> Option<Self> {
        self.unit.follow(self.attribute(name)?.value)
    }

    /// The entry that it is an instance or the definition of, or stands in for.
    pub fn origin(self) -> Option<Self> {
        [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_signature]
            .into_iter()
            .find_map(|name| self.reference(name))
    }

    /// Itself or the nearest of its origins that has the attribute `name`.
    pub fn holder_of(self, name: DwAt) -> Option<Self> {
        let mut entry = self;
        for _ in 0..MAX_ORIGINS {
            if entry.has(name) {
                return Some(entry);
            }
            entry = entry.origin()?;
        }
        None
    }

    /// Its name in the source, which may be its origin's.
    pub fn name(self) -> Option<&'a [u8]> {
        self.holder_of(gimli::DW_AT_name)?.string(gimli::DW_AT_name)
    }

    /// Its symbol's name, which may be its origin's.
    pub fn linkage_name(self) -> Option<&'a [u8]> {
        let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name];
        names.into_iter().find_map(|name| self.holder_of(name)?.string(name))
    }

    /// The type in a type unit that it stands in for, or itself.
    pub fn definition(self) -> Self {
        self.reference(gimli::DW_AT_signature).unwrap_or(self)
    }

    /// Its type, which may be its origin's. `None` is `void`.
    pub fn type_entry(self) -> Option<Self> {
        Some(self.holder_of(gimli::DW_AT_type)?.reference(gimli::DW_AT_type)?.definition())
    }

    /// The addresses of its code.
    pub fn ranges(self) -> Result<Vec<AddressRange>> {
        if !self.has(gimli::DW_AT_high_pc) && !self.has(gimli::DW_AT_ranges) {
            return Ok(Vec::new());
        }
        self.unit.ranges_of(self.attributes())
    }

    /// Whether its code covers `address`.
    pub fn covers(self, address: u64) -> bool {
        self.ranges().is_ok_and(|ranges| ranges.iter().any(|range| range.contains(address)))
    }
}

impl<'a> Unit<'a> {
    /// The function that covers `address`, then the inlined calls and blocks in it that do, from
    /// the outermost to the innermost.
    pub fn scopes_at(self, address: u64) -> Vec<Die<'a>> {
        let is_function =
            |entry: &Die| entry.tag() == gimli::DW_TAG_subprogram && entry.covers(address);
        let inner = |scope: &Die<'a>| scope.children().find(|child| child.covers(address));
        std::iter::successors(self.entries().find(is_function), inner).collect()
    }
}

/// The attributes of an entry.
#[derive(Debug, Clone)]
pub struct Attributes<'a> {
    reader: Reader<'a>,
    specs: std::slice::Iter<'a, AttributeSpec>,
    encoding: gimli::Encoding,
}

impl<'a> Attributes<'a> {
    pub(super) fn new(
        reader: Reader<'a>,
        specs: &'a [AttributeSpec],
        encoding: gimli::Encoding,
    ) -> Self {
        Self { reader, specs: specs.iter(), encoding }
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = Attribute<'a>;

    #[inline]
    fn next(&mut self) -> Option<Attribute<'a>> {
        // An entry is indexed only once all its attributes have been read, so this can't fail.
        Attribute::read(&mut self.reader, *self.specs.next()?, self.encoding).ok()
    }
}
