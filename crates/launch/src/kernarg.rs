//! Gives arguments their buffers, checks them against the metadata, and lays them out.

use gcnkit_container::Input;
use gcnkit_object::Argument as Parameter;
use gcnkit_sim::{Access, Dispatch, LOCAL_APERTURE, PRIVATE_APERTURE};

use crate::process::Process;
use crate::{Argument, Array, Buffer, Contents, Error};

const LOCAL_ALIGNMENT: u32 = 16;
/// Far above what any runtime takes.
const LARGEST_SEGMENT: usize = 1 << 20;

/// The hidden arguments that point to a service of the host, with what needs it.
const HOST_SERVICES: [(&str, &str); 6] = [
    ("printf_buffer", "printf"),
    ("hostcall_buffer", "printf, malloc and the message of a failed assert"),
    ("heap_v1", "malloc"),
    ("multigrid_sync_arg", "a cooperative launch"),
    ("default_queue", "a launch from the device"),
    ("completion_action", "a launch from the device"),
];

/// A parameter as a message shows it.
fn describe(parameter: &Parameter) -> String {
    let kind = match (&*parameter.kind, parameter.size) {
        ("global_buffer", _) => "a pointer".into(),
        ("dynamic_shared_pointer", _) => "a pointer to LDS".into(),
        ("by_value", size) => format!("{size} bytes by value"),
        (kind, _) => format!("of the kind `{kind}`"),
    };
    let declared: Vec<_> =
        [&parameter.type_name, &parameter.name].into_iter().flatten().cloned().collect();
    if declared.is_empty() { kind } else { format!("`{}`, {kind}", declared.join(" ")) }
}

/// Whether `argument` is the kind of thing that `parameter` takes.
fn fits(argument: &Argument, parameter: &Parameter) -> Result<(), &'static str> {
    // Only OpenCL's metadata has types.
    let is_float =
        parameter.type_name.as_deref().and_then(|name| match name.trim_start_matches('u') {
            "half" | "float" | "double" => Some(true),
            "char" | "short" | "int" | "long" => Some(false),
            _ => None,
        });
    match (&*parameter.kind, argument) {
        (_, Argument::Bytes(_)) => Ok(()),
        ("global_buffer", Argument::Buffer(_) | Argument::Null | Argument::Same { .. }) => Ok(()),
        ("global_buffer", _) => Err("give in:, out:, inout:, same: or null"),
        ("dynamic_shared_pointer", Argument::Local(_)) => Ok(()),
        ("dynamic_shared_pointer", _) => Err("give local:BYTES"),
        ("by_value", Argument::Number(number)) if is_float == Some(!number.is_float) => {
            Err(if number.is_float { "give an integer" } else { "give a floating-point number" })
        }
        ("by_value", Argument::Number(_) | Argument::Struct(_)) => Ok(()),
        ("by_value", _) => Err("give a number, bytes: or struct:, which may hold pointers"),
        _ => Err("the simulator has no such thing"),
    }
}

/// Turns arguments into bytes.
struct Binder<'a> {
    process: &'a mut Process,
    /// The address and size of each argument's buffers, in order.
    buffers: Vec<Vec<(u64, u64)>>,
    lds_size: &'a mut u32,
}

impl Binder<'_> {
    fn allocate(&mut self, name: String, buffer: &Buffer) -> Result<(u64, u64), String> {
        let file;
        let (array, contents) = match &buffer.contents {
            Contents::Zeros(array) => (array.clone(), &[][..]),
            Contents::File(path) => {
                file = Input::open(path).map_err(|why| why.to_string())?;
                Array::read(path, file.bytes())
                    .map_err(|why| format!("{}: {why}", path.display()))?
            }
        };
        let size = array.size();
        let address = self
            .process
            .allocate(name, size, Access::ReadWrite, contents)
            .map_err(|why| why.to_string())?;
        self.process.outputs.extend(buffer.output.clone().map(|path| (path, address, array)));
        Ok((address, size))
    }

    fn allocate_all(&mut self, name: String, argument: &Argument) -> Result<(), String> {
        let mut buffers = Vec::new();
        match argument {
            Argument::Buffer(buffer) => buffers.push(self.allocate(name, buffer)?),
            Argument::Struct(members) => {
                for (index, member) in members.iter().enumerate() {
                    if let Argument::Buffer(buffer) = member {
                        buffers.push(self.allocate(format!("member {index} of {name}"), buffer)?);
                    }
                }
            }
            _ => {}
        }
        self.buffers.push(buffers);
        Ok(())
    }

    fn pointer_into(&self, index: usize, offset: u64) -> Result<u64, String> {
        match self.buffers.get(index).map(Vec::as_slice) {
            Some(&[(address, size)]) if offset <= size => Ok(address + offset),
            Some([(_, size)]) => {
                Err(format!("offset {offset} is past the {size} bytes of argument {index}"))
            }
            Some([]) => Err(format!("argument {index} has no buffer (arguments count from 0)")),
            Some(_) => Err(format!("argument {index} has several buffers")),
            None => Err(format!("there is no argument {index} (arguments count from 0)")),
        }
    }

    /// The bytes of `argument` and their alignment. `own` has the addresses of its buffers.
    fn value(
        &mut self,
        argument: &Argument,
        own: &mut dyn Iterator<Item = u64>,
    ) -> Result<(Vec<u8>, usize), String> {
        let (bits, size) = match argument {
            Argument::Bytes(bytes) => return Ok((bytes.clone(), 1)),
            Argument::Struct(members) => {
                let (mut bytes, mut alignment) = (Vec::new(), 1);
                for member in members {
                    let (value, own_alignment) = self.value(member, own)?;
                    bytes.resize(bytes.len().next_multiple_of(own_alignment), 0);
                    bytes.extend(value);
                    alignment = alignment.max(own_alignment);
                }
                bytes.resize(bytes.len().next_multiple_of(alignment).max(1), 0);
                return Ok((bytes, alignment));
            }
            Argument::Number(number) => (number.bits, number.size.clamp(1, 8)),
            Argument::Null => (0, 8),
            Argument::Buffer(_) => (own.next().unwrap_or(0), 8),
            Argument::Same { index, offset } => (self.pointer_into(*index, *offset)?, 8),
            Argument::Local(size) => {
                let start =
                    self.lds_size.checked_next_multiple_of(LOCAL_ALIGNMENT).unwrap_or(u32::MAX);
                *self.lds_size = start.saturating_add(*size);
                (start.into(), 4)
            }
        };
        Ok((bits.to_le_bytes()[..size].into(), size))
    }
}

