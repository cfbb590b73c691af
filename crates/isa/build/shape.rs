//! A heading of the rows, joined with the positions that its format gives.

use crate::pool::{Output, union};
use crate::spec::formats::{Attributes, Field, Format, SIDE_FIELDS, Slot};
use crate::spec::number;

const VALUE_TYPES: [&str; 9] =
    ["b32", "i16", "f16", "bf16", "f16x2", "f16_pair", "bf16x2", "i64", "f64"];
/// Attributes in `formats.txt` that become flags of the slot.
const FORMAT_FLAGS: [&str; 8] =
    ["vector", "signed", "cache", "always", "required", "opposite", "after-format", "as-written"];
/// Where an absent bit lies: beyond any word.
const NOWHERE: u32 = 255;

/// What the indices need to know of a shape.
pub struct Shape {
    pub index: usize,
    pub opcode: Field,
    pub mask: u128,
    pub value: u128,
    pub size: usize,
    pub suffix: String,
    pub half: String,
    pub has_halves: bool,
    pub is_assembled: bool,
    pub is_decoded: bool,
}

/// A slot as a heading gives it: `id=class:flag,flag`.
struct Use<'a> {
    slot: &'a Slot,
    class: &'a str,
    flags: Attributes<'a>,
    field: Field,
}

impl Shape {
    pub fn new(format: &Format, heading: &str, out: &mut Output) -> Shape {
        let (slots, rest) = heading.split_once('|').unwrap_or((heading, ""));
        let rest = Attributes(rest.split_whitespace().collect());
        let bits = |name| rest.get(name).map_or(0, |ranges| Field::parse(ranges, 0).mask());
        let uses: Vec<Use> =
            slots.split_whitespace().skip(1).map(|w| Use::new(format, w)).collect();
        let (operands, modifiers) = uses.split_at(uses.partition_point(|u| !u.slot.is_modifier));
        let mask = format.mask | bits("fixed");
        let value = format.prefix | bits("ones") & mask;
        let used = uses.iter().fold(0, |mask, found| mask | found.mask()) & !bits("dropped")
            | bits("kept");
        let optional = modifiers.iter().fold(0, |mask, found| mask | found.field.mask());
        let defaults = modifiers.iter().fold(0, |word, m| word | m.field.place(m.default()));
        let suffix = rest.get("suffix").or(format.attributes.get("suffix")).unwrap_or("e32");
        let half = format.attributes.get("half").unwrap_or("Whole");
        let mut flags = Vec::from_iter(rest.has("optional-vcc").then_some("optional-vcc"));
        flags.extend(modifiers.iter().any(Use::is_always_printed).then_some("verbose"));
        let slots = uses.iter().enumerate().map(|(position, found)| {
            let slot = found.expression(position, out);
            out.slots.add(slot).to_string()
        });
        let slots = slots.collect();
        let item = format!(
            "Shape {{ mask: {mask:#x}, value: {value:#x}, used: {used:#x}, ones: {:#x}, \
             refused: {:#x}, optional: {optional:#x}, defaults: {defaults:#x}, opcode: {}, \
             format: {}, first_slot: {}, operands: {}, modifiers: {}, size: {}, \
             suffix: Suffix::{}, half: Half::{half}, flags: {} }}",
            format.prefix | bits("ones"),
            bits("refused"),
            field(&format.opcode),
            out.span(format.name),
            out.slot_lists.add_run(slots),
            operands.len(),
            modifiers.len(),
            format.size(),
            camel_case(suffix),
            union("shape", flags),
        );
        Shape {
            index: out.shapes.add(item),
            opcode: format.opcode.clone(),
            mask,
            value,
            size: format.size(),
            suffix: suffix.into(),
            half: half.into(),
            has_halves: uses.iter().any(|found| found.flags.has("half")),
            is_assembled: !rest.has("unassembled"),
            is_decoded: !rest.has("undecoded"),
        }
    }
}

