//! Cores and logs as they arrive: whole, cut short, buried in other text, and corrupt.

use std::path::PathBuf;

use gcnkit_container::Input;
use gcnkit_triage::report::{Evidence, Hex};
use gcnkit_triage::{Crash, Error, Options, Problem, Report};

fn path(name: &str) -> PathBuf {
    PathBuf::from("../../fixtures").join(name)
}

fn core(name: &str) -> Vec<u8> {
    zstd::decode_all(&std::fs::read(path(&format!("cores/{name}.zst"))).unwrap()[..]).unwrap()
}

fn log() -> String {
    std::fs::read_to_string(path("agent-logs/gfx90a-gather.log")).unwrap()
}

fn explain(bytes: impl Into<Vec<u8>>, with: &[&str]) -> Result<Report, Error> {
    let with = with.iter().map(|name| path(name)).collect();
    let crash = Crash::read(&[Input::from_bytes("input", bytes.into())])?;
    Ok(crash.report(&Options { with, every_wave: true, ..Options::default() }))
}

#[test]
fn every_layout_gives_the_same_story() {
    for name in [
        "gfx906",
        "gfx908",
        "gfx90a",
        "gfx90a-nottmp",
        "gfx942",
        "gfx1030",
        "gfx1100",
        "gfx1100-w64",
        "gfx1201",
    ] {
        let report = explain(core(&format!("{name}.core")), &["cores/gather-gfx1030.co"]).unwrap();
        let wave = &report.waves[report.groups[0][0]];
        assert_eq!((wave.kernel.as_deref(), wave.lane), (Some("gather"), Some(13)), "{name}");
        let frames = &wave.causes[0].frames;
        assert_eq!(frames.iter().map(|frame| frame.line.unwrap()).collect::<Vec<_>>(), [7, 14, 30]);
        // In the source, `pick` is the work-item's index.
        let pick = frames[1].variables.iter().find(|own| &*own.name == "pick").unwrap();
        assert_eq!(pick.value.as_deref(), Some("13"), "{name}");
        assert!(report.missing.is_empty() && report.errors.is_empty(), "{name}");
    }
}

#[test]
fn a_cut_core_yields_the_waves_that_it_holds() {
    let whole = core("gfx90a.core");
    let all = explain(&whole[..], &[]).unwrap();
    let mut counts = Vec::new();
    for size in (0x1000..whole.len()).step_by(0x1000) {
        let report = explain(&whole[..size], &[]).unwrap();
        assert!(report.missing[0].contains("cut short"));
        assert!(report.waves.iter().all(|wave| all.waves.iter().any(|own| own.pc == wave.pc)));
        counts.push(report.waves.len());
    }
    // This cut takes the list of code objects but leaves the code.
    let report = explain(&whole[..0xc0000], &["cores/gather-gfx90a.co"]).unwrap();
    assert_eq!(report.waves[0].causes[0].frames[0].line, Some(7));
    assert!(counts.is_sorted() && counts.ends_with(&[7]));
    assert!(counts.iter().any(|count| (1..7).contains(count)));
    assert!(matches!(explain(&whole[..0x500], &[]).err().unwrap().problem, Problem::CutShort));
}

#[test]
fn without_its_file_the_loaded_code_still_names_the_cause() {
    let report = explain(core("gfx1030.core"), &[]).unwrap();
    let wave = &report.waves[0];
    assert_eq!((wave.kernel.as_deref(), wave.causes[0].lane), (Some("gather"), Some(13)));
    assert_eq!(wave.frames[0].line, None);
    assert!(report.missing[0].contains("gather-gfx1030.co"));
}

#[test]
fn another_build_is_refused() {
    let mut changed = core("gfx1030.core");
    let object = std::fs::read(path("cores/gather-gfx1030.co")).unwrap();
    let trap = object.windows(4).position(|word| word == [2, 0, 0x92, 0xbf]).unwrap();
    let at = changed.windows(32).position(|code| code == &object[trap..trap + 32]).unwrap();
    changed[at] = 3;
    let report = explain(changed, &["cores/gather-gfx1030.co"]).unwrap();
    assert!(report.errors[0].contains("its code differs from the core's at 0x1980"));
    let text = log().replace("v_add_u32_e32 v0, v0, v4", "v_add_u32_e32 v0, v0, v5");
    let report = explain(text, &["cores/gather-gfx90a.co"]).unwrap();
    assert!(report.errors[0].contains("doesn't have `v_add_u32_e32 v0, v0, v5`"));
}

