//! The flags of `llvm-objdump`.

use std::ffi::OsString;
use std::path::PathBuf;

use gcnkit_container::Selection;
use rustc_hash::FxHashSet;

use crate::input;
use crate::options::{self, Argument, Given, Opt};
use crate::tool::Stop;

/// What to print, and how.
#[derive(Default)]
pub struct Options {
    pub paths: Vec<PathBuf>,
    pub selection: Selection,
    pub file_header: bool,
    pub private_headers: bool,
    pub section_headers: bool,
    pub show_lma: bool,
    pub symbols: bool,
    pub dynamic_symbols: bool,
    pub relocations: bool,
    pub dynamic_relocations: bool,
    pub contents: bool,
    pub offloading: bool,
    pub disassemble: bool,
    pub disassemble_all: bool,
    pub disassemble_zeroes: bool,
    pub symbols_to_disassemble: FxHashSet<Vec<u8>>,
    /// The only sections to work on, if there are any.
    pub sections: Vec<String>,
    pub start_address: u64,
    pub stop_address: u64,
    pub line_numbers: bool,
    pub source: bool,
    pub prefix: Option<String>,
    pub prefix_strip: usize,
    pub demangle: bool,
    pub symbolize_operands: bool,
    pub show_all_symbols: bool,
    pub no_leading_address: bool,
    pub cpu: Option<String>,
    /// As `--mattr` gives them, joined by commas.
    pub features: String,
    all_headers: bool,
}

#[derive(Clone, Copy)]
enum Key {
    /// Turns a listing or a mode on.
    On(fn(&mut Options) -> &mut bool),
    Text(fn(&mut Options, &str)),
    Number(fn(&mut Options, u64)),
    Select,
    Architecture,
    /// LLVM takes it, and prints the same AMDGPU listing with or without it.
    NoEffect,
}
use Key::{Architecture, NoEffect, Number, On, Select, Text};

#[rustfmt::skip]
const OPTIONS: &[Opt<Key>] = &[
    Opt::flag(On(|o| &mut o.disassemble), "d disassemble", "Disassemble the sections that hold code"),
    Opt::flag(On(|o| &mut o.disassemble_all), "D disassemble-all", "Disassemble every section, kernel descriptors too"),
    Opt::value(Text(add_symbols), "disassemble-symbols", "NAMES", "Disassemble only these symbols, separated by commas"),
    Opt::flag(On(|o| &mut o.disassemble_zeroes), "z disassemble-zeroes", "Don't skip runs of zeros"),
    Opt::flag(On(|o| &mut o.line_numbers), "l line-numbers", "Disassemble, with source positions"),
    Opt::flag(On(|o| &mut o.source), "S source", "Disassemble, with source lines"),
    Opt::value(Text(|o, prefix| o.prefix = Some(prefix.into())), "prefix", "FOLDER", "Put this before absolute source paths"),
    Opt::value(Number(|o, count| o.prefix_strip = count as usize), "prefix-strip", "COUNT", "In place of their first COUNT folders"),
    Opt::value(Number(|o, address| o.start_address = address), "start-address", "ADDRESS", "Leave out code, symbols and relocations before this"),
    Opt::value(Number(|o, address| o.stop_address = address), "stop-address", "ADDRESS", "And those after this"),
    Opt::value(Text(|o, name| o.sections.push(name.into())), "j section", "NAME", "Work on this section only; may be repeated"),
    Opt::flag(On(|o| &mut o.symbolize_operands), "symbolize-operands", "Give each branch target a label"),
    Opt::flag(On(|o| &mut o.show_all_symbols), "show-all-symbols", "Show every symbol at an address, not one"),
    Opt::flag(On(|o| &mut o.no_leading_address), "no-leading-addr no-addresses", "No addresses before symbols and relocations"),
    Opt::flag(On(|o| &mut o.demangle), "C demangle", "Demangle symbol names"),
    Opt::value(Text(|o, name| o.cpu = Some(name.into())), "mcpu", "PROCESSOR", "Read the code as this processor's"),
    Opt::value(Text(add_features), "mattr", "FEATURES", "With these features, such as +wavefrontsize64"),
    Opt::value(Architecture, "triple arch-name", "NAME", "Must be amdgcn"),
    Opt::flag(On(|o| &mut o.file_header), "f file-headers", "The file header"),
    Opt::flag(On(|o| &mut o.private_headers), "p private-headers", "The program headers and the dynamic table"),
    Opt::flag(On(|o| &mut o.section_headers), "h section-headers headers", "The section headers"),
    Opt::flag(On(|o| &mut o.show_lma), "show-lma", "With their load addresses"),
    Opt::flag(On(|o| &mut o.all_headers), "x all-headers", "The same as -f -p -h -t -r"),
    Opt::flag(On(|o| &mut o.symbols), "t syms", "The symbols"),
    Opt::flag(On(|o| &mut o.dynamic_symbols), "T dynamic-syms", "The dynamic symbols"),
    Opt::flag(On(|o| &mut o.relocations), "r reloc", "The relocations; with -d, among the instructions"),
    Opt::flag(On(|o| &mut o.dynamic_relocations), "R dynamic-reloc", "The dynamic relocations"),
    Opt::flag(On(|o| &mut o.contents), "s full-contents", "The bytes of each section"),
    Opt::flag(On(|o| &mut o.offloading), "offloading", "List the device images, and extract those in bundles"),
    Opt::flag(NoEffect, "no-show-raw-insn print-imm-hex no-print-imm-hex w wide", "As in LLVM, these change nothing for AMDGPU"),
    Opt::flag(NoEffect, "no-debuginfod", "Debug information is never downloaded"),
    input::gpu_option(Select),
    input::image_option(Select),
];

