//! The files that requests name, each loaded once.
//!
//! A symbolizer borrows from its DWARF, which borrows from its sections and they from the file.
//! Any later line may ask about any file again, so all are leaked to last as long as the process.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gcnkit_container::{Bytes, Census, Format, Found, Input, PDB_MAGIC};
use gcnkit_debuginfo::info::{Dwarf, Unit};
use gcnkit_debuginfo::{SectionId, Sections, split_file_candidates};
use gcnkit_object::{CodeObject, elf};
use gcnkit_symbolize::{SplitUnits, Symbolizer};
use rustc_hash::FxHashMap;

use super::host;
use super::settings::Settings;

pub(super) const BUILD_ID_PREFIX: &str = "BUILDID:";

pub(super) struct Module {
    /// As the user wrote it.
    pub name: String,
    /// The error is a whole message.
    pub loaded: Result<Symbolizer<'static>, String>,
    pub device: Device,
}

/// The GPU code beside host code that was loaded.
pub(super) enum Device {
    None,
    One(Box<Symbolizer<'static>>),
    /// There is some, but this message says why it can't answer.
    Unusable(String),
}

impl Module {
    /// What answers for an address: the GPU image if a symbol of its own is there.
    #[inline]
    pub fn at(&self, value: u64) -> Option<&Symbolizer<'static>> {
        let covers = |device: &&Symbolizer<'_>| {
            let places = [device.code_address(value), device.data_address(value)];
            places.into_iter().any(|place| device.symbol(place).is_some_and(|found| found.size > 0))
        };
        self.image().filter(covers).or(self.loaded.as_ref().ok())
    }

    /// All that can answer, the GPU image first.
    pub fn symbolizers(&self) -> impl Iterator<Item = &Symbolizer<'static>> {
        self.image().into_iter().chain(&self.loaded)
    }

    fn image(&self) -> Option<&Symbolizer<'static>> {
        match &self.device {
            Device::One(image) => Some(image),
            _ => None,
        }
    }

    /// Whether a symbol of code or data covers the address.
    pub fn has_symbol_at(&self, value: u64) -> bool {
        self.at(value).is_some_and(|file| {
            [file.code_address(value), file.data_address(value)]
                .into_iter()
                .any(|place| file.symbol(place).is_some())
        })
    }
}

pub(super) struct Modules<'s> {
    settings: &'s Settings,
    by_name: FxHashMap<&'static str, &'static Module>,
}

