//! Variables, whose parts lie in different places at different times.

use std::fmt;

use gcnkit_debuginfo::expr::Opcode;
use gcnkit_debuginfo::{Register, RegisterKind};

use super::{Declaration, Module};
use crate::dwarf::Operations;
use crate::object::push_leb;
use crate::{Error, Symbol};

/// A variable of a function.
#[derive(Clone, Debug)]
pub enum Variable {
    /// A parameter. They are listed in the order in which they are added.
    Parameter(Declaration),
    /// Any other.
    Local(Declaration),
}

/// A variable that [`Module::add_variable`] has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableId {
    function: Symbol,
    index: usize,
}

/// Some of a variable's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// The first bit.
    pub offset: u32,
    /// How many.
    pub size: u32,
}

impl Fragment {
    fn end(self) -> u64 {
        u64::from(self.offset) + u64::from(self.size)
    }
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In a register; for a VGPR, in the current lane.
    Register(Register),
    /// In memory, this many bytes past the address in a register.
    Memory(Register, i64),
    /// Nowhere: it is this number.
    Constant(i64),
    /// It is lost.
    Undefined,
}

/// Where a variable, or a fragment of it, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// The place.
    pub storage: Storage,
    /// The address space to tag it with, as clang does: `DW_OP_constu N, DW_OP_swap, DW_OP_xderef`.
    pub address_space: Option<u32>,
    /// The part of the variable that is there, unless all of it is.
    pub fragment: Option<Fragment>,
}

impl From<Storage> for Value {
    fn from(storage: Storage) -> Self {
        Self { storage, address_space: None, fragment: None }
    }
}

impl Value {
    /// Limits it to `size` bits of the variable, from bit `offset` on.
    pub fn fragment(self, offset: u32, size: u32) -> Self {
        Self { fragment: Some(Fragment { offset, size }), ..self }
    }

    fn overlaps(self, other: Self) -> bool {
        let both = self.fragment.zip(other.fragment);
        both.is_none_or(|(one, other)| {
            u64::from(one.offset) < other.end() && u64::from(other.offset) < one.end()
        })
    }

    fn encode(self, out: &mut Operations) {
        let (opcode, operand) = match self.storage {
            Storage::Undefined => return,
            Storage::Register(register) if self.address_space.is_none() => {
                out.register(register.0.into());
                return;
            }
            Storage::Register(register) => (out.push(Opcode::BREGX, &[register.0.into()]), 0),
            Storage::Memory(register, offset) => {
                (out.push(Opcode::BREGX, &[register.0.into()]), offset)
            }
            Storage::Constant(number) => (out.push(Opcode::CONSTS, &[]), number),
        };
        push_leb(&mut opcode.0, operand, true);
        if let Some(space) = self.address_space {
            match space {
                0..32 => out.push(Opcode(Opcode::LIT.0 + space as u16), &[]),
                _ => out.push(Opcode::CONSTU, &[space.into()]),
            };
            out.push(Opcode::SWAP, &[]).push(Opcode::XDEREF, &[]);
        }
        if let Storage::Constant(_) = self.storage {
            out.push(Opcode::STACK_VALUE, &[]);
        }
    }
}

/// A register as LLVM's machine code names it, such as `$vgpr3`.
fn machine_name(register: Register) -> String {
    let name = register.to_string();
    match register.kind() {
        Some(RegisterKind::Sgpr | RegisterKind::Vgpr | RegisterKind::Agpr) => {
            format!("${}gpr{}", &name[..1], &name[1..])
        }
        _ => format!("${name}"),
    }
}

