//! Runs AMD GPU kernels on the CPU, and stops at the first access that is out of bounds.
//!
//! This crate is the hardware. A runtime puts code, a kernel descriptor and buffers into a
//! [`Memory`], and describes the launch in a [`Dispatch`]. [`run`] then executes it on all cores,
//! or [`watch`] on one with a call before each instruction. Unless every wave ends, the [`Outcome`]
//! has a [`Stop`]: why, and the whole [`Group`] as it was before the instruction at fault.
//!
//! ```
//! use gcnkit_sim::{Access, Dispatch, Memory, Options, Reason};
//! use gcnkit_target::Processor;
//!
//! let isa = gcnkit_isa::Isa::new("gfx942")?;
//! let mut image = vec![0; 64];
//! image[16] = 64; // The code follows the descriptor,
//! image[52] = 2 << 1; // and has two user SGPRs:
//! image[56] = 1 << 3; // the address of the arguments.
//! for text in ["v_lshlrev_b32 v1, 2, v0", "global_store_dword v1, v0, s[0:1]", "s_endpgm"] {
//!     image.extend(isa.assemble(text)?.bytes());
//! }
//!
//! let mut memory = Memory::default();
//! let descriptor = memory.allocate(image.len() as u64, Access::Execute)?;
//! assert!(memory.write(descriptor, &image));
//! let kernarg = memory.allocate(40, Access::ReadWrite)?;
//! let dispatch = Dispatch {
//!     kernarg,
//!     grid: [11, 1, 1],
//!     group_size: [64, 1, 1],
//!     ..Dispatch::new(Processor::by_name("gfx942").unwrap(), descriptor)
//! };
//!
//! let stop = gcnkit_sim::run(&memory, &dispatch, &Options::default())?.stop.unwrap();
//! let Reason::Violation(violation) = stop.reason else { panic!() };
//! assert_eq!((violation.lane, violation.address), (Some(10), kernarg + 40));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each block of code is translated once, into the operations of the module `op`. What an
//! instruction computes is a row of a table there, written for one lane and for all generations.

mod code;
mod dispatch;
mod group;
mod machine;
mod memory;
mod op;
mod row;
mod schedule;
mod stop;
mod wave;

pub use dispatch::{Dispatch, Error, LOCAL_APERTURE, PRIVATE_APERTURE};
pub use group::Group;
pub use memory::{Access, Memory, Region};
pub use op::is_implemented;
pub use schedule::{Options, Outcome, RESIDENT_WAVES, Watcher, run, watch};
pub use stop::{Direction, Problem, Reason, Space, Stop, Violation};
pub use wave::{Call, State, Wave};
