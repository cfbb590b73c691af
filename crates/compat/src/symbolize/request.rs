//! One line of input: `[CODE|DATA|FRAME] [FILE] ADDRESS`, or `SYMBOL[+OFFSET]` for the address.

use std::io;

use super::module::{Device, Module, Modules};
use super::settings::{Flavor, Settings, Style};
use crate::tool::Streams;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Code,
    Data,
    Frame,
}

const COMMANDS: [(&str, Command); 3] =
    [("CODE", Command::Code), ("DATA", Command::Data), ("FRAME", Command::Frame)];

/// A number padded with zeros to this many digits is hexadecimal, as disassemblers print it.
const PADDED_DIGITS: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Query<'l> {
    Address(u64),
    Symbol {
        name: &'l str,
        offset: u64,
    },
    /// The line makes no sense, but must get an answer, or a client would wait for it.
    Invalid {
        file: &'l str,
    },
}

pub(super) struct Request<'l> {
    pub command: Command,
    pub query: Query<'l>,
    pub module: Option<&'static Module>,
}

/// Turns lines into requests, loading the files that they name.
pub(super) struct Reader<'s> {
    settings: &'s Settings,
    pub modules: Modules<'s>,
    /// Whether the list has had a number that can only be hexadecimal with no `0x`.
    had_bare_hexadecimal: bool,
    /// Whether it has had one that was read as decimal.
    had_decimal: bool,
    warned: bool,
}

impl<'s> Reader<'s> {
    pub fn new(settings: &'s Settings) -> Self {
        let modules = Modules::new(settings);
        Self { settings, modules, had_bare_hexadecimal: false, had_decimal: false, warned: false }
    }

    /// Reads the lines, and reports what is wrong with them or their files.
    pub fn read_all<'l>(
        &mut self,
        lines: impl IntoIterator<Item = &'l str>,
        streams: &mut Streams<'_>,
    ) -> io::Result<Vec<Request<'l>>> {
        let answers_blanks = self.settings.flavor != Flavor::Native;
        let lines =
            lines.into_iter().map(str::trim).filter(|line| answers_blanks || !line.is_empty());
        lines.map(|line| self.read(line, streams)).collect()
    }

    fn read<'l>(&mut self, line: &'l str, streams: &mut Streams<'_>) -> io::Result<Request<'l>> {
        let invalid =
            |file| Request { command: Command::Code, query: Query::Invalid { file }, module: None };
        let mut rest = line;
        let first = rest.split_ascii_whitespace().next().filter(|word| word.len() < rest.len());
        let command =
            COMMANDS.iter().find(|(word, _)| first == Some(word)).map(|&(_, command)| command);
        if command.is_some() {
            next_word(&mut rest);
        }
        let mut file = "";
        if self.settings.object.is_none() {
            rest = rest.strip_prefix("FILE:").unwrap_or(rest);
            file = next_word(&mut rest);
        }
        let word = next_word(&mut rest);
        if word.is_empty() {
            if !line.is_empty() {
                streams.error(format_args!(
                    "'{line}': expected --obj FILE, or a file and an address"
                ))?;
            }
            return Ok(invalid(file));
        }
        let (module, is_new) = self.modules.get(self.settings.object.as_deref().unwrap_or(file));
        if let (Err(message), true) = (&module.loaded, is_new && self.settings.style != Style::Json)
        {
            streams.error(message)?;
        }
        let query = match &module.loaded {
            Ok(_) if self.settings.flavor == Flavor::Native && is_hexadecimal(word) => {
                self.bare_number(word, module, streams)?
            }
            _ => query(word, self.settings.flavor),
        };
        let Some(query) = query else {
            streams.error(format_args!("'{line}': {}", not_an_address(word)))?;
            return Ok(invalid(&module.name));
        };
        if let (Device::Unusable(why), Query::Address(address), false) =
            (&module.device, query, self.warned)
            && !module.has_symbol_at(address.wrapping_sub(self.settings.bias))
        {
            self.warned = true;
            streams.warning(format_args!(
                "{word} isn't in the host code. If it is a GPU address: {why}"
            ))?;
        }
        Ok(Request { command: command.unwrap_or(Command::Code), query, module: Some(module) })
    }

    /// Reads a word of hexadecimal digits. Digits alone are decimal, as in LLVM, until the list
    /// shows that it leaves out `0x`.
    fn bare_number<'l>(
        &mut self,
        word: &'l str,
        module: &Module,
        streams: &mut Streams<'_>,
    ) -> io::Result<Option<Query<'l>>> {
        let Ok(hexadecimal) = u64::from_str_radix(word, 16) else {
            return Ok(query(word, Flavor::Native));
        };
        let is_in_symbol = |address: u64| {
            let value = address.wrapping_sub(self.settings.bias);
            module.at(value).is_some_and(|code| code.symbol(code.code_address(value)).is_some())
        };
        let (address, doubt) = match query(word, Flavor::Native) {
            symbol @ Some(Query::Symbol { .. })
                if module
                    .symbolizers()
                    .any(|code| code.symbols_named(word.as_bytes()).count() > 0) =>
            {
                return Ok(symbol);
            }
            Some(Query::Address(address))
                if address != hexadecimal && !self.had_bare_hexadecimal =>
            {
                self.had_decimal = true;
                let doubtful = !self.warned && !is_in_symbol(address) && is_in_symbol(hexadecimal);
                (address, doubtful.then(|| format!("{word} was read as {address:#x}, where nothing is; did you mean 0x{word}?")))
            }
            _ => {
                self.had_bare_hexadecimal |=
                    word.len() > 1 && word.contains(|digit: char| digit.is_ascii_digit());
                let doubtful = !self.warned && self.had_bare_hexadecimal && self.had_decimal;
                (hexadecimal, doubtful.then(|| format!("{word} and the numbers after it are read as hexadecimal, but earlier ones were read as decimal; write 0x before each")))
            }
        };
        if let Some(doubt) = doubt {
            self.warned = true;
            streams.warning(doubt)?;
        }
        Ok(Some(Query::Address(address)))
    }
}

