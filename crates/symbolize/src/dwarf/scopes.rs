//! Functions, and the calls inlined into them.

use std::sync::OnceLock;

use gcnkit_debuginfo::info::Die;

use super::{Declaration, DwarfIndex, UnitIndex};
use crate::intervals::IntervalMap;
use crate::{Address, Frame, Function, Location};

/// The functions of a unit that have code.
pub(super) struct Functions<'a> {
    all: Vec<(Die<'a>, OnceLock<Body<'a>>)>,
    by_address: IntervalMap,
}

/// A function and its inlined calls, each after its caller.
struct Body<'a> {
    scopes: Vec<Scope<'a>>,
    by_address: IntervalMap,
}

struct Scope<'a> {
    entry: Die<'a>,
    caller: Option<u32>,
    details: OnceLock<Details<'a>>,
}

/// What a scope's attributes, and those of its origins, say.
struct Details<'a> {
    name: Option<&'a [u8]>,
    linkage_name: Option<&'a [u8]>,
    start: Option<u64>,
    declaration: Declaration,
    call_file: Option<u64>,
    /// Line, column and discriminator.
    call: [u32; 3],
}

impl<'a> DwarfIndex<'a> {
    fn functions<'s>(&self, index: &'s UnitIndex<'a>) -> &'s Functions<'a> {
        index.functions.get_or_init(|| {
            let (mut all, mut ranges) = (Vec::new(), Vec::new());
            for entry in self
                .full_unit(index)
                .entries()
                .filter(|entry| entry.tag() == gimli::DW_TAG_subprogram)
            {
                let own = self.faults.note(entry.ranges()).unwrap_or_default();
                if !own.is_empty() {
                    ranges.extend(
                        own.into_iter()
                            .filter(|range| self.is_kept(range))
                            .map(|range| (range, all.len())),
                    );
                    all.push((entry, OnceLock::new()));
                }
            }
            Functions { all, by_address: IntervalMap::new(ranges) }
        })
    }

    fn read_body(&self, function: Die<'a>) -> Body<'a> {
        let scope = |entry, caller| Scope { entry, caller, details: OnceLock::new() };
        let (mut scopes, mut ranges) = (vec![scope(function, None)], Vec::new());
        // Entries still to visit, the next on top, each with the scope that it is in.
        let mut pending = vec![(function.children(), 0)];
        while let Some((children, caller)) = pending.last_mut() {
            let (Some(entry), mut caller) = (children.next(), *caller) else {
                pending.pop();
                continue;
            };
            match entry.tag() {
                gimli::DW_TAG_subprogram
                | gimli::DW_TAG_formal_parameter
                | gimli::DW_TAG_variable => continue,
                gimli::DW_TAG_inlined_subroutine => {
                    let own = self.faults.note(entry.ranges()).unwrap_or_default();
                    ranges.extend(own.into_iter().map(|range| (range, scopes.len())));
                    scopes.push(scope(entry, Some(caller)));
                    caller = scopes.len() as u32 - 1;
                }
                _ => {}
            }
            pending.push((entry.children(), caller));
        }
        Body { scopes, by_address: IntervalMap::new(ranges) }
    }

    /// The scopes of the function at `address`, and which of them is the innermost there.
    fn scopes_at<'s>(
        &self,
        index: &'s UnitIndex<'a>,
        address: Address,
    ) -> Option<(&'s [Scope<'a>], usize)> {
        let functions = self.functions(index);
        let (entry, body) = &functions.all[functions.by_address.get(address)?];
        let body = body.get_or_init(|| self.read_body(*entry));
        Some((&body.scopes, body.by_address.get(address).unwrap_or(0)))
    }

    pub(super) fn innermost_entry(
        &self,
        index: &UnitIndex<'a>,
        address: Address,
    ) -> Option<Die<'a>> {
        self.scopes_at(index, address).map(|(scopes, innermost)| scopes[innermost].entry)
    }

    fn read_details(&self, index: &UnitIndex<'a>, entry: Die<'a>) -> Details<'a> {
        let (mut start, mut call_file, mut call) = (None, None, [0; 3]);
        for attribute in entry.attributes() {
            let number = || attribute.unsigned().unwrap_or(0) as u32;
            match attribute.name {
                gimli::DW_AT_low_pc => {
                    start = entry.unit().address(&attribute).map(|address| address.value)
                }
                gimli::DW_AT_call_file => call_file = attribute.unsigned(),
                gimli::DW_AT_call_line => call[0] = number(),
                gimli::DW_AT_call_column => call[1] = number(),
                gimli::DW_AT_GNU_discriminator => call[2] = number(),
                _ => {}
            }
        }
        // An inlined call has no name or declaration of its own, so its origin is found just once.
        let is_call =
            entry.tag() == gimli::DW_TAG_inlined_subroutine && !entry.has(gimli::DW_AT_name);
        let named = is_call.then(|| entry.origin()).flatten().unwrap_or(entry);
        let declaration = self.read_declaration(index, named);
        Details {
            name: named.name(),
            linkage_name: named.linkage_name(),
            start,
            declaration,
            call_file,
            call,
        }
    }

    pub fn frames(&self, address: Address) -> impl Iterator<Item = Frame<'_>> {
        let index = self.unit_at(address);
        let line = index.and_then(|index| self.line_in(index, address, false));
        let mut next_location = Some(line.map(|line| line.location).unwrap_or_default());
        let mut next_scope = index.and_then(|index| self.scopes_at(index, address));
        std::iter::from_fn(move || {
            let location = next_location.take()?;
            let Some((index, (scopes, position))) = index.zip(next_scope) else {
                return Some(Frame { function: None, location, is_inlined: false });
            };
            let scope = &scopes[position];
            let &Details {
                name,
                linkage_name,
                start,
                declaration,
                call_file,
                call: [line, column, discriminator],
            } = scope.details.get_or_init(|| self.read_details(index, scope.entry));
            if let Some(caller) = scope.caller {
                let file = call_file.and_then(|file| self.file(index, file));
                next_location = Some(Location { file, line, column, discriminator });
                next_scope = Some((scopes, caller as usize));
            }
            let function = Function {
                name,
                linkage_name,
                start,
                declaration: self.resolve_declaration(declaration),
            };
            Some(Frame { function: Some(function), location, is_inlined: scope.caller.is_some() })
        })
    }
}
