//! From a line, a function or an address to the moment at which a wave gets there.

use std::collections::BTreeSet;

use gcnkit_debuginfo::frame::{Function, Program};
use gcnkit_debuginfo::info::{Die, Dwarf, Unit};
use gcnkit_debuginfo::line::LineRow;
use gcnkit_debuginfo::{Sections, with_split_unit};
use gcnkit_demangle::demangle;
use gcnkit_isa::Isa;
use gcnkit_sim::Wave;
use gcnkit_triage::unqualified;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Error, Launch};

/// How many files a message names.
const MOST_NAMED: usize = 8;
const PRELOAD_FALLBACK: u64 = 256;

/// A place in the loaded code. A line or an inlined function is many addresses.
#[derive(Clone, Debug)]
pub struct Breakpoint {
    /// Each with the copy of the function that it is in.
    addresses: FxHashMap<u64, u64>,
    /// Whether a wave counts that passes with no lane active, as it does through a short branch.
    is_exact: bool,
}

/// Counts the waves that get to a breakpoint.
pub struct Arrivals<'a> {
    breakpoint: &'a Breakpoint,
    /// The addresses that a wave has passed since it last arrived, in one call of one copy.
    passed: FxHashMap<(u32, usize, u64), FxHashSet<u64>>,
    workgroup: [u32; 3],
    count: u64,
}

impl Breakpoint {
    /// Starts counting.
    pub fn arrivals(&self) -> Arrivals<'_> {
        Arrivals { breakpoint: self, passed: FxHashMap::default(), workgroup: [0; 3], count: 0 }
    }
}

impl Arrivals<'_> {
    /// Looks at a wave before an instruction, and returns whether it arrives. The code of a line
    /// is scattered, so a wave arrives again only when it repeats some.
    pub fn see(&mut self, wave: &Wave) -> bool {
        let copy = self.breakpoint.addresses.get(&wave.pc());
        let Some(&copy) = copy.filter(|_| self.breakpoint.is_exact || wave.exec() != 0) else {
            return false;
        };
        if std::mem::replace(&mut self.workgroup, wave.workgroup()) != wave.workgroup() {
            self.passed.clear();
        }
        let passed =
            self.passed.entry((wave.wave_in_group(), wave.calls().len(), copy)).or_default();
        let arrives = passed.is_empty() || passed.contains(&wave.pc());
        if arrives {
            passed.clear();
            self.count += 1;
        }
        passed.insert(wave.pc());
        arrives
    }

    /// How many have arrived.
    pub fn count(&self) -> u64 {
        self.count
    }
}

impl Launch<'_> {
    /// Finds `FILE:LINE`, `FUNCTION`, `FUNCTION+OFFSET`, or an address in the file or in memory.
    pub fn breakpoint(&self, place: &str) -> Result<Breakpoint, Error> {
        let sections = Sections::new(&self.code.object()?);
        let dwarf = Dwarf::new(&sections);
        let search = Search { launch: self, dwarf: &dwarf, program: &Program::new(&dwarf, 0) };
        let (found, is_exact) = search
            .find(place.trim())
            .map_err(|why| Error::Breakpoint { place: place.into(), why })?;
        let addresses =
            found.into_iter().map(|(address, copy)| (address.wrapping_add(self.bias), copy));
        Ok(Breakpoint { addresses: addresses.collect(), is_exact })
    }
}

/// Addresses in the file, each with a number for its copy of a function.
type Found = Vec<(u64, u64)>;

struct Search<'a> {
    launch: &'a Launch<'a>,
    dwarf: &'a Dwarf<'a>,
    program: &'a Program<'a>,
}

fn rows(unit: Unit<'_>) -> impl Iterator<Item = LineRow> {
    let steps = unit.line_program().and_then(Result::ok).map(|program| program.steps());
    steps
        .into_iter()
        .flatten()
        .map_while(Result::ok)
        .filter_map(|step| step.row)
        .filter(|row| !row.ends_sequence)
}

