//! Checks a function's call frame information against its code, at every instruction.

use std::fmt;

use gcnkit_debuginfo::cfi::{CfaRule, Fde, Row, Rule};
use gcnkit_debuginfo::eval::{self, Location};
use gcnkit_debuginfo::frame::Program;
use gcnkit_debuginfo::wave::{AddressSpace, Uncaptured};
use gcnkit_debuginfo::{Register, RegisterKind, Result};

use super::symbolic_wave::{ENTRY_MASK, SymbolicWave, entry_value};
use super::{column, exec_column, parts};
use crate::frames::machine::Machine;
use crate::frames::state::{Base, Content, Spot, State};
use crate::{Frames, Function, Home, Reg, ReturnAddress};

/// A rule that doesn't hold at some instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The first such instruction.
    pub address: u64,
    /// The last.
    pub last: u64,
    /// How many there are.
    pub instructions: usize,
    /// Whose rule it is; `None` for the CFA's.
    pub register: Option<Register>,
    /// How it fails.
    pub fault: Fault,
}

/// How a rule fails. All but [`Fault::Wrong`] and [`Fault::Missing`] are known gaps of the compilers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The value is not where the rule says.
    #[error("the rule is wrong")]
    Wrong,
    /// A scalar register is saved and changed, and never gets a rule.
    #[error("it is changed but has no rule")]
    Missing,
    /// The register is changed some instructions before its rule begins.
    #[error("the prologue changes it before it gets a rule")]
    Early,
    /// The rule held, but the epilogue overwrites the place that it names.
    #[error("the epilogue overwrites the place that its rule names")]
    Stale,
    /// s32, which no compiler describes, or EXEC, which only AMD's fork does.
    #[error("it is changed, and this compiler gives it no rule")]
    Undescribed,
    /// It isn't saved at all, as a compiler may arrange when it sees every caller.
    #[error("it is changed without being saved")]
    Unsaved,
    /// A vector register is saved, but its rule is lost, as for all but the last store of a clause.
    #[error("it is saved, but the compiler dropped its rule")]
    Dropped,
    /// The CFA is the realigned frame pointer, and not the stack pointer on entry.
    #[error("it is the realigned frame, not the stack pointer on entry")]
    Realigned,
    /// The rule counts from the realigned frame some instructions before the CFA does.
    #[error("its rule comes before the CFA is realigned")]
    Premature,
    /// The analysis has lost the value, so the rule may be right or wrong.
    #[error("the analysis can't tell where it is")]
    Undecided,
}

impl Fault {
    /// Whether an unwinder that knows the compilers' gaps would still be misled.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Wrong | Self::Missing)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.register.map_or("cfa".into(), |register| register.to_string());
        let plural = if self.instructions == 1 { "" } else { "s" };
        write!(
            f,
            "{name}: {} ({} instruction{plural} from {:#x})",
            self.fault, self.instructions, self.address
        )
    }
}

/// Where the rules of `fde` disagree with `frames`, which were derived from `function`.
pub fn verify(
    program: &Program,
    function: &Function,
    frames: &Frames,
    fde: Fde,
) -> Result<Vec<Finding>> {
    let (mut rows, mut given) = (fde.rows()?, Vec::new());
    while let Some(row) = rows.next_row()? {
        let mut row = row.clone();
        // To call a register lost claims nothing, and clang does so hundreds of times.
        row.registers
            .retain(|&(register, rule)| rule != Rule::Undefined || is_kept(register, frames));
        given.push(row);
    }
    let mut check = Check {
        program,
        function,
        frames,
        fde,
        given: &given,
        held: Vec::new(),
        findings: Vec::new(),
    };
    match frames.machine() {
        Some(machine) => check.function(machine),
        None => check.kernel(),
    }
    check.findings.sort_by_key(|finding| finding.address);
    Ok(check.findings)
}

/// Whether the caller expects `register` back, or it is the return address.
fn is_kept(register: Register, frames: &Frames) -> bool {
    let is_saved =
        |part: &Reg| frames.machine().is_some_and(|machine| machine.callee_saved.contains(*part));
    matches!(register.kind(), Some(RegisterKind::Pc | RegisterKind::Exec))
        || parts(register).first().is_some_and(is_saved)
}

