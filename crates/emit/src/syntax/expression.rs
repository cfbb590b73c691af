//! Expressions, with the GNU assembler's precedence.

use super::{Cursor, Number, SyntaxError};
use crate::error::lossy;
use crate::expr::{Binary, Function, Specifier, Unary};
use crate::{Emitter, Expr};

/// How deeply parentheses and signs may nest.
const MAX_NESTING: u32 = 200;

type Parsed = Result<Expr, SyntaxError>;

/// The operator that is next, with its length and how tightly it binds.
#[inline]
fn operator(cursor: &mut Cursor) -> Option<(Binary, usize, u8)> {
    use Binary::*;
    Some(match (cursor.peek(), cursor.byte(1)) {
        (b'\n' | b',', _) | (b'/', b'/') => return None,
        (b'|', b'|') => (LogicalOr, 2, 1),
        (b'&', b'&') => (LogicalAnd, 2, 2),
        (b'=', b'=') => (Equal, 2, 3),
        (b'!', b'=') | (b'<', b'>') => (NotEqual, 2, 3),
        (b'<', b'=') => (LessOrEqual, 2, 3),
        (b'>', b'=') => (GreaterOrEqual, 2, 3),
        (b'<', b'<') => (ShiftLeft, 2, 6),
        (b'>', b'>') => (ShiftRight, 2, 6),
        (b'<', _) => (Less, 1, 3),
        (b'>', _) => (Greater, 1, 3),
        (b'+', _) => (Add, 1, 4),
        (b'-', _) => (Subtract, 1, 4),
        (b'|', _) => (Or, 1, 5),
        (b'!', _) => (OrNot, 1, 5),
        (b'^', _) => (Xor, 1, 5),
        (b'&', _) => (And, 1, 5),
        (b'*', _) => (Multiply, 1, 6),
        (b'/', _) => (Divide, 1, 6),
        (b'%', _) => (Remainder, 1, 6),
        _ => return None,
    })
}

impl Emitter {
    /// Reads the longest expression at `cursor`. A symbol that is a constant now stands for that
    /// constant, and `.` for the current place.
    #[inline]
    pub fn parse_expression(&mut self, cursor: &mut Cursor) -> Parsed {
        let mark = self.nodes.mark();
        let expr = self.operations(cursor, 0, 0)?;
        Ok(self.folded_since(mark, expr))
    }

    /// Reads an expression up to its first binary operator.
    pub(crate) fn parse_primary(&mut self, cursor: &mut Cursor) -> Parsed {
        let mark = self.nodes.mark();
        let expr = self.primary(cursor, 0)?;
        Ok(self.folded_since(mark, expr))
    }

    /// `expr`, as a constant if it is one, in which case the operations made since `mark` are freed.
    #[inline]
    fn folded_since(&mut self, mark: usize, expr: Expr) -> Expr {
        if !matches!(expr, Expr::Compound(_)) {
            return self.folded(expr);
        }
        let expr = self.folded(expr);
        if let Expr::Constant(_) = expr {
            self.nodes.release(mark);
        }
        expr
    }

    /// Reads operands joined by operators that bind more tightly than `floor`.
    #[inline]
    fn operations(&mut self, cursor: &mut Cursor, floor: u8, depth: u32) -> Parsed {
        let first = self.primary(cursor, depth)?;
        match operator(cursor) {
            None if cursor.byte(0) != b'@' => Ok(first),
            _ => self.more_operations(cursor, first, floor, depth),
        }
    }

    fn more_operations(
        &mut self,
        cursor: &mut Cursor,
        mut left: Expr,
        floor: u8,
        depth: u32,
    ) -> Parsed {
        while let Some((operation, length, binding)) = operator(cursor)
            && binding > floor
        {
            let at = cursor.at;
            cursor.at += length;
            let right = self.operations(cursor, binding, depth)?;
            left =
                self.binary(operation, left, right).map_err(|error| SyntaxError::new(at, error))?;
        }
        if floor == 0 && cursor.byte(0) == b'@' {
            cursor.at += 1;
            let at = cursor.at;
            let specifier = specifier(cursor.word().unwrap_or_default(), at)?;
            let marked = self.with_specifier(left, specifier);
            left = marked.ok_or_else(|| SyntaxError::new(at, "the specifier follows no symbol"))?;
        }
        Ok(left)
    }

