//! Finds the opcodes of every format, by disassembling its seeds with each opcode in turn.

use super::oracle::{Oracle, Reading, padded};
use super::spec::formats::{Attributes, Field, Format};
use super::spec::{matches, number};
use super::syntax::Line;
use anyhow::Result;

/// A word that decodes.
#[derive(Clone)]
pub struct Found<'a> {
    pub format: &'a Format,
    pub opcode: u64,
    pub word: u128,
    pub line: Line,
    /// The word as LLVM encodes it again, which shows what it puts in ignored bits.
    pub encoded: u128,
    /// Dwords to put after it, for a literal or further addresses.
    pub padding: usize,
}

impl Found<'_> {
    /// The bytes of another word of its size, with its padding.
    pub fn with(&self, word: u128) -> Vec<u8> {
        padded(word, self.format.size(), self.padding)
    }
}

/// The `hint` lines of a format, without their first word.
pub fn hints<'a>(format: &'a Format, hint: &'a str) -> impl Iterator<Item = &'a [&'static str]> {
    format.hints.iter().filter(move |line| line[0] == hint).map(|line| &line[1..])
}

/// One opcode with the alternatives of one `seed` line.
struct Trial<'a> {
    format: &'a Format,
    opcode: u64,
    words: Vec<u128>,
    only: &'a str,
}

pub fn sweep<'a>(oracle: &Oracle, formats: &'a [Format]) -> Result<Vec<Found<'a>>> {
    let trials: Vec<Trial> = formats.iter().flat_map(trials).collect();
    let bytes = |trial: &Trial, word: u128| padded(word, trial.format.size(), 3);
    let words: Vec<Vec<u8>> =
        trials.iter().flat_map(|t| t.words.iter().map(move |&word| bytes(t, word))).collect();
    let mut readings = oracle.disassemble(&words, true)?.into_iter();
    let choose = |trial: &Trial<'a>| {
        let Trial { format, opcode, .. } = *trial;
        let valid = trial.words.iter().zip(&mut readings).filter_map(|pair| match pair {
            (&word, Reading::Valid(read)) if read.bytes.len() >= format.size() => {
                Some((word, read))
            }
            _ => None,
        });
        let doubtful = |text: &str| text.contains("/*") || text.contains("invalid");
        let (word, read) = valid.min_by_key(|(_, read)| doubtful(&read.text))?;
        let line = Line::parse(&read.text, format);
        let encoded = read.word();
        let least = if format.name == "mimg" { 3 } else { 1 };
        let padding = ((read.bytes.len() - format.size()) / 4).max(least);
        let found = Found { format, opcode, word, line, encoded, padding };
        matches(trial.only, &found.line.mnemonic).then_some(found)
    };
    Ok(trials.iter().filter_map(choose).collect())
}

fn trials(format: &Format) -> Vec<Trial<'_>> {
    let below = hints(format, "opcode").find_map(|line| Attributes(line.to_vec()).get("below"));
    let mut trials = Vec::new();
    for opcode in 0..below.map_or(1 << format.opcode.bits().count(), number) {
        for seed in hints(format, "seed") {
            let base = format.prefix | format.opcode.place(opcode);
            let word =
                |settings: &[&str]| settings.iter().fold(base, |w, s| w | setting(format, s));
            let words = seed.split(|&word| word == "|").map(word).collect();
            let only = Attributes(seed.to_vec()).get("for").unwrap_or("*");
            trials.push(Trial { format, opcode, words, only });
        }
    }
    trials
}

/// The bits that `slot=value` or `field=value` sets.
fn setting(format: &Format, text: &str) -> u128 {
    match text.split_once('=').expect("NAME=VALUE") {
        ("for", _) => 0,
        (bits, value) if bits.starts_with(|c: char| c.is_ascii_digit()) => {
            Field::parse(bits, 0).place(number(value))
        }
        (slot, value) => format.slot(slot).field.place(number(value)),
    }
}
