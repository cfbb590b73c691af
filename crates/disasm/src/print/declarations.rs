//! The directives that declare the target, sections and symbols.

use gcnkit_object::elf;
use gcnkit_output::Text;
use rustc_hash::FxHashSet;

use crate::Error;
use crate::program::{Base, Program, Section, Symbol, quoted};

/// The section index of a variable in LDS, which only a linker or loader places.
const SHN_AMDGPU_LDS: elf::SymbolSection = elf::SymbolSection(0xff00);

const SYSTEMS: [(u8, &str); 3] = [(64, "amdhsa"), (65, "amdpal"), (66, "mesa3d")];

const SECTION_FLAGS: [(elf::SectionFlags, &str); 7] = [
    (elf::SHF_ALLOC, "a"),
    (elf::SHF_EXECINSTR, "x"),
    (elf::SHF_WRITE, "w"),
    (elf::SHF_MERGE, "M"),
    (elf::SHF_STRINGS, "S"),
    (elf::SHF_TLS, "T"),
    (elf::SHF_GNU_RETAIN, "R"),
];

const SECTION_TYPES: [(elf::SectionType, &str); 4] = [
    (elf::SHT_PROGBITS, "progbits"),
    (elf::SHT_NOBITS, "nobits"),
    (elf::SHT_INIT_ARRAY, "init_array"),
    (elf::SHT_FINI_ARRAY, "fini_array"),
];

const BINDINGS: [(elf::SymbolBind, &str); 2] =
    [(elf::STB_GLOBAL, ".globl"), (elf::STB_WEAK, ".weak")];

const VISIBILITIES: [(elf::SymbolVisibility, &str); 3] = [
    (elf::STV_INTERNAL, ".internal"),
    (elf::STV_HIDDEN, ".hidden"),
    (elf::STV_PROTECTED, ".protected"),
];

const SYMBOL_TYPES: [(elf::SymbolType, &str); 2] =
    [(elf::STT_FUNC, "function"), (elf::STT_OBJECT, "object")];

fn look_up<K: PartialEq>(table: &[(K, &'static str)], key: K) -> Option<&'static str> {
    table.iter().find(|row| row.0 == key).map(|row| row.1)
}

/// The target, and the symbols that have no place in a section.
pub fn preamble(program: &Program) -> Vec<u8> {
    let system = look_up(&SYSTEMS, program.object.header().e_ident.os_abi.0).unwrap_or("unknown");
    let mut out = Vec::new();
    out.format(format_args!("\t.amdgcn_target \"amdgcn-amd-{system}--{}\"\n", program.target));
    if let Some(version) = program.object.version() {
        out.text("\t.amdhsa_code_object_version ").decimal(version).push(b'\n');
    }
    let selected = program.pieces.iter().filter(|piece| program.is_partial && piece.is_selected);
    let references = selected.flat_map(|piece| program.references.range(piece.start..piece.end));
    let used: FxHashSet<_> = references
        .filter_map(|(_, r)| if let Base::Symbol(index) = r.base { Some(index) } else { None })
        .collect();
    let placeless = program.symbols.iter().take_while(|symbol| symbol.place.is_none());
    for (_, symbol) in
        placeless.enumerate().filter(|(i, _)| !program.is_partial || used.contains(i))
    {
        attributes(symbol, &mut out);
        let gcnkit_object::Symbol { shndx, value, size, .. } = symbol.raw;
        let (directive, operands) = match shndx {
            elf::SHN_ABS => (".set", format!("{value:#x}")),
            elf::SHN_COMMON => (".comm", format!("{size}, {}", value.max(1).ilog2())),
            SHN_AMDGPU_LDS => (".amdgpu_lds", format!("{size}, {value}")),
            _ => continue,
        };
        out.text("\t").text(directive).text(" ").text(&symbol.name);
        out.text(", ").text(operands).push(b'\n');
    }
    out
}

/// The lines that open a section.
pub fn section(section: &Section) -> Result<Vec<u8>, Error> {
    let (header, mut out) = (&section.header, Vec::new());
    out.text("\t.section ").text(quoted(header.name)?).text(",\"");
    SECTION_FLAGS.iter().filter(|flag| header.has(flag.0)).for_each(|flag| _ = out.text(flag.1));
    out.text(section.group.map_or("\",@", |_| "G\",@"));
    out.text(look_up(&SECTION_TYPES, header.kind).unwrap_or("progbits"));
    if header.has(elf::SHF_MERGE) {
        out.text(",").decimal(header.entry_size);
    }
    if let Some(signature) = section.group {
        out.text(",").text(quoted(signature)?).text(",comdat");
    }
    if section.is_repeat {
        out.text(",unique,").decimal(header.index);
    }
    if section.align() > 1 {
        out.text("\n\t.p2align ").decimal(section.align().ilog2());
    }
    out.push(b'\n');
    Ok(out)
}

fn attributes(symbol: &Symbol, out: &mut Vec<u8>) {
    let raw = &symbol.raw;
    let directives = [look_up(&BINDINGS, raw.binding), look_up(&VISIBILITIES, raw.visibility)];
    for directive in directives.into_iter().flatten() {
        out.text("\t").text(directive).text(" ").text(&symbol.name).push(b'\n');
    }
    if let Some(kind) = look_up(&SYMBOL_TYPES, raw.kind) {
        out.text("\t.type ").text(&symbol.name).text(",@").text(kind).push(b'\n');
    }
}

/// Defines `symbol` here. With `is_sized_later`, its size is left for the end of its body.
pub fn definition(symbol: &Symbol, is_sized_later: bool, out: &mut Vec<u8>) {
    if symbol.raw.kind == elf::STT_FUNC {
        let start = out.len();
        if crate::write_name(out.text("; "), symbol.raw.name, true) {
            out.push(b'\n');
        } else {
            out.truncate(start);
        }
    }
    attributes(symbol, out);
    if !is_sized_later && symbol.raw.size > 0 {
        size(Some(symbol), out);
    }
    out.text(&symbol.name).text(":\n");
}

/// The size of `symbol`, as a number.
pub fn size(symbol: Option<&Symbol>, out: &mut Vec<u8>) {
    if let Some(Symbol { name, raw, .. }) = symbol {
        out.text("\t.size ").text(name).text(", ").decimal(raw.size).push(b'\n');
    }
}
