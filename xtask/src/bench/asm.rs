//! Timings of `asm`.

pub const JOBS: &[super::Job] = &[];
