//! The code object that `locate` and `cfi` work on, and addresses in it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gcnkit::debuginfo::Sections;
use gcnkit::debuginfo::frame::{Function, Program};
use gcnkit::debuginfo::info::Dwarf;
use gcnkit::demangle::demangle;
use gcnkit::flow::cfi::Derivation;
use gcnkit::object::{CodeObject, Section, elf};

use crate::cli::commands::eval::state::integer;
use crate::cli::console::Console;
use crate::cli::select::ImageFlags;

#[derive(clap::Args)]
pub struct Subject {
    /// A code object, or any file that holds some
    pub file: PathBuf,
    #[command(flatten)]
    images: ImageFlags,
}

/// The code object that was picked.
#[derive(Clone, Copy)]
pub struct Opened<'a> {
    pub program: &'a Program<'a>,
    /// The file on disk.
    pub path: &'a Path,
    /// An error for a processor whose instructions we don't know.
    pub derivation: &'a Result<Derivation<'a>, gcnkit::object::Error>,
}

impl Subject {
    /// Calls `work` with the one code object that was picked, in which `address` will be looked up.
    /// Errors name the file.
    pub fn open<T>(
        &self,
        address: Option<&str>,
        load_bias: u64,
        console: &mut Console,
        work: impl FnOnce(Opened, &mut Console) -> Result<T>,
    ) -> Result<T> {
        let image = self.images.one_image(&self.file, None, console)?;
        let (bytes, place) = (image.load()?, image.place.to_string());
        let sections = sections_for(&CodeObject::parse(&bytes).context(place.clone())?, address);
        let dwarf = Dwarf::new(&sections);
        let derivation = Derivation::new(sections.object());
        let program = derivation
            .iter()
            .fold(Program::new(&dwarf, load_bias), |program, rules| program.with_deriver(rules));
        for error in dwarf.errors().iter().chain(program.errors()) {
            console.error(format_args!("{place}: {error}"));
        }
        work(
            Opened { program: &program, path: &image.place.file, derivation: &derivation },
            console,
        )
        .context(place)
    }
}

/// In a relocatable object, every section of code starts at 0. If `address` names a function, this
/// moves the sections of all the others out of its way.
fn sections_for<'a>(object: &CodeObject<'a>, address: Option<&str>) -> Sections<'a> {
    const ASIDE: u64 = 1 << 30;
    let section_of = |text| {
        let sections = Sections::new(object);
        resolve(&Program::new(&Dwarf::new(&sections), 0), text, 0).ok()?.0.range.section
    };
    let Some(kept) = address.filter(|_| object.is_relocatable()).and_then(section_of) else {
        return Sections::new(object);
    };
    let is_other =
        |section: &Section| section.has(elf::SHF_EXECINSTR) && section.index != kept as usize;
    Sections::placed(
        object,
        object.sections().map(|section| if is_other(&section) { ASIDE } else { 0 }).collect(),
    )
}

/// The demangled name of `function`, or its address if it has none.
pub fn name_of(function: &Function) -> String {
    match function.name {
        [] => format!("{:#x}", function.range.start),
        name => demangle(&String::from_utf8_lossy(name)).into_owned(),
    }
}

/// The function and the address in the file that `text` means: `FUNCTION`, `FUNCTION+OFFSET`, or
/// an address in hexadecimal, from which `load_bias` is taken.
pub fn resolve<'p>(
    program: &'p Program,
    text: &str,
    load_bias: u64,
) -> Result<(&'p Function<'p>, u64)> {
    let split =
        text.rsplit_once('+').and_then(|(name, offset)| Some((name.trim(), integer(offset)?)));
    let (name, offset) = split.unwrap_or((text.trim(), 0));
    let is_named = |function: &&Function| {
        let shown = name_of(function);
        function.name == name.as_bytes()
            || shown == name
            || shown.strip_prefix(name).is_some_and(|rest| rest.starts_with('('))
    };
    match program.functions().iter().filter(is_named).collect::<Vec<_>>()[..] {
        [function] => {
            let address = function.range.start.wrapping_add(offset);
            ensure!(function.range.contains(address), "{text} is past the end of the function");
            Ok((function, address))
        }
        [] => {
            let address =
                u64::from_str_radix(text.trim().to_ascii_lowercase().trim_start_matches("0x"), 16);
            let address = address
                .map_err(|_| anyhow!("`{text}` is neither a function nor a hexadecimal address"))?;
            function_at(program, address.wrapping_sub(load_bias))
        }
        _ => bail!("several functions are called `{name}`; give a mangled name or an address"),
    }
}

/// The one function at `address` in the file.
pub fn function_at<'p>(program: &'p Program, address: u64) -> Result<(&'p Function<'p>, u64)> {
    match program.functions_at(address).collect::<Vec<_>>()[..] {
        [function] => Ok((function, address)),
        [] => bail!("no function covers {address:#x}"),
        _ => bail!(
            "{address:#x} is in several sections of this relocatable object; give FUNCTION+OFFSET"
        ),
    }
}
