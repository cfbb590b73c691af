//! Code in memory, translated block by block as waves reach it.

use rustc_hash::FxHashMap;

use crate::dispatch::Launch;
use crate::op::{Op, Translator};
use crate::{Access, Direction, Memory, Problem, Reason, Region, Space, Violation};

/// Blocks may overlap, so their length bounds how often an instruction is translated.
const LONGEST_BLOCK: usize = 64;
const LONGEST_INSTRUCTION: u64 = 20;

pub struct Step {
    pub address: u64,
    pub op: Op,
}

/// Instructions of which only the last may go elsewhere.
pub struct Block {
    pub addresses: Vec<u64>,
    /// Unless the run is watched, those that do nothing are left out.
    pub steps: Vec<Step>,
    pub end: u64,
    /// How often it ran to its end.
    pub runs: u64,
}

pub struct Code<'a> {
    launch: &'a Launch<'a>,
    translator: Translator,
    is_watched: bool,
    pub blocks: Vec<Block>,
    by_address: FxHashMap<u64, usize>,
}

/// The region from which an instruction at `address` comes.
pub fn fetch(memory: &Memory, address: u64) -> Result<&Region, Reason> {
    let problem = match memory.region(address, 4) {
        None => Problem::OutOfBounds,
        Some(region) if region.access() != Access::Execute => Problem::Forbidden,
        Some(region) if address.is_multiple_of(4) => return Ok(region),
        Some(_) => Problem::Misaligned,
    };
    let (space, direction) = (Space::Global, Direction::Fetch);
    let violation = Violation { lane: None, lanes: 0, space, address, size: 4, direction, problem };
    Err(Reason::Violation(violation))
}

impl<'a> Code<'a> {
    pub fn new(launch: &'a Launch, is_watched: bool) -> Self {
        let translator = Translator::new(launch.generation(), launch.vgprs, launch.agprs);
        Code {
            launch,
            translator,
            is_watched,
            blocks: Vec::new(),
            by_address: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn block(&mut self, address: u64) -> &mut Block {
        let known = self.by_address.get(&address).copied();
        let index = known.unwrap_or_else(|| self.add(address));
        &mut self.blocks[index]
    }

    #[cold]
    fn add(&mut self, address: u64) -> usize {
        self.by_address.insert(address, self.blocks.len());
        let mut block = translate(self.launch, &mut self.translator, address);
        block.steps.retain(|step| self.is_watched || !matches!(step.op, Op::Nothing));
        self.blocks.push(block);
        self.blocks.len() - 1
    }
}

fn translate(launch: &Launch, translator: &mut Translator, start: u64) -> Block {
    let mut block = Block { addresses: Vec::new(), steps: Vec::new(), end: start, runs: 0 };
    while block.steps.len() < LONGEST_BLOCK {
        let address = block.end;
        let op = fetch(launch.memory, address).and_then(|region| {
            let mut bytes = [0; LONGEST_INSTRUCTION as usize];
            let bytes =
                &mut bytes[..LONGEST_INSTRUCTION.min(region.range().end - address) as usize];
            region.read(address, bytes);
            let instruction = launch.isa.decode(bytes).ok_or(Reason::IllegalInstruction)?;
            block.end += instruction.size() as u64;
            translator.translate(&instruction, address)
        });
        let op = op.unwrap_or_else(|reason| Op::Stop(Box::new(reason)));
        let is_last = matches!(op, Op::Control(_) | Op::Stop(_));
        block.addresses.push(address);
        block.steps.push(Step { address, op });
        if is_last {
            break;
        }
    }
    block
}
