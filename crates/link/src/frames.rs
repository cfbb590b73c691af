//! `.eh_frame`, which clang 23 writes: equal CIEs are shared, and the FDEs of discarded code are
//! dropped. Only record boundaries and relocations are read, so any augmentation will do.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::input::{File, Fixup, State};
use crate::record::Record;
use crate::sections::Role;
use crate::{Error, Linked};

/// In a record, the length is followed by the distance back to its CIE, which is 0 in a CIE.
const CIE_POINTER: usize = 4;
/// An FDE's initial location follows that.
const INITIAL_LOCATION: usize = 8;

/// A CIE or FDE of an input.
struct Entry {
    file: u32,
    section: u32,
    range: Range<usize>,
    fixups: Vec<Fixup>,
}

/// Each CIE, with the FDEs that share it.
#[derive(Default)]
pub(crate) struct Frames(Vec<(Entry, Vec<Entry>)>);

impl Frames {
    /// The size of `.eh_frame`, with its terminator.
    pub fn size(&self) -> u64 {
        let entries = self.0.iter().flat_map(|(cie, fdes)| [cie].into_iter().chain(fdes));
        entries.map(|entry| entry.range.len() as u64).sum::<u64>() + 4
    }

    /// The size of `.eh_frame_hdr`.
    pub fn index_size(&self) -> u64 {
        12 + 8 * self.0.iter().map(|(_, fdes)| fdes.len() as u64).sum::<u64>()
    }
}

impl<'a> Linked<'a> {
    pub(crate) fn select_frames(&self) -> Result<Frames, Error> {
        let mut frames = Frames::default();
        let mut shared: FxHashMap<&[u8], usize> = FxHashMap::default();
        for (file_index, file) in (0..).zip(&self.files) {
            let sections = (0..)
                .zip(&file.sections)
                .filter(|(_, section)| section.state == State::Live && section.is_eh_frame());
            for (number, section) in sections {
                let mut cies = FxHashMap::default();
                for entry in entries(file, file_index, number)? {
                    let (start, bytes) = (entry.range.start, &section.data[entry.range.clone()]);
                    let distance = word(bytes, CIE_POINTER).unwrap_or(0);
                    if distance == 0 {
                        let next = frames.0.len();
                        let index = if entry.fixups.is_empty() {
                            *shared.entry(bytes).or_insert(next)
                        } else {
                            next
                        };
                        if index == next {
                            frames.0.push((entry, Vec::new()));
                        }
                        cies.insert(start, index);
                        continue;
                    }
                    let cie = cies.get(&(start + CIE_POINTER).wrapping_sub(distance));
                    let cie = cie.ok_or_else(|| {
                        Error::input(&file.place(section, start), "FDE has no CIE")
                    })?;
                    if self.describes_live_code(&entry) {
                        frames.0[*cie].1.push(entry);
                    }
                }
            }
        }
        Ok(frames)
    }

    fn describes_live_code(&self, fde: &Entry) -> bool {
        fde.fixups.first().is_some_and(|fixup| {
            let definition = self.definition(self.subject(fde.file, fixup.symbol));
            fixup.offset == fde.range.start + INITIAL_LOCATION
                && definition.is_address()
                && !self.is_discarded(definition)
        })
    }

    pub(crate) fn write_frames(&mut self, frames: &Frames) -> Result<(), Error> {
        let Some(address) = self.section(Role::EhFrame).map(|section| section.address) else {
            return Ok(());
        };
        let (mut bytes, mut index) = (Vec::new(), Vec::new());
        for (cie, fdes) in &frames.0 {
            let cie_start = bytes.len();
            self.append_entry(cie, address, &mut bytes)?;
            for fde in fdes {
                let start = bytes.len();
                self.append_entry(fde, address, &mut bytes)?;
                let distance = (start + CIE_POINTER - cie_start) as u32;
                bytes[start + CIE_POINTER..][..4].copy_from_slice(&distance.to_le_bytes());
                let location = self
                    .address_of(self.subject(fde.file, fde.fixups[0].symbol), fde.fixups[0].addend);
                index.push((location.unwrap_or(0), address + start as u64));
            }
        }
        bytes.u32(0);
        self.fill(Role::EhFrame, bytes);
        if let Some(base) = self.section(Role::EhFrameIndex).map(|section| section.address) {
            self.fill(Role::EhFrameIndex, search_table(base, address, index));
        }
        Ok(())
    }

    fn append_entry(&self, entry: &Entry, address: u64, out: &mut Vec<u8>) -> Result<(), Error> {
        let file = &self.files[entry.file as usize];
        let section = &file.sections[entry.section as usize];
        let start = out.len();
        out.extend_from_slice(&section.data[entry.range.clone()]);
        for &fixup in &entry.fixups {
            let offset = start + fixup.offset - entry.range.start;
            let target = self.address_of(self.subject(entry.file, fixup.symbol), fixup.addend);
            let target = target.filter(|_| {
                fixup.kind.pc_relative && fixup.kind.base == gcnkit_object::Base::Symbol
            });
            let fail = |cause: &dyn std::fmt::Display| file.fixup_error(section, fixup, cause);
            let target = target.ok_or_else(|| {
                fail(&"a frame may refer only to defined symbols, relative to the PC")
            })?;
            fixup
                .kind
                .apply(&mut out[offset..], target, 0, address + offset as u64)
                .map_err(|cause| fail(&cause))?;
        }
        Ok(())
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

/// Splits a section into its records, up to a terminator.
fn entries<'a>(file: &File<'a>, file_index: u32, number: u32) -> Result<Vec<Entry>, Error> {
    let section = &file.sections[number as usize];
    let mut entries: Vec<Entry> = Vec::new();
    let mut start = 0;
    while let Some(length @ 1..) = word(&section.data, start) {
        let range = start..(start + 4).saturating_add(length);
        if length < 4 || range.end > section.data.len() {
            return Err(Error::input(
                &file.place(section, start),
                "CIE or FDE has an invalid length",
            ));
        }
        start = range.end;
        entries.push(Entry { file: file_index, section: number, range, fixups: Vec::new() });
    }
    file.for_each_fixup(section, |fixup| {
        let index = entries.partition_point(|entry| entry.range.end <= fixup.offset);
        entries
            .get_mut(index)
            .filter(|_| fixup.kind.size() > 0)
            .into_iter()
            .for_each(|entry| entry.fixups.push(fixup));
        Ok(())
    })?;
    entries.iter_mut().for_each(|entry| entry.fixups.sort_by_key(|fixup| fixup.offset));
    Ok(entries)
}

/// `.eh_frame_hdr` at `base`: the address of `.eh_frame`, then each function's with its FDE's.
fn search_table(base: u64, frames: u64, mut functions: Vec<(u64, u64)>) -> Vec<u8> {
    /// The version, then the encodings: PC-relative, a plain count, and relative to `base`.
    const PREAMBLE: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
    functions.sort_unstable();
    let mut table = PREAMBLE.to_vec();
    table.u32(frames.wrapping_sub(base + 4) as u32).u32(functions.len() as u32);
    for (function, fde) in functions {
        table.u32(function.wrapping_sub(base) as u32).u32(fde.wrapping_sub(base) as u32);
    }
    table
}
