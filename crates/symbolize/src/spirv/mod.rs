//! Lines and inlined frames of a SPIR-V module, by word offset.
//!
//! `OpLine` gives lines alone. `OpenCL.DebugInfo.100` adds scopes to those, and
//! `NonSemantic.Shader.DebugInfo` has lines and scopes of its own. IDs start at 1, so 0 is none.

mod read;

use std::ops::Range;

use gcnkit_debuginfo::Problem;
use rustc_hash::FxHashMap;

use crate::faults::Faults;
use crate::{Address, Error, Frame, Function, Line, Location, SourceFile, Symbol};
use read::{Dialect, Entry, debug};

const PLACE: &str = "the SPIR-V module";

/// Scopes and inlined calls nest no deeper than this, which also ends a cycle.
const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq)]
struct Position {
    file: u32,
    line: u32,
    column: u32,
    scope: u32,
    inlined_at: u32,
}

/// A position, which holds from a word until the next run.
struct Run {
    start: u64,
    position: Position,
}

/// An `OpFunction` that has code.
struct Body<'a> {
    words: Range<u64>,
    name: Option<&'a [u8]>,
    description: Option<u32>,
}

#[derive(Default)]
pub(crate) struct SpirvIndex<'a> {
    strings: FxHashMap<u32, &'a [u8]>,
    constants: FxHashMap<u32, u32>,
    /// Functions, blocks and inlined calls.
    entries: FxHashMap<u32, Entry<'a>>,
    sources: Vec<SourceFile<'a>>,
    /// Positions in `sources`, by the ID of the path, and by any ID that names the file.
    file_numbers: FxHashMap<u32, usize>,
    files: FxHashMap<u32, usize>,
    runs: Vec<Run>,
    functions: Vec<Body<'a>>,
    pub faults: Faults,
}

impl<'a> SpirvIndex<'a> {
    pub fn new(module: &'a [u8]) -> Self {
        let mut index = Self::default();
        if let Err(bad) = index.read(module) {
            let problem = Problem::Malformed("the instruction is truncated or has no length");
            index.faults.report(Error::new(PLACE, bad.offset as u64, problem));
        }
        index
    }

