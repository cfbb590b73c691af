//! The bytes of a source file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

/// Smaller files are read, which is faster than mapping them.
const SMALLEST_MAPPED: u64 = 1 << 20;

enum Storage<'a> {
    Bytes(Cow<'a, [u8]>),
    Mapped(Mmap),
}

pub(crate) struct Source<'a> {
    pub name: Arc<str>,
    storage: Storage<'a>,
}

impl<'a> Source<'a> {
    pub fn from_bytes(name: &str, bytes: &'a [u8]) -> Self {
        Self::new(name, Storage::Bytes(bytes.into()))
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let storage = if file.metadata()?.len() >= SMALLEST_MAPPED {
            // SAFETY: the mapping is only read. As with any tool that maps its input, the file must
            // not be truncated meanwhile.
            #[allow(unsafe_code)]
            Storage::Mapped(unsafe { Mmap::map(&file)? })
        } else {
            Storage::Bytes(read_limited(file)?.into())
        };
        Ok(Self::new(&path.to_string_lossy(), storage))
    }

    /// Decodes text that starts with a byte order mark, and text whose lines end in CR alone.
    fn new(name: &str, storage: Storage<'a>) -> Self {
        let mut source = Self { name: name.into(), storage };
        if encoding_rs::Encoding::for_bom(source.text()).is_some() {
            let text = encoding_rs::UTF_8.decode(source.text()).0.into_owned();
            source.storage = Storage::Bytes(text.into_bytes().into());
        }
        if memchr::memchr(b'\n', source.text()).is_none() && source.text().contains(&b'\r') {
            let text = source.text().iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte });
            source.storage = Storage::Bytes(text.collect());
        }
        source
    }

    pub fn text(&self) -> &[u8] {
        match &self.storage {
            Storage::Bytes(bytes) => bytes,
            Storage::Mapped(map) => map,
        }
    }

    /// Lets the system have the memory of the text before `end`. It is read again if it is needed.
    pub fn release(&self, end: usize) {
        #[cfg(unix)]
        if let Storage::Mapped(map) = &self.storage {
            // SAFETY: the mapping is a read-only view of a file, so dropped pages come back the same.
            #[allow(unsafe_code)]
            let _ = unsafe {
                map.unchecked_advise_range(
                    memmap2::UncheckedAdvice::DontNeed,
                    0,
                    end.min(map.len()),
                )
            };
        }
    }
}

/// Reads to the end, which a device or a pipe may not have.
pub(crate) fn read_limited(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(gcnkit_emit::SIZE_LIMIT + 1).read_to_end(&mut bytes)?;
    match bytes.len() as u64 > gcnkit_emit::SIZE_LIMIT {
        true => Err(io::Error::other(gcnkit_emit::Error::TooLarge)),
        false => Ok(bytes),
    }
}
