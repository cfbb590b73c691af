//! Feeds libFuzzer's inputs to the commands that read the format named by `$FORMAT`.

#![no_main]

use std::sync::LazyLock;

use gcnkit_fuzz::{chosen, mutate, sow};
use gcnkit_mutants::{FORMATS, Format};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

static FORMAT: LazyLock<&Format> = LazyLock::new(|| chosen(FORMATS, |format| format.name));
static SCRATCH: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

fuzz_target!(init: sow(&FORMAT.seeds().unwrap()), |bytes: &[u8]| {
    for arguments in FORMAT.stage(bytes, SCRATCH.path()).unwrap() {
        gcnkit::cli::run_silently(arguments);
    }
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(FORMAT.focus, buffer, size, max_size, seed)
});
