//! Finds the functions of hand-written code, to give a frame to each that has none.

use rustc_hash::FxHashSet;

use super::Frame;
use crate::section::Place;
use crate::{Binding, Emitter, Symbol, SymbolType};

/// A section's index and an offset in it.
type Address = (usize, u64);

/// A label in code.
struct Candidate {
    address: Address,
    place: Place,
    size: Option<u64>,
    /// Whether it is a kernel, global or typed as a function. Any other starts a function only if
    /// none covers it.
    is_certain: bool,
}

impl Emitter {
    pub(super) fn add_missing_frames(&mut self) {
        let span = |frame: &Frame| {
            (self.full_address(frame.start), self.absolute(frame.size).unwrap_or(0) as u64)
        };
        let mut framed: Vec<(Address, u64)> = self.frames.all.iter().map(span).collect();
        framed.sort_unstable();
        let candidates = self.function_candidates();
        let certain: Vec<Address> =
            candidates.iter().filter(|label| label.is_certain).map(|label| label.address).collect();
        let mut covered = (0, 0);
        for Candidate { address, place, size, .. } in candidates {
            let (section, start) = address;
            let (before, after) =
                framed.split_at(framed.partition_point(|frame| frame.0 <= address));
            let is_framed = before
                .last()
                .is_some_and(|&(from, size)| from.0 == section && start - from.1 < size);
            let own_end = match size {
                Some(size) => Some((section, start.saturating_add(size))),
                None => certain.get(certain.partition_point(|&other| other <= address)).copied(),
            };
            let ends = [own_end, after.first().map(|frame| frame.0)].into_iter().flatten();
            let end = ends.fold((section, self.sections[section].size), Ord::min);
            if !is_framed && address >= covered && end > address {
                covered = end;
                self.frames.all.push(Frame {
                    size: ((end.1 - start) as i64).into(),
                    ..Frame::new(place, 0, false)
                });
            }
        }
    }

    pub(super) fn full_address(&self, place: Place) -> Address {
        (self.section_of(place), self.address(place))
    }

    /// In the order of their addresses.
    fn function_candidates(&self) -> Vec<Candidate> {
        let kernels: FxHashSet<Symbol> = self.kernels.iter().copied().collect();
        let candidate = |symbol| {
            let entry = &self.symbols[symbol];
            let place =
                entry.place().filter(|&place| self.sections[self.section_of(place)].is_code())?;
            let is_function = matches!(entry.kind, SymbolType::Function | SymbolType::LegacyKernel)
                || kernels.contains(&symbol);
            let size = self
                .sizes
                .get(&symbol)
                .and_then(|size| self.absolute(size.0))
                .filter(|&size| size > 0);
            (is_function || entry.kind == SymbolType::None && !entry.temporary).then(|| Candidate {
                address: self.full_address(place),
                place,
                size: size.map(|size| size as u64),
                is_certain: is_function
                    || entry.binding.is_some_and(|binding| binding != Binding::Local),
            })
        };
        let mut candidates: Vec<_> = self.symbols.all().filter_map(candidate).collect();
        candidates.sort_by_key(|label| (label.address, !label.is_certain));
        candidates
    }
}
