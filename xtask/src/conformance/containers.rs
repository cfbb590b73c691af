//! Checks of `containers`.

pub const CHECKS: &[super::Check] = &[];
