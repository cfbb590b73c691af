//! Finds where a piece of code branches to, and decides how each reference is spelled.

use std::ops::Range;

use gcnkit_isa::Instruction;

use super::addresses::AddressTracker;
use super::{Base, Content, Piece, Place, Program, Reference, Symbol};

/// What is found in one piece.
#[derive(Default)]
pub struct Scan {
    pub branch_targets: Vec<Place>,
    /// New references, and ones that replace those of relocations.
    pub references: Vec<(Place, Reference)>,
    pub warnings: Vec<String>,
}

impl Program<'_> {
    /// Calls `visit` with the places and the instruction of each step through a piece of code.
    /// Bytes that are no instruction come four at a time.
    #[inline]
    pub fn walk(&self, piece: &Piece, mut visit: impl FnMut(Range<Place>, Option<&Instruction>)) {
        let (isa, mut place) = (self.isa.with_wave_size(piece.wave_size), piece.start);
        let mut rest = self.bytes_of(piece);
        while !rest.is_empty() {
            let instruction = isa.decode(rest);
            let size = instruction.as_ref().map_or(rest.len().min(4), Instruction::size);
            visit(place..place.plus(size), instruction.as_ref());
            (place, rest) = (place.plus(size), &rest[size..]);
        }
    }

    /// The bytes of a piece of code.
    pub fn bytes_of(&self, piece: &Piece) -> &[u8] {
        &self.bytes_from(piece.start)[..(piece.end.offset - piece.start.offset) as usize]
    }

    pub(super) fn scan(&self, piece: &Piece) -> Scan {
        let mut scan = Scan::default();
        if piece.content != Content::Code {
            return scan;
        }
        let mut addresses = AddressTracker::new(self);
        self.walk(piece, |places, instruction| {
            let Some(instruction) = instruction else { return };
            scan.branch_targets.extend(self.branch_target(places.start, instruction));
            addresses.step(places.start, instruction, &mut scan);
        });
        addresses.finish(&mut scan);
        scan
    }

    /// Where the instruction at `place` branches to, if a label can stand there.
    #[inline]
    pub fn branch_target(&self, place: Place, instruction: &Instruction) -> Option<Place> {
        let target = place.at(instruction.branch_target(place.offset)?);
        let is_relocated = self.references.contains_key(&place);
        (!is_relocated && target <= self.pieces[self.piece_at(target)?].end).then_some(target)
    }

    /// The symbol that a branch to `target` names. A global one would need a relocation.
    pub fn branch_symbol(&self, target: Place) -> Option<usize> {
        self.symbol_at(target, |symbol| symbol.is_local() && symbol.suits_operands())
    }

    /// `reference`, from a symbol if one names its place, or else from a place that can be labelled.
    pub(super) fn named(&self, reference: Reference) -> Reference {
        let place = match reference.base {
            Base::Place(place) => place,
            Base::Symbol(index) => match &self.symbols[index] {
                // Only its own name reaches a symbol's slot in the global offset table.
                _ if reference.kind.base == gcnkit_object::Base::GotSlot => return reference,
                symbol @ Symbol { place: Some(place), .. }
                    if symbol.is_local() && !symbol.suits_operands() =>
                {
                    *place
                }
                _ => return reference,
            },
            Base::Zero => return reference,
        };
        let Some(piece) = self.piece_at(place).map(|index| &self.pieces[index]) else {
            return reference;
        };
        let name = |place| self.symbol_at(place, |s| s.names_its_place()).map(|i| (i, place));
        let is_variable = piece.content != Content::Code && piece.symbol.is_some();
        let (base, from) = match name(place).or_else(|| name(piece.start).filter(|_| is_variable)) {
            Some((symbol, from)) => (Base::Symbol(symbol), from),
            None => (Base::Place(place.min(piece.end)), place.min(piece.end)),
        };
        let addend = reference.addend.wrapping_add_unsigned(place.offset - from.offset);
        Reference { base, addend, ..reference }
    }
}
