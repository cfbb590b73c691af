//! `objdump`.

use std::fs;

use crate::readelf::{assert_matches_llvm, assert_survives_mutations, patched};
use crate::support::{Run, command, fixture, gcnkit};

#[test]
fn listings_match_llvm() {
    assert_matches_llvm("objdump");
}

#[test]
fn each_file_is_read_as_code_for_its_own_processor() {
    gcnkit(["objdump", "-d", "listings/calls-gfx942.co", "listings/calls-gfx1250.co"])
        .exits(0)
        .prints("\ts_getpc_b64 s[2:3] ")
        .prints("\ts_get_pc_i64 s[0:1] ");
}

#[test]
fn a_descriptor_is_decoded_though_constants_follow_it() {
    gcnkit([
        "objdump",
        "-j",
        ".rodata",
        "--disassemble-symbols=spell.kd",
        "listings/calls-gfx942.co",
    ])
    .exits(0)
    .prints(".amdhsa_kernel spell\n")
    .prints("\t.amdhsa_kernarg_size 12\n");
}

#[test]
fn a_symbol_is_looked_for_in_every_image_of_a_container() {
    let arguments = ["objdump", "-C", "--disassemble-symbols=fill(int*, int),absent"];
    let run = gcnkit(arguments.into_iter().chain(["containers/libmulti.so"])).exits(0);
    assert_eq!(run.stdout.matches("file format elf64-amdgpu").count(), 2);
    assert_eq!(run.stdout.matches("<fill(int*, int)>:").count(), 2);
    assert_eq!(run.stderr, "gcnkit: warning: failed to disassemble missing symbol absent\n");
}

#[test]
fn a_long_function_is_listed_in_order_with_no_instruction_cut() {
    // Instructions of 4 and 8 bytes, so that equal shares of the bytes would start inside some.
    const PAIRS: usize = 40_000;
    let folder = tempfile::tempdir().unwrap();
    let source = format!(".rept {PAIRS}\ns_nop 1\ns_mov_b32 s0, 0xbf810000\n.endr\n");
    fs::write(folder.path().join("long.s"), source).unwrap();
    let run = |line: &str| Run::of(command(line.split(' ')).current_dir(&folder), "").exits(0);
    run("as --gpu gfx90a long.s -o long.o");
    let listing = run("objdump -d long.o").stdout;
    let lines: Vec<_> = listing.lines().filter(|line| line.starts_with('\t')).collect();
    assert_eq!(lines.len(), 2 * PAIRS);
    for (index, pair) in lines.chunks(2).enumerate() {
        assert!(pair[0].ends_with(&format!("// {:012X}: BF800001", 12 * index)), "{}", pair[0]);
        assert!(pair[1].ends_with(": BE8000FF BF810000"), "{}", pair[1]);
    }
}

#[test]
fn an_unsupported_processor_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = patched(&folder, "listings/tables.o", b"\x3f\x05\0\0\x40\0", b"\x22");
    gcnkit(["objdump", "-d", path.to_str().unwrap()]).exits(1).complains("gfx700");
    gcnkit(["objdump", "-d", "--mcpu=gfx90a", path.to_str().unwrap()]).exits(0).prints("s_endpgm");
}

#[test]
fn bad_usage_is_named() {
    let run = |flag| gcnkit(["objdump", "-d", flag, &fixture("listings/tables.o")]).exits(1);
    run("--adjust-vma=4").complains("--adjust-vma");
    run("--stop-address=0").complains("start address should be less than stop address");
    run("--mcpu=gfx9999").complains("'gfx9999' is not a recognized processor");
}

#[test]
fn damaged_files_cause_no_panic() {
    assert_survives_mutations(&[
        "objdump -x -T -s -d -l -C",
        "objdump -D -r --symbolize-operands --start-address=6",
    ]);
}

#[test]
fn offloading_extracts_the_images_of_compressed_bundles() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libcompressed.so", "libopenmp.so"] {
        fs::copy(fixture(&format!("containers/{name}")), folder.path().join(name)).unwrap();
    }
    let run = |line: &str| Run::of(command(line.split(' ')).current_dir(&folder), "").exits(0);
    let name = "libcompressed.so.0.hipv4-amdgcn-amd-amdhsa--gfx1100";
    run("objdump --offloading libcompressed.so libopenmp.so")
        .prints("\nlibcompressed.so:\tfile format elf64-x86-64\n")
        .prints(&format!("Extracting offload bundle: {name}\n"))
        .prints("\nOFFLOADING IMAGE [1]:\nkind            elf\narch            gfx1100\n")
        .prints("triple          amdgcn-amd-amdhsa\nproducer        openmp\n");
    let extracted = run("extract libcompressed.so --image 0 -o -").bytes;
    assert!(fs::read(folder.path().join(name)).unwrap() == extracted);
}
