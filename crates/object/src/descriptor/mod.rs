//! Kernel descriptors.
