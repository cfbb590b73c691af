//! Metadata as text: MessagePack to YAML as LLVM prints it, and back as LLVM's assembler encodes it.
//!
//! [`print()`] and [`verify`] stream over the encoded bytes, since a library's metadata runs to
//! megabytes. [`parse`] gives a [`Value`] tree that the caller may change before [`encode`].
//!
//! ```
//! use gcnkit_object::yaml;
//!
//! let note = yaml::encode(&yaml::parse("amdhsa.version: [1, 2]\namdhsa.kernels: []")?);
//! yaml::verify(&note)?;
//! let mut text = Vec::new();
//! yaml::print(&mut text, &note)?;
//! assert_eq!(text, b"---\namdhsa.kernels:  []\namdhsa.version:\n  - 1\n  - 2\n...\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod encode;
mod parse;
mod print;
mod scalar;
mod schema;
#[cfg(test)]
mod tests;
pub(crate) mod token;

pub use encode::encode;
pub use parse::{ParseError, parse};
pub use print::{print, print_hex};
pub use rmpv::Value;
pub use schema::{SchemaError, is_hsa, verify};
pub use token::DecodeError;

/// How deeply lists and maps may nest. Real metadata nests six deep.
const MAX_DEPTH: usize = 64;
