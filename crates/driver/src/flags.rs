//! The options of clang's driver that bear on debug information, and which jobs each reaches.

use crate::Mode;

/// What an option asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Off,
    Directives,
    Lines,
    Full,
    /// Full information, which a later `-g0` doesn't undo.
    Modules,
    /// Full information, tuned for a debugger; `true` for LLDB, which wants every type.
    Tuned(bool),
    /// Full information as DWARF, of this version or the default.
    Dwarf(Option<u8>),
    CodeView,
    /// `-gcodeview` handed past the driver, which adds the format and changes nothing else.
    FrontendCodeView,
    DefaultVersion(u8),
    Standalone(bool),
    UnusedTypes(bool),
    Optimise(bool),
    /// Keeps optimised CUDA code debuggable.
    DeviceDebug(bool),
}

/// Which drivers take a spelling.
#[derive(Clone, Copy, PartialEq)]
enum Taken {
    Gcc,
    Cl,
    Both,
}

#[rustfmt::skip]
const SPELLINGS: &[(&[&str], Taken, Effect)] = &[
    (&["-g0", "-ggdb0"], Taken::Gcc, Effect::Off),
    (&["-gline-directives-only"], Taken::Both, Effect::Directives),
    (&["-gline-tables-only"], Taken::Both, Effect::Lines),
    (&["-g1", "-gmlt", "-ggdb1"], Taken::Gcc, Effect::Lines),
    (&["-g"], Taken::Both, Effect::Full),
    (&["-g2", "-g3", "-gfull", "-gused", "-gdwarf32", "-gdwarf64", "--debug"], Taken::Gcc, Effect::Full),
    (&["/Z7", "-Z7", "/Zi", "-Zi"], Taken::Cl, Effect::Full),
    (&["-ggdb", "-ggdb2", "-ggdb3", "-gsce", "-gdbx"], Taken::Gcc, Effect::Tuned(false)),
    (&["-gmodules"], Taken::Gcc, Effect::Modules),
    (&["-glldb"], Taken::Gcc, Effect::Tuned(true)),
    (&["-gdwarf"], Taken::Both, Effect::Dwarf(None)),
    (&["-gdwarf-2"], Taken::Gcc, Effect::Dwarf(Some(2))),
    (&["-gdwarf-3"], Taken::Gcc, Effect::Dwarf(Some(3))),
    (&["-gdwarf-4"], Taken::Gcc, Effect::Dwarf(Some(4))),
    (&["-gdwarf-5"], Taken::Gcc, Effect::Dwarf(Some(5))),
    (&["-gdwarf-6"], Taken::Gcc, Effect::Dwarf(Some(6))),
    (&["-gcodeview"], Taken::Both, Effect::CodeView),
    (&["-fstandalone-debug", "-fno-limit-debug-info"], Taken::Both, Effect::Standalone(true)),
    (&["-fno-standalone-debug", "-flimit-debug-info"], Taken::Both, Effect::Standalone(false)),
    (&["-fno-eliminate-unused-debug-types"], Taken::Both, Effect::UnusedTypes(true)),
    (&["-feliminate-unused-debug-types"], Taken::Both, Effect::UnusedTypes(false)),
    (&["--cuda-noopt-device-debug"], Taken::Both, Effect::DeviceDebug(true)),
    (&["--no-cuda-noopt-device-debug"], Taken::Both, Effect::DeviceDebug(false)),
    (&["-O0"], Taken::Gcc, Effect::Optimise(false)),
    (&["-O", "-O1", "-O2", "-O3", "-O4", "-Os", "-Oz", "-Og", "-Ofast"], Taken::Gcc, Effect::Optimise(true)),
    (&["/Od", "-Od"], Taken::Cl, Effect::Optimise(false)),
    (&["/O1", "-O1", "/O2", "-O2", "/Os", "-Os", "/Ot", "-Ot", "/Ox", "-Ox"], Taken::Cl, Effect::Optimise(true)),
];

/// Options whose value is the next word, which is then neither an option nor an input.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "-o", "-x", "-I", "-D", "-U", "-L", "-B", "-F", "-MF", "-MJ", "-include", "-include-pch",
    "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot", "-target", "-mllvm",
    "-Xclang", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xoffload-linker", "-Xcuda-ptxas",
    "-Xcuda-fatbinary", "-Xs", "--param", "--config", "--language", "--output",
    "/I", "/D", "/U", "/FI", "/Tc", "/Tp", "-imsvc", "/imsvc",
];
/// In a cl-style command these choose the run-time library.
const WITH_VALUE_IN_GCC: &[&str] = &["-MT", "-MQ"];
const FAMILIES_WITH_VALUE: &[&str] = &["-Xopenmp-target", "-Xsycl-target"];

