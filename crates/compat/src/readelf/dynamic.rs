//! The dynamic table.

use std::borrow::Cow;

use gcnkit_object::elf;
use gcnkit_object::string_at;
use gcnkit_output::Text;
use object::LittleEndian as LE;
use object::read::elf::{Dyn, ProgramHeader};

use super::file::{File, UNKNOWN_NAME, records};
use super::tree::Tree;

/// How an entry's value is shown.
#[derive(Clone, Copy)]
enum Value {
    Address,
    Bytes,
    Count,
    /// The tag of a kind of relocation table.
    Tag,
    /// The names of its bits, from bit 0 on.
    Flags(&'static str),
    /// An offset in the string table: its description, and its key in JSON.
    Name(&'static str, &'static str),
}
use Value::{Address, Bytes, Count, Flags, Name, Tag};

const FLAGS: &str = "ORIGIN SYMBOLIC TEXTREL BIND_NOW STATIC_TLS";
const FLAGS_1: &str = "NOW GLOBAL GROUP NODELETE LOADFLTR INITFIRST NOOPEN ORIGIN DIRECT TRANS \
    INTERPOSE NODEFLIB NODUMP CONFALT ENDFILTEE DISPRELDNE DISPRELPND NODIRECT IGNMULDEF NOKSYMS \
    NOHDR EDITED NORELOC SYMINTPOSE GLOBAUDIT SINGLETON - PIE";

const TAGS: &[(i64, &str, Value)] = &[
    (0, "NULL", Address),
    (1, "NEEDED", Name("Shared library", "Library")),
    (2, "PLTRELSZ", Bytes),
    (3, "PLTGOT", Address),
    (4, "HASH", Address),
    (5, "STRTAB", Address),
    (6, "SYMTAB", Address),
    (7, "RELA", Address),
    (8, "RELASZ", Bytes),
    (9, "RELAENT", Bytes),
    (10, "STRSZ", Bytes),
    (11, "SYMENT", Bytes),
    (12, "INIT", Address),
    (13, "FINI", Address),
    (14, "SONAME", Name("Library soname", "Name")),
    (15, "RPATH", Name("Library rpath", "Path")),
    (16, "SYMBOLIC", Address),
    (17, "REL", Address),
    (18, "RELSZ", Bytes),
    (19, "RELENT", Bytes),
    (20, "PLTREL", Tag),
    (21, "DEBUG", Address),
    (22, "TEXTREL", Address),
    (23, "JMPREL", Address),
    (24, "BIND_NOW", Address),
    (25, "INIT_ARRAY", Address),
    (26, "FINI_ARRAY", Address),
    (27, "INIT_ARRAYSZ", Bytes),
    (28, "FINI_ARRAYSZ", Bytes),
    (29, "RUNPATH", Name("Library runpath", "Path")),
    (30, "FLAGS", Flags(FLAGS)),
    (32, "PREINIT_ARRAY", Address),
    (33, "PREINIT_ARRAYSZ", Bytes),
    (34, "SYMTAB_SHNDX", Address),
    (35, "RELRSZ", Bytes),
    (36, "RELR", Address),
    (37, "RELRENT", Bytes),
    (0x6fff_fef5, "GNU_HASH", Address),
    (0x6fff_fff0, "VERSYM", Address),
    (0x6fff_fff9, "RELACOUNT", Count),
    (0x6fff_fffa, "RELCOUNT", Count),
    (0x6fff_fffb, "FLAGS_1", Flags(FLAGS_1)),
    (0x6fff_fffc, "VERDEF", Address),
    (0x6fff_fffd, "VERDEFNUM", Count),
    (0x6fff_fffe, "VERNEED", Address),
    (0x6fff_ffff, "VERNEEDNUM", Count),
];

/// The dynamic table, up to its first `DT_NULL`.
#[derive(Default)]
pub struct Dynamic<'a> {
    offset: u64,
    entries: &'a [elf::Dyn64<LE>],
    strings: &'a [u8],
}

/// An entry of the dynamic table.
pub struct Entry {
    pub tag: i64,
    pub name: Cow<'static, str>,
    pub value: u64,
    shown_as: Value,
}

impl Entry {
    fn new(tag: i64, value: u64) -> Self {
        let (name, shown_as) = match TAGS.iter().find(|row| row.0 == tag) {
            Some(&(_, name, shown_as)) => (name.into(), shown_as),
            None => (format!("<unknown:>{tag:#x}").into(), Address),
        };
        Self { tag, name, value, shown_as }
    }

    /// Whether the value is an offset in the string table.
    pub fn is_string(&self) -> bool {
        matches!(self.shown_as, Name(..))
    }

