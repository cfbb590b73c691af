use super::*;

fn kernel(name: &str, vgprs: u32, vgpr_spills: u32, hash: &str) -> KernelInfo {
    KernelInfo {
        target: "gfx90a".into(),
        name: name.into(),
        demangled: gcnkit_demangle::demangle(name).into(),
        vgprs: Some(vgprs),
        vgpr_spills: Some(vgpr_spills),
        code_hash: Some(hash.into()),
        ..KernelInfo::default()
    }
}

fn pairs(diff: &Diff) -> Vec<(&str, &str)> {
    diff.changed
        .iter()
        .map(|change| (change.old.demangled.as_str(), change.new.demangled.as_str()))
        .collect()
}

fn failed(diff: &Diff, gate: &str) -> Vec<(&'static str, usize)> {
    diff.failures(&[gate.parse().unwrap()])
        .iter()
        .map(|failure| (failure.gate, failure.kernels))
        .collect()
}

#[test]
fn the_worst_regression_comes_first() {
    let old = vec![
        kernel("better", 90, 0, "1"),
        kernel("fatter", 10, 0, "2"),
        kernel("spills", 10, 0, "3"),
    ];
    let new = vec![
        kernel("better", 10, 0, "4"),
        kernel("fatter", 99, 0, "5"),
        kernel("spills", 10, 1, "6"),
    ];
    let diff = Diff::new(old, new);
    assert_eq!(pairs(&diff), [("spills", "spills"), ("fatter", "fatter"), ("better", "better")]);
    assert_eq!(failed(&diff, "spills"), [("vgpr_spills", 1)]);
    assert_eq!(failed(&diff, "VGPRs"), [("vgprs", 1)]);
    assert_eq!(failed(&diff, "code-size"), []);
}

#[test]
fn a_renamed_kernel_is_known_by_its_code() {
    let diff = Diff::new(
        vec![kernel("before", 8, 4, "1")],
        vec![kernel("fresh", 8, 0, "2"), kernel("after", 8, 4, "1")],
    );
    assert_eq!(pairs(&diff), [("before", "after")]);
    assert_eq!((failed(&diff, "spills"), failed(&diff, "added")), (vec![], vec![("added", 1)]));
}

#[test]
fn instances_of_a_template_pair_with_the_most_alike() {
    let old = vec![kernel("_Z1kIfEvv", 8, 0, "1"), kernel("_Z1kIdEvv", 16, 9, "2")];
    let new = vec![kernel("_Z1kIdLi4EEvv", 17, 9, "3"), kernel("_Z1kIfLi4EEvv", 9, 0, "4")];
    let diff = Diff::new(old, new);
    let expected =
        [("void k<double>()", "void k<double, 4>()"), ("void k<float>()", "void k<float, 4>()")];
    assert_eq!(pairs(&diff), expected);
    assert_eq!(failed(&diff, "spills"), []);
}

#[test]
fn copies_of_one_name_do_not_cross() {
    let (small, large) = (kernel("k", 8, 0, "1"), kernel("k", 200, 7, "2"));
    let diff = Diff::new(vec![small.clone(), large.clone()], vec![large, small]);
    assert_eq!((diff.unchanged, diff.changed.len()), (2, 0));
}

#[test]
fn a_new_kernel_that_spills_fails_the_gate() {
    let diff = Diff::new(vec![], vec![kernel("k", 256, 3, "1")]);
    assert_eq!(
        (failed(&diff, "spills"), failed(&diff, "vgprs")),
        (vec![("vgpr_spills", 1)], vec![])
    );
}

#[test]
fn other_targets_never_pair() {
    let other = KernelInfo { target: "gfx942".into(), ..kernel("k", 8, 0, "1") };
    let diff = Diff::new(vec![kernel("k", 8, 0, "1")], vec![other]);
    assert_eq!((diff.added.len(), diff.removed.len()), (1, 1));
}
