//! CodeView and SPIR-V: right answers from whole files, and no panic on damaged ones.

use std::collections::BTreeSet;

use gcnkit_symbolize::{CoffObject, Frame, Pdb, PdbReference, Symbolizer};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The frames at `value`, as `square nest.h:2 < norm nest.cl:8`.
fn chain(symbolizer: &Symbolizer<'_>, value: u64) -> String {
    let describe = |Frame { function, location, .. }: Frame<'_>| {
        let name = function.and_then(|function| function.name).unwrap_or_default();
        let path = location.file.map_or(&[][..], |file| &file.path);
        let file = path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap();
        format!("{} {}:{}", name.escape_ascii(), file.escape_ascii(), location.line)
    };
    symbolizer.frames(symbolizer.code_address(value)).map(describe).collect::<Vec<_>>().join(" < ")
}

#[test]
fn an_object_answers_as_its_pdb_does() {
    let (object, pdb) = (fixture("codeview/shapes.obj"), fixture("codeview/shapes.pdb"));
    let (object, pdb) = (CoffObject::parse(&object).unwrap(), Pdb::parse(&pdb).unwrap());
    let (object, linked) = (Symbolizer::of_coff(&object), Symbolizer::of_pdb(&pdb, 0).unwrap());
    assert_eq!(
        chain(&object, 0xc0),
        "note shapes.cpp:6 < geo::total shapes.cpp:17 < start shapes.cpp:27"
    );
    (0..0x101)
        .for_each(|offset| assert_eq!(chain(&object, offset), chain(&linked, 0x1000 + offset)));
    assert_eq!([object.take_errors(), linked.take_errors()], [[], []]);
}

#[test]
fn a_pe_file_names_its_pdb() {
    let reference = PdbReference::of(&fixture("codeview/shapes.dll")).unwrap().unwrap();
    assert_eq!((reference.file_name(), reference.image_base), ("shapes.pdb", 0x1_8000_0000));
    assert_eq!(Pdb::parse(&fixture("codeview/shapes.pdb")).unwrap().id(), Ok(reference.id));
    assert_ne!(Pdb::parse(&fixture("containers/win-pdb.pdb")).unwrap().id(), Ok(reference.id));
    assert_eq!(PdbReference::of(&fixture("containers/mingw-dwarf.dll")), Ok(None));
}

#[test]
fn every_form_of_spirv_gives_the_locations_of_its_bitcode() {
    let expected = String::from_utf8(fixture("spirv/nest.txt")).unwrap();
    for form in ["opencl", "legacy", "100", "200"] {
        let module = fixture(&format!("spirv/nest-{form}.spv"));
        let symbolizer = Symbolizer::of_spirv(&module);
        // A function's first word answers with its declaration, which is no instruction's place.
        let is_start =
            |word| symbolizer.symbols().iter().any(|symbol| symbol.address.value == word);
        let has_line = |word| {
            symbolizer
                .line(symbolizer.code_address(word))
                .is_some_and(|line| line.location.line > 0)
        };
        let words = (0..module.len() as u64 / 4).filter(|&word| has_line(word) && !is_start(word));
        let chains: BTreeSet<_> = words.map(|word| chain(&symbolizer, word)).collect();
        assert_eq!(Vec::from_iter(chains), Vec::from_iter(expected.lines()), "{form}");
    }
}

/// Returns how many faults the lookups found.
fn ask_everything(symbolizer: &Symbolizer<'_>, first: u64, count: u64) -> usize {
    for value in (first..first + count).step_by(7) {
        let address = symbolizer.code_address(value);
        assert!(symbolizer.frames(address).count() > 0);
        _ = (symbolizer.nearest_line(address), symbolizer.symbol(address));
    }
    symbolizer.procedures_called(b"start");
    symbolizer.take_errors().len()
}

#[test]
fn mutated_files_give_answers_or_errors() {
    type Read = fn(&[u8]) -> Option<usize>;
    let read: [(&str, Read); 5] = [
        ("codeview/shapes.pdb", |bytes| {
            let pdb = Pdb::parse(bytes).ok()?;
            _ = (pdb.id(), pdb.has_variables());
            Some(ask_everything(&Symbolizer::of_pdb(&pdb, u64::MAX - 0xfff).ok()?, 0, 300))
        }),
        ("codeview/shapes.obj", |bytes| {
            let object = CoffObject::parse(bytes)?;
            _ = (object.has_codeview(), object.has_variables());
            Some(ask_everything(&Symbolizer::of_coff(&object), 0, 300))
        }),
        ("codeview/shapes.dll", |bytes| PdbReference::of(bytes).ok().map(|_| 0)),
        ("spirv/nest-opencl.spv", |bytes| {
            Some(ask_everything(&Symbolizer::of_spirv(bytes), 0, 2000))
        }),
        ("spirv/nest-200.spv", |bytes| Some(ask_everything(&Symbolizer::of_spirv(bytes), 0, 2000))),
    ];
    let mut random = fastrand::Rng::with_seed(8);
    for (name, read) in read {
        let original = fixture(name);
        // Most of a PDB is padding.
        let used: Vec<_> =
            (0..original.len() - 4).filter(|&at| !matches!(original[at], 0 | 0xff)).collect();
        let mut faulty = 0;
        for _ in 0..1500 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..5) {
                let at = used[random.usize(..used.len())];
                bytes[at..at + random.usize(1..=4)]
                    .fill([0, 0xff, 0x7f, random.u8(..)][random.usize(..4)]);
            }
            if read(&bytes) != Some(0) {
                faulty += 1;
            }
        }
        assert!((10..1490).contains(&faulty), "{name}: {faulty} faulty");
    }
}
