//! Edited libraries, programs and objects, as every linker lays them out, still run and link.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::stand_in::{RUNTIME, StandIn, line_for, without_others};
use crate::oracle::{output, same_text};
use crate::workbench::{Workbench, llvm, require};

const GPU: &str = "gfx90a";
const BOTH: &str = "--offload-arch=gfx90a --offload-arch=gfx1100";

/// What the host code of `units.hip` must print.
const ANSWERS: &str = "answers 42 41 intact 0\n";

/// Each file and how it is linked. The first [`SAMPLE`] are in every run.
const LAYOUTS: &[(&str, &str)] = &[
    ("bfd.so", "-shared -fuse-ld=bfd 1.o 2.o"),
    ("lld-relr.so", "-shared -fuse-ld=lld -s -Wl,-z,pack-relative-relocs,--no-rosegment 1.o 2.o"),
    ("lld-pie", "-pie -fuse-ld=lld 1.o 2-compressed.o"),
    ("bfd-fixed", "-no-pie -fuse-ld=bfd 1.o 2.o"),
    ("lld.so", "-shared -fuse-ld=lld 1.o 2.o"),
    ("lld-bare.so", "-shared -fuse-ld=lld -Wl,--build-id=none,--emit-relocs 1.o 2.o"),
    ("lld-based.so", "-shared -fuse-ld=lld -Wl,--image-base=0x30000000,-z,now 1.o 2.o"),
    ("lld-fixed", "-no-pie -fuse-ld=lld 1.o 2.o"),
    ("lld-static", "-static -fuse-ld=lld 1.o 2.o runtime.o"),
    ("bfd-old.so", "-shared -fuse-ld=bfd -Wl,-z,noseparate-code,-z,max-page-size=0x200000 1.o 2.o"),
    ("bfd-sysv.so", "-shared -fuse-ld=bfd -s -Wl,--hash-style=sysv,--build-id=none 1.o 2.o"),
    ("bfd-pie", "-pie -fuse-ld=bfd -Wl,-z,pack-relative-relocs 1.o 2.o"),
    ("bfd-static", "-static -fuse-ld=bfd -s 1.o 2.o runtime.o"),
    ("bfd-static-pie", "-static-pie -fuse-ld=bfd 1.o 2.o runtime.o"),
    ("patchelf.so", "-shared -fuse-ld=bfd 1.o 2.o"),
    ("patchelf-pie", "-pie -fuse-ld=bfd 1.o 2.o"),
];
const SAMPLE: usize = 4;

struct Bench<'w> {
    workbench: &'w Workbench,
    stand_in: StandIn,
    /// What the runtime prints for `larger.co`.
    larger: String,
}

impl<'w> Bench<'w> {
    fn new(workbench: &'w Workbench) -> Result<Self> {
        let stand_in = StandIn::new(workbench)?;
        let alone = "--offload-arch=gfx90a --offload-device-only --no-gpu-bundle-output -DLARGER";
        [
            (1, BOTH, "1.o"),
            (2, BOTH, "2.o"),
            (2, &format!("{BOTH} --offload-compress"), "2-compressed.o"),
            (1, alone, "larger.co"),
        ]
        .par_iter()
        .try_for_each(|(number, flags, name)| stand_in.unit(*number, flags, name))?;
        let larger = line_for(&fs::read(stand_in.path("larger.co"))?);
        Ok(Self { workbench, stand_in, larger })
    }

    fn link(&self, flags: &str, name: &str) -> Result<()> {
        let runtime = if flags.contains("-static") { "" } else { RUNTIME };
        self.stand_in.run(llvm("clang++"), &format!("{flags} {runtime} -o {name}")).map(drop)
    }

    fn edit(&self, input: &str, flags: &str, name: &str) -> Result<u64> {
        self.stand_in.run(self.workbench.gcnkit("edit"), &format!("{input} {flags} -o {name}"))?;
        Ok(fs::metadata(self.stand_in.path(name))?.len())
    }

