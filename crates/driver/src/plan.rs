//! What is wrong with the jobs of a command, and the flags that mend it.

use serde::Serialize;

use crate::rule::Triple;
use crate::{Command, Format, Job, Level, Mode, Toolchain, flags};

/// The jobs of a command as it stands, and what a launcher adds to it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    /// `None` if the program is no driver that we know.
    #[serde(flatten)]
    pub toolchain: Option<Toolchain>,
    /// `None` if no host code is compiled.
    pub host: Option<Job>,
    /// A job for each device.
    pub devices: Vec<Job>,
    /// What keeps a side from being debugged.
    pub problems: Vec<Problem>,
    /// The words that mend those problems which the command didn't ask for.
    pub added: Vec<String>,
    /// The options about debug information that a cl-style driver ignores.
    pub ignored: Vec<String>,
}

/// The kinds of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Rule {
    /// The host is asked for a format that its object files can't hold.
    HostMissing,
    /// A device gets no debug information, though the host does.
    DeviceMissing,
    /// Host and device get formats that no debugger reads together.
    Unpaired,
}

impl From<Rule> for &str {
    fn from(rule: Rule) -> Self {
        ["host-missing", "device-missing", "unpaired"][rule as usize]
    }
}

/// Something that keeps one side from being debugged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// Its kind.
    pub rule: Rule,
    /// What happens, and why.
    pub message: &'static str,
    /// The words that mend it, if any do.
    pub fix: Vec<String>,
}

/// Whether the back end for `triple` writes anything when it is asked for `format`.
pub fn is_writable(triple: &str, format: Format) -> bool {
    let triple = Triple(triple);
    format.has_dwarf() || format.has_codeview() && (triple.is_windows() || triple.is_spir())
}

/// Whether one debugger reads a host and a device that have these formats.
///
/// Machine code for a GPU has DWARF under any host. SYCL code follows the host, except that Intel's
/// `spir64` target has had DWARF under CodeView since 2025.3.
pub fn can_pair(host: Format, triple: &str, device: Format) -> bool {
    let triple = Triple(triple);
    let follows_host =
        triple.is_spir() && triple.0.starts_with("spirv") && !triple.0.contains("intel");
    device.has_dwarf() && (host.has_dwarf() || !follows_host)
        || device.has_codeview() && host.has_codeview()
}

/// What one job lacks.
#[derive(Clone, PartialEq)]
struct Need {
    rule: Rule,
    message: &'static str,
    flags: Vec<&'static str>,
    /// Whether the command says in so many words that the job should have nothing.
    is_chosen: bool,
}

impl Need {
    /// A flag for a format also asks for everything, so a lower level must be asked for again.
    fn format(rule: Rule, message: &'static str, flag: &'static str, job: &Job) -> Self {
        let level = match job.level {
            Level::LineDirectivesOnly => Some("-gline-directives-only"),
            Level::LineTablesOnly => Some("-gline-tables-only"),
            _ => None,
        };
        Self { rule, message, flags: [flag].into_iter().chain(level).collect(), is_chosen: false }
    }

    fn of_host(job: &Job) -> Option<Self> {
        let message = "the host gets no debug information: only COFF objects hold CodeView";
        (job.format != Format::None && !is_writable(&job.triple, job.format))
            .then(|| Self::format(Rule::HostMissing, message, "-gdwarf", job))
    }

