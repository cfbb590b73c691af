//! Builds AMDGPU objects and assembly text, for compilers, JITs and assemblers.
//!
//! An [`Emitter`] takes one call for each label, instruction or directive. The same calls give a
//! relocatable object with LLVM 22's bytes, or LLVM's assembly text, as its [`Config`] says.
//!
//! A [`module::Module`] adds functions, globals and variables on top. [`syntax`] reads the
//! expressions that instructions take as operands.
//!
//! ```
//! use gcnkit_emit::{Config, Emitter, Format};
//!
//! let mut emitter = Emitter::new(Config::new("gfx942".parse()?)?.with_format(Format::Text));
//! let table = emitter.symbol("table");
//! emitter.label(table)?;
//! emitter.value(table, 8)?;
//! assert!(emitter.finish()?.ends_with(b"table:\n\t.quad\ttable\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # A kernel with debug information
//!
//! ```
//! # mod example {
#![doc = include_str!("../examples/kernel.rs")]
//! # pub fn check() { assert!(build(Format::Object).unwrap().starts_with(b"\x7fELF")); }
//! # }
//! # example::check();
//! ```

mod config;
mod data;
mod dwarf;
mod emitter;
mod error;
mod expr;
mod instruction;
mod kernel;
pub mod module;
mod object;
mod print;
mod section;
mod symbol;
pub mod syntax;

pub use config::{Config, Format, Os, Triple};
pub use data::Pattern;
pub use dwarf::{Cfi, CfiOperand, FrameSections, Location, SourceFile};
pub use emitter::Emitter;
pub use error::{Error, FinishError, LateError};
pub use expr::{Binary, Compound, Expr, Function, Specifier, Unary};
pub use gcnkit_debuginfo::{Register, RegisterKind};
pub use gcnkit_object::{RelocationKind, yaml};
pub use kernel::{DescriptorSetting, LegacyHeader};
pub use section::{Section, SectionType, flags};
pub use symbol::{Assignment, Binding, Symbol, SymbolType, Visibility};

/// The most bytes that an object's sections may hold together.
pub const SIZE_LIMIT: u64 = 1 << 30;
