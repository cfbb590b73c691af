//! `cargo xtask isa`: derives the instruction rows by probing `llvm-mc` as a black box.
//!
//! For each model, wave size and kind of 16-bit register, [`sweep`] finds the opcodes, [`layout`]
//! flips each bit of each to see which slots it has, and [`accepts`] asks the assembler what may go
//! in them. [`names`] finds aliases and symbolic values. LLVM's answers are kept in `target/`.

mod accepts;
pub mod compare;
mod layout;
mod names;
pub mod oracle;
#[path = "../../../crates/isa/build/spec/mod.rs"]
pub mod spec;
mod sweep;
mod syntax;
mod table;

use anyhow::Result;
use oracle::Oracle;
use spec::formats::Format;
use spec::models::{MODES, Models};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use sweep::Found;
use syntax::Line;
use table::Table;

/// Models that treat what they share with the one before just as that one does, which saves probing.
const LIKE_THE_ONE_BEFORE: &str = "810,9g-906,94g,1011-1013,1251";

const WAVE32: u32 = MODES[0].1;
const WAVE64: u32 = MODES[1].1;
const TRUE16: u32 = MODES[2].1;
const FAKE16: u32 = MODES[3].1;
const EVERY_MODE: u32 = WAVE32 | WAVE64 | TRUE16 | FAKE16;

/// One instruction in one format, fully probed.
struct Row {
    format: &'static str,
    heading: String,
    mnemonic: String,
    opcode: u64,
    /// A line that assembles to it, alone and as a whole statement.
    sample: Option<(Line, String)>,
}

impl Row {
    /// The same under a name, or in a mode, that only the assembler knows.
    fn undecoded(&self, mnemonic: &str) -> Row {
        let bar = if self.heading.contains('|') { "" } else { " |" };
        let heading = format!("{}{bar} undecoded", self.heading);
        Row { heading, mnemonic: mnemonic.into(), sample: None, ..*self }
    }
}

