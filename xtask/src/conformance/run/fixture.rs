//! `frames.hip`, as three compilers built it, and the values that its source implies.

use std::path::{Path, PathBuf};

use anyhow::Result;
use gcnkit_launch::Sizes;

use super::variables::{Call, Value};
use super::watch::Subject;
use crate::workbench::{Workbench, files_in};

const WIDE: i128 = 0x1234_5678_9abc_def0;

pub fn files(bench: &Workbench) -> Result<Vec<PathBuf>> {
    files_in(&bench.shared("fixtures/dwarf"), |name| name.ends_with(".co"))
}

pub fn open<T>(file: &Path, work: impl FnOnce(&Subject) -> Result<T>) -> Result<T> {
    let arguments = ["out:256:unused".into(), format!("u64:{WIDE}")];
    Subject::open(file, "frames", Sizes::new([1; 3], [64, 1, 1]), &arguments, work)
}

fn call(function: &str, integers: &[(&str, &[i128])], vector: Option<[f64; 4]>) -> Call {
    let integers = integers.iter().map(|(name, values)| {
        (name.to_string(), values.iter().copied().map(Value::Integer).collect())
    });
    let vector =
        vector.map(|values| ("vector".into(), values.map(|value| Value::Float(value, 4)).into()));
    Call { function: function.into(), variables: integers.chain(vector).collect() }
}

/// The calls of `lane` as it enters `descend` with `level` calls of that under way, innermost first.
pub fn on_entering_descend(lane: i128, level: usize) -> Vec<Call> {
    let vector = [lane as f64, 0.5, 1.5, -2.0];
    let particle = [lane, -lane, 1, lane & 7, WIDE + lane];
    let table: Vec<_> = (0..8).map(|index| index * index + lane * lane - lane).collect();
    let picked = table[lane as usize & 7];
    let mut calls = vec![
        call("frames", &[("wide", &[WIDE]), ("lane", &[lane])], Some(vector)),
        call(
            "outer",
            &[
                ("lane", &[lane]),
                ("wide", &[WIDE]),
                ("particle", &particle),
                ("kept", &[17 * lane]),
            ],
            Some(vector),
        ),
        call(
            "middle",
            &[("particle", &particle), ("table", &table)],
            Some(vector.map(|value| 2.0 * value)),
        ),
        call(
            "inner",
            &[
                ("lane", &[lane]),
                ("wide", &[WIDE + lane]),
                ("picked", &[picked]),
                ("high", &[WIDE >> 32]),
            ],
            None,
        ),
    ];
    let (mut depth, mut seed) = (lane & 3, picked);
    for _ in 0..level {
        calls.push(call(
            "descend",
            &[("depth", &[depth]), ("seed", &[seed]), ("here", &[seed + depth])],
            None,
        ));
        (depth, seed) = (depth - 1, 3 * (seed + depth));
    }
    calls.push(call("descend", &[("depth", &[depth]), ("seed", &[seed])], None));
    calls.reverse();
    calls
}
