//! Timings of `link`.

pub const JOBS: &[super::Job] = &[];
