//! `cargo xtask vectors FILE`: runs evaluator test vectors in the form, and in the context, that
//! the header of `fixtures/dwarf/expressions.tsv` describes.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use gcnkit_debuginfo::eval::{
    self, BaseType, Context, Entry, ErrorKind, Evaluator, Location, NumberKind, Part, Procedure,
    Reference, Storage, Value,
};
use gcnkit_debuginfo::expr::{Encoding, Expression, assemble, hex_bytes};
use gcnkit_debuginfo::wave::{AddressSpace, WaveState};
use gcnkit_debuginfo::{Register, RegisterKind};

#[derive(clap::Args)]
pub struct Args {
    /// A file of tab-separated vectors
    file: PathBuf,
}

pub fn run(Args { file }: Args) -> Result<()> {
    let (passed, failures) = run_file(&file)?;
    failures.iter().for_each(|failure| println!("FAIL {failure}"));
    println!("{passed} passed, {} failed", failures.len());
    if !failures.is_empty() {
        std::process::exit(1);
    }
    Ok(())
}

/// How many vectors passed, and why each of the others failed.
pub fn run_file(file: &Path) -> Result<(usize, Vec<String>)> {
    let text = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
    let is_vector = |line: &&str| {
        !line.trim().is_empty() && !line.starts_with('#') && !line.starts_with("name\t")
    };
    let (mut passed, mut failures) = (0, Vec::new());
    for line in text.trim_start_matches('\u{feff}').lines().filter(is_vector) {
        let fields: Vec<_> = line.split('\t').map(str::trim).collect();
        match check(&fields) {
            Ok(()) => passed += 1,
            Err(error) => failures.push(format!("{}: {error:#}", fields[0])),
        }
    }
    ensure!(passed + failures.len() > 0, "{} holds no vectors", file.display());
    Ok((passed, failures))
}

fn check(fields: &[&str]) -> Result<()> {
    let &[_, setup, mnemonics, hex, expected, bytes, ..] = fields else {
        bail!("the line has too few columns")
    };
    let encoded = match hex {
        "-" => assemble(mnemonics, 64)?,
        "empty" => Vec::new(),
        _ => hex_bytes(hex.split_whitespace()).map_err(anyhow::Error::msg)?,
    };
    let expression =
        Expression::new(&encoded, Encoding { provisional: hex == "-", ..Encoding::default() });
    let has = |word| setup.split(',').any(|given| given == word);
    let context = Vectors { lane: (!has("nolane")).then_some(5) };
    let mut evaluator = Evaluator::new(&context);
    if has("cfa") {
        evaluator.starting_with(context.cfa()?);
    }
    let result = match setup.split(',').next() {
        Some("location") => evaluator.location(expression).map(Entry::Location),
        Some("value") => evaluator.value(expression).map(Entry::Value),
        Some("any") => evaluator.entry(expression),
        _ => bail!("unknown setup `{setup}`"),
    };
    let found = notation(&result);
    let agrees =
        expected.strip_suffix("...]").map_or(found == expected, |start| found.starts_with(start));
    ensure!(
        agrees,
        "expected {expected}, found {found}{}",
        result.err().map(|e| format!(" ({})", e.cause())).unwrap_or_default()
    );
    if bytes != "-" {
        let Ok(Entry::Location(location)) = result else { bail!("there is no location to read") };
        let read = location.read(&Pattern, 8 * bytes.split_whitespace().count() as u32);
        let read: Vec<_> = read
            .known_bytes()
            .map(|byte| byte.map_or("??".into(), |byte| format!("{byte:02x}")))
            .collect();
        ensure!(read.join(" ") == bytes, "expected the bytes {bytes}, found {}", read.join(" "));
    }
    Ok(())
}

fn notation(result: &eval::Result<Entry>) -> String {
    match result {
        Err(error) if error.kind() == ErrorKind::IllFormed => "ill-formed".into(),
        Err(_) => "evaluation-error".into(),
        Ok(Entry::Location(location)) => place(location),
        Ok(Entry::Value(Value::Known(number))) => match number.base.offset {
            0 => format!("value(generic,{:#x})", number.bits()),
            offset => format!("value({offset:#x},{:#x})", number.bits()),
        },
        Ok(other) => other.to_string(),
    }
}

fn place(location: &Location) -> String {
    let bit = location.offset();
    match &location.storage {
        Storage::Undefined => "undef".into(),
        Storage::Memory(space, _) if bit.is_multiple_of(8) => {
            format!("mem({},{:#x})", *space as u8, bit / 8)
        }
        Storage::Memory(space, _) => format!("mem({},{:#x}.{})", *space as u8, bit / 8, bit % 8),
        Storage::Register(register) => format!("reg({},{bit})", register.0),
        Storage::Implicit(bytes) => format!(
            "implicit({},{bit})",
            bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()
        ),
        Storage::Composite(composite) => {
            let parts: Vec<_> = composite
                .parts()
                .iter()
                .map(|part| format!("{}:{}", part.bits, place(&part.location)))
                .collect();
            format!("composite({bit})[{}]", parts.join(" "))
        }
        _ => location.to_string(),
    }
}

/// A wave64 whose registers and memory hold patterns.
pub struct Pattern;

impl WaveState for Pattern {
    fn wave_size(&self) -> u32 {
        64
    }

