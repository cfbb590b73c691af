//! Checks of `symbolize` and of the demangler.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use gcnkit_container::Input;
use gcnkit_object::CodeObject;
use rayon::prelude::*;

use super::Check;
use crate::oracle::{same_output, same_text, stdout};
use crate::workbench::{Workbench, files_in, llvm};

pub const CHECKS: &[Check] = &[
    Check { name: "symbolize/demangle", run: demangled_names },
    Check { name: "symbolize/sort-pcs", run: sort_pcs },
    Check { name: "symbolize/producers", run: producers },
    Check { name: "symbolize/dwarf-forms", run: dwarf_forms },
];

/// Each is tried on each input. `A` stands for `addr2line`.
const FLAG_SETS: &[&str] = &[
    "",
    "-a -p --relativenames --skip-line-zero",
    "--verbose --no-demangle",
    "--no-inlines --print-source-context-lines=3",
    "--functions=short -s --output-style=GNU",
    "--output-style=JSON --print-source-context-lines=10",
    "--output-style=JSON -p --no-inlines --functions=none",
    "A",
    "A -f --verbose",
    "A -afipC",
];

fn demangled_names(workbench: &Workbench) -> Result<String> {
    let pattern = regex::bytes::Regex::new(r"(?-u)\x00_Z[\w.$]+")?;
    let mut names = BTreeSet::new();
    for file in ["sort.co", "cub.so", "librocrand.so", "librocsparse.so"] {
        let input = Input::open(&workbench.corpus(file))?;
        let found = pattern.find_iter(input.bytes());
        names.extend(found.map(|name| String::from_utf8_lossy(&name.as_bytes()[1..]).into_owned()));
    }
    let list = workbench.scratch("mangled.txt");
    fs::write(&list, names.iter().flat_map(|name| [name, "\n"]).collect::<String>())?;
    let ours: String = names.iter().map(|name| gcnkit_demangle::demangle(name) + "\n").collect();
    same_text(&ours, &stdout(llvm("llvm-cxxfilt").stdin(File::open(list)?))?)?;
    Ok(format!("{} names, of host and device", names.len()))
}

/// The answers run to 1.5 GB, so they are compared as they come.
fn sort_pcs(workbench: &Workbench) -> Result<String> {
    let start = |mut command: Command| -> Result<_> {
        command.arg("--obj").arg(workbench.corpus("sort.co"));
        let addresses = File::open(workbench.corpus("sort-pcs.txt"))?;
        let mut child = command.stdin(addresses).stdout(Stdio::piped()).spawn()?;
        let pipe = child.stdout.take().context("no pipe")?;
        Ok((child, BufReader::with_capacity(1 << 16, pipe)))
    };
    let mut runs = [start(workbench.gcnkit("symbolize"))?, start(llvm("llvm-symbolizer"))?];
    let (mut lines, mut answers) = ([String::new(), String::new()], 0);
    loop {
        for ((_, reader), line) in runs.iter_mut().zip(&mut lines) {
            line.clear();
            reader.read_line(line)?;
        }
        same_text(&lines[0], &lines[1]).with_context(|| format!("address {}", answers + 1))?;
        match lines[0].as_str() {
            "" => break,
            line => answers += usize::from(line == "\n"),
        }
    }
    for (child, _) in &mut runs {
        ensure!(child.wait()?.success(), "a symbolizer failed");
    }
    ensure!(answers == 200_000, "only {answers} addresses were answered");
    Ok(format!("{answers} addresses"))
}

fn producers(workbench: &Workbench) -> Result<String> {
    let folder = workbench.shared("fixtures/dwarf");
    let mut files = workbench.sample(files_in(&folder, |name| name.ends_with('o'))?, 120_000);
    let fortran = workbench.scratch("libgfortran.co");
    let mut link = llvm("ld.lld");
    link.args(["-shared", "-Bsymbolic", "--noinhibit-exec", "--whole-archive"]);
    stdout(link.arg(workbench.corpus("libgfortran.a")).arg("-o").arg(&fortran))?;
    files.extend([fortran, workbench.corpus("sort.co")]);
    files.extend(workbench.sample(workbench.images_of("librocrand.so")?, 2 << 20));
    compare_all(workbench, &files, &folder)
}

