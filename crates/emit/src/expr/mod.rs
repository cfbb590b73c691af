//! Values that may depend on symbols.

mod evaluate;
mod operators;
mod simplify;

pub(crate) use evaluate::{Unknown, Value};
pub use operators::{Binary, Function, Specifier, Unary};

use crate::{Emitter, Error, Symbol};

/// How many operations may lie between an expression and its furthest operand, through symbols too.
pub(crate) const MAX_DEPTH: u16 = 1000;

/// A number, or something that the layout or the linker turns into one.
///
/// The common forms stand alone. Others are made by [`Emitter::binary`] and its like, and belong to
/// that emitter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expr {
    /// A number.
    Constant(i64),
    /// A symbol's value.
    Symbol(Symbol, Specifier),
    /// The first symbol less the second.
    Difference(Symbol, Symbol),
    /// Anything else.
    Compound(Compound),
}

/// An operation that an [`Emitter`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compound {
    index: u32,
    depth: u16,
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Expr::Constant(value)
    }
}

impl From<Symbol> for Expr {
    fn from(symbol: Symbol) -> Self {
        Expr::Symbol(symbol, Specifier::NONE)
    }
}

impl Expr {
    fn depth(self) -> u16 {
        if let Expr::Compound(compound) = self { compound.depth } else { 0 }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Unary(Unary, Expr),
    Binary(Binary, Expr, Expr),
    Call(Function, Box<[Expr]>),
}

impl Node {
    fn operands(&self) -> impl Iterator<Item = Expr> {
        let (own, listed) = match self {
            Node::Unary(_, operand) => ([Some(*operand), None], &[][..]),
            Node::Binary(_, left, right) => ([Some(*left), Some(*right)], &[][..]),
            Node::Call(_, arguments) => ([None, None], &arguments[..]),
        };
        own.into_iter().flatten().chain(listed.iter().copied())
    }
}

/// The operations of all of an emitter's expressions.
#[derive(Default)]
pub(crate) struct Nodes(Vec<Node>);

impl std::ops::Index<Compound> for Nodes {
    type Output = Node;

    fn index(&self, compound: Compound) -> &Node {
        &self.0[compound.index as usize]
    }
}

impl Nodes {
    pub(crate) fn mark(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn release(&mut self, mark: usize) {
        self.0.truncate(mark);
    }

    fn add(&mut self, node: Node) -> Result<Expr, Error> {
        let depth = node.operands().map(Expr::depth).max().unwrap_or(0) + 1;
        if depth > MAX_DEPTH {
            return Err(Unknown::TooDeep.into_error(|_| String::new()));
        }
        let index = u32::try_from(self.0.len()).map_err(|_| Error::TooLarge)?;
        self.0.push(node);
        Ok(Expr::Compound(Compound { index, depth }))
    }

    /// Calls `visit` on each symbol that `expr` names, from left to right.
    pub(crate) fn for_each_symbol(&self, expr: Expr, visit: &mut impl FnMut(Symbol)) {
        match expr {
            Expr::Constant(_) => {}
            Expr::Symbol(symbol, _) => visit(symbol),
            Expr::Difference(left, right) => [left, right].into_iter().for_each(visit),
            Expr::Compound(compound) => {
                self[compound].operands().for_each(|operand| self.for_each_symbol(operand, visit));
            }
        }
    }

    /// Whether an instruction's literal counts from its own address: it does if it names a symbol
    /// that is neither part of a difference nor marked as absolute.
    pub(crate) fn is_pc_relative(&self, expr: Expr) -> bool {
        match expr {
            Expr::Constant(_) | Expr::Difference(..) => false,
            Expr::Symbol(_, specifier) => {
                specifier.relocation().is_none_or(|kind| kind.pc_relative)
            }
            Expr::Compound(compound) => match &self[compound] {
                Node::Call(..) | Node::Binary(Binary::Subtract, ..) => false,
                node => node.operands().any(|operand| self.is_pc_relative(operand)),
            },
        }
    }
}

// Text keeps constant parts as they are written, as LLVM prints them; objects fold them at once.
impl Emitter {
    /// Applies an operator to one operand.
    pub fn unary(&mut self, operation: Unary, operand: Expr) -> Result<Expr, Error> {
        match operand {
            Expr::Constant(value) if !self.is_text() => Ok(operation.apply(value).into()),
            _ => self.nodes.add(Node::Unary(operation, operand)),
        }
    }

    /// Applies an operator to two operands.
    #[inline]
    pub fn binary(&mut self, operation: Binary, left: Expr, right: Expr) -> Result<Expr, Error> {
        match (left, right) {
            (Expr::Constant(left), Expr::Constant(right)) if !self.is_text() => {
                let value = operation.apply(left, right);
                value.map(Expr::Constant).ok_or(Error::Expression("division by zero"))
            }
            (Expr::Symbol(left, Specifier::NONE), Expr::Symbol(right, Specifier::NONE))
                if operation == Binary::Subtract =>
            {
                Ok(Expr::Difference(left, right))
            }
            _ => self.nodes.add(Node::Binary(operation, left, right)),
        }
    }

    /// Applies a function to `arguments`.
    pub fn call(&mut self, function: Function, arguments: &[Expr]) -> Result<Expr, Error> {
        if !function.takes(arguments.len()) {
            return Err(Error::Expression("wrong number of arguments"));
        }
        self.nodes.add(Node::Call(function, arguments.into()))
    }

    /// `expr` as a constant, if it is one wherever its labels end up.
    #[inline]
    pub(crate) fn folded(&self, expr: Expr) -> Expr {
        match expr {
            Expr::Constant(_) => expr,
            _ => self.constant(expr).map_or(expr, Expr::Constant),
        }
    }

    /// `expr` with `specifier` on its symbols; `None` if it has none that can take it.
    pub(crate) fn with_specifier(&mut self, expr: Expr, specifier: Specifier) -> Option<Expr> {
        match expr {
            Expr::Symbol(symbol, Specifier::NONE) => Some(Expr::Symbol(symbol, specifier)),
            Expr::Compound(compound) => match self.nodes[compound] {
                Node::Binary(operation, left, right) => {
                    let marked = [left, right].map(|side| self.with_specifier(side, specifier));
                    marked[0].or(marked[1])?;
                    self.binary(operation, marked[0].unwrap_or(left), marked[1].unwrap_or(right))
                        .ok()
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Notes that the object uses the symbols of `expr`, which fixes their order in its table.
    #[inline]
    pub(crate) fn use_symbols(&mut self, expr: Expr) {
        self.nodes.for_each_symbol(expr, &mut |symbol| {
            self.symbols[symbol].referenced = true;
            self.symbols.enlist(symbol);
        });
    }

    /// The first symbol in `expr` that has no definition yet, for a message.
    pub fn undefined_name(&self, expr: Expr) -> Option<String> {
        let mut first = None;
        self.nodes.for_each_symbol(expr, &mut |symbol| {
            first = first.or((!self.symbols[symbol].is_defined()).then_some(symbol));
        });
        first.map(|symbol| self.symbols.display(symbol))
    }
}
