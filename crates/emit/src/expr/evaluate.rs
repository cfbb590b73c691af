//! Reduces an expression to at most one symbol, less another, plus a constant.

use rustc_hash::FxHashMap;

use super::{Binary, Expr, MAX_DEPTH, Node, Specifier, Unary};
use crate::symbol::Definition;
use crate::{Emitter, Error, Symbol};

/// `plus - minus + constant`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Value {
    pub plus: Option<Symbol>,
    pub minus: Option<Symbol>,
    pub constant: i64,
    pub specifier: Specifier,
    /// The name by which the source reached `plus`, and how far past `plus` that name is. A
    /// relocation refers to it, since its binding may differ.
    pub alias: Option<(Symbol, i64)>,
}

impl Value {
    fn number(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub(crate) fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }

    fn negated(self) -> Result<Self, Unknown> {
        if self.specifier != Specifier::NONE {
            return Err(Unknown::NotRelocatable);
        }
        let constant = self.constant.wrapping_neg();
        Ok(Self { plus: self.minus, minus: self.plus, constant, ..Self::default() })
    }
}

/// Why an expression has no [`Value`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unknown {
    NotRelocatable,
    DivisionByZero,
    TooDeep,
    Cycle(Symbol),
}

impl Unknown {
    pub(crate) fn into_error(self, name: impl FnOnce(Symbol) -> String) -> Error {
        Error::Expression(match self {
            Unknown::NotRelocatable => "expected relocatable expression",
            Unknown::DivisionByZero => "division by zero",
            Unknown::TooDeep => "expression is deeper than the limit of 1000 operations",
            Unknown::Cycle(symbol) => return Error::Cycle(name(symbol)),
        })
    }
}

struct Evaluation<'a> {
    emitter: &'a Emitter,
    /// Whether labels whose distance is known cancel.
    measures: bool,
    /// The symbols met so far that stand for expressions, so that each is evaluated once. `None`
    /// while it is under way.
    variables: FxHashMap<Symbol, Option<Value>>,
}

impl Evaluation<'_> {
    fn value(&mut self, expr: Expr, depth: u16) -> Result<Value, Unknown> {
        match expr {
            _ if depth > MAX_DEPTH => Err(Unknown::TooDeep),
            Expr::Constant(constant) => Ok(Value::number(constant)),
            Expr::Symbol(symbol, specifier) => self.symbol(symbol, specifier, depth),
            Expr::Difference(left, right) => {
                let left = self.symbol(left, Specifier::NONE, depth)?;
                let right = self.symbol(right, Specifier::NONE, depth)?;
                self.sum(left, right.negated()?)
            }
            Expr::Compound(compound) => self.operation(&self.emitter.nodes[compound], depth + 1),
        }
    }

    fn number(&mut self, expr: Expr, depth: u16) -> Result<i64, Unknown> {
        self.value(expr, depth)?.as_number().ok_or(Unknown::NotRelocatable)
    }

    fn operation(&mut self, node: &Node, depth: u16) -> Result<Value, Unknown> {
        let number = match *node {
            Node::Unary(Unary::Plus, operand) => return self.value(operand, depth),
            Node::Unary(Unary::Negate, operand) => return self.value(operand, depth)?.negated(),
            Node::Binary(operation @ (Binary::Add | Binary::Subtract), left, right) => {
                let (left, right) = (self.value(left, depth)?, self.value(right, depth)?);
                return self
                    .sum(left, if operation == Binary::Add { right } else { right.negated()? });
            }
            Node::Unary(operation, operand) => Some(operation.apply(self.number(operand, depth)?)),
            Node::Binary(operation, left, right) => {
                operation.apply(self.number(left, depth)?, self.number(right, depth)?)
            }
            Node::Call(function, ref arguments) => {
                let numbers = arguments.iter().map(|&argument| self.number(argument, depth));
                let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
                function.apply(&numbers, self.emitter.config.target.processor)
            }
        };
        number.map(Value::number).ok_or(Unknown::DivisionByZero)
    }

    #[inline]
    fn symbol(
        &mut self,
        symbol: Symbol,
        specifier: Specifier,
        depth: u16,
    ) -> Result<Value, Unknown> {
        let itself = Value { plus: Some(symbol), specifier, ..Value::default() };
        let Definition::Variable(expr) = self.emitter.symbols[symbol].definition else {
            return Ok(itself);
        };
        let value = self.variable(symbol, expr, depth)?;
        let is_in_section = |base| self.emitter.symbols[base].place().is_some();
        match (value.plus, value.minus) {
            (Some(base), None) if value.specifier == Specifier::NONE => {
                let alias = is_in_section(base).then_some((symbol, value.constant));
                Ok(Value { specifier, alias, ..value })
            }
            _ if specifier == Specifier::NONE => Ok(value),
            (None, None) => Ok(itself),
            _ => Err(Unknown::NotRelocatable),
        }
    }

    fn variable(&mut self, symbol: Symbol, expr: Expr, depth: u16) -> Result<Value, Unknown> {
        if let Expr::Constant(constant) = expr {
            return Ok(Value::number(constant));
        }
        if let Some(known) = self.variables.get(&symbol) {
            return known.ok_or(Unknown::Cycle(symbol));
        }
        self.variables.insert(symbol, None);
        let value = self.value(expr, depth + 1)?;
        self.variables.insert(symbol, Some(value));
        Ok(value)
    }

    fn sum(&self, mut left: Value, mut right: Value) -> Result<Value, Unknown> {
        let mut constant = left.constant.wrapping_add(right.constant);
        let mut cancel = |value: &mut Value, minus: &mut Option<Symbol>| {
            if let (true, Some(to), Some(from)) = (self.measures, value.plus, *minus)
                && value.specifier == Specifier::NONE
                && let Some(distance) = self.emitter.distance(from, to)
            {
                constant = constant.wrapping_add(distance);
                (value.plus, value.alias, *minus) = (None, None, None);
            }
        };
        cancel(&mut left, &mut right.minus);
        cancel(&mut right, &mut left.minus);
        if left.plus.and(right.plus).or(left.minus.and(right.minus)).is_some() {
            return Err(Unknown::NotRelocatable);
        }
        let minus = left.minus.or(right.minus);
        Ok(Value { minus, constant, ..if left.plus.is_some() { left } else { right } })
    }
}

