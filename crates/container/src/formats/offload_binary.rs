//! LLVM offload binaries: one image and its strings each, following one another.

use super::{Entries, after_padding, first_word};
use crate::region::{Region, c_string};
use crate::walk::Node;
use crate::{Error, Label};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const WHAT: &str = "the offload binary";
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;
const MAX_STRING_SIZE: u64 = 1024;

/// Reads binaries for as long as they follow one another.
///
/// Nothing marks where those of one source file end, so a target that repeats starts a new bundle.
pub(super) fn read_run(region: &Region, out: &mut Vec<Node>) -> Result<u64, Error> {
    let mut entries = Entries::new(&region.place, out);
    let mut targets = std::collections::HashSet::new();
    let mut rest = region.clone();
    while rest.bytes.starts_with(MAGIC) {
        let binary = rest.part(WHAT, 0, rest.integer::<8>(WHAT, 8)?.max(HEADER_SIZE))?;
        // Version 2 has several entries, and gives each string's value a size.
        let (count, pair_size) = match binary.integer::<4>(WHAT, 4)? {
            1 => (1, 16),
            2 => (binary.integer::<8>(WHAT, 24)?, 24),
            other => return Err(binary.malformed(WHAT, format_args!("unknown version {other}"))),
        };
        let table = binary.part(
            "its entry table",
            binary.integer::<8>(WHAT, 16)?,
            count.saturating_mul(ENTRY_SIZE),
        )?;
        for index in 0..count {
            let field = |offset| table.integer::<8>("its entry", index * ENTRY_SIZE + offset);
            let pairs =
                binary.part("its string table", field(8)?, field(16)?.saturating_mul(pair_size))?;
            let (triple, arch) = triple_and_arch(&binary, &pairs, pair_size)?;
            let is_general = matches!(arch.as_str(), "" | "generic");
            let target = if is_general { first_word(&triple) } else { &arch }.to_owned();
            if field(32)? == 0 {
                continue;
            }
            if !targets.insert(target.clone()) {
                entries.flush();
                targets = [target.clone()].into();
            }
            entries.add(
                Some(target),
                Label::Binary { triple, arch, offload_kind: (field(0)? >> 16) as u16 },
                binary.part("the offload binary's image", field(24)?, field(32)?),
            );
        }
        rest = after_padding(&rest, binary.len())?;
    }
    Ok(region.len() - rest.len())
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
