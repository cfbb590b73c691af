//! Wheels and other zip files. A member is inflated only when the walk reaches it, and only if its
//! first bytes are of a known format.

use std::io::{Cursor, Read};

use zip::{CompressionMethod, ZipArchive};

use super::MAGIC_SIZE;
use crate::region::Region;
use crate::stream::buffer_for;
use crate::walk::Node;
use crate::{Bytes, Error};

pub(super) const MAGIC: &[u8] = b"PK\x03\x04";

pub(crate) struct ZipMember {
    region: Region,
    archive: ZipArchive<Cursor<Bytes>>,
    index: usize,
    name: String,
    /// What it claims to inflate to.
    pub size: u64,
}

pub(super) fn read(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let broken = |why| region.malformed("the zip file's directory is truncated or corrupt", why);
    let archive = ZipArchive::new(Cursor::new(region.bytes.clone())).map_err(broken)?;
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(broken)?;
        let (name, size) = (entry.name().map_err(broken)?.into_owned(), entry.size());
        if size > 0 {
            out.push(Node::ZipMember(ZipMember {
                region: region.clone(),
                archive: archive.clone(),
                index,
                name,
                size,
            }));
        }
    }
    Ok(())
}

impl ZipMember {
    pub fn open(self, with_companions: bool, out: &mut Vec<Node>) -> Result<(), Error> {
        let Self { region, mut archive, index, name, size } = self;
        let named = region.clone().into_member(name.clone());
        let broken =
            |why: &dyn std::fmt::Display| named.malformed("the member can't be inflated", why);
        let mut member = archive.by_index(index).map_err(|why| broken(&why))?;
        let mut start = Vec::with_capacity(MAGIC_SIZE);
        (&mut member)
            .take(MAGIC_SIZE as u64)
            .read_to_end(&mut start)
            .map_err(|why| broken(&why))?;
        if !super::is_wanted(&start, with_companions) {
            return Ok(());
        }
        let what = format_args!("the member {name}");
        let stored =
            region.part(what, member.data_start().unwrap_or_default(), member.compressed_size())?;
        let contents = if member.compression() == CompressionMethod::Stored {
            stored
        } else {
            let mut data =
                buffer_for(&stored.clone().into_member(name.clone()), "the member", size)?;
            named.spend(size)?;
            start
                .as_slice()
                .chain(member)
                .take(size + 1)
                .read_to_end(&mut data)
                .map_err(|why| broken(&why))?;
            if data.len() as u64 != size {
                return Err(broken(&format_args!(
                    "it doesn't hold the {size} bytes that it claims"
                )));
            }
            stored.bytes.release();
            stored.inflated(data.into())
        };
        super::open(contents.into_member(name), out);
        Ok(())
    }
}
