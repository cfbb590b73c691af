//! What debug information the host job and the device jobs of a compiler command get.
//!
//! `-g` and its relatives decide the level, and the target decides the format. [`Toolchain::jobs`]
//! is that rule. A [`Command`] is a whole command line: it finds the toolchain, the devices and the
//! flags, and gives a [`Plan`] of the jobs, what is wrong with them, and the flags that mend it.
//! [`database`] reads the commands in a `compile_commands.json`. No compiler is run.
//!
//! ```
//! use gcnkit_driver::{Command, Format};
//!
//! let line = "clang++ --target=x86_64-pc-windows-msvc -g -gcodeview --offload-arch=gfx1100 -c a.hip";
//! let words: Vec<_> = line.split(' ').collect();
//! let plan = Command::parse(&words, ".".as_ref(), None)?.plan();
//!
//! // The AMDGPU back end writes no CodeView, so this device would get nothing.
//! assert_eq!(plan.devices[0].format, Format::CodeView);
//! assert_eq!(plan.added, ["-Xarch_device", "-gdwarf"]);
//! # Ok::<(), gcnkit_driver::Error>(())
//! ```

mod command;
mod compiler;
pub mod database;
mod error;
mod flags;
mod job;
mod plan;
mod rule;
mod words;

pub use command::Command;
pub use compiler::{Compiler, Mode, UnknownCompiler};
pub use error::Error;
pub use job::{Format, Job, Level};
pub use plan::{Plan, Problem, Rule, can_pair, is_writable};
pub use rule::{Device, Model, Toolchain};