/// Rows already probed, by word and by as much else as may make a difference.
type Known = HashMap<(&'static str, u128, String), Rc<Row>>;

struct Prober {
    models: Models,
    cache: PathBuf,
    known: Known,
    tables: BTreeMap<&'static str, Table>,
}

#[derive(clap::Args)]
pub struct Args {}

/// Rewrites the generated files in `crates/isa/tables`.
pub fn run(_: Args) -> Result<()> {
    let root = crate::workbench::root();
    let cache = root.join("target/isa-probes");
    fs::create_dir_all(&cache)?;
    let mut prober =
        Prober { models: Models::load(), cache, known: Known::new(), tables: BTreeMap::new() };
    let rows = (0..prober.models.0.len()).map(|model| prober.model(model));
    let rows: Vec<Vec<Rc<Row>>> = rows.collect::<Result<_>>()?;
    let (names, aliases) = (prober.names()?, prober.aliases(&rows)?);
    let folder = root.join("crates/isa/tables");
    fs::write(folder.join("names.txt"), names.render(&prober.models))?;
    fs::write(folder.join("aliases.txt"), aliases.render(&prober.models))?;
    for (format, table) in &prober.tables {
        fs::write(folder.join(format!("rows/{format}.txt")), table.render(&prober.models))?;
    }
    Ok(())
}

impl Prober {
    fn is_in(&self, model: usize, set: &str) -> bool {
        self.models.set(set) >> model & 1 == 1
    }

    fn oracle(&self, model: usize, modes: u32) -> Oracle {
        let mut features = Vec::new();
        if self.is_in(model, "1010-") {
            features.push(if modes & WAVE64 != 0 {
                "-wavefrontsize32,+wavefrontsize64"
            } else {
                "+wavefrontsize32"
            });
        }
        if self.is_in(model, "1100-") {
            features.push(if modes & FAKE16 != 0 { "-real-true16" } else { "+real-true16" });
        }
        let (processor, cache) = (self.models.0[model].processors[0], Some(self.cache.clone()));
        Oracle { processor, features: features.join(","), cache }
    }

    fn model(&mut self, model: usize) -> Result<Vec<Rc<Row>>> {
        if !self.is_in(model, LIKE_THE_ONE_BEFORE) {
            self.known.clear();
        }
        let formats = spec::formats::load(&self.models, model);
        let variants = match self.is_in(model, "1100-") {
            true => vec![WAVE64 | FAKE16, WAVE64 | TRUE16, WAVE32 | FAKE16, WAVE32 | TRUE16],
            false => vec![EVERY_MODE],
        };
        let mut found: BTreeMap<(String, String, u64), (Rc<Row>, u32)> = BTreeMap::new();
        for modes in variants {
            for row in self.variant(model, modes, &formats)? {
                let key = (row.heading.clone(), row.mnemonic.clone(), row.opcode);
                found.entry(key).or_insert((row, 0)).1 |= modes;
            }
        }
        let mut rows: Vec<(Rc<Row>, u32)> = found.into_values().collect();
        self.widen(model, &mut rows)?;
        eprintln!("{}: {} rows", self.models.0[model].processors[0], rows.len());
        rows.iter().for_each(|(row, modes)| self.add(row, model, *modes));
        Ok(rows.into_iter().map(|(row, _)| row).collect())
    }

    fn add(&mut self, row: &Row, model: usize, modes: u32) {
        let table = self.tables.entry(row.format).or_default();
        table.add(&row.heading, &row.mnemonic, format!("{:#x}", row.opcode), model, modes);
    }

    /// With one kind of 16-bit register the disassembler hides the forms with the other, but the
    /// assembler keeps some. Those with whole registers are also read where nothing else fits.
    fn widen(&self, model: usize, rows: &mut Vec<(Rc<Row>, u32)>) -> Result<()> {
        let remain = |mode: u32, rows: &[(Rc<Row>, u32)]| {
            self.oracle(model, WAVE64 | mode).converse(rows, |(row, modes), dialogue| {
                match &row.sample {
                    Some((_, text)) if modes & mode == 0 => {
                        Some(dialogue.ask(text.clone())?.is_ok())
                    }
                    _ => Some(false),
                }
            })
        };
        let (whole, halves) = (remain(TRUE16, rows)?, remain(FAKE16, rows)?);
        rows.iter_mut().zip(whole).filter(|pair| pair.1).for_each(|(row, _)| row.1 |= TRUE16);
        let halves = rows.iter().zip(halves).filter(|pair| pair.1).map(|((row, modes), _)| {
            (Rc::new(row.undecoded(&row.mnemonic)), modes & !TRUE16 | FAKE16)
        });
        rows.extend(halves.collect::<Vec<_>>());
        Ok(())
    }

    fn variant(&mut self, model: usize, modes: u32, formats: &[Format]) -> Result<Vec<Rc<Row>>> {
        let oracle = self.oracle(model, modes);
        let found = sweep::sweep(&oracle, formats)?;
        let key = |found: &Found| {
            let mnemonic = &found.line.mnemonic;
            let by_registers = spec::matches("v_*{16,8,align}*", mnemonic) && modes & FAKE16 == 0;
            let by_wave = spec::matches("*{wmma,_tr}*", mnemonic) || self.is_in(model, "803-810");
            let operands = if by_wave { found.line.operands.join(" ") } else { String::new() };
            (found.format.name, found.word, format!("{mnemonic} {by_registers} {operands}"))
        };
        let keys: Vec<_> = found.iter().map(key).collect();
        let new: Vec<_> =
            found.iter().zip(&keys).filter(|p| !self.known.contains_key(p.1)).collect();
        let context = accepts::Context {
            wave_dwords: if modes & WAVE64 != 0 { 2 } else { 1 },
            has_null: self.is_in(model, "1010-"),
            has_lds_direct: self.is_in(model, "803-1030"),
            aligns_tuples: self.is_in(model, "90a-950,1250-"),
        };
        let rows = probe(&oracle, context, &new.iter().map(|pair| pair.0).collect::<Vec<_>>())?;
        self.known.extend(new.iter().map(|pair| pair.1.clone()).zip(rows.into_iter().map(Rc::new)));
        Ok(keys.iter().map(|key| self.known[key].clone()).collect())
    }

    fn names(&self) -> Result<Table> {
        let (mut table, mut registers) = (Table::default(), BTreeSet::new());
        let oracles =
            || (0..self.models.0.len()).map(|model| (model, self.oracle(model, WAVE64 | FAKE16)));
        for (model, oracle) in oracles() {
            registers.extend(names::printed_names(&oracle, model, &mut table)?);
        }
        for (model, oracle) in oracles() {
            names::register_aliases(&oracle, model, &registers, &mut table)?;
        }
        Ok(table)
    }

    /// An alias that keeps its own name when printed gets rows, not a line in the table.
    fn aliases(&mut self, rows: &[Vec<Rc<Row>>]) -> Result<Table> {
        let mut table = Table::default();
        let mnemonics = rows.iter().flatten().map(|row| spec::stem(&row.mnemonic)).collect();
        for (model, rows) in rows.iter().enumerate() {
            let samples: Vec<&Line> =
                rows.iter().flat_map(|row| &row.sample).map(|s| &s.0).collect();
            for wave in
                [WAVE64, WAVE32].into_iter().take(1 + usize::from(self.is_in(model, "1100-")))
            {
                for alias in
                    names::aliases(&self.oracle(model, wave | FAKE16), &samples, &mnemonics)?
                {
                    if alias.printed != alias.name {
                        table.add("Alias", &alias.name, alias.printed, model, EVERY_MODE);
                        continue;
                    }
                    for row in rows.iter().filter(|row| row.mnemonic == alias.decoded) {
                        self.add(&row.undecoded(&alias.name), model, EVERY_MODE);
                    }
                }
            }
        }
        Ok(table)
    }
}

fn probe(oracle: &Oracle, context: accepts::Context, found: &[&Found]) -> Result<Vec<Row>> {
    let flips = |found: &Found| -> Vec<Vec<u8>> {
        layout::free_bits(found).into_iter().map(|bit| found.with(found.word ^ 1 << bit)).collect()
    };
    let words: Vec<Vec<u8>> = found.iter().flat_map(|found| flips(found)).collect();
    let readings = oracle.disassemble(&words, false)?;
    let mut rest = readings.as_slice();
    let mut layouts = Vec::new();
    for found in found {
        let (own, others) = rest.split_at(layout::free_bits(found).len());
        layouts.push(layout::deduce(found, own)?);
        rest = others;
    }
    layout::find_kept_bits(oracle, &mut layouts)?;
    layout::read_constants(oracle, &mut layouts)?;
    let probed = oracle.converse(&layouts, |l, dialogue| accepts::probe(l, context, dialogue))?;
    let row = |(layout, sample): (layout::Layout, Option<Line>)| Row {
        format: layout.found.format.name,
        heading: table::heading(&layout),
        opcode: layout.found.opcode,
        sample: sample.map(|line| (line.clone(), line.render(layout.found.format))),
        mnemonic: layout.found.line.mnemonic,
    };
    Ok(probed.into_iter().map(row).collect())
}
