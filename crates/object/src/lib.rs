//! AMDGPU code objects: sections, symbols, relocations, notes, metadata and kernel descriptors.
//!
//! [`CodeObject`] is a view of an ELF image that copies nothing and reads only what is asked for.
//! [`CodeObject::kernels`] joins what the metadata, the symbols and the descriptors say about each
//! kernel. [`Relocation`] and [`RelocationKind`] name and apply every `R_AMDGPU_*` type.
//!
//! ```
//! use gcnkit_object::CodeObject;
//!
//! let bytes = std::fs::read("../../fixtures/listings/calls-gfx942.co")?;
//! let kernels = CodeObject::parse(&bytes)?.kernels()?;
//! let spell = kernels.iter().find(|kernel| kernel.metadata.name == "spell").unwrap();
//! assert_eq!(spell.metadata.wave_size, Some(64));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code_object;
pub mod descriptor;
mod error;
mod kernel;
mod metadata;
mod note;
mod relocation;
mod section;
mod symbol;
pub mod yaml;

pub use code_object::{CodeObject, string_at};
pub use error::Error;
pub use kernel::Kernel;
pub use metadata::{Argument, KernelMetadata, MetadataError};
pub use note::{NT_AMD_HSA_METADATA, NT_AMDGPU_METADATA, Note};
/// ELF's structures and constants.
pub use object::elf;
pub use relocation::{Base, Field, RELOCATION_KINDS, Relocation, RelocationError, RelocationKind};
pub use section::Section;
pub use symbol::{STT_AMDGPU_HSA_KERNEL, Symbol, SymbolTable};
