//! Makes the core of a simulated work-group, as the runtime and a debugger would between them.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use gcnkit_container::Bytes;
use gcnkit_debuginfo::wave::Apertures;
use gcnkit_target::Processor;

use super::file::{self, Core, NT_AMDGPU_CORE_STATE, NT_GCNKIT_REMARKS};
use super::layout::Layout;
use super::note::{AGENT_SIZE, AQL_QUEUE, HEADER_SIZE, QUEUE_SIZE, RUNTIME_SIZE, Remarks};
use super::queue::{PACKET_SIZE, READ_INDEX, SCRATCH_BASE, SCRATCH_RING};
use super::record::{self, Exception, SavedWave};
use crate::memory::fields;
use crate::report::Diagnosis;
use crate::{Crash, Error};

/// Where the host's side of the process is put: the runtime's lists, the save area and the file.
const RUNTIME: u64 = 0x100_0000_0000;
const LINK_MAP: u64 = RUNTIME + 0x40;
const URI: u64 = RUNTIME + 0x80;
const QUEUE: u64 = RUNTIME + 0x100;
const RUNTIME_END: u64 = RUNTIME + 0x200;
const SAVE_AREA: u64 = 0x200_0000_0000;
const CODE_FILE: u64 = 0x300_0000_0000;

const TRAP_HANDLER_VERSION: u64 = 10;
const WRITE_INDEX: u64 = 0x38;
const GPU_ID: u64 = 1;
/// The most waves that a work-group has, and so the slots of scratch.
const WAVES: u64 = 32;
/// The driver supports debugging, and so does the firmware.
const CAPABILITIES: u64 = 1 << 15 | 1 << 29;

/// A work-group that has stopped, and the process around it.
pub struct Capture {
    /// The GPU.
    pub processor: &'static Processor,
    /// The code object.
    pub code: Bytes,
    /// The file that it came from, beside which split debug information is looked for.
    pub path: PathBuf,
    /// What was added to its addresses.
    pub bias: u64,
    /// Global memory and scratch, each mapping with as many of its first bytes as are worth saving.
    pub mappings: Vec<(Range<u64>, Bytes)>,
    /// Where LDS and scratch appear among flat addresses.
    pub apertures: Apertures,
    /// The address of the dispatch packet, which is in `mappings`.
    pub packet: u64,
    /// The scratch of wave 0. That of each other wave follows, and is as large.
    pub scratch: Range<u64>,
    /// The index of the work-group.
    pub workgroup: [u32; 3],
    /// Its LDS.
    pub lds: Vec<u8>,
    /// The lanes of each wave.
    pub lanes: u32,
    /// The waves that haven't ended. The first is the one that stopped.
    pub waves: Vec<SavedWave>,
    /// What the hardware would have raised in it.
    pub exception: Option<Exception>,
    /// What the simulator found.
    pub diagnosis: Diagnosis,
}

/// A core file that hasn't been written.
pub struct CoreFile {
    gpu_state: Bytes,
    remarks: Bytes,
    mappings: Vec<(Range<u64>, Bytes)>,
}

/// The most bytes of scratch that a queue can give each lane of a wave of this size.
pub fn most_scratch(processor: &Processor, lanes: u32) -> Option<u32> {
    let ((high, low), unit) = Layout::of(processor)?.slot_size;
    Some((((2 << (high - low)) - 1) * unit / 1024 * 1024 / u64::from(lanes) / 4 * 4) as u32)
}

impl Capture {
    /// Lays it out. `None` if it isn't known how this processor saves its waves.
    pub fn into_core(self) -> Option<CoreFile> {
        let layout = Layout::of(self.processor)?;
        let area = record::save_area(layout, &self);
        let gpu_state = self.gpu_state(area.len() as u64).into();
        let host = [
            (RUNTIME, self.runtime(layout).into()),
            (SAVE_AREA, area.into()),
            (CODE_FILE, self.code),
        ];
        let host =
            host.map(|(start, bytes): (u64, Bytes)| (start..start + bytes.len() as u64, bytes));
        let remarks =
            Remarks { file: self.path.to_string_lossy().into(), diagnosis: self.diagnosis };
        let mut mappings: Vec<_> = host.into_iter().chain(self.mappings).collect();
        mappings.sort_by_key(|(range, _)| range.start);
        Some(CoreFile { gpu_state, remarks: serde_json::to_vec(&remarks).ok()?.into(), mappings })
    }