impl Emitter {
    fn evaluation(&self, measures: bool) -> Evaluation<'_> {
        Evaluation { emitter: self, measures, variables: FxHashMap::default() }
    }

    /// Evaluates as far as the layout allows so far.
    pub(crate) fn evaluate(&self, expr: Expr) -> Result<Value, Error> {
        let value = self.evaluation(!self.is_text()).value(expr, 0);
        value.map_err(|unknown| unknown.into_error(|symbol| self.symbols.display(symbol)))
    }

    /// What to keep as the new value of `symbol`, so that `x = x + 4` makes no long chain, which
    /// every use would have to walk.
    #[inline]
    pub(crate) fn shortcut(&mut self, symbol: Symbol, expr: Expr) -> Result<Expr, Error> {
        if !matches!(expr, Expr::Compound(_)) {
            return Ok(expr);
        }
        let (plus, constant) = match self.evaluation(!self.is_text()).value(expr, 0) {
            Ok(Value { plus, minus: None, constant, specifier: Specifier::NONE, .. }) => {
                (plus, constant)
            }
            Err(unknown @ Unknown::TooDeep) if !self.is_text() => {
                // The error is made once, and not again by each later use.
                self.symbols[symbol].definition = Definition::Variable(0.into());
                return Err(unknown.into_error(|symbol| self.symbols.display(symbol)));
            }
            // It will never have a value, and the shortest cycle says so as well.
            Err(Unknown::Cycle(_) | Unknown::TooDeep) => return Ok(symbol.into()),
            _ => return Ok(expr),
        };
        let base = match plus {
            Some(base) => base.into(),
            None if self.is_text() => return Ok(expr),
            // It stays a distance, for which an instruction takes a literal whatever its value.
            None => Expr::Difference(self.section().symbol, self.section().symbol),
        };
        self.binary(Binary::Add, base, constant.into())
    }

    /// The value of `expr`, if it needs no label.
    #[inline]
    pub fn constant(&self, expr: Expr) -> Option<i64> {
        match expr {
            Expr::Constant(value) => Some(value),
            _ if self.names_only_labels(expr) => None,
            _ => self.evaluation(false).number(expr, 0).ok(),
        }
    }

    /// The value of `expr`, if it is known by now. In an object, that includes the distance between
    /// two labels with nothing of an unknown size between them.
    #[inline]
    pub fn absolute(&self, expr: Expr) -> Option<i64> {
        match expr {
            Expr::Constant(value) => Some(value),
            _ if self.is_text() => self.constant(expr),
            Expr::Difference(to, from) if self.names_only_labels(expr) => self.distance(from, to),
            _ if self.names_only_labels(expr) => None,
            _ => self.evaluation(true).number(expr, 0).ok(),
        }
    }

    /// Whether `expr` is one of the short forms, with no symbol that stands for another expression.
    #[inline]
    fn names_only_labels(&self, expr: Expr) -> bool {
        let is_label = |symbol| !matches!(self.symbols[symbol].definition, Definition::Variable(_));
        match expr {
            Expr::Symbol(symbol, _) => is_label(symbol),
            Expr::Difference(left, right) => is_label(left) && is_label(right),
            _ => false,
        }
    }
}