/// The kernel argument segment, as it is being filled.
#[derive(Default)]
pub struct Segment(pub Vec<u8>);

impl Segment {
    fn put(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let end = offset.saturating_add(bytes.len());
        if end > LARGEST_SEGMENT {
            return Err(Error::Load(format!("its arguments take over {LARGEST_SEGMENT} bytes")));
        }
        self.0.resize(self.0.len().max(end), 0);
        self.0[offset..end].copy_from_slice(bytes);
        Ok(())
    }

    /// Lays out `arguments` as `parameters` say or, for a kernel without metadata, as C would.
    pub fn explicit(
        parameters: Option<&[Parameter]>,
        arguments: &[Argument],
        process: &mut Process,
        lds_size: &mut u32,
    ) -> Result<Self, Error> {
        if let Some(parameters) = parameters.filter(|all| all.len() != arguments.len()) {
            let expected = parameters.iter().map(describe).collect();
            return Err(Error::ArgumentCount { expected, given: arguments.len() });
        }
        let parameter = |index: usize| parameters.map(|all| &all[index]);
        let mut binder = Binder { process, buffers: Vec::new(), lds_size };
        for (index, argument) in arguments.iter().enumerate() {
            let fail = |why| Error::Argument { index, why };
            if let Some(parameter) = parameter(index) {
                fits(argument, parameter)
                    .map_err(|advice| fail(format!("it is {}; {advice}", describe(parameter))))?;
            }
            binder.allocate_all(format!("argument {index}"), argument).map_err(fail)?;
        }
        let mut segment = Self::default();
        for (index, argument) in arguments.iter().enumerate() {
            let fail = |why| Error::Argument { index, why };
            let mut own = binder.buffers[index].clone().into_iter().map(|(address, _)| address);
            let (bytes, alignment) = binder.value(argument, &mut own).map_err(fail)?;
            let offset = match parameter(index) {
                Some(parameter) if parameter.size as usize != bytes.len() => {
                    return Err(fail(format!(
                        "it is {}, but the value has {} bytes",
                        describe(parameter),
                        bytes.len()
                    )));
                }
                Some(parameter) => parameter.offset as usize,
                None => segment.0.len().next_multiple_of(alignment),
            };
            segment.put(offset, &bytes)?;
        }
        Ok(segment)
    }

    /// Fills in a hidden argument. `fixed_lds` is the LDS that the kernel has in any launch.
    pub fn hidden(
        &mut self,
        parameter: &Parameter,
        dispatch: &Dispatch,
        fixed_lds: u32,
        process: &mut Process,
    ) -> Result<(), Error> {
        let kind = parameter.kind.trim_start_matches("hidden_");
        let axis = ["_x", "_y", "_z"].iter().position(|suffix| kind.ends_with(suffix));
        let (stem, axis) = axis.map_or((kind, 0), |axis| (&kind[..kind.len() - 2], axis));
        let (grid, group) = (dispatch.grid[axis], dispatch.group_size[axis]);
        let value = match stem {
            "none" | "global_offset" => 0,
            "block_count" => (grid / group).into(),
            "group_size" => group.into(),
            "remainder" => (grid % group).into(),
            "grid_dims" => dimensions(dispatch),
            "dynamic_lds_size" => (dispatch.lds_size - fixed_lds).into(),
            "private_base" => PRIVATE_APERTURE.start >> 32,
            "shared_base" => LOCAL_APERTURE.start >> 32,
            "queue_ptr" => dispatch.queue,
            _ => {
                let service = HOST_SERVICES.iter().find(|row| row.0 == kind);
                let (_, users) = service.ok_or_else(|| {
                    Error::Load(format!("the hidden argument `{}` is unknown", parameter.kind))
                })?;
                process.stand_in(format!(
                    "the {}, which the simulator lacks (it is for {users})",
                    kind.replace('_', " ")
                ))
            }
        };
        self.put(parameter.offset as usize, &value.to_le_bytes()[..parameter.size.min(8) as usize])
    }
}

/// How many axes the grid extends along.
pub fn dimensions(dispatch: &Dispatch) -> u64 {
    dispatch.grid.iter().rposition(|&size| size > 1).unwrap_or(0) as u64 + 1
}
