//! ROCm's kpack archives, and the reference that a library keeps to them.

use rmpv::Value;

use super::Entries;
use crate::region::Region;
use crate::stream::Stream;
use crate::walk::Node;
use crate::{Error, Found, KpackReference, Label};

pub(super) const MAGIC: &[u8] = b"KPAK";

const TABLE: &str = "the kpack archive's table of contents";

fn decode(region: &Region, what: &str) -> Result<Value, Error> {
    const MAX_DEPTH: usize = 32;
    rmpv::decode::read_value_with_max_depth(&mut &region.bytes[..], MAX_DEPTH)
        .map_err(|why| region.malformed(what, why))
}

/// The table of contents, with its place for errors.
struct Table {
    region: Region,
    root: Value,
}

impl Table {
    fn get<'a, T>(
        &self,
        map: &'a Value,
        key: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<T, Error> {
        convert(&map[key]).ok_or_else(|| {
            self.region.malformed(TABLE, format_args!("`{key}` is missing or wrong"))
        })
    }

    fn number(&self, map: &Value, key: &str) -> Result<u64, Error> {
        self.get(map, key, Value::as_u64)
    }

    /// The stored bytes of each ordinal, and whether they are zstd frames.
    fn blobs(&self, archive: &Region) -> Result<(Vec<Region>, bool), Error> {
        let (root, what) = (&self.root, "the kpack archive's image");
        match self.get(root, "compression_scheme", Value::as_str)? {
            "none" => {
                let blob = |blob| {
                    archive.part(what, self.number(blob, "offset")?, self.number(blob, "size")?)
                };
                Ok((
                    self.get(root, "blobs", Value::as_array)?
                        .iter()
                        .map(blob)
                        .collect::<Result<_, _>>()?,
                    false,
                ))
            }
            "zstd-per-kernel" => {
                let area = archive.part(
                    what,
                    self.number(root, "zstd_offset")?,
                    self.number(root, "zstd_size")?,
                )?;
                let mut offset = 4;
                let frame = |_| {
                    let frame = area.part(what, offset + 4, area.integer::<4>(what, offset)?)?;
                    offset += 4 + frame.len();
                    Ok(frame)
                };
                Ok(((0..area.integer::<4>(what, 0)?).map(frame).collect::<Result<_, _>>()?, true))
            }
            other => Err(self
                .region
                .malformed(TABLE, format_args!("unknown compression scheme `{other}`"))),
        }
    }
}

pub(super) fn read(archive: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let header = "the kpack archive's header";
    let version = archive.integer::<4>(header, 4)?;
    if version != 1 {
        return Err(archive.malformed(header, format_args!("unknown version {version}")));
    }
    let region = archive.rest(TABLE, archive.integer::<8>(header, 8)?)?;
    let table = Table { root: decode(&region, TABLE)?, region };
    let (blobs, compressed) = table.blobs(archive)?;
    let mut listed = Vec::new();
    for (key, targets) in table.get(&table.root, "toc", Value::as_map)? {
        for (target, entry) in targets.as_map().into_iter().flatten() {
            let (key, target) =
                (key.as_str().unwrap_or_default(), target.as_str().unwrap_or_default());
            listed.push((table.number(entry, "ordinal")?, key, target.to_owned(), entry));
        }
    }
    listed.sort_by_key(|&(ordinal, ..)| ordinal);
    for bundle in listed.chunk_by(|a, b| a.1 == b.1) {
        let mut entries = Entries::new(&archive.place, out);
        entries.bundle.owner = Some(bundle[0].1.to_owned());
        for (ordinal, _, target, entry) in bundle {
            let missing =
                || table.region.malformed(TABLE, format_args!("there is no image {ordinal}"));
            let blob = blobs.get(*ordinal as usize).cloned().ok_or_else(missing);
            if compressed {
                let size = table.number(entry, "original_size");
                entries.add_image(
                    blob.and_then(|blob| Ok(Stream::frame_as_image(blob, target.clone(), size?))),
                );
            } else {
                entries.add(Some(target.clone()), Label::None, blob);
            }
        }
    }
    Ok(())
}

pub(super) fn read_reference(section: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let what = "the kpack reference";
    let reference = decode(section, what)?;
    let (name, paths) = reference["kernel_name"]
        .as_str()
        .zip(reference["kpack_search_paths"].as_array())
        .ok_or_else(|| section.malformed(what, "it lacks `kernel_name` or `kpack_search_paths`"))?;
    let search_paths = paths.iter().filter_map(Value::as_str).map(str::to_owned).collect();
    let reference =
        KpackReference { place: section.place.clone(), name: name.to_owned(), search_paths };
    out.push(Node::Found(Found::Kpack(reference)));
    Ok(())
}
