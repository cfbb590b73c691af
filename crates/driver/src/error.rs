//! What can go wrong in reading a command.

use std::path::PathBuf;

/// An error that names its file, if it has one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A response file can't be read, or is past a limit.
    #[error("the response file {}: {why}", path.display())]
    ResponseFile {
        /// As the command names it.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A compilation database is no JSON, or not of the expected shape.
    #[error("not a compilation database: {0}")]
    Database(#[from] serde_json::Error),
    /// There is no word at all.
    #[error("the command is empty")]
    Empty,
}
