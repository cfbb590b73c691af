//! Literals and braced initializers.

use crate::operators::Precedence;
use crate::parser::Parser;
use crate::text::Form;

/// The integer types that a suffix can express. The others are written as a cast.
const INTEGER_SUFFIXES: &[(&str, &str)] =
    &[("i", ""), ("j", "u"), ("l", "l"), ("m", "ul"), ("x", "ll"), ("y", "ull")];

const KEYWORDS: &[(&str, &str)] =
    &[("b0", "false"), ("b1", "true"), ("Dn0", "nullptr"), ("Dn", "nullptr")];

const ESCAPES: &[(u8, &str)] = &[
    (7, "\\a"),
    (8, "\\b"),
    (b'\t', "\\t"),
    (b'\n', "\\n"),
    (11, "\\v"),
    (12, "\\f"),
    (b'\r', "\\r"),
    (b'"', "\\\""),
    (b'\\', "\\\\"),
];

impl Parser<'_> {
    /// Parses what lies between `L` and `E`, both included.
    pub fn literal(&mut self) -> Option<Form> {
        self.position += 1;
        if let Some(suffix) = self.eat_from(INTEGER_SUFFIXES) {
            self.signed_number()?;
            self.push(suffix);
        } else if let Some(keyword) = self.eat_from(KEYWORDS) {
            self.push(keyword);
        } else if self.eat("_Z") || self.eat("Z") {
            self.encoding()?;
        } else if self.eat("Ul") {
            self.push("[]");
            self.lambda_signature()?;
            self.index(10)?;
            self.push("{...}");
        } else if matches!(self.peek(), b'f' | b'd' | b'e') {
            self.float()?;
        } else if self.peek() == b'A' {
            self.bracketed("\"<", ">\"", Self::type_)?;
        } else {
            self.bracketed("(", ")", Self::type_)?;
            self.signed_number()?;
        }
        self.end().then_some(Form::PLAIN)
    }

    pub fn signed_number(&mut self) -> Option<()> {
        if self.eat("n") {
            self.push("-");
        }
        let digits = self.digits();
        self.push(digits);
        (!digits.is_empty()).then_some(())
    }

    /// Parses the bits of a floating-point value, and writes it as C's `%a` does.
    fn float(&mut self) -> Option<()> {
        let (digits, suffix) =
            self.eat_from(&[("f", (8, "f")), ("d", (16, "")), ("e", (20, "L"))])?;
        let bits =
            u128::from_str_radix(str::from_utf8(self.rest().get(..digits)?).ok()?, 16).ok()?;
        self.position += digits;
        let float = match digits {
            8 => HexFloat::from_double(f64::from(f32::from_bits(bits as u32))),
            16 => HexFloat::from_double(f64::from_bits(bits as u64)),
            _ => HexFloat::from_x87(bits),
        };
        self.memory.text.push_formatted(format_args!("{float}{suffix}"));
        Some(())
    }

    pub fn initializer_list(&mut self) -> Option<Form> {
        self.push("{");
        self.list(Self::end, Self::initializer)?;
        self.push("}");
        Some(Form::PLAIN)
    }

    pub fn typed_initializer_list(&mut self) -> Option<Form> {
        let (start, position) = (self.mark(), self.position);
        self.type_()?;
        let is_char_array =
            matches!(&self.input[position..self.position], [b'A', .., b'0'..=b'9', b'_', b'c']);
        if is_char_array {
            let (type_, position) = (self.memory.text.cut(start, Form::PLAIN), self.position);
            if self.string().is_some() {
                return Some(Form::PLAIN);
            }
            self.position = position;
            self.memory.text.cut(start, Form::PLAIN);
            self.paste(type_)?;
        }
        self.initializer_list()
    }

    /// Parses a list of character literals as a string.
    fn string(&mut self) -> Option<()> {
        self.push("\"");
        let mut in_numeric_escape = false;
        while !self.end() {
            self.expect("Lc")?;
            let byte = u8::try_from(self.number(10)?).ok()?;
            self.expect("E")?;
            if std::mem::take(&mut in_numeric_escape) && byte.is_ascii_hexdigit() {
                self.push("\"\"");
            }
            match ESCAPES.iter().find(|escape| escape.0 == byte) {
                Some((_, escape)) => self.push(escape),
                None if matches!(byte, b' '..=b'~' | 0x80..=0xf4) => self.push([byte]),
                None => {
                    self.memory.text.push_formatted(format_args!(
                        "\\{}{byte:X}",
                        if byte < 8 { "" } else { "x" }
                    ));
                    in_numeric_escape = true;
                }
            }
        }
        self.push("\"");
        Some(())
    }

    fn initializer(&mut self) -> Option<Form> {
        let start = self.position;
        loop {
            if self.eat("di") {
                self.push(".");
                self.source_name()?;
            } else if self.eat("dx") {
                self.bracketed("[", "]", Self::expression)?;
            } else if self.eat("dX") {
                self.bracketed("[", " ... ", Self::expression)?;
                self.bracketed("", "]", Self::expression)?;
            } else {
                break;
            }
        }
        if self.position > start {
            self.push(" = ");
        }
        self.operand(Precedence::Assignment)
    }
}

/// A floating-point value as hexadecimal digits: the first of sixteen comes before the point.
struct HexFloat {
    negative: bool,
    digits: u64,
    exponent: i32,
    /// `inf` or `nan`.
    special: Option<&'static str>,
}

impl HexFloat {
    fn from_double(value: f64) -> Self {
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i32;
        let fraction = value.to_bits() << 12 >> 4;
        Self {
            negative: value.is_sign_negative(),
            digits: u64::from(exponent != 0) << 60 | fraction,
            exponent: exponent.max(1) - 1023,
            special: (exponent == 0x7ff).then_some(if fraction == 0 { "inf" } else { "nan" }),
        }
    }

    fn from_x87(bits: u128) -> Self {
        let (exponent, digits) = ((bits >> 64 & 0x7fff) as i32, bits as u64);
        Self {
            negative: bits >> 79 != 0,
            digits,
            exponent: exponent.max(1) - 16383 - 3,
            special: (exponent == 0x7fff).then_some(if digits << 1 == 0 { "inf" } else { "nan" }),
        }
    }
}

impl std::fmt::Display for HexFloat {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(if self.negative { "-" } else { "" })?;
        if let Some(special) = self.special {
            return out.write_str(special);
        }
        write!(out, "0x{:x}", self.digits >> 60)?;
        let fraction = self.digits << 4;
        if fraction != 0 {
            let width = 16 - fraction.trailing_zeros() as usize / 4;
            write!(out, ".{:0width$x}", fraction >> (64 - 4 * width))?;
        }
        write!(out, "p{:+}", if self.digits == 0 { 0 } else { self.exponent })
    }
}
