//! DWARF for AMD GPUs, with the extensions for heterogeneous debugging.
//!
//! [`Sections`] finds the debug sections of a code object, and inflates and relocates each on first
//! use; [`Sections::gimli`] hands them to gimli. [`info`] reads units and entries, [`lists`],
//! [`line`](mod@line), [`macros`] and [`name_index`] the tables around them, and [`verify`] checks it all.
//! [`expr`] decodes expressions and [`cfi`] call frame information, both with AMDGPU's extensions
//! and with registers as [`Register`]. [`eval`] evaluates expressions over a [`wave::WaveState`], and
//! [`frame`] builds on it to find a wave's callers and variables.
//!
//! ```
//! use gcnkit_debuginfo::{Sections, info::Dwarf};
//! use gcnkit_object::CodeObject;
//!
//! let bytes = std::fs::read("../../fixtures/dwarf/fork-gfx90a-O2.o")?;
//! let sections = Sections::new(&CodeObject::parse(&bytes)?);
//! let dwarf = Dwarf::new(&sections);
//! let mut entries = dwarf.units().flat_map(|unit| unit.entries());
//! let function = entries.find(|entry| entry.name() == Some(b"descend")).unwrap();
//! assert!(function.covers(0x10));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
pub mod cfi;
pub mod constants;
mod error;
pub mod eval;
pub mod expr;
pub mod frame;
pub mod info;
pub mod line;
pub mod lists;
pub mod macros;
pub mod name_index;
mod reader;
mod register;
mod sections;
mod split;
mod type_name;
pub mod verify;
pub mod wave;

pub use address::{Address, AddressRange};
pub use error::{Error, Problem, Result};
pub use reader::{Contribution, Reader};
pub use register::{Register, RegisterKind};
pub use sections::{Section, SectionId, Sections};
pub use split::{split_file_candidates, with_split_unit};
pub use type_name::{Spelling, append_type_name};
