//! Timings of `disasm`.

pub const JOBS: &[super::Job] = &[];
