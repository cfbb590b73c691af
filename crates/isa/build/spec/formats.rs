//! `formats.txt`, resolved for one model.

use super::models::Models;
use super::{lines, number};

/// The bits of a value, as runs of `(lowest bit, width)`, the least significant run first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Field(pub Vec<(u32, u32)>);

impl Field {
    /// Reads `7:0,15`, moved up by `shift`; `-` has no bits.
    pub fn parse(text: &str, shift: u32) -> Field {
        let run = |run: &str| {
            let (high, low) = run.split_once(':').unwrap_or((run, run));
            (number(low) as u32 + shift, (number(high) - number(low) + 1) as u32)
        };
        Field(text.split(',').filter(|&run| run != "-").map(run).collect())
    }

    pub fn bits(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|&(low, width)| low..low + width)
    }

    pub fn mask(&self) -> u128 {
        self.place(u64::MAX)
    }

    pub fn place(&self, value: u64) -> u128 {
        let placed = |(i, bit)| u128::from(value >> i & 1_u64).checked_shl(bit);
        self.bits().enumerate().filter_map(placed).sum()
    }
}

/// Words of the form `name` or `name=value`.
#[derive(Clone, Debug, Default)]
pub struct Attributes<'a>(pub Vec<&'a str>);

impl<'a> Attributes<'a> {
    /// The value of `name`, which is empty for a bare word.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find_map(|word| match word.strip_prefix(name)? {
            "" => Some(""),
            rest => rest.strip_prefix('='),
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

/// Attributes of a slot that name further bits, which only some instructions use.
pub const SIDE_FIELDS: [&str; 10] = [
    "neg",
    "abs",
    "sext",
    "high",
    "accumulator",
    "scalar",
    "unless-vcc",
    "plus",
    "count",
    "matrix",
];

/// Kinds that are written as `name` or `name:value` after the operands.
const MODIFIERS: &str = "{Flag,Number,HexNumber,Table,Array,Omod,Named*,Dpp*,BoundControl,\
                         Swizzle,BufferFormat,Dimension,Hint*}";

/// A place in an encoding for an operand or a modifier.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Its name, and after a dot what tells it from another of that name.
    pub id: &'static str,
    /// A variant of the crate's `Kind`.
    pub kind: &'static str,
    pub field: Field,
    pub attributes: Attributes<'static>,
    pub is_modifier: bool,
    shift: u32,
}

impl Slot {
    pub fn name(&self) -> &'static str {
        self.id.split('.').next().unwrap_or(self.id)
    }

    /// One of [`SIDE_FIELDS`].
    pub fn side(&self, name: &str) -> Option<Field> {
        self.attributes.get(name).map(|text| Field::parse(text, self.shift))
    }
}

/// One encoding.
#[derive(Clone, Debug, Default)]
pub struct Format {
    pub name: &'static str,
    pub attributes: Attributes<'static>,
    /// The bits that select it, and their values.
    pub mask: u128,
    pub prefix: u128,
    pub opcode: Field,
    pub slots: Vec<Slot>,
    /// The `seed`, `opcode`, `foreign` and `selector` lines, which guide the probing.
    pub hints: Vec<Vec<&'static str>>,
}

impl Format {
    pub fn size(&self) -> usize {
        number(self.attributes.get("size").expect("a size")) as usize
    }

    pub fn slot(&self, id: &str) -> &Slot {
        let found = self.slots.iter().find(|slot| slot.id == id);
        found.unwrap_or_else(|| panic!("{} has no slot {id}", self.name))
    }

    /// Where a slot comes among its slots, which is the order of modifiers in text.
    #[allow(dead_code, reason = "only the prober needs it")]
    pub fn place_of(&self, slot: &Slot) -> Option<usize> {
        self.slots.iter().position(|own| own.id == slot.id)
    }

    fn add(&mut self, blocks: &[Block], name: &str, shift: u32) {
        let block = blocks.iter().find(|block| block.header[1] == name).expect("a part");
        for line in &block.body {
            match line[0] {
                "use" => {
                    let more = line.get(2).map_or(0, |by| number(&by[1..]) as u32);
                    self.add(blocks, line[1], shift + more);
                }
                "prefix" => line[1..].iter().for_each(|word| self.add_prefix(word)),
                "seed" | "foreign" | "selector" => self.hints.push(line.clone()),
                "opcode" => {
                    self.opcode = Field::parse(line[1], 0);
                    self.hints.push(line.clone());
                }
                _ => self.add_slot(line, shift),
            }
        }
    }

    fn add_prefix(&mut self, word: &str) {
        let (field, value) = word.split_once('=').expect("FIELD=VALUE");
        let field = Field::parse(field, 0);
        self.mask |= field.mask();
        self.prefix |= field.place(number(value));
    }

    /// A slot replaces an earlier one of its id, in that one's place.
    fn add_slot(&mut self, line: &[&'static str], shift: u32) {
        let slot = Slot {
            id: line[0],
            kind: line[1],
            field: Field::parse(line[2], shift),
            attributes: Attributes(line[3..].to_vec()),
            is_modifier: super::matches(MODIFIERS, line[1]),
            shift,
        };
        match self.slots.iter_mut().find(|old| old.id == slot.id) {
            Some(old) => *old = slot,
            None => self.slots.push(slot),
        }
    }
}

struct Block {
    header: Vec<&'static str>,
    applies: bool,
    body: Vec<Vec<&'static str>>,
}

/// The formats of the model with index `model`.
pub fn load(models: &Models, model: usize) -> Vec<Format> {
    let mut blocks: Vec<Block> = Vec::new();
    for line in lines(include_str!("../../tables/formats.txt")) {
        let (text, only) = line.split_once('@').unwrap_or((line, "803-"));
        let applies = models.set(only) >> model & 1 == 1;
        let words = text.split_whitespace().collect();
        if !line.starts_with(' ') {
            blocks.push(Block { header: words, applies, body: Vec::new() });
        } else if applies {
            blocks.last_mut().expect("a header").body.push(words);
        }
    }
    let resolve = |block: &Block| {
        let attributes = Attributes(block.header[2..].to_vec());
        let mut format = Format { name: block.header[1], attributes, ..Format::default() };
        format.add(&blocks, block.header[1], 0);
        format
    };
    blocks
        .iter()
        .filter(|block| block.applies && block.header[0] == "format")
        .map(resolve)
        .collect()
}