/// As `llc` shows it after `<-`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tag = self
            .address_space
            .map(|space| format!("DW_OP_constu {space}, DW_OP_swap, DW_OP_xderef"));
        let fragment =
            self.fragment.map(|part| format!("DW_OP_LLVM_fragment {} {}", part.offset, part.size));
        let operations: Vec<String> = tag.into_iter().chain(fragment).collect();
        if !operations.is_empty() {
            write!(f, "[{}] ", operations.join(", "))?;
        }
        match self.storage {
            Storage::Register(register) => f.write_str(&machine_name(register)),
            Storage::Memory(register, offset) => write!(f, "[{}+{offset}]", machine_name(register)),
            Storage::Constant(number) => write!(f, "{number}"),
            Storage::Undefined => f.write_str("undef"),
        }
    }
}

/// A variable with its history.
pub(super) struct Described {
    pub variable: Variable,
    /// Its parts that are somewhere now, in the order of their bits.
    parts: Vec<Value>,
    /// Each label at which its location changes, with the new one. An empty one is nowhere.
    pub locations: Vec<(Symbol, Vec<u8>)>,
}

impl Described {
    pub fn declaration(&self) -> &Declaration {
        let (Variable::Parameter(declaration) | Variable::Local(declaration)) = &self.variable;
        declaration
    }

    fn update(&mut self, label: Symbol, value: Value) {
        self.parts.retain(|part| !part.overlaps(value));
        self.parts.extend(Some(value).filter(|value| value.storage != Storage::Undefined));
        self.parts.sort_by_key(|part| part.fragment.map(|fragment| fragment.offset));
        let (mut location, mut described) = (Operations::default(), 0);
        for part in &self.parts {
            if let Some(hole) = part
                .fragment
                .map(|part| u64::from(part.offset) - described)
                .filter(|&hole| hole > 0)
            {
                location.piece(hole as i64);
            }
            part.encode(&mut location);
            if let Some(fragment) = part.fragment {
                location.piece(fragment.size.into());
                described = fragment.end();
            }
        }
        self.locations.pop_if(|last| last.0 == label);
        if self.locations.last().map_or(&[][..], |last| &last.1) != location.0 {
            self.locations.push((label, location.0));
        }
    }
}

impl Module {
    /// Adds a variable to the current function, which must have a subprogram.
    pub fn add_variable(&mut self, variable: Variable) -> Result<VariableId, Error> {
        let described = Described { variable, parts: Vec::new(), locations: Vec::new() };
        self.check(Some(described.declaration()))?;
        let body = self.open.as_mut().filter(|body| body.function.subprogram.is_some());
        let body = body.ok_or(Error::Invalid("a variable needs a function with a subprogram"))?;
        body.variables.push(described);
        Ok(VariableId { function: body.symbol, index: body.variables.len() - 1 })
    }

    /// Says where a variable, or a fragment of it, is from the next instruction on. That holds until
    /// the function ends or another call covers some of the same bits.
    pub fn debug_value(&mut self, id: VariableId, value: impl Into<Value>) -> Result<(), Error> {
        let (value, foreign) =
            (value.into(), || Error::Invalid("the variable is not one of the current function's"));
        let body =
            self.open.as_ref().filter(|body| body.symbol == id.function).ok_or_else(foreign)?;
        let declaration = body.variables.get(id.index).ok_or_else(foreign)?.declaration();
        let bits =
            declaration.type_id.map_or(Ok(u64::MAX), |id| self.size_of(id))?.saturating_mul(8);
        if value.fragment.is_some_and(|fragment| fragment.size == 0 || fragment.end() > bits) {
            return Err(Error::Invalid("the fragment is empty or reaches past its variable"));
        }
        let function = body.function.subprogram.as_ref().map_or("", |subprogram| &subprogram.name);
        let comment = self
            .emitter
            .is_text()
            .then(|| format!("DEBUG_VALUE: {function}:{} <- {value}", declaration.name));
        let body = self.open.as_mut().ok_or_else(foreign)?;
        if body.last_label.1 != self.emitter.progress {
            body.last_label = (self.emitter.here(), self.emitter.progress);
        }
        body.variables[id.index].update(body.last_label.0, value);
        comment.inspect(|comment| self.emitter.comment(comment));
        Ok(())
    }
}
