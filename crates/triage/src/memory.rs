//! The address space of a process, as far as its cores hold it.

use std::ops::Range;

use gcnkit_container::{Bytes, little_endian};

/// Memory by address. Nothing is read until it is asked for.
#[derive(Default)]
pub struct Memory {
    /// Sorted and disjoint, as is `mapped`.
    held: Vec<(u64, Bytes)>,
    mapped: Vec<Range<u64>>,
}

/// The little-endian integer of `size` bytes at `offset`.
pub(crate) fn integer(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    bytes.get(offset..)?.get(..size).map(little_endian)
}

/// `size` zeros, but for little-endian integers, each given by its offset, its size and its value.
pub fn fields(size: usize, all: impl IntoIterator<Item = (usize, usize, u64)>) -> Vec<u8> {
    let mut bytes = vec![0; size];
    for (offset, size, value) in all {
        bytes
            .iter_mut()
            .skip(offset)
            .take(size)
            .zip(value.to_le_bytes())
            .for_each(|(to, byte)| *to = byte);
    }
    bytes
}

/// Bits `high` down to `low` of `word`.
pub(crate) fn bits(word: u32, (high, low): (u32, u32)) -> u32 {
    word >> low & u32::MAX >> (31 - high + low)
}

/// Whether bit `index` of `word` is set.
pub(crate) fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 == 1
}

impl Memory {
    /// Takes mappings, each with as many of its first bytes as were saved. They may overlap.
    pub fn new(mut mappings: Vec<(Range<u64>, Bytes)>) -> Self {
        mappings.sort_by_key(|(range, _)| range.start);
        let (mut memory, mut held_end) = (Self::default(), 0u64);
        for (range, bytes) in mappings {
            let size = (bytes.len() as u64).min(range.end.saturating_sub(range.start));
            let known = held_end.saturating_sub(range.start);
            if let Some(rest) = bytes.slice(known, size.saturating_sub(known))
                && !rest.is_empty()
            {
                memory.held.push((range.start + known, rest));
                held_end = range.start + size;
            }
            match memory.mapped.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => memory.mapped.push(range),
            }
        }
        memory
    }

    /// Whether the process had `address` mapped; `None` if no mapping at all is known.
    pub fn is_mapped(&self, address: u64) -> Option<bool> {
        let index = self.mapped.partition_point(|range| range.end <= address);
        (!self.mapped.is_empty())
            .then(|| self.mapped.get(index).is_some_and(|range| range.contains(&address)))
    }

    /// The saved bytes of the mapping that starts last at or before `address`, with that start.
    pub(crate) fn held_before(&self, address: u64) -> Option<&(u64, Bytes)> {
        self.held[..self.held.partition_point(|(start, _)| *start <= address)].last()
    }

    /// Up to `size` bytes at `address`, from one mapping.
    pub(crate) fn some(&self, address: u64, size: u64) -> Option<Bytes> {
        let (start, bytes) = self.held_before(address)?;
        let rest = (bytes.len() as u64).checked_sub(address - start).filter(|&rest| rest > 0)?;
        bytes.slice(address - start, size.min(rest))
    }

    /// `size` bytes at `address`, if all were saved.
    pub fn get(&self, address: u64, size: u64) -> Option<Bytes> {
        let first = self.some(address, size)?;
        if first.len() as u64 == size {
            return Some(first);
        }
        let mut parts = vec![first];
        let mut done = parts[0].len() as u64;
        while done < size {
            let part = self.some(address.checked_add(done)?, size - done)?;
            done += part.len() as u64;
            parts.push(part);
        }
        Some(parts.iter().map(|part| &part[..]).collect::<Vec<_>>().concat().into())
    }

    /// The integer of `size` bytes that is `offset` bytes past `address`.
    pub(crate) fn integer(&self, address: u64, offset: u64, size: usize) -> Option<u64> {
        integer(&self.get(address.checked_add(offset)?, size as u64)?, 0, size)
    }
}
