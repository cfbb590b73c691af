//! The `objdump` drop-in.

pub(crate) const TOOLS: &[crate::Tool] = &[];
