//! What an expression on the command line can ask about, from the `context` of the state file.

use std::collections::HashMap;

use anyhow::{Context as _, Result, anyhow};
use gcnkit::debuginfo::Register;
use gcnkit::debuginfo::eval::{
    self, BaseType, Context, Evaluator, Location, NumberKind, Procedure, Reference,
};
use gcnkit::debuginfo::expr::{Encoding, Expression, assemble, hex_bytes};
use gcnkit::debuginfo::wave::WaveState;

use super::state::{State, integer, register};

/// Encodes an expression that is given in hexadecimal or as mnemonics.
pub struct Source {
    bytes: Vec<u8>,
    is_assembled: bool,
}

impl Source {
    pub fn parse(text: &str, wave_size: u32) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let words =
            lower.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty());
        // No mnemonic starts with a digit, or is all hexadecimal digits.
        match hex_bytes(words) {
            Ok(bytes) => Ok(Self { bytes, is_assembled: false }),
            Err(cause) if lower.trim_start().starts_with(|c: char| c.is_ascii_digit()) => {
                Err(anyhow!(cause))
            }
            Err(_) => Ok(Self { bytes: assemble(text, wave_size)?, is_assembled: true }),
        }
    }

    pub fn expression(&self) -> Expression<'_> {
        Expression::new(
            &self.bytes,
            Encoding { provisional: self.is_assembled, ..Encoding::default() },
        )
    }
}

const TYPE_LETTERS: [(&str, NumberKind); 4] = [
    ("i", NumberKind::Signed),
    ("u", NumberKind::Unsigned),
    ("f", NumberKind::Float),
    ("bf", NumberKind::BrainFloat),
];

fn base_type(offset: u64, name: &str) -> Option<BaseType> {
    let (bits, kind) = TYPE_LETTERS
        .iter()
        .find_map(|&(letter, kind)| Some((name.strip_prefix(letter)?.parse::<u8>().ok()?, kind)))?;
    matches!(bits, 8 | 16 | 32 | 64 | 128).then_some(BaseType {
        offset: offset.try_into().ok()?,
        kind,
        size: bits / 8,
    })
}

pub struct Given<'a> {
    state: &'a State,
    load_bias: u64,
    /// The CFA, the frame base and the object, by their keys in the file.
    places: HashMap<&'static str, Location>,
    entry_registers: HashMap<Register, Location>,
    base_types: HashMap<u64, BaseType>,
    entries: HashMap<u64, Source>,
}

impl<'a> Given<'a> {
    pub fn new(state: &'a State, load_bias: u64) -> Result<Self> {
        let (places, entry_registers, base_types, entries) = Default::default();
        let mut given = Self { state, load_bias, places, entry_registers, base_types, entries };
        let (file, wave_size) = (&state.surroundings, state.wave.wave_size);
        let offset = |key: &String| integer(key).ok_or_else(|| anyhow!("`{key}` is no offset"));
        for (key, name) in &file.base_types {
            let base = base_type(offset(key)?, name)
                .ok_or_else(|| anyhow!("`{name}` is no type like i32, u8, f64 or bf16"))?;
            given.base_types.insert(base.offset.into(), base);
        }
        for (key, text) in &file.entries {
            given.entries.insert(offset(key)?, Source::parse(text, wave_size)?);
        }
        for (key, text) in
            [("cfa", &file.cfa), ("frame_base", &file.frame_base), ("object", &file.object)]
        {
            if let Some(text) = text {
                given.places.insert(key, given.locate(text).context(key)?);
            }
        }
        for (name, text) in &file.entry_registers {
            given
                .entry_registers
                .insert(register(name, wave_size)?, given.locate(text).context(name.clone())?);
        }
        Ok(given)
    }

    fn locate(&self, text: &str) -> Result<Location> {
        Ok(Evaluator::new(self)
            .location(Source::parse(text, self.state.wave.wave_size)?.expression())?)
    }

    fn place(&self, key: &str) -> eval::Result<Location> {
        self.places.get(key).cloned().ok_or_else(|| absent(key))
    }
}

fn absent(what: impl std::fmt::Display) -> eval::Error {
    eval::Error::unavailable(format!("the context in --state gives no {what}"))
}

impl Context for Given<'_> {
    fn wave(&self) -> &dyn WaveState {
        &self.state.wave
    }

    fn lane(&self) -> Option<u32> {
        self.state.lane
    }

    fn iteration(&self) -> Option<u64> {
        self.state.surroundings.iteration
    }

    /// A register that isn't listed has the rule "same value".
    fn entry_register(&self, register: Register) -> eval::Result<Location> {
        self.entry_registers
            .get(&register)
            .cloned()
            .map_or_else(|| Location::register(register), Ok)
    }

    fn cfa(&self) -> eval::Result<Location> {
        self.place("cfa")
    }

    fn frame_base(&self) -> eval::Result<Location> {
        self.place("frame_base")
    }

    fn object(&self) -> eval::Result<Location> {
        self.place("object")
    }

    fn load_bias(&self) -> u64 {
        self.load_bias
    }

    fn indexed_address(&self, index: u64) -> eval::Result<u64> {
        let found = usize::try_from(index)
            .ok()
            .and_then(|index| self.state.surroundings.addresses.get(index));
        found.map(|address| address.0).ok_or_else(|| absent(format_args!("address {index}")))
    }

    fn base_type(&self, offset: u64) -> eval::Result<BaseType> {
        self.base_types
            .get(&offset)
            .copied()
            .ok_or_else(|| absent(format_args!("base type at {offset:#x}")))
    }

    fn procedure(&self, entry: Reference) -> eval::Result<Procedure<'_>> {
        let (Reference::InUnit(offset) | Reference::InSection(offset)) = entry;
        let source = self
            .entries
            .get(&offset)
            .ok_or_else(|| absent(format_args!("entry at {offset:#x}")))?;
        Ok(Procedure::Shared(source.expression()))
    }

    fn is_symbolic(&self) -> bool {
        !self.state.is_captured
    }
}
