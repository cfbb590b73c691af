//! Errors and warnings, with the lines and expansions that led to them.

use std::fmt;
use std::sync::Arc;

/// Whether a [`Diagnostic`] prevents output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It doesn't.
    Warning,
}

/// What text a [`Site`] is part of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Within {
    /// A file.
    File,
    /// An expansion of the macro with this name.
    Macro(String),
    /// A round of `.rept`, `.irp` or `.irpc`, from 1.
    Round(u64),
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The file in which the line is written; for a macro, that of its definition.
    pub file: Arc<str>,
    /// The line in that file, from 1.
    pub line: u64,
    /// The byte in the line, from 1.
    pub column: usize,
    /// The line, with any macro arguments filled in. Of a very long one, the part near the column.
    pub text: String,
    /// The offset of the column in `text`.
    pub caret: usize,
    /// What the line is part of.
    pub within: Within,
    /// The line within the whole expansion, as LLVM counts it.
    pub expansion_line: u64,
}

/// An error or a warning. It displays as several lines, each ending in a newline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Which of the two.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// What might be done about it.
    pub help: Option<String>,
    /// The source that was being assembled.
    pub file: Arc<str>,
    /// Where it is, then the statement that expanded or included that, and so on outwards. Empty if
    /// it concerns the source as a whole. The middle of a long chain is left out.
    pub sites: Vec<Site>,
}

impl Diagnostic {
    /// Displays it with lines in expansions named and numbered as LLVM does.
    pub fn in_llvm_style(&self) -> impl fmt::Display {
        Styled { diagnostic: self, is_llvm: true }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Styled { diagnostic: self, is_llvm: false }.fmt(f)
    }
}

struct Styled<'a> {
    diagnostic: &'a Diagnostic,
    is_llvm: bool,
}

impl Styled<'_> {
    fn show(
        &self,
        f: &mut fmt::Formatter<'_>,
        site: &Site,
        heading: fmt::Arguments,
    ) -> fmt::Result {
        let (file, line) = match site.within {
            Within::Macro(_) | Within::Round(_) if self.is_llvm => {
                ("<instantiation>", site.expansion_line)
            }
            _ => (&*site.file, site.line),
        };
        // Tabs are kept, so that the caret lines up however wide they are.
        let before = site.text.char_indices().take_while(|(offset, _)| *offset < site.caret);
        let indent: String = before.map(|(_, c)| if c == '\t' { c } else { ' ' }).collect();
        writeln!(f, "{file}:{line}:{}: {heading}\n{}\n{indent}^", site.column, site.text)
    }
}

impl fmt::Display for Styled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Diagnostic { severity, message, help, file, sites } = self.diagnostic;
        let kind = if *severity == Severity::Error { "error" } else { "warning" };
        match sites.first() {
            Some(site) => self.show(f, site, format_args!("{kind}: {message}"))?,
            None => writeln!(f, "{file}: {kind}: {message}")?,
        }
        if let Some(help) = help {
            writeln!(f, "help: {help}")?;
        }
        sites.iter().zip(sites.iter().skip(1)).try_for_each(|(inner, outer)| match &inner.within {
            Within::File => self.show(f, outer, format_args!("note: in the file included here")),
            Within::Macro(name) => {
                self.show(f, outer, format_args!("note: in the expansion of macro '{name}'"))
            }
            Within::Round(round) => {
                self.show(f, outer, format_args!("note: in round {round} of this repetition"))
            }
        })
    }
}

/// Suggests the one of `candidates` that `word` looks like a slip for.
pub(crate) fn suggest<'a>(
    word: &[u8],
    candidates: impl Iterator<Item = &'a [u8]>,
) -> Option<String> {
    let word = String::from_utf8_lossy(word.get(..80).unwrap_or(word));
    let most = (word.len() / 4).clamp(1, 3);
    let nearest =
        gcnkit_output::spelt_like(&word, most, candidates.map(String::from_utf8_lossy)).next()?;
    Some(format!("did you mean '{nearest}'?"))
}
