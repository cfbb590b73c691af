//! Tests of the binary, a module for each area.

mod asm;
mod containers;
mod disasm;
mod dwarf;
mod isa;
mod link;
mod objdump;
mod readelf;
mod support;
mod symbolize;
