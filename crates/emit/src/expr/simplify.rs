//! Shortens the expressions that text shows for fields of a word that isn't known yet.

use super::{Binary, Expr, Function, Node, Unary};
use crate::{Emitter, Error};

/// How deep into an expression LLVM's text follows single bits.
const TRACKED_DEPTH: u32 = 16;

/// The bits of a value that are the same whatever its symbols come to.
#[derive(Clone, Copy, Default)]
struct Certain {
    zeros: u64,
    ones: u64,
}

impl Certain {
    fn exactly(value: i64) -> Self {
        Self { zeros: !value as u64, ones: value as u64 }
    }

    fn value(self) -> Option<i64> {
        (self.zeros | self.ones == u64::MAX).then_some(self.ones as i64)
    }

    fn combine(self, operation: Binary, other: Self) -> Self {
        if let Some(value) =
            self.value().zip(other.value()).and_then(|(a, b)| operation.apply(a, b))
        {
            return Self::exactly(value);
        }
        let (zeros, ones) = match (operation, other.value()) {
            (Binary::And, _) => (self.zeros | other.zeros, self.ones & other.ones),
            (Binary::Or, _) => (self.zeros & other.zeros, self.ones | other.ones),
            (Binary::ShiftLeft, Some(by @ 0..64)) => (!(!self.zeros << by), self.ones << by),
            (Binary::ShiftRight, Some(by @ 0..64)) => (!(!self.zeros >> by), self.ones >> by),
            (Binary::Multiply, Some(0)) => (u64::MAX, 0),
            _ => (0, 0),
        };
        Self { zeros, ones }
    }
}

impl Emitter {
    /// An expression with the value of `expr`, and without the parts that can't affect it.
    pub(crate) fn simplified(&mut self, expr: Expr) -> Result<Expr, Error> {
        Ok(self.simplify(expr, 0)?.0)
    }

    fn simplify(&mut self, expr: Expr, depth: u32) -> Result<(Expr, Certain), Error> {
        let (shorter, certain) = self.shorten(expr, depth)?;
        Ok((shorter, if depth < TRACKED_DEPTH { certain } else { Certain::default() }))
    }

    fn shorten(&mut self, expr: Expr, depth: u32) -> Result<(Expr, Certain), Error> {
        let Expr::Compound(compound) = expr else {
            let value = self.constant(expr);
            return Ok(
                value.map_or((expr, Certain::default()), |v| (v.into(), Certain::exactly(v)))
            );
        };
        let (shorter, certain) = match self.nodes[compound].clone() {
            // A mask reads better as `~62` than as `-63`.
            Node::Unary(Unary::Not, Expr::Constant(mask)) => {
                return Ok((expr, Certain::exactly(!mask)));
            }
            _ if self.constant(expr).is_some() => return self.shorten(self.folded(expr), depth),
            Node::Binary(operation, left, right) => {
                let ((left, left_bits), (right, right_bits)) =
                    (self.simplify(left, depth + 1)?, self.simplify(right, depth + 1)?);
                use Binary::*;
                let shorter = match (operation, left, right) {
                    (Add | Subtract | Or | ShiftLeft | ShiftRight, _, Expr::Constant(0)) => left,
                    (Add | Or, Expr::Constant(0), _) => right,
                    _ => self.binary(operation, left, right)?,
                };
                (shorter, left_bits.combine(operation, right_bits))
            }

            Node::Unary(operation, operand) => {
                let operand = self.simplified(operand)?;
                (self.unary(operation, operand)?, Certain::default())
            }
            Node::Call(function @ (Function::Max | Function::Or), arguments) => {
                let arguments = arguments.iter().map(|&argument| self.simplified(argument));
                let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
                (self.call(function, &arguments)?, Certain::default())
            }
            Node::Call(..) => (expr, Certain::default()),
        };
        Ok((certain.value().map_or(shorter, Expr::Constant), certain))
    }
}