const PASS_THROUGH: [&str; 2] = ["/clang:", "-clang:"];

/// The jobs that an option is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope<'a> {
    All,
    /// What follows `-Xarch_`: `host`, `device`, a GPU or an architecture.
    Arch(&'a str),
    /// `-Xopenmp-target`, with a triple or none.
    OpenMp(&'a str),
}

/// An option or an input, with its value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Argument<'a> {
    pub word: &'a str,
    pub value: Option<&'a str>,
    pub scope: Scope<'a>,
    /// How it is spelled, which after `/clang:` is gcc's way.
    pub mode: Mode,
    /// Whether it follows `--`.
    pub is_input: bool,
}

/// Where options end: at `--` or, in a cl-style command, at `/link`.
pub(crate) fn ends_options(word: &str, mode: Mode) -> bool {
    word == "--" || mode == Mode::Cl && matches!(word, "/link" | "-link")
}

/// The arguments in the order in which they count: those after `/clang:` come last.
pub(crate) fn arguments<S: AsRef<str>>(words: &[S], mode: Mode) -> Vec<Argument<'_>> {
    let (mut all, mut passed) = (Vec::with_capacity(words.len()), Vec::new());
    read(words.iter().map(AsRef::as_ref), mode, &mut all, &mut passed);
    read(passed.into_iter(), Mode::Gcc, &mut all, &mut Vec::new());
    all
}

fn read<'a>(
    mut words: impl Iterator<Item = &'a str>,
    mode: Mode,
    all: &mut Vec<Argument<'a>>,
    passed: &mut Vec<&'a str>,
) {
    while let Some(word) = words.next() {
        let plain = Argument { word, value: None, scope: Scope::All, mode, is_input: false };
        let through = PASS_THROUGH.iter().find_map(|prefix| word.strip_prefix(prefix));
        if ends_options(word, mode) {
            let inputs = words.take_while(|_| word == "--");
            return all.extend(inputs.map(|word| Argument { word, is_input: true, ..plain }));
        } else if let (Some(inner), Mode::Cl) = (through, mode) {
            passed.push(inner);
        } else if let (Some(scope), Mode::Gcc) = (scope_of(word), mode) {
            all.extend(words.next().map(|word| Argument { word, scope, ..plain }));
        } else {
            let has_value = WITH_VALUE.contains(&word)
                || mode == Mode::Gcc && WITH_VALUE_IN_GCC.contains(&word)
                || FAMILIES_WITH_VALUE.iter().any(|family| word.starts_with(family));
            all.push(Argument { value: has_value.then(|| words.next()).flatten(), ..plain });
        }
    }
}

fn scope_of(word: &str) -> Option<Scope<'_>> {
    let openmp = || Some(word.strip_prefix("-Xopenmp-target")?.trim_start_matches('='));
    word.strip_prefix("-Xarch_").map(Scope::Arch).or_else(|| openmp().map(Scope::OpenMp))
}

impl Argument<'_> {
    pub fn effect(&self) -> Option<Effect> {
        if self.is_input {
            return None;
        }
        if (self.word, self.value) == ("-Xclang", Some("-gcodeview"))
            || self.word == "-Xclang=-gcodeview"
        {
            return Some(Effect::FrontendCodeView);
        }
        if let (Some(version), Mode::Gcc) =
            (self.word.strip_prefix("-fdebug-default-version="), self.mode)
        {
            return version.parse().ok().map(Effect::DefaultVersion);
        }
        let word = if self.word.starts_with("--debug=") { "--debug" } else { self.word };
        let refused = if self.mode == Mode::Gcc { Taken::Cl } else { Taken::Gcc };
        SPELLINGS.iter().find(|row| row.1 != refused && row.0.contains(&word)).map(|row| row.2)
    }

    /// Whether it looks like a request for debug information, which a cl-style driver ignores.
    pub fn is_ignored(&self) -> bool {
        let is_gcc_option =
            || self.word.starts_with("-g") && Self { mode: Mode::Gcc, ..*self }.effect().is_some();
        self.mode == Mode::Cl
            && !self.is_input
            && self.effect().is_none()
            && (matches!(self.word, "/ZI" | "-ZI")
                || self.word.starts_with("-Xarch_")
                || is_gcc_option())
    }

    /// As the user would know it.
    pub fn spelling(&self) -> String {
        let prefix = match self.scope {
            Scope::All => String::new(),
            Scope::Arch(arch) => format!("-Xarch_{arch} "),
            Scope::OpenMp(_) => "-Xopenmp-target ".to_owned(),
        };
        prefix + self.word + &self.value.map(|value| format!(" {value}")).unwrap_or_default()
    }
}
