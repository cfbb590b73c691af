//! Checks of `objdump`.

pub const CHECKS: &[super::Check] = &[];
