//! Files that are one image, with no wrapper to name its target.

use gcnkit_target::TargetId;
use object::elf;

use super::{Entries, first_word};
use crate::region::{Region, little_endian};
use crate::walk::Node;
use crate::{Error, Found, bitcode};

/// The architectures of bitcode that is device code.
const DEVICE_ARCHITECTURES: [&str; 4] = ["amdgcn", "r600", "spir", "nvptx"];

fn elf_machine(start: &[u8]) -> Option<elf::Machine> {
    Some(elf::Machine(little_endian(start.strip_prefix(&elf::ELFMAG)?.get(14..16)?) as u16))
}

pub(crate) fn is_code_object(start: &[u8]) -> bool {
    elf_machine(start) == Some(elf::EM_AMDGPU)
}

pub(super) fn is_nvidia(start: &[u8]) -> bool {
    start.starts_with(b"\x50\xed\x55\xba") || elf_machine(start) == Some(elf::EM_CUDA)
}

pub(super) fn read_nvidia(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    out.push(Node::Found(Found::Nvidia(region.place.clone())));
    Ok(())
}

pub(super) fn read_code_object(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let field = |offset| region.integer::<1>("the ELF header", offset).map(|byte| byte as u8);
    let flags_offset = if field(4)? == elf::ELFCLASS64.0 { 48 } else { 36 };
    let flags = region.integer::<4>("the ELF header", flags_offset)? as u32;
    let known = TargetId::from_elf(flags, field(7)?, field(8)?);
    add(
        region,
        known.map_or_else(|| format!("unknown-{:#04x}", flags as u8), |target| target.to_string()),
        out,
    )
}

pub(super) fn read_spirv(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    add(region, "spir64".to_owned(), out)
}

pub(super) fn read_bitcode(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let module =
        bitcode::Summary::of(&region.bytes).map_err(|why| region.malformed("the module", why))?;
    let architecture = first_word(&module.triple);
    if !DEVICE_ARCHITECTURES.iter().any(|prefix| architecture.starts_with(prefix)) {
        return Ok(());
    }
    add(region, module.processor.unwrap_or_else(|| architecture.to_owned()), out)
}

fn add(region: &Region, target: String, out: &mut Vec<Node>) -> Result<(), Error> {
    let mut entries = Entries::new(&region.place, out);
    entries.bundle.is_bare = true;
    entries.add_image(Ok(region.clone().into_image(target)));
    Ok(())
}
