//! Feeds libFuzzer's inputs to the commands that read the format named by `$FORMAT`.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use gcnkit_mutants::{FORMATS, Focus, Format};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static FORMAT: LazyLock<&Format> = LazyLock::new(|| {
    env::var("FORMAT").ok().as_deref().and_then(Format::named).unwrap_or_else(|| {
        let names: Vec<_> = FORMATS.iter().map(|format| format.name).collect();
        panic!("set FORMAT to one of {}", names.join(", "))
    })
});

static SCRATCH: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// Puts the seeds in the corpus, which is the first folder on the command line.
fn sow() {
    if let Some(corpus) = env::args_os().skip(1).map(PathBuf::from).find(|path| path.is_dir()) {
        for (number, seed) in FORMAT.seeds().unwrap().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

fuzz_target!(init: sow(), |bytes: &[u8]| {
    for arguments in FORMAT.stage(bytes, SCRATCH.path()).unwrap() {
        gcnkit::cli::run_silently(arguments);
    }
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let range = FORMAT.focus.pick(&buffer[..size], &mut random);
    if FORMAT.focus == Focus::Text || range.is_empty() || size > max_size || random.u8(..50) == 0 {
        return fuzzer_mutate(buffer, size, max_size);
    }
    fuzzer_mutate(&mut buffer[range.clone()], range.len(), range.len());
    size
});
