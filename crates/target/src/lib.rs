//! AMD GPU processors, target IDs, compatibility and occupancy.
//!
//! [`Processor`] is a row of the one table of GPUs. [`TargetId`] adds the xnack and sramecc
//! settings that code is built for, [`Device`] is a GPU that may load such code, and
//! [`Occupancy`] says how many waves of a kernel fit on it.
//!
//! ```
//! use gcnkit_target::{Device, TargetId};
//!
//! let code: TargetId = "gfx9-4-generic:xnack-".parse()?;
//! assert!("MI300X".parse::<Device>()?.loads(code).is_ok());
//! assert!("RX 7900 XTX".parse::<Device>()?.loads(code).is_err());
//! # Ok::<(), gcnkit_target::Error>(())
//! ```

mod design;
mod device;
mod occupancy;
mod processor;
mod products;
mod target_id;

pub use design::{Design, Generation};
pub use device::{Device, Fit, Mismatch};
pub use occupancy::{Limit, NextWave, Occupancy, Usage};
pub use processor::{Accumulators, PROCESSORS, Processor, RegisterFile, Resources, Version};
pub use target_id::{Setting, TargetId};

/// Why a name is no target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The processor is not in [`PROCESSORS`].
    #[error("unknown processor `{0}`")]
    UnknownProcessor(String),
    /// The name is neither a processor nor a product.
    #[error(
        "unknown GPU `{0}`: give a target ID such as gfx90a:xnack- or a product such as MI300X"
    )]
    UnknownDevice(String),
    /// The product name stands for GPUs with different processors.
    #[error("`{name}` could be {candidates}: give the full product name or the target ID")]
    AmbiguousDevice {
        /// The name as given.
        name: String,
        /// The products that it begins.
        candidates: String,
    },
    /// A generic target names a family, and a device is one GPU.
    #[error("{0} is a family of GPUs: name one of them")]
    GenericDevice(&'static str),
    /// The text after a colon is not `xnack` or `sramecc` with a sign, or repeats one.
    #[error("bad target feature `{0}`: expected xnack+, xnack-, sramecc+ or sramecc-, once each")]
    BadFeature(String),
    /// The processor has no such mode.
    #[error("{processor} has no {feature} mode")]
    UnsupportedFeature {
        /// The processor's name.
        processor: &'static str,
        /// `xnack` or `sramecc`.
        feature: &'static str,
    },
}
