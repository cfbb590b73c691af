//! A diff as a table, or as Markdown.

use std::io::{self, Write};

use gcnkit::inspect::diff::{Change, Diff};
use gcnkit::inspect::{KernelInfo, Metric};

use super::Report;
use crate::cli::console::{BAD, Stream};
use crate::cli::table::{Table, counted, one_line, shorten};

/// These keep a comment within the 65,536 characters that GitHub takes.
const MARKDOWN_ROWS: usize = 100;
const MARKDOWN_NAME_WIDTH: usize = 160;

struct Row<'a> {
    verdict: &'static str,
    kernel: &'a KernelInfo,
    figures: String,
    old_name: Option<&'a str>,
}

impl<'a> Row<'a> {
    fn changed(change: &'a Change) -> Self {
        let value = |metric: &Metric, kernel| (metric.of)(kernel).unwrap_or_default();
        let describe = |metric: &Metric| format!("{} {} → {}", metric.name, value(metric, &change.old), value(metric, &change.new));
        let worse = change.metrics().filter(|metric| change.worsening(metric) > 0).count();
        let verdict = match (worse, change.metrics().count() - worse) {
            (0, 0) => "renamed",
            (0, _) => "better",
            (_, 0) => "worse",
            _ => "mixed",
        };
        let figures = change.metrics().map(describe).collect::<Vec<_>>().join(", ");
        Self { verdict, kernel: &change.new, figures, old_name: change.is_renamed().then_some(&change.old.demangled) }
    }

    fn one_sided(verdict: &'static str, kernel: &'a KernelInfo) -> Self {
        let is_shown = |metric: &&Metric| metric.should_be_zero || ["occupancy", "vgprs"].contains(&metric.name);
        let describe = |metric: &Metric| Some(format!("{} {}", metric.name, (metric.of)(kernel).filter(|&value| value > 0)?));
        let figures = Metric::ALL.iter().filter(is_shown).filter_map(describe).collect::<Vec<_>>().join(", ");
        Self { verdict, kernel, figures, old_name: None }
    }
}

fn rows(diff: &Diff) -> impl Iterator<Item = Row<'_>> {
    let added = diff.added.iter().map(|kernel| Row::one_sided("added", kernel));
    let removed = diff.removed.iter().map(|kernel| Row::one_sided("removed", kernel));
    diff.changed.iter().map(Row::changed).chain(added).chain(removed)
}

fn summary(diff: &Diff) -> String {
    let changed = counted(diff.changed.len(), "kernel");
    format!("{changed} changed, {} added, {} removed, {} unchanged", diff.added.len(), diff.removed.len(), diff.unchanged)
}

fn failures(report: &Report) -> Option<String> {
    let each = report.failed.iter().map(|failure| format!("{} ({})", failure.gate, counted(failure.kernels, "kernel")));
    each.reduce(|all, next| format!("{all}, {next}"))
}

pub fn text(report: &Report, out: &mut Stream) -> io::Result<()> {
    let mut table = Table::new(&["change", "target", "kernel"]);
    for row in rows(&report.diff) {
        table.cell(row.verdict).cell(&row.kernel.target).cell(&row.kernel.demangled);
        let notes = [row.old_name.map(|name| format!("was {name}")), Some(row.figures).filter(|text| !text.is_empty())];
        notes.into_iter().flatten().for_each(|note| table.note(note));
    }
    table.print(out)?;
    writeln!(out, "{}", summary(&report.diff))?;
    if let Some(failures) = failures(report) {
        out.styled(BAD, "Failed")?;
        writeln!(out, " on {failures}")?;
    }
    Ok(())
}

/// `text` as a code span, in which nothing can end the span or the cell.
fn code(text: &str) -> String {
    format!("`{}`", shorten(&one_line(text), MARKDOWN_NAME_WIDTH).replace(['`', '\\'], "'").replace('|', "\\|"))
}

pub fn markdown(report: &Report, out: &mut Stream) -> io::Result<()> {
    let diff = &report.diff;
    writeln!(out, "### GPU kernels\n\n{}.", summary(diff))?;
    if let Some(failures) = failures(report) {
        writeln!(out, "\n**Failed** on {failures}.")?;
    }
    let count = diff.changed.len() + diff.added.len() + diff.removed.len();
    if count > 0 {
        writeln!(out, "\n| Change | Kernel | Target | Figures |\n|---|---|---|---|")?;
    }
    for Row { verdict, kernel, figures, old_name } in rows(diff).take(MARKDOWN_ROWS) {
        let was = old_name.map(|name| format!(" (was {})", code(name))).unwrap_or_default();
        writeln!(out, "| {verdict} | {}{was} | {} | {figures} |", code(&kernel.demangled), code(&kernel.target))?;
    }
    if count > MARKDOWN_ROWS {
        writeln!(out, "\nAnd {} more, which `gcnkit diff` lists.", count - MARKDOWN_ROWS)?;
    }
    Ok(())
}
