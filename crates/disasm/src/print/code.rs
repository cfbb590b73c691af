//! Instructions, with labels and symbols for what they refer to.

use std::ops::Range;

use gcnkit_isa::Instruction;
use gcnkit_object::{Field, RelocationKind};
use gcnkit_output::Text;

use super::flow::Pressures;
use super::{Marks, Printer};
use crate::Location;
use crate::program::{Base, Piece, Place, Reference};

/// Where comments after instructions start, counting the tab as one.
const COMMENT_COLUMN: usize = 56;

impl Printer<'_, '_> {
    pub(super) fn code(&self, marks: &mut Marks, out: &mut Vec<u8>) {
        let (program, piece) = (self.program, marks.piece);
        let section = program.sections[piece.start.section].header.index;
        let mut references = program.references.range(piece.start..piece.end).peekable();
        let (mut shown, pressures) = (Location::default(), self.pressures(piece));
        if let Some(pressures) = &pressures {
            pressures.write_peak(out);
        }
        self.in_wave_size(piece, out, |out| {
            program.walk(piece, |Range { start: place, end }, instruction| {
                self.marks(place, marks, out);
                if let Some(source) = self.source {
                    source.advance(&mut shown, section, program.address(place), out);
                }
                let mut within = std::iter::from_fn(|| references.next_if(|(at, _)| **at < end));
                let (first, more) = (within.next(), within.count());
                match instruction.filter(|_| marks.next >= end.offset && more == 0) {
                    Some(instruction) => {
                        self.instruction(piece, place, instruction, first, pressures.as_ref(), out)
                    }
                    None => self.data(place..end, marks, out),
                }
            });
        });
    }

    #[inline]
    pub(super) fn instruction(
        &self,
        piece: &Piece,
        place: Place,
        instruction: &Instruction,
        reference: Option<(&Place, &Reference)>,
        pressures: Option<&Pressures>,
        out: &mut Vec<u8>,
    ) {
        let is_exact = self.exactness.holds_for(instruction, piece.wave_size);
        let reference = reference.map(|(at, reference)| (at.offset - place.offset, reference));
        let operand = reference.filter(|&(at, r)| is_exact && self.is_operand(instruction, at, r));
        if let (Some((distance, reference)), None) = (reference, operand) {
            self.relocation(distance, reference, out);
        }
        let start = out.len();
        out.push(b'\t');
        if !is_exact {
            super::data::write_words(out, instruction.bytes()).text(" ; ");
        }
        if let Some((_, reference)) = operand {
            let specifier = reference.kind.specifier;
            instruction.print_symbolic(out, &mut |out| self.expression(reference, specifier, out));
        } else if let Some(target) = self.program.branch_target(place, instruction) {
            instruction.print_symbolic(out, &mut |out| self.branch_label(target, out));
        } else {
            instruction.print(out);
        }
        if self.options.addresses || pressures.is_some() {
            out.spaces((start + COMMENT_COLUMN).saturating_sub(out.len())).text(" ;");
        }
        if self.options.addresses {
            out.text(" ").hex(self.program.address(place), 0);
        }
        if let Some(pressures) = pressures {
            pressures.write(place.offset, out);
        }
        out.push(b'\n');
    }

    pub(super) fn branch_label(&self, target: Place, out: &mut Vec<u8>) {
        match self.program.branch_symbol(target) {
            Some(index) => out.text(&self.program.symbols[index].name),
            None => self.label(target, out),
        };
    }

    /// Whether an operand of `instruction` can ask for `reference`, `distance` bytes into it.
    fn is_operand(&self, instruction: &Instruction, distance: u64, reference: &Reference) -> bool {
        let Reference { kind, base, addend } = *reference;
        let can_be_named = match base {
            Base::Symbol(index) => self.program.symbols[index].suits_operands(),
            Base::Place(_) => true,
            Base::Zero => false,
        };
        let is_branch = instruction.branch_target(0).is_some();
        let is_literal = instruction.literal_offset() == Some(distance as usize)
            && distance as usize + kind.size() == instruction.size();
        can_be_named
            && match kind.field {
                Field::Branch16 => {
                    is_branch && distance == 0 && addend == 0 && self.is_defined(base)
                }
                _ => is_literal && (kind.specifier.is_some() || kind == RelocationKind::REL32),
            }
    }

    fn is_defined(&self, base: Base) -> bool {
        self.program.place_of_base(base).is_some()
    }
}
