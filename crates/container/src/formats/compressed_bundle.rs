//! Compressed bundles (`CCOB`): a header, then one binary bundle as a zlib or zstd stream.

use super::{Entries, bundle};
use crate::inflate::Method;
use crate::layout::{Entry, Form, Piece};
use crate::limits::MAX_BUNDLE_SIZE;
use crate::region::Region;
use crate::stream::Stream;
use crate::walk::Node;
use crate::{Cause, Error, Image, Label};

/// The first bytes of a compressed bundle.
pub const MAGIC: &[u8] = b"CCOB";

const WHAT: &str = "the compressed bundle";

/// Reading the table inflates a block of this size anyway, so a bundle within it is inflated whole.
const ONE_BLOCK: u64 = 128 << 10;

struct Header {
    version: u16,
    method: Method,
    /// The length with the header. Version 1 ends wherever its stream does.
    total_size: Option<u64>,
    inflated_size: u64,
    hash: [u8; 8],
    size: u64,
}

impl Header {
    fn read(region: &Region) -> Result<Self, Error> {
        let what = "the compressed bundle's header";
        let method = match region.integer::<2>(what, 6)? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => {
                return Err(
                    region.malformed(what, format_args!("unknown compression method {other}"))
                );
            }
        };
        let version = region.integer::<2>(what, 4)? as u16;
        let (total_size, inflated_size, size) = match version {
            1 => (None, region.integer::<4>(what, 8)?, 20),
            2 => (Some(region.integer::<4>(what, 8)?), region.integer::<4>(what, 12)?, 24),
            3 => (Some(region.integer::<8>(what, 8)?), region.integer::<8>(what, 16)?, 32),
            other => return Err(region.malformed(what, format_args!("unknown version {other}"))),
        };
        let hash = region.integer::<8>(what, size - 8)?.to_le_bytes();
        Ok(Self { version, method, total_size, inflated_size, hash, size })
    }
}

pub(super) fn read(region: &Region, out: &mut Vec<Node>) -> Result<u64, Error> {
    let header = Header::read(region)?;
    let Some(total_size) = header.total_size else {
        return read_whole(region, &header, out);
    };
    let whole = region.part(WHAT, 0, total_size.max(header.size))?;
    let outcome = match header.inflated_size {
        ..=ONE_BLOCK => read_whole(&whole, &header, out).map(drop),
        size if size > MAX_BUNDLE_SIZE => {
            Err(whole.error(Cause::TooLarge { what: WHAT, size, limit: MAX_BUNDLE_SIZE }))
        }
        _ => read_lazily(&whole, &header, out),
    };
    // The length is known, so a broken stream doesn't hide the bundles after it.
    out.extend(outcome.err().map(Node::Error));
    Ok(whole.len())
}

pub(super) fn describe(region: &Region) -> Result<Piece, Error> {
    let header = Header::read(region)?;
    let length = match header.total_size {
        Some(length) => length.max(header.size),
        None => header.size + stream(region, &header)?.read_all()?.1,
    };
    let whole = region.part(WHAT, 0, length)?;
    let stream = stream(&whole, &header)?;
    let (entries, _) = bundle::read_table(stream.inflater()?, &whole)?;
    let form = Form::Compressed { version: header.version, method: header.method };
    Ok(Piece { offset: 0, stored: whole.bytes, form, entries, stream: Some(stream) })
}

fn stream(region: &Region, header: &Header) -> Result<std::sync::Arc<Stream>, Error> {
    let compressed = region.rest(WHAT, header.size)?;
    Ok(Stream::new(compressed, WHAT, header.method, header.inflated_size, Some(header.hash)))
}

fn read_whole(region: &Region, header: &Header, out: &mut Vec<Node>) -> Result<u64, Error> {
    let (inflated, consumed) = stream(region, header)?.read_all()?;
    let whole = region.part(WHAT, 0, header.size + consumed)?;
    if !super::open(whole.inflated(inflated.into()), out) {
        return Err(whole.malformed(WHAT, "it doesn't hold a bundle"));
    }
    Ok(whole.len())
}

fn read_lazily(whole: &Region, header: &Header, out: &mut Vec<Node>) -> Result<(), Error> {
    let stream = stream(whole, header)?;
    let (table, _) = bundle::read_table(stream.inflater()?, whole)?;
    let mut entries = Entries::new(&whole.place, out);
    let available = header.inflated_size;
    for Entry { offset: start, size, id, target, .. } in table {
        let Some(target) = target else { continue };
        entries.add_image(if start.checked_add(size).is_some_and(|end| end <= available) {
            Ok(Image { label: Label::Entry(id), ..stream.image(target, start, size) })
        } else {
            Err(whole.error(Cause::OutOfBounds {
                what: format!("the bundle's entry {id}"),
                start,
                size,
                available,
            }))
        });
    }
    Ok(())
}