struct Check<'c> {
    program: &'c Program<'c>,
    function: &'c Function<'c>,
    frames: &'c Frames,
    fde: Fde<'c>,
    given: &'c [Row<'c>],
    /// The rules that have held at some instruction.
    held: Vec<(Register, Rule<'c>)>,
    findings: Vec<Finding>,
}

type Faults = Vec<(Option<Register>, Fault)>;

impl<'c> Check<'c> {
    fn report(&mut self, address: u64, (register, fault): (Option<Register>, Fault)) {
        match self
            .findings
            .iter_mut()
            .find(|finding| (finding.register, finding.fault) == (register, fault))
        {
            Some(finding) => {
                (finding.last, finding.instructions) = (address, finding.instructions + 1)
            }
            None => self.findings.push(Finding {
                address,
                last: address,
                instructions: 1,
                register,
                fault,
            }),
        }
    }

    fn kernel(&mut self) {
        let wave = Uncaptured(self.function.isa.wave_size());
        for row in self.given {
            let cfa = self.program.frame(&wave, None, row.start).evaluate(self.fde, row).cfa;
            if cfa.ok().and_then(|cfa| cfa.address()) != Some((AddressSpace::PrivateWave, 0)) {
                self.report(row.start, (None, Fault::Wrong));
            }
            if row.rule(Register::PC) != Some(Rule::Undefined) {
                self.report(row.start, (Some(Register::PC), Fault::Wrong));
            }
        }
    }

    fn function(&mut self, machine: &Machine) {
        for (number, block) in machine.graph.blocks.iter().enumerate() {
            // Most instructions change nothing that a rule can name.
            let mut last: Option<(usize, State, Faults)> = None;
            machine.replay(number, |index, state| {
                let address = machine.graph.steps[index].address;
                let position = self.given.partition_point(|row| row.end <= address);
                let is_same = |last: &(usize, State, Faults)| {
                    last.0 == position && is_alike(&last.1, state, machine)
                };
                let known = last.take().filter(is_same);
                let known = known.unwrap_or_else(|| {
                    (
                        position,
                        state.clone(),
                        self.faults(machine, address, position, state, block.exit.is_some()),
                    )
                });
                known.2.iter().for_each(|&fault| self.report(address, fault));
                last = Some(known);
            });
        }
    }

    fn faults(
        &mut self,
        machine: &Machine,
        address: u64,
        position: usize,
        state: &State,
        is_last_block: bool,
    ) -> Faults {
        let (Some(row), Some(derived)) = (self.given.get(position), self.frames.row_at(address))
        else {
            return vec![(None, Fault::Missing)];
        };
        let wave_size = self.function.isa.wave_size();
        let wave = SymbolicWave { state, wave_size, stack_unit: machine.stack_unit };
        let found = self.program.frame(&wave, None, address).evaluate(self.fde, row);
        let mut faults: Faults = cfa_fault(&found.cfa, row.cfa, &wave, derived.cfa.is_some())
            .map(|fault| (None, fault))
            .into_iter()
            .collect();
        if faults.iter().any(|fault| fault.1 != Fault::Realigned) {
            // The other rules count from the CFA.
            return faults;
        }
        let is_realigning = faults.is_empty()
            && state
                .scalar(Reg::scalar(33))
                .is_some_and(|pointer| matches!(pointer.base, Base::Aligned(_)));
        let is_lost = |register: Register| match register {
            Register::PC => derived.return_address == ReturnAddress::Unknown,
            _ => parts(register).iter().any(|&part| derived.saved.contains(&(part, Home::Unknown))),
        };
        for (&(register, rule), (_, location)) in row.registers.iter().zip(&found.registers) {
            let has_held = self.held.contains(&(register, rule));
            let is_back = parts(register).iter().all(|&part| state.intact.contains(part));
            let fault = match location {
                Ok(location) if holds_another_vector(register, location, &wave) => Fault::Wrong,
                _ if !is_kept(register, self.frames) => continue,
                Ok(location) if holds(register, location, &wave) => {
                    self.held.extend((!has_held).then_some((register, rule)));
                    continue;
                }
                _ if has_held && (is_back || is_last_block && is_restored_last(register)) => {
                    Fault::Stale
                }
                _ if is_realigning && matches!(rule, Rule::Offset(_)) => Fault::Premature,
                _ if is_lost(register) => Fault::Undecided,
                _ => Fault::Wrong,
            };
            faults.push((Some(register), fault));
        }
        let changed = (machine.callee_saved - state.intact)
            .iter()
            .filter_map(|register| column(register, wave_size));
        let exec = exec_column(wave_size);
        let mask =
            Some(exec).filter(|&exec| parts(exec).iter().any(|&half| !state.intact.contains(half)));
        for register in changed
            .chain(mask)
            .chain([Register::PC])
            .filter(|&register| row.rule(register).is_none())
        {
            let fault = match register {
                _ if register != Register::PC
                    && self.given[position..]
                        .iter()
                        .any(|later| later.rule(register).is_some()) =>
                {
                    Fault::Early
                }
                _ if register == exec || register == Register::STACK_POINTER => Fault::Undescribed,
                _ if is_lost(register) => Fault::Unsaved,
                _ if register.kind().is_some_and(RegisterKind::is_vector) => Fault::Dropped,
                _ => Fault::Missing,
            };
            faults.push((Some(register), fault));
        }
        faults
    }
}

