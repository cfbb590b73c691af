//! Differential tests of the instruction crate against LLVM, on inputs near real ones.

use super::oracle::{Oracle, PADDING, Reading, Verdict, without_comments};
use super::spec::matches;
use anyhow::Result;
use fastrand::Rng;
use gcnkit_isa::{Instruction, Isa};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

/// How often we agreed with LLVM.
#[derive(Default)]
pub struct Score {
    pub compared: usize,
    /// Inputs on which LLVM crashes.
    pub crashes: usize,
    pub differences: Vec<String>,
}

/// The lines of assembly files that hold just one instruction, by mnemonic.
pub struct Statements(pub BTreeMap<String, Vec<String>>);

impl Statements {
    pub fn read(files: &[PathBuf]) -> Result<Statements> {
        let mut groups: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for file in files {
            for line in String::from_utf8_lossy(&fs::read(file)?).lines() {
                let code = line.split("//").next().and_then(|line| line.split(';').next());
                let code = code.unwrap_or_default().trim();
                let name = code.split_whitespace().next().unwrap_or_default();
                let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                let is_plain = !code.contains(['=', '\\', '#', '/', '@']);
                if is_name && is_plain && (name.contains('_') || name.starts_with("exp")) {
                    groups.entry(name.into()).or_default().insert(code.into());
                }
            }
        }
        Ok(Statements(groups.into_iter().map(|(name, all)| (name, Vec::from_iter(all))).collect()))
    }

    /// At most `each` lines of every mnemonic.
    pub fn sample(&self, each: usize, rng: &mut Rng) -> Vec<String> {
        self.0.values().flat_map(|lines| rng.choose_multiple(lines.iter().cloned(), each)).collect()
    }
}

fn isa(oracle: &Oracle) -> Result<Isa> {
    Ok(Isa::new(oracle.processor)?.with_features(&oracle.features)?)
}

/// Each crash costs a new process, so the two commonest kinds are not put to LLVM: an SDWA select
/// of 7, and a literal in VOP3 on the oldest processors.
fn is_known_to_crash(oracle: &Oracle, word: &[u8]) -> bool {
    let word = word.iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let is_sdwa = word & 0x8000_01ff == 0xf9 && matches("gfx{8,9,10}*", oracle.processor);
    let is_vop3 = word >> 26 & 63 == 0x34 && matches("gfx{8,90,94,9-}*", oracle.processor);
    is_sdwa && [40, 48, 56].iter().any(|low| word >> low & 7 == 7)
        || is_vop3 && [32, 41, 50].iter().any(|low| word >> low & 0x1ff == 0xff)
}

/// Disassembles `count` words, each made by flipping one to three bits of what LLVM assembles.
pub fn flipped_words(
    oracle: &Oracle,
    lines: &[String],
    count: usize,
    rng: &mut Rng,
) -> Result<Score> {
    let seeds: Vec<Vec<u8>> =
        oracle.assemble(lines)?.into_iter().flatten().map(|p| p.bytes).collect();
    let flipped = |_| {
        let mut word = seeds[rng.usize(..seeds.len())].clone();
        for _ in 0..rng.usize(1..=3) {
            let bit = rng.usize(..8 * word.len());
            word[bit / 8] ^= 1 << (bit % 8);
        }
        [word, PADDING.to_le_bytes().repeat(3)].concat()
    };
    let (isa, mut score) = (isa(oracle)?, Score::default());
    let words = (0..count).map(flipped);
    let (crashing, words): (Vec<_>, Vec<_>) =
        words.partition(|word| is_known_to_crash(oracle, word));
    for word in crashing {
        std::hint::black_box(isa.decode(&word).map(|instruction| instruction.to_string()));
        score.crashes += 1;
    }
    for (word, reading) in words.iter().zip(oracle.disassemble(&words, false)?) {
        let ours = isa.decode(word).map(|instruction| without_comments(&instruction.to_string()));
        let theirs = match reading {
            Reading::Valid(printed) => Some(without_comments(&printed.text)),
            Reading::Invalid => None,
            Reading::Crash => {
                score.crashes += 1;
                continue;
            }
        };
        score.compared += 1;
        if ours != theirs {
            let dwords = word[..word.len() - 12].as_chunks().0.iter();
            let dwords: Vec<String> =
                dwords.map(|d| format!("{:08x}", u32::from_le_bytes(*d))).collect();
            score
                .differences
                .push(format!("{}\n  LLVM   {theirs:?}\n  gcnkit {ours:?}", dwords.join(" ")));
        }
    }
    Ok(score)
}

/// Assembles `lines`: both must refuse a line, or give it the same bytes and text.
pub fn statements(oracle: &Oracle, lines: &[String]) -> Result<Score> {
    let (isa, mut score) = (isa(oracle)?, Score::default());
    for (line, theirs) in lines.iter().zip(oracle.assemble(lines)?) {
        let ours = isa.assemble(line);
        // Expressions and symbols are the assembler's business, and tested with it.
        if theirs.is_ok()
            && ours.as_ref().is_err_and(|error| error.message == "expected a plain number")
        {
            continue;
        }
        score.compared += 1;
        if !agrees(&theirs, ours.as_ref().ok()) {
            let theirs = theirs.map(|printed| format!("{} {:02x?}", printed.text, printed.bytes));
            let ours = ours.map_err(|error| error.message);
            score.differences.push(format!("{line}\n  LLVM   {theirs:?}\n  gcnkit {ours:?}"));
        }
    }
    Ok(score)
}

fn agrees(theirs: &Verdict, ours: Option<&Instruction>) -> bool {
    match (theirs, ours) {
        (Ok(theirs), Some(ours)) => {
            theirs.bytes == ours.bytes() && theirs.text == ours.to_string().trim_end()
        }
        (theirs, ours) => theirs.is_err() && ours.is_none(),
    }
}
