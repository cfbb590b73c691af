//! `dwarf` through the binary.
