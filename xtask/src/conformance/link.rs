//! Checks of `link`.

pub const CHECKS: &[super::Check] = &[];
