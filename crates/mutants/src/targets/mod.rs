//! Calls straight into the parsers. With no arguments to parse and no file to write, a fuzzer gets
//! through many more inputs here than with whole commands.

mod code;
mod debug;
mod files;
mod simulator;

use std::ffi::OsString;
use std::io;

use gcnkit_compat::{Streams, Tool};

use crate::Focus::{self, Binary, Text};
use crate::Seeds;
use crate::Seeds::{Made, Of};
use crate::formats::{CODEVIEW, DWARF};

/// A parser, and sound inputs for it.
pub struct Target {
    /// What the fuzzer calls it.
    pub name: &'static str,
    /// Where a change is worth making.
    pub focus: Focus,
    /// Reads all that can be read of an input. Returns whether it wasn't refused outright.
    pub read: fn(&[u8]) -> bool,
    seeds: Seeds,
}

const fn target(name: &'static str, focus: Focus, seeds: Seeds, read: fn(&[u8]) -> bool) -> Target {
    Target { name, focus, read, seeds }
}

/// Every parser.
pub const TARGETS: &[Target] = &[
    target("containers", Binary, Of("containers"), files::containers),
    target("elf", Binary, Of("elf"), files::elf),
    target("metadata", Text, Made(files::metadata_notes), files::metadata),
    target("cores", Binary, Of("cores"), files::crash),
    target("logs", Text, Made(files::short_logs), files::crash),
    target("names", Text, Of("names"), debug::name),
    target("dwarf", DWARF, Of("dwarf"), debug::dwarf),
    target("expressions", Text, Of("expressions"), debug::expression),
    target("codeview", CODEVIEW, Of("codeview"), debug::codeview),
    target("spirv", Binary, Of("spirv"), debug::spirv),
    target("instructions", Text, Made(code::snippets), code::instructions),
    target("assembly", Text, Made(code::sources), code::assembly),
    target("simulator", Text, Made(code::snippets), simulator::run),
];

impl Target {
    /// The sound inputs.
    pub fn seeds(&self) -> io::Result<Vec<Vec<u8>>> {
        self.seeds.read()
    }
}

/// Runs a drop-in with `bytes` as its standard input.
fn drop_in(command: &str, mut bytes: &[u8]) {
    let mut words = command.split(' ');
    let tool = words.next().and_then(Tool::by_name).expect("it is built in");
    let arguments: Vec<OsString> = words.map(Into::into).collect();
    let mut streams = Streams { stdin: &mut bytes, out: &mut io::sink(), err: &mut io::sink() };
    _ = tool.run(&arguments, &mut streams);
}

/// Keeps the optimiser from dropping the work that made `items`.
fn consume<T>(items: impl IntoIterator<Item = T>) {
    items.into_iter().for_each(|item| drop(std::hint::black_box(item)));
}

#[cfg(test)]
mod tests {
    use super::TARGETS;

    #[test]
    fn mutation_of_each_parser_s_input_gives_no_panic() {
        for target in TARGETS {
            let seeds = target.seeds().unwrap();
            let reads_a_seed = seeds.iter().any(|seed| (target.read)(seed));
            assert!(reads_a_seed, "{} refuses every seed, so nothing is tested", target.name);
            crate::mutants(seeds, target.focus)
                .take(60)
                .for_each(|mutant| _ = (target.read)(&mutant));
        }
    }
}
