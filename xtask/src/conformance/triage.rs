//! Checks of `triage` against what ROCdbgapi and llvm-symbolizer read from the same cores.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Check;
use crate::workbench::{Workbench, files_in};

pub const CHECKS: &[Check] = &[
    Check { name: "triage/cores", run: cores },
    Check { name: "triage/agent-logs", run: agent_logs },
    Check { name: "triage/ten-thousand-waves", run: many_waves },
];

/// What the command prints for inputs that hold a fault.
fn triage(bench: &Workbench, inputs: &[PathBuf], flags: &[&str]) -> Result<Vec<u8>> {
    let output = bench
        .gcnkit("triage")
        .args(inputs)
        .args(flags)
        .current_dir(bench.shared("fixtures"))
        .output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.code() == Some(1), "{inputs:?}: {}: {complaint}", output.status);
    Ok(output.stdout)
}

fn report(bench: &Workbench, inputs: &[PathBuf], with: &str) -> Result<Value> {
    let flags = ["--json", "--registers", "--memory", "--with", with];
    Ok(serde_json::from_slice(&triage(bench, inputs, &flags)?)?)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `value` with no leading zeros, folders or capitals.
fn plain(value: &Value) -> Value {
    let Some(text) = value.as_str() else { return value.clone() };
    match text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
        Some(number) => number.into(),
        None => text.rsplit('/').next().unwrap_or(text).to_lowercase().into(),
    }
}

/// Checks that `ours` has all that is `expected`, and counts the values.
fn agree(ours: &Value, expected: &Value) -> Result<usize> {
    match expected {
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| agree(&ours[key], value).context(key.clone())).sum()
        }
        Value::Array(items) => {
            ensure!(ours.as_array().map(Vec::len) == Some(items.len()), "{ours} is not {expected}");
            let pairs = list(ours).iter().zip(items).enumerate();
            pairs.map(|(index, (ours, item))| agree(ours, item).context(index)).sum()
        }
        _ => {
            ensure!(plain(ours) == plain(expected), "{ours} is not {expected}");
            Ok(1)
        }
    }
}

/// Compares what both a core and a log hold of a wave.
fn same_wave(ours: &Value, expected: &Value) -> Result<usize> {
    let made = &expected["made"];
    let mut wanted = json!({"kernel": made["kernel"], "frames": made["frames"]});
    for key in ["pc", "exec", "stop_reason", "workgroup", "wave_in_group", "lanes", "registers"] {
        wanted[key] = expected[key].clone();
    }
    if !made["cause_pc"].is_null() {
        wanted["causes"] = json!([{"pc": made["cause_pc"], "frames": made["cause_frames"], "address": made["fault_address"]}]);
    }
    if !made["fault_lane"].is_null() {
        wanted["causes"][0]["lane"] = made["fault_lane"].clone();
        wanted["lane"] = made["fault_lane"].clone();
    }
    let mut count = agree(ours, &wanted)?;
    for (offset, dwords) in expected["lds"].as_object().into_iter().flatten() {
        let start = plain(&json!(offset)).as_u64().context("an offset")? as usize / 4;
        count += agree(&json!(list(&ours["lds"]).get(start..start + 4)), dwords).context("lds")?;
    }
    Ok(count)
}

