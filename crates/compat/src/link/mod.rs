//! The `link` drop-in.

pub(crate) const TOOLS: &[crate::Tool] = &[];
