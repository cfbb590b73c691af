//! `isa` through the binary.
