//! Rewrites the device sections of an ELF object, library or program.

mod openmp;
mod pointers;
mod repoint;

use gcnkit_container::layout::{self, BUNDLE_MAGIC, Piece};
use gcnkit_container::{Bytes, Input};
use gcnkit_object::{CodeObject, Section, elf};

use crate::elf::{Draft, Freed};
use crate::error::{Result, refuse};
use crate::fat_binary::{self, PAGE, Rewritten};
use crate::plan::{Outcome, Plan};
use crate::rope::Rope;
use crate::{Action, Edited};

const FAT_BINARY_SECTIONS: [&[u8]; 2] = [b".hip_fatbin", b".llvm.offloading"];

/// A section that shows a file to be beyond editing, and why.
const OBSTACLES: [(&str, &str); 2] = [
    (".tgtimg", "SYCL wrapped images can't be edited"),
    (".gnu.prelink_undo", "a prelinked file can't be edited; undo that with `prelink -u` first"),
];

/// The runtimes of ROCm 5 and earlier, which predate compressed bundles.
const OLD_RUNTIMES: [&str; 3] = ["libamdhip64.so.3", "libamdhip64.so.4", "libamdhip64.so.5"];

/// A section that holds device code.
enum Holder {
    FatBinary(Vec<Piece>),
    /// One entry of a bundle, as `-fgpu-rdc` writes them, and its target.
    Entry(String),
}

/// A fat binary that has changed.
struct Change<'a> {
    /// Its section, as that was.
    section: Section<'a>,
    pieces: &'a [Piece],
    rewritten: Rewritten,
}

/// What reading the result back must find, besides the images.
pub struct Expected {
    layout: crate::elf::Expected,
    registered: Vec<(u64, usize)>,
}

impl Expected {
    pub fn check(&self, written: &Input) -> Result<()> {
        self.layout.check(written.bytes())?;
        let object = CodeObject::parse(written.bytes())?;
        if registered(&object, &holders(written, &object)?)? != self.registered {
            refuse!("the runtime wouldn't be given the same bundles");
        }
        Ok(())
    }
}

pub fn rewrite(plan: &Plan) -> Result<Edited> {
    let bytes = plan.input.bytes();
    let mut draft = Draft::new(bytes)?;
    let object = draft.object;
    let holders = holders(plan.input, &object)?;
    plan.expect(holders.iter().flat_map(|(section, holder)| match holder {
        Holder::FatBinary(pieces) => fat_binary::images(pieces).collect(),
        Holder::Entry(target) => vec![(target.as_str(), section.size)],
    }))?;
    if holders.iter().flat_map(|(_, holder)| holder.pieces()).all(fat_binary::is_binary) {
        plan.refuse_compression("offload binaries, or of the sections that -fgpu-rdc writes")?;
    }
    let (mut outcomes, mut changes) = (Vec::new(), Vec::new());
    for (section, holder) in &holders {
        let Holder::FatBinary(pieces) = holder else {
            outcomes.push(rewrite_entry(plan, &mut draft, bytes, section, outcomes.len())?);
            continue;
        };
        let rewritten = fat_binary::rewrite(plan, pieces, outcomes.len(), section.align.min(PAGE))?;
        outcomes.extend(rewritten.outcomes.iter().cloned());
        if rewritten.is_changed() {
            changes.push(Change { section: *section, pieces, rewritten });
        }
    }
    if changes.is_empty() && !draft.is_changed() {
        return Ok(Edited::new(plan.input, bytes.into(), outcomes));
    }
    let mut notes = store(&mut draft, &changes)?;
    if plan.edit.compress.is_some() && OLD_RUNTIMES.iter().any(|name| draft.needs_library(name)) {
        notes.push(
            "it links to the HIP runtime of ROCm 5 or earlier, which can't read compressed bundles"
                .into(),
        );
    }
    let (contents, layout) = draft.finish()?;
    let mut edited = Edited::new(plan.input, contents, outcomes);
    edited.host = Some(Expected { layout, registered: registered(&object, &holders)? });
    edited.notes = notes;
    Ok(edited)
}

impl Holder {
    fn pieces(&self) -> &[Piece] {
        match self {
            Self::FatBinary(pieces) => pieces,
            Self::Entry(_) => &[],
        }
    }
}

