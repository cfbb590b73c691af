//! The instructions that may have stopped a wave, and the lanes that did.

use std::sync::Arc;

use gcnkit_flow::{Function, Graph, Reg, RegisterSet, Step};
use gcnkit_isa::{Instruction, Isa};
use rustc_hash::FxHashSet;

use super::address::Formula;
use super::outstanding;
use crate::report::{Cause, Diagnosis, Evidence, Hex, Line};
use crate::{Memory, Wave};

/// How many instructions a listing shows on each side.
const NEIGHBOURS: usize = 3;
/// How long the code is with which clang follows `s_trap 2` on gfx11, in instructions.
const FALLBACK_STEPS: usize = 14;
pub const PAGE_BITS: u32 = 12;

/// An instruction that may be to blame, whichever wave stopped here.
pub struct Suspect {
    pc: u64,
    text: Arc<str>,
    formula: Option<Formula>,
    caveat: Option<&'static str>,
    has_exec_changed: bool,
    /// The registers that may no longer hold what they did before it.
    pub stale: RegisterSet,
}

/// The code around an address at which waves stopped.
#[derive(Default)]
pub struct Site {
    accesses: Vec<Suspect>,
    trap: Option<Suspect>,
    /// Whether this is the loop that stands in for a trap that the hardware ignored.
    pub is_halt_loop: bool,
}

fn text(step: &Step) -> String {
    step.instruction.map_or_else(|| "(no instruction)".into(), |own| own.to_string())
}

impl Suspect {
    fn new(step: &Step, instruction: &Instruction, written: RegisterSet) -> Self {
        let own = RegisterSet::accessed_by(instruction).1;
        let formula = Formula::of(instruction);
        let inputs = formula.as_ref().map(Formula::inputs);
        let uses = |set: RegisterSet| inputs.is_some_and(|inputs| !(inputs & set).is_empty());
        let has_exec_changed = written.contains(Reg::EXEC_LO) || written.contains(Reg::EXEC_HI);
        let caveats = [
            (formula.is_none(), "the addresses of this kind of instruction aren't worked out"),
            (uses(written), "its address registers may have been overwritten since"),
            (
                uses(own),
                "it loads into its own address registers, so lanes that completed may show their data",
            ),
            (has_exec_changed, "the active lanes may have changed since"),
        ];
        Self {
            pc: step.address,
            text: text(step).into(),
            caveat: caveats.iter().find(|row| row.0).map(|row| row.1),
            formula: formula.filter(|_| !uses(written)),
            has_exec_changed,
            stale: written | own,
        }
    }

    fn cause(&self) -> Cause {
        Cause {
            pc: Hex(self.pc),
            instruction: self.text.clone(),
            lane: None,
            address: None,
            evidence: None,
            lanes: Hex(0),
            addresses: Vec::new(),
            caveat: None,
            frames: Vec::new(),
        }
    }

    /// Takes a simulator's word, and adds the addresses of the other lanes.
    fn diagnosed(&self, wave: &Wave, Diagnosis { lanes, address, .. }: &Diagnosis) -> Cause {
        let lanes = if lanes.0 == 0 { Hex(wave.exec().unwrap_or(0)) } else { *lanes };
        let lane = (lanes.0 != 0).then(|| lanes.0.trailing_zeros());
        let mut cause = Cause { lane, lanes, address: *address, ..self.cause() };
        if address.is_some() {
            let computed = |lane| Some(Hex(self.formula.as_ref()?.address(wave, lane)?));
            let is_same_space = lane.and_then(computed) == *address;
            let each = (0..wave.registers.lanes).map(|own| match is_same_space {
                true => computed(own).filter(|_| wave.is_active(own)),
                false => address.filter(|_| Some(own) == lane),
            });
            (cause.addresses, cause.evidence) = (each.collect(), Some(Evidence::Checked));
        }
        cause
    }

    /// Works out each lane's address, and blames those against which there is most evidence.
    fn judge(&self, wave: &Wave, memory: &Memory, pages: &FxHashSet<u64>) -> Cause {
        let mut cause = Cause { caveat: self.caveat, ..self.cause() };
        for lane in 0..wave.registers.lanes {
            let found = self.formula.as_ref().and_then(|own| Some((own, own.address(wave, lane)?)));
            let evidence = found.and_then(|(formula, address)| match address {
                _ if formula.is_in_aperture(wave, address) => None,
                _ if pages.contains(&(address >> PAGE_BITS)) => Some(Evidence::ReportedPage),
                _ if address >> 48 != 0 => Some(Evidence::Invalid),
                _ => (memory.is_mapped(address) == Some(false)).then_some(Evidence::Unmapped),
            });
            let took_part = wave.is_active(lane)
                || self.has_exec_changed && evidence == Some(Evidence::ReportedPage);
            let address = found.filter(|_| took_part).map(|(_, address)| Hex(address));
            cause.addresses.push(address);
            if took_part && evidence > cause.evidence {
                (cause.evidence, cause.lane, cause.address) = (evidence, Some(lane), address);
                cause.lanes = Hex(0);
            }
            if took_part && evidence.is_some() && evidence == cause.evidence {
                cause.lanes.0 |= 1 << lane;
            }
        }
        cause
    }
}

