//! Reading whole commands, and what is added to them.

use std::fs;
use std::path::Path;

use gcnkit_driver::{Command, Compiler, Format, Level, Mode, Model, Rule, database};

const MSVC: &str = "--target=x86_64-pc-windows-msvc";
const LINUX: &str = "--target=x86_64-pc-linux-gnu";

fn parse_in(line: &str, folder: &Path) -> Result<Command, gcnkit_driver::Error> {
    Command::parse(&line.split(' ').collect::<Vec<_>>(), folder, None)
}

fn parse(line: &str) -> Command {
    parse_in(line, Path::new(".")).unwrap()
}

fn added(line: &str) -> String {
    parse(line).plan().added.join(" ")
}

#[test]
fn only_what_is_lost_is_added() {
    for (flags, expected) in [
        ("", ""),
        ("-g", ""),
        ("-g -Xclang -gcodeview", ""),
        ("-g -gcodeview -g0", ""),
        ("-g -gcodeview -gdwarf", ""),
        ("-g -gcodeview -E", ""),
        ("-g -gcodeview --offload-host-only", ""),
        ("-g -gcodeview -Xarch_device -g0", ""),
        ("-Xarch_host -g", ""),
        ("-o -gcodeview -g", ""),
        ("-g -gcodeview", "-Xarch_device -gdwarf"),
        ("-gcodeview -g1", "-Xarch_device -gdwarf -Xarch_device -gline-tables-only"),
        ("-gcodeview --offload-arch=gfx90a,gfx942 -Xarch_gfx90a -g0", "-Xarch_gfx942 -gdwarf"),
    ] {
        assert_eq!(added(&format!("clang++ {MSVC} -c a.hip {flags}")), expected, "{flags}");
    }
    assert_eq!(added(&format!("clang++ {LINUX} -g -gcodeview -c a.hip")), "-gdwarf");
    assert_eq!(added(&format!("clang++ {LINUX} -g -gcodeview -c a.cu")), "-Xarch_host -gdwarf");
    assert_eq!(added(&format!("clang++ {MSVC} -g -gcodeview a.o --hip-link")), "");
    assert_eq!(added("clang-cl /Z7 -gcodeview /c a.hip"), "/clang:-Xarch_device /clang:-gdwarf");
    assert_eq!(added("icpx-2025.3 -fsycl -gline-tables-only -c a.cpp"), "-Xarch_device -g");
    assert_eq!(added("icpx-2025.1 -fsycl -gline-tables-only -c a.cpp"), "");
    assert_eq!(added(&format!("icpx-2025.3 {MSVC} -fsycl -g -c a.cpp")), "");
    let unpaired = format!("clang++ {MSVC} -fsycl -g -Xarch_host -gdwarf -c a.cpp");
    assert_eq!(parse(&unpaired).plan().problems[0].rule, Rule::Unpaired);
    assert_eq!(added(&unpaired), "-Xarch_device -gdwarf");
}

#[test]
fn a_side_that_was_turned_off_is_reported_and_left_so() {
    let plan = parse("clang++ -Xarch_host -g -c a.hip").plan();
    assert_eq!(plan.problems[0].rule, Rule::DeviceMissing);
    assert_eq!(plan.problems[0].fix, ["-Xarch_device", "-gdwarf"]);
    assert!(plan.added.is_empty());
}

#[test]
fn programs_are_known_by_name() {
    let toolchain =
        |line: &str| parse(line).toolchain.map(|found| (found.compiler, found.mode, found.model));
    let clang = |mode, model| Some((Compiler::Clang, mode, model));
    assert_eq!(toolchain("ccache /usr/bin/clang++-22 -c a.hip"), clang(Mode::Gcc, Model::Hip));
    assert_eq!(toolchain(r"C:\LLVM\bin\Clang-CL.EXE /c a.cpp"), clang(Mode::Cl, Model::None));
    assert_eq!(toolchain("clang --driver-mode=cl -x hip /c a.cpp"), clang(Mode::Cl, Model::Hip));
    assert_eq!(toolchain("hipcc -c a.cpp"), clang(Mode::Gcc, Model::Hip));
    assert_eq!(toolchain("hipcc -c a.c"), clang(Mode::Gcc, Model::None));
    assert_eq!(toolchain("c++ -x hip -c a.cpp"), clang(Mode::Gcc, Model::Hip));
    assert_eq!(
        toolchain("/opt/intel/oneapi/compiler/2025.1/bin/icpx -fsycl -c a.cpp"),
        Some((Compiler::Intel2025_1, Mode::Gcc, Model::Sycl))
    );
    assert_eq!(toolchain("g++ -g -gcodeview -c a.cpp"), None);
    assert_eq!(toolchain("nvcc -g -c a.cu"), None);
    let mingw = parse("x86_64-w64-mingw32-clang++ -g -gcodeview -c a.hip").plan();
    assert_eq!(mingw.host.unwrap().triple, "x86_64-w64-mingw32");
    assert_eq!(mingw.added, ["-Xarch_device", "-gdwarf"]);
}

