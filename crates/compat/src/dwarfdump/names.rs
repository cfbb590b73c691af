//! The hash tables that find entries by name: `.debug_names`, and Apple's forerunners of it.

use super::Part;
use super::printer::{DumpText, Plan, Printer};
use super::value::Context;
use gcnkit_debuginfo::constants::{form_name, tag_name};
use gcnkit_debuginfo::info::{Attribute, Value};
use gcnkit_debuginfo::name_index::NameIndex;
use gcnkit_debuginfo::{Problem, Reader, Result, SectionId};
use gcnkit_output::Text;
use gimli::{DwForm, DwTag, Encoding, Format};
use std::fmt::Arguments;

/// Text in nested brackets, each level indented further.
struct Outline<'p, 'a> {
    printer: &'p mut Printer<'a>,
    depth: usize,
    context: Context<'a>,
}

impl<'a> Outline<'_, 'a> {
    fn start_line(&mut self, text: Arguments) -> &mut Vec<u8> {
        self.printer.out.spaces(2 * self.depth).format(text)
    }

    fn line(&mut self, text: Arguments) {
        self.start_line(text).text("\n");
    }

    /// `title` ends in the opening bracket.
    fn nest(&mut self, title: Arguments, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let close = if self.start_line(title).ends_with(b"[") { ']' } else { '}' };
        self.printer.out.text("\n");
        self.depth += 1;
        let filled = fill(self);
        self.depth -= 1;
        self.line(format_args!("{close}"));
        filled
    }

    fn string(&mut self, offset: u64) -> Result<()> {
        let text = self.context.dwarf.string_at(SectionId::Str, offset)?;
        self.start_line(format_args!("String: {offset:#010x} \"")).text(text).text("\"\n");
        Ok(())
    }

    fn tag(&mut self, tag: DwTag) {
        self.start_line(format_args!("Tag: ")).constant(tag_name(tag), "TAG", tag.0).text("\n");
    }
}

fn outline<'p, 'a>(
    printer: &'p mut Printer<'a>,
    part: Part<'a>,
    format: Format,
) -> Outline<'p, 'a> {
    let encoding = Encoding { address_size: 8, format, version: 5 };
    Outline { printer, depth: 0, context: Context { dwarf: part.dwarf, unit: None, encoding } }
}

pub fn plan<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    plan.each(part.section()?.reader().contributions(), 1, move |printer, extent| {
        let index = NameIndex::read(extent?)?;
        let style = std::mem::take(&mut printer.style);
        let title = format_args!("Name Index @ {:#x} {{", index.extent.offset);
        let printed = outline(printer, part, index.extent.format).nest(title, |o| {
            o.header(&index)?;
            o.abbreviations(&index)?;
            o.buckets(&index)
        });
        printer.style = style;
        printed
    });
    Ok(())
}

