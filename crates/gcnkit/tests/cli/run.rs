//! `run`. The kernels are those of `fixtures/run/kernels.c`.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Run, command, fixture};

const OPTIMISED: &str = "kernels-gfx942.co";
const PLAIN: &str = "kernels-gfx1201.co";
const BUILDS: [&str; 3] = [OPTIMISED, PLAIN, "kernels-gfx90a.o"];

/// A folder in which commands run.
struct Folder(TempDir);

impl Folder {
    /// `in` holds the integers from 0 to 63.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("in", &(0..64).flat_map(i32::to_le_bytes).collect::<Vec<_>>());
        for name in ["floats.npy", "columns.npy", "big-endian.npy"] {
            folder.write(name, &fs::read(fixture(&format!("run/{name}"))).unwrap());
        }
        folder
    }

    fn gcnkit<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> Run {
        Run::of(command(words).current_dir(&self.0), "")
    }

    /// `line` has the kernel, the groups, their size, and the rest.
    fn run(&self, build: &str, line: &str) -> Run {
        let (file, words) = (fixture(&format!("run/{build}")), line.split(' ').collect::<Vec<_>>());
        let head = ["run", &file, "--kernel", words[0], "--groups", words[1], "--group-size"];
        self.gcnkit(head.into_iter().chain(words[2..].iter().copied()))
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.path().join(name)).ok()
    }

    fn integers(&self, name: &str) -> Vec<i32> {
        self.read(name).unwrap().as_chunks().0.iter().copied().map(i32::from_le_bytes).collect()
    }
}

#[test]
fn a_kernel_writes_its_outputs() {
    let folder = Folder::new();
    for build in BUILDS {
        folder
            .run(build, "fill 3 70 u32:0x10 out:840:out")
            .exits(0)
            .prints("wrote 840 bytes to out");
        assert_eq!(folder.integers("out"), (16..226).collect::<Vec<_>>());
        folder.run(build, "reverse 1 64 inout:in:out --lds 256").exits(0);
        assert_eq!(folder.integers("out"), (0..64).rev().collect::<Vec<_>>());
        folder.run(build, "shift 1 2 same:1+12 inout:in:out i32:-1").exits(0);
        assert_eq!(folder.integers("out")[..3], [2, 3, 2]);
        folder.run(build, "recurse 1 3 i32:1 out:3xi32:out").exits(0);
        assert_eq!(folder.integers("out"), [2, 4, 9]);
        folder.run(build, "linked 1 1 i32:1 out:4:out").exits(0);
        assert_eq!(folder.integers("out"), [7]);
    }
    let report = folder.run(OPTIMISED, "fill 1 1 u32:7 out:4:out --json").exits(0).json();
    assert_eq!([&report["completed"], &report["waves"]], [&json!(true), &json!([])]);
    assert_eq!(report["outputs"], json!([{"path": "out", "bytes": 4}]));
    assert_eq!(folder.run(OPTIMISED, "fill 1 1 u32:7 out:4:-").exits(0).bytes, [7, 0, 0, 0]);
}

#[test]
fn values_are_laid_out_as_in_c() {
    let folder = Folder::new();
    folder.write("short", &(-300i16).to_le_bytes());
    for build in BUILDS {
        let line = "unpack 1 1 struct:i8:-3,f64:2.5,in:short,f16:0.25 i64:-5000000000 bytes:0000c03f u8:255 out:56:out";
        folder.run(build, line).exits(0);
        let expected = [-3.0, 2.5, -300.0, 0.25, -5e9, 1.5, 255.0].map(f64::to_le_bytes).concat();
        assert_eq!(folder.read("out").unwrap(), expected);
    }
}

#[test]
fn a_kernel_needs_neither_metadata_nor_a_size() {
    let folder = Folder::new();
    folder.gcnkit(["as", &fixture("../examples/scale.s"), "-o", "scale.o"]).exits(0);
    let run = |size| {
        folder.gcnkit(["run", "scale.o", "--groups", "1", "--group-size", size, "in:floats.npy"])
    };
    run("4").exits(0);
    run("5").exits(1).prints("memory violation in scale").prints("#0 scale");
}

#[test]
fn hidden_arguments_describe_the_grid() {
    let folder = Folder::new();
    folder.run(OPTIMISED, "hidden 2,3 4,5,1 out:68:out").exits(0);
    let block = folder.integers("out");
    assert_eq!((&block[..6], block[16]), (&[2, 3, 1, 4 | 5 << 16, 1, 0][..], 2));
}

