//! `audit` and `cc`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Run, command, fixture, gcnkit};

/// The exit status, and each finding of the first file as its rule and its fix.
fn findings(file: &str) -> (i32, Vec<String>) {
    let run = gcnkit(["audit", "--json", file]);
    let describe = |finding: &Value| {
        format!("{}: {}", finding["rule"].as_str().unwrap(), finding["fix"].as_str().unwrap())
    };
    (
        run.status,
        run.json()["files"][0]["findings"].as_array().unwrap().iter().map(describe).collect(),
    )
}

#[test]
fn hosts_have_the_formats_that_they_were_built_with() {
    let audit = gcnkit(["audit", "--json", "containers"]).exits(1).json();
    let files = audit["files"].as_array().unwrap();
    let table = fs::read_to_string(fixture("containers/hosts.tsv")).unwrap();
    for (name, host) in table.lines().skip(1).filter_map(|row| row.split_once('\t')) {
        let file = files.iter().find(|file| file["file"] == format!("containers/{name}"));
        assert_eq!(file.expect(name)["host"], host, "{name}");
    }
    assert_eq!(files.len(), table.lines().count() - 1);
}

#[test]
fn codeview_that_displaces_device_dwarf_is_found() {
    assert_eq!(
        findings("containers/win-gcodeview.obj"),
        (1, vec!["device-missing: -Xarch_device -gdwarf".into()])
    );
    for sound in [
        "win-gcodeview-gdwarf.obj",
        "win-g.obj",
        "win.obj",
        "win-pdb.dll",
        "sycl-clang-msvc.obj",
        "libhost-only.so",
    ] {
        assert_eq!(findings(&format!("containers/{sound}")), (0, vec![]), "{sound}");
    }
}

#[test]
fn bitcode_shows_formats_that_will_not_pair() {
    assert_eq!(
        findings("driver/rdc-codeview.obj"),
        (1, vec!["unpaired: -Xarch_device -gdwarf".into()])
    );
    assert_eq!(
        findings("driver/sycl-dwarf.obj"),
        (1, vec!["unpaired: -Xarch_device -gcodeview".into()])
    );
    let audit = gcnkit(["audit", "--json", "driver/sycl-dwarf.obj"]).json();
    let file = &audit["files"][0];
    assert_eq!([&file["hosts"][0]["level"], &file["images"][0]["level"]], ["lines", "full"]);
}

#[test]
fn a_pdb_must_be_there_and_match() {
    let folder = tempfile::tempdir().unwrap();
    let dll = folder.path().join("win-pdb.dll");
    let rules = || findings(dll.to_str().unwrap()).1.join("\n");
    fs::copy(fixture("containers/win-pdb.dll"), &dll).unwrap();
    assert!(rules().starts_with("pdb-missing"));
    fs::copy(fixture("containers/sycl-v3-pdb.pdb"), dll.with_extension("pdb")).unwrap();
    assert!(rules().starts_with("pdb-mismatch"));
    fs::copy(fixture("containers/win-pdb.pdb"), dll.with_extension("pdb")).unwrap();
    assert_eq!(rules(), "");
}

#[test]
fn callable_functions_need_call_frame_rules() {
    assert_eq!(findings("symbolize/frames.co"), (1, vec!["no-cfi: gcnkit edit --add-cfi".into()]));
    assert_eq!(findings("symbolize/stripped.co"), (0, vec![]));
}

#[test]
fn a_wheel_is_told_what_debug_information_weighs() {
    let audit =
        gcnkit(["audit", "--json", "driver/debug-1.0-py3-none-win_amd64.whl"]).exits(1).json();
    let file = &audit["files"][0];
    assert_eq!(file["hosts"][0]["pdb"]["status"], "matches");
    let weights: Vec<_> = file["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| json!([found["rule"], found["bytes"]]))
        .collect();
    let pdb = fs::metadata(fixture("containers/win-pdb.pdb")).unwrap().len();
    // The sum of the `.debug_*` sections of both images, by `llvm-readelf -S`.
    assert_eq!(weights, [json!(["debug-in-wheel", pdb]), json!(["debug-in-wheel", 1533])]);
}

#[test]
fn a_database_is_judged_by_its_commands() {
    let audit = gcnkit(["audit", "--json", "driver/compile_commands.json"]).exits(1).json();
    let found = &audit["files"][0]["findings"];
    assert_eq!(found[0]["sources"], json!(["saxpy.hip", "reduce.hip"]));
    assert_eq!(found[1]["fix"], "/clang:-Xarch_device /clang:-g");
    gcnkit(["audit", "driver"]).exits(1).prints("driver/compile_commands.json");
    gcnkit(["audit", "--compiler", "icpx-2025.1", "driver/compile_commands.json"])
        .prints("1 finding");

    let folder = tempfile::tempdir().unwrap();
    let moved = folder.path().join("compile_commands.json");
    fs::copy(fixture("driver/compile_commands.json"), &moved).unwrap();
    gcnkit(["audit".as_ref(), moved.as_os_str()])
        .exits(2)
        .complains("entry 1, for reduce.hip: the response file flags.rsp")
        .prints("in: saxpy.hip\n");
    fs::write(&moved, r#"[{"directory": ".", "file": "a.cu", "command": "nvcc -g -c a.cu"}]"#)
        .unwrap();
    gcnkit(["audit".as_ref(), moved.as_os_str()]).exits(0).prints("not judged: 1 command of nvcc");
    fs::write(&moved, "[\n{").unwrap();
    gcnkit(["audit".as_ref(), moved.as_os_str()]).exits(2).complains("not a compilation database");
}

#[test]
fn explaining_runs_nothing() {
    let line = "cc --explain --json -- no/such/clang++ @driver/flags.rsp -c a.hip";
    let plan = gcnkit(line.split(' ')).exits(0).json();
    assert_eq!([&plan["host"]["format"], &plan["devices"][0]["format"]], ["codeview", "codeview"]);
    assert_eq!(plan["devices"][0]["triple"], "amdgcn-amd-amdhsa");
    assert_eq!(plan["added"], json!(["-Xarch_device", "-gdwarf"]));
    gcnkit("cc --explain -- clang-cl /Z7 -g0 /c a.cpp".split(' ')).prints("driver ignores -g0");
    gcnkit("cc --explain -- clang @absent".split(' ')).exits(2).complains("response file absent");
}

#[cfg(unix)]
#[test]
fn the_launcher_passes_arguments_streams_and_status_through() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let folder = tempfile::tempdir().unwrap();
    let compiler = folder.path().join("clang++");
    fs::write(&compiler, "printf '[%s]' \"$@\"; cat; echo oops >&2; exit 7").unwrap();
    let launch = |line: &[u8]| {
        let mut launcher = command(["cc", "--", "sh"]);
        launcher.arg(&compiler).args(line.split(|&byte| byte == b' ').map(OsStr::from_bytes));
        let run = Run::of(&mut launcher, "!").exits(7);
        assert_eq!(run.stderr, "oops\n");
        run.bytes
    };
    assert_eq!(launch(b"-g  --help \xff.hip @absent"), b"[-g][][--help][\xff.hip][@absent]!");
    assert_eq!(
        launch(b"@driver/flags.rsp -- \xff.hip"),
        b"[@driver/flags.rsp][-Xarch_device][-gdwarf][--][\xff.hip]!"
    );
    gcnkit(["cc", "--", "no/such/compiler"]).exits(2).complains("can't run no/such/compiler");
}
