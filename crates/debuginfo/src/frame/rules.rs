//! Evaluates the rules of a row of call frame information, and repairs their known gaps.

use super::producer::{Convention, Scratch, gcc_frame_register};
use super::{Frame, Function, Program, Registers};
use crate::cfi::{CfaRule, Fde, Row, Rule};
use crate::eval::{self, Context, Error, Evaluator, Location, Storage};
use crate::expr::{Builder, Opcode};
use crate::wave::{AddressSpace, Uncaptured, WaveState};
use crate::{Register, RegisterKind};
use std::cell::Cell;

/// How many rules may depend on one another in a chain, so that a cycle of them ends.
const MAX_RULE_CHAIN: u32 = 4;

/// What the rules at a frame's address yield.
#[derive(Debug, Clone)]
pub(super) struct Unwound {
    pub cfa: eval::Result<Location>,
    /// The caller's registers, which are this function's on entry.
    pub caller: Registers,
    /// The rule for the return address.
    pub return_rule: Option<ReturnRule>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum ReturnRule {
    Outermost,
    In(Register),
}

/// A row of call frame information, with each rule as the location that it yields.
#[derive(Debug, Clone)]
pub struct RuleRow {
    /// The first address that it covers.
    pub start: u64,
    /// The canonical frame address.
    pub cfa: eval::Result<Location>,
    /// Where the caller's registers are, for those that have a rule.
    pub registers: Vec<(Register, eval::Result<Location>)>,
}

impl Program<'_> {
    /// The rules of `function` as its FDE gives them, in formulas of the function's registers.
    pub fn rules(&self, function: &Function, wave_size: u32) -> crate::Result<Vec<RuleRow>> {
        let (Some(fde), mut found) = (function.fde, Vec::new()) else { return Ok(Vec::new()) };
        let (wave, mut rows) = (Uncaptured(wave_size), fde.rows()?);
        let frame = self.symbolic_frame(&wave, None, fde.start.value);
        while let Some(row) = rows.next_row()? {
            found.push(frame.evaluate(fde, row));
        }
        Ok(found)
    }
}

impl Frame<'_> {
    /// What the rules of `row`, taken as they are, yield in this frame.
    pub fn evaluate(&self, fde: Fde, row: &Row) -> RuleRow {
        let unwinder = Unwinder::new(self, fde, row.clone());
        let registers = row
            .registers
            .iter()
            .map(|&(register, _)| (register, unwinder.entry_register(register)))
            .collect();
        RuleRow { start: row.start, registers, cfa: unwinder.cfa }
    }
}

/// Evaluates the rules of one row.
pub(super) struct Unwinder<'f, 'a> {
    frame: &'f Frame<'a>,
    fde: Fde<'a>,
    row: Row<'a>,
    convention: Convention,
    cfa: eval::Result<Location>,
    exec: Register,
    /// Without the mask on entry, a lane that is off now may or may not have been saved.
    doubts_idle_lanes: bool,
    /// The registers whose rules are being evaluated: the innermost, and how many there are.
    current: Cell<(Option<Register>, u32)>,
}

impl<'f, 'a> Unwinder<'f, 'a> {
    pub fn new(frame: &'f Frame<'a>, fde: Fde<'a>, row: Row<'a>) -> Self {
        let processor =
            frame.program.dwarf.sections().object().target().map(|target| target.processor);
        let convention = Convention::of(&fde.cie, processor);
        let exec =
            Register::new(RegisterKind::Exec, 0, frame.wave.wave_size()).unwrap_or(Register(17));
        let cfa = Err(Error::ill_formed("the rule for the CFA depends on the CFA"));
        let mut unwinder = Self {
            frame,
            fde,
            row,
            convention,
            cfa,
            exec,
            doubts_idle_lanes: false,
            current: Cell::default(),
        };
        unwinder.cfa = unwinder.find_cfa();
        unwinder
    }

    /// Makes up for what LLVM's rules leave out. An outer frame is at a call, where they hold.
    pub fn repaired(mut self) -> Self {
        if self.convention != Convention::Gcc && self.frame.outer.is_none() {
            self.drop_stale_rules();
        }
        self
    }

    fn scratch_shift(&self) -> i64 {
        self.frame.wave.wave_size().trailing_zeros().into()
    }

    fn find_cfa(&self) -> eval::Result<Location> {
        let (register, offset, space) = match self
            .row
            .cfa
            .ok_or_else(|| Error::unavailable("the CFA has no rule"))?
        {
            CfaRule::Expression(expression) => return Evaluator::new(self).location(expression),
            CfaRule::Register { register, offset, space } => (register, offset, space.unwrap_or(0)),
        };
        let size = AddressSpace::from_number(space).map_or(8, AddressSpace::address_size);
        let mut formula = Builder::default();
        formula.op(Opcode::REGX, [register.0.into()]).op(Opcode::DEREF_SIZE, [size.into()]);
        // clang 23 says "wave bytes" even where the register counts a lane's.
        if space == AddressSpace::PrivateWave as u64
            && self.frame.program.scratch == Some(Scratch::Flat)
        {
            formula.with(self.scratch_shift(), Opcode::SHL);
        }
        formula.with(offset, Opcode::PLUS).with(space as i64, Opcode::FORM_ASPACE_ADDRESS);
        Evaluator::new(self).location(formula.expression())
    }

