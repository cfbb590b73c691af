//! The frames of a stopped wave: who called each, which variables it has, and what they hold.
//!
//! A [`Program`] is a loaded code object. [`Program::frame`] gives the innermost [`Frame`] of a
//! wave, and [`Frame::backtrace`] its callers. [`Frame::calls`] lists a frame's inlined calls with
//! their variables, [`Frame::locate`] finds one, and [`Frame::read`] formats it by its type.
//! [`Program::symbolic_frame`] needs no wave, and answers with formulas.
//!
//! ```
//! use gcnkit_debuginfo::{Sections, frame::Program, info::Dwarf, wave::Uncaptured};
//!
//! let bytes = std::fs::read("../../fixtures/dwarf/fork-gfx90a-O2.o")?;
//! let sections = Sections::new(&gcnkit_object::CodeObject::parse(&bytes)?);
//! let dwarf = Dwarf::new(&sections);
//! let program = Program::new(&dwarf, 0);
//! let frame = program.symbolic_frame(&Uncaptured(64), None, 0x60);
//! let depth = frame.calls()[0].variables[0];
//! assert_eq!(depth.name(), Some(&b"depth"[..]));
//! assert_eq!(frame.locate(depth)?.to_string(), "v0[lane]");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod datum;
mod producer;
mod rules;
mod stale;
mod types;
mod unwind;
mod variables;

pub use datum::{Datum, MAX_ELEMENTS, Missing};
pub use rules::RuleRow;
pub use types::size_in_bits;
pub use unwind::{Backtrace, End, MAX_FRAMES, Stop};
pub use variables::Call;

use crate::cfi::{Action, Fde, FrameTable};
use crate::eval::{self, Location};
use crate::info::Dwarf;
use crate::wave::WaveState;
use crate::{AddressRange, Error, Register, SectionId};
use gcnkit_object::descriptor::Field;
use gcnkit_object::{Symbol, elf};
use producer::{Convention, Scratch};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::collections::BTreeSet;

/// A code object and the address at which it is loaded.
pub struct Program<'a> {
    dwarf: &'a Dwarf<'a>,
    load_bias: u64,
    /// In order of address.
    functions: Vec<Function<'a>>,
    errors: Vec<Error>,
    /// `None` if the processor is unknown.
    scratch: Option<Scratch>,
    deriver: Option<&'a dyn Deriver>,
}

/// Finds unwind rules by reading a function's code. The crate `gcnkit-flow` has one.
pub trait Deriver {
    /// The rules of `function`, and what is known at `address` in it.
    fn derive(&self, function: &Function, address: u64) -> Option<Derived<'_>>;

    /// Whether `register` has changed between the entry of `function` and `address`, and not just
    /// in the instruction before. False at the start of a block, where there is no such instruction.
    fn has_changed_earlier(&self, function: &Function, address: u64, register: Register) -> bool;
}

/// What a [`Deriver`] found.
#[derive(Debug, Clone)]
pub struct Derived<'d> {
    /// The rules, for [`Fde::new`].
    pub instructions: &'d [u8],
    /// Whether they are enough to find the caller from that address.
    pub is_complete: bool,
    /// The registers that there hold what they did on entry.
    pub untouched: Vec<Register>,
}

/// A function, as the symbol table and the call frame information describe it.
#[derive(Debug, Clone, Copy)]
pub struct Function<'a> {
    /// Its symbol's name; empty if it has only an FDE.
    pub name: &'a [u8],
    /// Its addresses in the file.
    pub range: AddressRange,
    /// For a kernel, which nothing calls, the bytes from its descriptor on.
    pub descriptor: Option<&'a [u8]>,
    /// Its call frame information.
    pub fde: Option<Fde<'a>>,
}

