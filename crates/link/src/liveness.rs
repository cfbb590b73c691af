//! Garbage collection: a section is kept if an exported symbol or a kept section refers to it.

use gcnkit_object::elf;
use rustc_hash::FxHashMap;

use crate::input::{InputSection, State};
use crate::symbols::{Definition, Subject};
use crate::{Error, Linked};

/// A file and a section in it.
type SectionId = (u32, u32);

/// Sections that a run time finds by name.
const KEPT_PREFIXES: [&[u8]; 4] = [b".init", b".fini", b".ctors", b".dtors"];

#[derive(Default)]
struct Marker {
    /// Live sections whose references are yet to be followed.
    pending: Vec<SectionId>,
    /// The sections that `SHF_LINK_ORDER` attaches to each section.
    attachments: FxHashMap<SectionId, Vec<u32>>,
}

impl<'a> Linked<'a> {
    pub(crate) fn find_live_sections(&mut self) -> Result<(), Error> {
        if self.options.gc_sections {
            return self.collect_garbage();
        }
        for file in &mut self.files {
            for index in 0..file.sections.len() {
                let orphaned = file
                    .owner_of(index)
                    .is_some_and(|owner| file.sections[owner].state == State::Dropped);
                let section = &mut file.sections[index];
                if section.state == State::Unused {
                    section.state = if orphaned { State::Dropped } else { State::Live };
                }
            }
        }
        Ok(())
    }

    fn collect_garbage(&mut self) -> Result<(), Error> {
        let mut marker = Marker::default();
        for id in self.prepare(&mut marker) {
            self.keep_whole(&mut marker, id);
        }
        let requested = self.options.required.iter().chain([&self.options.entry]);
        let mut roots: Vec<_> =
            requested.filter_map(|name| self.symbols.find(name.as_bytes())).collect();
        roots.extend((0..).zip(&self.symbols.all).filter_map(|(id, symbol)| {
            (symbol.is_dynamic() && matches!(symbol.definition, Definition::Section { .. }))
                .then_some(id)
        }));
        for id in roots {
            self.keep_subject(&mut marker, Subject::Global(id), 0);
        }
        let (mut references, mut companions) = (Vec::new(), Vec::new());
        while let Some((file_index, index)) = marker.pending.pop() {
            let file = &self.files[file_index as usize];
            let section = &file.sections[index as usize];
            // Frames and debug information describe code, but are no reason to keep it.
            if section.is_loaded() && !section.is_eh_frame() {
                file.for_each_fixup(section, |fixup| {
                    references.push((self.subject(file_index, fixup.symbol), fixup.addend));
                    Ok(())
                })?;
            }
            let group = section.group;
            let file = &mut self.files[file_index as usize];
            let group = group.map(|group| std::mem::take(&mut file.groups[group as usize].members));
            companions.extend(marker.attachments.remove(&(file_index, index)).unwrap_or_default());
            companions.extend(file.members(group.unwrap_or_default()));
            for companion in companions.drain(..) {
                self.keep_whole(&mut marker, (file_index, companion));
            }
            for (subject, addend) in references.drain(..) {
                self.keep_subject(&mut marker, subject, addend);
            }
        }
        Ok(())
    }

    /// Fills the marker's indexes, and gives the sections that are kept whatever refers to them.
    fn prepare(&mut self, marker: &mut Marker) -> Vec<SectionId> {
        let mut roots = Vec::new();
        for (file_index, file) in (0..).zip(&mut self.files) {
            let loaded_groups: Vec<bool> = (file.groups.iter())
                .map(|group| {
                    file.members(group.members)
                        .any(|member| file.sections[member as usize].is_loaded())
                })
                .collect();
            for index in 0..file.sections.len() {
                let id = (file_index, index as u32);
                let owner = file.owner_of(index);
                let section = &mut file.sections[index];
                // Strings that aren't loaded are kept or dropped with their section.
                if section.is_loaded() {
                    section.pieces.iter_mut().for_each(|piece| piece.set_live(false));
                }
                if let Some(owner) = owner {
                    marker.attachments.entry((file_index, owner as u32)).or_default().push(id.1);
                } else if is_root(
                    section,
                    section.group.is_some_and(|group| loaded_groups[group as usize]),
                ) {
                    roots.push(id);
                }
            }
        }
        roots
    }

    fn keep_subject(&mut self, marker: &mut Marker, subject: Subject, addend: i64) {
        if let Subject::Global(id) = subject {
            self.symbols[id].used = true;
        }
        if let Definition::Section { file, section, offset } = self.referent(subject, addend).0 {
            let section = self.keep(marker, (file, section));
            if let Some(piece) = section.piece_at(offset) {
                section.pieces[piece].set_live(true);
            }
        }
    }

    fn keep_whole(&mut self, marker: &mut Marker, id: SectionId) {
        let section = self.keep(marker, id);
        if section.is_loaded() {
            section.pieces.iter_mut().for_each(|piece| piece.set_live(true));
        }
    }

    fn keep(&mut self, marker: &mut Marker, id: SectionId) -> &mut InputSection<'a> {
        let section = &mut self.files[id.0 as usize].sections[id.1 as usize];
        if section.state == State::Unused {
            section.state = State::Live;
            marker.pending.push(id);
        }
        section
    }
}

fn is_root(section: &InputSection<'_>, in_loaded_group: bool) -> bool {
    let header = &section.header;
    header.has(elf::SHF_GNU_RETAIN)
        || matches!(header.kind, elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY)
        || KEPT_PREFIXES.iter().any(|prefix| header.name.starts_with(prefix))
        || section.is_eh_frame()
        || !in_loaded_group && (header.kind == elf::SHT_NOTE || !section.is_loaded())
}
