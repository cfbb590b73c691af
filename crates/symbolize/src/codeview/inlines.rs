//! The calls that were inlined into one procedure, and their lines.
//!
//! Each site has a small program of annotations, which steps through offsets in the procedure and
//! lines of the inlined function. A site's ranges cover those of the sites inside it.

use std::ops::Range;

use gcnkit_debuginfo::{Address, AddressRange, Problem, Reader, Result};

use super::module::Module;
use super::records::{record, symbol};
use crate::intervals::IntervalMap;

mod annotation {
    pub const END: u32 = 0;
    pub const SET_OFFSET: u32 = 1;
    pub const ADVANCE: u32 = 3;
    pub const LENGTH: u32 = 4;
    pub const FILE: u32 = 5;
    pub const LINE: u32 = 6;
    pub const ADVANCE_AND_LINE: u32 = 11;
    pub const LENGTH_AND_ADVANCE: u32 = 12;
    /// The others, up to this, have one operand and say nothing that we use.
    pub const LAST: u32 = 13;
}

#[derive(Clone, Copy)]
pub struct Run {
    start: u32,
    pub end: u32,
    pub file: u32,
    pub line: u32,
}

struct Site {
    parent: Option<usize>,
    inlinee: u32,
    runs: Range<usize>,
}

#[derive(Default)]
pub struct Sites {
    sites: Vec<Site>,
    runs: Vec<Run>,
    innermost: IntervalMap,
}

impl Sites {
    /// Reads the records that follow a procedure's own. After an error, the sites before it stand.
    pub fn read(body: Reader<'_>, module: &Module<'_>) -> (Self, Result<()>) {
        let mut all = Self::default();
        let outcome = all.read_records(body, module);
        let ranges = all.sites.iter().enumerate().flat_map(|(index, site)| {
            all.runs[site.runs.clone()].iter().map(move |run| {
                (
                    AddressRange { section: None, start: run.start.into(), end: run.end.into() },
                    index,
                )
            })
        });
        all.innermost = IntervalMap::new(ranges);
        (all, outcome)
    }

    fn read_records(&mut self, mut body: Reader<'_>, module: &Module<'_>) -> Result<()> {
        let mut open: Option<usize> = None;
        while !body.is_empty() {
            match record(&mut body)? {
                (kind @ (symbol::INLINE_SITE | symbol::COUNTED_INLINE_SITE), fields) => {
                    let inlinee = fields.ahead(8).u32()?;
                    let program = fields.ahead(if kind == symbol::INLINE_SITE { 12 } else { 16 });
                    let first = self.runs.len();
                    if let Some(declared) = module.inlinees.get(&inlinee) {
                        decode(program, declared.file, declared.line, &mut self.runs)?;
                    }
                    self.runs[first..].sort_by_key(|run| run.start);
                    self.sites.push(Site { parent: open, inlinee, runs: first..self.runs.len() });
                    open = Some(self.sites.len() - 1);
                }
                (symbol::INLINE_SITE_END, _) => {
                    open = open.and_then(|site| self.sites[site].parent)
                }
                (symbol::PROCEDURE_END | symbol::SEPARATED_CODE, _) => break,
                (kind, _) if symbol::PROCEDURES.contains(&kind) => break,
                _ => {}
            }
        }
        Ok(())
    }

    /// The ID of each function that is inlined at `offset`, innermost first, and its position there.
    pub fn at(&self, offset: u32) -> impl Iterator<Item = (u32, Option<Run>)> {
        let innermost = self.innermost.get(Address { value: offset.into(), section: None });
        std::iter::successors(innermost, |&site| self.sites[site].parent).map(move |site| {
            let Site { inlinee, runs, .. } = &self.sites[site];
            let runs = &self.runs[runs.clone()];
            let run = runs[..runs.partition_point(|run| run.start <= offset)].last();
            (*inlinee, run.filter(|run| offset < run.end).copied())
        })
    }
}

/// Reads a number of one, two or four bytes, the most significant first.
fn number(program: &mut Reader<'_>) -> Result<u32> {
    let first = program.u8()?;
    let (high, more) = match first.leading_ones() {
        0 => return Ok(first.into()),
        1 => (first & 0x3f, 1),
        2 => (first & 0x1f, 3),
        _ => return Err(program.error(Problem::Invalid("annotation byte", first.into()))),
    };
    Ok(program.bytes(more)?.iter().fold(high.into(), |value, &byte| value << 8 | u32::from(byte)))
}

/// The lowest bit of a difference is its sign.
fn step(line: u32, difference: u32) -> u32 {
    if difference & 1 == 0 {
        line.wrapping_add(difference >> 1)
    } else {
        line.wrapping_sub(difference >> 1)
    }
}

/// Each advance starts a run, which lasts for a length that is given or else until the next.
fn decode(
    mut program: Reader<'_>,
    mut file: u32,
    mut line: u32,
    runs: &mut Vec<Run>,
) -> Result<()> {
    let (mut offset, mut open) = (0_u32, None::<Run>);
    let mut close = |run: Option<Run>, end: u32| {
        runs.extend(run.filter(|run| run.start < end).map(|run| Run { end, ..run }));
    };
    while !program.is_empty() {
        let operation = number(&mut program)?;
        if operation == annotation::END {
            break;
        }
        let operand = number(&mut program)?;
        let (mut advance, mut length) = (None, None);
        match operation {
            annotation::SET_OFFSET => offset = operand,
            annotation::ADVANCE => advance = Some(operand),
            annotation::LENGTH => length = Some(operand),
            annotation::FILE => file = operand,
            annotation::LINE => line = step(line, operand),
            annotation::ADVANCE_AND_LINE => {
                (advance, line) = (Some(operand & 0xf), step(line, operand >> 4));
            }
            annotation::LENGTH_AND_ADVANCE => {
                (length, advance) = (Some(operand), Some(number(&mut program)?));
            }
            ..=annotation::LAST => {}
            other => return Err(program.error(Problem::Unknown("annotation", other.into()))),
        }
        if let Some(advance) = advance {
            offset = offset.wrapping_add(advance);
            close(open.replace(Run { start: offset, end: offset, file, line }), offset);
        }
        if let Some(length) = length {
            let end = offset.wrapping_add(length);
            close(open.take(), end);
            // A length that comes with an advance leaves the offset at the start of its run.
            if advance.is_none() {
                offset = end;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The annotations are MSVC's, and the runs are as `llvm-pdbutil` lists them.
    #[test]
    fn a_length_with_an_advance_leaves_the_offset_at_its_start() {
        let program = b"\x06\x02\x0c\x07\x8a\x7a\x06\x12\x03\x11\x0b\x2a\x06\x0b\x0c\x0a\x0f\x00";
        let mut runs = Vec::new();
        decode(Reader::new("", program), 0, 100, &mut runs).unwrap();
        let runs: Vec<_> = runs.iter().map(|run| (run.start, run.end, run.line)).collect();
        assert_eq!(
            runs,
            [(0xa7a, 0xa81, 101), (0xa8b, 0xa95, 110), (0xa95, 0xaa4, 111), (0xaa4, 0xaae, 106)]
        );
    }
}
