//! Follows the memory operations that are outstanding, and the waits that end them.
//!
//! A wait for N leaves N operations outstanding. So it covers an operation if N is 0, or if N later
//! ones can't finish before it does. Each [`Pending`] counts those, and where paths meet the lower
//! count holds.

use gcnkit_flow::{Reg, RegisterSet};
use gcnkit_isa::{Counter, Register, RegisterFile};

use super::{BARRIER_WAIT, MISSING_WAIT, convention};
use crate::Finding;
use crate::code::{Code, Knowledge};
use crate::op::{IMPLIED, Op, READ, Use, VECTOR, WRITE};
use crate::traits::*;

/// Operations on one counter that finish in the order of their issue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Vector,
    Lds,
    Gds,
    Export,
    /// Flat accesses on gfx9, on which only a wait for 0 and a full counter can be relied.
    Flat,
    /// Scalar loads, which finish in any order.
    None,
}

/// What an operation has still to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// Write registers. Half a register counts as all of it.
    Result(Register),
    /// Read registers.
    Source(Register),
    /// Write LDS.
    LdsWrite,
    /// Write LDS with data from memory.
    LdsFill,
    /// Whatever the caller left outstanding: write any argument.
    Caller,
}

#[derive(Clone, Copy)]
struct Pending {
    effect: Effect,
    counter: Counter,
    queue: Queue,
    /// The later operations in its queue.
    younger: u8,
    step: u32,
    /// Its effect, counter and queue as one number.
    key: u32,
}

impl Pending {
    fn new(effect: Effect, counter: Counter, queue: Queue, step: usize) -> Self {
        let number = |register: Register| {
            u32::from(register.count) << 12
                | (register.file as u32) << 9
                | u32::from(register.index)
        };
        let (kind, register) = match effect {
            Effect::Result(register) => (0, number(register)),
            Effect::Source(register) => (1, number(register)),
            Effect::LdsWrite => (2, 0),
            Effect::LdsFill => (3, 0),
            Effect::Caller => (4, 0),
        };
        let key = register << 12 | kind << 8 | (counter as u32) << 4 | queue as u32;
        Self { effect, counter, queue, younger: 0, step: step as u32, key }
    }

    /// The highest count that covers it.
    fn covering_count(&self) -> u8 {
        if matches!(self.queue, Queue::Flat | Queue::None) { 0 } else { self.younger }
    }

    fn registers(&self) -> Option<Register> {
        match self.effect {
            Effect::Result(register) | Effect::Source(register) => Some(register),
            Effect::Caller => Some(ARGUMENTS),
            Effect::LdsWrite | Effect::LdsFill => None,
        }
    }
}

/// The registers in which LLVM's convention passes arguments.
const ARGUMENTS: Register = Register { file: RegisterFile::Vector, index: 0, count: 32 };

#[derive(Clone, Default)]
struct Outstanding {
    /// By key, and of those with one key the hardest to cover.
    pending: Vec<Pending>,
    /// All of their registers, and perhaps more.
    registers: RegisterSet,
    /// Whether on some path LDS has been given any contents.
    has_lds_contents: bool,
}

impl Knowledge for Outstanding {
    fn join(&mut self, other: &Self) -> bool {
        let mut changed = other.has_lds_contents && !self.has_lds_contents;
        self.has_lds_contents |= other.has_lds_contents;
        self.registers = self.registers | other.registers;
        let mut place = 0;
        for &theirs in &other.pending {
            place += self.pending[place..].iter().take_while(|ours| ours.key < theirs.key).count();
            changed |= self.put(place, theirs);
        }
        changed
    }
}

impl Outstanding {
    /// Puts `new` at the place for its key, unless what is there is as hard to cover.
    fn put(&mut self, place: usize, new: Pending) -> bool {
        let Some(old) = self.pending.get_mut(place).filter(|old| old.key == new.key) else {
            self.pending.insert(place, new);
            return true;
        };
        let replaces = match new.effect {
            // Here the oldest counts, since any one gives LDS contents.
            Effect::LdsFill => new.younger > old.younger,
            _ => new.younger < old.younger,
        };
        if replaces {
            *old = new;
        }
        replaces
    }

    fn add(&mut self, new: Pending) {
        self.put(self.pending.partition_point(|old| old.key < new.key), new);
        self.registers.extend(new.registers().into_iter().flat_map(Reg::each));
    }

    fn wait(&mut self, counter: Counter, count: u8) {
        self.finish(|one| one.counter == counter && count <= one.covering_count());
    }

    fn finish(&mut self, is_done: impl Fn(&Pending) -> bool) {
        self.pending.retain(|one| {
            self.has_lds_contents |= matches!(one.effect, Effect::LdsFill) && is_done(one);
            !is_done(one)
        });
    }
}

