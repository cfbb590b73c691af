//! The timestamps and tags that launchers put before each line.

/// Who printed a line: a word such as `rank `, and a number or name.
pub type Process<'a> = (&'static str, &'a str);

/// Remembers the last prefix, since the next is mostly the same.
#[derive(Default)]
pub struct Prefixes<'a> {
    last: &'a str,
    process: Option<Process<'a>>,
}

impl<'a> Prefixes<'a> {
    /// The process that the line's prefix names, and what follows the prefix.
    pub fn split(&mut self, line: &'a str) -> (Option<Process<'a>>, &'a str) {
        let (prefix, rest) = line.split_at(length(line));
        if prefix != self.last {
            (self.last, self.process) = (prefix, process(prefix));
        }
        (self.process, rest.trim())
    }
}

fn length(line: &str) -> usize {
    let is_opening = |c: char| matches!(c, '[' | '(' | '0'..='9');
    if !line.trim_start().starts_with(is_opening) && !line.contains('|') {
        return 0;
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
    prefix.find(line).map_or(0, |found| found.end())
}

fn process(prefix: &str) -> Option<Process<'_>> {
    /// What each group of the pattern captures.
    const KINDS: [&str; 4] = ["rank ", "pid ", "", "rank "];
    if prefix.is_empty() {
        return None;
    }
    let names = pattern!(
        r"(?i)\[(?:rank ?|default|[0-9]+,)?([0-9]{1,6})\]|pid=([0-9]+)|([a-z0-9_.-]+) +\||(?:^|[ \t])([0-9]{1,6}):(?:[ \t]|$)"
    );
    let found = names.captures(prefix)?;
    KINDS
        .into_iter()
        .zip(found.iter().skip(1))
        .find_map(|(kind, name)| Some((kind, name?.as_str())))
}
