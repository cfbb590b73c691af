//! `edit`.

use std::fs;

use crate::support::{Run, command, fixture, gcnkit};

const LIBRARY: &str = "containers/libmulti.so";

fn path_in(folder: &tempfile::TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

#[test]
fn a_library_is_cut_down_and_reported() {
    let folder = tempfile::tempdir().unwrap();
    let out = path_in(&folder, "out.so");
    gcnkit(["edit", LIBRARY, "-o", &out, "--keep-gpu", "RX 7900 XTX"])
        .exits(0)
        .prints("images: 3 kept, 3 dropped");
    gcnkit(["check", &out, "--gpu", "gfx1100"]).exits(0);
    gcnkit(["check", &out, "--gpu", "gfx90a"]).exits(1);
    let report =
        gcnkit(["edit", LIBRARY, "-o", &out, "--keep-gpu=gfx90a", "--compress=19", "--json"]);
    let report = report.exits(0).json();
    assert_eq!(report["size"], fs::metadata(&out).unwrap().len());
    assert_eq!(report["images"][0]["action"], "dropped");
    assert_eq!(report["images"][1]["target"], "gfx90a:xnack-");
    gcnkit(["edit", LIBRARY, "-o", &out, "--keep-gpu", "gfx90a,gfx1100"]).exits(0).prints("6 kept");
}

#[test]
fn a_kernel_is_taken_out_changed_and_put_back() {
    let folder = tempfile::tempdir().unwrap();
    let [source, code, out] = ["k.s", "k.co", "out.so"].map(|name| path_in(&folder, name));
    let text = gcnkit(["disasm", LIBRARY, "--image", "0"]).exits(0).stdout;
    fs::write(&source, text.replacen("s_endpgm", ".rept 3000\ns_nop 7\n.endr\ns_endpgm", 1))
        .unwrap();
    gcnkit(["link", &source, "-o", &code]).exits(0);
    gcnkit(["edit", LIBRARY, "-o", &out, "--replace", &format!("0={code}")]).exits(0);
    let taken = gcnkit(["extract", &out, "--image", "0", "-o", "-"]).exits(0);
    assert!(taken.bytes == fs::read(&code).unwrap());
    gcnkit(["edit", LIBRARY, "-o", &out, "--replace", &format!("1={code}")])
        .exits(2)
        .complains("image 1 (gfx90a:xnack-)")
        .complains("it is for gfx1100");
}

#[test]
fn sections_change_only_in_the_images_selected() {
    let folder = tempfile::tempdir().unwrap();
    let out = path_in(&folder, "out.so");
    let edit =
        |flags: &[&str]| gcnkit([&["edit", "containers/libdwarf.so", "-o", &out], flags].concat());
    edit(&["--strip-debug", "--gpu", "gfx1100"]).exits(0).prints("2 changed, 2 kept");
    let listed = gcnkit(["ls", "--json", &out]).json();
    assert_eq!([&listed["images"][0]["debug"], &listed["images"][1]["debug"]], ["none", "dwarf"]);
    let flags = ["edit", "containers/co-v5.hsaco", "-o", &out, "--comment", "why=-"];
    Run::of(&mut command(flags), "by hand").exits(0);
    gcnkit(["readelf", "-p", ".AMDGPU.comment.why", &out]).prints("by hand");
    edit(&["--strip-debug", "--gpu", "gfx942"]).exits(2).complains("no image matches --gpu gfx942");
    edit(&["--compress", "--gpu", "gfx1100"]).exits(2).complains("--keep-gpu drops images");
}

#[test]
fn a_refusal_leaves_every_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [input, out] = ["in.so", "out.so"].map(|name| path_in(&folder, name));
    fs::copy(fixture(LIBRARY), &input).unwrap();
    fs::write(&out, "earlier").unwrap();
    let edit =
        |out: &str, flags: &[&str]| gcnkit([&["edit", &input, "-o", out], flags].concat()).exits(2);
    edit(&out, &[]).complains("--keep-gpu");
    edit(&out, &["--keep-gpu", "gfx942"]).complains("has nothing for gfx942");
    edit(&out, &["--compress=23"]).complains("1..=22");
    edit(&out, &["--replace", "first=x"]).complains("INDEX must be a number");
    edit(&out, &["--comment", &format!("a b={input}")]).complains("one word");
    edit(&out, &["--comment", &format!("a={out}")]).complains("an input is never changed");
    edit(&path_in(&folder, "./in.so"), &["--compress"]).complains("an input is never changed");
    edit(&path_in(&folder, ""), &["--compress"]).complains("no regular file");
    edit(&path_in(&folder, "no/out.so"), &["--compress"]).complains("can't write");
    assert_eq!(fs::read(&out).unwrap(), b"earlier");
    assert!(fs::read(&input).unwrap() == fs::read(fixture(LIBRARY)).unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn a_program_stays_executable() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let [input, out] = ["in", "out"].map(|name| path_in(&folder, name));
    fs::copy(fixture("containers/hip-static.elf"), &input).unwrap();
    fs::set_permissions(&input, fs::Permissions::from_mode(0o4700)).unwrap();
    gcnkit(["edit", &input, "-o", &out, "--keep-gpu", "gfx1100"]).exits(0);
    assert_eq!(fs::metadata(&out).unwrap().permissions().mode() & 0o7777, 0o700);
}
