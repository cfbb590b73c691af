//! The linker against images that `ld.lld` made, and on inputs that it must refuse.

mod compare;

use gcnkit_link::{
    Binding, BuildId, Compression, Discard, Errors, HashStyle, Input, Options, SymbolValue, link,
};
use gcnkit_object::{CodeObject, RelocationKind};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../fixtures/link/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn link_bytes(files: &[(&str, &[u8])], options: &Options) -> Result<Vec<u8>, Errors> {
    let inputs: Vec<_> = files.iter().map(|&(name, data)| Input::new(name, data)).collect();
    link(&inputs, options)?.to_vec()
}

fn link_fixtures(names: &[&str], options: &Options) -> Result<Vec<u8>, Errors> {
    let data: Vec<_> = names.iter().map(|name| fixture(name)).collect();
    link_bytes(
        &names.iter().copied().zip(data.iter().map(Vec::as_slice)).collect::<Vec<_>>(),
        options,
    )
}

fn shared() -> Options {
    Options { allow_undefined: true, binding: Binding::Dynamic, ..Options::default() }
}

#[test]
fn images_equal_those_of_lld() {
    let symbolic = Options {
        binding: Binding::Local,
        apply_dynamic_relocations: true,
        hash_style: HashStyle::Sysv,
        relro: false,
        bind_now: true,
        discard: Discard::All,
        ..shared()
    };
    let twice = Options { allow_duplicates: true, soname: Some("mixed".into()), ..shared() };
    let collected = Options { gc_sections: true, eh_frame_header: true, ..shared() };
    for (expected, inputs, options) in [
        ("kernel.co", &["kernel.o", "library.a"][..], shared()),
        ("kernel.co", &["kernel.o", "library.a"], Options::default()),
        ("kernel-gc.co", &["kernel.o", "library.a"], collected),
        ("mixed.co", &["mixed.o", "mixed.o"], twice),
        ("mixed-symbolic.co", &["mixed.o"], symbolic),
    ] {
        let image = link_fixtures(inputs, &options).unwrap();
        assert_eq!(compare::difference(&image, &fixture(expected)), None, "{expected}");
    }
    assert!(compare::difference(&fixture("kernel.co"), &fixture("kernel-gc.co")).is_some());
}

#[test]
fn an_archive_serves_references_that_follow_it() {
    let image = link_fixtures(&["library.a", "kernel.o"], &Options::default()).unwrap();
    let symbols = CodeObject::parse(&image).unwrap().symbols().unwrap();
    let defines =
        |name: &[u8]| symbols.iter().any(|symbol| symbol.name == name && symbol.section.is_some());
    assert!(defines(b"helper") && defines(b"table") && !defines(b"spare"));
}

#[test]
fn comment_sections_are_in_no_segment() {
    let image = link_fixtures(&["mixed.o"], &shared()).unwrap();
    let object = CodeObject::parse(&image).unwrap();
    let comment = object.section_by_name(".AMDGPU.comment.x").unwrap();
    assert_eq!((comment.flags.0, comment.address, comment.size), (0, 0, 16));
    let end = |segment: &gcnkit_object::elf::ProgramHeader64<_>| {
        segment.p_offset.get(object::LittleEndian) + segment.p_filesz.get(object::LittleEndian)
    };
    assert!(object.segments().iter().all(|segment| end(segment) <= comment.offset));
}

#[test]
fn symbol_errors_name_the_files() {
    let error = |inputs, options| link_fixtures(inputs, &options).unwrap_err().to_string();
    assert_eq!(
        error(&["mixed.o"], Options::default()),
        "undefined symbol: ext\n>>> referenced by mixed.o:(.text+0x4)"
    );
    assert!(error(&["kernel.o"], shared()).starts_with("undefined symbol: helper\n"));
    assert!(
        error(&["kernel.o", "kernel.o"], shared())
            .starts_with("duplicate symbol: kernel\n>>> defined in kernel.o\n")
    );
    let required = Options { required: vec!["spare".into()], ..Options::default() };
    assert!(error(&["library.a"], required).ends_with("library.a(spare.o):(.text+0x4)"));
}

#[test]
fn targets_must_agree() {
    const FLAGS: usize = 48;
    let with_flags = |flags: u32| {
        let mut object = fixture("mixed.o");
        object[FLAGS..FLAGS + 4].copy_from_slice(&flags.to_le_bytes());
        object
    };
    let options = Options { allow_duplicates: true, ..shared() };
    let pair = |a, b| link_bytes(&[("a.o", &with_flags(a)), ("b.o", &with_flags(b))], &options);
    assert_eq!(CodeObject::parse(&pair(0x53f, 0xb3f).unwrap()).unwrap().flags(), 0xb3f);
    let error = |a, b| pair(a, b).unwrap_err().to_string();
    assert_eq!(error(0x53f, 0x54c), "incompatible processor: a.o has gfx90a, but b.o has gfx942");
    assert_eq!(error(0x63f, 0x73f), "incompatible xnack: a.o has it off, but b.o has it on");
}

