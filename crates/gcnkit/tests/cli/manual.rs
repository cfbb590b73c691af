//! The `console` examples of the README and the manual print what they show.

use std::fs;
use std::path::Path;

use crate::support::{Run, command};

#[test]
fn examples_on_the_demo_library_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in pages.chain([root.join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text
            .split("```console\n")
            .skip(1)
            .map(|rest| format!("\n{}", rest.split("```").next().unwrap()));
        for block in blocks {
            for (line, shown) in
                block.split("\n$ ").skip(1).filter_map(|example| example.split_once('\n'))
            {
                let words = shlex::split(&line.replace("cargo run -q --", "gcnkit")).unwrap();
                if words[0] == "gcnkit" && line.contains("examples/") && !line.contains(['|', '>'])
                {
                    let run = Run::of(command(&words[1..]).current_dir(&root), "");
                    assert_eq!(
                        run.stdout.trim_end(),
                        shown.trim_end(),
                        "{}: {line}",
                        page.display()
                    );
                    count += 1;
                }
            }
        }
    }
    assert!(count >= 4);
}
