//! Bytes in pieces, so that what an edit leaves alone is never copied before it is written.

use std::io::{self, Write};
use std::ops::Range;

use gcnkit_container::Bytes;
use xxhash_rust::xxh3::Xxh3;

static ZEROS: [u8; 1 << 16] = [0; 1 << 16];

/// The pages of a mapped file are given back after this many bytes.
const STRIDE: u64 = 8 << 20;

#[derive(Clone)]
enum Chunk {
    Bytes(Bytes),
    Zeros(u64),
}

impl Chunk {
    fn len(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Zeros(count) => *count,
        }
    }

    fn slice(&self, start: u64, size: u64) -> Option<Self> {
        match self {
            Self::Bytes(bytes) => bytes.slice(start, size).map(Self::Bytes),
            Self::Zeros(_) => Some(Self::Zeros(size)),
        }
    }
}

#[derive(Clone, Default)]
pub struct Rope {
    chunks: Vec<Chunk>,
    len: u64,
}

impl Rope {
    pub fn len(&self) -> u64 {
        self.len
    }

    fn push(&mut self, chunk: Chunk) {
        self.len += chunk.len();
        self.chunks.extend((chunk.len() > 0).then_some(chunk));
    }

    pub fn append(&mut self, other: impl Into<Self>) {
        other.into().chunks.into_iter().for_each(|chunk| self.push(chunk));
    }

    /// Appends zeros until it is this long.
    pub fn pad_to(&mut self, len: u64) {
        self.push(Chunk::Zeros(len.saturating_sub(self.len)));
    }

    /// Appends zeros up to a multiple of `alignment`, and returns the new length.
    pub fn align(&mut self, alignment: u64) -> u64 {
        self.pad_to(self.len.next_multiple_of(alignment.max(1)));
        self.len
    }

    /// As much of `range` as it has.
    pub fn slice(&self, range: Range<u64>) -> Self {
        let (mut part, mut at) = (Self::default(), 0);
        for chunk in &self.chunks {
            let (start, end) = (range.start.max(at), range.end.min(at + chunk.len()));
            if let Some(piece) = end.checked_sub(start).and_then(|n| chunk.slice(start - at, n)) {
                part.push(piece);
            }
            at += chunk.len();
        }
        part
    }

    /// Puts `zeros` zero bytes in the place of `range`.
    pub fn splice_zeros(&mut self, range: Range<u64>, zeros: u64) {
        let mut whole = self.slice(0..range.start);
        whole.push(Chunk::Zeros(zeros));
        whole.append(self.slice(range.end..self.len));
        *self = whole;
    }

    pub fn blank(&mut self, range: Range<u64>) {
        self.splice_zeros(range.clone(), range.end - range.start);
    }

    /// Calls `visit` on all its bytes in order.
    pub fn visit<E>(&self, mut visit: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        for chunk in &self.chunks {
            let stride = if matches!(chunk, Chunk::Zeros(_)) { ZEROS.len() as u64 } else { STRIDE };
            for start in (0..chunk.len()).step_by(stride as usize) {
                match chunk.slice(start, stride.min(chunk.len() - start)) {
                    Some(Chunk::Bytes(bytes)) => visit(&bytes).map(|()| bytes.release())?,
                    Some(Chunk::Zeros(count)) => visit(&ZEROS[..count as usize])?,
                    None => {}
                }
            }
        }
        Ok(())
    }

    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        self.visit(|bytes| out.write_all(bytes))
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut all = Vec::with_capacity(self.len as usize);
        // A vector takes any write.
        let _ = self.write_to(&mut all);
        all
    }

    pub fn equals(&self, other: &Bytes) -> bool {
        let mut at = 0;
        let compare = |ours: &[u8]| {
            let theirs = other.slice(at, ours.len() as u64).filter(|theirs| **theirs == *ours);
            at += ours.len() as u64;
            theirs.map(|theirs| theirs.release()).ok_or(())
        };
        self.len == other.len() as u64 && self.visit(compare).is_ok()
    }

    pub fn digest(&self) -> u64 {
        let mut hasher = Xxh3::new();
        let Ok(()) = self.visit(|bytes| {
            hasher.update(bytes);
            Ok::<_, std::convert::Infallible>(())
        });
        hasher.digest()
    }
}

impl From<&Bytes> for Rope {
    fn from(bytes: &Bytes) -> Self {
        let mut rope = Self::default();
        rope.push(Chunk::Bytes(bytes.clone()));
        rope
    }
}

impl From<Vec<u8>> for Rope {
    fn from(bytes: Vec<u8>) -> Self {
        Self::from(&Bytes::from(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rope_behaves_as_a_vector() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut rope, mut model) = (Rope::default(), Vec::new());
        for _ in 0..500 {
            let more: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(1..)).collect();
            rope.append(more.clone());
            model.extend(more);
            let start = random.usize(..=model.len());
            let (end, zeros) = (random.usize(start..=model.len().min(start + 30)), random.u64(..9));
            rope.splice_zeros(start as u64..end as u64, zeros);
            model.splice(start..end, vec![0; zeros as usize]);
            assert_eq!(rope.to_vec(), model);
        }
        assert_eq!(rope.digest(), xxhash_rust::xxh3::xxh3_64(&model));
        assert!(rope.equals(&model.clone().into()));
        model[9] ^= 1;
        assert!(!rope.equals(&model.into()));
    }
}
