//! The `readelf` and `readobj` drop-ins, which differ only in their default style.
//!
//! There is a module for each part of an ELF file. It writes that part in GNU's style (`gnu`) and
//! in LLVM's (`llvm`), which is a tree of text or JSON. `objdump` shares what is re-exported here.

mod batches;
mod contents;
mod dump;
mod dynamic;
mod file;
mod hashes;
mod header;
mod layout;
mod linker_hints;
mod names;
mod notes;
mod options;
mod relocations;
mod sections;
mod segments;
mod symbols;
mod tree;
mod unwind;
mod versions;

pub(crate) use batches::{Found, Output, Run};
pub(crate) use file::{File, Symbols};
pub(crate) use layout::{hex_words, printable};
use options::Options;
pub(crate) use relocations::{LinkedSymbols, write_type as write_relocation_type};
pub(crate) use segments::{holds as segment_holds, type_name as segment_type_name};
use tree::Syntax;

use crate::tool::{Status, Stop, Streams, Tool};

pub(crate) const TOOLS: &[Tool] = &[
    Tool {
        name: "readelf",
        links: &["llvm-readelf"],
        about: "Show a code object's ELF tables and metadata, as llvm-readelf does",
        main: |words, streams| run(&Options::parse("readelf", None, words)?, streams),
    },
    Tool {
        name: "readobj",
        links: &["llvm-readobj"],
        about: "The same in LLVM's nested style or JSON, as llvm-readobj does",
        main: |words, streams| run(&Options::parse("readobj", Some(Syntax::Text), words)?, streams),
    },
];

fn run(options: &Options, streams: &mut Streams<'_>) -> Result<Status, Stop> {
    let [open, separator, close] = match options.llvm_style {
        Some(Syntax::Json) => ["[", ",", "]"],
        Some(Syntax::PrettyJson) => ["[", ",", "\n]"],
        _ => [""; 3],
    };
    let dump = |found: Found, output: &mut Output| {
        let shows_name = found.is_nested || options.paths.len() > 1;
        dump::write(found.file, found.name, shows_name, options, output.text);
        Ok(())
    };
    let Options { paths, selection, demangle, .. } = options;
    let run = Run {
        paths,
        selection,
        demangle: *demangle,
        streamed_from: usize::MAX,
        separator,
        dump: &dump,
    };
    streams.out.write_all(open.as_bytes())?;
    let status = run.start(streams)?;
    streams.out.write_all(close.as_bytes())?;
    Ok(status)
}
