//! Finds each loaded code object: in the core, at its URI, or among the files that the user gave.

mod matching;

use std::path::{Path, PathBuf};

use gcnkit_container::{Bytes, Format, Found, Image, Input, Uri, Walk};
use gcnkit_object::CodeObject;

use crate::memory::integer;
use crate::{Crash, Loaded, Memory, Wave};
use matching::Witness;

const IN_MEMORY: &str = "memory://";
/// How many refused files a message names.
const MOST_REFUSALS: usize = 3;
/// The loaded image of a code object is refused past this size.
const LARGEST_IMAGE: u64 = 4 << 30;

/// A code object that is taken for a loaded one.
pub struct Code {
    pub bytes: Bytes,
    /// Where it is, in words.
    pub origin: String,
    /// The file on disk that holds it, if one does.
    pub path: PathBuf,
    is_exact: bool,
}

impl Code {
    fn has_debug_info(&self) -> bool {
        CodeObject::parse(&self.bytes)
            .is_ok_and(|object| object.section_by_name(".debug_line").is_some())
    }

    fn merit(&self) -> (bool, bool) {
        (self.has_debug_info(), self.is_exact)
    }
}

/// The search for one loaded code object.
pub struct Search<'a> {
    witness: Witness<'a>,
    best: Option<Code>,
    refusals: Vec<String>,
}

impl<'a> Search<'a> {
    /// Starts at the URI. `waves` are those that are in the code.
    pub fn new(loaded: &'a Loaded, waves: Vec<&'a Wave>, crash: &'a Crash) -> Self {
        let memory = &crash.memory;
        let mut search =
            Self { witness: Witness { loaded, waves, memory }, best: None, refusals: Vec::new() };
        if loaded.uri.starts_with(IN_MEMORY) {
            let range = parts(&loaded.uri).and_then(|uri| Some((uri.offset, uri.size?)));
            // The program may have freed it.
            let bytes = range.and_then(|(address, size)| memory.get(address, size));
            if let Some(bytes) = bytes.filter(|bytes| Format::of(bytes) == Format::AmdgpuElf) {
                search.offer(&bytes, "the core", &crash.code_file);
            }
        } else if let Some(Uri { path, .. }) = parts(&loaded.uri)
            // The name comes from the input, which mustn't make us read a device or a pipe.
            && path.is_file()
            && let Ok(input) = Input::open(loaded.uri.as_ref())
        {
            each_code_object(input.walk(), &mut Vec::new(), |image, bytes| {
                search.offer(bytes, &image.place.to_string(), &path);
            });
        }
        search
    }

    /// Keeps `bytes` if they match and are the best so far.
    pub fn offer(&mut self, bytes: &Bytes, origin: &str, path: &Path) {
        let is_exact =
            parts(&self.witness.loaded.uri).and_then(|uri| uri.size) == Some(bytes.len() as u64);
        if let Err(why) = self.witness.check(bytes, is_exact) {
            return self.refusals.push(format!("{origin} ({why})"));
        }
        let code =
            Code { bytes: bytes.clone(), origin: origin.into(), path: path.into(), is_exact };
        if self.best.as_ref().is_none_or(|best| code.merit() > best.merit()) {
            self.best = Some(code);
        }
    }

    /// The best that was found. If that isn't the whole file, a message says why.
    pub fn finish(self, missing: &mut Vec<String>, errors: &mut Vec<String>) -> Option<Code> {
        if self.best.is_some() {
            return self.best;
        }
        let Witness { loaded, memory, .. } = self.witness;
        let uri = &loaded.uri;
        if !self.refusals.is_empty() {
            let named = self.refusals[..self.refusals.len().min(MOST_REFUSALS)].join(", ");
            let rest = match self.refusals.len().saturating_sub(MOST_REFUSALS) {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            errors.push(format!("nothing matches the code object {uri}; refused {named}{rest}"));
        }
        missing.push(format!("the code object {uri} wasn't found; give its file with --with"));
        let bytes = from_loaded_image(memory, loaded.bias)?.into();
        let origin = "the core's loaded image, without debug information".into();
        Some(Code { bytes, origin, path: PathBuf::new(), is_exact: false })
    }
}

/// Calls `visit` on each AMDGPU code object of `walk`, holding one at a time.
pub fn each_code_object(
    walk: Walk,
    errors: &mut Vec<String>,
    mut visit: impl FnMut(&Image, &Bytes),
) {
    for found in walk {
        let images = match found {
            Ok(Found::Bundle(bundle)) => bundle.images,
            Ok(_) => continue,
            Err(error) => {
                errors.push(error.to_string());
                continue;
            }
        };
        for image in &images {
            match image.load() {
                Ok(bytes) if Format::of(&bytes) == Format::AmdgpuElf => {
                    visit(image, &bytes);
                    bytes.release();
                }
                Ok(_) => {}
                Err(error) => errors.push(error.to_string()),
            }
        }
    }
}

/// The parts of a `file://` URI, or of a `memory://` one, whose offset is an address.
fn parts(uri: &str) -> Option<Uri> {
    let as_file = uri.strip_prefix(IN_MEMORY).map(|rest| format!("file://{rest}"));
    Uri::parse(as_file.as_deref().unwrap_or(uri)).ok()?
}

/// Puts the loaded segments back where the file had them. That gives the code, the metadata and
/// the dynamic symbols, but no sections.
fn from_loaded_image(memory: &Memory, bias: u64) -> Option<Vec<u8>> {
    let header = memory.get(bias, 64).filter(|header| Format::of(header) == Format::AmdgpuElf)?;
    let table =
        memory.get(bias.checked_add(integer(&header, 32, 8)?)?, 56 * integer(&header, 56, 2)?)?;
    let mut file = Vec::new();
    for segment in table.chunks(56).filter(|segment| integer(segment, 0, 4) == Some(1)) {
        let [offset, address, size] = [8, 16, 32].map(|at| integer(segment, at, 8).unwrap_or(0));
        let end =
            offset.checked_add(size).filter(|&end| end <= LARGEST_IMAGE && offset <= address)?;
        if size > 0 {
            let bytes = memory.get(bias.checked_add(address)?, size)?;
            file.resize(file.len().max(end as usize), 0);
            file[offset as usize..end as usize].copy_from_slice(&bytes);
        }
    }
    file.get_mut(40..48)?.fill(0);
    file.get_mut(60..64)?.fill(0);
    Some(file)
}
