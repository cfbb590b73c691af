//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use gcnkit_link::{Binding, BuildId, Compression, Discard, HashStyle, Options, Strip, SymbolValue};

use crate::options::{self, Argument, Given, Opt};
use crate::tool::Stop;

/// The options that apply to the inputs after them.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    pub whole_archive: bool,
    pub lazy: bool,
    pub as_needed: bool,
    pub archives_only: bool,
}

pub(super) enum Named {
    Path(PathBuf),
    /// What follows `-l`.
    Library(String),
}

#[derive(Default)]
pub(super) struct Settings {
    pub options: Options,
    pub inputs: Vec<(Named, Mode)>,
    pub output: PathBuf,
    pub library_folders: Vec<PathBuf>,
    pub print_removed: bool,
    pub error_limit: usize,
    pub assembler: gcnkit_asm::Options,
    mode: Mode,
    shared: bool,
    binding: Option<Binding>,
    allow_undefined: Option<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Key(fn(&mut Settings, &Given<Key>) -> Result<(), Stop>);

/// The key of an option that does `$action` to the settings.
macro_rules! does {
    (|$settings:pat_param, $given:pat_param| $action:expr) => {
        Key(|$settings, $given| {
            $action;
            Ok(())
        })
    };
}

/// The key of a flag that has an opposite, whose name starts with `no-`.
macro_rules! switch {
    ($($field:ident).+) => {
        does!(|settings, given| settings.$($field).+ = !given.name.starts_with("no-"))
    };
}

const NO_EFFECT: Key = Key(|_, _| Ok(()));

const HASH_STYLES: &[(&str, HashStyle)] =
    &[("sysv", HashStyle::Sysv), ("gnu", HashStyle::Gnu), ("both", HashStyle::Both)];
const COMPRESSIONS: &[(&str, Option<Compression>)] =
    &[("none", None), ("zlib", Some(Compression::Zlib)), ("zstd", Some(Compression::Zstd))];
const DIGEST_LENGTHS: &[(&str, Option<usize>)] = &[
    ("", Some(20)),
    ("sha1", Some(20)),
    ("tree", Some(20)),
    ("md5", Some(16)),
    ("fast", Some(8)),
    ("none", None),
];
const UNRESOLVED: &[(&str, bool)] = &[
    ("ignore-all", true),
    ("ignore-in-object-files", true),
    ("report-all", false),
    ("ignore-in-shared-libs", false),
];

#[rustfmt::skip]
const KEYWORDS: &[(&str, Key)] = &[
    ("defs", does!(|s, _| s.allow_undefined = Some(false))),
    ("undefs", does!(|s, _| s.allow_undefined = Some(true))),
    ("muldefs", does!(|s, _| s.options.allow_duplicates = true)),
    ("text", does!(|s, _| s.options.allow_text_relocations = false)),
    ("notext", does!(|s, _| s.options.allow_text_relocations = true)),
    ("relro", does!(|s, _| s.options.relro = true)),
    ("norelro", does!(|s, _| s.options.relro = false)),
    ("now", does!(|s, _| s.options.bind_now = true)),
    ("lazy", does!(|s, _| s.options.bind_now = false)),
    ("noexecstack", NO_EFFECT),
];

#[rustfmt::skip]
const OPTIONS: &[Opt<Key>] = &[
    Opt::value(does!(|s, given| s.output = given.text().into()), "o output", "FILE", "The code object to write; - is standard output (default: a.out)"),
    Opt::flag(does!(|s, _| s.shared = true), "shared Bshareable", "Leave undefined symbols to the loader"),
    Opt::flag(does!(|s, _| s.allow_undefined = Some(false)), "no-undefined", "Undefined symbols are errors, even with -shared"),
    Opt::value(does!(|s, given| s.allow_undefined = Some(given.choice(UNRESOLVED)?)), "unresolved-symbols", "ignore-all|report-all", "Whether undefined symbols are errors"),
    Opt::flag(switch!(options.allow_duplicates), "allow-multiple-definition no-allow-multiple-definition", "Take the first of several definitions"),
    Opt::flag(switch!(options.gc_sections), "gc-sections no-gc-sections", "Remove sections that nothing exported can reach"),
    Opt::flag(switch!(print_removed), "print-gc-sections no-print-gc-sections", "List the removed sections"),
    Opt::value(does!(|s, given| s.library_folders.push(given.text().into())), "L library-path", "DIR", "Look for -l in DIR"),
    Opt::value(does!(|s, given| s.inputs.push((Named::Library(given.text().into()), s.mode))), "l library", "NAME", "Link libNAME.so or libNAME.a; -l:FILE gives the whole name"),
    Opt::flag(does!(|s, given| s.mode.archives_only = given.name != "Bdynamic"), "Bstatic static Bdynamic", "Whether the -l that follow find only archives"),
    Opt::flag(switch!(mode.whole_archive), "whole-archive no-whole-archive", "Link every member of the archives that follow"),
    Opt::flag(does!(|s, given| s.mode.lazy = given.name == "start-lib"), "start-lib end-lib", "Treat the objects between these as an archive"),
    Opt::flag(switch!(mode.as_needed), "as-needed no-as-needed", "Give the code objects that follow a DT_NEEDED only if used"),
    Opt::value(does!(|s, given| s.options.required.push(given.text().into())), "u undefined", "SYMBOL", "Link and keep what defines SYMBOL"),
    Opt::value(does!(|s, given| s.options.definitions.push(symbol_definition(given)?)), "defsym", "NAME=VALUE", "Define a symbol as a number or as another symbol"),
    Opt::value(does!(|s, given| s.options.entry = given.text().into()), "e entry", "SYMBOL", "Set the entry address"),
    Opt::value(does!(|s, given| s.options.soname = given.value.clone()), "soname", "NAME", "Set DT_SONAME"),
    Opt::flag(does!(|s, _| s.binding = Some(Binding::Local)), "Bsymbolic", "Bind references to defined symbols here, not in the loader"),
    Opt::flag(does!(|s, _| s.binding = Some(Binding::LocalFunctions)), "Bsymbolic-functions", "The same, for functions only"),
    Opt::flag(does!(|s, _| s.binding = None), "Bno-symbolic", "Undo either"),
    Opt::flag(does!(|s, _| s.options.strip = Strip::All), "s strip-all", "Leave out debug sections and .symtab"),
    Opt::flag(does!(|s, _| if s.options.strip == Strip::Nothing { s.options.strip = Strip::Debug }), "S strip-debug", "Leave out debug sections"),
    Opt::flag(does!(|s, _| s.options.discard = Discard::All), "x discard-all", "Leave out local symbols"),
    Opt::flag(does!(|s, _| s.options.discard = Discard::Labels), "X discard-locals", "Leave out .L labels"),
    Opt::flag(does!(|s, _| s.options.discard = Discard::Nothing), "discard-none", "Keep all local symbols"),
    Opt::value(does!(|s, given| s.options.compress_debug = given.choice(COMPRESSIONS)?), "compress-debug-sections", "none|zlib|zstd", "Compress the debug sections"),
    Opt::optional(does!(|s, given| s.options.build_id = build_id(given)?), "build-id", "sha1|md5|fast|0xHEX|none", "Add a build ID of that length, or that value"),
    Opt::value(does!(|s, given| s.options.hash_style = given.choice(HASH_STYLES)?), "hash-style", "sysv|gnu|both", "The hash tables for dynamic symbols"),
    Opt::flag(switch!(options.eh_frame_header), "eh-frame-hdr no-eh-frame-hdr", "Add .eh_frame_hdr"),
    Opt::flag(switch!(options.apply_dynamic_relocations), "apply-dynamic-relocs no-apply-dynamic-relocs", "Store the addends of dynamic relocations in place too"),
    Opt::value(does!(|s, given| s.options.merge = given.number()? > 0), "O", "LEVEL", "-O0 doesn't merge equal strings and constants"),
    Opt::value(Key(keyword), "z", "KEYWORD", "defs, undefs, muldefs, [no]text, [no]relro, now, lazy, noexecstack, max-page-size=N"),
    Opt::value(does!(|s, given| s.error_limit = given.number()? as usize), "error-limit", "N", "Report at most N errors; 0 for all (default: 20)"),
    Opt::value(does!(|s, given| s.assembler.gpu = Some(given.text().parse().map_err(Stop::fatal)?)), "gpu", "TARGET", "The target of sources that have no .amdgcn_target"),
    Opt::value(does!(|s, given| s.assembler.include_dirs.push(given.text().into())), "I", "DIR", "Look for the files that sources include in DIR"),
    Opt::value(does!(|s, given| s.assembler.definitions.push(source_definition(given)?)), "D", "NAME=VALUE", "Define a symbol in each source"),
    Opt::flag(does!(|s, _| s.assembler.debug = true), "g", "Give sources a line table and frames"),
    Opt::value(does!(|_, given| given.choice(&[("elf64_amdgpu", ())])?), "m", "elf64_amdgpu", "The only emulation"),
    Opt::value(does!(|_, given| given.choice(&[("gnu", ())])?), "flavor", "gnu", "The only flavor"),
    Opt::flag(NO_EFFECT, "start-group end-group ( ) E export-dynamic allow-shlib-undefined fatal-warnings no-fatal-warnings demangle", "Always so"),
    Opt::value(NO_EFFECT, "plugin plugin-opt mllvm lto-partitions", "VALUE", "For bitcode only, which is refused"),
    Opt::flag(NO_EFFECT, "lto-O0 lto-O1 lto-O2 lto-O3 lto-CGO0 lto-CGO1 lto-CGO2 lto-CGO3 save-temps", "Likewise"),
    Opt::value(Key(refuse_script), "T script version-script dynamic-list", "FILE", "Refused: linker scripts are not supported"),
    Opt::flag(Key(|_, _| Err(Stop::Version)), "v V", "Print the version"),
];

fn keyword(settings: &mut Settings, given: &Given<Key>) -> Result<(), Stop> {
    if let Some(("max-page-size", size)) = given.text().split_once('=') {
        settings.options.page_size = part(given, size).number()?;
        return Ok(());
    }
    let known = KEYWORDS.iter().find(|(name, _)| *name == given.text());
    let unknown = || {
        Stop::fatal(format_args!(
            "the option `-z {}` is unknown or not implemented; see --help",
            given.text()
        ))
    };
    (known.ok_or_else(unknown)?.1.0)(settings, given)
}

/// Part of an option's value, as if it were the whole.
fn part(given: &Given<Key>, text: &str) -> Given<Key> {
    Given { key: given.key, name: given.name, value: Some(text.trim().to_owned()) }
}

fn build_id(given: &Given<Key>) -> Result<Option<BuildId>, Stop> {
    let Some(digits) = given.text().strip_prefix("0x") else {
        return Ok(given.choice(DIGEST_LENGTHS)?.map(BuildId::Digest));
    };
    let byte = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (0..digits.len()).step_by(2).map(byte).collect();
    bytes
        .map(|bytes| Some(BuildId::Given(bytes)))
        .ok_or_else(|| given.invalid("pairs of hexadecimal digits"))
}

fn symbol_definition(given: &Given<Key>) -> Result<(String, SymbolValue), Stop> {
    let invalid = || given.invalid("NAME=NUMBER or NAME=SYMBOL");
    let (name, value) = given.text().split_once('=').ok_or_else(invalid)?;
    let is_symbol = |text: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c))
    };
    let value = match part(given, value).number() {
        Ok(number) => SymbolValue::Number(number),
        Err(_) if is_symbol(value.trim()) => SymbolValue::Alias(value.trim().to_owned()),
        Err(_) => return Err(invalid()),
    };
    Ok((name.trim().to_owned(), value))
}

