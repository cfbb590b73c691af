//! Each limit of `docs/limits.md`, tried under a cap on memory and time.
//!
//! An input at the limit must work, where one is small enough to make, and one past it must be
//! refused with a message that names the limit.

mod inputs;

use std::fs;

use anyhow::{Context, Result, ensure};

use super::Check;
use crate::workbench::Workbench;

pub const CHECKS: &[Check] = &[Check { name: "limits/under-a-cap", run: under_a_cap }];

const SECONDS: u32 = 20;

struct Limit {
    what: &'static str,
    /// An input with this much of what is limited.
    input: fn(u64) -> Vec<u8>,
    /// Command lines, of which the last meets the limit. `in` is the input and `{}` its text.
    /// `{n}` is the amount, and a word that ends in `...` is repeated that often.
    commands: &'static [&'static str],
    /// An amount that works.
    within: u64,
    /// An amount that doesn't.
    past: u64,
    /// What is then printed.
    says: &'static str,
    /// The heap that either may take.
    megabytes: u64,
    /// The exit status within the limit.
    status: i32,
}

const fn limit(
    what: &'static str,
    input: fn(u64) -> Vec<u8>,
    commands: &'static [&'static str],
    [within, past]: [u64; 2],
    says: &'static str,
) -> Limit {
    Limit { what, input, commands, within, past, says, megabytes: 512, status: 0 }
}

impl Limit {
    const fn taking(self, megabytes: u64) -> Self {
        Self { megabytes, ..self }
    }

    const fn with_finding(self) -> Self {
        Self { status: 1, ..self }
    }
}

const LS: &[&str] = &["ls in"];
const AS: &str = "as in --gpu gfx942 -o in.o";
const LINK_IT: &str = "link in.o -o in.co";
const LINK: &[&str] = &[AS, LINK_IT];
const RUN: &[&str] = &[AS, LINK_IT, "run in.co --groups 1 --group-size 1 --limit 9000000"];
const RECURSE: &str = "run kernels.co --kernel recurse --groups 1 --group-size 1 --stack 120000 i32:{} out:4:o --limit 10000";
const BREAK: &str = "run kernels.co --kernel recurse --groups 1 --group-size 1 --stack 120000 i32:7000 out:4:o --break descend --hit {}";
const EVAL: &[&str] = &["eval {}"];

#[rustfmt::skip]
const LIMITS: &[Limit] = &[
    limit("containers inside containers", inputs::nested_archives, LS, [15, 16], "16 deep"),
    limit("entries of a bundle", inputs::bundle_of, LS, [65_536, 65_537], "65536"),
    limit("an inflated image", inputs::image_claiming, LS, [0, (16 << 30) + 1], "limit"),
    limit("an inflated bundle", inputs::bundle_claiming, LS, [0, (64 << 30) + 1], "limit"),
    limit("containers that overlap", inputs::overlapping_bundles, LS, [1, 6], "overlaps"),
    limit("all containers together", inputs::twice_zipped, LS, [8 << 20, 65 << 20], "4096 times"),
    limit("a pipe", inputs::device, &["ls {}"], [0, 1], "2 GiB").taking(4_400),
    limit("a compressed section", inputs::section_claiming, &[AS, "dwarfdump --debug-str in.o"], [0, (16 << 30) + 1], "limit"),
    limit("nested metadata", inputs::nested_metadata, &[AS, "readelf --notes in.o"], [63, 100_000], "description data"),
    limit("response files", inputs::response_file, &["readelf @in"], [0, 1], "8 deep"),
    limit("a compiler's response files", inputs::response_file, &["cc --explain -- clang @in"], [0, 1], "32"),
    limit("their text", inputs::long_line, &["cc --explain -- clang @in"], [1 << 20, 65 << 20], "64 MiB"),
    limit("nested macros", inputs::nested_macros, &[AS], [256, 257], "256"),
    limit("expanded text", inputs::repetitions, &[AS], [100_000, 1 << 40], "256 MiB"),
    limit("an object's sections", inputs::filled_section, &[AS], [64 << 20, (1 << 30) + 1], "1024 MiB"),
    limit("parentheses", inputs::parentheses, &[AS], [200, 100_000], "200"),
    limit("operations on symbols", inputs::operations, &[AS], [999, 1_001], "1000"),
    limit("diagnostics", inputs::warnings, &[AS], [99_999, 1_000_000], "100000"),
    limit("a linked image", inputs::empty_section, LINK, [63 << 30, 65 << 30], "64 GiB"),
    limit("zeros in its file", inputs::buried_zeros, LINK, [64 << 20, 32 << 30], "1 GiB"),
    limit("alignment", inputs::aligned_section, LINK, [24, 25], "align"),
    limit("output sections", inputs::sections, LINK, [65_000, 65_280], "65,279"),
    limit("a nested name", inputs::nested_name, &[AS, "readelf -sC in.o"], [500, 100_000], "_Z1fPPP"),
    limit("a request's line", inputs::long_line, &["symbolize --obj sound.co < in"], [1 << 19, 1 << 21], "1 MiB"),
    limit("nested entries", inputs::nested_entries, &[AS, "dwarfdump --verify in.o"], [998, 100_000], "1000"),
    limit("remembered states", inputs::remembered_states, &[AS, "cfi in.o"], [256, 100_000], "256"),
    limit("steps of an evaluation", inputs::countdown, EVAL, [30_000, 1 << 40], "200000"),
    limit("parts of a composite", inputs::parts, EVAL, [65_535, 65_537], "limit"),
    limit("levels of a composite", inputs::levels, EVAL, [63, 65], "limit"),
    limit("frames of a backtrace", inputs::number, &[BREAK], [4_000, 5_000], "more than 4096 frames"),
    limit("a work-group's instructions", inputs::number, &[RECURSE], [100, 5_000], "its limit"),
    limit("a formula", inputs::squarings, EVAL, [5, 64], "4096"),
    limit("calls in an expression", inputs::procedures, &["eval --state in 98,01,00"], [64, 65], "64"),
    limit("a Microsoft name", inputs::doubling_name, &[AS, "symbolizer --obj in.o 0"], [10, 60], "?f@@"),
    limit("inlined calls in SPIR-V", inputs::inlined_calls, &["symbolize --obj in 21"], [1_000, 1_001], "1000"),
    limit("elements of a value", inputs::array, &[AS, "locate in.o --pc 0 --state empty.json"], [1_000, 1_001], "7, ..."),
    limit("an alignment to edit", inputs::realigned, &["edit in --comment a=in -o out"], [30, 31], "alignment"),
    limit("calls of a wave", inputs::calls, RUN, [1 << 20, (1 << 20) + 1], "of calls"),
    limit("an endless loop", inputs::idle_loop, RUN, [990, 1_100], "its limit").with_finding(),
    limit("waves that wait", inputs::meeting, &[AS, LINK_IT, "run in.co --groups {n} --group-size 1 out:4:o"], [8_192, 8_300], "8192"),
    limit("buffers", inputs::idle_kernel, &[AS, LINK_IT, "run in.co --groups 1 --group-size 1 in:in..."], [430, 460], "no memory"),
    limit("arguments", inputs::hidden_argument_at, RUN, [(1 << 20) - 8, 1 << 20], "1048576"),
    limit("a look back", inputs::converging_branches, &["lint in --gpu gfx942"], [16_000, 30_000], "16,384"),
];

