//! Edits of the fixtures, judged by what the readers then find.

use gcnkit_container::{Bytes, Found, Input};
use gcnkit_edit::{Action, Edit};
use gcnkit_object::{CodeObject, elf};
use object::LittleEndian as LE;

/// One of each layout, all with images for gfx1100 and gfx90a.
const CONTAINERS: [&str; 14] = [
    "bundle.hipfb",
    "ccob-v1-zlib.hipfb",
    "ccob-v2-zstd.hipfb",
    "ccob-v3-zlib.hipfb",
    "fatbin-section.bin",
    "hip.o",
    "hip-pie-relr.elf",
    "hip-static.elf",
    "libccob-v1.so",
    "libcompressed.so",
    "libmulti.so",
    "libopenmp.so",
    "librdc.so",
    "librdc-new-driver.so",
];

fn fixture(name: &str) -> Input {
    let folder = if name.contains('/') { "" } else { "containers/" };
    Input::open(format!("../../fixtures/{folder}{name}").as_ref()).unwrap()
}

fn keep(gpus: &[&str]) -> Edit {
    Edit { keep: gpus.iter().map(|gpu| gpu.parse().unwrap()).collect(), ..Edit::default() }
}

fn comment(size: usize) -> Edit {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..size).map(|_| random.u8(..)).collect();
    Edit { comments: vec![("noise".into(), noise.into())], ..Edit::default() }
}

fn replace(index: usize, with: Input) -> Edit {
    Edit { replacements: vec![(index, with)], ..Edit::default() }
}

#[track_caller]
fn apply(edit: &Edit, input: &Input) -> Input {
    let bytes = edit.apply(input).and_then(|edited| edited.to_bytes());
    Input::from_bytes("edited", bytes.unwrap_or_else(|error| panic!("{error}")))
}

#[track_caller]
fn refuses(edit: &Edit, input: &Input, reason: &str) {
    let error = edit.apply(input).err().expect("it wasn't refused").to_string();
    assert!(error.contains(reason), "no {reason:?} in: {error}");
}

fn images(input: &Input) -> Vec<(String, Vec<u8>)> {
    let bundles = input.walk().filter_map(|found| match found.unwrap() {
        Found::Bundle(bundle) => Some(bundle.images),
        _ => None,
    });
    bundles.flatten().map(|image| (image.target.clone(), image.load().unwrap().to_vec())).collect()
}

fn targets(input: &Input) -> Vec<String> {
    images(input).into_iter().map(|image| image.0).collect()
}

fn section<'a>(bytes: &'a [u8], name: &str) -> Option<(u64, &'a [u8])> {
    let object = CodeObject::parse(bytes).ok()?;
    let section = object.section_by_name(name)?;
    Some((section.address, object.section_data(&section).unwrap()))
}

/// `bytes` with every `old` changed to `new`.
fn patched(bytes: &[u8], old: &[u8], new: &[u8]) -> Input {
    let mut bytes = bytes.to_vec();
    let starts: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old)).collect();
    assert!(!starts.is_empty());
    starts.iter().for_each(|&at| bytes[at..at + new.len()].copy_from_slice(new));
    Input::from_bytes("patched", bytes)
}

#[test]
fn kept_images_are_the_same_and_host_code_stays_put() {
    for name in CONTAINERS.into_iter().chain(["rdc.o", "rdc-new-driver.o", "openmp.o"]) {
        let input = fixture(name);
        let output = apply(&keep(&["gfx1100"]), &input);
        let mut expected = images(&input);
        expected.retain(|image| image.0 == "gfx1100");
        assert!(images(&output) == expected, "{name}");
        assert!(output.bytes().len() <= input.bytes().len(), "{name}");
        for host in [".text", ".rodata", ".eh_frame"] {
            assert!(section(output.bytes(), host) == section(input.bytes(), host), "{name} {host}");
        }
    }
}

