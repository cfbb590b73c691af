//! The library on real code objects, whole and damaged.

use gcnkit_disasm::descriptor::{Descriptor, Setting, write_listing};
use gcnkit_disasm::{Error, Options, disassemble};
use gcnkit_object::CodeObject;
use gcnkit_target::Processor;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn source(bytes: &[u8], options: &Options) -> Result<(String, Vec<String>), Error> {
    let mut text = Vec::new();
    let warnings = disassemble(CodeObject::parse(bytes)?, options, &mut text)?;
    Ok((String::from_utf8_lossy(&text).into_owned(), warnings))
}

/// `calls-gfx942.co`, with the first `from` in it replaced by `to`.
fn patched_source(from: &[u8], to: &[u8]) -> (String, Vec<String>) {
    let mut bytes = fixture("listings/calls-gfx942.co");
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..at + to.len()].copy_from_slice(to);
    source(&bytes, &Options::default()).unwrap()
}

#[test]
fn a_word_that_text_would_change_is_kept_as_a_number() {
    // `s_getpc_b64 s[2:3]`, with a bit set in the source field that it ignores.
    let (text, _) = patched_source(&0xbe82_1c00_u32.to_le_bytes(), &[1]);
    assert!(text.contains("\t.long 0xbe821c01"), "{text}");
}

#[test]
fn an_address_that_cannot_be_followed_draws_a_warning() {
    let (_, warnings) =
        patched_source(&0xffff_efa8_u32.to_le_bytes(), &0x7000_0000_u32.to_le_bytes());
    assert!(matches!(&warnings[..], [warning] if warning.contains("s_getpc starts at 0x1914")));
}

#[test]
fn metadata_that_a_comment_mark_would_cut_is_kept_as_bytes() {
    let (text, _) = patched_source(b"char*", b"ch;r*");
    assert!(text.contains("\t.section .note,") && !text.contains("\t.amdgpu_metadata"));
}

#[test]
fn an_unknown_kernel_is_an_error() {
    let options = Options { kernels: Some(&[b"nth_prime"]), ..Options::default() };
    let result = source(&fixture("listings/calls-gfx942.co"), &options);
    assert!(matches!(result, Err(Error::NoKernel(name)) if name == "nth_prime"));
}

#[test]
fn reserved_bits_are_reported_in_llvms_words() {
    let mut bytes = [0; 64];
    bytes[48] = 0x40;
    let processor = Processor::by_name("gfx1030").unwrap();
    let descriptor = Descriptor { bytes: &bytes, processor };
    let error = write_listing(&mut Vec::new(), b"k", descriptor, Setting::default()).unwrap_err();
    let expected = "kernel descriptor COMPUTE_PGM_RSRC1_GRANULATED_WAVEFRONT_SGPR_COUNT reserved \
                    bits in range (9:6) set, must be zero on gfx10+";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn damaged_objects_cause_no_panic() {
    let (mut random, mut printed) = (fastrand::Rng::with_seed(3), 0);
    let names =
        ["listings/tables.o", "listings/calls-gfx1100.co", "containers/co-v6-no-sections.hsaco"];
    for original in names.map(fixture) {
        for round in 0..600 {
            let mut bytes = original.clone();
            for _ in 0..4 {
                let at = random.usize(20..bytes.len() - 8);
                let value = [random.u8(..), 0, 0xff][random.usize(..3)];
                bytes[at..at + [1, 1, 8][random.usize(..3)]].fill(value);
            }
            let kernels = (round % 3 == 0).then_some::<&[&[u8]]>(&[b"sum_primes"]);
            let options = Options {
                kernels,
                source: round % 4 == 0,
                addresses: true,
                live: round % 5 == 0,
                graph: round % 7 == 0,
            };
            printed += usize::from(source(&bytes, &options).is_ok());
        }
    }
    assert!(printed > 600);
}
