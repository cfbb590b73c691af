//! `llvm-mc` as a black box that answers questions in batches.

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::fs::{self, File};
use std::path::PathBuf;

/// `s_nop 0x7a5c` on every processor. It follows each word, and serves as its literal.
pub const PADDING: u32 = 0xbf80_7a5c;
/// `s_nop 0x1111`, which parts the answers.
const SEPARATOR: &str = "[17 17 128 191]";
const SEPARATOR_TEXT: &str = "s_nop 0x1111";
const BATCH: usize = 50_000;

/// An instruction as LLVM prints it.
#[derive(Clone, Debug, PartialEq)]
pub struct Printed {
    pub text: String,
    /// Its encoding, if that was asked for.
    pub bytes: Vec<u8>,
}

impl Printed {
    /// Its first sixteen bytes as a number.
    pub fn word(&self) -> u128 {
        self.bytes.iter().take(16).rfold(0, |word, &byte| word << 8 | u128::from(byte))
    }

    fn parse(line: &str) -> Printed {
        let (text, encoding) = line.split_once("; encoding: [").unwrap_or((line, ""));
        let byte = |text: &str| u8::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or(0);
        let bytes = encoding.trim_end_matches(']').split_terminator(',').map(byte).collect();
        Printed { text: text.trim().into(), bytes }
    }
}

/// What the disassembler makes of a word.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Invalid,
    Crash,
    Valid(Printed),
}

/// What the assembler makes of a line: an instruction or an error message.
pub type Verdict = Result<Printed, String>;

/// LLVM for one processor and set of features.
pub struct Oracle {
    pub processor: &'static str,
    pub features: String,
    /// A folder in which to keep the answers.
    pub cache: Option<PathBuf>,
}

struct Run {
    crashed: bool,
    stdout: String,
    stderr: String,
}

impl Oracle {
    fn run(&self, flags: &[&str], input: &str) -> Result<Run> {
        let key = Sha256::digest(format!("{} {} {flags:?} {input}", self.processor, self.features));
        let name: String = key.iter().take(12).map(|byte| format!("{byte:02x}")).collect();
        let saved = self.cache.as_ref().map(|folder| folder.join(name));
        let record = match saved.as_ref().and_then(|path| fs::read_to_string(path).ok()) {
            Some(record) => record,
            None => self.execute(flags, input)?,
        };
        if let Some(path) = saved.filter(|path| !path.exists()) {
            // An interrupted run must leave no half answer.
            fs::write(path.with_extension("new"), &record)?;
            fs::rename(path.with_extension("new"), path)?;
        }
        let parts: Vec<&str> = record.splitn(3, '\0').collect();
        Ok(Run { crashed: parts[0] == "true", stdout: parts[1].into(), stderr: parts[2].into() })
    }

