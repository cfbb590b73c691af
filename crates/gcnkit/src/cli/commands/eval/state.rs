//! The file that `--state` names: a wave's registers and memory, as JSON.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use gcnkit::container::Input;
use gcnkit::debuginfo::expr::hex_bytes;
use gcnkit::debuginfo::wave::{AddressSpace, Apertures, Snapshot, WaveState};
use gcnkit::debuginfo::{Register, RegisterKind};
use serde::Deserialize;

/// The size of each aperture of the generic address space.
const APERTURE_SIZE: u64 = 1 << 32;

/// A JSON number, or a string with one: JSON's own numbers are inexact past 53 bits.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Integer(pub u64);

impl TryFrom<serde_json::Value> for Integer {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let number = match &value {
            serde_json::Value::String(text) => integer(text),
            _ => value.as_u64().or(value.as_i64().map(|negative| negative as u64)),
        };
        number.map(Self).ok_or_else(|| format!("{value} is no integer"))
    }
}

/// A number in decimal, or in hexadecimal after `0x`.
pub fn integer(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an integer, or a list with an integer or null for each lane")]
enum Contents {
    One(Integer),
    Lanes(Vec<Option<Integer>>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Block {
    space: String,
    address: Integer,
    bytes: String,
    lane: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ApertureBases {
    local: Option<Integer>,
    private: Option<Integer>,
}

/// What `eval` takes in place of debug information. Locations are given as expressions.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Surroundings {
    pub iteration: Option<u64>,
    pub cfa: Option<String>,
    pub frame_base: Option<String>,
    pub object: Option<String>,
    pub entry_registers: BTreeMap<String, String>,
    pub base_types: BTreeMap<String, String>,
    pub entries: BTreeMap<String, String>,
    pub addresses: Vec<Integer>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    wave_size: Option<u32>,
    lane: Option<u32>,
    pc: Option<Integer>,
    exec: Option<Integer>,
    load_bias: Integer,
    registers: BTreeMap<String, Contents>,
    memory: Vec<Block>,
    apertures: ApertureBases,
    context: Surroundings,
}

/// The flags that describe a wave.
#[derive(clap::Args)]
pub struct WaveFlags {
    /// A JSON file with the wave's registers and memory; see docs/locations.md
    #[arg(long, value_name = "FILE")]
    pub state: Option<std::path::PathBuf>,
    /// The lane that stands for the source thread [default: the state's, or its first active one]
    #[arg(long, value_name = "N")]
    lane: Option<u32>,
    /// 32 or 64 [default: the state's, or the code object's, or 64]
    #[arg(long, value_name = "N")]
    wave_size: Option<u32>,
}

/// The flags, and the file that they name.
pub struct Described<'a> {
    flags: &'a WaveFlags,
    file: File,
}

/// A wave, as far as it was described.
pub struct State {
    pub wave: Snapshot,
    pub lane: Option<u32>,
    pub surroundings: Surroundings,
    /// Whether there was a file. Without one, results are formulas.
    pub is_captured: bool,
}

impl WaveFlags {
    pub fn read(&self) -> Result<Described<'_>> {
        let read = |path: &Path| -> Result<File> {
            let input = Input::open(path)?;
            let (text, ..) = encoding_rs::UTF_8.decode(input.bytes());
            serde_json::from_str(&text).with_context(|| path.display().to_string())
        };
        let file = self.state.as_deref().map(read);
        Ok(Described { flags: self, file: file.transpose()?.unwrap_or_default() })
    }
}

impl Described<'_> {
    pub fn load_bias(&self) -> u64 {
        self.file.load_bias.0
    }

    /// The address in memory at which the wave stopped.
    pub fn pc(&self) -> Option<u64> {
        match self.file.registers.get("pc") {
            Some(Contents::One(pc)) => Some(pc.0),
            _ => self.file.pc.map(|pc| pc.0),
        }
    }

    /// `usual` applies if neither the flags nor the file give a size.
    pub fn wave_size(&self, usual: u32) -> Result<u32> {
        let wave_size = self.flags.wave_size.or(self.file.wave_size).unwrap_or(usual);
        ensure!(matches!(wave_size, 32 | 64), "a wave has 32 or 64 lanes, not {wave_size}");
        Ok(wave_size)
    }

    pub fn build(self, usual_wave_size: u32) -> Result<State> {
        let wave_size = self.wave_size(usual_wave_size)?;
        let Self { flags, file } = self;
        let mut wave = Snapshot::new(wave_size);
        let name = || flags.state.clone().unwrap_or_default().display().to_string();
        file.fill(&mut wave).with_context(name)?;
        let lane = flags.lane.or(file.lane).or_else(|| first_active_lane(&wave));
        check_lane(lane.unwrap_or(0), wave_size)?;
        Ok(State { wave, lane, surroundings: file.context, is_captured: flags.state.is_some() })
    }
}

