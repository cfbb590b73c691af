//! Known statements, and properties of everything near them.

use fastrand::Rng;
use gcnkit_isa::{Instruction, Isa};

/// A line of the fixture: what LLVM printed and encoded, unless it refused the statement.
struct Sample {
    isa: Isa,
    statement: &'static str,
    expected: Option<(&'static str, Vec<u8>)>,
}

fn samples() -> Vec<Sample> {
    let sample = |line: &'static str| {
        let cells: Vec<&str> = line.split(" ; ").collect();
        let dword = |text| u32::from_str_radix(text, 16).unwrap().to_le_bytes();
        let bytes = cells.get(3).map(|dwords| dwords.split(' ').flat_map(dword).collect());
        let expected = bytes.map(|bytes| (cells[2], bytes));
        Sample { isa: Isa::new(cells[0]).unwrap(), statement: cells[1], expected }
    };
    let lines = include_str!("../../../fixtures/isa/statements.txt").lines();
    lines.filter(|line| !line.starts_with('#')).map(sample).collect()
}

/// Every processor in every mode.
fn instruction_sets() -> Vec<Isa> {
    let modes =
        |isa: Isa| [32, 64].map(|n| [false, true].map(|on| isa.with_wave_size(n).with_true16(on)));
    Isa::processors().flat_map(|name| modes(Isa::new(name).unwrap())).flatten().collect()
}

/// Words with few bits set, and known words with a few bits flipped.
fn decoded_words(count: usize) -> impl Iterator<Item = Instruction> {
    let (sets, mut rng) = (instruction_sets(), Rng::with_seed(4));
    let known: Vec<Vec<u8>> = samples().into_iter().filter_map(|s| Some(s.expected?.1)).collect();
    (0..count).filter_map(move |_| {
        let mut word = known[rng.usize(..known.len())].clone();
        word.resize(20, 0);
        if rng.bool() {
            word.fill_with(|| rng.u8(..) & rng.u8(..) & rng.u8(..));
            (word[2], word[3]) = (rng.u8(..), rng.u8(..));
        }
        for _ in 0..rng.usize(..5) {
            word[rng.usize(..12)] ^= 1 << rng.u8(..8);
        }
        let length = if rng.u8(..8) == 0 { rng.usize(..20) } else { 20 };
        sets[rng.usize(..sets.len())].decode(&word[..length])
    })
}

#[test]
fn statements_assemble_and_decode_as_in_llvm() {
    for Sample { isa, statement, expected } in samples() {
        let assembled = isa.assemble(statement).ok();
        let found = assembled.map(|found| (found.to_string(), found.bytes().to_vec()));
        assert_eq!(
            found,
            expected.clone().map(|(text, bytes)| (text.into(), bytes)),
            "{statement}"
        );
        if let Some((text, bytes)) = expected {
            assert_eq!(isa.decode(&bytes).unwrap().to_string(), text);
            let cut = isa.decode(&bytes[..bytes.len() - 1]);
            assert!(cut.is_none_or(|prefix| prefix.size() == 8), "{statement} is cut short");
        }
    }
}

/// A word may have ignored bits or break a rule of the assembler, but what the assembler makes of
/// its text is the same instruction, and from there on nothing changes.
#[test]
fn decode_print_parse_encode_is_the_identity() {
    let (mut assembled, mut exact) = (0, 0);
    for decoded in decoded_words(300_000) {
        let (isa, text) = (decoded.isa(), decoded.to_string());
        let Ok(parsed) = isa.assemble(&text) else {
            assert!(!decoded.round_trips());
            continue;
        };
        let again = isa.decode(parsed.bytes()).unwrap_or_else(|| panic!("{isa:?} {decoded:?}"));
        // An operand may need a longer encoding, a literal may be cut to its type, and the sources
        // of a compressed export come in pairs.
        if decoded.size() == parsed.size()
            && decoded.literal_offset().is_none()
            && !text.contains("compr")
        {
            let plain = |text: &str| text.replace("  ", " ").replace(".l", "");
            assert_eq!(plain(&again.to_string()), plain(&text), "{} {decoded:?}", isa.processor());
        }
        assert!(again.round_trips(), "{} {again:?}", isa.processor());
        assert_eq!(decoded.round_trips(), parsed.bytes() == decoded.bytes());
        assembled += 1;
        exact += usize::from(decoded.round_trips());
    }
    assert!(assembled > 100_000 && exact > 75_000, "{assembled} assembled, {exact} exactly");
}

#[test]
fn any_decoded_word_can_be_inspected() {
    for decoded in decoded_words(100_000) {
        let registers = decoded.operands().chain(decoded.implicit_operands()).count();
        assert!(registers <= 20 && decoded.modifiers().count() <= 20, "{decoded:?}");
        assert!(decoded.counters().count() <= 2 && decoded.waits().count() <= 3, "{decoded:?}");
        assert_eq!(decoded.canonical().mnemonic(), decoded.mnemonic());
    }
}

#[test]
fn mutated_statements_are_assembled_or_refused_in_place() {
    const PIECES: [&str; 16] = [
        "[",
        "]",
        "(",
        ")",
        ":",
        "-",
        "|",
        ",",
        ".",
        "99999999999999999999",
        "65535",
        "0x",
        "1e999",
        "v[0:65535]",
        "\u{e9}",
        "\0",
    ];
    let (samples, mut rng, mut refused) = (samples(), Rng::with_seed(5), 0);
    for _ in 0..20_000 {
        let Sample { isa, statement, .. } = &samples[rng.usize(..samples.len())];
        let donor = samples[rng.usize(..samples.len())].statement;
        let start = rng.usize(statement.find(' ').unwrap_or(0)..=statement.len());
        let end = rng.usize(start..=statement.len().min(start + 4));
        let piece =
            if rng.bool() { PIECES[rng.usize(..16)] } else { &donor[rng.usize(..donor.len())..] };
        let text = format!("{}{piece}{}", &statement[..start], &statement[end..]);
        match isa.assemble(&text) {
            Ok(instruction) => assert!(isa.decode(instruction.bytes()).is_some(), "{text}"),
            Err(error) => {
                assert!(
                    error.column <= text.len() && !error.message.is_empty(),
                    "{text}: {error:?}"
                );
                refused += 1;
            }
        }
    }
    assert!((10_000..20_000).contains(&refused));
}
