//! DWARF expressions, with the extensions for heterogeneous debugging: bytes ↔ operations ↔ text.
//!
//! ```
//! use gcnkit_debuginfo::expr::{Expression, Opcode};
//! let expression = Expression::new(&[0x90, 0x82, 0x14, 0xe9, 0x05, 0x08], Default::default());
//! let last = expression.operations().last().unwrap()?;
//! assert_eq!((last.opcode, last.operands[0]), (Opcode::OFFSET_UCONST, 8));
//! assert_eq!(expression.to_string(), "regx v2; LLVM_offset_uconst 8");
//! # Ok::<(), gcnkit_debuginfo::Error>(())
//! ```

mod builder;
mod opcode;
mod text;

pub use builder::Builder;
pub use opcode::{Opcode, Operand};
pub use text::{SyntaxError, assemble, hex_bytes};

use opcode::Layout;

use crate::{Problem, Reader, Register, Result};

/// How deeply `DW_OP_entry_value` may nest.
pub const MAX_NESTING: usize = 16;

/// What the sizes of operands depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    /// The bytes in an address.
    pub address_size: u8,
    /// The bytes in an offset into `.debug_info`.
    pub reference_size: u8,
    /// Whether the bytes come from [`assemble`], and so may hold operations that have no number.
    pub provisional: bool,
}

/// DWARF32 with 64-bit addresses, as in nearly every code object.
impl Default for Encoding {
    fn default() -> Self {
        Self { address_size: 8, reference_size: 4, provisional: false }
    }
}

impl From<gimli::Encoding> for Encoding {
    fn from(unit: gimli::Encoding) -> Self {
        let address_size = unit.address_size;
        let reference_size = if unit.version == 2 { address_size } else { unit.format.word_size() };
        Self { address_size, reference_size, provisional: false }
    }
}

/// The bytes of an expression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Expression<'a> {
    /// The encoded operations.
    pub bytes: &'a [u8],
    /// The sizes of their operands.
    pub encoding: Encoding,
}

/// One decoded operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operation<'a> {
    /// What it does. A family is given by its first member, a legacy opcode by today's.
    pub opcode: Opcode,
    /// Its operands, signed ones in two's complement and a block as its length. The number in the
    /// opcode of a family comes first, so `breg5 -8` has the operands of `bregx 5 -8`.
    pub operands: [u64; 2],
    /// The contents of its block or inner expression.
    pub block: &'a [u8],
    /// Where it starts in the expression.
    pub offset: usize,
    /// Where the next one starts.
    pub end: usize,
}

impl Operation<'_> {
    /// The first operand, as a register.
    #[inline]
    pub fn register(&self) -> Register {
        Register(u32::try_from(self.operands[0]).unwrap_or(u32::MAX))
    }

    /// The operands that follow the opcode, each with its kind.
    #[inline]
    pub fn explicit_operands(&self) -> impl Iterator<Item = (Operand, u64)> {
        let values = self.operands.into_iter().skip(self.opcode.is_family().into());
        self.opcode.operands().iter().copied().zip(values)
    }

    /// Where `DW_OP_skip` or `DW_OP_bra` goes, unless that is before the start.
    pub fn branch_target(&self) -> Option<usize> {
        self.end.checked_add_signed(self.operands[0] as isize)
    }
}

impl<'a> Expression<'a> {
    /// The expression in `bytes`.
    pub fn new(bytes: &'a [u8], encoding: Encoding) -> Self {
        Self { bytes, encoding }
    }

