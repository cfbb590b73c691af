//! A launch, and the state in which it starts each wave.

use std::ops::Range;
use std::sync::Mutex;

use gcnkit_isa::Isa;
use gcnkit_object::descriptor::{self, Field, Targets};
use gcnkit_target::{Accumulators, Generation, Processor};

use crate::row::{Lanes, Row};
use crate::wave::{UNDEFINED, place};
use crate::{Memory, State, Wave};

/// The flat addresses that stand for LDS.
pub const LOCAL_APERTURE: Range<u64> = 1 << 48..(1 << 48) + (1 << 32);
/// The flat addresses that stand for each lane's own scratch.
pub const PRIVATE_APERTURE: Range<u64> = 2 << 48..(2 << 48) + (1 << 32);

const MOST_WORK_ITEMS: u64 = 1024;
/// The most scratch that any of the GPUs gives a lane.
const MOST_SCRATCH: u32 = 2 << 20;
/// A kernel that preloads arguments starts with this much code for firmware that doesn't.
const PRELOAD_FALLBACK: u64 = 256;

/// Why a run can't start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The processor is before gfx9, or gfx1250 or later.
    #[error("{0} can't be simulated (gfx9 to gfx1201 can)")]
    Processor(&'static str),
    /// There is no descriptor at this address.
    #[error("the kernel descriptor at {0:#x} is not in memory")]
    Descriptor(u64),
    /// A work-group is empty or too large.
    #[error("a work-group has 1 to {MOST_WORK_ITEMS} work-items, not {0}")]
    GroupSize(u64),
    /// The launch asks for more of something than the GPU has.
    #[error("the launch needs {needed} {what}, and the GPU has {most}")]
    TooMuch {
        /// What it is.
        what: &'static str,
        /// How much the launch needs.
        needed: u32,
        /// How much there is.
        most: u32,
    },
    /// The host has no room for a region of this size.
    #[error("there is no memory for {0} bytes")]
    OutOfMemory(u64),
    /// A region would overlap another, or an aperture.
    #[error("the addresses {0:#x?} are taken")]
    Overlap(Range<u64>),
}

/// A launch: what a dispatch packet and its queue tell the hardware.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// The GPU.
    pub processor: &'static Processor,
    /// The address of the kernel's descriptor.
    pub descriptor: u64,
    /// The address of its arguments.
    pub kernarg: u64,
    /// The grid, in work-items. Work-groups at its edge are clipped.
    pub grid: [u32; 3],
    /// A work-group, in work-items.
    pub group_size: [u32; 3],
    /// Bytes of LDS for each work-group, the dynamic part included.
    pub lds_size: u32,
    /// Bytes of scratch for each lane, a dynamic stack included.
    pub private_size: u32,
    /// The address of the dispatch packet. Only kernels that ask for it read it.
    pub packet: u64,
    /// The packet's number.
    pub packet_id: u64,
    /// The address of the queue, likewise.
    pub queue: u64,
    /// The address of the queue's scratch, which must not be mapped. Wave `n` of any work-group has
    /// the slot that is `n` times [`Self::scratch_slot_size`] past it.
    pub scratch: u64,
}

impl Dispatch {
    /// A launch of one work-item, with no arguments, LDS or scratch.
    pub fn new(processor: &'static Processor, descriptor: u64) -> Dispatch {
        Dispatch {
            processor,
            descriptor,
            kernarg: 0,
            grid: [1; 3],
            group_size: [1; 3],
            lds_size: 0,
            private_size: 0,
            packet: 0,
            packet_id: 0,
            queue: 0,
            scratch: 0x800_0000_0000,
        }
    }

    /// The bytes between the scratch of two waves of this size.
    pub fn scratch_slot_size(&self, wave_size: u32) -> u64 {
        (u64::from(self.private_size).next_multiple_of(4) * u64::from(wave_size))
            .next_multiple_of(1024)
    }

    /// The buffer descriptor through which code reaches scratch before gfx942 and gfx11.
    pub fn scratch_descriptor(&self, wave_size: u32) -> [u32; 4] {
        const SWIZZLES: u32 = 1 << 31;
        const ADDS_LANE: u32 = 1 << 23;
        let index_stride = (wave_size / 8).max(1).ilog2() << 21;
        let [low, high] = dwords(self.scratch);
        [low, high | SWIZZLES, u32::MAX, ADDS_LANE | index_stride]
    }
}

