//! Symbol versions, which a code object has only if it was linked with a version script.

use gcnkit_object::string_at;
use gcnkit_object::{Section, Symbol, elf};
use gcnkit_output::Text;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, U16};
use rustc_hash::FxHashMap;

use super::file::{File, UNKNOWN_NAME, records};
use super::names::{self, VERSION_FLAGS};
use super::tree::Tree;

const HIDDEN: u16 = 0x8000;

/// A version that the file defines or needs.
pub struct Version<'a> {
    /// Where its record is in the file.
    offset: u64,
    pub flags: u16,
    pub index: u16,
    pub hash: u32,
    pub name: &'a [u8],
    /// The versions that a definition builds on, with the offsets of their records.
    pub parents: Vec<(u64, &'a [u8])>,
}

/// A library, and the versions needed from it.
pub struct Dependency<'a> {
    offset: u64,
    pub file: &'a [u8],
    pub versions: Vec<Version<'a>>,
}

#[derive(Default)]
pub struct Versions<'a> {
    /// The version index of each dynamic symbol.
    pub of_symbols: &'a [U16<LE>],
    pub definitions: Vec<Version<'a>>,
    pub dependencies: Vec<Dependency<'a>>,
    /// For each index, the name and whether the file defines it.
    by_index: FxHashMap<u16, (&'a [u8], bool)>,
}

impl<'a> Versions<'a> {
    pub fn read(file: &File<'a>) -> Self {
        let mut all = Self::default();
        let Some(section) = file.sections_of(elf::SHT_GNU_VERSYM).next() else { return all };
        all.of_symbols = records(file.data(section));
        file.or_warn(all.read_records(file).map_err(|cause| format!("symbol versions: {cause}")));
        let needed = all.dependencies.iter().flat_map(|d| &d.versions).map(|v| (v, false));
        let defined = all.definitions.iter().map(|version| (version, true));
        all.by_index = needed.chain(defined).map(|(v, own)| (v.index, (v.name, own))).collect();
        all
    }

    fn read_records(&mut self, file: &File<'a>) -> object::Result<()> {
        let data = file.object.data();
        let place = |record: &[u8]| file.object.offset_of(record);
        let name = |strings: object::SectionIndex, offset: &object::U32<LE>| {
            let strings = file.sections.get(strings.0).map(|section| file.data(section));
            strings.and_then(|s| string_at(s, offset.get(LE).into())).unwrap_or(UNKNOWN_NAME)
        };
        for header in file.object.header().section_headers(LE, data)? {
            if let Some((definitions, strings)) = header.gnu_verdef(LE, data)? {
                for definition in definitions {
                    let (raw, names) = definition?;
                    let named = |aux: &elf::Verdaux<LE>| {
                        (place(object::bytes_of(aux)), name(strings, &aux.vda_name))
                    };
                    let mut names = names.map(|aux| aux.map(named));
                    self.definitions.push(Version {
                        offset: place(object::bytes_of(raw)),
                        flags: raw.vd_flags.get(LE).0,
                        index: raw.vd_ndx.get(LE).0,
                        hash: raw.vd_hash.get(LE),
                        name: names.next().transpose()?.unwrap_or_default().1,
                        parents: names.collect::<Result<_, _>>()?,
                    });
                }
            }
            if let Some((dependencies, strings)) = header.gnu_verneed(LE, data)? {
                let version = |aux: &elf::Vernaux<LE>| Version {
                    offset: place(object::bytes_of(aux)),
                    flags: aux.vna_flags.get(LE).0,
                    index: aux.vna_other.get(LE).0,
                    hash: aux.vna_hash.get(LE),
                    name: name(strings, &aux.vna_name),
                    parents: Vec::new(),
                };
                for dependency in dependencies {
                    let (raw, versions) = dependency?;
                    self.dependencies.push(Dependency {
                        offset: place(object::bytes_of(raw)),
                        file: name(strings, &raw.vn_file),
                        versions: versions.map(|aux| aux.map(version)).collect::<Result<_, _>>()?,
                    });
                }
            }
        }
        Ok(())
    }

    /// The version of a dynamic symbol, and whether it is the symbol's default version.
    pub fn of(&self, symbol: &Symbol) -> Option<(&'a [u8], bool)> {
        let entry = self.of_symbols.get(symbol.index)?.get(LE);
        let &(name, is_own) =
            self.by_index.get(&(entry & !HIDDEN)).filter(|_| entry & !HIDDEN > 1)?;
        Some((name, is_own && entry & HIDDEN == 0 && symbol.shndx != elf::SHN_UNDEF))
    }
}

/// Writes the title of a version section, if the file has one of this type.
fn gnu_title<'f>(
    file: &'f File,
    kind: elf::SectionType,
    what: &str,
    count: usize,
    out: &mut Vec<u8>,
) -> Option<&'f Section<'f>> {
    let section = file.sections_of(kind).next()?;
    out.text("Version ").text(what).text(" section '").text(section.name).text("' contains ");
    out.decimal(count).text(" entries:\n Addr: ").hex(section.address, 16);
    out.text("  Offset: 0x").hex(section.offset, 6).text("  Link: ").decimal(section.link);
    out.text(" (").text(file.section_name(section.link as usize)).text(")\n");
    Some(section)
}