    fn flags(&self, names: &'static str) -> impl Iterator<Item = &'static str> {
        let is_set = |&(bit, name): &(usize, &str)| self.value >> bit & 1 != 0 && name != "-";
        names.split(' ').enumerate().filter(is_set).map(|(_, name)| name)
    }
}

impl<'a> Dynamic<'a> {
    pub fn read(file: &File<'a>) -> Self {
        let segment = file.object.segments().iter().find(|s| s.p_type(LE) == elf::PT_DYNAMIC);
        let section = file.sections_of(elf::SHT_DYNAMIC).next();
        let places = segment.map(|s| s.file_range(LE)).into_iter();
        let mut places = places.chain(section.map(|section| (section.offset, section.size)));
        let read =
            |(offset, size)| file.or_warn(file.object.range("the dynamic table", offset, size));
        let Some(bytes) = places.find_map(read) else { return Self::default() };
        let all: &[elf::Dyn64<LE>] = records(bytes);
        let last = all.iter().position(|entry| entry.d_tag(LE) == elf::DT_NULL);
        let entries = last.map_or(all, |last| &all[..=last]);
        let mut table = Self { offset: file.object.offset_of(bytes), entries, strings: &[] };
        let strings = table.get(elf::DT_STRTAB).and_then(|start| file.object.loaded_bytes(start));
        table.strings = strings.unwrap_or_default();
        table
    }

    pub fn get(&self, tag: elf::DynamicTag) -> Option<u64> {
        self.entries.iter().rfind(|entry| entry.d_tag(LE) == tag).map(|entry| entry.d_val(LE))
    }

    pub fn string(&self, offset: u64) -> &'a [u8] {
        string_at(self.strings, offset).unwrap_or(UNKNOWN_NAME)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> + use<'a> {
        self.entries.iter().map(|entry| Entry::new(entry.d_tag(LE).0, entry.d_val(LE)))
    }

    /// The length of the longest tag name.
    pub fn name_width(&self) -> usize {
        self.entries().map(|entry| entry.name.len()).max().unwrap_or(0)
    }

    fn write_value(&self, out: &mut Vec<u8>, entry: &Entry, upper_case: bool) {
        match entry.shown_as {
            Bytes => _ = out.decimal(entry.value).text(" (bytes)"),
            Count => _ = out.decimal(entry.value),
            Flags(names) => entry.flags(names).for_each(|name| out.text(name).push(b' ')),
            Name(what, _) => out.text(what).text(": [").text(self.string(entry.value)).push(b']'),
            Tag if matches!(entry.value, 7 | 17) => {
                out.text(&*Entry::new(entry.value as i64, 0).name);
            }
            Address | Tag if upper_case => _ = out.text("0x").upper_hex(entry.value, 0),
            Address | Tag => _ = out.text("0x").hex(entry.value, 0),
        }
    }
}

pub fn gnu(file: &File, out: &mut Vec<u8>) {
    let (table, width) = (&file.dynamic, file.dynamic.name_width() + 3);
    if table.entries.is_empty() {
        return;
    }
    out.text("Dynamic section at offset 0x").hex(table.offset, 0);
    out.text(" contains ").decimal(table.entries.len()).text(" entries:\n");
    out.text("  Tag                ").left("Type", width).text("Name/Value\n");
    for entry in table.entries() {
        out.text("  0x").hex(entry.tag as u64, 16).text(" ");
        table.write_value(out.left(format!("({})", entry.name), width), &entry, false);
        out.push(b'\n');
    }
}

pub fn llvm(file: &File, tree: &mut Tree) {
    let (table, width) = (&file.dynamic, file.dynamic.name_width() + 1);
    if tree.is_json() {
        return tree.list("DynamicSection", |tree| {
            table.entries().for_each(|entry| tree.record("", |tree| json(table, &entry, tree)));
        });
    }
    if table.entries.is_empty() {
        return;
    }
    let out = tree.out.text("DynamicSection [ (").decimal(table.entries.len()).text(" entries)\n");
    out.text("  Tag                ").left("Type", width).text("Name/Value\n");
    for entry in table.entries() {
        out.text("  0x").upper_hex(entry.tag as u64, 16).text(" ").left(&*entry.name, width);
        table.write_value(out, &entry, true);
        out.push(b'\n');
    }
    out.text("]\n");
}

fn json(table: &Dynamic, entry: &Entry, tree: &mut Tree) {
    tree.number("Tag", entry.tag as u64);
    tree.text("Type", &*entry.name);
    tree.number("Value", entry.value);
    match entry.shown_as {
        Flags(names) => {
            tree.inline_list("Flags", entry.flags(names).map(str::as_bytes), Tree::string);
        }
        Name(_, key @ "Path") => {
            tree.inline_list(key, table.string(entry.value).split(|&b| b == b':'), Tree::string);
        }
        Name(_, key) => tree.text(key, table.string(entry.value)),
        _ => {}
    }
}

/// `--needed-libs`, which has only LLVM's style.
pub fn needed(file: &File, tree: &mut Tree) {
    let needed = file.dynamic.entries().filter(|entry| entry.tag == elf::DT_NEEDED.0);
    let mut names: Vec<_> = needed.map(|entry| file.dynamic.string(entry.value)).collect();
    names.sort();
    tree.list("NeededLibraries", |tree| names.iter().for_each(|name| tree.text("", name)));
}
