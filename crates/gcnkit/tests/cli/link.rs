//! `link` through the binary.
