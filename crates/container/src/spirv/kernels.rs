//! The entry points of a SPIR-V module, and their parameters.

use std::collections::{HashMap, HashSet};

use super::{BadInstruction, Instruction, instructions, op};

/// An entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Its mangled name.
    pub name: String,
    /// The lanes of a sub-group, if it requires a number.
    pub subgroup_size: Option<u32>,
    /// Its parameters, if they were asked for.
    pub parameters: Vec<Parameter>,
}

/// A parameter of a kernel. Where it lies among the others is for the device's compiler to decide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name, if the module keeps names.
    pub name: Option<String>,
    /// Its type, such as `f32*`, `i32x4` or a structure's name. Kernels' integers have no sign.
    pub type_name: Option<String>,
    /// How it is passed, in the words of AMDGPU metadata: `by_value`, `global_buffer` and so on.
    pub kind: &'static str,
    /// For a pointer, the memory that it points into.
    pub address_space: Option<&'static str>,
    /// Its size in bytes, unless its type is opaque.
    pub size: Option<u32>,
}

/// By storage class: the address space, and the kind of a parameter that points into it.
const SPACES: [(u32, &str, &str); 7] = [
    (0, "constant", "global_buffer"),
    (4, "local", "dynamic_shared_pointer"),
    (5, "global", "global_buffer"),
    (7, "private", "by_value"),
    (8, "generic", "global_buffer"),
    (5936, "global", "global_buffer"),
    (5937, "global", "global_buffer"),
];

/// The types that are handles, by opcode.
const HANDLES: [(u16, &str); 5] =
    [(25, "image"), (26, "sampler"), (27, "image"), (37, "queue"), (38, "pipe")];

const PHYSICAL_32: u32 = 1;
const MODE_SUBGROUP_SIZE: u32 = 35;
const DECORATION_PACKED: u32 = 10;
const DECORATION_PARAMETER: u32 = 38;
const PARAMETER_BY_VALUE: u32 = 2;

/// Types nest no deeper than this in a name.
const NAME_DEPTH: usize = 8;

#[derive(Clone, Copy)]
struct Layout {
    size: u32,
    alignment: u32,
}

#[derive(Default)]
struct Module<'a> {
    pointer_size: u32,
    names: HashMap<u32, Instruction<'a>>,
    constants: HashMap<u32, u32>,
    types: HashMap<u32, Instruction<'a>>,
    layouts: HashMap<u32, Layout>,
    packed: HashSet<u32>,
    by_value: HashSet<u32>,
}

/// The kernels of `module`. Reading their parameters takes a walk over all of it.
pub fn kernels(module: &[u8], with_parameters: bool) -> Result<Vec<Kernel>, BadInstruction> {
    let mut known = Module { pointer_size: 8, ..Module::default() };
    let mut entries = Vec::new();
    let mut subgroup_sizes = HashMap::new();
    let mut parameters: HashMap<u32, Vec<Parameter>> = HashMap::new();
    let mut function = 0;
    for instruction in instructions(module) {
        let instruction = instruction?;
        match instruction.opcode {
            op::ENTRY_POINT => {
                entries.push((instruction.word(1)?, instruction.text(2)?));
                parameters.insert(instruction.word(1)?, Vec::new());
            }
            op::EXECUTION_MODE if instruction.word(1)? == MODE_SUBGROUP_SIZE => {
                subgroup_sizes.insert(instruction.word(0)?, instruction.word(2)?);
            }
            _ if !with_parameters => {}
            op::FUNCTION => function = instruction.word(1)?,
            op::FUNCTION_PARAMETER => {
                if let Some(list) = parameters.get_mut(&function) {
                    list.push(known.parameter(instruction.word(1)?, instruction.word(0)?));
                }
            }
            _ if function == 0 => known.note(instruction)?,
            _ => {}
        }
    }
    let kernel = |(function, name)| Kernel {
        name: String::from_utf8_lossy(name).into(),
        subgroup_size: subgroup_sizes.get(&function).copied(),
        parameters: parameters.get(&function).cloned().unwrap_or_default(),
    };
    Ok(entries.into_iter().map(kernel).collect())
}

