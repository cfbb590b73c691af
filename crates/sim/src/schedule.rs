//! Spreads work-groups over the cores, and notices when none can go on.
//!
//! A worker runs one work-group at a time, in the order of launch. It takes on another only while
//! all of its own are waiting, since they may be waiting for that one.

use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use rustc_hash::FxHashMap;

use crate::dispatch::Launch;
use crate::machine::{Machine, Pace};
use crate::{Dispatch, Error, Group, Memory, Stop, Wave};

/// The waves that can wait for each other; a large GPU holds about as many.
pub const RESIDENT_WAVES: usize = 8192;
/// A run of fewer instructions is over before a thread has started.
const WORTH_THREADS: u64 = 20_000;

/// Is called before each instruction with the wave and its group's LDS. True stops the run.
pub type Watcher<'a> = &'a mut dyn FnMut(&Wave, &[u8]) -> bool;

/// How to run.
#[derive(Clone, Debug)]
pub struct Options {
    /// The instructions that the waves of one work-group may execute between them.
    pub instruction_limit: u64,
    /// Whether to fill [`Outcome::profile`].
    pub profile: bool,
    /// The most threads to use, if not one for each core. With one, a run is deterministic.
    pub threads: Option<NonZero<usize>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { instruction_limit: 500_000_000, profile: false, threads: None }
    }
}

/// How a run ended.
#[derive(Default)]
pub struct Outcome {
    /// The first work-group, in the order of launch, that didn't complete.
    pub stop: Option<Stop>,
    /// The instructions that all waves executed.
    pub instructions: u64,
    /// How often each address was executed, by address.
    pub profile: Vec<(u64, u64)>,
}

/// Runs a dispatch on all cores.
pub fn run(memory: &Memory, dispatch: &Dispatch, options: &Options) -> Result<Outcome, Error> {
    let launch = Launch::new(memory, dispatch)?;
    let queue = Queue::new(&launch, options);
    Ok(thread::scope(|scope| {
        let mut first = Worker::new(&queue, None);
        if first.work_until(WORTH_THREADS) {
            return merge([first.finish()]);
        }
        let cores = options.threads.or_else(|| thread::available_parallelism().ok());
        let threads = (cores.map_or(1, NonZero::get) as u64).min(launch.group_count());
        let work = || Worker::new(&queue, None).finish();
        let others: Vec<_> =
            (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
        let others = others.into_iter().map(|other| other.join());
        let others =
            others.map(|joined| joined.unwrap_or_else(|fault| panic::resume_unwind(fault)));
        merge([first.finish()].into_iter().chain(others))
    }))
}

/// Runs a dispatch on this thread, work-groups and their waves in order, for `watcher` to see.
pub fn watch(
    memory: &Memory,
    dispatch: &Dispatch,
    options: &Options,
    watcher: Watcher,
) -> Result<Outcome, Error> {
    let launch = Launch::new(memory, dispatch)?;
    let queue = Queue::new(&launch, options);
    Ok(merge([Worker::new(&queue, Some(&mut |wave, lds| watcher(wave, lds))).finish()]))
}

fn merge(parts: impl IntoIterator<Item = Outcome>) -> Outcome {
    let (mut whole, mut counts) = (Outcome::default(), FxHashMap::<u64, u64>::default());
    for part in parts {
        whole.instructions += part.instructions;
        whole.stop = earlier(whole.stop, part.stop);
        part.profile.into_iter().for_each(|(pc, count)| *counts.entry(pc).or_default() += count);
    }
    whole.profile.extend(counts);
    whole.profile.sort_unstable();
    whole
}

/// A fault comes before a hang, which may be of a work-group that waits for the one at fault.
fn earlier(one: Option<Stop>, other: Option<Stop>) -> Option<Stop> {
    one.into_iter().chain(other).min_by_key(|stop| (stop.reason.is_hang(), stop.group.index))
}

/// What the workers share.
struct Queue<'a> {
    launch: &'a Launch<'a>,
    options: &'a Options,
    next: AtomicU64,
    /// Work-groups from here on aren't run, as an earlier one has stopped.
    end: AtomicU64,
    census: Mutex<Census>,
}

/// Counts the workers that have found nothing to do since any of them last did something.
#[derive(Default)]
struct Census {
    round: u64,
    workers: usize,
    idle: usize,
}

