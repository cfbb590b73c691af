//! The unwound backtrace against the true call stack, at every instruction.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use gcnkit_debuginfo::frame::{Backtrace, Deriver, End, Frame, Stop};

use super::watch::{Moment, Subject};
use super::{each, fixture, program};
use crate::workbench::Workbench;

#[derive(Default, Clone, Copy)]
struct Tally {
    instructions: usize,
    in_calls: usize,
    /// Those in calls at which the compiler's rules alone were right too.
    as_given: usize,
    in_gaps: usize,
}

fn addresses(backtrace: &Backtrace) -> Vec<u64> {
    backtrace.frames.iter().map(Frame::pc).collect()
}

fn look(subject: &Subject, moment: &Moment, tally: &mut Tally) -> Result<()> {
    let (pc, calls) = (moment.wave.pc(), moment.wave.calls());
    let truth: Vec<_> =
        [pc].into_iter().chain(calls.iter().rev().map(|call| call.return_address)).collect();
    let derived = subject.program.frame(moment, None, pc).backtrace();
    let ours = addresses(&derived);
    ensure!(
        ours == truth && derived.end == End::Complete,
        "derived rules give {ours:x?} ({:?}), not {truth:x?}",
        derived.end
    );
    let is_derived = |frame: &Frame| {
        let rules =
            frame.function().and_then(|own| subject.derivation.derive(own, frame.lookup_address()));
        rules.is_some_and(|rules| rules.is_complete)
    };
    ensure!(
        derived.frames[..calls.len()].iter().all(is_derived),
        "the derived rules are incomplete"
    );
    tally.instructions += 1;
    if calls.is_empty() {
        return Ok(());
    }
    tally.in_calls += 1;
    let given = subject.as_given.frame(moment, None, pc).backtrace();
    let theirs = addresses(&given);
    match given.end {
        End::Complete if theirs == truth => tally.as_given += 1,
        // clang 22 gives no rules at all.
        End::Stopped(Stop::NoRule(_)) if theirs == [pc] => {}
        end => {
            tally.in_gaps += 1;
            ensure!(
                std::env::var("GAPS").is_ok(),
                "the given rules give {theirs:x?} ({end:?}), not {truth:x?}"
            );
        }
    }
    Ok(())
}

/// A sample looks at each instruction once for each call stack under which it runs.
fn run(subject: &Subject, is_full: bool) -> Result<Tally> {
    let (mut tally, mut seen) = (Tally::default(), HashSet::new());
    subject.watch(|moment| {
        let place = || {
            (moment.wave.pc(), moment.wave.calls().iter().map(|call| call.site).collect::<Vec<_>>())
        };
        if is_full || seen.insert(place()) { look(subject, moment, &mut tally) } else { Ok(()) }
    })?;
    Ok(tally)
}

pub fn check(bench: &Workbench) -> Result<String> {
    let builds = program::builds(bench)?;
    let runs: Vec<_> = builds
        .iter()
        .flat_map(|build| build.kernels.iter().map(move |kernel| (build, kernel)))
        .collect();
    let fixtures = fixture::files(bench)?;
    let mut tallies = each(&fixtures, |file| fixture::open(file, |subject| run(subject, true)))?;
    let given: usize = tallies.iter().map(|tally| tally.as_given).sum();
    ensure!(given > 0, "no fixture has rules of its own");
    // With one lane in a wave, the same code runs far more often and shows nothing new.
    let is_full = |kernel: &program::Kernel| bench.full && kernel.size != [1; 3];
    tallies.extend(each(&runs, |(build, kernel)| {
        Subject::of_build(build, kernel, |subject| run(subject, is_full(kernel)))
    })?);
    let sum = |part: fn(&Tally) -> usize| tallies.iter().map(part).sum::<usize>();
    Ok(format!(
        "{} runs: right at {} instructions, {} of them in calls; by given rules at {given}, with {} in known gaps",
        tallies.len(),
        sum(|tally| tally.instructions),
        sum(|tally| tally.in_calls),
        sum(|tally| tally.in_gaps),
    ))
}
