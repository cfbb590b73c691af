//! `gcnkit edit`: rewrites device code inside its container.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ArgGroup;
use gcnkit::container::{Input, Uri};
use gcnkit::edit::{Action, DEFAULT_LEVEL, Edit, Edited, Gpu};
use serde_json::json;

use crate::cli::console::{Console, Status};
use crate::cli::progress::Progress;
use crate::cli::select::ImageFlags;

/// Drop, replace, compress or strip the device code inside a library
///
/// The input is never changed. The result is read back and checked before it takes its name.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
pub struct Args {
    /// A code object, a bundle, an offload binary, or an ELF object, library or program
    file: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Keep only the images that this target ID or product would load; may be repeated
    #[arg(long, value_name = "TARGET", value_delimiter = ',', group = "change")]
    keep_gpu: Vec<Gpu>,
    /// Swap the image that `ls` numbers INDEX for the code object in FILE
    #[arg(long, value_name = "INDEX=FILE", value_parser = numbered, group = "change")]
    replace: Vec<(usize, PathBuf)>,
    /// Compress the bundles with zstd, at level 1 to 22 [default: 3]
    #[arg(long, value_name = "LEVEL", require_equals = true, group = "change")]
    compress: Option<Option<i32>>,
    /// Remove the debug sections of the device code
    #[arg(long, group = "change")]
    strip_debug: bool,
    /// Write unwind rules derived from the code to .debug_frame
    #[arg(long, group = "change")]
    add_cfi: bool,
    /// Add FILE as the section .AMDGPU.comment.NAME, which is never loaded
    #[arg(long, value_name = "NAME=FILE", value_parser = named, group = "change")]
    comment: Vec<(String, PathBuf)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Where --strip-debug, --add-cfi and --comment apply")]
    images: ImageFlags,
}

fn named(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) =
        text.split_once('=').filter(|(_, file)| !file.is_empty()).ok_or("=FILE is missing")?;
    Ok((name.to_owned(), file.into()))
}

fn numbered(text: &str) -> Result<(usize, PathBuf), &'static str> {
    let (index, file) = named(text)?;
    Ok((index.trim().parse().map_err(|_| "INDEX must be a number, as `ls` shows it")?, file))
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let output = &args.output;
    ensure!(output != Path::new("-"), "the result is read back, so -o must name a file");
    let existing = output.canonicalize().ok();
    let open = |name: &Path| {
        ensure!(
            existing.is_none() || path_of(name).canonicalize().ok() != existing,
            "{}: an input is never changed; write to another file, and rename that",
            name.display()
        );
        Ok(Input::open(name)?)
    };
    let input = open(&args.file)?;
    let replacements = args.replace.iter().map(|(index, file)| Ok((*index, open(file)?)));
    let comments =
        args.comment.iter().map(|(name, file)| Ok((name.clone(), open(file)?.bytes().clone())));
    let edit = Edit {
        keep: args.keep_gpu,
        replacements: replacements.collect::<Result<_>>()?,
        compress: args.compress.map(|level| level.unwrap_or(DEFAULT_LEVEL)),
        strip_debug: args.strip_debug,
        add_cfi: args.add_cfi,
        comments: comments.collect::<Result<_>>()?,
        selection: args.images.selection(),
    };
    ensure!(
        edit.selection.is_everything() || edit.changes_sections(),
        "--gpu and --image only say where --strip-debug, --add-cfi and --comment apply; \
         --keep-gpu drops images"
    );
    let progress = Progress::new(std::slice::from_ref(&args.file), console.err.is_terminal);
    let edited = edit.apply(&input)?;
    edited.save(output, mode_of(&path_of(&args.file)))?;
    drop(progress);
    edited.notes.iter().for_each(|note| console.note(note));
    report(&edited, &input, output, args.json, console)?;
    Ok(Status::Fine)
}

/// The file that a name or a URI stands for.
fn path_of(name: &Path) -> PathBuf {
    let uri = name.to_str().and_then(|name| Uri::parse(name).ok()?);
    uri.map_or_else(|| name.to_owned(), |uri| uri.path)
}

/// The permissions that `cp` would give a copy.
fn mode_of(path: &Path) -> u32 {
    match fs::metadata(path) {
        #[cfg(unix)]
        Ok(file) if file.is_file() => std::os::unix::fs::MetadataExt::mode(&file) & 0o777,
        _ => 0o666,
    }
}

fn report(
    edited: &Edited,
    input: &Input,
    output: &Path,
    as_json: bool,
    console: &mut Console,
) -> std::io::Result<()> {
    let (before, after) = (input.bytes().len() as u64, edited.size());
    if as_json {
        let images = edited.images.iter().map(|image| {
            let action = image.action.name();
            json!({"index": image.index, "target": image.target, "action": action, "size": image.size})
        });
        return console.json(json!({
            "output": output.to_string_lossy(),
            "input_size": before,
            "size": after,
            "images": images.collect::<Vec<_>>(),
            "notes": edited.notes,
        }));
    }
    let tally = |action: Action| {
        let count = edited.images.iter().filter(|image| image.action == action).count();
        (count > 0).then(|| format!("{count} {}", action.name()))
    };
    let actions = [Action::Replaced, Action::Changed, Action::Kept, Action::Dropped];
    let tallies: Vec<_> = actions.into_iter().filter_map(tally).collect();
    let (output, tallies) = (output.display(), tallies.join(", "));
    writeln!(console.out, "{output}: {after} bytes, from {before}; images: {tallies}")
}