fn gnu_flags(flags: u16) -> String {
    let names: Vec<_> = names::set_flags(VERSION_FLAGS, flags.into()).map(|name| name.1).collect();
    if names.is_empty() { "none".into() } else { names.join(" | ") }
}

pub fn gnu(file: &File, out: &mut Vec<u8>) {
    let Versions { of_symbols, definitions, dependencies, .. } = &file.versions;
    if gnu_title(file, elf::SHT_GNU_VERSYM, "symbols", of_symbols.len(), out).is_some() {
        gnu_symbols(&file.versions, out);
    }
    let place = |out: &mut Vec<u8>, section: &Section, offset: u64| {
        out.text("  0x").hex(offset.wrapping_sub(section.offset), 4).text(": ");
    };
    if let Some(section) =
        gnu_title(file, elf::SHT_GNU_VERDEF, "definition", definitions.len(), out)
    {
        for Version { offset, flags, index, name, parents, .. } in definitions {
            place(out, section, *offset);
            out.text("Rev: 1  Flags: ").text(gnu_flags(*flags)).text("  Index: ").decimal(*index);
            out.text("  Cnt: ").decimal(parents.len() + 1).text("  Name: ").text(name).push(b'\n');
            for (number, (offset, name)) in (1..).zip(parents) {
                place(out, section, *offset);
                out.text("Parent ").decimal(number).text(": ").text(name).push(b'\n');
            }
        }
        out.push(b'\n');
    }
    if let Some(section) = gnu_title(file, elf::SHT_GNU_VERNEED, "needs", dependencies.len(), out) {
        for Dependency { offset, file, versions } in dependencies {
            place(out, section, *offset);
            out.text("Version: 1  File: ").text(file).text("  Cnt: ");
            out.decimal(versions.len()).push(b'\n');
            for Version { offset, flags, index, name, .. } in versions {
                place(out, section, *offset);
                out.text("  Name: ").text(name).text("  Flags: ").text(gnu_flags(*flags));
                out.text("  Version: ").decimal(*index).push(b'\n');
            }
        }
        out.push(b'\n');
    }
}

fn gnu_symbols(versions: &Versions, out: &mut Vec<u8>) {
    for (first, entries) in (0..).step_by(4).zip(versions.of_symbols.chunks(4)) {
        out.text("  ").hex(first, 3).push(b':');
        for entry in entries.iter().map(|entry| entry.get(LE)) {
            let (index, mark) = (entry & !HIDDEN, if entry & HIDDEN != 0 { 'h' } else { ' ' });
            let name: &[u8] = match index {
                0 => b"*local*",
                1 => b"*global*",
                _ => versions.by_index.get(&index).map_or(b"<corrupt>", |version| version.0),
            };
            out.format(format_args!("{index:4x}{mark}")).left([b"(", name, b")"].concat(), 13);
        }
        out.push(b'\n');
    }
    out.push(b'\n');
}

pub fn llvm(file: &File, tree: &mut Tree) {
    let Versions { of_symbols, definitions, dependencies, .. } = &file.versions;
    let flags = |tree: &mut Tree, version: &Version| {
        let flags = version.flags.into();
        tree.flags("Flags", flags, names::llvm_flags(VERSION_FLAGS, flags));
        tree.number("Index", version.index);
    };
    tree.list("VersionSymbols", |tree| {
        let symbols = file.dynamic_symbols();
        for (index, entry) in of_symbols.iter().enumerate() {
            tree.record("Symbol", |tree| {
                tree.number("Version", entry.get(LE) & !HIDDEN);
                tree.text("Name", file.name_of(&symbols, index));
            });
        }
    });
    tree.list("VersionDefinitions", |tree| {
        for version in definitions {
            tree.record("Definition", |tree| {
                tree.number("Version", 1u8);
                flags(tree, version);
                tree.number("Hash", version.hash);
                tree.text("Name", version.name);
                tree.inline_list("Predecessors", version.parents.iter().map(|p| p.1), Tree::string);
            });
        }
    });
    let entry = |tree: &mut Tree, version: &Version| {
        tree.number("Hash", version.hash);
        flags(tree, version);
        tree.text("Name", version.name);
    };
    tree.list("VersionRequirements", |tree| {
        for Dependency { file, versions, .. } in dependencies {
            tree.record("Dependency", |tree| {
                tree.number("Version", 1u8);
                tree.number("Count", versions.len() as u64);
                tree.text("FileName", file);
                tree.list("Entries", |tree| {
                    versions.iter().for_each(|v| tree.record("Entry", |tree| entry(tree, v)));
                });
            });
        }
    });
}
