//! The plain tables: abbreviations, strings, addresses, macros and public names.

use super::Part;
use super::printer::{DumpText, Plan, Printer};
use gcnkit_debuginfo::constants::{attribute_name, form_name, tag_name};
use gcnkit_debuginfo::info::{Abbreviations, AttributeSpec};
use gcnkit_debuginfo::macros::{Macro, MacroList};
use gcnkit_debuginfo::{Contribution, Problem, Reader, Result, SectionId};
use gcnkit_output::Text;

const STRINGS_PER_JOB: usize = 1024;
const TABLES_PER_JOB: usize = 16;

/// Reads one item after another from `reader`. The first error is the last item.
fn items<'a, T>(
    reader: Reader<'a>,
    read: impl Fn(&mut Reader<'a>) -> Result<T> + Clone,
) -> impl Iterator<Item = Result<(u64, T)>> + Clone {
    let mut rest = Some(reader);
    std::iter::from_fn(move || {
        let mut reader = rest.take().filter(|reader| !reader.is_empty())?;
        let offset = reader.offset();
        Some(read(&mut reader).map(|item| (offset, item)).inspect(|_| rest = Some(reader)))
    })
}

pub fn abbreviations<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let reader = part.section()?.reader();
    if reader.is_empty() {
        plan.text("< EMPTY >\n");
    }
    plan.each(items(reader, Abbreviations::read), TABLES_PER_JOB, |printer, table| {
        let ((offset, table), out) = (table?, &mut printer.out);
        out.text("Abbrev table for offset: ").prefixed(offset, 8).text("\n");
        for shape in table.declared() {
            out.text("[").decimal(shape.code).text("] ").constant(
                tag_name(shape.tag),
                "TAG",
                shape.tag.0,
            );
            out.text(if shape.has_children { "\tDW_CHILDREN_yes\n" } else { "\tDW_CHILDREN_no\n" });
            for &AttributeSpec { name, form, implicit } in &shape.attributes {
                out.text("\t").constant(attribute_name(name), "AT", name.0);
                out.text("\t").constant(form_name(form), "FORM", form.0);
                if form == gimli::DW_FORM_implicit_const {
                    out.text("\t").decimal(implicit);
                }
                out.text("\n");
            }
            out.text("\n");
        }
        Ok(())
    });
    Ok(())
}

pub fn strings<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    plan.each(
        items(part.section()?.reader(), Reader::string),
        STRINGS_PER_JOB,
        |printer, string| {
            string.map(|(offset, text)| {
                _ = printer.out.prefixed(offset, 8).text(": ").quoted(text).text("\n")
            })
        },
    );
    Ok(())
}

pub fn string_offsets<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let strings = if part.id.is_split() { SectionId::StrDwo } else { SectionId::Str };
    for table in part.dwarf.string_offset_tables(part.id) {
        let Some((Contribution { offset, length, format, body }, version)) = plan.note(table)
        else {
            continue;
        };
        plan.add(move |printer| {
            printer.out.prefixed(offset, 8).text(": Contribution size = ").decimal(length);
            printer
                .out
                .text(", Format = ")
                .format_name(format)
                .text(", Version = ")
                .decimal(version)
                .text("\n");
            Ok(())
        });
        plan.each(
            items(body, move |reader| reader.word(format)),
            STRINGS_PER_JOB,
            move |printer, item| {
                let (offset, target) = item?;
                printer
                    .out
                    .prefixed(offset, 8)
                    .text(": ")
                    .hex(target, 2 * usize::from(format.word_size()))
                    .text(" ");
                let text = part.dwarf.string_at(strings, target);
                let printed = text.map(|text| _ = printer.out.text("\"").text(text).text("\""));
                printer.out.text("\n");
                printed
            },
        );
    }
    Ok(())
}

pub fn addresses<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let reader = part.section()?.reader();
    let version = part.dwarf.units().map(|unit| unit.header().encoding.version).max();
    if version.is_some_and(|version| version < 5) && !reader.is_empty() {
        // GNU's table has no header.
        plan.add(move |printer| {
            address_list(printer.verbose_offset(0), reader, part.address_size())
        });
        return Ok(());
    }
    plan.each(reader.contributions(), TABLES_PER_JOB, |printer, extent| {
        let Contribution { offset, length, format, mut body } = extent?;
        let (version, size, segment) = (body.version(5..=5)?, body.address_size()?, body.u8()?);
        let out = printer.verbose_offset(offset).text("Address table header: ");
        address_list(
            out.header_start(length, format, version).address_sizes(size, segment).text("\n"),
            body,
            size,
        )
    });
    Ok(())
}

fn address_list(out: &mut Vec<u8>, mut reader: Reader, size: u8) -> Result<()> {
    if !reader.is_empty() {
        out.text("Addrs: [\n");
        while !reader.is_empty() {
            out.sized(reader.unsigned(size)?, size).text("\n");
        }
        out.text("]\n");
    }
    Ok(())
}

