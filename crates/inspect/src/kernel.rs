//! The resources of kernels.

use std::borrow::Cow;
use std::sync::Arc;

use gcnkit_container::{Format, spirv};
use gcnkit_debuginfo::Sections;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_flow::Function;
use gcnkit_object::{Argument, CodeObject};
use gcnkit_symbolize::Symbolizer;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::spills::Spills;
use crate::{Fault, Subject};

/// One row of `kernels`. Saved as JSON it is a baseline for `diff`, so fields are only ever added,
/// with defaults. What is unknown is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelInfo {
    /// The file on disk.
    #[serde(default)]
    pub file: Arc<str>,
    /// The index of its image.
    #[serde(default)]
    pub image: usize,
    /// The target of its image.
    pub target: Arc<str>,
    /// Its mangled name.
    pub name: String,
    /// Its name as in the source.
    #[serde(default)]
    pub demangled: String,
    /// Vector registers, AGPRs included.
    pub vgprs: Option<u32>,
    /// Accumulation registers.
    pub agprs: Option<u32>,
    /// Scalar registers.
    pub sgprs: Option<u32>,
    /// Vector registers spilled.
    pub vgpr_spills: Option<u32>,
    /// Scalar registers spilled.
    pub sgpr_spills: Option<u32>,
    /// Bytes of static LDS for each work-group.
    pub lds: Option<u32>,
    /// Bytes of scratch for each lane.
    pub scratch: Option<u32>,
    /// Whether it needs a stack of unknown size beyond `scratch`.
    #[serde(default)]
    pub dynamic_stack: bool,
    /// Lanes of a wave.
    pub wave_size: Option<u32>,
    /// Bytes of instructions.
    pub code_size: Option<u32>,
    /// Waves per SIMD, as the compiler counts them.
    pub occupancy: Option<u32>,
    /// `vgprs`, `sgprs`, `lds`, `workgroup` or `none`.
    pub limited_by: Option<Cow<'static, str>>,
    /// What must go to gain a wave.
    pub next_wave: Option<NextWave>,
    /// Waves per SIMD once LDS is rounded up as the hardware does, if that is fewer.
    pub occupancy_with_lds_rounding: Option<u32>,
    /// The XXH3 hash of its instructions, as `0x…`, by which `diff` knows it under another name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_hash: Option<String>,
    /// Its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<ArgumentInfo>>,
    /// Where it spills.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spills: Option<Box<Spills>>,
}

/// How much of each resource must go, all together, for one more wave to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct NextWave {
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds: u32,
}

/// A kernel argument, as in [`Argument`]. SPIR-V gives no offset, and no size for a handle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct ArgumentInfo {
    pub offset: Option<u32>,
    pub size: Option<u32>,
    pub kind: String,
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub address_space: Option<String>,
}

impl From<Argument> for ArgumentInfo {
    fn from(Argument { offset, size, kind, name, type_name, address_space }: Argument) -> Self {
        Self { offset: Some(offset), size: Some(size), kind, name, type_name, address_space }
    }
}

impl From<spirv::Parameter> for ArgumentInfo {
    fn from(
        spirv::Parameter { name, type_name, kind, address_space, size }: spirv::Parameter,
    ) -> Self {
        let (kind, address_space) = (kind.to_owned(), address_space.map(str::to_owned));
        Self { offset: None, size, kind, name, type_name, address_space }
    }
}

impl KernelInfo {
    /// Whether it is still to be compiled for a GPU, and so has no registers to count.
    pub fn is_spirv(&self) -> bool {
        self.target.contains("spir")
    }
}

/// The parts of a [`KernelInfo`] that take time to find.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    /// Whether to fill in [`KernelInfo::args`].
    pub args: bool,
    /// Whether to fill in [`KernelInfo::code_hash`].
    pub code_hash: bool,
    /// Whether to fill in [`KernelInfo::spills`].
    pub spills: bool,
}

/// A figure of a kernel, to sort, compare or gate by.
#[derive(Debug)]
pub struct Metric {
    /// Its key in JSON and on the command line.
    pub name: &'static str,
    /// Its value for a kernel.
    pub of: fn(&KernelInfo) -> Option<u32>,
    /// Whether less of it is worse.
    pub more_is_better: bool,
    /// Whether a kernel should have none of it, so that a new kernel with any is a regression.
    pub should_be_zero: bool,
}

impl Metric {
    /// Every metric, from the one whose change matters most.
    pub const ALL: &[Self] = &[
        Self { should_be_zero: true, ..Self::new("vgpr_spills", |kernel| kernel.vgpr_spills) },
        Self { more_is_better: true, ..Self::new("occupancy", |kernel| kernel.occupancy) },
        Self { should_be_zero: true, ..Self::new("scratch", |kernel| kernel.scratch) },
        Self { should_be_zero: true, ..Self::new("sgpr_spills", |kernel| kernel.sgpr_spills) },
        Self::new("vgprs", |kernel| kernel.vgprs),
        Self::new("agprs", |kernel| kernel.agprs),
        Self::new("lds", |kernel| kernel.lds),
        Self::new("sgprs", |kernel| kernel.sgprs),
        Self::new("code_size", |kernel| kernel.code_size),
        Self::new("wave_size", |kernel| kernel.wave_size),
    ];

    const fn new(name: &'static str, of: fn(&KernelInfo) -> Option<u32>) -> Self {
        Self { name, of, more_is_better: false, should_be_zero: false }
    }

