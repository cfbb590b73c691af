//! CodeView, in a COFF object or in a PDB. A module is read when an address first falls in it.

mod coff;
mod inlines;
mod module;
mod msf;
mod pdb;
mod records;
mod types;

use std::sync::{Arc, OnceLock};

pub use coff::{CoffObject, PdbReference};
use gcnkit_debuginfo::{AddressRange, Result};
pub use pdb::{Pdb, PdbId};

use crate::faults::Faults;
use crate::intervals::IntervalMap;
use crate::symbols::SymbolIndex;
use crate::{Address, Frame, Function, Line, Symbol};
use inlines::Sites;
use module::{Module, Placement, Procedure};
use pdb::{Directory, ModuleEntry, Segment};
use types::Table;

fn range(start: Address, size: u32) -> AddressRange {
    let Address { value, section } = start;
    AddressRange { section, start: value, end: value.saturating_add(size.into()) }
}

pub(crate) struct CodeViewIndex<'a> {
    source: Source<'a>,
    modules: Vec<OnceLock<Module<'a>>>,
    ids: OnceLock<Option<Table<'a>>>,
    /// In a PDB, types are numbered apart from IDs.
    types: OnceLock<Option<Table<'a>>>,
    pub faults: Faults,
}

enum Source<'a> {
    Object(&'a CoffObject<'a>),
    Linked(Box<Linked<'a>>),
}

struct Linked<'a> {
    pdb: &'a Pdb<'a>,
    directory: Directory<'a>,
    segments: Arc<[Segment]>,
    entries: Vec<ModuleEntry>,
    by_address: IntervalMap,
}

impl<'a> CodeViewIndex<'a> {
    pub fn of_object(object: &'a CoffObject<'a>) -> Self {
        Self::new(Source::Object(object), 1)
    }

    pub fn of_pdb(pdb: &'a Pdb<'a>, base: u64) -> Result<Self> {
        let directory = pdb.directory()?;
        let (segments, entries) = (pdb.segments(&directory, base)?, directory.modules()?);
        let by_address = IntervalMap::new(directory.code_ranges(&segments)?.into_iter().rev());
        let count = entries.len();
        let linked = Linked { pdb, directory, segments, entries, by_address };
        Ok(Self::new(Source::Linked(linked.into()), count))
    }

    fn new(source: Source<'a>, module_count: usize) -> Self {
        let (ids, types, faults) = Default::default();
        let modules = (0..module_count).map(|_| OnceLock::new()).collect();
        Self { source, modules, ids, types, faults }
    }

