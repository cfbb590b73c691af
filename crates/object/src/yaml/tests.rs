//! Expected text and bytes are those of LLVM 22's `llvm-readelf --notes` and `llvm-mc`.

use super::*;

const KERNEL: &str = "amdhsa.version: [1, 0]
amdhsa.kernels:
  - {.name: k, .symbol: k.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
     .sgpr_count: 4, .vgpr_count: 2, .max_flat_workgroup_size: 256,
     .args: [{.offset: 0, .size: 8, .value_kind: global_buffer}]}";

fn assembled(text: &str) -> Vec<u8> {
    encode(&parse(text).unwrap())
}

fn printed(msgpack: &[u8]) -> Result<String, DecodeError> {
    let mut text = Vec::new();
    print(&mut text, msgpack)?;
    let text = String::from_utf8(text).unwrap();
    Ok(text["---\n".len()..text.len() - "...\n".len()].to_owned())
}

#[test]
fn strings_are_tagged_and_quoted_as_in_llvm() {
    #[rustfmt::skip]
    let cases = [
        ("", "!str ''"), ("a b", "a b"), ("a ", "'a '"), ("null", "'null'"), ("yes", "yes"),
        ("true", "!str 'true'"), ("08", "!str '08'"), ("0b1", "!str 0b1"), ("0o8", "0o8"),
        (".inf", "'.inf'"), ("inf", "!str inf"), ("0x1p3", "!str 0x1p3"), ("1e", "1e"),
        (".5", "!str '.5'"), (".e5", ".e5"), ("-a", "'-a'"), ("a,b", "a,b"), ("a/b", "'a/b'"),
        ("it's", "'it''s'"), ("a\nb", r#""a\nb""#), ("é\u{200b}\x01", r#""é\u200B\x01""#),
    ];
    for (text, expected) in cases {
        let document = Value::Array(vec![text.into()]);
        let yaml = printed(&encode(&document)).unwrap();
        assert_eq!(yaml, format!("- {expected}\n"));
        assert_eq!(parse(&yaml).unwrap(), document);
    }
}

#[test]
fn scalars_are_encoded_as_in_llvm() {
    let cases: [(&str, &[u8]); 10] = [
        ("'12'", &[12]),
        ("010", &[8]),
        ("-200", &[0xd1, 0xff, 0x38]),
        ("+1", &[0xca, 0x3f, 0x80, 0, 0]),
        ("0.0", &[0xcb, 0, 0, 0, 0, 0, 0, 0, 0]),
        ("!str 12", b"\xa212"),
        ("!nil x", &[0xc0]),
        ("No", b"\xa2No"),
        ("~", b"\xa1~"),
        ("", &[0x90]),
    ];
    for (text, expected) in cases {
        assert_eq!(assembled(&format!("a: {text}"))[3..], *expected, "{text}");
    }
}

#[test]
fn nested_collections_are_laid_out_as_in_llvm() {
    let yaml = printed(&assembled("exactly16chars__: 1.5\na: [[[1, 2], [3]], {y: {}, x: []}]"));
    let expected = "a:\n  - - - 1\n      - 2\n    - - 3\n  - x:               []\n    \
                    y:               {}\nexactly16chars__: 1.500000e+00\n";
    assert_eq!(yaml.unwrap(), expected);
}

#[test]
fn unsorted_keys_are_sorted_and_repeated_keys_refused() {
    let expected = "'-1':              3\n5:               2\na:               1\n";
    assert_eq!(printed(b"\x83\xa1a\x01\x05\x02\xff\x03").unwrap(), expected);
    assert_eq!(printed(b"\x82\xa1a\x01\xa1a\x02"), Err(DecodeError::BadKey));
    assert_eq!(printed(b"\x05"), Err(DecodeError::NotACollection));
    assert_eq!(printed(&[0x91; 1000]), Err(DecodeError::TooDeep));
}

#[test]
fn loose_layouts_that_llvm_takes_are_read() {
    let clean = assembled("a: [1, 2]");
    for text in ["a:\n\t- 1\n\t- 2", "---\r\na: [1, 2]\r\n...\r\n", "a: [\n1,\n2\n]", "a:\t[1,\t2]"]
    {
        assert_eq!(assembled(text), clean, "{text:?}");
    }
}

#[test]
fn parse_errors_give_their_line() {
    for (text, line) in [("a: 1\nb: 2\na: 3", 3), ("a: &x 1\nb: *x", 2), ("a: 1\nb: !int x", 2)] {
        assert_eq!(parse(text).unwrap_err().line, line, "{text}");
    }
    assert!(parse(&"[".repeat(10_000)).is_err());
}

#[test]
fn schema_errors_give_their_path() {
    assert_eq!(verify(&assembled(KERNEL)), Ok(()));
    let error = |from, to| verify(&assembled(&KERNEL.replace(from, to))).unwrap_err().to_string();
    assert_eq!(
        error(".size: 8", ".size: x"),
        "amdhsa.kernels[0].args[0].size: expected an integer"
    );
    assert_eq!(error(".symbol", ".other"), "amdhsa.kernels[0]: the key .symbol is missing");
    assert!(is_hsa(&assembled(KERNEL)) && !is_hsa(&assembled("amdpal.version: [2, 6]")));
}

#[test]
fn mutated_documents_never_panic() {
    let (mut random, note) = (fastrand::Rng::with_seed(1), assembled(KERNEL));
    let mut printable = 0;
    for _ in 0..3000 {
        let (mut bytes, mut text) = (note.clone(), KERNEL.as_bytes().to_vec());
        bytes[random.usize(..note.len())] = random.u8(..);
        text[random.usize(..KERNEL.len())] = random.u8(..128);
        printable += usize::from(printed(&bytes).is_ok());
        let _ = (verify(&bytes), is_hsa(&bytes), parse(str::from_utf8(&text).unwrap()));
    }
    assert!((1..3000).contains(&printable));
}
