//! Evaluates two million standard expressions, with gimli if the argument is `gimli`.
//! `cargo xtask bench` times both ways.

#[path = "../tests/support/standard.rs"]
mod standard;

fn main() {
    let with_gimli = std::env::args().any(|argument| argument == "gimli");
    let evaluate = if with_gimli { standard::gimlis } else { standard::ours };
    let expressions = standard::expressions(1000);
    let results = expressions.iter().cycle().take(2_000_000).filter_map(|bytes| evaluate(bytes));
    println!("{:#x}", results.fold(0, u64::wrapping_add));
}