    fn module_at(&self, address: Address) -> Option<&Module<'a>> {
        let index = match &self.source {
            Source::Object(_) => 0,
            Source::Linked(linked) => linked.by_address.get(address)?,
        };
        self.module(index)
    }

    fn module(&self, index: usize) -> Option<&Module<'a>> {
        let read = || self.faults.note(self.read_module(index)).unwrap_or_default();
        Some(self.modules.get(index)?.get_or_init(read))
    }

    pub fn procedures_called(&self, name: &[u8]) -> Vec<(Address, u64)> {
        let is_called = |procedure: &&Procedure<'_>| {
            let rest = procedure.name.strip_prefix(name);
            rest.is_some_and(|rest| {
                rest.is_empty() || rest.starts_with(b"<") && rest.ends_with(b">")
            })
        };
        let modules = (0..self.modules.len()).filter_map(|index| self.module(index));
        let found = modules.flat_map(|module| &module.procedures).filter(is_called);
        found.map(|procedure| (procedure.start, procedure.size.into())).collect()
    }

    fn read_module(&self, index: usize) -> Result<Module<'a>> {
        let report = |outcome| _ = self.faults.note(outcome);
        Ok(match &self.source {
            Source::Object(object) => {
                let parts = object.parts(true)?;
                Module::read(&parts, parts.strings(), report)
            }
            Source::Linked(linked) => {
                let parts = linked
                    .pdb
                    .module(linked.entries[index], Placement::Linked(linked.segments.clone()))?;
                Module::read(&parts, linked.pdb.strings()?, report)
            }
        })
    }

    fn inlinee_name(&self, id: u32) -> Option<Vec<u8>> {
        let table = |stream| {
            let records = match &self.source {
                Source::Object(object) => object.types(),
                Source::Linked(linked) => linked.pdb.records(stream),
            };
            self.faults.note(records).map(Table::new)
        };
        let ids = self.ids.get_or_init(|| table(pdb::IDS)).as_ref()?;
        let types = match self.source {
            Source::Object(_) => ids,
            Source::Linked(_) => self.types.get_or_init(|| table(pdb::TYPES)).as_ref()?,
        };
        self.faults.note(ids.function_name(id, types))?
    }

    /// Symbols have no sizes, so each lasts until the next or the end of its section.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        match &self.source {
            Source::Object(object) => object.symbols(),
            Source::Linked(linked) => {
                let symbols = linked.pdb.symbols(&linked.directory, &linked.segments);
                self.faults.note(symbols).unwrap_or_default()
            }
        }
    }

    /// Whether `symbol` is in the same section as `address`.
    pub fn may_cover(&self, symbol: &Symbol<'_>, address: Address) -> bool {
        let Source::Linked(linked) = &self.source else { return true };
        linked.segments.iter().any(|segment| {
            segment.start <= symbol.address.value
                && address.value.wrapping_sub(segment.start) < segment.size.into()
        })
    }

    fn inlined<'s>(
        &'s self,
        module: &'s Module<'a>,
        procedure: &'s Procedure<'a>,
        address: Address,
    ) -> impl Iterator<Item = (u32, Option<inlines::Run>)> + use<'s> {
        let sites = procedure.sites.get_or_init(|| {
            let (sites, outcome) = Sites::read(procedure.body, module);
            self.faults.note(outcome);
            sites
        });
        sites.at(address.value.wrapping_sub(procedure.start.value) as u32)
    }

    pub fn line(&self, address: Address) -> Option<Line<'_>> {
        let module = self.module_at(address)?;
        let outer = module.line(address)?;
        let procedure = module.procedure_at(address);
        let inner = procedure.and_then(|found| self.inlined(module, found, address).next()?.1);
        let location = inner.map_or(outer.location, |run| module.location(run.file, run.line, 0));
        // Another inlined call may start at the next byte.
        Some(Line { location, end: address.value.saturating_add(1), ..outer })
    }

    pub fn frames<'s>(
        &'s self,
        address: Address,
        symbols: &SymbolIndex<'a>,
        frames: &mut impl Extend<Frame<'s>>,
    ) {
        let module = self.module_at(address);
        let line = module.and_then(|module| module.line(address));
        let location = line.map(|line| line.location).unwrap_or_default();
        let Some((module, procedure)) =
            module.and_then(|module| Some((module, module.procedure_at(address)?)))
        else {
            return frames.extend([Frame { location, ..Frame::default() }]);
        };
        frames.extend(self.inlined(module, procedure, address).map(|(id, run)| {
            let function = module.inlinees.get(&id).map(|inlinee| Function {
                name: inlinee.name.get_or_init(|| self.inlinee_name(id)).as_deref(),
                declaration: module.location(inlinee.file, inlinee.line, 0),
                ..Function::default()
            });
            let location = run.map(|run| module.location(run.file, run.line, 0));
            Frame { function, location: location.unwrap_or_default(), is_inlined: true }
        }));
        let linkage_name = *procedure.linkage_name.get_or_init(|| {
            let symbol = symbols.covering(procedure.start)?;
            (symbol.address == procedure.start).then_some(symbol.name)
        });
        let (name, start) = (Some(procedure.name), Some(procedure.start.value));
        let function = Some(Function { name, linkage_name, start, ..Function::default() });
        frames.extend([Frame { function, location, is_inlined: false }]);
    }
}
