//! Symbolic names of values, and other names for instructions.

use super::EVERY_MODE;
use super::oracle::{Oracle, Printed, Reading, padded};
use super::spec::{lines, matches, stem};
use super::syntax::Line;
use super::table::Table;
use anyhow::Result;
use std::collections::BTreeSet;

const CANDIDATES: &str = include_str!("../../../crates/isa/tables/other-names.txt");

/// A set of names: an instruction with value 0, where the value lies, and what precedes the name.
struct Group {
    name: &'static str,
    sample: &'static str,
    shift: u32,
    count: u64,
    after: &'static str,
}

const fn group(
    name: &'static str,
    sample: &'static str,
    (shift, count): (u32, u64),
    after: &'static str,
) -> Group {
    Group { name, sample, shift, count, after }
}

const FORMAT_SAMPLE: &str = "tbuffer_load_format_x v0, off, s[0:3], s0 format:0";
const GROUPS: [Group; 8] = [
    group("Hwreg", "s_getreg_b32 s0, 0", (0, 64), "hwreg("),
    group("Message", "s_sendmsg 0", (0, 256), "sendmsg("),
    group("Message", "s_sendmsg 0x10", (0, 16), "sendmsg("),
    group("SystemOperation", "s_sendmsg 15", (4, 8), "MSG_SYSMSG, "),
    group("GeometryOperation", "s_sendmsg 3", (4, 8), "MSG_GS_DONE, "),
    group("ExportTarget", "exp mrt0 off, off, off, off", (4, 64), " "),
    group("BufferFormat", FORMAT_SAMPLE, (19, 128), "format:[BUF_FMT_"),
    group("BufferFormat", FORMAT_SAMPLE, (55, 128), "format:[BUF_FMT_"),
];

/// Adds the names that the disassembler prints, and returns those of hardware registers.
pub fn printed_names(oracle: &Oracle, model: usize, table: &mut Table) -> Result<Vec<String>> {
    let samples = oracle.assemble(&GROUPS.map(|group| group.sample.to_string()))?;
    let mut registers = Vec::new();
    for (group, sample) in GROUPS.iter().zip(samples) {
        // The format field moved from the first dword to the second when the encoding grew.
        let Some(sample) = sample.ok().filter(|s| (s.bytes.len() == 12) == (group.shift > 32))
        else {
            continue;
        };
        if group.name == "BufferFormat"
            && oracle.assemble(&[FORMAT_SAMPLE.replace(":0", ":[BUF_FMT_8_UNORM]")])?[0].is_ok()
        {
            // The default is never printed.
            table.add(group.name, "BUF_FMT_8_UNORM", "1".into(), model, EVERY_MODE);
        }
        let word = sample.word();
        let with = |value| padded(word | u128::from(value) << group.shift, sample.bytes.len(), 0);
        let words: Vec<Vec<u8>> = (0..group.count).map(with).collect();
        for (value, reading) in oracle.disassemble(&words, false)?.into_iter().enumerate() {
            let Reading::Valid(read) = reading else { continue };
            let rest = read.text.split_once(group.after).map_or("", |(_, rest)| rest);
            let name = rest.split([',', ')', ']', ' ']).next().unwrap_or_default();
            if name.bytes().all(|byte| byte.is_ascii_digit()) || name.starts_with("invalid") {
                continue;
            }
            let name =
                if group.name == "BufferFormat" { format!("BUF_FMT_{name}") } else { name.into() };
            // Before gfx11 a message has four bits, and what lies above them is its operation.
            if group.name != "Message" || value < 16 || name.starts_with("MSG_RTN") {
                table.add(group.name, &name, value.to_string(), model, EVERY_MODE);
            }
            registers.extend((group.name == "Hwreg").then_some(name));
        }
    }
    Ok(registers)
}

