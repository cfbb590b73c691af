//! `check`, on files, folders and a made-up GPU topology.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::containers::{changed, position};
use crate::support::{Run, command, fixture, gcnkit};

fn check(file: impl AsRef<Path>, gpu: &str) -> Run {
    gcnkit(["check", file.as_ref().to_str().unwrap(), "--gpu", gpu])
}

fn missing(file: impl AsRef<Path>, gpu: &str) -> Value {
    let answer =
        gcnkit(["check", file.as_ref().to_str().unwrap(), "--gpu", gpu, "--json"]).exits(1).json();
    assert_eq!(answer["runs"], false);
    answer["missing"].clone()
}

fn install(folder: &Path, files: &[(&str, &str)]) {
    for (name, path) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::copy(fixture(&format!("containers/{name}")), folder.join(path)).unwrap();
    }
}

#[test]
fn every_bundle_needs_code() {
    check("containers/libmulti.so", "RX 7900 XTX").exits(0).prints("3 of 3 bundles");
    let missing = missing("containers/libmixed.so", "gfx1100");
    assert_eq!(missing[0]["targets"], json!(["gfx1030", "gfx942"]));
    assert_eq!(missing[0]["kernels"], json!(["reduce"]));
    assert_eq!(missing[0]["failing_bundles"], 1);
}

#[test]
fn generic_code_and_spirv_stand_in() {
    let file = "containers/bundle-generic-spirv.hipfb";
    assert!(!check(file, "gfx1100").exits(0).stdout.contains("generic"));
    check(file, "gfx1151").exits(0).prints("1 as generic code");
    check(file, "MI300X").exits(0).prints("1 as SPIR-V");
}

#[test]
fn modes_must_agree() {
    check("containers/hip.o", "gfx90a:xnack+")
        .exits(1)
        .prints("needs xnack off")
        .prints("HSA_XNACK=0");
    check("containers/co-v4.hsaco", "gfx90a:sramecc-").exits(1).prints("needs sramecc on");
    check("containers/co-v4.hsaco", "gfx90a").exits(0).prints("mode isn't known");
}

#[test]
fn an_override_is_suggested_only_where_it_has_a_chance() {
    check("containers/co-v5.hsaco", "RX 6700 XT")
        .exits(1)
        .prints("HSA_OVERRIDE_GFX_VERSION=10.3.0 has a chance");
    check("containers/co-v5.hsaco", "gfx1010")
        .exits(1)
        .prints("HSA_OVERRIDE_GFX_VERSION won't help:");
    check("containers/libmixed.so", "gfx1103").exits(1).prints("won't help all of it");
}

#[test]
fn a_wrong_label_does_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    let file = changed(folder.path(), "bundle.hipfb", |bytes| {
        let label = position(bytes, "gfx1100");
        bytes[label + 6] = b'1';
    });
    check(file, "gfx1101").exits(1).prints("is really for gfx1100");
}

#[test]
fn per_gpu_files_are_judged_together() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("rocblas/library");
    install(
        &library,
        &[
            ("co-v5.hsaco", "Kernels.so-000-gfx1030.hsaco"),
            ("co-v6-dwarf.hsaco", "Tensile_HH_gfx942.co"),
        ],
    );
    check(folder.path(), "gfx1030").exits(0);
    check(folder.path(), "gfx942").exits(0);
    install(folder.path(), &[("libmulti.so", "torch/lib/libtorch_hip.so")]);
    let missing = missing(folder.path(), "gfx1100");
    assert_eq!(missing.as_array().unwrap().len(), 1);
    assert_eq!(missing[0]["file"], library.to_str().unwrap());
    assert_eq!(missing[0]["targets"], json!(["gfx1030", "gfx942"]));
}

#[test]
fn code_in_a_separate_package_is_followed() {
    check("containers/libkpack-ref.so", "gfx1101").exits(0);
    assert_eq!(
        missing("containers/libkpack-ref.so", "gfx942")[0]["file"],
        "containers/libkpack-ref.so"
    );
    let folder = tempfile::tempdir().unwrap();
    install(folder.path(), &[("libkpack-ref.so", "libx.so")]);
    check(folder.path(), "gfx1100")
        .exits(1)
        .prints("separate package, and kpack-zstd.kpack isn't installed");
}

#[test]
fn nothing_is_not_something_that_runs() {
    check("containers/libhost-only.so", "gfx942").exits(1).prints("no GPU code");
    check("containers/libsycl.so", "gfx942").exits(1).prints("only spir64");
    check("containers/hip.o", "GTX 1080").exits(2).complains("unknown GPU");
}

#[test]
fn this_machine_is_read_from_the_topology() {
    let folder = tempfile::tempdir().unwrap();
    let node = |number: u32, properties: &str| {
        let node = folder.path().join(format!("nodes/{number}"));
        fs::create_dir_all(&node).unwrap();
        fs::write(node.join("properties"), properties).unwrap();
    };
    let run = |file: &str, variables: &[(&str, &str)]| {
        let mut check = command(["check", file, "--topology", folder.path().to_str().unwrap()]);
        Run::of(check.env_clear().envs(variables.iter().copied()), "")
    };
    node(0, "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n");
    run("containers/hip.o", &[]).exits(2).complains("no AMD GPU found");
    node(1, "simd_count 440\ngfx_target_version 90010\ncapability 67108864\n");
    run("containers/co-v4.hsaco", &[]).exits(0).prints("gfx90a:sramecc+:xnack-");
    run("containers/co-v4.hsaco", &[("HSA_XNACK", "1")]).exits(1);
    node(2, "simd_count 24\ngfx_target_version 110003\n");
    run("containers/hip.o", &[])
        .exits(1)
        .prints("Won't run on gfx1103")
        .prints("ROCR_VISIBLE_DEVICES");
    run("containers/hip.o", &[("HSA_OVERRIDE_GFX_VERSION_2", "11.0.0")]).exits(0);
}
