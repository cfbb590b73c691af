//! Control flow and data flow over AMD GPU machine code.
//!
//! A [`Function`] is a run of code, from a code object or from anywhere else. Its [`Graph`] has the
//! instructions in basic blocks. On that rest [`Liveness`], which gives the register pressure,
//! [`spills`], and [`Frames`]: the unwind rules that the code itself implies, for code whose
//! compiler wrote none. [`cfi`] turns those into DWARF, for the unwinder and to check a compiler's
//! against. Addresses are the function's own; callers add source lines.
//!
//! ```
//! use gcnkit_flow::{Frames, Function, Home, ReturnAddress};
//! use gcnkit_isa::Isa;
//!
//! let isa = Isa::new("gfx942")?;
//! let mut code = Vec::new();
//! for text in ["s_add_i32 s32, s32, 16", "s_add_i32 s32, s32, -16", "s_setpc_b64 s[30:31]"] {
//!     code.extend(isa.assemble(text)?.bytes());
//! }
//! let frames = Frames::derive(&Function::new(isa, 0x100, &code))?;
//! let row = frames.row_at(0x104).unwrap();
//! assert_eq!(row.cfa.map(|cfa| (cfa.sgpr, cfa.offset)), Some((32, -16)));
//! assert_eq!(row.return_address, ReturnAddress::In([Home::Scalar(30), Home::Scalar(31)]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod cfi;
mod frames;
mod function;
mod graph;
mod liveness;
mod loops;
mod registers;
mod spills;

pub use frames::{Frames, Home, Lanes, Pointer, ReturnAddress, Row, Slot, Undecided};
pub use function::{Function, wave_size};
pub use graph::{Block, Exit, Graph, Step};
pub use liveness::{Liveness, Pressure};
pub use registers::{Reg, RegisterSet};
pub use spills::{Spill, SpillKind, spills};
