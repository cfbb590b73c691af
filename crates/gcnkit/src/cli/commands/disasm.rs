//! `gcnkit disasm`: a code object as assembly that reassembles.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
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
    /// Give the number of live registers at each instruction, as a comment
    #[arg(long)]
    live: bool,
    /// Print the control-flow graph for Graphviz's `dot`, instead of source
    #[arg(long)]
    graph: bool,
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
    let Args { source, addresses, live, graph, .. } = args;
 let options = Options { kernels: kernels.as_deref(), source, addresses, live, graph };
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
    for warning in warnings {
        console.note(format_args!("{image}: {warning}"));
    }
    Ok(Status::Fine)
}

/// The symbol names of the kernels that `filter` picks.
fn matching<'a>(object: &CodeObject<'a>, filter: &KernelFilter) -> Result<Vec<&'a [u8]>> {
    let descriptors = object.symbols()?.iter().filter_map(|symbol| symbol.name.strip_suffix(b".kd"));
    let picked = filter.keep(descriptors.filter_map(|name| str::from_utf8(name).ok()), |name| name);
    ensure!(!picked.is_empty(), "no kernel that matches `{filter}` has a descriptor");
    Ok(picked.into_iter().map(str::as_bytes).collect())
}