impl Census {
    fn restart(&mut self) {
        (self.round, self.idle) = (self.round + 1, 0);
    }
}

impl<'a> Queue<'a> {
    fn new(launch: &'a Launch, options: &'a Options) -> Self {
        let end = AtomicU64::new(launch.group_count());
        Queue { launch, options, next: AtomicU64::new(0), end, census: Mutex::default() }
    }

    fn census(&self) -> MutexGuard<'_, Census> {
        self.census.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Worker<'a> {
    queue: &'a Queue<'a>,
    machine: Machine<'a>,
    residents: Vec<Group>,
    spare: Option<Group>,
    stop: Option<Stop>,
    has_worked: bool,
    /// The round of the census that it last saw, and whether it was counted in that.
    round: (u64, bool),
}

impl<'a> Worker<'a> {
    fn new(queue: &'a Queue, watcher: Option<Watcher<'a>>) -> Self {
        queue.census().workers += 1;
        Worker {
            queue,
            machine: Machine::new(queue.launch, watcher, queue.options.profile),
            residents: Vec::new(),
            spare: None,
            stop: None,
            has_worked: true,
            round: (0, false),
        }
    }

    fn finish(mut self) -> Outcome {
        self.work_until(u64::MAX);
        let mut census = self.queue.census();
        census.workers -= 1;
        census.restart();
        let (instructions, profile) = (self.machine.executed(), self.machine.profile());
        Outcome { stop: self.stop, instructions, profile }
    }

    /// Works until it has executed this many instructions. Returns whether nothing is left.
    fn work_until(&mut self, instructions: u64) -> bool {
        while self.machine.executed() < instructions {
            let pace = self.turn();
            if pace == Pace::Working || self.admit_more() {
                continue;
            }
            if self.residents.is_empty() {
                return true;
            }
            if pace == Pace::Idle && self.are_all_idle() {
                let first = self.residents.remove(0);
                self.record(first.hang());
            }
            thread::yield_now();
        }
        false
    }

    /// Gives each resident a turn, and returns the best pace of those that remain.
    fn turn(&mut self) -> Pace {
        let (mut best, mut at) = (Pace::Idle, 0);
        while let Some(group) = self.residents.get_mut(at) {
            if group.index >= self.queue.end.load(Relaxed) {
                self.residents.truncate(at);
                break;
            }
            let turn = group.turn(&mut self.machine, self.queue.options.instruction_limit);
            self.has_worked |= turn != Ok(Pace::Idle);
            match turn {
                Ok(_) if group.has_ended() => self.spare = Some(self.residents.remove(at)),
                Ok(pace) => (best, at) = (best.max(pace), at + 1),
                Err((wave_in_group, reason)) => {
                    let group = self.residents.remove(at);
                    self.record(Stop { reason, group, wave_in_group });
                }
            }
        }
        best
    }

    fn record(&mut self, stop: Stop) {
        self.queue.end.fetch_min(stop.group.index, Relaxed);
        self.stop = earlier(self.stop.take(), Some(stop));
    }

    /// Doubles the residents, as one more for each round would make a wide barrier quadratic.
    /// Returns whether any started.
    fn admit_more(&mut self) -> bool {
        (0..self.residents.len().max(1)).take_while(|_| self.admit()).count() > 0
    }

    /// Starts the next work-group, if there is one and room for it.
    fn admit(&mut self) -> bool {
        let waves = self.residents.first().map(|group| group.waves().len() * self.residents.len());
        if waves.is_some_and(|waves| waves * self.queue.census().workers >= RESIDENT_WAVES) {
            return false;
        }
        let index = self.queue.next.fetch_add(1, Relaxed);
        if index >= self.queue.end.load(Relaxed) {
            return false;
        }
        let mut group = self.spare.take().unwrap_or_default();
        group.start(self.queue.launch, index);
        self.residents.push(group);
        true
    }

    /// Enters an idle turn in the census. It counts only if the whole turn lay within the round.
    fn are_all_idle(&mut self) -> bool {
        let mut census = self.queue.census();
        if std::mem::take(&mut self.has_worked) {
            census.restart();
        }
        if self.round == (census.round, false) {
            census.idle += 1;
        }
        self.round = (census.round, self.round.0 == census.round);
        census.idle == census.workers
    }
}
