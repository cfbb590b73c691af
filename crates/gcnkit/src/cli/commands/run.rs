//! `gcnkit run`.

use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gcnkit::demangle::demangle;
use gcnkit::inspect::KernelFilter;
use gcnkit::launch::{Argument, Executable, Launch, LineCount, Sizes, byte_count};
use gcnkit::output::AtomicFile;
use gcnkit::sim::{self, Outcome, Reason};
use gcnkit::triage::Report;
use serde::Serialize;

use super::triage::{ReportFlags, waves};
use crate::cli::console::{BOLD, Console, GOOD, Status, Stream};
use crate::cli::select::ImageFlags;

/// How many kernels a message names, and how many lines a profile shows as text.
const MOST_KERNELS: usize = 10;
const MOST_LINES: usize = 40;

const ARGUMENTS: &str = "\
Each ARG is one of:
  i32:5                 a number: i8 to i64, u8 to u64, f16, bf16, f32 or f64
  bytes:HEX             bytes, by value
  in:PATH               a buffer with a file's bytes, or its array if PATH ends in .npy
  out:BYTES:PATH        a buffer of zeros that is saved; BYTES may be a shape, such as 32x32xf32
  inout:PATH:OUTPATH    a buffer that is read from one file and saved to another
  null                  a null pointer
  same:N[+OFFSET]       a pointer into the buffer of argument N, counted from 0
  local:BYTES           a pointer to LDS, for OpenCL's __local
  struct:ARG,ARG,...    a structure by value, in C's layout";

/// Run a kernel on the CPU, and check its memory accesses
///
/// The exit status is 1 if the kernel faults or hangs. Outputs are written only if it completes.
#[derive(clap::Args)]
#[command(after_help = ARGUMENTS)]
pub struct Args {
    /// A code object, linked or not, or any file that holds some
    file: PathBuf,
    /// One for each explicit argument of the kernel
    #[arg(value_name = "ARG")]
    arguments: Vec<Argument>,
    /// The kernel's name, or an expression that matches only it [default: the only kernel]
    #[arg(long, value_name = "REGEX")]
    kernel: Option<KernelFilter>,
    #[command(flatten)]
    images: ImageFlags,
    /// The grid, in work-groups
    #[arg(long, value_name = "X[,Y,Z]", value_parser = triple)]
    groups: [u32; 3],
    /// A work-group, in work-items
    #[arg(long, value_name = "X[,Y,Z]", value_parser = triple)]
    group_size: [u32; 3],
    /// Dynamic LDS for each work-group
    #[arg(long, value_name = "BYTES", value_parser = byte_count::<u32>, default_value = "0")]
    lds: u32,
    /// Stack for each lane, past the kernel's fixed size [default: 64K if its stack is dynamic]
    #[arg(long, value_name = "BYTES", value_parser = byte_count::<u32>)]
    stack: Option<u32>,
    /// Stop the first wave that gets there, and report it
    #[arg(long = "break", value_name = "FILE:LINE|FUNCTION|ADDRESS")]
    breakpoint: Option<String>,
    /// Stop at the Nth arrival instead
    #[arg(long, value_name = "N", requires = "breakpoint")]
    hit: Option<NonZero<u64>>,
    /// If the run stops, save a core file that `triage` reads
    #[arg(long, value_name = "PATH")]
    core: Option<PathBuf>,
    /// Count the instructions of each source line
    #[arg(long)]
    profile: bool,
    /// The instructions after which a work-group is taken to have run away
    #[arg(long, value_name = "N", default_value_t = sim::Options::default().instruction_limit)]
    limit: u64,
    /// The most threads to use; with 1, races end the same way each time [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    #[command(flatten)]
    report: ReportFlags,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    report: Report,
    completed: bool,
    instructions: u64,
    outputs: Vec<Written<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Vec<LineCount>>,
}

#[derive(Serialize)]
struct Written<'a> {
    path: &'a Path,
    bytes: u64,
}

