//! No damage to any kind of input makes a command panic. The fuzzer and the conformance run try more.

use std::panic;

use gcnkit::cli::run_silently;
use gcnkit_mutants::{FORMATS, Format, is_answer};

const MUTANTS: usize = 40;

/// Runs the commands of `format` on `bytes`, and returns whether each gave an answer.
fn answers(format: &Format, bytes: &[u8]) -> Vec<bool> {
    let scratch = tempfile::tempdir().unwrap();
    let commands = format.stage(bytes, scratch.path()).unwrap();
    let run = |arguments: &Vec<_>| {
        let status = panic::catch_unwind(|| run_silently(arguments));
        status.map(|status| is_answer(arguments, status)).map_err(|_| arguments.clone())
    };
    let outcome: Result<_, _> = commands.iter().map(run).collect();
    outcome.unwrap_or_else(|arguments| panic!("{arguments:?} panicked; see {:?}", scratch.keep()))
}

/// A command that is misspelt, or refuses every seed, would survive anything.
#[test]
fn each_command_accepts_some_seed() {
    for format in FORMATS {
        let mut refused: Option<Vec<usize>> = None;
        for seed in format.seeds().unwrap() {
            let answers = answers(format, &seed);
            let left = refused.get_or_insert_with(|| (0..answers.len()).collect());
            left.retain(|&command| !answers[command]);
            if left.is_empty() {
                break;
            }
        }
        assert_eq!(refused, Some(Vec::new()), "the commands of {} that never succeed", format.name);
    }
}

#[test]
fn mutants_give_answers_or_errors() {
    for format in FORMATS {
        let mutants = format.mutants().unwrap().take(MUTANTS);
        let answers: Vec<_> = mutants.flat_map(|mutant| answers(format, &mutant)).collect();
        assert!(answers.contains(&true), "every mutant of {} was refused", format.name);
    }
}
