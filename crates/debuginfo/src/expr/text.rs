//! Expressions as mnemonics: `regx v2; LLVM_push_lane; lit4; mul; LLVM_offset`.

use super::builder::{push_leb, push_operand};
use super::{Expression, MAX_NESTING, Opcode, Operand, Operation};
use crate::Register;
use std::fmt;

/// Text that is no expression.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{operation}`: {cause}")]
pub struct SyntaxError {
    /// The operation at fault, as written.
    pub operation: String,
    /// What is wrong with it.
    pub cause: String,
}

/// Encodes mnemonics, for DWARF32 with 64-bit addresses. Registers may be named; `lanes` is the
/// wave size that vector registers are numbered for.
///
/// Operations are separated by `;`, `,` or line ends. `DW_OP_` and `LLVM_` may be left out, so
/// that `dwarfdump`'s output reads too. `raw HEX` stands for those bytes. Operations that have no
/// number yet get one that decodes only with [`super::Encoding::provisional`].
pub fn assemble(text: &str, lanes: u32) -> Result<Vec<u8>, SyntaxError> {
    assemble_nested(&text.to_ascii_lowercase(), lanes, 0)
}

fn assemble_nested(text: &str, lanes: u32, depth: usize) -> Result<Vec<u8>, SyntaxError> {
    let mut out = Vec::new();
    let mut open = 0usize;
    let separates = |character| {
        match character {
            '(' => open += 1,
            ')' => open = open.saturating_sub(1),
            _ => {}
        }
        open == 0 && matches!(character, ';' | ',' | '\n')
    };
    for operation in text.split(separates).map(str::trim).filter(|text| !text.is_empty()) {
        let fail = |cause| SyntaxError { operation: operation.to_owned(), cause };
        let Some((name, inner)) = operation.split_once('(') else {
            assemble_operation(operation, lanes, &mut out).map_err(fail)?;
            continue;
        };
        let opcode = opcode_named(name.trim()).filter(|o| o.operands() == [Operand::Expression]);
        let (Some(opcode), Some(inner)) = (opcode, inner.strip_suffix(')')) else {
            return Err(fail("parentheses belong around the operand of `entry_value`".into()));
        };
        if depth == MAX_NESTING {
            return Err(fail(format!("expressions nest more than {MAX_NESTING} deep")));
        }
        let inner = assemble_nested(inner, lanes, depth + 1)?;
        opcode.encode(&mut out);
        push_leb(&mut out, inner.len() as i128, false);
        out.extend(inner);
    }
    Ok(out)
}

fn opcode_named(name: &str) -> Option<Opcode> {
    let name = name.strip_prefix("dw_op_").unwrap_or(name);
    Opcode::named(name).or_else(|| Opcode::named(&format!("llvm_{name}")))
}

fn assemble_operation(text: &str, lanes: u32, out: &mut Vec<u8>) -> Result<(), String> {
    let spaced = text.replace('+', " +").replace('-', " -");
    let mut words =
        spaced.split_whitespace().filter(|word| !word.ends_with("llvm_user")).peekable();
    let name = words.next().unwrap_or_default();
    if name == "raw" {
        out.extend(hex_bytes(words)?);
        return Ok(());
    }
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    let opcode = match (opcode_named(stem), name[stem.len()..].parse::<u8>()) {
        (Some(family), Ok(member @ ..32)) if family.is_family() => {
            out.push(family.0 as u8 + member);
            // `dwarfdump` repeats the register by name.
            words.next_if(|word| register_named(word, lanes) == Some(Register(member.into())));
            family
        }
        _ => {
            let opcode = opcode_named(name).filter(|opcode| !opcode.is_family());
            let opcode = opcode.ok_or("unknown operation")?;
            opcode.encode(out);
            opcode
        }
    };
    for &kind in opcode.operands() {
        let word = words.next().ok_or("an operand is missing")?;
        let value = match register_named(word, lanes) {
            Some(register) if kind == Operand::Register => register.0.into(),
            _ => number(word)?,
        };
        push_operand(out, kind, value).ok_or_else(|| format!("{word} doesn't fit the operand"))?;
        if matches!(kind, Operand::Block | Operand::ShortBlock | Operand::Expression) {
            let block = hex_bytes(words.by_ref())?;
            if block.len() as i128 != value {
                return Err(format!("the size is {value} but {} bytes follow", block.len()));
            }
            out.extend(block);
        }
    }
    words.next().map_or(Ok(()), |word| Err(format!("unexpected operand {word}")))
}

