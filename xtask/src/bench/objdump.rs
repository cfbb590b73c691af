//! Timings of `objdump`.

pub const JOBS: &[super::Job] = &[];
