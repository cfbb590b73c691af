//! From a crash to its report.

mod address;
mod causes;
mod frames;
mod outstanding;
mod session;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use gcnkit_container::Walk;
use rustc_hash::FxHashMap;

use crate::code::{Search, each_code_object};
use crate::report::{CodeReport, Hex, Report, WaveReport};
use crate::{Crash, launch};
pub use frames::{Sources, unqualified};

/// What to put in a report.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Files and folders that may hold the code objects.
    pub with: Vec<PathBuf>,
    /// The lane whose variables to read, in place of the one at fault or the first active one.
    pub lane: Option<u32>,
    /// Whether to give each wave's registers.
    pub registers: bool,
    /// Whether to give each wave's LDS and scratch.
    pub memory: bool,
    /// Whether to read the variables of every wave, and not only of the first of each group.
    pub every_wave: bool,
}

impl Crash {
    /// Finds the code, and explains each wave, fault and launch.
    pub fn report(&self, options: &Options) -> Report {
        let mut report = Report {
            faults: self.faults.clone(),
            launches: self.launches.clone(),
            missing: self.missing.clone(),
            ..Report::default()
        };
        let mut members = vec![Vec::new(); self.loaded.len()];
        let mut strays = Vec::new();
        for (index, code) in self.code_of_each_wave().enumerate() {
            code.map_or(&mut strays, |code| &mut members[code]).push(index);
        }
        let searches = self.search(&members, options, &mut report);
        report.waves.resize_with(self.waves.len(), WaveReport::default);
        for ((loaded, search), members) in self.loaded.iter().zip(searches).zip(members) {
            let code =
                search.and_then(|search| search.finish(&mut report.missing, &mut report.errors));
            report.code_objects.push(CodeReport {
                uri: loaded.uri.clone(),
                load_address: Hex(loaded.bias),
                found: code.as_ref().map(|code| code.origin.clone()),
            });
            let code = code.as_ref().map(|code| (code, loaded.bias));
            session::explain(self, code, &members, options, &mut report);
        }
        session::explain(self, None, &strays, options, &mut report);
        report.groups = ordered_groups(&mut report);
        report
    }

    /// The loaded code object that each wave is in. Those of a process don't overlap.
    fn code_of_each_wave(&self) -> impl Iterator<Item = Option<usize>> {
        let starts = self.loaded.iter().map(|loaded| (&loaded.process, loaded.bias));
        let by_start: BTreeMap<_, _> = starts.zip(0..).collect();
        self.waves.iter().map(move |wave| {
            let (_, &index) =
                by_start.range((&wave.process, 0)..=(&wave.process, wave.pc)).next_back()?;
            self.loaded[index].end.is_none_or(|end| wave.pc < end).then_some(index)
        })
    }

    /// Looks for each code object that has waves, and for each launch's kernel, in one walk.
    fn search(
        &self,
        members: &[Vec<usize>],
        options: &Options,
        report: &mut Report,
    ) -> Vec<Option<Search<'_>>> {
        let start = |(loaded, members): (_, &Vec<usize>)| {
            let waves = members.iter().map(|&index| &self.waves[index]).collect();
            (!members.is_empty()).then(|| Search::new(loaded, waves, self))
        };
        let mut searches: Vec<_> = self.loaded.iter().zip(members).map(start).collect();
        each_code_object(Walk::new(&options.with), &mut report.errors, |image, bytes| {
            for search in searches.iter_mut().flatten() {
                search.offer(bytes, &image.place.to_string(), &image.place.file);
            }
            launch::check(&mut report.launches, image, bytes);
        });
        searches
    }
}

/// Joins the groups of processes that ran the same code, and puts the surest fault first.
fn ordered_groups(report: &mut Report) -> Vec<Vec<usize>> {
    let (mut groups, mut seen) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for group in std::mem::take(&mut report.groups) {
        let first = &report.waves[group[0]];
        let places: Vec<_> =
            first.frames.iter().map(|frame| (&frame.function, frame.line)).collect();
        let code: Vec<_> =
            first.listing.iter().map(|line| (line.pc & 0xfff, &line.instruction)).collect();
        let pc = if code.is_empty() { first.pc.0 } else { first.pc.0 & 0xfff };
        let key = (&first.kernel, &first.stop_reason, pc, places, code);
        match seen.get(&key) {
            Some(&(index, process)) if process != &first.process => {
                let earlier: &mut Vec<usize> = &mut groups[index];
                earlier.extend(group);
            }
            _ => {
                seen.entry(key).or_insert((groups.len(), &first.process));
                groups.push(group);
            }
        }
    }
    groups.sort_by_key(|group| {
        let first = &report.waves[group[0]];
        let is_page_fault = first.stop_reason.iter().any(|reason| reason == "memory_violation");
        (!first.has_stopped(), !is_page_fault, Reverse(group.len()), group[0])
    });
    groups
}
