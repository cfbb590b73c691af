//! Bytes to instructions.

use crate::instruction::{Instruction, MOST_BYTES};
use crate::isa::Isa;
use crate::operand::{self, constant::Constant};
use crate::table::{
    BUCKETS, CANDIDATES, DECODERS, FORMS, Form, Half, OPCODE_FIELDS, Suffix, model, shape,
};

/// Each model has a decoder for each value of the top nine bits of the first dword, then two for
/// the second halves of dual instructions.
const TOPS: usize = 512;

impl Isa {
    /// Decodes the instruction that `bytes` starts with. After `None`, skip four bytes.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Option<Instruction> {
        let window = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut window = [0; MOST_BYTES];
            window[..bytes.len()].copy_from_slice(bytes);
            window
        });
        let word = u128::from_le_bytes(*window.first_chunk()?);
        for &candidate in self.candidates((word as u32 >> 23) as usize, word) {
            let Some(form) = self.matching(candidate, word) else { continue };
            let mut instruction = Instruction::new(self, form, canonical_word(form, word));
            instruction.bytes = window;
            if instruction.complete(word).is_some() && instruction.size() <= bytes.len() {
                return Some(instruction);
            }
        }
        None
    }

    /// Decodes all of `bytes`, giving each instruction with its offset.
    pub fn instructions(self, bytes: &[u8]) -> Instructions<'_> {
        Instructions { isa: self, bytes, offset: 0 }
    }

    /// The forms with the opcode of `word`, as indices.
    #[inline(always)]
    fn candidates(self, decoder: usize, word: u128) -> &'static [u16] {
        let decoder = DECODERS[usize::from(self.model) * (TOPS + 2) + decoder] as usize;
        let opcode = OPCODE_FIELDS[decoder & 0xff].get(word) as usize;
        let bucket = BUCKETS[(decoder >> 8) + opcode] as usize;
        &CANDIDATES[bucket >> 8..][..bucket & 0xff]
    }

    /// A candidate, if `word` has its fixed bits.
    #[inline(always)]
    fn matching(self, candidate: u16, word: u128) -> Option<&'static Form> {
        let form = &FORMS[usize::from(candidate)];
        let shape = form.shape();
        let matches = word & shape.mask == shape.value
            && (self.has(form.targets)
                || self.any_wave && self.with_wave_size(32).has(form.targets))
            && (shape.size < 16 || shape.opcode.get(word) == u64::from(form.opcode));
        matches.then_some(form)
    }
}

/// `word` with the bits that the form ignores set as in an encoding.
#[inline]
fn canonical_word(form: &Form, word: u128) -> u128 {
    let shape = form.shape();
    word & shape.used | shape.ones & !shape.used
}

impl Instruction {
    /// LLVM reads a literal on gfx950 even where the hardware has none.
    fn reads_literal(&self) -> bool {
        (self.may_have_literal() || self.isa.model == model::GFX950)
            && self.form.shape().suffix != Suffix::Sdwa
    }

    fn add_second_half(&mut self, raw: u128) -> Option<()> {
        let candidates = self.isa.candidates(TOPS + usize::from(self.size == 12), raw);
        let second = candidates.iter().find_map(|&candidate| self.isa.matching(candidate, raw))?;
        self.word |= canonical_word(second, raw);
        self.second = Some(second);
        second.shape().operands().try_for_each(|slot| operand::decode(self, slot))
    }

    /// Checks the operands, and finds what follows the word: a second half, addresses, a literal.
    #[inline(always)]
    fn complete(&mut self, raw: u128) -> Option<()> {
        let shape = self.form.shape();
        if shape.half == Half::X {
            self.add_second_half(raw)?;
        }
        for slot in shape.operands() {
            operand::decode(self, slot)?;
        }
        if shape.flags & shape::VERBOSE != 0 {
            shape.modifiers().try_for_each(|slot| operand::decode_modifier(self, slot))?;
        }
        if self.literal_size != 0 {
            let bytes =
                self.bytes.get(self.size()..)?.first_chunk().filter(|_| self.reads_literal())?;
            let value = u64::from_le_bytes(*bytes);
            self.literal =
                Constant::plain(if self.literal_size == 4 { value & 0xffff_ffff } else { value });
            self.size += self.literal_size;
        }
        Some(())
    }
}

/// The instructions in some bytes: see [`Isa::instructions`].
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    isa: Isa,
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Iterator for Instructions<'a> {
    /// An offset, with an instruction or else the bytes that are skipped, at most four.
    type Item = (usize, Result<Instruction, &'a [u8]>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (offset, rest) =
            (self.offset, self.bytes.get(self.offset..).filter(|r| !r.is_empty())?);
        let Some(instruction) = self.isa.decode(rest) else {
            self.offset += 4;
            return Some((offset, Err(&rest[..rest.len().min(4)])));
        };
        self.offset += instruction.size();
        Some((offset, Ok(instruction)))
    }
}
