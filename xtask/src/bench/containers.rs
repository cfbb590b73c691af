//! Timings of the commands that open containers.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{Job, Race};
use crate::workbench::{Workbench, llvm, require};

pub const JOBS: &[Job] = &[
    Job {
        name: "kernels librocsparse.so",
        goal: 20.0,
        prepare: |workbench| library(workbench, &[]),
    },
    Job {
        name: "kernels --json librocsparse.so",
        goal: 20.0,
        prepare: |workbench| library(workbench, &["--json"]),
    },
    Job { name: "ls dpctl-0.21.1.whl", goal: 1.0, prepare: wheel },
    Job { name: "kernels (tiny)", goal: 5.0, prepare: |workbench| tiny(workbench, "kernels", &[]) },
    Job { name: "ls (tiny)", goal: 5.0, prepare: |workbench| tiny(workbench, "ls", &[]) },
    Job {
        name: "check (tiny)",
        goal: 5.0,
        prepare: |workbench| tiny(workbench, "check", &["--gpu", "gfx942"]),
    },
];

fn library(workbench: &Workbench, flags: &[&str]) -> Result<Race> {
    // LLVM writes the pieces beside the file that it is given.
    let folder = workbench.scratch("pieces");
    if !folder.exists() {
        fs::create_dir(&folder)?;
        std::os::unix::fs::symlink(workbench.corpus("librocsparse.so"), folder.join("library"))?;
    }
    let mut both = Command::new("sh");
    both.args(["-c", r#""$0" --offloading library && "$1" --notes library.*amdgcn*"#])
        .current_dir(folder);
    both.args([llvm("llvm-objdump").get_program(), llvm("llvm-readelf").get_program()]);
    let race =
        Race::new(workbench.gcnkit("kernels").args(flags).arg(workbench.corpus("librocsparse.so")));
    Ok(race.peer("llvm-objdump, llvm-readelf", &both))
}

fn wheel(workbench: &Workbench) -> Result<Race> {
    require("unzip", "unzip")?;
    let wheel = workbench.corpus("dpctl-0.21.1-0-cp312-cp312-win_amd64.whl");
    Ok(Race::new(workbench.gcnkit("ls").arg(&wheel))
        .peer("unzip -t", Command::new("unzip").arg("-t").arg(&wheel)))
}

fn tiny(workbench: &Workbench, command: &str, flags: &[&str]) -> Result<Race> {
    let file = workbench.shared("fixtures/containers/co-v6-dwarf.hsaco");
    let race = Race::new(workbench.gcnkit(command).args(flags).arg(&file));
    Ok(race.peer("llvm-readelf", llvm("llvm-readelf").arg("--notes").arg(&file)))
}
