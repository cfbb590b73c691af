//! The string table, in which a name that ends another is stored only once.

/// Returns the table and the offset of each of `names` in it.
pub(super) fn build(names: &[&[u8]]) -> (Vec<u8>, Vec<u32>) {
    // Read backwards, a name starts those that it ends, so in falling order it follows one of them.
    let mut order: Vec<(Vec<u8>, usize)> =
        names.iter().map(|name| name.iter().rev().copied().collect()).zip(0..).collect();
    order.sort_unstable_by(|left, right| right.0.cmp(&left.0));
    let (mut table, mut offsets) = (vec![0], vec![0; names.len()]);
    let mut last: &[u8] = b"";
    for (name, index) in order.into_iter().map(|(_, index)| (names[index], index)) {
        if name.is_empty() {
            continue;
        }
        if !last.ends_with(name) {
            table.extend_from_slice(name);
            table.push(0);
            last = name;
        }
        offsets[index] = (table.len() - 1 - name.len()) as u32;
    }
    (table, offsets)
}

#[test]
fn endings_are_shared() {
    let (table, offsets) = build(&[b".text", b"", b".rela.text", b"a"]);
    assert_eq!((&table[..], &offsets[..]), (&b"\0.rela.text\0a\0"[..], &[6, 0, 1, 12][..]));
}
