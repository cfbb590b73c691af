//! The `gcnkit` command.

fn main() -> std::process::ExitCode {
    gcnkit::cli::run(std::env::args_os().collect()).into()
}
