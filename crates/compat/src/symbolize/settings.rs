//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use gcnkit_container::Selection;
use gcnkit_symbolize::DebugFileSearch;

use super::module::BUILD_ID_PREFIX;
use crate::input::{gpu_option, image_option, select};
use crate::options::{self, Argument, Given, Opt};
use crate::tool::Stop;

/// The name that the command was called by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    /// Reads lists more forgivingly than LLVM, and says more where there is no debug information.
    Native,
    Symbolizer,
    Addr2line,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Llvm,
    Gnu,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Names {
    None,
    Short,
    Linkage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Paths {
    Full,
    Relative,
    Base,
}

pub(super) struct Settings {
    pub flavor: Flavor,
    pub object: Option<String>,
    pub addresses: Vec<String>,
    pub selection: Selection,
    pub search: DebugFileSearch,
    pub debug_file: Option<PathBuf>,
    pub package: Option<PathBuf>,
    pub bias: u64,
    pub style: Style,
    pub names: Names,
    pub paths: Paths,
    pub context_lines: u32,
    /// Whether every request is for host code.
    pub host: bool,
    /// Whether a PE file's addresses count from its image base.
    pub relative: bool,
    pub demangle: bool,
    pub inlines: bool,
    pub pretty: bool,
    pub print_address: bool,
    pub skip_line_zero: bool,
    pub verbose: bool,
}

type Action = fn(&mut Settings, &Given<Key>) -> Result<(), Stop>;

#[derive(Clone, Copy)]
pub(super) struct Key(Action);

macro_rules! set {
    ($field:ident = |$given:pat_param| $value:expr) => {
        Key(|settings, $given| {
            settings.$field = $value;
            Ok(())
        })
    };
}

const SWITCHES: &[(&str, bool)] = &[("", true), ("true", true), ("false", false)];
const STYLES: &[(&str, Style)] =
    &[("LLVM", Style::Llvm), ("GNU", Style::Gnu), ("JSON", Style::Json)];
const NAMES: &[(&str, Names)] = &[
    ("", Names::Linkage),
    ("linkage", Names::Linkage),
    ("short", Names::Short),
    ("none", Names::None),
];

/// For options that LLVM applies only to other formats, or that turn off what we never do.
const NO_EFFECT: Key = Key(|_, _| Ok(()));

#[rustfmt::skip]
const OPTIONS: &[Opt<Key>] = &[
    Opt::value(set!(object = |given| given.value.clone()), "e obj exe", "FILE", "The code object, container, SPIR-V module, or COFF, PE or PDB file; without it, each line names one"),
    gpu_option(Key(|settings, given| select(&mut settings.selection, given))),
    image_option(Key(|settings, given| select(&mut settings.selection, given))),
    Opt::flag(set!(host = |_| true), "host", "Take the host's CodeView for every request, and no GPU image"),
    Opt::flag(set!(relative = |_| true), "relative-address", "Count the addresses of a PE file from its image base"),
    Opt::value(set!(bias = |given| given.number()?), "adjust-vma", "ADDRESS", "Where the code object was loaded; subtracted from each address"),
    Opt::flag(set!(print_address = |_| true), "a addresses print-address", "Print each address before its answer"),
    Opt::optional(set!(names = |given| given.choice(NAMES)?), "f functions", "linkage|short|none", "Which function names to print"),
    Opt::optional(set!(demangle = |given| given.choice(SWITCHES)?), "C demangle", "BOOL", "Demangle names"),
    Opt::flag(set!(demangle = |_| false), "no-demangle", "Don't demangle names"),
    Opt::optional(set!(inlines = |given| given.choice(SWITCHES)?), "i inlines inlining", "BOOL", "Print inlined frames"),
    Opt::flag(set!(inlines = |_| false), "no-inlines", "Print one frame for each address"),
    Opt::value(set!(style = |given| given.choice(STYLES)?), "output-style", "LLVM|GNU|JSON", "The format of the answers"),
    Opt::flag(set!(pretty = |_| true), "p pretty-print", "Print a frame on one line, or indent JSON"),
    Opt::flag(set!(verbose = |_| true), "verbose", "Print where each function starts, too"),
    Opt::flag(set!(paths = |_| Paths::Base), "s basenames", "Print file names with no directory"),
    Opt::flag(set!(paths = |_| Paths::Relative), "relativenames", "Print paths without the compilation's directory"),
    Opt::value(set!(context_lines = |given| given.number()?.min(u32::MAX.into()) as u32), "print-source-context-lines", "N", "Print N lines of source around each frame"),
    Opt::flag(set!(skip_line_zero = |_| true), "skip-line-zero", "Give code that has line 0 the line before it"),
    Opt::value(set!(debug_file = |given| Some(given.text().into())), "debug-file", "FILE", "Read debug information from FILE, which may be a PDB"),
    Opt::value(Key(add_debug_folder), "debug-file-directory", "DIR", "Look for debug files in DIR/.build-id"),
    Opt::value(Key(set_debug_mirror), "fallback-debug-path", "DIR", "Look for .gnu_debuglink files under DIR"),
    Opt::value(set!(object = |given| Some(format!("{BUILD_ID_PREFIX}{}", given.text()))), "build-id", "HEX", "Find the code object by its build ID"),
    Opt::value(set!(package = |given| Some(given.text().into())), "dwp", "FILE", "The package that holds split DWARF"),
    Opt::flag(NO_EFFECT, "no-untag-addresses no-debuginfod disable-gsym", "Always so for AMDGPU code"),
    Opt::value(NO_EFFECT, "default-arch", "ARCH", "Applies to no ELF file"),
    Opt::flag(Key(|_, _| Err(Stop::Version)), "v", "Print the version"),
];

fn add_debug_folder(settings: &mut Settings, given: &Given<Key>) -> Result<(), Stop> {
    settings.search.build_id_folders.push(given.text().into());
    Ok(())
}

fn set_debug_mirror(settings: &mut Settings, given: &Given<Key>) -> Result<(), Stop> {
    settings.search.mirror = Some(given.text().into());
    Ok(())
}

impl Settings {
    pub fn parse(flavor: Flavor, arguments: &[OsString]) -> Result<Self, Stop> {
        let (variable, usage) = match flavor {
            Flavor::Addr2line => {
                ("LLVM_ADDR2LINE_OPTS", "addr2line [OPTIONS] -e FILE [ADDRESS | SYMBOL[+OFFSET]]…")
            }
            _ => (
                "LLVM_SYMBOLIZER_OPTS",
                "symbolize [OPTIONS] --obj FILE [[CODE|DATA|FRAME] ADDRESS | SYMBOL[+OFFSET]]…",
            ),
        };
        let defaults = shlex::split(&std::env::var(variable).unwrap_or_default());
        let defaults = defaults
            .ok_or_else(|| Stop::fatal(format_args!("{variable}: a quote isn't closed")))?;
        let words: Vec<OsString> =
            defaults.into_iter().map(Into::into).chain(arguments.iter().cloned()).collect();
        let mut settings = Self::defaults(flavor);
        for argument in options::parse(usage, OPTIONS, &words)? {
            match argument {
                Argument::Option(given) => (given.key.0)(&mut settings, &given)?,
                Argument::Positional(word) => {
                    settings.addresses.push(word.to_string_lossy().into_owned())
                }
            }
        }
        if let Some(package) = settings.package.as_ref().filter(|package| !package.is_file()) {
            return Err(Stop::fatal(format_args!("--dwp {}: no such file", package.display())));
        }
        settings.addresses.retain(|address| !address.is_empty());
        Ok(settings)
    }

    fn defaults(flavor: Flavor) -> Self {
        let is_terse = flavor == Flavor::Addr2line;
        Self {
            flavor,
            object: None,
            addresses: Vec::new(),
            selection: Selection::default(),
            search: DebugFileSearch::default(),
            debug_file: None,
            package: None,
            bias: 0,
            style: if is_terse { Style::Gnu } else { Style::Llvm },
            names: if is_terse { Names::None } else { Names::Linkage },
            paths: Paths::Full,
            context_lines: 0,
            host: false,
            relative: false,
            demangle: !is_terse,
            inlines: !is_terse,
            pretty: false,
            print_address: false,
            skip_line_zero: false,
            verbose: false,
        }
    }
}
