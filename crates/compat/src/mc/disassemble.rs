//! `mc --disassemble`: bytes written as numbers, to instructions.
//!
//! Bytes run on from line to line. Those within `[` and `]` are a block that is read by itself and
//! must be valid throughout.

use std::io;

use gcnkit_output::Text;

use super::Settings;
use crate::Streams;
use crate::tool::{Status, Stop};

const FLUSH_SIZE: usize = 1 << 16;
/// Of a longer line, a message shows only the part around its place.
const CONTEXT: usize = 200;

pub(super) fn run(
    settings: &Settings,
    input: &[u8],
    name: &str,
    streams: &mut Streams<'_>,
) -> Result<Status, Stop> {
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let source = Source { name, input, counted: 0, line: 1, line_start: 0 };
    let out = settings.preamble.clone();
    let mut reader =
        Reader { settings, source, streams, out, bytes: vec![], places: vec![], failed: false };
    reader.read()?;
    reader.streams.out.write_all(&reader.out)?;
    Ok(Status::from_success(!reader.failed))
}

/// The input, and the line that its last message was about.
struct Source<'a> {
    name: &'a str,
    input: &'a [u8],
    counted: usize,
    line: usize,
    line_start: usize,
}

impl Source<'_> {
    /// Messages come in the order of their places, so each line is counted once.
    fn message(&mut self, place: usize, text: &str) -> Vec<u8> {
        for newline in memchr::memchr_iter(b'\n', &self.input[self.counted..place]) {
            (self.line, self.line_start) = (self.line + 1, self.counted + newline + 1);
        }
        self.counted = place;
        let start = self.line_start.max(place.saturating_sub(CONTEXT));
        let shown = &self.input[start..self.input.len().min(place + CONTEXT)];
        let shown = shown.split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
        let column = place - self.line_start + 1;
        let mut message = Vec::new();
        message.format(format_args!("{}:{}:{column}: {text}\n", self.name, self.line));
        message.text(shown).text("\n").spaces(place - start).text("^\n");
        message
    }
}

struct Reader<'a, 's> {
    settings: &'a Settings,
    source: Source<'a>,
    streams: &'a mut Streams<'s>,
    out: Vec<u8>,
    /// The bytes since the last bracket, and where each was written.
    bytes: Vec<u8>,
    places: Vec<usize>,
    failed: bool,
}

impl Reader<'_, '_> {
    fn read(&mut self) -> io::Result<()> {
        let (input, mut at, mut in_block) = (self.source.input, 0, false);
        let end_of_line = |at| memchr::memchr(b'\n', &input[at..]).map_or(input.len(), |n| at + n);
        while let Some(&next) = input.get(at) {
            at = match next {
                b' ' | b'\t' | b'\r' | b'\n' | b',' => at + 1,
                b'#' => end_of_line(at),
                b'[' | b']' => {
                    self.print_bytes(in_block)?;
                    if std::mem::replace(&mut in_block, next == b'[') == (next == b'[') {
                        self.error(at, "error: brackets must come in pairs, and don't nest")?;
                    }
                    at + 1
                }
                _ => match byte(&input[at..], self.settings.hex) {
                    Some((byte, length)) => {
                        self.bytes.push(byte);
                        self.places.push(at);
                        at + length
                    }
                    None => {
                        self.error(at, "error: invalid input token")?;
                        (self.bytes, self.places) = (Vec::new(), Vec::new());
                        end_of_line(at)
                    }
                },
            };
        }
        self.print_bytes(in_block)?;
        if in_block { self.error(at, "error: unclosed atomic block") } else { Ok(()) }
    }

    fn error(&mut self, place: usize, text: &str) -> io::Result<()> {
        self.failed = true;
        self.streams.err.write_all(&self.source.message(place, text))
    }

    fn print_bytes(&mut self, in_block: bool) -> io::Result<()> {
        for (offset, decoded) in self.settings.isa.instructions(&self.bytes) {
            let Ok(instruction) = decoded else {
                let text = "warning: invalid instruction encoding";
                self.streams.err.write_all(&self.source.message(self.places[offset], text))?;
                self.failed |= in_block;
                if in_block { break } else { continue }
            };
            if instruction.is_doubtful() {
                let text = "warning: potentially undefined instruction encoding";
                self.streams.err.write_all(&self.source.message(self.places[offset], text))?;
            }
            let start = self.out.text("\t").len();
            instruction.print(&mut self.out);
            if self.settings.show_encoding {
                let gap = self.settings.comment_column.saturating_sub(self.out.len() - start);
                self.out.spaces(gap.max(1)).text("; encoding: ");
                for (index, &byte) in instruction.canonical().bytes().iter().enumerate() {
                    self.out.text(if index == 0 { b"[0x" } else { b",0x" }).hex(byte.into(), 2);
                }
                self.out.push(b']');
            }
            self.out.push(b'\n');
            if self.out.len() >= FLUSH_SIZE {
                self.streams.out.write_all(&self.out)?;
                self.out.clear();
            }
        }
        self.bytes.clear();
        self.places.clear();
        Ok(())
    }
}

/// The byte that `text` starts with, and the length of its token.
fn byte(text: &[u8], is_hex: bool) -> Option<(u8, usize)> {
    let token = match is_hex {
        true => text.get(..2)?,
        false => text.split(|byte| b" \t\r\n,#[]".contains(byte)).next()?,
    };
    let (radix, digits) = match token {
        _ if is_hex => (16, token),
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', ..] => (8, token),
        _ => (10, token),
    };
    let add = |value: u8, &digit: &u8| {
        value.checked_mul(radix)?.checked_add(char::from(digit).to_digit(radix.into())? as u8)
    };
    Some((digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())?, token.len()))
}
