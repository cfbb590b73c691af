//! Small programs in assembly. Expected values are worked out from the ISA guides' definitions.

mod arithmetic;
mod lanes;
mod memory;
mod mutation;
mod program;
mod schedule;
