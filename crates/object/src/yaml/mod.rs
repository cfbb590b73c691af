//! Metadata as YAML text.
