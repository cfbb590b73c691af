//! `symbolize` for CodeView and SPIR-V, and SPIR-V in `kernels`.

use std::fs;

use serde_json::json;

use crate::support::{Run, command, fixture, gcnkit};

fn symbolize(line: &str) -> Run {
    gcnkit(["symbolize", "-p", "-s", "--obj"].into_iter().chain(line.split(' ')))
}

#[test]
fn a_dll_gives_the_answers_of_llvm() {
    let expected = fs::read_to_string(fixture("codeview/shapes.txt")).unwrap();
    let addresses: String =
        (0..299_u64).step_by(3).map(|at| format!("{:#x}\n", 0x1_8000_1000 + at)).collect();
    let mut symbolizer = command(["symbolizer", "-a", "-p", "-e", "codeview/shapes.dll"]);
    assert_eq!(Run::of(&mut symbolizer, addresses).exits(0).stdout, expected);
}

#[test]
fn a_pdb_alone_takes_relative_addresses_and_names() {
    let frames = "note at shapes.cpp:6:0\n (inlined by) start at shapes.cpp:26:3\n";
    symbolize("codeview/shapes.pdb 0x1090").exits(0).prints(frames);
    symbolize("codeview/shapes.dll --relative-address 0x1090").exits(0).prints(frames);
    symbolize("codeview/shapes.obj 0x90").exits(0).prints(frames);
    symbolize("codeview/shapes.pdb hidden+0x13").prints("hidden at shapes.cpp:11:");
    symbolize("codeview/shapes.obj geo::scaled").prints("geo::scaled<int>(int) at shapes.cpp:22:");
    gcnkit(["symbolize", "--obj", "codeview/shapes.pdb", "DATA 0x3024"]).prints("table\n12320 0\n");
}

#[test]
fn a_missing_or_stale_pdb_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let dll = folder.path().join("shapes.dll").to_str().unwrap().to_owned();
    fs::copy(fixture("codeview/shapes.dll"), &dll).unwrap();
    symbolize(&format!("{dll} 0x180001000")).exits(1).complains("its PDB is neither beside it");
    symbolize(&format!("{dll} --debug-file codeview/shapes.pdb 0x180001000"))
        .prints("shapes.cpp:14");
    fs::copy(fixture("containers/win-pdb.pdb"), folder.path().join("shapes.pdb")).unwrap();
    symbolize(&format!("{dll} 0x180001000")).exits(1).complains("shapes.pdb is from another link");
    let whole = fs::read(fixture("codeview/shapes.pdb")).unwrap();
    fs::write(folder.path().join("shapes.pdb"), &whole[..whole.len() / 2]).unwrap();
    symbolize(&format!("{dll} 0x180001000")).exits(1).complains("shapes.pdb: the PDB's ");
}

#[test]
fn a_file_with_both_sides_answers_for_each() {
    let object = "containers/win-gcodeview-gdwarf.obj";
    symbolize(&format!("{object} saxpy")).exits(0).prints("saxpy at saxpy.hip:");
    symbolize(&format!("{object} saxpy_groups"))
        .prints("saxpy_groups(unsigned int) at saxpy.hip:9");
    symbolize(&format!("{object} --host saxpy")).prints("??");
    symbolize("containers/win-pdb.dll saxpy_groups").prints("saxpy.hip:9");
    symbolize("containers/win-pdb.dll --gpu gfx1100 saxpy_groups").prints("??");
    symbolize("containers/win-pdb.dll 0x1900").prints("??").complains("choose one with --gpu");
    symbolize("containers/sycl-v3-pdb.dll scale").prints("scale at scale.cl:2:0");
    symbolize("containers/hip.o --host 0").exits(1).complains("--host needs a COFF object");
}

#[test]
fn spirv_is_asked_by_word_or_by_kernel() {
    // `spirv-dis --offsets` shows this load at byte 0xd38, inlined at line 2.
    symbolize("containers/spirv-opencl-100.spv 846")
        .prints("scale.cl:4:11\n (inlined by) scale at scale.cl:2:0");
    symbolize("containers/spirv-lines.spv store_one")
        .exits(0)
        .prints("store_one at store_one.cl:2:3");
    symbolize("containers/libsycl.so clear").exits(1).complains("choose one with --gpu or --image");
    symbolize("spirv/nest-200.spv distance").prints("distance at nest.cl:11:0");
}

#[test]
fn spirv_kernels_have_arguments_and_no_registers() {
    let listed = gcnkit(["kernels", "--json", "--args", "spirv/nest-opencl.spv"]).exits(0).json();
    let [distance, sample] = [&listed["kernels"][0], &listed["kernels"][1]];
    assert_eq!(
        [&distance["name"], &distance["wave_size"], &distance["vgprs"]],
        [&json!("distance"), &json!(16), &json!(null)]
    );
    let each = |kernel: &serde_json::Value, key: &str| -> serde_json::Value {
        kernel["args"].as_array().unwrap().iter().map(|argument| argument[key].clone()).collect()
    };
    assert_eq!(each(distance, "size"), json!([8, 8, 8, 48, 1]));
    assert_eq!(each(distance, "type"), json!(["f32*", "f32x2*", "i32*", "struct.Grid", "i8"]));
    assert_eq!(each(distance, "address_space"), json!(["global", "constant", "local", null, null]));
    assert_eq!(each(sample, "kind"), json!(["image", "sampler"]));
}

#[test]
fn a_baseline_needs_no_spirv_kernels() {
    let folder = tempfile::tempdir().unwrap();
    let (bundle, saved) = ("containers/hip-spirv-debug.o", folder.path().join("old.json"));
    fs::write(&saved, gcnkit(["kernels", "--json", "--gpu", "gfx942", bundle]).bytes).unwrap();
    gcnkit(["diff", saved.to_str().unwrap(), bundle, "--fail-on", "added,removed"]).exits(0);
}

#[test]
fn choosing_kernels_reads_a_pipe_once() {
    let library = fs::read(fixture("containers/libcompressed.so")).unwrap();
    let choose = |name| Run::of(&mut command(["kernels", "-", "--kernel", name]), &library);
    choose("sa.py").exits(0).prints("saxpy");
    assert!(!choose("fill").exits(0).prints("fill(").stdout.contains("saxpy"));
    choose("absent").exits(2).complains("\n  saxpy");
}