/// Commas part the names, but not those inside the brackets of a demangled name.
fn add_symbols(options: &mut Options, names: &str) {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(matches!(c, '(' | '<')) - i32::from(matches!(c, ')' | '>'));
        c == ',' && depth <= 0
    };
    options.symbols_to_disassemble.extend(names.split(is_separator).map(Vec::from));
}

fn add_features(options: &mut Options, features: &str) {
    options.features += if options.features.is_empty() { "" } else { "," };
    options.features += features;
}

impl Options {
    pub fn parse(words: &[OsString]) -> Result<Self, Stop> {
        let mut all = Self { stop_address: u64::MAX, ..Self::default() };
        for argument in options::parse("objdump [OPTIONS] FILE…", OPTIONS, words)? {
            match argument {
                Argument::Positional(path) => all.paths.push(path),
                Argument::Option(given) => all.take(&given)?,
            }
        }
        if all.all_headers {
            (all.file_header, all.private_headers, all.section_headers) = (true, true, true);
            (all.symbols, all.relocations) = (true, true);
        }
        all.disassemble |= all.disassemble_all || all.line_numbers || all.source;
        all.disassemble |= !all.symbols_to_disassemble.is_empty();
        if all.start_address >= all.stop_address {
            return Err(Stop::fatal("start address should be less than stop address"));
        }
        if !(all.disassemble || all.has_tables() || all.offloading) {
            return Err(Stop::fatal("say what to print, such as -d, -h or -t; see --help"));
        }
        if all.paths.is_empty() {
            all.paths.push("a.out".into());
        }
        Ok(all)
    }

    fn take(&mut self, given: &Given<Key>) -> Result<(), Stop> {
        match given.key {
            On(field) => *field(self) = true,
            Text(set) => set(self, given.text()),
            Number(set) => set(self, given.number()?),
            Select => input::select(&mut self.selection, given)?,
            Architecture if given.text().split('-').next() == Some("amdgcn") => {}
            Architecture if given.name == "arch-name" && given.text().starts_with("gfx") => {
                self.selection.gpu = given.text().parse().ok();
            }
            Architecture => return Err(given.invalid("amdgcn")),
            NoEffect => {}
        }
        Ok(())
    }

    /// Whether anything of a code object is printed besides its instructions.
    pub fn has_tables(&self) -> bool {
        let headers = self.file_header || self.private_headers || self.section_headers;
        let relocations = self.dynamic_relocations || self.relocations && !self.disassemble;
        headers || relocations || self.symbols || self.dynamic_symbols || self.contents
    }

    /// Whether `--section` lets the section with this name through.
    pub fn selects(&self, name: &[u8]) -> bool {
        self.sections.is_empty() || self.sections.iter().any(|chosen| chosen.as_bytes() == name)
    }
}
