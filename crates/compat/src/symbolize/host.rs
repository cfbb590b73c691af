//! Host code that has CodeView: a COFF object, a PE file with its PDB, or a PDB alone.

use gcnkit_container::{Input, PDB_MAGIC};
use gcnkit_symbolize::{CoffObject, Pdb, PdbReference, Symbolizer};

use super::module::{leak, open};

/// `None` for a file with no CodeView. An error is a whole message.
pub(super) fn load(
    input: &'static Input,
    given_pdb: Option<&'static Input>,
    is_relative: bool,
) -> Option<Result<Symbolizer<'static>, String>> {
    let bytes = input.bytes();
    if bytes.starts_with(PDB_MAGIC) {
        return Some(read_pdb(input, None, 0));
    }
    if !bytes.starts_with(b"MZ") {
        let object = leak(CoffObject::parse(bytes)?);
        // What is corrupt is reported by the lookups that meet it.
        return object.has_codeview().unwrap_or(true).then(|| Ok(Symbolizer::of_coff(object)));
    }
    let reference = match PdbReference::of(bytes) {
        Ok(reference) => reference?,
        Err(error) => return Some(Err(format!("{}: {error}", input.place()))),
    };
    let base = if is_relative { 0 } else { reference.image_base };
    if let Some(pdb) = given_pdb {
        return Some(read_pdb(pdb, Some(&reference), base));
    }
    let candidates = reference.candidates(&input.place().file).into_iter();
    let tried = candidates.map(|path| read_pdb(leak(open(&path)?), Some(&reference), base));
    let missing = || {
        let (place, path) = (input.place(), &reference.path);
        Err(format!(
            "{place}: its PDB is neither beside it nor at {path}; name it with --debug-file"
        ))
    };
    Some(
        tried
            .reduce(|first, next| first.or_else(|error| next.or(Err(error))))
            .unwrap_or_else(missing),
    )
}

fn read_pdb(
    input: &'static Input,
    reference: Option<&PdbReference>,
    base: u64,
) -> Result<Symbolizer<'static>, String> {
    let place = input.place();
    let named = |error| format!("{place}: {error}");
    let pdb = leak(Pdb::parse(input.bytes()).map_err(named)?);
    let id = pdb.id().map_err(named)?;
    match reference {
        Some(PdbReference { id: wanted, .. }) if *wanted != id => Err(format!(
            "{place} is from another link: its ID is {id}, and the PE file needs {wanted}"
        )),
        _ => Symbolizer::of_pdb(pdb, base).map_err(named),
    }
}