    /// The register that the CFA of `row` is computed from.
    fn cfa_register(row: &Row) -> Option<Register> {
        match row.cfa? {
            CfaRule::Register { register, .. } => Some(register),
            CfaRule::Expression(expression) => {
                expression.operation_at(0).ok().map(|first| first.register())
            }
        }
    }

    /// LLVM describes neither the start of a prologue nor the end of an epilogue. Takes away the
    /// rules that would give wrong answers there.
    fn drop_stale_rules(&mut self) {
        let address = self.frame.lookup_address();
        let (mut before, mut after) = (false, false);
        let Ok(mut rows) = self.fde.rows() else { return };
        while let Ok(Some(row)) = rows.next_row() {
            if Self::cfa_register(row) == Some(Register::FRAME_POINTER) {
                (before, after) = (before || row.start <= address, after || row.end > address);
            }
        }
        let is_outside = Self::cfa_register(&self.row) != Some(Register::FRAME_POINTER);
        let is_saved = self.row.rule(Register::FRAME_POINTER).is_some();
        if before && (is_outside || self.has_reloaded_lanes()) {
            // The scalar registers were all restored before the lanes that held them, but for s33.
            self.row.registers.retain(|(register, rule)| {
                register.kind().is_some_and(RegisterKind::is_vector)
                    || !matches!(rule, Rule::Expression(_))
            });
            self.row.set(Register::PC, Some(Rule::Expression(RETURN_REGISTERS)));
            self.row.set(Register::FRAME_POINTER, Some(Rule::Undefined));
        } else if after && !is_saved && address != self.fde.start.value {
            // s33 may have been copied to a register that no rule names, and overwritten.
            self.row.set(Register::FRAME_POINTER, Some(Rule::Undefined));
        }
    }

    /// Whether the lane that the rules name for s33 again holds what it did on entry. While it is
    /// in use it can't: that would be the frame pointer of the caller's caller.
    fn has_reloaded_lanes(&self) -> bool {
        let holds_old_contents = || {
            let lane = self.entry_register(Register::FRAME_POINTER).ok()?;
            let Storage::Register(vector) = lane.storage else { return None };
            self.row.rule(vector).filter(|rule| matches!(rule, Rule::Offset(_)))?;
            let saved = self.entry_register(vector).ok()?;
            let same = |location: &Location, bits| {
                let [now, then] =
                    [location.clone(), saved.clone().moved(location.offset() as i128).ok()?]
                        .map(|l| l.read(self.frame.wave, bits));
                Some(now == then && !now.has_uncaptured())
            };
            // The return address must agree too: a kernel's frame pointer is 0, like a fresh lane.
            let parts = self.entry_register(Register::PC).ok()?.flatten(64);
            let in_vector = |part: &eval::Part| {
                part.location.storage == lane.storage
                    && same(&part.location, part.bits as u32) == Some(true)
            };
            Some(same(&lane, 32)? && parts.iter().all(in_vector))
        };
        holds_old_contents() == Some(true)
    }

    /// Where `register`, which a rule names, is. A function keeps a saved value across a call in a
    /// register that calls may overwrite only if its compiler has seen that this one doesn't.
    fn holder(&self, register: Register) -> eval::Result<Location> {
        let is_overwritten_by_call =
            matches!(register.identity(), Some((RegisterKind::Sgpr, 30 | 31)));
        let is_trusted =
            |outer: &Registers| !outer.moved.contains_key(&register) && !is_overwritten_by_call;
        match self.frame.outer.as_ref().filter(|outer| is_trusted(outer)) {
            Some(_) => Location::register(register),
            None => self.frame.register(register),
        }
    }

    fn follow(&self, register: Register, rule: Rule) -> eval::Result<Location> {
        // A rule that doesn't use the CFA works without one.
        let with_cfa = || {
            let mut evaluator = Evaluator::new(self);
            evaluator.starting_with(self.cfa.clone().unwrap_or(Location::UNDEFINED));
            evaluator
        };
        let as_value = |location: Location| match location.address() {
            Some((_, address)) => Ok(Location::implicit(&address.to_le_bytes())),
            None => Evaluator::new(self)
                .starting_with(location)
                .location(Builder::default().op(Opcode::STACK_VALUE, []).expression()),
        };
        match rule {
            Rule::Undefined => Ok(Location::UNDEFINED),
            Rule::SameValue => self.frame.register(register),
            Rule::Register(other) => self.holder(other),
            Rule::Offset(offset) => self.cfa.clone()?.moved(8 * i128::from(offset)),
            Rule::ValueOffset(offset) => as_value(self.cfa.clone()?.moved(8 * i128::from(offset))?),
            // GCC computes the return address itself, and calls that its location.
            Rule::Expression(expression)
                if self.convention != Convention::Gcc || register != Register::PC =>
            {
                let location = with_cfa().location(expression)?;
                // Flat, so that composites don't nest deeper with each frame.
                match (&location.storage, register.size()) {
                    (Storage::Composite(_), Some(size)) => {
                        Location::of_parts(location.flatten(8 * u128::from(size)))
                    }
                    _ => Ok(location),
                }
            }
            Rule::Expression(expression) | Rule::ValueExpression(expression) => {
                as_value(with_cfa().location(expression)?)
            }
        }
    }

