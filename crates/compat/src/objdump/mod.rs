//! The `objdump` drop-in.

mod disassembly;
mod headers;
mod offloading;
mod options;
mod relocations;
mod symbols;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};

use gcnkit_object::elf;
use gcnkit_output::Text;
use headers::Listed;
use options::Options;

use crate::readelf::{File, Found, Output, Run};
use crate::tool::{Status, Stop, Streams, Tool};

pub(crate) const TOOLS: &[Tool] = &[Tool {
    name: "objdump",
    links: &["llvm-objdump"],
    about: "Disassemble a code object or list its tables, as llvm-objdump does",
    main,
}];

/// An object of this size has all cores to itself. Smaller ones are listed side by side.
const STREAMED_FROM: usize = 128 << 10;

/// The names that the user gave and that no input has had so far.
struct Missing<'a> {
    symbols: BTreeSet<&'a [u8]>,
    sections: BTreeSet<&'a [u8]>,
}

fn main(words: &[OsString], streams: &mut Streams<'_>) -> Result<Status, Stop> {
    let options = &Options::parse(words)?;
    let extracted = !options.offloading || offloading::run(options, streams)? == Status::Success;
    if !options.disassemble && !options.has_tables() {
        return Ok(Status::from_success(extracted));
    }
    let missing = Mutex::new(Missing {
        symbols: options.symbols_to_disassemble.iter().map(Vec::as_slice).collect(),
        sections: options.sections.iter().map(String::as_bytes).collect(),
    });
    let is_search = !options.symbols_to_disassemble.is_empty() && !options.has_tables();
    let dump = |found: Found, output: &mut Output| {
        let sections = headers::sections(found.file);
        let symbols = disassembly::wanted_symbols(found.file, &sections, options);
        {
            let mut missing = missing.lock().unwrap_or_else(PoisonError::into_inner);
            missing.symbols.retain(|name| !symbols.contains(name));
            missing.sections.retain(|&name| sections.iter().all(|section| section.name != name));
        }
        // A library has hundreds of images, and those without the symbols are of no interest.
        if is_search && found.is_embedded && symbols.is_empty() {
            return Ok(());
        }
        dump(&found, &sections, options, output)
    };
    let Options { paths, selection, demangle, .. } = options;
    let streamed_from = if is_search { usize::MAX } else { STREAMED_FROM };
    let run =
        Run { paths, selection, demangle: *demangle, streamed_from, separator: "", dump: &dump };
    let status = run.start(streams)?;
    let Missing { symbols, sections } =
        missing.into_inner().unwrap_or_else(PoisonError::into_inner);
    for name in symbols.into_iter().map(String::from_utf8_lossy) {
        streams.warning(format_args!("failed to disassemble missing symbol {name}"))?;
    }
    for name in sections.into_iter().map(String::from_utf8_lossy) {
        streams.warning(format_args!("section '{name}' is not in any input file"))?;
    }
    Ok(Status::from_success(extracted && status == Status::Success))
}

fn dump<'a>(
    Found { name, file, .. }: &Found<'a>,
    sections: &[Listed<'a>],
    options: &Options,
    output: &mut Output,
) -> Result<(), Stop> {
    write_title(name, file.format_name(), output.text);
    warn_of_empty_range(file, sections, options);
    tables(file, sections, options, output.text).map_err(Stop::fatal)?;
    if options.contents {
        headers::contents(file, sections, options, output.writer()?)?;
    }
    if options.disassemble {
        disassembly::write(file, sections, options, output)?;
    }
    Ok(())
}

fn write_title(name: &str, format: &str, out: &mut Vec<u8>) {
    out.text("\n").text(name).text(":\tfile format ").text(format).push(b'\n');
}

fn tables(
    file: &File,
    sections: &[Listed],
    options: &Options,
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    if options.file_header {
        headers::file_header(file, out);
    }
    if options.private_headers {
        headers::private_headers(file, out);
    }
    if options.section_headers {
        headers::section_headers(file, sections, options, out);
    }
    if options.symbols {
        symbols::static_table(file, options, out);
    }
    if options.dynamic_symbols {
        symbols::dynamic_table(file, options, out);
    }
    if options.relocations && !options.disassemble {
        relocations::static_records(file, options, out);
    }
    if options.dynamic_relocations {
        relocations::dynamic_records(file, out)?;
    }
    Ok(())
}

fn warn_of_empty_range(file: &File, sections: &[Listed], options: &Options) {
    let Options { start_address: start, stop_address: stop, .. } = *options;
    let overlaps = |Listed { header, .. }: &Listed| {
        let end = header.address.saturating_add(header.size);
        header.has(elf::SHF_ALLOC) && start < end && header.address < stop
    };
    if (start, stop) != (0, u64::MAX)
        && !file.object.is_relocatable()
        && !sections.iter().any(overlaps)
    {
        file.warn(format_args!("no section overlaps the addresses from {start:#x} to {stop:#x}"));
    }
}
