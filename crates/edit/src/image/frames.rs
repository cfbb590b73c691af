//! Writes derived unwind rules as `.debug_frame`.

use gcnkit_debuginfo::cfi::{Fde, FrameTable};
use gcnkit_debuginfo::{SectionId, Sections};
use gcnkit_flow::{Frames, Function, Undecided, cfi};
use gcnkit_object::{RelocationKind, elf};
use gcnkit_output::weighted;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::elf::{Draft, Rela};
use crate::error::{Result, refuse};

const ADDRESS_SIZE: u8 = 8;

const CIE_ID: [u8; 4] = [0xff; 4];

/// The CIE that derived rules are encoded for, after its length and its ID: version 4, no
/// augmentation, the sizes of an address and a selector, both alignments, and the return column.
const CIE: &[u8] = &[4, 0, ADDRESS_SIZE, 0, 4, 4, 16];

/// One FDE to write.
struct Frame<'a> {
    /// In a relocatable object, the section that `start` counts from.
    section: Option<usize>,
    start: u64,
    size: u64,
    /// Its CIE, after the length and the ID.
    cie: &'a [u8],
    instructions: Vec<u8>,
}

/// Gives rules to each function that lacks them, and returns those that can't have any. With
/// `keeps_given`, the compiler's rules stay.
pub fn add(draft: &mut Draft, keeps_given: bool) -> Result<Vec<String>> {
    let object = draft.object;
    let sections = Sections::new(&object);
    let (mut frames, mut has_rules) = (Vec::new(), FxHashSet::default());
    if keeps_given {
        let section = sections.get(SectionId::Frame)?;
        for fde in FrameTable::new(section).fdes() {
            let fde = fde?;
            let frame = given(&fde, section.data, object.is_relocatable())?;
            has_rules.extend(fde.has_rules().then_some((frame.section, frame.start)));
            frames.push(frame);
        }
    }
    let (mut derived, mut undecided) = (Vec::new(), Vec::new());
    let mut lacking = Function::all(&object)?;
    lacking.retain(|function| !has_rules.contains(&(function.section, function.address)));
    let derive = |function: &Function| {
        let instructions = cfi::instructions(function, &Frames::derive(function)?);
        let (Function { section, address: start, .. }, size) =
            (*function, function.code.len() as u64);
        Ok::<_, Undecided>(Frame { section, start, size, cie: CIE, instructions })
    };
    let frames_of = weighted::map(&lacking, |function| function.weight(), derive);
    for (function, frame) in lacking.iter().zip(frames_of) {
        match frame {
            Ok(frame) => derived.push(frame),
            Err(why) => undecided.push(format!("{} ({why})", function.name.escape_ascii())),
        }
    }
    if !derived.is_empty() {
        let superseded: FxHashSet<_> = derived.iter().map(|new| (new.section, new.start)).collect();
        frames.retain(|frame| !superseded.contains(&(frame.section, frame.start)));
        frames.extend(derived);
        frames.sort_by_key(|frame| (frame.section, frame.start));
        let old =
            object.sections().filter(|old| SectionId::named(old.name) == Some(SectionId::Frame));
        if old.clone().count() > 1 {
            refuse!("it has several .debug_frame sections");
        }
        old.for_each(|old| draft.remove(old.index));
        write(draft, &frames)?;
    }
    Ok(undecided)
}

/// An FDE of the compiler's, from the section that holds `data`.
fn given<'a>(fde: &Fde<'a>, data: &'a [u8], is_relocatable: bool) -> Result<Frame<'a>> {
    let Fde { cie, extent, start, size, .. } = fde;
    let is_plain = (cie.address_size, cie.segment_size) == (ADDRESS_SIZE, 0)
        && !cie.augmentation.starts_with(b"z")
        && (start.section.is_some() || !is_relocatable);
    let fields = cie.extent.format.initial_length_size() + cie.extent.format.word_size();
    let cie_bytes =
        data.get(cie.extent.offset as usize + usize::from(fields)..cie.extent.body.end() as usize);
    let Some(cie) = cie_bytes.filter(|_| is_plain) else {
        refuse!(
            "the FDE at {:#x} of its .debug_frame is of a form that can't be copied; strip the \
             debug information too, to start afresh",
            extent.offset
        );
    };
    let section = start.section.map(|index| index as usize);
    Ok(Frame {
        section,
        start: start.value,
        size: *size,
        cie,
        instructions: extent.body.rest().into(),
    })
}

/// Appends an entry with its length, padded with `DW_CFA_nop`, and returns where it starts.
fn push_entry(table: &mut Vec<u8>, parts: &[&[u8]]) -> Result<u32> {
    let (start, body) = (table.len(), parts.concat());
    let size = (4 + body.len()).next_multiple_of(ADDRESS_SIZE.into());
    if i32::try_from(start + size).is_err() {
        refuse!("its .debug_frame would be over 2 GiB");
    }
    table.extend((size as u32 - 4).to_le_bytes());
    table.extend(body);
    table.resize(start + size, 0);
    Ok(start as u32)
}

fn write(draft: &mut Draft, frames: &[Frame]) -> Result<()> {
    let alignment = ADDRESS_SIZE.into();
    let own = draft.add(".debug_frame", elf::SHT_PROGBITS, alignment, Default::default())?;
    let (mut table, mut cies, mut relocations) = (Vec::new(), FxHashMap::default(), Vec::new());
    for frame in frames {
        let cie = match cies.get(frame.cie) {
            Some(&offset) => offset,
            None => {
                *cies.entry(frame.cie).or_insert(push_entry(&mut table, &[&CIE_ID, frame.cie])?)
            }
        };
        let (pointer, start) = if frame.section.is_some() { (0, 0) } else { (cie, frame.start) };
        let parts: [&[u8]; 4] = [
            &pointer.to_le_bytes(),
            &start.to_le_bytes(),
            &frame.size.to_le_bytes(),
            &frame.instructions,
        ];
        let entry = u64::from(push_entry(&mut table, &parts)?);
        if let Some(code) = frame.section {
            for (field, kind, section, addend) in [
                (4, RelocationKind::ABS32, own, cie.into()),
                (8, RelocationKind::ABS64, code, frame.start),
            ] {
                let symbol = draft.section_symbol(section)?;
                relocations.push(Rela { offset: entry + field, kind: kind.number, symbol, addend });
            }
        }
    }
    draft.resize(own, table.into());
    if !relocations.is_empty() {
        draft.add_relocations(".rela.debug_frame", own, &relocations)?;
    }
    Ok(())
}