fn source_definition(given: &Given<Key>) -> Result<(String, i64), Stop> {
    gcnkit_asm::parse_definition(given.text()).ok_or_else(|| given.invalid("NAME=NUMBER"))
}

fn refuse_script(_: &mut Settings, given: &Given<Key>) -> Result<(), Stop> {
    let dashes = if given.name.len() == 1 { "-" } else { "--" };
    Err(Stop::fatal(format_args!(
        "{dashes}{} {}: linker scripts are not supported",
        given.name,
        given.text()
    )))
}

impl Settings {
    pub fn parse(arguments: &[OsString]) -> Result<Self, Stop> {
        let mut settings = Self { output: "a.out".into(), error_limit: 20, ..Self::default() };
        for argument in options::parse("link [OPTIONS] FILE… -o OUT", OPTIONS, arguments)? {
            match argument {
                Argument::Option(given) => (given.key.0)(&mut settings, &given)?,
                Argument::Positional(path) => {
                    settings.inputs.push((Named::Path(path), settings.mode))
                }
            }
        }
        if settings.inputs.is_empty() {
            return Err(Stop::fatal("no input files"));
        }
        if settings.error_limit == 0 {
            settings.error_limit = usize::MAX;
        }
        let usual_binding =
            if settings.shared { Binding::Dynamic } else { Binding::DynamicWherePossible };
        settings.options.binding = settings.binding.unwrap_or(usual_binding);
        settings.options.allow_undefined = settings.allow_undefined.unwrap_or(settings.shared);
        Ok(settings)
    }
}
