//! No damage to any kind of container or image makes a reader panic.

use std::fs;
use std::path::Path;

use gcnkit_inspect::size::By;
use gcnkit_inspect::{Detail, Error, Event, Query, Subject, audit, check};

const ROUNDS: usize = 40;

/// Headers and tables lie near the ends of a file, so most changes go there.
fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..6) {
        let near_an_end = random.usize(..bytes.len().min(1200));
        let at = [near_an_end, bytes.len() - 1 - near_an_end, random.usize(..bytes.len())]
            [random.usize(..3)];
        let length = random.usize(1..=8).min(bytes.len() - at);
        bytes[at..at + length].fill([0, 0xff, 0x7f, random.u8(..)][random.usize(..4)]);
    }
    if random.u8(..10) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
}

#[test]
fn mutated_fixtures_give_answers_or_errors() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/containers");
    let mut files: Vec<_> =
        fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.is_file());
    files.sort();
    let rounds = std::env::var("GCNKIT_MUTATIONS").map_or(ROUNDS, |count| count.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let query = Query { inputs: vec![folder.path().join("mutant")], ..Query::default() };
    let (mut random, mut answers, mut errors) = (fastrand::Rng::with_seed(7), 0, 0);
    for original in files.iter().map(|file| fs::read(file).unwrap()) {
        for _ in 0..rounds {
            let mut bytes = original.clone();
            mutate(&mut bytes, &mut random);
            fs::write(&query.inputs[0], bytes).unwrap();
            let read = |subject: &mut Subject<'_>| {
                subject.info()?;
                By::Section.rows(subject)?;
                subject.kernels(Detail { args: true, code_hash: true, spills: true })
            };
            let count = |event| {
                *(if let Event::Broken(_) = event { &mut errors } else { &mut answers }) += 1;
                Ok::<_, Error>(())
            };
            query.run(read, count).unwrap();
            audit::audit(&query, None, |_| {}).unwrap();
            check::check(&query.inputs, "gfx1101".parse().unwrap(), &mut drop);
        }
    }
    assert!(answers > files.len() && errors > files.len(), "{answers} answers, {errors} errors");
}
