//! Rewrites AMD GPU code inside its containers: code objects, bundles, compressed bundles, offload
//! binaries, and ELF objects, libraries and programs.
//!
//! An [`Edit`] says what to change. [`Edit::apply`] works out the new file, which mostly borrows
//! from the old one, or refuses and says why. [`Edited::save`] and [`Edited::to_bytes`] produce
//! it, and read it back before they hand it over.
//!
//! Host code never moves. Where device code shrinks, its segment is split around the hole; where it
//! outgrows its place, it gets a new segment above the others.
//!
//! ```
//! use gcnkit_container::Input;
//! use gcnkit_edit::Edit;
//!
//! let input = Input::open("../../fixtures/containers/libmulti.so".as_ref())?;
//! let edit = Edit { keep: vec!["gfx1100".parse()?], ..Edit::default() };
//! let smaller = edit.apply(&input)?.to_bytes()?;
//! assert!(smaller.len() < input.bytes().len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compress;
mod edited;
mod elf;
mod error;
mod fat_binary;
mod host;
mod image;
mod keep;
mod plan;
mod rope;

use gcnkit_container::{Bytes, Format, Input, Selection, layout};

pub use compress::{DEFAULT_LEVEL, LEVELS};
pub use edited::Edited;
pub use error::{Cause, Error};
pub use keep::Gpu;
pub use plan::{Action, Outcome};

use error::{Result, refuse};
use plan::Plan;
use rope::Rope;

/// What to change. The default changes nothing.
#[derive(Clone, Default)]
pub struct Edit {
    /// Keep only the images that one of these would load. With none, all are kept.
    pub keep: Vec<Gpu>,
    /// Images to swap, by index, each for the code object that an input is or holds.
    pub replacements: Vec<(usize, Input)>,
    /// Compress every bundle with zstd, at this level.
    pub compress: Option<i32>,
    /// Remove the debug sections of code objects.
    pub strip_debug: bool,
    /// Give each function that has no unwind rules those derived from its code.
    pub add_cfi: bool,
    /// The name and the contents of each `.AMDGPU.comment.NAME` section to add.
    pub comments: Vec<(String, Bytes)>,
    /// The images that `strip_debug`, `add_cfi` and `comments` apply to.
    pub selection: Selection,
}

impl Edit {
    /// Works out the new file. Nothing is written.
    pub fn apply(&self, input: &Input) -> Result<Edited, Error> {
        self.rewrite(input).map_err(|cause| Error::new(input.place(), cause))
    }

    /// Whether it adds or removes sections of code objects, so that `selection` matters.
    pub fn changes_sections(&self) -> bool {
        self.strip_debug || self.add_cfi || !self.comments.is_empty()
    }

    fn rewrite(&self, input: &Input) -> Result<Edited> {
        let bytes = input.bytes();
        let rewrite = if Format::of(bytes) == Format::AmdgpuElf {
            rewrite_code_object
        } else if layout::starts_fat_binary(bytes) {
            fat_binary::rewrite_file
        } else if bytes.starts_with(b"\x7fELF\x02\x01") {
            host::rewrite
        } else {
            match layout::name_of(bytes) {
                Some(_) if bytes.starts_with(b"\x7fELF") => {
                    refuse!("only 64-bit little-endian ELF files can be edited")
                }
                Some("a host file") => refuse!("a PE or COFF file can't be edited"),
                Some(name) => refuse!(
                    "{name} can't be edited; only code objects, binary bundles, offload binaries \
                     and ELF files can"
                ),
                // The walk says what is wrong with it.
                None => fat_binary::rewrite_file,
            }
        };
        let plan = Plan::new(self, input)?;
        let mut edited = rewrite(&plan)?;
        edited.notes.extend(plan.review(&edited.images)?);
        Ok(edited)
    }
}

fn rewrite_code_object(plan: &Plan) -> Result<Edited> {
    plan.refuse_compression("a bare code object")?;
    let bytes = plan.input.bytes();
    let (contents, outcome) = plan.rewrite_image(0, bytes)?;
    Ok(Edited::new(plan.input, contents.unwrap_or_else(|| Rope::from(bytes)), vec![outcome]))
}
