//! `--disassemble`: cuts a file into blocks, lists them on all cores, and joins the text in order.

mod blocks;
mod labels;
mod render;

use std::io;
use std::ops::Range;

use blocks::{Block, Code, Cursor};
use gcnkit_disasm::descriptor::Setting;
use gcnkit_disasm::{Location, SourceLines, SourceStyle, write_name};
use gcnkit_isa::Isa;
use gcnkit_object::elf;
use gcnkit_output::ordered::{self, Buffers};
use gcnkit_target::Processor;
use labels::Labels;
use render::{Part, Renderer};

use super::headers::Listed;
use super::options::Options;
use super::relocations;
use crate::readelf::{File, LinkedSymbols, Output};
use crate::tool::Stop;

/// The code that one thread lists at a time. Its text is some twenty times as long.
const JOB_BYTES: usize = 16 << 10;
/// A block longer than this is split, which costs an extra pass to find where instructions start.
const MAX_UNSPLIT_BYTES: usize = 128 << 10;

/// The processor and instruction set that `file` is read with.
fn instruction_set(file: &File, options: &Options) -> Result<(&'static Processor, Isa), String> {
    let number = file.object.flags() as u8;
    let processor = match &options.cpu {
        Some(name) => {
            Processor::by_name(name).ok_or(format!("'{name}' is not a recognized processor"))
        }
        None => Processor::by_machine(number)
            .ok_or(format!("processor {number:#x} is unknown: name one with --mcpu")),
    }?;
    let isa = Isa::new(processor.name).and_then(|isa| match options.features.as_str() {
        "" => Ok(isa),
        features => isa.with_features(features),
    });
    Ok((processor, isa.map_err(|error| error.to_string())?))
}

/// The name that `--disassemble-symbols` has for a symbol, if it has one.
fn wanted<'o>(name: &[u8], options: &'o Options) -> Option<&'o [u8]> {
    let names = &options.symbols_to_disassemble;
    let mut demangled = Vec::new();
    let is_mangled = options.demangle && write_name(&mut demangled, name, true);
    names.get(if is_mangled { &demangled[..] } else { name }).map(Vec::as_slice)
}

/// The names in `--disassemble-symbols` that are symbols of the sections to list.
pub fn wanted_symbols<'o>(file: &File, sections: &[Listed], options: &'o Options) -> Vec<&'o [u8]> {
    if options.symbols_to_disassemble.is_empty() {
        return Vec::new();
    }
    let is_listed = |index: usize| sections.get(index).is_some_and(|s| is_listed(s, options));
    let symbols = labels::table(file);
    let listed = symbols.iter().filter(|symbol| symbol.section.is_some_and(is_listed));
    listed.filter_map(|symbol| wanted(symbol.name, options)).collect()
}

pub fn write<'a>(
    file: &File<'a>,
    sections: &[Listed<'a>],
    options: &Options,
    output: &mut Output,
) -> Result<(), Stop> {
    let (processor, isa) = instruction_set(file, options).map_err(Stop::Fatal)?;
    let codes = read_sections(file, sections, options);
    let mut labels = Labels::read(file, sections);
    for code in &codes {
        if options.symbolize_operands {
            labels.name_branch_targets(&sections[code.section.header.index], code.data, isa);
        }
        labels.name_start(&sections[code.section.header.index]);
    }
    let mut blocks = Vec::new();
    for code in &codes {
        blocks::cut(code, labels.of(code.section.header.index), options, &mut blocks);
    }
    let xnack = options.features.rsplit(',').find(|feature| feature.ends_with("xnack"));
    let setting = Setting {
        is_version_4: file.object.header().e_ident.abi_version == 2,
        xnack: xnack.is_some_and(|feature| !feature.starts_with('-')),
    };
    let (result, warnings) = SourceLines::with(file.object, source_style(options), |source| {
        list(
            &Renderer { options, isa, processor, setting, labels: &labels, source },
            &blocks,
            output,
        )
    });
    warnings.iter().for_each(|warning| file.warn(warning));
    Ok(result?)
}