    /// Decodes the operation that starts at `offset`. An error's offset is that of the operation.
    #[inline(always)]
    pub fn operation_at(&self, offset: usize) -> Result<Operation<'a>> {
        // Most operations are one byte.
        if let Some(&byte) = self.bytes.get(offset)
            && let Some(Layout { opcode, operands: [None, _], .. }) = Opcode::resolve(byte.into())
        {
            let operands = [opcode.member(byte), 0];
            return Ok(Operation { opcode, operands, block: &[], offset, end: offset + 1 });
        }
        let start = Reader::new("expression", self.bytes).at(offset as u64);
        self.decode(start).map_err(|error| start.error(error.problem().clone()))
    }

    #[inline(always)]
    fn decode(&self, mut reader: Reader<'a>) -> Result<Operation<'a>> {
        let offset = reader.offset() as usize;
        let byte = reader.u8()?;
        let Layout { opcode, operands: kinds, .. } = if byte == Opcode::USER_PREFIX {
            let number = reader.uleb()?;
            Opcode::resolve(0x100 + number.min(0xff) as usize)
                .filter(|layout| self.encoding.provisional || !layout.opcode.is_provisional())
                .ok_or_else(|| {
                    reader.error(Problem::Unknown("DW_OP_LLVM_user operation", number))
                })?
        } else {
            Opcode::resolve(byte.into())
                .ok_or_else(|| reader.error(Problem::Unknown("operation", byte.into())))?
        };
        let mut block = &[][..];
        let first = match kinds[0] {
            Some(kind) => self.operand(kind, &mut reader, &mut block)?,
            None => 0,
        };
        let operands = match kinds[1] {
            Some(kind) => [first, self.operand(kind, &mut reader, &mut block)?],
            None if opcode.is_family() => [opcode.member(byte), first],
            None => [first, 0],
        };
        Ok(Operation { opcode, operands, block, offset, end: reader.offset() as usize })
    }

    #[inline(always)]
    fn operand(&self, kind: Operand, reader: &mut Reader<'a>, block: &mut &'a [u8]) -> Result<u64> {
        match kind {
            Operand::Fixed(size) => reader.unsigned(size),
            Operand::FixedSigned(size) => reader.signed(size).map(|value| value as u64),
            Operand::Unsigned | Operand::Register | Operand::BaseType => reader.uleb(),
            Operand::Signed => reader.sleb().map(|value| value as u64),
            Operand::Address => reader.unsigned(self.encoding.address_size),
            Operand::Reference => reader.unsigned(self.encoding.reference_size),
            Operand::Block | Operand::Expression | Operand::ShortBlock => {
                let length = if kind == Operand::ShortBlock {
                    reader.u8()?.into()
                } else {
                    reader.uleb()?
                };
                *block = reader.bytes(length)?;
                Ok(length)
            }
        }
    }

    /// The operations in order. The first error is the last item: nothing after it can be found.
    pub fn operations(&self) -> impl Iterator<Item = Result<Operation<'a>>> + use<'a> {
        let (expression, mut offset) = (*self, 0);
        std::iter::from_fn(move || {
            (offset < expression.bytes.len()).then(|| {
                let operation = expression.operation_at(offset);
                offset = operation.as_ref().map_or(usize::MAX, |operation| operation.end);
                operation
            })
        })
    }

    /// The expression inside `operation`, if it has one.
    #[inline]
    pub fn inner(&self, operation: &Operation<'a>) -> Option<Self> {
        let nests = operation.opcode.operands() == [Operand::Expression];
        nests.then_some(Self { bytes: operation.block, ..*self })
    }

    /// Checks that everything decodes and that each branch goes to an operation or to the end.
    /// `visit` sees every operation, those of inner expressions too, and may object to it.
    pub fn check(&self, visit: &mut dyn FnMut(&Operation) -> Option<Problem>) -> Result<()> {
        self.check_nested(0, visit)
    }

    fn check_nested(
        &self,
        depth: usize,
        visit: &mut dyn FnMut(&Operation) -> Option<Problem>,
    ) -> Result<()> {
        let mut starts: Option<Vec<usize>> = None;
        for operation in self.operations() {
            let operation = operation?;
            let fail = |problem| crate::Error::new("expression", operation.offset as u64, problem);
            if let Some(problem) = visit(&operation) {
                return Err(fail(problem));
            }
            if matches!(operation.opcode, Opcode::BRA | Opcode::SKIP) {
                let starts = starts.get_or_insert_with(|| self.boundaries());
                if operation.branch_target().is_none_or(|to| starts.binary_search(&to).is_err()) {
                    return Err(fail(Problem::Malformed("branch to no operation's start")));
                }
            }
            if let Some(inner) = self.inner(&operation) {
                if depth == MAX_NESTING {
                    return Err(fail(Problem::Limit("nesting of expressions", MAX_NESTING)));
                }
                inner.check_nested(depth + 1, visit).map_err(|e| fail(e.problem().clone()))?;
            }
        }
        Ok(())
    }

    /// Whether `target` is a short way after `start`, and is reached by decoding from there.
    pub(crate) fn is_near_boundary(&self, mut start: usize, target: usize) -> bool {
        while (1..64).contains(&target.wrapping_sub(start)) {
            let Ok(operation) = self.operation_at(start) else { return false };
            start = operation.end;
        }
        start == target
    }

    /// The offsets to which a branch may go, in order.
    pub(crate) fn boundaries(&self) -> Vec<usize> {
        std::iter::once(0)
            .chain(self.operations().flatten().map(|operation| operation.end))
            .collect()
    }
}
