//! Numbers, characters and strings.

use super::{Cursor, SyntaxError};

/// A number as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// One with no point or exponent.
    Integer(u128),
    /// One with either.
    Float(f64),
}

/// What follows a backslash, and the byte that the two stand for.
const ESCAPES: [(u8, u8); 7] = [
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
    (b'"', b'"'),
    (b'\\', b'\\'),
];

fn unescape(letter: u8) -> Option<u8> {
    ESCAPES.iter().find(|escape| escape.0 == letter).map(|escape| escape.1)
}

/// Appends `bytes` as a string in quotes.
pub(crate) fn push_quoted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for &byte in bytes {
        match ESCAPES.iter().find(|escape| escape.1 == byte) {
            Some(&(letter, _)) => out.extend([b'\\', letter]),
            None if (b' '..=b'~').contains(&byte) => out.push(byte),
            None => {
                out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)])
            }
        }
    }
    out.push(b'"');
}

impl<'a> Cursor<'a> {
    /// Takes a decimal integer that is too short to overflow and has nothing attached, as most are.
    #[inline]
    pub fn small_integer(&mut self) -> Option<i64> {
        let (mut length, mut value) = (0, 0);
        while length < 18 && self.byte(length).is_ascii_digit() {
            value = value * 10 + i64::from(self.byte(length) - b'0');
            length += 1;
        }
        let is_octal = length > 1 && self.byte(0) == b'0';
        if length == 0 || is_octal || super::is_word_byte(self.byte(length)) {
            return None;
        }
        self.at += length;
        Some(value)
    }

    /// Takes the number that is next: decimal, `0x`, `0b`, octal or floating-point.
    pub fn number(&mut self) -> Result<Number, SyntaxError> {
        let start = self.here();
        let (radix, prefix) = match (self.byte(0), self.byte(1) | 0x20) {
            (b'0', b'x') => (16, 2),
            (b'0', b'b') if self.byte(2).is_ascii_digit() => (2, 2),
            (b'0', _) => (8, 0),
            _ => (10, 0),
        };
        self.at += prefix;
        let digits = self.take_while(|byte| char::from(byte).is_digit(radix.max(10)));
        let exponent = if radix == 16 { b'p' } else { b'e' };
        if radix != 2 && (self.byte(0) == b'.' || self.byte(0) | 0x20 == exponent) {
            let value = self.float(start, digits, radix == 16);
            return value
                .map(Number::Float)
                .ok_or_else(|| SyntaxError::new(start, "invalid float"));
        }
        let value = digits.iter().try_fold(0u128, |value, &byte| {
            value.checked_mul(radix.into())?.checked_add(char::from(byte).to_digit(radix)?.into())
        });
        // C's suffixes, which reach assembly through shared headers.
        for letter in *b"ull" {
            if self.byte(0) | 0x20 == letter {
                self.at += 1;
            }
        }
        let value = value.filter(|_| !digits.is_empty());
        value.map(Number::Integer).ok_or_else(|| SyntaxError::new(start, "invalid number"))
    }

    /// Takes what follows the `whole` part of the floating-point number at `start`.
    fn float(&mut self, start: usize, whole: &[u8], is_hex: bool) -> Option<f64> {
        if self.byte(0) == b'.' {
            self.at += 1;
        }
        let fraction =
            self.take_while(|byte| char::from(byte).is_digit(if is_hex { 16 } else { 10 }));
        let mut exponent: &[u8] = b"";
        if self.byte(0) | 0x20 == if is_hex { b'p' } else { b'e' } {
            let sign = self.at + 1;
            self.at = sign + usize::from(matches!(self.byte(1), b'+' | b'-'));
            self.take_while(|byte| byte.is_ascii_digit());
            exponent = &self.text[sign..self.at];
        }
        if !is_hex {
            return str::from_utf8(&self.text[start..self.at]).ok()?.parse().ok();
        }
        let digits = [whole, fraction].concat();
        let mantissa = u128::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok()?;
        let power: i32 = str::from_utf8(exponent).ok()?.parse().ok()?;
        let power = power.saturating_sub(i32::try_from(4 * fraction.len()).ok()?);
        // In two steps, since 2 to the whole power may be out of range when the result isn't.
        Some(mantissa as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2))
    }

    /// Takes a character such as `'a'` or `'\n'`.
    pub(super) fn character(&mut self) -> Result<u8, SyntaxError> {
        let (value, length) = match *self.rest() {
            [_, b'\\', letter, b'\'', ..] => (unescape(letter).unwrap_or(letter), 4),
            [_, byte, b'\'', ..] if byte != b'\n' => (byte, 3),
            _ => return Err(self.error("unterminated single quote")),
        };
        self.at += length;
        Ok(value)
    }

    /// Takes a string, if one is next and ends on its line, and returns what lies between its
    /// quotes with escapes left as they are.
    pub fn quoted(&mut self) -> Option<&'a [u8]> {
        if self.peek() != b'"' {
            return None;
        }
        let body = &self.rest()[1..];
        let mut length = 0;
        loop {
            length += memchr::memchr3(b'"', b'\\', b'\n', body.get(length..)?)?;
            match body[length] {
                b'"' => break,
                b'\\' => length += 2,
                _ => return None,
            }
        }
        self.at += length + 2;
        Some(&body[..length])
    }

    /// Takes a string, which must be next, and appends its bytes to `out`.
    pub fn string_into(&mut self, out: &mut Vec<u8>) -> Result<(), SyntaxError> {
        let start = self.here();
        let Some(body) = self.quoted() else {
            let is_open = self.byte(0) == b'"';
            return Err(self.error(if is_open {
                "unterminated string"
            } else {
                "expected string"
            }));
        };
        let mut body = Cursor::new(body);
        while let Some(plain) = memchr::memchr(b'\\', body.rest()) {
            out.extend_from_slice(&body.rest()[..plain]);
            body.at += plain + 1;
            let backslash = start + body.at;
            let byte = body.escape();
            out.push(byte.ok_or_else(|| SyntaxError::new(backslash, "invalid escape sequence"))?);
        }
        out.extend_from_slice(body.rest());
        Ok(())
    }

    /// Takes a string, which must be next.
    pub fn string(&mut self) -> Result<Vec<u8>, SyntaxError> {
        let mut bytes = Vec::new();
        self.string_into(&mut bytes).map(|()| bytes)
    }

    /// Takes what follows a backslash.
    fn escape(&mut self) -> Option<u8> {
        let letter = self.byte(0);
        let (radix, most) = match letter {
            b'0'..=b'7' => (8, 3),
            b'x' | b'X' => (16, usize::MAX),
            _ => {
                self.at += 1;
                return unescape(letter);
            }
        };
        if radix == 16 {
            self.at += 1;
        }
        let (start, mut value) = (self.at, 0u32);
        while let Some(digit) = char::from(self.byte(0)).to_digit(radix)
            && self.at - start < most
        {
            value = value.wrapping_mul(radix).wrapping_add(digit);
            self.at += 1;
        }
        (self.at > start && (radix == 16 || value < 256)).then_some(value as u8)
    }
}
