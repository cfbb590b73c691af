//! Writes compressed bundles.

use std::io::Write;
use std::ops::RangeInclusive;

use gcnkit_container::inflate::Method;
use gcnkit_container::layout::COMPRESSED_MAGIC;
use md5::{Digest, Md5};

use crate::error::{Result, refuse};
use crate::rope::Rope;

/// The zstd level that clang compresses bundles at.
pub const DEFAULT_LEVEL: i32 = 3;

/// The levels that zstd has.
pub const LEVELS: RangeInclusive<i32> = 1..=22;

/// Each version of the header: how many sizes it has, and how many bytes each takes. The last size
/// is that of the bundle, and the one before it that of the whole.
const SIZE_FIELDS: [(usize, usize); 3] = [(1, 4), (2, 4), (2, 8)];

/// The header that the most runtimes read, of those that can describe `bundle`.
pub fn version_for(bundle: &Rope) -> u16 {
    /// Leaves room for data that compression makes larger.
    const LARGEST_FOR_32_BITS: u64 = 0xf000_0000;
    if bundle.len() <= LARGEST_FOR_32_BITS { 2 } else { 3 }
}

pub fn compress(bundle: &Rope, version: u16, method: Method, level: i32) -> Result<Rope> {
    let mut hash = Md5::new();
    let mut feed = |encoder: &mut dyn Write| {
        bundle.visit(|bytes| {
            hash.update(bytes);
            encoder.write_all(bytes)
        })
    };
    let (method, mut stream) = match method {
        Method::Zlib => {
            let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
            feed(&mut encoder)?;
            (0_u16, encoder.finish()?)
        }
        Method::Zstd => {
            let mut encoder = zstd::Encoder::new(Vec::new(), level)?;
            encoder.set_pledged_src_size(Some(bundle.len()))?;
            // The images of one bundle are much alike, and lie megabytes apart.
            encoder.long_distance_matching(true)?;
            feed(&mut encoder)?;
            (1, encoder.finish()?)
        }
    };
    stream.shrink_to_fit();
    let (count, width) = SIZE_FIELDS[usize::from(version) - 1];
    let mut header = [COMPRESSED_MAGIC, &version.to_le_bytes(), &method.to_le_bytes()].concat();
    let total = (header.len() + count * width + 8 + stream.len()) as u64;
    for size in &[total, bundle.len()][2 - count..] {
        if width == 4 && u32::try_from(*size).is_err() {
            refuse!("a compressed bundle of version {version} can't hold {size} bytes");
        }
        header.extend(&size.to_le_bytes()[..width]);
    }
    header.extend(&hash.finalize()[..8]);
    let mut whole = Rope::from(header);
    whole.append(stream);
    Ok(whole)
}
