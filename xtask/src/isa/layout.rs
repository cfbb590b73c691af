//! Works out which slots an instruction uses, from what flipping each bit does to its text.

use super::oracle::{Oracle, PADDING, Reading};
use super::spec::formats::{Field, Format, SIDE_FIELDS, Slot};
use super::spec::matches;
use super::sweep::{Found, hints};
use super::syntax::{self, Line, Register};
use anyhow::{Context, Result};

/// A slot as one instruction uses it.
#[derive(Clone)]
pub struct Use<'a> {
    pub slot: &'a Slot,
    /// The bits that it takes, side fields included.
    pub mask: u128,
    /// What it accepts and how many dwords, such as `vs2`.
    pub class: String,
    /// Which elements of a list have a bit.
    pub elements: u8,
    /// The instruction's text when this operand is the inline constant 1/(2π).
    pub with_constant: String,
    pub flags: Vec<String>,
}

impl<'a> Use<'a> {
    pub fn new(slot: &'a Slot) -> Use<'a> {
        Use {
            slot,
            mask: slot.field.mask(),
            class: String::new(),
            elements: 0,
            with_constant: String::new(),
            flags: Vec::new(),
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }
}

/// All that is known of one instruction in one format.
#[derive(Clone)]
pub struct Layout<'a> {
    pub found: Found<'a>,
    pub operands: Vec<Use<'a>>,
    pub modifiers: Vec<Use<'a>>,
    /// Bits that must be as in the word found, or it is not this instruction.
    pub fixed: u128,
    /// Bits within its slots that mean nothing.
    pub dropped: u128,
    /// The text for each flipped bit that is to be tried on the assembler.
    pub variations: Vec<(u32, Line)>,
    /// Bits that the assembler won't set, although the disassembler reads them.
    pub refused: u128,
    /// Bits that mean nothing, but that LLVM copies when it encodes the instruction again.
    pub kept: u128,
    pub flags: Vec<String>,
}

impl Layout<'_> {
    /// The bits that change nothing in its text.
    pub fn ignored(&self) -> u128 {
        let used =
            self.operands.iter().chain(&self.modifiers).fold(0, |all, found| all | found.mask);
        let free: u128 = free_bits(&self.found).into_iter().map(|bit| 1 << bit).sum();
        free & !self.fixed & (!used | self.dropped)
    }
}

enum Effect {
    None,
    Crash,
    /// Not this instruction any more.
    Leaves,
    Changes(Line),
}

/// The bits of a word that are neither its prefix or opcode nor the other half's.
pub fn free_bits(found: &Found) -> Vec<u32> {
    let format = found.format;
    let taken = format.mask | format.opcode.mask() | hinted_bits(format, "foreign");
    (0..8 * format.size() as u32).filter(|bit| taken >> bit & 1 == 0).collect()
}

fn hinted_bits(format: &Format, hint: &str) -> u128 {
    hints(format, hint).map(|line| Field::parse(line[0], 0).mask()).sum()
}

struct Evidence<'a, 'f> {
    found: &'a Found<'f>,
    effects: Vec<(u32, Effect)>,
}

/// `readings` are for the word with each of its [`free_bits`] flipped.
pub fn deduce<'f>(found: &Found<'f>, readings: &[Reading]) -> Result<Layout<'f>> {
    let base = &found.line;
    let effect = |reading: &Reading| match reading {
        Reading::Invalid => Effect::Leaves,
        Reading::Crash => Effect::Crash,
        Reading::Valid(read) => match Line::parse(&read.text, found.format) {
            line if line == *base => Effect::None,
            line if line.mnemonic != base.mnemonic => Effect::Leaves,
            line if line.operands.len() != base.operands.len() => Effect::Leaves,
            line => Effect::Changes(line),
        },
    };
    let effects = free_bits(found).into_iter().zip(readings.iter().map(effect)).collect();
    let evidence = Evidence { found, effects };
    let operand = |index| {
        let operand = evidence.operand(index);
        operand.with_context(|| format!("{}: operand {index} of {base:?}", found.format.name))
    };
    let operands = (0..base.operands.len()).map(operand).collect::<Result<_>>()?;
    Ok(evidence.layout(operands, evidence.modifiers()))
}

