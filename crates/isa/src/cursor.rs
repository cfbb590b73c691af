//! Reading the tokens of one statement.

use crate::statement::{Evaluated, Expressions, ParseError, Warning};
use crate::table::Slot;
use std::ops::RangeInclusive;

/// Why a statement doesn't match a form. It is cheap, since most are dropped for the next form.
#[derive(Clone, Copy, Debug)]
pub struct Fail {
    pub column: usize,
    pub message: &'static str,
    /// The slot that the text there doesn't suit.
    pub expected: Option<&'static Slot>,
}

impl Fail {
    pub fn new(column: usize, message: &'static str) -> Fail {
        Fail { column, message, expected: None }
    }

    pub fn unsuited(column: usize, slot: &'static Slot) -> Fail {
        Fail { column, message: "invalid operand for instruction", expected: Some(slot) }
    }
}

pub type Parse<T> = Result<T, Fail>;

/// A position in a statement, always at a token or the end.
pub struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    expressions: &'a mut dyn Expressions,
    /// What was doubtful about a statement that matched a form, and was refused all the same.
    pub warning: Option<Warning>,
    /// The last complaint about an expression, which a [`Fail`] at its column stands for.
    pub expression_error: Option<ParseError>,
}

const IS_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 128_u8 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        byte += 1;
    }
    table
};

