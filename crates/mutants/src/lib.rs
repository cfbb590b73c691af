//! Damaged inputs, and the commands that must survive them.
//!
//! Each kind of input is a row of [`FORMATS`]: sound files from `fixtures/`, the part of them to
//! damage, and the command lines that read them. The fuzzer, the mutation test and the conformance
//! run all work from that table, and differ only in who makes the changes and who runs the commands.
//! [`TARGETS`] hands such inputs straight to the parsers.
//!
//! ```
//! let format = gcnkit_mutants::Format::named("metadata").unwrap();
//! let mutant = format.mutants()?.next().unwrap();
//! assert!(!format.seeds()?.contains(&mutant));
//! # Ok::<(), std::io::Error>(())
//! ```

mod damage;
mod formats;
mod targets;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use damage::Focus;
pub use formats::FORMATS;
pub use targets::{TARGETS, Target};

/// The endings by which commands tell what a file is.
const ENDINGS: [&str; 4] = ["", ".json", ".npy", ".s"];

/// One kind of input.
pub struct Format {
    /// What the fuzzer and the checks call it.
    pub name: &'static str,
    /// Where a change is worth making.
    pub focus: Focus,
    seeds: Seeds,
    /// `{}` is the input's path, `{.s}` a path with that ending, and `{text}` the contents. `{out}`
    /// is a path to write to, and `{fixtures}` the folder.
    commands: &'static [&'static str],
}

/// Sound inputs, under `fixtures/`.
enum Seeds {
    /// Whole files. A name may hold one `*`, and what ends in `.zst` is inflated.
    Files(&'static [&'static str]),
    /// Each cell of one column of a table.
    Cells { file: &'static str, separator: &'static str, column: usize },
    /// The seeds of the format with this name.
    Of(&'static str),
    /// Parts of fixtures that a function cuts out.
    Made(fn() -> io::Result<Vec<Vec<u8>>>),
}

impl Seeds {
    fn read(&self) -> io::Result<Vec<Vec<u8>>> {
        match *self {
            Self::Files(patterns) => {
                let paths = patterns.iter().map(|pattern| matching(pattern));
                let paths = paths.collect::<io::Result<Vec<_>>>()?;
                paths.iter().flatten().map(|path| read(path)).collect()
            }
            Self::Cells { file, separator, column } => {
                let table = fs::read_to_string(fixtures().join(file))?;
                let rows = table.lines().filter(|line| !line.starts_with('#'));
                Ok(rows.filter_map(|row| row.split(separator).nth(column)).map(Vec::from).collect())
            }
            Self::Of(name) => Format::named(name).ok_or(io::ErrorKind::NotFound)?.seeds(),
            Self::Made(make) => make(),
        }
    }
}

fn mutants(seeds: Vec<Vec<u8>>, focus: Focus) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat(()).filter_map(move |()| {
        let seed = &seeds[random.usize(..seeds.len())];
        Some(focus.damage(seed, &mut random)).filter(|mutant| mutant != seed)
    })
}

impl Format {
    /// The row of [`FORMATS`] with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name == name)
    }

    /// The sound inputs.
    pub fn seeds(&self) -> io::Result<Vec<Vec<u8>>> {
        self.seeds.read()
    }

    /// Damaged copies of the seeds, without end, and the same ones in every run.
    pub fn mutants(&self) -> io::Result<impl Iterator<Item = Vec<u8>> + use<>> {
        Ok(mutants(self.seeds()?, self.focus))
    }

    /// Writes `bytes` into the folder `scratch`, and returns the arguments of each command to run.
    pub fn stage(&self, bytes: &[u8], scratch: &Path) -> io::Result<Vec<Vec<OsString>>> {
        stage(self.commands, bytes, scratch)
    }

    /// As [`Self::stage`], for only the command whose `turn` it is and those that read its output.
    pub fn stage_turn(
        &self,
        turn: usize,
        bytes: &[u8],
        scratch: &Path,
    ) -> io::Result<Vec<Vec<OsString>>> {
        let reads_input =
            |line: &str| ["{}", "{.", "{text}"].iter().any(|name| line.contains(name));
        let chains: Vec<_> = self.commands.chunk_by(|_, next| !reads_input(next)).collect();
        stage(chains[turn % chains.len()], bytes, scratch)
    }
}

fn stage(commands: &[&str], bytes: &[u8], scratch: &Path) -> io::Result<Vec<Vec<OsString>>> {
    let mut paths =
        vec![("{out}".to_owned(), scratch.join("output")), ("{fixtures}".into(), fixtures())];
    for ending in ENDINGS {
        let (name, path) = (format!("{{{ending}}}"), scratch.join(format!("input{ending}")));
        if commands.iter().any(|line| line.contains(&name)) {
            fs::write(&path, bytes)?;
            paths.push((name, path));
        }
    }
    let word = |word: &str| match word.split_once("{text}") {
        // No argument can hold a NUL.
        Some((before, after)) => {
            format!("{before}{}{after}", String::from_utf8_lossy(bytes).replace('\0', "")).into()
        }
        None => paths
            .iter()
            .fold(word.to_owned(), |word, (name, path)| word.replace(name, &path.to_string_lossy()))
            .into(),
    };
    Ok(commands.iter().map(|line| line.split(' ').map(word).collect()).collect())
}

/// Whether a command's exit status shows that it read its input, rather than refused it.
pub fn is_answer(arguments: &[OsString], status: u8) -> bool {
    // These have findings, where a drop-in's 1 is an error.
    let finders = ["audit", "check", "lint", "run", "triage"];
    status == 0 || (status == 1 && finders.iter().any(|finder| arguments[0] == *finder))
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures")
}

/// The fixtures that `pattern` names, sorted. Finding none is an error.
fn matching(pattern: &str) -> io::Result<Vec<PathBuf>> {
    let (folder, name) = pattern.rsplit_once('/').unwrap_or(("", pattern));
    let matches = |file: &str| match name.split_once('*') {
        Some((start, end)) => file.starts_with(start) && file.ends_with(end),
        None => file == name,
    };
    let mut paths = Vec::new();
    for entry in fs::read_dir(fixtures().join(folder))? {
        let entry = entry?;
        if matches(&entry.file_name().to_string_lossy()) {
            paths.push(entry.path());
        }
    }
    if paths.is_empty() {
        return Err(io::Error::other(format!("no fixture matches {pattern}")));
    }
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    match path.extension().is_some_and(|extension| extension == "zst") {
        true => zstd::decode_all(fs::File::open(path)?),
        false => fs::read(path),
    }
}