/// An operation that is outstanding where it mustn't be.
struct Conflict {
    step: usize,
    /// All that the step conflicts with.
    pending: Vec<Pending>,
}

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let elsewhere = Outstanding { has_lds_contents: true, ..Outstanding::default() };
    let mut at_entry =
        Outstanding { has_lds_contents: code.launch().is_none(), ..elsewhere.clone() };
    let is_called = convention::applies(code);
    if is_called {
        let lds = if code.generation() >= 12 { Counter::Lds } else { Counter::LdsAndScalar };
        for counter in [Counter::Load, lds] {
            at_entry.add(Pending::new(Effect::Caller, counter, Queue::None, 0));
        }
    }
    let conflicts = code.flow((at_entry, elsewhere.clone()), |step, state, conflicts| {
        let op = code.ops[step];
        if op.is(WAITS_IDLE) {
            *state = elsewhere.clone();
        }
        op.waits.iter().flatten().for_each(|&(counter, count)| state.wait(counter, count));
        let is_return = is_called && op.is(BRANCH) && convention::is_return(op);
        if let Some(pending) = find_conflicts(code, op, is_return, state) {
            // Going on as if the wait were there gives one finding for one missing wait.
            pending.iter().for_each(|one| state.wait(one.counter, one.covering_count()));
            conflicts.push(Conflict { step, pending });
        }
        if op.is(CALL) {
            // A compiled function starts by waiting for everything.
            *state = elsewhere.clone();
        }
        op.counters.iter().flatten().for_each(|&counter| issue(code, step, counter, state));
    });
    conflicts.iter().map(|conflict| describe(code, conflict)).collect()
}

fn issue(code: &Code<'_>, step: usize, counter: Counter, state: &mut Outstanding) {
    let op = code.ops[step];
    let is_lds_counter = matches!(counter, Counter::Lds | Counter::LdsAndScalar);
    let queue = match code.generation() {
        // gfx8 has no global instructions, so flat ones stand in for them.
        8 if op.is(FLAT) && is_lds_counter => return,
        9 if op.is(FLAT) => Queue::Flat,
        12 if op.is(WRITES_BACK) => return,
        _ if op.is(SMEM | SALU) => Queue::None,
        _ if counter == Counter::Export => Queue::Export,
        _ if op.is(GDS) => Queue::Gds,
        _ if is_lds_counter => Queue::Lds,
        _ => Queue::Vector,
    };
    if queue != Queue::None {
        let mut oldest = 0;
        for one in
            state.pending.iter_mut().filter(|one| one.counter == counter && one.queue == queue)
        {
            one.younger += 1;
            oldest = oldest.max(one.younger);
        }
        // A full counter holds the next operation back.
        let capacity = capacity(counter, code.generation());
        if oldest >= capacity {
            state.finish(|one| one.counter == counter && one.younger >= capacity);
        }
    }
    state.has_lds_contents |= op.is(DS | FLAT) && op.is(STORE | ATOMIC);
    let mut add = |effect, counter, queue| state.add(Pending::new(effect, counter, queue, step));
    for result in op.with(WRITE) {
        add(Effect::Result(result.register), counter, queue);
    }
    if op.is(EXPORT | GDS) {
        let sources = op.with(READ).filter(|source| source.roles & VECTOR != 0);
        let queue = if op.is(GDS) { Queue::None } else { queue };
        sources.for_each(|source| add(Effect::Source(source.register), Counter::Export, queue));
    } else if op.is(FILLS_LDS) && op.is(LOAD) {
        add(Effect::LdsFill, counter, queue);
    } else if op.is(DS) && op.is(STORE | ATOMIC) {
        add(Effect::LdsWrite, counter, queue);
    }
}

/// The most operations that a counter holds.
fn capacity(counter: Counter, generation: u8) -> u8 {
    match counter {
        Counter::Export | Counter::Bvh => 7,
        Counter::Load if generation < 9 => 15,
        Counter::LdsAndScalar if generation < 10 => 15,
        Counter::Scalar => 31,
        _ => 63,
    }
}

fn find_conflicts(
    code: &Code<'_>,
    op: &Op,
    is_return: bool,
    state: &mut Outstanding,
) -> Option<Vec<Pending>> {
    let touched = (op.reads | op.writes) & state.registers;
    let may_touch = !touched.is_empty();
    let may_want_fill = op.is(DS) && !state.has_lds_contents;
    if !may_touch && !may_want_fill && !op.is(BARRIER) && !is_return {
        return None;
    }
    let mut is_in_use = false;
    let is_in_conflict = |one: &&Pending| match one.effect {
        Effect::Result(_) if is_return => true,
        Effect::LdsWrite => op.is(BARRIER),
        // Addresses aren't followed, so a read is known to want the data only if LDS has no other.
        Effect::LdsFill => may_want_fill && op.is(LOAD) && !op.is(CROSS_LANE | GDS),
        Effect::Result(_) | Effect::Source(_) | Effect::Caller => {
            let is_touched = |held: Register| Reg::each(held).any(|one| touched.contains(one));
            one.registers().is_some_and(is_touched) && {
                is_in_use = true;
                conflicting_use(code, op, one).is_some()
            }
        }
    };
    let conflicts: Vec<_> = state.pending.iter().filter(is_in_conflict).copied().collect();
    if !is_in_use {
        // Those were the registers of operations that have finished.
        state.registers = state.registers - touched;
    }
    Some(conflicts).filter(|conflicts| !conflicts.is_empty())
}

