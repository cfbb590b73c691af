//! What LLVM calls ELF's numbers.

/// A number, its name in GNU's style, and its name in LLVM's.
pub struct Name(pub u64, pub &'static str, pub &'static str);

fn find(names: &[Name], value: u64) -> Option<&Name> {
    names.iter().find(|name| name.0 == value)
}

pub fn gnu(names: &[Name], value: impl Into<u64>) -> Option<&'static str> {
    find(names, value.into()).map(|name| name.1)
}

pub fn llvm(names: &[Name], value: impl Into<u64>) -> Option<&'static str> {
    find(names, value.into()).map(|name| name.2)
}

/// The flags of `names` that are set in `value`.
pub fn set_flags(names: &[Name], value: u64) -> impl Iterator<Item = &Name> {
    names.iter().filter(move |name| value & name.0 != 0)
}

/// As [`set_flags`], in the form that LLVM's style lists: by name, in alphabetical order.
pub fn llvm_flags(names: &[Name], value: u64) -> smallvec::SmallVec<[(&'static str, u64); 4]> {
    let mut flags: smallvec::SmallVec<_> = set_flags(names, value).map(|n| (n.2, n.0)).collect();
    flags.sort_unstable();
    flags
}

pub const OS_ABIS: &[Name] = &[
    Name(0, "UNIX - System V", "SystemV"),
    Name(1, "UNIX - HP-UX", "HPUX"),
    Name(2, "UNIX - NetBSD", "NetBSD"),
    Name(3, "UNIX - GNU", "GNU/Linux"),
    Name(6, "UNIX - Solaris", "Solaris"),
    Name(9, "UNIX - FreeBSD", "FreeBSD"),
    Name(12, "UNIX - OpenBSD", "OpenBSD"),
];

pub const AMDGPU_OS_ABIS: &[Name] = &[
    Name(64, "AMDGPU - HSA", "AMDGPU_HSA"),
    Name(65, "AMDGPU - PAL", "AMDGPU_PAL"),
    Name(66, "AMDGPU - MESA3D", "AMDGPU_MESA3D"),
];

pub const FILE_TYPES: &[Name] = &[
    Name(0, "NONE (none)", "None"),
    Name(1, "REL (Relocatable file)", "Relocatable"),
    Name(2, "EXEC (Executable file)", "Executable"),
    Name(3, "DYN (Shared object file)", "SharedObject"),
    Name(4, "CORE (Core file)", "Core"),
];

pub const MACHINES: &[Name] = &[Name(0, "None", "EM_NONE"), Name(224, "EM_AMDGPU", "EM_AMDGPU")];

pub const SECTION_TYPES: &[Name] = &[
    Name(1, "PROGBITS", "SHT_PROGBITS"),
    Name(4, "RELA", "SHT_RELA"),
    Name(0, "NULL", "SHT_NULL"),
    Name(2, "SYMTAB", "SHT_SYMTAB"),
    Name(3, "STRTAB", "SHT_STRTAB"),
    Name(5, "HASH", "SHT_HASH"),
    Name(6, "DYNAMIC", "SHT_DYNAMIC"),
    Name(7, "NOTE", "SHT_NOTE"),
    Name(8, "NOBITS", "SHT_NOBITS"),
    Name(9, "REL", "SHT_REL"),
    Name(10, "SHLIB", "SHT_SHLIB"),
    Name(11, "DYNSYM", "SHT_DYNSYM"),
    Name(14, "INIT_ARRAY", "SHT_INIT_ARRAY"),
    Name(15, "FINI_ARRAY", "SHT_FINI_ARRAY"),
    Name(16, "PREINIT_ARRAY", "SHT_PREINIT_ARRAY"),
    Name(17, "GROUP", "SHT_GROUP"),
    Name(18, "SYMTAB SECTION INDICES", "SHT_SYMTAB_SHNDX"),
    Name(19, "RELR", "SHT_RELR"),
    Name(0x4000_0014, "CREL", "SHT_CREL"),
    Name(0x6fff_4c00, "LLVM_ODRTAB", "SHT_LLVM_ODRTAB"),
    Name(0x6fff_4c01, "LLVM_LINKER_OPTIONS", "SHT_LLVM_LINKER_OPTIONS"),
    Name(0x6fff_4c03, "LLVM_ADDRSIG", "SHT_LLVM_ADDRSIG"),
    Name(0x6fff_4c04, "LLVM_DEPENDENT_LIBRARIES", "SHT_LLVM_DEPENDENT_LIBRARIES"),
    Name(0x6fff_4c09, "LLVM_CALL_GRAPH_PROFILE", "SHT_LLVM_CALL_GRAPH_PROFILE"),
    Name(0x6fff_4c0a, "LLVM_BB_ADDR_MAP", "SHT_LLVM_BB_ADDR_MAP"),
    Name(0x6fff_4c0b, "LLVM_OFFLOADING", "SHT_LLVM_OFFLOADING"),
    Name(0x6fff_4c0c, "LLVM_LTO", "SHT_LLVM_LTO"),
    Name(0x6fff_fff5, "ATTRIBUTES", "SHT_GNU_ATTRIBUTES"),
    Name(0x6fff_fff6, "GNU_HASH", "SHT_GNU_HASH"),
    Name(0x6fff_fffd, "VERDEF", "SHT_GNU_verdef"),
    Name(0x6fff_fffe, "VERNEED", "SHT_GNU_verneed"),
    Name(0x6fff_ffff, "VERSYM", "SHT_GNU_versym"),
];

pub const SECTION_FLAGS: &[Name] = &[
    Name(0x1, "W", "SHF_WRITE"),
    Name(0x2, "A", "SHF_ALLOC"),
    Name(0x4, "X", "SHF_EXECINSTR"),
    Name(0x10, "M", "SHF_MERGE"),
    Name(0x20, "S", "SHF_STRINGS"),
    Name(0x40, "I", "SHF_INFO_LINK"),
    Name(0x80, "L", "SHF_LINK_ORDER"),
    Name(0x100, "O", "SHF_OS_NONCONFORMING"),
    Name(0x200, "G", "SHF_GROUP"),
    Name(0x400, "T", "SHF_TLS"),
    Name(0x800, "C", "SHF_COMPRESSED"),
    Name(0x20_0000, "R", "SHF_GNU_RETAIN"),
    Name(0x8000_0000, "E", "SHF_EXCLUDE"),
];

/// The words of `--section-details`.
#[rustfmt::skip]
pub const SECTION_FLAG_WORDS: &[(u64, &str)] = &[
    (0x1, "WRITE"), (0x2, "ALLOC"), (0x4, "EXEC"), (0x10, "MERGE"), (0x20, "STRINGS"),
    (0x40, "INFO LINK"), (0x80, "LINK ORDER"), (0x100, "OS NONCONF"), (0x200, "GROUP"),
    (0x400, "TLS"), (0x800, "COMPRESSED"), (0x8000_0000, "EXCLUDE"),
];

pub const SEGMENT_TYPES: &[Name] = &[
    Name(0, "NULL", "PT_NULL"),
    Name(1, "LOAD", "PT_LOAD"),
    Name(2, "DYNAMIC", "PT_DYNAMIC"),
    Name(3, "INTERP", "PT_INTERP"),
    Name(4, "NOTE", "PT_NOTE"),
    Name(5, "SHLIB", "PT_SHLIB"),
    Name(6, "PHDR", "PT_PHDR"),
    Name(7, "TLS", "PT_TLS"),
    Name(0x6474_e550, "GNU_EH_FRAME", "PT_GNU_EH_FRAME"),
    Name(0x6474_e551, "GNU_STACK", "PT_GNU_STACK"),
    Name(0x6474_e552, "GNU_RELRO", "PT_GNU_RELRO"),
    Name(0x6474_e553, "GNU_PROPERTY", "PT_GNU_PROPERTY"),
];

pub const SEGMENT_FLAGS: &[Name] =
    &[Name(4, "R", "PF_R"), Name(2, "W", "PF_W"), Name(1, "E", "PF_X")];

pub const SYMBOL_TYPES: &[Name] = &[
    Name(0, "NOTYPE", "None"),
    Name(1, "OBJECT", "Object"),
    Name(2, "FUNC", "Function"),
    Name(3, "SECTION", "Section"),
    Name(4, "FILE", "File"),
    Name(5, "COMMON", "Common"),
    Name(6, "TLS", "TLS"),
    Name(7, "<unknown>: 7", "Unknown"),
    Name(8, "<unknown>: 8", "Unknown"),
    Name(9, "<unknown>: 9", "Unknown"),
    Name(10, "AMDGPU_HSA_KERNEL", "AMDGPU_HSA_KERNEL"),
    Name(13, "<processor specific>: 13", "Proc Specific"),
    Name(14, "<processor specific>: 14", "Proc Specific"),
    Name(15, "<processor specific>: 15", "Proc Specific"),
];

pub const SYMBOL_BINDINGS: &[Name] = &[
    Name(0, "LOCAL", "Local"),
    Name(1, "GLOBAL", "Global"),
    Name(2, "WEAK", "Weak"),
    Name(10, "UNIQUE", "Unique"),
];

pub const VISIBILITIES: [Name; 4] = [
    Name(0, "DEFAULT", "STV_DEFAULT"),
    Name(1, "INTERNAL", "STV_INTERNAL"),
    Name(2, "HIDDEN", "STV_HIDDEN"),
    Name(3, "PROTECTED", "STV_PROTECTED"),
];

pub const SPECIAL_SECTIONS: &[Name] =
    &[Name(0, "UND", "Undefined"), Name(0xfff1, "ABS", "Absolute"), Name(0xfff2, "COM", "Common")];

/// The ranges of reserved section indices, by their ends.
pub const RESERVED_SECTIONS: &[Name] = &[
    Name(0xff1f, "PRC", "Processor Specific"),
    Name(0xff3f, "OS", "Operating System Specific"),
    Name(0xffff, "RSV", "Reserved"),
];

pub const VERSION_FLAGS: &[Name] =
    &[Name(1, "BASE", "Base"), Name(2, "WEAK", "Weak"), Name(4, "INFO", "Info")];