    fn observe(&self, name: &str) -> Result<String> {
        self.stand_in.observe(&self.stand_in.path(name), GPU)
    }

    /// `observed`, with the first image for the GPU replaced by the larger one.
    fn with_larger(&self, observed: &str) -> Result<String> {
        let first = observed.split_inclusive('\n').find(|line| line.starts_with("image"));
        Ok(observed.replacen(first.context("no image is registered")?, &self.larger, 1))
    }

    /// Both readelfs must read `name` without a complaint.
    fn inspect(&self, name: &str) -> Result<()> {
        for mut readelf in [Command::new("readelf"), llvm("llvm-readelf")] {
            let run = output(readelf.args(["-W", "-lSdsrnV"]).arg(self.stand_in.path(name)))?;
            let complaint = String::from_utf8_lossy(&run.stderr);
            ensure!(run.status.success() && complaint.is_empty(), "{readelf:?}: {complaint}");
        }
        Ok(())
    }

    /// `name` must behave as `expected`, also once each strip has rewritten it.
    fn accept(&self, name: &str, expected: &str) -> Result<()> {
        self.inspect(name)?;
        same_text(&self.observe(name)?, expected).context(name.to_owned())?;
        let stripped = format!("stripped-{name}");
        for mut strip in [Command::new("strip"), llvm("llvm-strip")] {
            let run =
                output(strip.args([name, "-o", &stripped]).current_dir(&self.stand_in.folder))?;
            let complaint = String::from_utf8_lossy(&run.stderr);
            ensure!(run.status.success() && complaint.is_empty(), "{strip:?}: {complaint}");
            same_text(&self.observe(&stripped)?, expected).with_context(|| format!("{strip:?}"))?;
        }
        Ok(())
    }

    fn check_layout(&self, name: &str, flags: &str) -> Result<()> {
        self.link(flags, name)?;
        if name.starts_with("patchelf") {
            self.stand_in
                .run(Command::new("patchelf"), &format!("--set-rpath /{:0>300} {name}", 0))?;
        }
        let before = self.observe(name)?;
        ensure!(before.ends_with(ANSWERS) && before.matches("other").count() == 2, "{before}");
        let [kept, grown, again] = ["kept", "grown", "again"].map(|step| format!("{step}-{name}"));
        let size = fs::metadata(self.stand_in.path(name))?.len();
        let shrunk = self.edit(name, "--keep-gpu gfx90a", &kept)?;
        ensure!(shrunk < size || flags.contains("max-page-size"), "it didn't shrink");
        self.accept(&kept, &without_others(&before))?;
        self.edit(name, "--replace 1=larger.co", &grown)?;
        self.accept(&grown, &self.with_larger(&before)?)?;
        // A static program has no zstd to call, and may have room for only one more segment.
        if flags.contains("-static") {
            return Ok(());
        }
        self.edit(&kept, "--replace 0=larger.co", &grown)?;
        self.edit(&grown, "--keep-gpu gfx90a --compress", &again)?;
        self.accept(&again, &self.with_larger(&without_others(&before))?)?;
        for linker in ["lld", "bfd"].iter().filter(|_| name.ends_with(".so")) {
            let program = format!("uses-{name}.{linker}");
            self.link(&format!("-fuse-ld={linker} ./{again} -Wl,-rpath,$ORIGIN"), &program)?;
            let mut run = Command::new(self.stand_in.path(&program));
            run.env("STAND_IN_GPU", GPU).env("LD_LIBRARY_PATH", &self.stand_in.folder);
            ensure!(self.stand_in.run(run, "")?.ends_with(ANSWERS), "{program} went wrong");
        }
        Ok(())
    }
}

pub fn linked(workbench: &Workbench) -> Result<String> {
    let bench = Bench::new(workbench)?;
    let layouts = if workbench.full { LAYOUTS } else { &LAYOUTS[..SAMPLE] };
    if workbench.full {
        require("patchelf", "patchelf")?;
    }
    let failures = layouts.par_iter().filter_map(|(name, flags)| {
        bench.check_layout(name, flags).err().map(|error| format!("\n{name}: {error:#}"))
    });
    let failures: String = failures.collect();
    ensure!(failures.is_empty(), "{failures}");
    Ok(format!("{} layouts shrunk, grown, compressed, stripped and run", layouts.len()))
}

