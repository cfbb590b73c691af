//! The flags of `llvm-readelf` and `llvm-readobj`.

use std::ffi::OsString;
use std::path::PathBuf;

use gcnkit_container::Selection;

use super::tree::Syntax;
use crate::input;
use crate::options::{self, Argument, Given, Opt};
use crate::tool::Stop;

/// What to dump, and how.
#[derive(Default)]
pub struct Options {
    pub paths: Vec<PathBuf>,
    pub selection: Selection,
    /// `None` for GNU's style.
    pub llvm_style: Option<Syntax>,
    pub file_header: bool,
    pub sections: bool,
    pub section_details: bool,
    pub section_data: bool,
    pub section_relocations: bool,
    pub section_symbols: bool,
    pub segments: bool,
    /// Unless it is given, it goes with `segments`.
    pub section_mapping: Option<bool>,
    pub dynamic_table: bool,
    pub needed_libraries: bool,
    pub relocations: bool,
    pub dynamic_relocations: bool,
    pub expand_relocations: bool,
    pub unwind: bool,
    pub symbols: bool,
    pub dynamic_symbols: bool,
    pub extra_symbol_info: bool,
    pub demangle: bool,
    pub string_dumps: Vec<String>,
    pub hex_dumps: Vec<String>,
    pub decompress: bool,
    pub hash_symbols: bool,
    pub hash_table: bool,
    pub gnu_hash_table: bool,
    pub histogram: bool,
    pub versions: bool,
    pub groups: bool,
    pub addrsig: bool,
    pub notes: bool,
    pub stack_sizes: bool,
    all: bool,
    pretty: bool,
}

#[derive(Clone, Copy)]
enum Key {
    /// Turns a dump or a mode on.
    On(fn(&mut Options) -> &mut bool),
    Apply(fn(&mut Options, &Given<Key>) -> Result<(), Stop>),
    Headers,
    NoDemangle,
    HexDump,
    StringDump,
    Ignored,
}
use Key::{Apply, Headers, HexDump, Ignored, NoDemangle, On, StringDump};

#[rustfmt::skip]
const OPTIONS: &[Opt<Key>] = &[
    Opt::flag(On(|o| &mut o.all), "a all", "The same as -h -l -S -s -r -d -n -u -V -g -I"),
    Opt::flag(Headers, "e headers", "The same as -h -l -S"),
    Opt::flag(On(|o| &mut o.file_header), "h file-header file-headers", "The file header"),
    Opt::flag(On(|o| &mut o.segments), "l program-headers segments", "The program headers"),
    Opt::optional(Apply(set_mapping), "section-mapping", "false", "The sections in each segment"),
    Opt::flag(On(|o| &mut o.sections), "S section-headers sections", "The section headers"),
    Opt::flag(On(|o| &mut o.section_details), "t section-details", "The section headers, in full"),
    Opt::flag(On(|o| &mut o.section_data), "section-data sd", "With -S in LLVM's style, each section's bytes"),
    Opt::flag(On(|o| &mut o.section_relocations), "section-relocations sr", "Likewise, its relocations"),
    Opt::flag(On(|o| &mut o.section_symbols), "section-symbols st", "Likewise, its symbols"),
    Opt::flag(On(|o| &mut o.symbols), "s symbols syms", "The symbols"),
    Opt::flag(On(|o| &mut o.dynamic_symbols), "dyn-syms dyn-symbols dt", "The dynamic symbols"),
    Opt::flag(On(|o| &mut o.extra_symbol_info), "X extra-sym-info", "Name each symbol's section"),
    Opt::flag(On(|o| &mut o.demangle), "C demangle", "Demangle symbol names"),
    Opt::flag(NoDemangle, "no-demangle", "Don't (the default)"),
    Opt::flag(On(|o| &mut o.relocations), "r relocs relocations", "The relocations"),
    Opt::flag(On(|o| &mut o.dynamic_relocations), "dyn-relocations", "The dynamic relocations"),
    Opt::flag(On(|o| &mut o.expand_relocations), "expand-relocs", "In LLVM's style, a line for each field of a relocation"),
    Opt::flag(On(|o| &mut o.dynamic_table), "d dynamic-table dynamic", "The dynamic table"),
    Opt::flag(On(|o| &mut o.needed_libraries), "needed-libs", "The libraries that are needed"),
    Opt::flag(On(|o| &mut o.notes), "n notes", "The notes, with kernel metadata as YAML"),
    Opt::value(HexDump, "x hex-dump", "SECTION", "A section's bytes, by its name or index"),
    Opt::value(StringDump, "p string-dump", "SECTION", "A section's strings"),
    Opt::flag(On(|o| &mut o.decompress), "z decompress", "Inflate sections for -x and -p"),
    Opt::flag(On(|o| &mut o.groups), "g section-groups elf-section-groups", "The section groups"),
    Opt::flag(On(|o| &mut o.versions), "V version-info", "The symbol versions"),
    Opt::flag(On(|o| &mut o.histogram), "I histogram elf-hash-histogram", "The lengths of the hash chains"),
    Opt::flag(On(|o| &mut o.hash_table), "hash-table", "The .hash table"),
    Opt::flag(On(|o| &mut o.gnu_hash_table), "gnu-hash-table", "The .gnu.hash table"),
    Opt::flag(On(|o| &mut o.hash_symbols), "hash-symbols", "The symbols in the hash tables"),
    Opt::flag(On(|o| &mut o.addrsig), "addrsig", "The symbols whose addresses are significant"),
    Opt::flag(On(|o| &mut o.stack_sizes), "stack-sizes", "The .stack_sizes sections"),
    Opt::flag(On(|o| &mut o.unwind), "u unwind", "The .eh_frame section"),
    Opt::flag(Ignored, "A arch-specific", "Attributes, of which AMDGPU has none"),
    Opt::flag(Ignored, "W wide", "Lines are never cut, with or without this"),
    Opt::value(Apply(set_style), "elf-output-style", "STYLE", "GNU, LLVM or JSON"),
    Opt::flag(On(|o| &mut o.pretty), "pretty-print", "Indent JSON"),
    input::gpu_option(Apply(|o, given| input::select(&mut o.selection, given))),
    input::image_option(Apply(|o, given| input::select(&mut o.selection, given))),
];

