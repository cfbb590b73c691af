//! Suggestions for a misspelt name.

/// The candidates that are at most `most_edits` from `word`, nearest first.
///
/// ```
/// let names = ["v_add_f32", "v_sub_f32", "s_endpgm"];
/// assert!(gcnkit_output::spelt_like("v_dad_f32", 2, names).eq(["v_add_f32"]));
/// ```
pub fn spelt_like<S: AsRef<str> + Ord>(
    word: &str,
    most_edits: usize,
    candidates: impl IntoIterator<Item = S>,
) -> impl Iterator<Item = S> {
    // An edit brings in at most one new letter and drops at most one, which rules out most
    // candidates at a fraction of the cost of their distance.
    let letters =
        |text: &str| text.chars().fold(0u128, |set, letter| set | 1 << (letter as u32 % 128));
    let own = letters(word);
    let may_be_near = |name: &S| {
        let has_few = |set: u128| set.count_ones() as usize <= most_edits;
        name.as_ref().len().abs_diff(word.len()) <= most_edits && {
            let theirs = letters(name.as_ref());
            has_few(own & !theirs) && has_few(theirs & !own)
        }
    };
    let candidates = candidates.into_iter().filter(may_be_near);
    let scored = candidates.map(|name| (strsim::osa_distance(word, name.as_ref()), name));
    let mut near: Vec<_> = scored.filter(|(edits, _)| *edits <= most_edits).collect();
    near.sort();
    near.into_iter().map(|(_, name)| name)
}
