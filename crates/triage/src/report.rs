//! The explanation of a crash, as data. It serialises to the JSON of `gcnkit triage`.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Dispatch, Registers, Shape};

/// An address, a mask or a register's contents. It displays and serialises as `0x…`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hex(pub u64);

impl fmt::Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        crate::log::hex(&text).map(Self).ok_or_else(|| de::Error::custom("not hexadecimal"))
    }
}

/// What a simulator found at the instruction where a wave stopped. Hardware is never this exact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The kind of stop, such as `out_of_bounds`.
    pub kind: String,
    /// What happened, as a sentence.
    pub message: String,
    /// The mask of the lanes at fault; 0 if the wave as a whole is.
    pub lanes: Hex,
    /// For an access, the address of the first of them. In LDS and scratch that is an offset.
    pub address: Option<Hex>,
}

/// What happened.
#[derive(Default, Serialize)]
pub struct Report {
    /// Every wave, in the order of the input.
    pub waves: Vec<WaveReport>,
    /// The waves that stopped alike, as indices; faults come first.
    pub groups: Vec<Vec<usize>>,
    /// The fault messages.
    pub faults: Vec<Fault>,
    /// The last launch that each process logged.
    pub launches: Vec<Launch>,
    /// The code objects that were loaded.
    pub code_objects: Vec<CodeReport>,
    /// What the inputs should hold but don't.
    pub missing: Vec<String>,
    /// What was offered but couldn't be used, such as another build of the code.
    pub errors: Vec<String>,
}

impl Report {
    /// Whether a wave had stopped or a fault was logged.
    pub fn has_fault(&self) -> bool {
        !self.faults.is_empty() || self.waves.iter().any(WaveReport::has_stopped)
    }
}

/// One wave.
#[derive(Default, Serialize)]
pub struct WaveReport {
    /// Its kernel's symbol or, without the code object, the name that the input gives.
    pub kernel: Option<String>,
    /// The index of its work-group.
    pub workgroup: Option<[u32; 3]>,
    /// Its number in its work-group.
    pub wave_in_group: Option<u32>,
    /// The address at which it would go on.
    pub pc: Hex,
    /// The mask of its active lanes.
    pub exec: Option<Hex>,
    /// Why it stopped; empty if it was running.
    pub stop_reason: Vec<String>,
    /// What stopped it, if it was simulated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
    /// The lane whose variables are shown.
    pub lane: Option<u32>,
    /// That lane's index in the work-group.
    pub work_item: Option<[u32; 3]>,
    /// How many lanes it has, if any register was captured.
    pub lanes: Option<u32>,
    /// The GPU, or else the target of its code.
    pub target: Option<&'static str>,
    /// The rank or log that it is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// The number that the debug agent gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// How many more waves stopped here than the input describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<u64>,
    /// Its queue's number.
    pub queue: Option<u32>,
    /// Its launch.
    pub dispatch: Option<Dispatch>,
    /// The address of its scratch.
    pub scratch: Option<Hex>,
    /// The calls that are active at `pc`, innermost first.
    pub frames: Vec<Frame>,
    /// Why the backtrace doesn't reach the kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backtrace_stops: Option<String>,
    /// The instructions that may have stopped it, the likeliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// How many less likely ones are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_causes: Option<usize>,
    /// For the first wave of a group, the instructions around `pc` and the first cause.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listing: Vec<Line>,
    /// For the first wave of a group, the kernel's explicit arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<Variable>,
    /// Its registers, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registers: Option<Registers>,
    /// The dwords of its LDS, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lds: Option<Vec<Option<Hex>>>,
    /// The dwords of each lane's scratch, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<Vec<Vec<Option<Hex>>>>,
}

impl WaveReport {
    /// Whether it had stopped, or would never have ended.
    pub fn has_stopped(&self) -> bool {
        !self.stop_reason.is_empty() || self.diagnosis.is_some()
    }
}

/// An active call.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Frame {
    /// The function's name in the source.
    pub function: Option<Arc<str>>,
    /// The source file that it has got to.
    pub file: Option<Arc<str>>,
    /// The line.
    pub line: Option<u64>,
    /// The text of that line, if it can be had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<str>>,
    /// Whether it was inlined into the next frame.
    pub inlined: bool,
    /// Its parameters and variables.
    pub variables: Vec<Variable>,
}

/// A variable, in one lane.
#[derive(Clone, Debug, Serialize)]
pub struct Variable {
    /// Its name.
    pub name: Arc<str>,
    /// Its type.
    pub r#type: Arc<str>,
    /// Its value, as a debugger shows it.
    pub value: Option<String>,
    /// Why it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// What is wrong with an address, from the weakest sign to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The core lists no mapping there.
    Unmapped,
    /// No GPU address has such high bits.
    Invalid,
    /// A fault message names its page.
    ReportedPage,
    /// A simulator checked it.
    Checked,
}

/// An instruction that may have stopped a wave.
#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// Its address.
    pub pc: Hex,
    /// Its text.
    pub instruction: Arc<str>,
    /// The first lane at fault, if any can be told.
    pub lane: Option<u32>,
    /// The address that this lane computed.
    pub address: Option<Hex>,
    /// What is wrong with that address.
    pub evidence: Option<Evidence>,
    /// The mask of all the lanes at fault.
    pub lanes: Hex,
    /// The address that each active lane computed; empty if it is no access.
    pub addresses: Vec<Option<Hex>>,
    /// Why those are unknown or may be off.
    pub caveat: Option<&'static str>,
    /// The calls that were active there.
    pub frames: Vec<Frame>,
}

/// An instruction in a listing.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Line {
    /// Its address.
    #[serde(serialize_with = "as_hex")]
    pub pc: u64,
    /// Its text.
    pub instruction: String,
    /// Its bytes, if they are known.
    #[serde(skip)]
    pub bytes: Vec<u8>,
    /// Its place in the source, if the input gives it.
    #[serde(skip)]
    pub place: Frame,
}

fn as_hex<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    Hex(*value).serialize(serializer)
}

/// A message about a fault.
#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    /// The rank or log that it is from.
    pub process: Option<String>,
    /// Its first line.
    pub message: String,
    /// The page that it names.
    pub address: Option<Hex>,
    /// What it means, in sentences.
    pub meaning: Vec<String>,
    /// How often it was logged.
    pub count: u64,
}

/// A launch that a log names.
#[derive(Clone, Debug, Serialize)]
pub struct Launch {
    /// The rank or log that it is from.
    pub process: Option<String>,
    /// The kernel, as the log spells it.
    pub kernel: String,
    /// Whether a fault message names it. Otherwise it is only the last that was launched.
    pub is_blamed: bool,
    /// Its sizes.
    #[serde(flatten)]
    pub shape: Option<Shape>,
    /// The builds of that kernel that were found.
    pub checks: Vec<LaunchCheck>,
}

/// A launch, set against one build of its kernel.
#[derive(Clone, Debug, Serialize)]
pub struct LaunchCheck {
    /// The file that holds the kernel.
    pub file: String,
    /// Its target.
    pub target: String,
    /// What doesn't fit, or is risky.
    pub findings: Vec<String>,
}

/// A code object that was loaded.
#[derive(Clone, Debug, Serialize)]
pub struct CodeReport {
    /// Where the runtime got it.
    pub uri: String,
    /// What was added to its addresses.
    pub load_address: Hex,
    /// Where it was found. It is looked for only if a wave is in it.
    pub found: Option<String>,
}
