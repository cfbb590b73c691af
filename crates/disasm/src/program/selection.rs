//! Follows references from kernels, to select what they need and give it their wave size.

use std::collections::BTreeSet;

use gcnkit_output::ordered;

use super::references::Scan;
use super::{Base, Content, Place, Program};
use crate::Error;

/// Pieces are scanned in batches of about this many bytes.
const BATCH_BYTES: u64 = 64 << 10;

impl Program<'_> {
    pub(super) fn select(&mut self, kernels: Option<&[&[u8]]>) -> Result<(), Error> {
        let mut next = match kernels {
            Some(names) => {
                names.iter().map(|name| self.descriptor_of(name)).collect::<Result<_, _>>()?
            }
            None => (0..self.pieces.len()).collect::<Vec<_>>(),
        };
        // The instruction prefetcher reads past the last function, into the filler after it.
        next.extend((0..self.pieces.len()).filter(|&index| self.is_closing_filler(index)));
        let mut needs = vec![Vec::new(); self.pieces.len()];
        while !next.is_empty() {
            next.retain(|&index| !std::mem::replace(&mut self.pieces[index].is_selected, true));
            for (index, scan) in self.scan_all(&std::mem::take(&mut next)) {
                needs[index] = self.absorb(index, scan);
                next.extend(&needs[index]);
            }
        }
        self.labels.sort_unstable();
        self.labels.dedup();
        self.assign_wave_sizes(&needs);
        Ok(())
    }

    fn descriptor_of(&self, kernel: &[u8]) -> Result<usize, Error> {
        let is_its_own =
            |symbol: usize| self.symbols[symbol].raw.name.strip_suffix(b".kd") == Some(kernel);
        let position = (self.pieces.iter())
            .position(|p| p.content == Content::Descriptor && p.symbol.is_some_and(is_its_own));
        position.ok_or_else(|| Error::NoKernel(String::from_utf8_lossy(kernel).into_owned()))
    }

    fn is_closing_filler(&self, index: usize) -> bool {
        let piece = &self.pieces[index];
        matches!(piece.content, Content::Filler(_))
            && piece.end.offset == self.sections[piece.end.section].header.size
    }

    /// Cuts `pieces` into runs that are worth a thread's while.
    pub fn batches<'p>(&self, pieces: &'p [usize]) -> Vec<&'p [usize]> {
        let mut bytes = 0u64;
        let is_full = |&index: &usize| {
            let piece = &self.pieces[index];
            bytes = (bytes % BATCH_BYTES).saturating_add(piece.end.offset - piece.start.offset);
            bytes >= BATCH_BYTES
        };
        pieces.split_inclusive(is_full).collect()
    }

    fn scan_all(&self, pieces: &[usize]) -> Vec<(usize, Scan)> {
        let mut scans = Vec::new();
        let scan = |(): &mut (), batch: &[usize]| -> Vec<_> {
            batch.iter().map(|&index| (index, self.scan(&self.pieces[index]))).collect()
        };
        let receive = |batch| {
            scans.extend(batch);
            Ok::<(), std::convert::Infallible>(())
        };
        let Ok(()) = ordered::map(self.batches(pieces), || (), scan, receive);
        scans
    }

    /// Records what a scan of one piece found, and returns the other pieces that it needs.
    fn absorb(&mut self, index: usize, scan: Scan) -> Vec<usize> {
        self.references.extend(scan.references);
        self.warnings.extend(scan.warnings);
        let (start, end) = (self.pieces[index].start, self.pieces[index].end);
        let mut targets: Vec<Place> = scan.branch_targets;
        let unnamed: Vec<_> =
            targets.iter().filter(|&&at| self.branch_symbol(at).is_none()).collect();
        self.labels.extend(unnamed);
        let references: Vec<_> = self.references.range(start..end).map(|(p, r)| (*p, *r)).collect();
        for (place, reference) in references {
            targets.extend(self.place_of_base(reference.base));
            let named = self.named(reference);
            self.references.insert(place, named);
            if let Base::Place(label) = named.base {
                self.labels.push(label);
            }
        }
        targets.retain(|target| !(start..end).contains(target));
        let mut needs: Vec<_> =
            targets.iter().filter_map(|&target| self.piece_at(target)).collect();
        needs.sort_unstable();
        needs.dedup();
        needs
    }

    /// Gives each piece of code its wave size, by the kernels that reach it or else by all of them.
    fn assign_wave_sizes(&mut self, needs: &[Vec<usize>]) {
        let mut reached_by = vec![BTreeSet::new(); self.pieces.len()];
        let descriptors =
            self.pieces.iter().enumerate().filter(|(_, p)| p.content == Content::Descriptor);
        let mut next: Vec<_> = descriptors
            .filter_map(|(index, piece)| {
                Some((index, self.descriptor_at(piece.start)?.wave_size()))
            })
            .collect();
        let all: BTreeSet<_> = next.iter().map(|&(_, size)| size).collect();
        while let Some((index, size)) = next.pop() {
            if reached_by[index].insert(size) {
                next.extend(needs[index].iter().map(|&needed| (needed, size)));
            }
        }
        for (index, sizes) in reached_by.iter().enumerate() {
            let piece = &self.pieces[index];
            let code = if piece.content == Content::Code && piece.is_selected {
                self.bytes_of(piece)
            } else {
                &[]
            };
            let sizes = if sizes.is_empty() { &all } else { sizes };
            self.pieces[index].wave_size =
                gcnkit_flow::wave_size(self.isa, sizes.iter().copied(), code);
        }
    }
}
