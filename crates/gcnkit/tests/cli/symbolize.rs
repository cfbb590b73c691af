//! `symbolize` through the binary.
