//! Source frames and their variables.

use std::path::Path;
use std::sync::Arc;

use gcnkit_debuginfo::frame::{self, Call, Datum};
use gcnkit_debuginfo::info::{Die, Dwarf};
use gcnkit_debuginfo::{Spelling, append_type_name, with_split_unit};
use gcnkit_demangle::{Demangler, demangle};
use gcnkit_symbolize::Symbolizer;
use rustc_hash::FxHashMap;

use crate::report::{Frame, Variable};

/// Source files past this size aren't read for the sake of one line.
const LARGEST_SOURCE: u64 = 16 << 20;

/// A frame as every wave at its address has it, with the entry of each variable.
type Level<'a> = (Frame, Vec<Die<'a>>);

/// Describes the frames of one code object, and remembers what doesn't depend on the wave.
pub struct Describer<'a> {
    dwarf: &'a Dwarf<'a>,
    symbolizer: Symbolizer<'a>,
    path: &'a Path,
    levels: FxHashMap<u64, Vec<Level<'a>>>,
    sources: Sources,
}

/// The source files that have been read.
#[derive(Default)]
pub struct Sources(FxHashMap<Arc<str>, Option<String>>);

impl Sources {
    /// The text of a line, without its indent, if the file can be read.
    pub fn line(&mut self, file: &Arc<str>, line: u64) -> Option<Arc<str>> {
        let contents = self.0.entry(file.clone()).or_insert_with(|| {
            // The name comes from the input, which mustn't make us read a device or a pipe.
            let path = Path::new(&**file);
            path.metadata()
                .ok()
                .filter(|own| own.is_file() && (1..LARGEST_SOURCE).contains(&own.len()))?;
            Some(encoding_rs::UTF_8.decode(&std::fs::read(path).ok()?).0.into_owned())
        });
        Some(contents.as_ref()?.lines().nth(line.checked_sub(1)? as usize)?.trim().into())
    }
}

fn text(bytes: &[u8]) -> Arc<str> {
    String::from_utf8_lossy(bytes).into()
}

/// `ns::f<int>(int)` or its mangled form as `f`.
pub fn unqualified(name: &str) -> Arc<str> {
    let mut demangler = Demangler::new();
    let plain = demangler.template_name(name).map_or_else(|| demangle(name), Into::into);
    let plain = plain.replace("(anonymous namespace)::", "");
    let head = plain.split(['<', '(']).next().unwrap_or_default();
    let last = head.rsplit([':', ' ']).next().filter(|last| !last.is_empty()).unwrap_or(name);
    // The name of an operator goes on through its brackets.
    let symbols = ["()", "<=>", "<<=", "<<", "<=", "<"].into_iter().filter(|_| last == "operator");
    let mut symbols = symbols.filter(|symbol| plain[head.len()..].starts_with(symbol));
    format!("{last}{}", symbols.next().unwrap_or_default()).into()
}

impl<'a> Describer<'a> {
    pub fn new(dwarf: &'a Dwarf<'a>, path: &'a Path) -> Self {
        let symbolizer = Symbolizer::new(*dwarf.sections().object(), dwarf);
        Self { dwarf, symbolizer, path, levels: FxHashMap::default(), sources: Sources::default() }
    }

    /// The calls that `frame` stands for. A lane that isn't active may be waiting elsewhere.
    pub fn describe(
        &mut self,
        frame: &frame::Frame,
        is_active: bool,
        has_variables: bool,
    ) -> Vec<Frame> {
        let address = frame.lookup_address();
        let fill = |levels: &[Level]| -> Vec<Frame> {
            levels
                .iter()
                .map(|level| filled(level, Some(frame).filter(|_| has_variables)))
                .collect()
        };
        if let Some(levels) = self.levels.get(&address).filter(|_| is_active) {
            return fill(levels);
        }
        let (unit, path) = (self.dwarf.unit_at(address), self.path);
        if let Some(skeleton) = unit
            && let Ok(Some(frames)) = with_split_unit(skeleton, path, |unit| {
                fill(&self.levels(frame, frame.calls_in(unit)))
            })
        {
            return frames;
        }
        let levels = self.levels(frame, unit.map(|unit| frame.calls_in(unit)).unwrap_or_default());
        let frames = fill(&levels);
        if is_active {
            self.levels.insert(address, levels);
        }
        frames
    }

    fn levels<'u>(&mut self, frame: &frame::Frame, calls: Vec<Call<'u>>) -> Vec<Level<'u>> {
        let mut levels: Vec<_> = calls.into_iter().map(level).collect();
        if levels.is_empty() {
            // Assembly, and code with only line tables, has lines but no entry for a function.
            let line = self.symbolizer.line(self.symbolizer.code_address(frame.lookup_address()));
            let place = line.map(|line| line.location);
            let name = frame.function().map(|own| own.name).filter(|name| !name.is_empty());
            let bare = Frame {
                function: name.map(|name| unqualified(&text(name))),
                file: place.and_then(|place| Some(text(&place.file?.path))),
                line: place.map(|place| place.line.into()).filter(|&line| line != 0),
                ..Frame::default()
            };
            levels.push((bare, Vec::new()));
        }
        for (frame, _) in &mut levels {
            frame.source = frame
                .file
                .as_ref()
                .zip(frame.line)
                .and_then(|(file, line)| self.sources.line(file, line));
        }
        levels
    }
}

fn level(call: Call<'_>) -> Level<'_> {
    let variable = |entry: &Die| {
        let mut type_name = Vec::new();
        append_type_name(&mut type_name, entry.type_entry(), Spelling::Whole);
        let name = text(entry.name().unwrap_or_default());
        Variable { name, r#type: text(&type_name), value: None, why: None }
    };
    let frame = Frame {
        function: call.entry.name().map(text),
        file: call.file.map(text),
        line: call.line,
        source: None,
        inlined: call.is_inlined(),
        variables: call.variables.iter().map(variable).collect(),
    };
    (frame, call.variables)
}

/// A level with the values that it has in `state`, or else with no variables.
fn filled((shape, entries): &Level, state: Option<&frame::Frame>) -> Frame {
    let mut frame = shape.clone();
    let Some(state) = state else { return Frame { variables: Vec::new(), ..frame } };
    for (variable, &entry) in frame.variables.iter_mut().zip(entries) {
        match state.read(entry) {
            Datum::Missing(why) => variable.why = Some(why.to_string()),
            datum => variable.value = Some(datum.to_string()),
        }
    }
    frame
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_loses_its_scopes_and_arguments() {
        let rows = [
            ("_ZN2ns1fIiEEvT_", "f"),
            ("operator()<int>", "operator()"),
            ("_ZNK1AltERKS_", "operator<"),
        ];
        for (name, expected) in rows {
            assert_eq!(&*super::unqualified(name), expected);
        }
    }
}
