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
    pub steps: Vec<Step>,
    pub end: u64,
    /// How often it ran to its end.
    pub runs: u64,
}

pub struct Code<'a> {
    launch: &'a Launch<'a>,
    translator: Translator,
    pub blocks: FxHashMap<u64, Block>,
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
    pub fn new(launch: &'a Launch) -> Self {
        let translator = Translator::new(launch.generation(), launch.vgprs, launch.agprs);
        Code { launch, translator, blocks: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn block(&mut self, address: u64) -> &mut Block {
        let Code { launch, translator, blocks } = self;
        blocks.entry(address).or_insert_with(|| translate(launch, translator, address))
    }
}

#[inline(never)]
fn translate(launch: &Launch, translator: &mut Translator, start: u64) -> Block {
    let mut block = Block { steps: Vec::new(), end: start, runs: 0 };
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
        block.steps.push(Step { address, op });
        if is_last {
            break;
        }
    }
    block
}
