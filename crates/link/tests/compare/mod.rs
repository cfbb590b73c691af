//! Compares a code object with the one that `ld.lld` made of the same inputs.

use gcnkit_object::{CodeObject, Section, elf};

/// The first difference between two images, or `None`. Only the linker's name in `.comment` may
/// differ, and with it the file offsets of what is not loaded, and the compressor's bytes.
pub fn difference(ours: &[u8], theirs: &[u8]) -> Option<String> {
    let (Ok(ours), Ok(theirs)) = (CodeObject::parse(ours), CodeObject::parse(theirs)) else {
        return Some("an image is no ELF file".to_owned());
    };
    let differ = |what: &str, describe: &dyn Fn(&CodeObject<'_>) -> String| {
        let (ours, theirs) = (describe(&ours), describe(&theirs));
        (ours != theirs).then(|| format!("{what}: {ours}, but ld.lld has {theirs}"))
    };
    let names = |object: &CodeObject<'_>| {
        object
            .sections()
            .map(|section| String::from_utf8_lossy(section.name))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let in_section = |index| {
        let section = ours.section(index).ok()?;
        differ(&section.to_string(), &|object| describe(&object.section(index).unwrap())).or_else(
            || {
                let (ours, theirs) = (contents(&ours, index), contents(&theirs, index));
                let offset =
                    ours.iter().zip(&theirs).take_while(|(ours, theirs)| ours == theirs).count();
                (ours != theirs).then(|| format!("{section} differs at {offset:#x}"))
            },
        )
    };
    differ("sections", &names)
        .or_else(|| (0..ours.sections().len()).find_map(in_section))
        .or_else(|| differ("segments", &|object| format!("{:x?}", object.segments())))
        .or_else(|| {
            differ("header", &|object| {
                format!("{:x?}", [&object.data()[..40], &object.data()[48..64]])
            })
        })
}

fn describe(section: &Section<'_>) -> String {
    let (offset, size) =
        if section.has(elf::SHF_ALLOC) { (section.offset, section.size) } else { (0, 0) };
    format!("{:x?}", Section { name: b"", offset, size, ..*section })
}

fn contents(object: &CodeObject<'_>, index: usize) -> Vec<u8> {
    let section = object.section(index).unwrap();
    let data = object.uncompressed_data(&section).unwrap();
    if section.name != b".comment" {
        return data.into_owned();
    }
    let strings = data.split_inclusive(|&byte| byte == 0);
    strings.filter(|text| !text.starts_with(b"Linker: ")).flatten().copied().collect()
}
