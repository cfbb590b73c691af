//! Launches a kernel in the simulator, and reports how it ended. This crate is the runtime.
//!
//! An [`Executable`] is a code object that can be loaded. A [`Launch`] puts it into memory with the
//! [`Argument`]s of one of its kernels, and runs that, up to a [`Breakpoint`] if there is one. A run
//! that completes has [`Output`]s. One that stops becomes a core, which `gcnkit-triage` explains.
//!
//! ```
//! use gcnkit_launch::{Executable, Launch, Sizes};
//!
//! let code = Executable::new(std::fs::read("../../fixtures/run/kernels-gfx942.co")?.into())?;
//! let arguments = ["u32:7".parse()?, "out:40:unused".parse()?];
//! let launch = Launch::new(&code, "fill", &Sizes::new([1, 1, 1], [11, 1, 1]), &arguments)?;
//!
//! let stop = launch.run(&Default::default())?.stop.unwrap();
//! let report = launch.core(&stop)?.crash()?.report(&Default::default());
//! let message = &report.waves[0].diagnosis.as_ref().unwrap().message;
//! assert!(message.contains("4 bytes past the end of argument 1"));
//! assert_eq!(report.waves[0].lane, Some(10));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod argument;
mod array;
mod breakpoint;
mod capture;
mod diagnosis;
mod error;
mod kernarg;
mod launch;
mod loader;
mod process;
mod profile;

pub use argument::{Argument, Buffer, Contents, Number, byte_count};
pub use array::Array;
pub use breakpoint::{Arrivals, Breakpoint};
pub use error::Error;
pub use launch::{Launch, Sizes};
pub use loader::Executable;
pub use process::Output;
pub use profile::LineCount;
