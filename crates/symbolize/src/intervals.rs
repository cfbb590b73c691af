//! A map from addresses to the range that covers them.

use std::collections::BinaryHeap;

use gcnkit_debuginfo::{Address, AddressRange};

/// A section and an address in it, as one number that sorts by both.
type Key = u128;

pub(crate) fn key(section: Option<u32>, address: u64) -> Key {
    Key::from(section.unwrap_or(0)) << 64 | Key::from(address)
}

const NOTHING: u32 = u32::MAX;

/// Ranges, flattened into runs that don't overlap.
#[derive(Debug, Default)]
pub(crate) struct IntervalMap {
    starts: Vec<Key>,
    values: Vec<u32>,
}

impl IntervalMap {
    /// Where ranges overlap, the greatest value wins.
    pub fn new(ranges: impl IntoIterator<Item = (AddressRange, usize)>) -> Self {
        let ranges = ranges.into_iter().filter(|(range, _)| range.start < range.end);
        let mut ranges: Vec<(Key, Key, u32)> = ranges
            .map(|(range, value)| {
                (key(range.section, range.start), key(range.section, range.end), value as u32)
            })
            .collect();
        ranges.sort_unstable_by_key(|range| range.0);
        let mut map = Self::default();
        let mut upcoming = ranges.into_iter().peekable();
        let mut open: BinaryHeap<(u32, Key)> = BinaryHeap::new();
        // The winner can change only where a range starts, or where the winner ends.
        while let Some(at) = upcoming
            .peek()
            .map(|range| range.0)
            .into_iter()
            .chain(open.peek().map(|top| top.1))
            .min()
        {
            while let Some((_, end, value)) = upcoming.next_if(|range| range.0 == at) {
                open.push((value, end));
            }
            while open.peek().is_some_and(|top| top.1 <= at) {
                open.pop();
            }
            let value = open.peek().map_or(NOTHING, |top| top.0);
            if map.values.last() != Some(&value) {
                map.starts.push(at);
                map.values.push(value);
            }
        }
        map
    }

    /// Ranges with no section cover an address of any section.
    #[inline]
    pub fn get(&self, address: Address) -> Option<usize> {
        let find = |section| {
            let wanted = key(section, address.value);
            let run = self.starts.partition_point(|&start| start <= wanted).checked_sub(1)?;
            Some(self.values[run]).filter(|&value| value != NOTHING).map(|value| value as usize)
        };
        find(address.section).or_else(|| address.section.and_then(|_| find(None)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_linear_search() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let ranges: Vec<_> = (0..random.usize(..12))
                .map(|value| {
                    let (start, end) = (random.u64(..40), random.u64(..40));
                    (AddressRange { section: Some(random.u32(1..3)), start, end }, value)
                })
                .collect();
            let map = IntervalMap::new(ranges.iter().copied());
            for (value, section) in (0..41).flat_map(|value| [(value, Some(1)), (value, Some(2))]) {
                let expected = ranges
                    .iter()
                    .rposition(|(range, _)| range.section == section && range.contains(value));
                assert_eq!(map.get(Address { value, section }), expected);
            }
        }
    }
}
