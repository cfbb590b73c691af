//! What each compiler means by what it writes. Every departure from the specification is here.
//!
//! AMD's fork follows the specification for variables. Upstream clang tags each location with an
//! address space and names registers without a lane. GCC has an ABI of its own, and treats
//! neighbouring 32-bit registers as one.

use crate::eval::{Context, Evaluator, Location, Part, Result};
use crate::expr::{Builder, Expression, Opcode, Operation};
use crate::info::Unit;
use crate::wave::AddressSpace;
use crate::{Register, RegisterKind};
use gcnkit_target::{Design, Processor};

/// What the stack and frame pointers of LLVM's code count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scratch {
    /// Bytes of the whole wave's scratch.
    Buffer,
    /// Bytes of one lane's scratch.
    Flat,
}

impl Scratch {
    pub fn of(processor: &Processor) -> Self {
        if processor.design.has_architected_scratch() { Self::Flat } else { Self::Buffer }
    }
}

/// A calling convention.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Convention {
    Llvm {
        /// Whether a32 and up survive a call, as they do from gfx90a on.
        keeps_agprs: bool,
    },
    Gcc,
}

impl Convention {
    /// Only GCC counts code in single bytes.
    pub fn of(cie: &crate::cfi::Cie, processor: Option<&Processor>) -> Self {
        match cie.code_alignment {
            1 => Self::Gcc,
            _ => Self::Llvm {
                keeps_agprs: processor.is_some_and(|processor| processor.design != Design::Gfx908),
            },
        }
    }

    /// Whether a function must leave `register` as it found it. The stack pointer and EXEC are
    /// left out: no producer's rules say where they are while the function runs.
    pub fn preserves(self, register: Register) -> bool {
        use RegisterKind::{Agpr, Sgpr, Vgpr};
        match (self, register.identity()) {
            (Self::Llvm { .. }, Some((Sgpr, index))) => {
                index > 32 && (index % 16 < 8 || index >= 96)
            }
            (Self::Llvm { .. }, Some((Vgpr, index))) => {
                (40..256).contains(&index) && index % 16 >= 8
            }
            (Self::Llvm { keeps_agprs }, Some((Agpr, index))) => keeps_agprs && index >= 32,
            (Self::Gcc, Some((Sgpr, index))) => matches!(index, 14 | 15 | 32..),
            (Self::Gcc, Some((Vgpr, index))) => index >= 16,
            _ => false,
        }
    }
}

/// The compiler of a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Producer {
    Gcc,
    /// clang before 22, which numbers address spaces in its own way.
    OldClang,
    Llvm,
}

impl Producer {
    pub fn of(unit: Unit) -> Self {
        let text =
            String::from_utf8_lossy(unit.top_string(gimli::DW_AT_producer).unwrap_or_default());
        let major = || text.split_once("clang version ")?.1.split('.').next()?.parse::<u32>().ok();
        if text.starts_with("GNU ") {
            Self::Gcc
        } else if major().is_some_and(|major| major < 22) {
            Self::OldClang
        } else {
            Self::Llvm
        }
    }

    /// The space that a location's tag or a pointer's `DW_AT_address_class` stands for.
    pub fn address_space(self, number: u64) -> Option<AddressSpace> {
        match (self, number) {
            (Self::OldClang, 1) => Some(AddressSpace::PrivateLane),
            (Self::OldClang, 2) => Some(AddressSpace::Local),
            _ => AddressSpace::from_number(number),
        }
    }
}

fn is_vector(register: Register) -> bool {
    register.kind().is_some_and(RegisterKind::is_vector)
}

/// Whether `expression` is how the fork describes data in constant memory: at address 0.
pub(super) fn is_lost_constant(expression: Expression, location: &Location) -> bool {
    location.address() == Some((AddressSpace::Global, 0))
        && expression.operation_at(0).is_ok_and(|first| first.opcode == Opcode::LIT)
}

/// The registers that GCC spreads the widest scalar over.
const GCC_SPAN: u32 = 4;

