//! The waves that the debug agent prints, in each of its formats. Lines that aren't known are the
//! program's own, and are skipped.

use std::borrow::Cow;

use gcnkit_debuginfo::wave::Apertures;
use gcnkit_target::Processor;
use rustc_hash::FxHashSet;

use super::hex;
use crate::report::{Frame, Hex, Line};
use crate::{Crash, Dispatch, Loaded, Position, Registers, Wave, Words};

/// No memory block that the agent prints is larger, in bytes.
const LARGEST_BLOCK: u64 = 1 << 20;
/// Vector registers are gathered at this width, until the wave's own is known.
const MOST_LANES: usize = 64;
const SPECIAL_REGISTERS: [&str; 15] = [
    "m0",
    "exec",
    "vcc",
    "status",
    "mode",
    "trapsts",
    "xnack_mask",
    "flat_scratch",
    "scratch_base",
    "state_priv",
    "excp_flag_priv",
    "excp_flag_user",
    "trap_ctrl",
    "csp",
    "fork_ptr",
];

#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    Registers,
    /// The first version prints vector registers a lane at a time.
    Lane(usize),
    Lds,
    Kernarg,
    Listing,
    Done,
}

/// A wave that is being read.
#[derive(Default)]
struct Draft {
    wave: Wave,
    block: Block,
    /// Whether the trap registers tell its work-group.
    has_identity: bool,
    uri: Option<String>,
    loaded: Option<(u64, Option<u64>)>,
    /// The source line that the listing has got to.
    place: Frame,
}

#[derive(Default)]
pub struct Reader {
    drafts: Vec<Draft>,
    /// Only the first version names it.
    processor: Option<&'static Processor>,
}

impl Reader {
    pub fn read(&mut self, line: &str) {
        if let Some(draft) = header(line).or_else(|| self.first_version_header(line)) {
            self.drafts.push(draft);
        } else if let Some(draft) = self.drafts.last_mut()
            && !draft.start_block(line)
        {
            draft.read(line);
        }
    }

    /// Reads a line that is known to start nothing.
    pub fn read_numbers(&mut self, line: &str) {
        if let Some(draft) = self.drafts.last_mut() {
            draft.read(line);
        }
    }

    /// Takes note of the GPU that a fault message names.
    pub fn read_message(&mut self, line: &str) {
        if let Some((_, name)) = line.split_once("GPU agent: AMD ") {
            self.processor = Processor::by_name(name.trim());
        }
    }

    fn first_version_header(&self, line: &str) -> Option<Draft> {
        let (before, after) = line.split_once(" wavefront(s) found in ")?;
        let (state, pc) = after.split_once("@PC:")?;
        let count: u64 = before.rsplit(' ').next()?.parse().ok()?;
        let is_at_fault = state.contains("XNACK");
        let wave = Wave {
            pc: hex(pc.trim())?,
            processor: self.processor,
            is_at_fault,
            stop_reason: vec![if is_at_fault { "memory_violation" } else { "trap" }.into()],
            unlisted: count.saturating_sub(1),
            registers: Registers { lanes: 64, ..Registers::default() },
            ..Wave::default()
        };
        Some(Draft { wave, ..Draft::default() })
    }

    pub fn finish(self, process: &Option<String>, crash: &mut Crash) {
        let mut seen = FxHashSet::default();
        for mut draft in self.drafts {
            if let Some((bias, end)) = draft.loaded {
                let uri = draft.uri.take().unwrap_or_default();
                let loaded = Loaded { uri, bias, end, process: process.clone() };
                if seen.insert(loaded.clone()) {
                    crash.loaded.push(loaded);
                }
            }
            if draft.wave.exec().is_none() {
                let pc = draft.wave.pc;
                crash.missing.push(format!("the registers of a wave at {pc:#x} are not all there"));
            }
            crash.waves.push(Wave { process: process.clone(), ..draft.finish() });
        }
        crash.missing.dedup();
    }
}

fn header(line: &str) -> Option<Draft> {
    let line = &line[line.find("wave_")?..];
    let found = pattern!(
        r"wave_([0-9]+): +pc=0[xX]([0-9a-fA-F]+)(.*)\((?:running|stopped(?:, reason: *([A-Za-z_0-9| ]*))?)\)"
    )
    .captures(line)?;
    let middle = &found[3];
    let address = |key| {
        let (_, rest) = middle.rsplit_once(key)?;
        hex(rest.split([' ', ',', ')']).next()?).map(Hex)
    };
    let (entry, kernarg) = (address("kernel_code_entry="), address("kernargs="));
    let reasons = found.get(4).map_or("", |reasons| reasons.as_str()).to_ascii_lowercase();
    let reasons = reasons.split('|').map(str::trim).filter(|name| !matches!(*name, "" | "none"));
    let wave = Wave {
        id: found[1].parse().ok(),
        pc: hex(&found[2])?,
        stop_reason: reasons
            .map(|name| name.replace("aperture_violation", "address_error"))
            .collect(),
        dispatch: entry.map(|_| Dispatch { entry, kernarg, ..Dispatch::default() }),
        kernel: middle.split_once('<').and_then(|(_, rest)| Some(rest.rsplit_once('>')?.0.into())),
        ..Wave::default()
    };
    let has_identity = entry.is_some() || !middle.contains("kernel_code_entry");
    Some(Draft { wave, has_identity, ..Draft::default() })
}

