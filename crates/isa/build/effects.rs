//! `effects.txt`.

use crate::pool::union;
use crate::spec::{lines, matches};

/// An `Effects` expression for a mnemonic without its suffix.
pub fn of(stem: &str) -> String {
    let rules = lines(include_str!("../tables/effects.txt")).filter_map(|l| l.split_once(' '));
    let words = rules.filter(|rule| matches(rule.0, stem)).flat_map(|r| r.1.split_whitespace());
    let words: Vec<(&str, &str)> = words.map(|w| w.split_once('=').unwrap_or(("", w))).collect();
    let values = |key: &'static str| words.iter().filter(move |w| w.0 == key).map(|word| word.1);
    format!(
        "Effects {{ class: Class::{}, destination: Access::{}, traits: {}, reads: {}, writes: {}, \
         counts: {} }}",
        values("class").next_back().unwrap_or_else(|| panic!("{stem} has no class")),
        values("destination").next_back().unwrap_or("Write"),
        union("traits", values("")),
        union("implicit", values("reads")),
        union("implicit", values("writes")),
        union("counts", values("counts")),
    )
}
