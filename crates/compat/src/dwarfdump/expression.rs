//! Expressions and register names.

use super::printer::{DumpText, Printer};
use gcnkit_debuginfo::expr::{Expression, MAX_NESTING, Opcode, Operand, Operation};
use gcnkit_debuginfo::info::Unit;
use gcnkit_debuginfo::{Register, RegisterKind};
use gcnkit_output::Text;

/// LLVM's names for each [`RegisterKind`].
const REGISTER_NAMES: [&str; 7] = ["PC_REG", "EXEC", "VCC", "STATUS", "SGPR", "VGPR", "AGPR"];

impl Printer<'_> {
    /// The name of a register, or `reg` and its number.
    pub fn register(&mut self, register: Register) {
        let Some((kind, index)) = register.identity().filter(|_| !self.style.numbers_registers)
        else {
            self.out.text("reg").decimal(register.0);
            return;
        };
        self.out.text(REGISTER_NAMES[kind as usize]);
        if kind.is_indexed() {
            self.out.decimal(index);
        } else if matches!(kind, RegisterKind::Exec | RegisterKind::Vcc)
            && register.lanes() == Some(32)
        {
            self.out.text("_LO");
        }
    }

    /// The operations of `expression`. `unit`, if known, gives base types their names.
    pub fn expression(&mut self, expression: Expression, unit: Option<Unit>) {
        self.nested_expression(expression, unit, 0);
    }

    fn nested_expression(&mut self, expression: Expression, unit: Option<Unit>, depth: usize) {
        if expression.bytes.is_empty() {
            self.out.text("<empty>");
        }
        let mut offset = 0;
        while offset < expression.bytes.len() {
            if offset > 0 {
                self.out.text(", ");
            }
            let (Ok(operation), ..=MAX_NESTING) = (expression.operation_at(offset), depth) else {
                self.out.text("<decoding error>");
                return expression.bytes[offset..]
                    .iter()
                    .for_each(|&byte| _ = self.out.text(" ").hex(byte.into(), 2));
            };
            if expression.bytes[offset] == Opcode::USER_PREFIX {
                self.out.text("DW_OP_LLVM_user ");
            }
            self.out.text("DW_OP_").text(operation.opcode.name());
            if operation.opcode.is_family() {
                self.out.decimal(operation.operands[0] as u8);
            }
            if let Some(inner) = expression.inner(&operation) {
                self.out.text("(");
                self.nested_expression(inner, unit, depth + 1);
                self.out.text(")");
            } else if operation.end > offset + 1 || operation.opcode == Opcode::REG {
                self.operands(&operation, unit);
            }
            offset = operation.end;
        }
    }

    #[inline(never)]
    fn operands(&mut self, operation: &Operation, unit: Option<Unit>) {
        let opcode = operation.opcode;
        let takes_register = matches!(opcode, Opcode::REG | Opcode::BREG)
            || opcode.operands().first() == Some(&Operand::Register);
        let named = takes_register
            && !self.style.numbers_registers
            && operation.register().kind().is_some();
        if named {
            self.out.text(" ");
            self.register(operation.register());
        }
        for (kind, value) in operation.explicit_operands() {
            match kind {
                Operand::Register if named => {}
                Operand::Signed | Operand::FixedSigned(_) => {
                    _ = self.out.spaces((!named).into()).signed(value as i64)
                }
                Operand::BaseType if value != 0 && (named || unit.is_some()) => {
                    self.base_type(value, unit)
                }
                _ => _ = self.out.text(" ").prefixed(value, 1),
            }
        }
        for &byte in operation.block {
            self.out.text(" ").sized(byte.into(), 1);
        }
    }

    fn base_type(&mut self, offset: u64, unit: Option<Unit>) {
        let found = unit.and_then(|unit| unit.entry_at(offset));
        let Some(entry) = found.filter(|entry| entry.tag() == gimli::DW_TAG_base_type) else {
            let start =
                if unit.is_some() { " <invalid base_type ref: " } else { " <base_type ref: " };
            self.out.text(start).prefixed(offset, 1).text(">");
            return;
        };
        self.out.text(" (");
        if self.style.verbose {
            self.out.prefixed(offset, 8).text(" -> ");
        }
        self.out.prefixed(entry.offset(), 8).text(")");
        if let Some(name) = entry.string(gimli::DW_AT_name) {
            self.out.text(" \"").text(name).text("\"");
        }
    }
}
