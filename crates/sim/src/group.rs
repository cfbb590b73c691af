//! A work-group: its waves take turns, and meet at barriers.

use crate::dispatch::Launch;
use crate::machine::{Machine, Pace};
use crate::wave::UNDEFINED;
use crate::{Reason, State, Stop, Wave};

/// A work-group.
#[derive(Clone, Default)]
pub struct Group {
    /// Its place in the order of launch.
    pub(crate) index: u64,
    waves: Vec<Wave>,
    lds: Vec<u8>,
    executed: u64,
}

impl Group {
    /// Its waves by number, those that have ended too.
    pub fn waves(&self) -> &[Wave] {
        &self.waves
    }

    /// Its LDS.
    pub fn lds(&self) -> &[u8] {
        &self.lds
    }

    /// Becomes the work-group that is launched `index`th, reusing its buffers.
    pub(crate) fn start(&mut self, launch: &Launch, index: u64) {
        let place = launch.group(index);
        (self.index, self.executed) = (index, 0);
        self.waves.resize_with(launch.waves_in(place.1) as usize, || Wave::new(launch.lanes));
        for (wave, number) in self.waves.iter_mut().zip(0..) {
            launch.start(wave, place, number);
        }
        self.lds.resize(launch.dispatch.lds_size as usize, 0);
        let (dwords, rest) = self.lds.as_chunks_mut();
        dwords.fill(UNDEFINED.to_le_bytes());
        rest.fill(UNDEFINED as u8);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.waves.iter().all(|wave| wave.state == State::Ended)
    }

    /// Gives each wave that is ready a turn. An error has the number of the wave that stopped.
    pub(crate) fn turn(
        &mut self,
        machine: &mut Machine,
        limit: u64,
    ) -> Result<Pace, (usize, Reason)> {
        let mut pace = Pace::Idle;
        for (number, wave) in self.waves.iter_mut().enumerate() {
            if wave.state != State::Ready {
                continue;
            }
            let before = machine.executed();
            pace = pace.max(machine.turn(wave, &mut self.lds).map_err(|why| (number, why))?);
            self.executed += machine.executed() - before;
            if self.executed > limit && wave.state != State::Ended {
                return Err((number, Reason::Runaway));
            }
        }
        Ok(if self.open_barrier() { Pace::Working } else { pace })
    }

    /// Lets waves go on once all have arrived. As in hardware, those that have ended don't count.
    fn open_barrier(&mut self) -> bool {
        let live = self.waves.iter().filter(|wave| wave.state != State::Ended);
        let completed = live.map(|wave| wave.signals).min().unwrap_or(0);
        let mut has_opened = false;
        for wave in &mut self.waves {
            if wave.state == State::AtBarrier && wave.waits <= completed {
                (wave.state, wave.pc) = (State::Ready, wave.pc + 4);
                has_opened = true;
            }
        }
        has_opened
    }

    /// The stop of a group in which nothing will happen again.
    pub(crate) fn hang(self) -> Stop {
        let first = |state| self.waves.iter().position(|wave| wave.state == state);
        let (wave_in_group, reason) = match first(State::AtBarrier) {
            Some(number) => (number, Reason::BarrierDeadlock),
            None => (first(State::Ready).unwrap_or(0), Reason::EndlessLoop),
        };
        Stop { reason, group: self, wave_in_group }
    }
}
