//! Bytes that know where they came from, so that every error can say so.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::image::Source;
use crate::limits::{FREE_EXPANSION, MAX_DEPTH, MAX_EXPANSION};
use crate::{Bytes, Cause, Error, Image, Label, Place};

/// A part of an input.
#[derive(Clone)]
pub(crate) struct Region {
    pub bytes: Bytes,
    pub place: Arc<Place>,
    /// Where it starts in `place`; for inflated data, where its stream does.
    offset: u64,
    is_inflated: bool,
    file_offset: Option<u64>,
    /// Stored bytes for each of these bytes.
    density: f64,
    depth: usize,
    /// What the containers in this file may still add up to.
    allowance: Arc<AtomicU64>,
    /// The same for those that lie in this file or inflated buffer itself.
    room: Arc<AtomicU64>,
}

/// Containers that don't overlap cover each of `bytes` at most once at each depth.
fn room_in(bytes: &Bytes) -> Arc<AtomicU64> {
    Arc::new(AtomicU64::new((bytes.len() as u64).saturating_mul(MAX_DEPTH as u64)))
}

/// Takes `size` from what is `left`, if there is that much.
fn take(left: &AtomicU64, size: u64) -> bool {
    left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(size)).is_ok()
}

impl Region {
    /// A whole file.
    pub fn new(place: Arc<Place>, bytes: Bytes) -> Self {
        let allowance = (bytes.len() as u64).saturating_mul(MAX_EXPANSION).max(FREE_EXPANSION);
        let allowance = Arc::new(AtomicU64::new(allowance));
        Self {
            room: room_in(&bytes),
            bytes,
            place,
            offset: 0,
            is_inflated: false,
            file_offset: Some(0),
            density: 1.0,
            depth: 0,
            allowance,
        }
    }

    /// This region with its limits unspent, so that one input can be walked any number of times.
    pub fn afresh(self) -> Self {
        let Self { allowance, room, .. } = Self::new(self.place.clone(), self.bytes.clone());
        Self { allowance, room, ..self }
    }

    pub fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn error(&self, cause: Cause) -> Error {
        Error { place: self.place.clone(), offset: Some(self.offset), cause }
    }

    pub fn malformed(&self, what: impl Display, why: impl Display) -> Error {
        self.error(Cause::Malformed { what: what.to_string(), why: why.to_string() })
    }

    /// `size` bytes from `start`, or an error that names them as `what`.
    pub fn part(&self, what: impl Display, start: u64, size: u64) -> Result<Self, Error> {
        let bytes = self.bytes.slice(start, size).ok_or_else(|| {
            self.error(Cause::OutOfBounds {
                what: what.to_string(),
                start,
                size,
                available: self.len(),
            })
        })?;
        let offset = if self.is_inflated { self.offset } else { self.offset + start };
        Ok(Self {
            bytes,
            offset,
            file_offset: self.file_offset.map(|offset| offset + start),
            ..self.clone()
        })
    }

    /// Everything from `start` on.
    pub fn rest(&self, what: impl Display, start: u64) -> Result<Self, Error> {
        self.part(what, start, self.len().saturating_sub(start))
    }

    /// The little-endian integer of `SIZE` bytes at `start`.
    pub fn integer<const SIZE: u64>(&self, what: &str, start: u64) -> Result<u64, Error> {
        Ok(little_endian(&self.part(what, start, SIZE)?.bytes))
    }

    /// `bytes` as what this region inflates to.
    pub fn inflated(&self, bytes: Bytes) -> Self {
        let density = self.density * self.len() as f64 / bytes.len().max(1) as f64;
        let room = room_in(&bytes);
        Self { bytes, is_inflated: true, file_offset: None, density, room, ..self.clone() }
    }

    /// Another file, which this region names.
    pub fn elsewhere(&self, bytes: Bytes) -> Self {
        Self { file_offset: None, depth: self.depth, ..Self::new(self.place.clone(), bytes) }
    }

    /// This region as a member of an archive, from whose start offsets count.
    pub fn into_member(self, name: String) -> Self {
        let mut place = Place::clone(&self.place);
        place.members.push(name);
        Self { place: Arc::new(place), offset: 0, is_inflated: false, ..self }
    }

    /// Counts this region as a container, against the limits on depth and expansion.
    pub fn enter(self) -> Result<Self, Error> {
        if self.depth >= MAX_DEPTH {
            return Err(self.error(Cause::TooDeep));
        }
        if !take(&self.room, self.len()) {
            return Err(self.malformed("the container", "it overlaps too many others"));
        }
        // Even an empty container takes time to open.
        self.spend(self.len() + 1024)?;
        Ok(Self { depth: self.depth + 1, ..self })
    }

    /// Counts `size` bytes against the limit on expansion.
    pub fn spend(&self, size: u64) -> Result<(), Error> {
        if take(&self.allowance, size) { Ok(()) } else { Err(self.error(Cause::Bomb)) }
    }

    /// The stored bytes that `size` of these bytes stand for.
    pub fn stored_size(&self, size: u64) -> u64 {
        (size as f64 * self.density).round() as u64
    }

    /// This region as an image. The walk numbers it.
    pub fn into_image(self, target: String) -> Image {
        Image {
            index: 0,
            target,
            label: Label::None,
            size: self.len(),
            stored_size: self.stored_size(self.len()),
            file_offset: self.file_offset,
            place: self.place,
            source: Source::Plain(self.bytes),
        }
    }
}

/// The value of up to eight little-endian bytes.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The text before the first NUL.
pub(crate) fn c_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]).into_owned()
}
