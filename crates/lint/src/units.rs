//! Cuts a code object into the runs of code that are checked one at a time.

use std::sync::OnceLock;

use gcnkit_flow::Function;
use gcnkit_isa::Isa;
use gcnkit_object::descriptor::{self, Field};
use gcnkit_object::{CodeObject, Error, Kernel, Section, Symbol, elf};
use gcnkit_target::{Processor, TargetId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::calls::{self, Place, Usage};

/// What is known of how a run of code is entered and left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The hardware launches it.
    Kernel,
    /// A function that code from elsewhere may call, so that the calling convention binds it.
    Public,
    /// A compiler's local function, whose callers all know what it does.
    Private,
    /// Code with no function symbol, such as the text of inline assembly.
    Fragment,
}

pub struct Unit<'a> {
    pub function: Function<'a>,
    pub kind: Kind,
    /// For a kernel, its place in [`Program::launches`].
    pub launch: Option<usize>,
    /// Worked out only for code that calls or is called.
    pub usage: OnceLock<Usage>,
}

impl Unit<'_> {
    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.function.name).into()
    }
}

/// All that says how a kernel is launched.
pub struct Launch<'a> {
    pub kernel: Kernel<'a>,
    /// The symbol of its code.
    pub entry: Option<Symbol<'a>>,
    /// The symbol of its descriptor.
    pub descriptor: Option<Symbol<'a>>,
    processor: &'static Processor,
}

impl Launch<'_> {
    pub fn name(&self) -> &[u8] {
        self.entry.map_or(self.kernel.metadata.name.as_bytes(), |symbol| symbol.name)
    }

    /// The bits that `.amdhsa_NAME` sets in its descriptor.
    pub fn field(&self, directive: &str) -> Option<u32> {
        let bits = Field::by_directive(directive.as_bytes(), self.processor)?.bits?;
        Some(bits.read(self.kernel.descriptor?))
    }

    /// The wave size that the hardware will use.
    pub fn wave_size(&self) -> Option<u32> {
        let is_narrow = self.field(".amdhsa_wavefront_size32") == Some(1);
        self.kernel.descriptor.map(|_| if is_narrow { 32 } else { 64 })
    }

    /// The vector registers that its descriptor allocates, with the AGPRs if they share the file.
    pub fn vgprs(&self) -> Option<u32> {
        let unit = self.processor.register_file(self.wave_size()?)?.descriptor_unit;
        Some((self.field(".amdhsa_next_free_vgpr")? + 1) * unit)
    }

    /// The SGPRs that its descriptor allocates, VCC and the like included. From gfx10 a wave has all.
    pub fn sgprs(&self) -> Option<u32> {
        let units = self.field(".amdhsa_next_free_sgpr")? + 1;
        (self.processor.version.major < 10).then_some(units * descriptor::SGPR_UNIT)
    }

    /// Where the AGPRs begin, if they share the VGPRs' file.
    pub fn accum_offset(&self) -> Option<u32> {
        Some((self.field(".amdhsa_accum_offset")? + 1) * 4)
    }
}

pub struct Program<'a> {
    pub object: CodeObject<'a>,
    pub target: TargetId,
    /// By section and address.
    pub units: Vec<Unit<'a>>,
    pub launches: Vec<Launch<'a>>,
    /// The symbols of all descriptors, whether or not the metadata lists them.
    pub descriptors: Vec<Symbol<'a>>,
    /// See [`calls::relocations`].
    pub relocations: Vec<(Place, Place)>,
}

impl<'a> Program<'a> {
    pub fn new(object: CodeObject<'a>, wave_size: Option<u32>) -> Result<Self, Error> {
        let mut functions = Function::all(&object)?;
        let unknown = |why: String| Error::malformed("the processor", 48, why);
        let target = object.target().ok_or_else(|| unknown("it is unknown".into()))?;
        let isa = Isa::new(target.processor.name).map_err(|why| unknown(why.to_string()))?;
        let symbols: Vec<_> =
            object.symbols()?.iter().filter(|symbol| symbol.shndx != elf::SHN_UNDEF).collect();
        let by_name: FxHashMap<_, _> = symbols.iter().map(|symbol| (symbol.name, symbol)).collect();

        let launch = |kernel: Kernel<'a>| {
            let (name, symbol) = (&kernel.metadata.name, &kernel.metadata.symbol);
            let find = |name: &str| by_name.get(name.as_bytes()).map(|&&symbol| symbol);
            let entry = find(name).or_else(|| find(symbol.strip_suffix(".kd")?));
            Launch { entry, descriptor: find(symbol), kernel, processor: target.processor }
        };
        let launches: Vec<_> = object.kernels()?.into_iter().map(launch).collect();
        let place =
            |symbol: &Symbol<'_>| object.bytes_from(symbol).map(|code| object.offset_of(code));
        let by_place: FxHashMap<_, _> = (launches.iter().enumerate())
            .filter_map(|(index, launch)| Some((place(launch.entry.as_ref()?)?, index)))
            .collect();

