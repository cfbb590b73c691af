//! The file header, with the AMDGPU flags decoded.

use gcnkit_output::Text;
use gcnkit_target::Processor;
use object::LittleEndian as LE;
use object::read::elf::FileHeader;

use super::file::File;
use super::names::{self, AMDGPU_OS_ABIS, FILE_TYPES, MACHINES, Name, OS_ABIS};
use super::tree::Tree;

const FEATURES_V3: &[Name] = &[
    Name(0x100, "xnack", "EF_AMDGPU_FEATURE_XNACK_V3"),
    Name(0x200, "sramecc", "EF_AMDGPU_FEATURE_SRAMECC_V3"),
];

const FEATURES_V4: &[Name] = &[
    Name(0x100, "xnack", "EF_AMDGPU_FEATURE_XNACK_ANY_V4"),
    Name(0x200, "xnack-", "EF_AMDGPU_FEATURE_XNACK_OFF_V4"),
    Name(0x300, "xnack+", "EF_AMDGPU_FEATURE_XNACK_ON_V4"),
    Name(0x400, "sramecc", "EF_AMDGPU_FEATURE_SRAMECC_ANY_V4"),
    Name(0x800, "sramecc-", "EF_AMDGPU_FEATURE_SRAMECC_OFF_V4"),
    Name(0xc00, "sramecc+", "EF_AMDGPU_FEATURE_SRAMECC_ON_V4"),
];

/// One decoded part of `e_flags`.
struct Flag {
    bits: u64,
    gnu: String,
    llvm: String,
}

/// The parts of `e_flags`, or `None` for an ABI version whose layout is unknown.
fn decode_flags(file: &File) -> Option<Vec<Flag>> {
    let flags = u64::from(file.object.flags());
    let abi_version = file.object.header().e_ident.abi_version;
    let (features, masks) = match abi_version {
        0 | 1 => (FEATURES_V3, [0x100, 0x200]),
        2..=4 => (FEATURES_V4, [0x300, 0xc00]),
        _ => return None,
    };
    let mut parts = Vec::new();
    if let Some(&Processor { name, machine, .. }) = Processor::by_machine(flags as u8) {
        let llvm = format!("EF_AMDGPU_MACH_AMDGCN_{}", name.to_uppercase().replace('-', "_"));
        parts.push(Flag { bits: machine.into(), gnu: name.into(), llvm });
    }
    for Name(bits, gnu, llvm) in features.iter().filter(|f| masks.iter().any(|m| flags & m == f.0))
    {
        parts.push(Flag { bits: *bits, gnu: gnu.to_string(), llvm: llvm.to_string() });
    }
    if let (4, version @ 1..) = (abi_version, flags >> 24) {
        let llvm = format!("EF_AMDGPU_GENERIC_VERSION_V{version}");
        parts.push(Flag { bits: version << 24, gnu: format!("generic_v{version}"), llvm });
    }
    Some(parts)
}

fn os_abis(file: &File) -> &'static [Name] {
    let is_own = file.is_amdgpu() && file.object.header().e_ident.os_abi.0 >= 64;
    if is_own { AMDGPU_OS_ABIS } else { OS_ABIS }
}

fn unnamed_type(kind: u16) -> &'static str {
    match kind {
        0xff00.. => "Processor Specific",
        0xfe00.. => "OS Specific",
        _ => "Unknown",
    }
}

/// The number of sections and the index of their names. Large ones are kept in section 0.
fn section_counts(file: &File) -> [String; 2] {
    let header = file.object.header();
    let (count, names) = (header.e_shnum(LE), header.e_shstrndx(LE).0);
    let show = |value: u16, escape, actual: Option<u64>| match actual {
        Some(actual) if value == escape => format!("{value} ({actual})"),
        _ => value.to_string(),
    };
    let first = file.sections.first();
    [show(count, 0, first.map(|s| s.size)), show(names, 0xffff, first.map(|s| s.link.into()))]
}

