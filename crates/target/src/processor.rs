//! The one table of GPUs. A new GPU is a new row of [`PROCESSORS`].

use std::fmt;

use crate::Design::{self, *};
use crate::Generation;

/// A GPU, or a generic target that stands for a family of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Processor {
    /// The name in target IDs, such as `gfx90a`.
    pub name: &'static str,
    /// `EF_AMDGPU_MACH`, the low byte of `e_flags`.
    pub machine: u8,
    /// The ISA version; for a generic target, the one that LLVM reports.
    pub version: Version,
    /// The GPUs that it behaves like.
    pub design: Design,
    /// Whether it can replay memory accesses after a page fault.
    pub has_xnack: bool,
    /// Whether it can protect its SRAM with ECC.
    pub has_sramecc: bool,
    /// What its waves share.
    pub resources: &'static Resources,
    /// Older names that compilers accept, such as `fiji`.
    pub aliases: &'static [&'static str],
    /// The SGPRs that every kernel is given, where a hardware fault forbids any other number.
    pub fixed_sgprs: Option<u32>,
    family: Option<&'static str>,
}

/// An ISA version: gfx90a is 9.0.10.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The generation.
    pub major: u8,
    /// The revision within the generation.
    pub minor: u8,
    /// The chip within the revision.
    pub stepping: u8,
}

/// The VGPRs of one SIMD, as a wave of one size counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterFile {
    /// Registers that all resident waves share.
    pub size: u32,
    /// A wave gets a multiple of this many.
    pub granule: u32,
    /// The unit of the VGPR count in a kernel descriptor.
    pub descriptor_unit: u32,
}

/// Where the accumulation registers (AGPRs) are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulators {
    /// There are none.
    None,
    /// In a file of their own, as large as that of the VGPRs.
    Separate,
    /// After the VGPRs, in one file.
    Unified,
}

/// The resources that the waves of a compute unit share.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resources {
    /// Wave slots of one SIMD.
    pub max_waves: u32,
    /// The VGPR file for waves of 32 lanes, if they exist.
    pub wave32: Option<RegisterFile>,
    /// The VGPR file for waves of 64 lanes, if they exist.
    pub wave64: Option<RegisterFile>,
    /// Where the AGPRs are.
    pub accumulators: Accumulators,
    /// Bytes of LDS that four SIMDs share.
    pub lds_pool: u32,
    /// The hardware gives a work-group a multiple of this many bytes of LDS.
    pub lds_granule: u32,
    /// Whether those four SIMDs are two compute units, to one of which CU mode confines a group.
    pub has_wgp_mode: bool,
}

const KIB: u32 = 1024;

const fn vgprs(size: u32, granule: u32, descriptor_unit: u32) -> Option<RegisterFile> {
    Some(RegisterFile { size, granule, descriptor_unit })
}

const GCN: Resources = Resources {
    max_waves: 10,
    wave32: None,
    wave64: vgprs(256, 4, 4),
    accumulators: Accumulators::None,
    lds_pool: 64 * KIB,
    lds_granule: 512,
    has_wgp_mode: false,
};
const GFX6: Resources = Resources { lds_granule: 256, ..GCN };
const CDNA1: Resources = Resources { accumulators: Accumulators::Separate, ..GCN };
const CDNA2: Resources = Resources {
    max_waves: 8,
    wave64: vgprs(512, 8, 8),
    accumulators: Accumulators::Unified,
    ..GCN
};
const CDNA4: Resources = Resources { lds_pool: 160 * KIB, lds_granule: 1280, ..CDNA2 };
const RDNA1: Resources = Resources {
    max_waves: 20,
    wave32: vgprs(1024, 8, 8),
    wave64: vgprs(512, 4, 4),
    lds_pool: 128 * KIB,
    has_wgp_mode: true,
    ..GCN
};
const RDNA2: Resources =
    Resources { max_waves: 16, wave32: vgprs(1024, 16, 8), wave64: vgprs(512, 8, 4), ..RDNA1 };
const RDNA3: Resources =
    Resources { wave32: vgprs(1536, 24, 8), wave64: vgprs(768, 12, 4), ..RDNA2 };
const GFX125: Resources = Resources {
    max_waves: 16,
    wave32: vgprs(1024, 16, 16),
    wave64: None,
    lds_pool: 320 * KIB,
    lds_granule: 2048,
    ..GCN
};

const NO_MODES: (bool, bool) = (false, false);
const XNACK: (bool, bool) = (true, false);
const BOTH_MODES: (bool, bool) = (true, true);

const fn gpu(
    name: &'static str,
    machine: u8,
    [major, minor, stepping]: [u8; 3],
    design: Design,
    (has_xnack, has_sramecc): (bool, bool),
    resources: &'static Resources,
) -> Processor {
    let version = Version { major, minor, stepping };
    Processor {
        name,
        machine,
        version,
        design,
        has_xnack,
        has_sramecc,
        resources,
        aliases: &[],
        fixed_sgprs: None,
        family: None,
    }
}

