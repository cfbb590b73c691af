//! Mends the descriptors by which a linked OpenMP file registers its offload binaries.
//!
//! A descriptor is a count and a pointer to that many records. A record starts with pointers to the
//! start and the end of an image, or, from older compilers, of its whole binary.

use gcnkit_container::layout::Piece;
use gcnkit_object::{CodeObject, Section, elf};

use super::Change;
use super::pointers::{Form, Memory, POINTER_SIZE, Pointer};
use crate::elf::Draft;
use crate::error::{Result, refuse};

const RECORD_SIZE: u64 = 32;

#[derive(Clone, Copy)]
struct Record<'a> {
    start: Pointer<'a>,
    end: Pointer<'a>,
    piece: usize,
    /// How far into its binary `start` points.
    skipped: u64,
}

struct Descriptor<'a> {
    count_address: u64,
    records: Vec<Record<'a>>,
}

pub(super) struct Registry<'a> {
    descriptors: Vec<Descriptor<'a>>,
    /// The pointers of records that an earlier edit emptied.
    spent: Vec<Pointer<'a>>,
}

/// The descriptors that register `pieces`. Each piece must have exactly one record.
pub(super) fn registry<'a>(
    object: &CodeObject<'a>,
    section: &Section,
    pieces: &[Piece],
) -> Result<Registry<'a>> {
    let memory = Memory::new(object)?;
    let is_data = |other: &Section| {
        other.kind == elf::SHT_PROGBITS
            && !other.has(elf::SHF_EXECINSTR)
            && other.index != section.index
    };
    let base = memory.address_of(section);
    let pointers = memory.pointers_to(base..=base + section.size, is_data)?;
    let records: Vec<_> =
        pointers.windows(2).filter_map(|pair| record(pair, base, pieces)).collect();
    let position = |slot| records.binary_search_by_key(&slot, |record| record.start.slot).ok();
    let is_spent = |pair: &&[Pointer]| {
        pair.iter().all(|pointer| pointer.target == base && !matches!(pointer.form, Form::Guessed))
            && pair[1].slot.wrapping_sub(pair[0].slot) == POINTER_SIZE
    };
    let spent: Vec<_> = pointers.windows(2).filter(is_spent).flatten().copied().collect();
    for Pointer { slot, target, form } in &pointers {
        let is_known = position(*slot).or(position(slot.wrapping_sub(POINTER_SIZE))).is_some()
            || spent.binary_search_by_key(slot, |pointer| pointer.slot).is_ok();
        if !is_known && *target < base + section.size && !matches!(form, Form::Guessed) {
            refuse!("the pointer at {slot:#x} leads into it, and is in no OpenMP descriptor");
        }
    }
    let (mut descriptors, mut uses) = (Vec::new(), vec![0; pieces.len()]);
    let slots = records.first().zip(records.last()).map(|(a, z)| a.start.slot..=z.start.slot);
    for list in slots.map_or(Ok(Vec::new()), |slots| memory.pointers_to(slots, is_data))? {
        let count_address = list.slot.wrapping_sub(POINTER_SIZE);
        let count = memory.read(count_address).map_or(0, u32::from_le_bytes);
        let slots =
            (0..count.into()).map(|number: u64| list.target.wrapping_add(number * RECORD_SIZE));
        let own: Option<Vec<_>> = slots.map(|slot| Some(records[position(slot)?])).collect();
        if let Some(records) = own.filter(|own| !own.is_empty()) {
            records.iter().for_each(|record| uses[record.piece] += 1);
            descriptors.push(Descriptor { count_address, records });
        }
    }
    match uses.iter().position(|&count| count != 1) {
        Some(lost) => refuse!(
            "no OpenMP descriptor registers the offload binary at {:#x}",
            base + pieces[lost].offset
        ),
        None => Ok(Registry { descriptors, spent }),
    }
}

/// The record that two pointers start, if they span one of `pieces` or its image.
fn record<'a>(pair: &[Pointer<'a>], base: u64, pieces: &[Piece]) -> Option<Record<'a>> {
    let &[start, end] = pair else { return None };
    let (from, to) = (start.target - base, end.target - base);
    let index = pieces.partition_point(|piece| piece.offset <= from).checked_sub(1)?;
    let piece = &pieces[index];
    let [image] = &piece.entries[..] else { return None };
    let (skipped, length) = (from - piece.offset, to.checked_sub(piece.offset)?);
    let is_span = [0, image.offset].contains(&skipped)
        && [image.offset.checked_add(image.size)?, piece.stored.len() as u64].contains(&length);
    (is_span && end.slot.wrapping_sub(start.slot) == POINTER_SIZE).then_some(Record {
        start,
        end,
        piece: index,
        skipped,
    })
}

pub(super) fn repoint(draft: &mut Draft, change: &Change) -> Result<()> {
    let object = draft.object;
    let memory = Memory::new(&object)?;
    let base = memory.address_of(draft.section(change.section.index));
    let (moves, outcomes) = (&change.rewritten.moves, &change.rewritten.outcomes);
    if outcomes.len() != moves.len() {
        refuse!("it holds more than offload binaries of one image each");
    }
    let Registry { descriptors, spent } = registry(&object, &change.section, change.pieces)?;
    spent.iter().try_for_each(|pointer| memory.retarget(draft, pointer, base))?;
    for Descriptor { count_address, records } in descriptors {
        let kept: Vec<_> = records.iter().filter(|old| !moves[old.piece].to.is_empty()).collect();
        if kept.is_empty() {
            refuse!("the OpenMP descriptor at {count_address:#x} would be left with no image");
        }
        memory.write(draft, count_address, &(kept.len() as u32).to_le_bytes())?;
        // The rest of a record is the same in all, so only the spans close up. The records past the
        // count are still relocated, and get an empty span.
        for (number, record) in records.iter().enumerate() {
            let span = kept.get(number).map_or([0, 0], |&&Record { piece, skipped, .. }| {
                let start = moves[piece].to.start + skipped;
                [
                    start,
                    if skipped == 0 { moves[piece].to.end } else { start + outcomes[piece].size },
                ]
            });
            memory.retarget(draft, &record.start, base + span[0])?;
            memory.retarget(draft, &record.end, base + span[1])?;
        }
    }
    Ok(())
}