/// The operand of `op` that must wait for `pending`.
fn conflicting_use<'o>(code: &Code<'_>, op: &'o Op, pending: &Pending) -> Option<&'o Use> {
    let (register, roles) = match pending.effect {
        Effect::Result(register) => (register, READ | IMPLIED | WRITE),
        Effect::Source(register) => (register, WRITE),
        Effect::Caller => (ARGUMENTS, READ),
        Effect::LdsWrite | Effect::LdsFill => return None,
    };
    let overlapping = || op.with(roles).filter(|used| used.register.overlaps(register));
    let read = overlapping().find(|used| used.roles & (READ | IMPLIED) != 0);
    read.or_else(|| overlapping().next().filter(|_| !writes_after(code, op, pending)))
}

/// Whether the result of `op` can't arrive before that of `pending`.
fn writes_after(code: &Code<'_>, op: &Op, pending: &Pending) -> bool {
    let earlier = code.ops[pending.step as usize];
    match pending.queue {
        Queue::Lds => op.is(DS) && earlier.is(DS) && !op.is(GDS),
        // If a flat load goes to LDS instead, its other counter tells.
        _ if pending.counter == Counter::Load => {
            let is_vector = |op: &Op| op.is(VMEM) || op.is(FLAT) && code.generation() == 8;
            let is_alike = (op.traits ^ earlier.traits) & (SAMPLES | BVH) == 0;
            code.generation() < 12 && is_vector(op) && is_alike
        }
        _ => false,
    }
}

fn describe(code: &Code<'_>, Conflict { step, pending }: &Conflict) -> Finding {
    let op = code.ops[*step];
    let first = pending.iter().min_by_key(|one| one.covering_count()).unwrap_or(&pending[0]);
    let used = conflicting_use(code, op, first);
    let verb = |used: &Use| if used.roles & (READ | IMPLIED) != 0 { "read" } else { "overwritten" };
    let (rule, message) = match (first.effect, used) {
        (Effect::LdsWrite, _) => (
            BARRIER_WAIT,
            "other waves may pass the barrier before this write to LDS is done".into(),
        ),
        (Effect::Caller, Some(used)) => (
            MISSING_WAIT,
            format!("{} is read while the caller's load of it may be outstanding", used.register),
        ),
        (Effect::Source(register), _) => {
            (MISSING_WAIT, format!("{register} is overwritten before it has been sent"))
        }
        (Effect::Result(register), Some(used)) => {
            (MISSING_WAIT, format!("{register} is {} before the wait for its load", verb(used)))
        }
        (Effect::Result(register), None) => (
            MISSING_WAIT,
            format!("the function returns before the wait for its load of {register}"),
        ),
        _ => (MISSING_WAIT, "LDS is read before the wait for the load that fills it".into()),
    };
    let cause = (first.effect != Effect::Caller).then_some(first.step as usize);
    let fix = format!("insert {} before it", wait_text(pending, code.generation()));
    code.finding(rule, (*step, cause), message, fix)
}

/// The weakest waits that cover all of `pending`.
fn wait_text(pending: &[Pending], generation: u8) -> String {
    /// Each counter's name before gfx12 and from it.
    const NAMES: [(Counter, &str, &str); 7] = [
        (Counter::Load, "vmcnt", "loadcnt"),
        (Counter::Sample, "", "samplecnt"),
        (Counter::Bvh, "", "bvhcnt"),
        (Counter::Export, "expcnt", "expcnt"),
        (Counter::LdsAndScalar, "lgkmcnt", ""),
        (Counter::Lds, "", "dscnt"),
        (Counter::Scalar, "", "kmcnt"),
    ];
    let parts = NAMES.iter().filter_map(|&(counter, old, new)| {
        let on_counter = pending.iter().filter(|one| one.counter == counter);
        let count = on_counter.map(Pending::covering_count).min()?;
        Some(match generation {
            12.. => format!("`s_wait_{new} {count}`"),
            _ => format!("{old}({count})"),
        })
    });
    let parts: Vec<_> = parts.collect();
    if generation >= 12 { parts.join(" and ") } else { format!("`s_waitcnt {}`", parts.join(" ")) }
}
