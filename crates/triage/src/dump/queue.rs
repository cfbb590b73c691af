//! The waves in a queue's context save area.

use std::ops::Range;

use gcnkit_container::Bytes;
use gcnkit_target::{Processor, Version};

use super::layout::{Layout, Sizes};
use super::note::{Agent, Note, QueueEntry};
use super::stop;
use crate::memory::{bit, bits, integer};
use crate::report::Hex;
use crate::{Dispatch, Memory, Position, Registers, Shape, Wave, Words};

const MOST_XCCS: u64 = 64;
pub const PACKET_SIZE: u64 = 64;
/// The hardware registers and then the trap registers, 16 dwords of each.
const CONTROL_SIZE: u64 = 128;
/// Places in `amd_queue_t`.
pub const READ_INDEX: u64 = 0x80;
pub const SCRATCH_RING: u64 = 0x8c;
pub const SCRATCH_BASE: u64 = 0xa0;
pub const SKIP_EXPORT: u32 = 18;
const VGPRS_RELEASED: u32 = 24;

pub struct Queue<'a> {
    entry: &'a QueueEntry,
    agent: &'a Agent,
    processor: &'static Processor,
    layout: &'static Layout,
    /// The version of the trap handler's conventions, if the core has it.
    trap_handler: Option<u64>,
    memory: &'a Memory,
}

impl<'a> Queue<'a> {
    pub fn new(
        note: &'a Note,
        entry: &'a QueueEntry,
        trap_handler: Option<u64>,
        memory: &'a Memory,
    ) -> Result<Self, String> {
        let agent = note.agents.iter().find(|agent| agent.id == entry.agent);
        let agent =
            agent.filter(|agent| agent.xccs <= MOST_XCCS).ok_or("its GPU isn't described")?;
        let [major, minor, stepping] =
            [10_000, 100, 1].map(|unit| (agent.version / unit % 100) as u8);
        let version = Version { major, minor, stepping };
        let (processor, layout) = Processor::by_version(version)
            .and_then(|processor| Some((processor, Layout::of(processor)?)))
            .ok_or_else(|| format!("waves of gfx{major}{minor:x}{stepping:x} can't be read"))?;
        Ok(Self { entry, agent, processor, layout, trap_handler, memory })
    }

    /// Appends the waves that the core holds, and says what it lacks.
    pub fn read_waves(&self, waves: &mut Vec<Wave>) -> Vec<String> {
        let mut problems: Vec<_> =
            (0..self.agent.xccs).filter_map(|xcc| self.read_area(xcc, waves).err()).collect();
        problems.dedup();
        problems
    }

    fn read_area(&self, xcc: u64, waves: &mut Vec<Wave>) -> Result<(), String> {
        const ABSENT: &str = "a save area is not in the core, so its waves are unknown";
        let area = self.entry.save_area.wrapping_add(xcc * self.entry.save_area_size);
        let header = self.memory.get(area, 16).ok_or(ABSENT)?;
        let [stack, stack_size, mut top, size] =
            [0, 4, 8, 12].map(|offset| integer(&header, offset, 4).unwrap_or(0));
        if stack_size == 0 {
            return Ok(());
        }
        let corrupt = || format!("the save area at {area:#x} is corrupt: its sizes don't add up");
        let bottom = stack + stack_size;
        if bottom + size != top {
            return Err(corrupt());
        }
        let stack = self.memory.get(area.wrapping_add(stack), stack_size).ok_or(ABSENT)?;
        let stack = Words::Saved(stack);
        let mut words = (2..stack.count()).filter_map(|index| stack.get(index));
        let (mut state, mut lds, mut lost) = (None, Words::default(), 0);
        while let Some(word) = words.next() {
            if bit(word, 30) {
                continue;
            }
            if bit(word, 31) {
                state = Some(self.layout.sizes(self.processor, word));
                if self.processor.version.major > 9 {
                    words.next();
                }
                continue;
            }
            let sizes = state.ok_or_else(corrupt)?;
            let is_first = bit(word, self.layout.is_first);
            let registers =
                sizes.vgprs + sizes.agprs + sizes.shared_vgprs + sizes.sgprs + CONTROL_SIZE;
            let record = registers + sizes.padding + if is_first { sizes.lds } else { 0 };
            top = top.checked_sub(record).filter(|&top| top >= bottom).ok_or_else(corrupt)?;
            let start = area.wrapping_add(top);
            if is_first {
                lds = self.words(start.wrapping_add(registers), sizes.lds);
            }
            match self.wave(start, sizes) {
                Some(wave) => {
                    let scratch = self.scratch(xcc, word, &wave.registers);
                    waves.push(Wave { lds: lds.clone(), scratch, ..wave });
                }
                None => lost += 1,
            }
        }
        match lost {
            _ if top != bottom => Err(corrupt()),
            0 => Ok(()),
            _ => Err(format!("waves whose registers are not in the core: {lost}")),
        }
    }

    fn words(&self, address: u64, size: u64) -> Words {
        self.memory.get(address, size).map(Words::Saved).unwrap_or_default()
    }

