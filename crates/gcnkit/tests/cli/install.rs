//! What comes with the command: completions, manual pages, and the ways in that all commands share.

use std::fs;

use crate::support::{Run, command, fixture, gcnkit};

#[test]
fn completions_know_native_flags_and_those_of_drop_ins() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let run = gcnkit(["completions", shell]).exits(0).prints("fail-on").prints("dyn-syms");
        assert!(!run.stdout.contains(" -s ( ") && !run.stdout.contains(" -( "), "{shell}");
    }
    gcnkit(["completions", "csh"]).exits(2).complains("bash");
}

#[cfg(unix)]
#[test]
fn bash_completes_a_flag() {
    let script = gcnkit(["completions", "bash"]).exits(0).stdout
        + "COMP_WORDS=(gcnkit objdump --symb); COMP_CWORD=2\n"
        + "_gcnkit gcnkit --symb objdump; echo ${COMPREPLY[@]}";
    let run = Run::of(&mut std::process::Command::new("bash"), script).exits(0);
    assert_eq!(run.stdout, "--symbolize-operands\n");
}

#[test]
fn every_command_has_a_manual_page() {
    let folder = tempfile::tempdir().unwrap();
    gcnkit(["man", "-o", folder.path().join("man1").to_str().unwrap()]).exits(0);
    let page = |name: &str| fs::read_to_string(folder.path().join("man1").join(name)).unwrap();
    assert_eq!(page("gcnkit.1"), gcnkit(["man"]).exits(0).stdout);
    for name in crate::support::command_names() {
        assert!(page(&format!("gcnkit-{name}.1")).contains(&format!(".TH gcnkit-{name} 1")));
    }
    gcnkit(["man", "readelf"]).exits(0).prints("hex\\-dump");
    gcnkit(["man", "kernal"]).exits(2).complains("there is no command `kernal`");
}

#[test]
fn a_dash_is_standard_input() {
    let library = "containers/libdwarf.so";
    let lines = [
        (library, "{}"),
        (library, "ls {}"),
        (library, "kernels {} --kernel saxpy"),
        (library, "size {} --by section"),
        (library, "check {} --gpu gfx90a"),
        (library, "diff {} containers/libdwarf.so"),
        (library, "disasm {} --image 0"),
        (library, "cfi {} --image 0"),
        (library, "extract {} --image 0 -o -"),
        ("baselines/v1.json", "diff baselines/v1.json {}"),
        ("dwarf/wave.json", "locate dwarf/fork-gfx942-O0.co --state {}"),
    ];
    for (file, line) in lines {
        let named = gcnkit(line.replace("{}", file).split(' '));
        let bytes = fs::read(fixture(file)).unwrap();
        let piped = Run::of(&mut command(line.replace("{}", "-").split(' ')), bytes);
        assert!(named.status < 2 && !named.stdout.is_empty(), "{line}: {}", named.stderr);
        // Columns move with the length of the name.
        let words = |run: Run| run.stdout.replace(file, "-").replace(' ', "");
        assert_eq!(words(piped.exits(named.status)), words(named), "{line}");
    }
}

/// A pipe can be read only once, though `--kernel` and `diff` look at their input twice.
#[cfg(unix)]
#[test]
fn a_named_pipe_serves_as_a_file() {
    let script = "$0 kernels <(cat $1) --kernel saxpy && $0 diff <(cat $1) $1";
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", script, env!("CARGO_BIN_EXE_gcnkit"), &fixture("containers/libdwarf.so")]);
    Run::of(&mut bash, "").exits(0).prints("saxpy");
}
