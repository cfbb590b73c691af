//! LLVM's text for an instruction, taken apart and put together again.

use super::oracle::{PADDING, without_comments};
use super::spec::formats::{Format, Slot};
use super::spec::matches;

/// An instruction, or one half of a dual instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub mnemonic: String,
    pub operands: Vec<String>,
    pub modifiers: Vec<String>,
}

impl Line {
    pub fn parse(text: &str, format: &Format) -> Line {
        // LLVM closes the bars of a DPP source after the `vcc` that follows it.
        let text =
            without_comments(text).replace(", vcc|", "|, vcc").replace(", vcc_lo|", "|, vcc_lo");
        let text = match (format.attributes.get("half"), text.split_once(" :: ")) {
            (Some("X"), Some((half, _))) | (Some("Y"), Some((_, half))) => half,
            _ => &text,
        };
        let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
        let mut line = Line { mnemonic: mnemonic.into(), operands: vec![], modifiers: vec![] };
        // Only an export has operands with no comma between; elsewhere a space is within one.
        let mut starts_operand = true;
        for word in words(rest) {
            let bare = word.trim_end_matches(',');
            if format.slots.iter().any(|slot| slot.is_modifier && is_named(slot, name(bare))) {
                line.modifiers.push(bare.into());
            } else if starts_operand || format.name == "exp" {
                line.operands.push(bare.into());
            } else if let Some(last) = line.operands.last_mut() {
                *last = format!("{last} {bare}");
            }
            starts_operand = word.ends_with(',');
        }
        line
    }

    pub fn modifier(&self, wanted: &str) -> Option<&String> {
        self.modifiers.iter().find(|text| name(text) == wanted)
    }

    pub fn with_operand(&self, index: usize, text: &str) -> Line {
        let mut line = self.clone();
        line.operands[index] = text.into();
        line
    }

    /// Makes it fit for the assembler: each vector operand gets registers of its own, and values
    /// that some instructions refuse give way to the usual ones.
    pub fn spread(&self) -> Line {
        let mut line = self.clone();
        line.modifiers.retain(|text| {
            !matches("{dst_sel:BYTE_0,op_sel_hi:[0*0]}", text) || text.contains('1')
        });
        for (index, operand) in line.operands.iter_mut().enumerate() {
            if *operand == format!("{PADDING:#x}") {
                *operand = "0x1234".into();
            }
            if let Some(register) = Register::find(operand).filter(Register::is_vector) {
                let moved = register.with(register.file, register.first + 32 * index as u32);
                *operand = operand.replace(&register.name(), &moved.name());
            }
        }
        line
    }

    /// A whole statement. Half of a dual instruction gets a partner that forces its format.
    pub fn render(&self, format: &Format) -> String {
        let text = self.operands.join(", ") + " " + &self.modifiers.join(" ");
        let text = format!("{} {text}", self.mnemonic);
        let partner = match format.name {
            "vopd-x" => "v_dual_mov_b32 v201, v203",
            "vopd-y" => "v_dual_mov_b32 v200, v203",
            _ => "v_dual_fma_f32 v201, v203, v205, v207",
        };
        match format.attributes.get("half") {
            Some("X") => format!("{text} :: {partner}"),
            Some(_) => format!("{partner} :: {text}"),
            None => text,
        }
    }
}

/// The name of a modifier: `offset` in `offset:4`.
pub fn name(modifier: &str) -> &str {
    modifier.split(':').next().unwrap_or(modifier)
}

/// Whether a modifier of this name may be that slot's.
pub fn is_named(slot: &Slot, name: &str) -> bool {
    slot.name() == name || slot.attributes.get("shows").is_some_and(|shows| matches(shows, name))
}

/// Splits at spaces outside brackets.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_break = move |c: char| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        c == ' ' && depth == 0
    };
    text.split(is_break).filter(|word| !word.is_empty())
}

/// Numbered registers: `s0`, `v[2:3]`.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub file: char,
    pub first: u32,
    pub count: u32,
}

impl Register {
    /// The registers in an operand, which may have source modifiers around them.
    pub fn find(operand: &str) -> Option<Register> {
        let text = operand.trim_start_matches(['-', '|']).trim_start_matches("sext(");
        let file = text.chars().next().filter(|file| "sva".contains(*file))?;
        let range = text[1..].trim_start_matches('[').split([']', '.', '|', ')', ',']).next()?;
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        Some(Register { file, first, count: last + 1 - first })
    }

    pub fn is_vector(&self) -> bool {
        self.file != 's'
    }

    pub fn with(self, file: char, first: u32) -> Register {
        Register { file, first, ..self }
    }

    pub fn name(self) -> String {
        match self.count {
            1 => format!("{}{}", self.file, self.first),
            count => format!("{}[{}:{}]", self.file, self.first, self.first + count - 1),
        }
    }
}
