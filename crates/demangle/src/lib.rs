//! Itanium C++ names, demangled as LLVM spells them.
//!
//! [`demangle`] converts one name. A [`Demangler`] converts many and allocates nothing once warm.
//!
//! ```
//! let mut demangler = gcnkit_demangle::Demangler::new();
//! let kernel = "_ZN3gpu5scaleIDF16_Li4EEEvPU3AS1T_";
//! assert_eq!(demangler.demangle(kernel), Some("void gpu::scale<_Float16, 4>(_Float16 AS1*)"));
//! assert_eq!(demangler.template_name(kernel), Some("gpu::scale"));
//! assert_eq!(gcnkit_demangle::demangle("main"), "main");
//! ```
//!
//! # How it works
//!
//! No syntax tree is built. A mangled name lists its parts in nearly the order in which they are
//! printed, so the parser writes text as it reads, and a back-reference is a copy of earlier text.
//! The few parts that print out of order (return types, declarators) are cut out and pasted back
//! (`text`). A parameter pack is written as a placeholder, which its expansion replaces once for
//! each element (`packs`).

mod encoding;
mod expressions;
mod literals;
mod names;
mod operators;
mod packs;
mod parser;
mod templates;
mod text;
mod types;

use std::borrow::Cow;

use parser::{Detail, Memory, Parser};

/// Names that nest types, expressions or scopes deeper than this are refused.
pub const MAX_DEPTH: u32 = 512;

/// Names that are longer than this, or take more bytes of copying to demangle, are refused.
pub const MAX_TEXT: usize = 16 << 20;

/// A demangler that keeps its buffers from one name to the next.
#[derive(Debug, Default, Clone)]
pub struct Demangler {
    memory: Memory,
}

impl Demangler {
    /// Creates a demangler. Nothing is allocated until the first mangled name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the text that `llvm-cxxfilt` prints for `mangled`.
    ///
    /// Gives `None` if it is not a valid Itanium name, or passes [`MAX_DEPTH`] or [`MAX_TEXT`].
    pub fn demangle(&mut self, mangled: &str) -> Option<&str> {
        self.run(mangled, Detail::Full)
    }

    /// Returns the qualified name alone, which all instantiations and overloads share: no
    /// template arguments, parameters, return type or suffix such as `.kd`.
    ///
    /// Gives `None` for names that are invalid or past a limit, as [`Self::demangle`] does.
    pub fn template_name(&mut self, mangled: &str) -> Option<&str> {
        self.run(mangled, Detail::NameOnly)
    }

    fn run(&mut self, mangled: &str, detail: Detail) -> Option<&str> {
        if !mangled.starts_with('_') || mangled.len() > MAX_TEXT {
            return None;
        }
        let mut parser = Parser::new(mangled.as_bytes(), std::mem::take(&mut self.memory), detail);
        let parsed = parser.symbol();
        self.memory = parser.into_memory();
        parsed?;
        str::from_utf8(self.memory.text.as_bytes()).ok()
    }
}

/// Demangles `name`, or returns it as it is if it is not a valid Itanium name.
pub fn demangle(name: &str) -> Cow<'_, str> {
    match Demangler::new().demangle(name) {
        Some(text) => Cow::Owned(text.to_owned()),
        None => Cow::Borrowed(name),
    }
}
