//! `gcnkit lint`: faults in machine code and in assembly source.

mod render;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use gcnkit::container::{Cause, Format, Input};
use gcnkit::inspect::{KernelFilter, Query, Subject};
use gcnkit::lint::{Options, RULES, Report, Rule};
use gcnkit::object::{self, CodeObject};
use gcnkit::target::{Device, TargetId};
use render::{Origin, Printer};

use super::assemble::definition;
use crate::cli::console::{Console, Status};
use crate::cli::scan::{note_if_empty, scan};
use crate::cli::select::Inputs;

/// Find missing waits, hazards and register faults in machine code or assembly source
#[derive(clap::Args)]
pub struct Args {
    /// Don't report these rules
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_parser())]
    allow: Vec<&'static Rule>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    source: SourceFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Assembly source")]
struct SourceFlags {
    /// Look for included files there too
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Give a symbol an integer value; NAME alone gives it 1
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    define: Vec<(String, i64)>,
    /// Target features, such as +wavefrontsize64
    #[arg(long, value_name = "+A,-B", allow_hyphen_values = true)]
    features: Option<String>,
}

impl SourceFlags {
    fn options(&self, gpu: Option<TargetId>) -> gcnkit::asm::Options {
        gcnkit::asm::Options {
            gpu,
            features: self.features.clone().unwrap_or_default(),
            include_dirs: self.include.clone(),
            definitions: self.define.clone(),
            debug: true,
            replaces_debug: true,
            ..Default::default()
        }
    }

    /// An object doesn't record this for code that has no descriptor.
    fn wave_size(&self) -> Option<u32> {
        let lanes = |feature: &str| {
            feature.trim_start_matches('+').strip_prefix("wavefrontsize")?.parse().ok()
        };
        self.features.as_ref()?.to_ascii_lowercase().split(',').find_map(lanes)
    }
}

fn rule_parser() -> impl TypedValueParser<Value = &'static Rule> {
    let names = RULES.iter().map(|rule| PossibleValue::new(rule.name).help(rule.summary));
    PossibleValuesParser::new(names).try_map(|name| Rule::by_name(&name).ok_or("no such rule"))
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let mut query = args.inputs.query();
    let (sources, binaries) = query.inputs.drain(..).partition::<Vec<_>, _>(|path| is_source(path));
    query.inputs = binaries;
    let options = Options { allowed: &args.allow, only: None, wave_size: args.source.wave_size() };
    let mut printer = Printer::new(args.json);
    for path in &sources {
        let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() };
        let checked = assemble(path, &name, &args.source, &query, console).and_then(|object| {
            let report = check(&object, options, query.kernel.as_ref())?;
            if let Some(filter) = &query.kernel {
                ensure!(report.functions > 0, "no kernel matches `{filter}`");
            }
            Ok(report)
        });
        match checked {
            Ok(report) => printer.print(&mut console.out, &Origin::source(&name), report)?,
            Err(error) => console.error(format_args!("{name}: {error:#}")),
        }
    }
    if !query.inputs.is_empty() {
        let work = |subject: &mut Subject<'_>| {
            let (image, filter) = (subject.image, query.kernel.as_ref());
            Ok(match Format::of(subject.bytes) {
                Format::AmdgpuElf => {
                    Ok((Origin::image(image), check(subject.bytes, options, filter)?))
                }
                // What `clang -S` writes for HIP is a bundle of sources.
                Format::Other if is_text(subject.bytes) => {
                    let name = image.to_string();
                    match gcnkit::asm::assemble(&name, subject.bytes, &args.source.options(None))
                        .output
                    {
                        Some(object) => {
                            Ok((Origin::source(&name), check(&object, options, filter)?))
                        }
                        None => Err(format!("{image} doesn't assemble")),
                    }
                }
                other => Err(format!("{image} is {}, not machine code", other.name())),
            })
        };
        let survey = scan(&query, console, work, |out, _, checked| {
            match checked {
                Ok((origin, report)) => printer.print(out, &origin, report)?,
                Err(why) => printer.pass_over(why),
            }
            Ok(())
        })?;
        note_if_empty(&query, &survey, console);
    }
    Ok(printer.finish(console)?)
}

/// Whether the file is text that no container reads.
fn is_source(path: &Path) -> bool {
    let Ok(input) = Input::open(path) else { return false };
    let is_unknown = || matches!(input.walk().next(), Some(Err(error)) if matches!(error.cause, Cause::Unrecognised));
    !path.is_dir() && is_text(input.bytes()) && is_unknown()
}

fn is_text(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_some()
        || !bytes.iter().take(4096).any(|&byte| byte == 0)
}

fn assemble(
    path: &Path,
    name: &str,
    flags: &SourceFlags,
    query: &Query,
    console: &mut Console,
) -> Result<Vec<u8>> {
    ensure!(query.selection.image.is_none(), "assembly source has no images for --image to pick");
    let gpu = query.selection.gpu.as_ref().map(ToString::to_string);
    let gpu =
        gpu.map(|gpu| gpu.parse().or_else(|_| gpu.parse().map(|product: Device| product.target)));
    let options = flags.options(gpu.transpose().context("--gpu")?);
    let outcome = gcnkit::asm::assemble(name, Input::open(path)?.bytes(), &options);
    for diagnostic in &outcome.diagnostics {
        // Standard error has no buffer, and a diagnostic is formatted in hundreds of pieces.
        console.err.write_all(diagnostic.to_string().as_bytes())?;
    }
    let Some(object) = outcome.output else { bail!("it doesn't assemble, so it was not checked") };
    Ok(object)
}

fn check(
    bytes: &[u8],
    options: Options<'_>,
    filter: Option<&KernelFilter>,
) -> Result<Report, object::Error> {
    let Some(filter) = filter else {
        return gcnkit::lint::lint(bytes, &options);
    };
    let names =
        CodeObject::parse(bytes)?.kernel_names()?.filter_map(|name| str::from_utf8(name).ok());
    let names: Vec<_> = filter.keep(names, |name| name).into_iter().map(str::as_bytes).collect();
    gcnkit::lint::lint(bytes, &Options { only: Some(&names), ..options })
}
