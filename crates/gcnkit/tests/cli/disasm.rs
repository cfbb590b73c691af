//! `disasm`, and `link` on what it prints.

use std::fs;

use gcnkit::object::CodeObject;

use crate::support::{Run, command, fixture, gcnkit};

fn disasm(arguments: &[&str]) -> Run {
    gcnkit(["disasm"].iter().chain(arguments))
}

fn link(source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.s"), source).unwrap();
    Run::of(command(["link", "in.s", "-o", "out.co"]).current_dir(&folder), "").exits(0);
    fs::read(folder.path().join("out.co")).unwrap()
}

fn section<'a>(bytes: &'a [u8], name: &str) -> &'a [u8] {
    let object = CodeObject::parse(bytes).unwrap();
    object.section_data(&object.section_by_name(name).unwrap()).unwrap()
}

#[test]
fn linking_the_source_gives_back_code_descriptors_and_metadata() {
    let calls =
        ["gfx942", "gfx1100", "gfx1200", "gfx1250"].map(|gpu| format!("listings/calls-{gpu}.co"));
    let versions = [3, 4, 5].map(|version| format!("containers/co-v{version}.hsaco"));
    for name in calls.iter().chain(&versions) {
        let run = disasm(&[name]).exits(0);
        assert_eq!(run.stderr, "");
        let (original, rebuilt) = (fs::read(fixture(name)).unwrap(), link(&run.stdout));
        for part in [".text", ".rodata", ".note"] {
            assert!(section(&original, part) == section(&rebuilt, part), "{part} of {name}");
        }
    }
}

#[test]
fn calls_tables_and_pointers_are_symbolic() {
    disasm(&["listings/calls-gfx942.co"])
        .prints("\ts_add_u32 s0, s0, nth_prime@rel32@lo+4\n\ts_addc_u32 s1, s1, nth_prime@rel32@hi+12\n")
        .prints("primes@rel32@lo+4\n")
        .prints("counter@gotpcrel32@lo+4\n")
        .prints("\t.asciz \"second; word\"\n")
        .prints("\t.amdhsa_kernel spell\n");
    disasm(&["listings/calls-gfx1250.co"]).prints("s[0:1], nth_prime@rel64+4\n");
    disasm(&["listings/tables.o"]).prints("\t.quad outside+8\n").prints("\ts_cbranch_scc0 again\n");
}

#[test]
fn a_kernel_comes_with_what_it_uses_and_can_be_edited() {
    let source = disasm(&["--kernel", "sum_primes", "listings/calls-gfx942.co"]).exits(0).stdout;
    assert!(
        source.contains("\nnth_prime:\n") && !source.contains("spell") && !source.contains("words")
    );
    // A new instruction in the callee moves its loop, and the kernel stays aligned after it.
    let edited = source.replace("\nnth_prime:\n", "\nnth_prime:\n\ts_nop 7\n");
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("edited.co"), link(&edited)).unwrap();
    let again = Run::of(command(["disasm", "edited.co"]).current_dir(&folder), "").exits(0);
    let unlabelled = |text: &str| -> Vec<String> {
        let code = text.lines().filter(|line| line.starts_with("\ts_") || line.starts_with("\tv_"));
        code.map(|line| line.split(".L_").next().unwrap().to_owned()).collect()
    };
    assert_eq!(unlabelled(&again.stdout), unlabelled(&edited));
}

#[test]
fn each_kernel_is_read_in_its_own_wave_size() {
    let source =
        disasm(&["listings/calls-gfx1100.co"]).exits(0).prints("\t.wavefront_size 64\n").stdout;
    assert!(source.contains(" vcc, ") && !source.contains("vcc_lo"));
}

#[test]
fn source_lines_are_comments() {
    let mut command = command(["disasm", "--source", "--addresses", "calls-gfx942.co"]);
    let run = Run::of(command.current_dir(fixture("listings")), "")
        .prints("; ./calls.cl:9\n;         sum += primes[(i * n) & 7];\n")
        .prints(" ; 1900\n");
    let original = fs::read(fixture("listings/calls-gfx942.co")).unwrap();
    assert!(section(&link(&run.stdout), ".text") == section(&original, ".text"));
    disasm(&["--source", "containers/co-v5.hsaco"]).exits(0).complains("without -g");
}

#[test]
fn a_selection_must_name_one_image_and_some_kernel() {
    disasm(&["containers/libmulti.so"]).exits(2).complains("--gpu");
    disasm(&["containers/libmulti.so", "--gpu", "gfx1100", "--kernel", "saxpy"])
        .exits(0)
        .prints("\nsaxpy:\n");
    disasm(&["listings/calls-gfx942.co", "--kernel", "absent"])
        .exits(2)
        .complains("  sum_primes\n");
}