/// Objects are edited first, and then linked.
pub fn objects(workbench: &Workbench) -> Result<String> {
    let bench = Bench::new(workbench)?;
    bench.link("-shared 1.o 2.o", "whole.so")?;
    let expected = bench.with_larger(&without_others(&bench.observe("whole.so")?))?;
    bench.stand_in.run(llvm("ld.lld"), "-r 1.o 2.o -o both.o")?;
    bench.edit("both.o", "--keep-gpu gfx90a --replace 1=larger.co --compress", "edited.o")?;
    bench.inspect("edited.o")?;
    for linker in ["lld", "bfd"] {
        bench.link(&format!("-shared -fuse-ld={linker} edited.o"), "relinked.so")?;
        same_text(&bench.observe("relinked.so")?, &expected)?;
    }
    let drivers = [("old", "--hip-link"), ("new", "--offload-new-driver --offload-link")];
    drivers.par_iter().try_for_each(|(driver, link)| {
        let compile = link.replace("--hip-link", "").replace("--offload-link", "");
        let link = |objects: &str, targets: &str, name: &str| {
            let flags =
                format!("-shared -fgpu-rdc -nogpulib -no-hip-rt {link} {targets} {objects}");
            bench.link(&flags, name).and_then(|()| bench.observe(name))
        };
        for number in [1, 2] {
            let name = format!("{driver}-{number}.o");
            bench.stand_in.unit(number, &format!("{BOTH} -fgpu-rdc {compile}"), &name)?;
            bench.edit(&name, "--keep-gpu gfx90a", &format!("kept-{name}"))?;
            bench.inspect(&format!("kept-{name}"))?;
        }
        let (whole, kept) = (format!("{driver}.so"), format!("kept-{driver}.so"));
        let expected = without_others(&link(&format!("{driver}-1.o {driver}-2.o"), BOTH, &whole)?);
        ensure!(expected.ends_with(ANSWERS) && expected.contains("image"), "{expected}");
        let objects = format!("kept-{driver}-1.o kept-{driver}-2.o");
        same_text(&link(&objects, "--offload-arch=gfx90a", &kept)?, &expected)?;
        bench.edit(&whole, "--keep-gpu gfx90a", &kept)?;
        bench.accept(&kept, &expected)
    })?;
    Ok("a partial link, and -fgpu-rdc objects and libraries of both drivers".into())
}

pub fn openmp(workbench: &Workbench) -> Result<String> {
    let stand_in = StandIn::new(workbench)?;
    let library = workbench.shared("fixtures/containers/libopenmp.so");
    let edit = |input: &std::path::Path, flags: &str, name| {
        let mut command = workbench.gcnkit("edit");
        command.arg(input);
        stand_in.run(command, &format!("{flags} -o {name}")).map(|_| stand_in.path(name))
    };
    fs::write(stand_in.path("remark"), [7; 20_000])?;
    for (gpu, machine) in [("gfx90a", "63"), ("gfx1100", "65")] {
        let before = stand_in.observe(&library, machine)?;
        ensure!(before.contains("image") && before.contains("other"), "{before}");
        let kept = edit(&library, &format!("--keep-gpu {gpu}"), "openmp-kept.so")?;
        same_text(&stand_in.observe(&kept, machine)?, &without_others(&before))?;
        let grown = edit(&kept, "--comment remark=remark", "openmp-grown.so")?;
        let image = output(workbench.gcnkit("extract").arg(&grown).args(["-o", "-"]))?.stdout;
        ensure!(image.len() > 20_000, "the comment is missing");
        same_text(&stand_in.observe(&grown, machine)?, &format!("bundle\n{}", line_for(&image)))?;
    }
    Ok("each of 2 images kept, then grown".into())
}
