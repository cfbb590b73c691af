//! The words, numbers, strings and expressions of assembly text.
//!
//! Operands of [`Emitter::instruction`](crate::Emitter::instruction) are written in this language,
//! and an assembler can read its directives with the same [`Cursor`].

mod expression;
mod literal;

pub use literal::Number;
pub(crate) use literal::push_quoted;

/// Why text can't be read. It is one word wide, so that results stay in registers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct SyntaxError(pub Box<gcnkit_isa::ParseError>);

impl SyntaxError {
    /// An error at byte `at` of the text.
    #[cold]
    pub fn new(at: usize, message: impl ToString) -> Self {
        let message = message.to_string();
        Self(Box::new(gcnkit_isa::ParseError { column: at, message, help: None }))
    }

    /// Adds a suggestion.
    pub fn with_help(mut self, help: Option<String>) -> Self {
        self.0.help = help;
        self
    }
}

const STARTS_WORD: u8 = 1;
const IN_WORD: u8 = 2;
const BLANK: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' | b'$' => STARTS_WORD | IN_WORD,
            b'0'..=b'9' | b'?' | b'@' => IN_WORD,
            // Taking CR for a blank is all that CRLF needs.
            b' ' | b'\t' | b'\r' | b'\x0c' | 0 => BLANK,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// Whether `byte` may be part of a name, after its first byte.
#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & IN_WORD != 0
}

/// Whether `byte` is white space within a line.
#[inline]
pub fn is_blank(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & BLANK != 0
}

/// A place in assembly text. The end of the text reads as the end of a line.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    /// The whole text.
    pub text: &'a [u8],
    /// The offset of the next byte.
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// The start of `text`.
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The byte `ahead` bytes on.
    #[inline]
    pub fn byte(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    /// The text from here on.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// Skips blanks and `/* */` comments, and returns the next byte.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            let byte = self.byte(0);
            if is_blank(byte) {
                self.at += 1;
            } else if byte != b'/' || !self.skip_block_comment() {
                return byte;
            }
        }
    }

    /// Skips the `/* */` comment that starts here, if one does and it ends.
    #[inline(never)]
    pub fn skip_block_comment(&mut self) -> bool {
        let length = self.rest().strip_prefix(b"/*").and_then(|body| {
            memchr::memchr_iter(b'/', body).find(|&slash| body[..slash].ends_with(b"*"))
        });
        self.at += length.map_or(0, |length| length + 3);
        length.is_some()
    }

    /// The offset of the next byte that is no blank.
    #[inline]
    pub fn here(&mut self) -> usize {
        self.peek();
        self.at
    }

    /// An error at the next byte that is no blank.
    #[cold]
    pub fn error(&mut self, message: impl ToString) -> SyntaxError {
        SyntaxError::new(self.here(), message)
    }

    /// Takes `byte` if it is next.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        // Not `at += usize::from(found)`: optimising Rust 1.95 loses that when a caller branches on it.
        if found {
            self.at += 1;
        }
        found
    }

    /// Takes `byte`, which must be next.
    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<(), SyntaxError> {
        match self.eat(byte) {
            true => Ok(()),
            false => Err(self.error(format_args!("expected '{}'", char::from(byte)))),
        }
    }

    /// Whether nothing but a comment is left on the line.
    #[inline]
    pub fn at_end(&mut self) -> bool {
        match self.peek() {
            b'\n' | b';' => true,
            b'/' => self.byte(1) == b'/',
            _ => false,
        }
    }

    /// Goes to the start of the next line.
    #[inline]
    pub fn skip_line(&mut self) {
        self.at += match self.byte(0) {
            b'\n' => 1,
            _ => memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len()) + 1,
        };
    }

    /// Goes to the start of the next line, with nothing but a comment before it.
    #[inline]
    pub fn end_statement(&mut self) -> Result<(), SyntaxError> {
        if !self.at_end() {
            return Err(self.error("expected newline"));
        }
        self.skip_line();
        Ok(())
    }

    /// Goes to the comment or newline that ends the statement, and says whether a `/* */` comment
    /// lay on the way.
    #[inline]
    pub fn seek_end(&mut self) -> bool {
        let mut commented = false;
        loop {
            let start = self.at;
            let rest = self.rest();
            self.at += memchr::memchr3(b'\n', b';', b'/', rest).unwrap_or(rest.len());
            if self.byte(0) == b'\n' {
                return commented;
            }
            if let Some(quote) = memchr::memchr2(b'"', b'\'', &rest[..self.at - start]) {
                self.at = start + quote;
                self.skip_quoted();
            } else if self.byte(0) == b';' || self.byte(1) == b'/' {
                return commented;
            } else if self.skip_block_comment() {
                commented = true;
            } else {
                self.at += 1;
            }
        }
    }

    /// Goes to the start of the next statement, whatever is left of this one.
    #[inline]
    pub fn skip_statement(&mut self) {
        self.seek_end();
        self.skip_line();
    }

    /// Skips the string or character that starts here, or else one byte.
    pub fn skip_quoted(&mut self) {
        let start = self.at;
        let found = match self.byte(0) {
            b'"' => self.quoted().is_some(),
            _ => self.character().is_ok(),
        };
        if !found {
            self.at = start + 1;
        }
    }

    /// Takes the bytes from here on that `keep` accepts.
    #[inline]
    pub fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !keep(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Takes a name without quotes, if one is next.
    #[inline]
    pub fn word(&mut self) -> Option<&'a [u8]> {
        let first = self.peek();
        if CLASSES[usize::from(first)] & STARTS_WORD == 0 || first == b'.' && self.at_fraction() {
            return None;
        }
        Some(self.take_while(is_word_byte))
    }

    /// Whether the dot here starts a number such as `.5e3`, rather than a name such as `.2byte`.
    #[inline]
    fn at_fraction(&self) -> bool {
        self.byte(1).is_ascii_digit() && {
            let after = (2..).map(|ahead| self.byte(ahead)).find(|byte| !byte.is_ascii_digit());
            after.is_some_and(|byte| !is_word_byte(byte) || byte | 0x20 == b'e')
        }
    }

    /// Takes a name, in quotes or not, if one is next.
    #[inline]
    pub fn name(&mut self) -> Option<&'a [u8]> {
        self.word().or_else(|| self.quoted())
    }

    /// Takes a name, which must be next.
    #[inline]
    pub fn expect_name(&mut self) -> Result<&'a [u8], SyntaxError> {
        self.name().ok_or_else(|| self.error("expected identifier"))
    }
}