pub fn address_ranges<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    plan.each(part.section()?.reader().contributions(), TABLES_PER_JOB, |printer, extent| {
        let Contribution { offset, length, format, mut body } = extent?;
        let (version, unit) = (body.version(2..=3)?, body.word(format)?);
        let (size, segment) = (body.address_size()?, body.u8()?);
        let out = printer.out.text("Address Range Header: ").header_start(length, format, version);
        out.text(", cu_offset = ").word(unit, format).address_sizes(size, segment).text("\n");
        body = body.at(offset + (body.offset() - offset).next_multiple_of(2 * u64::from(size)));
        loop {
            let (start, length) = (body.unsigned(size)?, body.unsigned(size)?);
            if body.is_empty() {
                let unended =
                    || body.error(Problem::Malformed("the address ranges have no terminator"));
                return ((start, length) == (0, 0)).then_some(()).ok_or_else(unended);
            }
            out.range(start, start.wrapping_add(length), size).text("\n");
        }
    });
    Ok(())
}

/// What GDB's index says that a name stands for.
const NAME_KINDS: [&str; 8] =
    ["NONE", "TYPE", "VARIABLE", "FUNCTION", "OTHER", "UNUSED5", "UNUSED6", "UNUSED7"];

pub fn public_names<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let is_gnu = matches!(part.id, SectionId::GnuPubnames | SectionId::GnuPubtypes);
    plan.each(part.section()?.reader().contributions(), TABLES_PER_JOB, move |printer, extent| {
        let Contribution { length, format, mut body, .. } = extent?;
        let (version, unit, size) = (body.u16()?, body.word(format)?, body.word(format)?);
        let out = printer.out.header_start(length, format, version);
        out.text(", unit_offset = ").word(unit, format).text(", unit_size = ").word(size, format);
        out.text(if is_gnu {
            "\nOffset     Linkage  Kind     Name\n"
        } else {
            "\nOffset     Name\n"
        });
        while let offset @ 1.. = body.word(format)? {
            let (flags, name) = (is_gnu.then(|| body.u8()).transpose()?, body.string()?);
            out.word(offset, format).text(" ");
            if let Some(flags) = flags {
                out.left(if flags & 0x80 == 0 { "EXTERNAL" } else { "STATIC" }, 9);
                out.left(NAME_KINDS[usize::from(flags >> 4 & 7)], 9);
            }
            out.text("\"").text(name).text("\"\n");
        }
        Ok(())
    });
    Ok(())
}

/// The names of opcodes 5 to 7 in GNU's forerunner of `.debug_macro`.
const GNU_MACROS: [&str; 3] = ["define_indirect", "undef_indirect", "transparent_include"];

/// Includes nested deeper than this are indented no further.
const MAX_INCLUDE_INDENT: usize = 200;

pub fn macros<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    for list in MacroList::all(part.dwarf, part.id)? {
        plan.add(move |printer| list.map(|list| macro_list(&mut printer.out, &list)));
    }
    Ok(())
}

fn macro_list(out: &mut Vec<u8>, list: &MacroList) {
    out.prefixed(list.offset, 8).text(":\n");
    if let Some(header) = list.header {
        out.text("macro header: version = ").sized(header.version.into(), 2);
        out.text(", flags = ")
            .sized(header.flags.into(), 1)
            .text(", format = ")
            .format_name(header.format);
        if let Some(offset) = header.line_offset {
            out.text(", debug_line_offset = ").word(offset, header.format);
        }
        out.text("\n");
    }
    let mut depth = 0usize;
    for &(opcode, entry) in &list.entries {
        depth = depth.saturating_sub((entry == Macro::EndFile).into());
        out.spaces(2 * depth.min(MAX_INCLUDE_INDENT));
        depth += usize::from(matches!(entry, Macro::StartFile(..)));
        let standard = gimli::DwMacro(opcode)
            .static_string()
            .unwrap_or_default()
            .trim_start_matches("DW_MACRO_");
        match list.header.map(|header| header.version) {
            None => out.text(gimli::DwMacinfo(opcode).static_string().unwrap_or_default()),
            Some(4) => out
                .text("DW_MACRO_GNU_")
                .text(GNU_MACROS.get(usize::from(opcode).wrapping_sub(5)).unwrap_or(&standard)),
            Some(_) => out.text("DW_MACRO_").text(standard),
        };
        match entry {
            Macro::Text(line, text) => {
                out.text(" - lineno: ").decimal(line).text(" macro: ").text(text)
            }
            Macro::StartFile(line, file) => {
                out.text(" - lineno: ").decimal(line).text(" filenum: ").decimal(file)
            }
            Macro::EndFile => out,
            Macro::Import(offset) => out
                .text(" - import offset: ")
                .word(offset, list.header.map_or(gimli::Format::Dwarf32, |h| h.format)),
            Macro::Vendor(number, text) => {
                out.text(" - constant: ").decimal(number).text(" string: ").text(text)
            }
        }
        .text("\n");
    }
    out.text("\n");
}

impl Printer<'_> {
    fn verbose_offset(&mut self, offset: u64) -> &mut Vec<u8> {
        if self.style.verbose {
            self.out.prefixed(offset, 8).text(": ");
        }
        &mut self.out
    }
}