#[test]
fn a_failure_leaves_no_output_and_the_input_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.co");
    let path = path.to_str().unwrap();
    disasm(&["containers/co-v2.hsaco", "-o", path]).exits(2).complains("version 2");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    fs::copy(fixture("listings/tables.o"), path).unwrap();
    disasm(&[path, "-o", path]).exits(2).complains("is the input");
}

/// What `disasm` prints with `flag` for a kernel with one loop.
fn looping_kernel(flag: &str) -> Run {
    let source = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"
        .p2align 8\n.globl k\n.type k,@function
        k: v_mov_b32 v1, 0
        again: v_add_u32 v1, v0, v1
        s_cbranch_scc0 again
        v_mov_b32 v2, v1
        s_endpgm
        .rodata\n.p2align 6
        .amdhsa_kernel k\n.amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 0\n.end_amdhsa_kernel\n";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.co"), link(source)).unwrap();
    Run::of(command(["disasm", flag, "k.co"]).current_dir(&folder), "").exits(0)
}

#[test]
fn live_registers_are_counted_around_a_loop() {
    let listing = looping_kernel("--live").prints("at once: sgprs   0 vgprs   2\n").stdout;
    let counts = listing.lines().filter(|line| line.starts_with('\t'));
    let counts: Vec<_> =
        counts.filter_map(|line| Some(line.split_once(" vgprs ")?.1.trim())).collect();
    assert_eq!(counts, ["2 peak", "2 peak", "2 peak", "1", "0"]);
}

#[test]
fn the_graph_has_a_node_for_each_block_and_an_edge_for_each_path() {
    let graph = looping_kernel("--graph").prints("again: ; loop depth 1\\l v_add_u32_e32").stdout;
    let edges: Vec<_> = graph.lines().filter(|line| line.contains("->")).map(str::trim).collect();
    assert_eq!(
        edges,
        ["b1_0 -> b1_1 [style=dashed];", "b1_1 -> b1_2 [style=dashed];", "b1_1 -> b1_1;"]
    );
}

#[test]
fn any_bits_in_code_and_descriptors_come_back() {
    let (mut random, folder) = (fastrand::Rng::with_seed(4), tempfile::tempdir().unwrap());
    let path = folder.path().join("flipped.co");
    for gpu in ["gfx942", "gfx1100", "gfx1200", "gfx1250"] {
        let original = fs::read(fixture(&format!("listings/calls-{gpu}.co"))).unwrap();
        let object = CodeObject::parse(&original).unwrap();
        let start = |name| object.section_by_name(name).unwrap().offset as usize;
        for round in 0..25 {
            let mut bytes = original.clone();
            // Mostly the words of a descriptor that have directives.
            let descriptor = |first: usize| first + 44..first + 60;
            let rodata = start(".rodata");
            let areas = [descriptor(rodata), descriptor(rodata + 64), rodata..rodata + 128];
            // Only the first function: the others keep the global offset table, and so the layout.
            let code = std::iter::repeat_n(start(".text")..start(".text") + 0x100, 8);
            for area in areas.into_iter().take(2 + round % 2).chain(code) {
                bytes[random.usize(area)] ^= 1 << random.u8(..8);
            }
            // The last round asks for the other wave size, which gfx942 and gfx1250 don't have.
            bytes[rodata + 57] ^= 4 * u8::from(round == 24);
            fs::write(&path, &bytes).unwrap();
            let rebuilt = link(&disasm(&[path.to_str().unwrap()]).exits(0).stdout);
            for part in [".text", ".rodata"] {
                assert!(section(&bytes, part) == section(&rebuilt, part), "{gpu}, {round}: {part}");
            }
        }
    }
}

#[test]
fn a_function_that_no_kernel_calls_shows_its_own_wave_size() {
    let source = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx1100\"\n.type f,@function\nf:\n\
                  v_cmp_eq_u32 vcc, 0, v0\ns_and_saveexec_b64 s[0:1], vcc\n.size f,.-f\n";
    let arguments = ["as", "-", "--features", "+wavefrontsize64", "-o", "-"];
    let object = Run::of(&mut command(arguments), source).exits(0).bytes;
    Run::of(&mut command(["disasm", "-"]), object).exits(0).prints("v_cmp_eq_u32_e32 vcc, 0, v0");
}
