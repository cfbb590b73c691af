//! The native commands, a file each. A command parses its arguments, calls a library and renders.

use anyhow::Result;

use super::console::{Console, Status};

pub use cc::plain_launch;

/// Declares each command's module, which has `Args` and `run`, and its name.
macro_rules! commands {
    ($($module:ident => $variant:ident,)*) => {
        $(mod $module;)*

        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            pub fn run(self, console: &mut Console) -> Result<Status> {
                match self {
                    $(Self::$variant(args) => $module::run(args, console),)*
                }
            }
        }
    };
}

commands! {
    overview => Overview,
    ls => Ls,
    extract => Extract,
    kernels => Kernels,
    check => Check,
    diff => Diff,
    size => Size,
    disasm => Disasm,
    assemble => As,
    eval => Eval,
    locate => Locate,
    cfi => Cfi,
    run => Run,
    triage => Triage,
    lint => Lint,
    audit => Audit,
    cc => Cc,
    edit => Edit,
    completions => Completions,
    man => Man,
}
