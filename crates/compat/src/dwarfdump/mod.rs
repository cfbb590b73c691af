//! The `dwarfdump` drop-in.

pub(crate) const TOOLS: &[crate::Tool] = &[];
