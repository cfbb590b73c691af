//! A whole command line: its compiler, its host, its sources and its devices.

use std::path::Path;

use crate::compiler::Program;
use crate::flags::{self, Argument, Scope};
use crate::words::{Expander, Quoting};
use crate::{Compiler, Device, Error, Mode, Model, Toolchain};

/// A compiler command, with its response files read.
#[derive(Clone, Debug)]
pub struct Command {
    /// The word that names the compiler.
    pub program: String,
    /// `None` if the program is no driver that we know, such as gcc or nvcc.
    pub toolchain: Option<Toolchain>,
    /// The device jobs.
    pub devices: Vec<Device>,
    /// Whether it compiles host code, which one that only links or preprocesses doesn't.
    pub has_host: bool,
    /// The index of the word that added flags go before, which may be one past the last.
    pub insertion: usize,
    /// The words after the compiler's name, and how many come before the insertion.
    pub(crate) flags: (Vec<String>, usize),
}

/// By `-x` and by the ending of a file's name. Sources that aren't C++ stay so under `hipcc`.
#[rustfmt::skip]
const LANGUAGES: [(Language, &[&str], &[&str]); 4] = [
    (Language::Hip, &["hip", "hip-cpp-output"], &["hip", "hipi"]),
    (Language::Cuda, &["cuda", "cu", "cuda-cpp-output"], &["cu", "cui"]),
    (Language::Cpp, &["c++", "c++-cpp-output", "c++-module"], &["cpp", "cc", "cxx", "c++", "cp", "C", "CC", "CPP", "CXX", "ii", "cppm"]),
    (Language::C, &["c", "cpp-output", "cl", "clcpp"], &["c", "i", "cl", "clcpp"]),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Language {
    C,
    Cpp,
    Cuda,
    Hip,
}

/// With these no code is written.
const NO_CODE: [&str; 10] =
    ["-E", "/E", "/EP", "/P", "-M", "-MM", "-fsyntax-only", "/Zs", "-cc1", "-cc1as"];
const HOST_ONLY: [&str; 3] = ["--offload-host-only", "--cuda-host-only", "-fsycl-host-only"];
const DEVICE_ONLY: [&str; 3] =
    ["--offload-device-only", "--cuda-device-only", "-fsycl-device-only"];
const BOTH_SIDES: [&str; 2] = ["--offload-host-device", "--cuda-compile-host-device"];
const ARCH_OPTIONS: [&str; 3] = ["--offload-arch=", "--cuda-gpu-arch=", "--amdgpu-target="];
const NO_ARCH_OPTIONS: [&str; 2] = ["--no-offload-arch=", "--no-cuda-gpu-arch="];
const TRIPLE_OPTIONS: [&str; 4] =
    ["--offload-targets=", "--offload=", "-fopenmp-targets=", "-fsycl-targets="];

const AMDGPU: &str = "amdgcn-amd-amdhsa";
const NVPTX: &str = "nvptx64-nvidia-cuda";
/// The triple of a GPU, by the start of its name. The last rows are for Intel's `-fsycl-targets`.
const TRIPLES: [(&str, &str); 6] = [
    ("amdgcnspirv", "spirv64-amd-amdhsa"),
    ("gfx", AMDGPU),
    ("sm_", NVPTX),
    ("amd_gpu_", AMDGPU),
    ("nvidia_gpu_", NVPTX),
    ("intel_gpu_", "spir64_gen-unknown-unknown"),
];

impl Command {
    /// Reads `words`, of which the first is the compiler or a launcher before it. Response files
    /// are relative to `directory`. `compiler` overrides what the program's name says.
    pub fn parse(
        words: &[impl AsRef<str>],
        directory: &Path,
        compiler: Option<Compiler>,
    ) -> Result<Self, Error> {
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        if words.is_empty() {
            return Err(Error::Empty);
        }
        let mut leading = words.iter().take_while(|word| !word.starts_with('-')).enumerate();
        let named = leading.find_map(|(at, word)| Some((at, Program::installed(word, directory)?)));
        let is_named = named.is_some() || compiler.is_some();
        let (position, mut program) = named.unwrap_or((0, Program::UNNAMED));
        program.compiler = compiler.unwrap_or(program.compiler);

        let given = &words[position + 1..];
        let mut expander = Expander::new(directory, quoting(given, &program));
        let (mut flags, mut starts) = (Vec::with_capacity(given.len()), Vec::new());
        for word in given {
            starts.push(flags.len());
            expander.expand((*word).to_owned(), 0, &mut flags)?;
        }
        program.mode = mode(&flags, &program);
        let end = flags.iter().position(|word| flags::ends_options(word, program.mode));
        let insertion =
            end.map_or(given.len(), |end| starts.partition_point(|&start| start <= end) - 1);
        let before = starts.get(insertion).copied().unwrap_or(flags.len());

        let options = Options(flags::arguments(&flags, program.mode));
        let language = options.language(&program);
        let (host, model) = (options.host(&program), options.model(language));
        let has_code = language.is_some() && options.last_of(&[&NO_CODE]).is_none();
        let sides = options.last_of(&[&HOST_ONLY, &DEVICE_ONLY, &BOTH_SIDES]);
        let has_devices = has_code && model != Model::None && sides != Some(0);
        let devices =
            if has_devices { options.devices(model, program.compiler) } else { Vec::new() };
        // Only clang's drivers compile these; nvcc takes CUDA too.
        let is_known =
            is_named || matches!(model, Model::Hip | Model::Sycl) || options.has_clang_arch();
        let toolchain = Toolchain { compiler: program.compiler, mode: program.mode, model, host };
        Ok(Self {
            program: words[position].to_owned(),
            toolchain: is_known.then_some(toolchain),
            has_host: has_code && (model == Model::None || sides != Some(1)),
            devices,
            insertion: position + 1 + insertion,
            flags: (flags, before),
        })
    }
}

fn mode(words: &[impl AsRef<str>], program: &Program) -> Mode {
    match words.iter().rev().find_map(|word| word.as_ref().strip_prefix("--driver-mode=")) {
        Some("cl") => Mode::Cl,
        Some(_) => Mode::Gcc,
        None => program.mode,
    }
}

fn quoting(words: &[&str], program: &Program) -> Quoting {
    match words.iter().rev().find_map(|word| word.strip_prefix("--rsp-quoting=")) {
        Some("windows") => Quoting::Windows,
        None if mode(words, program) == Mode::Cl => Quoting::Windows,
        _ => Quoting::Posix,
    }
}

struct Options<'a>(Vec<Argument<'a>>);

