//! Looks back from each instruction, along every path, for one that is too close.

use gcnkit_flow::Reg;
use gcnkit_isa::Register;
use rustc_hash::FxHashSet;

use super::{Distance, Gap, Link, Scalars, each_bit, mask, scalars};
use crate::Finding;
use crate::code::Code;
use crate::op::{IMPLIED, Op, READ, Use, WRITE, hardware_register};
use crate::traits::{CALL, MFMA, SALU, TRANSCENDENTAL, VALU, stem};

/// A look back that has entered this many blocks gives up, which bounds the work.
const MOST_BLOCKS: usize = 16_384;

/// Visits the steps before `step`, nearest first, on each path until `visit` returns `false`. Each
/// path has a state of its own.
pub fn look_back<S: Copy + Eq + std::hash::Hash>(
    code: &Code<'_>,
    (block, step): (usize, usize),
    state: S,
    mut visit: impl FnMut(&mut S, usize) -> bool,
) {
    let (mut paths, mut seen) = (Vec::new(), FxHashSet::default());
    let mut path = Some((block, step, state));
    while let Some((block, end, mut state)) = path {
        let steps = code.graph.blocks[block].steps.start..end;
        // What a callee ran before it came back is not known.
        if steps.rev().all(|earlier| !code.ops[earlier].is(CALL) && visit(&mut state, earlier)) {
            for &before in code.graph.predecessors(block) {
                if seen.insert((before, state)) {
                    paths.push((before, code.graph.blocks[before].steps.end, state));
                }
                if seen.len() > MOST_BLOCKS {
                    return code.gap.set(Some("hazards were sought only 16,384 basic blocks back"));
                }
            }
        }
        path = paths.pop();
    }
}

/// What lies between two instructions on one path.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Between {
    /// The rows that nothing has ended yet.
    rows: u64,
    states: u8,
    valus: u8,
    transcendentals: u8,
    /// The later instruction's scalar sources that a scalar instruction has written again.
    rewritten: Scalars,
    /// The later instruction's operands, by their place, that a nearer matrix product has written.
    replaced: u32,
}

impl Between {
    /// How far it falls short of `gap`, after an instruction of so many passes.
    fn shortfall(&self, gap: Gap, passes: u8) -> u8 {
        match gap {
            Gap::States(by_passes) => states(by_passes, passes).saturating_sub(self.states),
            Gap::Valus { any, transcendental, .. } => any
                .saturating_sub(self.valus)
                .min(transcendental.saturating_sub(self.transcendentals)),
        }
    }

    /// Goes back over `op`, on the way from `later`.
    fn pass(&mut self, op: &Op, later: &Op, rows: &[&Distance]) {
        if op.is(SALU) {
            self.rewritten |= scalars(op.with(WRITE)) & scalars(later.with(READ | IMPLIED));
        } else if op.is(MFMA) {
            let is_written =
                |used: &Use| Reg::each(used.register).all(|one| op.writes.contains(one));
            self.replaced |= mask(later.uses.iter().map(is_written)) as u32;
        }
        self.states = self.states.saturating_add(op.states).min(MOST_STATES);
        if op.is(VALU) {
            self.valus += 1;
        }
        if op.is(TRANSCENDENTAL) {
            self.transcendentals += 1;
        }
        for index in each_bit(self.rows) {
            let row = rows[index];
            let is_far = match row.gap {
                Gap::States(by_passes) => by_passes.iter().all(|&needed| needed <= self.states),
                gap @ Gap::Valus { .. } => self.shortfall(gap, 0) == 0,
            };
            if is_far || op.is(row.ended_by) {
                self.rows &= !(1 << index);
            }
        }
    }
}

/// More wait states than any row needs.
const MOST_STATES: u8 = 32;

fn states(by_passes: [u8; 4], passes: u8) -> u8 {
    by_passes[passes.clamp(2, 16).ilog2() as usize - 1]
}

