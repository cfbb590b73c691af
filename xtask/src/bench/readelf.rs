//! Timings of `readelf`.

pub const JOBS: &[super::Job] = &[];