fn under_a_cap(workbench: &Workbench) -> Result<String> {
    let failed = |limit: &Limit| {
        Some(format!("\n{}: {:#}", limit.what, try_both_sides(workbench, limit).err()?))
    };
    let failures: String = LIMITS.iter().filter_map(failed).collect();
    ensure!(failures.is_empty(), failures);
    Ok(format!("{} limits, each from both sides", LIMITS.len()))
}

fn try_both_sides(workbench: &Workbench, limit: &Limit) -> Result<()> {
    let (status, said) = attempt(workbench, limit, limit.within)?;
    ensure!(
        status == limit.status && !said.contains(limit.says),
        "{} is refused: {said:.400}",
        limit.within
    );
    let (status, said) = attempt(workbench, limit, limit.past)?;
    let last = said.lines().rev().take(4).collect::<Vec<_>>().join("\n");
    ensure!(status <= 2 && said.contains(limit.says), "{}: exit {status}: {last:.400}", limit.past);
    Ok(())
}

/// The exit status of the last command, and all that it printed.
fn attempt(workbench: &Workbench, limit: &Limit, amount: u64) -> Result<(i32, String)> {
    let (folder, input) = (tempfile::tempdir()?, (limit.input)(amount));
    fs::write(folder.path().join("in"), &input)?;
    fs::write(folder.path().join("sound.co"), inputs::SOUND)?;
    fs::write(folder.path().join("empty.json"), "{}")?;
    fs::copy(
        workbench.root.join("fixtures/run/kernels-gfx942.co"),
        folder.path().join("kernels.co"),
    )?;
    let mut outcome = (0, String::new());
    for line in limit.commands {
        ensure!(outcome.0 == 0, "the input for {amount} can't be made: {:.400}", outcome.1);
        let mut command = workbench.capped(SECONDS, limit.megabytes);
        if line.ends_with(" < in") {
            command.stdin(fs::File::open(folder.path().join("in"))?);
        }
        let words = line.trim_end_matches(" < in").split(' ');
        let repeated = |word: &'static str| match word.strip_suffix("...") {
            Some(word) => std::iter::repeat_n(word, amount as usize),
            None => std::iter::repeat_n(word, 1),
        };
        let words = words.flat_map(repeated).map(|word| word.replace("{n}", &amount.to_string()));
        command.args(words.map(|word| word.replace("{}", &String::from_utf8_lossy(&input))));
        let output = command.current_dir(&folder).output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let status = output
            .status
            .code()
            .with_context(|| format!("{amount}: {}: {said:.200}", output.status))?;
        outcome = (status, said);
    }
    Ok(outcome)
}
