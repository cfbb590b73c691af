//! Timings of `isa`.

pub const JOBS: &[super::Job] = &[];
