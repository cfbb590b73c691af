//! The calls and variables of a frame, and where each variable is.

use super::producer::{ClangLocation, Producer, Scratch, gcc_register, is_lost_constant};
use super::{Frame, types};
use crate::Register;
use crate::constants::DW_AT_LLVM_LANE_PC;
use crate::eval::{
    BaseType, Context, Error, Evaluator, Location, Procedure, Reference, Result, Storage,
};
use crate::expr::{Builder, Expression, Opcode};
use crate::info::{Die, Unit, Value};
use crate::lists::Coverage;
use crate::wave::{AddressSpace, WaveState};
use gimli::DwAt;
use rustc_hash::FxHashSet;

/// A function's activation in the source: the frame's own function, or a call inlined into it.
#[derive(Debug, Clone)]
pub struct Call<'a> {
    /// The function or the inlined call.
    pub entry: Die<'a>,
    /// The path of the source file that it has got to.
    pub file: Option<&'a [u8]>,
    /// The line that it has got to.
    pub line: Option<u64>,
    /// Its parameters and the variables in scope, those of outer blocks first.
    pub variables: Vec<Die<'a>>,
}

impl Call<'_> {
    /// Whether it was inlined into the next call.
    pub fn is_inlined(&self) -> bool {
        self.entry.tag() == gimli::DW_TAG_inlined_subroutine
    }
}

