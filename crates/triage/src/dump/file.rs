//! The segments and notes of a core. ELF libraries refuse a file that was cut short, and the
//! runtime's odd alignments, so the few fields are read here.

use std::ops::Range;

use gcnkit_container::Bytes;

use crate::Problem;
use crate::memory::integer;

const ET_CORE: u64 = 4;
const PT_LOAD: u64 = 1;
const PT_NOTE: u64 = 4;
const PN_XNUM: u64 = 0xffff;
const HEADER_SIZE: usize = 56;
const NT_AMDGPU_CORE_STATE: u64 = 33;

#[derive(Default)]
pub struct Core {
    pub mappings: Vec<(Range<u64>, Bytes)>,
    /// The contents of the AMDGPU note.
    pub gpu_state: Option<Bytes>,
    pub has_lost_notes: bool,
    lost_segments: u64,
}

impl Core {
    pub fn parse(bytes: &Bytes) -> Result<Self, Problem> {
        let field = |offset, size| integer(bytes, offset, size).ok_or(Problem::CutShort);
        if field(4, 2)? != 0x0102 || field(16, 2)? != ET_CORE {
            return Err(Problem::NotCore);
        }
        let count = match field(56, 2)? {
            PN_XNUM => field((field(40, 8)? as usize).saturating_add(44), 4).unwrap_or(PN_XNUM),
            count => count,
        };
        let table = bytes.get(field(32, 8)? as usize..).unwrap_or_default();
        let mut core = Self::default();
        core.lost_segments = count.saturating_sub((table.len() / HEADER_SIZE) as u64);
        core.has_lost_notes = core.lost_segments > 0;
        for header in table.chunks_exact(HEADER_SIZE).take(count as usize) {
            let [kind, offset, address, stored, size] = [(0, 4), (8, 8), (16, 8), (32, 8), (40, 8)]
                .map(|(offset, size)| integer(header, offset, size).unwrap_or(0));
            let held = stored.min((bytes.len() as u64).saturating_sub(offset));
            let contents = bytes.slice(offset, held).unwrap_or_else(|| Vec::new().into());
            // Older runtimes leave the headers of what didn't fit as zeros.
            core.lost_segments += u64::from(held < stored || kind == 0);
            if kind == PT_LOAD {
                core.mappings.push((address..address.saturating_add(size), contents));
            } else if kind == PT_NOTE {
                core.has_lost_notes |= held < stored;
                core.gpu_state = core.gpu_state.take().or_else(|| gpu_state(&contents));
            }
        }
        Ok(core)
    }

    pub fn missing(&self, bytes: &Bytes) -> Option<String> {
        let (size, count) = (bytes.len(), self.lost_segments);
        (count > 0)
            .then(|| format!("cut short at {size} bytes; segments lost in whole or part: {count}"))
    }
}

fn gpu_state(notes: &Bytes) -> Option<Bytes> {
    let mut start = 0;
    loop {
        let [name_size, size, kind] =
            [0, 4, 8].map(|offset| integer(notes, start as usize + offset, 4));
        let contents = start + 12 + name_size?.next_multiple_of(4);
        if kind? == NT_AMDGPU_CORE_STATE && *notes.slice(start + 12, name_size?)? == *b"AMDGPU\0" {
            return notes.slice(contents, size?);
        }
        start = contents + size?.next_multiple_of(4);
    }
}
