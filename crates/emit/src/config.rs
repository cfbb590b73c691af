//! What an [`Emitter`](crate::Emitter) builds, and for which GPU.

use std::fmt;
use std::str::FromStr;

use gcnkit_isa::Isa;
use gcnkit_target::{Setting, TargetId};

use crate::Error;

/// The form of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A relocatable ELF object.
    Object,
    /// Assembly text, as LLVM prints it.
    Text,
    /// Assembly text, with each instruction's bytes in a comment.
    TextWithEncodings,
}

/// The runtime that code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    /// ROCm: HIP, OpenCL and OpenMP.
    Hsa,
    /// AMD's graphics drivers.
    Pal,
    /// Mesa's graphics drivers.
    Mesa,
    /// None in particular.
    Unknown,
}

const OS_NAMES: [(Os, &str); 4] =
    [(Os::Hsa, "amdhsa"), (Os::Pal, "amdpal"), (Os::Mesa, "mesa3d"), (Os::Unknown, "unknown")];

/// A target triple such as `amdgcn-amd-amdhsa`, which is the default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Triple {
    /// `amd`, `mesa` or `unknown`.
    pub vendor: String,
    /// The runtime.
    pub os: Os,
    /// The fourth part, which is usually empty.
    pub environment: String,
}

impl Default for Triple {
    fn default() -> Self {
        Self { vendor: "amd".into(), os: Os::Hsa, environment: String::new() }
    }
}

impl FromStr for Triple {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.splitn(4, '-');
        if parts.next() != Some("amdgcn") {
            return Err(Error::Triple(text.into()));
        }
        let os_named = |name| OS_NAMES.iter().find(|row| row.1 == name).map(|row| row.0);
        let (vendor, os) = match (parts.next().unwrap_or(""), parts.next()) {
            (only, None) if os_named(only).is_some() => ("", os_named(only)),
            (vendor, None | Some("")) => (vendor, Some(Os::Unknown)),
            (vendor, Some(os)) => (vendor, os_named(os)),
        };
        Ok(Self {
            vendor: if vendor.is_empty() { "unknown" } else { vendor }.into(),
            os: os.ok_or_else(|| Error::Triple(text.into()))?,
            environment: parts.next().unwrap_or("").into(),
        })
    }
}

/// All four parts, as a target ID follows them.
impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let os = OS_NAMES[self.os as usize].1;
        write!(f, "amdgcn-{}-{os}-{}", self.vendor, self.environment)
    }
}

/// The settings of an [`Emitter`](crate::Emitter).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The GPU and its modes.
    pub target: TargetId,
    /// Its instructions, with the wave size.
    pub isa: Isa,
    /// The runtime.
    pub triple: Triple,
    /// The form of the result.
    pub format: Format,
    /// 4, 5 or 6, the default.
    pub code_object_version: u8,
    /// 2 to 5; 4 by default. Naming file 0 of the line table raises it to 5.
    pub dwarf_version: u8,
    /// Where relative file names in debug information start, until file 0 says otherwise.
    pub compilation_directory: String,
    /// The augmentation string of `.debug_frame`'s CIEs. AMD's fork of LLVM writes `[llvm:v0.0]`.
    pub frame_augmentation: String,
    /// Whether kernels keep a work-group in one compute unit unless they say otherwise.
    pub cu_mode: bool,
    /// Whether kernels may split a work-group unless they say otherwise.
    pub thread_group_split: bool,
    /// The column at which comments start in text.
    pub comment_column: usize,
}

impl Config {
    /// The defaults for an AMDHSA object for `target`.
    pub fn new(target: TargetId) -> Result<Self, Error> {
        let config = Self {
            target,
            isa: Isa::new(target.processor.name)?,
            triple: Triple::default(),
            format: Format::Object,
            code_object_version: 6,
            dwarf_version: 4,
            compilation_directory: ".".into(),
            frame_augmentation: String::new(),
            cu_mode: false,
            thread_group_split: false,
            comment_column: 40,
        };
        match target.xnack {
            Setting::On => config.with_features("+xnack"),
            _ => Ok(config),
        }
    }

    /// Selects the form of the result.
    pub fn with_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Applies a list such as `+wavefrontsize64,-xnack`, as LLVM's `-mattr` takes it.
    pub fn with_features(mut self, features: &str) -> Result<Self, Error> {
        let features = features.to_ascii_lowercase();
        let mut for_instructions = Vec::new();
        for feature in features.split(',').filter(|feature| !feature.is_empty()) {
            let on = !feature.starts_with('-');
            let require = |setting: &mut Setting| {
                if *setting != Setting::Unsupported {
                    *setting = Setting::from_bool(on);
                }
            };
            match feature.trim_start_matches(['+', '-']) {
                "cumode" => self.cu_mode = on,
                "tgsplit" => self.thread_group_split = on,
                "sramecc" => require(&mut self.target.sramecc),
                "xnack" => {
                    require(&mut self.target.xnack);
                    for_instructions.push(feature);
                }
                _ => for_instructions.push(feature),
            }
        }
        if !for_instructions.is_empty() {
            self.isa = self.isa.with_features(&for_instructions.join(","))?;
        }
        Ok(self)
    }

    /// The triple and the target ID, as `.amdgcn_target` and the metadata spell them.
    pub fn target_name(&self) -> String {
        let target = match self.triple.os {
            Os::Hsa => self.target,
            _ => TargetId::new(self.target.processor),
        };
        format!("{}-{target}", self.triple)
    }
}