fn variables_in(scope: Die<'_>) -> impl Iterator<Item = Die<'_>> {
    let is_variable = |entry: &Die| {
        matches!(
            entry.tag(),
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter | gimli::DW_TAG_constant
        )
    };
    let is_pack = |entry: &Die| entry.tag() == gimli::DW_TAG_GNU_formal_parameter_pack;
    let unpacked = move |child| {
        std::iter::once(child)
            .chain(Some(child).filter(is_pack).into_iter().flat_map(Die::children))
    };
    scope
        .children()
        .flat_map(unpacked)
        .filter(move |entry| is_variable(entry) && !entry.has(gimli::DW_AT_declaration))
}

/// The variables of `scope`, and those of its abstract origin that this instance lost.
fn all_variables(scope: Die) -> Vec<Die> {
    let mut variables: Vec<Die> = variables_in(scope).collect();
    let present: FxHashSet<u64> =
        variables.iter().filter_map(|variable| variable.origin()).map(Die::offset).collect();
    let declared = scope.reference(gimli::DW_AT_abstract_origin).into_iter().flat_map(variables_in);
    variables.extend(declared.filter(|variable| !present.contains(&variable.offset())));
    variables
}

impl<'a> Frame<'a> {
    /// The unit whose code the frame is in. With split DWARF that is a skeleton, unless the
    /// program was made from the split file.
    pub fn unit(&self) -> Option<Unit<'a>> {
        self.program.dwarf.unit_at(self.lookup_address())
    }

    /// The calls that the frame stands for, innermost first. Empty without debug information.
    pub fn calls(&self) -> Vec<Call<'a>> {
        self.unit().map_or_else(Vec::new, |unit| self.calls_in(unit))
    }

    /// The same from `unit`, which may be the split unit of [`Self::unit`]. A lane that has
    /// diverged is shown where it waits, if `DW_AT_LLVM_lane_pc` tells that.
    pub fn calls_in<'u>(&self, unit: Unit<'u>) -> Vec<Call<'u>> {
        let waiting =
            self.lane.and_then(|lane| self.lane_pc(unit, lane).ok()?).filter(|&pc| pc != self.pc);
        let address =
            waiting.map_or(self.lookup_address(), |pc| pc.wrapping_sub(self.program.load_bias));
        let mut calls: Vec<Call> = Vec::new();
        for scope in unit.scopes_at(address) {
            if matches!(scope.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) {
                if let Some(caller) = calls.last_mut() {
                    caller.file = scope
                        .unsigned(gimli::DW_AT_call_file)
                        .and_then(|index| unit.file_path(index));
                    caller.line = scope.unsigned(gimli::DW_AT_call_line);
                }
                calls.push(Call { entry: scope, file: None, line: None, variables: Vec::new() });
            }
            calls
                .last_mut()
                .into_iter()
                .for_each(|call| call.variables.extend(all_variables(scope)));
        }
        let row = unit.line_program().and_then(|program| program.ok()?.row_at(address));
        if let Some((innermost, row)) = calls.last_mut().zip(row) {
            (innermost.file, innermost.line) =
                (unit.file_path(row.file), Some(row.line.into()).filter(|&line| line != 0));
        }
        calls.reverse();
        calls
    }

    /// The variables of `unit` that are outside any function.
    pub fn globals(unit: Unit) -> Vec<Die> {
        let is_scope =
            |entry: &Die| entry.parent().is_none() || entry.tag() == gimli::DW_TAG_namespace;
        unit.entries()
            .filter(is_scope)
            .flat_map(variables_in)
            .filter(|variable| variable.name().is_some())
            .collect()
    }

    /// Where `lane` is in the source, by `DW_AT_LLVM_lane_pc`. `None` if it never entered the
    /// function; an error if the function doesn't have the attribute.
    pub fn lane_pc(&self, unit: Unit, lane: u32) -> Result<Option<u64>> {
        let scopes = unit.scopes_at(self.lookup_address());
        let scope = scopes.into_iter().rfind(|scope| scope.has(DW_AT_LLVM_LANE_PC));
        let scope = scope
            .ok_or_else(|| Error::unavailable("the function doesn't tell where its lanes are"))?;
        let context = InUnit::new(self, scope);
        let Some(expression) = context.expression_of(scope, DW_AT_LLVM_LANE_PC)? else {
            return Ok(None);
        };
        let found = Evaluator::new(&context)
            .location(expression)?
            .moved(64 * i128::from(lane))?
            .read(self.wave, 64);
        match found.bytes.first_chunk() {
            _ if found.has_undefined() => Ok(None),
            Some(&bytes) if !found.has_uncaptured() => Ok(Some(u64::from_le_bytes(bytes))),
            _ => Err(Error::unavailable("the lane's program counter was not captured")),
        }
    }

    /// Where `variable` is. If it was optimised out, that is the undefined location.
    pub fn locate(&self, variable: Die) -> Result<Location> {
        let context = InUnit::new(self, variable);
        let holder = variable.holder_of(gimli::DW_AT_location).unwrap_or(variable);
        match context.expression_of(holder, gimli::DW_AT_location)? {
            Some(_) if self.has_stale_location(holder) == Some(true) => Ok(Location::UNDEFINED),
            Some(expression) => self.locate_by(variable, expression),
            None => Ok(constant(variable).unwrap_or(Location::UNDEFINED)),
        }
    }

    /// Where `expression`, one of the locations of `variable`, says that it is.
    pub fn locate_by(&self, variable: Die, expression: Expression) -> Result<Location> {
        let context = InUnit::new(self, variable);
        let rewritten = context.clang_rules(variable)?.and_then(|rules| rules.rewrite(expression));
        let bytes = rewritten.as_ref().map_or(expression.bytes, |rewritten| &rewritten.0);
        let location = Evaluator::new(&context).location(Expression { bytes, ..expression })?;
        if is_lost_constant(expression, &location) {
            self.by_symbol(variable)
        } else {
            Ok(location)
        }
    }

    fn by_symbol(&self, variable: Die) -> Result<Location> {
        let name = variable.linkage_name().or_else(|| variable.name());
        let symbols = self.program.dwarf.sections().object().symbols().unwrap_or_default();
        let symbol =
            symbols.iter().find(|symbol| Some(symbol.name) == name && symbol.section.is_some());
        let symbol =
            symbol.ok_or_else(|| Error::unavailable("it has neither an address nor a symbol"))?;
        Ok(Location::memory(
            AddressSpace::Global,
            None,
            symbol.value.wrapping_add(self.program.load_bias),
        ))
    }

    /// Where the member or base class `member` of the object at `object` is.
    pub(super) fn locate_member(&self, member: Die, object: &Location) -> Result<Location> {
        let context = InUnit { object: Some(object), ..InUnit::new(self, member) };
        let mut location = match context.expression_of(member, gimli::DW_AT_data_member_location)? {
            // DWARF 2 adds a constant in this way, which the extensions allow only for global memory.
            Some(expression) => match expression.operation_at(0) {
                Ok(only)
                    if only.opcode == Opcode::PLUS_UCONST && only.end == expression.bytes.len() =>
                {
                    object.clone().moved(8 * i128::from(only.operands[0]))?
                }
                _ => Evaluator::new(&context).starting_with(object.clone()).location(expression)?,
            },
            None => object.clone().moved(
                8 * i128::from(member.unsigned(gimli::DW_AT_data_member_location).unwrap_or(0)),
            )?,
        };
        if let Some(bits) = types::bit_field_offset(member) {
            location = location.moved(bits)?;
        }
        Ok(location)
    }
}

