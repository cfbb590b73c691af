//! `compile_commands.json`, as CMake, Meson, Ninja and Bear write it.

use std::path::Path;

use serde::Deserialize;

use crate::words::Quoting;
use crate::{Command, Compiler, Error};

/// One compilation.
#[derive(Clone, Debug, Deserialize)]
pub struct Entry {
    /// The source file.
    pub file: String,
    /// The folder that the command runs in.
    pub directory: String,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    command: String,
}

/// The entries of a database.
pub fn parse(bytes: &[u8]) -> Result<Vec<Entry>, Error> {
    Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)?)
}

impl Entry {
    /// Its command, with what `gcnkit cc` adds if that launches it. A relative directory is taken to be in `folder`, which holds the database.
    pub fn command(&self, folder: &Path, compiler: Option<Compiler>) -> Result<Command, Error> {
        let directory = folder.join(&self.directory);
        let is_from_windows =
            self.directory.get(1..2) == Some(":") || self.directory.starts_with(r"\\");
        let quoting = if is_from_windows { Quoting::Windows } else { Quoting::Posix };
        let mut words = if self.arguments.is_empty() {
            quoting.split(&self.command)
        } else {
            self.arguments.clone()
        };
        let Some(length) = launcher_length(&words) else {
            return Command::parse(&words, &directory, compiler);
        };
        let launcher: Vec<_> = words.drain(..length).collect();
        let named = launcher
            .iter()
            .skip(2)
            .find_map(|word| word.trim_start_matches("--compiler=").parse().ok());
        let given = Command::parse(&words, &directory, compiler.or(named))?;
        words.splice(given.insertion..given.insertion, given.plan().added);
        Command::parse(&words, &directory, compiler.or(named))
    }
}

/// How many words come before the compiler, if the command is run by `gcnkit cc`.
fn launcher_length(words: &[String]) -> Option<usize> {
    let [program, command, rest @ ..] = words else { return None };
    let name = program.rsplit(['/', '\\']).next()?.trim_end_matches(".exe");
    let has_options = rest.first()?.starts_with('-');
    let options = if has_options { rest.iter().position(|word| word == "--")? + 1 } else { 0 };
    (name == "gcnkit" && command == "cc").then_some(2 + options)
}
