//! The command line.

use super::printer::Style;
use super::sections::SECTIONS;
use crate::input::{gpu_option, image_option, select};
use crate::options::{Argument, Given, Opt, parse};
use crate::tool::Stop;
use gcnkit_container::Selection;
use gcnkit_debuginfo::SectionId;
use regex::bytes::{RegexSet, RegexSetBuilder};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Copy)]
enum Key {
    All,
    Section(&'static str),
    Children,
    Diff,
    Dwo,
    ErrorDisplay,
    Find,
    Form,
    IgnoreCase,
    Lookup,
    Name,
    Output,
    ParentDepth,
    Parents,
    Quiet,
    RecurseDepth,
    Regex,
    SectionSizes,
    Select,
    Sources,
    Summarize,
    Verbose,
    Verify,
    VerifyJson,
}

const GENERAL: [Opt<Key>; 24] = [
    Opt::flag(Key::All, "a all", "Dump all debug sections"),
    Opt::flag(Key::Verbose, "v verbose", "Show encodings; with no section named, dump all"),
    Opt::flag(Key::Form, "F show-form", "Show the form of each attribute"),
    Opt::flag(Key::Diff, "diff", "Leave out offsets and addresses"),
    Opt::flag(Key::Summarize, "summarize-types", "Show one line for each type unit"),
    Opt::flag(Key::Dwo, "dwo", "After a skeleton unit, show its entries from the .dwo or .dwp"),
    Opt::value(Key::Name, "n name", "PATTERN", "Show the entries with this name or linkage name"),
    Opt::flag(Key::IgnoreCase, "i ignore-case", "Ignore letter case in --name"),
    Opt::flag(Key::Regex, "x regex", "Take --name as a regular expression"),
    Opt::value(Key::Find, "f find", "NAME", "Show the entries that .debug_names lists under NAME"),
    Opt::value(Key::Lookup, "lookup", "ADDRESS", "Show the unit, function, block and line there"),
    Opt::flag(Key::Children, "c show-children", "Show the children of the entries found"),
    Opt::flag(Key::Parents, "p show-parents", "Show the parents of the entries found"),
    Opt::value(Key::RecurseDepth, "r recurse-depth", "N", "Show N levels of children"),
    Opt::value(Key::ParentDepth, "parent-recurse-depth", "N", "Show N levels of parents"),
    Opt::flag(Key::Sources, "show-sources", "List the source files"),
    Opt::flag(Key::SectionSizes, "show-section-sizes", "List the sizes of the debug sections"),
    Opt::flag(Key::Verify, "verify", "Check the debug information"),
    Opt::flag(Key::Quiet, "quiet", "With --verify, print nothing"),
    Opt::value(
        Key::ErrorDisplay,
        "error-display",
        "LEVEL",
        "Verify, and show quiet, summary, details or full",
    ),
    Opt::value(
        Key::VerifyJson,
        "verify-json",
        "FILE",
        "Verify, and write the counts of faults to FILE",
    ),
    Opt::value(Key::Output, "o", "FILE", "Write to FILE"),
    gpu_option(Key::Select),
    image_option(Key::Select),
];

/// What to do with each object.
#[derive(Default)]
pub enum Task {
    #[default]
    Dump,
    Name(Pattern),
    Find(Vec<String>),
    Lookup(u64),
    Sources,
    SectionSizes,
    Verify,
}

/// The names that `--name` looks for.
pub enum Pattern {
    Exact(Vec<String>),
    Regex(RegexSet),
}

impl Pattern {
    fn new(names: Vec<String>, is_regex: bool, ignore_case: bool) -> Result<Self, Stop> {
        if !is_regex && !ignore_case {
            return Ok(Self::Exact(names));
        }
        let patterns = names
            .into_iter()
            .map(|name| if is_regex { name } else { format!("^{}$", regex::escape(&name)) });
        let set = RegexSetBuilder::new(patterns).case_insensitive(ignore_case).build();
        set.map(Self::Regex).map_err(|error| Stop::fatal(format_args!("--name: {error}")))
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        match self {
            Self::Exact(names) => names.iter().any(|wanted| wanted.as_bytes() == name),
            Self::Regex(set) => set.is_match(name),
        }
    }
}

/// The flag of a section, and the offset asked for in it.
type Request = (&'static str, Option<u64>);

#[derive(Default)]
pub struct Options {
    pub files: Vec<PathBuf>,
    pub selection: Selection,
    pub output: Option<PathBuf>,
    pub task: Task,
    pub style: Style,
    /// The sections asked for. `None` asks for all.
    pub sections: Option<Vec<Request>>,
    pub summarize_types: bool,
    pub follow_skeletons: bool,
    /// How many levels below its root a whole unit is shown.
    pub unit_depth: usize,
    /// How many levels of children and of parents an entry that was found gets.
    pub child_depth: usize,
    pub parent_depth: usize,
    pub quiet: bool,
    pub show_faults: bool,
    pub show_tally: bool,
    pub tally_file: Option<PathBuf>,
}

/// The options as they were given, to be asked in any order.
struct Line(Vec<Given<Key>>);

impl Line {
    fn all(&self, key: Key) -> impl DoubleEndedIterator<Item = &Given<Key>> {
        self.0
            .iter()
            .filter(move |given| std::mem::discriminant(&given.key) == std::mem::discriminant(&key))
    }

    fn last(&self, key: Key) -> Option<&Given<Key>> {
        self.all(key).next_back()
    }

    fn has(&self, key: Key) -> bool {
        self.last(key).is_some()
    }

    fn texts(&self, key: Key) -> Vec<String> {
        self.all(key).map(|given| given.text().to_owned()).collect()
    }

    fn depth(&self, key: Key) -> Result<Option<usize>, Stop> {
        self.last(key).map(|given| Ok(given.number()?.try_into().unwrap_or(usize::MAX))).transpose()
    }

    fn task(&self) -> Result<Task, Stop> {
        Ok(
            if [Key::Verify, Key::ErrorDisplay, Key::VerifyJson]
                .into_iter()
                .any(|key| self.has(key))
            {
                Task::Verify
            } else if self.has(Key::SectionSizes) {
                Task::SectionSizes
            } else if self.has(Key::Sources) {
                Task::Sources
            } else if let Some(address) = self.last(Key::Lookup) {
                Task::Lookup(address.number()?)
            } else if self.has(Key::Name) {
                Task::Name(Pattern::new(
                    self.texts(Key::Name),
                    self.has(Key::Regex),
                    self.has(Key::IgnoreCase),
                )?)
            } else if self.has(Key::Find) {
                Task::Find(self.texts(Key::Find))
            } else {
                Task::Dump
            },
        )
    }

    fn sections(&self, task: &Task) -> Result<Option<Vec<Request>>, Stop> {
        let mut named = Vec::new();
        for given in &self.0 {
            if let Key::Section(flag) = given.key {
                named.push((flag, given.value.as_ref().map(|_| given.number()).transpose()?));
            }
        }
        let means_all =
            named.is_empty() && (self.has(Key::Verbose) || matches!(task, Task::Verify));
        if named.is_empty() {
            named.push(("debug-info", None));
        }
        Ok(Some(named).filter(|_| !means_all && !self.has(Key::All)))
    }
}

impl Options {
    pub fn parse(words: &[OsString]) -> Result<Self, Stop> {
        let table: Vec<_> = GENERAL.into_iter().chain(section_options()).collect();
        let (mut line, mut files, mut selection) =
            (Line(Vec::new()), Vec::new(), Selection::default());
        for argument in parse("dwarfdump [OPTIONS] FILE…", &table, words)? {
            match argument {
                Argument::Positional(file) => files.push(file),
                Argument::Option(given) if matches!(given.key, Key::Select) => {
                    select(&mut selection, &given)?
                }
                Argument::Option(given) => line.0.push(given),
            }
        }
        if line.has(Key::Diff) && line.has(Key::Verbose) {
            return Err(Stop::fatal("--diff and --verbose can't be used together"));
        }
        let task = line.task()?;
        let (show_faults, show_tally) =
            match line.last(Key::ErrorDisplay).map(|given| (given.text(), given)) {
                None | Some(("full", _)) => (true, true),
                Some(("details", _)) => (true, false),
                Some(("summary", _)) => (false, true),
                Some(("quiet", _)) => (false, false),
                Some((_, given)) => return Err(given.invalid("quiet, summary, details or full")),
            };
        let depth = line.depth(Key::RecurseDepth)?.unwrap_or(usize::MAX);
        let parents =
            line.depth(Key::ParentDepth)?.filter(|&depth| depth > 0).unwrap_or(usize::MAX);
        Ok(Self {
            files: if files.is_empty() { vec!["a.out".into()] } else { files },
            selection,
            output: line
                .last(Key::Output)
                .map(Given::text)
                .filter(|&path| path != "-")
                .map(PathBuf::from),
            style: Style {
                verbose: line.has(Key::Verbose)
                    || matches!(task, Task::Verify) && !line.has(Key::Diff),
                show_form: line.has(Key::Form),
                diff: line.has(Key::Diff),
                numbers_registers: false,
            },
            sections: line.sections(&task)?,
            task,
            summarize_types: line.has(Key::Summarize),
            follow_skeletons: line.has(Key::Dwo),
            unit_depth: depth,
            child_depth: if line.has(Key::Children) { depth } else { 0 },
            parent_depth: if line.has(Key::Parents) { parents } else { 0 },
            quiet: line.has(Key::Quiet),
            show_faults,
            show_tally,
            tally_file: line.last(Key::VerifyJson).map(|given| given.text().into()),
        })
    }

    /// `None` if section `id` wasn't asked for; else the offset that was asked for in it, if any.
    pub fn request(&self, id: SectionId) -> Option<Option<u64>> {
        let Some(named) = &self.sections else { return Some(None) };
        let flag = SECTIONS.iter().find(|row| row.id == id)?.flag;
        named.iter().rfind(|request| request.0 == flag).map(|request| request.1)
    }
}

/// One option for each flag of the table of sections.
fn section_options() -> impl Iterator<Item = Opt<Key>> {
    let is_first = |&(index, row): &(usize, &super::sections::Row)| {
        SECTIONS[..index].iter().all(|earlier| earlier.flag != row.flag)
    };
    SECTIONS.iter().enumerate().filter(is_first).map(|(_, row)| match row.takes_offset {
        true => Opt::optional(
            Key::Section(row.flag),
            row.flag,
            "OFFSET",
            "Dump this section, or its entry at OFFSET",
        ),
        false => Opt::flag(Key::Section(row.flag), row.flag, "Dump this section"),
    })
}