#[test]
fn flags_go_before_the_inputs_and_the_linker_options() {
    assert_eq!(parse("clang -g -c a.hip").insertion, 4);
    assert_eq!(parse("sccache clang-cl /Z7 /c -- a.hip").insertion, 4);
    assert_eq!(parse("clang-cl a.hip /link /debug -g").insertion, 2);
    assert_eq!(parse("clang-cl a.hip /link -g").plan().devices[0].level, Level::None);
}

#[test]
fn response_files_nest_and_may_be_utf16() {
    let folder = tempfile::tempdir().unwrap();
    let wide: Vec<u8> =
        "\u{feff}\"-gcodeview\"\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path().join("inner file"), wide).unwrap();
    fs::write(folder.path().join("outer"), format!("{MSVC} -g '@inner file' -c a.hip")).unwrap();
    let plan = parse_in("clang @outer", folder.path()).unwrap().plan();
    assert_eq!(plan.devices[0].format, Format::CodeView);

    fs::write(folder.path().join("loop"), "@loop @loop").unwrap();
    let error = |line| parse_in(line, folder.path()).unwrap_err().to_string();
    assert!(error("clang @loop").contains("loop: it includes itself"));
    assert!(error("clang @absent").contains("response file absent"));
    assert!(error("clang @.").contains("not a regular file"));
}

const DATABASE: &str = r#"[
  {"directory": "C:/b", "file": "a.hip", "command": "\"C:\\Program Files\\ROCm\\clang++.exe\" -g -gcodeview -c C:\\s\\a.hip"},
  {"directory": "/b", "file": "b.cpp", "arguments": ["icpx-2025.1", "-fsycl", "-g", "-c", "b.cpp"], "output": "b.o"},
  {"directory": "/b", "file": "c.c", "command": "clang-cl /clang:-Xarch_gfx90a /clang:-g1 -fopenmp --offload-arch=gfx90a -- 'c d.c'"}
]"#;

#[test]
fn databases_have_commands_or_arguments() {
    let entries = database::parse(format!("\u{feff}{DATABASE}").as_bytes()).unwrap();
    let plans: Vec<_> =
        entries.iter().map(|entry| entry.command(Path::new("."), None).unwrap().plan()).collect();
    assert_eq!(plans[0].added, ["-Xarch_device", "-gdwarf"]);
    assert_eq!(plans[1].devices[0].level, Level::Limited);
    assert_eq!(plans[2].devices[0].level, Level::LineTablesOnly);
    assert!(database::parse(b"{}").unwrap_err().to_string().contains("line 1"));
}

#[test]
fn a_launched_command_counts_with_what_the_launcher_adds() {
    for launcher in ["/bin/gcnkit cc", "gcnkit cc --", "gcnkit cc --compiler clang --"] {
        let text = format!(
            r#"[{{"directory": ".", "file": "a.hip", "command": "{launcher} clang -gcodeview -c a.hip"}}]"#
        );
        let plan = database::parse(text.as_bytes()).unwrap()[0]
            .command(Path::new("."), None)
            .unwrap()
            .plan();
        assert_eq!((plan.devices[0].format, plan.problems.len()), (Format::Both, 0), "{launcher}");
    }
}

#[test]
fn mutated_databases_give_plans_or_errors() {
    let (mut random, mut plans, mut errors) = (fastrand::Rng::with_seed(8), 0, 0);
    for _ in 0..3000 {
        let mut bytes = DATABASE.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b" -/\\\"'@=,:x\xc3").unwrap();
        }
        let entries = database::parse(&bytes).inspect_err(|_| errors += 1).unwrap_or_default();
        let commands = entries.iter().filter_map(|entry| entry.command(Path::new("."), None).ok());
        plans += commands.filter(|command| command.plan().host.is_some()).count();
    }
    assert!(plans > 1000 && errors > 100, "{plans} plans, {errors} errors");
}

/// The expected values are from `clang-22 -###`.
#[test]
fn modules_and_tunings_reach_past_later_flags() {
    let host = |flags| {
        let job = parse(&format!("clang {LINUX} -c a.c {flags}")).plan().host.unwrap();
        (job.level, job.format)
    };
    assert_eq!(host("-gmodules -g0"), (Level::Constructor, Format::None));
    assert_eq!(host("-gdwarf -gmodules -g0"), (Level::Constructor, Format::Dwarf));
    assert_eq!(host("-glldb -g0 -g"), (Level::Standalone, Format::Dwarf));
    assert_eq!(host("-glldb -ggdb0 -g"), (Level::Constructor, Format::Dwarf));
}
