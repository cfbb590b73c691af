//! zlib and zstd data, held to the size that its header claims.

use std::io::{self, Cursor, Read, Write};

use md5::{Digest, Md5};

use crate::limits::MAX_INFLATED_SIZE;

/// How data is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Deflate, with zlib's header.
    Zlib,
    /// Zstandard.
    Zstd,
}

/// The `size` bytes that `compressed` inflates to. It is an error if there are more or fewer, or
/// if `size` is past [`MAX_INFLATED_SIZE`].
pub fn exactly(method: Method, compressed: &[u8], size: u64) -> io::Result<Vec<u8>> {
    let mut data = buffer(compressed.len() as u64, size).ok_or_else(|| {
        let limit = MAX_INFLATED_SIZE >> 30;
        io::Error::other(format!("it claims to inflate to {size} bytes; the limit is {limit} GiB"))
    })?;
    Inflater::new(method, compressed, size)?.finish(None, &mut data)?;
    Ok(data)
}

/// An empty buffer for what `stored` bytes claim to inflate to, unless that is past the limit.
pub(crate) fn buffer(stored: u64, size: u64) -> Option<Vec<u8>> {
    /// More than this is reserved only once the data has shown that it is needed.
    const PLAUSIBLE_RATIO: u64 = 32;
    let plausible = size.min(stored.saturating_mul(PLAUSIBLE_RATIO));
    (size <= MAX_INFLATED_SIZE).then(|| Vec::with_capacity(plausible as usize))
}

enum Decoder<B> {
    Zlib(flate2::bufread::ZlibDecoder<Cursor<B>>),
    Zstd(zstd::Decoder<'static, Cursor<B>>),
}

/// A decoder that counts, and on request hashes, what it has given out.
pub(crate) struct Inflater<B> {
    decoder: Decoder<B>,
    pub position: u64,
    claimed_size: u64,
    hash: Option<Md5>,
}

impl<B: AsRef<[u8]>> Inflater<B> {
    pub fn new(method: Method, compressed: B, claimed_size: u64) -> io::Result<Self> {
        /// Large bundles are written with windows past zstd's default limit.
        const MAX_WINDOW_LOG: u32 = if cfg!(target_pointer_width = "64") { 31 } else { 30 };
        let compressed = Cursor::new(compressed);
        let decoder = match method {
            Method::Zlib => Decoder::Zlib(flate2::bufread::ZlibDecoder::new(compressed)),
            Method::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(compressed)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Decoder::Zstd(decoder)
            }
        };
        Ok(Self { decoder, position: 0, claimed_size, hash: None })
    }

    /// Stops after one zstd frame, for data that something else may follow.
    pub fn single_frame(mut self) -> Self {
        if let Decoder::Zstd(decoder) = self.decoder {
            self.decoder = Decoder::Zstd(decoder.single_frame());
        }
        self
    }

    /// Writes the next `size` bytes to `out`.
    pub fn copy(&mut self, size: u64, out: &mut impl Write) -> io::Result<()> {
        if io::copy(&mut self.take(size), out)? < size {
            return Err(io::Error::other(format!(
                "it ends after {} of the {} bytes that it claims",
                self.position, self.claimed_size
            )));
        }
        Ok(())
    }

    /// Writes everything to `out`, checks it against its size and the first bytes of its MD5, and
    /// returns how many compressed bytes gave it.
    pub fn finish(mut self, hash: Option<[u8; 8]>, out: &mut impl Write) -> io::Result<u64> {
        let size = self.claimed_size;
        self.hash = hash.map(|_| Md5::new());
        self.copy(size, out)?;
        if self.read(&mut [0])? != 0 {
            let why = format!("it holds more than the {size} bytes that it claims");
            return Err(io::Error::other(why));
        }
        if self.hash.zip(hash).is_some_and(|(actual, claimed)| actual.finalize()[..8] != claimed) {
            return Err(io::Error::other("its contents don't match its hash"));
        }
        Ok(match self.decoder {
            Decoder::Zlib(decoder) => decoder.get_ref().position(),
            Decoder::Zstd(decoder) => decoder.get_ref().position(),
        })
    }
}

impl<B: AsRef<[u8]>> Read for Inflater<B> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_held_to_its_claim() {
        // Linkers that compress in parallel write several frames.
        let frames = [b"abc", b"def"].map(|text| zstd::encode_all(&text[..], 0).unwrap()).concat();
        let inflate = |size| exactly(Method::Zstd, &frames, size).map_err(|why| why.to_string());
        assert_eq!(inflate(6).unwrap(), b"abcdef");
        assert_eq!(inflate(7).unwrap_err(), "it ends after 6 of the 7 bytes that it claims");
        assert_eq!(inflate(5).unwrap_err(), "it holds more than the 5 bytes that it claims");
        assert!(inflate(1 << 40).unwrap_err().ends_with("the limit is 16 GiB"));
    }
}