fn dwords(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// A dispatch, with what its descriptor adds.
pub(crate) struct Launch<'a> {
    pub dispatch: &'a Dispatch,
    pub memory: &'a Memory,
    pub isa: Isa,
    /// Is held for each access of 16 bytes that other work-groups must see whole.
    pub wide_access: Mutex<()>,
    pub lanes: Lanes,
    pub vgprs: usize,
    pub agprs: usize,
    /// Work-groups along each axis.
    groups: [u32; 3],
    entry: u64,
    /// The scalar registers that all waves start with.
    scalars: [u32; 256],
    system_sgprs: Vec<(u8, System)>,
    /// For how many axes the kernel wants work-item IDs.
    axes: usize,
    /// The work-item IDs of each wave of a work-group that isn't clipped.
    work_items: Vec<[Row; 3]>,
}

/// A value that differs between waves.
#[derive(Clone, Copy)]
enum System {
    Workgroup(usize),
    Info,
    ScratchOffset,
}

/// The SGPRs that follow the user SGPRs, in order, each if its field is set.
const SYSTEM_SGPRS: [(&str, System); 5] = [
    (".amdhsa_system_sgpr_workgroup_id_x", System::Workgroup(0)),
    (".amdhsa_system_sgpr_workgroup_id_y", System::Workgroup(1)),
    (".amdhsa_system_sgpr_workgroup_id_z", System::Workgroup(2)),
    (".amdhsa_system_sgpr_workgroup_info", System::Info),
    (".amdhsa_system_sgpr_private_segment_wavefront_offset", System::ScratchOffset),
];

/// The fields that start `MODE`, each with its lowest bit there.
const MODE_FIELDS: [(&str, u32); 7] = [
    (".amdhsa_float_round_mode_32", 0),
    (".amdhsa_float_round_mode_16_64", 2),
    (".amdhsa_float_denorm_mode_32", 4),
    (".amdhsa_float_denorm_mode_16_64", 6),
    (".amdhsa_dx10_clamp", 8),
    (".amdhsa_ieee_mode", 9),
    (".amdhsa_fp16_overflow", 23),
];

struct Descriptor {
    bytes: [u8; descriptor::SIZE],
    processor: &'static Processor,
}

impl Descriptor {
    /// The field of this directive, or 0 if the processor lacks it.
    fn get(&self, directive: &str) -> u32 {
        let field = Field::by_directive(directive.as_bytes(), self.processor);
        field.and_then(|field| field.bits).map_or(0, |bits| bits.read(&self.bytes))
    }

    fn entry_offset(&self) -> u64 {
        self.bytes[descriptor::ENTRY_OFFSET..].first_chunk().map_or(0, |&b| u64::from_le_bytes(b))
    }

    /// How many VGPRs and AGPRs a wave gets.
    fn vector_registers(&self, wave_size: u32) -> (u32, u32) {
        let file = self.processor.register_file(wave_size);
        let (unit, granule) = file.map_or((4, 4), |file| (file.descriptor_unit, file.granule));
        let all = ((self.get(".amdhsa_next_free_vgpr") + 1) * unit).next_multiple_of(granule);
        match self.processor.resources.accumulators {
            Accumulators::None => (all.min(256), 0),
            Accumulators::Separate => (all, all),
            Accumulators::Unified => {
                let vgprs = all.min((self.get(".amdhsa_accum_offset") + 1) * 4);
                (vgprs, (all - vgprs).min(256))
            }
        }
    }

    fn user_sgprs(&self, dispatch: &Dispatch, memory: &Memory, wave_size: u32) -> Vec<u32> {
        let values: [(&str, &[u32]); 7] = [
            (".amdhsa_user_sgpr_private_segment_buffer", &dispatch.scratch_descriptor(wave_size)),
            (".amdhsa_user_sgpr_dispatch_ptr", &dwords(dispatch.packet)),
            (".amdhsa_user_sgpr_queue_ptr", &dwords(dispatch.queue)),
            (".amdhsa_user_sgpr_kernarg_segment_ptr", &dwords(dispatch.kernarg)),
            (".amdhsa_user_sgpr_dispatch_id", &dwords(dispatch.packet_id)),
            (".amdhsa_user_sgpr_flat_scratch_init", &dwords(dispatch.scratch)),
            (".amdhsa_user_sgpr_private_segment_size", &[dispatch.private_size]),
        ];
        let enabled = values.into_iter().filter(|row| self.get(row.0) != 0).flat_map(|row| row.1);
        let first = self.get(".amdhsa_user_sgpr_kernarg_preload_offset");
        let preloaded = (0..self.get(".amdhsa_user_sgpr_kernarg_preload_length")).map(|index| {
            let address = dispatch.kernarg.wrapping_add(4 * u64::from(first + index));
            memory.region(address, 4).map_or(UNDEFINED, |region| region.load(address, 4) as u32)
        });
        enabled.copied().chain(preloaded).collect()
    }
}

