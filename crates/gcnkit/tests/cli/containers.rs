//! `containers` through the binary.
