//! Feeds libFuzzer's inputs to the parser named by `$FORMAT`.

#![no_main]

use std::sync::LazyLock;

use gcnkit_fuzz::{chosen, mutate, sow};
use gcnkit_mutants::{TARGETS, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| chosen(TARGETS, |target| target.name));

fuzz_target!(init: sow(&TARGET.seeds().unwrap()), |bytes: &[u8]| {
    (TARGET.read)(bytes);
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(TARGET.focus, buffer, size, max_size, seed)
});
