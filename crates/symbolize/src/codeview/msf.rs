//! The container of a PDB: numbered streams, each a list of blocks.

use std::borrow::Cow;
use std::sync::OnceLock;

use gcnkit_container::PDB_MAGIC;
use gcnkit_debuginfo::{Error, Problem, Reader, Result};

const HEADER: &str = "the PDB's header";
const DIRECTORY: &str = "the PDB's directory";

/// The size of a stream that was deleted.
const ABSENT: u32 = u32::MAX;

pub struct Streams<'a> {
    blocks: Blocks<'a>,
    directory: Cow<'a, [u8]>,
    streams: Vec<Stream>,
}

struct Stream {
    size: u32,
    /// The offset of its block numbers in the directory.
    list: u64,
    /// Its bytes, if its blocks are scattered.
    joined: OnceLock<Vec<u8>>,
}

#[derive(Clone, Copy)]
struct Blocks<'a> {
    file: &'a [u8],
    size: u32,
}

impl<'a> Blocks<'a> {
    fn list_size(self, stream_size: u32) -> u64 {
        4 * u64::from(stream_size.div_ceil(self.size))
    }

    /// The first `size` bytes of the blocks that `list` numbers.
    fn read(self, mut list: Reader<'_>, size: u32) -> Result<Cow<'a, [u8]>> {
        let mut list = list.take(self.list_size(size))?;
        let past_end = |list: &Reader<'_>| {
            list.error(Problem::Malformed("a stream lies past the end of the file: truncated"))
        };
        let part = |block: u32, length: u32| {
            let start = usize::try_from(u64::from(block) * u64::from(self.size)).ok()?;
            self.file.get(start..)?.get(..length as usize)
        };
        let numbers = list.rest().as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let first = numbers.clone().next().unwrap_or(0);
        if numbers.zip(u64::from(first)..).all(|(block, next)| u64::from(block) == next) {
            return part(first, size).map(Cow::Borrowed).ok_or_else(|| past_end(&list));
        }
        let mut joined = Vec::with_capacity(size as usize);
        while !list.is_empty() {
            let length = self.size.min(size - joined.len() as u32);
            joined.extend_from_slice(part(list.u32()?, length).ok_or_else(|| past_end(&list))?);
        }
        Ok(joined.into())
    }
}

impl<'a> Streams<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let mut header = Reader::new(HEADER, file);
        if !file.starts_with(PDB_MAGIC) {
            return Err(header.error(Problem::Malformed("this is no PDB file of version 7")));
        }
        header.bytes(PDB_MAGIC.len() as u64)?;
        let blocks = Blocks { file, size: header.u32()? };
        if !blocks.size.is_power_of_two() || blocks.size < 512 {
            return Err(header.error(Problem::Invalid("block size", blocks.size.into())));
        }
        let size = header.ahead(8).u32()?;
        if size as usize > file.len() {
            return Err(header.error(Problem::Length(size.into())));
        }
        let list = blocks.read(header.ahead(16), blocks.list_size(size) as u32)?;
        let directory = blocks.read(Reader::new(DIRECTORY, &list), size)?;
        let streams = Self::list(blocks, Reader::new(DIRECTORY, &directory))?;
        Ok(Self { blocks, directory, streams })
    }

    fn list(blocks: Blocks<'_>, mut directory: Reader<'_>) -> Result<Vec<Stream>> {
        let count = directory.u32()?;
        let mut sizes = directory.take(4 * u64::from(count))?;
        let (mut streams, mut total) = (Vec::with_capacity(count as usize), 0);
        while !sizes.is_empty() {
            let size = Some(sizes.u32()?).filter(|&size| size != ABSENT).unwrap_or(0);
            streams.push(Stream { size, list: directory.offset(), joined: OnceLock::new() });
            directory.bytes(blocks.list_size(size))?;
            total += u64::from(size);
        }
        // Streams that shared their blocks could take far more memory than the file.
        if total > blocks.file.len() as u64 {
            let problem = "its streams are larger than the file: truncated or corrupt";
            return Err(Error::new(DIRECTORY, 0, Problem::Malformed(problem)));
        }
        Ok(streams)
    }

    /// Stream `index`, which errors call `name`. One that isn't there is empty.
    pub fn get(&self, index: usize, name: &'static str) -> Result<Reader<'_>> {
        let Some(stream) = self.streams.get(index) else { return Ok(Reader::new(name, &[])) };
        if let Some(joined) = stream.joined.get() {
            return Ok(Reader::new(name, joined));
        }
        let list = Reader::new(DIRECTORY, &self.directory).at(stream.list);
        let bytes = match self.blocks.read(list, stream.size)? {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => stream.joined.get_or_init(|| bytes),
        };
        Ok(Reader::new(name, bytes))
    }
}
