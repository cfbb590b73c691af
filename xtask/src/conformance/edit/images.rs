//! LLVM's tools read the bundles, offload binaries and code objects that `edit` writes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::oracle::{output, same_text, stdout};
use crate::workbench::{Workbench, files_in, llvm};

/// The entry `id` of a bundle, as clang-offload-bundler takes it out. It checks the hash of a
/// compressed bundle, but only says so when asked to be verbose.
fn unbundle(workbench: &Workbench, bundle: &Path, id: &str) -> Result<Vec<u8>> {
    let (image, mut bundler) = (workbench.scratch("unbundled"), llvm("clang-offload-bundler"));
    bundler.args(["--unbundle", "--verbose", "--type=o", &format!("--targets={id}")]);
    let run = output(bundler.arg("--input").arg(bundle).arg("--output").arg(&image))?;
    let log = String::from_utf8_lossy(&run.stderr);
    ensure!(run.status.success() && !log.contains("Hashes match: No"), "{bundler:?}: {log}");
    Ok(fs::read(image)?)
}

fn edit(workbench: &Workbench, input: &Path, flags: &[&str], output: &Path) -> Result<()> {
    stdout(workbench.gcnkit("edit").arg(input).args(flags).arg("-o").arg(output)).map(drop)
}

pub fn bundles(workbench: &Workbench) -> Result<String> {
    const ID: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-";
    let (folder, edited) = (workbench.shared("fixtures/containers"), workbench.scratch("edited"));
    let inputs = files_in(&folder, |name| name.starts_with("ccob-") || name == "bundle.hipfb")?;
    for input in &inputs {
        let expected = unbundle(workbench, input, ID)?;
        for flags in
            [&["--keep-gpu=gfx90a:xnack-"][..], &["--keep-gpu=gfx90a:xnack-", "--compress=9"]]
        {
            edit(workbench, input, flags, &edited)?;
            ensure!(unbundle(workbench, &edited, ID)? == expected, "{input:?} {flags:?} differs");
            let mut list = llvm("clang-offload-bundler");
            let listed = stdout(list.args(["--list", "--type=o", "--input"]).arg(&edited))?;
            ensure!(listed.lines().count() == 2 && listed.contains("host-"), "it lists {listed}");
        }
    }
    // The bundler rejects the host entry of librocsparse.so as ROCm 5 spelled it, so take another.
    edit(workbench, &workbench.corpus("cub.so"), &["--keep-gpu=gfx942"], &edited)?;
    let section = workbench.scratch("section");
    let dump = format!("--dump-section=.hip_fatbin={}", section.display());
    stdout(llvm("llvm-objcopy").arg(dump).arg(&edited).arg("/dev/null"))?;
    let image = unbundle(workbench, &section, "hipv4-amdgcn-amd-amdhsa--gfx942")?;
    ensure!(image == fs::read(workbench.corpus("cub-gfx942.co"))?, "cub.so's image differs");

    let replacement = folder.join("co-v6-dwarf.hsaco");
    let (stripped, taken) = (workbench.scratch("stripped.co"), workbench.scratch("taken.co"));
    edit(workbench, &replacement, &["--strip-debug"], &stripped)?;
    let flags = ["--keep-gpu=gfx942", "--replace", &format!("1={}", stripped.display())];
    edit(workbench, &folder.join("offload-binaries.bin"), &flags, &edited)?;
    let wanted = format!("--image=file={},arch=gfx942", taken.display());
    stdout(llvm("llvm-offload-binary").arg(&edited).arg(wanted))?;
    ensure!(fs::read(taken)? == fs::read(stripped)?, "the offload binary's image differs");
    Ok(format!("{} bundles, twice each, cub.so and an offload binary", inputs.len()))
}

/// What `tool` prints of `file`, without the file's name. It may not complain.
fn dump(tool: &str, flags: &[&str], file: &Path) -> Result<String> {
    let run = output(llvm(tool).args(flags).arg(file))?;
    let complaint = String::from_utf8_lossy(&run.stderr);
    ensure!(run.status.success() && complaint.is_empty(), "{tool} {file:?}: {complaint:.400}");
    Ok(String::from_utf8_lossy(&run.stdout).replace(&*file.to_string_lossy(), ""))
}

