//! What can go wrong in answering.

use std::path::PathBuf;

use gcnkit_container::{Image, bitcode, spirv};

/// What is wrong with one image.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    #[error(transparent)]
    Object(#[from] gcnkit_object::Error),
    #[error("a kernel's arguments: {0}")]
    Arguments(#[from] gcnkit_object::MetadataError),
    #[error(transparent)]
    Spirv(#[from] spirv::BadInstruction),
    #[error(transparent)]
    Bitcode(#[from] bitcode::BadBitcode),
    #[error(transparent)]
    DebugInfo(#[from] gcnkit_debuginfo::Error),
    #[error("it is labelled as GPU code but is of no known format: corrupt")]
    NotCode,
}

/// An error that names its file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An input or a container in it is broken.
    #[error(transparent)]
    Container(#[from] gcnkit_container::Error),
    /// An image is broken.
    #[error("{image}: {fault}")]
    Image {
        /// The image's place, index and target.
        image: String,
        /// What is wrong with it.
        fault: Fault,
    },
    /// The selection is empty.
    #[error("{inputs}: {why}")]
    NothingSelected {
        /// The inputs, as they were named.
        inputs: String,
        /// What was asked for, and what is there.
        why: String,
    },
    /// A saved baseline, a compilation database, host debug information or the GPU topology can't be used.
    #[error("{}: {why}", file.display())]
    Unusable {
        /// The file or folder.
        file: PathBuf,
        /// What is wrong with it.
        why: String,
    },
}

impl Error {
    pub(crate) fn in_image(image: &Image, fault: Fault) -> Self {
        Self::Image { image: image.to_string(), fault }
    }

    pub(crate) fn unusable(file: impl Into<PathBuf>, why: impl ToString) -> Self {
        Self::Unusable { file: file.into(), why: why.to_string() }
    }
}