impl<'a> Program<'a> {
    /// `load_bias` is what to add to an address in the file to get one in memory.
    pub fn new(dwarf: &'a Dwarf<'a>, load_bias: u64) -> Self {
        let object = dwarf.sections().object();
        let scratch = object.target().map(|target| Scratch::of(target.processor));
        let mut program = Self {
            dwarf,
            load_bias,
            functions: Vec::new(),
            errors: Vec::new(),
            scratch,
            deriver: None,
        };
        let symbols = object.symbols().unwrap_or_default();
        let descriptor = |symbol: Symbol<'a>| {
            Some((symbol.name.strip_suffix(b".kd")?, object.bytes_from(&symbol)?))
        };
        let descriptors: FxHashMap<_, _> = symbols.iter().filter_map(descriptor).collect();
        let mut by_start = FxHashMap::default();
        // A kernel that was written by hand may have no size, and then ends at the next function.
        let functions = || symbols.iter().filter(|symbol| symbol.kind == elf::STT_FUNC);
        let starts: BTreeSet<_> =
            functions().map(|symbol| (symbol.section, symbol.value)).collect();
        let sized = |symbol: Symbol<'a>| {
            if symbol.size > 0 {
                return Some(symbol);
            }
            descriptors.get(symbol.name)?;
            let next = starts.range((symbol.section, symbol.value)..).nth(1);
            let size = match next.filter(|next| next.0 == symbol.section) {
                Some((_, start)) => start - symbol.value,
                None => object.bytes_from(&symbol)?.len() as u64,
            };
            Some(Symbol { size, ..symbol })
        };
        for Symbol { name, value, size, section, .. } in functions().filter_map(sized) {
            let value = value.wrapping_add(dwarf.sections().base_of(section));
            let section = section.filter(|_| object.is_relocatable()).map(|index| index as u32);
            let range = AddressRange { section, start: value, end: value.wrapping_add(size) };
            by_start.entry((section, value)).or_insert(Function {
                name,
                range,
                descriptor: descriptors.get(name).copied(),
                fde: None,
            });
        }
        for fde in program.fdes() {
            let range = fde.range();
            let nameless = Function { name: b"", range, descriptor: None, fde: None };
            let function = by_start.entry((range.section, range.start)).or_insert(nameless);
            if function.fde.is_none_or(|earlier| !earlier.has_rules()) {
                function.fde = Some(fde);
            }
        }
        program.functions = by_start.into_values().collect();
        program.functions.sort_by_key(|function| function.range);
        program
    }

    /// Unwinds by the rules of `deriver` wherever they are complete, and elsewhere by those given.
    pub fn with_deriver(self, deriver: &'a dyn Deriver) -> Self {
        Self { deriver: Some(deriver), ..self }
    }

    fn fdes(&mut self) -> Vec<Fde<'a>> {
        let mut fdes = Vec::new();
        for id in [SectionId::Frame, SectionId::EhFrame] {
            let table = self.dwarf.sections().get(id).map_err(|error| self.errors.push(error));
            for fde in table.into_iter().flat_map(|section| FrameTable::new(section).fdes()) {
                fdes.extend(fde.map_err(|error| self.errors.push(error)));
            }
        }
        // A linker moves the FDEs of discarded code to address 0.
        fdes.retain(|fde| fde.start.value != 0 || self.dwarf.sections().object().is_relocatable());
        fdes
    }

    /// The functions, in order of address.
    pub fn functions(&self) -> &[Function<'a>] {
        &self.functions
    }

    /// The functions that cover `address` in the file: one at most, unless the object is
    /// relocatable and has several sections of code.
    pub fn functions_at(&self, address: u64) -> impl Iterator<Item = &Function<'a>> {
        let first = match self.dwarf.sections().object().is_relocatable() {
            true => 0..self.functions.len(),
            false => {
                let after =
                    self.functions.partition_point(|function| function.range.start <= address);
                after.saturating_sub(1)..after
            }
        };
        self.functions[first].iter().filter(move |function| function.range.contains(address))
    }

    /// The wave size of `function`: that in its kernel descriptor, or else that of the registers in
    /// its rules, of the object's first kernel, or of the processor.
    pub fn wave_size(&self, function: Option<&Function>) -> u32 {
        let object = self.dwarf.sections().object();
        let Some(processor) = object.target().map(|target| target.processor) else { return 64 };
        let Some(is_wave32) = Field::by_directive(b".amdhsa_wavefront_size32", processor)
            .and_then(|field| field.bits)
        else {
            return 64;
        };
        let of_descriptor = |descriptor: &[u8]| {
            Some(if is_wave32.read(descriptor.first_chunk()?) == 1 { 32 } else { 64 })
        };
        let in_rules = |function: &Function| {
            function.fde?.instructions().flatten().find_map(|instruction| {
                match instruction.action {
                    Action::Set(register, _) => register.lanes(),
                    _ => None,
                }
            })
        };
        let of_kernel = |function: &Function| function.descriptor.and_then(of_descriptor);
        let own = function.and_then(|function| of_kernel(function).or_else(|| in_rules(function)));
        own.or_else(|| self.functions.iter().find_map(of_kernel))
            .unwrap_or(processor.default_wave_size())
    }

    /// The entries of the frame sections that couldn't be read.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// The innermost frame of `wave`, which stopped at `pc`, for the source thread in `lane`.
    pub fn frame(&'a self, wave: &'a dyn WaveState, lane: Option<u32>, pc: u64) -> Frame<'a> {
        Frame {
            program: self,
            wave,
            lane,
            pc,
            is_symbolic: false,
            outer: None,
            unwound: OnceCell::new(),
        }
    }

    /// The same, but what `wave` doesn't hold becomes a formula, as does the lane if it is `None`.
    pub fn symbolic_frame(
        &'a self,
        wave: &'a dyn WaveState,
        lane: Option<u32>,
        pc: u64,
    ) -> Frame<'a> {
        Frame { is_symbolic: true, ..self.frame(wave, lane, pc) }
    }
}