    fn read_register(&self, register: Register, offset: u32, bytes: &mut [u8]) -> bool {
        let Some((kind, index)) = register.identity().filter(|_| register.lanes() != Some(32))
        else {
            return false;
        };
        let dword = |number: u32| match (kind, index) {
            (RegisterKind::Pc, _) => Some([0x1234, 0x7f00][number as usize]),
            (RegisterKind::Exec, _) => Some([0xa5, 0][number as usize]),
            (RegisterKind::Sgpr, 32) => Some(0x1000),
            (RegisterKind::Sgpr, 33) => Some(0x800),
            (RegisterKind::Sgpr, _) => Some(0xa0b0_c000 + index),
            (RegisterKind::Vgpr, _) => Some(0x7600_0000 + 256 * index + number),
            (RegisterKind::Agpr, _) => Some(0x6100_0000 + 256 * index + number),
            (RegisterKind::Vcc | RegisterKind::Status, _) => None,
        };
        bytes.iter_mut().zip(offset..).all(|(byte, at)| {
            dword(at / 4).map(|dword| *byte = (dword >> (at % 4 * 8)) as u8).is_some()
        })
    }

    fn read_memory(&self, space: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        let is_mapped = address.saturating_add(bytes.len() as u64) <= 0x10_0000;
        if is_mapped {
            bytes
                .iter_mut()
                .zip(address..)
                .for_each(|(byte, at)| *byte = (at + 9 * (at / 256) + 32 * space as u64) as u8);
        }
        is_mapped
    }
}

struct Vectors {
    lane: Option<u32>,
}

const BASE_TYPES: [BaseType; 4] = [
    BaseType { offset: 0x20, kind: NumberKind::Unsigned, size: 4 },
    BaseType { offset: 0x24, kind: NumberKind::Signed, size: 4 },
    BaseType { offset: 0x28, kind: NumberKind::Unsigned, size: 8 },
    BaseType { offset: 0x2c, kind: NumberKind::Float, size: 4 },
];

impl Context for Vectors {
    fn wave(&self) -> &dyn WaveState {
        &Pattern
    }

    fn lane(&self) -> Option<u32> {
        self.lane
    }

    fn iteration(&self) -> Option<u64> {
        Some(2)
    }

    fn entry_register(&self, register: Register) -> eval::Result<Location> {
        let lane = |bit| {
            Location::register(Register(2600))?
                .moved(bit)
                .map(|location| Part { bits: 32, location })
        };
        match register.0 {
            16 => Location::of_parts([lane(64)?, lane(96)?]),
            17 => Ok(Location::implicit(&0xad_u64.to_le_bytes())),
            2560 => Ok(Location::UNDEFINED),
            2601 => Ok(Location::memory(AddressSpace::PrivateWave, None, 0x900)),
            _ => Location::register(register),
        }
    }

    fn cfa(&self) -> eval::Result<Location> {
        Ok(Location::memory(AddressSpace::PrivateWave, None, 0x800))
    }

    fn frame_base(&self) -> eval::Result<Location> {
        let lane = self.lane.ok_or_else(|| eval::Error::unavailable("there is no current lane"))?;
        Ok(Location::memory(AddressSpace::PrivateLane, Some(lane), 0x20))
    }

    fn object(&self) -> eval::Result<Location> {
        Ok(Location::memory(AddressSpace::Local, None, 0x100))
    }

    fn base_type(&self, offset: u64) -> eval::Result<BaseType> {
        BASE_TYPES
            .into_iter()
            .find(|base| u64::from(base.offset) == offset)
            .ok_or_else(|| eval::Error::ill_formed("no base type"))
    }

    fn procedure(&self, entry: Reference) -> eval::Result<Procedure<'_>> {
        let (Reference::InUnit(offset) | Reference::InSection(offset)) = entry;
        match offset {
            0x30 => Ok(Procedure::Located(Location::memory(AddressSpace::Local, None, 0x40))),
            0x40 => Ok(Procedure::Shared(Expression::new(
                &[0x90, 0x24, 0x93, 0x04],
                Encoding::default(),
            ))),
            _ => self.base_type(offset).map(|_| Procedure::Nothing),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixture() -> PathBuf {
        crate::workbench::root().join("fixtures/dwarf/expressions.tsv")
    }

    #[test]
    fn every_vector_passes() {
        let (passed, failures) = run_file(&fixture()).unwrap();
        assert_eq!(failures, [""; 0]);
        assert!(passed > 100);
    }

    #[test]
    fn a_wrong_result_or_wrong_bytes_fail() {
        assert!(check(&["", "value", "lit1", "31", "value(generic,0x2)", "-"]).is_err());
        assert!(check(&["", "location", "regx 36", "90 24", "reg(36,0)", "05"]).is_err());
    }

    #[test]
    fn mnemonics_assemble_to_the_bytes_beside_them() {
        let text = std::fs::read_to_string(fixture()).unwrap();
        for fields in text.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
            if let [name, _, mnemonics, hex, ..] = fields[..]
                && !name.starts_with("legacy")
                && let Ok(bytes) = hex_bytes(hex.split(' '))
            {
                assert_eq!(assemble(mnemonics, 64), Ok(bytes), "{name}");
            }
        }
    }
}