pub(super) fn leak<T>(value: T) -> &'static T {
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
        let (loaded, device) = match self.load(name) {
            Ok((loaded, device)) => (Ok(loaded), device),
            Err(message) => (Err(message), Device::None),
        };
        let module = leak(Module { name: name.to_owned(), loaded, device });
        self.by_name.insert(&module.name, module);
        (module, true)
    }

    /// The faults that lookups have found since the last call, in an order that threads don't affect.
    pub fn take_faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for module in self.by_name.values() {
            let errors = module.symbolizers().flat_map(Symbolizer::take_errors);
            faults.extend(errors.map(|error| format!("{}: {error}", module.name)));
        }
        faults.sort();
        faults.dedup();
        faults
    }

    /// The fields of a [`Module`].
    fn load(&self, name: &str) -> Result<(Symbolizer<'static>, Device), String> {
        let settings = self.settings;
        let path = match name.strip_prefix(BUILD_ID_PREFIX) {
            Some(id) => settings
                .search
                .by_build_id(id)
                .ok_or_else(|| format!("no file has the build ID {id}"))?,
            None => name.into(),
        };
        let input = leak(open(&path)?);
        let debug_file = settings.debug_file.as_deref().map(open).transpose()?.map(leak);
        let pdb = debug_file.filter(|file| file.bytes().starts_with(PDB_MAGIC));
        let may_be_host =
            settings.selection.is_everything() && debug_file.is_some() == pdb.is_some();
        let host = may_be_host.then(|| host::load(input, pdb, settings.relative)).flatten();
        let device = || self.device(input, debug_file.filter(|_| pdb.is_none()));
        let has_no_image = || input.walk().next().is_none();
        match host {
            Some(Ok(host)) if settings.relative => Ok((host, Device::None)),
            Some(host) if settings.host || pdb.is_some() => Ok((host?, Device::None)),
            None if settings.host => Err(format!(
                "{name}: --host needs a COFF object with CodeView, a PE file with a PDB, or a PDB, and no --gpu or --image"
            )),
            None => Ok((device()?, Device::None)),
            Some(Ok(host)) if has_no_image() => Ok((host, Device::None)),
            Some(Ok(host)) => {
                Ok((host, device().map(Box::new).map_or_else(Device::Unusable, Device::One)))
            }
            Some(Err(of_host)) => match device() {
                Ok(device) => Ok((device, Device::None)),
                Err(_) if has_no_image() => Err(of_host),
                Err(of_device) => Err(format!("{of_device}. For its host code: {of_host}")),
            },
        }
    }

    fn device(
        &self,
        input: &Input,
        debug_file: Option<&Input>,
    ) -> Result<Symbolizer<'static>, String> {
        let (settings, path) = (self.settings, &input.place().file);
        let (name, bytes) = self.one_image(input)?;
        if Format::of(&bytes) == Format::Spirv {
            return Ok(Symbolizer::of_spirv(leak(bytes)));
        }
        let parse = |(name, bytes)| sections_of(bytes).map_err(|error| format!("{name}: {error}"));
        let mut sections = parse((name, bytes))?;
        let mut object = *sections.object();
        let is_stripped = debug_file.is_none() && !sections.has(SectionId::Info);
        let found = is_stripped.then(|| settings.search.find(&object, path)).flatten();
        let found = found.as_deref().map(open).transpose()?;
        if let Some(debug_file) = debug_file.or(found.as_ref()) {
            sections = parse(self.one_image(debug_file)?)?;
            if object.section_by_name(".symtab").is_none()
                && sections.object().section_by_name(".symtab").is_some()
            {
                object = *sections.object();
            }
        }
        let symbolizer = Symbolizer::new(object, leak(Dwarf::new(sections)));
        Ok(symbolizer.with_split_units(split_units(path.clone(), settings.package.clone())))
    }

    /// The name and bytes of the one code object or SPIR-V module that the selection picks.
    fn one_image(&self, input: &Input) -> Result<(String, Bytes), String> {
        let selection = &self.settings.selection;
        let (mut census, mut picked) = (Census::default(), Vec::new());
        for found in input.walk() {
            if let Found::Bundle(bundle) = found.map_err(|error| error.to_string())? {
                bundle.images.iter().for_each(|image| census.add(image));
                picked.extend(selection.pick(&bundle).cloned());
            }
        }
        let place = input.place();
        let image = match &picked[..] {
            [image] => image,
            // Files made for no machine in particular, as by yaml2obj, are read as they are.
            [] if input.bytes().starts_with(&elf::ELFMAG)
                && input.bytes().get(18..20) == Some(&[0, 0]) =>
            {
                return Ok((place.to_string(), input.bytes().clone()));
            }
            [] => return Err(format!("{place}: {}", census.why_nothing_matches(selection))),
            _ => {
                let each = picked
                    .iter()
                    .take(3)
                    .map(|image| format!("{} ({})", image.index, image.target));
                return Err(format!(
                    "{place} has {} images, such as {}; choose one with --gpu or --image, from those that `gcnkit ls` lists",
                    picked.len(),
                    each.collect::<Vec<_>>().join(", ")
                ));
            }
        };
        let bytes = image.load().map_err(|error| error.to_string())?;
        let is_whole = bytes.len() == input.bytes().len();
        let name = if is_whole { place.to_string() } else { image.to_string() };
        match Format::of(&bytes) {
            Format::AmdgpuElf | Format::Spirv => Ok((name, bytes)),
            _ => Err(format!("{name} is no AMDGPU code object or SPIR-V module; see `gcnkit ls`")),
        }
    }
}

pub(super) fn open(path: &Path) -> Result<Input, String> {
    Input::open(path).map_err(|error| error.to_string())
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
