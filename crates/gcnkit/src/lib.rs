//! AMD GPU binaries and their debug information, with no LLVM, ROCm or GPU.
//!
//! This crate is the `gcnkit` command and one name for the libraries under it. Turn off the default
//! `cli` feature to get the libraries alone.

// The commands name the libraries as any other program would.
#[cfg(feature = "cli")]
extern crate self as gcnkit;

#[cfg(feature = "cli")]
pub mod cli;

pub use gcnkit_asm as asm;
pub use gcnkit_compat as compat;
pub use gcnkit_container as container;
pub use gcnkit_debuginfo as debuginfo;
pub use gcnkit_demangle as demangle;
pub use gcnkit_disasm as disasm;
pub use gcnkit_driver as driver;
pub use gcnkit_edit as edit;
pub use gcnkit_emit as emit;
pub use gcnkit_flow as flow;
pub use gcnkit_inspect as inspect;
pub use gcnkit_isa as isa;
pub use gcnkit_launch as launch;
pub use gcnkit_link as link;
pub use gcnkit_lint as lint;
pub use gcnkit_object as object;
pub use gcnkit_output as output;
pub use gcnkit_sim as sim;
pub use gcnkit_symbolize as symbolize;
pub use gcnkit_target as target;
pub use gcnkit_triage as triage;
