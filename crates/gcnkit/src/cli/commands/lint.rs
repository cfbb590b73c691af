//! `gcnkit lint`: faults in machine code and in assembly source.

mod render;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use gcnkit::container::{Cause, Format, Input};
use gcnkit::inspect::{KernelFilter, Query, Subject};
use gcnkit::lint::{Options, RULES, Report, Rule};
use gcnkit::object::{self, CodeObject};
use gcnkit::target::{Device, TargetId};
use render::{Origin, Printer};

use super::assemble::SourceFlags;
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
    #[command(flatten, next_help_heading = "Assembly source")]
    source: SourceFlags,
}

/// Findings point at the source's own lines.
fn source_options(flags: &SourceFlags, gpu: Option<TargetId>) -> gcnkit::asm::Options {
    gcnkit::asm::Options { debug: true, replaces_debug: true, ..flags.options(gpu) }
}

fn rule_parser() -> impl TypedValueParser<Value = &'static Rule> {
    let names = RULES.iter().map(|rule| PossibleValue::new(rule.name).help(rule.summary));
    PossibleValuesParser::new(names).try_map(|name| Rule::by_name(&name).ok_or("no such rule"))
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let mut query = args.inputs.query();
    let mut sources = Vec::new();
    query.inputs.retain(|path| open_source(path).map(|source| sources.push(source)).is_none());
    // An object doesn't record the wave size of code that has no descriptor.
    let options = Options { allowed: &args.allow, only: None, wave_size: args.source.wave_size() };
    let mut printer = Printer::new(args.json);
    for source in &sources {
        let path = &source.place().file;
        let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() };
        let checked = assemble(source, &name, &args.source, &query, console).and_then(|object| {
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
                    match gcnkit::asm::assemble(&name, subject.bytes, &source_options(&args.source, None))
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

/// The file, if it is text that no container reads.
fn open_source(path: &Path) -> Option<Input> {
    let is_unknown = |input: &Input| matches!(input.walk().next(), Some(Err(error)) if matches!(error.cause, Cause::Unrecognised));
    Input::open(path).ok().filter(|input| is_text(input.bytes()) && is_unknown(input))
}

fn is_text(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_some()
        || !bytes.iter().take(4096).any(|&byte| byte == 0)
}

fn assemble(
    source: &Input,
    name: &str,
    flags: &SourceFlags,
    query: &Query,
    console: &mut Console,
) -> Result<Vec<u8>> {
    ensure!(query.selection.image.is_none(), "assembly source has no images for --image to pick");
    let gpu = query.selection.gpu.as_ref().map(ToString::to_string);
    let gpu =
        gpu.map(|gpu| gpu.parse().or_else(|_| gpu.parse().map(|product: Device| product.target)));
    let options = source_options(flags, gpu.transpose().context("--gpu")?);
    let outcome = gcnkit::asm::assemble(name, source.bytes(), &options);
    outcome.diagnostics.iter().try_for_each(|diagnostic| write!(console.err, "{diagnostic}"))?;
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
