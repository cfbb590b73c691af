//! Sections that speak to the linker or to tools: groups, `.llvm_addrsig` and `.stack_sizes`.

use gcnkit_object::{Section, elf};
use gcnkit_output::Text;
use gimli::{EndianSlice, LittleEndian, Reader};
use object::{LittleEndian as LE, U32};
use rustc_hash::FxHashMap;

use super::file::{File, records};
use super::layout::Row;
use super::relocations::LinkedSymbols;
use super::sections::name_offset;
use super::tree::Tree;

const SHT_LLVM_ADDRSIG: elf::SectionType = elf::SectionType(0x6fff_4c03);

type IndexAndName = (u64, Vec<u8>);

struct Group<'a> {
    section: Section<'a>,
    flags: u32,
    signature: Vec<u8>,
    members: Vec<(u32, &'a [u8])>,
}

impl Group<'_> {
    fn kind(&self) -> &'static str {
        if self.flags & 1 != 0 { "COMDAT" } else { "(unknown)" }
    }
}

fn groups<'a>(file: &File<'a>) -> Vec<Group<'a>> {
    let mut linked = LinkedSymbols::default();
    let read = |&section: &Section<'a>| {
        let mut words = records::<U32<LE>>(file.data(&section)).iter().map(|word| word.get(LE));
        Group {
            section,
            flags: words.next().unwrap_or(0),
            signature: file.name_of(linked.of(file, &section), section.info as usize),
            members: words.map(|index| (index, file.section_name(index as usize))).collect(),
        }
    };
    file.sections_of(elf::SHT_GROUP).map(read).collect()
}

pub fn gnu_groups(file: &File, out: &mut Vec<u8>) {
    let groups = groups(file);
    if groups.is_empty() {
        out.text("There are no section groups in this file.\n");
    }
    for group in groups {
        out.text("\n").text(group.kind()).text(" group section [");
        out.decimal_right(group.section.index, 5).text("] `").text(group.section.name);
        out.text("' [").text(group.signature).text("] contains ").decimal(group.members.len());
        out.text(" sections:\n   [Index]    Name\n");
        for (index, name) in group.members {
            out.text("   [").decimal_right(index, 5).text("]   ").text(name).push(b'\n');
        }
    }
}

pub fn llvm_groups(file: &File, tree: &mut Tree) {
    let groups = groups(file);
    tree.record("Groups", |tree| {
        if groups.is_empty() && !tree.is_json() {
            tree.text("", "There are no group sections in the file.");
        }
        groups.iter().for_each(|group| tree.record("Group", |tree| llvm_group(file, group, tree)));
    });
}

fn llvm_group(file: &File, group: &Group, tree: &mut Tree) {
    tree.indexed("Name", group.section.name, name_offset(file, &group.section));
    tree.number("Index", group.section.index as u64);
    tree.number("Link", group.section.link);
    tree.number("Info", group.section.info);
    tree.named("Type", Some(group.kind()), group.flags);
    tree.text("Signature", &group.signature);
    tree.list(if tree.is_json() { "GroupSections" } else { "Section(s) in group" }, |tree| {
        for &(index, name) in &group.members {
            if !tree.is_json() {
                tree.indexed("", name, index);
                continue;
            }
            tree.record("", |tree| {
                tree.text("Name", name);
                tree.number("Index", index);
            });
        }
    });
}

/// The symbols whose addresses matter to the program, and the section that lists them.
fn significant<'a>(file: &File<'a>) -> Option<(&'a [u8], Vec<IndexAndName>)> {
    let section = file.sections_of(SHT_LLVM_ADDRSIG).next()?;
    let (mut reader, symbols) =
        (EndianSlice::new(file.data(section), LittleEndian), file.static_symbols());
    let mut entries = Vec::new();
    while !reader.is_empty() {
        let index = reader.read_uleb128().map_err(|_| format!("{section} is cut short"));
        let index = file.or_warn(index)?;
        entries.push((index, file.name_of(&symbols, index as usize)));
    }
    Some((section.name, entries))
}

pub fn gnu_addrsig(file: &File, out: &mut Vec<u8>) {
    let Some((section, entries)) = significant(file) else { return };
    out.text("\nAddress-significant symbols section '").text(section).text("' contains ");
    out.decimal(entries.len()).text(" entries:\n   Num: Name\n");
    for (number, (_, name)) in (1..).zip(entries) {
        out.decimal_right(number, 6).text(": ").text(name).push(b'\n');
    }
}

pub fn llvm_addrsig(file: &File, tree: &mut Tree) {
    let (_, entries) = significant(file).unwrap_or_default();
    tree.list("Addrsig", |tree| {
        entries.iter().for_each(|(index, name)| tree.indexed("Sym", name, *index));
    });
}

/// Each recorded frame size, with the names of the functions at its address.
fn stack_sizes(file: &File) -> Vec<(u64, Vec<Vec<u8>>)> {
    let sections: Vec<_> = file.sections.iter().filter(|s| s.name == b".stack_sizes").collect();
    if sections.is_empty() {
        return Vec::new();
    }
    let symbols = file.static_symbols();
    // In an unlinked object, an address is a section and an offset.
    let place =
        |section: Option<usize>, value| (section.filter(|_| file.object.is_relocatable()), value);
    let mut functions = FxHashMap::<_, Vec<_>>::default();
    for symbol in symbols.table.iter().filter(|symbol| symbol.kind == elf::STT_FUNC) {
        let name = file.name_of(&symbols, symbol.index);
        functions.entry(place(symbol.section, symbol.value)).or_default().push(name);
    }
    let mut relocated = FxHashMap::default();
    for table in
        file.relocation_tables().filter(|t| file.section_name(t.info as usize) == b".stack_sizes")
    {
        file.each_relocation(table, &symbols, |entry, symbol| {
            let target = |s: gcnkit_object::Symbol| {
                place(s.section, s.value.wrapping_add_signed(entry.addend.unwrap_or(0)))
            };
            relocated.insert((table.info as usize, entry.offset), symbol.map(target));
        });
    }
    let mut entries = Vec::new();
    for section in sections {
        let mut reader = EndianSlice::new(file.data(section), LittleEndian);
        while !reader.is_empty() {
            let offset = section.size - reader.len() as u64;
            let entry = reader.read_u64().and_then(|address| Ok((address, reader.read_uleb128()?)));
            let entry = entry.map_err(|_| format!("{section} is cut short"));
            let Some((address, size)) = file.or_warn(entry) else { break };
            let target = relocated.get(&(section.index, offset)).copied().flatten();
            let names = functions.get(&target.unwrap_or((None, address))).cloned();
            entries.push((size, names.unwrap_or_else(|| vec![b"?".to_vec()])));
        }
    }
    entries
}

pub fn gnu_stack_sizes(file: &File, out: &mut Vec<u8>) {
    for (index, (size, names)) in stack_sizes(file).into_iter().enumerate() {
        out.text(if index == 0 { "\nStack Sizes:\n         Size     Functions\n" } else { "" });
        let mut row = Row::new(out);
        row.at(2).decimal_right(size, 11);
        row.at(18).text(names.join(&b", "[..])).push(b'\n');
    }
}

pub fn llvm_stack_sizes(file: &File, tree: &mut Tree) {
    tree.list("StackSizes", |tree| {
        for (size, names) in stack_sizes(file) {
            tree.record("Entry", |tree| {
                tree.inline_list("Functions", names.iter().map(Vec::as_slice), Tree::string);
                tree.hex("Size", size);
            });
        }
    });
}