/// Whether `path` ends in the components of `wanted`, or the other way round if it is relative.
fn is_same_file(path: &str, wanted: &str) -> bool {
    fn parts(path: &str) -> impl Iterator<Item = &str> {
        path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "."))
    }
    parts(path).next().is_some()
        && parts(wanted).next().is_some()
        && parts(path).zip(parts(wanted)).all(|(own, other)| own == other)
}

/// Whether `name` is `wanted`, but for its mangling, scopes, template arguments or parameters.
fn is_named(name: &[u8], wanted: &str) -> bool {
    let name = String::from_utf8_lossy(name);
    // Mangling keeps the name itself in the clear, which saves demangling most.
    let last = wanted
        .split(['<', '('])
        .next()
        .and_then(|head| head.rsplit([':', ' ']).next())
        .unwrap_or(wanted);
    if name == wanted || !name.contains(last) {
        return name == wanted;
    }
    let plain = demangle(&name);
    let head = plain.split(['<', '(']).next().unwrap_or_default();
    let is_scoped =
        head.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', ' ']));
    is_scoped || plain == wanted || *unqualified(&name) == *wanted
}

impl Search<'_> {
    /// Also returns whether the place is one instruction.
    fn find(&self, place: &str) -> Result<(Found, bool), String> {
        if let Some((file, line)) =
            place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)))
        {
            return Ok((self.line(file, line)?, false));
        }
        let offset = place.rsplit_once('+').and_then(|(name, offset)| {
            Some((name.trim(), crate::byte_count::<u64>(offset.trim()).ok()?))
        });
        if let Some((name, offset)) = offset {
            let found = self
                .functions(name)
                .map(|function| self.instruction(function.range.start.saturating_add(offset)));
            let found = found.collect::<Result<Found, _>>()?;
            return if found.is_empty() {
                Err(format!("no function is called `{name}`"))
            } else {
                Ok((found, true))
            };
        }
        let found = self.function(place);
        if !found.is_empty() {
            return Ok((found, false));
        }
        let address = u64::from_str_radix(place.to_ascii_lowercase().trim_start_matches("0x"), 16);
        let address = address
            .map_err(|_| "it is no FILE:LINE, no function's name and no hexadecimal address")?;
        if self.launch.code.was_linked_here && address < self.launch.bias {
            return Err("the object isn't linked, so give FUNCTION+OFFSET".into());
        }
        Ok((
            vec![self.instruction(address.checked_sub(self.launch.bias).unwrap_or(address))?],
            true,
        ))
    }

    fn functions(&self, name: &str) -> impl Iterator<Item = &Function<'_>> {
        self.program.functions().iter().filter(move |function| is_named(function.name, name))
    }

    fn instruction(&self, address: u64) -> Result<(u64, u64), String> {
        let code = |start| self.dwarf.sections().object().loaded_bytes(start);
        let function = self.program.functions_at(address).next();
        let loaded = self.launch.memory().region(self.launch.bias.saturating_add(address), 4);
        if loaded.is_none_or(|region| region.access() != gcnkit_sim::Access::Execute) {
            return Err(format!("{address:#x} is outside the code"));
        }
        let mut at = function.map_or(address & !3, |function| function.range.start);
        let isa = Isa::new(self.launch.code.processor.name).map_err(|why| why.to_string())?;
        let isa = isa.with_wave_size(self.program.wave_size(function));
        while at < address {
            at += code(at)
                .and_then(|bytes| isa.decode(bytes))
                .map_or(4, |own| own.bytes().len() as u64);
        }
        if at == address {
            Ok((address, 0))
        } else {
            Err(format!("it is inside an instruction; the next is at {at:#x}"))
        }
    }

    /// Calls `visit` with the entries of `unit`, wherever they are.
    fn with_entries(&self, unit: Unit, mut visit: impl FnMut(Unit)) {
        if !matches!(with_split_unit(unit, &self.launch.code.path, &mut visit), Ok(Some(()))) {
            visit(unit);
        }
    }

    /// Where the prologue of each function ends, by its start. Its variables are in place there.
    fn prologue_ends(&self, unit: Unit) -> FxHashMap<u64, u64> {
        let mut ends = FxHashMap::default();
        for row in rows(unit).filter(|row| row.ends_prologue) {
            if let Some(function) = self.program.functions_at(row.address).next() {
                ends.entry(function.range.start).or_insert(row.address);
            }
        }
        ends
    }

    fn function(&self, name: &str) -> Found {
        let (mut found, mut ends) = (Found::new(), FxHashMap::default());
        let is_wanted = |entry: &Die| {
            entry.tag() == gimli::DW_TAG_inlined_subroutine
                && [entry.name(), entry.linkage_name()]
                    .into_iter()
                    .flatten()
                    .any(|own| is_named(own, name))
        };
        for unit in self.dwarf.units() {
            ends.extend(self.prologue_ends(unit));
            self.with_entries(unit, |unit| {
                for entry in unit.entries().filter(is_wanted) {
                    let ranges = entry
                        .ranges()
                        .unwrap_or_default()
                        .into_iter()
                        .filter(|own| own.start < own.end);
                    found.extend(ranges.map(|range| (range.start, entry.offset())));
                }
            });
        }
        for function in self.functions(name) {
            let start = function.range.start;
            let first = start + self.skipped_at_start(function);
            found.push((ends.get(&start).map_or(first, |&end| end.max(first)), 0));
        }
        found
    }

    /// The bytes at the start of a kernel that are only for firmware that can't preload arguments.
    fn skipped_at_start(&self, function: &Function) -> u64 {
        let descriptor = function.descriptor.and_then(|bytes| bytes.first_chunk());
        let preloads = descriptor
            .is_some_and(|bytes| gcnkit_object::descriptor::Word::KernargPreload.read(bytes) != 0);
        if preloads { PRELOAD_FALLBACK } else { 0 }
    }

    fn line(&self, file: &str, line: u32) -> Result<Found, String> {
        let (mut found, mut files, mut lines) = (Found::new(), BTreeSet::new(), BTreeSet::new());
        for unit in self.dwarf.units() {
            let mut is_wanted = FxHashMap::default();
            let mut own: Vec<_> = rows(unit)
                .filter(|row| {
                    *is_wanted.entry(row.file).or_insert_with(|| {
                        let path =
                            String::from_utf8_lossy(unit.file_path(row.file).unwrap_or_default());
                        files.insert(path.to_string());
                        is_same_file(&path, file)
                    })
                })
                .inspect(|row| lines.extend(Some(row.line).filter(|&own| own != 0)))
                .filter(|row| row.line == line && line != 0)
                .collect();
            if own.iter().any(|row| row.is_statement) {
                own.retain(|row| row.is_statement);
            }
            if !own.is_empty() {
                found.extend(self.copies(unit, &own));
            }
        }
        match lines.range(line..).next().or(lines.last()) {
            _ if !found.is_empty() => Ok(found),
            Some(near) => Err(format!("that line has no code; line {near} has")),
            None if files.is_empty() => Err(
                "the code has no line tables; compile with -g, or give a function or an address"
                    .into(),
            ),
            None => {
                let more = if files.len() > MOST_NAMED { " and more" } else { "" };
                let named: Vec<_> = files.into_iter().take(MOST_NAMED).collect();
                Err(format!("no code is from such a file; it is from {}{more}", named.join(", ")))
            }
        }
    }

    /// The addresses of `rows`, none in a prologue, each with the function or inlined call around it.
    fn copies(&self, unit: Unit, rows: &[LineRow]) -> Found {
        let (ends, mut found) = (self.prologue_ends(unit), Found::new());
        let is_call = |scope: &Die| {
            matches!(scope.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine)
        };
        self.with_entries(unit, |unit| {
            for row in rows {
                let end = self
                    .program
                    .functions_at(row.address)
                    .next()
                    .and_then(|own| ends.get(&own.range.start));
                let copy =
                    unit.scopes_at(row.address).into_iter().rfind(is_call).map_or(0, Die::offset);
                found.push((end.map_or(row.address, |&end| end.max(row.address)), copy));
            }
        });
        found
    }
}
