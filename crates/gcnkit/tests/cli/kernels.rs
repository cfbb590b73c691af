//! `kernels` and `diff`. Expected figures are those that `llvm-readelf --notes --symbols` shows.

use std::fs;

use serde_json::{Value, json};

use crate::containers::{changed, position};
use crate::support::{fixture, gcnkit};

fn kernels(arguments: &str) -> Vec<Value> {
    let words = ["kernels", "--json"].into_iter().chain(arguments.split(' '));
    gcnkit(words).exits(0).json()["kernels"].as_array().unwrap().clone()
}

fn column(kernels: &[Value], key: &str) -> Value {
    kernels.iter().map(|kernel| kernel[key].clone()).collect()
}

/// Sets the one-byte value of the first `key` in the metadata.
fn set(bytes: &mut [u8], key: &str, value: u8) {
    bytes[position(bytes, key) + key.len()] = value;
}

#[test]
fn version_2_is_read_from_its_yaml() {
    let found = kernels("containers/co-v2.hsaco --args");
    assert_eq!(column(&found, "demangled"), json!(["saxpy", "fill(int*, int)"]));
    assert_eq!(column(&found, "vgprs"), json!([4, 3]));
    assert_eq!(column(&found, "code_size"), json!([380 - 256, 324 - 256]));
    assert_eq!(column(found[0]["args"].as_array().unwrap(), "offset"), json!([0, 8, 16, 24]));
}

#[test]
fn every_kind_of_code_object_gives_every_figure() {
    for name in [
        "co-v3.hsaco",
        "co-v4.hsaco",
        "co-v5.hsaco",
        "co-v6-no-sections.hsaco",
        "co-v6-relocatable.o",
        "librdc.so",
    ] {
        let found = kernels(&format!("containers/{name}"));
        assert!(!found.is_empty());
        for key in [
            "vgprs",
            "agprs",
            "sgprs",
            "vgpr_spills",
            "lds",
            "scratch",
            "wave_size",
            "code_size",
            "occupancy",
        ] {
            assert!(found.iter().all(|kernel| kernel[key].is_u64()), "{name} {key}");
        }
    }
    assert_eq!(kernels("containers/librdc.so --image 0").len(), 3);
}

#[test]
fn an_exact_name_wins_over_a_pattern() {
    let names = |pattern: &str| {
        column(
            &kernels(&format!("containers/libmulti.so --gpu gfx1100 --kernel {pattern}")),
            "name",
        )
    };
    assert_eq!(names("^(sax|red)"), json!(["saxpy", "reduce"]));
    assert_eq!(names("fill"), json!(["_Z4fillPii"]));
    let folder = tempfile::tempdir().unwrap();
    let file = changed(folder.path(), "co-v4.hsaco", |bytes| {
        while let Some(at) = bytes.windows(10).position(|window| window == b"_Z4fillPii") {
            bytes[at..at + 10].copy_from_slice(b"saxpy_half");
        }
    });
    assert_eq!(column(&kernels(&format!("{file} --kernel saxpy")), "name"), json!(["saxpy"]));
    assert_eq!(kernels(&format!("{file} --kernel saxp")).len(), 2);
}

#[test]
fn sorting_puts_the_worst_first() {
    let sizes = column(&kernels("containers/libmulti.so --sort code-size"), "code_size");
    assert!(sizes.as_array().unwrap().iter().map(Value::as_u64).rev().is_sorted());
}

#[test]
fn text_says_what_would_gain_a_wave() {
    let folder = tempfile::tempdir().unwrap();
    let file = changed(folder.path(), "co-v4.hsaco", |bytes| set(bytes, ".vgpr_count", 75));
    gcnkit(["kernels", &file]).exits(0).prints("6  vgprs -3");
}

#[test]
fn a_name_stays_text_in_every_form() {
    let folder = tempfile::tempdir().unwrap();
    let file = changed(folder.path(), "co-v4.hsaco", |bytes| {
        let name = position(bytes, "saxpy");
        bytes[name..name + 5].copy_from_slice(b"=\x1b\n|`");
    });
    gcnkit(["kernels", &file]).prints("=\\u{1b}\\n|`\n");
    gcnkit(["kernels", "--csv", &file]).prints("image,target,name,").prints(",'=\\u{1b}\\n|`,");
    gcnkit(["diff", "--markdown", "containers/co-v4.hsaco", &file]).prints("| `='u{1b}'n\\|'` ");
}

#[test]
fn diff_gates_on_what_got_worse() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (
        "containers/co-v4.hsaco",
        &changed(folder.path(), "co-v4.hsaco", |bytes| set(bytes, ".vgpr_spill_count", 7)),
    );
    gcnkit(["diff", old, new]).exits(0).prints("vgpr_spills 0 → 7");
    gcnkit(["diff", old, new, "--fail-on", "occupancy"]).exits(0);
    gcnkit(["diff", new, old, "--fail-on", "spills"]).exits(0).prints("better");
    let answer =
        gcnkit(["diff", old, new, "--fail-on", "occupancy,spills", "--json"]).exits(1).json();
    assert_eq!(answer["changed"][0]["new"]["vgpr_spills"], 7);
    assert_eq!(answer["failed"], json!([{"gate": "vgpr_spills", "kernels": 1}]));
    gcnkit(["diff", old, "containers/libhost-only.so", "--fail-on", "spills"])
        .exits(2)
        .complains("no GPU code");
    gcnkit(["diff", old, new, "--fail-on", "speed"]).exits(2).complains("expected spills");
}

#[test]
fn a_saved_baseline_opens_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(fixture("baselines/v1.json")).unwrap();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = folder.path().join("saved");
    let diff = || gcnkit(["diff", saved.to_str().unwrap(), "containers/bundle.hipfb"]);
    for bytes in [
        text.clone().into_bytes(),
        format!("\u{feff}\r\n{}", text.replace('\n', "\r\n")).into_bytes(),
        utf16,
    ] {
        fs::write(&saved, bytes).unwrap();
        diff().exits(0).prints("0 kernels changed, 0 added, 0 removed, 6 unchanged");
    }
    fs::write(&saved, &text[..text.len() / 2]).unwrap();
    diff().exits(2).complains("saved: not the output of `kernels --json`: EOF");
    fs::write(&saved, text.replace("\"version\":1", "\"version\":2")).unwrap();
    diff().exits(2).complains("needs a newer gcnkit");
}

#[test]
fn spills_are_placed_in_the_source_and_add_up_to_the_compilers_count() {
    let kernel = &kernels("../examples/libdemo.so --gpu gfx942 --kernel 128 --spills")[0];
    let sites = kernel["spills"]["sites"].as_array().unwrap();
    let spilled: u64 = sites.iter().map(|site| site["vgpr_spills"].as_u64().unwrap()).sum();
    assert_eq!(spilled, kernel["vgpr_spills"]);
    assert_eq!((&sites[0]["file"], &sites[0]["loop_depth"]), (&json!("demo.hip"), &json!(1)));
    assert!(kernel["spills"]["peak"]["vgprs"].as_u64() <= kernel["vgprs"].as_u64());
}