#[inline]
fn is_name(byte: u8) -> bool {
    IS_NAME[usize::from(byte)]
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], expressions: &'a mut dyn Expressions) -> Cursor<'a> {
        let mut cursor = Cursor { text, at: 0, expressions, warning: None, expression_error: None };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn column(&self) -> usize {
        self.at
    }

    /// Goes back to a column that it has been at.
    #[inline]
    pub fn seek(&mut self, column: usize) {
        self.at = column;
    }

    #[inline]
    pub fn fail(&self, message: &'static str) -> Fail {
        Fail::new(self.at, message)
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn token_from(&self, mut at: usize) -> usize {
        while self.byte(at).is_ascii_whitespace() {
            at += 1;
        }
        at
    }

    #[inline]
    pub fn at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The next byte; zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    /// The first byte of the token that follows the next `length` bytes.
    #[inline]
    pub fn peek_after(&self, length: usize) -> u8 {
        self.byte(self.token_from(self.at + length))
    }

    /// The letters, digits and dots that come next.
    #[inline]
    pub fn peek_name(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !is_name(byte)).unwrap_or(rest.len())]
    }

    #[inline]
    pub fn advance(&mut self, length: usize) {
        self.at = self.token_from(self.at + length);
    }

    #[inline]
    pub fn name(&mut self) -> &'a [u8] {
        let name = self.peek_name();
        self.advance(name.len());
        name
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == byte;
        if is_there {
            self.advance(1);
        }
        is_there
    }

    #[inline]
    pub fn starts_with(&self, text: &str) -> bool {
        self.rest().starts_with(text.as_bytes())
    }

    #[inline]
    pub fn eat_name(&mut self, name: &str) -> bool {
        let is_there = self.starts_with(name) && !is_name(self.byte(self.at + name.len()));
        if is_there {
            self.advance(name.len());
        }
        is_there
    }

    /// Takes `name(`.
    #[inline]
    pub fn eat_call(&mut self, name: &str) -> bool {
        let is_there = self.starts_with(name) && self.peek_after(name.len()) == b'(';
        if is_there {
            self.advance(name.len());
            self.advance(1);
        }
        is_there
    }

    /// Takes one of `names`, and gives its place.
    pub fn choice(&mut self, names: &[&str]) -> Option<u64> {
        names.iter().position(|name| !name.is_empty() && self.eat_name(name)).map(|i| i as u64)
    }

    #[inline]
    pub fn expect(&mut self, byte: u8, message: &'static str) -> Parse<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.fail(message)) }
    }

    pub fn close(&mut self) -> Parse<()> {
        self.expect(b')', "expected a closing parenthesis")
    }

    pub fn comma(&mut self) -> Parse<()> {
        self.expect(b',', "expected a comma")
    }

    /// Whether the text from `start` to here is a single name, perhaps quoted.
    pub fn is_one_name_since(&self, start: usize) -> bool {
        let text = self.text.get(start..self.at).unwrap_or_default().trim_ascii_end();
        text.starts_with(b"\"") || text.iter().all(|&byte| is_name(byte) || b"@?".contains(&byte))
    }

    /// The contents of a quoted string.
    pub fn string(&mut self) -> Parse<&'a [u8]> {
        let fail = self.fail("expected a string");
        let inside = self.rest().strip_prefix(b"\"").ok_or(fail)?;
        let length = inside.iter().position(|&byte| byte == b'"').ok_or(fail)?;
        self.advance(length + 2);
        Ok(&inside[..length])
    }

    /// An integer expression; with `primary`, only up to a binary operator.
    #[inline]
    pub fn expression(&mut self, primary: bool) -> Parse<Evaluated> {
        match self.plain_integer(primary) {
            Some(value) => Ok(Evaluated::Constant(value)),
            None => self.ask_caller(primary),
        }
    }

    fn ask_caller(&mut self, primary: bool) -> Parse<Evaluated> {
        if self.at_end() {
            return Err(self.fail("expected a number"));
        }
        match self.expressions.parse(self.text, self.at, primary) {
            Ok((value, end)) => {
                self.at = self.token_from(end.min(self.text.len()));
                Ok(value)
            }
            Err(error) => {
                let fail = Fail::new(error.column, "");
                self.expression_error = Some(error);
                Err(fail)
            }
        }
    }

    /// A decimal or hexadecimal number that no operator follows.
    #[inline]
    fn plain_integer(&mut self, primary: bool) -> Option<i64> {
        let is_negative = self.peek() == b'-';
        let start = self.at + usize::from(is_negative);
        let (radix, first) = match (self.byte(start), self.byte(start + 1)) {
            (b'0', b'x' | b'X') => (16, start + 2),
            (b'0', b'0'..=b'9') => return None,
            _ => (10, start),
        };
        let (mut value, mut end) = (0_u64, first);
        while let Some(digit) = char::from(self.byte(end)).to_digit(radix) {
            value = value.checked_mul(radix.into())?.checked_add(digit.into())?;
            end += 1;
        }
        let next = self.token_from(end);
        let stops = match self.byte(next) {
            0 | b',' | b')' | b']' | b':' | b'}' => true,
            b'|' => primary,
            byte => next > end && is_name(byte),
        };
        (stops && end > first).then(|| {
            self.at = next;
            if is_negative { (value as i64).wrapping_neg() } else { value as i64 }
        })
    }

    /// An expression whose value is known now.
    #[inline]
    pub fn integer(&mut self) -> Parse<i64> {
        let fail = self.fail("expected an absolute expression");
        match self.expression(false)? {
            Evaluated::Constant(value) => Ok(value),
            Evaluated::Deferred(_) => Err(fail),
        }
    }

    #[inline]
    pub fn integer_in(&mut self, range: RangeInclusive<i64>, message: &'static str) -> Parse<i64> {
        let fail = self.fail(message);
        Some(self.integer()?).filter(|value| range.contains(value)).ok_or(fail)
    }

    /// An integer from zero to `most`.
    pub fn up_to(&mut self, most: u64, message: &'static str) -> Parse<u64> {
        Ok(self.integer_in(0..=most as i64, message)? as u64)
    }

    /// A floating-point number with its sign, if one comes next.
    #[inline]
    pub fn float(&mut self) -> Option<f64> {
        let is_negative = self.peek() == b'-';
        let start = if is_negative { self.token_from(self.at + 1) } else { self.at };
        if !matches!(self.byte(start), b'0'..=b'9' | b'.') {
            return None;
        }
        let is_hex = matches!(self.byte(start + 1), b'x' | b'X');
        let exponent = if is_hex { b'p' } else { b'e' };
        let (mut end, mut is_float) = (start, false);
        while is_name(self.byte(end)) {
            let is_exponent = self.byte(end).to_ascii_lowercase() == exponent;
            is_float |= is_exponent || self.byte(end) == b'.';
            end += 1 + usize::from(is_exponent && matches!(self.byte(end + 1), b'+' | b'-'));
        }
        let text = std::str::from_utf8(self.text.get(start..end).filter(|_| is_float)?).ok()?;
        let value = if is_hex { hex_float(text.get(2..)?)? } else { text.parse().ok()? };
        self.at = self.token_from(end);
        Some(if is_negative { -value } else { value })
    }
}

/// `1.8p3`.
fn hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let add = |sum: f64, digit: char| Some(sum * 16.0 + f64::from(digit.to_digit(16)?));
    let mantissa = whole.chars().chain(fraction.chars()).try_fold(0.0, add)?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    // In two steps, since the power alone may be out of range.
    Some(mantissa * (exponent / 2.0).floor().exp2() * (exponent / 2.0).ceil().exp2())
}
