//! One kernel, ready to run.

use gcnkit_object::descriptor::Word;
use gcnkit_object::{Argument as Parameter, CodeObject, Kernel};
use gcnkit_sim::{
    Access, Dispatch, LOCAL_APERTURE, Memory, Options, Outcome, PRIVATE_APERTURE, Watcher,
};
use gcnkit_triage::{Shape, fields, misfits, most_scratch};

use crate::kernarg::{Segment, dimensions};
use crate::process::Process;
use crate::{Argument, Error, Executable, Output, loader};

const DEFAULT_STACK: u32 = 64 << 10;
/// Compilers load arguments in blocks, of which the last may reach past them.
const KERNARG_BLOCK: u64 = 64;
const PACKET_SIZE: usize = 64;
const QUEUE_SIZE: usize = 256;
/// A kernel dispatch, with fences for the whole system before and after it.
const PACKET_HEADER: u64 = 2 | 2 << 9 | 2 << 11;

/// The sizes of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The grid, in work-groups.
    pub groups: [u32; 3],
    /// A work-group, in work-items.
    pub group_size: [u32; 3],
    /// Bytes of LDS on top of the kernel's own.
    pub lds: u32,
    /// Bytes of stack for each lane on top of the kernel's own. By default that is 64 KiB for a
    /// kernel with a dynamic stack, and none for any other.
    pub stack: Option<u32>,
}

impl Sizes {
    /// With no more LDS or stack than the default.
    pub fn new(groups: [u32; 3], group_size: [u32; 3]) -> Self {
        Self { groups, group_size, lds: 0, stack: None }
    }

    fn grid(&self) -> Result<[u32; 3], Error> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.groups[axis].checked_mul(self.group_size[axis]));
        let grid = x.zip(y).zip(z).map(|((x, y), z)| [x, y, z]);
        grid.ok_or_else(|| {
            Error::Sizes("a grid has fewer than 2^32 work-items along each axis".into())
        })
    }
}

/// A kernel in memory with its arguments.
pub struct Launch<'a> {
    pub(crate) code: &'a Executable,
    pub(crate) process: Process,
    pub(crate) dispatch: Dispatch,
    pub(crate) bias: u64,
    pub(crate) has_dynamic_stack: bool,
}

fn descriptor_address(object: &CodeObject, kernel: &Kernel) -> Option<u64> {
    let tables = [object.dynamic_symbols(), object.symbols()].into_iter().flatten();
    let mut symbols = tables.flat_map(|table| table.iter());
    Some(symbols.find(|symbol| symbol.name == kernel.metadata.symbol.as_bytes())?.value)
}

impl<'a> Launch<'a> {
    /// Loads `code`, and sets up the kernel whose symbol is `name`.
    pub fn new(
        code: &'a Executable,
        name: &str,
        sizes: &Sizes,
        arguments: &[Argument],
    ) -> Result<Self, Error> {
        let object = code.object()?;
        let kernel = object.kernels()?.into_iter().find(|kernel| kernel.metadata.name == name);
        let kernel = kernel.ok_or_else(|| Error::Load(format!("it has no kernel `{name}`")))?;
        let (descriptor, address) =
            (kernel.descriptor.zip(descriptor_address(&object, &kernel)))
                .ok_or_else(|| Error::Load("the kernel has no descriptor".into()))?;
        let parameters = kernel.metadata.arguments();
        let parameters = parameters
            .map_err(|why| Error::Load(format!("the kernel's arguments in the metadata: {why}")))?;
        let kernarg_size = u64::from(Word::KernargSize.read(descriptor));
        let is_described =
            !parameters.is_empty() || kernarg_size == 0 && !object.kernel_metadata()?.is_empty();
        let (hidden, explicit): (Vec<_>, Vec<_>) =
            parameters.into_iter().partition(Parameter::is_hidden);

        let mut process = Process::default();
        let bias = loader::load(&object, &mut process)?;
        let has_dynamic_stack = kernel.metadata.uses_dynamic_stack
            || kernel.field(b".amdhsa_uses_dynamic_stack") == Some(1);
        let stack = sizes.stack.unwrap_or(if has_dynamic_stack { DEFAULT_STACK } else { 0 });
        let fixed_lds = Word::GroupSegmentSize.read(descriptor);
        let mut dispatch = Dispatch {
            grid: sizes.grid()?,
            group_size: sizes.group_size,
            lds_size: fixed_lds.saturating_add(sizes.lds),
            private_size: Word::PrivateSegmentSize.read(descriptor).saturating_add(stack),
            ..Dispatch::new(code.processor, bias.wrapping_add(address))
        };
        check(&kernel, &dispatch)?;

        let explicit = Some(&explicit[..]).filter(|_| is_described);
        let mut segment =
            Segment::explicit(explicit, arguments, &mut process, &mut dispatch.lds_size)?;
        let given = segment.0.len() as u64;
        if !is_described && kernarg_size > 0 && given > kernarg_size {
            return Err(Error::Sizes(format!(
                "the kernel takes {kernarg_size} bytes of arguments, not {given}"
            )));
        }
        let queue =
            [(0x40, 4, LOCAL_APERTURE.start >> 32), (0x44, 4, PRIVATE_APERTURE.start >> 32)];
        dispatch.queue = read_only(&mut process, "the queue", &fields(QUEUE_SIZE, queue))?;
        for parameter in &hidden {
            segment.hidden(parameter, &dispatch, fixed_lds, &mut process)?;
        }
        let size = kernarg_size.max(segment.0.len() as u64).next_multiple_of(KERNARG_BLOCK);
        dispatch.kernarg = process.allocate(
            "the kernel's arguments".into(),
            size,
            Access::ReadOnly,
            &segment.0,
        )?;
        dispatch.packet = read_only(&mut process, "the dispatch packet", &packet(&dispatch))?;
        Ok(Self { code, process, dispatch, bias, has_dynamic_stack })
    }

