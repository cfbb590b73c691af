//! Assembly text, in LLVM's layout.

use gcnkit_output::Text;

use crate::Symbol;
use crate::expr::{Binary, Expr, Node, Nodes};
use crate::symbol::Symbols;
use crate::syntax::push_quoted;

/// Appends to an emitter's text. Calls chain.
pub(crate) struct Printer<'a> {
    pub out: &'a mut Vec<u8>,
    pub symbols: &'a Symbols,
    pub nodes: &'a Nodes,
    pub comment_column: usize,
}

impl Printer<'_> {
    pub fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.out.text(text);
        self
    }

    /// Starts a line with a directive that a tab separates from its operands.
    pub fn directive(&mut self, name: &str) -> &mut Self {
        self.text("\t").text(name).text("\t")
    }

    pub fn end(&mut self) {
        self.out.push(b'\n');
    }

    pub fn number(&mut self, value: impl Into<i128>) -> &mut Self {
        self.out.decimal(value.into());
        self
    }

    /// Appends `0x` and at least `digits` digits.
    pub fn hex(&mut self, value: u64, digits: usize) -> &mut Self {
        self.out.text("0x").hex(value, digits);
        self
    }

    pub fn string(&mut self, bytes: &[u8]) -> &mut Self {
        push_quoted(self.out, bytes);
        self
    }

    /// Appends `name`, in quotes if it has a byte that is neither alphanumeric nor in `allowed`.
    pub fn name(&mut self, name: &[u8], allowed: &[u8]) -> &mut Self {
        if name.iter().all(|byte| byte.is_ascii_alphanumeric() || allowed.contains(byte)) {
            return self.text(name);
        }
        self.text("\"").text(name).text("\"")
    }

    pub fn symbol(&mut self, symbol: Symbol) -> &mut Self {
        self.name(self.symbols.name(symbol), b"_.$");
        if self.symbols[symbol].shares_name { self.text("0") } else { self }
    }

    /// Starts a comment at the comment column, or after one space.
    ///
    /// As in LLVM, a tab that starts on a tab stop counts for nothing.
    pub fn comment(&mut self) -> &mut Self {
        let start = memchr::memrchr(b'\n', self.out).map_or(0, |newline| newline + 1);
        let advance = |column: usize, &byte: &u8| {
            if byte == b'\t' { column.next_multiple_of(8) } else { column + 1 }
        };
        let column = self.out[start..].iter().fold(0, advance);
        self.out.spaces(self.comment_column.saturating_sub(column).max(1));
        self.text("; ")
    }

    /// Appends each of `items` through `print`, with `separator` between them.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut print: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            print(self.text(if index == 0 { "" } else { separator }), item);
        }
        self
    }

    pub fn expr(&mut self, expr: Expr) -> &mut Self {
        let nodes = self.nodes;
        match expr {
            Expr::Constant(value) => self.number(value),
            Expr::Symbol(symbol, specifier) => {
                match specifier.relocation().and_then(|kind| kind.specifier) {
                    Some(specifier) => self.symbol(symbol).text("@").text(specifier),
                    None => self.symbol(symbol),
                }
            }
            Expr::Difference(left, right) => self.symbol(left).text("-").symbol(right),
            Expr::Compound(compound) => match nodes[compound] {
                Node::Unary(operation, operand) => {
                    self.text(operation.spelling()).operand(operand, false)
                }
                Node::Binary(Binary::Add, left, Expr::Constant(negative @ ..0)) => {
                    self.operand(left, true).number(negative)
                }
                Node::Binary(operation, left, right) => {
                    let is_sum = matches!(operation, Binary::Add | Binary::Subtract);
                    self.operand(left, is_sum).text(operation.spelling()).operand(right, false)
                }
                Node::Call(function, ref arguments) => {
                    self.text(function.name()).text("(");
                    self.list(arguments.iter().copied(), ", ", Self::expr).text(")")
                }
            },
        }
    }

    /// Appends an operand, in parentheses if it has two of its own, unless it is a sum that starts
    /// a longer one.
    fn operand(&mut self, expr: Expr, starts_sum: bool) -> &mut Self {
        let needs_parentheses = match expr {
            Expr::Difference(..) => !starts_sum,
            Expr::Compound(compound) => match self.nodes[compound] {
                Node::Binary(Binary::Add | Binary::Subtract, ..) => !starts_sum,
                Node::Binary(..) => true,
                _ => false,
            },
            _ => false,
        };
        if needs_parentheses { self.text("(").expr(expr).text(")") } else { self.expr(expr) }
    }
}
