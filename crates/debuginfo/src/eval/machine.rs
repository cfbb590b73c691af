//! The loop that runs operations, and those operations that build no composite.

use super::value::not_integral;
use super::{
    BaseType, Context, Entry, Error, Location, Number, Pointee, Procedure, Reference, Result,
    Storage, Term, Value,
};
use crate::Register;
use crate::expr::{Expression, Opcode, Operation};
use crate::wave::AddressSpace;
use smallvec::SmallVec;

/// How many operations one evaluation may run. A part of a composite counts as one.
pub const MAX_STEPS: u32 = 200_000;

/// How deeply calls, entry values and implicit pointers may nest.
pub const MAX_CALL_DEPTH: u32 = 64;

/// Sees each operation that has run, how deep in calls it was, and the stack after it.
type Observer<'c> = &'c mut dyn FnMut(&Operation, u32, &[Entry]);

/// Evaluates one expression.
pub struct Evaluator<'c> {
    pub(super) context: &'c dyn Context,
    pub(super) stack: SmallVec<[Entry; 8]>,
    pub(super) floor: usize,
    steps: u32,
    depth: u32,
    /// Inside `DW_OP_entry_value`, where registers are as they were on entry to the function.
    on_entry: bool,
    observer: Option<Observer<'c>>,
}

impl<'c> Evaluator<'c> {
    /// An evaluator with an empty stack.
    #[inline]
    pub fn new(context: &'c dyn Context) -> Self {
        Self {
            context,
            stack: SmallVec::new(),
            floor: 0,
            steps: 0,
            depth: 0,
            on_entry: false,
            observer: None,
        }
    }

    /// Starts with `location` on the stack, as a register rule does with the CFA and a member's
    /// expression with its object.
    pub fn starting_with(&mut self, location: Location) -> &mut Self {
        self.push_location(location);
        self
    }

    /// Shows `observer` each operation, how deep in calls it is, and the stack after it.
    pub fn observed_by(&mut self, observer: Observer<'c>) -> &mut Self {
        self.observer = Some(observer);
        self
    }

    /// The result of `expression`, of whichever kind it is.
    pub fn entry(&mut self, expression: Expression) -> Result<Entry> {
        self.result(expression, Self::pop)
    }

    /// The result of `expression`, as a location.
    pub fn location(&mut self, expression: Expression) -> Result<Location> {
        self.result(expression, Self::pop_location)
    }

    /// The result of `expression`, as a value.
    pub fn value(&mut self, expression: Expression) -> Result<Value> {
        self.result(expression, Self::pop_value)
    }