fn dwarf_forms(workbench: &Workbench) -> Result<String> {
    const FORMS: [(&str, &str); 7] = [
        ("v2", "-gdwarf-2"),
        ("v4", "-gdwarf-4 -ffunction-sections"),
        ("wide", "-gdwarf-5 -gdwarf64"),
        ("lines", "-gline-tables-only -fdebug-info-for-profiling"),
        ("zlib", "-g -gembed-source"),
        (
            "split",
            "-g -Xclang -split-dwarf-file -Xclang split.dwo -Xclang -split-dwarf-output -Xclang split.dwo",
        ),
        ("none", "-g0"),
    ];
    let folder = workbench.scratch("dwarf-forms");
    fs::create_dir_all(&folder)?;
    fs::copy(workbench.shared("fixtures/dwarf/frames.hip"), folder.join("frames.hip"))?;
    let compile = |&(name, flags): &(&str, &str)| {
        let mut clang = llvm("clang");
        clang
            .args("--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -x c++ -O2 -c -w".split(' '))
            .args(flags.split(' '));
        stdout(clang.args(["frames.hip", "-o", name]).current_dir(&folder))?;
        let linked = folder.join(name).with_extension("co");
        let mut link = llvm("ld.lld");
        link.args((name == "zlib").then_some("--compress-debug-sections=zlib"));
        stdout(link.arg("-shared").arg(folder.join(name)).arg("-o").arg(&linked)).map(|_| linked)
    };
    let mut files = FORMS.iter().map(compile).collect::<Result<Vec<_>>>()?;
    stdout(
        llvm("llvm-objcopy").args(["--only-keep-debug", "v4.co", "v4.debug"]).current_dir(&folder),
    )?;
    let strip = ["--strip-debug", "--add-gnu-debuglink=v4.debug", "v4.co", "linked.co"];
    stdout(llvm("llvm-objcopy").args(strip).current_dir(&folder))?;
    files.push(folder.join("linked.co"));
    compare_all(workbench, &files, &folder)
}

fn compare_all(workbench: &Workbench, files: &[PathBuf], folder: &Path) -> Result<String> {
    let compare = |(index, file): (usize, &PathBuf)| -> Result<usize> {
        let list = workbench.scratch(&format!("requests-{index}"));
        fs::write(&list, requests(file, if workbench.full { 2000 } else { 100 })?)?;
        let with_flags = |flags: &&str| same_answers(workbench, flags, file, &list, folder);
        FLAG_SETS.iter().filter(|flags| is_oracle_right(file, flags)).map(with_flags).sum()
    };
    let lines: usize = files.par_iter().enumerate().map(compare).sum::<Result<_>>()?;
    Ok(format!("{} files with up to {} sets of flags, {lines} lines", files.len(), FLAG_SETS.len()))
}

/// Compares the answers to `requests`, asked in `folder`. Flags that start with `A` are `addr2line`'s.
pub fn same_answers(
    workbench: &Workbench,
    flags: &str,
    file: &Path,
    requests: &Path,
    folder: &Path,
) -> Result<usize> {
    let (name, flags) =
        flags.strip_prefix('A').map_or(("symbolizer", flags), |flags| ("addr2line", flags));
    let [mut ours, mut theirs] = [workbench.gcnkit(name), llvm(&format!("llvm-{name}"))];
    for command in [&mut ours, &mut theirs] {
        command
            .args(flags.split_whitespace())
            .arg("-e")
            .arg(file)
            .current_dir(folder)
            .stdin(File::open(requests)?);
    }
    same_output(&mut ours, &mut theirs)
}

/// Whether LLVM's answers are right for this file, with these flags or this command.
/// `docs/symbolize.md` lists where they are not.
fn is_oracle_right(file: &Path, asked: &str) -> bool {
    if file.extension().is_some_and(|extension| extension == "o") {
        // It may take a function's name from a symbol of another section.
        asked.contains("--functions=") || asked == "A"
    } else if file.ends_with("libgfortran.co") {
        // It misreads GCC's array bounds and implicit DW_AT_decl_file.
        !["DATA", "FRAME", "JSON", "--verbose"].iter().any(|word| asked.contains(word))
    } else {
        !(file.ends_with("split.co") && asked == "FRAME")
    }
}

/// Requests of every kind, about seeded places in and just past the symbols of `file`.
fn requests(file: &Path, count: usize) -> Result<String> {
    let bytes = fs::read(file)?;
    let object = CodeObject::parse(&bytes)?;
    let is_wanted = |symbol: &gcnkit_object::Symbol<'_>| {
        // LLVM doesn't tell apart the sections of an object, which all start at 0.
        symbol.size > 0 && (!object.is_relocatable() || symbol.kind == gcnkit_object::elf::STT_FUNC)
    };
    let symbols: Vec<_> = object.symbols()?.iter().filter(is_wanted).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut lines = String::from("\n0x7fffffff\nno_such_symbol\n");
    for _ in 0..count {
        let symbol = random.choice(&symbols).context("no symbols")?;
        let offset = random.u64(..symbol.size) & !3;
        let address = symbol.value + offset;
        // Of two names for one place, LLVM may know only one.
        let is_unique = || {
            symbols
                .iter()
                .filter(|other| other.name == symbol.name || other.value == symbol.value)
                .count()
                == 1
        };
        lines += &match random.u8(..10) {
            _ if object.is_relocatable() => format!("{address:#x}\n"),
            0 if is_oracle_right(file, "DATA") => format!("DATA {address:#x}\n"),
            1 if is_oracle_right(file, "FRAME") => format!("FRAME {address:#x}\n"),
            2 if is_unique() => format!("{}+{offset:#x}\n", String::from_utf8_lossy(symbol.name)),
            3 => format!("CODE {:#x}\n", symbol.value + symbol.size),
            _ => format!("{address:#x}\n"),
        };
    }
    Ok(lines)
}