/// The location of a variable that has `DW_AT_const_value`.
fn constant(variable: Die) -> Option<Location> {
    let holder = variable.holder_of(gimli::DW_AT_const_value)?;
    let attribute = holder.attribute(gimli::DW_AT_const_value)?;
    let number = match attribute.value {
        Value::Block(bytes) => return Some(Location::implicit(bytes)),
        Value::Signed(number) => i128::from(number),
        Value::Constant(number) => number.into(),
        value => {
            return Some(Location::implicit(&[holder.unit().string(value)?.ok()?, &[0]].concat()));
        }
    };
    let size =
        types::size_in_bits(variable.type_entry()).map_or(8, |bits| bits.div_ceil(8).min(16));
    Some(Location::implicit(&number.to_le_bytes()[..size as usize]))
}

/// The context of the expressions of one entry.
#[derive(Clone, Copy)]
struct InUnit<'c> {
    frame: &'c Frame<'c>,
    unit: Unit<'c>,
    producer: Producer,
    /// What gives the frame base. `None` while that is being evaluated.
    function: Option<Die<'c>>,
    object: Option<&'c Location>,
}

impl<'c> InUnit<'c> {
    fn new(frame: &'c Frame<'c>, entry: Die<'c>) -> Self {
        let function = std::iter::once(entry)
            .chain(entry.ancestors())
            .find(|scope| scope.tag() == gimli::DW_TAG_subprogram);
        Self {
            frame,
            unit: entry.unit(),
            producer: Producer::of(entry.unit()),
            function,
            object: None,
        }
    }

    /// The expression that the attribute `name` has at the frame's address.
    fn expression_of(&self, entry: Die<'c>, name: DwAt) -> Result<Option<Expression<'c>>> {
        let (unit, Some(attribute)) = (entry.unit(), entry.attribute(name)) else {
            return Ok(None);
        };
        let mut found = attribute.expression();
        for item in unit.location_list(&attribute).transpose()?.into_iter().flatten() {
            match item? {
                (item, Coverage::Range(range)) if range.contains(self.frame.lookup_address()) => {
                    found = item.expression;
                    break;
                }
                (item, Coverage::Elsewhere) => found = item.expression,
                _ => {}
            }
        }
        Ok(found.map(|bytes| unit.expression(bytes)))
    }

    fn frame_base_expression(&self) -> Result<Option<Expression<'c>>> {
        self.function
            .map_or(Ok(None), |function| self.expression_of(function, gimli::DW_AT_frame_base))
    }