        let entries = launches.iter().filter_map(|launch| Some(launch.entry?.index)).collect();
        let sizes: FxHashSet<_> = launches.iter().filter_map(Launch::wave_size).collect();
        functions.extend(without_size(&object, &symbols, &entries, isa)?.into_iter().map(
            |function| {
                let lanes = gcnkit_flow::wave_size(isa, sizes.iter().copied(), function.code);
                Function { isa: isa.with_wave_size(lanes), ..function }
            },
        ));
        functions.sort_by_key(|function| (function.section, function.address));

        let is_compiled = is_compiled(&object);
        let unit = |mut function: Function<'a>| {
            let launch = by_place.get(&object.offset_of(function.code)).copied();
            let symbol = by_name.get(function.name).filter(|symbol| symbol.kind == elf::STT_FUNC);
            let kind = match symbol {
                _ if function.is_kernel || launch.is_some() => Kind::Kernel,
                Some(symbol) if symbol.binding == elf::STB_LOCAL && is_compiled => Kind::Private,
                Some(_) => Kind::Public,
                None => Kind::Fragment,
            };
            let lanes = launch.and_then(|index| launches[index].wave_size()).or(wave_size);
            function.isa = function.isa.with_wave_size(lanes.unwrap_or(function.isa.wave_size()));
            // Otherwise the high half of v0 would be read as v128.
            function.isa = function.isa.with_true16(target.processor.version.major >= 11);
            Unit { function, kind, launch, usage: OnceLock::new() }
        };
        let units = functions.into_iter().map(unit).collect();
        let descriptors =
            symbols.iter().filter(|symbol| symbol.name.ends_with(b".kd")).copied().collect();
        Ok(Self {
            object,
            target,
            units,
            launches,
            descriptors,
            relocations: calls::relocations(&object)?,
        })
    }

    /// The unit that has `place`.
    pub fn unit_at(&self, place: Place) -> Option<&Unit<'a>> {
        let start = |unit: &Unit<'_>| (unit.function.section, unit.function.address);
        let unit =
            &self.units[self.units.partition_point(|unit| start(unit) <= place).checked_sub(1)?];
        (unit.function.section == place.0 && place.1 < unit.function.end()).then_some(unit)
    }
}

fn is_compiled(object: &CodeObject<'_>) -> bool {
    let comment = object.section_by_name(".comment");
    let text = comment.and_then(|section| object.section_data(&section).ok()).unwrap_or_default();
    String::from_utf8_lossy(text).contains("clang")
}

/// Hand-written code often has no `.size`, or no symbol. A run then lasts up to the next function
/// or data. `entries` are the indices of the kernels' symbols.
fn without_size<'a>(
    object: &CodeObject<'a>,
    symbols: &[Symbol<'a>],
    entries: &FxHashSet<usize>,
    isa: Isa,
) -> Result<Vec<Function<'a>>, Error> {
    let is_start = |symbol: &&Symbol<'_>| {
        symbol.kind != elf::STT_NOTYPE && symbol.kind != elf::STT_SECTION
            || entries.contains(&symbol.index)
    };
    let mut starts: Vec<_> = symbols.iter().filter(is_start).collect();
    starts.sort_by_key(|symbol| (symbol.section, symbol.value, std::cmp::Reverse(symbol.size)));
    starts.dedup_by_key(|symbol| (symbol.section, symbol.value));

    let mut functions = Vec::new();
    for section in object.sections().filter(|section| section.has(elf::SHF_EXECINSTR)) {
        let first = starts.partition_point(|symbol| symbol.section < Some(section.index));
        let end = starts.partition_point(|symbol| symbol.section <= Some(section.index));
        let (data, starts) = (object.section_data(&section)?, &starts[first..end]);
        let base = if object.is_relocatable() { 0 } else { section.address };
        let section_end = base.saturating_add(data.len() as u64);
        let ends = starts.iter().map(|symbol| symbol.value).chain([section_end]);
        let mut covered = base;
        for (symbol, end) in [None].into_iter().chain(starts.iter().map(Some)).zip(ends) {
            let address = symbol.map_or(base, |symbol| symbol.value);
            let is_code = symbol.is_none_or(|symbol| {
                symbol.kind == elf::STT_NOTYPE || symbol.kind == elf::STT_FUNC && symbol.size == 0
            });
            let range = address.wrapping_sub(base) as usize..end.wrapping_sub(base) as usize;
            if let Some(code) = data.get(range).filter(|code| is_code && !code.is_empty())
                && address >= covered
            {
                let name = symbol.map_or(&b""[..], |symbol| symbol.name);
                let section = index_if_relocatable(object, &section);
                functions.push(Function { name, section, ..Function::new(isa, address, code) });
            }
            covered = covered.max(address.saturating_add(symbol.map_or(0, |symbol| symbol.size)));
        }
    }
    Ok(functions)
}

fn index_if_relocatable(object: &CodeObject<'_>, section: &Section<'_>) -> Option<usize> {
    object.is_relocatable().then_some(section.index)
}