/// What GCC means by `first` in a variable's location: 32 bits of it and of each that follows.
pub(super) fn gcc_register(
    context: &dyn Context,
    first: Register,
    find: impl Fn(Register) -> Result<Location>,
) -> Result<Location> {
    let Some((kind, index)) = first.identity().filter(|identity| identity.0.is_indexed()) else {
        return find(first);
    };
    let mut parts = Vec::new();
    for register in (index..index + GCC_SPAN).map_while(|index| Register::new(kind, index, 64)) {
        let mut location = find(register)?;
        if is_vector(register) {
            location = Evaluator::new(context)
                .starting_with(location)
                .location(Builder::default().select_lane().expression())?;
        }
        parts.push(Part { bits: 32, location });
    }
    Location::of_parts(parts)
}

/// What GCC means by a 32-bit register in a frame's rules: its value, extended with zeros.
pub(super) fn gcc_frame_register(location: Location) -> Result<Location> {
    Location::of_parts(
        [location, Location::implicit(&[0; 4])].map(|location| Part { bits: 32, location }),
    )
}

/// Rewrites a location of upstream clang in the terms of the specification.
#[derive(Debug, Clone, Copy)]
pub(super) struct ClangLocation {
    pub producer: Producer,
    /// The register that `DW_OP_fbreg` counts from. A kernel may have none: its frame is at 0.
    pub frame_register: Option<Register>,
    /// What to shift the stack and frame pointers right by, to get a lane's address.
    pub scratch_shift: u32,
    /// The bytes in the variable.
    pub size: u64,
    /// Whether it is a structure or array, which may be passed by a hidden pointer.
    pub is_aggregate: bool,
}

impl ClangLocation {
    /// `None` if `expression` isn't in clang's manner, and so is to be taken as it is.
    pub fn rewrite(&self, expression: Expression) -> Option<Builder> {
        let operations: Vec<Operation> = expression.operations().collect::<Result<_, _>>().ok()?;
        let is_foreign = |operation: &Operation| {
            operation.opcode.sub_opcode().is_some()
                || matches!(operation.opcode, Opcode::BRA | Opcode::SKIP)
        };
        if operations.iter().any(is_foreign) {
            return None;
        }
        let is_piece =
            |operation: &Operation| matches!(operation.opcode, Opcode::PIECE | Opcode::BIT_PIECE);
        let mut out = Builder::default();
        for part in operations.split_inclusive(is_piece) {
            match part.split_last().filter(|(last, _)| is_piece(last)) {
                Some((piece, body)) => {
                    self.part(&mut out, expression, body, false);
                    if is_shifted_twice(body, piece) {
                        out.op(Opcode::BIT_PIECE, [piece.operands[0].into(), 0]);
                    } else {
                        out.0.extend(&expression.bytes[piece.offset..piece.end]);
                    }
                }
                None => self.part(&mut out, expression, part, part.len() == operations.len()),
            }
        }
        Some(out)
    }

    fn part(
        &self,
        out: &mut Builder,
        expression: Expression,
        mut body: &[Operation],
        is_whole: bool,
    ) {
        let says_value = body.last().is_some_and(|last| last.opcode == Opcode::STACK_VALUE);
        body = &body[..body.len() - usize::from(says_value)];
        // `lit<space>; swap; xderef` would load from memory, but it is meant as a tag.
        let mut tag = None;
        if let [rest @ .., number, swap, load] = body
            && matches!(
                (number.opcode, swap.opcode, load.opcode),
                (Opcode::LIT | Opcode::CONSTU, Opcode::SWAP, Opcode::XDEREF)
            )
        {
            (body, tag) = (rest, self.producer.address_space(number.operands[0]));
        }
        let (Some(first), Some(last)) = (body.first(), body.last()) else { return };
        let is_value = says_value
            || last.opcode == Opcode::CONVERT
            || tag.is_some() && self.computes_value(body, is_whole);
        match (body.len(), first.opcode) {
            (1, Opcode::REG | Opcode::REGX) => {
                return self.in_register(out, first.register(), is_whole);
            }
            (1, Opcode::BREG | Opcode::BREGX)
                if !says_value
                    && first.operands[1] == 0
                    && !self.is_address(first.register(), is_whole) =>
            {
                return self.in_register(out, first.register(), is_whole);
            }
            _ => {}
        }
        // The tag says "generic" for any local of HIP, but an address of 32 bits can't be that.
        let narrow =
            tag.filter(|&space| space == AddressSpace::Local).unwrap_or(AddressSpace::PrivateLane);
        let mut space = None;
        for operation in body {
            match operation.opcode {
                Opcode::FBREG => {
                    self.register_value(out, self.frame_register, operation.operands[0]);
                    space = Some(AddressSpace::PrivateLane);
                }
                Opcode::BREG | Opcode::BREGX => {
                    self.register_value(out, Some(operation.register()), operation.operands[1]);
                    space = Some(narrow);
                }
                Opcode::DEREF | Opcode::DEREF_SIZE => {
                    in_space(out, space)
                        .0
                        .extend(&expression.bytes[operation.offset..operation.end]);
                    space = if operation.operands[0] == 4 {
                        Some(narrow)
                    } else {
                        tag.or(Some(AddressSpace::Generic))
                    };
                }
                _ => out.0.extend(&expression.bytes[operation.offset..operation.end]),
            }
        }
        if is_value {
            out.op(Opcode::STACK_VALUE, [])
        } else {
            in_space(out, space)
        };
    }

