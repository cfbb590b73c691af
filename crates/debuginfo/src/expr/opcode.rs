//! The table of operations: numbers, names and operands.

/// How an operand is encoded, and what it means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    /// An unsigned number of this many bytes.
    Fixed(u8),
    /// A signed number of this many bytes.
    FixedSigned(u8),
    /// An unsigned LEB128 number.
    Unsigned,
    /// A signed LEB128 number.
    Signed,
    /// An address.
    Address,
    /// A register number, in LEB128.
    Register,
    /// The offset of a base type in the unit, in LEB128.
    BaseType,
    /// The offset of an entry in `.debug_info`.
    Reference,
    /// Bytes, after their count in LEB128.
    Block,
    /// Bytes, after their count in one byte.
    ShortBlock,
    /// An expression, after its size in LEB128.
    Expression,
}

use Operand::*;

/// An operation. Those that follow `DW_OP_LLVM_user` are 0x100 plus their sub-opcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub u16);

const USER_BASE: u16 = 0x100;

/// Sub-opcodes from here on stand for operations that have no number yet. No file may hold them.
const FIRST_PROVISIONAL: u16 = 0x170;

type Row = (Opcode, &'static str, &'static [Operand]);

macro_rules! opcodes {
    ($($number:literal $constant:ident $name:literal [$($operand:expr),*])*) => {
        impl Opcode {
            $(#[doc = concat!("`DW_OP_", $name, "`")]
            pub const $constant: Self = Self($number);)*
        }
        const ROWS: &[Row] = &[$((Opcode($number), $name, &[$($operand),*])),*];
    };
}