    /// The registers of the record at `start`, and the PC that was saved.
    fn registers(&self, start: u64, sizes: Sizes) -> Option<(Registers, u64)> {
        let scalars = start.wrapping_add(sizes.vgprs + sizes.agprs + sizes.shared_vgprs);
        let saved: Bytes = self.memory.get(scalars, sizes.sgprs + CONTROL_SIZE)?;
        let hardware = saved.slice(sizes.sgprs, 64)?;
        let mask_size = sizes.lanes as usize / 8;
        let (ordinary, vcc) = sizes.scalar_places()?;
        let mut special = vec![
            ("exec".into(), integer(&hardware, 12, mask_size)?),
            ("vcc".into(), integer(&saved, vcc as usize, mask_size)?),
        ];
        if ordinary < vcc {
            special.push(("flat_scratch".into(), integer(&saved, ordinary as usize, 8)?));
        }
        for &(name, dword, count) in self.layout.hardware {
            special.push((name.into(), integer(&hardware, 4 * dword, 4 * count)?));
        }
        let mut registers = Registers {
            lanes: sizes.lanes,
            sgprs: Words::Saved(saved.slice(0, ordinary)?),
            vgprs: self.words(start, sizes.vgprs),
            agprs: self.words(start.wrapping_add(sizes.vgprs), sizes.agprs),
            ttmps: Words::Saved(saved.slice(sizes.sgprs + 64, 64)?),
            special,
        };
        if self.processor.version.major > 10
            && bit(registers.named("status")? as u32, VGPRS_RELEASED)
        {
            registers.vgprs = Words::default();
        }
        Some((registers, integer(&hardware, 4, 8)?))
    }

    fn wave(&self, start: u64, sizes: Sizes) -> Option<Wave> {
        let (registers, mut pc) = self.registers(start, sizes)?;
        let (layout, major) = (self.layout, self.processor.version.major);
        let ttmp = |index| registers.ttmps.get(index).unwrap_or(0);
        let is_since = |version| self.trap_handler.is_none_or(|own| own >= version);
        let is_vouched = layout.voucher.map_or(self.agent.has_identity, |own| bit(ttmp(own), 31));
        let is_halted = major < 12 && bit(registers.named("status")? as u32, SKIP_EXPORT);
        let mut stop_reason = Vec::new();
        if (is_vouched || is_halted) && bit(ttmp(6), 30) {
            stop_reason = stop::reasons(layout, &registers, ttmp(6));
            if let Some(low) = layout.parked_pc.filter(|_| major != 11 || is_since(9)) {
                pc = u64::from(bits(ttmp(11), (22, 7))) << 32 | u64::from(ttmp(low));
            }
        }
        let is_disowned = major < 12 && is_since(10) && is_vouched && bit(ttmp(6), 31);
        let has_identity = self.agent.has_identity && !is_disowned;
        let packet = has_identity.then(|| bits(ttmp(layout.packet.0), layout.packet.1));
        Some(Wave {
            processor: Some(self.processor),
            queue: Some(self.entry.id),
            pc,
            stop_reason,
            position: Position::in_ttmps(&registers.ttmps, major == 12).filter(|_| has_identity),
            dispatch: packet.and_then(|index| self.dispatch(index.into())),
            apertures: self.agent.apertures.clone(),
            registers,
            ..Wave::default()
        })
    }

    fn dispatch(&self, index: u64) -> Option<Dispatch> {
        let count = Some(self.entry.ring_size / PACKET_SIZE).filter(|&count| index < count)?;
        let packet =
            self.memory.get(self.entry.ring.checked_add(index * PACKET_SIZE)?, PACKET_SIZE)?;
        let field = |offset, size| integer(&packet, offset, size).unwrap_or(0);
        let [read, write] = [self.entry.read_index, self.entry.write_index]
            .map(|address| self.memory.integer(address, 0, 8));
        let id = read.and_then(|read| read.checked_add((index + count - read % count) % count));
        if id.zip(write).is_some_and(|(id, write)| id >= write) {
            return None;
        }
        let descriptor = field(0x20, 8);
        let entry = self.memory.integer(descriptor, 0x10, 8);
        Some(Dispatch {
            packet_id: id,
            entry: entry.map(|offset| Hex(descriptor.wrapping_add(offset))),
            kernarg: Some(Hex(field(0x28, 8))),
            shape: Some(Shape {
                grid: [0xc, 0x10, 0x14].map(|offset| field(offset, 4) as u32),
                workgroup_size: [4, 6, 8].map(|offset| field(offset, 2) as u32),
                private_size: field(0x18, 4) as u32,
                group_size: field(0x1c, 4) as u32,
            }),
        })
    }

    fn scratch(&self, xcc: u64, word: u32, registers: &Registers) -> Option<Range<u64>> {
        let (layout, engines) = (self.layout, self.agent.engines);
        bit(word, layout.has_scratch).then_some(())?;
        let queue = self.entry.read_index.checked_sub(READ_INDEX)?;
        let ring = self.memory.integer(queue, SCRATCH_RING, 4)? as u32;
        let size = u64::from(bits(ring, layout.slot_size.0)) * layout.slot_size.1;
        let start = if layout.sets_scratch {
            registers.named("flat_scratch").or(registers.named("scratch_base"))?
        } else {
            let [slots, engine, slot] =
                [bits(ring, (11, 0)), bits(word, layout.engine), bits(word, layout.scratch_slot)]
                    .map(u64::from);
            let slot = xcc * slots + slots / engines * engine + slot;
            self.memory.integer(queue, SCRATCH_BASE, 8)?.checked_add(slot * size)?
        };
        Some(start..start.checked_add(size)?)
    }
}
