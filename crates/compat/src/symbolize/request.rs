//! One line of input: `[CODE|DATA|FRAME] [FILE] ADDRESS`, or `SYMBOL[+OFFSET]` for the address.

use super::module::{Module, Modules};
use super::settings::{Flavor, Settings, Style};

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

impl<'l> Request<'l> {
    /// Reads a line and loads its file. Also gives what there is to report about either.
    pub fn read(
        line: &'l str,
        settings: &Settings,
        modules: &mut Modules<'_>,
    ) -> (Self, Option<String>) {
        let mut rest = line.trim();
        let invalid = |file, why: Option<String>| {
            let request =
                Self { command: Command::Code, query: Query::Invalid { file }, module: None };
            (request, why.map(|why| format!("'{}': {why}", line.trim())))
        };
        if rest.is_empty() {
            return invalid("", None);
        }
        let first = rest.split_ascii_whitespace().next().filter(|word| word.len() < rest.len());
        let command =
            COMMANDS.iter().find(|(word, _)| first == Some(word)).map(|&(_, command)| command);
        if command.is_some() {
            next_word(&mut rest);
        }
        let mut file = "";
        if settings.object.is_none() {
            rest = rest.strip_prefix("FILE:").unwrap_or(rest);
            file = next_word(&mut rest);
        }
        let word = next_word(&mut rest);
        if word.is_empty() {
            return invalid(
                file,
                Some("expected a file and an address, since --obj is not given".to_owned()),
            );
        }
        let (module, is_new) = modules.get(settings.object.as_deref().unwrap_or(file));
        let Some(query) = query(word, settings.flavor) else {
            return invalid(&module.name, Some(not_an_address(word)));
        };
        let complaint = match (&module.loaded, query) {
            (Err(message), _) if is_new && settings.style != Style::Json => Some(message.clone()),
            (Ok(symbolizer), Query::Symbol { name, .. })
                if is_hexadecimal(name)
                    && symbolizer.symbols_named(name.as_bytes()).next().is_none() =>
            {
                Some(format!("'{name}': {}", not_an_address(name)))
            }
            _ => None,
        };
        (Self { command: command.unwrap_or(Command::Code), query, module: Some(module) }, complaint)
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
