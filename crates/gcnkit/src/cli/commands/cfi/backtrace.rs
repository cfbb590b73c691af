//! `gcnkit cfi --state`: the callers of a stopped wave.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use gcnkit::debuginfo::frame::{End, Frame};
use serde::Serialize;
use serde_json::json;

use crate::cli::commands::eval::state::Described;
use crate::cli::commands::locate::subject::{Opened, function_at, name_of};
use crate::cli::commands::locate::{in_unit, text};
use crate::cli::console::{Console, Status};

/// A frame, or a call that was inlined into it.
#[derive(Serialize)]
struct Level {
    frame: usize,
    pc: String,
    cfa: Option<String>,
    function: Option<String>,
    inlined: bool,
    file: Option<String>,
    line: Option<u64>,
}

fn levels(frame: &Frame, number: usize, path: &Path) -> Vec<Level> {
    let bare = || Level {
        frame: number,
        pc: format!("{:#x}", frame.pc()),
        cfa: frame.cfa().ok().map(|cfa| cfa.to_string()),
        function: frame.function().map(name_of),
        inlined: false,
        file: None,
        line: None,
    };
    let calls = in_unit(frame, path, |unit| {
        let calls = frame.calls_in(unit).into_iter();
        let levels = calls.map(|call| Level {
            function: call.entry.name().map(text),
            inlined: call.is_inlined(),
            file: call.file.map(text),
            line: call.line,
            ..bare()
        });
        levels.collect::<Vec<_>>()
    });
    calls.ok().filter(|calls| !calls.is_empty()).unwrap_or_else(|| vec![bare()])
}

pub fn run(
    Opened { program, path, .. }: Opened,
    described: Described,
    address: Option<u64>,
    as_json: bool,
    console: &mut Console,
) -> Result<Status> {
    let load_bias = described.load_bias();
    let pc = address
        .map(|address| address.wrapping_add(load_bias))
        .or(described.pc())
        .context("the state has no `pc`; give --pc")?;
    let (function, _) = function_at(program, pc.wrapping_sub(load_bias))?;
    let state = described.build(program.wave_size(Some(function)))?;
    let backtrace = program.frame(&state.wave, state.lane, pc).backtrace();
    let levels: Vec<_> = backtrace
        .frames
        .iter()
        .enumerate()
        .flat_map(|(number, frame)| levels(frame, number, path))
        .collect();
    let stopped = match backtrace.end {
        End::Complete => None,
        End::Stopped(why) => Some(why.to_string()),
    };
    if as_json {
        console
            .json(json!({"frames": levels, "complete": stopped.is_none(), "stopped": stopped}))?;
    } else {
        for Level { frame, pc, function, inlined, file, line, .. } in &levels {
            let place = file.as_ref().map(|file| {
                format!(" at {file}{}", line.map(|line| format!(":{line}")).unwrap_or_default())
            });
            let (function, inlined) =
                (function.as_deref().unwrap_or("?"), if *inlined { " (inlined)" } else { "" });
            writeln!(
                console.out,
                "#{frame:<2} {pc} {function}{inlined}{}",
                place.unwrap_or_default()
            )?;
        }
        stopped
            .iter()
            .try_for_each(|why| writeln!(console.out, "the backtrace stops here: {why}"))?;
    }
    Ok(if stopped.is_none() { Status::Fine } else { Status::Finding })
}
