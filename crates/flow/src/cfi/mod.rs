//! Derived rules as DWARF call frame information: written out, lent to the unwinder, and compared
//! with a compiler's.

mod encode;
mod symbolic_wave;
mod verify;

pub use encode::{changes, instructions};
pub use verify::{Fault, Finding, verify};

use std::cell::{OnceCell, RefCell};

use gcnkit_debuginfo::frame::{self, Derived, Deriver};
use gcnkit_debuginfo::{Register, RegisterKind};
use gcnkit_isa::RegisterFile;
use gcnkit_object::{CodeObject, Error};
use rustc_hash::FxHashMap;

use crate::{Frames, Function, Reg, RegisterSet, Undecided};

/// The DWARF number of a numbered register, in a wave of this size.
fn column(register: Reg, wave_size: u32) -> Option<Register> {
    let named = register.register();
    let kind = match named.file {
        RegisterFile::Scalar => RegisterKind::Sgpr,
        RegisterFile::Vector => RegisterKind::Vgpr,
        RegisterFile::Accumulator => RegisterKind::Agpr,
        _ => return None,
    };
    Register::new(kind, named.index.into(), wave_size)
}

fn exec_column(wave_size: u32) -> Register {
    Register::new(RegisterKind::Exec, 0, wave_size).unwrap_or(Register(17))
}

/// The registers that make up a DWARF register, from its low end; none if the analysis doesn't
/// follow it. The return address counts as s30 and s31, where it is on entry.
fn parts(column: Register) -> Vec<Reg> {
    let Some((kind, Ok(index))) =
        column.identity().map(|(kind, index)| (kind, u8::try_from(index)))
    else {
        return Vec::new();
    };
    match kind {
        RegisterKind::Sgpr => vec![Reg::scalar(index)],
        RegisterKind::Vgpr => vec![Reg::vector(index)],
        RegisterKind::Agpr => vec![Reg::accumulator(index)],
        RegisterKind::Pc => Reg::RETURN_ADDRESS.into(),
        RegisterKind::Exec if column.lanes() == Some(32) => vec![Reg::EXEC_LO],
        RegisterKind::Exec => vec![Reg::EXEC_LO, Reg::EXEC_HI],
        RegisterKind::Vcc | RegisterKind::Status => Vec::new(),
    }
}

/// The rules of one function.
pub struct Rules {
    /// As the analysis found them.
    pub frames: Frames,
    /// As the instructions of an FDE.
    pub instructions: Vec<u8>,
}

/// The functions of a code object, each analysed when it is first asked about.
/// [`frame::Program::with_deriver`] lets the unwinder use it.
pub struct Derivation<'a> {
    functions: Vec<(Function<'a>, OnceCell<Result<Rules, Undecided>>)>,
    /// [`Frames::untouched_at`], by section and address. Many waves and frames are at the same calls.
    untouched: RefCell<FxHashMap<(Option<usize>, u64), RegisterSet>>,
}

impl<'a> Derivation<'a> {
    /// Finds the functions. It fails for a processor whose instructions aren't known.
    pub fn new(object: &CodeObject<'a>) -> Result<Self, Error> {
        let functions = Function::all(object)?.into_iter();
        Ok(Self {
            functions: functions.map(|function| (function, OnceCell::new())).collect(),
            untouched: RefCell::default(),
        })
    }

    fn untouched(&self, code: &Function, frames: &Frames, address: u64) -> RegisterSet {
        let mut known = self.untouched.borrow_mut();
        *known.entry((code.section, address)).or_insert_with(|| frames.untouched_at(address))
    }

    /// The code of `function` and its rules; `None` if it has no symbol.
    pub fn of(
        &self,
        function: &frame::Function,
    ) -> Option<(&Function<'a>, Result<&Rules, Undecided>)> {
        let place = (function.range.section.map(|index| index as usize), function.range.start);
        let found =
            self.functions.binary_search_by_key(&place, |(code, _)| (code.section, code.address));
        let (code, rules) = &self.functions[found.ok()?];
        let derive = || {
            Frames::derive(code)
                .map(|frames| Rules { instructions: instructions(code, &frames), frames })
        };
        Some((code, rules.get_or_init(derive).as_ref().map_err(|why| *why)))
    }
}

impl Deriver for Derivation<'_> {
    fn has_changed_earlier(
        &self,
        function: &frame::Function,
        address: u64,
        register: Register,
    ) -> bool {
        let answer = || {
            let (code, rules) = self.of(function)?;
            let (frames, register) = (&rules.ok()?.frames, *parts(register).first()?);
            let graph = &frames.machine()?.graph;
            let step = graph.step_at(address)?;
            let before =
                graph.steps[graph.blocks[graph.block_of(step)].steps.start..step].last()?;
            let is_fresh =
                RegisterSet::accessed_by(before.instruction.as_ref()?).1.contains(register);
            Some(!is_fresh && !self.untouched(code, frames, address).contains(register))
        };
        answer() == Some(true)
    }

    fn derive(&self, function: &frame::Function, address: u64) -> Option<Derived<'_>> {
        let (code, rules) = self.of(function)?;
        let Rules { frames, instructions } = rules.ok()?;
        let untouched = self
            .untouched(code, frames, address)
            .iter()
            .filter_map(|register| column(register, code.isa.wave_size()));
        Some(Derived {
            instructions,
            is_complete: frames.row_at(address)?.is_complete(),
            untouched: untouched.collect(),
        })
    }
}
