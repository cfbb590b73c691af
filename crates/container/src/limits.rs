//! What is refused as too large or too deep.

/// Containers inside containers.
pub const MAX_DEPTH: usize = 16;

/// Bytes of one inflated image, ELF section or zip member, which is held in memory.
pub const MAX_INFLATED_SIZE: u64 = 16 << 30;

/// Bytes of an input that is a pipe or a device, and so can't be mapped.
pub const MAX_STREAM_SIZE: u64 = 2 << 30;

/// Bytes of one inflated bundle, which is streamed.
pub const MAX_BUNDLE_SIZE: u64 = 64 << 30;

/// All the containers inside a file may together be this many times its size. Deflate itself stops
/// at about 1,030, so only overlapping or nested bombs get here.
pub const MAX_EXPANSION: u64 = 4096;

/// They may always be this large.
pub const FREE_EXPANSION: u64 = 64 << 20;
