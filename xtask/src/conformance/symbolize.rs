//! Checks of `symbolize`.

pub const CHECKS: &[super::Check] = &[];
