//! Explains a GPU crash from core files, debug-agent logs and fault messages.
//!
//! [`Crash::read`] turns any mix of those into [`Wave`]s, fault messages and a list of loaded code.
//! [`Crash::report`] finds that code, checks that it is the right build, and explains each wave: its
//! backtrace, its variables and the instructions that may have stopped it. The [`Report`] is plain
//! data, and the code that makes it doesn't know where a wave came from. A simulator joins in
//! through [`Capture`], which makes a core.
//!
//! ```
//! use gcnkit_container::Input;
//! use gcnkit_triage::{Crash, Options};
//!
//! let core = Input::open("../../fixtures/cores/gfx90a.core.zst".as_ref())?;
//! let report = Crash::read(&[core])?.report(&Options::default());
//! let cause = &report.waves[0].causes[0];
//! assert_eq!(&*cause.instruction, "flat_load_dword v0, v[0:1]");
//! assert_eq!((cause.lane, cause.frames[0].line), (Some(13), Some(7)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code;
mod crash;
mod dump;
mod explain;
mod launch;
mod log;
mod memory;
pub mod report;
mod wave;

pub use crash::{Crash, Error, Loaded, Problem};
pub use dump::{Capture, CoreFile, Exception, SavedWave, most_scratch};
pub use explain::{Options, Sources, unqualified};
pub use launch::misfits;
pub use memory::{Memory, fields};
pub use report::Report;
pub use wave::{Dispatch, Position, Registers, Shape, Wave, Words};
