//! What `edit` writes, before the host's loader, a stand-in runtime and LLVM's tools.

mod hosts;
mod images;
mod stand_in;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Check;
use crate::oracle::{output, same_text, stdout};
use crate::workbench::Workbench;
use stand_in::{StandIn, line_for, without_others};

pub const CHECKS: &[Check] = &[
    Check { name: "edit/rocsparse", run: rocsparse },
    Check { name: "edit/interrupted", run: interrupted },
    Check { name: "edit/linked", run: hosts::linked },
    Check { name: "edit/objects", run: hosts::objects },
    Check { name: "edit/openmp", run: hosts::openmp },
    Check { name: "edit/bundles", run: images::bundles },
    Check { name: "edit/frames", run: images::frames },
    Check { name: "edit/sections", run: images::sections },
];

const GPU: &str = "gfx90a:xnack-";

/// The command that cuts librocsparse.so down to one GPU.
pub fn keep_one_gpu(workbench: &Workbench, output: &Path) -> Command {
    let mut edit = workbench.gcnkit("edit");
    edit.arg(workbench.corpus("librocsparse.so")).args(["--keep-gpu", GPU, "-o"]).arg(output);
    edit
}

fn rocsparse(workbench: &Workbench) -> Result<String> {
    let (input, stand_in) = (workbench.corpus("librocsparse.so"), StandIn::new(workbench)?);
    let edited = stand_in.path("librocsparse.so");
    stdout(&mut keep_one_gpu(workbench, &edited))?;
    let share = fs::metadata(&edited)?.len() as f64 / fs::metadata(&input)?.len() as f64;
    ensure!(share <= 0.25, "it has {share:.2} of the size");

    let (before, after) = (stand_in.observe(&input, GPU)?, stand_in.observe(&edited, GPU)?);
    same_text(&after, &without_others(&before))?;
    // Success, index base 0, success, index base 1, and rocsparse_status_invalid_pointer.
    ensure!(after.ends_with("answers 0 0 0 1 3\n"), "a host function gave a wrong answer");

    let mut originals = workbench.images_of("librocsparse.so")?;
    originals.retain(|file| file.to_string_lossy().replace(':', "-").ends_with("gfx90a-xnack-"));
    let mut theirs: Vec<_> = originals
        .iter()
        .map(|file| fs::read(file).map(|image| line_for(&image)))
        .collect::<Result<_, _>>()?;
    let mut ours: Vec<_> =
        after.split_inclusive('\n').filter(|line| line.starts_with("image")).collect();
    ours.sort_unstable();
    theirs.sort_unstable();
    ensure!(ours == theirs && !ours.is_empty(), "the images aren't those that LLVM takes out");

    if workbench.full {
        let compressed = stand_in.path("compressed.so");
        stdout(keep_one_gpu(workbench, &compressed).arg("--compress"))?;
        same_text(&stand_in.observe(&compressed, GPU)?, &after)?;
        stdout(Command::new("strip").arg(&edited))?;
        same_text(&stand_in.observe(&edited, GPU)?, &after)?;
    }
    fs::remove_file(edited)?;
    let kernels = after.matches("\nkernel ").count();
    Ok(format!(
        "{:.1}% of the size; {} images and {kernels} kernels registered",
        share * 100.0,
        ours.len()
    ))
}

/// A limit on the size of files fails a write part-way, as a full disk does, and needs no mount.
fn interrupted(workbench: &Workbench) -> Result<String> {
    const EARLIER: &[u8] = b"an earlier output";
    const SIGKILL: i32 = 9;
    let (input, folder) = (workbench.corpus("librocsparse.so"), workbench.scratch("interrupted"));
    let (result, stamp) =
        (folder.join("out.so"), |file: fs::Metadata| (file.len(), file.modified().ok()));
    let untouched = stamp(fs::metadata(&input)?);
    fs::create_dir(&folder)?;
    fs::write(&result, EARLIER)?;
    let mut edit = keep_one_gpu(workbench, &result);

    let mut limited = Command::new("bash");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 20000; exec \"$@\"", "-"]);
    let run = output(limited.arg(edit.get_program()).args(edit.get_args()))?;
    let complaint = String::from_utf8_lossy(&run.stderr);
    ensure!(run.status.code() == Some(2) && complaint.contains("can't write"), "{complaint}");
    ensure!(fs::read(&result)? == EARLIER, "a failed write changed the earlier output");
    ensure!(fs::read_dir(&folder)?.count() == 1, "a failed write left a file behind");

    let mut child = edit.stdout(Stdio::null()).spawn()?;
    let is_writing = |file: fs::DirEntry| file.metadata().is_ok_and(|file| file.len() > 1 << 20);
    while child.try_wait()?.is_none() && !fs::read_dir(&folder)?.flatten().any(is_writing) {
        std::thread::yield_now();
    }
    child.kill()?;
    (child.wait()?.signal() == Some(SIGKILL)).then_some(()).context("it ended before the kill")?;
    ensure!(fs::read(&result)? == EARLIER, "a kill changed the earlier output");
    ensure!(stamp(fs::metadata(&input)?) == untouched, "the input changed");
    fs::remove_dir_all(folder)?;
    Ok("a failed write after 20 MB, and a kill while writing".into())
}
