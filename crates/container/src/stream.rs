//! Compressed streams that are inflated only as far as they are read.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::image::Source;
use crate::inflate::{self, Inflater, Method};
use crate::limits::MAX_INFLATED_SIZE;
use crate::region::Region;
use crate::{Bytes, Cause, Error, Image, Label};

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
    inflater: Option<Inflater<Bytes>>,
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
    pub fn inflater(&self) -> Result<Inflater<Bytes>, Error> {
        Inflater::new(self.method, self.region.bytes.clone(), self.size)
            .map(Inflater::single_frame)
            .map_err(|why| self.broken(why))
    }

    /// `size` of the inflated bytes, from `start`.
    pub fn read(&self, start: u64, size: u64) -> Result<Vec<u8>, Error> {
        let mut data = buffer_for(&self.region, self.what, size)?;
        let mut state = self.state();
        let resumed = state.inflater.take().filter(|inflater| inflater.position <= start);
        let mut inflater = resumed.map_or_else(|| self.inflater(), Ok)?;
        let gap = start - inflater.position;
        inflater.copy(gap, &mut io::sink()).map_err(|why| self.broken(why))?;
        inflater.copy(size, &mut data).map_err(|why| self.broken(why))?;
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

    fn copy_checked(&self, out: &mut impl io::Write) -> Result<u64, Error> {
        self.inflater()?.finish(self.hash, out).map_err(|why| self.broken(why))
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
    inflate::buffer(compressed.len(), size)
        .ok_or_else(|| compressed.error(Cause::TooLarge { what, size, limit: MAX_INFLATED_SIZE }))
}
