//! The flags that choose images and kernels.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use gcnkit::container::{Census, Found, Image, Input, Selection, TargetFilter};
use gcnkit::inspect::{KernelFilter, Query};

use super::console::Console;

#[derive(clap::Args, Default)]
pub struct ImageFlags {
    /// Only the images for this target ID or product
    #[arg(long, value_name = "TARGET")]
    gpu: Option<TargetFilter>,
    /// Only this image, as `ls` numbers them
    #[arg(long, value_name = "INDEX")]
    image: Option<usize>,
}

#[derive(clap::Args, Default)]
pub struct KernelFlag {
    /// Only the kernels whose mangled or demangled name matches; an exact name wins
    #[arg(long, value_name = "REGEX")]
    pub kernel: Option<KernelFilter>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectFlags {
    #[command(flatten)]
    images: ImageFlags,
    #[command(flatten)]
    kernel: KernelFlag,
}

/// The inputs of a command that takes several, and what is selected in them.
#[derive(clap::Args)]
pub struct Inputs {
    /// Files, folders or code object URIs; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    select: SelectFlags,
}

impl Inputs {
    pub fn query(self) -> Query {
        self.select.query(self.files)
    }
}

impl SelectFlags {
    /// The one image of `file` that the flags pick.
    pub fn one_image(&self, file: &Path, console: &mut Console) -> Result<Image> {
        self.images.one_image(file, self.kernel.kernel.as_ref(), console)
    }

    pub fn query(&self, inputs: Vec<PathBuf>) -> Query {
        Query { inputs, selection: self.images.selection(), kernel: self.kernel.kernel.clone() }
    }
}

impl ImageFlags {
    pub fn selection(&self) -> Selection {
        Selection { gpu: self.gpu.clone(), image: self.image }
    }

    /// The one image of `file` that the flags pick and, given `kernel`, that has such a kernel.
    /// Faults elsewhere in the file are reported.
    pub fn one_image(
        &self,
        file: &Path,
        kernel: Option<&KernelFilter>,
        console: &mut Console,
    ) -> Result<Image> {
        let (selection, mut all, mut picked) = (self.selection(), Census::default(), Vec::new());
        for found in Input::open(file)?.walk() {
            match found {
                Ok(Found::Bundle(bundle)) => {
                    bundle.images.iter().for_each(|image| all.add(image));
                    picked.extend(selection.pick(&bundle).cloned());
                }
                Ok(_) => {}
                Err(error) => console.error(error),
            }
        }
        if picked.is_empty() {
            bail!("{}: {}", file.display(), all.why_nothing_matches(&selection));
        }
        if let Some(kernel) = kernel {
            let matching = kernel.images_with_match(picked);
            picked = matching.map_err(|why| anyhow!("{}: {why}", file.display()))?;
        }
        if picked.len() > 1 {
            let mut candidates = Census::default();
            picked.iter().for_each(|image| candidates.add(image));
            bail!(
                "{}: which image? Choose with --gpu or --image among {candidates}",
                file.display()
            );
        }
        Ok(picked.remove(0))
    }
}