    #[inline]
    fn primary(&mut self, cursor: &mut Cursor, depth: u32) -> Parsed {
        cursor.peek();
        match cursor.small_integer() {
            Some(value) => Ok(Expr::Constant(value)),
            None => self.other_primary(cursor, depth),
        }
    }

    fn other_primary(&mut self, cursor: &mut Cursor, depth: u32) -> Parsed {
        let at = cursor.at;
        if depth > MAX_NESTING {
            let message = format!("expression nests deeper than the limit of {MAX_NESTING}");
            return Err(cursor.error(message));
        }
        if let Some(word) = cursor.word() {
            if cursor.peek() == b'('
                && let Some(function) = Function::by_name(word)
            {
                return self.call_arguments(cursor, function, depth + 1);
            }
            return self.named(word, at);
        }
        let operation = match cursor.byte(0) {
            b'-' => Unary::Negate,
            b'+' => Unary::Plus,
            b'~' => Unary::Not,
            b'!' => Unary::LogicalNot,
            open @ (b'(' | b'[') => {
                cursor.at += 1;
                let inner = self.operations(cursor, 0, depth + 1)?;
                return cursor.expect(if open == b'(' { b')' } else { b']' }).map(|()| inner);
            }
            b'0'..=b'9' | b'.' => return self.numeric(cursor),
            b'\'' => return Ok(Expr::Constant(cursor.character()?.into())),
            _ => match cursor.quoted() {
                Some(name) if !name.is_empty() => return Ok(self.value_of(name)),
                _ => return Err(SyntaxError::new(at, "unknown token in expression")),
            },
        };
        cursor.at += 1;
        let operand = self.primary(cursor, depth + 1)?;
        self.unary(operation, operand).map_err(|error| SyntaxError::new(at, error))
    }

    /// What a word stands for: the current place, or a symbol with or without a specifier.
    #[inline]
    fn named(&mut self, word: &[u8], at: usize) -> Parsed {
        if word == b"." {
            return Ok(self.here().into());
        }
        if let Some(symbol) = self.symbols.find(word) {
            return Ok(self.current_value(symbol));
        }
        match memchr::memchr(b'@', word) {
            None => Ok(self.value_of(word)),
            Some(split) => {
                let specifier = specifier(&word[split + 1..], at + split + 1)?;
                let symbol = self.symbol(&word[..split]);
                self.symbols[symbol].referenced = true;
                Ok(Expr::Symbol(symbol, specifier))
            }
        }
    }

    fn value_of(&mut self, name: &[u8]) -> Expr {
        let symbol = self.symbol(name);
        self.current_value(symbol)
    }

    /// Reads a number, or a reference such as `1b` to a numbered label.
    fn numeric(&mut self, cursor: &mut Cursor) -> Parsed {
        let at = cursor.at;
        let value = match cursor.number()? {
            Number::Float(value) => return Ok(Expr::Constant(value.to_bits() as i64)),
            Number::Integer(value) => u64::try_from(value)
                .map_err(|_| SyntaxError::new(at, "literal value out of range"))?,
        };
        let direction = cursor.byte(0);
        if !matches!(direction, b'b' | b'f') || super::is_word_byte(cursor.byte(1)) {
            return Ok(Expr::Constant(value as i64));
        }
        cursor.at += 1;
        let label = self.numbered_label(value, direction == b'f');
        label.map(Expr::from).map_err(|error| SyntaxError::new(at, error))
    }

    fn call_arguments(&mut self, cursor: &mut Cursor, function: Function, depth: u32) -> Parsed {
        let at = cursor.at;
        cursor.at += 1;
        let mut arguments = Vec::new();
        while arguments.is_empty() || cursor.eat(b',') {
            let argument = self.operations(cursor, 0, depth)?;
            arguments.push(self.folded(argument));
        }
        cursor.expect(b')')?;
        self.call(function, &arguments).map_err(|error| SyntaxError::new(at, error))
    }
}

fn specifier(name: &[u8], at: usize) -> Result<Specifier, SyntaxError> {
    let invalid = || SyntaxError::new(at, format_args!("invalid variant '{}'", lossy(name)));
    Specifier::by_name(name).ok_or_else(invalid)
}
