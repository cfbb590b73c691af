//! Encodes operations, for DWARF32 with 64-bit addresses.

use super::{Expression, Opcode, Operand};

/// The bytes of an expression that is being built.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Builder(pub Vec<u8>);

impl Builder {
    /// Appends an operation that has no block. Its operands must fit their fields.
    pub fn op<const N: usize>(&mut self, opcode: Opcode, operands: [i128; N]) -> &mut Self {
        opcode.encode(&mut self.0);
        for (&kind, value) in opcode.operands().iter().zip(operands) {
            let fitted = push_operand(&mut self.0, kind, value);
            debug_assert!(fitted.is_some());
        }
        self
    }

    /// Appends `opcode` with `number` as its right operand.
    pub fn with(&mut self, number: i64, opcode: Opcode) -> &mut Self {
        self.op(Opcode::CONSTS, [number.into()]).op(opcode, [])
    }

    /// Moves the vector register on top of the stack to the current lane.
    pub fn select_lane(&mut self) -> &mut Self {
        self.op(Opcode::PUSH_LANE, []).with(4, Opcode::MUL).op(Opcode::OFFSET, [])
    }

    /// Adds `number` to the value on top of the stack, unless it is 0.
    pub fn plus(&mut self, number: i64) -> &mut Self {
        if number == 0 { self } else { self.with(number, Opcode::PLUS) }
    }

    /// Appends a bare unsigned LEB128 number.
    pub fn unsigned(&mut self, number: u64) -> &mut Self {
        push_leb(&mut self.0, number.into(), false);
        self
    }

    /// Appends a bare signed LEB128 number.
    pub fn signed(&mut self, number: i64) -> &mut Self {
        push_leb(&mut self.0, number.into(), true);
        self
    }

    /// What has been built.
    pub fn expression(&self) -> Expression<'_> {
        Expression::new(&self.0, Default::default())
    }
}

/// Fails if `value` doesn't fit.
pub(super) fn push_operand(out: &mut Vec<u8>, kind: Operand, value: i128) -> Option<()> {
    let (size, signed) = match kind {
        Operand::Fixed(size) => (size, false),
        Operand::FixedSigned(size) => (size, true),
        Operand::Address => (8, false),
        Operand::Reference => (4, false),
        Operand::ShortBlock => (1, false),
        Operand::Signed => return i64::try_from(value).ok().map(|_| push_leb(out, value, true)),
        _ => return u64::try_from(value).ok().map(|_| push_leb(out, value, false)),
    };
    let excess = value >> (8 * size - u8::from(signed));
    (excess == 0 || signed && excess == -1).then(|| out.extend(&value.to_le_bytes()[..size.into()]))
}

pub(super) fn push_leb(out: &mut Vec<u8>, mut value: i128, signed: bool) {
    let last = if signed { -0x40..0x40 } else { 0..0x80 };
    while !last.contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}
