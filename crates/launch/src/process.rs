//! The memory that a kernel runs in, with a name for everything in it.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use gcnkit_container::Bytes;
use gcnkit_sim::{Access, Error, Memory};

use crate::array::{Array, is_numpy};

/// The addresses that stand for one thing that is absent.
const ABSENT_SIZE: u64 = 1 << 16;
const ABSENT: u64 = 0x900_0000_0000;
const COPIED_AT_ONCE: u64 = 256 << 10;

#[derive(Default)]
pub struct Process {
    pub memory: Memory,
    /// What each region is.
    pub names: Vec<(Range<u64>, String)>,
    absent: Vec<String>,
    pub outputs: Vec<(PathBuf, u64, Array)>,
}

/// A buffer that is meant for a file.
pub struct Output<'a> {
    /// The file.
    pub path: &'a Path,
    /// The shape of the buffer.
    pub array: &'a Array,
    address: u64,
    memory: &'a Memory,
}

impl Process {
    /// Maps `range`, and puts `contents` at its start.
    pub fn map(
        &mut self,
        name: String,
        range: Range<u64>,
        access: Access,
        contents: &[u8],
    ) -> Result<(), Error> {
        self.memory.map(range.start, range.end - range.start, access)?;
        if !self.memory.write(range.start, contents) {
            return Err(Error::Overlap(range));
        }
        self.names.push((range, name));
        Ok(())
    }

    /// The same far from all else. Returns the address.
    pub fn allocate(
        &mut self,
        name: String,
        size: u64,
        access: Access,
        contents: &[u8],
    ) -> Result<u64, Error> {
        let start = self.memory.reserve(size)?;
        self.map(name, start..start + size, access, contents).map(|()| start)
    }

    /// An address for something that isn't there, so that only a kernel that uses it is stopped.
    pub fn stand_in(&mut self, what: String) -> u64 {
        self.absent.push(what);
        ABSENT + ABSENT_SIZE * (self.absent.len() as u64 - 1)
    }

    /// What `address` stands in for.
    pub fn absent_at(&self, address: u64) -> Option<&String> {
        self.absent.get(usize::try_from(address.checked_sub(ABSENT)? / ABSENT_SIZE).ok()?)
    }

    pub fn outputs(&self) -> impl Iterator<Item = Output<'_>> {
        let memory = &self.memory;
        self.outputs.iter().map(move |(path, address, array)| Output {
            path,
            array,
            address: *address,
            memory,
        })
    }

    /// A copy of each region. As in the original, pages of zeros take no memory.
    pub fn mappings(&self) -> Vec<(Range<u64>, Bytes)> {
        let copy = |range: Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            let Ok(()) =
                each_block::<std::convert::Infallible>(&self.memory, range.clone(), |at, block| {
                    if block.iter().fold(0, |any, byte| any | byte) != 0 {
                        bytes[at..][..block.len()].copy_from_slice(block);
                    }
                    Ok(())
                });
            (range, bytes.into())
        };
        self.memory.regions().iter().map(|region| copy(region.range())).collect()
    }
}

/// Shows `visit` the parts of a region, each with its offset.
fn each_block<E>(
    memory: &Memory,
    range: Range<u64>,
    mut visit: impl FnMut(usize, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut block = Vec::new();
    for start in range.clone().step_by(COPIED_AT_ONCE as usize) {
        block.resize(COPIED_AT_ONCE.min(range.end - start) as usize, 0);
        if memory.read(start, &mut block) {
            visit((start - range.start) as usize, &block)?;
        }
    }
    Ok(())
}

impl Output<'_> {
    /// Writes what the buffer holds now: as a NumPy array if the path ends in `.npy`, else raw.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        if is_numpy(self.path) {
            let mut header = Vec::new();
            self.array.write_header(&mut header)?;
            out.write_all(&header)?;
        }
        each_block(self.memory, self.address..self.address + self.array.size(), |_, block| {
            out.write_all(block)
        })
    }
}
