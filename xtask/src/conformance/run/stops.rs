//! Stops on each target: that they are exact, and that `triage` reads their cores to the same report.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::program::{TARGETS, device_compiler};
use super::{command, each};
use crate::oracle::{output, same_text, stdout};
use crate::workbench::Workbench;

/// A run of a kernel of `fixtures/run/kernels.c`, in 2 groups of 96, and what its source implies.
struct Case {
    kernel: &'static str,
    arguments: &'static str,
    status: i32,
    message: &'static str,
    /// The work-group and the work-item that stop first.
    place: [u64; 2],
    function: &'static str,
    line: u64,
}

#[rustfmt::skip]
const CASES: [Case; 8] = [
    Case { kernel: "fill", arguments: "u32:0 out:764:out", status: 1, message: "4 bytes past the end of argument 1", place: [1, 95], function: "fill", line: 6 },
    Case { kernel: "shift", arguments: "out:768:in out:768:out i32:-2", status: 1, message: "8 bytes before the start of argument 0", place: [0, 0], function: "fetch", line: 9 },
    Case { kernel: "reverse", arguments: "out:384:out --lds 380", status: 1, message: "4 bytes past the end of the work-group's LDS", place: [0, 95], function: "reverse", line: 33 },
    Case { kernel: "require", arguments: "i32:133", status: 1, message: "aborts", place: [1, 37], function: "require", line: 50 },
    Case { kernel: "spin", arguments: "out:4:out", status: 1, message: "will never reach", place: [0, 0], function: "spin", line: 55 },
    Case { kernel: "linked", arguments: "i32:9 out:4:out", status: 1, message: "can only be read", place: [0, 0], function: "linked", line: 70 },
    Case { kernel: "linked", arguments: "i32:2 out:4:out", status: 1, message: "`elsewhere`", place: [0, 0], function: "linked", line: 71 },
    Case { kernel: "recurse", arguments: "i32:0 out:768:out --break descend --hit 6", status: 0, message: "next to run", place: [0, 5], function: "descend", line: 40 },
];

fn stop(bench: &Workbench, file: &Path, case: &Case) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let report = |flags: &[&str]| -> Result<[Vec<u8>; 2]> {
        let mut run = command(bench, file, case.kernel, [2, 1, 1], [96, 1, 1]);
        let ours = output(
            run.args(case.arguments.split(' '))
                .args(["--core", "core"])
                .args(flags)
                .current_dir(&folder),
        )?;
        ensure!(
            ours.status.code() == Some(case.status),
            "{}: {}",
            ours.status,
            String::from_utf8_lossy(&ours.stderr)
        );
        Ok([
            ours.stdout,
            output(bench.gcnkit("triage").arg("core").args(flags).current_dir(&folder))?.stdout,
        ])
    };
    let [ours, read_back] = report(&["--all", "--registers"])?.map(String::from_utf8);
    same_text(&ours?, &read_back?)?;
    let [ours, read_back] =
        report(&["--json", "--registers"])?.map(|text| serde_json::from_slice::<Value>(&text));
    let (ours, read_back) = (ours?, read_back?);
    ensure!(ours["waves"] == read_back["waves"], "the waves of the core differ");
    ensure!(!folder.path().join("out").exists(), "an output was written");
    let wave = &ours["waves"][0];
    let message = &wave["diagnosis"]["message"];
    ensure!(message.as_str().is_some_and(|text| text.contains(case.message)), "it says {message}");
    let place = [&wave["workgroup"][0], &wave["work_item"][0]];
    ensure!(place.map(Value::as_u64) == case.place.map(Some), "it stops at {place:?}");
    let (function, line) = (&wave["frames"][0]["function"], &wave["frames"][0]["line"]);
    ensure!(function == case.function && line == case.line, "it stops in {function}, line {line}");
    Ok(())
}

pub fn check(bench: &Workbench) -> Result<String> {
    let levels = |(index, target)| {
        ["-O0", "-O2"]
            .into_iter()
            .enumerate()
            .filter(move |(own, _)| bench.full || index % 2 == *own)
            .map(move |(_, level)| (target, level))
    };
    let builds: Vec<_> = TARGETS.into_iter().enumerate().flat_map(levels).collect();
    each(&builds, |&(target, level)| {
        let file = bench.scratch(&format!("stops-{}-w{}{level}.o", target.0, target.1));
        stdout(
            device_compiler(target, level)
                .arg("-c")
                .arg(bench.root.join("fixtures/run/kernels.c"))
                .arg("-o")
                .arg(&file),
        )?;
        CASES.iter().try_for_each(|case| {
            stop(bench, &file, case)
                .with_context(|| format!("{target:?} {level} {} {}", case.kernel, case.arguments))
        })
    })?;
    Ok(format!(
        "{} stops are exact, and their cores give the same reports",
        builds.len() * CASES.len()
    ))
}
