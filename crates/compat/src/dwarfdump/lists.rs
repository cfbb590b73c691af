//! Location lists and range lists, in an attribute and as whole sections.

use super::Part;
use super::printer::{DumpText, Plan, Printer};
use gcnkit_debuginfo::expr::Expression;
use gcnkit_debuginfo::info::Unit;
use gcnkit_debuginfo::lists::{Coverage, EntryKind, List, ListEntry, ListTable};
use gcnkit_debuginfo::{Reader, Result, SectionId};
use gcnkit_output::Text;
use gimli::{Encoding, Format};
use rustc_hash::FxHashMap;

const LISTS_PER_JOB: usize = 512;
const LIST_INDENT: usize = 12;

/// The width of the longest name of a kind of entry.
const KIND_WIDTH: usize = "default_location".len();

impl Printer<'_> {
    /// Each entry of `list` on a new line. `raw` adds the entries as they are stored.
    pub fn location_list(
        &mut self,
        list: List,
        unit: Option<Unit>,
        encoding: Encoding,
        indent: usize,
        raw: bool,
    ) -> Result<()> {
        let section = *list.section();
        // LLVM shows the indices and lengths of this format as 32-bit numbers.
        let size = if section.id == SectionId::LocDwo && unit.is_none() {
            4
        } else {
            encoding.address_size
        };
        for item in list {
            let (entry, coverage) = item?;
            if raw || coverage == Coverage::Unknown {
                self.stored_location(&entry, section.id, size, indent);
            }
            if matches!(coverage, Coverage::Range(_) | Coverage::Elsewhere | Coverage::Discarded) {
                self.out.text("\n").spaces(indent).text(if raw { "          => " } else { "" });
            }
            match coverage {
                Coverage::Range(range) => self.range(range, size),
                Coverage::Elsewhere => _ = self.out.text("<default>"),
                Coverage::Discarded => _ = self.out.text("dead code"),
                Coverage::Nothing | Coverage::Unknown => {}
            }
            if let Some(bytes) = entry.expression {
                self.out.text(": ");
                self.expression(Expression::new(section.as_stored(bytes), encoding.into()), unit);
            }
        }
        Ok(())
    }

    fn stored_location(&mut self, entry: &ListEntry, section: SectionId, size: u8, indent: usize) {
        let highest = u64::MAX >> (64 - 8 * size);
        let operands = match (section, entry.kind) {
            (SectionId::Loc, EntryKind::End) => return,
            (SectionId::Loc, EntryKind::Base) => &[highest, entry.operands[0]][..],
            (_, kind) => &entry.operands[..kind.operand_count()],
        };
        self.out.text("\n").spaces(indent);
        if section != SectionId::Loc {
            self.out.text("DW_LLE_").left(entry.kind.name(), KIND_WIDTH);
        }
        numbers(self.out.text("("), operands, size).text(")");
        self.section_name(entry.target);
    }

    fn table_header(&mut self, table: &ListTable, kind: &str) -> Result<()> {
        let (format, verbose, out) = (table.extent.format, self.style.verbose, &mut self.out);
        if verbose {
            out.prefixed(table.extent.offset, 8).text(": ");
        }
        out.text(kind).text(" list header: ").header_start(table.extent.length, format, 5);
        out.address_sizes(table.address_size, table.segment_size);
        out.text(", offset_entry_count = ").prefixed(table.offset_count.into(), 8).text("\n");
        if table.offset_count > 0 {
            out.text("offsets: [\n");
            let mut offsets = table.offsets;
            while !offsets.is_empty() {
                let offset = offsets.word(format)?;
                out.word(offset, format);
                if verbose {
                    out.text(" => ").prefixed(table.offsets.offset().wrapping_add(offset), 8);
                }
                out.text("\n");
            }
            out.text("]\n");
        }
        Ok(())
    }

    /// One line for an entry of `.debug_rnglists`, where `width` is that of the longest kind.
    fn range_entry(&mut self, entry: &ListEntry, coverage: Coverage, size: u8, width: usize) {
        let (out, kind) = (&mut self.out, entry.kind);
        if self.style.verbose {
            out.prefixed(entry.offset, 8).text(": [DW_RLE_").left(kind.name(), width).text("]");
            match kind {
                EntryKind::End => &mut *out,
                EntryKind::AddressPair => out.text(": "),
                _ => numbers(out.text(":  "), &entry.operands[..kind.operand_count()], size)
                    .text(if kind.operand_count() == 2 { " => " } else { "" }),
            };
        } else if kind == EntryKind::End {
            out.text("<End of list>");
        } else if kind.operand_count() == 1 {
            return;
        }
        match coverage {
            Coverage::Range(range) => out.range(range.start, range.end, size),
            Coverage::Discarded => out.text("dead code"),
            _ => out,
        }
        .text("\n");
    }
}

