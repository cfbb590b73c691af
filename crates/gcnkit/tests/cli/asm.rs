//! `asm` through the binary.