opcodes! {
    0x03 ADDR "addr" [Address]
    0x06 DEREF "deref" []
    0x08 CONST1U "const1u" [Fixed(1)]
    0x09 CONST1S "const1s" [FixedSigned(1)]
    0x0a CONST2U "const2u" [Fixed(2)]
    0x0b CONST2S "const2s" [FixedSigned(2)]
    0x0c CONST4U "const4u" [Fixed(4)]
    0x0d CONST4S "const4s" [FixedSigned(4)]
    0x0e CONST8U "const8u" [Fixed(8)]
    0x0f CONST8S "const8s" [FixedSigned(8)]
    0x10 CONSTU "constu" [Unsigned]
    0x11 CONSTS "consts" [Signed]
    0x12 DUP "dup" []
    0x13 DROP "drop" []
    0x14 OVER "over" []
    0x15 PICK "pick" [Fixed(1)]
    0x16 SWAP "swap" []
    0x17 ROT "rot" []
    0x18 XDEREF "xderef" []
    0x19 ABS "abs" []
    0x1a AND "and" []
    0x1b DIV "div" []
    0x1c MINUS "minus" []
    0x1d MOD "mod" []
    0x1e MUL "mul" []
    0x1f NEG "neg" []
    0x20 NOT "not" []
    0x21 OR "or" []
    0x22 PLUS "plus" []
    0x23 PLUS_UCONST "plus_uconst" [Unsigned]
    0x24 SHL "shl" []
    0x25 SHR "shr" []
    0x26 SHRA "shra" []
    0x27 XOR "xor" []
    0x28 BRA "bra" [FixedSigned(2)]
    0x29 EQ "eq" []
    0x2a GE "ge" []
    0x2b GT "gt" []
    0x2c LE "le" []
    0x2d LT "lt" []
    0x2e NE "ne" []
    0x2f SKIP "skip" [FixedSigned(2)]
    0x30 LIT "lit" []
    0x50 REG "reg" []
    0x70 BREG "breg" [Signed]
    0x90 REGX "regx" [Register]
    0x91 FBREG "fbreg" [Signed]
    0x92 BREGX "bregx" [Register, Signed]
    0x93 PIECE "piece" [Unsigned]
    0x94 DEREF_SIZE "deref_size" [Fixed(1)]
    0x95 XDEREF_SIZE "xderef_size" [Fixed(1)]
    0x96 NOP "nop" []
    0x97 PUSH_OBJECT_ADDRESS "push_object_address" []
    0x98 CALL2 "call2" [Fixed(2)]
    0x99 CALL4 "call4" [Fixed(4)]
    0x9a CALL_REF "call_ref" [Reference]
    0x9b FORM_TLS_ADDRESS "form_tls_address" []
    0x9c CALL_FRAME_CFA "call_frame_cfa" []
    0x9d BIT_PIECE "bit_piece" [Unsigned, Unsigned]
    0x9e IMPLICIT_VALUE "implicit_value" [Block]
    0x9f STACK_VALUE "stack_value" []
    0xa0 IMPLICIT_POINTER "implicit_pointer" [Reference, Signed]
    0xa1 ADDRX "addrx" [Unsigned]
    0xa2 CONSTX "constx" [Unsigned]
    0xa3 ENTRY_VALUE "entry_value" [Expression]
    0xa4 CONST_TYPE "const_type" [BaseType, ShortBlock]
    0xa5 REGVAL_TYPE "regval_type" [Register, BaseType]
    0xa6 DEREF_TYPE "deref_type" [Fixed(1), BaseType]
    0xa7 XDEREF_TYPE "xderef_type" [Fixed(1), BaseType]
    0xa8 CONVERT "convert" [BaseType]
    0xa9 REINTERPRET "reinterpret" [BaseType]
    0xe0 GNU_PUSH_TLS_ADDRESS "GNU_push_tls_address" []
    0xf0 GNU_UNINIT "GNU_uninit" []
    0xf2 GNU_IMPLICIT_POINTER "GNU_implicit_pointer" [Reference, Signed]
    0xf3 GNU_ENTRY_VALUE "GNU_entry_value" [Expression]
    0xf4 GNU_CONST_TYPE "GNU_const_type" [BaseType, ShortBlock]
    0xf5 GNU_REGVAL_TYPE "GNU_regval_type" [Register, BaseType]
    0xf6 GNU_DEREF_TYPE "GNU_deref_type" [Fixed(1), BaseType]
    0xf7 GNU_CONVERT "GNU_convert" [BaseType]
    0xf9 GNU_REINTERPRET "GNU_reinterpret" [BaseType]
    0xfa GNU_PARAMETER_REF "GNU_parameter_ref" [Fixed(4)]
    0xfb GNU_ADDR_INDEX "GNU_addr_index" [Unsigned]
    0xfc GNU_CONST_INDEX "GNU_const_index" [Unsigned]
    0xfd GNU_VARIABLE_VALUE "GNU_variable_value" [Reference]
    0x101 LLVM_NOP "LLVM_nop" []
    0x102 FORM_ASPACE_ADDRESS "LLVM_form_aspace_address" []
    0x103 PUSH_LANE "LLVM_push_lane" []
    0x104 OFFSET "LLVM_offset" []
    0x105 OFFSET_UCONST "LLVM_offset_uconst" [Unsigned]
    0x106 BIT_OFFSET "LLVM_bit_offset" []
    0x107 CALL_FRAME_ENTRY_REG "LLVM_call_frame_entry_reg" [Register]
    0x108 UNDEFINED "LLVM_undefined" []
    0x109 ASPACE_BREGX "LLVM_aspace_bregx" [Register, Signed]
    0x10a PIECE_END "LLVM_piece_end" []
    0x10b EXTEND "LLVM_extend" [Unsigned, Unsigned]
    0x10c SELECT_BIT_PIECE "LLVM_select_bit_piece" [Unsigned, Unsigned]
    0x170 ASPACE_IMPLICIT_POINTER "LLVM_aspace_implicit_pointer" [Reference, Signed]
    0x171 PUSH_ITERATION "LLVM_push_iteration" []
    0x172 OVERLAY "LLVM_overlay" []
    0x173 BIT_OVERLAY "LLVM_bit_overlay" []
}

/// Operations that come as 32 consecutive opcodes, which differ in a number.
const FAMILIES: [Opcode; 3] = [Opcode::LIT, Opcode::REG, Opcode::BREG];