    /// How to read the locations of `variable` if they are upstream clang's.
    fn clang_rules(&self, variable: Die) -> Result<Option<ClangLocation>> {
        let base = self
            .frame_base_expression()?
            .filter(|base| !base.bytes.is_empty())
            .map(|base| base.operation_at(0))
            .transpose()?;
        if self.producer == Producer::Gcc
            || base.is_some_and(|base| !matches!(base.opcode, Opcode::REG | Opcode::REGX))
        {
            return Ok(None);
        }
        let scratch_shift = match self
            .frame
            .program
            .scratch
            .ok_or_else(|| Error::unavailable("the processor is unknown"))?
        {
            Scratch::Buffer => self.frame.wave.wave_size().trailing_zeros(),
            Scratch::Flat => 0,
        };
        Ok(Some(ClangLocation {
            producer: self.producer,
            frame_register: base.map(|base| base.register()),
            scratch_shift,
            size: types::size_in_bits(variable.type_entry()).unwrap_or(0).div_ceil(8),
            is_aggregate: types::is_aggregate(variable.type_entry()),
        }))
    }

    fn as_meant(
        &self,
        register: Register,
        find: impl Fn(Register) -> Result<Location>,
    ) -> Result<Location> {
        if self.producer == Producer::Gcc {
            gcc_register(self, register, find)
        } else {
            find(register)
        }
    }
}

impl Context for InUnit<'_> {
    fn wave(&self) -> &dyn WaveState {
        self.frame.wave
    }

    fn lane(&self) -> Option<u32> {
        self.frame.lane
    }

    fn register(&self, register: Register) -> Result<Location> {
        self.as_meant(register, |register| self.frame.register(register))
    }

    fn entry_register(&self, register: Register) -> Result<Location> {
        self.as_meant(register, |register| self.frame.entry_register(register))
    }

    fn cfa(&self) -> Result<Location> {
        self.frame.cfa()
    }

    fn frame_base(&self) -> Result<Location> {
        let expression = self
            .frame_base_expression()?
            .ok_or_else(|| Error::ill_formed("there is no frame base to count from"))?;
        let inner = Self { function: None, ..*self };
        let base = Evaluator::new(&inner).location(expression)?;
        if !matches!(base.storage, Storage::Register(_) | Storage::Composite(_)) {
            return Ok(base);
        }
        // A register stands for the address that it holds.
        Evaluator::new(&inner)
            .starting_with(base)
            .location(Builder::default().op(Opcode::DEREF, []).expression())
    }

    fn object(&self) -> Result<Location> {
        self.object.cloned().ok_or_else(|| Error::unavailable("there is no current object"))
    }

    fn load_bias(&self) -> u64 {
        self.frame.program.load_bias
    }

    fn indexed_address(&self, index: u64) -> Result<u64> {
        let address = self.unit.indexed_address(index);
        address
            .map(|address| address.value)
            .ok_or_else(|| Error::ill_formed(format!("the address table has no entry {index}")))
    }

    fn base_type(&self, offset: u64) -> Result<BaseType> {
        let base = self.unit.entry_at(offset).and_then(types::base_type);
        let base = base.ok_or_else(|| {
            Error::ill_formed(format!("the entry at {offset:#x} is no base type of up to 16 bytes"))
        })?;
        Ok(BaseType { offset: offset as u32, ..base })
    }

    fn procedure(&self, entry: Reference) -> Result<Procedure<'_>> {
        let entry = self.unit.follow(match entry {
            Reference::InUnit(offset) => Value::UnitReference(offset),
            Reference::InSection(offset) => Value::SectionReference(offset),
        });
        let entry = entry.ok_or_else(|| Error::ill_formed("the operation refers to no entry"))?;
        let is_list = entry
            .attribute(gimli::DW_AT_location)
            .is_some_and(|location| location.expression().is_none());
        Ok(match self.expression_of(entry, gimli::DW_AT_location)? {
            Some(_) if entry.unit().header() != self.unit.header() => {
                return Err(Error::unavailable("expressions of other units aren't followed"));
            }
            Some(expression) if is_list => Procedure::Separate(expression),
            Some(expression) => Procedure::Shared(expression),
            None if is_list => Procedure::Located(Location::UNDEFINED),
            None => constant(entry).map_or(Procedure::Nothing, Procedure::Located),
        })
    }

    fn mixes_types(&self) -> bool {
        self.producer != Producer::Gcc
    }

    fn is_symbolic(&self) -> bool {
        self.frame.is_symbolic
    }
}
