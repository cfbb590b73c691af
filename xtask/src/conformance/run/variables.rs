//! The variables of every frame and lane, against what the native run logged or the source implies.

use std::collections::{HashMap, VecDeque};
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use gcnkit_debuginfo::frame::{self, Datum, Frame};
use gcnkit_isa::Isa;

use super::program::{self, Build, Kernel};
use super::watch::{Moment, Subject};
use super::{each, fixture};
use crate::workbench::Workbench;

/// One work-item in this many is looked at. A full run takes all of those in `variables.c`.
const SAMPLE: u32 = 13;

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Integer(i128),
    /// With its size in bytes.
    Float(f64, usize),
}

/// A call, and the numbers in each of those variables that have been set.
#[derive(Default)]
pub struct Call {
    pub function: String,
    pub variables: Vec<(String, Vec<Value>)>,
}

#[derive(Default, Clone, Copy)]
struct Tally {
    right: usize,
    absent: usize,
}

impl Value {
    fn is_shown_as(self, text: &str) -> bool {
        // A character follows its number.
        let text = text.split(' ').next().unwrap_or(text);
        match self {
            Self::Integer(value) => text.parse() == Ok(value),
            Self::Float(value, size) => text.parse::<f64>().is_ok_and(|shown| {
                let shown = match size {
                    2 => half::f16::from_f64(shown).into(),
                    4 => f64::from(shown as f32),
                    _ => shown,
                };
                shown.to_bits() == value.to_bits() || shown.is_nan() && value.is_nan()
            }),
        }
    }
}

/// The numbers in `bytes`, by the letters of `native.h`.
fn unpack(layout: &str, bytes: &[u8]) -> Vec<Value> {
    let (mut values, mut at) = (Vec::new(), 0usize);
    let repeats = if layout.len() == 1 { usize::MAX } else { layout.len() };
    for letter in layout.chars().cycle().take(repeats) {
        let size = 1
            << ["bB", "hHe", "iIf", "qQd"].iter().position(|row| row.contains(letter)).unwrap_or(0);
        at = at.next_multiple_of(size) + size;
        let Some(bits) = bytes.get(at - size..at).map(gcnkit_container::little_endian) else {
            break;
        };
        values.push(match letter {
            'e' => Value::Float(half::f16::from_bits(bits as u16).into(), size),
            'f' => Value::Float(f32::from_bits(bits as u32).into(), size),
            'd' => Value::Float(f64::from_bits(bits), size),
            'a'..='z' => Value::Integer(i128::from(bits) << (128 - 8 * size) >> (128 - 8 * size)),
            _ => Value::Integer(bits.into()),
        });
    }
    values
}

/// The line and the calls at each probe of each work-item.
type Log = HashMap<u32, VecDeque<(u64, Vec<Call>)>>;

fn read_log(text: &str, is_wanted: impl Fn(u32) -> bool) -> Result<Log> {
    let mut log = Log::new();
    for probe in text.split("probe ").skip(1) {
        let (head, rest) = probe.split_once('\n').context("a probe is cut short")?;
        let (item, line) = head.split_once(' ').context("a probe has no line")?;
        if !is_wanted(item.parse()?) {
            continue;
        }
        let (mut calls, mut variables) = (Vec::new(), Vec::new());
        for entry in rest.lines() {
            match entry.split(' ').collect::<Vec<_>>()[..] {
                ["variable", name, layout, bytes] => {
                    variables.push((name.into(), unpack(layout, &hex::decode(bytes)?)))
                }
                ["call", name] => calls.push(Call {
                    function: name.into(),
                    variables: std::mem::take(&mut variables),
                }),
                _ => bail!("the native run logged `{entry}`"),
            }
        }
        log.entry(item.parse()?).or_default().push_back((line.parse()?, calls));
    }
    Ok(log)
}

fn leaves<'d>(datum: &'d Datum, all: &mut Vec<&'d Datum>) {
    match datum {
        Datum::Aggregate(items) => items.iter().for_each(|(_, item)| leaves(item, all)),
        leaf => all.push(leaf),
    }
}

/// Compares the lanes of one run.
struct Examiner<'a> {
    subject: &'a Subject<'a>,
    is_optimised: bool,
    /// By address. They are slow to find, and the same in every lane.
    calls: HashMap<u64, Vec<frame::Call<'a>>>,
    tally: Tally,
}

impl Tally {
    fn variable(&mut self, datum: &Datum, expected: &[Value], is_optimised: bool) -> Result<()> {
        let mut shown = Vec::new();
        leaves(datum, &mut shown);
        ensure!(shown.len() == expected.len() || matches!(datum, Datum::Missing(_)));
        for (shown, value) in shown.into_iter().cycle().zip(expected) {
            match shown {
                Datum::Scalar(text) if value.is_shown_as(text) => self.right += 1,
                Datum::Missing(_) if is_optimised => self.absent += 1,
                _ => bail!("it is {datum}, not {expected:?}"),
            }
        }
        Ok(())
    }
}

impl<'a> Examiner<'a> {
    fn new(subject: &'a Subject<'a>, is_optimised: bool) -> Self {
        Self { subject, is_optimised, calls: HashMap::new(), tally: Tally::default() }
    }

