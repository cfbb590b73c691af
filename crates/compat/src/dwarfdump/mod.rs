//! The `dwarfdump` drop-in.
//!
//! Small objects are printed whole, several at a time. A large one is cut into jobs by a
//! [`Plan`], and those are printed several at a time.

mod entry;
mod expression;
mod frame;
mod indices;
mod line;
mod lists;
mod names;
mod options;
mod printer;
mod sections;
mod select;
mod tables;
mod units;
mod value;
mod verify;

use crate::input::{self, Object};
use crate::tool::{Status, Stop, Streams, Tool};
use gcnkit_container::Bytes;
use gcnkit_debuginfo::Sections;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_object::CodeObject;
use gcnkit_output::ordered::{self, Buffers};
use gcnkit_output::{AtomicFile, Text};
use options::{Options, Task};
use printer::{Page, Plan, Printer};
use sections::Part;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

pub(crate) use frame::write_frame_program;

pub(crate) const TOOLS: &[Tool] = &[Tool {
    name: "dwarfdump",
    links: &["llvm-dwarfdump"],
    about: "Print or verify DWARF, as llvm-dwarfdump does",
    main,
}];

/// An object with more bytes of debug information than this is cut into jobs.
const LARGE: usize = 128 << 10;

fn main(arguments: &[OsString], streams: &mut Streams) -> Result<Status, Stop> {
    let options = Options::parse(arguments)?;
    let Some(path) = &options.output else { return run(&options, streams) };
    let failed = |error: io::Error| Stop::fatal(format_args!("{}: {error}", path.display()));
    let mut file = AtomicFile::create(path).map_err(failed)?;
    let status =
        run(&options, &mut Streams { stdin: streams.stdin, out: &mut file, err: streams.err })?;
    file.commit().map_err(failed)?;
    Ok(status)
}

fn run(options: &Options, streams: &mut Streams) -> Result<Status, Stop> {
    for output in options.output.iter().chain(&options.tally_file) {
        if output.canonicalize().is_ok_and(|output| {
            options.files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == output))
        }) {
            return Err(Stop::fatal(format_args!(
                "{}: the output would replace an input",
                output.display()
            )));
        }
    }
    let buffers = Buffers::default();
    let mut sink =
        Sink { streams, options, buffers: &buffers, tally: verify::Tally::new(), failed: false };
    for path in &options.files {
        match input::open(path, sink.streams) {
            Ok(input) => {
                let file = File { options, path, buffers: &buffers };
                let objects = input::objects(&input, &options.selection);
                ordered::map(
                    objects,
                    || (),
                    |(), object| file.start(object?),
                    |started| file.finish(started, &mut sink),
                )?;
            }
            Err(Stop::Fatal(message)) => sink.error(message)?,
            Err(stop) => return Err(stop),
        }
    }
    if let Some(path) = &options.tally_file {
        let written = gcnkit_output::write_file(path, verify::json(&sink.tally).as_bytes());
        written.map_err(|error| Stop::fatal(format_args!("{}: {error}", path.display())))?;
    }
    Ok(Status::from_success(!sink.failed && sink.tally.is_empty()))
}

/// Where pages go, and what they add up to.
struct Sink<'s, 'w> {
    streams: &'s mut Streams<'w>,
    options: &'s Options,
    buffers: &'s Buffers,
    tally: verify::Tally,
    failed: bool,
}

impl Sink<'_, '_> {
    fn error(&mut self, message: impl std::fmt::Display) -> io::Result<()> {
        self.failed = true;
        self.streams.error(message)
    }

    fn page(&mut self, name: &str, page: Page) -> io::Result<()> {
        let is_silent = self.options.quiet && matches!(self.options.task, Task::Verify);
        let out: &mut dyn Write = if is_silent { &mut io::sink() } else { self.streams.out };
        self.buffers.write(out, page.text)?;
        self.failed |= page.found_nothing;
        page.tally
            .into_iter()
            .for_each(|(category, count)| *self.tally.entry(category).or_default() += count);
        page.errors.iter().try_for_each(|error| self.error(format_args!("{name}: {error}")))
    }
}

