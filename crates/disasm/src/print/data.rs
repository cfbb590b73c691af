//! Bytes that aren't instructions: pointers, strings, runs and plain words.

use std::ops::Range;

use gcnkit_object::RelocationKind;
use gcnkit_output::Text;

use super::{Marks, Printer};
use crate::program::{Content, Place, Reference};

/// The shortest text that is taken for a string.
const MIN_STRING: usize = 4;
/// The bytes on a line of words; a run of one word is worth a directive if it is longer.
const ROW: usize = 16;

impl Printer<'_, '_> {
    pub(super) fn data(&self, places: Range<Place>, marks: &mut Marks, out: &mut Vec<u8>) {
        let (program, mut place) = (self.program, places.start);
        let section = &program.sections[place.section];
        while place < places.end {
            self.marks(place, marks, out);
            let mut end = places.end.min(place.at(marks.next));
            let mut references = program.references.range(place..end).peekable();
            let here = references.next_if(|(at, _)| **at == place);
            end = references.next().map_or(end, |(at, _)| *at);
            let length = (end.offset - place.offset) as usize;
            if section.is_blank {
                out.text("\t.zero ").decimal(length).push(b'\n');
            } else if let Some(size) = here.and_then(|(_, r)| self.pointer(r, length, out)) {
                end = place.plus(size);
            } else {
                write_bytes(
                    out,
                    &program.bytes_from(place)[..length],
                    marks.piece.content == Content::Data,
                );
            }
            place = end;
        }
    }

    /// Prints `reference`. If that takes the place of some of the next `room` bytes, says how many.
    fn pointer(&self, reference: &Reference, room: usize, out: &mut Vec<u8>) -> Option<usize> {
        const FORMS: [(&RelocationKind, &str, &str); 3] = [
            (RelocationKind::ABS64, "\t.quad ", "\n"),
            (RelocationKind::REL64, "\t.quad ", "-.\n"),
            (RelocationKind::ABS32, "\t.long ", "\n"),
        ];
        let form = FORMS.iter().find(|form| form.0 == reference.kind && form.0.size() <= room);
        let Some((kind, before, after)) = form else {
            self.relocation(0, reference, out);
            return None;
        };
        self.expression(reference, None, out.text(before));
        out.text(after);
        Some(kind.size())
    }
}

/// Appends lines that give `bytes`.
pub fn write_bytes(out: &mut Vec<u8>, mut bytes: &[u8], may_hold_text: bool) {
    while !bytes.is_empty() {
        let is_text = |byte: &&u8| may_hold_text && matches!(byte, b' '..=b'~' | b'\n' | b'\t');
        let text = bytes.iter().take_while(is_text).count();
        let words = bytes.as_chunks::<4>().0;
        let run = words.iter().take_while(|&word| word == &words[0]).count();
        out.push(b'\t');
        let length = if 4 * run > ROW {
            let word = u32::from_le_bytes(words[0]);
            out.text(".fill ").decimal(run).text(", 4, 0x").hex(word.into(), 8);
            4 * run
        } else if text >= ROW || text >= MIN_STRING && bytes.get(text) == Some(&0) {
            write_string(out, bytes, text)
        } else if words.is_empty() {
            write_list(out, ".byte ", bytes.iter().map(|&byte| byte.into()), 2);
            bytes.len()
        } else {
            let length = ROW.min(4 * words.len());
            write_words(out, &bytes[..length]);
            length
        };
        out.push(b'\n');
        bytes = &bytes[length..];
    }
}

/// Writes the first `length` of `bytes` and the NUL after them, if any. Returns what it covered.
fn write_string(out: &mut Vec<u8>, bytes: &[u8], length: usize) -> usize {
    let is_terminated = bytes.get(length) == Some(&0);
    out.text(if is_terminated { ".asciz \"" } else { ".ascii \"" });
    for &byte in &bytes[..length] {
        match byte {
            b'\'' => out.push(byte),
            _ => out.extend(byte.escape_ascii()),
        }
    }
    out.push(b'"');
    length + usize::from(is_terminated)
}

/// Appends `.long` and the whole words of `bytes`.
pub fn write_words<'o>(out: &'o mut Vec<u8>, bytes: &[u8]) -> &'o mut Vec<u8> {
    let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into());
    write_list(out, ".long ", words, 8);
    out
}

fn write_list(
    out: &mut Vec<u8>,
    directive: &str,
    values: impl Iterator<Item = u64>,
    digits: usize,
) {
    for (index, value) in values.enumerate() {
        out.text(if index == 0 { directive } else { ", " }).text("0x").hex(value, digits);
    }
}
