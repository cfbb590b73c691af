//! An index of a unit's entries, which gives each its parent and lets references be checked.

use super::{Abbreviations, Attribute, UnitHeader};
use crate::{Error, Problem, Reader, Result};

/// How deeply entries may nest.
pub const MAX_DEPTH: usize = 1000;

/// Stands for no parent, and for the abbreviation of a null entry.
pub(super) const NONE: u32 = u32::MAX;

#[derive(Debug, Clone, Copy)]
pub(super) struct Node {
    /// From the start of the unit.
    pub offset: u32,
    pub abbreviation: u32,
    pub parent: u32,
    /// The index of the first node that is no descendant.
    pub end: u32,
    pub depth: u16,
    /// The bytes in the abbreviation code.
    pub code_size: u8,
}

/// The entries in file order, null entries included, up to the first that is broken.
#[derive(Debug, Default)]
pub(super) struct Tree {
    pub nodes: Vec<Node>,
    pub error: Option<Error>,
    /// For each [`STRIDE`] bytes of the unit, the first node that starts there or later.
    landmarks: Vec<u32>,
}

const STRIDE: usize = 32;

impl Tree {
    pub fn build(header: &UnitHeader, body: Reader, abbreviations: &Abbreviations) -> Self {
        let mut tree = Self { nodes: Vec::with_capacity(body.rest().len() / 8), ..Self::default() };
        let mut open = Vec::new();
        tree.error = tree.read(header, body, abbreviations, &mut open).err();
        for index in open {
            tree.nodes[index as usize].end = tree.nodes.len() as u32;
        }
        tree
    }

    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    /// The index of the node that starts `offset` bytes into the unit.
    pub fn find(&self, offset: u64) -> Option<usize> {
        let first = *self.landmarks.get(usize::try_from(offset).ok()? / STRIDE)? as usize;
        let skipped =
            self.nodes[first..].iter().position(|node| u64::from(node.offset) >= offset)?;
        (u64::from(self.nodes[first + skipped].offset) == offset).then_some(first + skipped)
    }

    fn read(
        &mut self,
        header: &UnitHeader,
        mut reader: Reader,
        abbreviations: &Abbreviations,
        open: &mut Vec<u32>,
    ) -> Result<()> {
        // Some producers leave out the null entries at the end of a unit.
        while !reader.is_empty() && (self.nodes.is_empty() || !open.is_empty()) {
            let (start, index) = (reader, self.nodes.len() as u32);
            let code = reader.uleb()?;
            let mut node = Node {
                offset: (start.offset() - header.offset) as u32,
                abbreviation: NONE,
                parent: open.last().copied().unwrap_or(NONE),
                end: index + 1,
                depth: open.len() as u16,
                code_size: (reader.offset() - start.offset()) as u8,
            };
            if code != 0 {
                let unknown = || start.error(Problem::Unknown("abbreviation code", code));
                node.abbreviation = abbreviations.position(code).ok_or_else(unknown)?;
                let abbreviation = &abbreviations.declared()[node.abbreviation as usize];
                for &spec in &abbreviation.attributes {
                    Attribute::read(&mut reader, spec, header.encoding)?;
                }
                if abbreviation.has_children {
                    if open.len() == MAX_DEPTH {
                        return Err(start.error(Problem::Limit("nesting of entries", MAX_DEPTH)));
                    }
                    open.push(index);
                }
            } else if let Some(parent) = open.pop() {
                self.nodes[parent as usize].end = index + 1;
            }
            self.landmarks.resize(node.offset as usize / STRIDE + 1, index);
            self.nodes.push(node);
        }
        Ok(())
    }
}