    /// Runs it on all cores.
    pub fn run(&self, options: &Options) -> Result<Outcome, Error> {
        Ok(gcnkit_sim::run(self.memory(), &self.dispatch, options)?)
    }

    /// Runs it in order, for `watcher` to see each instruction.
    pub fn watch(&self, options: &Options, watcher: Watcher) -> Result<Outcome, Error> {
        Ok(gcnkit_sim::watch(self.memory(), &self.dispatch, options, watcher)?)
    }

    /// Its global memory.
    pub fn memory(&self) -> &Memory {
        &self.process.memory
    }

    /// What the hardware is told.
    pub fn dispatch(&self) -> &Dispatch {
        &self.dispatch
    }

    /// What was added to the addresses of the code object.
    pub fn bias(&self) -> u64 {
        self.bias
    }

    /// The buffers that are meant for files, in the order of the arguments.
    pub fn outputs(&self) -> impl Iterator<Item = Output<'_>> {
        self.process.outputs()
    }
}

fn read_only(process: &mut Process, name: &str, bytes: &[u8]) -> Result<u64, Error> {
    Ok(process.allocate(name.into(), bytes.len() as u64, Access::ReadOnly, bytes)?)
}

/// Refuses what the runtime would.
fn check(kernel: &Kernel, dispatch: &Dispatch) -> Result<(), Error> {
    let Dispatch { grid, group_size, lds_size, private_size, processor, .. } = *dispatch;
    let shape = Shape { grid, workgroup_size: group_size, private_size, group_size: lds_size };
    if let Some(misfit) = misfits(&kernel.metadata, shape, None).into_iter().next() {
        return Err(Error::Sizes(misfit));
    }
    let lanes = if kernel.field(b".amdhsa_wavefront_size32") == Some(1) { 32 } else { 64 };
    let most =
        most_scratch(processor, lanes).ok_or(gcnkit_sim::Error::Processor(processor.name))?;
    if private_size > most {
        let what = "bytes of scratch for a lane";
        return Err(gcnkit_sim::Error::TooMuch { what, needed: private_size, most }.into());
    }
    Ok(())
}

fn packet(dispatch: &Dispatch) -> Vec<u8> {
    let axes = (0..3).flat_map(|axis| {
        [
            (4 + 2 * axis, 2, dispatch.group_size[axis].into()),
            (12 + 4 * axis, 4, dispatch.grid[axis].into()),
        ]
    });
    let rest = [
        (0, 2, PACKET_HEADER),
        (2, 2, dimensions(dispatch)),
        (0x18, 4, dispatch.private_size.into()),
        (0x1c, 4, dispatch.lds_size.into()),
        (0x20, 8, dispatch.descriptor),
        (0x28, 8, dispatch.kernarg),
    ];
    fields(PACKET_SIZE, axes.chain(rest))
}
