//! Shared slices of a mapped file or a buffer.

use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::sync::Arc;

use memmap2::Mmap;

use crate::limits::MAX_STREAM_SIZE;

/// Reading a file up to this size is faster than mapping it.
const LARGEST_READ: u64 = 64 << 10;

enum Storage {
    Mapped(Mmap),
    Read(Vec<u8>),
}

/// Bytes that are cheap to clone and to slice, and that keep their file or buffer alive.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

impl Bytes {
    /// The contents of `file`, which may be a pipe.
    pub fn of_file(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() <= LARGEST_READ {
            return Self::read(file, metadata.len().min(LARGEST_READ) as usize);
        }
        #[allow(unsafe_code)]
        // SAFETY: the map is read-only. Another process that rewrites the file in place can change
        // what we read, as for any tool that maps its input; every read is bounds-checked.
        let map = unsafe { Mmap::map(&file)? };
        Ok(Self { range: 0..map.len(), storage: Arc::new(Storage::Mapped(map)) })
    }

    /// All that `stream` gives, up to [`MAX_STREAM_SIZE`].
    pub fn of_stream(stream: impl Read) -> io::Result<Self> {
        Self::read(stream, 0)
    }

    fn read(stream: impl Read, expected: usize) -> io::Result<Self> {
        let mut buffer = Vec::with_capacity(expected + 1);
        if stream.take(MAX_STREAM_SIZE + 1).read_to_end(&mut buffer)? as u64 > MAX_STREAM_SIZE {
            return Err(io::Error::other(
                "a pipe or device may give at most 2 GiB; save it to a file",
            ));
        }
        Ok(buffer.into())
    }

    /// `size` bytes from `start`, if they are there.
    pub fn slice(&self, start: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(usize::try_from(start).ok()?)?;
        let end = start.checked_add(usize::try_from(size).ok()?)?;
        (end <= self.range.end).then(|| Self { storage: self.storage.clone(), range: start..end })
    }

    /// Gives the pages that were touched back to the page cache, so that resident memory doesn't
    /// grow with the file. The bytes stay readable.
    pub fn release(&self) {
        #[cfg(unix)]
        if let Storage::Mapped(map) = &*self.storage
            && self.len() as u64 > LARGEST_READ
        {
            #[allow(unsafe_code)]
            // SAFETY: the map is shared and never written, so dropped pages come back unchanged.
            let _ = unsafe {
                map.unchecked_advise_range(
                    memmap2::UncheckedAdvice::DontNeed,
                    self.range.start,
                    self.len(),
                )
            };
        }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(buffer: Vec<u8>) -> Self {
        Self { range: 0..buffer.len(), storage: Arc::new(Storage::Read(buffer)) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let all: &[u8] = match &*self.storage {
            Storage::Mapped(map) => map,
            Storage::Read(buffer) => buffer,
        };
        &all[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