impl<'a> Outline<'_, 'a> {
    fn header(&mut self, index: &NameIndex) -> Result<()> {
        self.nest(format_args!("Header {{"), |o| {
            o.line(format_args!("Length: 0x{:X}", index.extent.length));
            o.start_line(format_args!("Format: ")).format_name(index.extent.format).text("\n");
            let counts = [
                ("Version", 5),
                ("CU count", index.units.len()),
                ("Local TU count", index.local_types.len()),
                ("Foreign TU count", index.foreign_types.len()),
                ("Bucket count", index.buckets.len()),
                ("Name count", index.strings.len()),
            ];
            counts.iter().for_each(|(name, count)| o.line(format_args!("{name}: {count}")));
            o.line(format_args!("Abbreviations table size: 0x{:X}", index.abbreviations_size));
            o.start_line(format_args!("Augmentation: '")).text(index.augmentation).text("'\n");
            Ok(())
        })?;
        let arrays = [
            ("Compilation Unit offsets", "CU", &index.units, 8),
            ("Local Type Unit offsets", "LocalTU", &index.local_types, 8),
            ("Foreign Type Unit signatures", "ForeignTU", &index.foreign_types, 16),
        ];
        for (title, label, numbers, digits) in
            arrays.into_iter().filter(|array| !array.2.is_empty())
        {
            self.nest(format_args!("{title} ["), |o| {
                let lines = numbers.iter().enumerate();
                lines.for_each(|(n, number)| {
                    o.line(format_args!("{label}[{n}]: 0x{number:0digits$x}"))
                });
                Ok(())
            })?;
        }
        Ok(())
    }

    fn field_name(&mut self, field: gimli::DwIdx) -> &mut Vec<u8> {
        self.start_line(format_args!("")).constant(field.static_string(), "IDX", field.0).text(": ")
    }

    fn abbreviations(&mut self, index: &NameIndex) -> Result<()> {
        self.nest(format_args!("Abbreviations ["), |o| {
            index.abbreviations.iter().try_for_each(|shape| {
                o.nest(format_args!("Abbreviation {:#x} {{", shape.code), |o| {
                    o.tag(shape.tag);
                    for &(field, form) in &shape.fields {
                        o.field_name(field).constant(form_name(form), "FORM", form.0).text("\n");
                    }
                    Ok(())
                })
            })
        })
    }

    fn buckets(&mut self, index: &NameIndex<'a>) -> Result<()> {
        if index.buckets.is_empty() {
            self.line(format_args!("Hash table not present"));
            return (0..index.strings.len()).try_for_each(|position| self.name(index, position));
        }
        index.buckets.iter().zip(0..).try_for_each(|(&first, bucket)| {
            self.nest(format_args!("Bucket {bucket} ["), |o| {
                let Some(first) = (first as usize).checked_sub(1) else {
                    o.line(format_args!("EMPTY"));
                    return Ok(());
                };
                let belongs = |&position: &usize| {
                    index.hashes[position] % index.buckets.len() as u64 == bucket
                };
                (first..index.hashes.len())
                    .take_while(belongs)
                    .try_for_each(|position| o.name(index, position))
            })
        })
    }

    fn name(&mut self, index: &NameIndex<'a>, position: usize) -> Result<()> {
        self.nest(format_args!("Name {} {{", position + 1), |o| {
            if let Some(hash) = index.hashes.get(position) {
                o.line(format_args!("Hash: 0x{hash:X}"));
            }
            o.string(index.strings[position])?;
            index.entries(position)?.iter().try_for_each(|entry| {
                o.nest(format_args!("Entry @ {:#x} {{", entry.offset), |o| {
                    o.line(format_args!("Abbrev: {:#x}", entry.abbreviation.code));
                    o.tag(entry.abbreviation.tag);
                    let mut fields = entry.abbreviation.fields.iter().zip(&entry.values);
                    fields.try_for_each(|(field, value)| o.field(index, field.0, value))
                })
            })
        })
    }

    fn field(
        &mut self,
        index: &NameIndex,
        field: gimli::DwIdx,
        value: &Attribute<'a>,
    ) -> Result<()> {
        let out = self.field_name(field);
        match (field, value.value) {
            (gimli::DW_IDX_parent, Value::Flag(_)) => _ = out.text("<parent not indexed>"),
            (gimli::DW_IDX_parent, Value::UnitReference(offset) | Value::Constant(offset)) => {
                out.text("Entry @ ").prefixed(index.pool_offset().wrapping_add(offset), 1);
            }
            _ => self.printer.value(value, self.context)?,
        }
        self.printer.out.text("\n");
        Ok(())
    }
}

/// What the fields of an Apple table's entries mean, by number.
const ATOMS: [&str; 7] = [
    "null",
    "die_offset",
    "cu_offset",
    "die_tag",
    "type_flags",
    "type_type_flags",
    "qual_name_hash",
];
const TAG_ATOM: u16 = 3;

pub fn plan_apple<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let reader = part.section()?.reader();
    if !reader.is_empty() {
        plan.add(move |printer| outline(printer, part, Format::Dwarf32).apple_table(reader));
    }
    Ok(())
}

