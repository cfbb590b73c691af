//! An instruction, its bytes and its text.

use crate::isa::Isa;
use crate::operand::constant::{Constant, Wrap};
use crate::operand::image::ImageSizes;
use crate::operand::{self, Kind};
use crate::register::Register;
use crate::statement::NumbersOnly;
use crate::table::{Form, shape, traits};
use gcnkit_output::Text;
use std::fmt;

/// Writes a branch target or a literal in place of its number.
pub(crate) type Symbol<'a, 'b> = Option<&'a mut (dyn FnMut(&mut Vec<u8>) + 'b)>;

/// The longest instruction is an image with three dwords of further addresses.
pub(crate) const MOST_BYTES: usize = 20;

/// One instruction. It is `Copy` and holds its own bytes.
#[derive(Clone, Copy)]
pub struct Instruction {
    /// The bits that its slots read, with those that it ignores as LLVM encodes them.
    pub(crate) word: u128,
    pub(crate) form: &'static Form,
    /// The second half of a dual instruction.
    pub(crate) second: Option<&'static Form>,
    /// Its literal as the bytes hold it or, if it was parsed, its literal or immediate as written.
    pub(crate) literal: Constant,
    /// How the operand that is always the literal was written.
    pub(crate) constant_wrap: Wrap,
    pub(crate) isa: Isa,
    pub(crate) bytes: [u8; MOST_BYTES],
    pub(crate) size: u8,
    pub(crate) literal_size: u8,
    pub(crate) image: ImageSizes,
    /// The lane masks that were written for the other wave size, where either is allowed.
    pub(crate) other_wave: u8,
    pub(crate) is_parsed: bool,
}

impl Instruction {
    #[inline]
    pub(crate) fn new(isa: Isa, form: &'static Form, word: u128) -> Instruction {
        Instruction {
            word,
            form,
            second: None,
            literal: Constant::plain(0),
            isa,
            bytes: [0; MOST_BYTES],
            size: form.shape().size,
            literal_size: 0,
            image: ImageSizes::default(),
            constant_wrap: Wrap::None,
            other_wave: 0,
            is_parsed: false,
        }
    }

    /// The bytes it was decoded from or assembles to, its literal included.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.size()]
    }

    /// Its length in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.size.into()
    }

    /// The mnemonic as printed, such as `v_add_f32_e32`; of a dual instruction, the first.
    pub fn mnemonic(&self) -> &'static str {
        self.form.mnemonic.text()
    }

    /// The instruction set that it belongs to.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Appends LLVM's text, with no indent and no newline.
    #[inline]
    pub fn print(&self, out: &mut Vec<u8>) {
        self.print_with(out, None);
    }

    /// As [`print`](Self::print), but `symbol` writes the branch target or the literal.
    pub fn print_symbolic(&self, out: &mut Vec<u8>, symbol: &mut dyn FnMut(&mut Vec<u8>)) {
        self.print_with(out, Some(symbol));
    }

    #[inline]
    fn print_with(&self, out: &mut Vec<u8>, mut symbol: Symbol) {
        self.print_form(self.form, out, &mut symbol);
        if let Some(second) = self.second {
            self.print_form(second, out.text(" :: "), &mut symbol);
        }
    }

    fn print_form(&self, form: &Form, out: &mut Vec<u8>, symbol: &mut Symbol) {
        form.mnemonic.print(out);
        if form.is(traits::SPACED) && self.has_second_space() {
            out.push(b' ');
        }
        let shape = form.shape();
        let mut is_listed = false;
        for slot in shape.operands() {
            if is_listed {
                out.text(", ");
            } else {
                out.push(b' ');
            }
            operand::print(self, slot, out, symbol);
            is_listed = slot.kind != Kind::ExportTarget;
        }
        if self.word & shape.optional != shape.defaults || shape.flags & shape::VERBOSE != 0 {
            shape.modifiers().for_each(|slot| operand::print_modifier(self, slot, out));
        }
    }

    fn has_second_space(&self) -> bool {
        self.form.shape().operands().len() == 0
            || self.image.data != 0 && self.size > self.form.shape().size
    }

    #[inline]
    pub(crate) fn forms(&self) -> impl Iterator<Item = &'static Form> + use<> {
        std::iter::once(self.form).chain(self.second)
    }

    /// Where a direct branch or call at `address` goes.
    #[inline]
    pub fn branch_target(&self, address: u64) -> Option<u64> {
        let slot = self.form.shape().operands().last().filter(|slot| slot.kind == Kind::Branch)?;
        Some(address.wrapping_add_signed(4 + 4 * slot.field.get_signed(self.word)))
    }

    /// The offset of its literal in [`bytes`](Self::bytes), where a relocation may apply.
    #[inline]
    pub fn literal_offset(&self) -> Option<usize> {
        (self.literal_size != 0).then(|| usize::from(self.size - self.literal_size))
    }

    /// Whether it was decoded from bytes whose effect may be undefined: a `v_cmpx` that writes only
    /// `exec`, with another register in the field of its destination.
    pub fn is_doubtful(&self) -> bool {
        let shape = self.form.shape();
        let names_exec = shape.ones as u8 & !shape.mask as u8 == Register::EXEC as u8;
        names_exec && self.form.is(traits::VALU) && self.bytes[0] != Register::EXEC as u8
    }

    /// Whether its text assembles back to exactly its bytes.
    pub fn round_trips(&self) -> bool {
        let mut text = Vec::with_capacity(256);
        self.print(&mut text);
        let parsed = self.isa.parse_quietly(&text, &mut NumbersOnly);
        parsed.is_some_and(|parsed| parsed.instruction.bytes() == self.bytes())
    }

    /// The same instruction as LLVM encodes it after decoding: without the bits that it ignores,
    /// with tuples aligned, and with each constant in the form that its text would get.
    pub fn canonical(&self) -> Instruction {
        if self.is_parsed {
            return *self;
        }
        let (mut canonical, mut literal) = (*self, None);
        canonical.word |= self.forms().fold(0, |word, form| word | form.ones());
        for slot in self.forms().flat_map(|form| form.shape().operands()) {
            literal = literal.or(operand::canonicalize(self, slot, &mut canonical));
        }
        canonical.size -= self.literal_size;
        canonical.store(literal.filter(|_| self.may_have_literal()));
        canonical
    }

    /// Before gfx10 only the shortest encodings have room for a literal.
    #[inline]
    pub(crate) fn may_have_literal(&self) -> bool {
        self.form.shape().size == 4 || self.isa.since(crate::table::model::GFX1010)
    }

    /// Writes the word into the bytes, and after them a literal of four or eight bytes.
    #[inline]
    pub(crate) fn store(&mut self, literal: Option<(u64, u8)>) {
        let size = usize::from(self.form.shape().size);
        if self.size() == size {
            self.bytes[..16].copy_from_slice(&self.word.to_le_bytes());
        } else {
            self.bytes[..size].copy_from_slice(&self.word.to_le_bytes()[..size]);
        }
        self.literal_size = 0;
        if let Some((value, length)) = literal {
            let room = self.bytes.iter_mut().skip(self.size.into());
            self.literal_size =
                room.zip(value.to_le_bytes()).map(|(b, v)| *b = v).take(length.into()).count()
                    as u8;
            self.size += self.literal_size;
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.print(&mut text);
        formatter.pad(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self} {:02x?}", self.bytes())
    }
}