    #[inline]
    fn result<T>(
        &mut self,
        expression: Expression,
        pop: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.run(expression)?;
        self.conclude();
        pop(self)
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_CALL_DEPTH {
            return Err(Error::limit("nested calls", MAX_CALL_DEPTH));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// The result of `expression` on a stack of its own.
    pub(super) fn separately<T>(
        &mut self,
        expression: Expression,
        pop: fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let floor = std::mem::replace(&mut self.floor, self.stack.len());
        let result = self.deeper(|this| this.result(expression, pop));
        self.stack.truncate(std::mem::replace(&mut self.floor, floor));
        result
    }

    #[inline]
    pub(super) fn spend(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS { Err(Error::limit("steps", MAX_STEPS)) } else { Ok(()) }
    }

    fn run(&mut self, expression: Expression) -> Result<()> {
        let mut offset = 0;
        let mut boundaries = None;
        while offset < expression.bytes.len() {
            let undecodable =
                |error: crate::Error| Error::ill_formed(error.problem().to_string()).at(offset);
            let operation = expression.operation_at(offset).map_err(undecodable)?;
            let branches = self.spend().and_then(|()| self.execute(&expression, &operation));
            offset = if branches.map_err(|error| error.at(offset))? {
                let target = operation.branch_target().filter(|&target| {
                    expression.is_near_boundary(operation.end, target)
                        || boundaries
                            .get_or_insert_with(|| expression.boundaries())
                            .binary_search(&target)
                            .is_ok()
                });
                target
                    .ok_or_else(|| Error::ill_formed("branch to no operation's start").at(offset))?
            } else {
                operation.end
            };
            if let Some(observer) = &mut self.observer {
                observer(&operation, self.depth, &self.stack[self.floor..]);
            }
        }
        Ok(())
    }

    /// Runs an operation on values or on the stack itself. Returns whether it branches.
    #[inline]
    fn execute(&mut self, expression: &Expression, operation: &Operation) -> Result<bool> {
        let (opcode, [first, _]) = (operation.opcode, operation.operands);
        match opcode {
            Opcode::LIT | Opcode(0x08..=0x11) => self.push_generic(first),
            Opcode::DUP => self.pick(0)?,
            Opcode::OVER => self.pick(1)?,
            Opcode::PICK => self.pick(first as usize)?,
            Opcode::DROP => {
                self.movable(1)?;
                self.stack.pop();
            }
            Opcode::SWAP => self.movable(2)?.swap(0, 1),
            Opcode::ROT => self.movable(3)?.rotate_right(1),
            Opcode::ABS | Opcode::NEG | Opcode::NOT => {
                self.replace_top(|number| number.unary(opcode), |value| value.unary(opcode))?;
            }
            Opcode::PLUS_UCONST => {
                let addend = |base: BaseType| {
                    base.is_integer()
                        .then(|| Number::new(base, first.into()))
                        .ok_or_else(not_integral)
                };
                self.replace_top(
                    |number| number.binary(Opcode::PLUS, &addend(number.base)?),
                    |value| value.binary(Opcode::PLUS, &addend(value.base())?.into(), false),
                )?;
            }
            Opcode::CONVERT | Opcode::GNU_CONVERT => {
                let base = context_type(self.context, first)?;
                self.replace_top(|number| number.convert(base), |value| value.convert(base))?;
            }
            Opcode::SKIP => return Ok(true),
            Opcode::BRA => return Ok(self.pop_value()?.number()?.bits() != 0),
            Opcode(0x1a..=0x2e) => self.binary(opcode)?,
            Opcode::NOP | Opcode::LLVM_NOP | Opcode::GNU_UNINIT => {}
            Opcode::PIECE => self.piece(8 * u128::from(first), 0)?,
            Opcode::BIT_PIECE => self.piece(first.into(), operation.operands[1])?,
            Opcode::PIECE_END => self.piece_end()?,
            Opcode::CALL2 | Opcode::CALL4 => self.call(Reference::InUnit(first))?,
            Opcode::CALL_REF => self.call(Reference::InSection(first))?,
            _ => match self.make_location(operation)? {
                Some(location) => self.push_location(location),
                None => {
                    let value = self.make_value(expression, operation)?;
                    self.push_value(value);
                }
            },
        }
        Ok(false)
    }

    #[inline]
    fn binary(&mut self, opcode: Opcode) -> Result<()> {
        if let [.., left, right] = self.entries()
            && let (Some(left), Some(right)) = (left.as_number(), right.as_number())
            && left.base == right.base
        {
            left.binary(opcode, right)?;
            self.stack.truncate(self.stack.len() - 1);
            return Ok(());
        }
        let (right, left) = (self.pop_value()?, self.pop_value()?);
        self.push_value(left.binary(opcode, &right, self.context.mixes_types())?);
        Ok(())
    }

    fn call(&mut self, entry: Reference) -> Result<()> {
        match self.context.procedure(entry)? {
            Procedure::Shared(expression) => self.deeper(|this| this.run(expression))?,
            Procedure::Separate(expression) => {
                let location = self.separately(expression, Self::pop_location)?;
                self.push_location(location);
            }
            Procedure::Located(location) => self.push_location(location),
            Procedure::Nothing => {}
        }
        Ok(())
    }

    /// The result of an operation that yields a location; `None` for any other operation.
    #[inline(never)]
    fn make_location(&mut self, operation: &Operation) -> Result<Option<Location>> {
        let (context, [first, second]) = (self.context, operation.operands);
        let loaded = |address: u64| {
            Location::memory(AddressSpace::Global, None, address.wrapping_add(context.load_bias()))
        };
        let pointer = |space| {
            Storage::ImplicitPointer(Pointee { entry: first, displacement: second as i64, space })
                .into()
        };
        Ok(Some(match operation.opcode {
            Opcode::REG | Opcode::REGX => self.register(operation.register())?,
            Opcode::BREG | Opcode::BREGX => {
                self.based_on_register(AddressSpace::Global, operation)?
            }
            Opcode::ASPACE_BREGX => {
                self.pop_space().and_then(|space| self.based_on_register(space, operation))?
            }
            Opcode::ADDR => loaded(first),
            Opcode::ADDRX | Opcode::GNU_ADDR_INDEX => loaded(context.indexed_address(first)?),
            Opcode::FBREG => context.frame_base()?.moved(8 * i128::from(first as i64))?,
            Opcode::CALL_FRAME_CFA => context.cfa()?,
            Opcode::CALL_FRAME_ENTRY_REG => context.entry_register(operation.register())?,
            Opcode::PUSH_OBJECT_ADDRESS => context.object()?,
            Opcode::UNDEFINED => Location::UNDEFINED,
            Opcode::FORM_ASPACE_ADDRESS => {
                let (space, address) = (self.pop_space()?, self.pop_integral()?);
                self.memory_at(space, address)?
            }
            Opcode::IMPLICIT_VALUE => {
                // Charged by size, so that a loop can't fill memory with copies.
                self.steps += (operation.block.len() / 64).min(MAX_STEPS as usize) as u32;
                Location::implicit(operation.block)
            }
            Opcode::STACK_VALUE => holding(self.pop_value()?),
            Opcode::IMPLICIT_POINTER | Opcode::GNU_IMPLICIT_POINTER => {
                pointer(AddressSpace::Global)
            }
            Opcode::ASPACE_IMPLICIT_POINTER => pointer(self.pop_space()?),
            Opcode::OFFSET => self.offset(8)?,
            Opcode::BIT_OFFSET => self.offset(1)?,
            Opcode::OFFSET_UCONST => self.pop_location()?.moved(8 * i128::from(first))?,
            Opcode::EXTEND => self.extend(first, second)?,
            Opcode::SELECT_BIT_PIECE => self.select(first, second)?,
            Opcode::OVERLAY => self.overlay(8)?,
            Opcode::BIT_OVERLAY => self.overlay(1)?,
            _ => return Ok(None),
        }))
    }

    /// The result of an operation that yields a value from the context, from a location or in a type.
    #[inline(never)]
    fn make_value(&mut self, expression: &Expression, operation: &Operation) -> Result<Value> {
        let (context, opcode, [first, second]) =
            (self.context, operation.opcode, operation.operands);
        let base = |offset| context_type(context, offset);
        let sized = |base: BaseType, size| match u64::from(base.size) == size {
            true => Ok(base),
            false => Err(Error::ill_formed("the size operand disagrees with the base type")),
        };
        match opcode {
            Opcode::DEREF | Opcode::XDEREF => self.dereference(opcode, BaseType::GENERIC, 8),
            Opcode::DEREF_SIZE | Opcode::XDEREF_SIZE => {
                self.dereference(opcode, BaseType::GENERIC, first as u8)
            }
            Opcode::DEREF_TYPE | Opcode::GNU_DEREF_TYPE | Opcode::XDEREF_TYPE => {
                self.dereference(opcode, sized(base(second)?, first)?, first as u8)
            }
            Opcode::REGVAL_TYPE | Opcode::GNU_REGVAL_TYPE => {
                let base = base(second)?;
                self.register(operation.register())?.read_value(context, base, base.size)
            }
            Opcode::CONST_TYPE | Opcode::GNU_CONST_TYPE => {
                Ok(Number::from_bytes(sized(base(first)?, second)?, operation.block).into())
            }
            Opcode::CONSTX | Opcode::GNU_CONST_INDEX => {
                Ok(Number::generic(context.indexed_address(first)?).into())
            }
            Opcode::REINTERPRET | Opcode::GNU_REINTERPRET => {
                self.pop_value()?.reinterpret(base(first)?)
            }
            Opcode::PUSH_LANE => self.coordinate("lane", context.lane().map(u64::from)),
            Opcode::PUSH_ITERATION => self.coordinate("iteration", context.iteration()),
            Opcode::ENTRY_VALUE | Opcode::GNU_ENTRY_VALUE => {
                self.entry_value(Expression { bytes: operation.block, ..*expression })
            }
            Opcode::FORM_TLS_ADDRESS | Opcode::GNU_PUSH_TLS_ADDRESS => {
                Err(Error::unavailable("AMDGPU has no thread-local storage"))
            }
            _ => Err(Error::unavailable(format!(
                "the value that {} stands for was optimised out",
                opcode.name()
            ))),
        }
    }

    fn coordinate(&self, name: &str, known: Option<u64>) -> Result<Value> {
        match known {
            Some(number) => Ok(Number::generic(number).into()),
            None if self.context.is_symbolic() => {
                Ok(Value::Unknown(BaseType::GENERIC, Term::atom(name, 8)?))
            }
            None => Err(Error::unavailable(format!("there is no current {name} in this context"))),
        }
    }

    #[inline]
    fn register(&self, register: Register) -> Result<Location> {
        if self.on_entry {
            self.context.entry_register(register)
        } else {
            self.context.register(register)
        }
    }

    fn based_on_register(
        &mut self,
        space: AddressSpace,
        operation: &Operation,
    ) -> Result<Location> {
        let held = self.register(operation.register())?.read_value(
            self.context,
            BaseType::GENERIC,
            space.address_size(),
        )?;
        let displacement = operation.operands[1];
        let address = match held {
            Value::Known(number) => {
                Number::generic((number.bits() as u64).wrapping_add(displacement)).into()
            }
            _ => held.binary(Opcode::PLUS, &Number::generic(displacement).into(), false)?,
        };
        self.memory_at(space, address)
    }

    fn offset(&mut self, unit: i128) -> Result<Location> {
        match (self.pop_integral()?, self.pop_location()?) {
            (Value::Unknown(_, bytes), location) if unit == 8 => location.displaced(bytes),
            (distance, location) => {
                location.moved(distance.number()?.integer().saturating_mul(unit))
            }
        }
    }

    fn dereference(&mut self, opcode: Opcode, base: BaseType, size: u8) -> Result<Value> {
        if size == 0 || size > base.size {
            return Err(Error::ill_formed(format!("a generic value can't have {size} bytes")));
        }
        let location =
            if matches!(opcode, Opcode::XDEREF | Opcode::XDEREF_SIZE | Opcode::XDEREF_TYPE) {
                let (address, space) = (self.pop_integral()?, self.pop_space()?);
                self.memory_at(space, address)?
            } else {
                self.pop_location()?
            };
        if self.on_entry && matches!(location.storage, Storage::Memory(..) | Storage::Displaced(_))
        {
            return Err(Error::unavailable(
                "memory may have changed since the function was entered",
            ));
        }
        location.read_value(self.context, base, size)
    }

    fn entry_value(&mut self, inner: Expression) -> Result<Value> {
        let only =
            inner.operation_at(0).ok().filter(|operation| operation.end == inner.bytes.len());
        if let Some(operation) =
            only.filter(|operation| matches!(operation.opcode, Opcode::REG | Opcode::REGX))
        {
            let location = self.context.entry_register(operation.register())?;
            return location.read_value(
                self.context,
                BaseType::GENERIC,
                (location.remaining() / 8).min(8) as u8,
            );
        }
        let outer = std::mem::replace(&mut self.on_entry, true);
        let value = self.separately(inner, Self::pop_value);
        self.on_entry = outer;
        value
    }
}

/// The base type at `offset`, where 0 is the generic one.
#[inline]
fn context_type(context: &dyn Context, offset: u64) -> Result<BaseType> {
    if offset == 0 { Ok(BaseType::GENERIC) } else { context.base_type(offset) }
}

/// A storage that holds `value`.
fn holding(value: Value) -> Location {
    match value {
        Value::Known(number) => {
            Location::implicit(&number.bits().to_le_bytes()[..number.base.bits() as usize / 8])
        }
        Value::Pointer(pointee) => Storage::ImplicitPointer(pointee).into(),
        Value::Unknown(base, term) => Storage::Computed(term, base.bits()).into(),
    }
}
