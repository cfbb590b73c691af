//! Where to change an input, and seeded changes to make there.

use std::ops::Range;

use fastrand::Rng;
use object::{Object, ObjectSection};

/// Numbers at the edges of the types that hold them.
const EDGES: &[&str] = &[
    "0",
    "-1",
    "255",
    "65536",
    "0x7fffffff",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "0xffffffffffffffff",
    "99999999999999999999999",
    "1e999",
];

/// The part of an input where a change is likely to reach the parser under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    /// Anywhere in a text, which may grow and shrink.
    Text,
    /// Anywhere in a binary file, but mostly its headers and whatever isn't padding.
    Binary,
    /// The sections whose names start with one of these.
    Sections(&'static [&'static str]),
}

impl Focus {
    /// A range of `bytes` to change. In a binary file it must keep its length, or every offset
    /// after it would be wrong and little would be read.
    pub fn pick(self, bytes: &[u8], random: &mut Rng) -> Range<usize> {
        match self {
            Self::Text => 0..bytes.len(),
            Self::Binary => window(bytes, random),
            Self::Sections(prefixes) => {
                section(bytes, prefixes, random).unwrap_or_else(|| window(bytes, random))
            }
        }
    }

    /// `sound` with a few changes.
    pub(crate) fn damage(self, sound: &[u8], random: &mut Rng) -> Vec<u8> {
        let mut bytes = sound.to_vec();
        for _ in 0..random.usize(1..6) {
            let range = self.pick(&bytes, random);
            match self {
                _ if range.is_empty() => {}
                Self::Text => edit_text(&mut bytes, random),
                _ => overwrite(&mut bytes[range], random),
            }
        }
        if !matches!(self, Self::Sections(_)) && random.u8(..20) == 0 {
            bytes.truncate(random.usize(..=bytes.len()));
        }
        bytes
    }
}

fn section(bytes: &[u8], prefixes: &[&str], random: &mut Rng) -> Option<Range<usize>> {
    let file = object::File::parse(bytes).ok()?;
    let is_wanted = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let ranges: Vec<_> = (file.sections().filter(|section| section.name().is_ok_and(is_wanted)))
        .filter_map(|section| section.file_range())
        .map(|(start, size)| start as usize..start.saturating_add(size) as usize)
        .filter(|range| !range.is_empty() && range.end <= bytes.len())
        .collect();
    random.choice(ranges)
}

/// Some bytes near either end, where headers and tables lie, or around a byte that isn't zero.
fn window(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    const NEAR: usize = 2048;
    const HALF: usize = 32;
    let near = random.usize(..=bytes.len().min(NEAR));
    let middle = match random.u8(..5) {
        0 => near,
        1 => bytes.len() - near,
        _ => std::iter::repeat_with(|| random.usize(..=bytes.len()))
            .take(200)
            .find(|&at| bytes.get(at).is_some_and(|&byte| byte != 0))
            .unwrap_or(near),
    };
    middle.saturating_sub(HALF)..bytes.len().min(middle + HALF)
}

fn overwrite(bytes: &mut [u8], random: &mut Rng) {
    let at = random.usize(..bytes.len());
    let field = at..bytes.len().min(at + (1 << random.u8(..4)));
    match random.u8(..6) {
        0 => bytes[at] ^= 1 << random.u8(..8),
        1 => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-8..=8)),
        2 => random.fill(&mut bytes[field]),
        3 => bytes.copy_within(field.clone(), random.usize(..=bytes.len() - field.len())),
        _ => bytes[field].fill([0, 0x7f, 0x80, 0xff][random.usize(..4)]),
    }
}

fn edit_text(text: &mut Vec<u8>, random: &mut Rng) {
    // The run of bytes, all of one class, that holds some byte of the text.
    let mut run = |is_inside: fn(&u8) -> bool| {
        let at = random.usize(..text.len());
        let before = text[..at].iter().rev().take_while(|byte| is_inside(byte)).count();
        at - before
            ..text
                .len()
                .min(at + 1 + text[at + 1..].iter().take_while(|byte| is_inside(byte)).count())
    };
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (word, other_word) = (run(is_word), run(is_word));
    let (line, other_line) = (run(|&byte| byte != b'\n'), run(|&byte| byte != b'\n'));
    let digit = text[word.start..].iter().position(u8::is_ascii_digit).map(|at| word.start + at);
    let number =
        digit.map(|at| at..at + text[at..].iter().take_while(|byte| is_word(byte)).count());
    let (range, new) = match (random.u8(..8), number) {
        (0..3, Some(number)) => (number, EDGES[random.usize(..EDGES.len())].into()),
        (3, _) => (word, Vec::new()),
        (4, _) => (word, text[other_word].to_vec()),
        (5, _) => (line, text[other_line].to_vec()),
        (6, _) => (line, Vec::new()),
        _ => (word.start..word.start + 1, vec![random.u8(..)]),
    };
    text.splice(range, new);
}
