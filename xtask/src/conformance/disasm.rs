//! Checks of `disasm`.

pub const CHECKS: &[super::Check] = &[];
