//! LLVM offload binaries: one image and its strings each, following one another.

use super::{Entries, after_padding, first_word};
use crate::layout::{Entry, Form, Piece};
use crate::region::{Region, c_string};
use crate::walk::Node;
use crate::{Error, Label};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const WHAT: &str = "the offload binary";
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;
const MAX_STRING_SIZE: u64 = 1024;

/// One binary's header.
struct Binary {
    whole: Region,
    version: u32,
    table_offset: u64,
    table: Region,
    pair_size: u64,
}

impl Binary {
    fn at(region: &Region) -> Result<Self, Error> {
        let whole = region.part(WHAT, 0, region.integer::<8>(WHAT, 8)?.max(HEADER_SIZE))?;
        let version = whole.integer::<4>(WHAT, 4)? as u32;
        // Version 2 has several entries, and gives each string's value a size.
        let (count, pair_size) = match version {
            1 => (1, 16),
            2 => (whole.integer::<8>(WHAT, 24)?, 24),
            other => return Err(whole.malformed(WHAT, format_args!("unknown version {other}"))),
        };
        let table_offset = whole.integer::<8>(WHAT, 16)?;
        let table =
            whole.part("its entry table", table_offset, count.saturating_mul(ENTRY_SIZE))?;
        Ok(Self { whole, version, table_offset, table, pair_size })
    }

    /// Those that have an image.
    fn entries(&self) -> impl Iterator<Item = Result<(Entry, Label), Error>> {
        let all = (0..self.table.len() / ENTRY_SIZE).map(|index| self.entry(index));
        all.filter(|entry| !entry.as_ref().is_ok_and(|(entry, _)| entry.size == 0))
    }

    fn entry(&self, index: u64) -> Result<(Entry, Label), Error> {
        let field = |offset| self.table.integer::<8>("its entry", index * ENTRY_SIZE + offset);
        let pairs_size = field(16)?.saturating_mul(self.pair_size);
        let pairs = self.whole.part("its string table", field(8)?, pairs_size)?;
        let (triple, arch) = triple_and_arch(&self.whole, &pairs, self.pair_size)?;
        let is_general = matches!(arch.as_str(), "" | "generic");
        let entry = Entry {
            position: index as usize,
            offset: field(24)?,
            size: field(32)?,
            target: Some(if is_general { first_word(&triple) } else { &arch }.to_owned()),
            id: triple.clone(),
        };
        Ok((entry, Label::Binary { triple, arch, offload_kind: (field(0)? >> 16) as u16 }))
    }
}

/// Reads binaries for as long as they follow one another.
///
/// Nothing marks where those of one source file end, so a target that repeats starts a new bundle.
pub(super) fn read_run(region: &Region, out: &mut Vec<Node>) -> Result<u64, Error> {
    let mut entries = Entries::new(&region.place, out);
    let mut targets = std::collections::HashSet::new();
    let mut rest = region.clone();
    while rest.bytes.starts_with(MAGIC) {
        let binary = Binary::at(&rest)?;
        for entry in binary.entries() {
            let (Entry { offset, size, target, .. }, label) = entry?;
            if !targets.insert(target.clone()) {
                entries.flush();
                targets = [target.clone()].into();
            }
            entries.add(
                target,
                label,
                binary.whole.part("the offload binary's image", offset, size),
            );
        }
        rest = after_padding(&rest, binary.whole.len())?;
    }
    Ok(region.len() - rest.len())
}

pub(super) fn describe(region: &Region) -> Result<Piece, Error> {
    let binary = Binary::at(region)?;
    let entries = binary.entries().map(|entry| Ok(entry?.0)).collect::<Result<_, Error>>()?;
    let form = Form::Binary { version: binary.version, table: binary.table_offset };
    Ok(Piece { offset: 0, stored: binary.whole.bytes, form, entries, stream: None })
}

fn triple_and_arch(
    binary: &Region,
    pairs: &Region,
    pair_size: u64,
) -> Result<(String, String), Error> {
    binary.spend(pairs.len())?;
    let string = |offset| -> Result<String, Error> {
        let text = binary.rest("its string", pairs.integer::<8>("its string table", offset)?)?;
        Ok(c_string(&text.bytes[..text.len().min(MAX_STRING_SIZE) as usize]))
    };
    let (mut triple, mut processor) = (String::new(), String::new());
    for pair in (0..pairs.len()).step_by(pair_size as usize) {
        match string(pair)?.as_str() {
            "triple" => triple = string(pair + 8)?,
            "arch" => processor = string(pair + 8)?,
            _ => {}
        }
    }
    Ok((triple, processor))
}
