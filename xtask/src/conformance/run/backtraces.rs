//! The unwound backtrace against the true call stack, at every instruction.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, ensure};
use gcnkit_debuginfo::frame::{Backtrace, End, Frame, Stop};
use gcnkit_debuginfo::{Register, RegisterKind};
use gcnkit_flow::Row;
use gcnkit_flow::cfi::{Fault, Finding, verify};
use rustc_hash::FxHashMap;

use super::program::Kernel;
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

/// What `cfi --verify` finds in each function, by its address.
type Findings = HashMap<u64, Vec<Finding>>;

/// Whether the rules of `frame` have a known gap at its address.
fn is_in_gap(
    subject: &Subject,
    frame: &Frame,
    may_be_exec: bool,
    findings: &mut Findings,
) -> Result<bool> {
    let function = frame.function().context("a frame is in no function")?;
    let findings = match findings.entry(function.range.start) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(slot) => {
            let (code, rules) = subject.derivation.of(function).context("it has no symbol")?;
            slot.insert(verify(
                subject.as_given,
                code,
                &rules?.frames,
                function.fde.context("it has no FDE")?,
            )?)
        }
    };
    let can_end = |finding: &Finding| match finding.register.and_then(Register::kind) {
        _ if finding.fault.is_error() || finding.register == Some(Register::STACK_POINTER) => false,
        Some(RegisterKind::Exec) => may_be_exec,
        _ => true,
    };
    // The unwinder distrusts a prologue from its start. An outer frame is at the end of its call.
    let covers = |finding: &Finding| {
        let start =
            if finding.fault == Fault::Early { function.range.start } else { finding.address };
        (start..finding.last + 4).contains(&frame.lookup_address())
    };
    Ok(findings.iter().any(|finding| covers(finding) && can_end(finding)))
}

fn look(
    subject: &Subject,
    moment: &Moment,
    findings: &mut Findings,
    tally: &mut Tally,
) -> Result<()> {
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
        let rules = frame.function().and_then(|own| subject.derivation.of(own)?.1.ok());
        rules
            .and_then(|rules| rules.frames.row_at(frame.lookup_address()))
            .is_some_and(Row::is_complete)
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
            let is_cut = matches!(end, End::Stopped(_)) && truth.starts_with(&theirs);
            // With no rule for EXEC, idle lanes are unknown, or misread while all are switched on.
            let may_be_exec = matches!(end, End::Stopped(Stop::Unreadable(_)))
                || moment.wave.exec().count_ones() == moment.wave.size();
            let gaps =
                given.frames.iter().map(|frame| is_in_gap(subject, frame, may_be_exec, findings));
            let is_excused = is_cut && gaps.collect::<Result<Vec<_>>>()?.contains(&true);
            ensure!(is_excused, "the given rules give {theirs:x?} ({end:?}), not {truth:x?}");
            tally.in_gaps += 1;
        }
    }
    Ok(())
}

/// Looks at each instruction under at most `stacks` different call stacks or, with no such limit,
/// each time that it runs.
fn run(subject: &Subject, stacks: Option<usize>) -> Result<Tally> {
    let (mut tally, mut findings) = (Tally::default(), Findings::new());
    let mut seen = FxHashMap::<u64, Vec<Vec<u64>>>::default();
    subject.watch(|moment| {
        if let Some(most) = stacks {
            let known = seen.entry(moment.wave.pc()).or_default();
            let sites = || moment.wave.calls().iter().map(|call| call.site);
            if known.len() == most || known.iter().any(|stack| sites().eq(stack.iter().copied())) {
                return Ok(());
            }
            known.push(sites().collect());
        }
        look(subject, moment, &mut findings, &mut tally)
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
    let mut tallies = each(&fixtures, |file| {
        fixture::open(file, |subject| run(subject, (!bench.full).then_some(1)))
    })?;
    let given: usize = tallies.iter().map(|tally| tally.as_given).sum();
    ensure!(given > 0, "no fixture has rules of its own");
    tallies.extend(each(&runs, |&(build, kernel)| {
        // More work-groups would only repeat the same code.
        let groups =
            kernel.groups.map(|count| count.min(if kernel.size == [1; 3] { 4 } else { 1 }));
        Subject::of_build(build, &Kernel { groups, ..kernel.clone() }, |subject| {
            run(subject, Some(if bench.full { 2 } else { 1 }))
        })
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
