//! `gcnkit extract`: device images as files of their own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gcnkit::container::{Format, Image};
use gcnkit::inspect::{Query, Subject};
use gcnkit::output::write_file;

use crate::cli::console::{Console, Status};
use crate::cli::scan::scan;
use crate::cli::select::SelectFlags;

/// Write device images to files
#[derive(clap::Args)]
pub struct Args {
    /// A file or a code object URI
    file: PathBuf,
    /// The folder to write to, or `-` to write one image to standard output
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    select: SelectFlags,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    ensure!(!args.file.is_dir(), "{}: extract takes one file, not a folder", args.file.display());
    if args.output != Path::new("-") {
        return write_all(&args.select.query(vec![args.file]), &args.output, console);
    }
    ensure!(!console.out.is_terminal, "an image is binary: redirect the output, or name a folder with -o");
    let image = args.select.one_image(&args.file, console)?;
    image.verify()?;
    console.out.write_all(&image.load()?)?;
    Ok(Status::Fine)
}

fn write_all(query: &Query, folder: &Path, console: &mut Console) -> Result<Status> {
    let write = |subject: &mut Subject<'_>| {
        subject.validate()?;
        Ok(write_image(subject.image, subject.bytes, folder))
    };
    let mut failures = Vec::new();
    let survey = scan(query, console, write, |out, _, written| {
        match written {
            Ok(path) => writeln!(out, "{}", path.display())?,
            Err(error) if error.is::<gcnkit::container::Error>() => failures.push(error.to_string()),
            Err(error) => return Err(error),
        }
        Ok(())
    })?;
    // The images of one corrupt stream all fail alike.
    failures.dedup();
    failures.into_iter().for_each(|failure| console.error(failure));
    if let Some(why) = survey.why_empty() {
        bail!("{}: {why}", query.name());
    }
    Ok(Status::Fine)
}

fn write_image(image: &Image, bytes: &[u8], folder: &Path) -> Result<PathBuf> {
    image.verify()?;
    let path = folder.join(file_name(image, Format::of(bytes)));
    fs::create_dir_all(folder).with_context(|| format!("can't create {}", folder.display()))?;
    write_file(&path, bytes).with_context(|| format!("can't write {}", path.display()))?;
    Ok(path)
}

/// `INPUT.INDEX.TARGET.EXTENSION`. The index keeps names apart, and nothing from inside the input
/// gets in but letters, digits and signs.
fn file_name(image: &Image, format: Format) -> String {
    let tame = |text: &str, allowed: &str, length| -> String {
        let tame = |c: char| if c.is_ascii_alphanumeric() || allowed.contains(c) { c } else { '_' };
        text.chars().take(length).map(tame).collect()
    };
    let input = image.place.file.file_name().unwrap_or_default().to_string_lossy();
    let input = input.split(['#', '?']).next().unwrap_or_default().trim_start_matches(['.', '-']);
    format!("{}.{}.{}.{}", tame(input, ".+-", 128), image.index, tame(&image.target, "+-", 64), format.extension())
}
