//! Checks of `audit`, of `cc`, and of the rule behind both.

mod rule;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Check;
use crate::oracle::{output, same_text, stdout};
use crate::workbench::{Workbench, llvm};

pub const WHEEL: &str = "dpctl-0.21.1-0-cp312-cp312-win_amd64.whl";

pub const CHECKS: &[Check] = &[
    Check { name: "audit/rule-table", run: rule::table },
    Check { name: "audit/rule-random", run: rule::random },
    Check { name: "audit/fixtures", run: fixtures },
    Check { name: "audit/hip-for-msvc", run: hip_for_msvc },
    Check { name: "audit/wheel", run: wheel },
];

/// The exit status of `audit --json`, and its files.
fn audit(workbench: &Workbench, path: &Path) -> Result<(i32, Vec<Value>)> {
    let run = output(workbench.gcnkit("audit").arg("--json").arg(path))?;
    ensure!(run.stderr.is_empty(), "{}", String::from_utf8_lossy(&run.stderr));
    let report: Value = serde_json::from_slice(&run.stdout)?;
    Ok((run.status.code().context("killed")?, list(&report["files"]).to_vec()))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// As a cell of a table.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn fixtures(workbench: &Workbench) -> Result<String> {
    let folder = workbench.shared("fixtures/containers");
    let (mut hosts, mut images) = (Vec::new(), Vec::new());
    for file in audit(workbench, &folder)?.1 {
        let name = cell(&file["file"]).rsplit('/').next().unwrap_or_default().to_owned();
        hosts.push(format!("{name}\t{}", cell(&file["host"])));
        for image in list(&file["images"]) {
            let cells = ["index", "format", "target", "size", "kernels", "debug"]
                .map(|key| cell(&image[key]));
            images.push(format!("{name}\t{}", cells.join("\t")));
        }
    }
    // `containers/fixtures` checks the hashes, which an audit doesn't give.
    let without_hash =
        |row: &str| row.split('\t').filter(|cell| cell.len() != 64).collect::<Vec<_>>().join("\t");
    for (table, ours) in [("hosts.tsv", &mut hosts), ("images.tsv", &mut images)] {
        let mut theirs: Vec<_> =
            fs::read_to_string(folder.join(table))?.lines().skip(1).map(without_hash).collect();
        ours.sort();
        theirs.sort();
        same_text(&ours.join("\n"), &theirs.join("\n")).context(table)?;
    }
    Ok(format!("{} hosts, {} images", hosts.len(), images.len()))
}

fn hip_for_msvc(workbench: &Workbench) -> Result<String> {
    const DRIVERS: [(&str, &str); 2] = [
        ("clang", "--target=x86_64-pc-windows-msvc -nogpuinc -nogpulib -g -gcodeview"),
        ("clang-cl", "/clang:-nogpuinc /clang:-nogpulib /Z7 -gcodeview"),
    ];
    for ((driver, flags), is_launched) in
        DRIVERS.into_iter().flat_map(|row| [(row, false), (row, true)])
    {
        let object = workbench.scratch(&format!("{driver}-{is_launched}.obj"));
        let mut compile = llvm(driver);
        if is_launched {
            compile = workbench.gcnkit("cc");
            compile.arg("--").arg(llvm(driver).get_program());
        }
        compile
            .args(flags.split(' '))
            .args(["-O2", "--offload-arch=gfx1100", "-c", "-o"])
            .arg(&object);
        stdout(compile.arg("--").arg(workbench.shared("fixtures/containers/src/saxpy.hip")))?;

        let host = stdout(llvm("llvm-readobj").args(["--sections", "--codeview"]).arg(&object))?;
        ensure!(
            host.contains("FunctionLineTable") && !host.contains(".debug_info"),
            "{driver}: the host lacks CodeView"
        );
        let has_dwarf = device_sections(&object)?.contains(".debug_info");
        ensure!(
            has_dwarf == is_launched,
            "{driver}: device DWARF is {has_dwarf}, through cc {is_launched}"
        );
        let (status, files) = audit(workbench, &object)?;
        let rules: Vec<_> =
            list(&files[0]["findings"]).iter().map(|found| cell(&found["rule"])).collect();
        let expected = if is_launched { (0, "") } else { (1, "device-missing") };
        ensure!(
            (status, &*rules.join(" ")) == expected,
            "{driver}: audit gave {status} and {rules:?}"
        );
    }
    Ok("clang and clang-cl, alone and through cc".to_owned())
}

/// The section headers of the one code object in `object`, by LLVM's tools alone.
fn device_sections(object: &Path) -> Result<String> {
    let (bundle, image) = (object.with_extension("hipfb"), object.with_extension("co"));
    let bytes = fs::read(object)?;
    let file = object::File::parse(&bytes[..])?;
    let section = object::Object::section_by_name(&file, ".hip_fatbin").context("no fat binary")?;
    fs::write(&bundle, object::ObjectSection::data(&section)?)?;
    let mut unbundle: Command = llvm("clang-offload-bundler");
    unbundle.args(["--unbundle", "--type=o", "--targets=hipv4-amdgcn-amd-amdhsa--gfx1100"]);
    stdout(unbundle.arg("--input").arg(&bundle).arg("--output").arg(&image))?;
    stdout(llvm("llvm-readelf").arg("-S").arg(&image))
}

fn wheel(workbench: &Workbench) -> Result<String> {
    let (status, files) = audit(workbench, &workbench.corpus(WHEEL))?;
    let images = list(&files[0]["images"]);
    let loose = images.iter().filter(|image| cell(&image["member"]).ends_with(".spv")).count();
    let counts = (images.len() - loose, loose);
    ensure!(status == 0 && counts == (16_337, 5), "status {status}, images {counts:?}");
    Ok(format!("{} wrapped and {loose} loose SPIR-V images", counts.0))
}