#[test]
fn linked_files_really_shrink() {
    for name in ["libmulti.so", "librdc.so", "hip-static.elf", "hip-pie-relr.elf"] {
        let input = fixture(name);
        let edited = keep(&["gfx1100"]).apply(&input).unwrap();
        assert!(edited.size() + 4096 <= input.bytes().len() as u64, "{name}");
        assert_eq!(edited.notes, [""; 0], "{name}");
    }
}

#[test]
fn the_build_id_stays_in_the_first_page() {
    let input = fixture("libopenmp.so");
    let output = apply(&comment(50_000), &input);
    let [old, new] = [&input, &output].map(|it| section(it.bytes(), ".note.gnu.build-id").unwrap());
    assert!(new.1 == old.1 && new.0 < 4096);
    let object = CodeObject::parse(output.bytes()).unwrap();
    let mut notes = object.segments().iter().filter(|it| it.p_type.get(LE) == elf::PT_NOTE);
    assert!(notes.any(|segment| segment.p_vaddr.get(LE) == new.0));
}

#[test]
fn edits_can_follow_one_another_in_any_order() {
    let mut random = fastrand::Rng::with_seed(2);
    for name in CONTAINERS.iter().filter(|name| !name.contains("static")) {
        let (original, mut file) = (fixture(name), fixture(name));
        for _ in 0..8 {
            let edit = match random.u8(..4) {
                0 => keep(&["gfx1100"]),
                1 if !name.contains("openmp") => Edit { compress: Some(1), ..Edit::default() },
                2 => Edit { strip_debug: true, add_cfi: true, ..Edit::default() },
                _ => comment(random.usize(..30_000)),
            };
            file = apply(&edit, &file);
        }
        let code = |input: &Input| -> Vec<Vec<u8>> {
            let ours = images(input).into_iter().filter(|image| image.0 == "gfx1100");
            ours.map(|image| section(&image.1, ".text").map_or(vec![], |it| it.1.into())).collect()
        };
        assert!(code(&file) == code(&original), "{name}");
    }
}

#[test]
fn an_edit_with_nothing_to_do_copies_the_file() {
    for name in CONTAINERS {
        let input = fixture(name);
        let edit = Edit { strip_debug: true, ..keep(&["gfx1100", "gfx90a"]) };
        assert!(apply(&edit, &input).bytes()[..] == input.bytes()[..], "{name}");
    }
}

#[test]
fn a_gpu_keeps_what_the_runtime_would_pick() {
    let kept = |name, gpus: &[&str]| targets(&apply(&keep(gpus), &fixture(name)));
    assert_eq!(kept("bundle.hipfb", &["gfx90a:xnack-"]), ["gfx90a:xnack-"]);
    assert_eq!(kept("bundle.hipfb", &["GFX90A"]), ["gfx90a:xnack+", "gfx90a:xnack-"]);
    assert_eq!(kept("bundle.hipfb", &["MI250X"]), ["gfx90a:xnack+", "gfx90a:xnack-"]);
    let generic = "bundle-generic-spirv.hipfb";
    assert_eq!(kept(generic, &["gfx1100"]), ["gfx1100"]);
    assert_eq!(kept(generic, &["gfx1101"]), ["gfx11-generic"]);
    assert_eq!(kept(generic, &["gfx942"]), ["amdgcnspirv"]);
    assert_eq!(kept(generic, &["gfx1100", "amdgcnspirv"]).len(), 2);
    refuses(&keep(&["gfx90a:xnack+"]), &fixture("libmulti.so"), "nothing for gfx90a:xnack+");
    refuses(&keep(&["gfx1100"]), &fixture("libmixed.so"), "image 2 has nothing for gfx1100");
}

