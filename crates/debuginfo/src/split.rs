//! Split DWARF: finding the file that holds the entries of a skeleton unit.

use crate::info::{Dwarf, Unit};
use crate::{Error, Problem, Result, Sections};
use gcnkit_object::CodeObject;
use std::path::{Path, PathBuf};

/// Where the entries of a skeleton may be, best first: in the package beside `object`, under the
/// directory of the compilation, and beside `object`.
pub fn split_file_candidates(
    object: &Path,
    directory: Option<&[u8]>,
    dwo_name: &[u8],
) -> [PathBuf; 3] {
    let path = |bytes| PathBuf::from(String::from_utf8_lossy(bytes).into_owned());
    let (directory, name) = (path(directory.unwrap_or_default()), path(dwo_name));
    let mut package = object.as_os_str().to_owned();
    package.push(".dwp");
    [
        package.into(),
        directory.join(&name),
        object.with_file_name(name.file_name().unwrap_or_default()),
    ]
}

/// Calls `use_unit` with the split unit of `skeleton`, which is in the file `object`. Returns
/// `None` if it is no skeleton, or if no candidate file holds a unit with its identifier.
pub fn with_split_unit<T>(
    skeleton: Unit,
    object: &Path,
    use_unit: impl FnOnce(Unit) -> T,
) -> Result<Option<T>> {
    let Some(name) = skeleton.dwo_name() else { return Ok(None) };
    let candidates =
        split_file_candidates(object, skeleton.top_string(gimli::DW_AT_comp_dir), name);
    // The name comes from the input, which mustn't make us read a device or a pipe.
    for path in candidates.iter().filter(|path| path.is_file()) {
        let fail = |cause: &dyn std::fmt::Display| {
            let problem = Problem::Unloadable(format!("{}: {cause}", path.display()));
            Error::new(skeleton.section().id.name(), skeleton.header().offset, problem)
        };
        let bytes = std::fs::read(path).map_err(|error| fail(&error))?;
        let sections = Sections::new(&CodeObject::parse(&bytes).map_err(|error| fail(&error))?);
        if let Some(unit) = Dwarf::with_skeleton(&sections, skeleton).split_unit() {
            return Ok(Some(use_unit(unit)));
        }
    }
    Ok(None)
}
