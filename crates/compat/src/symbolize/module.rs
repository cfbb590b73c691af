//! The files that requests name, each loaded once.
//!
//! A symbolizer borrows from its DWARF, which borrows from its sections and they from the file.
//! Any later line may ask about any file again, so all are leaked to last as long as the process.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gcnkit_container::{Bytes, Input};
use gcnkit_debuginfo::info::{Dwarf, Unit};
use gcnkit_debuginfo::{SectionId, Sections, split_file_candidates};
use gcnkit_object::CodeObject;
use gcnkit_symbolize::{SplitUnits, Symbolizer};
use rustc_hash::FxHashMap;

use super::settings::Settings;
use crate::input;

pub(super) const BUILD_ID_PREFIX: &str = "BUILDID:";

pub(super) struct Module {
    /// As the user wrote it.
    pub name: String,
    /// The error is a whole message.
    pub loaded: Result<Symbolizer<'static>, String>,
}

pub(super) struct Modules<'s> {
    settings: &'s Settings,
    by_name: FxHashMap<&'static str, &'static Module>,
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl<'s> Modules<'s> {
    pub fn new(settings: &'s Settings) -> Self {
        Self { settings, by_name: FxHashMap::default() }
    }

    /// The module, and whether this is the first time that it is asked for.
    pub fn get(&mut self, name: &str) -> (&'static Module, bool) {
        if let Some(module) = self.by_name.get(name) {
            return (module, false);
        }
        let module = leak(Module { name: name.to_owned(), loaded: self.load(name) });
        self.by_name.insert(&module.name, module);
        (module, true)
    }

    /// The faults that lookups have found since the last call, in an order that threads don't affect.
    pub fn take_faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for module in self.by_name.values() {
            let errors = module.loaded.iter().flat_map(Symbolizer::take_errors);
            faults.extend(errors.map(|error| format!("{}: {error}", module.name)));
        }
        faults.sort();
        faults.dedup();
        faults
    }

    fn load(&self, name: &str) -> Result<Symbolizer<'static>, String> {
        let settings = self.settings;
        let path = match name.strip_prefix(BUILD_ID_PREFIX) {
            Some(id) => settings
                .search
                .by_build_id(id)
                .ok_or_else(|| format!("no file has the build ID {id}"))?,
            None => name.into(),
        };
        let mut sections = self.open(&path)?;
        let mut object = *sections.object();
        let separate = || {
            (!sections.has(SectionId::Info)).then(|| settings.search.find(&object, &path)).flatten()
        };
        if let Some(debug_file) = settings.debug_file.clone().or_else(separate) {
            sections = self.open(&debug_file)?;
            if object.section_by_name(".symtab").is_none()
                && sections.object().section_by_name(".symtab").is_some()
            {
                object = *sections.object();
            }
        }
        let symbolizer = Symbolizer::new(object, leak(Dwarf::new(sections)));
        Ok(symbolizer.with_split_units(split_units(path, settings.package.clone())))
    }

    /// The one code object of a file that the selection picks.
    fn open(&self, path: &Path) -> Result<&'static Sections<'static>, String> {
        let input = Input::open(path).map_err(|error| error.to_string())?;
        let objects =
            input::objects(&input, &self.settings.selection).collect::<Result<Vec<_>, _>>()?;
        let [object] = &objects[..] else {
            let names: Vec<_> = objects.iter().take(3).map(|object| object.name.as_str()).collect();
            return Err(format!(
                "{} has {} images, such as {}; choose one with --gpu or --image, from those that `gcnkit ls` lists",
                path.display(),
                objects.len(),
                names.join(", ")
            ));
        };
        let bytes =
            object.load()?.ok_or_else(|| format!("{} is no AMDGPU code object", object.name))?;
        sections_of(bytes).map_err(|error| format!("{}: {error}", object.name))
    }
}

fn sections_of(bytes: Bytes) -> Result<&'static Sections<'static>, gcnkit_object::Error> {
    Ok(leak(Sections::new(&CodeObject::parse(leak(bytes))?)))
}

/// Looks for split units in `package`, and then where the file `object` and its skeletons say.
fn split_units(object: PathBuf, package: Option<PathBuf>) -> SplitUnits<'static> {
    let opened: Mutex<FxHashMap<PathBuf, Option<&'static Sections<'static>>>> = Mutex::default();
    Box::new(move |skeleton: Unit<'static>| {
        let directory = skeleton.top_string(gimli::DW_AT_comp_dir);
        let candidates = split_file_candidates(&object, directory, skeleton.dwo_name()?);
        // The name comes from the input, which mustn't make us read a device or a pipe.
        package.iter().chain(&candidates).filter(|path| path.is_file()).find_map(|path| {
            let open = || sections_of(Input::open(path).ok()?.bytes().clone()).ok();
            let sections = *opened
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(path.clone())
                .or_insert_with(open);
            leak(Dwarf::with_skeleton(sections?, skeleton)).split_unit()
        })
    })
}
