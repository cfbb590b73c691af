//! Answers about whole GPU binaries, as data.
//!
//! A [`Query`] names inputs and selects in them. [`Query::run`] hands each selected image to a
//! function as a [`Subject`], on all cores, and the results back in file order. A subject gives its
//! [`ImageInfo`] and its [`KernelInfo`]s; [`size`], [`overview`] and [`diff`] are built on those.
//! [`check`] applies the runtime's rules for loading code to whole folders, and [`audit`] finds
//! what keeps host or device code from being debugged.
//!
//! ```
//! use gcnkit_inspect::{Event, Query};
//!
//! let query = Query { inputs: vec!["../../examples/libdemo.so".into()], ..Query::default() };
//! let mut names = Vec::new();
//! query.run(|subject| subject.kernels(Default::default()), |event| {
//!     if let Event::Result(_, kernels) = event {
//!         names.extend(kernels.into_iter().map(|kernel| kernel.demangled));
//!     }
//!     Ok::<(), gcnkit_inspect::Error>(())
//! })?;
//! assert!(names.iter().any(|name| name == "void smooth<128>(float*, int)"));
//! # Ok::<(), gcnkit_inspect::Error>(())
//! ```

pub mod audit;
pub mod check;
pub mod diff;
mod error;
mod filter;
mod image;
mod kernel;
pub mod overview;
mod query;
pub mod size;
pub mod spills;

pub use error::{Error, Fault};
pub use filter::{KernelFilter, Match};
pub use image::{DebugFormat, ImageInfo};
pub use kernel::{ArgumentInfo, Detail, KernelInfo, Metric, NextWave};
pub use query::{Event, Query, Subject, Survey};
