//! Executes one wave for a while, and tells work from waiting.

use crate::code::Code;
use crate::dispatch::Launch;
use crate::op::{Buffers, Context, Flow};
use crate::{Reason, State, Watcher, Wave};

/// Instructions in a turn. The first is short, so that a wave that waits is found out early.
const FIRST_TURN: u64 = 2_000;
const LATER_TURN: u64 = 100_000;
/// The instructions in which a wave may come back to its state. That is noted anew for each, since
/// a wave that waits first takes in what others wrote. The last is the longest loop recognised.
const IDLE_LOOPS: [u64; 3] = [32, 128, 1_000];

/// What a turn achieved, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// Nothing changed, and nothing will until another wave writes.
    Idle,
    /// The wave asked to sleep.
    Sleeping,
    Working,
}

/// What one thread needs to execute waves.
pub struct Machine<'a> {
    code: Code<'a>,
    context: Context<'a>,
    buffers: Box<Buffers>,
    watcher: Option<Watcher<'a>>,
    /// The instructions executed in blocks that stopped part-way, if a profile is wanted.
    stragglers: Option<Vec<u64>>,
}

impl<'a> Machine<'a> {
    pub fn new(launch: &'a Launch, watcher: Option<Watcher<'a>>, profile: bool) -> Self {
        Machine {
            code: Code::new(launch, watcher.is_some()),
            context: Context { launch, executed: 0, has_effects: false },
            buffers: Box::default(),
            watcher,
            stragglers: profile.then(Vec::new),
        }
    }

    pub fn executed(&self) -> u64 {
        self.context.executed
    }

    /// Addresses with counts, in no order and not yet added up.
    pub fn profile(&self) -> Vec<(u64, u64)> {
        let Some(stragglers) = &self.stragglers else { return Vec::new() };
        let blocks = self.code.blocks.iter().filter(|block| block.runs != 0);
        let whole = blocks.flat_map(|block| block.addresses.iter().map(|&at| (at, block.runs)));
        whole.chain(stragglers.iter().map(|&address| (address, 1))).collect()
    }

    /// Runs `wave` until it ends, waits or has had its share.
    pub fn turn(&mut self, wave: &mut Wave, lds: &mut [u8]) -> Result<Pace, Reason> {
        let mut pace = Pace::Working;
        if wave.was_interrupted {
            pace = self.probe(wave, lds)?;
        }
        if pace == Pace::Working && wave.state == State::Ready {
            let length = if wave.was_interrupted { LATER_TURN } else { FIRST_TURN };
            pace = self.execute(wave, lds, length)?;
        }
        wave.was_interrupted = wave.state == State::Ready;
        Ok(pace)
    }

    /// Runs a little, to see whether the wave comes back to the very state that it is in.
    fn probe(&mut self, wave: &mut Wave, lds: &mut [u8]) -> Result<Pace, Reason> {
        let (lds_before, mut pace) = (lds.to_vec(), Pace::Working);
        self.context.has_effects = false;
        for length in IDLE_LOOPS {
            let (before, end) = (wave.clone(), self.executed() + length);
            while self.executed() < end {
                pace = pace.min(self.execute(wave, lds, 1)?);
                if wave.state != State::Ready {
                    return Ok(Pace::Working);
                } else if self.context.has_effects {
                    return Ok(pace);
                } else if wave.is_same_as(&before) && *lds == lds_before {
                    return Ok(Pace::Idle);
                }
            }
        }
        Ok(pace)
    }

    /// Executes whole blocks, until they add up to `length` or the wave can't go on.
    fn execute(&mut self, wave: &mut Wave, lds: &mut [u8], length: u64) -> Result<Pace, Reason> {
        let Machine { code, context, buffers, watcher, stragglers } = self;
        let end = context.executed + length;
        wave.lanes.vectorized(
            &mut **buffers,
            #[inline(always)]
            |buffers| {
                while context.executed < end {
                    let block = code.block(wave.pc);
                    let mut flow = Flow::Next;
                    for step in &block.steps {
                        wave.pc = step.address;
                        let outcome = match watcher.as_mut().is_some_and(|stops| stops(wave, lds)) {
                            true => Err(Box::new(Reason::Watched)),
                            false => step.op.execute(context, wave, lds, buffers),
                        };
                        match outcome {
                            Ok(next) => flow = next,
                            Err(reason) => {
                                let done = block.addresses.iter().filter(|&&at| at < step.address);
                                context.executed += done.clone().count() as u64;
                                stragglers.iter_mut().for_each(|list| list.extend(done.clone()));
                                return Err(*reason);
                            }
                        }
                    }
                    block.runs += 1;
                    context.executed += block.addresses.len() as u64;
                    if let Flow::Next | Flow::Sleep = flow {
                        wave.pc = block.end;
                    }
                    match flow {
                        Flow::Next | Flow::Jumped => {}
                        Flow::Halted => break,
                        Flow::Sleep => return Ok(Pace::Sleeping),
                    }
                }
                Ok(Pace::Working)
            },
        )
    }
}