impl<'f> Evidence<'_, 'f> {
    fn changes(&self) -> impl Iterator<Item = (u32, &Line)> {
        self.effects.iter().filter_map(|(bit, effect)| match effect {
            Effect::Changes(line) => Some((*bit, line)),
            _ => None,
        })
    }

    /// Of the slots that suit the mnemonic and one of `texts`, the first that covers most of `bits`.
    fn best_slot(
        &self,
        bits: u128,
        texts: &[&str],
        suits: impl Fn(&Slot) -> bool,
    ) -> Option<&'f Slot> {
        let shown = |pattern: &str| {
            texts.iter().any(|text| matches(pattern, text) || matches(pattern, syntax::name(text)))
        };
        let slots = self.found.format.slots.iter().filter(|slot| {
            suits(slot)
                && matches(slot.attributes.get("for").unwrap_or("*"), &self.found.line.mnemonic)
                && slot.attributes.get("shows").is_none_or(shown)
        });
        slots.min_by_key(|slot| (bits & !slot.field.mask()).count_ones())
    }

    fn operand(&self, index: usize) -> Option<Use<'f>> {
        let base = &self.found.line;
        let text = base.operands[index].as_str();
        let own = |(_, line): &(u32, &Line)| {
            line.operands[index] != text && line.with_operand(index, text) == *base
        };
        let bits: u128 = self.changes().filter(own).map(|(bit, _)| 1 << bit).sum();
        let changed = self.changes().filter(own).map(|(_, line)| line.operands[index].as_str());
        let texts: Vec<&str> = changed.chain([text]).collect();
        let register = Register::find(text.trim_start_matches('['));
        let suits = |slot: &Slot| match (slot.kind, register) {
            _ if slot.is_modifier => false,
            ("Off", _) => text == "off",
            ("Vcc", _) => text.starts_with("vcc"),
            ("Literal" | "Word", _) => text.contains(&format!("{:x}", PADDING & 0xffff)),
            _ if bits & slot.field.mask() == 0 || text == "off" => false,
            ("Register", None) => false,
            ("Register", Some(_)) if slot.field.bits().count() == 9 => true,
            ("Register", Some(register)) => register.is_vector() == slot.attributes.has("vector"),
            (kind, _) => matches("{Image*,Ray*,ExportSource*}", kind) == register.is_some(),
        };
        let slot = self.best_slot(bits, &texts, suits)?;
        let mut found = Use::new(slot);
        found.flags.extend(text.ends_with(".l").then(|| "half".into()));
        for name in SIDE_FIELDS {
            if let Some(side) = slot.side(name).filter(|side| self.acts(name, side, index)) {
                found.mask |= side.mask();
                found.flags.push(name.into());
            }
        }
        Some(found)
    }

    /// Whether a side field does to an operand what its name says.
    fn acts(&self, name: &str, side: &Field, index: usize) -> bool {
        let base = &self.found.line;
        self.changes().filter(|(bit, _)| side.mask() >> bit & 1 == 1).any(|(_, line)| {
            let (old, new) = (&base.operands[index], &line.operands[index]);
            let count = |text| Register::find(text).map(|register| register.count);
            old != new
                && match name {
                    "neg" => new.starts_with('-'),
                    "abs" => new.starts_with('|'),
                    "sext" => new.starts_with("sext"),
                    "high" => new.ends_with(".h"),
                    "accumulator" => new.starts_with('a'),
                    "scalar" => new.starts_with('s'),
                    "unless-vcc" => new.starts_with("vcc"),
                    _ => count(old) != count(new),
                }
        })
    }

    fn modifiers(&self) -> Vec<Use<'f>> {
        let base = &self.found.line;
        let lines = || self.changes().map(|(_, line)| line).chain([base]);
        let mut names: Vec<&str> =
            lines().flat_map(|line| &line.modifiers).map(|text| syntax::name(text)).collect();
        names.sort_unstable();
        names.dedup();
        let mut uses: Vec<Use> = names.into_iter().filter_map(|name| self.modifier(name)).collect();
        let slots = &self.found.format.slots;
        let given = slots.iter().filter(|slot| slot.attributes.has("given"));
        uses.extend(given.map(Use::new));
        uses.sort_by_key(|found| self.found.format.place_of(found.slot));
        uses.dedup_by_key(|found| found.slot.id);
        uses
    }

    fn modifier(&self, name: &str) -> Option<Use<'f>> {
        let (base, word) = (self.found.line.modifier(name), self.found.word);
        let changed = || self.changes().filter(|(_, line)| line.modifier(name) != base);
        let bits: u128 = changed().map(|(bit, _)| 1 << bit).sum();
        let texts = changed().filter_map(|(_, line)| line.modifier(name)).chain(base);
        let texts: Vec<&str> = texts.map(String::as_str).collect();
        // A modifier that no flip changes is part of the instruction: its bits are set already.
        let bits = if bits == 0 { word } else { bits };
        let suits = |slot: &Slot| {
            slot.is_modifier && syntax::is_named(slot, name) && slot.field.mask() & bits != 0
        };
        let slot = self.best_slot(bits, &texts, suits)?;
        if slot.attributes.has("selects") && base.is_none() {
            return None;
        }
        let mut found = Use::new(slot);
        let shown_as_zero = base.is_some() && word & found.mask == 0;
        if slot.kind == "Array" {
            let inverted = shown_as_zero || base.is_none() && word & bits != 0;
            let elements = array_bits(base, inverted, changed(), name);
            found.mask = elements.iter().flatten().map(|bit| 1 << bit).sum();
            found.elements =
                elements.iter().rfold(0, |all, bit| all << 1 | u8::from(bit.is_some()));
            if !elements.iter().copied().eq(slot.field.bits().map(Some)) {
                let show = |bit: &Option<u32>| bit.map_or("-".into(), |bit| bit.to_string());
                let bits: Vec<String> = elements.iter().map(show).collect();
                found.flags.push(format!("bits={}", bits.join("/")));
            }
            found.flags.extend(inverted.then(|| "inverted".into()));
        } else if slot.kind == "DppControl" {
            found.flags.extend((word & found.mask != 0).then(|| "broadcast".into()));
        } else if shown_as_zero && slot.kind.ends_with("Number") && !slot.attributes.has("always") {
            found.flags.push("always".into());
        }
        Some(found)
    }

    fn layout(&self, operands: Vec<Use<'f>>, modifiers: Vec<Use<'f>>) -> Layout<'f> {
        let (mut fixed, mut dropped) = (hinted_bits(self.found.format, "selector"), 0);
        let mut variations = Vec::new();
        for (bit, effect) in &self.effects {
            let holds = |found: &&Use| found.mask >> bit & 1 == 1;
            let users: Vec<&Use> = operands.iter().chain(&modifiers).filter(holds).collect();
            let any = |name| users.iter().any(|found| found.slot.attributes.has(name));
            // The low bits of a tuple's number do nothing here, but they do tell `vcc` from `vcc_hi`.
            let aligns = users.iter().any(|found| {
                found.slot.kind == "Register" && found.slot.field.bits().take(2).any(|b| b == *bit)
            });
            // Other questions cover what an operand may be.
            let is_number = |found: &Use| {
                let half =
                    found.slot.side("high").filter(|_| found.has("high")).unwrap_or_default();
                found.slot.kind != "Displacement"
                    && (found.slot.field.mask() | half.mask()) >> bit & 1 == 1
            };
            match effect {
                _ if any("whole") => {}
                _ if any("selects") => fixed |= 1 << bit,
                Effect::None if users.is_empty() || aligns || any("sparse") => {}
                Effect::None => dropped |= 1 << bit,
                Effect::Leaves => fixed |= 1 << bit,
                _ if users.is_empty() => fixed |= 1 << bit,
                Effect::Changes(line) if !any("unchecked") && !operands.iter().any(is_number) => {
                    variations.push((*bit, line.clone()));
                }
                _ => {}
            }
        }
        let found = self.found.clone();
        Layout {
            found,
            operands,
            modifiers,
            fixed,
            dropped,
            variations,
            refused: 0,
            kept: 0,
            flags: vec![],
        }
    }
}