    /// The caller's stack pointer, for which no producer has a rule.
    fn stack_pointer(&self) -> Vec<(Register, eval::Result<Location>)> {
        let known = |value: Option<u64>| {
            Ok(value.map_or(Location::UNDEFINED, |value| {
                Location::implicit(&(value as u32).to_le_bytes())
            }))
        };
        let cfa = self.cfa.as_ref().ok().and_then(Location::address).map(|(_, address)| address);
        if self.convention == Convention::Gcc {
            return [(16, 0), (17, 32)]
                .map(|(index, shift)| (Register(32 + index), known(cfa.map(|cfa| cfa >> shift))))
                .into();
        }
        // A frame that saves s34 may be realigned, and then its CFA is past the caller's pointer.
        let shift = if self.frame.program.scratch == Some(Scratch::Flat) {
            self.scratch_shift()
        } else {
            0
        };
        let is_exact = Self::cfa_register(&self.row) == Some(Register::STACK_POINTER)
            || self.row.rule(BASE_POINTER).is_none();
        vec![(Register::STACK_POINTER, known(cfa.filter(|_| is_exact).map(|cfa| cfa >> shift)))]
    }

    /// `untouched` registers are as they were on entry, whatever the convention allows.
    pub fn finish(mut self, untouched: &[Register]) -> Unwound {
        self.doubts_idle_lanes = self.row.rule(self.exec).is_none();
        let Self { frame, row, convention, .. } = &self;
        let mut moved = frame.outer.as_ref().map(|outer| outer.moved.clone()).unwrap_or_default();
        moved.retain(|&register, _| convention.preserves(register));
        moved.extend(self.stack_pointer());
        let is_default =
            |register, rule| rule == Rule::Undefined && !convention.preserves(register);
        for &(register, _) in
            row.registers.iter().filter(|&&(register, rule)| !is_default(register, rule))
        {
            moved.insert(register, self.entry_register(register));
        }
        for &register in untouched.iter().filter(|&&register| !convention.preserves(register)) {
            moved.entry(register).or_insert_with(|| frame.register(register));
        }
        let active_lanes = self.entry_register(self.exec).unwrap_or(Location::UNDEFINED);
        let column = self.fde.cie.return_column;
        let return_rule = row.rule(column).map(|rule| {
            if rule == Rule::Undefined { ReturnRule::Outermost } else { ReturnRule::In(column) }
        });
        Unwound {
            caller: Registers { moved, convention: *convention, active_lanes },
            return_rule,
            cfa: self.cfa,
        }
    }
}

/// s34, which holds the stack pointer on entry in a realigned frame.
const BASE_POINTER: Register = Register(66);

/// `regx s30; piece 4; regx s31; piece 4`.
const RETURN_REGISTERS: crate::expr::Expression = crate::expr::Expression {
    bytes: &[0x90, 62, 0x93, 4, 0x90, 63, 0x93, 4],
    encoding: crate::expr::Encoding { address_size: 8, reference_size: 4, provisional: false },
};

impl Context for Unwinder<'_, '_> {
    fn wave(&self) -> &dyn WaveState {
        self.frame.wave
    }

    fn is_symbolic(&self) -> bool {
        self.frame.is_symbolic
    }

    fn load_bias(&self) -> u64 {
        self.frame.program.load_bias
    }

    fn register(&self, register: Register) -> eval::Result<Location> {
        let location = self.holder(register)?;
        if self.convention == Convention::Gcc && register.size() == Some(4) {
            return gcc_frame_register(location);
        }
        let is_unsaved_side = self.current.get().0 == Some(register)
            && register.kind().is_some_and(RegisterKind::is_vector);
        Ok(if is_unsaved_side && self.doubts_idle_lanes { Location::UNDEFINED } else { location })
    }

    fn entry_register(&self, register: Register) -> eval::Result<Location> {
        let Some(rule) = self.row.rule(register) else {
            return match &self.frame.outer {
                Some(outer) if register == self.exec => Ok(outer.active_lanes.clone()),
                _ => self.frame.register(register),
            };
        };
        let outer = self.current.get();
        if outer.1 == MAX_RULE_CHAIN {
            return Err(Error::ill_formed(
                "the rules for registers depend on one another in a cycle",
            ));
        }
        self.current.set((Some(register), outer.1 + 1));
        let location = self.follow(register, rule);
        self.current.set(outer);
        location
    }
}