/// Every known processor, oldest first, then the generic targets.
#[rustfmt::skip]
pub static PROCESSORS: &[Processor] = &[
    gpu("gfx600", 0x20, [6, 0, 0], Gfx6, NO_MODES, &GFX6).aliases(&["tahiti"]),
    gpu("gfx601", 0x21, [6, 0, 1], Gfx6, NO_MODES, &GFX6).aliases(&["pitcairn", "verde"]),
    gpu("gfx602", 0x3a, [6, 0, 2], Gfx6, NO_MODES, &GFX6).aliases(&["hainan", "oland"]),
    gpu("gfx700", 0x22, [7, 0, 0], Gfx7, NO_MODES, &GCN).aliases(&["kaveri"]),
    gpu("gfx701", 0x23, [7, 0, 1], Gfx7, NO_MODES, &GCN).aliases(&["hawaii"]),
    gpu("gfx702", 0x24, [7, 0, 2], Gfx7, NO_MODES, &GCN),
    gpu("gfx703", 0x25, [7, 0, 3], Gfx7, NO_MODES, &GCN).aliases(&["kabini", "mullins"]),
    gpu("gfx704", 0x26, [7, 0, 4], Gfx7, NO_MODES, &GCN).aliases(&["bonaire"]),
    gpu("gfx705", 0x3b, [7, 0, 5], Gfx7, NO_MODES, &GCN),
    gpu("gfx801", 0x28, [8, 0, 1], Gfx8, XNACK, &GCN).aliases(&["carrizo"]),
    gpu("gfx802", 0x29, [8, 0, 2], Gfx8, NO_MODES, &GCN).aliases(&["iceland", "tonga"]).fixed_sgprs(96),
    gpu("gfx803", 0x2a, [8, 0, 3], Gfx8, NO_MODES, &GCN).aliases(&["fiji", "polaris10", "polaris11"]),
    gpu("gfx805", 0x3c, [8, 0, 5], Gfx8, NO_MODES, &GCN).aliases(&["tongapro"]).fixed_sgprs(96),
    gpu("gfx810", 0x2b, [8, 1, 0], Gfx8, XNACK, &GCN).aliases(&["stoney"]),
    gpu("gfx900", 0x2c, [9, 0, 0], Gfx900, XNACK, &GCN).family("gfx9-generic"),
    gpu("gfx902", 0x2d, [9, 0, 2], Gfx900, XNACK, &GCN).family("gfx9-generic"),
    gpu("gfx904", 0x2e, [9, 0, 4], Gfx900, XNACK, &GCN).family("gfx9-generic"),
    gpu("gfx906", 0x2f, [9, 0, 6], Gfx900, BOTH_MODES, &GCN).family("gfx9-generic"),
    gpu("gfx908", 0x30, [9, 0, 8], Gfx908, BOTH_MODES, &CDNA1),
    gpu("gfx909", 0x31, [9, 0, 9], Gfx900, XNACK, &GCN).family("gfx9-generic"),
    gpu("gfx90a", 0x3f, [9, 0, 10], Gfx90a, BOTH_MODES, &CDNA2),
    gpu("gfx90c", 0x32, [9, 0, 12], Gfx900, XNACK, &GCN).family("gfx9-generic"),
    gpu("gfx940", 0x40, [9, 4, 0], Gfx942, BOTH_MODES, &CDNA2),
    gpu("gfx941", 0x4b, [9, 4, 1], Gfx942, BOTH_MODES, &CDNA2),
    gpu("gfx942", 0x4c, [9, 4, 2], Gfx942, BOTH_MODES, &CDNA2).family("gfx9-4-generic"),
    gpu("gfx950", 0x4f, [9, 5, 0], Gfx950, BOTH_MODES, &CDNA4).family("gfx9-4-generic"),
    gpu("gfx1010", 0x33, [10, 1, 0], Gfx101, XNACK, &RDNA1).family("gfx10-1-generic"),
    gpu("gfx1011", 0x34, [10, 1, 1], Gfx101, XNACK, &RDNA1).family("gfx10-1-generic"),
    gpu("gfx1012", 0x35, [10, 1, 2], Gfx101, XNACK, &RDNA1).family("gfx10-1-generic"),
    gpu("gfx1013", 0x42, [10, 1, 3], Gfx101, XNACK, &RDNA1).family("gfx10-1-generic"),
    gpu("gfx1030", 0x36, [10, 3, 0], Gfx103, NO_MODES, &RDNA2).family("gfx10-3-generic"),
    gpu("gfx1031", 0x37, [10, 3, 1], Gfx103, NO_MODES, &RDNA2).family("gfx10-3-generic"),
    gpu("gfx1032", 0x38, [10, 3, 2], Gfx103, NO_MODES, &RDNA2).family("gfx10-3-generic"),
    gpu("gfx1033", 0x39, [10, 3, 3], Gfx103, NO_MODES, &RDNA2).family("gfx10-3-generic"),
    gpu("gfx1034", 0x3e, [10, 3, 4], Gfx103, NO_MODES, &RDNA2).family("gfx10-3-generic"),
    gpu("gfx1035", 0x3d, [10, 3, 5], Gfx103, NO_MODES, &RDNA2).family("gfx10-3-generic"),
    gpu("gfx1036", 0x45, [10, 3, 6], Gfx103, NO_MODES, &RDNA2).family("gfx10-3-generic"),
    gpu("gfx1100", 0x41, [11, 0, 0], Gfx110, NO_MODES, &RDNA3).family("gfx11-generic"),
    gpu("gfx1101", 0x46, [11, 0, 1], Gfx110, NO_MODES, &RDNA3).family("gfx11-generic"),
    gpu("gfx1102", 0x47, [11, 0, 2], Gfx110, NO_MODES, &RDNA2).family("gfx11-generic"),
    gpu("gfx1103", 0x44, [11, 0, 3], Gfx110, NO_MODES, &RDNA2).family("gfx11-generic"),
    gpu("gfx1150", 0x43, [11, 5, 0], Gfx115, NO_MODES, &RDNA2).family("gfx11-generic"),
    gpu("gfx1151", 0x4a, [11, 5, 1], Gfx115, NO_MODES, &RDNA3).family("gfx11-generic"),
    gpu("gfx1152", 0x55, [11, 5, 2], Gfx115, NO_MODES, &RDNA2).family("gfx11-generic"),
    gpu("gfx1153", 0x58, [11, 5, 3], Gfx115, NO_MODES, &RDNA2).family("gfx11-generic"),
    gpu("gfx1200", 0x48, [12, 0, 0], Gfx120, NO_MODES, &RDNA3).family("gfx12-generic"),
    gpu("gfx1201", 0x4e, [12, 0, 1], Gfx120, NO_MODES, &RDNA3).family("gfx12-generic"),
    gpu("gfx1250", 0x49, [12, 5, 0], Gfx125, BOTH_MODES, &GFX125),
    gpu("gfx1251", 0x5a, [12, 5, 1], Gfx125, BOTH_MODES, &GFX125),
    gpu("gfx9-generic", 0x51, [9, 0, 0], Gfx900, XNACK, &GCN),
    gpu("gfx9-4-generic", 0x5f, [9, 4, 0], Gfx942, BOTH_MODES, &CDNA2),
    gpu("gfx10-1-generic", 0x52, [10, 1, 0], Gfx101, XNACK, &RDNA1),
    gpu("gfx10-3-generic", 0x53, [10, 3, 0], Gfx103, NO_MODES, &RDNA2),
    gpu("gfx11-generic", 0x54, [11, 0, 3], Gfx110, NO_MODES, &RDNA2),
    gpu("gfx12-generic", 0x59, [12, 0, 0], Gfx120, NO_MODES, &RDNA3),
];

