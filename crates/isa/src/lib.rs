//! AMD GPU instructions from gfx8 to gfx12: tables, bytes and text.
//!
//! An [`Isa`] is a processor with a wave size and features. It decodes bytes or parses text into an
//! [`Instruction`], which holds its own bytes, prints as LLVM does, and tells its [`Class`] and its
//! [`Operand`]s. Nothing allocates but an error.
//!
//! ```
//! use gcnkit_isa::{Access, Class, Isa, Value};
//!
//! let isa = Isa::new("gfx90a")?;
//! let load = isa.assemble("global_load_dwordx2 v[2:3], v0, s[4:5] offset:16")?;
//! assert_eq!(load.bytes(), [0x10, 0x80, 0x54, 0xdc, 0x00, 0x00, 0x04, 0x02]);
//!
//! for (_offset, decoded) in isa.instructions(load.bytes()) {
//!     let instruction = decoded.expect("valid bytes");
//!     assert_eq!(instruction.class(), Class::Load);
//!     let written = instruction.operands().find(|operand| operand.access == Access::Write);
//!     let Some(Value::Register(register)) = written.map(|operand| operand.value) else { panic!() };
//!     assert_eq!((register.index, register.count), (2, 2));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Everything is driven by the rows in `tables/`, which its `README.md` describes. A row gives a
//! form: a mnemonic, an opcode and a shape, that is, a list of slots. A slot has a kind and a place
//! in the word. Each kind prints and parses in one module under `operand`.

mod check;
mod cursor;
mod decode;
mod field;
mod hash;
mod inspect;
mod instruction;
mod isa;
mod operand;
mod parse;
mod register;
mod statement;
mod suggest;
mod table;

pub use decode::Instructions;
pub use inspect::{Access, Class, Counter, Operand, Value, ValueType};
pub use instruction::Instruction;
pub use isa::{Isa, IsaError};
pub use register::{Register, RegisterFile};
pub use statement::{
    Evaluated, Expressions, Fixup, FixupKind, ParseError, Parsed, RegisterCounts, Warning,
};
