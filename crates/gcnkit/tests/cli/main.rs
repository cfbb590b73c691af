//! Tests of the binary, a module for each area.

mod asm;
mod audit;
mod check;
mod codeview;
mod containers;
mod disasm;
mod dwarf;
mod edit;
mod install;
mod isa;
mod kernels;
mod link;
mod lint;
mod manual;
mod mutation;
mod objdump;
mod readelf;
mod run;
mod support;
mod symbolize;
mod triage;
