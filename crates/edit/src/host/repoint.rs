//! Makes symbols and HIP's wrappers follow the bundles that they lead to.

use gcnkit_object::{Section, Symbol, elf};
use object::LittleEndian as LE;

use super::Change;
use super::pointers::{Form, Memory, POINTER_SIZE, Pointer};
use crate::elf::Draft;
use crate::error::{Result, refuse};

/// A wrapper is this, a version, and the pointer to a bundle that the runtime is given.
const WRAPPER_MAGIC: [u8; 4] = *b"FPIH";
const WRAPPER_SECTION: &[u8] = b".hipFatBinSegment";

impl Change<'_> {
    /// Where an offset in the section is now; `None` inside a piece that has changed.
    fn follow(&self, offset: u64) -> Option<u64> {
        let moves = &self.rewritten.moves;
        let Some(last) = moves.partition_point(|piece| piece.from.start <= offset).checked_sub(1)
        else {
            return Some(0);
        };
        let piece = &moves[last];
        match offset - piece.from.start {
            0 => Some(piece.to.start),
            _ if offset >= piece.from.end => Some(piece.to.end),
            inside => (!piece.is_changed).then_some(piece.to.start + inside),
        }
    }

    /// The new offset and size of a symbol at `offset` in the section.
    fn follow_symbol(&self, symbol: &Symbol, offset: u64) -> Result<(u64, u64)> {
        let moves = &self.rewritten.moves;
        let end = offset.saturating_add(symbol.size);
        // The end of one piece may be the start of the next.
        let new_end = match moves.binary_search_by_key(&end, |piece| piece.from.end) {
            Ok(last) => Some(moves[last].to.end),
            Err(_) => self.follow(end),
        };
        match self.follow(offset).zip(new_end) {
            _ if symbol.kind == elf::STT_SECTION => Ok((offset, symbol.size)),
            Some((start, _)) if symbol.size == 0 => Ok((start, 0)),
            Some((start, end)) => Ok((start, end.saturating_sub(start))),
            None => refuse!("the symbol {} lies inside a bundle", symbol.name.escape_ascii()),
        }
    }
}

/// Mends the symbols of every section that has moved or changed.
pub(super) fn symbols(draft: &mut Draft, changes: &[Change]) -> Result<()> {
    let object = draft.object;
    let is_table = |section: &Section| matches!(section.kind, elf::SHT_SYMTAB | elf::SHT_DYNSYM);
    for table in object.sections().filter(is_table) {
        for symbol in object.symbol_table(&table)?.iter() {
            let Some(old) = symbol.section.and_then(|index| object.section(index).ok()) else {
                continue;
            };
            let start = if object.is_relocatable() { 0 } else { old.address };
            // A linker assigns symbols such as `__ehdr_start` to a section that they aren't in.
            let Some(offset) = symbol.value.checked_sub(start).filter(|&at| at <= old.size) else {
                continue;
            };
            let (offset, size) = match changes.iter().find(|it| it.section.index == old.index) {
                Some(change) => change.follow_symbol(&symbol, offset)?,
                None => (offset, symbol.size),
            };
            let moved = draft.section(old.index).address.wrapping_sub(old.address);
            let value = (start + offset).wrapping_add(moved);
            if (value, size) != (symbol.value, symbol.size) {
                let entry = &mut draft.records::<elf::Sym64<LE>>(table.index)[symbol.index];
                entry.st_value.set(LE, value);
                entry.st_size.set(LE, size);
            }
        }
    }
    Ok(())
}

/// The pointers into a section of bundles.
pub(super) fn pointers_into<'a>(
    memory: &Memory<'a>,
    section: &Section,
) -> Result<Vec<Pointer<'a>>> {
    let start = memory.address_of(section);
    let last = start + section.size.saturating_sub(1);
    memory.pointers_to(start..=last, |searched| searched.name == WRAPPER_SECTION)
}

pub(super) fn is_in_wrapper(memory: &Memory, pointer: &Pointer) -> bool {
    memory.read(pointer.slot.wrapping_sub(POINTER_SIZE)) == Some(WRAPPER_MAGIC)
}

/// Mends the pointers into a section of bundles. In a linked file, code may have an address built
/// in, so a bundle moves only if it is known how it is reached.
pub(super) fn bundles(draft: &mut Draft, change: &Change) -> Result<()> {
    if !change.section.has(elf::SHF_ALLOC) {
        return Ok(());
    }
    let object = draft.object;
    let memory = Memory::new(&object)?;
    let old_start = memory.address_of(&change.section);
    let new_start = memory.address_of(draft.section(change.section.index));
    let mut wrapped = rustc_hash::FxHashSet::default();
    for pointer in pointers_into(&memory, &change.section)? {
        let (slot, offset) = (pointer.slot, pointer.target - old_start);
        let Some(target) = change.follow(offset).map(|offset| new_start + offset) else {
            refuse!("the pointer at {slot:#x} leads into the middle of a bundle");
        };
        let names_symbol = matches!(
            pointer.form,
            Form::Addend { symbol: Some(symbol), .. } if symbol.section == Some(change.section.index)
        );
        if is_in_wrapper(&memory, &pointer) {
            wrapped.insert(offset);
        } else if !names_symbol && target != pointer.target {
            refuse!(
                "the pointer at {slot:#x} is no HIP wrapper's, and what it leads to would move"
            );
        }
        memory.retarget(draft, &pointer, target)?;
    }
    for piece in change.rewritten.moves.iter().filter(|_| memory.is_linked()) {
        let address = old_start + piece.from.start;
        if new_start + piece.to.start != address && !wrapped.contains(&piece.from.start) {
            refuse!("no HIP wrapper leads to the bundle at {address:#x}, so it can't be moved");
        }
    }
    Ok(())
}