/// Sets every ignored bit, and sees which of them LLVM encodes again.
pub fn find_kept_bits(oracle: &Oracle, layouts: &mut [Layout]) -> Result<()> {
    let words: Vec<Vec<u8>> =
        layouts.iter().map(|l| l.found.with(l.found.word | l.ignored())).collect();
    for (layout, reading) in layouts.iter_mut().zip(oracle.disassemble(&words, true)?) {
        if let Reading::Valid(read) = reading {
            layout.kept = (read.word() ^ layout.found.encoded) & layout.ignored();
        }
    }
    Ok(())
}

/// Puts 1/(2π) in each source: how it is printed tells 16-bit integers and 64-bit types apart.
pub fn read_constants(oracle: &Oracle, layouts: &mut [Layout]) -> Result<()> {
    const CODE: u64 = 248;
    let (mut words, mut sources) = (Vec::new(), Vec::new());
    for Layout { found, operands, .. } in layouts {
        for operand in operands.iter_mut().filter(|operand| operand.slot.kind == "Register") {
            let Slot { field, attributes, .. } = operand.slot;
            let scalar = operand.slot.side("scalar").filter(|_| operand.has("scalar"));
            if field.bits().count() >= 8 && (scalar.is_some() || !attributes.has("vector")) {
                let bank = scalar.unwrap_or_default().mask();
                words.push(found.with(found.word & !field.mask() | field.place(CODE) | bank));
                sources.push(operand);
            }
        }
    }
    for (operand, reading) in sources.into_iter().zip(oracle.disassemble(&words, false)?) {
        if let Reading::Valid(read) = reading {
            operand.with_constant = read.text;
        }
    }
    Ok(())
}

/// The bit behind each element of a modifier such as `op_sel:[0,1]`.
fn array_bits<'a>(
    base: Option<&String>,
    inverted: bool,
    changed: impl Iterator<Item = (u32, &'a Line)>,
    name: &str,
) -> Vec<Option<u32>> {
    let elements = |text: &String| -> Vec<bool> {
        text[name.len()..].chars().filter(char::is_ascii_digit).map(|c| c == '1').collect()
    };
    let changed: Vec<_> = changed.map(|(bit, l)| (bit, l.modifier(name).map(elements))).collect();
    let base = base.map(elements);
    let count = changed.iter().flat_map(|(_, new)| new).chain(&base).map(Vec::len).max();
    let value =
        |all: &Option<Vec<bool>>, i| all.as_ref().map_or(Some(inverted), |a| a.get(i).copied());
    let bit = |i| changed.iter().find(|(_, new)| value(new, i) != value(&base, i)).map(|c| c.0);
    (0..count.unwrap_or(0)).map(bit).collect()
}
