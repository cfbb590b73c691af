//! Sections of strings or constants, of which one copy each is kept.
//!
//! Pieces are dealt to shards by their hash, and the shards are deduplicated in parallel. The hash
//! and the number of shards give the order that `ld.lld` gives, so addresses agree with it.

use gcnkit_object::elf;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::input::InputSection;
use crate::parallel;

const SHARDS: usize = 32;

/// [`InputSection::piece_index`] has an entry for each block of this many bytes.
const BLOCK: usize = 32;

/// One string or constant of an input section.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    start: u32,
    hash: u32,
    pub live: bool,
    /// Its offset in the merged data.
    merged: u64,
}

impl Piece {
    fn shard(self) -> usize {
        (self.hash >> (u32::BITS - SHARDS.ilog2())) as usize
    }
}

/// Cuts a section into pieces, if it is one that can be merged.
pub(crate) fn split(section: &mut InputSection<'_>) -> Result<(), &'static str> {
    let (header, data) = (&section.header, &*section.data);
    let width = usize::try_from(header.entry_size).unwrap_or(usize::MAX);
    let mergeable =
        header.has(elf::SHF_MERGE) && !header.has(elf::SHF_WRITE) && section.relocations.is_none();
    if !mergeable || width == 0 || u32::try_from(data.len()).is_err() {
        return Ok(());
    }
    if data.len() % width != 0 {
        return Err("its size is no multiple of its entry size");
    }
    let is_text = header.has(elf::SHF_STRINGS) && width == 1;
    section.pieces.reserve_exact(if is_text { memchr::memchr_iter(0, data).count() } else { 0 });
    section.piece_index.reserve_exact(data.len() / BLOCK + 2);
    let mut start = 0;
    let mut cut = |end: usize| {
        // Constants are hashed whole, and strings without their terminator.
        let terminator = if header.has(elf::SHF_STRINGS) { width } else { 0 };
        let hash = xxhash_rust::xxh3::xxh3_64(&data[start..end - terminator]) as u32;
        section.piece_index.resize(end.div_ceil(BLOCK), section.pieces.len() as u32);
        section.pieces.push(Piece { start: start as u32, hash, live: true, merged: 0 });
        start = end;
    };
    if is_text {
        memchr::memchr_iter(0, data).for_each(|terminator| cut(terminator + 1));
    } else {
        let ends_piece =
            |entry: &[u8]| !header.has(elf::SHF_STRINGS) || entry.iter().all(|&byte| byte == 0);
        (1..)
            .zip(data.chunks(width))
            .filter(|(_, entry)| ends_piece(entry))
            .for_each(|(count, _)| cut(count * width));
    }
    // For the offset just past the end.
    section.piece_index.extend(section.pieces.len().checked_sub(1).map(|last| last as u32));
    if start == data.len() { Ok(()) } else { Err("its last string has no terminator") }
}

impl InputSection<'_> {
    /// The index of the piece that holds `offset`, or that ends there if it is the last.
    #[inline]
    pub fn piece_at(&self, offset: u64) -> Option<usize> {
        if offset > self.header.size {
            return None;
        }
        let mut piece = *self.piece_index.get(offset as usize / BLOCK)? as usize;
        while self.pieces.get(piece + 1).is_some_and(|next| u64::from(next.start) <= offset) {
            piece += 1;
        }
        Some(piece)
    }

    /// Where an offset in this section ends up, counting from [`InputSection::offset`].
    #[inline]
    pub fn translate(&self, offset: u64) -> Option<u64> {
        if self.pieces.is_empty() {
            return Some(offset);
        }
        let piece = self.pieces[self.piece_at(offset)?];
        piece.live.then(|| piece.merged + offset - u64::from(piece.start))
    }

    fn piece_bytes(&self, index: usize) -> &[u8] {
        let end = self.pieces.get(index + 1).map_or(self.data.len(), |next| next.start as usize);
        &self.data[self.pieces[index].start as usize..end]
    }
}

/// Merged data: runs of bytes with their offsets, and the size of the whole.
pub(crate) struct Merged {
    pub runs: Vec<(u64, Vec<u8>)>,
    pub size: u64,
}

/// Merges the live pieces of `sections`, each aligned to `align`, and tells them where they went.
pub(crate) fn merge(sections: &mut [&mut InputSection<'_>], align: u64) -> Merged {
    let share = sections.iter().map(|section| section.pieces.len()).sum::<usize>() / SHARDS;
    let mut shards: [Vec<(u32, &[u8])>; SHARDS] =
        std::array::from_fn(|_| Vec::with_capacity(share + share / 4));
    for section in sections.iter() {
        for (index, piece) in section.pieces.iter().enumerate().filter(|(_, piece)| piece.live) {
            shards[piece.shard()].push((piece.hash, section.piece_bytes(index)));
        }
    }
    let weight = |pieces: &Vec<(u32, &[u8])>| pieces.len() * 32;
    let shards = parallel::map(shards, weight, |pieces| deduplicate(&pieces, align as usize));
    let mut merged = Merged { runs: Vec::new(), size: 0 };
    let mut offsets = Vec::new();
    for (bytes, shard_offsets) in shards {
        let start =
            if bytes.is_empty() { merged.size } else { merged.size.next_multiple_of(align) };
        merged.size = start + bytes.len() as u64;
        merged.runs.push((start, bytes));
        offsets.push(shard_offsets.into_iter().map(move |offset| start + offset as u64));
    }
    for piece in
        sections.iter_mut().flat_map(|section| &mut section.pieces).filter(|piece| piece.live)
    {
        piece.merged = offsets[piece.shard()].next().unwrap_or_default();
    }
    merged
}

/// Joins the distinct pieces, and gives the offset of each piece in the result.
fn deduplicate(pieces: &[(u32, &[u8])], align: usize) -> (Vec<u8>, Vec<usize>) {
    // The table tells entries apart by their top bits, which one shard's hashes share.
    let spread = |hash: u32| u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut seen: HashTable<(u32, usize, usize)> =
        HashTable::with_capacity(pieces.len().min(1 << 12));
    let mut joined = Vec::new();
    let offsets = pieces.iter().map(|&(hash, bytes)| {
        let is_equal = |&(_, start, end): &(u32, usize, usize)| joined[start..end] == *bytes;
        match seen.entry(spread(hash), is_equal, |entry| spread(entry.0)) {
            Entry::Occupied(entry) => entry.get().1,
            Entry::Vacant(entry) => {
                let start = joined.len().next_multiple_of(align);
                joined.resize(start, 0);
                joined.extend_from_slice(bytes);
                entry.insert((hash, start, joined.len()));
                start
            }
        }
    });
    let offsets = offsets.collect();
    (joined, offsets)
}