#[test]
fn compressed_bundles_keep_their_header_and_method() {
    for name in ["ccob-v1-zlib.hipfb", "ccob-v2-zstd.hipfb", "ccob-v3-zlib.hipfb"] {
        let input = fixture(name);
        assert_eq!(apply(&keep(&["gfx1100"]), &input).bytes()[..8], input.bytes()[..8]);
    }
    let (input, edit) = (fixture("bundle.hipfb"), Edit { compress: Some(3), ..Edit::default() });
    let output = apply(&edit, &input);
    assert_eq!(&output.bytes()[..8], b"CCOB\x02\0\x01\0");
    assert!(images(&output) == images(&input));
}

#[test]
fn a_larger_image_takes_the_place_of_another() {
    for name in CONTAINERS {
        let (input, mut expected) = (fixture(name), images(&fixture(name)));
        let larger = apply(&comment(40_000), &Input::from_bytes("old", expected[1].1.clone()));
        expected[1].1 = larger.bytes().to_vec();
        let edited = replace(1, larger).apply(&input).unwrap();
        assert_eq!(edited.images[1].action, Action::Replaced);
        assert!(
            images(&Input::from_bytes("new", edited.to_bytes().unwrap())) == expected,
            "{name}"
        );
    }
}

#[test]
fn a_replacement_must_fit_its_host() {
    let library = fixture("libmulti.so");
    let all = images(&library);
    let image = |index: usize| Input::from_bytes("new", all[index].1.clone());
    let refused = |with, reason| refuses(&replace(0, with), &library, reason);
    refused(image(1), "it is for gfx90a:xnack-, not gfx1100");
    refused(image(2), "it lacks the kernel");
    refused(patched(&all[0].1, b"\xa7.offset\x08", b"\xa7.offset\x0c"), "but the host passes a");
    let lanes = b".max_flat_workgroup_size\xcd\x04\x00";
    refused(
        patched(&all[0].1, lanes, b".max_flat_workgroup_size\xcd\x01\x00"),
        "at most 256 lanes",
    );
    refused(Input::from_bytes("cut", all[0].1[..all[0].1.len() - 9].to_vec()), "truncated");
    refused(fixture("libmulti.so"), "one image for this target");
    refuses(&replace(4, patched(&all[4].1, b"primes", b"primed")), &library, "the variable primes");
    refuses(&replace(6, image(0)), &library, "there is no image 6");
    refuses(&Edit { keep: keep(&["gfx90a"]).keep, ..replace(0, image(0)) }, &library, "dropped");
    refuses(&replace(0, image(0)), &fixture("rdc.o"), "this is bitcode");

    let older = patched(&all[0].1, b"\x7fELF\x02\x01\x01\x40\x04", b"\x7fELF\x02\x01\x01\x40\x02");
    refuses(&replace(0, image(0)), &older, "-mcode-object-version=4");
    apply(&replace(0, older), &library);
    apply(&replace(0, fixture("hip.o")), &library);
}

#[test]
fn a_bundle_that_no_wrapper_leads_to_is_not_moved() {
    let input = patched(fixture("libmulti.so").bytes(), b"FPIH", b"MINE");
    refuses(&keep(&["gfx1100"]), &input, "is no HIP wrapper's");
}

#[test]
fn a_program_with_no_room_for_a_segment_does_not_grow() {
    // Its constants follow its program headers, so only `PT_PHDR` can give way, and only once.
    let shrunk = apply(&keep(&["gfx1100"]), &fixture("hip-static.elf"));
    refuses(&comment(50_000), &shrunk, "no program header can be added");
    let grown = comment(50_000).apply(&fixture("hip-static.elf")).unwrap();
    assert!(grown.to_bytes().is_ok() && grown.notes[0].contains("stay in the file as zeros"));
}

