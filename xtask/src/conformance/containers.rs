//! Containers, kernels and occupancy against the fixtures' tables, LLVM's notes and clang's comments.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Check;
use crate::oracle::{same_text, stdout};
use crate::workbench::{Workbench, llvm};

pub const CHECKS: &[Check] = &[
    Check { name: "containers/fixtures", run: fixtures },
    Check { name: "containers/corpus", run: corpus },
    Check { name: "containers/kernels", run: kernels },
    Check { name: "containers/occupancy", run: occupancy },
];

/// The list that `gcnkit COMMAND --json FILE` prints under `key`.
fn list(workbench: &Workbench, command: &str, file: &Path, key: &str) -> Result<Vec<Value>> {
    let mut answer: Value =
        serde_json::from_str(&stdout(workbench.gcnkit(command).arg("--json").arg(file))?)?;
    Ok(serde_json::from_value(answer[key].take())?)
}

fn plain(value: &Value) -> String {
    value.to_string().replace('"', "").replace("null", "-")
}

fn fixtures(workbench: &Workbench) -> Result<String> {
    let folder = workbench.shared("fixtures/containers");
    let expected = fs::read_to_string(folder.join("images.tsv"))?;
    let mut names: Vec<_> =
        expected.lines().skip(1).filter_map(|row| row.split('\t').next()).collect();
    names.dedup();
    let mut table = format!("{}\n", expected.lines().next().unwrap_or_default());
    for name in &names {
        let written = stdout(
            workbench
                .gcnkit("extract")
                .arg(folder.join(name))
                .arg("-o")
                .arg(workbench.scratch("extracted")),
        )?;
        for (image, path) in
            list(workbench, "ls", &folder.join(name), "images")?.iter().zip(written.lines())
        {
            let [index, format, target, size, kernels, debug] =
                ["index", "format", "target", "size", "kernels", "debug"]
                    .map(|key| plain(&image[key]));
            let hash = hex::encode(Sha256::digest(fs::read(path)?));
            writeln!(
                table,
                "{name}\t{index}\t{format}\t{target}\t{size}\t{hash}\t{kernels}\t{debug}"
            )?;
        }
    }
    same_text(&table, &expected)?;
    Ok(format!("{} images in {} files", expected.lines().count() - 1, names.len()))
}

/// The libraries' images are those that LLVM takes out; the wheels' counts are from the reference.
fn corpus(workbench: &Workbench) -> Result<String> {
    let mut total = 0;
    for library in ["librocsparse.so", "librocrand.so", "cub.so"] {
        let describe = |file: &Path| {
            let target = file
                .to_string_lossy()
                .rsplit_once("--")
                .context("no target in the name")?
                .1
                .replace(':', "-");
            Ok(format!("{target} {}\n", file.metadata()?.len()))
        };
        let mut theirs = workbench
            .images_of(library)?
            .iter()
            .map(|file| describe(file))
            .collect::<Result<Vec<_>>>()?;
        let listed = list(workbench, "ls", &workbench.corpus(library), "images")?;
        let mut ours: Vec<_> = listed
            .iter()
            .map(|image| {
                format!("{} {}\n", plain(&image["target"]).replace(':', "-"), image["size"])
            })
            .collect();
        theirs.sort();
        ours.sort();
        same_text(&ours.concat(), &theirs.concat()).context(library)?;
        total += ours.len();
    }
    for (name, expected) in [
        ("librocsparse.so", 777),
        ("dpctl-0.21.1-0-cp312-cp312-win_amd64.whl", 16_337 + 5),
        ("dpctl-0.22.1-0-cp312-cp312-win_amd64.whl", 5 + 5),
    ] {
        let count = list(workbench, "ls", &workbench.corpus(name), "images")?.len();
        ensure!(count == expected, "{name} has {count} images, not {expected}");
    }
    Ok(format!("{total} code objects and both wheels"))
}

fn kernels(workbench: &Workbench) -> Result<String> {
    /// LLVM prints a kernel's keys in this order.
    const KEYS: [(&str, &str); 8] = [
        ("group_segment_fixed_size", "lds"),
        ("name", "name"),
        ("private_segment_fixed_size", "scratch"),
        ("sgpr_count", "sgprs"),
        ("sgpr_spill_count", "sgpr_spills"),
        ("vgpr_count", "vgprs"),
        ("vgpr_spill_count", "vgpr_spills"),
        ("wavefront_size", "wave_size"),
    ];
    let field = Regex::new(&format!(
        r"(?m)^(?:  - |    )\.(?:{}): +(\S+)$",
        KEYS.map(|(theirs, _)| theirs).join("|")
    ))?;
    let function = Regex::new(r"(?m)^ *\d+: \w+ +(\d+) FUNC .* (\S+)$")?;
    let mut count = 0;
    for file in workbench.sample(workbench.code_objects()?, 150 << 20) {
        let dump = stdout(llvm("llvm-readelf").args(["--notes", "--dyn-syms", "-W"]).arg(&file))?;
        let expected: String =
            field.captures_iter(&dump).map(|found| format!("{}\n", &found[1])).collect();
        let found = list(workbench, "kernels", &file, "kernels")?;
        let ours: String = found
            .iter()
            .flat_map(|kernel| KEYS.map(|(_, key)| plain(&kernel[key]) + "\n"))
            .collect();
        same_text(&ours, &expected).with_context(|| file.display().to_string())?;
        let sizes: BTreeMap<_, _> = function
            .captures_iter(&dump)
            .map(|found| found.extract())
            .map(|(_, [size, name])| (name, size))
            .collect();
        for kernel in &found {
            let size = sizes.get(plain(&kernel["name"]).as_str());
            ensure!(
                size == Some(&plain(&kernel["code_size"]).as_str()),
                "{}: {kernel} has size {size:?}",
                file.display()
            );
        }
        count += found.len();
    }
    ensure!(count > 0, "no kernel was compared");
    Ok(format!("{count} kernels"))
}