fn code_objects(workbench: &Workbench) -> Result<Vec<std::path::PathBuf>> {
    let is_object = |name: &str| {
        (name.ends_with(".co") || name.ends_with(".o"))
            && ["calls", "clang", "fork", "kinds"].iter().any(|it| name.starts_with(it))
    };
    let mut files = files_in(&workbench.root.join("fixtures/dwarf"), is_object)?;
    files.extend(workbench.sample(workbench.images_of("librocrand.so")?, 4 << 20));
    files.extend(
        ["sort.o", "sort.co"]
            .map(|name| workbench.corpus(name))
            .into_iter()
            .filter(|_| workbench.full),
    );
    Ok(files)
}

/// The address ranges of the functions, or of the FDEs, as LLVM's tools list them.
fn ranges(file: &Path, of_frames: bool) -> Result<Vec<(u64, u64)>> {
    let hex = |text: &str| u64::from_str_radix(text, 16).ok();
    let mut ranges: Vec<_> = if of_frames {
        let frames = dump("llvm-dwarfdump", &["--debug-frame"], file)?;
        ensure!(!frames.contains("<decoding error>"), "llvm-dwarfdump can't decode a rule");
        let range = |line: &str| {
            let (start, end) =
                line.split_once(" FDE ")?.1.split_once("pc=")?.1.split_once("...")?;
            hex(start).zip(hex(end))
        };
        frames.lines().filter_map(range).collect()
    } else {
        let range = |line: &str| {
            let [_, start, size, "FUNC", ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some((hex(start)?, hex(start)? + size.parse::<u64>().ok().filter(|&size| size > 0)?))
        };
        dump("llvm-readelf", &["-s"], file)?.lines().filter_map(range).collect()
    };
    ranges.sort_unstable();
    ranges.dedup();
    Ok(ranges)
}

pub fn frames(workbench: &Workbench) -> Result<String> {
    let (edited, linked) = (workbench.scratch("framed"), workbench.scratch("framed.co"));
    let (files, mut count) = (code_objects(workbench)?, 0);
    for file in &files {
        for flags in [&["--add-cfi"][..], &["--add-cfi", "--strip-debug"]] {
            let mut check = || {
                edit(workbench, file, flags, &edited)?;
                let mut framed = &edited;
                if file.extension().is_some_and(|ending| ending == "o") {
                    stdout(llvm("ld.lld").arg("-shared").arg(&edited).arg("-o").arg(&linked))?;
                    framed = &linked;
                }
                let functions = ranges(framed, false)?;
                ensure!(ranges(framed, true)? == functions, "the FDEs aren't the functions");
                count += functions.len();
                if flags.len() == 2 {
                    // Stored and read back, the rules must still agree with the code.
                    let verdict = stdout(workbench.gcnkit("cfi").arg(framed).arg("--verify"))?;
                    ensure!(!verdict.contains("gave it no rules"), "a function has no rules");
                }
                Ok(())
            };
            check().with_context(|| format!("{file:?} {flags:?}"))?;
        }
    }
    Ok(format!("{count} FDEs in {} code objects", files.len()))
}

/// `--strip-debug` and `--comment` leave what llvm-objcopy leaves.
pub fn sections(workbench: &Workbench) -> Result<String> {
    let [ours, theirs, remark] = ["ours", "theirs", "remark"].map(|name| workbench.scratch(name));
    fs::write(&remark, "built by hand\n")?;
    let comment = format!("why={}", remark.display());
    let describe = |file: &Path| -> Result<String> {
        let all = dump("llvm-objdump", &["-h", "-t", "-r", "-s"], file)?;
        // The order of the names in a string table is free.
        let is_free = |line: &&str| {
            line.contains("strtab") || line.contains(".symtab") || line.contains("addrsig")
        };
        let parts = all.split("Contents of section ").filter(|part| {
            !part.lines().next().is_some_and(|title| is_free(&title) || title.starts_with(".rela"))
        });
        Ok(parts.flat_map(str::lines).filter(|line| !is_free(line)).collect::<Vec<_>>().join("\n"))
    };
    let files = code_objects(workbench)?;
    for file in &files {
        edit(workbench, file, &["--strip-debug", "--comment", &comment], &ours)?;
        let added = format!("--add-section=.AMDGPU.comment.{comment}");
        let removed = ["--remove-section=.debug_*", "--remove-section=.apple_*", &added];
        stdout(llvm("llvm-objcopy").args(removed).arg(file).arg(&theirs))?;
        same_text(&describe(&ours)?, &describe(&theirs)?).with_context(|| format!("{file:?}"))?;
    }
    Ok(format!("{} code objects", files.len()))
}
