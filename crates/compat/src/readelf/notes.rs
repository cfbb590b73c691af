//! Notes, with AMDGPU metadata as YAML.

use gcnkit_object::{NT_AMDGPU_METADATA, elf, yaml};
use gcnkit_output::Text;
use object::LittleEndian as LE;
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};

use super::file::{File, UNKNOWN_NAME};
use super::tree::Tree;

/// Appends a note's contents as text, or returns `None` if they are malformed.
type Describe = fn(&mut Vec<u8>, &[u8]) -> Option<()>;

/// A type of note.
struct Kind {
    owner: &'static str,
    number: u32,
    name: &'static str,
    meaning: &'static str,
    /// What the contents are listed under. AMD's notes use `meaning`, on a line of its own.
    label: Option<&'static str>,
    describe: Describe,
}

const fn amd(number: u32, name: &'static str, meaning: &'static str, describe: Describe) -> Kind {
    Kind { owner: "AMD", number, name, meaning, label: None, describe }
}

const fn other(
    (owner, number): (&'static str, u32),
    [name, meaning, label]: [&'static str; 3],
    describe: Describe,
) -> Kind {
    Kind { owner, number, name, meaning, label: Some(label), describe }
}

const OPENMP: &str = "LLVMOMPOFFLOAD";

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    Kind { owner: "AMDGPU", ..amd(NT_AMDGPU_METADATA, "NT_AMDGPU_METADATA", "AMDGPU Metadata", metadata) },
    amd(1, "NT_AMD_HSA_CODE_OBJECT_VERSION", "AMD HSA Code Object Version", code_object_version),
    amd(2, "NT_AMD_HSA_HSAIL", "AMD HSA HSAIL Properties", hsail),
    amd(3, "NT_AMD_HSA_ISA_VERSION", "AMD HSA ISA Version", isa_version),
    amd(10, "NT_AMD_HSA_METADATA", "AMD HSA Metadata", terminated_text),
    amd(11, "NT_AMD_HSA_ISA_NAME", "AMD HSA ISA Name", text),
    amd(12, "NT_AMD_PAL_METADATA", "AMD PAL Metadata", register_pairs),
    other(("GNU", 3), ["NT_GNU_BUILD_ID", "unique build ID bitstring", "Build ID"], build_id),
    other(("GNU", 4), ["NT_GNU_GOLD_VERSION", "gold version", "Version"], text),
    other((OPENMP, 1), ["NT_LLVM_OPENMP_OFFLOAD_VERSION", "image format version", "Version"], text),
    other((OPENMP, 2), ["NT_LLVM_OPENMP_OFFLOAD_PRODUCER", "producing toolchain", "Producer"], text),
    other(
        (OPENMP, 3),
        ["NT_LLVM_OPENMP_OFFLOAD_PRODUCER_VERSION", "producing toolchain version", "Producer version"],
        text,
    ),
];

/// Types that any other owner's notes have, outside core files.
const GENERIC_KINDS: [(u32, &str); 2] =
    [(1, "NT_VERSION (version)"), (2, "NT_ARCH (architecture)")];

fn metadata(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    if yaml::is_hsa(data) && yaml::verify(data).is_err() {
        out.text("Invalid AMDGPU Metadata\n");
    }
    yaml::print(out, data).ok()
}

fn words<const N: usize>(data: &[u8]) -> Option<[u32; N]> {
    let (words, []) = data.as_chunks() else { return None };
    Some(<[[u8; 4]; N]>::try_from(words).ok()?.map(u32::from_le_bytes))
}

fn code_object_version(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    let [major, minor] = words(data)?;
    out.format(format_args!("[Major: {major}, Minor: {minor}]"));
    Some(())
}

fn hsail(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    let [major, minor, modes] = words(data)?;
    let [profile, model, rounding, _] = modes.to_le_bytes();
    out.format(format_args!(
        "[HSAIL Major: {major}, HSAIL Minor: {minor}, Profile: {profile}, Machine Model: {model}, \
         Default Float Round: {rounding}]"
    ));
    Some(())
}

fn isa_version(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    let (head, names) = data.split_at_checked(16)?;
    let [lengths, major, minor, stepping] = words(head)?;
    let (vendor, rest) = names.split_at_checked(lengths as usize & 0xffff)?;
    let architecture = rest.get(..lengths as usize >> 16)?;
    out.text("[Vendor: ").text(vendor.split_last()?.1);
    out.text(", Architecture: ").text(architecture.split_last()?.1);
    out.format(format_args!(", Major: {major}, Minor: {minor}, Stepping: {stepping}]"));
    Some(())
}

fn text(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    out.text(data);
    Some(())
}

fn terminated_text(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    text(out, &data[..data.len().saturating_sub(1)])
}

fn register_pairs(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    data.chunks(8).try_for_each(|pair| {
        words(pair).map(|[key, value]| _ = out.format(format_args!("[{key}: {value}]")))
    })
}

fn build_id(out: &mut Vec<u8>, data: &[u8]) -> Option<()> {
    data.iter().for_each(|&byte| _ = out.hex(byte.into(), 2));
    Some(())
}

struct Note<'a> {
    owner: &'a [u8],
    number: u32,
    data: &'a [u8],
    kind: Option<&'static Kind>,
}

