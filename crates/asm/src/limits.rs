//! Where the assembler stops a source that runs away. See also [`gcnkit_emit::SIZE_LIMIT`].

/// How deeply macros, repetitions and included files may nest, together.
pub const NESTING: usize = 256;

/// How many bytes of text macros, repetitions and included files may come to, together.
pub const EXPANSION: u64 = 1 << 28;

/// What each expansion counts towards [`EXPANSION`] beyond its text, so that empty ones end too.
pub const EXPANSION_OVERHEAD: u64 = 32;

/// How many errors and warnings are reported.
pub const DIAGNOSTICS: usize = 100_000;