fn numbers<'o>(out: &'o mut Vec<u8>, numbers: &[u64], size: u8) -> &'o mut Vec<u8> {
    for (index, &number) in numbers.iter().enumerate() {
        out.text(if index == 0 { "" } else { ", " }).sized(number, size);
    }
    out
}

/// The location lists in `body`, or just the one at the offset asked for.
fn locations<'a>(
    plan: &mut Plan<'a, '_>,
    part: Part<'a>,
    body: Reader<'a>,
    encoding: Encoding,
) -> Result<()> {
    let (section, is_table) = (part.section()?, encoding.version == 5);
    let print = move |printer: &mut Printer, list: List, indent| {
        printer.out.prefixed(list.offset(), 8).text(": ");
        printer.location_list(list, None, encoding, indent, part.options.style.verbose)
    };
    match part.offset.map(|offset| List::new(section, body.at(offset), encoding.address_size)) {
        Some(list) if is_table && !(body.offset()..body.end()).contains(&list.offset()) => {}
        Some(list) if is_table => {
            plan.add(move |printer| print(printer, list, 0));
            plan.text("\n");
        }
        Some(list) => plan.add(move |printer| print(printer, list, LIST_INDENT)),
        None => {
            let lists = List::new(section, body, encoding.address_size).and_following();
            plan.each(lists, LISTS_PER_JOB, move |printer, list| {
                printer.out.text(if list.offset() == body.offset() { "" } else { "\n" });
                let printed = print(printer, list, LIST_INDENT);
                printer.out.text("\n");
                printed
            });
        }
    }
    Ok(())
}

/// `.debug_loc` and `.debug_loc.dwo`.
pub fn plan_loc<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let encoding =
        Encoding { address_size: part.address_size(), format: Format::Dwarf32, version: 4 };
    locations(plan, part, part.section()?.reader(), encoding)
}

/// `.debug_loclists` and its `.dwo` form.
pub fn plan_loclists<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    for extent in part.section()?.reader().contributions() {
        let Some(table) = plan.note(extent.and_then(ListTable::read)) else { continue };
        let ListTable { extent, address_size, .. } = table;
        plan.add(move |printer| printer.table_header(&table, "locations"));
        locations(
            plan,
            part,
            extent.body,
            Encoding { address_size, format: extent.format, version: 5 },
        )?;
    }
    Ok(())
}

/// `.debug_ranges`.
pub fn plan_ranges<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let (section, size) = (part.section()?, part.address_size());
    let digits = 2 * usize::from(size);
    plan.each(
        List::new(section, section.reader(), size).and_following(),
        LISTS_PER_JOB,
        move |printer, list| {
            let start = list.offset();
            for item in list {
                let ListEntry { kind, operands: [first, second], .. } = item?.0;
                let out = printer.out.hex(start, 8).text(" ");
                match kind {
                    EntryKind::End => out.text("<End of list>"),
                    EntryKind::Base => out.text("f".repeat(digits)).text(" ").hex(first, digits),
                    _ => out.hex(first, digits).text(" ").hex(second, digits),
                }
                .text("\n");
            }
            Ok(())
        },
    );
    Ok(())
}

/// `.debug_rnglists` and its `.dwo` form.
pub fn plan_rnglists<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let section = part.section()?;
    let units = || part.dwarf.units().filter(|unit| unit.header().described_type.is_none());
    let base_of = |unit: Unit<'a>| Some((unit.top_offset(gimli::DW_AT_rnglists_base)?, unit));
    let owners: FxHashMap<u64, Unit> = units().filter_map(base_of).collect();
    for extent in section.reader().contributions() {
        let Some(table) = plan.note(extent.and_then(ListTable::read)) else { continue };
        let owner = owners.get(&table.offsets.offset()).copied().or_else(|| units().next());
        let size = table.address_size;
        let lists = List::new(section, table.extent.body, size)
            .indexed_by(owner)
            .relative()
            .and_following();
        plan.add(move |printer| printer.table_header(&table, "range"));
        plan.text("ranges:\n");
        let kinds = lists.clone().flatten().flatten().map(|(entry, _)| entry.kind.name().len());
        let width = if part.options.style.verbose { kinds.max().unwrap_or(0) } else { 0 };
        plan.each(lists, LISTS_PER_JOB, move |printer, mut list| {
            list.try_for_each(|item| {
                item.map(|(entry, coverage)| printer.range_entry(&entry, coverage, size, width))
            })
        });
    }
    Ok(())
}