#[test]
fn numpy_arrays_keep_their_type_and_shape() {
    let folder = Folder::new();
    let rotate =
        |data| folder.run("local-gfx11.o", &format!("rotate 1 4 {data} local:16 local:16 f32:2"));
    rotate("inout:floats.npy:out.npy").exits(0);
    let saved = folder.read("out.npy").unwrap();
    let (header, data) = saved.split_at(saved.len() - 16);
    let text = String::from_utf8_lossy(header).replace(' ', "");
    assert!(text.contains("'<f4'") && text.contains("(2,2") && header.len() % 16 == 0, "{text}");
    assert_eq!(data, [2.0, 4.0, 6.0, 0.0].map(f32::to_le_bytes).concat());
    rotate("out:2x2xf32:zeros.npy").exits(0);
    assert_eq!(folder.read("zeros.npy").unwrap(), [header, &[0; 16]].concat());

    folder.write("cut.npy", &saved[..saved.len() - 1]);
    folder.write("text.npy", b"1 2 3 4");
    rotate("in:cut.npy").exits(2).complains("cut.npy: its header promises 16 bytes, but 15 follow");
    rotate("in:text.npy").exits(2).complains("not a NumPy array");
    rotate("in:columns.npy").exits(2).complains("Fortran order");
    rotate("in:big-endian.npy").exits(2).complains("big-endian, and");
}

#[test]
fn a_launch_that_does_not_fit_is_refused() {
    let folder = Folder::new();
    let rows = [
        ("fill 1 1 u32:1", "takes 2 arguments"),
        ("fill 1 1 u64:1 null", "4 bytes by value, but the value has 8 bytes"),
        ("fill 1 1 in:in null", "argument 0: it is"),
        ("fill 1 1 u32:1 u64:0", "a pointer; give in:"),
        ("fill 1 1 u32:-1 null", "`-1` is no value of u32"),
        ("fill 1 1 f32:1e39 null", "is no value of f32"),
        ("fill 1 1 5 null", "expected i32:5"),
        ("fill 1 1 u32:1 in:absent", "absent"),
        ("fill 1 1 u32:1 same:0", "argument 0 has no buffer"),
        ("fill 1 1 u32:1 out:4:absent/out", "absent/out"),
        ("fill 0 1 u32:1 null", "at least 1"),
        ("fill 1 1025 u32:1 null", "at most 1024"),
        ("fill 4294967295 2 u32:1 null", "fewer than 2^32"),
        ("fill 1 1 u32:1 null --lds 1M", "bytes of LDS"),
        ("fill 1 1 u32:1 null --stack 1M", "bytes of scratch"),
        ("shift 1 1 in:in same:0+257 i32:0", "past the 256 bytes"),
        ("shift 1 1 out:4:out out:4:./out i32:0", "another output"),
        ("^re 1 1", "which kernel?"),
        ("absent 1 1", "no kernel matches"),
    ];
    for (line, complaint) in rows {
        folder.run(OPTIMISED, line).exits(2).complains(complaint);
    }
    folder
        .run("local-gfx11.o", "rotate 1 2 null local:4 local:4 f32:1")
        .exits(2)
        .complains("requires 4");
    folder
        .run("local-gfx11.o", "rotate 1 4 null local:4 local:4 i32:1")
        .exits(2)
        .complains("floating-point");
}

