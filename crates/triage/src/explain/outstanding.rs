//! The memory accesses that may still be in flight at an instruction.
//!
//! A GPU reports a fault when the access returns, and by then the wave has run on. So this walks
//! back from where it stopped, along every path, until waits show that all older accesses are done.

use std::collections::{BTreeMap, BTreeSet};

use gcnkit_flow::{Graph, RegisterSet};
use gcnkit_isa::{Class, Counter, Instruction};

/// The counters under which accesses that can fault are counted.
const COUNTERS: [Counter; 6] = [
    Counter::Load,
    Counter::Store,
    Counter::Sample,
    Counter::Bvh,
    Counter::LdsAndScalar,
    Counter::Scalar,
];
/// The first of those return in order. Scalar loads don't, so only a wait for all settles them.
const IN_ORDER: usize = 4;
const STORES: usize = 1;
const UNLIMITED: u8 = u8::MAX;

/// What happened between an instruction and the stop.
#[derive(Clone, Copy, PartialEq)]
struct Since {
    /// For each counter, how many older accesses may be pending.
    pending: [u8; COUNTERS.len()],
    written: RegisterSet,
}

fn slot(counter: Counter) -> Option<usize> {
    COUNTERS.iter().position(|&own| own == counter)
}

/// The counter of an instruction that goes to global memory.
fn slot_of_access(instruction: &Instruction) -> Option<usize> {
    let is_access = matches!(instruction.class(), Class::Load | Class::Store | Class::Atomic)
        && !["ds_", "lds_", "s_mem"].iter().any(|start| instruction.mnemonic().starts_with(start));
    slot(instruction.counters().next().filter(|_| is_access)?)
}

impl Since {
    /// The same from just before `instruction`.
    fn before(mut self, instruction: &Instruction) -> Self {
        self.written = self.written | RegisterSet::accessed_by(instruction).1;
        for (slot, count) in
            instruction.waits().filter_map(|(own, count)| Some((slot(own)?, count)))
        {
            self.pending[slot] = self.pending[slot].min(count);
        }
        if let Some(slot @ ..IN_ORDER) = slot_of_access(instruction)
            && self.pending[slot] != UNLIMITED
        {
            self.pending[slot] = self.pending[slot].saturating_sub(1);
        }
        if instruction.class() == Class::Call {
            // A callee starts by waiting for everything but stores.
            self.written = RegisterSet::ALL;
            self.pending =
                std::array::from_fn(|slot| if slot == STORES { self.pending[slot] } else { 0 });
        }
        self
    }

    fn join(self, other: Self) -> Self {
        let pending = std::array::from_fn(|slot| self.pending[slot].max(other.pending[slot]));
        Self { pending, written: self.written | other.written }
    }
}

/// The steps that may be in flight when the wave is about to run step `stop`, nearest first, each
/// with the registers that may have been written since.
pub fn accesses(graph: &Graph, stop: usize) -> Vec<(usize, RegisterSet)> {
    let mut after: BTreeMap<usize, Since> = BTreeMap::new();
    let mut work = BTreeSet::new();
    let mut next = Some((stop, Since { pending: [UNLIMITED; _], written: RegisterSet::default() }));
    while let Some((step, since)) = next {
        for earlier in predecessors(graph, step) {
            let joined = after.get(&earlier).map_or(since, |known| known.join(since));
            // Going round a loop past the stop would only find older runs of the same accesses.
            if after.insert(earlier, joined) != Some(joined) && earlier != stop {
                work.insert(earlier);
            }
        }
        next = work.pop_last().map(|step| {
            let since = after[&step];
            (step, graph.steps[step].instruction.map_or(since, |own| since.before(&own)))
        });
    }
    let is_pending = |(step, since): &(usize, Since)| {
        let slot = graph.steps[*step].instruction.as_ref().and_then(slot_of_access);
        slot.is_some_and(|slot| since.pending[slot] > 0)
    };
    let mut found: Vec<_> =
        after.into_iter().filter(is_pending).map(|(step, since)| (step, since.written)).collect();
    found.sort_by_key(|&(step, _)| stop.wrapping_sub(step + 1));
    found
}

fn predecessors(graph: &Graph, step: usize) -> Vec<usize> {
    let block = graph.block_of(step);
    match graph.blocks[block].steps.start == step {
        true => {
            graph.predecessors(block).iter().map(|&from| graph.blocks[from].steps.end - 1).collect()
        }
        false => vec![step - 1],
    }
}

#[cfg(test)]
mod tests {
    use gcnkit_flow::{Function, Reg};
    use gcnkit_isa::Isa;

    use super::*;

    /// The accesses in flight at the last instruction.
    fn at_end(processor: &str, text: &str) -> Vec<(usize, RegisterSet)> {
        let isa = Isa::new(processor).unwrap();
        let code =
            text.split(';').flat_map(|line| isa.assemble(line.trim()).unwrap().bytes().to_vec());
        let graph = Graph::new(&Function::new(isa, 0, &code.collect::<Vec<_>>()));
        accesses(&graph, graph.steps.len() - 1)
    }

    fn steps(processor: &str, text: &str) -> Vec<usize> {
        at_end(processor, text).iter().map(|found| found.0).collect()
    }

    const LOAD: &str = "global_load_dword v0, v[2:3], off";

    #[test]
    fn a_wait_settles_all_but_its_count() {
        let text =
            format!("{LOAD}; {LOAD}; {LOAD}; s_waitcnt vmcnt(1); {LOAD}; s_waitcnt vmcnt(0)");
        assert_eq!(steps("gfx90a", &text), [4, 2]);
    }

    #[test]
    fn scalar_loads_need_a_wait_for_all() {
        let loads = "s_load_dword s0, s[4:5], 0; s_load_dword s1, s[4:5], 4";
        assert_eq!(steps("gfx90a", &format!("{loads}; s_waitcnt lgkmcnt(1); s_endpgm")), [1, 0]);
        assert!(steps("gfx90a", &format!("{loads}; s_waitcnt lgkmcnt(0); s_endpgm")).is_empty());
    }

    #[test]
    fn stores_have_their_own_counter_from_gfx10() {
        let text = "global_store_dword v[2:3], v0, off; s_waitcnt vmcnt(0); s_endpgm";
        assert!(steps("gfx90a", text).is_empty());
        assert_eq!(steps("gfx1030", text), [0]);
    }

    #[test]
    fn a_wait_or_a_write_on_one_path_is_not_certain() {
        let text =
            format!("{LOAD}; s_cbranch_scc0 2; s_waitcnt vmcnt(0); v_mov_b32 v2, 0; s_endpgm");
        let [(0, written)] = at_end("gfx90a", &text)[..] else { panic!() };
        assert!(written.contains(Reg::vector(2)) && !written.contains(Reg::vector(3)));
    }
}
