//! A body cut at its substitutions, so that expanding it is a few copies.

use std::ops::Range;

use super::Arguments;

enum Hole {
    None,
    Parameter(usize),
    /// `\@`: how many macros have been called.
    Calls,
    /// `\+`: how often this body has been expanded.
    Round,
}

/// Runs of a body, each with what follows it.
pub(super) struct Template(Vec<(Range<usize>, Hole)>);

fn name_length(text: &[u8]) -> usize {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
    text.iter().position(|byte| !is_name(byte)).unwrap_or(text.len())
}

impl Template {
    /// With `is_alternate`, a parameter needs no backslash, and an `&` after it is dropped. With
    /// `counts_calls`, `\@` is a substitution.
    pub fn new(body: &[u8], parameters: &[&[u8]], is_alternate: bool, counts_calls: bool) -> Self {
        let (mut runs, mut start, mut at) = (Vec::new(), 0, 0);
        while at < body.len() {
            if !is_alternate {
                at += memchr::memchr(b'\\', &body[at..]).unwrap_or(body.len() - at);
            }
            let (hole, length) = match body[at..] {
                [b'\\', b'(', b')', ..] => (Some(Hole::None), 3),
                [b'\\', b'@', ..] if counts_calls => (Some(Hole::Calls), 2),
                [b'\\', b'+', ..] => (Some(Hole::Round), 2),
                _ => {
                    let prefix = usize::from(body.get(at) == Some(&b'\\'));
                    let name = &body[at + prefix..][..name_length(&body[at + prefix..])];
                    let index = parameters
                        .iter()
                        .position(|&parameter| parameter == name)
                        .filter(|_| !name.is_empty());
                    let length = prefix + name.len();
                    let is_joined =
                        is_alternate && index.is_some() && body.get(at + length) == Some(&b'&');
                    (index.map(Hole::Parameter), length.max(1) + usize::from(is_joined))
                }
            };
            if let Some(hole) = hole {
                runs.push((start..at, hole));
                start = at + length;
            }
            at += length;
        }
        runs.push((start..body.len(), Hole::None));
        Self(runs)
    }

    /// Whether expanding it gives the body as it is.
    pub fn is_plain(&self) -> bool {
        self.0.len() == 1
    }

    /// The size of an expansion, but for its numbers.
    pub fn size(&self, arguments: &Arguments, first: usize) -> usize {
        let filling = |hole: &Hole| {
            if let Hole::Parameter(index) = hole { arguments.get(first + index).len() } else { 0 }
        };
        self.0
            .iter()
            .fold(0, |size: usize, (run, hole)| size.saturating_add(run.len() + filling(hole)))
    }

    /// Replaces `out` with an expansion, whose first parameter is argument number `first`.
    pub fn expand(
        &self,
        body: &[u8],
        arguments: &Arguments,
        first: usize,
        [calls, round]: [u64; 2],
        out: &mut Vec<u8>,
    ) {
        out.clear();
        let mut digits = itoa::Buffer::new();
        for (run, hole) in &self.0 {
            out.extend_from_slice(&body[run.clone()]);
            match hole {
                Hole::None => {}
                Hole::Parameter(index) => out.extend_from_slice(arguments.get(first + index)),
                Hole::Calls => out.extend_from_slice(digits.format(calls).as_bytes()),
                Hole::Round => out.extend_from_slice(digits.format(round).as_bytes()),
            }
        }
    }
}
