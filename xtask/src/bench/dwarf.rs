//! Timings of `dwarf`.

pub const JOBS: &[super::Job] = &[];