pub fn gnu(file: &File, out: &mut Vec<u8>) {
    let header = file.object.header();
    let (ident, kind) = (&header.e_ident, header.e_type(LE).0);
    out.text("ELF Header:\n  Magic:  ");
    object::bytes_of(header)[..16].iter().for_each(|&byte| _ = out.text(" ").hex(byte.into(), 2));
    let current = if ident.version.0 == 1 { " (current)" } else { "" };
    let name = |table, value: u16| {
        names::gnu(table, value).map_or_else(|| format!("{value:x}"), str::to_owned)
    };
    let kind = match (names::gnu(FILE_TYPES, kind), unnamed_type(kind)) {
        (Some(name), _) => name.to_owned(),
        (None, "Unknown") => format!("<unknown>: {kind:x}"),
        (None, range) => format!("{range}: ({kind:x})"),
    };
    let parts = decode_flags(file).filter(|_| file.is_amdgpu()).unwrap_or_default();
    let flags = format!("{:#x}", file.object.flags());
    let flags = parts.iter().fold(flags, |flags, part| flags + ", " + &part.gnu);
    let [section_count, names_index] = section_counts(file);
    for (label, value) in [
        ("Class:", format_args!("ELF64")),
        ("Data:", format_args!("2's complement, little endian")),
        ("Version:", format_args!("{:x}{current}", ident.version.0)),
        ("OS/ABI:", format_args!("{}", name(os_abis(file), ident.os_abi.0.into()))),
        ("ABI Version:", format_args!("{}", ident.abi_version)),
        ("Type:", format_args!("{kind}")),
        ("Machine:", format_args!("{}", name(MACHINES, header.e_machine(LE).0))),
        ("Version:", format_args!("0x{:X}", header.e_version(LE))),
        ("Entry point address:", format_args!("0x{:X}", header.e_entry(LE))),
        ("Start of program headers:", format_args!("{} (bytes into file)", header.e_phoff(LE))),
        ("Start of section headers:", format_args!("{} (bytes into file)", header.e_shoff(LE))),
        ("Flags:", format_args!("{flags}")),
        ("Size of this header:", format_args!("{} (bytes)", header.e_ehsize(LE))),
        ("Size of program headers:", format_args!("{} (bytes)", header.e_phentsize(LE))),
        ("Number of program headers:", format_args!("{}", header.e_phnum(LE))),
        ("Size of section headers:", format_args!("{} (bytes)", header.e_shentsize(LE))),
        ("Number of section headers:", format_args!("{section_count}")),
        ("Section header string table index:", format_args!("{names_index}")),
    ] {
        out.text("\n  ").left(label, 35).format(value);
    }
    out.push(b'\n');
}

pub fn llvm(file: &File, tree: &mut Tree) {
    let header = file.object.header();
    let (ident, kind) = (&header.e_ident, header.e_type(LE).0);
    tree.record("ElfHeader", |tree| {
        tree.record("Ident", |tree| {
            tree.short_bytes("Magic", &ident.magic);
            tree.named("Class", Some("64-bit"), ident.class.0);
            tree.named("DataEncoding", Some("LittleEndian"), ident.data.0);
            tree.number("FileVersion", ident.version.0);
            tree.named("OS/ABI", names::llvm(os_abis(file), ident.os_abi.0), ident.os_abi.0);
            tree.number("ABIVersion", ident.abi_version);
            tree.short_bytes("Unused", &ident.padding);
        });
        let name = names::llvm(FILE_TYPES, kind).unwrap_or(unnamed_type(kind));
        tree.text("Type", format!("{name} ({kind:#x})"));
        let machine = header.e_machine(LE).0;
        tree.named("Machine", names::llvm(MACHINES, machine), machine);
        tree.number("Version", header.e_version(LE));
        tree.hex("Entry", header.e_entry(LE));
        tree.hex("ProgramHeaderOffset", header.e_phoff(LE));
        tree.hex("SectionHeaderOffset", header.e_shoff(LE));
        llvm_flags(file, tree);
        tree.number("HeaderSize", header.e_ehsize(LE));
        tree.number("ProgramHeaderEntrySize", header.e_phentsize(LE));
        tree.number("ProgramHeaderCount", header.e_phnum(LE));
        tree.number("SectionHeaderEntrySize", header.e_shentsize(LE));
        let [section_count, names_index] = section_counts(file);
        tree.text("SectionHeaderCount", section_count);
        tree.text("StringTableSectionIndex", names_index);
    });
}

fn llvm_flags(file: &File, tree: &mut Tree) {
    let flags = u64::from(file.object.flags());
    if !file.is_amdgpu() {
        let bits = (0..32).map(|bit| flags & 1 << bit).filter(|&bit| bit != 0);
        return tree.flags("Flags", flags, bits.map(|bit| ("", bit)));
    }
    let Some(mut parts) = decode_flags(file) else { return tree.hex("Flags", flags) };
    parts.sort_by(|a, b| a.llvm.cmp(&b.llvm));
    tree.flags("Flags", flags, parts.iter().map(|part| (part.llvm.as_str(), part.bits)));
}

/// The lines with which LLVM's style opens a file.
pub fn summary(file: &File, name: &str, tree: &mut Tree) {
    let soname = file.dynamic.get(gcnkit_object::elf::DT_SONAME);
    tree.text("File", name);
    tree.text("Format", file.format_name());
    tree.text("Arch", file.architecture());
    tree.text("AddressSize", "64bit");
    tree.text("LoadName", soname.map_or(&b"<Not found>"[..], |name| file.dynamic.string(name)));
}
