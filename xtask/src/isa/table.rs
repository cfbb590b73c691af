//! Collects what was found on each variant, and writes it as sorted, grouped rows.

use super::layout::{Layout, Use};
use super::spec::models::{MODES, Models};
use std::collections::BTreeMap;
use std::fmt::Write;

const NOTICE: &str = "# Written by `cargo xtask isa` from what llvm-mc 22 does. Do not edit.\n";

/// The modes in which each model has something, as bits of [`MODES`].
type Support = BTreeMap<usize, u32>;

/// Heading → name → value → where.
#[derive(Default)]
pub struct Table(BTreeMap<String, BTreeMap<String, BTreeMap<String, Support>>>);

impl Table {
    pub fn add(&mut self, heading: &str, name: &str, value: String, model: usize, modes: u32) {
        let values = self.0.entry(heading.into()).or_default().entry(name.into()).or_default();
        *values.entry(value).or_default().entry(model).or_default() |= modes;
    }

    /// Groups come in the order of their first rows.
    pub fn render(&self, models: &Models) -> String {
        let mut groups: Vec<_> = self.0.iter().collect();
        groups.sort_by_key(|(_, rows)| rows.keys().next());
        let mut text = String::from(NOTICE);
        for (heading, rows) in groups {
            _ = writeln!(text, "\n{heading}");
            for (name, values) in rows {
                let mut cells: Vec<(usize, String)> = Vec::new();
                for (value, support) in values {
                    let sets = target_sets(models, support).into_iter();
                    cells.extend(sets.map(|(first, set)| (first, format!("{set}:{value}"))));
                }
                cells.sort();
                let cells: Vec<String> = cells.into_iter().map(|(_, cell)| cell).collect();
                _ = writeln!(text, "  {name} {}", cells.join(" "));
            }
        }
        text
    }
}

/// Sets such as `1100-1150/true16`, each with its first model.
fn target_sets(models: &Models, support: &Support) -> Vec<(usize, String)> {
    let mut by_modes: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    support.iter().for_each(|(&model, &modes)| by_modes.entry(modes).or_default().push(model));
    let describe = |(modes, members): (u32, Vec<usize>)| {
        let range = |run: &[usize]| match (models.0[run[0]].name, run[run.len() - 1]) {
            (first, _) if run.len() == 1 => first.to_string(),
            (first, last) => format!("{first}-{}", models.0[last].name),
        };
        let ranges: Vec<String> = members.chunk_by(|a, b| a + 1 == *b).map(range).collect();
        let only = MODES.chunks(2).filter_map(|pair| match pair {
            [(name, own), (_, other)] | [(_, other), (name, own)]
                if modes & (own | other) == *own =>
            {
                Some(format!("/{name}"))
            }
            _ => None,
        });
        (members[0], ranges.join(",") + &only.collect::<String>())
    };
    by_modes.into_iter().map(describe).collect()
}

/// The heading under which an instruction with this layout is listed.
pub fn heading(layout: &Layout) -> String {
    let uses = || layout.operands.iter().chain(&layout.modifiers);
    let mut words = vec![layout.found.format.name.to_string()];
    words.extend(uses().map(describe));
    words.push("|".into());
    let ones = layout.found.word & layout.fixed | layout.found.encoded & layout.ignored();
    let masks = [
        ("fixed", layout.fixed),
        ("ones", ones),
        ("dropped", layout.dropped),
        ("kept", layout.kept),
        ("refused", layout.refused),
    ];
    let listed = masks.into_iter().filter(|(_, mask)| *mask != 0);
    words.extend(listed.map(|(name, mask)| format!("{name}={}", bit_ranges(mask))));
    words.extend(layout.flags.iter().cloned());
    words.join(" ").trim_end_matches(" |").into()
}

fn describe(found: &Use) -> String {
    let class = if found.class.is_empty() { String::new() } else { format!("={}", found.class) };
    let colon = if found.flags.is_empty() { "" } else { ":" };
    format!("{}{class}{colon}{}", found.slot.id, found.flags.join(","))
}

fn bit_ranges(mask: u128) -> String {
    let bits: Vec<u32> = (0..128).filter(|bit| mask >> bit & 1 == 1).collect();
    let range = |run: &[u32]| match run {
        [low, .., high] => format!("{high}:{low}"),
        _ => run[0].to_string(),
    };
    bits.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}