    pub fn has_lines(&self) -> bool {
        !self.runs.is_empty()
    }

    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        let symbol = |body: &Body<'a>| {
            let Range { start, end } = body.words;
            let address = Address { value: start, section: None };
            Some(Symbol { name: body.name?, address, size: end - start, file: None })
        };
        self.functions.iter().filter_map(symbol).collect()
    }

    fn number(&self, entry: Entry<'_>, index: usize) -> u32 {
        let word = entry.instruction.get(index).unwrap_or(0);
        match entry.dialect {
            Dialect::OpenCl => word,
            _ => self.constants.get(&word).copied().unwrap_or(0),
        }
    }

    fn location(&self, file: u32, line: u32, column: u32) -> Location<'_> {
        let file = self.files.get(&file).map(|&index| &self.sources[index]);
        Location { file, line, column, discriminator: 0 }
    }

    fn body_at(&self, word: u64) -> Option<&Body<'a>> {
        let after = self.functions.partition_point(|body| body.words.start <= word);
        self.functions[..after].last().filter(|body| body.words.contains(&word))
    }

    /// The runs that start at or before `word`, and where the last of them ends.
    fn runs_to(&self, word: u64) -> (&[Run], u64) {
        let (before, after) =
            self.runs.split_at(self.runs.partition_point(|run| run.start <= word));
        (before, after.first().map_or(u64::MAX, |run| run.start))
    }

    /// Where a function starts: its declaration, or else its first line.
    fn first_location(&self, body: &Body<'_>) -> Option<Location<'_>> {
        let declared = body.description.and_then(|id| self.function(id));
        declared.map(|function| function.declaration).or_else(|| {
            let runs = self.runs[self.runs_to(body.words.start).0.len()..].iter();
            let Position { file, line, column, .. } = runs
                .take_while(|run| run.start < body.words.end)
                .find(|run| run.position.line != 0)?
                .position;
            Some(self.location(file, line, column))
        })
    }

    pub fn line(&self, word: u64, skip_line_zero: bool) -> Option<Line<'_>> {
        let body = self.body_at(word)?;
        let (runs, end) = self.runs_to(word);
        let mut run = runs.last().filter(|run| run.position.file != 0);
        let is_approximate = skip_line_zero && run.is_none_or(|run| run.position.line == 0);
        if is_approximate {
            let mut earlier = runs.iter().rev().take_while(|run| run.start >= body.words.start);
            run = earlier.find(|run| run.position.line != 0);
        }
        let Some(&Run { position: Position { file, line, column, .. }, .. }) = run else {
            let location = self.first_location(body).filter(|_| word == body.words.start)?;
            return Some(Line { location, end: word + 1, is_approximate: false });
        };
        Some(Line { location: self.location(file, line, column), end, is_approximate })
    }

    fn entry(&self, id: u32, kind: u32) -> Option<Entry<'a>> {
        self.entries.get(&id).copied().filter(|entry| entry.kind == kind)
    }

    /// The file of a scope.
    fn file_of(&self, scope: u32) -> u32 {
        let source = |entry: &Entry<'_>| {
            entry.instruction.get(if entry.kind == debug::FUNCTION { 2 } else { 0 })
        };
        self.entries.get(&scope).and_then(source).unwrap_or(0)
    }

    /// The function that is, or holds, `scope`.
    fn function(&self, scope: u32) -> Option<Function<'_>> {
        let parent = |&scope: &u32| match self.entries.get(&scope)? {
            Entry { kind: debug::BLOCK, instruction, .. } => instruction.get(3),
            Entry { kind: debug::DISCRIMINATOR, instruction, .. } => instruction.get(2),
            _ => None,
        };
        let id = std::iter::successors(Some(scope), parent).take(MAX_DEPTH).last()?;
        let entry = self.entry(id, debug::FUNCTION)?;
        let text = |index| {
            let found = self.strings.get(&entry.instruction.get(index)?);
            found.copied().filter(|text| !text.is_empty())
        };
        let declaration = self.location(self.file_of(id), self.number(entry, 3), 0);
        Some(Function { name: text(0), linkage_name: text(6), declaration, start: None })
    }

    pub fn frames<'s>(&'s self, word: u64, frames: &mut impl Extend<Frame<'s>>) {
        let Some(body) = self.body_at(word) else { return frames.extend([Frame::default()]) };
        let mut location = self.line(word, false).map(|line| line.location).unwrap_or_default();
        let Position { mut scope, mut inlined_at, .. } =
            self.runs_to(word).0.last().map(|run| run.position).unwrap_or_default();
        for depth in 0.. {
            let Some(call) = self.entry(inlined_at, debug::INLINED_AT) else { break };
            if depth == MAX_DEPTH {
                let problem = Problem::Limit("the depth of inlined calls", MAX_DEPTH);
                self.faults.report(Error::new(PLACE, 4 * call.instruction.offset as u64, problem));
                break;
            }
            frames.extend([Frame { function: self.function(scope), location, is_inlined: true }]);
            let (column, rest) = match call.dialect {
                Dialect::NonSemantic200 => (self.number(call, 1), 2),
                _ => (0, 1),
            };
            let id = |index| call.instruction.get(index).unwrap_or(0);
            (scope, inlined_at) = (id(rest), id(rest + 1));
            location = self.location(self.file_of(scope), self.number(call, 0), column);
        }
        let described = self.function(scope).or_else(|| self.function(body.description?));
        let described = described.unwrap_or(Function { name: body.name, ..Function::default() });
        let linkage_name = body.name.or(described.linkage_name);
        let function = Function { linkage_name, start: Some(body.words.start), ..described };
        frames.extend([Frame { function: Some(function), location, is_inlined: false }]);
    }
}
