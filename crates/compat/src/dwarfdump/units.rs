//! `.debug_info` and `.debug_types`: unit headers and trees of entries.

use super::Part;
use super::printer::{DumpText, Plan, Printer};
use gcnkit_debuginfo::info::{Die, Unit};
use gcnkit_debuginfo::{Result, SectionId};
use gcnkit_output::Text;

const ENTRIES_PER_JOB: usize = 512;

/// A unit of up to this many bytes is one job, which then also indexes its entries.
const SMALL_UNIT: u64 = 16 << 10;

pub fn plan<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    for unit in part.dwarf.units().filter(|unit| unit.section().id == part.id) {
        let header = unit.header();
        match part.offset {
            Some(offset) => {
                let entry = offset.checked_sub(header.offset).filter(|_| offset < header.end);
                if let Some(entry) = entry.and_then(|offset| unit.entry_at(offset)) {
                    plan.print(move |printer| printer.selected(entry));
                }
            }
            None if part.options.summarize_types => {
                plan.print(move |printer| printer.summary(unit))
            }
            None => whole_unit(plan, unit, part),
        }
    }
    for error in part.dwarf.errors().iter().filter(|error| error.section() == part.id.name()) {
        plan.add(|_| Err(error.clone()));
    }
    Ok(())
}

fn whole_unit<'a>(plan: &mut Plan<'a, '_>, unit: Unit<'a>, part: Part<'a>) {
    let header = unit.header();
    let shows = move |entry: &Die| entry.depth() <= part.options.unit_depth;
    if header.length <= SMALL_UNIT {
        plan.print(move |printer| {
            printer.unit_header(unit);
            printer.tree(unit.entries(), 0, part.options.unit_depth);
        });
    } else {
        plan.print(move |printer| printer.unit_header(unit));
        for start in (0..unit.entries().len()).step_by(ENTRIES_PER_JOB) {
            let entries = unit.entries_in(start..start + ENTRIES_PER_JOB).filter(shows);
            plan.print(move |printer| {
                entries.for_each(|entry| printer.entry(entry, 2 * entry.depth()))
            });
        }
    }
    plan.add(move |printer| {
        if unit.root().is_none() {
            let kind = if header.described_type.is_some() { "type" } else { "compile" };
            printer.out.text("<").text(kind).text(" unit can't be parsed!>\n\n");
        }
        if part.options.follow_skeletons {
            printer.with_split_unit(unit, part.path, |printer, split| {
                printer.tree(split.entries(), 0, part.options.unit_depth)
            });
        }
        unit.error().cloned().map_or(Ok(()), Err)
    });
}

impl<'a> Printer<'a> {
    pub fn unit_header(&mut self, unit: Unit) {
        let (header, out) = (unit.header(), &mut self.out);
        let gimli::Encoding { format, version, address_size } = header.encoding;
        let kind =
            if header.described_type.is_some() { ": Type Unit: " } else { ": Compile Unit: " };
        out.prefixed(header.offset, 8).text(kind).header_start(header.length, format, version);
        if version >= 5 {
            out.text(", unit_type = ").text(header.kind.static_string().unwrap_or_default());
        }
        out.text(", abbr_offset = ")
            .prefixed(header.abbreviations_offset.wrapping_add(unit.slice(SectionId::Abbrev).1), 4);
        out.text(", addr_size = ").sized(address_size.into(), 1);
        if let Some(id) = header.dwo_id {
            out.text(", DWO_id = ").prefixed(id, 16);
        }
        if let Some((_, offset)) = header.described_type {
            type_identity(out.text(", "), unit).text(", type_offset = ").prefixed(offset, 4);
        }
        out.text(" (next unit at ").prefixed(header.end, 8).text(")\n");
    }

    fn summary(&mut self, unit: Unit) {
        let header = unit.header();
        if header.described_type.is_some() {
            type_identity(&mut self.out, unit)
                .text(", length = ")
                .word(header.length, header.encoding.format)
                .text("\n");
        }
    }

    /// An entry and `max_depth` levels of its descendants.
    fn tree(&mut self, entries: impl Iterator<Item = Die<'a>>, indent: usize, max_depth: usize) {
        let mut top = None;
        for entry in entries {
            let depth = entry.depth() - *top.get_or_insert(entry.depth());
            if depth <= max_depth {
                self.entry(entry, indent + 2 * depth);
            }
        }
    }

    /// An entry that was asked for by name, address or offset, with the relatives asked for.
    pub fn selected(&mut self, entry: Die<'a>) {
        let indent = self.parents(entry, 0);
        let count = if self.options.child_depth > 0 { usize::MAX } else { 1 };
        self.tree(entry.subtree().take(count), indent, self.options.child_depth);
    }

    /// The parents of `entry` that were asked for. Returns the indentation that `entry` then gets.
    pub fn parents(&mut self, entry: Die<'a>, indent: usize) -> usize {
        let parents: Vec<Die> = entry.ancestors().take(self.options.parent_depth).collect();
        for (level, &parent) in parents.iter().rev().enumerate() {
            self.entry(parent, indent + 2 * level);
        }
        indent + 2 * parents.len()
    }

    /// Calls `print` with the split unit of `skeleton`, if it has one and its file can be found.
    pub fn with_split_unit(
        &mut self,
        skeleton: Unit,
        path: &std::path::Path,
        print: impl for<'s> FnOnce(&mut Printer<'s>, Unit<'s>),
    ) -> bool {
        let found = gcnkit_debuginfo::with_split_unit(skeleton, path, |unit| {
            // Addresses come from the skeleton's object, so its sections are the ones to name.
            let mut printer =
                Printer::new(self.options, self.sections, std::mem::take(&mut self.out));
            print(&mut printer, unit);
            self.out = printer.out;
            self.errors.append(&mut printer.errors);
        });
        self.note(found).flatten().is_some()
    }
}

fn type_identity<'o>(out: &'o mut Vec<u8>, unit: Unit) -> &'o mut Vec<u8> {
    let name = unit.described_type().and_then(Die::name).unwrap_or_default();
    let signature = unit.header().described_type.map_or(0, |(signature, _)| signature);
    out.text("name = '").text(name).text("', type_signature = ").prefixed(signature, 16)
}
