//! A seeded C++ program for an MSVC target, with templates and deep inlining across files.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use crate::oracle::stdout;
use crate::workbench::llvm;

const HELPERS: usize = 24;
const TYPES: [&str; 4] = ["int", "unsigned", "long long", "short"];

/// Each helper calls earlier ones, so calls nest.
fn header(random: &mut fastrand::Rng) -> Result<String> {
    let mut text = String::from("extern volatile int sink;\nnamespace lib {\n");
    text += "template <class T, int N> struct Cell {\n  T value;\n  T get() const { return value + N; }\n};\n";
    text += "template <class T> inline T help0(T x) {\n  sink = x;\n  return x + sink;\n}\n";
    for index in 1..HELPERS {
        let (callee, factor) = (random.usize(index / 2..index), random.u8(2..));
        writeln!(
            text,
            "template <class T> inline T help{index}(T x) {{\n  Cell<T, {factor}> cell{{x}};"
        )?;
        writeln!(text, "  if (sink & {factor})\n    x = help{callee}<T>(cell.get() * sink);")?;
        writeln!(
            text,
            "  auto step = [&](T y) {{\n    return y ^ sink;\n  }};\n  return step(x);\n}}"
        )?;
    }
    Ok(text + "}\n")
}

fn unit(number: usize, functions: usize) -> Result<String> {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut text = format!("#include \"lib.h\"\nnamespace unit{number} {{\n");
    for index in 0..functions {
        let kind = TYPES[random.usize(..TYPES.len())];
        let parameter = [
            format!("const lib::Cell<{kind}, {index}> *"),
            "int (*)(char)".into(),
            "void *".into(),
        ];
        writeln!(text, "{kind} work{index}({kind} x, {}) {{", parameter[random.usize(..3)])?;
        for _ in 0..random.usize(1..5) {
            writeln!(
                text,
                "  for (int i = 0; i < sink; i++)\n    x += lib::help{}(x);",
                random.usize(..HELPERS)
            )?;
        }
        text += "  return x;\n}\n";
    }
    Ok(text + "}\n" + if number == 0 { "volatile int sink;\n" } else { "" })
}

/// Writes `unitN.obj` for each unit and `program.dll` with its PDB into `folder`.
pub fn build(folder: &Path, units: usize, functions: usize, flags: &str) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("lib.h"), header(&mut fastrand::Rng::with_seed(1))?)?;
    let compile = |number| {
        let source = format!("unit{number}.cpp");
        fs::write(folder.join(&source), unit(number, functions)?)?;
        let mut clang = llvm("clang");
        clang.args(["--target=x86_64-pc-windows-msvc", "-c", &source]).args(flags.split(' '));
        stdout(clang.args(["-o", &format!("unit{number}.obj")]).current_dir(folder))
            .map(|_| format!("unit{number}.obj"))
    };
    let objects = (0..units).into_par_iter().map(compile).collect::<Result<Vec<_>>>()?;
    let mut link = llvm("lld-link");
    link.args("/dll /noentry /debug /nodefaultlib /pdbaltpath:%_PDB% /out:program.dll".split(' '));
    stdout(link.args(objects).current_dir(folder))?;
    Ok(folder.join("program.dll"))
}
