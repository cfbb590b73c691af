//! The `symbolize` drop-in.

pub(crate) const TOOLS: &[crate::Tool] = &[];