impl Draft {
    fn read(&mut self, line: &str) {
        match self.block {
            Block::Registers | Block::Lane(_) => self.read_registers(line),
            Block::Lds | Block::Kernarg => self.read_memory(line),
            Block::Listing => self.read_listing(line),
            Block::Done => None,
        };
    }

    fn start_block(&mut self, line: &str) -> bool {
        let heading = pattern!(
            r"registers:$|Lane 0x[0-9A-Fa-f]+$|Local memory content|Global memory \(|Disassembly(?::$| for function )|Faulty Code Object|End of disassembly"
        );
        let Some(found) = heading.find(line).filter(|_| self.block != Block::Done) else {
            return false;
        };
        let (heading, rest) = (found.as_str(), &line[found.end()..]);
        self.block = match heading.split([' ', ':']).collect::<Vec<_>>()[..] {
            ["registers", ..] => Block::Registers,
            ["Lane", lane] => Block::Lane(hex(lane).unwrap_or(u64::MAX) as usize),
            ["Local", ..] => Block::Lds,
            ["Global", ..] => Block::Kernarg,
            ["End", ..] => Block::Done,
            _ => Block::Listing,
        };
        if heading.ends_with("function ") {
            self.wave.function = Some(rest.trim_end_matches(':').into());
        }
        true
    }

    fn read_registers(&mut self, line: &str) -> Option<()> {
        let registers = &mut self.wave.registers;
        if let Some((name, lanes)) = split_at_first_lane(line) {
            let (file, index) = numbered(name.rsplit([' ', '\t', ':', '|']).next()?)?;
            let words = if file == "a" { &mut registers.agprs } else { &mut registers.vgprs };
            let values = lanes.split_ascii_whitespace().step_by(2).take(MOST_LANES);
            for (lane, value) in values.take_while(|value| value.len() == 8).enumerate() {
                words.set(index * MOST_LANES + lane, hex(value)? as u32);
                registers.lanes = registers.lanes.max(if lane < 32 { 32 } else { 64 });
            }
            return Some(());
        }
        for (name, digits) in pairs(line) {
            let has_capitals = name.bytes().any(|byte| byte.is_ascii_uppercase());
            let name =
                if has_capitals { name.to_ascii_lowercase().into() } else { Cow::from(name) };
            let value = hex(digits)?;
            match (numbered(&name), self.block) {
                (Some(("s", index)), _) => registers.sgprs.set(index, value as u32),
                (Some(("ttmp", index)), _) => registers.ttmps.set(index, value as u32),
                (Some(("v", index)), Block::Lane(lane @ ..MOST_LANES)) => {
                    registers.vgprs.set(index * MOST_LANES + lane, value as u32);
                }
                _ if SPECIAL_REGISTERS.contains(&&*name) && registers.named(&name).is_none() => {
                    if name == "exec" {
                        registers.lanes = registers.lanes.max(4 * digits.len() as u32);
                    }
                    registers.special.push((name.into_owned().into(), value));
                }
                _ => {}
            }
        }
        Some(())
    }

    fn read_memory(&mut self, line: &str) -> Option<()> {
        let (before, values) = line.rsplit_once(':')?;
        let address = hex(before.rsplit_once('x').filter(|(zero, _)| zero.ends_with('0'))?.1)?;
        let (start, words) = match &mut self.wave.global {
            _ if self.block == Block::Lds => (0, &mut self.wave.lds),
            (start, words) => {
                *start = if words.count() == 0 { address } else { *start };
                (*start, words)
            }
        };
        // Blanks stand for the dwords before an unaligned start.
        let blanks = (values.len() - values.trim_start().len()) / 9;
        let offset = address.checked_sub(start).filter(|&offset| offset < LARGEST_BLOCK)?;
        let values = values.split_ascii_whitespace().take_while(|value| value.len() == 8);
        for (value, index) in values.zip(offset as usize / 4 + blanks..) {
            words.set(index, hex(value)? as u32);
        }
        Some(())
    }

