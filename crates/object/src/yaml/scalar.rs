//! Scalars as text: which type an untagged scalar has, and how a string is quoted.

use gcnkit_output::Text;

use super::token::Token;

/// The value that LLVM gives to an untagged scalar, quoted or not.
pub(super) fn infer(text: &str) -> Token<'_> {
    let typed = integer(text).or_else(|| boolean(text)).or_else(|| float(text));
    typed.unwrap_or(Token::Text(text.as_bytes()))
}

pub(super) fn integer(text: &str) -> Option<Token<'static>> {
    let Some(magnitude) = text.strip_prefix('-') else {
        return unsigned(text).map(Token::Unsigned);
    };
    match unsigned(magnitude)? {
        0 => Some(Token::Unsigned(0)),
        magnitude => 0i64.checked_sub_unsigned(magnitude).map(Token::Negative),
    }
}

fn unsigned(text: &str) -> Option<u64> {
    const PREFIXES: [(&str, u32); 6] =
        [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8), ("0", 8)];
    let prefixed = PREFIXES.iter().find_map(|&(prefix, radix)| {
        text.strip_prefix(prefix).filter(|digits| !digits.is_empty()).map(|digits| (digits, radix))
    });
    let (digits, radix) = prefixed.unwrap_or((text, 10));
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

pub(super) fn boolean(text: &str) -> Option<Token<'static>> {
    text.parse().ok().map(Token::Bool)
}

/// Reads what C's `strtod` reads in full, the empty string included.
pub(super) fn float(text: &str) -> Option<Token<'static>> {
    let number = text.trim_ascii_start();
    let value = number.parse().ok().or_else(|| hex_float(number));
    value.or(text.is_empty().then_some(0.0)).map(Token::Float)
}

fn hex_float(text: &str) -> Option<f64> {
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = magnitude.strip_prefix("0x").or_else(|| magnitude.strip_prefix("0X"))?;
    let (digits, exponent) = number.split_once(['p', 'P']).unwrap_or((number, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut digits = whole.chars().chain(fraction.chars()).peekable();
    digits.peek()?;
    let mantissa = digits.try_fold(0.0, |sum, c| Some(sum * 16.0 + f64::from(c.to_digit(16)?)))?;
    let scale = exponent.parse::<i32>().ok()? as f64 - 4.0 * fraction.len() as f64;
    Some(mantissa * scale.exp2() * if text.starts_with('-') { -1.0 } else { 1.0 })
}

/// A float in the form `1.500000e+00`.
pub(super) fn float_text(value: f64) -> String {
    let text = format!("{value:.6e}");
    match text
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if value.is_nan() => "nan".into(),
        None => text.to_uppercase(),
    }
}

const NEEDS_SINGLE: u8 = 1;
const NEEDS_DOUBLE: u8 = 2;

/// The quotes that each byte asks for.
const QUOTES: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' => 0,
            b'_' | b'-' | b'^' | b'.' | b',' | b' ' | b'\t' => 0,
            b'!'..=b'~' => NEEDS_SINGLE,
            _ => NEEDS_DOUBLE,
        };
        byte += 1;
    }
    table
};

/// Whether `text` is surely a bare word, as nearly all keys and values are.
#[inline(always)]
pub(super) fn is_word(text: &[u8]) -> bool {
    let is_word_byte = |b: &u8| b.is_ascii_alphanumeric() | (*b == b'_') | (*b == b'.');
    // The start rules out numbers, `true`, `false`, `null`, `inf` and `nan`.
    let starts_well = match text {
        [b'.', b'i' | b'I' | b'n' | b'N', _, _] => false,
        [b'.', second, ..] => second.is_ascii_alphabetic(),
        [first, ..] => matches!(first, b'_' | b'a'..=b'e' | b'g' | b'h'),
        [] => false,
    };
    starts_well && text.iter().fold(true, |all, byte| all & is_word_byte(byte))
}

/// Whether an untagged `text` would be read back as something other than a string.
pub(super) fn needs_tag(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| !matches!(infer(text), Token::Text(_)))
}

/// Writes a string, quoted if it must be. Only values, not keys, are protected against being
/// taken for a number or a keyword.
pub(super) fn write_quoted(out: &mut Vec<u8>, text: &[u8], is_value: bool) {
    let quotes = text.iter().fold(0, |quotes, &byte| quotes | QUOTES[usize::from(byte)]);
    let bare = matches!(text.first(), Some(b) if !b" \t-,".contains(b))
        && !matches!(text.last(), Some(b' ' | b'\t'))
        && !(is_value && str::from_utf8(text).is_ok_and(is_reserved));
    if quotes & NEEDS_DOUBLE != 0 {
        write_escaped(out, text);
    } else if quotes != 0 || !bare {
        out.push(b'\'');
        for &byte in text {
            out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'\'')));
        }
        out.push(b'\'');
    } else {
        out.extend_from_slice(text);
    }
}

/// Whether YAML's core schema gives a bare `text` a type other than string.
fn is_reserved(text: &str) -> bool {
    const KEYWORDS: [&str; 15] = [
        "null", "Null", "NULL", "true", "True", "TRUE", "false", "False", "FALSE", ".nan", ".NaN",
        ".NAN", ".inf", ".Inf", ".INF",
    ];
    let all_digits = |prefix, radix| {
        let digits = text.strip_prefix(prefix).filter(|digits| !digits.is_empty());
        digits.is_some_and(|digits| digits.chars().all(|c| c.is_digit(radix)))
    };
    let is_decimal =
        text.starts_with(|c: char| c.is_ascii_digit() || c == '.') && text.parse::<f64>().is_ok();
    KEYWORDS.contains(&text) || all_digits("0x", 16) || all_digits("0o", 8) || is_decimal
}

fn write_escaped(out: &mut Vec<u8>, text: &[u8]) {
    #[rustfmt::skip]
    const ESCAPES: [(char, u8); 15] = [
        ('\\', b'\\'), ('"', b'"'), ('\0', b'0'), ('\x07', b'a'), ('\x08', b'b'), ('\t', b't'),
        ('\n', b'n'), ('\x0b', b'v'), ('\x0c', b'f'), ('\r', b'r'), ('\x1b', b'e'),
        ('\u{85}', b'N'), ('\u{a0}', b'_'), ('\u{2028}', b'L'), ('\u{2029}', b'P'),
    ];
    out.push(b'"');
    for c in String::from_utf8_lossy(text).chars() {
        let code = u64::from(c);
        match ESCAPES.iter().find(|escape| escape.0 == c) {
            Some(&(_, letter)) => out.text([b'\\', letter]),
            None if matches!(code, 0..0x20 | 0x80..0xa0) => out.text("\\x").upper_hex(code, 2),
            None if is_invisible(c) && code > 0xffff => out.text("\\U").upper_hex(code, 8),
            None if is_invisible(c) => out.text("\\u").upper_hex(code, 4),
            None => out.text(c.encode_utf8(&mut [0; 4])),
        };
    }
    out.push(b'"');
}

/// Format controls, private-use and unassigned characters: those that Rust's `Debug` escapes too.
fn is_invisible(c: char) -> bool {
    c > '\u{ff}' && format!("a{c}").escape_debug().count() > 2
}
