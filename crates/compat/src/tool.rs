//! What every drop-in has in common: its streams, its names, and how it fails.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufRead, Write};

use crate::Usage;

/// Where a drop-in reads and writes.
pub struct Streams<'a> {
    /// Standard input.
    pub stdin: &'a mut dyn BufRead,
    /// Standard output. It may be buffered, so a tool that answers line by line flushes it.
    pub out: &'a mut dyn Write,
    /// Standard error.
    pub err: &'a mut dyn Write,
}

impl Streams<'_> {
    /// Reports an error, after the output so far, and lets the run go on.
    pub(crate) fn error(&mut self, message: impl Display) -> io::Result<()> {
        self.report("error", &message)
    }

    /// Reports a warning, after the output so far.
    pub(crate) fn warning(&mut self, message: impl Display) -> io::Result<()> {
        self.report("warning", &message)
    }

    fn report(&mut self, kind: &str, message: &dyn Display) -> io::Result<()> {
        self.out.flush()?;
        writeln!(self.err, "gcnkit: {kind}: {message}")
    }
}

/// How a run that got to its end went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Success = 0,
    /// Errors were reported on the way.
    Failure = 1,
}

impl Status {
    pub fn from_success(success: bool) -> Self {
        if success { Self::Success } else { Self::Failure }
    }
}

/// Why a run stops early.
#[derive(Debug)]
pub(crate) enum Stop {
    /// A stream failed.
    Io(io::Error),
    /// Bad usage or input. It is reported, and the exit status is 1.
    Fatal(String),
    /// `--version`. The text is printed, and the exit status is 0.
    Version,
    /// `--help`, likewise.
    Help(Usage),
}

impl Stop {
    pub fn fatal(message: impl Display) -> Self {
        Self::Fatal(message.to_string())
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<gcnkit_container::Error> for Stop {
    fn from(error: gcnkit_container::Error) -> Self {
        Self::fatal(error)
    }
}

/// A drop-in for one of LLVM's tools.
pub struct Tool {
    /// The gcnkit command.
    pub name: &'static str,
    /// The names of links that select it, such as `llvm-readelf`.
    pub links: &'static [&'static str],
    /// One line for the list of commands.
    pub about: &'static str,
    pub(crate) main: fn(&[OsString], &mut Streams<'_>) -> Result<Status, Stop>,
}

impl Tool {
    /// The drop-in that `gcnkit NAME` runs.
    pub fn by_name(name: &str) -> Option<&'static Self> {
        crate::tools().find(|tool| tool.name == name)
    }

    /// The drop-in that a link with this file name runs. A version or `.exe` may follow the name.
    pub fn by_link(file_name: &str) -> Option<&'static Self> {
        let name = file_name
            .trim_end_matches(".exe")
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        crate::tools().find(|tool| tool.links.contains(&name))
    }

    /// What its `--help` lists.
    pub fn usage(&self) -> Usage {
        let mut streams =
            Streams { stdin: &mut io::empty(), out: &mut io::sink(), err: &mut io::sink() };
        match (self.main)(&["--help".into()], &mut streams) {
            Err(Stop::Help(usage)) => usage,
            _ => Usage::default(),
        }
    }

    /// Runs it and returns its exit status. Only a failure of `streams` is an error.
    pub fn run(&self, arguments: &[OsString], streams: &mut Streams<'_>) -> io::Result<u8> {
        let status = match (self.main)(arguments, streams) {
            Ok(status) => status,
            Err(Stop::Io(error)) => return Err(error),
            Err(Stop::Fatal(message)) => streams.error(message).map(|()| Status::Failure)?,
            Err(Stop::Help(usage)) => write!(streams.out, "{usage}").map(|()| Status::Success)?,
            Err(Stop::Version) => {
                let version = env!("CARGO_PKG_VERSION");
                writeln!(streams.out, "gcnkit {version}, for LLVM 22").map(|()| Status::Success)?
            }
        };
        streams.out.flush()?;
        Ok(status as u8)
    }
}
