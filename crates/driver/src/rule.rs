//! The rule: from a toolchain, a job's target and the flags, to its level and format.

use serde::Serialize;

use crate::flags::{self, Argument, Effect, Scope};
use crate::{Compiler, Format, Job, Level, Mode};

/// How device code gets into a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Model {
    None,
    Hip,
    Cuda,
    OpenMp,
    Sycl,
}

/// What all the jobs of a command have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Toolchain {
    /// Whose driver it is.
    pub compiler: Compiler,
    /// How the flags are spelled.
    pub mode: Mode,
    /// The offload model.
    pub model: Model,
    /// The triple of the host.
    #[serde(skip)]
    pub host: String,
}

/// The target of a device job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// Its triple.
    pub triple: String,
    /// Its GPU, such as `gfx90a`, which `-Xarch_gfx90a` selects.
    pub arch: Option<String>,
}

/// What a triple says of debug information.
#[derive(Clone, Copy)]
pub(crate) struct Triple<'a>(pub &'a str);

impl Triple<'_> {
    fn has(self, names: &[&str]) -> bool {
        self.0.split('-').skip(1).any(|part| names.iter().any(|name| part.starts_with(name)))
    }

    /// Whether its objects are COFF.
    pub fn is_windows(self) -> bool {
        self.has(&["windows", "win32", "mingw", "cygwin"]) && !self.has(&["elf", "macho"])
    }

    pub fn is_msvc(self) -> bool {
        self.is_windows() && !self.has(&["gnu", "mingw", "cyg", "itanium"])
    }

    pub fn is_nvidia(self) -> bool {
        self.0.starts_with("nvptx")
    }

    /// SPIR or SPIR-V, but not AMD's flavour, which becomes AMDGPU code when it is loaded.
    pub fn is_spir(self) -> bool {
        self.0.starts_with("spir") && !self.has(&["amd"])
    }

    pub fn architecture(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    fn default_dwarf_version(self) -> u8 {
        let is_old = self.is_windows() && !self.has(&["cyg", "itanium"])
            || self.has(&["android", "freebsd"]);
        if is_old { 4 } else { 5 }
    }
}

/// The flags that reach one job, in order.
struct Reaching<'a>(Vec<(Effect, &'a Argument<'a>)>);

impl<'a> Reaching<'a> {
    fn last<T>(&self, pick: impl Fn(Effect) -> Option<T>) -> Option<(T, &'a Argument<'a>)> {
        self.0.iter().rev().find_map(|&(effect, flag)| Some((pick(effect)?, flag)))
    }

    fn has(&self, wanted: Effect) -> Option<&'a Argument<'a>> {
        self.last(|effect| (effect == wanted).then_some(())).map(|((), flag)| flag)
    }

    /// Whether a switch was last turned on, if it was set at all.
    fn switch(&self, make: fn(bool) -> Effect) -> Option<bool> {
        self.last(|effect| [false, true].into_iter().find(|&on| make(on) == effect))
            .map(|(on, _)| on)
    }
}

impl Toolchain {
    /// The host job, and a job for each of `devices`. `flags` are the words after the compiler's name.
    pub fn jobs(&self, devices: &[Device], flags: &[impl AsRef<str>]) -> (Job, Vec<Job>) {
        let arguments = flags::arguments(flags, self.mode);
        let mut flags: Vec<_> =
            arguments.iter().filter_map(|argument| Some((argument.effect()?, argument))).collect();
        // Only an MSVC host gives `/O2` a meaning.
        flags.retain(|(effect, flag)| {
            !matches!((effect, flag.mode), (Effect::Optimise(_), Mode::Cl))
                || Triple(&self.host).is_msvc()
        });
        let job = |device| self.job(device, &flags);
        (job(None), devices.iter().map(Some).map(job).collect())
    }

