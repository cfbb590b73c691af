//! Why a kernel can't be launched.

/// Why a kernel can't be launched.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The code object is malformed.
    #[error(transparent)]
    Object(#[from] gcnkit_object::Error),
    /// It wasn't linked, and can't be.
    #[error("it isn't linked, and linking it fails: {0}")]
    Link(#[from] gcnkit_link::Errors),
    /// It can't be loaded, or lacks the kernel.
    #[error("{0}")]
    Load(String),
    /// There are too few arguments or too many.
    #[error("the kernel takes {}, not {given}", listed(expected))]
    ArgumentCount {
        /// A description of each that it takes.
        expected: Vec<String>,
        /// How many there are.
        given: usize,
    },
    /// An argument doesn't fit the kernel, or its file can't be read.
    #[error("argument {index}: {why}")]
    Argument {
        /// Which, from 0.
        index: usize,
        /// What is wrong with it.
        why: String,
    },
    /// The sizes don't fit the kernel.
    #[error("{0}")]
    Sizes(String),
    /// The place of a breakpoint isn't in the code.
    #[error("can't break at `{place}`: {why}")]
    Breakpoint {
        /// As it was given.
        place: String,
        /// What is there instead.
        why: String,
    },
    /// The GPU can't run it.
    #[error(transparent)]
    Machine(#[from] gcnkit_sim::Error),
}

fn listed(arguments: &[String]) -> String {
    match arguments {
        [] => "no arguments".into(),
        [only] => format!("1 argument ({only})"),
        all => format!("{} arguments ({})", all.len(), all.join("; ")),
    }
}
