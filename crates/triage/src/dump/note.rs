//! `NT_AMDGPU_CORE_STATE`: the runtime, the GPUs and their queues.

use gcnkit_debuginfo::wave::Apertures;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::memory::{bit, integer};
use crate::report::Diagnosis;

pub const HEADER_SIZE: usize = 40;
/// The least sizes of the entries, which may grow.
pub const RUNTIME_SIZE: usize = 16;
pub const AGENT_SIZE: usize = 120;
pub const QUEUE_SIZE: usize = 64;
pub const AQL_QUEUE: u64 = 2;

/// What the simulator knows and the hardware has no place for. Our own note holds it as JSON.
#[derive(Serialize, Deserialize)]
pub struct Remarks {
    /// The file that the code came from.
    pub file: String,
    /// What stopped the first wave.
    pub diagnosis: Diagnosis,
}

pub struct Note {
    pub r_debug: u64,
    pub agents: Vec<Agent>,
    /// Only the queues that run kernels.
    pub queues: Vec<QueueEntry>,
}

pub struct Agent {
    pub id: u64,
    /// Major, minor and stepping, as two decimal digits each.
    pub version: u64,
    pub apertures: Apertures,
    /// Shader engines in each XCC.
    pub engines: u64,
    pub xccs: u64,
    /// Whether each wave was told its work-group and packet at launch.
    pub has_identity: bool,
}

pub struct QueueEntry {
    pub id: u32,
    pub agent: u64,
    pub ring: u64,
    pub ring_size: u64,
    pub write_index: u64,
    pub read_index: u64,
    pub save_area: u64,
    pub save_area_size: u64,
}

/// A field of an entry whose size has been checked.
fn field(entry: &[u8], offset: usize, size: usize) -> u64 {
    integer(entry, offset, size).unwrap_or(0)
}

impl Note {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        if field(bytes, 0, 8) != 1 {
            return Err(Problem::BadNote("has a version other than 1, the only one known"));
        }
        let [agents, agent_size, queues, queue_size] =
            [24, 28, 32, 36].map(|offset| field(bytes, offset, 4) as usize);
        let split = || {
            let rest = bytes.get(HEADER_SIZE..)?;
            let (runtime, rest) = rest.split_at_checked(field(bytes, 16, 8) as usize)?;
            let (agent_list, queue_list) =
                rest.split_at_checked(agents.checked_mul(agent_size)?)?;
            let fits = runtime.len() >= RUNTIME_SIZE
                && (agent_size >= AGENT_SIZE || agents == 0)
                && (queue_size >= QUEUE_SIZE || queues == 0)
                && queue_list.len() == queues.checked_mul(queue_size)?;
            fits.then_some((runtime, agent_list, queue_list))
        };
        let (runtime, agents, queues) =
            split().ok_or(Problem::BadNote("has parts whose sizes don't add up"))?;
        let is_set_up = field(runtime, 12, 4) == 1;
        let agents = agents.chunks(agent_size.max(1)).map(|entry| Agent::parse(entry, is_set_up));
        let queues = queues.chunks(queue_size.max(1));
        Ok(Self {
            r_debug: field(runtime, 0, 8),
            agents: agents.collect(),
            queues: queues
                .filter(|entry| field(entry, 52, 4) == AQL_QUEUE)
                .map(QueueEntry::parse)
                .collect(),
        })
    }
}

impl Agent {
    fn parse(entry: &[u8], is_set_up: bool) -> Self {
        let window = |at| field(entry, at, 8)..field(entry, at + 8, 8).saturating_add(1);
        Self {
            id: field(entry, 56, 4),
            version: field(entry, 88, 4),
            apertures: Apertures { local: window(8), private: window(24) },
            engines: (field(entry, 100, 4) / field(entry, 104, 4).max(1)).max(1),
            xccs: field(entry, 108, 4).max(1),
            has_identity: is_set_up || bit(field(entry, 116, 4) as u32, 10),
        }
    }
}

impl QueueEntry {
    fn parse(entry: &[u8]) -> Self {
        Self {
            id: field(entry, 40, 4) as u32,
            agent: field(entry, 44, 4),
            ring: field(entry, 8, 8),
            ring_size: field(entry, 48, 4),
            write_index: field(entry, 16, 8),
            read_index: field(entry, 24, 8),
            save_area: field(entry, 32, 8),
            save_area_size: field(entry, 56, 4),
        }
    }
}
