//! Which registers hold a value that is still to be read.

use std::collections::BTreeSet;

use crate::{Exit, Graph, RegisterSet, Step};

/// How many registers of each kind are live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Pressure {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

/// The live registers of a function.
///
/// A vector write counts as replacing its register, although lanes that are off keep their values.
/// A call reads only its target, since which arguments it takes can't be seen.
pub struct Liveness<'g> {
    graph: &'g Graph,
    at_block_ends: Vec<RegisterSet>,
}

fn accessed(step: &Step) -> (RegisterSet, RegisterSet) {
    step.instruction.as_ref().map(RegisterSet::accessed_by).unwrap_or_default()
}

impl<'g> Liveness<'g> {
    /// `on_return` are the registers that a caller goes on to read.
    pub fn new(graph: &'g Graph, on_return: RegisterSet) -> Self {
        let summary = |steps: &[Step]| {
            steps.iter().map(accessed).fold(
                Default::default(),
                |(needed, set): (RegisterSet, RegisterSet), (reads, writes)| {
                    (needed | (reads - set), set | writes)
                },
            )
        };
        let summaries: Vec<_> =
            graph.blocks.iter().map(|block| summary(&graph.steps[block.steps.clone()])).collect();
        let at_exit =
            |exit| if exit == Some(Exit::Jump) { on_return } else { RegisterSet::default() };
        let mut at_block_ends: Vec<_> =
            graph.blocks.iter().map(|block| at_exit(block.exit)).collect();
        let mut pending: BTreeSet<_> = (0..graph.blocks.len()).collect();
        while let Some(block) = pending.pop_last() {
            let (needed, set) = summaries[block];
            let at_start = needed | (at_block_ends[block] - set);
            for &before in graph.predecessors(block) {
                if !(at_start - at_block_ends[before]).is_empty() {
                    at_block_ends[before] = at_block_ends[before] | at_start;
                    pending.insert(before);
                }
            }
        }
        Self { graph, at_block_ends }
    }

    /// Calls `visit` on each step's index, with the registers live before it and after it.
    pub fn for_each(&self, mut visit: impl FnMut(usize, RegisterSet, RegisterSet)) {
        for (block, &at_end) in self.graph.blocks.iter().zip(&self.at_block_ends) {
            block.steps.clone().rfold(at_end, |after, index| {
                let (reads, writes) = accessed(&self.graph.steps[index]);
                let before = reads | (after - writes);
                visit(index, before, after);
                before
            });
        }
    }

    /// For each step, the registers in use: the more of those live before it and after it.
    pub fn pressures(&self) -> Vec<Pressure> {
        let mut pressures = vec![Pressure::default(); self.graph.steps.len()];
        self.for_each(|index, before, after| {
            let (before, after) = (before.counts(), after.counts());
            let [sgprs, vgprs, agprs] = std::array::from_fn(|kind| before[kind].max(after[kind]));
            pressures[index] = Pressure { sgprs, vgprs, agprs };
        });
        pressures
    }
}
