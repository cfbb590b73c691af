//! What a walk finds.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use gcnkit_target::TargetId;

use crate::stream::Stream;
use crate::{Bytes, Error, bitcode, spirv};

/// A file, or a member of an archive or wheel in it. It displays as `libx.a(member.o)`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The file on disk, as it was named.
    pub file: PathBuf,
    /// The members that lead to it, outermost first.
    pub members: Vec<String>,
}

impl Place {
    /// The members joined by slashes, if there are any.
    pub fn member(&self) -> Option<String> {
        (!self.members.is_empty()).then(|| self.members.join("/"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.display().fmt(f)?;
        self.members.iter().try_for_each(|member| write!(f, "({member})"))
    }
}

/// One finding of a [`Walk`](crate::Walk).
pub enum Found {
    /// Device code.
    Bundle(Bundle),
    /// NVIDIA code, which isn't opened.
    Nvidia(Arc<Place>),
    /// A library whose device code was moved to kpack archives.
    Kpack(KpackReference),
}

/// One piece of code built for several targets, of which the runtime loads one.
pub struct Bundle {
    /// The file or member that holds it.
    pub place: Arc<Place>,
    /// Its images, in file order; never empty.
    pub images: Vec<Image>,
    /// In a kpack archive, the library that it belongs to and its number there: `lib/libx.so#3`.
    pub owner: Option<String>,
    /// Whether it is a bare image: a file or member of its own, with no wrapper.
    pub is_bare: bool,
}

/// Where a library's device code went.
#[derive(Clone, Debug)]
pub struct KpackReference {
    /// The library.
    pub place: Arc<Place>,
    /// Its name in the archives' tables: [`Bundle::owner`] without the number.
    pub name: String,
    /// The archives, relative to the library's folder. `@GFXARCH@` stands for the target.
    pub search_paths: Vec<String>,
}

/// What an image holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An AMDGPU code object.
    AmdgpuElf,
    /// A SPIR-V module.
    Spirv,
    /// LLVM bitcode.
    Bitcode,
    /// Anything else, such as assembly text.
    Other,
}

impl Format {
    /// Tells the format by the first bytes.
    pub fn of(bytes: &[u8]) -> Self {
        if crate::formats::is_code_object(bytes) {
            Self::AmdgpuElf
        } else if bytes.starts_with(spirv::MAGIC) {
            Self::Spirv
        } else if bytes.starts_with(bitcode::MAGIC) {
            Self::Bitcode
        } else {
            Self::Other
        }
    }

    /// The name in reports.
    pub fn name(self) -> &'static str {
        ["amdgpu-elf", "spirv", "bitcode", "other"][self as usize]
    }

    /// The usual ending of a file's name.
    pub fn extension(self) -> &'static str {
        ["co", "spv", "bc", "bin"][self as usize]
    }
}

#[derive(Clone)]
pub(crate) enum Source {
    Plain(Bytes),
    Compressed { stream: Arc<Stream>, start: u64 },
}

/// What a container says of an image, in its own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Label {
    /// No more than its target.
    None,
    /// The ID of a bundle's entry.
    Entry(String),
    /// The strings of an LLVM offload binary.
    Binary {
        /// The target triple.
        triple: String,
        /// A target ID, `generic`, or nothing.
        arch: String,
        /// 1 for OpenMP, 2 for CUDA, 3 or 4 for HIP, 8 for SYCL.
        offload_kind: u16,
    },
}

/// Device code for one target. It displays as its place and its index.
#[derive(Clone)]
pub struct Image {
    /// Its number in its file on disk, from 0 in file order.
    pub index: usize,
    /// The file or member that holds it.
    pub place: Arc<Place>,
    /// The container's target ID, or else the first word of its triple.
    pub target: String,
    /// What its container calls it.
    pub label: Label,
    /// Its size once inflated.
    pub size: u64,
    /// Its offset in the file on disk, if it lies there uncompressed.
    pub file_offset: Option<u64>,
    /// Its share of the bytes that store it: `size`, unless it is compressed.
    pub stored_size: u64,
    pub(crate) source: Source,
}

impl Image {
    /// The target, if it is a known AMD GPU.
    pub fn target_id(&self) -> Option<TargetId> {
        self.target.parse().ok()
    }

    /// Its bytes. Load the images of a compressed bundle in order: going back starts over.
    pub fn load(&self) -> Result<Bytes, Error> {
        match &self.source {
            Source::Plain(bytes) => Ok(bytes.clone()),
            Source::Compressed { stream, start } => stream.read(*start, self.size).map(Bytes::from),
        }
    }

    /// Checks the compressed stream that holds it, if one does, against its size and hash. This
    /// inflates what is left of the stream, once.
    pub fn verify(&self) -> Result<(), Error> {
        match &self.source {
            Source::Plain(_) => Ok(()),
            Source::Compressed { stream, .. } => stream.verify(),
        }
    }

    /// Whether it and `other` are inflated from one stream.
    pub fn shares_stream_with(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Source::Compressed { stream: ours, .. }, Source::Compressed { stream, .. }) => {
                Arc::ptr_eq(ours, stream)
            }
            _ => false,
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: image {} ({})", self.place, self.index, self.target)
    }
}