/// One activation of a function that wasn't inlined.
#[derive(Clone)]
pub struct Frame<'a> {
    program: &'a Program<'a>,
    wave: &'a dyn WaveState,
    lane: Option<u32>,
    pc: u64,
    is_symbolic: bool,
    /// `None` in the innermost frame, where each register is itself.
    outer: Option<Registers>,
    unwound: OnceCell<Result<rules::Unwound, Stop>>,
}

/// Where the registers of an outer frame are.
#[derive(Debug, Clone)]
struct Registers {
    /// Those that some inner frame has a rule for. Of the others, the preserved ones are in place.
    moved: FxHashMap<Register, eval::Result<Location>>,
    convention: Convention,
    /// The innermost known mask of lanes. Those lanes were active in this frame too.
    active_lanes: Location,
}

impl std::fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "frame at {:#x}", self.pc)
    }
}

impl<'a> Frame<'a> {
    /// The address in memory at which it will go on: for an outer frame, the return address.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// The address in the file that describes it: for an outer frame, one inside the call.
    pub fn lookup_address(&self) -> u64 {
        self.pc.wrapping_sub(self.program.load_bias).wrapping_sub(self.outer.is_some().into())
    }

    /// The function that it is in.
    pub fn function(&self) -> Option<&'a Function<'a>> {
        self.program.functions_at(self.lookup_address()).next()
    }

    /// Where the contents that `register` has in this frame are. In an outer frame, a register that
    /// a call may overwrite is undefined unless it was saved.
    pub fn register(&self, register: Register) -> eval::Result<Location> {
        self.outer
            .as_ref()
            .map_or_else(|| Location::register(register), |outer| outer.get(register))
    }
}

impl Registers {
    fn get(&self, register: Register) -> eval::Result<Location> {
        match self.moved.get(&register) {
            Some(location) => location.clone(),
            None if self.convention.preserves(register) => Location::register(register),
            None => Location::register(register).map(|_| Location::UNDEFINED),
        }
    }
}
