//! Checks of `asm`.

pub const CHECKS: &[super::Check] = &[];
