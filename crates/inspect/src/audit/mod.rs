//! The debug formats of host and device code, and what keeps either from being debugged.
//!
//! Binaries are judged by what they hold, and the commands of a `compile_commands.json` by what
//! [`gcnkit_driver`] says that they would make.

mod commands;
mod device;
mod findings;
mod host;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use gcnkit_container::{Image, Place, Visit, Walk};
use gcnkit_driver::{Compiler, Format};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::{Error, Event, Query, Survey};
pub use commands::CommandAudit;
pub use device::ImageAudit;
pub use findings::Finding;
pub use host::{HostAudit, PdbAudit, PdbStatus};

const DATABASE: &str = "compile_commands.json";

/// How much a binary's debug information describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Extent {
    /// Nothing.
    None,
    /// The rest is in a file that isn't at hand.
    Unknown,
    /// Lines, and perhaps functions.
    Lines,
    /// Variables too.
    Full,
}

impl From<Extent> for &str {
    fn from(extent: Extent) -> Self {
        ["none", "unknown", "lines", "full"][extent as usize]
    }
}

impl Extent {
    fn of(has_variables: bool) -> Self {
        if has_variables { Self::Full } else { Self::Lines }
    }
}

/// The audit of one file on disk.
#[derive(Debug, Default, Serialize)]
pub struct FileAudit {
    /// Its path.
    pub file: String,
    /// The formats of all its host code.
    pub host: Format,
    /// The file itself if it is host code, or the members that are.
    pub hosts: Vec<HostAudit>,
    /// Its selected images.
    pub images: Vec<ImageAudit>,
    /// If it is a compilation database, the commands that compile device code or have a problem.
    pub commands: Vec<CommandAudit>,
    /// The programs in it that aren't known as compilers, and how many commands each has.
    pub unknown_compilers: BTreeMap<String, usize>,
    /// What is wrong.
    pub findings: Vec<Finding>,
}

/// What [`audit`] reports as it goes.
pub enum Progress<'a> {
    /// An image has been read.
    Reached(&'a Image),
    /// Something is broken. The rest is still audited.
    Broken(Error),
}

/// What a walk has met of the host side.
#[derive(Default)]
struct Hosts {
    files: Vec<(Arc<Place>, host::Members)>,
    by_path: FxHashMap<PathBuf, usize>,
    /// Whether the file that is being walked was walked before.
    is_repeat: bool,
    errors: Vec<Error>,
}

impl Hosts {
    fn visit(&mut self, visit: Visit) {
        match visit {
            Visit::Start(place) => {
                let index = *self.by_path.entry(place.file.clone()).or_insert(self.files.len());
                self.is_repeat = index < self.files.len();
                self.files.extend((!self.is_repeat).then(|| (place, host::Members::default())));
            }
            Visit::File(input) => {
                if let Some((_, members)) = self.files.last_mut().filter(|_| !self.is_repeat) {
                    let broken = |why| Error::unusable(input.place().to_string(), why);
                    self.errors.extend(members.add(&input).err().map(broken));
                }
            }
        }
    }
}

/// Audits the binaries that `query` names, and then its compilation databases: files that end in
/// `.json`, and the one at the top of a folder. `compiler` is as for [`gcnkit_driver::Command`].
pub fn audit(
    query: &Query,
    compiler: Option<Compiler>,
    mut progress: impl FnMut(Progress<'_>),
) -> Result<(Vec<FileAudit>, Survey), Error> {
    let is_database = |path: &Path| {
        path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) && !path.is_dir()
    };
    let (mut databases, inputs): (Vec<_>, Vec<_>) =
        query.inputs.iter().cloned().partition(|path| is_database(path));
    databases
        .extend(inputs.iter().map(|folder| folder.join(DATABASE)).filter(|path| path.is_file()));
    let (mut files, survey) = audit_binaries(query, &inputs, &mut progress)?;
    let mut broken = |error| progress(Progress::Broken(error));
    files.extend(databases.iter().filter_map(|path| commands::audit(path, compiler, &mut broken)));
    Ok((files, survey))
}

fn audit_binaries(
    query: &Query,
    inputs: &[PathBuf],
    progress: &mut impl FnMut(Progress<'_>),
) -> Result<(Vec<FileAudit>, Survey), Error> {
    let hosts = Arc::new(Mutex::new(Hosts::default()));
    let visited = hosts.clone();
    let visit = move |visit| visited.lock().unwrap_or_else(PoisonError::into_inner).visit(visit);
    let mut images: FxHashMap<PathBuf, Vec<ImageAudit>> = FxHashMap::default();
    let receive = |event| {
        match event {
            Event::Result(image, audit) => {
                progress(Progress::Reached(&image));
                images.entry(image.place.file.clone()).or_default().push(audit);
            }
            Event::Broken(error) => progress(Progress::Broken(error)),
        }
        Ok::<_, Error>(())
    };
    let survey = query.run_over(Walk::new(inputs).with_files(visit), ImageAudit::of, receive)?;
    let hosts = std::mem::take(&mut *hosts.lock().unwrap_or_else(PoisonError::into_inner));
    hosts.errors.into_iter().for_each(|error| progress(Progress::Broken(error)));

    let mut files = Vec::new();
    for (place, members) in hosts.files {
        // A PDB in a folder belongs to the PE file that names it.
        if members.is_lone_pdb() && !inputs.contains(&place.file) {
            continue;
        }
        let mut images = images.remove(&place.file).unwrap_or_default();
        images.sort_by_key(|image| image.info.index);
        images.dedup_by_key(|image| image.info.index);
        let hosts = members.finish();
        files.push(FileAudit {
            file: place.file.to_string_lossy().into_owned(),
            host: hosts.iter().map(|host| host.format).fold(Format::None, Format::union),
            findings: findings::of_file(&place.file, &hosts, &images),
            hosts,
            images,
            ..FileAudit::default()
        });
    }
    Ok((files, survey))
}
