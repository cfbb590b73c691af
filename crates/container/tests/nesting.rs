//! Containers that no compiler writes: nested, large, and hostile.

use std::io::Write;

use gcnkit_container::{Found, Image, Input};
use md5::{Digest, Md5};

const ID: &str = "hipv4-amdgcn-amd-amdhsa--";

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes =
        [b"__CLANG_OFFLOAD_BUNDLE__", &(entries.len() as u64).to_le_bytes()[..]].concat();
    let mut offset =
        bytes.len() + entries.iter().map(|(target, _)| 24 + ID.len() + target.len()).sum::<usize>();
    for (target, image) in entries {
        bytes.extend(
            [offset, image.len(), ID.len() + target.len()]
                .iter()
                .flat_map(|&field| (field as u64).to_le_bytes()),
        );
        bytes.extend(format!("{ID}{target}").bytes());
        offset += image.len();
    }
    entries.iter().for_each(|(_, image)| bytes.extend(*image));
    bytes
}

fn compressed(bundle: &[u8]) -> Vec<u8> {
    let stream = zstd::encode_all(bundle, 1).unwrap();
    let sizes = [32 + stream.len() as u64, bundle.len() as u64].map(u64::to_le_bytes).concat();
    [b"CCOB\x03\0\x01\0", &sizes[..], &Md5::digest(bundle)[..8], &stream].concat()
}

fn archive(name: &str, member: &[u8]) -> Vec<u8> {
    [
        format!("!<arch>\n{:16}{:32}{:<10}`\n", format!("{name}/"), 0, member.len()).as_bytes(),
        member,
    ]
    .concat()
}

fn zipped(name: &str, member: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(member).unwrap();
    zip.finish().unwrap().into_inner()
}

fn walk(bytes: Vec<u8>) -> (Vec<Image>, Vec<String>) {
    let (mut images, mut errors) = (Vec::new(), Vec::new());
    for found in Input::from_bytes("input", bytes).walk() {
        match found {
            Ok(Found::Bundle(bundle)) => images.extend(bundle.images),
            Ok(_) => {}
            Err(error) => errors.push(error.to_string()),
        }
    }
    (images, errors)
}

fn noise(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..200_000).map(|_| random.u8(..16)).collect()
}

#[test]
fn containers_nest_in_any_order() {
    let inner = compressed(&bundle(&[("gfx90a", b"first"), ("gfx942", b"second")]));
    let (images, errors) =
        walk(zipped("lib.a", &archive("x.o", &bundle(&[("gfx1100", &zipped("deep", &inner))]))));
    assert_eq!(errors, [""; 0]);
    assert_eq!(images[1].to_string(), "input(lib.a)(x.o)(deep): image 1 (gfx942)");
    assert_eq!(&*images[1].load().unwrap(), b"second");
}

#[test]
fn a_large_compressed_bundle_is_read_in_any_order() {
    let contents = [noise(1), noise(2), noise(3)];
    let (images, _) = walk(compressed(&bundle(&[
        ("gfx908", &contents[0]),
        ("gfx90a", &contents[1]),
        ("gfx942", &contents[2]),
    ])));
    for index in [1, 2, 0, 0, 2] {
        assert_eq!(*images[index].load().unwrap(), contents[index]);
    }
    images[0].verify().unwrap();
}

#[test]
fn damage_late_in_a_stream_spares_the_images_before_it() {
    let whole = compressed(&bundle(&[("gfx908", &noise(1)), ("gfx90a", &noise(2))]));
    let mut cut = whole[..whole.len() - 100].to_vec();
    let length = cut.len() as u64;
    cut[8..16].copy_from_slice(&length.to_le_bytes());
    let (images, errors) = walk([cut, whole].concat());
    assert_eq!((images.len(), errors.len()), (4, 0));
    assert_eq!(
        images.iter().map(|image| image.load().is_ok()).collect::<Vec<_>>(),
        [true, false, true, true]
    );
    assert!(
        images[0]
            .verify()
            .unwrap_err()
            .to_string()
            .starts_with("input: at 0x20: the compressed bundle is corrupt")
    );
}

#[test]
fn endless_nesting_is_refused() {
    let nested = (0..40).fold(bundle(&[("gfx90a", b"code")]), |inner, _| archive("x", &inner));
    assert!(walk(nested).1[0].ends_with("containers are nested more than 16 deep"));
}

#[test]
fn entries_that_share_their_bytes_cannot_multiply_the_work() {
    let fan_out = |inner: Vec<u8>, _| {
        let mut outer =
            bundle(&[[("gfx90a", &b""[..]); 99].as_slice(), &[("gfx90a", &inner)]].concat());
        for entry in 0..99 {
            outer[40 + entry * (24 + ID.len() + 6)..][..8]
                .copy_from_slice(&(inner.len() as u64).to_le_bytes());
        }
        outer
    };
    let (images, errors) = walk((0..8).fold(bundle(&[("gfx90a", b"code")]), fan_out));
    assert!(images.len() < 20_000 && errors[0].ends_with("it overlaps too many others"));
}

#[test]
fn each_walk_of_an_input_has_the_limits_to_itself() {
    let input = Input::from_bytes("input", bundle(&[("gfx90a", b"code")]));
    assert!((0..100).all(|_| input.walk().all(|found| found.is_ok())));
}