#[test]
fn a_fault_is_exact_and_nothing_is_written() {
    let folder = Folder::new();
    folder.write("out", b"as it was");
    for build in BUILDS {
        let report = folder.run(build, "shift 4 16 in:in out:256:out i32:1 --json").exits(1).json();
        let (wave, cause) = (&report["waves"][0], &report["waves"][0]["causes"][0]);
        assert_eq!(
            [&wave["workgroup"], &wave["stop_reason"]],
            [&json!([3, 0, 0]), &json!(["memory_violation"])]
        );
        assert_eq!([&cause["pc"], &cause["lane"]], [&wave["pc"], &json!(15)]);
        assert_eq!([&cause["frames"][0]["line"], &cause["frames"][1]["line"]], [9, 15]);
        assert_eq!(cause["address"], cause["addresses"][15]);
    }
    let rows = [
        ("fill 1 11 u32:0 out:40:out", "4 bytes past the end of argument 1 (40 bytes)"),
        ("shift 1 1 in:in out:4:out i32:-1", "4 bytes before the start of argument 0"),
        ("shift 1 1 null out:4:out i32:3", "at 0xc goes through a null pointer"),
        (
            "unpack 1 1 struct:i8:0,f64:0,out:1:a,f16:0 i64:0 f32:0 u8:0 out:56:out",
            "1 byte past the end of member 2 of argument 0",
        ),
        ("reverse 1 64 inout:in:out", "finds no LDS"),
        ("recurse 1 1 i32:100 out:4:out --stack 256", "--stack enlarges it"),
        ("linked 1 1 i32:2 out:4:out", "`elsewhere`, which the code object doesn't define"),
        ("require 1 8 i32:5", "assert trap in require"),
        ("spin 1 128 out:4:out", "barrier deadlock in spin"),
        ("count 1 1 out:8:out --limit 10000", "runaway loop in count"),
    ];
    for (line, text) in rows {
        folder.run(OPTIMISED, line).exits(1).prints(text);
    }
    assert_eq!(folder.read("out").unwrap(), b"as it was");
}

#[test]
fn a_breakpoint_shows_each_frame_and_lane() {
    let folder = Folder::new();
    let stop = |build, flags| {
        folder.run(build, &format!("recurse 2 8 i32:0 out:64:out --json --break {flags}"))
    };
    let report = stop(PLAIN, "kernels.c:43 --hit 2 --lane 5").exits(0).json();
    let (wave, frames) = (&report["waves"][0], report["waves"][0]["frames"].as_array().unwrap());
    assert_eq!(wave["stop_reason"], json!(["breakpoint"]));
    // The deepest calls return first, and lane 5 gets there only with a depth of 1.
    let values: Vec<_> =
        frames.iter().map(|frame| frame["variables"][0]["value"].as_str()).collect();
    assert_eq!(frames.len(), 7);
    assert_eq!(values[1..], ["1", "2", "3", "4", "5", "0"].map(Some));
    assert_eq!(folder.read("out"), None);

    let pc = wave["pc"].as_str().unwrap();
    let by_address = format!("{pc} --hit 2");
    assert_eq!(stop(PLAIN, &by_address).exits(0).json()["waves"][0]["pc"], pc);
    for build in BUILDS {
        let report = stop(build, "recurse --hit 2").exits(0).json();
        assert_eq!(report["waves"][0]["workgroup"], json!([1, 0, 0]), "{build}");
        folder
            .run(build, "shift 1 1 in:in out:4:out i32:0 --break fetch")
            .exits(0)
            .prints("#0 fetch (inlined)");
    }
    stop(PLAIN, "fill").exits(0).complains("no wave got to fill");
    assert!(folder.read("out").is_some());
    stop(PLAIN, "kernels.c:7").exits(2).complains("line 9 has");
    stop(PLAIN, "els.c:6").exits(2).complains("it is from");
    stop(PLAIN, "nowhere").exits(2).complains("no function's name");
    stop(PLAIN, "fill+2").exits(2).complains("inside an instruction");
    stop(PLAIN, "0x10").exits(2).complains("outside the code");
}

#[test]
fn triage_reads_a_core_back_to_the_same_report() {
    let folder = Folder::new();
    for build in BUILDS {
        for line in [
            "recurse 1 200 i32:0 out:800:out --break descend --hit 9",
            "fill 1 99 u32:1 out:8:out",
            "spin 1 128 out:4:out",
        ] {
            let ours = folder
                .run(build, &format!("{line} --core core --registers --all"))
                .prints("Backtrace");
            assert_eq!(
                ours.stdout,
                folder.gcnkit(["triage", "core", "--registers", "--all"]).exits(1).stdout
            );
        }
    }
}

#[test]
fn a_profile_counts_each_instruction_once() {
    let report =
        Folder::new().run(PLAIN, "recurse 2 1 i32:30 out:8:out --profile --json").exits(0).json();
    let lines = report["profile"].as_array().unwrap();
    assert_eq!(
        report["instructions"],
        lines.iter().map(|line| line["instructions"].as_u64().unwrap()).sum::<u64>()
    );
    let recursive = lines.iter().find(|line| line["line"] == 42).unwrap();
    assert_eq!(recursive["function"], "descend");
    assert_eq!(recursive["instructions"].as_u64().unwrap() % (30 + 31), 0);
}
