//! The indices that linkers and packagers add: those of a `.dwp` file, and `.gdb_index`.

use super::Part;
use super::printer::{DumpText, Plan};
use gcnkit_debuginfo::info::PackageIndex;
use gcnkit_debuginfo::{Problem, Reader, Result, SectionId};
use gcnkit_output::Text;

pub fn package<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let index = PackageIndex::read(part.section()?.reader())?;
    if index.slot_count > 0 {
        plan.print(move |printer| package_index(&mut printer.out, &index));
    }
    Ok(())
}

fn package_index(out: &mut Vec<u8>, index: &PackageIndex) {
    let PackageIndex { version, unit_count, slot_count, columns, rows } = index;
    let is_wide =
        |column: &Result<_, _>| matches!(column, Ok(SectionId::InfoDwo | SectionId::TypesDwo));
    out.format(format_args!("version = {version}, units = {unit_count}, slots = {slot_count}\n\n"));
    out.text("Index Signature         ");
    for column in columns {
        let title = match column {
            Ok(id) => {
                id.name().trim_start_matches(".debug_").trim_end_matches(".dwo").to_uppercase()
            }
            Err(number) => format!("Unknown: {number}"),
        };
        out.text(" ").left(title, if *column == Ok(SectionId::InfoDwo) { 40 } else { 24 });
    }
    out.text("\n----- ------------------");
    for column in columns {
        out.text(" ").text("-".repeat(if is_wide(column) { 40 } else { 24 }));
    }
    out.text("\n");
    for row in rows {
        out.decimal_right(u64::from(row.slot) + 1, 5)
            .text(" ")
            .prefixed(row.signature, 16)
            .text(" ");
        for (column, slice) in columns.iter().zip(&row.slices) {
            out.range(slice.start, slice.end, if is_wide(column) { 8 } else { 4 }).text(" ");
        }
        out.text("\n");
    }
}

pub fn gdb<'a>(plan: &mut Plan<'a, '_>, part: Part<'a>) -> Result<()> {
    let reader = part.section()?.reader();
    if !reader.is_empty() {
        plan.add(move |printer| gdb_index(&mut printer.out, reader));
    }
    Ok(())
}

fn gdb_index(out: &mut Vec<u8>, mut reader: Reader) -> Result<()> {
    let version = reader.u32()?;
    if !matches!(version, 7 | 8) {
        return Err(reader.at(0).error(Problem::Unknown("version", version.into())));
    }
    let starts = (0..5).map(|_| reader.u32().map(u64::from)).collect::<Result<Vec<_>>>()?;
    // Each table ends where the next begins.
    let table = |number: usize, entry_size: u64| {
        let size = starts[number + 1].wrapping_sub(starts[number]);
        reader.at(starts[number]).take(size).map(|table| (table, starts[number], size / entry_size))
    };
    let (mut units, start, count) = table(0, 16)?;
    out.format(format_args!(
        "  Version = {version}\n\n  CU list offset = {start:#x}, has {count} entries:\n"
    ));
    for n in 0..count {
        out.format(format_args!(
            "    {n}: Offset = {:#x}, Length = {:#x}\n",
            units.u64()?,
            units.u64()?
        ));
    }
    let (mut types, start, count) = table(1, 24)?;
    out.format(format_args!("\n  Types CU list offset = {start:#x}, has {count} entries:\n"));
    for n in 0..count {
        out.format(format_args!(
            "    {n}: offset = {:#010x}, type_offset = {:#010x}",
            types.u64()?,
            types.u64()?
        ));
        out.text(", type_signature = ").prefixed(types.u64()?, 16).text("\n");
    }
    let (mut ranges, start, count) = table(2, 20)?;
    out.format(format_args!("\n  Address area offset = {start:#x}, has {count} entries:\n"));
    for _ in 0..count {
        let (low, high, unit) = (ranges.u64()?, ranges.u64()?, ranges.u32()?);
        out.format(format_args!("    Low/High address = [{low:#x}, {high:#x})"));
        out.format(format_args!(" (Size: {:#x}), CU id = {unit}\n", high.wrapping_sub(low)));
    }
    let (symbols, start, count) = table(3, 8)?;
    out.format(format_args!(
        "\n  Symbol table offset = {start:#x}, size = {count}, filled slots:\n"
    ));
    gdb_symbols(out, symbols, count, reader.at(starts[4]))
}

fn gdb_symbols(out: &mut Vec<u8>, mut symbols: Reader, count: u64, pool: Reader) -> Result<()> {
    let slots = (0..count).map(|slot| Ok((slot, symbols.u32()?, symbols.u32()?)));
    let mut slots = slots.collect::<Result<Vec<_>>>()?;
    slots.retain(|&(_, name, vector)| (name, vector) != (0, 0));
    let mut vectors: Vec<u32> = slots.iter().map(|slot| slot.2).collect();
    vectors.sort_unstable();
    vectors.dedup();
    for (slot, name, vector) in slots {
        out.format(format_args!(
            "    {slot}: Name offset = {name:#x}, CU vector offset = {vector:#x}\n"
        ));
        out.text("      String name: ").text(pool.ahead(name.into()).string()?);
        out.text(", CU vector index: ")
            .decimal(vectors.partition_point(|&other| other < vector))
            .text("\n");
    }
    out.format(format_args!(
        "\n  Constant pool offset = {:#x}, has {} CU vectors:",
        pool.offset(),
        vectors.len()
    ));
    for (number, &offset) in vectors.iter().enumerate() {
        out.format(format_args!("\n    {number}({offset:#x}): "));
        let mut vector = pool.ahead(offset.into());
        for _ in 0..vector.u32()? {
            out.prefixed(vector.u32()?.into(), 1).text(" ");
        }
    }
    out.text("\n");
    Ok(())
}
