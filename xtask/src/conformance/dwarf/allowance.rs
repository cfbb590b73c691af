//! Compares a dump with LLVM's, allowing only for what LLVM 22 can't decode, name or relocate.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use gcnkit_object::CodeObject;
use regex::{Captures, Regex};

use crate::oracle::{output, stdout};
use crate::workbench::{Workbench, llvm};

/// How many lines were equal, and how many needed each allowance.
#[derive(Default)]
pub struct Count {
    equal: usize,
    undecoded: usize,
    unnamed: usize,
    misplaced: usize,
}

impl std::ops::AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.equal += other.equal;
        self.undecoded += other.undecoded;
        self.unnamed += other.unnamed;
        self.misplaced += other.misplaced;
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { equal, undecoded, unnamed, misplaced } = self;
        write!(
            f,
            "{equal} lines equal; LLVM can't decode {undecoded}, name {unnamed}, relocate {misplaced}"
        )
    }
}

/// Gives names to the registers that LLVM leaves as numbers: those of wave32, and any at all in
/// `--lookup` and in a package.
fn with_register_names(line: &str) -> Cow<'_, str> {
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\breg(\d+)\b|regx 0x([0-9a-f]+)( [+-])?").unwrap());
    NUMBERED.replace_all(line, |found: &Captures| {
        let decimal = found.get(1).and_then(|digits| digits.as_str().parse().ok());
        let name = match decimal.or_else(|| u32::from_str_radix(&found[2], 16).ok()).unwrap_or(0) {
            number @ 32..96 => format!("SGPR{}", number - 32),
            number @ 1536..2048 => format!("VGPR{}", number - 1536),
            number @ 2560..3072 => format!("VGPR{}", number - 2560),
            _ => return found[0].to_owned(),
        };
        let sign = found.get(3).map_or("", |sign| sign.as_str().trim());
        if decimal.is_some() { name } else { format!("regx {name}{sign}") }
    })
}

fn without_code_addresses(line: &str) -> Cow<'_, str> {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"pc=\S+|to 0x\w+|^  0x\w+:").unwrap());
    ADDRESS.replace_all(line, "")
}

/// Where LLVM misplaces an FDE, ours must cover exactly a function of the symbol table.
fn check_fde_range(line: &str, file: &Path) -> Result<()> {
    let Some((_, range)) = line.split_once(" pc=") else { return Ok(()) };
    let bytes = std::fs::read(file)?;
    let mut symbols = CodeObject::parse(&bytes)?.symbols()?.iter();
    let is_function = symbols.any(|symbol| {
        range == format!("{:08x}...{:08x}", symbol.value, symbol.value + symbol.size)
    });
    ensure!(is_function, "no function lies at {range}");
    Ok(())
}

pub fn compare(bench: &Workbench, flags: &[&str], file: &Path) -> Result<Count> {
    let oracle = output(llvm("llvm-dwarfdump").args(flags).arg(file))?;
    let theirs = String::from_utf8_lossy(&oracle.stdout);
    let ours = stdout(bench.gcnkit("dwarfdump").args(flags).arg(file))?;
    let misplaces = String::from_utf8_lossy(&oracle.stderr)
        .contains("failed to compute relocation: R_AMDGPU_REL32");
    let run = || format!("{} {}", flags.join(" "), file.display());
    let (mut count, mut in_eh_frame) = (Count::default(), false);
    for ((ours, theirs), number) in ours.split('\n').zip(theirs.split('\n')).zip(1..) {
        if theirs.ends_with(" contents:") {
            in_eh_frame = theirs.starts_with(".eh_frame");
        }
        if ours == theirs {
            count.equal += 1;
            continue;
        }
        let named = with_register_names(theirs);
        let decoded =
            |(start, _): (&str, _)| ours.starts_with(start) && !ours.contains("<decoding error>");
        if ours == named {
            count.unnamed += 1;
        } else if named.split_once("<decoding error>").is_some_and(decoded) {
            count.undecoded += 1;
        } else {
            let is_moved = misplaces
                && in_eh_frame
                && without_code_addresses(ours) == without_code_addresses(&named);
            ensure!(
                is_moved,
                "{}: line {number} differs:\n  gcnkit {ours:?}\n  oracle {theirs:?}",
                run()
            );
            check_fde_range(ours, file).with_context(run)?;
            count.misplaced += 1;
        }
    }
    ensure!(
        ours.split('\n').count() == theirs.split('\n').count(),
        "{}: the numbers of lines differ",
        run()
    );
    Ok(count)
}
