//! The hash of the table of mnemonics, which the build script uses too.

/// Mixes a name eight bytes at a time.
pub fn hash(name: &[u8]) -> usize {
    let mix =
        |state: u64, word: u64| (state.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (words, tail) = name.as_chunks::<8>();
    let state = words.iter().fold(0, |state, word| mix(state, u64::from_le_bytes(*word)));
    let tail = tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    (mix(state, tail) >> 40) as usize
}
