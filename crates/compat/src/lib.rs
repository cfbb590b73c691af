//! LLVM's flags and text formats, for gcnkit's drop-in commands.
//!
//! Each drop-in is one of [`tools`]. It takes the arguments of LLVM 22's tool, writes that tool's
//! text to the [`Streams`] that it is given, and returns its exit status.
//!
//! ```
//! use gcnkit_compat::{Streams, Tool};
//!
//! let (mut out, mut err) = (Vec::new(), Vec::new());
//! let mut streams = Streams { stdin: &mut std::io::empty(), out: &mut out, err: &mut err };
//! let readelf = Tool::by_name("readelf").expect("it is built in");
//! let status = readelf.run(&["--notes".into(), "../../examples/libdemo.so".into()], &mut streams)?;
//! assert_eq!(status, 0);
//! assert!(String::from_utf8_lossy(&out).contains("amdhsa.kernels:"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod dwarfdump;
mod input;
mod link;
mod mc;
mod objdump;
mod options;
mod readelf;
mod symbolize;
mod tool;
mod usage;

pub use tool::{Streams, Tool};
pub use usage::{Flag, Takes, Usage};

/// Every drop-in.
pub fn tools() -> impl Iterator<Item = &'static Tool> {
    [readelf::TOOLS, objdump::TOOLS, dwarfdump::TOOLS, symbolize::TOOLS, mc::TOOLS, link::TOOLS]
        .into_iter()
        .flatten()
}
