//! The demangler against LLVM's spelling, its limits, and malformed names.

use gcnkit_demangle::{Demangler, MAX_DEPTH, demangle};

fn samples() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../../../fixtures/demangle/names.tsv")
        .lines()
        .map(|line| line.split_once('\t').unwrap())
}

#[test]
fn spells_names_as_llvm_does() {
    let mut demangler = Demangler::new();
    let wrong: Vec<_> = samples()
        .map(|(mangled, expected)| {
            (mangled, expected, demangler.demangle(mangled).map(str::to_owned))
        })
        .filter(|(_, expected, actual)| actual.as_deref() != Some(expected))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Valid names that LLVM 22 leaves mangled.
#[test]
fn reads_names_that_llvm_gives_up_on() {
    assert_eq!(demangle("_ZZ1fvEN1A1gIiEEvT_"), "void f()::A::g<int>(int)");
    assert_eq!(demangle("_Z1fILDs65EEvv"), "void f<(char16_t)65>()");
}

#[test]
fn template_name_drops_arguments_and_signature() {
    let mut demangler = Demangler::new();
    for (mangled, expected) in [
        ("_ZN1AIiE1BIcE1fIlEEvT_", "A::B::f"),
        ("_Z1fIiEPFivEv.kd", "f"),
        ("_ZNK1AIiEltIcEEbT_", "A::operator<"),
        ("_ZN1AIiED1Ev", "A::~A"),
        ("_ZN12_GLOBAL__N_11fIJiiEEEvDpT_", "(anonymous namespace)::f"),
        ("_ZZ1fIiEvT_ENKUlvE_clEv", "f::'lambda'()::operator()"),
        ("_ZTV1AIiE", "vtable for A"),
    ] {
        assert_eq!(demangler.template_name(mangled), Some(expected));
    }
    assert_eq!(demangler.template_name("scale"), None);
}

#[test]
fn other_names_are_left_alone() {
    for name in
        ["", "main", "i", "_Z", "_Z9f", "_Z1fS_", "_Z1fT_", "_Z1fvi", "_Z1é", "_ZN1AcvT_IT_EEv"]
    {
        assert_eq!(demangle(name), name);
    }
}

#[test]
fn deep_names_are_refused_only_past_the_limit() {
    let mut demangler = Demangler::new();
    for (open, middle, close) in
        [("P", "i", ""), ("1AI", "i", "E"), ("PF", "v", "vE"), ("1AIXng", "Li1E", "EE")]
    {
        let name =
            |depth: usize| format!("_Z1f{}{middle}{}", open.repeat(depth), close.repeat(depth));
        if !open.contains('X') {
            assert!(demangler.demangle(&name(MAX_DEPTH as usize / 4)).is_some(), "{open}");
        }
        assert_eq!(demangler.demangle(&name(100_000)), None);
    }
    for open in ["Z", "N1ACI1", "1fIL_Z", "1fITp", "1fIJ", "Th0_", "NUl"] {
        assert_eq!(demangler.demangle(&format!("_Z{}", open.repeat(100_000))), None);
    }
}

#[test]
fn exponential_names_are_refused() {
    let doublings =
        |count| ('0'..='9').chain('A'..='Z').take(count).map(|id| format!("S_IS{id}_S{id}_E"));
    let name = |count| format!("_Z1f1AIiE{}", doublings(count).collect::<String>());
    assert!(Demangler::new().demangle(&name(12)).is_some_and(|text| text.len() > 50_000));
    assert_eq!(Demangler::new().demangle(&name(36)), None);
}

#[test]
fn mutated_names_never_panic_or_disturb_the_next() {
    let names: Vec<_> = samples().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut demangler = Demangler::new();
    for _ in 0..200_000 {
        let (original, expected) = names[random.usize(..names.len())];
        let mut name = original.to_owned();
        for _ in 0..random.usize(1..4) {
            let donor = names[random.usize(..names.len())].0;
            let (from, at) = (random.usize(..donor.len()), random.usize(..=name.len()));
            let graft = &donor[from..donor.len().min(from + random.usize(..8))];
            name.replace_range(at..name.len().min(at + random.usize(..3)), graft);
        }
        demangler.demangle(&name);
        demangler.template_name(&name);
        assert_eq!(demangler.demangle(original), Some(expected), "after {name}");
    }
}
