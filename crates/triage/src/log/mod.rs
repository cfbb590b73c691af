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
mod waves;

use std::collections::BTreeMap;

use crate::Crash;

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
    let mut streams: BTreeMap<Option<(&str, &str)>, Stream> = BTreeMap::new();
    for line in text.split(['\n', '\r']).filter(|line| !line.is_empty()) {
        let (rank, rest) = split_prefix(line);
        // The driver's lines about several GPUs interleave too.
        let gpu = pattern!(r"amdgpu [0-9a-f]{4}:[0-9a-f:.]{7}", in rest, with "amdgpu ");
        let source = gpu
            .and_then(|gpu| Some(("", gpu.get(0)?.as_str())))
            .or(rank.map(|rank| ("rank ", rank)));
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

/// Takes off the timestamps and tags that launchers put before a line, and finds the rank in them.
fn split_prefix(line: &str) -> (Option<&str>, &str) {
    let is_opening = |c: char| matches!(c, '[' | '(' | '0'..='9');
    if !line.trim_start().starts_with(is_opening) && !line.contains('|') {
        return (None, line.trim());
    }
    let prefix = pattern!(
        r"(?x)^(?: [\ \t]* (?:
            \[ [^\]]* \] (?:<std[a-z]+>)? :?
          | \( [^)]* pid= [^)]* \)
          | [0-9]{4}[-/][0-9]{2}[-/][0-9]{2} T?
          | [0-9]{2}:[0-9]{2}:[0-9]{2} [.,0-9]* (?:Z|[+-][0-9]{2}:?[0-9]{2})? :?
          | [A-Za-z][A-Za-z0-9_.-]* \ + \|
          | [0-9]+: (?:[\ \t]|$)
        ))*"
    );
    let (prefix, rest) = line.split_at(prefix.find(line).map_or(0, |found| found.end()));
    if prefix.is_empty() {
        return (None, rest.trim());
    }
    let rank = pattern!(
        r"(?i)\[(?:rank ?|default|[0-9]+,)?([0-9]{1,6})\]|pid=([0-9]+)|([a-z0-9_.-]+) +\||(?:^|[ \t])([0-9]{1,6}):(?:[ \t]|$)"
    );
    let found = rank.captures(prefix);
    (found.and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str())), rest.trim())
}

/// A hexadecimal number, with or without `0x`.
pub fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x").trim_start_matches("0X"), 16).ok()
}