/// Refuses what the hardware or the runtime would.
fn check(dispatch: &Dispatch) -> Result<(), Error> {
    use gcnkit_target::Design::*;
    let processor = dispatch.processor;
    match processor.design {
        Gfx900 | Gfx908 | Gfx90a | Gfx942 | Gfx950 | Gfx101 | Gfx103 | Gfx110 | Gfx115 | Gfx120 => {
        }
        Gfx6 | Gfx7 | Gfx8 | Gfx125 => return Err(Error::Processor(processor.name)),
    }
    let items = dispatch.group_size.iter().fold(1u64, |all, &size| all.saturating_mul(size.into()));
    if !(1..=MOST_WORK_ITEMS).contains(&items) {
        return Err(Error::GroupSize(items));
    }
    let resources = processor.resources;
    let lds = resources.lds_pool / if resources.has_wgp_mode { 2 } else { 1 };
    let limits = [
        ("bytes of LDS", dispatch.lds_size, lds),
        ("bytes of scratch for a lane", dispatch.private_size, MOST_SCRATCH),
    ];
    let exceeded = limits.into_iter().find(|&(_, needed, most)| needed > most);
    exceeded.map_or(Ok(()), |(what, needed, most)| Err(Error::TooMuch { what, needed, most }))
}

impl<'a> Launch<'a> {
    pub fn new(memory: &'a Memory, dispatch: &'a Dispatch) -> Result<Self, Error> {
        check(dispatch)?;
        let processor = dispatch.processor;
        let mut descriptor = Descriptor { bytes: [0; descriptor::SIZE], processor };
        if !memory.read(dispatch.descriptor, &mut descriptor.bytes) {
            return Err(Error::Descriptor(dispatch.descriptor));
        }
        let wave_size = if descriptor.get(".amdhsa_wavefront_size32") == 1 { 32 } else { 64 };
        let isa = Isa::new(processor.name).map_err(|_| Error::Processor(processor.name))?;
        let (vgprs, agprs) = descriptor.vector_registers(wave_size);

        let mut scalars = [UNDEFINED; 256];
        let user_sgprs = descriptor.user_sgprs(dispatch, memory, wave_size);
        scalars.iter_mut().take(32).zip(user_sgprs).for_each(|(sgpr, value)| *sgpr = value);
        scalars[usize::from(place::SCC)..].fill(0);
        scalars[usize::from(place::MODE)] =
            MODE_FIELDS.iter().fold(0, |mode, &(field, bit)| mode | descriptor.get(field) << bit);
        let enabled = SYSTEM_SGPRS.iter().filter(|row| descriptor.get(row.0) != 0).map(|row| row.1);
        let preloads = descriptor.get(".amdhsa_user_sgpr_kernarg_preload_length") != 0;
        let entry = dispatch.descriptor.wrapping_add(descriptor.entry_offset());

        let mut launch = Launch {
            dispatch,
            memory,
            // Whatever the compiler called them, the hardware of gfx11 and later has half registers.
            isa: isa.with_wave_size(wave_size).with_true16(processor.version.major >= 11),
            wide_access: Mutex::default(),
            lanes: Lanes::new(wave_size),
            vgprs: vgprs as usize,
            agprs: agprs as usize,
            groups: [0, 1, 2].map(|axis| dispatch.grid[axis].div_ceil(dispatch.group_size[axis])),
            entry: entry.wrapping_add(if preloads { PRELOAD_FALLBACK } else { 0 }),
            scalars,
            system_sgprs: (descriptor.get(".amdhsa_user_sgpr_count") as u8..)
                .zip(enabled)
                .collect(),
            axes: descriptor.get(".amdhsa_system_vgpr_workitem_id").min(2) as usize + 1,
            work_items: Vec::new(),
        };
        let waves = 0..launch.waves_in(dispatch.group_size);
        launch.work_items = waves.map(|wave| launch.ids(dispatch.group_size, wave)).collect();
        Ok(launch)
    }