#[test]
fn a_log_alone_names_the_lane_from_its_own_listing() {
    let report = explain(log().replace(' ', "\u{a0}"), &[]).unwrap();
    let cause = &report.waves[report.groups[0][0]].causes[0];
    assert_eq!((cause.lane, cause.address), (Some(13), Some(Hex(0x7f92_c660_d5e8))));
    assert_eq!((cause.evidence, cause.frames[0].line), (Some(Evidence::ReportedPage), Some(7)));
}

#[test]
fn ranks_may_interleave_behind_any_usual_prefix() {
    let prefixes = [
        "[rank#]: ",
        "worker-#  | ",
        " #: ",
        "[1,#]<stderr>:",
        "2026-03-01T10:00:59.123Z [#] ",
        "\x1b[36m(Worker pid=7#)\x1b[0m ",
    ];
    for prefix in prefixes {
        let twice =
            |line| ["0", "1"].map(|rank| format!("{}{line}\r\n", prefix.replace('#', rank)));
        let text: String = log().lines().flat_map(twice).collect();
        let report = explain(text, &["agent-logs"]).unwrap();
        assert_eq!(
            (report.waves.len(), report.groups.len(), report.faults.len()),
            (14, 7, 2),
            "{prefix}"
        );
        for &index in &report.groups[0] {
            let cause = &report.waves[index].causes[0];
            assert_eq!((cause.lane, cause.frames.len()), (Some(13), 3), "{prefix}");
        }
    }
}

#[test]
fn gfx12_names_touch_their_neighbours_and_move_the_work_group() {
    let text = "wave_1: pc=0x1000 (stopped, reason: APERTURE_VIOLATION|FP_OVERFLOW)\n\
        system registers:\n trap_ctrl: 00000001excp_flag_priv: 00000010\n\
        ttmp7: 00030002 ttmp8: c4000000 ttmp9: 00000005\n exec: 00000006\n v1: [0] 0000000a [1] 0000000b\n";
    let crash = Crash::read(&[Input::from_bytes("log", Vec::from(text))]).unwrap();
    let (wave, position) = (&crash.waves[0], crash.waves[0].position.unwrap());
    assert_eq!(wave.stop_reason, ["address_error", "fp_overflow"]);
    assert_eq!((position.workgroup, position.wave_in_group), ([5, 2, 3], 2));
    assert_eq!(
        (wave.registers.named("trap_ctrl"), wave.registers.vgprs.get(33)),
        (Some(1), Some(11))
    );
}

#[test]
fn a_wave_in_the_halt_loop_after_a_trap_has_aborted() {
    let text = "wave_1: pc=0x100c (running)\nDisassembly:\n0x1000 <+0>: s_trap 2\n\
        0x1004 <+4>: s_nop 0\n0x1008 <+8>: s_sethalt 5\n=> 0x100c <+12>: s_branch 65534\n";
    let wave = &explain(text, &[]).unwrap().waves[0];
    assert_eq!((&*wave.stop_reason[0], wave.causes[0].pc), ("assert_trap", Hex(0x1000)));
    assert!(!explain(text.replace("s_trap", "s_nop"), &[]).unwrap().has_fault());
}

#[test]
fn corrupt_cores_never_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["gfx90a.core", "gfx1201.core"] {
        let whole = core(name);
        let used: Vec<_> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
        let mut explained = 0;
        for round in 0..300 {
            let mut bytes = whole.clone();
            let (reach, changes) = if round % 2 == 0 { (400, 3) } else { (used.len(), 300) };
            for _ in 0..changes {
                let at = (used[random.usize(..reach)] + random.usize(..4)).min(whole.len() - 1);
                bytes[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            explained += usize::from(explain(bytes, &[]).is_ok_and(|report| report.has_fault()));
        }
        assert!((100..300).contains(&explained), "{explained}");
    }
}

#[test]
fn corrupt_logs_never_panic() {
    let (mut random, whole) = (fastrand::Rng::with_seed(7), log());
    let junk = ["ffffffffffffffff", "0x", ":", "é", "\n", "[", "999999999999999999999", " ", ""];
    for round in 0..100 {
        let mut lines: Vec<String> = whole.lines().map(Into::into).collect();
        for _ in 0..60 {
            let line = random.choice(&mut lines).unwrap();
            let at = random.usize(..=line.len().min(60));
            if line.is_ascii() {
                line.replace_range(at..line.len().min(at + 2), random.choice(junk).unwrap());
            }
        }
        let with = ["cores/gather-gfx90a.co"];
        assert!(explain(lines.join("\n"), &with[..round % 2]).unwrap().waves.len() <= 7);
    }
}
