//! Streams the image: runs of chunks are copied and relocated in parallel, and written in order,
//! so the whole is never in memory.

use std::io::{self, Read, Write};

use gcnkit_object::elf;
use gcnkit_output::ordered::{self, Buffers};
use gcnkit_output::weighted;

use crate::record::Record;
use crate::sections::{Chunk, Content, OutputSection};
use crate::{Compression, Error, Errors, Linked};

/// About how many bytes are rendered at a time: few enough to stay in the cache until written.
const RUN_SIZE: u64 = 256 << 10;

/// A header can claim any size or alignment, and would otherwise fill the disk with zeros.
const MOST_ZEROS: u64 = 1 << 30;

/// A chunk and its offset in what is being written.
type Placed<'c> = (u64, &'c Chunk);

fn placed<'c>(section: &'c OutputSection<'_>, start: u64) -> impl Iterator<Item = Placed<'c>> {
    section.chunks.iter().map(move |chunk| (start + chunk.offset, chunk))
}

impl Linked<'_> {
    pub(crate) fn stream_image(&self, out: &mut dyn Write) -> Result<(), Errors> {
        let sections = self.sections.iter().filter(|section| section.file_size() > 0);
        let mut headers = self.headers.iter().map(|chunk| (chunk.offset, chunk));
        let front = headers.next().into_iter();
        let chunks: Vec<_> = front
            .chain(sections.flat_map(|section| placed(section, section.offset)))
            .chain(headers)
            .collect();
        self.stream(&chunks, out)
    }

    fn contents<'c>(&'c self, chunk: &'c Chunk) -> &'c [u8] {
        match chunk.content {
            Content::Bytes(ref bytes) => bytes,
            Content::Input { file, section } => {
                &self.files[file as usize].sections[section as usize].data
            }
        }
    }

    fn check_zeros(&self, chunks: &[Placed<'_>]) -> Result<(), Error> {
        let Some((&(last_start, _), earlier)) = chunks.split_last() else { return Ok(()) };
        let filled: u64 = earlier.iter().map(|(_, chunk)| self.contents(chunk).len() as u64).sum();
        match last_start.saturating_sub(filled) {
            ..=MOST_ZEROS => Ok(()),
            _ => Err(Error::Limit(
                "padding, and uninitialised data that can't be left out of the file, would exceed the limit of 1 GiB",
            )),
        }
    }

    fn stream(&self, chunks: &[Placed<'_>], out: &mut dyn Write) -> Result<(), Errors> {
        self.check_zeros(chunks)?;
        let (mut errors, mut written) = (Vec::new(), 0);
        let buffers = Buffers::default();
        let runs: Vec<_> =
            chunks.chunk_by(|one, next| one.0 / RUN_SIZE == next.0 / RUN_SIZE).collect();
        let render = |(): &mut (), run: &[Placed<'_>]| {
            let mut bytes = buffers.take();
            bytes.reserve(2 * RUN_SIZE as usize);
            let errors = self.render(run, &mut bytes);
            (run[0].0, bytes, errors)
        };
        ordered::map(
            runs,
            || (),
            render,
            |(start, bytes, mut new_errors)| {
                errors.append(&mut new_errors);
                io::copy(&mut io::repeat(0).take(start - written), out)?;
                written = start + bytes.len() as u64;
                buffers.write(out, bytes)
            },
        )?;
        Errors::check(errors)
    }

    fn render(&self, run: &[Placed<'_>], out: &mut Vec<u8>) -> Vec<Error> {
        let mut errors = Vec::new();
        for &(offset, chunk) in run {
            let start = (offset - run[0].0) as usize;
            out.resize(start, 0);
            out.extend_from_slice(self.contents(chunk));
            if let Content::Input { file, section } = chunk.content {
                let section = &self.files[file as usize].sections[section as usize];
                errors.extend(self.relocate(file, section, &mut out[start..]).err());
            }
        }
        errors
    }

    /// Replaces each debug section with its compressed form, if that is smaller.
    pub(crate) fn compress_debug_sections(&mut self) -> Result<(), Errors> {
        let Some(method) = self.options.compress_debug else { return Ok(()) };
        let debug = self.sections.iter().enumerate();
        let debug = debug
            .filter(|(_, section)| !section.is_loaded() && section.name.starts_with(b".debug_"));
        let compress = |(index, section): (usize, &OutputSection<'_>)| {
            Ok((index, self.compress(section, method)?))
        };
        for result in
            weighted::map(debug, |(_, section)| section.file_size() as usize * 16, compress)
        {
            let (index, bytes) = result.map_err(|errors: Errors| errors)?;
            let section = &mut self.sections[index];
            if (bytes.len() as u64) < section.file_size() {
                (section.size, section.align) = (bytes.len() as u64, 1);
                section.flags |= elf::SHF_COMPRESSED.0;
                section.chunks = vec![Chunk::bytes(0, bytes)];
            }
        }
        Ok(())
    }

    fn compress(
        &self,
        section: &OutputSection<'_>,
        method: Compression,
    ) -> Result<Vec<u8>, Errors> {
        let end = Chunk::bytes(0, Vec::new());
        let chunks: Vec<_> = placed(section, 0).chain([(section.file_size(), &end)]).collect();
        let header = |kind: elf::CompressionType| {
            let mut header = Vec::new();
            header.u64(kind.0.into()).u64(section.size).u64(section.align);
            header
        };
        Ok(match method {
            Compression::Zlib => {
                let mut encoder = flate2::write::ZlibEncoder::new(
                    header(elf::ELFCOMPRESS_ZLIB),
                    flate2::Compression::new(2),
                );
                self.stream(&chunks, &mut encoder)?;
                encoder.finish()?
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(header(elf::ELFCOMPRESS_ZSTD), 0)?;
                self.stream(&chunks, &mut encoder)?;
                encoder.finish()?
            }
        })
    }
}
