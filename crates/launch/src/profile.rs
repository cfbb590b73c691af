//! Counts of instructions, by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use gcnkit_debuginfo::Sections;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_symbolize::Symbolizer;
use gcnkit_triage::{Sources, unqualified};
use serde::Serialize;

use crate::{Error, Launch};

/// How many instructions one line of one function accounts for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LineCount {
    /// The function, inlined or not.
    pub function: Option<Arc<str>>,
    /// Its source file.
    pub file: Option<Arc<str>>,
    /// The line. Code that belongs to none has a count of its own.
    pub line: Option<u64>,
    /// The text of that line, if it can be had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<str>>,
    /// The instructions that waves executed, however many lanes were active.
    pub instructions: u64,
}

impl Launch<'_> {
    /// Sums [`gcnkit_sim::Outcome::profile`] by line, the largest first.
    pub fn profile(&self, by_address: &[(u64, u64)]) -> Result<Vec<LineCount>, Error> {
        let object = self.code.object()?;
        let sections = Sections::new(&object);
        let dwarf = Dwarf::new(&sections);
        let (symbolizer, mut counts) = (Symbolizer::new(object, &dwarf), BTreeMap::<_, u64>::new());
        for &(pc, count) in by_address {
            let address = symbolizer.code_address(pc.wrapping_sub(self.bias));
            let function = symbolizer.frames(address).next().and_then(|frame| frame.function?.name);
            let function = function.or_else(|| Some(symbolizer.symbol(address)?.name));
            let place = symbolizer.line(address).map(|line| line.location);
            let file = place.and_then(|place| Some(&place.file?.path[..]));
            let line = place.map(|place| u64::from(place.line)).filter(|&line| line != 0);
            *counts.entry((file, line, function)).or_default() += count;
        }
        let mut sources = Sources::default();
        let rows = counts.into_iter().map(|((file, line, function), instructions)| {
            let file: Option<Arc<str>> = file.map(|path| String::from_utf8_lossy(path).into());
            let source = file.as_ref().zip(line).and_then(|(file, line)| sources.line(file, line));
            let function = function.map(|name| unqualified(&String::from_utf8_lossy(name)));
            LineCount { function, file, line, source, instructions }
        });
        let mut rows: Vec<_> = rows.collect();
        // Each instance of a template has its own name, but they are one function in the source.
        rows.dedup_by(|next, kept| {
            let is_same =
                (&next.file, next.line, &next.function) == (&kept.file, kept.line, &kept.function);
            kept.instructions += if is_same { next.instructions } else { 0 };
            is_same
        });
        rows.sort_by_key(|row| Reverse(row.instructions));
        Ok(rows)
    }
}
