//! `gcnkit as`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gcnkit::container::Input;
use gcnkit_asm::{Options, Severity};
use gcnkit_target::TargetId;

use crate::cli::console::{Console, Status};

/// Assemble source into an object, for `link`
#[derive(clap::Args)]
pub struct Args {
    /// The assembly source, or - for standard input
    file: PathBuf,
    /// The object to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The target, such as gfx942 or gfx90a:xnack- [default: the source's .amdgcn_target]
    #[arg(long, value_name = "TARGET")]
    gpu: Option<TargetId>,
    /// Give the source a line table, and each function a frame
    #[arg(short = 'g')]
    debug: bool,
    /// Give each function a frame in .debug_frame
    #[arg(long)]
    force_dwarf_frame_section: bool,
    #[command(flatten)]
    source: SourceFlags,
    /// The augmentation string in .debug_frame; AMD's compiler writes [llvm:v0.0]
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    frame_augmentation: String,
}

#[derive(clap::Args)]
pub(super) struct SourceFlags {
    /// Look for included files there too
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Give a symbol an integer value; NAME alone gives it 1
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    define: Vec<(String, i64)>,
    /// Target features, such as +wavefrontsize64,+cumode
    #[arg(long, value_name = "+A,-B", allow_hyphen_values = true)]
    features: Option<String>,
}

impl SourceFlags {
    pub fn options(&self, gpu: Option<TargetId>) -> Options {
        Options {
            gpu,
            features: self.features.clone().unwrap_or_default(),
            include_dirs: self.include.clone(),
            definitions: self.define.clone(),
            ..Options::default()
        }
    }

    /// The wave size that the features ask for.
    pub fn wave_size(&self) -> Option<u32> {
        let lanes = |feature: &str| {
            feature.trim_start_matches('+').strip_prefix("wavefrontsize")?.parse().ok()
        };
        self.features.as_ref()?.to_ascii_lowercase().split(',').find_map(lanes)
    }
}

fn definition(text: &str) -> Result<(String, i64), &'static str> {
    let whole = if text.contains('=') { text.into() } else { format!("{text}=1") };
    gcnkit_asm::parse_definition(&whole).ok_or("expected a name, then = and an integer")
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let (file, standard) = (&args.file, Path::new("-"));
    ensure!(
        !gcnkit_asm::is_same_file(&args.output, file),
        "the output would replace {}",
        file.display()
    );
    let options = Options {
        debug: args.debug,
        force_frames: args.debug || args.force_dwarf_frame_section,
        frame_augmentation: args.frame_augmentation,
        ..args.source.options(args.gpu)
    };
    let outcome = if file == standard {
        gcnkit_asm::assemble("<stdin>", Input::open(file)?.bytes(), &options)
    } else {
        gcnkit_asm::assemble_file(file, &options).with_context(|| file.display().to_string())?
    };
    let messages = if args.output == standard { &mut console.err } else { &mut console.out };
    messages.write_all(&outcome.printed)?;
    outcome.diagnostics.iter().try_for_each(|diagnostic| write!(console.err, "{diagnostic}"))?;
    let Some(object) = outcome.output else {
        let count = outcome
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
            .count();
        if count > 1 {
            writeln!(console.err, "{count} errors; nothing was written")?;
        }
        return Ok(Status::Trouble);
    };
    if args.output == standard {
        ensure!(!console.out.is_terminal, "an object is no use on a terminal: give -o a file");
        console.out.write_all(&object)?;
    } else {
        gcnkit_output::write_file(&args.output, &object)
            .with_context(|| args.output.display().to_string())?;
    }
    Ok(Status::Fine)
}
