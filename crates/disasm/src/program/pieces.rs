//! Cuts sections into functions, descriptors, variables and what lies between them.

use std::ops::Range;

use gcnkit_object::descriptor::{ENTRY_OFFSET, SIZE};
use gcnkit_object::{RelocationKind, elf};
use rustc_hash::FxHashSet;

use super::{Base, Place, Program, Reference, Symbol};
use crate::descriptor::Descriptor;

const KERNEL_ALIGN: u64 = 256;
/// `s_nop 0`, in every generation.
const NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Code,
    Descriptor,
    Data,
    /// One word over and over, among code.
    Filler(u32),
}

/// Bytes that stay together when the source is edited or a kernel is selected.
pub struct Piece {
    pub start: Place,
    pub end: Place,
    pub content: Content,
    /// The symbol that it is the body of.
    pub symbol: Option<usize>,
    pub align: u64,
    /// The word that pads up to it, if that is needed where it now is.
    pub padding: Option<u32>,
    pub wave_size: u32,
    /// Whether a descriptor launches it.
    pub is_kernel: bool,
    pub is_selected: bool,
}

impl<'a> Program<'a> {
    pub(super) fn cut_pieces(&mut self) {
        let descriptors = self.symbols.iter().filter(|symbol| self.is_descriptor(symbol));
        let descriptors: Vec<_> = descriptors.filter_map(|symbol| symbol.place).collect();
        descriptors.iter().for_each(|&place| self.refer_to_entry(place));
        let entries = descriptors.iter().filter_map(|&place| self.entry_of(place)).collect();
        for section in 0..self.sections.len() {
            self.cut_section(section, &entries);
        }
    }

    fn is_descriptor(&self, symbol: &Symbol) -> bool {
        symbol.raw.name.ends_with(b".kd")
            && symbol.raw.size == SIZE as u64
            && symbol.place.is_some_and(|place| self.descriptor_at(place).is_some())
    }

    pub fn descriptor_at(&self, place: Place) -> Option<Descriptor<'a>> {
        let bytes = self.bytes_from(place).first_chunk()?;
        Some(Descriptor { bytes, processor: self.target.processor })
    }

    /// Recovers the reference from a linked descriptor to its code.
    fn refer_to_entry(&mut self, descriptor: Place) {
        let (field, kind) = (descriptor.plus(ENTRY_OFFSET), RelocationKind::REL64);
        let distance = kind.implicit_addend(self.bytes_from(field)).unwrap_or(0);
        let entry = self.place_at(self.address(descriptor).wrapping_add_signed(distance));
        if let Some(entry) = entry.filter(|_| !self.object.is_relocatable()) {
            let reference =
                Reference { kind, base: Base::Place(entry), addend: ENTRY_OFFSET as i64 };
            self.references.insert(field, reference);
        }
    }

    /// The code that the descriptor at a place launches.
    pub fn entry_of(&self, descriptor: Place) -> Option<Place> {
        let reference = self.references.get(&descriptor.plus(ENTRY_OFFSET))?;
        let base = self.place_of_base(reference.base)?;
        let distance = reference.addend.checked_sub(ENTRY_OFFSET as i64)?;
        Some(base.at(base.offset.checked_add_signed(distance)?))
            .filter(|_| reference.kind == RelocationKind::REL64)
    }

    pub fn place_of_base(&self, base: Base) -> Option<Place> {
        match base {
            Base::Symbol(index) => self.symbols[index].place,
            Base::Place(place) => Some(place),
            Base::Zero => None,
        }
    }

    fn cut_section(&mut self, section: usize, entries: &FxHashSet<Place>) {
        let mut done = Place { section, offset: 0 };
        let limit = done.at(self.sections[section].header.size);
        let has_body = |index: &usize| {
            let Symbol { raw, place, .. } = &self.symbols[*index];
            raw.size > 0 || raw.kind == elf::STT_FUNC || place.is_some_and(|p| entries.contains(&p))
        };
        let bodies = self.symbols_in(done..limit).filter(has_body);
        let bodies: Vec<_> = bodies.filter_map(|i| Some((self.symbols[i].place?, i))).collect();
        for &(start, symbol) in &bodies {
            if start < done {
                continue;
            }
            let end = match self.symbols[symbol].raw.size {
                0 => bodies.get(bodies.partition_point(|b| b.0 <= start)).map_or(limit, |b| b.0),
                size => start.at(start.offset.saturating_add(size)).min(limit),
            };
            let mut piece = self.piece(start..end, Some(symbol));
            let gap = start.offset - done.offset;
            if piece.content == Content::Code {
                piece.is_kernel = entries.contains(&start);
                let wanted = if piece.is_kernel { KERNEL_ALIGN } else { (gap + 1).max(4) };
                piece.align = piece.align.min(wanted.next_power_of_two());
            }
            piece.padding = self.filler(done..start).filter(|_| gap < piece.align);
            if gap > 0 && piece.padding.is_none() {
                self.pieces.push(self.piece(done..start, None));
            }
            self.pieces.push(piece);
            done = end;
        }
        if done < limit || limit.offset == 0 {
            self.pieces.push(self.piece(done..limit, None));
        }
    }

    fn piece(&self, places: Range<Place>, symbol: Option<usize>) -> Piece {
        let (Range { start, end }, section) =
            (places.clone(), &self.sections[places.start.section]);
        let content = match symbol.map(|index| &self.symbols[index]) {
            Some(symbol) if self.is_descriptor(symbol) => Content::Descriptor,
            _ if !section.is_code() => Content::Data,
            Some(symbol) if symbol.raw.kind == elf::STT_OBJECT => Content::Data,
            Some(_) => Content::Code,
            None => self.filler(places).map_or(Content::Code, Content::Filler),
        };
        // Data is taken to need all the alignment that it has.
        let natural = section.align().min(1 << start.offset.trailing_zeros().min(32));
        let align = match content {
            Content::Descriptor => natural.min(SIZE as u64),
            Content::Code | Content::Filler(_) if symbol.is_none() => 1,
            _ => natural,
        };
        let wave_size = self.isa.wave_size();
        Piece {
            start,
            end,
            content,
            symbol,
            align,
            padding: None,
            wave_size,
            is_kernel: false,
            is_selected: false,
        }
    }

    /// The word that `places` are filled with, if nothing else is there. Only code has padding
    /// that is surely no more than that: elsewhere zeros may be a constant with no name.
    fn filler(&self, places: Range<Place>) -> Option<u32> {
        let length = usize::try_from(places.end.offset - places.start.offset).ok()?;
        let (words, []) = self.bytes_from(places.start).get(..length)?.as_chunks() else {
            return None;
        };
        let word = *words.first()?;
        let is_filler = self.sections[places.start.section].is_code()
            && places.start.offset.is_multiple_of(4)
            && words.iter().all(|&other| other == word)
            && self.symbols_in(places.clone()).is_empty()
            && self.references.range(places).next().is_none()
            && self.isa.decode(&word).is_none_or(|instruction| {
                word == [0; 4] || word == NOP || instruction.mnemonic() == "s_code_end"
            });
        is_filler.then_some(u32::from_le_bytes(word))
    }

    /// The index of the last piece of its section that starts at or before `place`.
    pub fn piece_at(&self, place: Place) -> Option<usize> {
        let index = self.pieces.partition_point(|piece| piece.start <= place).checked_sub(1)?;
        (self.pieces[index].start.section == place.section).then_some(index)
    }
}
