//! Arguments as they are spelt, and inputs that have been damaged.

use gcnkit_launch::{Argument, Contents, Executable, Launch, Sizes};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("../../fixtures/run/{name}")).unwrap()
}

fn mutated(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..6) {
        // Headers, metadata and relocations come first.
        let at = random.usize(..bytes.len()) >> random.u32(..7);
        bytes[at] = [0, 0xff, random.u8(..), random.u8(b' '..b'z')][random.usize(..4)];
    }
    bytes
}

#[test]
fn numbers_have_their_bits_or_are_refused() {
    let rows = [
        ("i8:-128", Some(0x80)),
        ("i8:128", None),
        ("i8:0xFF", Some(0xff)),
        ("u8:256", None),
        ("I16:+7", Some(7)),
        ("u32:-0", Some(0)),
        ("i32:1.5", None),
        ("u64:18446744073709551615", Some(u64::MAX)),
        ("i64:-9223372036854775808", Some(1 << 63)),
        ("i24:1", None),
        ("f16:1", Some(0x3c00)),
        ("f16:65520", None),
        ("bf16:-2", Some(0xc000)),
        ("f32:0.1", Some(0x3dcc_cccd)),
        ("f32:-inf", Some(0xff80_0000)),
        ("f64:1e309", None),
        ("f64:", None),
    ];
    for (text, expected) in rows {
        let bits = text.parse().ok().map(|argument| match argument {
            Argument::Number(number) => number.bits & u64::MAX >> (64 - 8 * number.size),
            other => panic!("{other:?}"),
        });
        assert_eq!(bits, expected, "{text}");
    }
}

#[test]
fn an_output_has_a_size_or_a_shape() {
    for (size, expected) in [
        ("0", 0),
        ("0x40", 64),
        ("4K", 4096),
        ("1MiB", 1 << 20),
        ("3x5xf64", 120),
        ("0xf32", 0xf32),
    ] {
        let Ok(Argument::Buffer(buffer)) = format!("out:{size}:a:b").parse() else {
            panic!("{size}")
        };
        assert!(
            matches!(buffer.contents, Contents::Zeros(array) if array.size() == expected),
            "{size}"
        );
        assert_eq!(buffer.output, Some("a:b".into()));
    }
    for text in [
        "out:4",
        "out:-4:a",
        "out:4:",
        "out:3xf8:a",
        "out:4294967296x4294967296xu8:a",
        "inout:a",
        "bytes:1",
        "struct:struct:null",
    ] {
        assert!(text.parse::<Argument>().is_err(), "{text}");
    }
}

#[test]
fn damaged_inputs_are_refused_or_run() {
    let (mut random, mut launches) = (fastrand::Rng::with_seed(1), 0);
    let array = tempfile::Builder::new().suffix(".npy").tempfile().unwrap();
    let options = gcnkit_sim::Options { instruction_limit: 2000, profile: true, threads: None };
    let originals = [fixture("kernels-gfx942.co"), fixture("kernels-gfx90a.o")];
    let buffer: Argument = format!("in:{}", array.path().display()).parse().unwrap();
    for round in 0..600 {
        let floats = fixture("floats.npy");
        std::fs::write(&array, if round % 3 == 0 { mutated(&floats, &mut random) } else { floats })
            .unwrap();
        let _ = String::from_utf8_lossy(&mutated(
            b"struct:i8:-3,out:2x8xf32:a,same:1+4K,f16:1e3",
            &mut random,
        ))
        .parse::<Argument>();
        let Ok(code) = Executable::new(mutated(&originals[round % 2], &mut random).into()) else {
            continue;
        };
        let arguments = ["i32:1".parse().unwrap(), buffer.clone()];
        let Ok(launch) = Launch::new(&code, "linked", &Sizes::new([1; 3], [2, 1, 1]), &arguments)
        else {
            continue;
        };
        launches += 1;
        let _ = ["kernels.c:71", "fetch", "linked+8"].map(|place| launch.breakpoint(place));
        let Ok(outcome) = launch.run(&options) else { continue };
        launch.profile(&outcome.profile).unwrap();
        if let Some(stop) = outcome.stop {
            assert!(
                launch
                    .core(&stop)
                    .unwrap()
                    .crash()
                    .unwrap()
                    .report(&Default::default())
                    .has_fault()
            );
        }
    }
    assert!(launches > 100, "{launches}");
}
