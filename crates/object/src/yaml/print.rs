//! MessagePack to YAML, in one pass over the bytes.

use std::cmp::Ordering;

use gcnkit_output::Text;

use super::token::{DecodeError, Token, Tokens};
use super::{MAX_DEPTH, scalar};

/// Appends the document in `msgpack` as YAML, from `---` to `...`, with map keys sorted.
///
/// Bytes after the first document are ignored. On an error `out` is left as it was.
pub fn print(out: &mut Vec<u8>, msgpack: &[u8]) -> Result<(), DecodeError> {
    Printer { out, tokens: Tokens(msgpack), hex: false, sort: false }.document()
}

/// As [`print()`], with unsigned integers in hexadecimal, as PAL metadata is in assembly.
pub fn print_hex(out: &mut Vec<u8>, msgpack: &[u8]) -> Result<(), DecodeError> {
    Printer { out, tokens: Tokens(msgpack), hex: true, sort: false }.document()
}

/// A short key is padded to this width, so that values line up.
const KEY_WIDTH: usize = 16;

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    tokens: Tokens<'a>,
    hex: bool,
    /// Compilers write keys in order, so sorting is tried only once a key is found out of order.
    sort: bool,
}

impl<'a> Printer<'a> {
    fn document(mut self) -> Result<(), DecodeError> {
        let (start, tokens) = (self.out.len(), self.tokens);
        self.out.reserve(2 * tokens.0.len());
        self.out.extend_from_slice(b"---\n");
        let result = match self.tokens.next() {
            Ok(root) if root.is_scalar() => Err(DecodeError::NotACollection),
            root => root.and_then(|root| self.value(root, 0)),
        };
        let Err(error) = result else {
            self.out.extend_from_slice(b"...\n");
            return Ok(());
        };
        self.out.truncate(start);
        match error {
            DecodeError::BadKey if !self.sort => Self { tokens, sort: true, ..self }.document(),
            error => Err(error),
        }
    }

    /// Writes a value whose first line is already indented, and ends its last line.
    #[inline(always)]
    fn value(&mut self, token: Token<'a>, depth: usize) -> Result<(), DecodeError> {
        match token {
            Token::List(length @ 1..) => return self.list(length, depth),
            Token::Map(length @ 1..) => return self.map(length, depth),
            Token::Text(text) if scalar::is_word(text) => self.out.extend_from_slice(text),
            Token::Unsigned(value) if !self.hex => _ = self.out.decimal(value),
            _ => self.uncommon_value(token),
        }
        self.out.push(b'\n');
        Ok(())
    }

    fn uncommon_value(&mut self, token: Token<'a>) {
        match token {
            Token::Nil => self.out.extend_from_slice(b"!nil ''"),
            Token::Text(text) => {
                if scalar::needs_tag(text) {
                    self.out.extend_from_slice(b"!str ");
                }
                scalar::write_quoted(self.out, text, true);
            }
            _ => self.spell(token),
        }
    }

    /// Writes a token with neither tag nor quotes.
    fn spell(&mut self, token: Token<'a>) {
        match token {
            Token::Unsigned(value @ 1..) if self.hex => self.out.text("0x").hex(value, 0),
            Token::Unsigned(value) => self.out.decimal(value),
            Token::Negative(value) => self.out.decimal(value),
            Token::Bool(value) => self.out.text(if value { "true" } else { "false" }),
            Token::Float(value) => self.out.text(scalar::float_text(value)),
            Token::Text(text) => self.out.text(text),
            Token::List(_) => self.out.text(b"[]"),
            Token::Map(_) => self.out.text(b"{}"),
            Token::Nil => self.out,
        };
    }

    fn list(&mut self, length: u32, depth: usize) -> Result<(), DecodeError> {
        check_depth(depth)?;
        for index in 0..length {
            self.out.spaces(if index == 0 { 0 } else { 2 * depth });
            self.out.extend_from_slice(b"- ");
            let item = self.tokens.next()?;
            self.value(item, depth + 1)?;
        }
        Ok(())
    }

    fn map(&mut self, length: u32, depth: usize) -> Result<(), DecodeError> {
        check_depth(depth)?;
        if self.sort {
            return self.sorted_map(length, depth);
        }
        let mut previous = None;
        for _ in 0..length {
            previous = Some(self.entry(previous, depth)?);
        }
        Ok(())
    }

    fn sorted_map(&mut self, length: u32, depth: usize) -> Result<(), DecodeError> {
        let mut entries = Vec::new();
        for _ in 0..length {
            let start = self.tokens;
            let key = self.tokens.next()?;
            self.tokens.skip_contents(key)?;
            self.tokens.skip_contents(Token::List(1))?;
            entries.push((key, start));
        }
        entries.sort_by(|a, b| a.0.key_order(b.0));
        let (end, mut previous) = (self.tokens, None);
        for (_, start) in entries {
            self.tokens = start;
            previous = Some(self.entry(previous, depth)?);
        }
        self.tokens = end;
        Ok(())
    }

    /// Writes the next entry of a map and returns its key, which must sort after `previous`.
    #[inline(always)]
    fn entry(&mut self, previous: Option<Token>, depth: usize) -> Result<Token<'a>, DecodeError> {
        let key = self.tokens.next()?;
        if !key.is_scalar() || previous.is_some_and(|p| p.key_order(key) != Ordering::Less) {
            return Err(DecodeError::BadKey);
        }
        self.out.spaces(if previous.is_none() { 0 } else { 2 * depth });
        let width = self.key(key);
        self.out.push(b':');
        let value = self.tokens.next()?;
        if matches!(value, Token::List(1..) | Token::Map(1..)) {
            self.out.push(b'\n');
            self.out.spaces(2 * depth + 2);
        } else {
            self.out.spaces(KEY_WIDTH.saturating_sub(width).max(1));
        }
        self.value(value, depth + 1)?;
        Ok(key)
    }

    /// Writes a key and returns its width without quotes.
    #[inline(always)]
    fn key(&mut self, key: Token<'a>) -> usize {
        if let Token::Text(text) = key
            && scalar::is_word(text)
        {
            self.out.extend_from_slice(text);
            return text.len();
        }
        let start = self.out.len();
        self.spell(key);
        let text = self.out.split_off(start);
        scalar::write_quoted(self.out, &text, false);
        text.len()
    }
}

fn check_depth(depth: usize) -> Result<(), DecodeError> {
    if depth < MAX_DEPTH { Ok(()) } else { Err(DecodeError::TooDeep) }
}
