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
    /// Its command. A relative directory is taken to be in `folder`, which holds the database.
    pub fn command(&self, folder: &Path, compiler: Option<Compiler>) -> Result<Command, Error> {
        let directory = folder.join(&self.directory);
        if !self.arguments.is_empty() {
            return Command::parse(&self.arguments, &directory, compiler);
        }
        let is_from_windows =
            self.directory.get(1..2) == Some(":") || self.directory.starts_with(r"\\");
        let quoting = if is_from_windows { Quoting::Windows } else { Quoting::Posix };
        Command::parse(&quoting.split(&self.command), &directory, compiler)
    }
}