    pub fn generation(&self) -> Generation {
        self.dispatch.processor.generation()
    }

    pub fn group_count(&self) -> u64 {
        self.groups.iter().fold(1, |all: u64, &count| all.saturating_mul(count.into()))
    }

    /// The place in the grid of the work-group that is launched `index`th, and its clipped size.
    pub fn group(&self, index: u64) -> ([u32; 3], [u32; 3]) {
        let [x, y, _] = self.groups.map(u64::from);
        let id = [index % x, index / x % y, index / x / y].map(|id| id as u32);
        let Dispatch { grid, group_size, .. } = self.dispatch;
        (id, [0, 1, 2].map(|axis| group_size[axis].min(grid[axis] - id[axis] * group_size[axis])))
    }

    pub fn waves_in(&self, size: [u32; 3]) -> u32 {
        size.iter().product::<u32>().div_ceil(self.lanes.count() as u32)
    }

    fn packs_ids(&self) -> bool {
        let processor = self.dispatch.processor;
        processor.resources.accumulators == Accumulators::Unified || processor.version.major >= 11
    }

    /// The first VGPRs of a wave in a work-group of this size.
    fn ids(&self, [x, y, _]: [u32; 3], wave: u32) -> [Row; 3] {
        let mut rows = [Row::ZERO, Row::splat(UNDEFINED), Row::splat(UNDEFINED)];
        for (lane, flat) in (0..self.lanes.count()).zip(wave * self.lanes.count() as u32..) {
            let ids = [flat % x, flat / x % y, flat / x / y];
            for (axis, id) in ids.into_iter().enumerate().take(self.axes) {
                match self.packs_ids() {
                    true => rows[0][lane] |= id << (10 * axis),
                    false => rows[axis][lane] = id,
                }
            }
        }
        rows
    }

    /// Makes `wave` the one with this number in a work-group of this place and size.
    pub fn start(&self, wave: &mut Wave, (id, size): ([u32; 3], [u32; 3]), number: u32) {
        let lanes = self.lanes.count() as u32;
        let scratch_offset = u64::from(number) * self.dispatch.scratch_slot_size(lanes);
        (wave.pc, wave.state, wave.was_interrupted) = (self.entry, State::Ready, false);
        (wave.workgroup, wave.wave_in_group, wave.signals, wave.waits) = (id, number, 0, 0);
        wave.scratch_address = self.dispatch.scratch.wrapping_add(scratch_offset);
        wave.scratch.clear();
        wave.calls.clear();

        wave.vgpr_count = self.vgprs;
        wave.vectors.clear();
        match size == self.dispatch.group_size {
            true => wave.vectors.extend(&self.work_items[number as usize]),
            false => wave.vectors.extend(&self.ids(size, number)),
        }
        wave.vectors.resize(self.vgprs + self.agprs, Row::splat(UNDEFINED));

        wave.sgpr_count = if self.generation() == Generation::Gfx9 { 102 } else { 106 };
        wave.scalars = self.scalars;
        let items = (size.iter().product::<u32>() - number * lanes).min(lanes);
        wave.set_pair(place::EXEC, u64::MAX >> (64 - items));
        for &(sgpr, system) in &self.system_sgprs {
            let value = match system {
                System::Workgroup(axis) => id[axis],
                System::Info => u32::from(number == 0) << 31 | self.waves_in(size),
                System::ScratchOffset => scratch_offset as u32,
            };
            wave.set_scalar(sgpr, value);
        }
        if Targets::ArchitectedScratch.include(self.dispatch.processor) {
            wave.set_pair(place::FLAT_SCRATCH, wave.scratch_address);
        }
        if self.generation() == Generation::Gfx12 {
            const HAS_Y_AND_Z: u32 = 1 << 30;
            wave.set_scalar(place::TTMP + 7, id[1] & 0xffff | id[2] << 16);
            wave.set_scalar(place::TTMP + 8, HAS_Y_AND_Z | number << 25);
            wave.set_scalar(place::TTMP + 9, id[0]);
        }
    }
}