/// One input.
#[derive(Clone, Copy)]
struct File<'a> {
    options: &'a Options,
    path: &'a Path,
    buffers: &'a Buffers,
}

/// An object after its turn on a thread: printed, or found to need all threads.
enum Started {
    Skipped,
    Printed(String, Page),
    Large(String, Bytes),
}

impl<'a> File<'a> {
    fn start(self, object: Object) -> Result<Started, String> {
        let Some(bytes) = object.load()? else { return Ok(Started::Skipped) };
        // LLVM calls standard input `-` in this tool alone.
        let name = if self.path == Path::new("-") {
            object.name.replacen("<stdin>", "-", 1)
        } else {
            object.name
        };
        let sections =
            Sections::new(&CodeObject::parse(&bytes).map_err(|error| format!("{name}: {error}"))?);
        if sections.file_size() > LARGE && matches!(self.options.task, Task::Dump | Task::Name(_)) {
            return Ok(Started::Large(name, bytes.clone()));
        }
        let dwarf = Dwarf::new(&sections);
        let mut printer = Printer::new(self.options, &sections, self.buffers.take());
        self.plan(&mut Plan::Now(&mut printer), &dwarf, &name);
        let page = printer.turn_page(Vec::new());
        bytes.release();
        Ok(Started::Printed(name.clone(), page))
    }

    fn finish(self, started: Result<Started, String>, sink: &mut Sink) -> io::Result<()> {
        let (name, bytes) = match started {
            Err(message) => return sink.error(message),
            Ok(Started::Skipped) => return Ok(()),
            Ok(Started::Printed(name, page)) => return sink.page(&name, page),
            Ok(Started::Large(name, bytes)) => (name, bytes),
        };
        let sections = Sections::new(&CodeObject::parse(&bytes).map_err(io::Error::other)?);
        let (dwarf, mut jobs) = (Dwarf::new(&sections), Vec::new());
        self.plan(&mut Plan::Later(&mut jobs), &dwarf, &name);
        let new_printer = || Printer::new(self.options, &sections, self.buffers.take());
        let work = |printer: &mut _, job| Printer::run(printer, job, self.buffers.take());
        ordered::map(jobs, new_printer, work, |page| sink.page(&name, page))?;
        bytes.release();
        Ok(())
    }

    fn plan<'d>(self, plan: &mut Plan<'d, '_>, dwarf: &'d Dwarf<'d>, name: &'d str)
    where
        'a: 'd,
    {
        let Self { options, path, .. } = self;
        let object = dwarf.sections().object();
        let is_amdgpu =
            object.header().e_machine.get(object::LittleEndian) == object::elf::EM_AMDGPU;
        let title = match options.task {
            Task::Sources | Task::SectionSizes => None,
            Task::Verify => Some("Verifying "),
            _ => Some(""),
        };
        if let Some(verb) = title {
            let format = if is_amdgpu {
                ":\tfile format elf64-amdgpu\n"
            } else {
                ":\tfile format elf64-unknown\n"
            };
            plan.print(move |printer| _ = printer.out.text(verb).text(name).text(format));
        }
        match &options.task {
            Task::Dump => sections::plan(plan, dwarf, options, path),
            Task::Name(pattern) => select::by_name(plan, dwarf, pattern),
            Task::Find(names) => plan.add(|printer| printer.find(dwarf, names)),
            Task::Lookup(address) => {
                plan.print(|printer| printer.found_nothing = !printer.lookup(dwarf, *address, path))
            }
            Task::Sources => plan.add(|printer| printer.sources(dwarf)),
            Task::SectionSizes => {
                plan.print(|printer| sections::sizes(&mut printer.out, object, name))
            }
            Task::Verify => plan.print(|printer| verify::report(printer, dwarf)),
        }
    }
}
