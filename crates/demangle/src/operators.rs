//! The table of operators.

use crate::parser::Parser;

/// C++'s operator precedence, from the tightest binding to the loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Postfix,
    Unary,
    Cast,
    MemberPointer,
    Product,
    Sum,
    Shift,
    Spaceship,
    Relation,
    Equality,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Conditional,
    Assignment,
    Comma,
}

/// How an operator's operands are mangled and printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Prefix,
    /// `++` and `--`, which come before their operand if `_` follows the code.
    Step,
    Infix,
    /// An infix operator with no spaces around it.
    Access,
    Subscript,
    Call,
    Ternary,
    New,
    Delete,
    NamedCast,
    OfType,
    OfExpression,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Operator {
    pub spelling: &'static str,
    pub syntax: Syntax,
    pub precedence: Precedence,
}

impl Operator {
    pub fn can_be_overloaded(&self) -> bool {
        !matches!(self.syntax, NamedCast | OfType | OfExpression) && !self.spelling.starts_with('.')
    }
}

use Precedence::*;
use Syntax::*;

/// Sorted by code.
#[rustfmt::skip]
const OPERATORS: &[(&[u8; 2], &str, Syntax, Precedence)] = &[
    (b"aN", "&=", Infix, Assignment),
    (b"aS", "=", Infix, Assignment),
    (b"aa", "&&", Infix, And),
    (b"ad", "&", Prefix, Unary),
    (b"an", "&", Infix, BitAnd),
    (b"at", "alignof", OfType, Unary),
    (b"aw", "co_await", Prefix, Unary),
    (b"az", "alignof", OfExpression, Unary),
    (b"cc", "const_cast", NamedCast, Postfix),
    (b"cl", "()", Call, Postfix),
    (b"cm", ",", Infix, Comma),
    (b"co", "~", Prefix, Unary),
    (b"dV", "/=", Infix, Assignment),
    (b"da", "delete[]", Delete, Unary),
    (b"dc", "dynamic_cast", NamedCast, Postfix),
    (b"de", "*", Prefix, Unary),
    (b"dl", "delete", Delete, Unary),
    (b"ds", ".*", Access, MemberPointer),
    (b"dt", ".", Access, Postfix),
    (b"dv", "/", Infix, Product),
    (b"eO", "^=", Infix, Assignment),
    (b"eo", "^", Infix, BitXor),
    (b"eq", "==", Infix, Equality),
    (b"ge", ">=", Infix, Relation),
    (b"gt", ">", Infix, Relation),
    (b"ix", "[]", Subscript, Postfix),
    (b"lS", "<<=", Infix, Assignment),
    (b"le", "<=", Infix, Relation),
    (b"ls", "<<", Infix, Shift),
    (b"lt", "<", Infix, Relation),
    (b"mI", "-=", Infix, Assignment),
    (b"mL", "*=", Infix, Assignment),
    (b"mi", "-", Infix, Sum),
    (b"ml", "*", Infix, Product),
    (b"mm", "--", Step, Postfix),
    (b"na", "new[]", New, Unary),
    (b"ne", "!=", Infix, Equality),
    (b"ng", "-", Prefix, Unary),
    (b"nt", "!", Prefix, Unary),
    (b"nw", "new", New, Unary),
    (b"nx", "noexcept", OfExpression, Unary),
    (b"oR", "|=", Infix, Assignment),
    (b"oo", "||", Infix, Or),
    (b"or", "|", Infix, BitOr),
    (b"pL", "+=", Infix, Assignment),
    (b"pl", "+", Infix, Sum),
    (b"pm", "->*", Access, MemberPointer),
    (b"pp", "++", Step, Postfix),
    (b"ps", "+", Prefix, Unary),
    (b"pt", "->", Access, Postfix),
    (b"qu", "?", Ternary, Conditional),
    (b"rM", "%=", Infix, Assignment),
    (b"rS", ">>=", Infix, Assignment),
    (b"rc", "reinterpret_cast", NamedCast, Postfix),
    (b"rm", "%", Infix, Product),
    (b"rs", ">>", Infix, Shift),
    (b"sc", "static_cast", NamedCast, Postfix),
    (b"ss", "<=>", Infix, Spaceship),
    (b"st", "sizeof", OfType, Unary),
    (b"sz", "sizeof", OfExpression, Unary),
    (b"te", "typeid", OfExpression, Postfix),
    (b"ti", "typeid", OfType, Postfix),
];

impl Parser<'_> {
    /// Reads an operator's code, if one comes next.
    pub fn operator(&mut self) -> Option<Operator> {
        let row = OPERATORS.binary_search_by_key(&self.peek_pair(), |row| *row.0).ok()?;
        let (_, spelling, syntax, precedence) = OPERATORS[row];
        self.position += 2;
        Some(Operator { spelling, syntax, precedence })
    }
}
