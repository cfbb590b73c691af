//! Running programs and comparing what they print.

use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};

/// Runs `command`, whatever its exit status.
pub fn output(command: &mut Command) -> Result<Output> {
    command.output().with_context(|| format!("can't run {command:?}"))
}

/// What `command` prints. It must succeed.
pub fn stdout(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = output(command)?;
    let stdout = String::from_utf8(stdout)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    ensure!(
        status.success(),
        "{command:?}: {status}\n{:.4000}{:.4000}",
        String::from_utf8_lossy(&stderr),
        stdout
    );
    Ok(stdout)
}

/// Fails, showing the first line that differs, unless the texts are equal.
pub fn same_text(ours: &str, theirs: &str) -> Result<()> {
    if ours == theirs {
        return Ok(());
    }
    let (mut ours, mut theirs) = (ours.split('\n'), theirs.split('\n'));
    let mut number = 1;
    loop {
        match (ours.next(), theirs.next()) {
            (ours, theirs) if ours == theirs => number += 1,
            (ours, theirs) => {
                bail!("line {number} differs:\n  gcnkit {ours:?}\n  oracle {theirs:?}")
            }
        }
    }
}

/// Fails unless both commands succeed and print the same, which isn't nothing. Returns its lines.
pub fn same_output(ours: &mut Command, theirs: &mut Command) -> Result<usize> {
    let expected = stdout(theirs)?;
    ensure!(!expected.is_empty(), "{theirs:?} printed nothing");
    same_text(&stdout(ours)?, &expected).with_context(|| format!("{ours:?}"))?;
    Ok(expected.lines().count())
}