    fn job(&self, device: Option<&Device>, flags: &[(Effect, &Argument<'_>)]) -> Job {
        let triple = Triple(device.map_or(&self.host, |device| &device.triple));
        let arch = device.and_then(|device| device.arch.clone());
        let reaches = |&&(_, flag): &&(Effect, &Argument<'_>)| match flag.scope {
            Scope::All => true,
            Scope::Arch("host") => device.is_none(),
            Scope::Arch("device") => device.is_some(),
            Scope::Arch(name) => arch.as_deref() == Some(name) || name == triple.architecture(),
            Scope::OpenMp(name) => {
                self.model == Model::OpenMp
                    && device.is_some()
                    && (name.is_empty() || name == triple.0)
            }
        };
        let mut flags = Reaching(flags.iter().filter(reaches).copied().collect());
        // The driver adds these after all the others.
        flags.0.sort_by_key(|(_, flag)| matches!(flag.scope, Scope::OpenMp(_)));
        let mut job = Job { triple: triple.0.to_owned(), arch, ..Job::default() };
        let has_default_format = self.decide_level(&mut job, &flags);
        if job.level != Level::None {
            let default = match has_default_format {
                true => self.default_format(triple, device.is_some()),
                false => {
                    (Format::None, "-gmodules keeps the level on, but the driver names no format")
                }
            };
            self.decide_format(&mut job, &flags, default);
        }
        job
    }

    /// Returns whether the last flag that sets a level asks for anything.
    fn decide_level(&self, job: &mut Job, flags: &Reaching<'_>) -> bool {
        let triple = Triple(&job.triple);
        let full = if self.compiler.is_intel() { Level::Limited } else { Level::Constructor };
        let ignores_lines = self.compiler == Compiler::Intel2025_3 && triple.is_spir();
        let asked = flags.last(|effect| match effect {
            Effect::Off if flags.has(Effect::Modules).is_some() && !triple.is_nvidia() => {
                Some(full)
            }
            Effect::Off => Some(Level::None),
            Effect::Directives => Some(Level::LineDirectivesOnly),
            Effect::Lines => (!ignores_lines).then_some(Level::LineTablesOnly),
            Effect::Full | Effect::Modules | Effect::Tuned(_) | Effect::Dwarf(_) => Some(full),
            Effect::CodeView => (!self.compiler.is_intel()).then_some(full),
            _ => None,
        });
        let ignored = flags.has(Effect::Lines).filter(|_| ignores_lines);
        job.why.extend(
            ignored.map(|flag| format!("icpx 2025.3 ignores {} for SPIR-V", flag.spelling())),
        );
        let Some((level, flag)) = asked else {
            job.is_denied = ignored.is_some();
            let other = if job.is_denied { "other " } else { "" };
            job.why.push(format!("no {other}flag asks for debug information"));
            return false;
        };
        job.level = level;
        job.why.push(format!("{} is the last flag that sets a level", flag.spelling()));
        if level == full {
            job.level = extent_of_types(triple, flags).unwrap_or(full);
        }
        let is_optimised = flags.switch(Effect::Optimise) == Some(true)
            && flags.switch(Effect::DeviceDebug) != Some(true);
        if triple.is_nvidia() && is_optimised && level > Level::LineDirectivesOnly {
            job.level = Level::LineDirectivesOnly;
            job.why.push(
                "optimised NVPTX code gets only lines, without --cuda-noopt-device-debug"
                    .to_owned(),
            );
        }
        if self.model == Model::Hip && triple.is_spir() && level != Level::None {
            job.level = Level::None;
            job.why
                .push("clang drops all debug information from HIP for generic SPIR-V".to_owned());
        }
        flag.effect() != Some(Effect::Off)
    }

    fn decide_format(&self, job: &mut Job, flags: &Reaching<'_>, default: (Format, &str)) {
        let triple = Triple(&job.triple);
        let dwarf = flags.last(|effect| match effect {
            Effect::Dwarf(version) => Some(version),
            _ => None,
        });
        let codeview = flags.has(Effect::CodeView).filter(|_| !triple.is_nvidia());
        let (format, why) = match (dwarf, codeview) {
            (Some((_, one)), Some(other)) => (
                Format::Both,
                format!("{} and {} each ask for a format", one.spelling(), other.spelling()),
            ),
            (Some((_, flag)), None) => {
                (Format::Dwarf, format!("{} asks for DWARF", flag.spelling()))
            }
            (None, Some(flag)) => (
                Format::CodeView,
                format!("{} asks for CodeView, in place of DWARF", flag.spelling()),
            ),
            (None, None) => (default.0, default.1.to_owned()),
        };
        job.format = format;
        job.why.push(why);
        if job.level == Level::LineDirectivesOnly && !format.has_dwarf() {
            (job.level, job.format) = (Level::None, Format::None);
            return job.why.push("CodeView has no form for line directives alone".to_owned());
        }
        if let (Some(flag), false) = (flags.has(Effect::FrontendCodeView), format.has_codeview()) {
            job.format = format.union(Format::CodeView);
            job.why.push(format!("{} adds CodeView", flag.spelling()));
        }
        let default = flags.last(|effect| match effect {
            Effect::DefaultVersion(version) => Some(version),
            _ => None,
        });
        let usual = if self.compiler.is_intel() { 4 } else { triple.default_dwarf_version() };
        let version =
            dwarf.and_then(|(version, _)| version).or(default.map(|(version, _)| version));
        let version = if triple.is_nvidia() { 2 } else { version.unwrap_or(usual) };
        job.dwarf_version = format.has_dwarf().then_some(version);
    }

    fn default_format(&self, triple: Triple<'_>, is_device: bool) -> (Format, &'static str) {
        let follows_host = is_device && self.model == Model::Sycl && Triple(&self.host).is_msvc();
        match (self.compiler, self.mode) {
            _ if triple.is_msvc() => {
                (Format::CodeView, "CodeView is the default of an MSVC target")
            }
            _ if !follows_host || triple.is_nvidia() => {
                (Format::Dwarf, "DWARF is the target's default")
            }
            (Compiler::Intel2025_3, Mode::Gcc) => {
                (Format::Dwarf, "from 2025.3, icpx gives SYCL code DWARF under an MSVC host too")
            }
            _ => (Format::CodeView, "SYCL device code takes the format of its MSVC host"),
        }
    }
}

/// The level above the usual that flags or the target ask for, if any.
fn extent_of_types(triple: Triple<'_>, flags: &Reaching<'_>) -> Option<Level> {
    let mut tunings = flags.0.iter().filter(|(effect, flag)| {
        matches!(effect, Effect::Tuned(_)) || flag.word.starts_with("-ggdb")
    });
    let is_for_lldb =
        matches!(tunings.next_back(), Some((Effect::Tuned(true), _))) && !triple.is_nvidia();
    let by_default = is_for_lldb || triple.has(&["freebsd", "darwin", "macos"]);
    if flags.switch(Effect::UnusedTypes) == Some(true) {
        return Some(Level::UnusedTypes);
    }
    flags.switch(Effect::Standalone).unwrap_or(by_default).then_some(Level::Standalone)
}