/// The processors, with flags for their other modes.
const OCCUPANCY_TARGETS: &[&str] = &[
    "gfx803",
    "gfx900",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1030 -mcumode",
    "gfx1100",
    "gfx1100 -mwavefrontsize64",
    "gfx1102",
    "gfx1201",
    "gfx1250",
];

fn occupancy(workbench: &Workbench) -> Result<String> {
    let mut count =
        compare_occupancy(workbench, &workbench.corpus("sort.s"), &workbench.corpus("sort.co"))?;
    let [source, assembly, object] =
        ["occupancy.cl", "occupancy.s", "occupancy.o"].map(|name| workbench.scratch(name));
    for (seed, target) in OCCUPANCY_TARGETS.iter().enumerate() {
        fs::write(
            &source,
            random_kernels(seed as u64, target, if workbench.full { 1500 } else { 120 })?,
        )?;
        let clang = || {
            let mut clang = llvm("clang");
            clang
                .args(["--target=amdgcn-amd-amdhsa", "-w"])
                .args(format!("-mcpu={target}").split(' '));
            clang
        };
        stdout(clang().args(["-nogpulib", "-O1", "-S", "-o"]).args([&assembly, &source]))?;
        stdout(clang().args(["-c", "-o"]).args([&object, &assembly]))?;
        count += compare_occupancy(workbench, &assembly, &object).context(*target)?;
    }
    Ok(format!("{count} kernels, sort.co and {} targets", OCCUPANCY_TARGETS.len()))
}

/// Kernels that claim random registers, LDS and work-group sizes.
fn random_kernels(seed: u64, target: &str, count: usize) -> Result<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let has_agprs = ["gfx908", "gfx90a", "gfx942", "gfx950"].contains(&target);
    let mut source = String::new();
    for index in 0..count {
        let lanes = [64, 128, 192, 256, 320, 512, 768, 1024][random.usize(..8)];
        let attribute = match random.u8(..4) {
            0 => format!("reqd_work_group_size({lanes}, 1, 1)"),
            1 => format!("amdgpu_waves_per_eu(1, {})", random.u8(1..8)),
            _ => format!("amdgpu_flat_work_group_size(1, {lanes})"),
        };
        let mut skewed = |most: u32| 1 + (random.f64().powi(3) * f64::from(most - 1)) as u32;
        // The compiler gives up if the AGPRs leave a large group no VGPRs.
        let (vgpr, agpr, lds) = (skewed(255), skewed(65_536 / lanes.max(256) - 1), skewed(16_384));
        let agpr =
            if has_agprs && random.bool() { format!(r#", "a{agpr}""#) } else { String::new() };
        let shared = if random.bool() {
            format!("volatile local int s[{lds}]; s[*p] = 1;")
        } else {
            String::new()
        };
        let clobber =
            format!(r#"__asm volatile("" ::: "v{vgpr}", "s{}"{agpr});"#, random.u8(..102));
        writeln!(
            source,
            "__attribute__(({attribute})) kernel void k{index}(global int *p) {{ {shared} {clobber} }}"
        )?;
    }
    Ok(source)
}

fn compare_occupancy(workbench: &Workbench, assembly: &Path, object: &Path) -> Result<usize> {
    let (text, mut expected, mut kernel) = (fs::read_to_string(assembly)?, BTreeMap::new(), None);
    for line in text.lines() {
        if let Some(name) = line.strip_prefix("\t.amdhsa_kernel ") {
            kernel = Some(name);
        } else if let Some(waves) = line.strip_prefix("; Occupancy: ") {
            expected.extend(kernel.take().map(|name| (name, waves)));
        }
    }
    let found = list(workbench, "kernels", object, "kernels")?;
    ensure!(
        !found.is_empty() && found.len() == expected.len(),
        "{} kernels, not {}",
        found.len(),
        expected.len()
    );
    for kernel in &found {
        let waves = expected.get(plain(&kernel["name"]).as_str());
        ensure!(
            waves == Some(&plain(&kernel["occupancy"]).as_str()),
            "clang says {waves:?} of {kernel}"
        );
    }
    Ok(found.len())
}