fn source_style(options: &Options) -> SourceStyle<'_> {
    SourceStyle {
        functions: options.line_numbers,
        lines: options.line_numbers,
        source: options.source,
        demangle: options.demangle,
        prefix: options.prefix.as_deref().map(|prefix| (prefix, options.prefix_strip)),
    }
}

fn is_listed(Listed { name, header }: &Listed, options: &Options) -> bool {
    let is_code = header.has(elf::SHF_EXECINSTR) && header.kind != elf::SHT_NOBITS;
    let is_chosen = is_code || options.disassemble_all || !options.sections.is_empty();
    is_chosen && options.selects(name) && header.size > 0 && header.kind != elf::SHT_NULL
}

/// The sections to list.
fn read_sections<'a>(
    file: &File<'a>,
    sections: &'a [Listed<'a>],
    options: &Options,
) -> Vec<Code<'a>> {
    let tables =
        if options.relocations { relocations::static_tables(file) } else { Default::default() };
    let mut linked = LinkedSymbols::default();
    let read = |section: &'a Listed<'a>| {
        let origin = if file.object.is_relocatable() { 0 } else { section.header.address };
        let mut relocations = Vec::new();
        for table in tables.get(&section.header.index).into_iter().flatten() {
            relocations::each(file, table, linked.of(file, table), |relocation| {
                relocations
                    .push((relocation.entry.offset.wrapping_sub(origin) as usize, relocation));
            });
        }
        relocations.sort_by_key(|entry| entry.0);
        Code { section, data: file.data(&section.header), relocations }
    };
    sections.iter().filter(|section| is_listed(section, options)).map(read).collect()
}

type Span<'b, 'a> = (&'b Block<'a>, Range<usize>);

/// A block, in spans that start where instructions do.
fn split<'b, 'a>(
    block: &'b Block<'a>,
    isa: Isa,
    options: &Options,
) -> impl Iterator<Item = Span<'b, 'a>> {
    let offsets = block.instructions();
    let mut cursor = Some(Cursor::new(block, offsets.start, isa, options));
    std::iter::from_fn(move || {
        let start = cursor.as_ref()?.offset;
        let walker =
            cursor.as_mut().filter(|_| offsets.end.saturating_sub(start) > MAX_UNSPLIT_BYTES);
        let Some(walker) = walker else {
            cursor = None;
            return Some((block, start..offsets.end));
        };
        while walker.offset < start + JOB_BYTES {
            if !walker.skip_zeros() {
                walker.pass(&walker.decode());
            }
        }
        Some((block, start..walker.offset.min(offsets.end)))
    })
}

fn list<'a>(
    renderer: &Renderer<'a, '_>,
    blocks: &[Block<'a>],
    output: &mut Output,
) -> io::Result<()> {
    // An object that isn't streamed is one of several that share the cores.
    let job_bytes = if output.is_streamed() { JOB_BYTES } else { usize::MAX };
    let out = output.writer()?;
    let mut spans = blocks.iter().flat_map(|block| split(block, renderer.isa, renderer.options));
    let jobs = std::iter::from_fn(move || {
        let (mut job, mut bytes) = (Vec::new(), 0);
        while bytes < job_bytes
            && let Some((block, offsets)) = spans.next()
        {
            bytes += offsets.len() + 64;
            job.push((block, offsets));
        }
        Some(job).filter(|job| !job.is_empty())
    });
    let (buffers, mut shown) = (Buffers::default(), Location::default());
    let render = |(): &mut (), job: Vec<Span<'_, 'a>>| {
        let mut part = Part::default();
        part.text = buffers.take();
        job.into_iter().for_each(|(block, offsets)| renderer.render(block, offsets, &mut part));
        part
    };
    ordered::map(
        jobs,
        || (),
        render,
        |mut part| {
            if let Some((source, (offset, location))) = renderer.source.zip(part.first) {
                let mut comments = Vec::new();
                source.change(&mut shown, location, &mut comments);
                part.text.splice(offset..offset, comments);
                shown = part.last;
            }
            buffers.write(out, part.text)
        },
    )
}