/// The sections that hold device code, in the order in which their images are numbered.
fn holders<'a>(input: &Input, object: &CodeObject<'a>) -> Result<Vec<(Section<'a>, Holder)>> {
    if let Some((_, why)) =
        OBSTACLES.iter().find(|(name, _)| object.section_by_name(name).is_some())
    {
        refuse!("{why}");
    }
    let mut holders = Vec::new();
    for section in object.sections().filter(|section| section.kind != elf::SHT_NOBITS) {
        if let Some(id) = section.name.strip_prefix(BUNDLE_MAGIC) {
            let target = layout::target_of(&String::from_utf8_lossy(id));
            holders.extend(target.map(|target| (section, Holder::Entry(target))));
        } else if FAT_BINARY_SECTIONS.contains(&section.name) {
            let data = object.section_data(&section)?;
            if data.first().is_some_and(|&byte| byte != 0) && !layout::starts_fat_binary(data) {
                refuse!("{}", OBSTACLES[0].1);
            }
            let pieces = layout::pieces(input, section.offset, section.size)?;
            holders.push((section, Holder::FatBinary(pieces)));
        }
    }
    holders.sort_by_key(|(section, _)| section.offset);
    Ok(holders)
}

/// Rewrites a section that is one image.
fn rewrite_entry(
    plan: &Plan,
    draft: &mut Draft,
    file: &Bytes,
    section: &Section,
    index: usize,
) -> Result<Outcome> {
    let image = file.slice(section.offset, section.size).filter(|_| plan.is_kept(index));
    let (contents, outcome) = match image {
        Some(image) => plan.rewrite_image(index, &image)?,
        None => (None, plan.unread(index)),
    };
    if outcome.action != Action::Kept && is_loaded(&draft.object, section) {
        refuse!("{section} is loaded, and what refers to it is unknown");
    }
    match contents {
        Some(contents) => draft.resize(section.index, contents),
        None if outcome.action == Action::Dropped => draft.remove(section.index),
        None => {}
    }
    Ok(outcome)
}

fn is_loaded(object: &CodeObject, section: &Section) -> bool {
    !object.is_relocatable() && section.has(elf::SHF_ALLOC)
}

/// Puts the changed fat binaries in their sections, and mends all that points into those.
fn store(draft: &mut Draft, changes: &[Change]) -> Result<Vec<String>> {
    let mut loaded: Vec<(usize, Rope)> = Vec::new();
    for Change { section, rewritten, .. } in changes {
        match is_loaded(&draft.object, section) {
            true => loaded.push((section.index, rewritten.contents.clone())),
            false => draft.resize(section.index, rewritten.contents.clone()),
        }
    }
    let is_stuck = !loaded.is_empty() && draft.place(loaded)? == Freed::Stuck;
    repoint::symbols(draft, changes)?;
    for change in changes {
        let repoint = match change.pieces.iter().any(fat_binary::is_binary) {
            true if change.section.has(elf::SHF_ALLOC) => openmp::repoint,
            _ => repoint::bundles,
        };
        repoint(draft, change).map_err(|cause| cause.within(change.section))?;
    }
    let why = "the freed bytes stay in the file as zeros: no program header can be added to it";
    Ok(is_stuck.then(|| why.to_owned()).into_iter().collect())
}

/// Which bundle each of HIP's wrappers hands to the runtime: its place in its own section, and the
/// bundle's number. It also checks that OpenMP's descriptors cover their binaries.
fn registered(object: &CodeObject, holders: &[(Section, Holder)]) -> Result<Vec<(u64, usize)>> {
    let mut all = Vec::new();
    for (section, holder) in holders.iter().filter(|(section, _)| section.has(elf::SHF_ALLOC)) {
        let pieces = holder.pieces();
        if pieces.iter().any(fat_binary::is_binary) {
            openmp::registry(object, section, pieces)?;
            continue;
        }
        let memory = pointers::Memory::new(object)?;
        let base = memory.address_of(section);
        for pointer in repoint::pointers_into(&memory, section)? {
            let number = pieces.binary_search_by_key(&pointer.target, |piece| base + piece.offset);
            let place = memory.locate(pointer.slot).map(|(_, offset)| offset);
            all.extend(
                place.zip(number.ok()).filter(|_| repoint::is_in_wrapper(&memory, &pointer)),
            );
        }
    }
    Ok(all)
}