impl<'a> Options<'a> {
    /// The options that are for the driver itself.
    fn general(&self) -> impl DoubleEndedIterator<Item = &Argument<'a>> {
        self.0.iter().filter(|argument| argument.scope == Scope::All && !argument.is_input)
    }

    /// Which of `groups` has the last option that is in any.
    fn last_of(&self, groups: &[&[&str]]) -> Option<usize> {
        self.general()
            .rev()
            .find_map(|option| groups.iter().position(|group| group.contains(&option.word)))
    }

    fn host(&self, program: &Program) -> String {
        let given = self.general().rev().find_map(|option| match option.word {
            "-target" => option.value,
            word => word.strip_prefix("--target="),
        });
        given.map(str::to_owned).or(program.triple.clone()).unwrap_or_else(|| {
            let is_windows = program.mode == Mode::Cl || program.is_for_windows;
            let system = if is_windows { "pc-windows-msvc" } else { "unknown-linux-gnu" };
            format!("{}-{system}", std::env::consts::ARCH)
        })
    }

    /// Of the languages of its sources, the one with the most to offload.
    fn language(&self, program: &Program) -> Option<Language> {
        let (mut chosen, mut found) = (None::<&str>, None);
        for argument in self.0.iter().filter(|argument| argument.scope == Scope::All) {
            let Argument { word, value, is_input, mode, .. } = *argument;
            let is_option = word.starts_with('-') && word != "-";
            let source = match word {
                _ if is_input => word,
                "-x" | "--language" => {
                    chosen = value;
                    continue;
                }
                _ if word.starts_with("-x") => {
                    chosen = word.get(2..);
                    continue;
                }
                "/Tp" | "/Tc" => value.unwrap_or_default(),
                // Paths on Unix start as options do, and an option may end as a source does.
                _ if is_option
                    || mode == Mode::Cl
                        && ["/Fo", "/FI", "/D", "/I"].iter().any(|name| word.starts_with(name)) =>
                {
                    continue;
                }
                _ => word,
            };
            let ending = source.rsplit_once('.').map_or("", |(_, ending)| ending);
            let is_cl_option = mode == Mode::Cl && ending.is_empty() && source.starts_with('/');
            found = found.max(match chosen.filter(|&name| name != "none") {
                _ if is_cl_option => None,
                Some(name) => LANGUAGES.iter().find(|row| row.1.contains(&name)).map(|row| row.0),
                None => {
                    LANGUAGES.iter().find(|row| row.2.contains(&ending)).map(|row| match row.0 {
                        Language::Cpp | Language::Cuda if program.is_hipcc => Language::Hip,
                        language => language,
                    })
                }
            });
        }
        found
    }

    fn values(&self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.general()
            .filter_map(|option| value_of(option.word, names))
            .flat_map(|list| list.split(','))
    }

    fn has_clang_arch(&self) -> bool {
        self.values(&ARCH_OPTIONS).next().is_some()
    }

    fn model(&self, language: Option<Language>) -> Model {
        const OPENMP: [&str; 6] =
            ["-fopenmp", "-fopenmp=libomp", "-fopenmp=libiomp5", "-fiopenmp", "/openmp", "-openmp"];
        let has_targets = self.has_clang_arch() || self.values(&TRIPLE_OPTIONS).next().is_some();
        match language {
            Some(Language::Hip) => Model::Hip,
            Some(Language::Cuda) => Model::Cuda,
            _ if self.last_of(&[&["-fsycl", "-fsycl-device-only"], &["-fno-sycl"]]) == Some(0) => {
                Model::Sycl
            }
            _ if self.last_of(&[&OPENMP, &["-fno-openmp"]]) == Some(0) && has_targets => {
                Model::OpenMp
            }
            _ => Model::None,
        }
    }

    /// The GPUs that the command names, sorted as the driver takes them.
    fn architectures(&self) -> Vec<&'a str> {
        let mut all = std::collections::BTreeSet::new();
        for argument in self.0.iter().filter(|argument| !argument.is_input) {
            let for_openmp = matches!(argument.scope, Scope::OpenMp(_)).then_some("-march=");
            let added = value_of(argument.word, &ARCH_OPTIONS)
                .or_else(|| argument.word.strip_prefix(for_openmp?));
            all.extend(added.into_iter().flat_map(|list| list.split(',')));
            for removed in value_of(argument.word, &NO_ARCH_OPTIONS)
                .into_iter()
                .flat_map(|list| list.split(','))
            {
                if removed == "all" { all.clear() } else { _ = all.remove(removed) }
            }
        }
        all.into_iter().filter(|name| !name.is_empty()).collect()
    }

    fn devices(&self, model: Model, compiler: Compiler) -> Vec<Device> {
        let usual = match model {
            Model::Cuda => NVPTX,
            Model::Sycl if compiler.is_intel() => "spir64-unknown-unknown",
            Model::Sycl => "spirv64-unknown-unknown",
            _ => AMDGPU,
        };
        let triple_of =
            |name: &str| TRIPLES.iter().find(|row| name.starts_with(row.0)).map(|row| row.1);
        let device = |triple: &str, arch: Option<&str>| Device {
            triple: triple.to_owned(),
            arch: arch.map(str::to_owned),
        };
        let gpus = self.architectures().into_iter();
        let mut devices: Vec<_> =
            gpus.map(|gpu| device(triple_of(gpu).unwrap_or(usual), Some(gpu))).collect();
        for name in self.values(&TRIPLE_OPTIONS).collect::<std::collections::BTreeSet<_>>() {
            let triple = match triple_of(name) {
                Some(triple) => triple.to_owned(),
                None if name.contains('-') => name.to_owned(),
                None => [AMDGPU, NVPTX]
                    .into_iter()
                    .find(|triple| triple.starts_with(name))
                    .map_or_else(|| format!("{name}-unknown-unknown"), str::to_owned),
            };
            if !devices.iter().any(|device| device.triple == triple) {
                devices.push(device(&triple, None));
            }
        }
        if devices.is_empty() {
            devices.push(device(usual, None));
        }
        devices
    }
}

fn value_of<'a>(word: &'a str, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| word.strip_prefix(name))
}