impl Note<'_> {
    fn type_name(&self, file: &File, unknown: &str) -> String {
        let is_generic = !is_core(file) && KINDS.iter().all(|k| k.owner.as_bytes() != self.owner);
        let generic = GENERIC_KINDS.iter().find(|kind| is_generic && kind.0 == self.number);
        match (self.kind, generic) {
            (Some(kind), _) => format!("{} ({})", kind.name, kind.meaning),
            (_, Some((_, name))) => name.to_string(),
            _ => format!("{unknown} (0x{:08x})", self.number),
        }
    }

    /// Appends the contents as text; `false` if they must be shown as bytes.
    fn describe(&self, kind: &Kind, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        if (kind.describe)(out, self.data).is_none() {
            out.truncate(start);
            out.text("Invalid ").text(kind.meaning);
            return kind.number != NT_AMDGPU_METADATA;
        }
        true
    }
}

/// A section or segment of notes.
struct Area<'a> {
    name: Option<&'a [u8]>,
    offset: u64,
    size: u64,
    align: u64,
}

fn is_core(file: &File) -> bool {
    file.object.header().e_type(LE) == elf::ET_CORE
}

fn areas<'a>(file: &File<'a>) -> Vec<Area<'a>> {
    if file.sections.is_empty() || is_core(file) {
        let segments = file.object.segments().iter().filter(|s| s.p_type(LE) == elf::PT_NOTE);
        let area = |(offset, size), align| Area { name: None, offset, size, align };
        return segments.map(|segment| area(segment.file_range(LE), segment.p_align(LE))).collect();
    }
    let sections = file.sections_of(elf::SHT_NOTE);
    sections
        .map(|s| Area { name: Some(s.name), offset: s.offset, size: s.size, align: s.align })
        .collect()
}

fn notes<'a>(file: &File<'a>, area: &Area) -> impl Iterator<Item = Note<'a>> {
    let offset = area.offset;
    let located = move |cause| format!("unable to read the notes at {offset:#x}: {cause}");
    let data = file.or_warn(file.object.range("the note area", offset, area.size));
    let notes =
        NoteIterator::<elf::FileHeader64<LE>>::new(LE, area.align, data.unwrap_or_default());
    file.or_warn(notes.map_err(located)).into_iter().flatten().map_while(move |note| {
        let note = file.or_warn(note.map_err(located))?;
        let (owner, number) = (note.name(), note.n_type(LE).0);
        let kind = KINDS.iter().find(|k| k.number == number && k.owner.as_bytes() == owner);
        Some(Note { owner, number, data: note.desc(), kind })
    })
}

pub fn gnu(file: &File, out: &mut Vec<u8>) {
    for (index, area) in areas(file).iter().enumerate() {
        out.text(if index == 0 { "" } else { "\n" }).text("Displaying notes found ");
        match area.name {
            Some(name) => out.text("in: ").text(name),
            None => {
                out.text("at file offset 0x").hex(area.offset, 8);
                out.text(" with length 0x").hex(area.size, 8).text(":")
            }
        };
        out.text("\n  Owner                Data size \tDescription\n");
        notes(file, area).for_each(|note| gnu_note(file, &note, out));
    }
}

fn gnu_note(file: &File, note: &Note, out: &mut Vec<u8>) {
    out.text("  ").left(note.owner, 20).text(" 0x").hex(note.data.len() as u64, 8);
    out.text("\t").text(note.type_name(file, "Unknown note type:")).push(b'\n');
    if let Some(kind) = note.kind {
        let start = out.len();
        match kind.label {
            Some(label) => out.text("    ").text(label).text(": "),
            None => out.text("    ").text(kind.meaning).text(":\n        "),
        };
        if note.describe(kind, out) {
            return out.push(b'\n');
        }
        out.truncate(start);
    }
    if !note.data.is_empty() {
        out.text("   description data:");
        note.data.iter().for_each(|&byte| _ = out.text(" ").hex(byte.into(), 2));
        out.push(b'\n');
    }
}

pub fn llvm(file: &File, tree: &mut Tree) {
    tree.list("NoteSections", |tree| {
        for area in areas(file) {
            tree.record("NoteSection", |tree| {
                tree.text("Name", area.name.unwrap_or(UNKNOWN_NAME));
                tree.hex("Offset", area.offset);
                tree.hex("Size", area.size);
                tree.list("Notes", |tree| {
                    for note in notes(file, &area) {
                        tree.record("", |tree| llvm_note(file, &note, tree));
                    }
                });
            });
        }
    });
}

fn llvm_note(file: &File, note: &Note, tree: &mut Tree) {
    tree.text("Owner", note.owner);
    tree.hex("Data size", note.data.len() as u64);
    tree.text("Type", note.type_name(file, "Unknown"));
    let mut text = Vec::new();
    match note.kind {
        Some(kind) if note.describe(kind, &mut text) => {
            tree.text(kind.label.unwrap_or(kind.meaning), text);
        }
        _ if note.data.is_empty() => {}
        _ => tree.bytes("Description data", note.data),
    }
}