    /// Returns whether it crashed, its output and the first lines of its messages, parted by NULs.
    fn execute(&self, flags: &[&str], input: &str) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let path = |name| folder.path().join(name);
        fs::write(path("in"), input)?;
        let status = crate::workbench::llvm("llvm-mc")
            .args(["-triple=amdgcn", "-mcpu", self.processor, &format!("-mattr={}", self.features)])
            .args(flags)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .stdin(File::open(path("in"))?)
            .stdout(File::create(path("out"))?)
            .stderr(File::create(path("err"))?)
            .status()
            .context("running llvm-mc")?;
        let read = |name| anyhow::Ok(String::from_utf8_lossy(&fs::read(path(name))?).into_owned());
        let (stdout, stderr) = (read("out")?, read("err")?);
        let messages: Vec<&str> = stderr.lines().filter(|l| l.starts_with("<stdin>:")).collect();
        let crashed = !matches!(status.code(), Some(0 | 1));
        Ok(format!("{crashed}\0{}\0{}", stdout.replace('\0', ""), messages.join("\n")))
    }

    /// Reads the first instruction of each word. The caller pads words for their literals.
    pub fn disassemble(&self, words: &[Vec<u8>], encode: bool) -> Result<Vec<Reading>> {
        let flags = &["-disassemble", "-show-encoding"][..1 + usize::from(encode)];
        let mut readings = Vec::with_capacity(words.len());
        let mut batch = BATCH;
        while readings.len() < words.len() {
            let rest = &words[readings.len()..];
            let run = self.run(flags, &listing(&rest[..rest.len().min(batch)], ""))?;
            let before = readings.len();
            readings.extend(answers(&run.stdout));
            if run.crashed {
                batch = (2 * (readings.len() - before)).max(400);
                self.pass_crash(flags, &words[readings.len()..], &mut readings)?;
            } else {
                ensure!(readings.len() - before == rest.len().min(batch), "answers are missing");
                batch = BATCH.min(batch * 2);
            }
        }
        Ok(readings)
    }

    /// A crash loses buffered output, but not warnings: one on every line shows how far it got.
    fn pass_crash(&self, flags: &[&str], words: &[Vec<u8>], out: &mut Vec<Reading>) -> Result<()> {
        let window = &words[..words.len().min(400)];
        let run = self.run(flags, &listing(window, "[255 255 255 255]"))?;
        let passed = run.stderr.lines().last().and_then(message).map_or(0, |(line, _)| line);
        out.extend(answers(&self.run(flags, &listing(&window[..passed], ""))?.stdout));
        out.extend(run.crashed.then_some(Reading::Crash));
        Ok(())
    }

    /// Assembles each line.
    pub fn assemble(&self, lines: &[String]) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::with_capacity(lines.len());
        for batch in lines.chunks(BATCH) {
            verdicts.extend(self.assemble_batch(batch)?);
        }
        Ok(verdicts)
    }

    fn assemble_batch(&self, lines: &[String]) -> Result<Vec<Verdict>> {
        let run = self.run(&["-show-encoding"], &(lines.join("\n") + "\n"))?;
        let errors: HashMap<usize, &str> = (run.stderr.lines().filter_map(message))
            .filter_map(|(line, text)| Some((line, text.strip_prefix("error: ")?)))
            .collect();
        let printed: Vec<&str> = run.stdout.lines().filter(|l| l.contains("; encoding:")).collect();
        if !run.crashed && !errors.is_empty() && errors.len() + printed.len() != lines.len() {
            // After some errors LLVM prints the instruction all the same.
            let good = (1..).zip(lines).filter(|(number, _)| !errors.contains_key(number));
            let mut good = self
                .assemble_batch(&good.map(|pair| pair.1.clone()).collect::<Vec<_>>())?
                .into_iter();
            let verdict = |line| errors.get(&line).map(|&e| Err(e.into())).or_else(|| good.next());
            return Ok((1..=lines.len()).filter_map(verdict).collect());
        } else if run.crashed || errors.len() + printed.len() != lines.len() {
            if lines.len() == 1 {
                return Ok(vec![Err("crash".into())]);
            }
            let (first, second) = lines.split_at(lines.len() / 2);
            return Ok([self.assemble_batch(first)?, self.assemble_batch(second)?].concat());
        }
        let mut printed = printed.into_iter().map(Printed::parse);
        let verdict = |line| match errors.get(&line) {
            Some(&error) => Err(error.into()),
            None => printed.next().ok_or_else(String::new),
        };
        Ok((1..=lines.len()).map(verdict).collect())
    }

    /// Runs `probe` on each item. A probe that needs an answer that isn't in yet returns `None`,
    /// and is run again once all open questions have been put to the assembler together.
    pub fn converse<T, R>(
        &self,
        items: &[T],
        probe: impl Fn(&T, &mut Dialogue) -> Option<R>,
    ) -> Result<Vec<R>> {
        let mut dialogue = Dialogue::default();
        let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
        loop {
            for (item, result) in items.iter().zip(&mut results).filter(|(_, r)| r.is_none()) {
                *result = probe(item, &mut dialogue);
            }
            let lines: Vec<String> = std::mem::take(&mut dialogue.open).into_iter().collect();
            if lines.is_empty() {
                return results.into_iter().collect::<Option<_>>().context("a probe gave up");
            }
            let verdicts = self.assemble(&lines)?;
            dialogue.known.extend(lines.into_iter().zip(verdicts));
        }
    }
}

/// Questions to the assembler, and its answers so far.
#[derive(Default)]
pub struct Dialogue {
    known: HashMap<String, Verdict>,
    open: BTreeSet<String>,
}

impl Dialogue {
    pub fn ask(&mut self, line: String) -> Option<Verdict> {
        let verdict = self.known.get(&line).cloned();
        if verdict.is_none() {
            self.open.insert(line);
        }
        verdict
    }

    pub fn ask_all(&mut self, lines: impl IntoIterator<Item = String>) -> Option<Vec<Verdict>> {
        let verdicts: Vec<_> = lines.into_iter().map(|line| self.ask(line)).collect();
        verdicts.into_iter().collect()
    }
}

/// The first `size` bytes of `word`, then `padding` dwords of [`PADDING`].
pub fn padded(word: u128, size: usize, padding: usize) -> Vec<u8> {
    [&word.to_le_bytes()[..size], &PADDING.to_le_bytes().repeat(padding)].concat()
}

/// `text` without its `/*…*/` comments, and with single spaces.
pub fn without_comments(text: &str) -> String {
    let mut parts = text.split("/*");
    let first = parts.next().unwrap_or_default();
    let kept: String =
        parts.map(|part| part.split_once("*/").map_or("", |(_, rest)| rest)).collect();
    format!("{first}{kept}").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn listing(words: &[Vec<u8>], beacon: &str) -> String {
    let mut text = String::new();
    for word in words {
        text.push('[');
        word.iter().for_each(|byte| _ = write!(text, "{byte} "));
        _ = writeln!(text, "]{SEPARATOR}{beacon}");
    }
    text
}

fn answers(stdout: &str) -> Vec<Reading> {
    let (mut readings, mut first) = (Vec::new(), None);
    for line in stdout.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(str::trim) {
        if line.starts_with(SEPARATOR_TEXT) {
            readings.push(first.take().map_or(Reading::Invalid, Reading::Valid));
        } else if first.is_none() && line != ".text" {
            first = Some(Printed::parse(line));
        }
    }
    readings
}

/// The line number and the rest of `<stdin>:LINE:COLUMN: rest`.
fn message(line: &str) -> Option<(usize, &str)> {
    let mut parts = line.splitn(4, ':');
    Some((parts.nth(1)?.parse().ok()?, parts.nth(1)?.trim()))
}