    fn read_listing(&mut self, line: &str) -> Option<()> {
        let instruction = pattern!(r"0x([0-9a-fA-F]+)(?: <[+-]?[0-9]+>)?:[ \t]+([a-z][^#]*)");
        let dumped = || pattern!(r"([a-z][a-z0-9]*_[^/]*)// *([0-9A-F]+):((?: [0-9A-F]{8})+)", in line, with "//");
        if let Some((_, uri)) = line.split_once("code object: ") {
            self.uri = Some(uri.trim().into());
        } else if let Some((_, range)) = line.split_once("loaded at: [") {
            let (start, end) = range.trim_end_matches(']').split_once('-')?;
            self.loaded = Some((hex(start)?, Some(hex(end)?)));
        } else if let Some((path, _)) = line.split_once("file format ELF") {
            self.uri = Some(format!("file://{}", path.trim().trim_end_matches(':')));
        } else if let Some((_, offset)) = line.split_once("Faulty PC offset:") {
            let bias = self.wave.pc.checked_sub(hex(offset.trim())?)?;
            self.wave.listing.iter_mut().for_each(|line| line.pc = line.pc.wrapping_add(bias));
            (self.loaded, self.block) = (Some((bias, None)), Block::Done);
        } else if let Some(found) = instruction.captures(line) {
            self.add_instruction(hex(&found[1])?, &found[2], Vec::new());
        } else if let Some(found) = dumped() {
            let words = found[3].split_whitespace().filter_map(hex);
            let bytes = words.flat_map(|word| (word as u32).to_le_bytes()).collect();
            self.add_instruction(hex(&found[2])?, &found[1], bytes);
        } else {
            self.read_source(line);
        }
        Some(())
    }

    fn read_source(&mut self, line: &str) {
        let place = &mut self.place;
        if let Some(found) = pattern!(r"^; (\S+):([0-9]+)$", in line, with "; ") {
            (place.file, place.line) = (Some(found[1].into()), found[2].parse().ok());
        } else if let Some(text) = line.strip_prefix("; ") {
            place.source = Some(text.trim().into());
        } else if let Some(found) = pattern!(r"^([0-9]+)(?:[ \t]+(.*))?$").captures(line) {
            place.line = found[1].parse().ok();
            place.source = found.get(2).map(|text| text.as_str().into());
        } else if let Some(name) = line.strip_suffix(':').filter(|name| !name.contains(' ')) {
            match self.loaded {
                Some(_) => *place = Frame { file: Some(name.into()), ..Frame::default() },
                None => self.wave.function = Some(name.into()),
            }
        }
    }

    fn add_instruction(&mut self, pc: u64, text: &str, bytes: Vec<u8>) {
        let (instruction, place) = (text.trim().into(), self.place.clone());
        self.wave.listing.push(Line { pc, instruction, bytes, place });
    }

    fn finish(self) -> Wave {
        let Self { mut wave, has_identity, .. } = self;
        let registers = &mut wave.registers;
        if let (32, Words::Listed(words)) = (registers.lanes, &mut registers.vgprs) {
            *words = words
                .chunks(MOST_LANES)
                .flat_map(|all| (0..32).map(|lane| *all.get(lane)?))
                .collect();
        }
        if registers.lanes == 0 {
            registers.lanes = 64;
        }
        let is_gfx12 =
            ["state_priv", "excp_flag_priv"].iter().any(|name| registers.named(name).is_some());
        wave.position = Position::in_ttmps(&registers.ttmps, is_gfx12).filter(|_| has_identity);
        // No log gives them, but the driver puts them at the same place on every GPU.
        let window = |number: u64| number << 48..(number << 48) + (1 << 32);
        wave.apertures = Apertures { local: window(1), private: window(2) };
        wave
    }
}

/// `v3: [0] 00000524 [1] …` as the register and its lanes.
fn split_at_first_lane(line: &str) -> Option<(&str, &str)> {
    let mut brackets = line.match_indices('[');
    brackets.find_map(|(at, _)| line[..at].strip_suffix(": ").zip(line[at..].strip_prefix("[0] ")))
}

/// Each `name: digits` of a line. A long name touches the value before it, so a value ends by its
/// length.
fn pairs(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut before = "";
    line.split(':').filter_map(move |piece| {
        let name = before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        let value = piece.strip_prefix(' ').map(str::trim_ascii_start);
        let Some(piece) = value.map(|value| value.strip_prefix("0x").unwrap_or(value)) else {
            before = piece;
            return None;
        };
        let run = piece.bytes().take_while(u8::is_ascii_hexdigit).count();
        let length = [16, 8].into_iter().find(|&length| length <= run).unwrap_or(0);
        before = &piece[length..];
        (length > 0).then(|| (name, &piece[..length]))
    })
}

/// `v12` as its file and its index.
fn numbered(name: &str) -> Option<(&str, usize)> {
    let file = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let index: u8 = name[file.len()..].parse().ok()?;
    ["s", "v", "a", "ttmp"].contains(&file).then_some((file, index.into()))
}
