//! The `mc` drop-in: `llvm-mc` for AMDGPU.

mod disassemble;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gcnkit_asm::{Options, Outcome};
use gcnkit_emit::{Config, Format, Os};
use gcnkit_isa::Isa;

use crate::options::{self, Argument, Given, Opt};
use crate::tool::{Status, Stop};
use crate::{Streams, Tool, input};

pub(crate) const TOOLS: &[Tool] = &[Tool {
    name: "mc",
    links: &["llvm-mc"],
    about: "Assemble and disassemble, as llvm-mc does",
    main,
}];

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Triple,
    Cpu,
    Features,
    CodeObjectVersion,
    Output,
    FileType,
    ShowEncoding,
    CommentColumn,
    Assemble,
    Disassemble,
    Hex,
    Define,
    Include,
    Debug,
    DwarfVersion,
    CompilationDirectory,
    NoWarnings,
    FatalWarnings,
    NoEffect,
}

const OPTIONS: &[Opt<Key>] = &[
    Opt::value(
        Key::Triple,
        "triple arch",
        "TRIPLE",
        "The target triple [default: amdgcn-amd-amdhsa]",
    ),
    Opt::value(Key::Cpu, "mcpu", "GPU", "The processor, such as gfx942"),
    Opt::value(Key::Features, "mattr", "+A,-B", "Features, such as +wavefrontsize64,-xnack"),
    Opt::value(Key::CodeObjectVersion, "amdhsa-code-object-version", "N", "4, 5 or 6 [default: 6]"),
    Opt::value(Key::Output, "o", "FILE", "Where the output goes [default: standard output]"),
    Opt::value(Key::FileType, "filetype", "asm|obj|null", "What the output is [default: asm]"),
    Opt::flag(Key::ShowEncoding, "show-encoding", "Show each instruction's bytes"),
    Opt::value(Key::CommentColumn, "comment-column", "N", "Where comments start [default: 40]"),
    Opt::flag(Key::Assemble, "assemble", "Read assembly source (the default)"),
    Opt::flag(Key::Disassemble, "disassemble", "Read bytes written as numbers"),
    Opt::flag(Key::Hex, "hex", "Read those bytes as bare hexadecimal digits"),
    Opt::value(Key::Define, "defsym", "NAME=VALUE", "Give a symbol a value"),
    Opt::value(Key::Include, "I", "DIR", "Look for included files there"),
    Opt::flag(Key::Debug, "g", "Describe the assembly source in DWARF"),
    Opt::value(Key::DwarfVersion, "dwarf-version", "N", "2 to 5 [default: 4]"),
    Opt::value(
        Key::CompilationDirectory,
        "fdebug-compilation-dir",
        "DIR",
        "The directory that DWARF names",
    ),
    Opt::flag(Key::NoWarnings, "no-warn W", "Report no warnings"),
    Opt::flag(Key::FatalWarnings, "fatal-warnings", "Treat warnings as errors"),
    Opt::flag(Key::NoEffect, "position-independent", "All AMDGPU code is"),
];

/// What `--disassemble` needs to know.
struct Settings {
    isa: Isa,
    /// The text that comes before the first instruction.
    preamble: Vec<u8>,
    show_encoding: bool,
    comment_column: usize,
    hex: bool,
}

/// The options as they were given.
struct Flags(Vec<Given<Key>>);

impl Flags {
    fn all(&self, key: Key) -> impl Iterator<Item = &Given<Key>> {
        self.0.iter().filter(move |given| given.key == key)
    }

    fn last(&self, key: Key) -> Option<&Given<Key>> {
        self.all(key).last()
    }

    fn has(&self, key: Key) -> bool {
        self.last(key).is_some()
    }

    fn number_in(&self, key: Key, least: u8, most: u8) -> Result<Option<u8>, Stop> {
        let Some(given) = self.last(key) else { return Ok(None) };
        let number =
            u8::try_from(given.number()?).ok().filter(|number| (least..=most).contains(number));
        number.map(Some).ok_or_else(|| given.invalid(&format!("a number from {least} to {most}")))
    }

    fn file_type(&self) -> &str {
        self.last(Key::FileType).map_or("asm", Given::text)
    }

    fn config(&self) -> Result<Config, Stop> {
        let cpu = self
            .last(Key::Cpu)
            .ok_or_else(|| Stop::fatal("name the GPU with -mcpu, such as -mcpu=gfx942"))?;
        let mut config =
            Config::new(cpu.text().parse().map_err(Stop::fatal)?).map_err(Stop::fatal)?;
        let features: Vec<&str> = self.all(Key::Features).map(Given::text).collect();
        config = config.with_features(&features.join(",")).map_err(Stop::fatal)?;
        if let Some(triple) = self.last(Key::Triple) {
            config.triple = triple.text().parse().map_err(Stop::fatal)?;
        }
        config.format = match self.file_type() {
            "obj" => Format::Object,
            "asm" if self.has(Key::ShowEncoding) => Format::TextWithEncodings,
            "asm" | "null" => Format::Text,
            other => {
                return Err(Stop::fatal(format_args!(
                    "--filetype takes asm, obj or null, not `{other}`"
                )));
            }
        };
        config.code_object_version =
            self.number_in(Key::CodeObjectVersion, 4, 6)?.unwrap_or(config.code_object_version);
        config.dwarf_version =
            self.number_in(Key::DwarfVersion, 2, 5)?.unwrap_or(config.dwarf_version);
        config.comment_column = self
            .number_in(Key::CommentColumn, 0, u8::MAX)?
            .map_or(config.comment_column, usize::from);
        config.compilation_directory = match self.last(Key::CompilationDirectory) {
            Some(directory) => directory.text().into(),
            None => std::env::current_dir().unwrap_or_default().to_string_lossy().into(),
        };
        Ok(config)
    }

