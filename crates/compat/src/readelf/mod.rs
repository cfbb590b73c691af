//! The `readelf` drop-in.

pub(crate) const TOOLS: &[crate::Tool] = &[];
