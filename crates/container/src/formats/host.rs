//! ELF, COFF and PE files that carry device code in their sections.

use object::read::elf::FileHeader;
use object::{FileKind, LittleEndian as LE, Object, ObjectKind, ObjectSection, elf};

use super::{Entries, Reader, bare, bundle, kpack, read_fat_binary, starts_fat_binary, sycl};
use crate::region::{Region, little_endian};
use crate::walk::Node;
use crate::{Error, Input, Label};

/// Sections with one meaning. PE cuts a name to eight characters.
const SECTIONS: [(&[&str], Reader); 3] = [
    (&[".hip_fatbin", ".hip_fat"], read_fat_binary),
    (&[".rocm_kpack_ref", ".kpackrf"], kpack::read_reference),
    (&[".nv_fatbin", ".nv_fatb", "__nv_relfatbin"], bare::read_nvidia),
];

/// These hold offload binaries or, once clang has linked SYCL code, wrapped images.
const OFFLOADING: [&str; 2] = [".llvm.offloading", ".llvm.of"];

/// Where Intel's SYCL wrapper lists its images.
const SYCL_IMAGE_TABLE: &str = ".tgtimg";

pub(super) fn is_host(start: &[u8]) -> bool {
    /// x86-64 and AArch64.
    const COFF_MACHINES: [&[u8]; 2] = [b"\x64\x86", b"\x64\xaa"];
    // Two bytes of magic are met by chance, so more must fit.
    let is_coff = COFF_MACHINES.iter().any(|machine| start.starts_with(machine))
        && start.get(16..18) == Some(&[0, 0]);
    let is_pe = start.starts_with(b"MZ")
        && start.get(60..64).is_some_and(|at| (64..4096).contains(&little_endian(at)));
    start.starts_with(&elf::ELFMAG)
        || is_coff
        || is_pe
        || FileKind::parse(start) == Ok(FileKind::CoffBig)
}

pub(super) fn read(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    let file = parse(region)?;
    out.push(Node::File(Input(region.clone())));
    let mut sections: Vec<_> =
        file.sections().filter_map(|section| Some((section.file_range()?, section))).collect();
    sections.sort_by_key(|&((offset, _), _)| offset);
    let is_wrapped = file.section_by_name(SYCL_IMAGE_TABLE).is_some();
    let mut entries = Entries::new(&region.place, out);
    for ((offset, size), section) in sections {
        let name = section.name().unwrap_or_default();
        let contents = || region.part(format_args!("section {name}"), offset, size);
        let id =
            name.as_bytes().strip_prefix(bundle::MAGIC).map(|id| &name[name.len() - id.len()..]);
        let outcome =
            if let Some((_, read)) = SECTIONS.iter().find(|(names, _)| names.contains(&name)) {
                contents().and_then(|contents| read(&contents, entries.flush()))
            } else if OFFLOADING.contains(&name) || is_wrapped && name.starts_with("__CLANG_") {
                contents().and_then(|contents| {
                    match starts_fat_binary(&contents.bytes) && !is_wrapped {
                        true => read_fat_binary(&contents, entries.flush()),
                        false => sycl::read(&file, &section, &contents, entries.flush()),
                    }
                })
            } else {
                if let Some(id) = id {
                    entries.add(bundle::target_of(id), Label::Entry(id.into()), contents());
                }
                Ok(())
            };
        if let Err(error) = outcome {
            entries.flush().push(Node::Error(error));
        }
    }
    Ok(())
}

fn parse(region: &Region) -> Result<object::File<'_>, Error> {
    let data = &region.bytes[..];
    // A cut-off download loses this table first, so say exactly that.
    if let Ok(header) = elf::FileHeader64::<LE>::parse(data)
        && header.is_little_endian()
    {
        let size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
        region.part("the section header table", header.e_shoff(LE), size)?;
    }
    let file = object::File::parse(data)
        .map_err(|why| region.malformed("the headers are truncated or corrupt", why))?;
    let is_linked = matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic);
    if is_linked
        && file.sections().next().is_none()
        && memchr::memmem::find(data, b"__hipRegisterFatBinary").is_some()
    {
        return Err(region.malformed(
            "the file",
            "it registers HIP code, but has no section headers to find it by",
        ));
    }
    Ok(file)
}