    fn options(&self, config: Config) -> Result<Options, Stop> {
        let definition = |given: &Given<Key>| {
            gcnkit_asm::parse_definition(given.text()).ok_or_else(|| given.invalid("NAME=INTEGER"))
        };
        Ok(Options {
            include_dirs: self.all(Key::Include).map(|given| given.text().into()).collect(),
            definitions: self.all(Key::Define).map(definition).collect::<Result<_, _>>()?,
            debug: self.has(Key::Debug),
            producer: std::env::var("DEBUG_PRODUCER").ok(),
            llvm: Some(config),
            ..Options::default()
        })
    }
}

fn main(arguments: &[OsString], streams: &mut Streams<'_>) -> Result<Status, Stop> {
    let (mut flags, mut input) = (Flags(Vec::new()), None::<PathBuf>);
    for argument in options::parse("mc [OPTIONS] [FILE]", OPTIONS, arguments)? {
        match argument {
            Argument::Option(given) => flags.0.push(given),
            Argument::Positional(_) if input.is_some() => {
                return Err(Stop::fatal("give one input file"));
            }
            Argument::Positional(path) => input = Some(path),
        }
    }
    let (config, input) = (flags.config()?, input.filter(|path| path != Path::new("-")));
    let output =
        flags.last(Key::Output).map(Given::text).filter(|&path| path != "-").map(Path::new);
    if output
        .zip(input.as_deref())
        .is_some_and(|(output, input)| gcnkit_asm::is_same_file(output, input))
    {
        return Err(Stop::fatal("the output would replace the input"));
    }
    let mut buffer = Vec::new();
    let is_kept = flags.file_type() != "null";
    let out = if output.is_none() && is_kept {
        &mut *streams.out
    } else {
        &mut buffer as &mut dyn std::io::Write
    };
    let mut redirected = Streams { stdin: streams.stdin, out, err: streams.err };
    let action =
        flags.0.iter().rfind(|given| matches!(given.key, Key::Assemble | Key::Disassemble));
    let (status, printed) = match action.map(|given| given.key) {
        Some(Key::Disassemble) => {
            (run_disassembler(&flags, config, input.as_deref(), &mut redirected)?, Vec::new())
        }
        _ => run_assembler(&flags, config, input.as_deref(), &mut redirected)?,
    };
    streams.out.write_all(&printed)?;
    if let Some(path) = output.filter(|_| status == Status::Success) {
        let bytes = if is_kept { &buffer[..] } else { &[] };
        gcnkit_output::write_file(path, bytes).map_err(|error| about(path, error))?;
    }
    Ok(status)
}

fn about(path: &Path, error: std::io::Error) -> Stop {
    Stop::fatal(format_args!("{}: {error}", path.display()))
}

fn run_disassembler(
    flags: &Flags,
    config: Config,
    input: Option<&Path>,
    streams: &mut Streams<'_>,
) -> Result<Status, Stop> {
    if config.format == Format::Object {
        return Err(Stop::fatal("--disassemble with --filetype=obj is not implemented"));
    }
    let input = input::open(input.unwrap_or(Path::new("-")), streams)?;
    let (name, bytes) = (input.place().to_string(), input.bytes());
    let is_hsa = config.triple.os == Os::Hsa;
    let settings = Settings {
        isa: config.isa,
        show_encoding: flags.has(Key::ShowEncoding),
        comment_column: config.comment_column,
        hex: flags.has(Key::Hex),
        preamble: if is_hsa { gcnkit_emit::Emitter::new(config).abandon() } else { Vec::new() },
    };
    disassemble::run(&settings, bytes, &name, streams)
}

/// Returns what `.print` said, too, which goes to standard output whatever `-o` says.
fn run_assembler(
    flags: &Flags,
    config: Config,
    input: Option<&Path>,
    streams: &mut Streams<'_>,
) -> Result<(Status, Vec<u8>), Stop> {
    let options = flags.options(config)?;
    let Outcome { output, partial_text, mut diagnostics, printed } = match input {
        Some(path) => {
            gcnkit_asm::assemble_file(path, &options).map_err(|error| about(path, error))?
        }
        None => {
            gcnkit_asm::assemble("<stdin>", input::open(Path::new("-"), streams)?.bytes(), &options)
        }
    };
    if flags.has(Key::NoWarnings) {
        diagnostics.retain(|diagnostic| diagnostic.severity == gcnkit_asm::Severity::Error);
    }
    if flags.has(Key::FatalWarnings) {
        diagnostics
            .iter_mut()
            .for_each(|diagnostic| diagnostic.severity = gcnkit_asm::Severity::Error);
    }
    let report: String =
        diagnostics.iter().map(|diagnostic| diagnostic.in_llvm_style().to_string()).collect();
    streams.err.write_all(report.as_bytes())?;
    streams.out.write_all(output.as_ref().unwrap_or(&partial_text))?;
    let is_fatal = flags.has(Key::FatalWarnings) && !diagnostics.is_empty();
    Ok((Status::from_success(output.is_some() && !is_fatal), printed))
}
