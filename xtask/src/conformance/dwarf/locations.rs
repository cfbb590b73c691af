//! Evaluates every location of every variable, and the unwind rules at every row.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use gcnkit_container::{Found, Input};
use gcnkit_debuginfo::eval::{self, ErrorKind, Location};
use gcnkit_debuginfo::frame::Program;
use gcnkit_debuginfo::info::{Die, Dwarf};
use gcnkit_debuginfo::lists::Coverage;
use gcnkit_debuginfo::wave::{AddressSpace, WaveState};
use gcnkit_debuginfo::{Register, Sections};
use gcnkit_object::CodeObject;

use crate::workbench::Workbench;

/// The only ill-formed locations that a compiler is known to write, both by GCC: a register that it
/// has no number for, and a generic value reinterpreted as a `float`.
const KNOWN_FAULTS: [&str; 2] = ["100127 is no AMDGPU register number", "the types differ in size"];

/// A wave of this size in which every dword of registers and memory holds 0x1000.
struct Filled(u32);

fn fill(start: u64, bytes: &mut [u8]) -> bool {
    bytes
        .iter_mut()
        .zip(start % 4..)
        .for_each(|(byte, at)| *byte = if at % 4 == 1 { 0x10 } else { 0 });
    true
}

impl WaveState for Filled {
    fn wave_size(&self) -> u32 {
        self.0
    }

    fn read_register(&self, _: Register, offset: u32, bytes: &mut [u8]) -> bool {
        fill(offset.into(), bytes)
    }

    fn read_memory(&self, _: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        fill(address, bytes)
    }
}

#[derive(Default)]
struct Tally {
    evaluated: usize,
    /// By the cause.
    unavailable: BTreeMap<String, usize>,
    ill_formed: BTreeMap<String, usize>,
}

impl Tally {
    fn add(&mut self, result: &eval::Result<Location>) {
        let Err(error) = result else { return self.evaluated += 1 };
        let counts = if error.kind() == ErrorKind::Unavailable {
            &mut self.unavailable
        } else {
            &mut self.ill_formed
        };
        *counts.entry(error.cause().to_owned()).or_default() += 1;
    }

    fn variable(&mut self, program: &Program, wave: &Filled, variable: Die) -> Result<()> {
        let (unit, Some(attribute)) = (variable.unit(), variable.attribute(gimli::DW_AT_location))
        else {
            return Ok(());
        };
        let mut evaluate = |pc, bytes| {
            self.add(&program.frame(wave, Some(5), pc).locate_by(variable, unit.expression(bytes)))
        };
        if let Some(bytes) = attribute.expression() {
            let scope = variable.ancestors().find_map(|scope| scope.ranges().ok()?.pop());
            evaluate(scope.map_or(0, |range| range.start), bytes);
        }
        for item in unit.location_list(&attribute).transpose()?.into_iter().flatten() {
            if let (entry, Coverage::Range(range)) = item? {
                evaluate(range.start, entry.expression.unwrap_or_default());
            }
        }
        Ok(())
    }

    fn object(&mut self, bytes: &[u8]) -> Result<()> {
        let sections = Sections::new(&CodeObject::parse(bytes)?);
        let dwarf = Dwarf::new(&sections);
        let program = Program::new(&dwarf, 0);
        let wave = Filled(program.wave_size(None));
        dwarf
            .units()
            .flat_map(|unit| unit.entries())
            .try_for_each(|entry| self.variable(&program, &wave, entry))?;
        for function in program.functions() {
            for row in program.rules(function, wave.0)? {
                self.add(&row.cfa);
                row.registers
                    .iter()
                    .filter(|rule| rule.1 != Ok(Location::UNDEFINED))
                    .for_each(|rule| self.add(&rule.1));
            }
        }
        Ok(())
    }
}

pub fn check(bench: &Workbench) -> Result<String> {
    let mut tally = Tally::default();
    for file in super::inputs(bench)? {
        for found in Input::open(&file)?.walk() {
            if let Found::Bundle(bundle) = found? {
                bundle.images.iter().try_for_each(|image| tally.object(&image.load()?))?;
            }
        }
    }
    let Tally { evaluated, unavailable, ill_formed } = tally;
    ensure!(
        evaluated > 0 && ill_formed.keys().all(|cause| KNOWN_FAULTS.contains(&cause.as_str())),
        "ill-formed: {ill_formed:#?}"
    );
    Ok(format!("{evaluated} evaluated; not available: {unavailable:?}; ill-formed: {ill_formed:?}"))
}