fn check_lane(lane: u32, wave_size: u32) -> Result<u32> {
    ensure!(lane < wave_size, "a wave of {wave_size} has no lane {lane}");
    Ok(lane)
}

fn first_active_lane(wave: &Snapshot) -> Option<u32> {
    let (exec, mut mask) = (Register::new(RegisterKind::Exec, 0, wave.wave_size)?, [0; 8]);
    let is_known = wave.read_register(exec, 0, &mut mask[..wave.wave_size as usize / 8]);
    Some(u64::from_le_bytes(mask).trailing_zeros()).filter(|&lane| is_known && lane < 64)
}

/// The register that the file calls `name`.
pub fn register(name: &str, wave_size: u32) -> Result<Register> {
    Register::parse(&name.to_ascii_lowercase(), wave_size)
        .ok_or_else(|| anyhow!("`{name}` is no register"))
}

fn set_register(wave: &mut Snapshot, name: &str, contents: &Contents) -> Result<()> {
    let register = register(name, wave.wave_size)?;
    let is_vector = register.kind().is_some_and(RegisterKind::is_vector);
    let (size, count) =
        if is_vector { (4, wave.wave_size as usize) } else { (register.size().unwrap_or(0), 1) };
    let values = match contents {
        Contents::One(value) => &vec![Some(*value); count],
        Contents::Lanes(lanes) if is_vector && lanes.len() <= count => lanes,
        Contents::Lanes(lanes) => bail!("{name} doesn't have {} lanes", lanes.len()),
    };
    for (value, lane) in values.iter().zip(0..) {
        let Some(Integer(value)) = *value else { continue };
        let fits = size == 8 || u32::try_from(value).is_ok() || i32::try_from(value as i64).is_ok();
        ensure!(fits, "{value:#x} doesn't fit in {name}");
        wave.set_register(register, size * lane, &value.to_le_bytes()[..size as usize]);
    }
    Ok(())
}

impl File {
    fn fill(&self, wave: &mut Snapshot) -> Result<()> {
        for (name, value) in [("pc", self.pc), ("exec", self.exec)] {
            value.map(|value| set_register(wave, name, &Contents::One(value))).transpose()?;
        }
        self.registers
            .iter()
            .try_for_each(|(name, contents)| set_register(wave, name, contents))?;
        let window = |base: Option<Integer>| {
            base.map_or(0..0, |Integer(base)| base..base.saturating_add(APERTURE_SIZE))
        };
        wave.apertures = Apertures {
            local: window(self.apertures.local),
            private: window(self.apertures.private),
        };
        for block in &self.memory {
            let space =
                AddressSpace::named(&block.space).filter(|&space| space != AddressSpace::Generic);
            let space = space.ok_or_else(|| {
                anyhow!(
                    "`{}` is not global, local, region, private_lane or private_wave",
                    block.space
                )
            })?;
            let lane = block.lane.or(self.lane);
            ensure!(
                space != AddressSpace::PrivateLane || lane.is_some(),
                "private_lane memory needs a `lane`"
            );
            let bytes = hex_bytes(block.bytes.to_ascii_lowercase().split_whitespace())
                .map_err(anyhow::Error::msg)?;
            wave.set_memory(
                space,
                check_lane(lane.unwrap_or(0), wave.wave_size)?,
                block.address.0,
                &bytes,
            );
        }
        Ok(())
    }
}
