//! The segments and notes of a core. ELF libraries refuse a file that was cut short, and the
//! runtime's odd alignments, so the few fields are read here.

use std::io::{self, Write};
use std::ops::Range;

use gcnkit_container::Bytes;

use crate::Problem;
use crate::memory::{fields, integer};

const ET_CORE: u64 = 4;
const PT_LOAD: u64 = 1;
const PT_NOTE: u64 = 4;
const PN_XNUM: u64 = 0xffff;
const HEADER_SIZE: usize = 56;
const FILE_HEADER_SIZE: usize = 64;
const EM_X86_64: u64 = 62;
const EM_AMDGPU: u64 = 224;
const PF_R_W: u64 = 6;

/// The name and the type of a note.
type NoteKind = (&'static [u8], u64);

pub const NT_AMDGPU_CORE_STATE: NoteKind = (b"AMDGPU\0", 33);
pub const NT_GCNKIT_REMARKS: NoteKind = (b"GCNKIT\0", 0x67636e);

#[derive(Default)]
pub struct Core {
    pub mappings: Vec<(Range<u64>, Bytes)>,
    /// The contents of the AMDGPU note.
    pub gpu_state: Option<Bytes>,
    /// The contents of the simulator's note.
    pub remarks: Option<Bytes>,
    pub lacks_host: bool,
    pub has_lost_notes: bool,
    /// What was lost with the end of the file.
    pub missing: Option<String>,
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
        let mut lost = count.saturating_sub((table.len() / HEADER_SIZE) as u64);
        let lacks_host = field(18, 2)? == EM_AMDGPU;
        let mut core = Self { lacks_host, has_lost_notes: lost > 0, ..Self::default() };
        for header in table.chunks_exact(HEADER_SIZE).take(count as usize) {
            let [kind, offset, address, stored, size] = [(0, 4), (8, 8), (16, 8), (32, 8), (40, 8)]
                .map(|(offset, size)| integer(header, offset, size).unwrap_or(0));
            let held = stored.min((bytes.len() as u64).saturating_sub(offset));
            let contents = bytes.slice(offset, held).unwrap_or_else(|| Vec::new().into());
            // Older runtimes leave the headers of what didn't fit as zeros.
            if held < stored || kind == 0 {
                lost += 1;
            }
            if kind == PT_LOAD {
                core.mappings.push((address..address.saturating_add(size), contents));
            } else if kind == PT_NOTE {
                core.has_lost_notes |= held < stored;
                core.gpu_state =
                    core.gpu_state.take().or_else(|| note(&contents, NT_AMDGPU_CORE_STATE));
                core.remarks = core.remarks.take().or_else(|| note(&contents, NT_GCNKIT_REMARKS));
            }
        }
        let size = bytes.len();
        core.missing = (lost > 0)
            .then(|| format!("cut short at {size} bytes; segments lost in whole or part: {lost}"));
        Ok(core)
    }
}

/// Writes a core as one that was merged from the host's and the GPU's.
pub fn write(
    out: &mut dyn Write,
    notes: &[(NoteKind, &Bytes)],
    mappings: &[(Range<u64>, Bytes)],
) -> io::Result<()> {
    let mut all_notes = Vec::new();
    for &((name, kind), contents) in notes {
        let header =
            fields(12, [(0, 4, name.len() as u64), (4, 4, contents.len() as u64), (8, 4, kind)]);
        for part in [&header, name, contents] {
            all_notes.extend(part);
            all_notes.resize(all_notes.len().next_multiple_of(4), 0);
        }
    }
    let loads = mappings.iter().map(|(range, bytes)| (PT_LOAD, range.clone(), &bytes[..], 1));
    let segments: Vec<_> = [(PT_NOTE, 0..0, &all_notes[..], 4)].into_iter().chain(loads).collect();
    let header = [
        (0, 8, u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0")),
        (16, 2, ET_CORE),
        (18, 2, EM_X86_64),
        (20, 4, 1),
        (32, 8, FILE_HEADER_SIZE as u64),
        (52, 2, FILE_HEADER_SIZE as u64),
        (54, 2, HEADER_SIZE as u64),
        (56, 2, segments.len() as u64),
    ];
    let mut headers = fields(FILE_HEADER_SIZE, header);
    let mut offset = (FILE_HEADER_SIZE + HEADER_SIZE * segments.len()) as u64;
    for (kind, range, bytes, align) in &segments {
        let (held, size) = (bytes.len() as u64, range.end - range.start);
        let places = [(8, offset), (16, range.start), (32, held), (40, size), (48, *align)];
        let places = places.map(|(at, value)| (at, 8, value));
        headers
            .extend(fields(HEADER_SIZE, [(0, 4, *kind), (4, 4, PF_R_W)].into_iter().chain(places)));
        offset += held;
    }
    out.write_all(&headers)?;
    segments.iter().try_for_each(|segment| out.write_all(segment.2))
}

fn note(notes: &Bytes, (name, wanted): NoteKind) -> Option<Bytes> {
    let mut start = 0;
    loop {
        let [name_size, size, kind] =
            [0, 4, 8].map(|offset| integer(notes, start as usize + offset, 4));
        let contents = start + 12 + name_size?.next_multiple_of(4);
        if kind? == wanted && *notes.slice(start + 12, name_size?)? == *name {
            return notes.slice(contents, size?);
        }
        start = contents + size?.next_multiple_of(4);
    }
}
