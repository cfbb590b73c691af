//! Finds GPU device images in bundles, libraries, archives and wheels, through any nesting.
//!
//! An [`Input`] is a mapped file or a buffer. A [`Walk`] over inputs or folders yields what it
//! finds in file order: mostly [`Bundle`]s, whose [`Image`]s are one piece of code built for
//! several targets. Nothing large is read or inflated before [`Image::load`]. [`Walk::map`] works
//! on the images that a [`Selection`] picks, on all cores and in order.
//!
//! ```
//! use gcnkit_container::{Found, Input};
//!
//! let mut images = Vec::new();
//! for found in Input::open("../../examples/libdemo.so".as_ref())?.walk() {
//!     if let Found::Bundle(bundle) = found? {
//!         for image in &bundle.images {
//!             images.push(format!("{}: {} bytes", image.target, image.load()?.len()));
//!         }
//!     }
//! }
//! assert_eq!(images, ["gfx1100: 13064 bytes", "gfx942: 19992 bytes"]);
//! # Ok::<(), gcnkit_container::Error>(())
//! ```

pub mod bitcode;
mod bytes;
mod error;
mod formats;
mod image;
pub mod inflate;
mod input;
pub mod layout;
pub mod limits;
mod region;
mod select;
pub mod spirv;
mod stream;
mod walk;

pub use bytes::Bytes;
pub use error::{Cause, Error};
pub use formats::PDB_MAGIC;
pub use image::{Bundle, Format, Found, Image, KpackReference, Label, Place};
pub use input::{Input, Uri};
pub use region::little_endian;
pub use select::{Census, Selection, TargetFilter};
pub use walk::{Mapped, Visit, Walk};