/// Adds the names of hardware registers that only the assembler knows.
pub fn register_aliases(
    oracle: &Oracle,
    model: usize,
    printed: &BTreeSet<String>,
    table: &mut Table,
) -> Result<()> {
    let mut names = with_candidates(printed.iter().map(String::as_str));
    names.retain(|name| name.starts_with("HW_REG"));
    let lines: Vec<String> = names.iter().map(|n| format!("s_getreg_b32 s0, hwreg({n})")).collect();
    for (name, verdict) in names.iter().zip(oracle.assemble(&lines)?) {
        if let Some(read) = verdict.ok().filter(|read| !read.text.contains(&format!("({name})"))) {
            table.add("HwregAlias", name, (read.bytes[0] & 63).to_string(), model, EVERY_MODE);
        }
    }
    Ok(())
}

/// `known`, with the names that the list of candidates gives or makes from them.
fn with_candidates<'a>(known: impl Iterator<Item = &'a str> + Clone) -> BTreeSet<String> {
    let mut names: BTreeSet<String> = known.clone().map(String::from).collect();
    for line in lines(CANDIDATES) {
        let Some((pattern, changes)) = line.split_once(':') else {
            names.extend(line.split_whitespace().map(String::from));
            continue;
        };
        for (old, new) in changes.split_whitespace().filter_map(|change| change.split_once('>')) {
            let matching = known.clone().filter(|name| matches(pattern, name));
            names.extend(matching.map(|name| name.replace(old, new)));
        }
    }
    names
}

/// The first word of a mnemonic, which its aliases share.
fn family(name: &str) -> &str {
    match name.split('_').next().unwrap_or_default() {
        "lds" => "ds",
        "export" => "exp",
        word if word.starts_with("bvh") => "image",
        word => word,
    }
}

/// A name that the assembler takes, and what it and then the disassembler call the instruction.
pub struct Alias {
    pub name: String,
    pub printed: String,
    pub decoded: String,
}

/// Tries the mnemonics of every model on this one, whose own instructions are `samples`.
pub fn aliases(
    oracle: &Oracle,
    samples: &[&Line],
    mnemonics: &BTreeSet<&str>,
) -> Result<Vec<Alias>> {
    let own: BTreeSet<&str> = samples.iter().map(|line| stem(&line.mnemonic)).collect();
    let operand_lists: BTreeSet<(&str, String)> = (samples.iter())
        .filter(|line| !line.mnemonic.ends_with("dpp") && !line.mnemonic.ends_with("sdwa"))
        .map(|l| (family(&l.mnemonic), l.operands.join(", ") + " " + &l.modifiers.join(" ")))
        .collect();
    let names = with_candidates(mnemonics.iter().copied());
    let foreign: Vec<&str> =
        names.iter().map(String::as_str).filter(|n| !own.contains(n)).collect();
    let targets = oracle.converse(&foreign, |name, dialogue| {
        let bare = dialogue.ask(name.to_string())?;
        if bare.is_err_and(|error| !error.contains("too few operands")) {
            return Some(None);
        }
        let lists = operand_lists.iter().filter(|(own, _)| family(name) == *own);
        let verdicts = dialogue.ask_all(lists.map(|(_, list)| format!("{name} {list}")))?;
        Some(verdicts.into_iter().flatten().next())
    })?;
    let found: Vec<_> =
        foreign.into_iter().zip(targets).filter_map(|(name, read)| Some((name, read?))).collect();
    let words: Vec<Vec<u8>> = found.iter().map(|(_, read)| read.bytes.clone()).collect();
    let mnemonic = |text: &str| text.split(' ').next().unwrap_or_default().to_string();
    let alias = |((name, read), reading): ((&str, Printed), Reading)| Alias {
        name: name.into(),
        printed: stem(&mnemonic(&read.text)).into(),
        decoded: if let Reading::Valid(read) = reading {
            mnemonic(&read.text)
        } else {
            String::new()
        },
    };
    Ok(found.into_iter().zip(oracle.disassemble(&words, false)?).map(alias).collect())
}
