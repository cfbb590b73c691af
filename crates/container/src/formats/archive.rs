//! Static archives, in their GNU, BSD, COFF and thin forms.

use std::fs::File;
use std::io;

use object::archive;
use object::read::archive::ArchiveFile;

use crate::region::Region;
use crate::walk::Node;
use crate::{Bytes, Error};

pub(super) fn matches(start: &[u8]) -> bool {
    start.starts_with(&archive::MAGIC) || start.starts_with(&archive::THIN_MAGIC)
}

pub(super) fn read(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let archive = ArchiveFile::parse(&region.bytes[..])
        .map_err(|why| region.malformed("the archive", why))?;
    let mut end = 0;
    for member in archive.members() {
        let broken =
            |why| region.malformed(format_args!("the archive's member header after {end:#x}"), why);
        let member = member.map_err(broken)?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let (offset, size) = member.file_range();
        let contents = if member.is_thin() {
            let unreadable =
                |why| region.malformed(format_args!("the thin archive's member {name}"), why);
            read_outside(region, &name).map(|bytes| region.elsewhere(bytes)).map_err(unreadable)
        } else {
            end = offset.saturating_add(size);
            region.part(format_args!("the archive's member {name}"), offset, size)
        };
        match contents {
            Ok(contents) => _ = super::open(contents.into_member(name), out),
            Err(error) => out.push(Node::Error(error)),
        }
    }
    Ok(())
}

/// A thin archive names files relative to its own folder.
fn read_outside(archive: &Region, name: &str) -> io::Result<Bytes> {
    if !archive.place.members.is_empty() {
        return Err(io::Error::other(
            "the archive is inside another file, so its members aren't at hand",
        ));
    }
    let path = archive.place.file.with_file_name(name);
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Bytes::of_file(File::open(path)?)
}