    /// Whether `body` computes the variable rather than its address. Before a tag, clang leaves out
    /// the `DW_OP_stack_value` that would tell.
    fn computes_value(&self, body: &[Operation], is_whole: bool) -> bool {
        let (Some(first), Some(last)) = (body.first(), body.last()) else { return false };
        let is_load = |own: &Operation| matches!(own.opcode, Opcode::DEREF | Opcode::DEREF_SIZE);
        let is_from_data = matches!(first.opcode, Opcode::BREG | Opcode::BREGX)
            && !self.is_address(first.register(), is_whole);
        match body.iter().any(is_load) {
            true => !is_load(last) && !self.is_aggregate,
            false => is_from_data,
        }
    }

    /// Whether `bregx register, 0` gives the variable's address rather than the variable.
    fn is_address(&self, register: Register, is_whole: bool) -> bool {
        self.counts_scratch(register)
            || is_whole && self.is_aggregate && self.size > 4 && is_vector(register)
    }

    fn counts_scratch(&self, register: Register) -> bool {
        register == Register::STACK_POINTER || Some(register) == self.frame_register
    }

    fn in_register(&self, out: &mut Builder, register: Register, is_whole: bool) {
        lane_of(out, register);
        // The rest of a wider variable is not in the next lane.
        if is_whole && self.size > 4 && is_vector(register) {
            out.op(Opcode::PIECE, [4]);
        }
    }

    fn register_value(&self, out: &mut Builder, register: Option<Register>, offset: u64) {
        let Some(register) = register else {
            out.op(Opcode::CONSTS, [(offset as i64).into()]);
            return;
        };
        let size = if register.size() == Some(8) { 8 } else { 4 };
        lane_of(out, register).op(Opcode::DEREF_SIZE, [size]);
        if self.counts_scratch(register) {
            out.with(self.scratch_shift.into(), Opcode::SHR);
        }
        out.with(offset as i64, Opcode::PLUS);
    }
}

/// Whether `body` shifts down the high half of a register, whose offset `piece` then gives again.
fn is_shifted_twice(body: &[Operation], piece: &Operation) -> bool {
    let [_, amount, shift, ..] = body else { return false };
    (piece.opcode, amount.opcode, shift.opcode) == (Opcode::BIT_PIECE, Opcode::LIT, Opcode::SHR)
        && piece.operands[1] == amount.operands[0]
}

fn lane_of(out: &mut Builder, register: Register) -> &mut Builder {
    out.op(Opcode::REGX, [register.0.into()]);
    if is_vector(register) { out.select_lane() } else { out }
}

fn in_space(out: &mut Builder, space: Option<AddressSpace>) -> &mut Builder {
    match space {
        Some(space) => out.with(space as i64, Opcode::FORM_ASPACE_ADDRESS),
        None => out,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_high_half_of_a_register_is_shifted_once() {
        // bregx v18, 0; lit16; shr; lit1; swap; xderef; bit_piece 16, 16
        let given = Builder(vec![0x92, 0x92, 0x0c, 0, 0x40, 0x25, 0x31, 0x16, 0x18, 0x9d, 16, 16]);
        let rules = ClangLocation {
            producer: Producer::Llvm,
            frame_register: None,
            scratch_shift: 0,
            size: 2,
            is_aggregate: false,
        };
        let rewritten = rules.rewrite(given.expression()).unwrap();
        assert!(rewritten.0.ends_with(&[0x40, 0x25, 0x9f, 0x9d, 16, 0]));
    }
}
