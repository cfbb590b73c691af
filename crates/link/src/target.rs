//! The processor and modes that all inputs agree on.

use gcnkit_object::CodeObject;

use crate::Error;
use crate::input::File;
use crate::load::Library;

const PROCESSOR: u32 = 0xff;
const GENERIC_VERSION: u32 = 0xff00_0000;

/// From code object version 4 on, each mode has two bits: unsupported, any, off or on.
const MODES: [(&str, u32); 2] = [("xnack", 8), ("sramecc", 10)];
const MODE_NAMES: [&str; 4] = ["unsupported", "any", "off", "on"];
const MODE_OFF: u32 = 2;

/// The fields of the ELF header that say where code can run.
#[derive(Default)]
pub(crate) struct Target {
    pub flags: u32,
    pub os_abi: u8,
    pub abi_version: u8,
}

type Named<'a> = (&'a str, &'a CodeObject<'a>);

pub(crate) fn common_target(
    files: &[File<'_>],
    libraries: &[Library<'_>],
) -> Result<Target, Error> {
    let objects: Vec<Named<'_>> = (files.iter().map(|file| (file.name.as_str(), &file.object)))
        .chain(libraries.iter().map(|library| (library.name, &library.object)))
        .collect();
    let Some(&(_, first)) = objects.first() else {
        return Err(Error::Limit(
            "nothing to link: no input is an object, and no archive member is needed",
        ));
    };
    let ident = &first.header().e_ident;
    agree(
        "processor",
        &objects,
        |object| Some(object.flags() & PROCESSOR),
        |object, number| {
            object
                .target()
                .map_or_else(|| format!("{number:#x}"), |target| target.processor.name.to_owned())
        },
    )?;
    agree(
        "OS ABI",
        &objects,
        |object| Some(object.header().e_ident.os_abi.0.into()),
        |_, abi| abi.to_string(),
    )?;
    agree(
        "code object version",
        &objects,
        |object| Some(object.header().e_ident.abi_version.into()),
        |_, abi| (abi + 2).to_string(),
    )?;
    agree(
        "generic version",
        &objects,
        |object| Some((object.flags() & GENERIC_VERSION) >> 24),
        |_, version| version.to_string(),
    )?;
    let mut flags = first.flags();
    if first.version().is_none_or(|version| version < 4) {
        agree(
            "e_flags",
            &objects,
            |object| Some(object.flags()),
            |_, flags| format!("{flags:#x}"),
        )?;
    } else {
        for (name, shift) in MODES {
            let required = |object: &CodeObject<'_>| {
                Some(object.flags() >> shift & 3).filter(|&mode| mode >= MODE_OFF)
            };
            if let Some(mode) = agree(name, &objects, required, |_, mode| {
                format!("it {}", MODE_NAMES[mode as usize])
            })? {
                flags = flags & !(3 << shift) | mode << shift;
            }
        }
    }
    Ok(Target { flags, os_abi: ident.os_abi.0, abi_version: ident.abi_version })
}

/// The value of a property that all objects that have it must share.
fn agree(
    what: &'static str,
    objects: &[Named<'_>],
    property: impl Fn(&CodeObject<'_>) -> Option<u32>,
    describe: impl Fn(&CodeObject<'_>, u32) -> String,
) -> Result<Option<u32>, Error> {
    let mut values =
        objects.iter().filter_map(|&(name, object)| Some((name, object, property(object)?)));
    let Some(first) = values.next() else { return Ok(None) };
    match values.find(|other| other.2 != first.2) {
        None => Ok(Some(first.2)),
        Some(second) => Err(Error::Incompatible {
            what,
            first: first.0.to_owned(),
            first_value: describe(first.1, first.2),
            second: second.0.to_owned(),
            second_value: describe(second.1, second.2),
        }),
    }
}
