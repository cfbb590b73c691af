//! `ls`, `extract`, `size` and the overview, on every kind of container.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{fixture, gcnkit};

/// The rows of `images.tsv`, by file.
fn expected_images() -> BTreeMap<String, Vec<Vec<String>>> {
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in fs::read_to_string(fixture("containers/images.tsv")).unwrap().lines().skip(1) {
        let row: Vec<_> = line.split('\t').map(str::to_owned).collect();
        files.entry(format!("containers/{}", row[0])).or_default().push(row);
    }
    files
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A copy of a fixture, changed by `change`.
pub fn changed(folder: &Path, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = fs::read(fixture(&format!("containers/{name}"))).unwrap();
    change(&mut bytes);
    let path = folder.join(name);
    fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().to_owned()
}

pub fn position(bytes: &[u8], text: &str) -> usize {
    bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

#[test]
fn ls_agrees_with_every_expected_row() {
    for (file, rows) in expected_images() {
        let listed = gcnkit(["ls", "--json", &file]).exits(0).json();
        let keys = ["index", "format", "target", "size", "kernels", "debug"];
        let text =
            |value: &serde_json::Value| value.to_string().replace('"', "").replace("null", "-");
        let found: Vec<_> = listed["images"]
            .as_array()
            .unwrap()
            .iter()
            .map(|image| keys.map(|key| text(&image[key])))
            .collect();
        let expected: Vec<_> =
            rows.iter().map(|row| [1, 2, 3, 4, 6, 7].map(|column| row[column].clone())).collect();
        assert_eq!(found, expected, "{file}");
    }
}

#[test]
fn extract_writes_the_expected_bytes() {
    for (file, rows) in expected_images() {
        let folder = tempfile::tempdir().unwrap();
        let run = gcnkit(["extract", &file, "-o", folder.path().to_str().unwrap()]).exits(0);
        let found: Vec<_> =
            run.stdout.lines().map(|path| sha256(&fs::read(path).unwrap())).collect();
        assert_eq!(found, rows.iter().map(|row| row[5].clone()).collect::<Vec<_>>(), "{file}");
    }
}

#[test]
fn a_folder_lists_what_its_files_do() {
    let listed = gcnkit(["ls", "--json", "containers"]).exits(0).json();
    assert_eq!(
        listed["images"].as_array().unwrap().len(),
        expected_images().values().map(Vec::len).sum::<usize>()
    );
}

#[test]
fn a_uri_names_an_image_inside_a_library() {
    let image = &gcnkit(["ls", "--json", "containers/libmulti.so"]).json()["images"][1];
    let uri = format!(
        "file://containers/libmulti.so#offset={}&size={}",
        image["offset"].as_str().unwrap(),
        image["size"]
    );
    let bytes = gcnkit(["extract", &uri, "-o", "-"]).exits(0).bytes;
    assert_eq!(sha256(&bytes), expected_images()["containers/libmulti.so"][1][5]);
}

#[test]
fn selections_that_do_not_fit_say_what_is_there() {
    let file = "containers/bundle.hipfb";
    gcnkit(["ls", file, "--gpu", "gfx942"])
        .exits(2)
        .complains("gfx1100 (image 0), gfx90a:xnack+ (image 1)");
    gcnkit(["ls", file, "--kernel", "("]).exits(2).complains("no valid expression");
    gcnkit(["readelf", "-h", "containers/libsycl.so"]).exits(1).complains("no AMDGPU code object");
    gcnkit(["diff", file, "containers/rdc.o"]).exits(2).complains("no AMDGPU code object");
    gcnkit(["ls", file, "--kernel", "nope"]).exits(2).complains("fill(int*, int)");
    gcnkit(["extract", file, "-o", "-", "--gpu", "gfx90a"]).exits(2).complains("which image?");
    gcnkit(["extract", file, "-o", "-", "--gpu", "MI250"]).exits(0);
}

#[test]
fn a_gpu_picks_generic_code_only_for_want_of_its_own() {
    let targets = |gpu| {
        gcnkit(["size", "containers/bundle-generic-spirv.hipfb", "--json", "--gpu", gpu]).json()["rows"].clone()
    };
    assert_eq!(
        targets("gfx1100"),
        json!([{"name": "gfx1100", "bytes": 5128, "stored_bytes": 5128, "count": 1}])
    );
    assert_eq!(targets("gfx1101")[0]["name"], "gfx11-generic");
}

#[test]
fn files_without_amd_code_are_called_that() {
    let folder = tempfile::tempdir().unwrap();
    gcnkit(["containers/libhost-only.so"]).exits(0).prints("no GPU code");
    gcnkit(["containers/libkpack-ref.so"]).exits(0).prints("separate package");
    let cuda = changed(folder.path(), "hip.o", |bytes| {
        let name = position(bytes, ".hip_fatbin");
        bytes[name..name + 11].copy_from_slice(b".nv_fatbin\0");
    });
    gcnkit([&cuda]).exits(0).prints("only NVIDIA");
    for (command, key) in [("ls", "images"), ("kernels", "kernels"), ("size", "rows")] {
        assert_eq!(
            gcnkit([command, "--json", &cuda]).exits(0).json(),
            json!({"version": 1, key: []})
        );
    }
    gcnkit(["ls", "containers/src/host.c"]).exits(2).complains("host.c: not a code object");
}

#[test]
fn one_broken_image_does_not_hide_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let file = changed(folder.path(), "bundle.hipfb", |bytes| {
        let size = position(bytes, "hipv4-amdgcn-amd-amdhsa--gfx1100") - 16;
        bytes[size + 4] = 1;
    });
    let run = gcnkit(["ls", "--json", &file])
        .exits(2)
        .complains("gfx1100 (4294972424 bytes at 0x1000) runs past the end");
    assert_eq!(run.json()["images"][0]["index"], 1);
    assert_eq!(run.json()["images"][1]["target"], "gfx90a:xnack-");
}

#[test]
fn damage_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for name in [
        "libmulti.so",
        "co-v5.hsaco",
        "ccob-v3-zstd.hipfb",
        "win-mixed.dll",
        "libstatic.a",
        "demo-1.0-py3-none-any.whl",
    ] {
        let file = changed(folder.path(), name, |bytes| bytes.truncate(bytes.len() / 2));
        gcnkit(["ls", &file]).exits(2).complains(name).complains("truncated");
    }
    let bomb = changed(folder.path(), "ccob-v3-zstd.hipfb", |bytes| {
        bytes[16..24].copy_from_slice(&(1_u64 << 40).to_le_bytes())
    });
    gcnkit(["ls", &bomb]).exits(2).complains("claims to inflate to 1099511627776 bytes");
    let altered = changed(folder.path(), "ccob-v3-zlib.hipfb", |bytes| bytes[24] ^= 1);
    gcnkit(["ls", &altered]).exits(2).complains("don't match its hash");
}

#[test]
fn names_in_a_container_cannot_steer_extract() {
    let folder = tempfile::tempdir().unwrap();
    let file = changed(folder.path(), "bundle.hipfb", |bytes| {
        for target in ["gfx90a:xnack+", "gfx90a:xnack-"] {
            let start = position(bytes, target);
            bytes[start..start + 13].copy_from_slice(b"/../../../x\\y");
        }
    });
    let out = folder.path().join("a/b/out");
    gcnkit(["extract", &file, "-o", out.to_str().unwrap()]).exits(0);
    assert_eq!(fs::read_dir(&out).unwrap().count(), 3);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn sections_add_up_to_the_images() {
    let total = |by| {
        let rows = gcnkit(["size", "containers/libdwarf.so", "--json", "--by", by]).exits(0).json();
        rows["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["bytes"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!([total("section"), total("target")], [6624 + 7528 + 5904 + 6672; 2]);
    assert_eq!(total("kernel"), total("template"));
}
