//! Logs: a job's output, with the debug agent's waves and the runtime's messages among it.

/// A regular expression that is compiled when it is first used. That takes longer than reading a
/// short log, so the second form, which captures, first looks for text that any match has.
macro_rules! pattern {
    ($text:expr, in $line:expr, with $part:expr) => {
        $line.contains($part).then(|| pattern!($text).captures($line)).flatten()
    };
    ($text:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*COMPILED
    }};
}

mod meaning;
mod messages;
mod prefix;
mod waves;

use std::collections::BTreeMap;

use crate::Crash;
use prefix::{Prefixes, Process};

/// The state of reading one process's lines.
#[derive(Default)]
struct Stream {
    messages: messages::Reader,
    waves: waves::Reader,
}

/// Reads a log. `label` tells its processes from those of other logs.
pub fn read(bytes: &[u8], label: Option<&str>) -> Crash {
    let mut text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\x1b') {
        text = pattern!(r"\x1b\[[0-9;]*[A-Za-z]").replace_all(&text, "").into_owned().into();
    }
    // A log that was copied from a web page has no-break spaces.
    if text.contains('\u{a0}') {
        text = text.replace('\u{a0}', " ").into();
    }
    let mut streams: BTreeMap<Option<Process>, Stream> = BTreeMap::new();
    let mut prefixes = Prefixes::default();
    for line in lines(&text) {
        let (process, rest) = prefixes.split(line);
        if is_numbers(rest) {
            let stream = streams.entry(process).or_default();
            stream.messages.pass_line();
            stream.waves.read_numbers(rest);
            continue;
        }
        // The driver's lines about several GPUs interleave too.
        let gpu = pattern!(r"amdgpu [0-9a-f]{4}:[0-9a-f:.]{7}", in rest, with "amdgpu ");
        let source = gpu.and_then(|gpu| Some(("", gpu.get(0)?.as_str()))).or(process);
        let stream = streams.entry(source).or_default();
        match stream.messages.read(line.trim_end(), rest) {
            true => stream.waves.read_message(rest),
            false => stream.waves.read(rest),
        }
    }
    let mut crash = Crash::default();
    for (source, stream) in streams {
        let process = match (label, source) {
            (Some(label), Some((kind, name))) => Some(format!("{label}, {kind}{name}")),
            (_, Some((kind, name))) => Some(format!("{kind}{name}")),
            (label, None) => label.map(Into::into),
        };
        stream.messages.finish(&process, &mut crash);
        stream.waves.finish(&process, &mut crash);
    }
    crash
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
        .filter(|line| !line.is_empty())
}

/// Whether the line has nothing but numbered registers or addresses, and their values. Such lines
/// are nearly all of a large log, and can hold no message or heading.
fn is_numbers(line: &str) -> bool {
    let fits =
        |byte| matches!(byte, b'0'..=b':' | b'a'..=b'f' | b' ' | b'[' | b']' | b's' | b'v' | b'x');
    !line.is_empty() && line.bytes().fold(true, |all, byte| all & fits(byte))
}

/// A hexadecimal number, with or without `0x`.
pub fn hex(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16).ok()
}
