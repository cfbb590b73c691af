//! What lookups give. Text is bytes, as it is in the file.

use crate::Address;

/// A source file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceFile<'a> {
    /// Its path, joined to the directory of the compilation.
    pub path: Vec<u8>,
    /// Its path as the compiler was given it.
    pub relative_path: Vec<u8>,
    /// Its text, if the debug information holds it.
    pub text: Option<&'a [u8]>,
}

/// A position in the source. What is unknown is `None` or 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Location<'a> {
    /// The file.
    pub file: Option<&'a SourceFile<'a>>,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// Tells apart blocks of code that have the same position.
    pub discriminator: u32,
}

/// The source position of a run of instructions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line<'a> {
    /// The position.
    pub location: Location<'a>,
    /// The address after the last instruction of the run.
    pub end: u64,
    /// Whether the position is borrowed from earlier code.
    pub is_approximate: bool,
}

/// A function, or an inlined copy of one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Function<'a> {
    /// Its name in the source, with no scope.
    pub name: Option<&'a [u8]>,
    /// Its mangled name.
    pub linkage_name: Option<&'a [u8]>,
    /// Where it is declared.
    pub declaration: Location<'a>,
    /// Its first address, if its code is all in one piece.
    pub start: Option<u64>,
}

/// One level of the calls that are active at an address.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Frame<'a> {
    /// The function, if the debug information knows it.
    pub function: Option<Function<'a>>,
    /// For the innermost frame the position of the instruction, and for others that of the call.
    pub location: Location<'a>,
    /// Whether it was inlined into the next frame.
    pub is_inlined: bool,
}

/// A local variable or a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Variable<'a> {
    /// The name of the function that it belongs to.
    pub function: Option<&'a [u8]>,
    /// Its name.
    pub name: Option<&'a [u8]>,
    /// Where it is declared.
    pub declaration: Location<'a>,
    /// Its offset from the frame base, if it has a plain slot there.
    pub frame_offset: Option<i64>,
    /// Its size in bytes.
    pub size: Option<u64>,
}

/// A function, variable or label in the symbol table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Its mangled name.
    pub name: &'a [u8],
    /// Where it starts.
    pub address: Address,
    /// Its size, or 0 if it has none.
    pub size: u64,
    /// For a local symbol, the source file that the table names for it.
    pub file: Option<&'a [u8]>,
}