impl Site {
    pub fn new(graph: &Graph, wave: &Wave) -> Self {
        let Some(stop) = graph.step_at(wave.pc) else { return Self::default() };
        let suspect = |(index, written): (usize, RegisterSet)| {
            let step = &graph.steps[index];
            Some(Suspect::new(step, step.instruction.as_ref()?, written))
        };
        let is = |index: usize, name| {
            graph.steps[index].instruction.is_some_and(|own| own.mnemonic() == name)
        };
        let near = [stop.saturating_sub(1), stop];
        let halts = near.iter().any(|&index| is(index, "s_sethalt"));
        // The trap handler steps over the trap, but early ones didn't.
        let reach = if halts { FALLBACK_STEPS } else { 1 };
        let trap = (stop.saturating_sub(reach)..=stop).find(|&index| is(index, "s_trap"));
        let written =
            (trap.unwrap_or(stop)..stop).filter_map(|index| graph.steps[index].instruction);
        let written = written.flat_map(|own| RegisterSet::accessed_by(&own).1.iter()).collect();
        let accesses = match wave.is_at_fault || wave.diagnosis.is_some() {
            true => vec![(stop, RegisterSet::default())],
            false if is_memory_fault(&wave.stop_reason) => outstanding::accesses(graph, stop),
            false => Vec::new(),
        };
        Self {
            accesses: accesses.into_iter().filter_map(suspect).collect(),
            trap: trap.and_then(|index| suspect((index, written))),
            is_halt_loop: halts && trap.is_some(),
        }
    }

    /// The causes of `reasons`, the likeliest first, without their frames.
    pub fn causes(
        &self,
        wave: &Wave,
        reasons: &[String],
        memory: &Memory,
        pages: &FxHashSet<u64>,
    ) -> Vec<(Cause, &Suspect)> {
        if let Some(diagnosis) = &wave.diagnosis {
            let is_innocent = reasons.iter().any(|reason| reason == "breakpoint");
            let blamed = self.accesses.iter().filter(|_| !is_innocent);
            return blamed.map(|own| (own.diagnosed(wave, diagnosis), own)).collect();
        }
        let mut causes: Vec<_> =
            self.accesses.iter().map(|own| (own.judge(wave, memory, pages), own)).collect();
        causes.sort_by_key(|(cause, _)| std::cmp::Reverse(cause.evidence));
        if let Some(trap) = &self.trap
            && reasons.iter().any(|reason| reason.ends_with("trap") || reason == "breakpoint")
        {
            let (lane, lanes) = (wave.first_active_lane(), Hex(wave.exec().unwrap_or(0)));
            causes.push((Cause { lane, lanes, ..trap.cause() }, trap));
        }
        causes
    }
}

pub fn is_memory_fault(reasons: &[String]) -> bool {
    reasons.iter().any(|reason| reason == "memory_violation" || reason == "address_error")
}

/// The instructions near any of `addresses`.
pub fn listing(graph: &Graph, addresses: impl Iterator<Item = u64>) -> Vec<Line> {
    let around = |index: usize| index.saturating_sub(NEIGHBOURS)..=index + NEIGHBOURS;
    let indices: std::collections::BTreeSet<_> =
        addresses.filter_map(|own| graph.step_at(own)).flat_map(around).collect();
    let steps = indices.into_iter().filter_map(|index| graph.steps.get(index));
    let line = |step: &Step| Line {
        pc: step.address,
        instruction: text(step),
        bytes: step.instruction.map(|own| own.bytes().to_vec()).unwrap_or_default(),
        ..Line::default()
    };
    steps.map(line).collect()
}

/// The code that the input lists for `wave`. If it names no GPU, any will do on which each line
/// assembles to its listed size.
pub fn graph_of_listing(wave: &Wave) -> Option<Graph> {
    let start = wave.listing.first()?.pc;
    let names = Isa::processors().filter(|name| match wave.processor {
        Some(processor) => processor.name == *name,
        None => ["gfx9", "gfx1"].iter().any(|family| name.starts_with(family)),
    });
    let all =
        names.filter_map(|name| Some(Isa::new(name).ok()?.with_wave_size(wave.registers.lanes)));
    all.filter(|isa| isa.wave_size() == wave.registers.lanes).find_map(|isa| {
        let mut code = Vec::new();
        for line in &wave.listing {
            (line.pc.checked_sub(start)? == code.len() as u64).then_some(())?;
            match &line.bytes[..] {
                [] => code.extend(isa.assemble(&line.instruction).ok()?.bytes()),
                bytes => code.extend(bytes),
            }
        }
        start.checked_add(code.len() as u64)?;
        Some(Graph::new(&Function::new(isa, start, &code)))
    })
}