impl<'a> Outline<'_, 'a> {
    fn apple_table(&mut self, mut reader: Reader<'a>) -> Result<()> {
        let (magic, version, function) = (reader.u32()?, reader.u16()?, reader.u16()?);
        let (bucket_count, hash_count, length) = (reader.u32()?, reader.u32()?, reader.u32()?);
        self.nest(format_args!("Header {{"), |o| {
            for (name, number) in
                [("Magic", magic), ("Version", version.into()), ("Hash function", function.into())]
            {
                o.line(format_args!("{name}: 0x{number:X}"));
            }
            for (name, number) in [
                ("Bucket count", bucket_count),
                ("Hashes count", hash_count),
                ("HeaderData length", length),
            ] {
                o.line(format_args!("{name}: {number}"));
            }
            Ok(())
        })?;
        let atoms = self.apple_atoms(reader.take(length.into())?)?;
        let (mut buckets, hashes) =
            (reader.take(4 * u64::from(bucket_count))?, reader.take(4 * u64::from(hash_count))?);
        (0..bucket_count).try_for_each(|bucket| {
            let first = buckets.u32()?;
            self.nest(format_args!("Bucket {bucket} ["), |o| {
                if first == u32::MAX {
                    o.line(format_args!("EMPTY"));
                }
                let [mut hashes, mut offsets] =
                    [hashes, reader].map(|array| array.ahead(4 * u64::from(first)));
                while let Some(hash) =
                    hashes.u32().ok().filter(|hash| hash % bucket_count == bucket)
                {
                    let names = reader.at(offsets.u32()?.into());
                    o.nest(format_args!("Hash {hash:#x} ["), |o| o.apple_names(names, &atoms))?;
                }
                Ok(())
            })
        })
    }

    fn apple_atoms(&mut self, mut reader: Reader) -> Result<Vec<(u16, DwForm)>> {
        let (base, count) = (reader.u32()?, reader.u32()?);
        let atoms = (0..count)
            .map(|_| Ok((reader.u16()?, DwForm(reader.u16()?))))
            .collect::<Result<Vec<_>>>()?;
        let mut entry = Reader::new("", &[0; 256]);
        if atoms
            .iter()
            .any(|atom| Attribute::read_bare(&mut entry, atom.1, self.context.encoding).is_err())
            || entry.offset() == 0
        {
            return Err(reader.error(Problem::Malformed("the atoms make no entry")));
        }
        self.line(format_args!("DIE offset base: {base}\nNumber of atoms: {count}"));
        self.line(format_args!("Size of each hash data entry: {}", entry.offset()));
        self.nest(format_args!("Atoms ["), |o| {
            atoms.iter().enumerate().try_for_each(|(number, &(kind, form))| {
                o.nest(format_args!("Atom {number} {{"), |o| {
                    o.line(format_args!(
                        "Type: DW_ATOM_{}",
                        ATOMS.get(usize::from(kind)).unwrap_or(&"unknown")
                    ));
                    o.line(format_args!("Form: {form}"));
                    Ok(())
                })
            })
        })?;
        Ok(atoms)
    }

    fn apple_names(&mut self, mut reader: Reader<'a>, atoms: &[(u16, DwForm)]) -> Result<()> {
        while let (offset, string @ 1..) = (reader.offset(), reader.u32()?) {
            self.nest(format_args!("Name@{offset:#x} {{"), |o| {
                o.string(string.into())?;
                (0..reader.u32()?).try_for_each(|n| {
                    o.nest(format_args!("Data {n} ["), |o| o.apple_entry(&mut reader, atoms))
                })
            })?;
        }
        Ok(())
    }

    fn apple_entry(&mut self, reader: &mut Reader<'a>, atoms: &[(u16, DwForm)]) -> Result<()> {
        for (number, &(kind, form)) in atoms.iter().enumerate() {
            let value = Attribute::read_bare(reader, form, self.context.encoding)?;
            self.start_line(format_args!("Atom[{number}]: "));
            self.printer.value(&value, self.context)?;
            if let Some(name) = value
                .unsigned()
                .filter(|_| kind == TAG_ATOM)
                .and_then(|tag| tag_name(DwTag(tag as u16)))
            {
                self.printer.out.text(" (").text(name).text(")");
            }
            self.printer.out.text("\n");
        }
        Ok(())
    }
}
