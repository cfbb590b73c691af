//! The README and the manual say what the binary does.

use std::fs;
use std::path::{Path, PathBuf};

use gcnkit::compat::Tool;

use crate::support::{Run, command, command_names};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each page's path and text.
fn pages() -> Vec<(PathBuf, String)> {
    let manual = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = manual.chain(["README.md", "ARCHITECTURE.md"].map(|name| root().join(name)));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Each `console` block that names a file of the repository is run by bash, a line at a time, in a
/// folder of its page's own. A shown line that is only `…` stands for any lines.
#[cfg(unix)]
#[test]
fn examples_print_what_they_show() {
    let mut count = 0;
    for (page, text) in pages() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["examples", "fixtures"] {
            std::os::unix::fs::symlink(root().join(name), folder.path().join(name)).unwrap();
        }
        let blocks =
            text.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for block in
            blocks.filter(|block| block.contains("examples/") || block.contains("fixtures/"))
        {
            for example in format!("\n{block}\n").split("\n$ ").skip(1) {
                let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
                let run = shell(&line.replace("cargo run -q --", "gcnkit"), folder.path());
                let context = format!("{}: {line}\n{}", page.display(), run.stderr);
                assert!(
                    is_shown(run.stdout.trim_end(), shown.trim_end()),
                    "{context}{}",
                    run.stdout
                );
                assert!(run.status < 2, "{context}");
                count += 1;
            }
        }
    }
    assert!(count >= 15, "only {count} examples ran");
}

#[cfg(unix)]
fn is_shown(printed: &str, shown: &str) -> bool {
    match shown.split_once("\n…") {
        None => printed == shown,
        Some((start, rest)) => printed.strip_prefix(start).is_some_and(|left| {
            rest.is_empty() || left.match_indices('\n').any(|(at, _)| is_shown(&left[at..], rest))
        }),
    }
}

#[cfg(unix)]
fn shell(line: &str, folder: &Path) -> Run {
    let script = format!("gcnkit() {{ \"$0\" \"$@\"; }}; {line}");
    let mut bash = std::process::Command::new("bash");
    Run::of(bash.args(["-c", &script, env!("CARGO_BIN_EXE_gcnkit")]).current_dir(folder), "")
}

/// GitHub's name for a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn links_lead_to_files_and_headings() {
    for (page, text) in pages() {
        let prose: String = text.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            if !heading.is_empty() {
                let text = fs::read_to_string(target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                let is_it = |line: &str| anchor(line.trim_start_matches('#')) == heading;
                assert!(headings.any(is_it), "{}: {link}", page.display());
            }
        }
    }
}

const FLAGS_PREFACE: &str = "# Flags

Each command's help, as the binary prints it. [The index](README.md) leads to what the commands do. A test keeps this page
current, and `RENEW=1 cargo test flags` rewrites it.
";

#[test]
fn the_page_of_flags_is_the_help() {
    let mut page = FLAGS_PREFACE.to_owned();
    for name in command_names() {
        // To a drop-in, `-h` means something else.
        let flag = if Tool::by_name(&name).is_some() { "--help" } else { "-h" };
        let help = Run::of(command([&name, flag]).env_remove("COLUMNS"), "").exits(0).stdout;
        page += &format!("\n## `{name}`\n\n```text\n{help}```\n");
    }
    let path = root().join("docs/flags.md");
    if std::env::var_os("RENEW").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run `RENEW=1 cargo test flags`");
}