struct Violation {
    row: &'static Distance,
    cause: usize,
    register: Option<Register>,
    between: Between,
    shortfall: u8,
}

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let rows = &code.tables.distances;
    let possible = code.ops.iter().fold(0, |rows, op| rows | op.parts.first);
    let mut findings = Vec::new();
    for (number, block) in code.graph.blocks.iter().enumerate().filter(|_| possible != 0) {
        for step in block.steps.clone().filter(|&step| code.ops[step].parts.then & possible != 0) {
            let start =
                Between { rows: code.ops[step].parts.then & possible, ..Between::default() };
            let mut worst: Option<Violation> = None;
            look_back(code, (number, step), start, |between, cause| {
                let earlier = code.ops[cause];
                for row in each_bit(between.rows & earlier.parts.first).map(|index| rows[index]) {
                    let shortfall = between.shortfall(row.gap, earlier.passes);
                    if shortfall > worst.as_ref().map_or(0, |worst| worst.shortfall)
                        && let Some(register) = shared_register(code, row, (cause, step), between)
                    {
                        worst =
                            Some(Violation { row, cause, register, between: *between, shortfall });
                    }
                }
                between.pass(earlier, code.ops[step], rows);
                between.rows != 0
            });
            findings.extend(worst.map(|worst| (step, worst)));
        }
    }
    // A run of users of one result needs one fix, before the first of them.
    findings.dedup_by(|(step, later), (first, earlier)| {
        later.cause == earlier.cause
            && later.shortfall <= earlier.shortfall
            && code.graph.block_of(*step) == code.graph.block_of(*first)
    });
    findings.iter().map(|(step, violation)| describe(code, *step, violation)).collect()
}

/// `Some` if the two steps are linked as `row` says, with the register if there is one.
fn shared_register(
    code: &Code<'_>,
    row: &Distance,
    (first, then): (usize, usize),
    between: &Between,
) -> Option<Option<Register>> {
    let (earlier, later) = (code.ops[first], code.ops[then]);
    let mut ours = row.first.registers(earlier).map(|used| used.register);
    let opcode = |step: usize| code.graph.steps[step].instruction.map(|one| stem(one.mnemonic()));
    let is_linked = |ours: Register, theirs: Register| match row.link {
        Link::Same => ours == theirs,
        Link::Partial => ours.overlaps(theirs) && ours != theirs,
        Link::OtherOpcode => ours.overlaps(theirs) && opcode(first) != opcode(then),
        _ => ours.overlaps(theirs),
    };
    match row.link {
        Link::None => (row.first.fits(earlier) && row.then.fits(later)).then(|| ours.next()),
        Link::Hardware(id) => {
            let mut both = ours.chain(row.then.registers(later).map(|used| used.register));
            both.any(|register| register == hardware_register(id)).then_some(None)
        }
        _ => ours.find_map(|ours| {
            let is_current = |&(place, used): &(usize, &Use)| match scalars([used]) {
                0 => u64::from(between.replaced) >> place & 1 == 0,
                theirs => {
                    let ours = scalars([&Use { register: ours, ..*used }]);
                    ours & theirs & !between.rewritten != 0
                }
            };
            let fits =
                |(_, used): &(usize, &Use)| row.then.has(used) && is_linked(ours, used.register);
            let (_, theirs) = later.uses.iter().enumerate().filter(fits).find(is_current)?;
            Some(Some(if theirs.register.count < ours.count { theirs.register } else { ours }))
        }),
    }
}

fn describe(code: &Code<'_>, step: usize, violation: &Violation) -> Finding {
    let &Violation { row, cause, register, between, shortfall } = violation;
    let mut message = row.message.to_owned();
    if let Some(register) = register.filter(|_| message.contains("{}")) {
        message = message.replace("{}", &register.to_string());
    }
    let fix = match row.gap {
        Gap::States(_) => {
            let (has, needs) = (between.states, between.states + shortfall);
            let plural = if needs == 1 { "" } else { "s" };
            message += &format!(": that needs {needs} wait state{plural}, and has {has}");
            nops(shortfall, code.generation())
        }
        Gap::Valus { cure, .. } => format!("`{cure}`"),
    };
    code.finding(row.rule, (step, Some(cause)), message, format!("insert {fix} before it"))
}

/// The instructions that make so many wait states.
fn nops(states: u8, generation: u8) -> String {
    let longest = if generation < 9 { 8 } else { 16 };
    let lengths = (0..states).step_by(longest.into()).map(|done| (states - done).min(longest));
    lengths.map(|length| format!("`s_nop {}`", length - 1)).collect::<Vec<_>>().join(" and ")
}
