//! What the runtime needs to know about kernels: descriptors and metadata.

mod descriptor;
mod legacy;
mod metadata;

pub use descriptor::DescriptorSetting;
pub(crate) use descriptor::LateField;
pub use legacy::LegacyHeader;
pub(crate) use metadata::PalMetadata;