impl<'a> Use<'a> {
    fn new(format: &'a Format, word: &'a str) -> Use<'a> {
        let (head, flags) = word.split_once(':').unwrap_or((word, ""));
        let (id, class) = head.split_once('=').unwrap_or((head, ""));
        let (slot, flags) = (format.slot(id), Attributes(flags.split_terminator(',').collect()));
        let element = |bit: &str| (bit.parse().unwrap_or(NOWHERE), 1);
        let field = match flags.get("bits") {
            Some(bits) => Field(bits.split('/').map(element).collect()),
            None if flags.has("ignored") => Field::default(),
            None if slot.kind == "Array" => Field(slot.field.bits().map(|bit| (bit, 1)).collect()),
            None => slot.field.clone(),
        };
        Use { slot, class, flags, field }
    }

    fn side(&self, name: &str) -> Option<Field> {
        self.slot.side(name).filter(|_| self.flags.has(name))
    }

    fn mask(&self) -> u128 {
        let sides = SIDE_FIELDS.iter().filter_map(|name| self.side(name));
        sides.fold(self.field.mask(), |mask, side| mask | side.mask())
    }

    fn default(&self) -> u64 {
        let all = (1 << self.field.0.len()) - 1;
        let given = self.slot.attributes.get("default").map(number);
        given.unwrap_or(if self.flags.has("inverted") { all } else { 0 })
    }

    /// Whether it can show when every modifier's bits have their defaults.
    fn is_always_printed(&self) -> bool {
        ["always", "required", "ignored"]
            .iter()
            .any(|f| self.flags.has(f) || self.slot.attributes.has(f))
            || self.flags.has("inverted") && self.field.0.contains(&(NOWHERE, 1))
    }

    fn access(&self, position: usize) -> &str {
        match self.slot.kind {
            _ if self.slot.attributes.has("data") => "Data",
            _ if self.slot.attributes.has("write") && position == 0 => "Destination",
            "Vcc" if position <= 1 => "Result",
            _ if self.slot.attributes.has("write") => "Result",
            _ => "Source",
        }
    }

    fn expression(&self, position: usize, out: &mut Output) -> String {
        let first_side = |names: &[&str]| names.iter().find_map(|name| self.side(name));
        let bit = |names: &[&str]| first_side(names).map_or(NOWHERE, |side| side.0[0].0);
        let letters = self.class.trim_end_matches(|c: char| c.is_ascii_digit());
        let takes =
            [('v', "vgpr"), ('a', "agpr"), ('s', "sgpr"), ('i', "inline"), ('l', "literal")];
        let takes = takes.iter().filter(|take| letters.contains(take.0)).map(|take| take.1);
        let own = self.flags.0.iter().copied().filter(|flag| {
            !flag.contains('=') && !VALUE_TYPES.contains(flag) && !SIDE_FIELDS[..4].contains(flag)
        });
        let given = FORMAT_FLAGS.into_iter().filter(|flag| self.slot.attributes.has(flag));
        let signs = first_side(&SIDE_FIELDS[..3]).map(|_| "signs");
        let value_type = VALUE_TYPES.into_iter().find(|name| self.flags.has(name));
        let set = |name| self.flags.get(name).unwrap_or("0");
        let groups = set("groups").rsplit('/').fold(0, |all, size| all << 4 | number(size));
        format!(
            "Slot {{ kind: Kind::{}, name: {}, field: {}, resize: {}, role: Role::{}, flags: {}, \
             value_type: ValueType::{}, dwords: {}, shift: {}, default: {}, neg: Bit({}), \
             abs: Bit({}), sext: Bit({}), high: Bit({}), bank: Bit({}), sizes: {}, lists: {}, refuses: {}, \
             groups: {groups:#x} }}",
            self.slot.kind,
            out.span(self.slot.name()),
            field(&self.field),
            field(&first_side(&["plus", "count", "matrix"]).unwrap_or_default()),
            self.access(position),
            union("flag", takes.chain(own).chain(given).chain(signs)),
            camel_case(value_type.unwrap_or("b32")),
            self.class[letters.len()..].parse().unwrap_or(1),
            self.slot.attributes.get("shift").unwrap_or("0"),
            self.default(),
            bit(&["neg"]),
            bit(&["abs"]),
            bit(&["sext"]),
            bit(&["high"]),
            bit(&["accumulator", "scalar", "unless-vcc"]),
            set("sizes"),
            set("lists"),
            set("refuses"),
        )
    }
}

/// A `Field` expression.
pub fn field(field: &Field) -> String {
    let runs = field.0.iter().chain([&(0, 0)].repeat(4)).take(4);
    format!("Field({:?})", runs.collect::<Vec<_>>())
}

fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
