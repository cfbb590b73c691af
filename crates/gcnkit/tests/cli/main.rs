//! Tests of the binary, a module for each area.

mod asm;
mod check;
mod containers;
mod disasm;
mod dwarf;
mod isa;
mod kernels;
mod link;
mod manual;
mod objdump;
mod readelf;
mod support;
mod symbolize;
mod triage;
