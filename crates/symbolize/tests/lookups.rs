//! Lookups against `llvm-symbolizer`'s answers and the fixtures' source.

use gcnkit_debuginfo::Sections;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_object::CodeObject;
use gcnkit_symbolize::Symbolizer;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../fixtures/symbolize/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn with_symbolizer(bytes: &[u8], check: impl FnOnce(&Symbolizer<'_>)) {
    let Ok(object) = CodeObject::parse(bytes) else { return };
    let sections = Sections::new(&object);
    let dwarf = Dwarf::new(&sections);
    check(&Symbolizer::new(object, &dwarf));
}

fn text(bytes: Option<&[u8]>) -> String {
    String::from_utf8_lossy(bytes.unwrap_or(b"??")).into_owned()
}

fn describe(symbolizer: &Symbolizer<'_>, value: u64) -> String {
    let frames = symbolizer.frames(symbolizer.code_address(value)).map(|frame| {
        let name =
            text(frame.function.and_then(|function| function.linkage_name.or(function.name)));
        let file = text(frame.location.file.map(|file| &file.path[..]));
        format!("{name} at {file}:{}:{}\n", frame.location.line, frame.location.column)
    });
    format!("{value:#x}: {}\n", frames.collect::<Vec<_>>().join(" (inlined by) "))
}

#[test]
fn frames_equal_those_of_llvm() {
    let mut actual = String::new();
    with_symbolizer(&fixture("frames.co"), |symbolizer| {
        actual.extend((0x18e0..=0x1fb8).step_by(16).map(|value| describe(symbolizer, value)));
    });
    assert_eq!(actual, text(Some(&fixture("frames.txt"))));
}

#[test]
fn a_line_holds_until_its_end() {
    let mut runs = Vec::new();
    with_symbolizer(&fixture("frames.co"), |symbolizer| {
        let run = |value| {
            symbolizer
                .line(symbolizer.code_address(value))
                .map(|line| (line.location.line, line.end))
        };
        runs.extend([0x18fc, 0x1900, 0x1940, 0x1960].map(run));
        let nearest = symbolizer.nearest_line(symbolizer.code_address(0x1960)).unwrap();
        assert_eq!((nearest.location.line, nearest.is_approximate), (34, true));
    });
    assert_eq!(runs, [None, Some((32, 0x1944)), Some((32, 0x1944)), Some((0, 0x196c))]);
}

/// Every function of this object starts at 0, which makes LLVM mix them up.
#[test]
fn sections_of_an_object_are_told_apart() {
    let mut found = Vec::new();
    with_symbolizer(&fixture("sections.o"), |symbolizer| {
        for name in ["descend", "inner", "frames"] {
            let address = symbolizer.symbols_named(name.as_bytes()).next().unwrap().address;
            let frame = symbolizer.frames(address).last().unwrap();
            assert_eq!(symbolizer.symbol(address.plus(4)).unwrap().name, name.as_bytes());
            found.push((text(frame.function.unwrap().name), frame.location.line));
        }
    });
    assert_eq!(found, [("descend".into(), 32), ("inner".into(), 40), ("frames".into(), 74)]);
}

#[test]
fn variables_have_names_sizes_and_lines() {
    let mut found = Vec::new();
    with_symbolizer(&fixture("frames.co"), |symbolizer| {
        let weights = symbolizer.symbol(symbolizer.data_address(0x844)).unwrap();
        found.push((
            text(Some(weights.name)),
            weights.size,
            symbolizer.declaration(weights.address).unwrap().line,
        ));
        let locals = symbolizer.locals(symbolizer.code_address(0x1f20));
        found.extend(
            locals
                .iter()
                .map(|local| (text(local.name), local.size.unwrap(), local.declaration.line)),
        );
    });
    assert_eq!(found, [("weights".into(), 16, 20), ("value".into(), 4, 22)]);
}

#[test]
fn mutated_objects_give_errors_and_never_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let originals = ["frames.co", "sections.o"].map(fixture);
    let mut errors = 0;
    for round in 0..4000 {
        let mut bytes = originals[round % 2].clone();
        for _ in 0..random.usize(1..20) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..) >> random.u8(..8);
        }
        with_symbolizer(&bytes, |symbolizer| {
            for symbol in symbolizer.symbols() {
                let address = symbol.address.plus(random.u64(..64));
                symbolizer.frames(address).count();
                symbolizer.nearest_line(address);
                symbolizer.locals(address);
                symbolizer.declaration(symbol.address);
            }
            errors += symbolizer.take_errors().len();
        });
    }
    assert!(errors > 0);
}

const _: () = {
    const fn is_sync<T: Sync>() {}
    is_sync::<Symbolizer<'_>>();
};