fn triple(text: &str) -> Result<[u32; 3]> {
    let mut all = [1; 3];
    for (axis, size) in text.split([',', 'x']).enumerate() {
        let slot = all.get_mut(axis).context("there are three axes")?;
        *slot = size
            .trim()
            .parse::<NonZero<u32>>()
            .ok()
            .context("expected X, X,Y or X,Y,Z, each at least 1")?
            .get();
    }
    Ok(all)
}

fn kernel_name(code: &Executable, filter: Option<&KernelFilter>) -> Result<String> {
    let object = code.object()?;
    let mut names: Vec<_> =
        object.kernels()?.into_iter().map(|kernel| kernel.metadata.name).collect();
    if let Some(filter) = filter {
        names = filter.keep(names, |name| name);
    }
    match &names[..] {
        [] => bail!("it has no kernel"),
        [only] => Ok(only.to_string()),
        all => {
            let listed: String = all
                .iter()
                .take(MOST_KERNELS)
                .map(|name| format!("\n  {}", demangle(name)))
                .collect();
            let more = if all.len() > MOST_KERNELS { "\n  ..." } else { "" };
            bail!("which kernel? Choose with --kernel among {}:{listed}{more}", all.len())
        }
    }
}

fn is_stdout(path: &Path) -> bool {
    ["-", "/dev/stdout"].map(Path::new).contains(&path)
}

/// Refuses now what would fail, or lose something, after a long run.
fn check_destinations<'a>(paths: impl Iterator<Item = &'a Path>, code: &Path) -> Result<()> {
    let mut taken = vec![code.canonicalize().unwrap_or_default()];
    for path in paths.filter(|path| path.is_file() || path.is_dir() || !path.exists()) {
        ensure!(!path.is_dir(), "{}: it is a folder", path.display());
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let folder = folder.canonicalize().with_context(|| path.display().to_string())?;
        let whole = folder.join(path.file_name().unwrap_or_default());
        ensure!(
            !taken.contains(&whole),
            "{}: it would overwrite the code or another output",
            path.display()
        );
        taken.push(whole);
    }
    Ok(())
}

/// Writes a file that appears once the result is committed.
fn staged(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<AtomicFile> {
    let file = AtomicFile::create(path).and_then(|mut file| write(&mut file).map(|()| file));
    file.with_context(|| path.display().to_string())
}

fn save_outputs<'a>(launch: &'a Launch, out: &mut Stream) -> Result<Vec<Written<'a>>> {
    let mut files = Vec::new();
    for output in launch.outputs() {
        match is_stdout(output.path) {
            true => output.write_to(out)?,
            false => files.push((output.path, staged(output.path, |file| output.write_to(file))?)),
        }
    }
    for (path, file) in files {
        file.commit().with_context(|| path.display().to_string())?;
    }
    Ok(launch
        .outputs()
        .map(|output| Written { path: output.path, bytes: output.array.size() })
        .collect())
}

fn execute(launch: &Launch, args: &Args, console: &mut Console) -> Result<Outcome> {
    let options = sim::Options {
        instruction_limit: args.limit,
        profile: args.profile,
        threads: args.threads,
    };
    let Some(place) = &args.breakpoint else { return Ok(launch.run(&options)?) };
    let (breakpoint, hit) = (launch.breakpoint(place)?, args.hit.map_or(1, NonZero::get));
    let mut arrivals = breakpoint.arrivals();
    let outcome =
        launch.watch(&options, &mut |wave, _| arrivals.see(wave) && arrivals.count() == hit)?;
    match arrivals.count() {
        _ if outcome.stop.is_some() => {}
        0 => console.note(format_args!("no wave got to {place}")),
        count => console.note(format_args!("the last arrival at {place} was number {count}")),
    }
    Ok(outcome)
}

