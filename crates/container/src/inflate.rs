//! Compressed streams that are inflated only as far as they are read.

use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use md5::{Digest, Md5};

use crate::image::Source;
use crate::limits::MAX_INFLATED_SIZE;
use crate::region::Region;
use crate::{Bytes, Cause, Error, Image, Label};

#[derive(Clone, Copy)]
pub(crate) enum Method {
    Zlib,
    Zstd,
}

enum Decoder {
    Zlib(flate2::bufread::ZlibDecoder<Cursor<Bytes>>),
    Zstd(zstd::Decoder<'static, Cursor<Bytes>>),
}

impl Decoder {
    fn new(method: Method, bytes: Bytes) -> io::Result<Self> {
        /// Large bundles are written with windows past zstd's default limit.
        const MAX_WINDOW_LOG: u32 = if cfg!(target_pointer_width = "64") { 31 } else { 30 };
        Ok(match method {
            Method::Zlib => Self::Zlib(flate2::bufread::ZlibDecoder::new(Cursor::new(bytes))),
            Method::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(Cursor::new(bytes))?.single_frame();
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Self::Zstd(decoder)
            }
        })
    }

    fn consumed(&self) -> u64 {
        match self {
            Self::Zlib(decoder) => decoder.get_ref().position(),
            Self::Zstd(decoder) => decoder.get_ref().position(),
        }
    }
}

/// A decoder that counts, and on request hashes, what it has given out.
pub(crate) struct Inflater {
    decoder: Decoder,
    position: u64,
    hash: Option<Md5>,
}

impl Read for Inflater {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.decoder {
            Decoder::Zlib(decoder) => decoder.read(buffer)?,
            Decoder::Zstd(decoder) => decoder.read(buffer)?,
        };
        self.position += count as u64;
        if let Some(hash) = &mut self.hash {
            hash.update(&buffer[..count]);
        }
        Ok(count)
    }
}

/// Compressed bytes, with what their header says of them.
pub(crate) struct Stream {
    region: Region,
    what: &'static str,
    method: Method,
    size: u64,
    /// The first bytes of the MD5 of the inflated data.
    hash: Option<[u8; 8]>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Where the last read ended, so that reading in order inflates each byte once.
    inflater: Option<Inflater>,
    is_verified: bool,
}

impl Stream {
    pub fn new(
        region: Region,
        what: &'static str,
        method: Method,
        size: u64,
        hash: Option<[u8; 8]>,
    ) -> Arc<Self> {
        Arc::new(Self { region, what, method, size, hash, state: Mutex::default() })
    }

    /// One zstd frame that is a whole image.
    pub fn frame_as_image(region: Region, target: String, size: u64) -> Image {
        Self::new(region, "the compressed image", Method::Zstd, size, None).image(target, 0, size)
    }

    /// `size` of the inflated bytes, from `start`, as an image.
    pub fn image(self: &Arc<Self>, target: String, start: u64, size: u64) -> Image {
        let share = size as f64 / self.size.max(1) as f64;
        Image {
            index: 0,
            label: Label::None,
            place: self.region.place.clone(),
            target,
            size,
            file_offset: None,
            stored_size: (self.region.stored_size(self.region.len()) as f64 * share).round() as u64,
            source: Source::Compressed { stream: self.clone(), start },
        }
    }

    /// A decoder at the start of the stream.
    pub fn inflater(&self) -> Result<Inflater, Error> {
        let decoder =
            Decoder::new(self.method, self.region.bytes.clone()).map_err(|why| self.broken(why))?;
        Ok(Inflater { decoder, position: 0, hash: None })
    }

    /// `size` of the inflated bytes, from `start`.
    pub fn read(&self, start: u64, size: u64) -> Result<Vec<u8>, Error> {
        let mut data = buffer_for(&self.region, self.what, size)?;
        let mut state = self.state();
        let resumed = state.inflater.take().filter(|inflater| inflater.position <= start);
        let mut inflater = resumed.map_or_else(|| self.inflater(), Ok)?;
        let gap = start - inflater.position;
        self.copy(&mut inflater, gap, &mut io::sink())?;
        self.copy(&mut inflater, size, &mut data)?;
        if inflater.position < self.size {
            state.inflater = Some(inflater);
        }
        self.region.bytes.release();
        Ok(data)
    }

    /// Checks the whole stream against its size and hash.
    pub fn verify(&self) -> Result<(), Error> {
        let mut state = self.state();
        if !state.is_verified {
            self.copy_checked(&mut io::sink())?;
            state.is_verified = true;
        }
        Ok(())
    }

    /// All the inflated bytes, checked, and the length of the stream that gave them.
    pub fn read_all(&self) -> Result<(Vec<u8>, u64), Error> {
        let mut data = buffer_for(&self.region, self.what, self.size)?;
        let consumed = self.copy_checked(&mut data)?;
        Ok((data, consumed))
    }

    fn copy_checked(&self, out: &mut impl Write) -> Result<u64, Error> {
        let mut inflater = Inflater { hash: self.hash.map(|_| Md5::new()), ..self.inflater()? };
        self.copy(&mut inflater, self.size, out)?;
        if inflater.read(&mut [0]).map_err(|why| self.broken(why))? != 0 {
            return Err(self.broken(format_args!(
                "it holds more than the {} bytes that it claims",
                self.size
            )));
        }
        if inflater
            .hash
            .zip(self.hash)
            .is_some_and(|(actual, claimed)| actual.finalize()[..8] != claimed)
        {
            return Err(self.broken("its contents don't match its hash"));
        }
        Ok(inflater.decoder.consumed())
    }

    fn copy(&self, inflater: &mut Inflater, size: u64, out: &mut impl Write) -> Result<(), Error> {
        if io::copy(&mut inflater.take(size), out).map_err(|why| self.broken(why))? < size {
            let ended = inflater.position;
            return Err(self.broken(format_args!(
                "it ends after {ended} of the {} bytes that it claims",
                self.size
            )));
        }
        Ok(())
    }

    fn broken(&self, why: impl std::fmt::Display) -> Error {
        self.region.malformed(format_args!("{} is corrupt", self.what), why)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An empty buffer for what `compressed` claims to inflate to, unless that is past the limit.
pub(crate) fn buffer_for(
    compressed: &Region,
    what: &'static str,
    size: u64,
) -> Result<Vec<u8>, Error> {
    /// More than this is reserved only once the data has shown that it is needed.
    const PLAUSIBLE_RATIO: u64 = 32;
    if size > MAX_INFLATED_SIZE {
        return Err(compressed.error(Cause::TooLarge { what, size, limit: MAX_INFLATED_SIZE }));
    }
    Ok(Vec::with_capacity(size.min(compressed.len().saturating_mul(PLAUSIBLE_RATIO)) as usize))
}
