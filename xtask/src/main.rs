//! Development tasks: `cargo xtask --help` lists them.

mod bench;
mod conformance;
mod isa;
mod oracle;
mod sweep;
mod vectors;
mod workbench;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Compare gcnkit with LLVM 22 on the corpus and the shared fixtures
    Conformance(conformance::Args),
    /// Time gcnkit and its peers side by side
    Bench(bench::Args),
    /// Time every command on inputs of three sizes
    Sweep(sweep::Args),
    /// Derive the instruction tables by probing llvm-mc
    Isa(isa::Args),
    /// Run a file of DWARF expression vectors through the evaluator
    Vectors(vectors::Args),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Conformance(args) => conformance::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Sweep(args) => sweep::run(args),
        Task::Isa(args) => isa::run(args),
        Task::Vectors(args) => vectors::run(args),
    };
    if let Err(error) = &outcome {
        eprintln!("xtask: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}
