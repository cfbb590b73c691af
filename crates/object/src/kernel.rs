//! Kernels: what the metadata, the symbols and the descriptors together say of each.

use gcnkit_target::{Accumulators, Occupancy, Processor, Usage};
use object::elf;
use rustc_hash::FxHashMap;

use crate::descriptor::{self, Field, Word};
use crate::{CodeObject, Error, KernelMetadata, STT_AMDGPU_HSA_KERNEL, Symbol};

const DESCRIPTOR_SUFFIX: &[u8] = b".kd";

/// In code object version 2 a header of this size comes before the code.
const V2_HEADER_SIZE: usize = 256;

/// The largest work-group that the hardware launches.
const MAX_GROUP_SIZE: u32 = 1024;

/// One kernel of a code object.
#[derive(Clone, Debug)]
pub struct Kernel<'a> {
    /// Its metadata, with any gaps filled from its descriptor where that is exact.
    pub metadata: KernelMetadata<'a>,
    /// Its descriptor; `None` in code object version 2, or if its symbol is missing.
    pub descriptor: Option<&'a [u8; descriptor::SIZE]>,
    /// Its instructions, if its symbol has a size.
    pub code: Option<&'a [u8]>,
    processor: Option<&'static Processor>,
}

impl<'a> Kernel<'a> {
    /// The VGPRs that its descriptor has the hardware allocate.
    pub fn allocated_vgprs(&self) -> Option<u32> {
        let unit = self.processor?.register_file(self.metadata.wave_size?)?.descriptor_unit;
        Some((self.field(b".amdhsa_next_free_vgpr")? + 1) * unit)
    }

    /// Its waves per SIMD, if its processor is known.
    pub fn occupancy(&self) -> Option<Occupancy> {
        let (metadata, allocated_vgprs) = (&self.metadata, self.allocated_vgprs());
        let largest = metadata.max_group_size.filter(|&lanes| lanes > 0).unwrap_or(MAX_GROUP_SIZE);
        let sgpr_units = || self.field(b".amdhsa_next_free_sgpr").unwrap_or(0) + 1;
        let usage = Usage {
            wave_size: metadata.wave_size?,
            vgprs: metadata.vgprs.or(allocated_vgprs)?,
            allocated_vgprs: allocated_vgprs.unwrap_or(0),
            sgprs: metadata.sgprs.unwrap_or_else(|| sgpr_units() * descriptor::SGPR_UNIT),
            lds: metadata.lds?,
            group_size: metadata.required_group_size.map_or(1..=largest, |lanes| lanes..=lanes),
            wgp_mode: self.field(b".amdhsa_workgroup_processor_mode") != Some(0),
        };
        Occupancy::new(self.processor?, &usage)
    }

    /// The bits that `directive` sets in its descriptor.
    pub fn field(&self, directive: &[u8]) -> Option<u32> {
        Some(Field::by_directive(directive, self.processor?)?.bits?.read(self.descriptor?))
    }

    fn fill_gaps(&mut self) {
        let word = |word: Word| self.descriptor.map(|descriptor| word.read(descriptor));
        let wave_size = || {
            self.descriptor
                .map(|_| if self.field(b".amdhsa_wavefront_size32") == Some(1) { 32 } else { 64 })
        };
        let no_agprs = self
            .processor
            .filter(|processor| processor.resources.accumulators == Accumulators::None);
        let KernelMetadata { lds, scratch, wave_size: described_wave_size, agprs, .. } =
            self.metadata;
        let filled = (
            lds.or(word(Word::GroupSegmentSize)),
            scratch.or(word(Word::PrivateSegmentSize)),
            described_wave_size.or_else(wave_size),
            agprs.or(no_agprs.map(|_| 0)),
        );
        let metadata = &mut self.metadata;
        (metadata.lds, metadata.scratch, metadata.wave_size, metadata.agprs) = filled;
    }
}

/// The name of the kernel that `symbol` defines the descriptor or the header of.
fn kernel_name<'a>(symbol: &Symbol<'a>) -> Option<&'a [u8]> {
    match symbol.kind {
        _ if symbol.shndx == elf::SHN_UNDEF => None,
        STT_AMDGPU_HSA_KERNEL => Some(symbol.name),
        _ => symbol.name.strip_suffix(DESCRIPTOR_SUFFIX),
    }
}

impl<'a> CodeObject<'a> {
    /// The mangled names of its kernels, from the symbols alone.
    pub fn kernel_names(&self) -> Result<impl Iterator<Item = &'a [u8]> + use<'a>, Error> {
        Ok(self.kernel_symbols()?.iter().filter_map(|symbol| kernel_name(&symbol)))
    }

    /// The number of its [`CodeObject::kernels`], found without reading them.
    pub fn kernel_count(&self) -> Result<usize, Error> {
        match self.described_kernel_count()? {
            0 => Ok(self.kernel_names()?.count()),
            count => Ok(count),
        }
    }

    /// Its kernels in the order of the metadata or, if that lists none, of the symbols.
    pub fn kernels(&self) -> Result<Vec<Kernel<'a>>, Error> {
        let mut described = self.kernel_metadata()?;
        if described.is_empty() {
            described.extend(self.kernel_names()?.map(KernelMetadata::named));
        }
        let table = self.kernel_symbols()?;
        let by_name: FxHashMap<_, _> =
            table.iter().map(|symbol| (symbol.name, symbol.index)).collect();
        let find = |name: &[u8]| table.get(*by_name.get(name)?);
        let processor = self.target().map(|target| target.processor);
        let join = |metadata: KernelMetadata<'a>| {
            let descriptor = find(metadata.symbol.as_bytes())
                .and_then(|symbol| self.bytes_from(&symbol)?.first_chunk());
            let function = find(metadata.name.as_bytes())
                .or_else(|| find(metadata.symbol.as_bytes().strip_suffix(DESCRIPTOR_SUFFIX)?));
            let code = function.and_then(|symbol| self.code_of(&symbol));
            let mut kernel = Kernel { metadata, descriptor, code, processor };
            kernel.fill_gaps();
            kernel
        };
        Ok(described.into_iter().map(join).collect())
    }

    /// The instructions of a function or kernel, if its symbol has a size.
    pub fn code_of(&self, symbol: &Symbol<'_>) -> Option<&'a [u8]> {
        let header = if symbol.kind == STT_AMDGPU_HSA_KERNEL { V2_HEADER_SIZE } else { 0 };
        self.bytes_from(symbol)?
            .get(header..usize::try_from(symbol.size).ok()?)
            .filter(|code| !code.is_empty())
    }

    /// The runtime finds kernels among the dynamic symbols, which are far fewer than all.
    fn kernel_symbols(&self) -> Result<crate::SymbolTable<'a>, Error> {
        let dynamic = self.dynamic_symbols()?;
        if dynamic.iter().any(|symbol| kernel_name(&symbol).is_some()) {
            Ok(dynamic)
        } else {
            self.symbols()
        }
    }
}
