//! `gcnkit disasm`: a code object as assembly that reassembles.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gcnkit::container::Format;
use gcnkit::disasm::{self, Options, disassemble};
use gcnkit::inspect::KernelFilter;
use gcnkit::object::CodeObject;
use gcnkit_output::AtomicFile;

use crate::cli::console::{Console, Status};
use crate::cli::select::{ImageFlags, KernelFlag};

/// Print a code object as assembly that can be edited and linked again
#[derive(clap::Args)]
pub struct Args {
    /// A code object, or any file that holds one
    file: PathBuf,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Interleave source lines, as comments
    #[arg(long)]
    source: bool,
    /// Give each instruction's address, as a comment
    #[arg(long)]
    addresses: bool,
    #[command(flatten)]
    images: ImageFlags,
    #[command(flatten)]
    kernels: KernelFlag,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let filter = args.kernels.kernel.as_ref();
    let image = args.images.one_image(&args.file, filter, console)?;
    let bytes = image.load()?;
    let format = Format::of(&bytes);
    ensure!(format == Format::AmdgpuElf, "{image} is {}, not AMDGPU machine code", format.name());
    let object = CodeObject::parse(&bytes).with_context(|| image.to_string())?;
    let kernels = filter.map(|filter| matching(&object, filter)).transpose();
    let kernels = kernels.with_context(|| image.to_string())?;
    let options =
        Options { kernels: kernels.as_deref(), source: args.source, addresses: args.addresses };
    let write = |out: &mut dyn Write| match disassemble(object, &options, out) {
        Err(disasm::Error::Io(error)) => Err(error.into()),
        other => other.with_context(|| image.to_string()),
    };
    let warnings = match args.output.as_deref().filter(|&path| path != Path::new("-")) {
        None => write(&mut console.out)?,
        Some(path) => {
            let is_input = path.canonicalize().is_ok_and(|path| args.file.canonicalize().ok() == Some(path));
            ensure!(!is_input, "{} is the input: choose another output", path.display());
            let failed = || format!("can't write {}", path.display());
            let mut file = AtomicFile::create(path).with_context(failed)?;
            let warnings = write(&mut file)?;
            file.commit().with_context(failed)?;
            warnings
        }
    };
    console.out.flush()?;
    for warning in warnings {
        writeln!(console.err, "gcnkit: warning: {image}: {warning}")?;
    }
    Ok(Status::Fine)
}

/// The symbol names of the kernels that `filter` picks.
fn matching<'a>(object: &CodeObject<'a>, filter: &KernelFilter) -> Result<Vec<&'a [u8]>> {
    const LISTED: usize = 10;
    let symbols = object.symbols()?;
    let names = symbols.iter().filter_map(|symbol| str::from_utf8(symbol.name.strip_suffix(b".kd")?).ok());
    let picked = filter.keep(names.clone(), |name| name);
    if picked.is_empty() {
        let some: Vec<_> = names.clone().take(LISTED).map(gcnkit::demangle::demangle).collect();
        match names.count() {
            0 => bail!("it has no kernels"),
            1..=LISTED => bail!("no kernel matches `{filter}`; it has {}", some.join(", ")),
            count => bail!("none of its {count} kernels matches `{filter}`; `gcnkit kernels` lists them"),
        }
    }
    Ok(picked.into_iter().map(str::as_bytes).collect())
}