fn set_mapping(options: &mut Options, given: &Given<Key>) -> Result<(), Stop> {
    if !matches!(given.text(), "" | "false") {
        return Err(given.invalid("false, or no value"));
    }
    options.section_mapping = Some(given.text().is_empty());
    Ok(())
}

fn set_style(options: &mut Options, given: &Given<Key>) -> Result<(), Stop> {
    options.llvm_style = match given.text() {
        "GNU" => None,
        "LLVM" => Some(Syntax::Text),
        "JSON" => Some(Syntax::Json),
        _ => return Err(given.invalid("GNU, LLVM or JSON")),
    };
    Ok(())
}

impl Options {
    /// Reads the arguments of the tool `name`, whose own style is `llvm_style`.
    pub fn parse(name: &str, llvm_style: Option<Syntax>, words: &[OsString]) -> Result<Self, Stop> {
        let mut all = Self { llvm_style, ..Self::default() };
        for argument in options::parse(&format!("{name} [OPTIONS] FILE…"), OPTIONS, words)? {
            match argument {
                Argument::Positional(path) => all.paths.push(path),
                Argument::Option(given) => all.take(&given)?,
            }
        }
        if all.paths.is_empty() {
            return Err(Stop::fatal("no input files specified"));
        }
        if all.all {
            all.turn_all_on();
        }
        let is_json = all.llvm_style == Some(Syntax::Json);
        if is_json && !(all.hex_dumps.is_empty() && all.string_dumps.is_empty()) {
            return Err(Stop::fatal(
                "--hex-dump and --string-dump have no JSON form: use --section-data",
            ));
        }
        if is_json && all.pretty {
            all.llvm_style = Some(Syntax::PrettyJson);
        }
        Ok(all)
    }

    fn take(&mut self, given: &Given<Key>) -> Result<(), Stop> {
        match given.key {
            On(field) => *field(self) = true,
            Apply(apply) => apply(self, given)?,
            Headers => (self.file_header, self.segments, self.sections) = (true, true, true),
            NoDemangle => self.demangle = false,
            HexDump => self.hex_dumps.push(given.text().into()),
            StringDump => self.string_dumps.push(given.text().into()),
            Ignored => {}
        }
        Ok(())
    }

    fn turn_all_on(&mut self) {
        (self.file_header, self.segments, self.sections) = (true, true, true);
        (self.symbols, self.relocations, self.dynamic_table) = (true, true, true);
        (self.notes, self.unwind, self.versions) = (true, true, true);
        (self.groups, self.histogram) = (true, true);
        if self.llvm_style == Some(Syntax::Text) {
            (self.addrsig, self.stack_sizes) = (true, true);
        }
    }
}