    /// `r_debug`, its one `link_map` and the queue.
    fn runtime(&self, layout: &Layout) -> Vec<u8> {
        let ((_, low), unit) = layout.slot_size;
        let slot_size = self.scratch.end - self.scratch.start;
        let all = [
            (RUNTIME, 4, TRAP_HANDLER_VERSION),
            (RUNTIME + 8, 8, LINK_MAP),
            (LINK_MAP, 8, self.bias),
            (LINK_MAP + 8, 8, URI),
            (QUEUE + WRITE_INDEX, 8, 1),
            (QUEUE + 0x40, 4, self.apertures.local.start >> 32),
            (QUEUE + 0x44, 4, self.apertures.private.start >> 32),
            (QUEUE + SCRATCH_RING, 4, (slot_size / unit) << low | WAVES),
            (QUEUE + SCRATCH_BASE, 8, self.scratch.start),
            (QUEUE + SCRATCH_BASE + 8, 8, slot_size * WAVES),
        ];
        let all = all.map(|(address, size, value)| ((address - RUNTIME) as usize, size, value));
        let mut bytes = fields((RUNTIME_END - RUNTIME) as usize, all);
        let uri = format!("memory://1#offset={CODE_FILE:#x}&size={}", self.code.len());
        bytes[(URI - RUNTIME) as usize..][..uri.len()].copy_from_slice(uri.as_bytes());
        bytes
    }

    /// The note, with a GPU of one shader engine and a queue of one packet.
    fn gpu_state(&self, area_size: u64) -> Vec<u8> {
        let [runtime_size, agent_size, queue_size] =
            [RUNTIME_SIZE, AGENT_SIZE, QUEUE_SIZE].map(|size| size as u64);
        let header = [
            (0, 8, 1),
            (8, 4, 1),
            (12, 4, 13),
            (16, 8, runtime_size),
            (24, 4, 1),
            (28, 4, agent_size),
            (32, 4, 1),
            (36, 4, queue_size),
        ];
        let (Apertures { local, private }, version) = (&self.apertures, self.processor.version);
        let version = [version.major, version.minor, version.stepping];
        let agent = [
            (8, 8, local.start),
            (16, 8, local.end - 1),
            (24, 8, private.start),
            (32, 8, private.end - 1),
            (48, 8, (1 << 47) - 1),
            (56, 4, GPU_ID),
            (64, 4, 0x1002),
            (88, 4, version.into_iter().fold(0, |sum, part| sum * 100 + u64::from(part))),
            (92, 4, 4),
            (96, 4, self.processor.resources.max_waves.into()),
            (100, 4, 1),
            (104, 4, 1),
            (108, 4, 1),
            (112, 4, CAPABILITIES),
        ];
        let queue = [
            (8, 8, self.packet),
            (16, 8, QUEUE + WRITE_INDEX),
            (24, 8, QUEUE + READ_INDEX),
            (32, 8, SAVE_AREA),
            (44, 4, GPU_ID),
            (48, 4, PACKET_SIZE),
            (52, 4, AQL_QUEUE),
            (56, 4, area_size),
        ];
        let runtime = fields(RUNTIME_SIZE, [(0, 8, RUNTIME), (8, 4, 1), (12, 4, 1)]);
        [fields(HEADER_SIZE, header), runtime, fields(AGENT_SIZE, agent), fields(QUEUE_SIZE, queue)]
            .concat()
    }
}

impl CoreFile {
    /// What [`Crash::read`] finds in the file.
    pub fn crash(&self) -> Result<Crash, Error> {
        let core = Core {
            mappings: self.mappings.clone(),
            gpu_state: Some(self.gpu_state.clone()),
            remarks: Some(self.remarks.clone()),
            ..Core::default()
        };
        let mut crash = Crash::default();
        super::read(vec![("the simulator's core".into(), core)], &mut crash).map(|()| crash)
    }

    /// Writes the file.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let notes = [(NT_AMDGPU_CORE_STATE, &self.gpu_state), (NT_GCNKIT_REMARKS, &self.remarks)];
        file::write(out, &notes, &self.mappings)
    }
}
