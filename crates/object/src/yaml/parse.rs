//! YAML text to a value tree, typed as LLVM's assembler types it.

use rmpv::Value;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::encode::key_token;
use super::token::Token;
use super::{MAX_DEPTH, scalar};

/// A fault in YAML text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the metadata: {message}")]
pub struct ParseError {
    /// The line within the text, from 1.
    pub line: usize,
    /// The column, in characters from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
}

impl ParseError {
    fn at(place: Marker, message: impl Into<String>) -> Self {
        Self { line: place.line(), column: place.col() + 1, message: message.into() }
    }
}

/// Parses the first document of `text`.
///
/// As in LLVM, quotes don't make a scalar a string: `'12'` is a number, and `!str 12` a string.
/// A missing value is an empty list, and a tab may indent. Aliases are refused.
pub fn parse(text: &str) -> Result<Value, ParseError> {
    let text = reindent(text);
    let mut builder = Builder(Parser::new_from_str(&text));
    loop {
        match builder.next()? {
            (Event::StreamStart | Event::DocumentStart(_), _) => {}
            (Event::StreamEnd, _) => return Ok(Value::Array(Vec::new())),
            (event, place) => return builder.value(event, place, 0),
        }
    }
}

/// Indents `text` as YAML requires. LLVM asks for less: it counts a tab as one column, and lets
/// the lines inside `[…]` and `{…}` start anywhere.
fn reindent(text: &str) -> String {
    const MAX_INDENT: usize = 256;
    let mut result = String::with_capacity(text.len());
    let mut open_brackets = Vec::new();
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches([' ', '\t']);
        let least = open_brackets.first().map_or(0, |column| MAX_INDENT.min(column + 1));
        let indent = least.max(line.len() - content.len());
        result.extend(std::iter::repeat_n(' ', indent));
        result.push_str(content);
        track_brackets(content, indent, &mut open_brackets);
    }
    result
}

/// Keeps in `open` the column of each bracket that starts a collection and isn't closed yet.
fn track_brackets(line: &str, indent: usize, open: &mut Vec<usize>) {
    let (mut quote, mut previous) = (None, b' ');
    for (column, byte) in (indent..).zip(line.bytes()) {
        let starts_value = matches!(previous, b' ' | b'\t' | b'[' | b'{' | b',');
        match byte {
            _ if quote.is_some() => quote = quote.filter(|&quote| quote != byte),
            b'\'' | b'"' if starts_value => quote = Some(byte),
            b'[' | b'{' if starts_value => open.push(column),
            b']' | b'}' => _ = open.pop(),
            b'#' if starts_value => return,
            _ => {}
        }
        previous = byte;
    }
}

struct Builder<'a>(Parser<'a, StrInput<'a>>);

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Marker), ParseError> {
        match self.0.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start)),
            Some(Err(error)) => Err(ParseError::at(*error.marker(), error.info())),
            None => Ok((Event::StreamEnd, Marker::new(0, 1, 0))),
        }
    }

    fn value(
        &mut self,
        event: Event<'a>,
        place: Marker,
        depth: usize,
    ) -> Result<Value, ParseError> {
        if depth > MAX_DEPTH {
            return Err(ParseError::at(place, format!("nested more than {MAX_DEPTH} deep")));
        }
        match event {
            Event::Scalar(text, ScalarStyle::Plain, _, None) if text.is_empty() => {
                Ok(Value::Array(Vec::new()))
            }
            Event::Scalar(text, _, _, tag) => {
                typed(&text, tag.as_deref()).map_err(|message| ParseError::at(place, message))
            }
            Event::SequenceStart(..) => self.list(depth + 1),
            Event::MappingStart(..) => self.map(depth + 1),
            Event::Alias(_) => Err(ParseError::at(place, "aliases are not allowed in metadata")),
            _ => Err(ParseError::at(place, "expected a value")),
        }
    }

    fn list(&mut self, depth: usize) -> Result<Value, ParseError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::Array(items)),
                (event, place) => items.push(self.value(event, place, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, ParseError> {
        let mut entries = Vec::new();
        loop {
            let (key, key_place) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(text, ..), place) => (owned(scalar::infer(&text), &text), place),
                (_, place) => return Err(ParseError::at(place, "a key must be a scalar")),
            };
            let (event, place) = self.next()?;
            entries.push((key, self.value(event, place, depth)?, key_place));
        }
        entries.sort_by(|a, b| key_token(&a.0).key_order(key_token(&b.0)));
        if let Some([_, (key, _, place)]) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(ParseError::at(*place, format!("duplicate key {key}")));
        }
        Ok(Value::Map(entries.into_iter().map(|(key, value, _)| (key, value)).collect()))
    }
}

fn typed(text: &str, tag: Option<&Tag>) -> Result<Value, String> {
    let tag = tag.filter(|tag| !tag.is_yaml_core_schema()).map(|tag| tag.suffix.as_str());
    let token = match tag {
        None => Some(scalar::infer(text)),
        Some("int") => scalar::integer(text),
        Some("bool") => scalar::boolean(text),
        Some("float") => scalar::float(text),
        Some("nil") => Some(Token::Nil),
        Some(_) => Some(Token::Text(text.as_bytes())),
    };
    let invalid = || format!("'{text}' is not a valid !{}", tag.unwrap_or_default());
    token.map(|token| owned(token, text)).ok_or_else(invalid)
}

/// The value of a scalar token that was read from `text`.
fn owned(token: Token, text: &str) -> Value {
    match token {
        Token::Negative(value) => value.into(),
        Token::Unsigned(value) => value.into(),
        Token::Bool(value) => value.into(),
        Token::Float(value) => value.into(),
        Token::Nil => Value::Nil,
        _ => text.into(),
    }
}
