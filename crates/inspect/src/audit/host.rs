//! The debug information of host files, and the PDBs that they name.

use std::sync::Arc;

use gcnkit_container::{Input, PDB_MAGIC, Place};
use gcnkit_debuginfo::{Reader, SectionId, Sections};
use gcnkit_driver::Format;
use gcnkit_object::CodeObject;
use gcnkit_symbolize::{CoffObject, Pdb, PdbId, PdbReference};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Extent;
use super::device::{extent, is_debug_section};
use crate::Fault;
use crate::image::is_dwarf;

/// An ELF, COFF or PE file for the host, or a PDB.
#[derive(Debug, Serialize)]
pub struct HostAudit {
    /// The member of an archive or wheel that it is.
    pub member: Option<String>,
    /// Its debug formats.
    pub format: Format,
    /// How much they describe.
    pub level: Extent,
    /// The bytes that they take in it.
    pub debug_size: u64,
    /// The PDB that it names.
    pub pdb: Option<PdbAudit>,
    #[serde(skip)]
    pub(super) place: Arc<Place>,
    #[serde(skip)]
    reference: Option<PdbReference>,
}

/// The search for a PE file's PDB.
#[derive(Debug, Serialize)]
pub struct PdbAudit {
    /// The path that the linker recorded.
    pub path: String,
    /// The ID that it must have.
    pub id: String,
    /// What the search came to.
    pub status: PdbStatus,
    /// The file or member that was found.
    pub found: Option<String>,
}

/// Whether the right PDB is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PdbStatus {
    /// One has the ID.
    Matches,
    /// One has the name, but is from another link or can't be read.
    Mismatched,
    /// None has the name.
    Missing,
}

/// What the search needs of a PDB.
#[derive(Clone)]
struct Candidate {
    name: String,
    /// `None` if it can't be read.
    contents: Option<(PdbId, Extent)>,
}

fn read_pdb(bytes: &[u8]) -> Result<(PdbId, Extent), Fault> {
    let pdb = Pdb::parse(bytes)?;
    Ok((pdb.id()?, Extent::of(pdb.has_variables()?)))
}

/// The host files in one file on disk.
#[derive(Default)]
pub(super) struct Members {
    hosts: Vec<HostAudit>,
    /// By their file names, in lower case.
    pdbs: FxHashMap<String, Vec<Candidate>>,
}

impl Members {
    /// After an error the file is still listed, with what could be read.
    pub fn add(&mut self, input: &Input) -> Result<(), Fault> {
        let (place, bytes) = (input.place(), input.bytes());
        let mut host = HostAudit {
            member: place.member(),
            format: Format::None,
            level: Extent::None,
            debug_size: 0,
            pdb: None,
            place: place.clone(),
            reference: None,
        };
        let outcome = if bytes.starts_with(PDB_MAGIC) {
            let (name, contents) = (host.member.clone().unwrap_or_default(), read_pdb(bytes));
            host.note(Format::CodeView, contents.as_ref().map_or(Extent::Unknown, |found| found.1));
            host.debug_size = bytes.len() as u64;
            let file_name = name.rsplit('/').next().unwrap_or_default().to_lowercase();
            let candidate = Candidate { name, contents: contents.as_ref().ok().copied() };
            self.pdbs.entry(file_name).or_default().push(candidate);
            contents.map(drop)
        } else {
            host.read(bytes)
        };
        bytes.release();
        self.hosts.push(host);
        outcome
    }

    pub fn is_lone_pdb(&self) -> bool {
        self.pdbs.contains_key("")
    }

    /// Looks for the PDBs: in the same archive or wheel, or else on disk.
    pub fn finish(mut self) -> Vec<HostAudit> {
        for host in &mut self.hosts {
            let Some(reference) = host.reference.take() else { continue };
            let on_disk = |path: std::path::PathBuf| Candidate {
                contents: Input::open(&path).ok().and_then(|input| read_pdb(input.bytes()).ok()),
                name: path.to_string_lossy().into_owned(),
            };
            let candidates = match host.member {
                Some(_) => self
                    .pdbs
                    .get(&reference.file_name().to_lowercase())
                    .cloned()
                    .unwrap_or_default(),
                None => reference.candidates(&host.place.file).into_iter().map(on_disk).collect(),
            };
            let grade = |candidate: Candidate| match candidate.contents {
                Some((id, level)) if id == reference.id => {
                    (PdbStatus::Matches, Some(candidate.name), level)
                }
                _ => (PdbStatus::Mismatched, Some(candidate.name), Extent::Unknown),
            };
            let best = candidates.into_iter().map(grade).min_by_key(|graded| graded.0);
            let (status, found, level) =
                best.unwrap_or((PdbStatus::Missing, None, Extent::Unknown));
            host.note(Format::CodeView, level);
            host.pdb = Some(PdbAudit {
                id: reference.id.to_string(),
                path: reference.path,
                status,
                found,
            });
        }
        self.hosts
    }
}

impl HostAudit {
    fn note(&mut self, format: Format, level: Extent) {
        (self.format, self.level) = (self.format.union(format), self.level.max(level));
    }

    fn read(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        // The walk has parsed it already, and reported what is wrong.
        let Ok(file) = object::File::parse(bytes) else { return Ok(()) };
        let (mut has_dwarf, mut size) = (false, 0_u64);
        for section in file.sections() {
            let name = section.name_bytes().unwrap_or_default();
            let stored = section.file_range().map_or(0, |(_, size)| size);
            has_dwarf |= stored > 0 && is_dwarf(name);
            size = size.saturating_add(if is_debug_section(name) { stored } else { 0 });
        }
        if has_dwarf {
            self.note(Format::Dwarf, Extent::Unknown);
            self.debug_size = size;
            self.note(Format::Dwarf, dwarf_extent(bytes, &file)?);
        }
        if let Some(object) = CoffObject::parse(bytes) {
            if object.has_codeview()? {
                self.debug_size = size;
                self.note(Format::CodeView, Extent::of(object.has_variables()?));
            }
        } else if bytes.starts_with(b"MZ") {
            self.reference = PdbReference::of(bytes)?;
        }
        Ok(())
    }
}

fn dwarf_extent(bytes: &[u8], file: &object::File<'_>) -> Result<Extent, Fault> {
    // Any 64-bit ELF file reads as a code object does, which inflates its sections.
    if let Ok(object) = CodeObject::parse(bytes) {
        return Ok(extent(Sections::new(&object).reader(SectionId::Abbrev)?)?);
    }
    let name = SectionId::Abbrev.name();
    let plain = file.section_by_name(name).and_then(|section| section.compressed_data().ok());
    Ok(match plain.filter(|section| section.format == object::CompressionFormat::None) {
        Some(section) => extent(Reader::new(name, section.data))?,
        None => Extent::Unknown,
    })
}
