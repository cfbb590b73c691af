//! The `mc` drop-in.

pub(crate) const TOOLS: &[crate::Tool] = &[];