/// The one-byte opcodes that the extensions had before `DW_OP_LLVM_user`.
const LEGACY: [(u8, Opcode); 11] = [
    (0xe1, Opcode::FORM_ASPACE_ADDRESS),
    (0xe2, Opcode::PUSH_LANE),
    (0xe3, Opcode::OFFSET),
    (0xe4, Opcode::OFFSET_UCONST),
    (0xe5, Opcode::BIT_OFFSET),
    (0xe6, Opcode::CALL_FRAME_ENTRY_REG),
    (0xe7, Opcode::UNDEFINED),
    (0xe8, Opcode::ASPACE_BREGX),
    (0xea, Opcode::PIECE_END),
    (0xeb, Opcode::EXTEND),
    (0xec, Opcode::SELECT_BIT_PIECE),
];

/// What decoding needs of a row, with no pointer to follow.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub opcode: Opcode,
    pub operands: [Option<Operand>; 2],
    row: u8,
}

/// The layout of every opcode, family member and legacy opcode.
static BY_NUMBER: [Option<Layout>; 0x180] = {
    let mut table = [None; 0x180];
    let mut index = 0;
    while index < ROWS.len() {
        let (opcode, _, kinds) = ROWS[index];
        let operands = match *kinds {
            [] => [None; 2],
            [only] => [Some(only), None],
            [first, second, ..] => [Some(first), Some(second)],
        };
        table[opcode.0 as usize] = Some(Layout { opcode, operands, row: index as u8 });
        index += 1;
    }
    index = 0;
    while index < 32 * FAMILIES.len() {
        let first = FAMILIES[index / 32].0 as usize;
        table[first + index % 32] = table[first];
        index += 1;
    }
    index = 0;
    while index < LEGACY.len() {
        table[LEGACY[index].0 as usize] = table[LEGACY[index].1.0 as usize];
        index += 1;
    }
    table
};

impl Opcode {
    /// `DW_OP_LLVM_user`, the byte that precedes the sub-opcode of an extension.
    pub const USER_PREFIX: u8 = 0xe9;

    /// The operation that the byte or `0x100 + sub-opcode` stands for, and its operands.
    #[inline]
    pub(super) fn resolve(number: usize) -> Option<Layout> {
        *BY_NUMBER.get(number)?
    }

    /// The operation called `name`, in any letter case, without `DW_OP_`.
    pub fn named(name: &str) -> Option<Self> {
        ROWS.iter().find(|row| row.1.eq_ignore_ascii_case(name)).map(|row| row.0)
    }

    #[inline]
    fn row(self) -> Option<&'static Row> {
        ROWS.get(usize::from(Self::resolve(self.0.into())?.row))
    }

    /// The name without `DW_OP_`, and for a family without the number.
    #[inline]
    pub fn name(self) -> &'static str {
        self.row().map_or("unknown", |row| row.1)
    }

    /// The operands that follow the opcode.
    #[inline]
    pub fn operands(self) -> &'static [Operand] {
        self.row().map_or(&[], |row| row.2)
    }

    /// Whether this is `lit`, `reg` or `breg`, whose opcode holds a number from 0 to 31.
    #[inline]
    pub fn is_family(self) -> bool {
        matches!(self, Self::LIT | Self::REG | Self::BREG)
    }

    /// The number that `byte`, an opcode of this family, holds; 0 if this is no family.
    #[inline]
    pub(super) fn member(self, byte: u8) -> u64 {
        if self.is_family() { u64::from(byte) - u64::from(self.0) } else { 0 }
    }

    /// The number that follows [`Self::USER_PREFIX`], if this is an extension.
    pub fn sub_opcode(self) -> Option<u8> {
        self.0.checked_sub(USER_BASE).map(|number| number as u8)
    }

    /// Whether the extensions define this operation but give it no number.
    pub fn is_provisional(self) -> bool {
        self.0 >= FIRST_PROVISIONAL
    }

    /// Appends the bytes that select this operation.
    pub fn encode(self, out: &mut Vec<u8>) {
        match self.sub_opcode() {
            Some(number) => out.extend([Self::USER_PREFIX, number]),
            None => out.push(self.0 as u8),
        }
    }
}
