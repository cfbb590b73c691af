//! Timings of `symbolize`.

pub const JOBS: &[super::Job] = &[];