    /// The metrics that `name` stands for, in any letter case and with dashes or underscores:
    /// itself or, for `spills`, both kinds.
    pub fn named(name: &str) -> Vec<&'static Self> {
        let name = name.trim().to_ascii_lowercase().replace('-', "_");
        let is_named = |metric: &&Self| {
            metric.name == name || name == "spills" && metric.name.ends_with("_spills")
        };
        Self::ALL.iter().filter(is_named).collect()
    }

    /// A number that is larger the worse `kernel` does.
    pub fn badness(&self, kernel: &KernelInfo) -> Option<i64> {
        (self.of)(kernel)
            .map(|value| if self.more_is_better { -i64::from(value) } else { value.into() })
    }
}

impl Subject<'_> {
    /// The selected kernels of a code object or a SPIR-V module; none for another kind of image.
    pub fn kernels(&mut self, detail: Detail) -> Result<Vec<KernelInfo>, Fault> {
        match self.code_object()? {
            Some(object) => self.kernels_where(object, detail, |_| true),
            None if Format::of(self.bytes) == Format::Spirv => self.spirv_kernels(detail),
            None => Ok(Vec::new()),
        }
    }

    /// A kernel of this image of which nothing more is known.
    fn blank_kernel(&self) -> KernelInfo {
        KernelInfo {
            file: self.image.place.file.to_string_lossy().into(),
            image: self.image.index,
            target: self.image.target.as_str().into(),
            ..KernelInfo::default()
        }
    }

    fn spirv_kernels(&mut self, detail: Detail) -> Result<Vec<KernelInfo>, Fault> {
        let (blank, mut kernels) = (self.blank_kernel(), spirv::kernels(self.bytes, detail.args)?);
        kernels.retain(|kernel| self.wants(&kernel.name));
        let describe = |spirv::Kernel { name, subgroup_size, parameters }| KernelInfo {
            demangled: self.demangler.demangle(&name).unwrap_or(&name).to_owned(),
            name,
            wave_size: subgroup_size,
            args: detail.args.then(|| parameters.into_iter().map(Into::into).collect()),
            ..blank.clone()
        };
        Ok(kernels.into_iter().map(describe).collect())
    }

    /// The selected kernels of `object`, which is this image, that `keep` accepts.
    pub(crate) fn kernels_where(
        &mut self,
        object: CodeObject<'_>,
        detail: Detail,
        keep: impl Fn(&gcnkit_object::KernelMetadata<'_>) -> bool,
    ) -> Result<Vec<KernelInfo>, Fault> {
        let KernelInfo { file, target, .. } = self.blank_kernel();
        let mut kernels = object.kernels()?;
        kernels.retain(|kernel| keep(&kernel.metadata) && self.wants(&kernel.metadata.name));
        let describe = |kernel: gcnkit_object::Kernel<'_>| {
            let (metadata, occupancy) = (&kernel.metadata, kernel.occupancy());
            let args = detail.args.then(|| metadata.arguments()).transpose()?;
            let hash = |code| format!("{:#018x}", xxhash_rust::xxh3::xxh3_64(code));
            Ok(KernelInfo {
                file: file.clone(),
                image: self.image.index,
                target: target.clone(),
                name: metadata.name.to_string(),
                demangled: self
                    .demangler
                    .demangle(&metadata.name)
                    .unwrap_or(&metadata.name)
                    .to_owned(),
                vgprs: metadata.vgprs,
                agprs: metadata.agprs,
                sgprs: metadata.sgprs,
                vgpr_spills: metadata.vgpr_spills,
                sgpr_spills: metadata.sgpr_spills,
                lds: metadata.lds,
                scratch: metadata.scratch,
                dynamic_stack: metadata.uses_dynamic_stack,
                wave_size: metadata.wave_size,
                code_size: kernel.code.and_then(|code| code.len().try_into().ok()),
                occupancy: occupancy.map(|found| found.waves),
                limited_by: occupancy.map(|found| found.limited_by.name().into()),
                next_wave: occupancy.and_then(|found| found.next_wave).map(
                    |gcnkit_target::NextWave { vgprs, sgprs, lds }| NextWave { vgprs, sgprs, lds },
                ),
                occupancy_with_lds_rounding: occupancy.and_then(|found| {
                    Some(found.waves_with_lds_rounding).filter(|&waves| waves < found.waves)
                }),
                code_hash: kernel.code.filter(|_| detail.code_hash).map(hash),
                args: args.map(|args| args.into_iter().map(Into::into).collect()),
                spills: None,
            })
        };
        let mut kernels = kernels.into_iter().map(describe).collect::<Result<Vec<_>, Fault>>()?;
        if detail.spills && !kernels.is_empty() {
            add_spills(object, &mut kernels)?;
        }
        Ok(kernels)
    }
}

fn add_spills(object: CodeObject<'_>, kernels: &mut [KernelInfo]) -> Result<(), Fault> {
    let functions: FxHashMap<_, _> =
        Function::all(&object)?.into_iter().map(|function| (function.name, function)).collect();
    let sections = Sections::new(&object);
    let dwarf = Dwarf::new(&sections);
    let symbolizer = Symbolizer::new(object, &dwarf);
    let pairs = kernels
        .iter_mut()
        .filter_map(|kernel| Some((functions.get(kernel.name.as_bytes())?, kernel)));
    gcnkit_output::weighted::map(
        pairs,
        |pair| pair.0.weight(),
        |(function, kernel)| {
            kernel.spills = Some(Box::new(Spills::find(kernel, function, &symbolizer)));
        },
    );
    Ok(())
}
