//! Turns an AMDGPU code object into assembly source that assembles back to the same bytes.
//!
//! [`disassemble`] works in three steps. It cuts the object's sections into *pieces* (functions,
//! kernel descriptors, variables and what lies between), finds every reference from one place to
//! another, and prints the pieces with a label or symbol for each reference, so that the source
//! stays right when instructions are added.
//!
//! [`descriptor::write_listing`] and [`SourceLines`] are shared with the `objdump` drop-in.
//!
//! ```
//! use gcnkit_disasm::{Options, disassemble};
//! use gcnkit_object::CodeObject;
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/listings/calls-gfx942.co");
//! let bytes = std::fs::read(path)?;
//! let options = Options { kernels: Some(&[b"spell"]), ..Options::default() };
//! let mut source = Vec::new();
//! disassemble(CodeObject::parse(&bytes)?, &options, &mut source)?;
//! assert!(String::from_utf8(source)?.contains(".amdhsa_kernel spell"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod descriptor;
mod names;
mod print;
mod program;
mod source_lines;

use std::io::{self, Write};

use gcnkit_object::CodeObject;
pub use names::write_name;
pub use source_lines::{Location, SourceLines, SourceStyle};

use crate::program::Program;

/// What [`disassemble`] prints.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// The symbol names of the kernels to print, with all that they refer to. `None` prints the
    /// whole object.
    pub kernels: Option<&'a [&'a [u8]]>,
    /// Whether source lines are interleaved as comments.
    pub source: bool,
    /// Whether each instruction has its address in a comment.
    pub addresses: bool,
    /// Whether each instruction has the number of live registers in a comment.
    pub live: bool,
    /// Whether to print each function's control-flow graph in Graphviz's DOT, instead of source.
    pub graph: bool,
}

/// Why a code object can't be disassembled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The object is damaged.
    #[error(transparent)]
    Object(#[from] gcnkit_object::Error),
    /// Its instruction set isn't supported.
    #[error(transparent)]
    Isa(#[from] gcnkit_isa::IsaError),
    /// It holds something that assembly source can't express.
    #[error("{0}")]
    Unsupported(String),
    /// A name in [`Options::kernels`] is no kernel of the object.
    #[error("there is no kernel named {0}")]
    NoKernel(String),
    /// The output can't be written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Writes `object` as assembly source, and returns warnings for the user.
pub fn disassemble(
    object: CodeObject<'_>,
    options: &Options<'_>,
    out: &mut dyn Write,
) -> Result<Vec<String>, Error> {
    let program = Program::read(object, options.kernels)?;
    let mut warnings = print::write(&program, options, out)?;
    warnings.extend(program.warnings);
    Ok(warnings)
}
