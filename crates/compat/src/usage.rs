//! A drop-in's options as data, for its help, its manual page and shell completion.

use std::fmt::{self, Display, Formatter};

/// What a drop-in's `--help` lists, and prints as.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// The shape of a command line, such as `gcnkit readelf [OPTIONS] FILE…`.
    pub synopsis: String,
    /// The options.
    pub flags: Vec<Flag>,
}

/// One option. It prints as its spellings, such as `-x, --hex-dump SECTION`.
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// Its spellings, separated by spaces.
    pub(crate) names: &'static str,
    /// Whether a value goes with it.
    pub takes: Takes,
    /// What it does.
    pub help: &'static str,
}

/// Whether an option has a value, and what the help calls that.
#[derive(Clone, Copy, Debug)]
pub enum Takes {
    /// `--name`.
    Nothing,
    /// `--name=VALUE`, `--name VALUE`, `-nVALUE` or `-n VALUE`.
    Value(&'static str),
    /// `--name` or `--name=VALUE`.
    OptionalValue(&'static str),
}

impl Flag {
    /// Its spellings without dashes. One letter is a short option.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }
}

impl Display for Flag {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let dashed = |name: &str| format!("{}{name}", if name.len() == 1 { "-" } else { "--" });
        let names = self.names().map(dashed).collect::<Vec<_>>().join(", ");
        match self.takes {
            Takes::Nothing => write!(out, "{names}"),
            Takes::Value(value) => write!(out, "{names} {value}"),
            Takes::OptionalValue(value) => write!(out, "{names}[={value}]"),
        }
    }
}

impl Display for Usage {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        const COLUMN: usize = 34;
        writeln!(out, "Usage: {}\n\nOptions:", self.synopsis)?;
        for flag in &self.flags {
            let spellings = flag.to_string();
            write!(out, "  {spellings:COLUMN$}")?;
            if spellings.len() > COLUMN {
                write!(out, "\n  {:COLUMN$}", "")?;
            }
            writeln!(out, "  {}", flag.help)?;
        }
        Ok(())
    }
}
