//! `disasm` through the binary.
