//! A linker for AMDGPU code objects, which lays them out as `ld.lld -shared` does.
//!
//! [`link`] takes relocatable objects, archives and other code objects as [`Input`]s, and gives a
//! [`Linked`] image, ready to be written.
//!
//! ```
//! use gcnkit_link::{Input, Options, link};
//!
//! let object = include_bytes!("../../../fixtures/link/kernel.o");
//! let library = include_bytes!("../../../fixtures/link/library.a");
//! let inputs = [Input::new("kernel.o", object), Input::new("library.a", library)];
//! let image = link(&inputs, &Options::default())?.to_vec()?;
//! assert!(!gcnkit_object::CodeObject::parse(&image)?.is_relocatable());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Phases
//!
//! | Module | Decides |
//! |---|---|
//! | `load`, `symbols`, `anchors` | which files take part, and what each name refers to |
//! | `target` | the output's processor and modes |
//! | `liveness` | which sections are kept |
//! | `scan` | which references need a GOT slot or a dynamic relocation |
//! | `sections`, `merge`, `frames` | the output sections and what goes in them |
//! | `layout` | addresses, segments and file offsets |
//! | `dynamic`, `symtab`, `headers` | the tables that the linker writes itself |
//! | `write`, `relocate` | nothing: they stream the image, a piece at a time |

mod anchors;
mod dynamic;
mod error;
mod frames;
mod headers;
mod input;
mod layout;
mod liveness;
mod load;
mod merge;
mod options;
mod record;
mod relocate;
mod scan;
mod sections;
mod symbols;
mod symtab;
mod target;
mod write;

use std::io::Write;

pub use error::{Error, Errors};
pub use options::{
    Binding, BuildId, Compression, Discard, HashStyle, Input, Options, Strip, SymbolValue,
};

/// The largest alignment that a section may ask for.
pub const MAX_ALIGNMENT: u64 = 1 << 24;

/// The largest image, in memory or as a file.
pub const MAX_IMAGE_SIZE: u64 = 1 << 36;

/// A code object that has been laid out. It borrows its contents from the inputs.
pub struct Linked<'a> {
    options: &'a Options,
    files: Vec<input::File<'a>>,
    libraries: Vec<load::Library<'a>>,
    symbols: symbols::Symbols<'a>,
    target: target::Target,
    references: scan::References,
    sections: Vec<sections::OutputSection<'a>>,
    segments: Vec<layout::Segment>,
    /// The ELF header and the section header table, which belong to no section.
    headers: Vec<sections::Chunk>,
}

/// Resolves symbols and lays out a code object. Nothing is relocated until it is written.
pub fn link<'a>(inputs: &'a [Input<'a>], options: &'a Options) -> Result<Linked<'a>, Errors> {
    let load::Loaded { files, libraries, symbols } = load::load(inputs, options)?;
    let mut linked = Linked {
        options,
        target: target::common_target(&files, &libraries)?,
        files,
        libraries,
        symbols,
        references: Default::default(),
        sections: Vec::new(),
        segments: Vec::new(),
        headers: Vec::new(),
    };
    linked.define_linker_symbols()?;
    linked.find_live_sections()?;
    linked.define_section_bounds();
    linked.scan_relocations()?;
    let frames = linked.select_frames()?;
    let exports = linked.select_exports();
    linked.gather_sections(&frames, &exports)?;
    linked.assign_addresses()?;
    linked.write_frames(&frames)?;
    linked.write_dynamic_tables(&exports);
    linked.write_symbol_table();
    linked.compress_debug_sections()?;
    linked.write_headers()?;
    linked.write_build_id()?;
    Ok(linked)
}

impl Linked<'_> {
    /// Relocates the image and writes it to `out`. After an error, part of it may have been written.
    pub fn write_to(&self, out: &mut dyn Write) -> Result<(), Errors> {
        self.stream_image(out)
    }

    /// Relocates the image and returns it.
    pub fn to_vec(&self) -> Result<Vec<u8>, Errors> {
        let mut image = Vec::new();
        self.write_to(&mut image)?;
        Ok(image)
    }

    /// The sections that [`Options::gc_sections`] removed, each as `file:(section)`.
    pub fn removed_sections(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|file| {
            let unused =
                file.sections.iter().filter(|section| section.state == input::State::Unused);
            unused.map(|section| format!("{}:({})", file.name, error::text(section.header.name)))
        })
    }
}
