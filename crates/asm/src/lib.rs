//! An assembler for AMD GPUs, which reads the GNU language as LLVM's assembler does.
//!
//! [`assemble`] turns source into calls on a [`gcnkit_emit::Emitter`], in one pass, and returns the
//! object with every [`Diagnostic`] that it met. [`Options`] chooses the target and the debug
//! information.
//!
//! ```
//! let source = r#"
//!     .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
//!     .macro pair first
//!       .long \first, \first + 1
//!     .endm
//!     pair 2
//!     pair (1 / 0)
//! "#;
//! let outcome = gcnkit_asm::assemble("pairs.s", source.as_bytes(), &Default::default());
//! assert!(outcome.output.is_none());
//! let report = outcome.diagnostics[0].to_string();
//! assert!(report.starts_with("pairs.s:4:16: error: division by zero"));
//! assert!(report.contains("pairs.s:7:5: note: in the expansion of macro 'pair'"));
//! ```

mod assembler;
mod diagnostic;
mod directives;
pub mod limits;
mod macros;
mod passes;
mod scope;
mod source;

use std::path::{Path, PathBuf};

pub use diagnostic::{Diagnostic, Severity, Site, Within};
pub use gcnkit_emit::{Config, Format};
use gcnkit_target::TargetId;
use source::Source;

/// How to assemble.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The GPU. It overrides the source's `.amdgcn_target`, without which it is required.
    pub gpu: Option<TargetId>,
    /// Features such as `+wavefrontsize64,+cumode`, as LLVM's `-mattr` takes them.
    pub features: String,
    /// Where `.include` and `.incbin` look, after the working directory and before the directory of
    /// the file that they are in.
    pub include_dirs: Vec<PathBuf>,
    /// Symbols that have a value from the start.
    pub definitions: Vec<(String, i64)>,
    /// Describes the source itself in DWARF, unless it has line information of its own.
    pub debug: bool,
    /// With [`Options::debug`], describes the source even so, and sets its own debug information
    /// aside. For tools that point at the lines of the assembly: an instruction in a macro, a
    /// repetition or an included file gets the line that it is written on, and as its discriminator
    /// the line of the main file that led there.
    pub replaces_debug: bool,
    /// What that description gives as its producer, if not this assembler.
    pub producer: Option<String>,
    /// Gives every function a frame in `.debug_frame`, and writes no `.eh_frame`. With
    /// [`Options::debug`], frames that have no rules get those that data flow finds.
    pub force_frames: bool,
    /// The augmentation string of `.debug_frame`'s CIEs.
    pub frame_augmentation: String,
    /// Works as `llvm-mc` does, with exactly these settings: nothing is taken from the source,
    /// `.amdgcn_target` must agree, and an error ends the block of directives that it is in.
    pub llvm: Option<Config>,
}

/// What came of assembling.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The object, or the text, unless there were errors.
    pub output: Option<Vec<u8>>,
    /// If text was asked for and there were errors, the text of the other statements.
    pub partial_text: Vec<u8>,
    /// The errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// What `.print` directives said.
    pub printed: Vec<u8>,
}

/// Assembles `source`, which diagnostics and debug information call `name`.
pub fn assemble(name: &str, source: &[u8], options: &Options) -> Outcome {
    passes::run(&Source::from_bytes(name, source), options)
}

/// Assembles the file at `path`, little of which is in memory at any time.
pub fn assemble_file(path: &Path, options: &Options) -> std::io::Result<Outcome> {
    Ok(passes::run(&Source::open(path)?, options))
}

/// Reads `NAME=VALUE` for [`Options::definitions`]. The value is an integer as assembly writes it.
pub fn parse_definition(text: &str) -> Option<(String, i64)> {
    use gcnkit_emit::syntax::{Cursor, Number};
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
    let mut cursor = Cursor::new(value.as_bytes());
    let sign = if cursor.eat(b'-') { -1 } else { 1 };
    let Ok(Number::Integer(value)) = cursor.number() else { return None };
    let value = u64::try_from(value).ok().filter(|_| cursor.at_end())?;
    Some((name.trim().into(), (value as i64).wrapping_mul(sign)))
}

/// Whether both paths lead to one existing file, so that writing one would destroy the other.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    first.is_file()
        && first
            .canonicalize()
            .is_ok_and(|first| second.canonicalize().is_ok_and(|second| first == second))
}
