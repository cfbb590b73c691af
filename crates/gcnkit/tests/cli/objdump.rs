//! `objdump` through the binary.