/// Whether an epilogue puts `register` back only after the place where it was saved is gone.
fn is_restored_last(register: Register) -> bool {
    matches!(register.identity(), Some((RegisterKind::Exec, _) | (RegisterKind::Sgpr, 33 | 34)))
}

fn is_alike(a: &State, b: &State, machine: &Machine) -> bool {
    a.scalars == b.scalars
        && a.facts == b.facts
        && a.intact & machine.callee_saved == b.intact & machine.callee_saved
}

fn cfa_fault(
    found: &eval::Result<Location>,
    rule: Option<CfaRule>,
    wave: &SymbolicWave,
    is_derived: bool,
) -> Option<Fault> {
    let is_at = |base| {
        found.as_ref().ok().and_then(Location::address)
            == Some((AddressSpace::PrivateWave, wave.stack_address(base)))
    };
    let slots = wave
        .state
        .facts
        .iter()
        .filter_map(|fact| if let Spot::Stack(at) = fact.0 { Some(at) } else { None });
    let mut bases =
        wave.state.scalars.iter().flatten().copied().chain(slots).map(|value| value.base);
    match rule {
        _ if is_at(Base::Entry(Reg::STACK_POINTER)) => None,
        None => Some(Fault::Missing),
        _ if bases.any(|base| matches!(base, Base::Aligned(_)) && is_at(base)) => {
            Some(Fault::Realigned)
        }
        _ if is_derived => Some(Fault::Wrong),
        _ => Some(Fault::Undecided),
    }
}

/// Whether the place that the rule of a vector `register` names is where a different one was saved.
fn holds_another_vector(register: Register, location: &Location, wave: &SymbolicWave) -> bool {
    let saved = wave.state.facts.iter().filter_map(|fact| match fact.1 {
        Content::Original(other, _) => Some(other).filter(|other| !parts(register).contains(other)),
        _ => None,
    });
    let is_vector = register.kind().is_some_and(RegisterKind::is_vector);
    let first_lane = is_vector.then(|| location.read(wave, 32).bytes);
    first_lane.is_some_and(|found| {
        saved.into_iter().any(|other| found == entry_value(other, 0).to_le_bytes())
    })
}

/// Whether `location` holds what `register` did on entry: for a vector, in the lanes then active.
fn holds(register: Register, location: &Location, wave: &SymbolicWave) -> bool {
    let expected: Vec<(u32, u32)> = match parts(register)[..] {
        [vector] if !vector.is_scalar() => {
            let active = (0..wave.wave_size).filter(|lane| ENTRY_MASK >> (lane % 32) & 1 == 1);
            active.map(|lane| (lane, entry_value(vector, lane))).collect()
        }
        ref scalars => {
            scalars.iter().zip(0..).map(|(&part, dword)| (dword, entry_value(part, 0))).collect()
        }
    };
    let found: Vec<_> =
        location.read(wave, 8 * register.size().unwrap_or(0)).known_bytes().collect();
    expected.iter().all(|&(dword, value)| {
        found.get(4 * dword as usize..4 * dword as usize + 4)
            == Some(&value.to_le_bytes().map(Some))
    })
}
