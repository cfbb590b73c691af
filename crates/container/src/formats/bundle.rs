//! Binary clang offload bundles: a table of entries, then their images.

use std::io::{self, Read};

use super::{Entries, first_word};
use crate::layout::{Entry, Form, Piece};
use crate::region::Region;
use crate::walk::Node;
use crate::{Error, Label};

/// The first bytes of a bundle, and of the name of a section that is an entry of one.
pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

const MAX_ENTRIES: u64 = 65_536;
const MAX_ID_SIZE: u64 = 1024;

/// How the processor of an ID starts.
const PROCESSOR_PREFIXES: [&str; 3] = ["gfx", "sm_", "amdgcnspirv"];

/// The target in an ID of the form `kind-arch-vendor-os[-env][-target]`; `None` for the host.
///
/// The triple has three or four words and targets hold dashes of their own, so the target is found
/// by how it starts.
pub fn target_of(id: &str) -> Option<String> {
    let (kind, triple) = id.split_once('-').unwrap_or(("", id));
    let after_os = triple.splitn(4, '-').nth(3).unwrap_or_default();
    let after_environment = after_os.split_once('-').map_or("", |(_, target)| target);
    let is_target = |text: &str| PROCESSOR_PREFIXES.iter().any(|prefix| text.starts_with(prefix));
    let candidates =
        [if is_target(after_os) { after_os } else { after_environment }, first_word(triple)];
    (kind != "host")
        .then(|| candidates.into_iter().find(|text| !text.is_empty()).unwrap_or(id).to_owned())
}

/// Reads the table from the start of a bundle, which `place` holds, perhaps compressed. Returns its
/// entries by offset, and its length.
pub(super) fn read_table(
    mut bundle: impl Read,
    place: &Region,
) -> Result<(Vec<Entry>, u64), Error> {
    fn integer(bundle: &mut impl Read, what: &str, limit: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        bundle.read_exact(&mut bytes)?;
        let value = u64::from_le_bytes(bytes);
        if value > limit {
            return Err(io::Error::other(format!("{what} is {value}; the limit is {limit}")));
        }
        Ok(value)
    }
    let mut length = MAGIC.len() as u64 + 8;
    let mut read = || {
        let mut magic = [0; MAGIC.len()];
        bundle.read_exact(&mut magic)?;
        if magic != MAGIC {
            return Err(io::Error::other("it doesn't start with a bundle's magic"));
        }
        let count = integer(&mut bundle, "the number of entries", MAX_ENTRIES)?;
        let entry = |position| {
            let offset = integer(&mut bundle, "an offset", u64::MAX)?;
            let size = integer(&mut bundle, "a size", u64::MAX)?;
            let mut id =
                vec![0; integer(&mut bundle, "the length of an ID", MAX_ID_SIZE)? as usize];
            bundle.read_exact(&mut id)?;
            length += 24 + id.len() as u64;
            let id = String::from_utf8_lossy(&id).into_owned();
            Ok(Entry { position, offset, size, target: target_of(&id), id })
        };
        (0..count as usize).map(entry).collect::<io::Result<Vec<_>>>()
    };
    let mut entries = read().map_err(|why| match why.kind() {
        io::ErrorKind::UnexpectedEof => place.malformed("the bundle's table", "it is truncated"),
        _ => place.malformed("the bundle's table", why),
    })?;
    entries.sort_by_key(|entry| entry.offset);
    Ok((entries, length))
}

pub(super) fn read(region: &Region, out: &mut Vec<Node>) -> Result<u64, Error> {
    let (table, table_end) = read_table(&region.bytes[..], region)?;
    let mut entries = Entries::new(&region.place, out);
    let mut end = table_end;
    for Entry { offset, size, id, target, .. } in table {
        let what = format_args!("the bundle's entry {id}");
        let entry = match region.part(what, offset, size) {
            Ok(_) if size > 0 && offset < table_end => {
                Err(region.malformed(what, "it overlaps the table"))
            }
            entry => entry,
        };
        end = end.max(offset.saturating_add(size)).min(region.len());
        entries.add(target, Label::Entry(id), entry);
    }
    Ok(end)
}

pub(super) fn describe(region: &Region) -> Result<Piece, Error> {
    let (entries, table_end) = read_table(&region.bytes[..], region)?;
    let ends = entries.iter().map(|entry| entry.offset.saturating_add(entry.size));
    let stored = region.part("the bundle", 0, ends.fold(table_end, u64::max))?.bytes;
    Ok(Piece { offset: 0, stored, form: Form::Bundle, entries, stream: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_found_in_every_spelling() {
        for (id, target) in [
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", Some("gfx90a:xnack-")),
            ("hip-amdgcn-amd-amdhsa-gfx10-3-generic", Some("gfx10-3-generic")),
            ("hip-amdgcn-amd-amdhsa-unknown-gfx942", Some("gfx942")),
            ("hip-spirv64-amd-amdhsa--amdgcnspirv", Some("amdgcnspirv")),
            ("sycl-spir64-unknown-unknown", Some("spir64")),
            ("openmp-amdgcn-amd-amdhsa--", Some("amdgcn")),
            ("host-x86_64-unknown-linux-gnu-", None),
        ] {
            assert_eq!(target_of(id).as_deref(), target);
        }
    }
}
