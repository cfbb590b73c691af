//! Rewrites a run of bundles, compressed bundles and offload binaries.

use std::ops::Range;

use gcnkit_container::Bytes;
use gcnkit_container::inflate::Method;
use gcnkit_container::layout::{self, BUNDLE_MAGIC, Entry, Form, Piece};
use gcnkit_output::weighted;

use crate::compress::{DEFAULT_LEVEL, compress, version_for};
use crate::error::{Result, refuse};
use crate::plan::{Outcome, Plan};
use crate::rope::Rope;
use crate::{Action, Edited};

/// What clang aligns the images of a fat binary to. Nothing in a file needs more.
pub const PAGE: u64 = 4096;

const BINARY_ALIGNMENT: u64 = 8;
/// Where an offload binary's header has its size, and where its entry has its image's.
const BINARY_SIZE_FIELD: usize = 8;
const IMAGE_SIZE_FIELD: usize = 32;

/// A fat binary as it is to be.
pub struct Rewritten {
    pub contents: Rope,
    /// One for each piece.
    pub moves: Vec<Move>,
    pub outcomes: Vec<Outcome>,
}

/// Where a piece was, and where it went.
pub struct Move {
    pub from: Range<u64>,
    /// Empty if it was dropped.
    pub to: Range<u64>,
    pub is_changed: bool,
}

impl Rewritten {
    pub fn is_changed(&self) -> bool {
        self.moves.iter().any(|piece| piece.is_changed)
    }
}

/// The target and the size of each image in `pieces`.
pub fn images(pieces: &[Piece]) -> impl Iterator<Item = (&str, u64)> {
    let entries = pieces.iter().flat_map(|piece| &piece.entries);
    entries.filter_map(|entry| Some((entry.target.as_deref()?, entry.size)))
}

pub fn is_binary(piece: &Piece) -> bool {
    matches!(piece.form, Form::Binary { .. })
}

/// Rewrites an input that is nothing but a fat binary.
pub fn rewrite_file(plan: &Plan) -> Result<Edited> {
    let bytes = plan.input.bytes();
    let pieces = layout::pieces(plan.input, 0, bytes.len() as u64)?;
    plan.expect(images(&pieces))?;
    let mut alignment = alignment_of(pieces.iter().map(|piece| piece.offset));
    if pieces.iter().all(is_binary) {
        plan.refuse_compression("an offload binary")?;
        alignment = BINARY_ALIGNMENT;
    }
    let rewritten = rewrite(plan, &pieces, 0, alignment)?;
    let contents = if rewritten.is_changed() { rewritten.contents } else { bytes.into() };
    Ok(Edited::new(plan.input, contents, rewritten.outcomes))
}

/// Rewrites `pieces`, whose first image has the index `first`, and joins them at `alignment`.
pub fn rewrite(plan: &Plan, pieces: &[Piece], first: usize, alignment: u64) -> Result<Rewritten> {
    let mut next = first;
    let numbered = |piece| {
        let first = next;
        next += images(std::slice::from_ref(piece)).count();
        (piece, first..next)
    };
    let jobs: Vec<_> = pieces.iter().map(numbered).collect();
    let size = |job: &&(&Piece, _)| job.0.stored.len();
    let done =
        weighted::try_map(&jobs, size, |(piece, indices)| rewrite_piece(plan, piece, indices))?;

    let mut whole =
        Rewritten { contents: Rope::default(), moves: Vec::new(), outcomes: Vec::new() };
    for (piece, (contents, outcomes)) in pieces.iter().zip(done) {
        let is_changed = contents.is_some();
        let contents = contents.unwrap_or_else(|| Rope::from(&piece.stored));
        let start = whole.contents.align(match contents.len() {
            0 => 1,
            // LLVM reads one offload binary straight after another.
            _ if is_binary(piece) => BINARY_ALIGNMENT,
            _ => alignment,
        });
        whole.contents.append(contents);
        let from = piece.offset..piece.offset + piece.stored.len() as u64;
        whole.moves.push(Move { from, to: start..whole.contents.len(), is_changed });
        whole.outcomes.extend(outcomes);
    }
    Ok(whole)
}

