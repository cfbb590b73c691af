//! The parts of a fat binary as they are stored, for programs that rewrite one.
//!
//! A [`Walk`](crate::Walk) gives images and hides what is around them. [`pieces`] gives the
//! structures themselves, host entries included, and doesn't look inside their entries.

use std::sync::Arc;

pub use crate::formats::bundle::{MAGIC as BUNDLE_MAGIC, target_of};
pub use crate::formats::compressed_bundle::MAGIC as COMPRESSED_MAGIC;
pub use crate::formats::{name_of, starts_fat_binary};
use crate::inflate::Method;
use crate::stream::Stream;
use crate::{Bytes, Error, Input, formats};

/// A bundle, a compressed bundle or an offload binary.
pub struct Piece {
    /// Where it starts in its fat binary.
    pub offset: u64,
    /// Its bytes as they are stored.
    pub stored: Bytes,
    /// Which of the three it is.
    pub form: Form,
    /// What it holds, by offset.
    pub entries: Vec<Entry>,
    pub(crate) stream: Option<Arc<Stream>>,
}

/// The format of a [`Piece`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A binary clang offload bundle.
    Bundle,
    /// The same, compressed.
    Compressed {
        /// Its header's version, 1 to 3.
        version: u16,
        /// How it is compressed.
        method: Method,
    },
    /// An LLVM offload binary.
    Binary {
        /// Its header's version.
        version: u32,
        /// Where the record of its first entry is.
        table: u64,
    },
}

/// An image, or the host's entry of a bundle.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its place in its piece's table.
    pub position: usize,
    /// Where it starts in [`Piece::contents`].
    pub offset: u64,
    /// Its size.
    pub size: u64,
    /// Its ID in a bundle, or its triple in an offload binary.
    pub id: String,
    /// As [`Image::target`](crate::Image::target); `None` for the host.
    pub target: Option<String>,
}

impl Piece {
    /// The bytes that its entries' offsets count in: inflated and checked, if it is compressed.
    pub fn contents(&self) -> Result<Bytes, Error> {
        match &self.stream {
            Some(stream) => stream.read_all().map(|(data, _)| data.into()),
            None => Ok(self.stored.clone()),
        }
    }
}

/// The pieces of the fat binary that is `size` bytes of `input`, from `offset`.
pub fn pieces(input: &Input, offset: u64, size: u64) -> Result<Vec<Piece>, Error> {
    formats::describe_fat_binary(&input.0.part("the fat binary", offset, size)?)
}