    /// `host` is the format that the host has once it is mended.
    fn of_device(job: &Job, host: Format) -> Option<Self> {
        if job.level == Level::None {
            let (message, is_chosen) = match job.is_denied {
                true => (
                    "the device gets no debug information: the compiler ignores line tables for SPIR-V",
                    false,
                ),
                false => ("the host gets debug information and the device doesn't", true),
            };
            let flags =
                vec![if is_chosen && !Triple(&job.triple).is_spir() { "-gdwarf" } else { "-g" }];
            let need = Self { rule: Rule::DeviceMissing, message, flags, is_chosen };
            return (host != Format::None || job.is_denied).then_some(need);
        }
        if job.format == Format::None {
            return None;
        }
        if !is_writable(&job.triple, job.format) {
            let message = "the device gets no debug information: its back end writes no CodeView";
            return Some(Self::format(Rule::DeviceMissing, message, "-gdwarf", job));
        }
        let message = "the device's debug format isn't the host's";
        let flag = if host.has_dwarf() { "-gdwarf" } else { "-gcodeview" };
        (host != Format::None && !can_pair(host, &job.triple, job.format))
            .then(|| Self::format(Rule::Unpaired, message, flag, job))
    }
}

impl Command {
    /// What each job gets, and what to add.
    pub fn plan(&self) -> Plan {
        let Some(toolchain) = &self.toolchain else { return Plan::default() };
        let (host, devices) = toolchain.jobs(&self.devices, &self.flags.0);
        let arguments = flags::arguments(&self.flags.0, toolchain.mode);
        let ignored = arguments.iter().filter(|argument| argument.is_ignored());
        let mut plan = Plan {
            toolchain: Some(toolchain.clone()),
            host: self.has_host.then_some(host),
            devices,
            ignored: ignored.map(|argument| argument.word.to_owned()).collect(),
            ..Plan::default()
        };
        for (need, scope) in plan.needs() {
            let words =
                need.flags.iter().flat_map(|&flag| scope.iter().cloned().chain([flag.to_owned()]));
            let prefix = if toolchain.mode == Mode::Cl { "/clang:" } else { "" };
            let fix: Vec<_> = words.map(|word| format!("{prefix}{word}")).collect();
            // Flags that must go before a response file may be overridden by it.
            let fix = if self.helps(&plan, &fix) { fix } else { Vec::new() };
            if !need.is_chosen && !plan.added.ends_with(&fix) {
                plan.added.extend(fix.iter().cloned());
            }
            plan.problems.push(Problem { rule: need.rule, message: need.message, fix });
        }
        plan
    }

    /// Whether adding `words` changes any job.
    fn helps(&self, plan: &Plan, words: &[String]) -> bool {
        let (before, after) = self.flags.0.split_at(self.flags.1);
        let flags: Vec<_> = before.iter().chain(words).chain(after).collect();
        plan.toolchain.as_ref().is_some_and(|toolchain| {
            let (host, devices) = toolchain.jobs(&self.devices, &flags);
            let old = plan.devices.iter().chain(&plan.host);
            old.zip(devices.iter().chain([&host])).any(|(old, new)| old.format != new.format)
        })
    }
}

impl Plan {
    /// Each need, with the narrowest option that reaches just the jobs that have it.
    fn needs(&self) -> Vec<(Need, Option<String>)> {
        let of_host = self.host.as_ref().and_then(Need::of_host);
        let host_format = self.host.as_ref().map_or(Format::None, |host| host.format);
        let host_format = if of_host.is_some() { Format::Dwarf } else { host_format };
        let of_devices: Vec<_> =
            self.devices.iter().map(|job| Need::of_device(job, host_format)).collect();
        let is_for_all = of_host.as_ref().is_some_and(|host| {
            of_devices.iter().all(|need| {
                need.as_ref().is_some_and(|need| need.flags == host.flags && !need.is_chosen)
            })
        });
        let scope = |name: &str| (!is_for_all).then(|| format!("-Xarch_{name}"));
        let mut needs: Vec<_> = of_host.into_iter().map(|need| (need, scope("host"))).collect();
        if of_devices.iter().all(|need| *need == of_devices[0]) {
            needs.extend(
                of_devices.into_iter().next().flatten().map(|need| (need, scope("device"))),
            );
            return needs;
        }
        for (job, need) in self.devices.iter().zip(of_devices) {
            let triple = Triple(&job.triple);
            let name = job.arch.as_deref().unwrap_or(triple.architecture());
            needs.extend(need.map(|need| (need, scope(name))));
        }
        needs
    }
}
