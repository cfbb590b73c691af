//! Checks of `isa`.

pub const CHECKS: &[super::Check] = &[];