/// `mixed.o`, with the type and addend of the first relocation in `table` replaced.
fn with_relocation(table: &str, kind: &RelocationKind, addend: i64) -> Vec<u8> {
    let mut data = fixture("mixed.o");
    let start = CodeObject::parse(&data).unwrap().section_by_name(table).unwrap().offset as usize;
    data[start + 8..start + 12].copy_from_slice(&kind.number.to_le_bytes());
    data[start + 16..start + 24].copy_from_slice(&addend.to_le_bytes());
    data
}

#[test]
fn values_that_do_not_fit_are_errors() {
    let options =
        Options { definitions: vec![("ext".into(), SymbolValue::Number(1 << 32))], ..shared() };
    for (table, kind, addend) in [
        (".rela.text", RelocationKind::ABS32, 0),
        (".rela.text", RelocationKind::GOTPCREL, 1 << 31),
        (".rela.data.rel.ro.x", RelocationKind::REL32, 1 << 32),
        (".rela.data.rel.ro.x", RelocationKind::REL16, 1 << 18),
    ] {
        let error = link_bytes(&[("a.o", &with_relocation(table, kind, addend))], &options)
            .unwrap_err()
            .to_string();
        assert!(error.contains(kind.name) && error.contains("doesn't fit"), "{error}");
    }
}

#[test]
fn halves_of_absolute_values_are_stored() {
    let options = Options {
        definitions: vec![("ext".into(), SymbolValue::Number(0x7_0000_0009))],
        ..shared()
    };
    for (kind, expected) in [(RelocationKind::ABS32_LO, 10u32), (RelocationKind::ABS32_HI, 7)] {
        let image =
            link_bytes(&[("a.o", &with_relocation(".rela.text", kind, 1))], &options).unwrap();
        let object = CodeObject::parse(&image).unwrap();
        let text = object.section_data(&object.section_by_name(".text").unwrap()).unwrap();
        assert_eq!(text[4..8], expected.to_le_bytes());
    }
}

#[test]
fn the_loader_writes_to_code_only_if_allowed() {
    let object = with_relocation(".rela.text", RelocationKind::ABS32_LO, 0);
    assert!(
        link_bytes(&[("a.o", &object)], &shared()).unwrap_err().to_string().contains("read-only")
    );
    let image =
        link_bytes(&[("a.o", &object)], &Options { allow_text_relocations: true, ..shared() })
            .unwrap();
    let image = CodeObject::parse(&image).unwrap();
    let mut relocations = image.relocations(&image.section_by_name(".rela.dyn").unwrap()).unwrap();
    assert!(relocations.any(|relocation| relocation.kind() == Some(RelocationKind::ABS32_LO)));
}

#[test]
fn the_build_id_follows_the_contents() {
    let id = |options| {
        let image = link_fixtures(
            &["kernel.o", "library.a"],
            &Options { build_id: Some(BuildId::Digest(20)), ..options },
        )
        .unwrap();
        CodeObject::parse(&image)
            .unwrap()
            .notes()
            .unwrap()
            .iter()
            .find(|note| note.name == b"GNU")
            .unwrap()
            .data
            .to_vec()
    };
    assert_eq!(id(shared()), id(shared()));
    assert_ne!(id(shared()), id(Options { merge: false, ..shared() }));
}

#[test]
fn compressed_debug_sections_hold_the_same() {
    let info = |compress_debug| {
        let image =
            link_fixtures(&["../symbolize/sections.o"], &Options { compress_debug, ..shared() })
                .unwrap();
        let object = CodeObject::parse(&image).unwrap();
        let section = object.section_by_name(".debug_info").unwrap();
        (section.size, object.uncompressed_data(&section).unwrap().into_owned())
    };
    let plain = info(None);
    for compressed in [Compression::Zlib, Compression::Zstd].map(Some).map(info) {
        assert!(compressed.0 < plain.0 && compressed.1 == plain.1);
    }
}

#[test]
fn mutated_inputs_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    let originals = ["kernel.o", "library.a", "mixed.o", "mixed.co"].map(fixture);
    for round in 0..10_000 {
        let mut files = originals.clone();
        let victim = &mut files[round % 4];
        for _ in 0..random.usize(1..5) {
            let (at, byte) = (random.usize(..victim.len()), random.u8(..));
            victim[at] = [0, 1, 0xff, byte, byte & 31][random.usize(..5)];
        }
        let options = Options { gc_sections: random.bool(), eh_frame_header: true, ..shared() };
        let inputs = files.each_ref().map(|data| Input::new("input", data));
        // A mutated size may ask for gigabytes of zeros, so the room for output is limited.
        let _ =
            link(&inputs, &options).and_then(|linked| linked.write_to(&mut &mut [0; 1 << 14][..]));
    }
}
