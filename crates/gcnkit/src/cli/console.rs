//! Standard output and error, and the exit status that what was reported there implies.

use std::fmt::Display;
use std::io::{self, BufWriter, LineWriter, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

/// The version of the JSON that `--json` prints.
pub const JSON_VERSION: u32 = 1;

pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Fine = 0,
    /// The command worked, and found what the user feared.
    Finding = 1,
    /// Bad usage or input.
    Trouble = 2,
}

/// A stream that shows control characters as escapes if it is a terminal, so that a name from an
/// input can't move the cursor or retitle the window.
pub struct Stream {
    inner: BufWriter<Box<dyn Write>>,
    pub is_terminal: bool,
    pub has_colour: bool,
    /// The columns of the terminal.
    pub width: Option<usize>,
}

impl Stream {
    fn new<S: anstream::stream::RawStream>(
        stream: S,
        buffered: impl FnOnce(S) -> BufWriter<Box<dyn Write>>,
    ) -> Self {
        let is_terminal = stream.is_terminal();
        let has_colour =
            is_terminal && anstream::AutoStream::choice(&stream) != anstream::ColorChoice::Never;
        let width = is_terminal
            .then(terminal_size::terminal_size)
            .flatten()
            .map(|(width, _)| width.0.into());
        Self { inner: buffered(stream), is_terminal, has_colour, width }
    }

    fn silent() -> Self {
        let inner: Box<dyn Write> = Box::new(io::sink());
        Self { inner: BufWriter::new(inner), is_terminal: false, has_colour: false, width: None }
    }

    /// Writes `text` in `style`, if the stream has colour.
    pub fn styled(&mut self, style: Style, text: impl Display) -> io::Result<()> {
        let style = if self.has_colour { style } else { Style::new() };
        style.write_to(&mut self.inner)?;
        write!(self, "{text}")?;
        style.write_reset_to(&mut self.inner)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_terminal {
            return self.inner.write(bytes);
        }
        let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
        for chunk in bytes.utf8_chunks() {
            for piece in chunk.valid().replace("\r\n", "\n").split_inclusive(is_unsafe) {
                let plain = piece.trim_end_matches(is_unsafe);
                write!(self.inner, "{plain}{}", piece[plain.len()..].escape_default())?;
            }
            write!(self.inner, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

pub struct Console {
    /// Standard output, buffered.
    pub out: Stream,
    /// Standard error, written a line at a time.
    pub err: Stream,
    had_error: bool,
}

impl Console {
    pub fn standard() -> Self {
        Self {
            out: Stream::new(io::stdout(), |out| BufWriter::with_capacity(64 << 10, Box::new(out))),
            err: Stream::new(io::stderr(), |err| {
                BufWriter::with_capacity(0, Box::new(LineWriter::new(err)))
            }),
            had_error: false,
        }
    }

    /// A console that drops all that it is given.
    pub fn silent() -> Self {
        Self { out: Stream::silent(), err: Stream::silent(), had_error: false }
    }

    /// Prints what clap says in place of running a command: the help, the version or a complaint.
    pub fn usage(&mut self, answer: &clap::Error) -> io::Result<Status> {
        let (stream, status) = match answer.use_stderr() {
            true => (&mut self.err, Status::Trouble),
            false => (&mut self.out, Status::Fine),
        };
        match stream.has_colour {
            true => write!(stream.inner, "{}", answer.render().ansi())?,
            false => write!(stream, "{}", answer.render())?,
        }
        self.finish(status)
    }

    /// Reports an error. The command may go on, but its exit status will be 2.
    pub fn error(&mut self, message: impl Display) {
        self.had_error = true;
        self.report(BAD, "error", message);
    }

    /// Tells the user something that is no part of the output.
    pub fn note(&mut self, message: impl Display) {
        self.report(BOLD, "note", message);
    }

    fn report(&mut self, style: Style, kind: &str, message: impl Display) {
        // There is nowhere to report that reporting failed.
        let _ = self.out.flush();
        let _ = write!(self.err, "gcnkit: ");
        let _ = self.err.styled(style, kind);
        let _ = writeln!(self.err, ": {message}");
    }

    /// Prints the fields of `body` as one JSON object, after its version.
    pub fn json(&mut self, body: impl Serialize) -> io::Result<()> {
        #[derive(Serialize)]
        struct Versioned<T> {
            version: u32,
            #[serde(flatten)]
            body: T,
        }
        let object = Versioned { version: JSON_VERSION, body };
        if self.out.is_terminal {
            serde_json::to_writer_pretty(&mut self.out, &object)?;
        } else {
            serde_json::to_writer(&mut self.out, &object)?;
        }
        writeln!(self.out)
    }

    /// Flushes the output, and returns `status` unless an error was reported.
    pub fn finish(&mut self, status: Status) -> io::Result<Status> {
        self.out.flush()?;
        Ok(if self.had_error { Status::Trouble } else { status })
    }
}

/// Prints `{"version": 1, "KEY": [ … ]}` an element a line, without holding the list.
pub struct JsonList {
    key: &'static str,
    is_open: bool,
}

impl JsonList {
    pub fn new(key: &'static str) -> Self {
        Self { key, is_open: false }
    }

    /// Elements as text for [`JsonList::write`]. Any thread can make it.
    pub fn encode<T: Serialize>(elements: &[T]) -> Vec<u8> {
        let mut text = Vec::new();
        for element in elements {
            text.extend_from_slice(b",\n");
            // Plain data always serialises, and a vector takes any write.
            let _ = serde_json::to_writer(&mut text, element);
        }
        text
    }

    pub fn write(&mut self, out: &mut Stream, encoded: &[u8]) -> io::Result<()> {
        match encoded.split_first() {
            Some((_comma, rest)) if !self.is_open => {
                self.open(out).and_then(|()| out.write_all(rest))
            }
            _ => out.write_all(encoded),
        }
    }

    pub fn finish(mut self, out: &mut Stream) -> io::Result<()> {
        if self.is_open {
            writeln!(out)?
        } else {
            self.open(out)?
        }
        writeln!(out, "]}}")
    }

    fn open(&mut self, out: &mut Stream) -> io::Result<()> {
        self.is_open = true;
        write!(out, r#"{{"version":{JSON_VERSION},"{}":["#, self.key)
    }
}
