//! Parameter packs.
//!
//! A reference to a pack is written as a placeholder, in bytes that UTF-8 never uses: `PACK` and
//! the pack's number, then `MODIFIER` and a code for each pointer, reference or qualifier applied
//! to it. Those wait because their spelling depends on the element (`int&` and `&&` give `int&`).
//! An expansion copies its pattern once per element, replacing the placeholders.
//!
//! A conversion operator's type names template arguments before they are given. Each is treated
//! as a pack whose one element is filled in later.

use memchr::memchr;

use crate::parser::Parser;
use crate::text::{Form, Kind, Mark, Piece, PieceId};
use crate::types::Modifier;

const PACK: u8 = 0xff;
const MODIFIER: u8 = 0xfe;

/// A pack's number takes three bytes of seven bits.
const MAX_PACKS: usize = 1 << 21;

/// An element may hold placeholders itself, and in a malformed name they may form a cycle.
const MAX_ROUNDS: usize = 8;

impl Parser<'_> {
    /// Parses the elements of a symbol's argument pack, and gives a placeholder for them.
    pub fn bound_pack(&mut self) -> Option<PieceId> {
        // Elements wait among the arguments, since they may contain other symbols' packs.
        let first = self.memory.arguments.len();
        self.list(Self::end, |parser| {
            let start = parser.mark();
            let form = parser.template_argument()?;
            let id = parser.memory.text.remember(start, form);
            parser.memory.arguments.push(id);
            Some(())
        })?;
        let start = self.memory.pack_elements.len();
        self.memory.pack_elements.extend(self.memory.arguments.drain(first..));
        let placeholder = self.aside(|parser| parser.new_pack(start))?;
        Some(self.memory.text.remember_piece(placeholder))
    }

    /// Makes a pack of the elements from `start` on, and writes its placeholder.
    fn new_pack(&mut self, start: usize) -> Option<Form> {
        let number = Some(self.memory.packs.len()).filter(|&number| number < MAX_PACKS)?;
        self.memory.packs.push(start..self.memory.pack_elements.len());
        self.push([PACK, (number >> 14) as u8, (number >> 7) as u8 & 0x7f, number as u8 & 0x7f]);
        Some(Form::of(Kind::Placeholder))
    }

    /// Writes a placeholder for the argument `index` of the list that is yet to come.
    pub fn forward_reference(&mut self, index: usize) -> Option<Form> {
        self.memory.forward_references.push((self.memory.packs.len(), index));
        self.new_pack(self.memory.pack_elements.len())
    }

    /// Gives their values to all forward references but the first `keep`.
    pub fn bind_forward_references(&mut self, keep: usize) -> Option<()> {
        while self.memory.forward_references.len() > keep {
            let (pack, index) = self.memory.forward_references.pop()?;
            let argument = self.memory.arguments[self.find_argument(0, index)?];
            let element = self.memory.pack_elements.len();
            self.memory.pack_elements.push(argument);
            self.memory.packs[pack] = element..element + 1;
        }
        Some(())
    }

    /// Notes that `modifier` applies to whatever replaces the placeholder just written.
    pub fn defer(&mut self, modifier: Modifier) -> Form {
        self.push([MODIFIER, modifier]);
        Form::of(Kind::Placeholder)
    }

    /// Parses a pattern and writes it once for each element of the packs that it names.
    pub fn expansion(&mut self, pattern: impl FnOnce(&mut Self) -> Option<Form>) -> Option<Form> {
        let pattern = self.aside(pattern)?;
        let text = self.memory.text.bytes(pattern);
        let Some(offset) = memchr(PACK, text) else {
            self.paste(pattern)?;
            self.push("...");
            return Some(Form::PLAIN);
        };
        let start = self.memory.text.len();
        for index in 0..self.memory.packs.get(pack_number(&text[offset..])?)?.len() {
            self.list_item(start, |parser| parser.paste_element(pattern, index))?;
        }
        Some(Form::PLAIN)
    }

    /// Replaces the placeholders since `start` that no expansion took with their first elements.
    pub fn resolve_placeholders(&mut self, start: Mark) -> Option<()> {
        for _ in 0..MAX_ROUNDS {
            if self.memory.packs.is_empty() || memchr(PACK, self.memory.text.since(start)).is_none()
            {
                return Some(());
            }
            let whole = self.memory.text.cut(start, Form::PLAIN);
            self.paste_element(whole, 0)?;
        }
        None
    }

    /// Pastes `pattern` with element `index` of each pack in place of its placeholder.
    fn paste_element(&mut self, mut pattern: Piece, index: usize) -> Option<()> {
        self.memory.text.charge(pattern.len())?;
        while let Some(offset) = memchr(PACK, self.memory.text.bytes(pattern)) {
            self.paste(pattern.slice(0, offset))?;
            let pack =
                self.memory.packs.get(pack_number(&self.memory.text.bytes(pattern)[offset..])?)?;
            let element = self.memory.pack_elements[pack.clone()].get(index).copied();
            pattern = pattern.slice(offset + 4, pattern.len());
            let start = self.mark();
            let mut form =
                self.paste(element.map(|id| self.memory.text.piece(id)).unwrap_or_default())?;
            while let &[MODIFIER, modifier, ..] = self.memory.text.bytes(pattern) {
                form = self.modify(start, form, modifier)?;
                pattern = pattern.slice(2, pattern.len());
            }
        }
        self.paste(pattern).map(drop)
    }
}

fn pack_number(placeholder: &[u8]) -> Option<usize> {
    Some(placeholder.get(1..4)?.iter().fold(0, |number, &byte| number << 7 | usize::from(byte)))
}
