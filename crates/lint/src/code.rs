//! One function as the rules see it, and data flow over it.

use std::cell::Cell;
use std::collections::BTreeSet;

use gcnkit_flow::{Graph, RegisterSet};
use gcnkit_target::Processor;

use crate::op::{Digests, Op};
use crate::rules::hazards::Tables;
use crate::traits::{SWITCHES_BANKS, Traits};
use crate::units::{Launch, Program, Unit};
use crate::{Finding, Rule, Site};

pub struct Code<'c> {
    pub program: &'c Program<'c>,
    pub unit: &'c Unit<'c>,
    pub graph: Graph,
    /// The digest of each step.
    pub ops: Vec<&'c Op>,
    pub tables: &'c Tables,
    /// The traits of all its instructions together.
    pub traits: Traits,
    /// Every register that it writes.
    pub writes: RegisterSet,
    /// Every register that it reads.
    pub reads: RegisterSet,
    /// What a rule had to leave out.
    pub gap: Cell<Option<&'static str>>,
}

/// What a forward analysis knows at one point.
pub trait Knowledge: Clone {
    /// Takes in what holds on another path to the point, and says whether that changed anything.
    fn join(&mut self, other: &Self) -> bool;
}

impl<'c> Code<'c> {
    /// The error says why the code can't be followed.
    pub fn new(
        program: &'c Program<'c>,
        unit: &'c Unit<'c>,
        digests: &'c mut Digests,
    ) -> Result<Self, &'static str> {
        let graph = Graph::new(&unit.function);
        let places = digests.of(&graph.steps);
        let ops: Vec<_> = places.into_iter().map(|place| &digests.ops[place as usize]).collect();
        let (traits, reads, writes) =
            ops.iter().fold((0, RegisterSet::default(), RegisterSet::default()), |all, op| {
                (all.0 | op.traits, all.1 | op.reads, all.2 | op.writes)
            });
        if traits & SWITCHES_BANKS != 0 {
            return Err("it switches banks of VGPRs");
        }
        let (tables, gap) = (&digests.tables, Cell::default());
        Ok(Self { program, unit, graph, ops, tables, traits, reads, writes, gap })
    }

    pub fn processor(&self) -> &'static Processor {
        self.program.target.processor
    }

    /// The major version of the instruction set: 9 for gfx90a.
    pub fn generation(&self) -> u8 {
        self.processor().version.major
    }

    pub fn launch(&self) -> Option<&Launch<'c>> {
        Some(&self.program.launches[self.unit.launch?])
    }

    pub fn site(&self, step: usize) -> Site {
        let step = &self.graph.steps[step];
        let instruction = step.instruction.map(|instruction| instruction.to_string());
        Site { address: step.address, section: self.unit.function.section, instruction, line: None }
    }

    /// A finding at `step`, in which the step `cause` has a part.
    pub fn finding(
        &self,
        rule: &'static Rule,
        (step, cause): (usize, Option<usize>),
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        let (site, cause) = (self.site(step), cause.map(|cause| self.site(cause)));
        let (message, fix) = (message.into(), fix.into());
        Finding { rule, function: self.unit.name(), site, cause, message, fix }
    }

    /// Whether a path from the entry leads to each block.
    pub fn reachable(&self) -> Vec<bool> {
        let mut is_reached = vec![false; self.graph.blocks.len()];
        let mut pending = Vec::from_iter((!is_reached.is_empty()).then_some(0));
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                pending.extend(self.graph.blocks[block].successors());
            }
        }
        is_reached
    }

    /// Runs `visit` on each step, over every path, until nothing new is learnt. Returns what it
    /// pushed on its last visit to each. Code that only a computed jump reaches starts with `elsewhere`.
    pub fn flow<K: Knowledge, T>(
        &self,
        (at_entry, elsewhere): (K, K),
        mut visit: impl FnMut(usize, &mut K, &mut Vec<T>),
    ) -> Vec<T> {
        let blocks = &self.graph.blocks;
        let mut at_starts: Vec<Option<K>> = vec![None; blocks.len()];
        let mut found: Vec<Vec<T>> = blocks.iter().map(|_| Vec::new()).collect();
        let mut at_entry = Some(at_entry);
        let mut pending = BTreeSet::new();
        for root in 0..blocks.len() {
            if at_starts[root].is_none() {
                at_starts[root] = Some(at_entry.take().unwrap_or_else(|| elsewhere.clone()));
                pending.insert(root);
            }
            // Sweeping on from the last block, not back to the first, lets all of a loop's back
            // edges count in one round.
            let mut last = root;
            while let Some(&block) = pending.range(last..).next().or(pending.first()) {
                pending.remove(&block);
                last = block;
                let Some(mut known) = at_starts[block].clone() else { continue };
                found[block].clear();
                blocks[block]
                    .steps
                    .clone()
                    .for_each(|step| visit(step, &mut known, &mut found[block]));
                for successor in blocks[block].successors() {
                    let theirs = &mut at_starts[successor];
                    if theirs.as_mut().is_none_or(|theirs| theirs.join(&known)) {
                        theirs.get_or_insert_with(|| known.clone());
                        pending.insert(successor);
                    }
                }
            }
        }
        found.into_iter().flatten().collect()
    }
}