impl<'a> Module<'a> {
    fn note(&mut self, instruction: Instruction<'a>) -> Result<(), BadInstruction> {
        let word = |index| instruction.word(index);
        match instruction.opcode {
            op::MEMORY_MODEL if word(0)? == PHYSICAL_32 => self.pointer_size = 4,
            op::NAME => _ = self.names.insert(word(0)?, instruction),
            op::CONSTANT => _ = self.constants.insert(word(1)?, word(2)?),
            op::DECORATE => match (word(1)?, instruction.get(2)) {
                (DECORATION_PACKED, _) => _ = self.packed.insert(word(0)?),
                (DECORATION_PARAMETER, Some(PARAMETER_BY_VALUE)) => {
                    self.by_value.insert(word(0)?);
                }
                _ => {}
            },
            op::TYPE_VOID..=op::TYPE_FORWARD_POINTER | op::TYPE_UNTYPED_POINTER => {
                let id = word(0)?;
                self.layouts.extend(self.layout(instruction).map(|layout| (id, layout)));
                self.types.insert(id, instruction);
            }
            _ => {}
        }
        Ok(())
    }

    /// As OpenCL C lays a type out. Its parts are declared before it, so nothing recurses.
    fn layout(&self, declaration: Instruction<'_>) -> Option<Layout> {
        let part = |index| self.layouts.get(&declaration.get(index)?).copied();
        let natural = |size: u32| Some(Layout { size, alignment: size.max(1) });
        match declaration.opcode {
            op::TYPE_BOOL => natural(1),
            op::TYPE_INT | op::TYPE_FLOAT => natural(declaration.get(1)?.div_ceil(8)),
            op::TYPE_POINTER | op::TYPE_FORWARD_POINTER | op::TYPE_UNTYPED_POINTER => {
                natural(self.pointer_size)
            }
            op::TYPE_VECTOR => natural(
                part(1)?.size.checked_mul(declaration.get(2)?.checked_next_power_of_two()?)?,
            ),
            op::TYPE_ARRAY => {
                let (element, count) = (part(1)?, *self.constants.get(&declaration.get(2)?)?);
                Some(Layout { size: element.size.checked_mul(count)?, ..element })
            }
            op::TYPE_STRUCT => {
                let is_packed = self.packed.contains(&declaration.get(0)?);
                let (mut end, mut alignment) = (0_u32, 1);
                for index in 1..declaration.operands.len() {
                    let member = part(index)?;
                    let step = if is_packed { 1 } else { member.alignment };
                    end = end.checked_next_multiple_of(step)?.checked_add(member.size)?;
                    alignment = alignment.max(step);
                }
                Some(Layout { size: end.checked_next_multiple_of(alignment)?, alignment })
            }
            _ => None,
        }
    }

    fn name(&self, id: u32) -> Option<String> {
        let name = self.names.get(&id)?.text(1).ok().filter(|name| !name.is_empty())?;
        Some(String::from_utf8_lossy(name).into())
    }

    fn type_name(&self, id: u32, depth: usize) -> Option<String> {
        let declaration = self.types.get(&id).filter(|_| depth < NAME_DEPTH)?;
        let part = |index| self.type_name(declaration.get(index)?, depth + 1);
        Some(match declaration.opcode {
            op::TYPE_VOID => "void".to_owned(),
            op::TYPE_BOOL => "bool".to_owned(),
            op::TYPE_INT => format!("i{}", declaration.get(1)?),
            op::TYPE_FLOAT => format!("f{}", declaration.get(1)?),
            op::TYPE_VECTOR => format!("{}x{}", part(1)?, declaration.get(2)?),
            op::TYPE_ARRAY => {
                format!("{}[{}]", part(1)?, self.constants.get(&declaration.get(2)?)?)
            }
            op::TYPE_POINTER => part(2)? + "*",
            op::TYPE_UNTYPED_POINTER => "void*".to_owned(),
            op::TYPE_STRUCT => self.name(id).unwrap_or_else(|| "struct".to_owned()),
            _ => self.name(id)?,
        })
    }

    fn parameter(&self, id: u32, mut type_id: u32) -> Parameter {
        let (mut kind, mut address_space) = ("by_value", None);
        if let Some(declaration) = self.types.get(&type_id) {
            let is_pointer =
                matches!(declaration.opcode, op::TYPE_POINTER | op::TYPE_UNTYPED_POINTER);
            let space = SPACES.iter().find(|row| Some(row.0) == declaration.get(1));
            if is_pointer && self.by_value.contains(&id) {
                // A structure that is passed by value appears as a pointer to a copy.
                type_id = declaration.get(2).unwrap_or(0);
            } else if let (true, Some(row)) = (is_pointer, space) {
                (address_space, kind) = (Some(row.1), row.2);
            } else if let Some(row) = HANDLES.iter().find(|row| row.0 == declaration.opcode) {
                kind = row.1;
            }
        }
        Parameter {
            name: self.name(id),
            type_name: self.type_name(type_id, 0),
            kind,
            address_space,
            size: self.layouts.get(&type_id).map(|layout| layout.size),
        }
    }
}
