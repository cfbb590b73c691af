//! LLVM's bitstream: nested blocks of records, with abbreviations.

use std::collections::HashMap;
use std::rc::Rc;

use super::BadBitcode;

const BLOCK_INFO: u64 = 0;
const SET_BLOCK_ID: u64 = 1;

/// A cursor over bits, least significant first.
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn error(&self) -> BadBitcode {
        BadBitcode { offset: self.position / 8 }
    }

    fn remaining(&self) -> u64 {
        (self.bytes.len() * 8).saturating_sub(self.position) as u64
    }

    fn fixed(&mut self, width: u64) -> Result<u64, BadBitcode> {
        if width > 32 || width > self.remaining() {
            return Err(self.error());
        }
        let rest = &self.bytes[self.position / 8..];
        let window =
            crate::region::little_endian(&rest[..rest.len().min(5)]) >> (self.position % 8);
        self.position += width as usize;
        Ok(window & ((1 << width) - 1))
    }

    /// A number in chunks of `width` bits, whose top bit says that another follows.
    pub fn variable(&mut self, width: u64) -> Result<u64, BadBitcode> {
        let payload = width.checked_sub(1).filter(|&bits| bits > 0).ok_or(self.error())?;
        let mut value = 0;
        for shift in (0..64).step_by(payload as usize) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !(1 << payload)) << shift;
            if chunk >> payload == 0 {
                return Ok(value);
            }
        }
        Err(self.error())
    }

    /// A number of items that each take at least a bit.
    fn count(&mut self, width: u64) -> Result<u64, BadBitcode> {
        Some(self.variable(width)?).filter(|&count| count <= self.remaining()).ok_or(self.error())
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn take_bytes(&mut self, count: u64) -> Result<&'a [u8], BadBitcode> {
        let bytes = self.bytes.get(self.position / 8..).and_then(|rest| rest.get(..count as usize));
        let bytes = bytes.ok_or(self.error())?;
        self.position += 8 * bytes.len();
        Ok(bytes)
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[Operand]>;

/// One record of the block being read.
pub(super) struct Record<'r, 'a> {
    pub block: u64,
    pub code: u64,
    pub operands: &'r [u64],
    pub blob: &'a [u8],
}

/// Reads the blocks that are asked for and skips the rest by their length.
pub(super) struct Reader<'a> {
    bits: Bits<'a>,
    /// The abbreviations that each kind of block starts with.
    shared: HashMap<u64, Vec<Abbreviation>>,
    fields: Vec<u64>,
}

type Visit<'v, 'a> = &'v mut dyn FnMut(Record<'_, 'a>) -> Option<()>;

impl<'a> Reader<'a> {
    /// Calls `visit` on each record of the first `outer` block, and of the `inner` ones in it.
    /// `bytes` start with the magic. `visit` gives `None` for a malformed record.
    pub fn read(
        bytes: &'a [u8],
        outer: u64,
        inner: &[u64],
        visit: Visit<'_, 'a>,
    ) -> Result<(), BadBitcode> {
        const ENTER_BLOCK: u64 = 1;
        let mut reader =
            Self { bits: Bits { bytes, position: 32 }, shared: HashMap::new(), fields: Vec::new() };
        while reader.bits.fixed(2)? == ENTER_BLOCK {
            if reader.block(&[outer], inner, visit)? {
                return Ok(());
            }
        }
        Err(reader.bits.error())
    }

    /// Reads the block that starts here if it is `wanted`, and says whether it was.
    fn block(
        &mut self,
        wanted: &[u64],
        inner: &[u64],
        visit: Visit<'_, 'a>,
    ) -> Result<bool, BadBitcode> {
        let (block, width) = (self.bits.variable(8)?, self.bits.variable(4)?);
        self.bits.align();
        let words = self.bits.fixed(32)?;
        if !wanted.contains(&block) {
            self.bits.take_bytes(4 * words)?;
            return Ok(false);
        }
        let inner = if inner.is_empty() { Vec::new() } else { [inner, &[BLOCK_INFO]].concat() };
        let mut abbreviations = self.shared.get(&block).cloned().unwrap_or_default();
        let mut described = None;
        loop {
            self.fields.clear();
            let mut blob = &[][..];
            match self.bits.fixed(width)? {
                0 => break,
                1 => _ = self.block(&inner, &[], visit)?,
                2 => {
                    let abbreviation = self.abbreviation()?;
                    described
                        .map_or(&mut abbreviations, |id| self.shared.entry(id).or_default())
                        .push(abbreviation);
                }
                3 => self.plain_record()?,
                id => {
                    blob =
                        self.record(abbreviations.get(id as usize - 4).ok_or(self.bits.error())?)?
                }
            }
            match (block, self.fields.as_slice()) {
                (BLOCK_INFO, &[SET_BLOCK_ID, id]) => described = Some(id),
                (_, &[code, ref operands @ ..]) => {
                    visit(Record { block, code, operands, blob }).ok_or(self.bits.error())?;
                }
                _ => {}
            }
        }
        self.bits.align();
        Ok(true)
    }

    fn abbreviation(&mut self) -> Result<Abbreviation, BadBitcode> {
        let operand = |bits: &mut Bits<'_>| {
            if bits.fixed(1)? == 1 {
                return bits.variable(8).map(Operand::Literal);
            }
            Ok(match bits.fixed(3)? {
                1 => Operand::Fixed(bits.variable(5)?),
                2 => Operand::Variable(bits.variable(5)?),
                3 => Operand::Array,
                4 => Operand::Char6,
                5 => Operand::Blob,
                _ => return Err(bits.error()),
            })
        };
        (0..self.bits.count(5)?).map(|_| operand(&mut self.bits)).collect()
    }

    fn plain_record(&mut self) -> Result<(), BadBitcode> {
        self.fields.push(self.bits.variable(6)?);
        for _ in 0..self.bits.count(6)? {
            self.fields.push(self.bits.variable(6)?);
        }
        Ok(())
    }

    /// Reads an abbreviated record into `fields`, and returns its blob.
    fn record(&mut self, abbreviation: &[Operand]) -> Result<&'a [u8], BadBitcode> {
        let mut operands = abbreviation.iter().copied();
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => {
                    let element = operands.next().ok_or(self.bits.error())?;
                    (0..self.bits.count(6)?).try_for_each(|_| self.scalar(element))?;
                }
                Operand::Blob => {
                    let size = self.bits.count(6)?;
                    self.bits.align();
                    let blob = self.bits.take_bytes(size)?;
                    self.bits.align();
                    return Ok(blob);
                }
                scalar => self.scalar(scalar)?,
            }
        }
        Ok(&[])
    }

    fn scalar(&mut self, operand: Operand) -> Result<(), BadBitcode> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        self.fields.push(match operand {
            Operand::Literal(value) => value,
            Operand::Fixed(width) => self.bits.fixed(width)?,
            Operand::Variable(width) => self.bits.variable(width)?,
            Operand::Char6 => CHAR6[self.bits.fixed(6)? as usize].into(),
            Operand::Array | Operand::Blob => return Err(self.bits.error()),
        });
        Ok(())
    }
}