fn same_saved_wave(ours: &Value, expected: &Value) -> Result<usize> {
    let names = || ours["registers"].as_object().into_iter().flat_map(|all| all.keys());
    let [sgprs, vgprs, agprs] = ['s', 'v', 'a'].map(|file| {
        names()
            .filter(|name| name.strip_prefix(file).is_some_and(|own| own.parse::<u8>().is_ok()))
            .count()
    });
    let counts = json!({"sgprs": sgprs, "vgprs": vgprs, "agprs": agprs, "lds_bytes": 4 * list(&ours["lds"]).len()});
    let mut count = same_wave(ours, expected)? + agree(&counts, &expected["counts"])?;
    for key in ["queue", "dispatch", "scratch"] {
        count += agree(&ours[key], &expected[key]).context(key)?;
    }
    for (lane, dwords) in expected["private"].as_object().into_iter().flatten() {
        let own = list(&ours["private"][lane.parse::<usize>()?]).get(..list(dwords).len());
        count += agree(&json!(own), dwords).context("private")?;
    }
    Ok(count)
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn cores(bench: &Workbench) -> Result<String> {
    let all = files_in(&bench.shared("fixtures/cores"), |name| name.ends_with(".expected.json"))?;
    let (mut waves, mut values) = (0, 0);
    for path in &all {
        let expected = read_json(path)?;
        let names = list(&expected["files"]).iter().filter_map(Value::as_str);
        let ours = report(
            bench,
            &names.map(|name| path.with_file_name(name)).collect::<Vec<_>>(),
            "cores",
        )?;
        let code = list(&expected["code_objects"]).iter();
        let code = code.map(|own| json!({"uri": own["uri"], "load_address": own["load_address"]}));
        let each = vec![json!({"target": expected["target"]}); list(&expected["waves"]).len()];
        let outline =
            json!({"code_objects": code.collect::<Value>(), "waves": each, "missing": []});
        values += agree(&ours, &outline).with_context(|| path.display().to_string())?;
        for (index, wave) in list(&expected["waves"]).iter().enumerate() {
            let place = || format!("{}, wave {index}", path.display());
            values += same_saved_wave(&ours["waves"][index], wave).with_context(place)?;
            waves += 1;
        }
    }
    Ok(format!("{} cores, {waves} waves, {values} values equal", all.len()))
}

fn agent_logs(bench: &Workbench) -> Result<String> {
    let read =
        |name: &str, with| report(bench, &[bench.shared("fixtures/agent-logs").join(name)], with);
    let ours = read("gfx90a-gather.log", "cores")?;
    let (expected, mut values) =
        (read_json(&bench.shared("fixtures/cores/gfx90a.expected.json"))?, 0);
    for (wave, id) in list(&expected["waves"]).iter().zip(1..) {
        let own =
            list(&ours["waves"]).iter().find(|own| own["id"] == id).context("a wave is absent")?;
        values += same_wave(own, wave).with_context(|| format!("wave_{id}"))?;
    }
    // What the published logs say in their own text.
    let published = [
        (
            "upstream-v1-memory-fault.log",
            json!({"faults": [{"address": "0x18db4000"}], "waves": [{
            "pc": "0x1100e01310", "target": "gfx900", "unlisted": 63, "stop_reason": ["memory_violation"],
            "registers": {"s31": "0x0", "s2": "0x10000000", "m0": "0x1010"},
            "causes": [{"instruction": "flat_store_dword v[2:3], v0", "address": "0x18db4400", "lanes": "0xf00000000000000f"}],
            "frames": [{"function": "the_kernel", "file": "vector_add_kernel.cl", "line": 12}]}]}),
        ),
        (
            "upstream-v2-assert-trap.log",
            json!({"waves": [{
            "exec": "0x1", "stop_reason": ["assert_trap"], "workgroup": [0, 0, 0],
            "causes": [{"pc": "0x7fd4f100d0e8", "instruction": "s_trap 2", "lane": 0}],
            "frames": [{"function": "vector_add_assert_trap", "file": "vector_add_assert_trap.cpp", "line": 53}]}]}),
        ),
        (
            "upstream-v2-memory-fault-fragment.log",
            json!({"faults": [{"address": "0x7fbe4cc01000"}],
            "waves": [{"pc": "0x7fbe4cc0d0b4", "exec": null, "stop_reason": ["memory_violation"]}]}),
        ),
    ];
    for (name, expected) in &published {
        let path = bench.shared("fixtures/agent-logs").join(name);
        let ours = serde_json::from_slice(&triage(bench, &[path], &["--json", "--registers"])?)?;
        values += agree(&ours, expected).context(*name)?;
    }
    Ok(format!("{} logs, {values} values equal", published.len() + 1))
}

/// Gives the queue of `core` that has waves a new save area, with `copies` of each. It takes over
/// the last segment, which goes on for `unused` more bytes.
pub fn multiply_waves(core: &mut Vec<u8>, copies: usize, unused: usize) -> Option<()> {
    const NEW_AREA: usize = 0x6000_0000_0000;
    let field = |at: usize, size| {
        core[at..at + size].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte))
    };
    let headers = (0..field(56, 2)).map(|index| field(32, 8) + 56 * index);
    let offset_of = |address: usize| {
        let holds = |&at: &usize| address.wrapping_sub(field(at + 16, 8)) < field(at + 32, 8);
        headers.clone().find(holds).map(|at| field(at + 8, 8) + address - field(at + 16, 8))
    };
    let note = core.windows(8).position(|name| name == b"AMDGPU\0\0")? + 8;
    let queues = note + 40 + field(note + 16, 8) + field(note + 24, 4) * field(note + 28, 4);
    let pointers = (0..field(note + 32, 4)).map(|index| queues + index * field(note + 36, 4) + 32);
    let pointers = pointers.filter(|&pointer| field(pointer, 8) != 0);
    let mut areas = pointers.filter_map(|pointer| Some((pointer, offset_of(field(pointer, 8))?)));
    let (pointer, area) = areas.find(|&(_, area)| field(area + 4, 4) > 8)?;
    let (start, middle, end) =
        (field(area, 4), field(area, 4) + field(area + 4, 4), field(area + 8, 4));
    let stack = [vec![0; 8], core[area + start + 8..area + middle].repeat(copies)].concat();
    let records = core[area + middle..area + end].repeat(copies);
    let (last, size) = (headers.clone().next_back()?, 64 + stack.len() + records.len());
    let changes = [
        (pointer, NEW_AREA),
        (last + 8, core.len()),
        (last + 16, NEW_AREA),
        (last + 32, size + unused),
        (last + 40, size + unused),
    ];
    for (at, value) in changes {
        core[at..at + 8].copy_from_slice(&(value as u64).to_le_bytes());
    }
    core.extend(
        [64, stack.len(), size, records.len()].iter().flat_map(|&own| (own as u32).to_le_bytes()),
    );
    core.extend([vec![0; 48], stack, records].concat());
    Some(())
}

