//! Timings of `containers`.

pub const JOBS: &[super::Job] = &[];
