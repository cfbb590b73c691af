//! Sections of strings or constants, of which one copy each is kept.
//!
//! Pieces are dealt to shards by their hash, and the shards are deduplicated in parallel. The hash
//! and the number of shards give the order that `ld.lld` gives, so addresses agree with it.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use gcnkit_object::elf;
use gcnkit_output::weighted;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::Error;
use crate::input::InputSection;

const SHARDS: usize = 32;

/// [`InputSection::piece_index`] has an entry for each block of this many bytes.
const BLOCK: usize = 32;

/// Fewer pieces than this are merged on one thread.
const PARALLEL_PIECES: usize = 10_000;

const DEAD: u32 = u32::MAX;

/// One string or constant of an input section.
pub(crate) struct Piece {
    start: u32,
    hash: u32,
    /// Its offset in the merged data, or [`DEAD`]. Only the thread that has its shard sets it.
    merged: AtomicU32,
}

impl Piece {
    fn shard(&self) -> usize {
        (self.hash >> (u32::BITS - SHARDS.ilog2())) as usize
    }

    fn merged(&self) -> Option<u32> {
        Some(self.merged.load(Relaxed)).filter(|&offset| offset != DEAD)
    }

    pub fn set_live(&mut self, live: bool) {
        *self.merged.get_mut() = if live { 0 } else { DEAD };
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
        section.pieces.push(Piece { start: start as u32, hash, merged: AtomicU32::new(0) });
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
        let piece = &self.pieces[self.piece_at(offset)?];
        Some(u64::from(piece.merged()?) + offset - u64::from(piece.start))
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
pub(crate) fn merge(sections: &[&InputSection<'_>], align: u64) -> Result<Merged, Error> {
    let count: usize = sections.iter().map(|section| section.pieces.len()).sum();
    let threads = if count < PARALLEL_PIECES { 1 } else { gcnkit_output::ordered::cores() };
    let share = SHARDS.div_ceil(threads);
    let work =
        |first: usize| deduplicate(sections, first..SHARDS.min(first + share), align as usize);
    let mut merged = Merged { runs: Vec::new(), size: 0 };
    for shards in weighted::map((0..SHARDS).step_by(share), |_| usize::MAX, work) {
        for Shard { bytes, .. } in shards.ok_or(TOO_LARGE)? {
            let start =
                if bytes.is_empty() { merged.size } else { merged.size.next_multiple_of(align) };
            merged.size = start + bytes.len() as u64;
            merged.runs.push((start, bytes));
        }
    }
    if merged.size >= DEAD.into() {
        return Err(TOO_LARGE);
    }
    for piece in sections.iter().flat_map(|section| &section.pieces) {
        if let Some(offset) = piece.merged() {
            piece.merged.store(merged.runs[piece.shard()].0 as u32 + offset, Relaxed);
        }
    }
    Ok(merged)
}

pub(crate) const TOO_LARGE: Error =
    Error::Limit("merged strings or constants would exceed the limit of 4 GiB");

/// The distinct pieces that have one shard's hashes.
#[derive(Default)]
struct Shard {
    bytes: Vec<u8>,
    /// The hash, start and length of each.
    seen: HashTable<[u32; 3]>,
}

/// Builds some of the shards, and gives each of their pieces its offset in its shard.
fn deduplicate(
    sections: &[&InputSection<'_>],
    own: Range<usize>,
    align: usize,
) -> Option<Vec<Shard>> {
    // The table tells entries apart by their top bits, which one shard's hashes share.
    let spread = |hash: u32| u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut shards: Vec<Shard> = own.clone().map(|_| Shard::default()).collect();
    for section in sections {
        for (index, piece) in section.pieces.iter().enumerate() {
            if !own.contains(&piece.shard()) || piece.merged().is_none() {
                continue;
            }
            let (Shard { bytes, seen }, content) =
                (&mut shards[piece.shard() - own.start], section.piece_bytes(index));
            let is_equal = |&[hash, start, length]: &[u32; 3]| {
                hash == piece.hash && bytes[start as usize..][..length as usize] == *content
            };
            let start = match seen.entry(spread(piece.hash), is_equal, |entry| spread(entry[0])) {
                Entry::Occupied(entry) => entry.get()[1],
                Entry::Vacant(entry) => {
                    let start = u32::try_from(bytes.len().next_multiple_of(align)).ok()?;
                    bytes.resize(start as usize, 0);
                    bytes.extend_from_slice(content);
                    entry.insert([piece.hash, start, content.len() as u32]);
                    start
                }
            };
            piece.merged.store(start, Relaxed);
        }
    }
    Some(shards)
}
