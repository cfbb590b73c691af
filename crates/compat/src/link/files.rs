//! Finds and opens the inputs, and assembles those that are source.

use std::io;
use std::path::{Path, PathBuf};

use gcnkit_container::Bytes;
use gcnkit_link::Input;
use gcnkit_output::ordered;

use super::settings::{Mode, Named, Settings};
use crate::tool::{Stop, Streams};

const SOURCE_EXTENSIONS: [&str; 3] = ["s", "asm", "amdgcn"];

/// How many files a thread opens at a time.
const FILES_PER_JOB: usize = 32;

pub(super) struct File {
    name: String,
    bytes: Bytes,
    mode: Mode,
}

impl File {
    pub fn as_input(&self) -> Input<'_> {
        let Mode { whole_archive, lazy, as_needed, .. } = self.mode;
        Input { name: self.name.clone(), data: &self.bytes, whole_archive, lazy, as_needed }
    }
}

/// Every input, or `None` once all that is wrong with them has been reported.
pub(super) fn read(
    settings: &Settings,
    streams: &mut Streams<'_>,
) -> Result<Option<Vec<File>>, Stop> {
    let output_size = settings.output.metadata().ok().map(|metadata| metadata.len());
    let open_all = |(): &mut (), inputs: &[(Named, Mode)]| -> Vec<_> {
        inputs.iter().map(|(named, mode)| open(named, *mode, settings, output_size)).collect()
    };
    let (mut files, mut failed) = (Vec::new(), false);
    ordered::map(
        settings.inputs.chunks(FILES_PER_JOB),
        || (),
        open_all,
        |opened| {
            for file in opened {
                match file {
                    Ok(file) if is_source(&file) => match assemble(file, settings, streams)? {
                        Some(object) => files.push(object),
                        None => failed = true,
                    },
                    Ok(file) => files.push(file),
                    Err(message) => failed = streams.error(message).map(|()| true)?,
                }
            }
            Ok::<(), Stop>(())
        },
    )?;
    Ok((!failed).then_some(files))
}

fn open(
    named: &Named,
    mode: Mode,
    settings: &Settings,
    output_size: Option<u64>,
) -> Result<File, String> {
    let path = match named {
        Named::Path(path) => path.clone(),
        Named::Library(name) => find_library(name, mode, settings)
            .ok_or_else(|| format!("unable to find library -l{name}"))?,
    };
    let name = path.display().to_string();
    let bytes = std::fs::File::open(&path)
        .and_then(Bytes::of_file)
        .map_err(|error| format!("cannot open {name}: {error}"))?;
    if output_size == Some(bytes.len() as u64) && gcnkit_asm::is_same_file(&path, &settings.output)
    {
        return Err(format!("{name} is both an input and the output"));
    }
    let file = File { name, bytes, mode };
    if is_text(&file.bytes) && !is_source(&file) {
        return Err(format!(
            "{} is text: linker scripts are not supported, and assembly source must be named *.s",
            file.name
        ));
    }
    Ok(file)
}

fn find_library(name: &str, mode: Mode, settings: &Settings) -> Option<PathBuf> {
    let names = match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None if mode.archives_only => vec![format!("lib{name}.a")],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    let mut candidates = settings
        .library_folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| folder.join(name)));
    candidates.find(|path| path.is_file())
}

fn is_text(bytes: &[u8]) -> bool {
    !bytes.is_empty()
        && !bytes.starts_with(b"!<")
        && !bytes.iter().take(64).any(|&byte| byte == 0 || byte == 0xde)
}

fn is_source(file: &File) -> bool {
    let extension = Path::new(&file.name).extension().unwrap_or_default();
    SOURCE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        && !file.bytes.starts_with(&object::elf::ELFMAG)
}

/// The object made of a source, or `None` if it has errors. Diagnostics are printed either way.
fn assemble(
    source: File,
    settings: &Settings,
    streams: &mut Streams<'_>,
) -> io::Result<Option<File>> {
    let outcome = gcnkit_asm::assemble(&source.name, &source.bytes, &settings.assembler);
    // Standard output may be the code object.
    streams.err.write_all(&outcome.printed)?;
    for diagnostic in &outcome.diagnostics {
        writeln!(streams.err, "{}", diagnostic.to_string().trim_end())?;
    }
    Ok(outcome.output.map(|object| File { bytes: object.into(), ..source }))
}
