//! The source types that debug information describes.

use gimli::DwAte;

use super::Module;
use crate::Error;

/// A type that [`Module::add_type`] has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeId(pub(super) usize);

/// A field of a structure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Its type.
    pub type_id: TypeId,
    /// Its offset in bytes.
    pub offset: u32,
}

/// A source type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// A number.
    Base {
        /// Such as `float`.
        name: String,
        /// Such as `DW_ATE_float`.
        encoding: DwAte,
        /// Its size in bytes.
        size: u32,
    },
    /// An address.
    Pointer {
        /// What it points to; `None` for `void`.
        pointee: Option<TypeId>,
        /// The DWARF address space: 0 is global, 1 generic, 3 LDS and 5 a lane's scratch.
        address_space: u32,
    },
    /// So many elements, in memory.
    Array(TypeId, u32),
    /// So many elements that are computed with together, such as `float4`.
    Vector(TypeId, u32),
    /// Named fields.
    Structure {
        /// Its name.
        name: String,
        /// Its size in bytes.
        size: u32,
        /// Its fields.
        members: Vec<Member>,
    },
}

impl Type {
    /// A number of `size` bytes.
    pub fn base(name: &str, encoding: DwAte, size: u32) -> Self {
        Type::Base { name: name.into(), encoding, size }
    }
}

/// Global and generic addresses have 64 bits, and the others 32.
pub(super) fn pointer_size(address_space: u32) -> u32 {
    if address_space <= 1 { 8 } else { 4 }
}

impl Module {
    /// Adds a type, whose parts must have been added before.
    pub fn add_type(&mut self, new: Type) -> Result<TypeId, Error> {
        let parts: Vec<TypeId> = match &new {
            Type::Base { .. } => Vec::new(),
            Type::Pointer { pointee, .. } => pointee.iter().copied().collect(),
            Type::Array(element, _) | Type::Vector(element, _) => vec![*element],
            Type::Structure { members, .. } => {
                members.iter().map(|member| member.type_id).collect()
            }
        };
        parts.into_iter().try_for_each(|part| self.size_of(part).map(drop))?;
        self.types.push(new);
        Ok(TypeId(self.types.len() - 1))
    }

    /// The size of a type in bytes.
    pub(super) fn size_of(&self, mut id: TypeId) -> Result<u64, Error> {
        let mut copies = 1u64;
        loop {
            let size = match *self
                .types
                .get(id.0)
                .ok_or(Error::Invalid("the type is not one of this module's"))?
            {
                Type::Base { size, .. } | Type::Structure { size, .. } => size,
                Type::Pointer { address_space, .. } => pointer_size(address_space),
                Type::Array(element, count) | Type::Vector(element, count) => {
                    (id, copies) = (element, copies.saturating_mul(count.into()));
                    continue;
                }
            };
            return Ok(copies.saturating_mul(size.into()));
        }
    }
}