fn explain(launch: &Launch, stop: &sim::Stop, args: &Args) -> Result<Report> {
    let options = args.report.options(Some(stop.wave().size()), Vec::new())?;
    let core = launch.core(stop)?;
    if let Some(path) = &args.core {
        staged(path, |file| core.write_to(file))?
            .commit()
            .with_context(|| path.display().to_string())?;
    }
    Ok(core.crash()?.report(&options))
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let image = args.images.one_image(&args.file, args.kernel.as_ref(), console)?;
    let place = || image.place.to_string();
    let code =
        Executable::new(image.load()?).with_context(place)?.found_at(image.place.file.clone());
    let name = kernel_name(&code, args.kernel.as_ref()).with_context(place)?;
    let kernel = || format!("{}: {}", place(), demangle(&name));
    let sizes =
        Sizes { lds: args.lds, stack: args.stack, ..Sizes::new(args.groups, args.group_size) };
    let launch = Launch::new(&code, &name, &sizes, &args.arguments).with_context(kernel)?;
    let destinations = launch.outputs().map(|output| output.path).chain(args.core.as_deref());
    check_destinations(destinations, &image.place.file)?;
    let is_piped = launch.outputs().any(|output| is_stdout(output.path));
    ensure!(!(is_piped && args.report.json), "--json and an output can't share standard output");

    let outcome = execute(&launch, &args, console).with_context(kernel)?;
    let (report, outputs) = match &outcome.stop {
        Some(stop) => (explain(&launch, stop, &args)?, Vec::new()),
        None => (Report::default(), save_outputs(&launch, &mut console.out)?),
    };
    let profile = args.profile.then(|| launch.profile(&outcome.profile)).transpose()?;
    let summary = Summary {
        report,
        completed: outcome.stop.is_none(),
        instructions: outcome.instructions,
        outputs,
        profile,
    };
    match args.report.json {
        true => console.json(&summary)?,
        false if is_piped => print(&summary, &name, &launch, args.report.all, &mut console.err)?,
        false => print(&summary, &name, &launch, args.report.all, &mut console.out)?,
    }
    summary.report.errors.iter().for_each(|error| console.note(error));
    Ok(match outcome.stop.map(|stop| stop.reason) {
        None | Some(Reason::Watched) => Status::Fine,
        Some(Reason::Unimplemented(name)) => {
            bail!("{}: the simulator doesn't implement {name}", kernel())
        }
        Some(_) => Status::Finding,
    })
}

fn print(
    summary: &Summary,
    kernel: &str,
    launch: &Launch,
    in_full: bool,
    out: &mut Stream,
) -> io::Result<()> {
    waves::print(&summary.report, in_full, out)?;
    if summary.completed {
        out.styled(GOOD, format_args!("{} completed", demangle(kernel)))?;
        writeln!(
            out,
            " on {}: {} instructions",
            launch.dispatch().processor,
            summary.instructions
        )?;
    }
    for Written { path, bytes } in &summary.outputs {
        writeln!(out, "  wrote {bytes} bytes to {}", path.display())?;
    }
    let Some(profile) = &summary.profile else { return Ok(()) };
    out.styled(BOLD, format_args!("\n{:>12}  {:>6}  line", "instructions", "share"))?;
    writeln!(out)?;
    for LineCount { function, file, line, source, instructions } in profile.iter().take(MOST_LINES)
    {
        let share = 100.0 * *instructions as f64 / summary.instructions.max(1) as f64;
        let name = file.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
        let place =
            name.zip(*line).map(|(name, line)| format!("{name}:{line} in ")).unwrap_or_default();
        let source = source.as_ref().map(|text| format!(" | {text}")).unwrap_or_default();
        writeln!(
            out,
            "{instructions:12}  {share:5.1}%  {place}{}{source}",
            function.as_deref().unwrap_or("?")
        )?;
    }
    match profile.len().saturating_sub(MOST_LINES) {
        0 => Ok(()),
        rest => writeln!(out, "Lines not shown: {rest}; --json lists all."),
    }
}