#[test]
fn what_cannot_be_edited_is_named() {
    let signed = [&fixture("libmulti.so").bytes()[..], b"~Module signature appended~\n"].concat();
    refuses(&keep(&["gfx1100"]), &Input::from_bytes("signed", signed), "28 bytes that are no part");
    for (name, reason) in [
        ("libstatic.a", "a static archive"),
        ("demo-1.0-py3-none-any.whl", "a wheel"),
        ("win-mixed.dll", "PE or COFF"),
        ("bundle-text.s", "a text bundle"),
        ("kpack-zstd.kpack", "a kpack archive"),
        ("libkpack-ref.so", "kpack archives"),
        ("libsycl.so", "SYCL"),
        ("libsycl-clang.so", "SYCL"),
        ("libhost-only.so", "no AMD GPU code"),
        ("co-v6-no-sections.hsaco", "no section headers"),
        ("rdc.o", "only to code objects"),
    ] {
        refuses(&comment(1), &fixture(name), reason);
    }
    let strip = Edit { strip_debug: true, ..Edit::default() };
    refuses(&strip, &fixture("hip-spirv-debug.o"), "can't be stripped from spirv");
}

#[test]
fn a_comment_is_never_loaded_and_can_be_set_again() {
    let once = apply(&comment(10), &fixture("co-v6-relocatable.o"));
    let twice = apply(&comment(20), &once);
    let object = CodeObject::parse(twice.bytes()).unwrap();
    let found: Vec<_> =
        object.sections().filter(|it| it.name == b".AMDGPU.comment.noise").collect();
    assert!(matches!(found[..], [only] if only.size == 20 && only.flags.0 == 0));
}

#[test]
fn derived_rules_fill_only_the_gaps() {
    use gcnkit_debuginfo::{SectionId, Sections, cfi::FrameTable};
    let with_rules = |input: &Input| {
        let sections = Sections::new(&CodeObject::parse(input.bytes()).unwrap());
        let fdes = FrameTable::new(sections.get(SectionId::Frame).unwrap()).fdes();
        fdes.map(|fde| fde.unwrap().has_rules()).collect::<Vec<_>>()
    };
    let edit = Edit { add_cfi: true, ..Edit::default() };
    let empty = fixture("dwarf/clang22-gfx90a-O0.co");
    let filled = apply(&edit, &empty);
    assert!(!with_rules(&empty).is_empty() && !with_rules(&empty).contains(&true));
    assert_eq!(with_rules(&filled), vec![true; with_rules(&empty).len()]);
    for given in [filled, fixture("dwarf/fork-gfx90a-O2.o")] {
        assert!(apply(&edit, &given).bytes()[..] == given.bytes()[..]);
    }
}

#[test]
fn damaged_inputs_are_refused_or_edited_soundly() {
    let mut random = fastrand::Rng::with_seed(3);
    let more = ["rdc.o", "offload-binaries.bin", "dwarf/kinds-types4.o", "co-v6-dwarf.hsaco"];
    let (mut made, mut unsound) = (0, Vec::new());
    for name in CONTAINERS.into_iter().chain(more) {
        let sound = fixture(name);
        let (target, first) = images(&sound).swap_remove(0);
        let edits = [
            keep(&[&target]),
            Edit { strip_debug: true, add_cfi: true, ..comment(9000) },
            Edit { add_cfi: true, ..replace(0, Input::from_bytes("new", first)) },
        ];
        for _ in 0..300 {
            let mut bytes = sound.bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                // The headers and the tables are at the two ends.
                let reach = bytes.len().min(1 << random.u8(9..14));
                let at = random.usize(..reach);
                let at = if random.bool() { at } else { bytes.len() - 1 - at };
                bytes[at] = [0, 1, 0xff, bytes[at] ^ 1 << random.u8(..8)][random.usize(..4)];
            }
            let input = Input::from_bytes(name, Bytes::from(bytes));
            if let Ok(edited) = edits[random.usize(..edits.len())].apply(&input) {
                made += 1;
                unsound.extend(edited.to_bytes().err().map(|error| error.to_string()));
            }
        }
    }
    // Reading back is the last guard, and should seldom be the one that acts.
    assert!(made > 1000 && unsound.len() * 100 < made, "{made} made; {unsound:#?}");
}