    /// Compares one lane's calls, and returns the line of the innermost.
    fn lane(&mut self, moment: &Moment, lane: u32, expected: &[Call]) -> Result<Option<u64>> {
        let frames =
            self.subject.program.frame(moment, Some(lane), moment.wave.pc()).backtrace().frames;
        for frame in &frames {
            let unit = self
                .subject
                .dwarf
                .unit_at(frame.lookup_address())
                .context("no unit has the code")?;
            self.calls.entry(frame.lookup_address()).or_insert_with(|| frame.calls_in(unit));
        }
        let calls = frames.iter().flat_map(|frame| {
            self.calls[&frame.lookup_address()].iter().map(move |call| (frame, call))
        });
        let calls: Vec<(&Frame, _)> = calls.collect();
        let names: Vec<_> = calls
            .iter()
            .map(|(_, call)| String::from_utf8_lossy(call.entry.name().unwrap_or_default()))
            .collect();
        let wanted: Vec<_> = expected.iter().map(|call| &*call.function).collect();
        ensure!(
            names.get(..wanted.len()).is_some_and(|names| names == wanted),
            "the calls are {names:?}, not {wanted:?}"
        );
        for (depth, ((frame, call), expected)) in calls.iter().zip(expected).enumerate() {
            for (name, values) in &expected.variables {
                let entry =
                    call.variables.iter().rfind(|entry| entry.name() == Some(name.as_bytes()));
                let Some(&entry) = entry else {
                    ensure!(self.is_optimised, "`{name}` is not in scope");
                    self.tally.absent += values.len();
                    continue;
                };
                let place = || {
                    format!(
                        "lane {lane}, `{name}` of frame {depth}, at {:#x}",
                        frame.lookup_address()
                    )
                };
                self.tally
                    .variable(&frame.read(entry), values, self.is_optimised)
                    .with_context(place)?;
            }
        }
        Ok(calls.first().and_then(|(_, call)| call.line))
    }
}

fn active_lanes(moment: &Moment) -> impl Iterator<Item = u32> {
    (0..moment.wave.size()).filter(|lane| moment.wave.exec() >> lane & 1 == 1)
}

fn at_probes(build: &Build, kernel: &Kernel, is_full: bool) -> Result<Tally> {
    let is_wanted = |item| is_full && kernel.symbol == "variables" || item % SAMPLE == 0;
    let mut log = read_log(&fs::read_to_string(build.native_file(kernel, "probes"))?, is_wanted)?;
    if log.is_empty() {
        return Ok(Tally::default());
    }
    Subject::of_build(build, kernel, |subject| {
        let mut examiner = Examiner::new(subject, build.is_optimised);
        let marker = Isa::new(subject.launch.dispatch().processor.name)?.assemble("s_sleep 0")?;
        subject.watch(|moment| {
            let (wave, mut code) = (moment.wave, [0; 4]);
            if !subject.launch.memory().read(wave.pc(), &mut code) || code != marker.bytes() {
                return Ok(());
            }
            let first = wave.workgroup()[0] * kernel.size[0] + wave.wave_in_group() * wave.size();
            for lane in active_lanes(moment).filter(|lane| is_wanted(first + lane)) {
                let probe = log.get_mut(&(first + lane)).and_then(VecDeque::pop_front);
                let (line, calls) = probe.context("the native run has fewer probes")?;
                let shown = examiner.lane(moment, lane, &calls)?;
                ensure!(shown == Some(line), "the line is {shown:?}, not {line}");
            }
            Ok(())
        })?;
        ensure!(log.values().all(VecDeque::is_empty), "the native run has more probes");
        Ok(examiner.tally)
    })
}

fn at_breakpoint(subject: &Subject, is_optimised: bool) -> Result<Tally> {
    let (breakpoint, mut examiner) =
        (subject.launch.breakpoint("descend")?, Examiner::new(subject, is_optimised));
    let (mut arrivals, mut lanes) = (breakpoint.arrivals(), 0);
    subject.watch(|moment| {
        if arrivals.see(moment.wave) {
            for lane in active_lanes(moment) {
                let item = moment.wave.wave_in_group() * moment.wave.size() + lane;
                let calls =
                    fixture::on_entering_descend(item.into(), moment.wave.calls().len() - 4);
                examiner.lane(moment, lane, &calls)?;
                lanes += 1;
            }
        }
        Ok(())
    })?;
    // The odd work-items get there, half of them twice and half four times.
    ensure!(lanes == 16 * 2 + 16 * 4, "{lanes} lanes arrive");
    Ok(examiner.tally)
}

pub fn check(bench: &Workbench) -> Result<String> {
    let fixtures = fixture::files(bench)?;
    let mut tallies = each(&fixtures, |file| {
        let is_optimised = !file.to_string_lossy().ends_with("-O0.co");
        Ok((is_optimised, fixture::open(file, |subject| at_breakpoint(subject, is_optimised))?))
    })?;
    let builds = program::builds(bench)?;
    let runs: Vec<_> = builds
        .iter()
        .flat_map(|build| build.kernels.iter().map(move |kernel| (build, kernel)))
        .collect();
    tallies.extend(each(&runs, |(build, kernel)| {
        Ok((build.is_optimised, at_probes(build, kernel, bench.full)?))
    })?);
    let sum = |level, part: fn(&Tally) -> usize| {
        tallies.iter().filter(|own| own.0 == level).map(|own| part(&own.1)).sum::<usize>()
    };
    let (plain, optimised) = (sum(false, |own| own.right), sum(true, |own| own.right));
    let absent = sum(true, |own| own.absent);
    ensure!(plain > 0 && optimised * 10 > absent, "too few values are shown");
    Ok(format!("{plain} values right at -O0; at -O2 {optimised} right and {absent} optimised out"))
}