/// A register by its name in assembly or in LLVM's dumps.
fn register_named(word: &str, lanes: u32) -> Option<Register> {
    let lanes = if word == "exec" { 64 } else { lanes };
    Register::parse(&word.replace("gpr", "").replace("_reg", ""), lanes)
}

fn number(word: &str) -> Result<i128, String> {
    let digits = word.trim_start_matches(['+', '-']);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    let magnitude = i128::from(magnitude.map_err(|_| format!("{word} is no number or register"))?);
    Ok(if word.starts_with('-') { -magnitude } else { magnitude })
}

/// Bytes in hexadecimal, as words of any even number of digits with or without `0x`.
pub fn hex_bytes<'a>(words: impl Iterator<Item = &'a str>) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    for word in words {
        let digits = hex::decode(word.strip_prefix("0x").unwrap_or(word));
        bytes.extend(digits.map_err(|_| format!("{word} is not pairs of hexadecimal digits"))?);
    }
    Ok(bytes)
}

impl fmt::Display for Expression<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_expression(f, self, 0)
    }
}

fn write_expression(f: &mut fmt::Formatter, expression: &Expression, depth: usize) -> fmt::Result {
    for (index, operation) in expression.operations().enumerate() {
        f.write_str(if index == 0 { "" } else { "; " })?;
        match operation {
            Ok(operation) => match expression.inner(&operation).filter(|_| depth < MAX_NESTING) {
                Some(inner) => {
                    write!(f, "{}(", operation.opcode.name())?;
                    write_expression(f, &inner, depth + 1)?;
                    f.write_str(")")?;
                }
                None => write!(f, "{operation}")?,
            },
            Err(error) => {
                write!(f, "raw {}", hex::encode(&expression.bytes[error.offset() as usize..]))?;
            }
        }
    }
    Ok(())
}

impl fmt::Display for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.opcode.name())?;
        if self.opcode.is_family() {
            write!(f, "{}", self.operands[0])?;
        }
        for (kind, value) in self.explicit_operands() {
            match kind {
                Operand::Register if self.register().kind().is_some() => {
                    write!(f, " {}", self.register())?;
                }
                Operand::Signed | Operand::FixedSigned(_) => write!(f, " {}", value as i64)?,
                Operand::Address | Operand::Reference | Operand::BaseType => {
                    write!(f, " {value:#x}")?
                }
                _ if value >= 0x400 && kind != Operand::Register => write!(f, " {value:#x}")?,
                _ => write!(f, " {value}")?,
            }
        }
        if !self.block.is_empty() {
            write!(f, " {}", hex::encode(self.block))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(text: &str) -> String {
        assemble(text, 64).map_or_else(|error| error.to_string(), hex::encode)
    }

    #[test]
    fn reads_what_dwarfdump_prints() {
        let text = "DW_OP_regx VGPR42, DW_OP_swap, DW_OP_LLVM_user DW_OP_LLVM_offset_uconst 0x100, \
            DW_OP_LLVM_user DW_OP_LLVM_call_frame_entry_reg EXEC, DW_OP_deref_size 0x8, \
            DW_OP_LLVM_user DW_OP_LLVM_select_bit_piece 0x20 0x40";
        assert_eq!(encoded(text), "90aa1416e9058002e907119408e90c2040");
        assert_eq!(
            encoded("DW_OP_entry_value(DW_OP_bregx SGPR0-8), DW_OP_reg17 EXEC"),
            "a30392207861"
        );
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(encoded("lit32"), "`lit32`: unknown operation");
        assert_eq!(encoded("const1s 128"), "`const1s 128`: 128 doesn't fit the operand");
        assert_eq!(encoded("bregx s4"), "`bregx s4`: an operand is missing");
        assert_eq!(encoded("dup 1"), "`dup 1`: unexpected operand 1");
    }

    #[test]
    fn any_bytes_print_as_text_that_means_the_same() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> = (0..random.usize(..12)).map(|_| random.u8(..)).collect();
            let text = Expression::new(&bytes, Default::default()).to_string();
            let again = assemble(&text, 64).or_else(|_| assemble(&text, 32));
            let again = again.unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!(Expression::new(&again, Default::default()).to_string(), text);
        }
    }
}
