//! What the two libFuzzer binaries share.

use std::path::PathBuf;
use std::{env, fs};

use gcnkit_mutants::Focus;
use libfuzzer_sys::fuzzer_mutate;

/// The row that `$FORMAT` names.
pub fn chosen<T>(rows: &'static [T], name: fn(&T) -> &'static str) -> &'static T {
    let wanted = env::var("FORMAT").unwrap_or_default();
    rows.iter().find(|row| name(row) == wanted).unwrap_or_else(|| {
        panic!("set FORMAT to one of {}", rows.iter().map(name).collect::<Vec<_>>().join(", "))
    })
}

/// Puts `seeds` in the corpus, which is the first folder on the command line.
pub fn sow(seeds: &[Vec<u8>]) {
    if let Some(corpus) = env::args_os().skip(1).map(PathBuf::from).find(|path| path.is_dir()) {
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

/// libFuzzer's changes, nearly always kept within `focus`.
pub fn mutate(focus: Focus, buffer: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let range = focus.pick(&buffer[..size], &mut random);
    if focus == Focus::Text || range.is_empty() || size > max_size || random.u8(..50) == 0 {
        return fuzzer_mutate(buffer, size, max_size);
    }
    fuzzer_mutate(&mut buffer[range.clone()], range.len(), range.len());
    size
}
