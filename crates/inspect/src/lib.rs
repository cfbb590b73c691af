//! Answers about whole GPU binaries, as data.

mod filter;

pub use filter::{KernelFilter, Match};
