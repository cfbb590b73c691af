//! The bytes of a source file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use gcnkit_container::Bytes;

enum Storage<'a> {
    Bytes(Cow<'a, [u8]>),
    File(Bytes),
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
        let storage = if file.metadata()?.is_file() {
            Storage::File(Bytes::of_file(file)?)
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
            Storage::File(bytes) => bytes,
        }
    }

    /// Lets the system have the memory of the text before `end`. It is read again if it is needed.
    pub fn release(&self, end: usize) {
        if let Storage::File(bytes) = &self.storage
            && let Some(read) = bytes.slice(0, end.min(bytes.len()) as u64)
        {
            read.release();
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
