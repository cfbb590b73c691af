//! Checks of `dwarf`.

pub const CHECKS: &[super::Check] = &[];