impl Processor {
    const fn family(self, generic: &'static str) -> Self {
        Self { family: Some(generic), ..self }
    }

    const fn fixed_sgprs(self, count: u32) -> Self {
        Self { fixed_sgprs: Some(count), ..self }
    }

    const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// The processor with this name or alias, in any letter case.
    pub fn by_name(name: &str) -> Option<&'static Self> {
        let matches = |known: &&str| known.eq_ignore_ascii_case(name);
        PROCESSORS.iter().find(|p| matches(&p.name) || p.aliases.iter().any(matches))
    }

    /// The processor that the low byte of `e_flags` names.
    pub fn by_machine(machine: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|p| p.machine == machine)
    }

    /// The real processor with this ISA version.
    pub fn by_version(version: Version) -> Option<&'static Self> {
        PROCESSORS.iter().find(|p| p.version == version && !p.is_generic())
    }

    /// Whether this stands for a family of GPUs.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// The generic target whose code runs on this processor.
    pub fn generic(&self) -> Option<&'static Self> {
        Self::by_name(self.family?)
    }

    /// The major ISA version.
    pub fn generation(&self) -> Generation {
        self.design.generation()
    }

    /// The lanes of a wave unless the code asks otherwise.
    pub fn default_wave_size(&self) -> u32 {
        if self.resources.wave32.is_some() { 32 } else { 64 }
    }

    /// The VGPR file for waves of `wave_size` lanes, if the processor runs them.
    pub fn register_file(&self, wave_size: u32) -> Option<RegisterFile> {
        match wave_size {
            32 => self.resources.wave32,
            64 => self.resources.wave64,
            _ => None,
        }
    }
}

impl PartialEq for Processor {
    fn eq(&self, other: &Self) -> bool {
        self.machine == other.machine
    }
}

impl Eq for Processor {}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.stepping)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_by_its_own_keys() {
        for processor in PROCESSORS {
            assert!(std::ptr::eq(Processor::by_name(processor.name).unwrap(), processor));
            assert!(std::ptr::eq(Processor::by_machine(processor.machine).unwrap(), processor));
            assert_eq!(processor.generation() as u8 + 6, processor.version.major);
            assert_eq!(processor.family, processor.generic().map(|generic| generic.name));
        }
    }

    #[test]
    fn aliases_and_versions_name_processors() {
        assert_eq!(Processor::by_name("Fiji").unwrap().name, "gfx803");
        let version = Version { major: 9, minor: 0, stepping: 10 };
        assert_eq!(Processor::by_version(version).unwrap().name, "gfx90a");
    }
}
