//! Changes to one code object.

mod frames;
mod replace;

use gcnkit_container::{Bytes, Format, bitcode, spirv};
use gcnkit_object::{Section, elf};

pub use replace::replacement;

use crate::Edit;
use crate::elf::Draft;
use crate::error::{Result, refuse};
use crate::rope::Rope;

const COMMENT_PREFIX: &str = ".AMDGPU.comment.";

/// What couldn't be done to an image, and is no reason to stop.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// It is no code object, and so has no sections.
    pub is_foreign: bool,
    /// Each function that got no unwind rules, and why.
    pub undecided: Vec<String>,
}

pub fn check_comment_names(comments: &[(String, Bytes)]) -> Result<()> {
    for (position, (name, _)) in comments.iter().enumerate() {
        if name.is_empty() || name.contains(|c: char| c.is_control() || c.is_whitespace()) {
            refuse!("{name:?} can't name a comment: it must be one word");
        }
        if comments[..position].iter().any(|(earlier, _)| earlier == name) {
            refuse!("the comment {name} is given twice");
        }
    }
    Ok(())
}

/// Strips and adds sections. `None` if that changes nothing.
pub fn change_sections(edit: &Edit, bytes: &Bytes, remarks: &mut Remarks) -> Result<Option<Rope>> {
    let format = Format::of(bytes);
    if format != Format::AmdgpuElf {
        if edit.strip_debug && has_debug_info(format, bytes) {
            refuse!("debug information can't be stripped from {}", format.name());
        }
        remarks.is_foreign = true;
        return Ok(None);
    }
    let mut draft = Draft::new(bytes)?;
    if edit.strip_debug {
        draft.object.sections().filter(is_debug).for_each(|section| draft.remove(section.index));
    }
    if edit.add_cfi {
        remarks.undecided = frames::add(&mut draft, !edit.strip_debug)?;
    }
    for (name, contents) in &edit.comments {
        set_comment(&mut draft, &format!("{COMMENT_PREFIX}{name}"), contents)?;
    }
    if !draft.is_changed() {
        return Ok(None);
    }
    let (contents, expected) = draft.finish()?;
    expected.check(&contents.to_vec().into()).map_err(|why| crate::Cause::ReadBack(why.into()))?;
    Ok(Some(contents))
}

fn has_debug_info(format: Format, bytes: &[u8]) -> bool {
    match format {
        Format::Spirv => {
            !spirv::Summary::of(bytes).is_ok_and(|module| module.debug == spirv::DebugInfo::None)
        }
        Format::Bitcode => !bitcode::Summary::of(bytes).is_ok_and(|module| !module.has_debug_info),
        Format::AmdgpuElf | Format::Other => false,
    }
}

fn is_debug(section: &Section) -> bool {
    let has_prefix = |prefix: &&str| section.name.starts_with(prefix.as_bytes());
    !section.has(elf::SHF_ALLOC) && [".debug_", ".zdebug_", ".apple_"].iter().any(has_prefix)
}

/// An earlier comment of this name gives way, unless the program itself put it there.
fn set_comment(draft: &mut Draft, name: &str, contents: &Bytes) -> Result<()> {
    if let Some(earlier) = draft.object.section_by_name(name) {
        let symbols = draft.object.symbols()?;
        let mut inside = symbols.iter().filter(|symbol| symbol.section == Some(earlier.index));
        if earlier.has(elf::SHF_ALLOC) || inside.any(|symbol| symbol.kind != elf::STT_SECTION) {
            refuse!("its {earlier} holds variables of the program; choose another name");
        }
        draft.remove(earlier.index);
    }
    draft.add(name, elf::SHT_PROGBITS, 1, contents.into()).map(drop)
}