fn many_waves(bench: &Workbench) -> Result<String> {
    // The core has seven waves. Reading the memory that none of them needs would take far too long.
    let (copies, unused) = (1429, 32 << 30);
    let mut core =
        zstd::decode_all(fs::File::open(bench.shared("fixtures/cores/gfx90a.core.zst"))?)?;
    multiply_waves(&mut core, copies, unused).context("the core has no waves")?;
    let inputs = [bench.scratch("many.core")];
    fs::write(&inputs[0], &core)?;
    fs::File::options().write(true).open(&inputs[0])?.set_len((core.len() + unused) as u64)?;
    let fastest = |flags: &[&str]| -> Result<(Duration, Vec<u8>)> {
        let runs = (0..3).map(|_| {
            let start = Instant::now();
            triage(bench, &inputs, flags).map(|output| (start.elapsed(), output))
        });
        runs.collect::<Result<Vec<_>>>()?.into_iter().min().context("no run")
    };
    let ((text_time, text), (json_time, json)) = (fastest(&[])?, fastest(&["--json"])?);
    let (text, waves) =
        (String::from_utf8(text)?, list(&serde_json::from_slice::<Value>(&json)?["waves"]).len());
    ensure!(waves == 7 * copies, "{waves} waves");
    ensure!(text.starts_with(&format!("memory violation in gather: {copies} waves")), "{text}");
    ensure!(text.lines().count() < 200, "the waves aren't grouped");
    let times = format!("{waves} waves in {text_time:.0?}, or {json_time:.0?} as JSON");
    ensure!(text_time.max(json_time) < Duration::from_secs(1), "{times}");
    Ok(times)
}