fn not_an_address(word: &str) -> String {
    let hint = if is_hexadecimal(word) {
        format!("; if it is hexadecimal, write 0x{word}")
    } else {
        String::new()
    };
    format!("expected a 64-bit number or a symbol as the address{hint}")
}

fn is_hexadecimal(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Takes a word, which may be in quotes, off the front of `rest`.
fn next_word<'l>(rest: &mut &'l str) -> &'l str {
    let quoted =
        ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
    let (word, after) = quoted.or_else(|| rest.split_once([' ', '\t'])).unwrap_or((rest, ""));
    *rest = after.trim_start();
    word
}

fn query(word: &str, flavor: Flavor) -> Option<Query<'_>> {
    let is_padded = word.len() >= PADDED_DIGITS && word.starts_with('0') && is_hexadecimal(word);
    let bare_hexadecimal = (is_padded || flavor == Flavor::Addr2line && is_hexadecimal(word))
        .then(|| u64::from_str_radix(word, 16));
    if let Some(address) = bare_hexadecimal.map_or_else(|| literal(word), Result::ok) {
        return Some(Query::Address(address));
    }
    if word.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let with_offset =
        word.rsplit_once('+').and_then(|(name, offset)| Some((name, literal(offset)?)));
    let (name, offset) = with_offset.filter(|(name, _)| !name.is_empty()).unwrap_or((word, 0));
    Some(Query::Symbol { name, offset })
}

/// A number as C writes it.
fn literal(word: &str) -> Option<u64> {
    let (radix, prefix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', b'o', ..] => (8, 2),
        [b'0', _, ..] => (8, 1),
        _ => (10, 0),
    };
    u64::from_str_radix(Some(&word[prefix..]).filter(|digits| !digits.starts_with('+'))?, radix)
        .ok()
}
