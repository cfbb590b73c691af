//! Checks of `readelf`.

pub const CHECKS: &[super::Check] = &[];
