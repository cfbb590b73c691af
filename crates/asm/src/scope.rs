//! A text being read, and the statement that led to it. Lines are counted only when asked for.

use std::cell::Cell;
use std::sync::Arc;

use crate::macros::Macro;
use crate::source::Source;
use crate::{Site, Within};

/// How much of a line, on each side of the caret, a diagnostic shows.
const CONTEXT: usize = 200;

/// How many sites a diagnostic keeps from each end of a chain of expansions.
const CHAIN_ENDS: usize = 8;

pub(crate) enum Kind<'a> {
    File(&'a Source<'a>),
    Macro(&'a Macro),
    /// A round, from 0, of the body at offset `body` of the parent.
    Round {
        body: usize,
        round: u64,
    },
}

pub(crate) struct Scope<'a> {
    pub text: &'a [u8],
    pub kind: Kind<'a>,
    /// The text that led here, and the offset of the statement in it that did.
    pub parent: Option<(&'a Scope<'a>, usize)>,
    /// The last offset whose line was asked for, and the newlines before it.
    counted: Cell<(usize, u64)>,
}

fn newlines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

impl<'a> Scope<'a> {
    pub fn new(text: &'a [u8], kind: Kind<'a>, parent: Option<(&'a Scope<'a>, usize)>) -> Self {
        Self { text, kind, parent, counted: Cell::default() }
    }

    fn newlines_before(&self, at: usize) -> u64 {
        let (at, (last, count)) = (at.min(self.text.len()), self.counted.get());
        let between = newlines(&self.text[at.min(last)..at.max(last)]);
        let count = if at < last { count - between } else { count + between };
        self.counted.set((at, count));
        count
    }

    /// The file and line in which the text at offset `at` is written.
    pub fn written_at(&self, at: usize) -> (&Arc<str>, u64) {
        let (file, first_line) = match (&self.kind, self.parent) {
            (Kind::File(source), _) => (&source.name, 1),
            (Kind::Macro(definition), _) => (&definition.file, definition.line),
            (&Kind::Round { body, .. }, Some((parent, _))) => parent.written_at(body),
            (Kind::Round { .. }, None) => unreachable!("a repetition is part of some text"),
        };
        (file, first_line + self.newlines_before(at))
    }

    /// This scope with `at`, then each that it is part of with the offset that led to it.
    pub fn chain(&'a self, at: usize) -> impl Iterator<Item = (&'a Scope<'a>, usize)> {
        std::iter::successors(Some((self, at)), |(scope, _)| scope.parent)
    }

    /// The innermost file, and the offset in it of the statement that `at` comes from.
    pub fn file_position(&'a self, at: usize) -> (&'a Scope<'a>, usize) {
        self.chain(at).find(|(scope, _)| matches!(scope.kind, Kind::File(_))).unwrap_or((self, at))
    }

    pub fn sites(&self, at: usize) -> Vec<Site> {
        let length = self.chain(at).count();
        let kept = self
            .chain(at)
            .enumerate()
            .filter(|(index, _)| *index < CHAIN_ENDS || index + CHAIN_ENDS >= length);
        kept.map(|(_, (scope, at))| scope.site(at)).collect()
    }

    fn site(&self, at: usize) -> Site {
        let (before, after) = self.text.split_at(at.min(self.text.len()));
        let before = &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..];
        let after = &after[..after.len().min(CONTEXT)];
        let after = &after[..memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len())];
        let shown = String::from_utf8_lossy(&before[before.len().saturating_sub(CONTEXT)..]);
        let (file, line) = self.written_at(at);
        let (within, earlier_lines) = match self.kind {
            Kind::File(_) => (Within::File, 0),
            Kind::Macro(definition) => {
                (Within::Macro(String::from_utf8_lossy(&definition.name).into()), 0)
            }
            Kind::Round { round, .. } => (Within::Round(round + 1), round * newlines(self.text)),
        };
        Site {
            file: file.clone(),
            line,
            column: before.len() + 1,
            caret: shown.len(),
            text: (shown + String::from_utf8_lossy(after)).into(),
            within,
            expansion_line: earlier_lines + self.newlines_before(at) + 1,
        }
    }
}