/// The new bytes of a piece, unless they are the same.
fn rewrite_piece(
    plan: &Plan,
    piece: &Piece,
    indices: &Range<usize>,
) -> Result<(Option<Rope>, Vec<Outcome>)> {
    let level = plan.edit.compress.filter(|_| !is_binary(piece));
    if level.is_none() && indices.clone().all(|index| plan.leaves_alone(index)) {
        return Ok((None, indices.clone().map(|index| plan.unread(index)).collect()));
    }
    let contents = piece.contents()?;
    let (kept, outcomes) = rewrite_entries(plan, piece, &contents, indices.start)?;
    let is_same = outcomes.iter().all(|outcome| outcome.action == Action::Kept);
    let rewritten = match (piece.form, level) {
        (_, None) if is_same => None,
        (Form::Binary { version, table }, _) => Some(binary(piece, version, table, kept)?),
        (Form::Bundle, None) => Some(bundle(piece, kept)),
        (Form::Bundle, Some(level)) => {
            let bundle = bundle(piece, kept);
            Some(compress(&bundle, version_for(&bundle), Method::Zstd, level)?)
        }
        // The runtime that it was built for may read no other header or method.
        (Form::Compressed { version, method }, _) => {
            let method = if level.is_some() { Method::Zstd } else { method };
            let level = level.unwrap_or(DEFAULT_LEVEL);
            Some(compress(&bundle(piece, kept), version, method, level)?)
                .filter(|again| !is_same || again.len() < piece.stored.len() as u64)
        }
    };
    Ok((rewritten, outcomes))
}

/// An entry that stays, with its new bytes.
type Kept<'p> = (&'p Entry, Rope);

fn rewrite_entries<'p>(
    plan: &Plan,
    piece: &'p Piece,
    contents: &Bytes,
    first: usize,
) -> Result<(Vec<Kept<'p>>, Vec<Outcome>)> {
    let (mut kept, mut outcomes, mut end) = (Vec::new(), Vec::new(), 0);
    for entry in &piece.entries {
        let Some(bytes) = contents.slice(entry.offset, entry.size) else {
            refuse!("the entry {} lies outside its bundle", entry.id);
        };
        if entry.size > 0 {
            if entry.offset < end {
                refuse!("the entry {} overlaps another", entry.id);
            }
            end = entry.offset + entry.size;
        }
        let index = first + outcomes.len();
        if entry.target.is_none() {
            kept.push((entry, Rope::from(&bytes)));
        } else if plan.is_kept(index) {
            let (changed, outcome) = plan.rewrite_image(index, &bytes)?;
            kept.push((entry, changed.unwrap_or_else(|| Rope::from(&bytes))));
            outcomes.push(outcome);
        } else {
            outcomes.push(plan.unread(index));
        }
    }
    Ok((kept, outcomes))
}

/// The largest power of two, up to a page, that divides all of `offsets`.
fn alignment_of(offsets: impl Iterator<Item = u64>) -> u64 {
    1 << offsets.fold(PAGE, |all, offset| all | offset).trailing_zeros()
}

/// A bundle with the order and the alignment of the old one.
fn bundle(old: &Piece, entries: Vec<Kept>) -> Rope {
    const ROW_SIZE: usize = 24;
    let filled = old.entries.iter().filter(|entry| entry.size > 0);
    let alignment = alignment_of(filled.map(|entry| entry.offset));
    let rows_size: usize = entries.iter().map(|(entry, _)| ROW_SIZE + entry.id.len()).sum();
    let table_size = (BUNDLE_MAGIC.len() + 8 + rows_size) as u64;
    let (mut data, mut rows) = (Rope::default(), Vec::new());
    for (entry, contents) in entries {
        let offset = table_size.next_multiple_of(alignment) + data.align(alignment);
        rows.push((entry, offset, contents.len()));
        data.append(contents);
    }
    rows.sort_by_key(|(entry, ..)| entry.position);
    let mut table = [BUNDLE_MAGIC, &(rows.len() as u64).to_le_bytes()].concat();
    for (entry, offset, size) in rows {
        table.extend([offset, size, entry.id.len() as u64].map(u64::to_le_bytes).as_flattened());
        table.extend(entry.id.as_bytes());
    }
    let mut whole = Rope::from(table);
    whole.align(alignment);
    whole.append(data);
    whole
}

/// An offload binary with the strings of the old one, or nothing if its image is dropped.
fn binary(old: &Piece, version: u32, table: u64, mut entries: Vec<Kept>) -> Result<Rope> {
    let Some((entry, image)) = entries.pop() else { return Ok(Rope::default()) };
    if version != 1 {
        refuse!("an offload binary of version {version} can be dropped, but not changed");
    }
    let (start, size_field) = (entry.offset as usize, table as usize + IMAGE_SIZE_FIELD);
    let after = &old.stored[start + entry.size as usize..];
    if size_field + 8 > start || after.iter().any(|&byte| byte != 0) {
        refuse!("the offload binary for {} doesn't end with its image", entry.id);
    }
    let mut front = old.stored[..start].to_vec();
    let total = (entry.offset + image.len()).next_multiple_of(BINARY_ALIGNMENT);
    for (field, value) in [(BINARY_SIZE_FIELD, total), (size_field, image.len())] {
        front[field..field + 8].copy_from_slice(&value.to_le_bytes());
    }
    let mut whole = Rope::from(front);
    whole.append(image);
    whole.pad_to(total);
    Ok(whole)
}
