//! Findings as text and as JSON.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use gcnkit::container::Image;
use gcnkit::demangle::demangle;
use gcnkit::lint::{Finding, Report, Site};
use serde::Serialize;

use crate::cli::console::{BAD, BOLD, Console, JsonList, Status, Stream};

/// What was checked.
#[derive(Serialize)]
pub struct Origin {
    file: String,
    /// `None` for assembly source.
    image: Option<usize>,
    #[serde(skip)]
    title: String,
}

impl Origin {
    pub fn source(name: &str) -> Self {
        Self { file: name.into(), image: None, title: name.into() }
    }

    /// The line of assembly source whose macro, repetition or include `site` is in.
    fn expanded_at(&self, site: &Site) -> Option<u32> {
        Some(site.line.as_ref()?.discriminator).filter(|&line| line != 0 && self.image.is_none())
    }

    pub fn image(image: &Image) -> Self {
        Self { file: image.place.to_string(), image: Some(image.index), title: image.to_string() }
    }
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    rule: &'static str,
    #[serde(flatten)]
    origin: &'a Origin,
    kernel: &'a str,
    #[serde(flatten)]
    site: JsonSite<'a>,
    message: &'a str,
    fix: &'a str,
    cause: Option<JsonSite<'a>>,
}

#[derive(Serialize)]
struct JsonSite<'a> {
    address: String,
    instruction: Option<&'a str>,
    source: Option<&'a str>,
    line: Option<u32>,
    expanded_at: Option<u32>,
}

impl<'a> JsonFinding<'a> {
    fn new(origin: &'a Origin, finding: &'a Finding) -> Self {
        let site = |site: &'a Site| JsonSite {
            address: format!("{:#x}", site.address),
            instruction: site.instruction.as_deref(),
            source: site.line.as_ref().map(|line| line.file.as_str()),
            line: site.line.as_ref().map(|line| line.number),
            expanded_at: origin.expanded_at(site),
        };
        Self {
            rule: finding.rule.name,
            origin,
            kernel: &finding.function,
            site: site(&finding.site),
            message: &finding.message,
            fix: &finding.fix,
            cause: finding.cause.as_ref().map(site),
        }
    }
}

/// Prints reports as they come, and their sum at the end.
pub struct Printer {
    json: Option<JsonList>,
    functions: usize,
    by_rule: BTreeMap<&'static str, usize>,
    passed_over: Vec<String>,
}

impl Printer {
    pub fn new(is_json: bool) -> Self {
        let json = is_json.then(|| JsonList::new("findings"));
        Self { json, functions: 0, by_rule: BTreeMap::new(), passed_over: Vec::new() }
    }

    pub fn pass_over(&mut self, what: impl Display) {
        self.passed_over.push(format!("not checked: {what}"));
    }

    pub fn print(&mut self, out: &mut Stream, origin: &Origin, report: Report) -> io::Result<()> {
        self.functions += report.functions - report.unchecked.len();
        let gaps = [("not checked", &report.unchecked), ("partly checked", &report.partly_checked)];
        for (how, gaps) in gaps {
            self.passed_over.extend(gaps.iter().map(|gap| {
                format!("{how}: {} in {}: {}", demangle(&gap.function), origin.title, gap.why)
            }));
        }
        for finding in &report.findings {
            *self.by_rule.entry(finding.rule.name).or_default() += 1;
            match &mut self.json {
                Some(list) => {
                    list.write(out, &JsonList::encode(&[JsonFinding::new(origin, finding)]))?
                }
                None => print_text(out, origin, finding)?,
            }
        }
        Ok(())
    }

    pub fn finish(self, console: &mut Console) -> io::Result<Status> {
        self.passed_over.iter().for_each(|what| console.note(what));
        let count: usize = self.by_rule.values().sum();
        let functions = counted(self.functions, "function");
        match self.json {
            Some(list) => list.finish(&mut console.out)?,
            None if self.functions == 0 && count == 0 => {}
            None if count == 0 => writeln!(console.out, "no findings in {functions}")?,
            None => {
                let parts: Vec<_> =
                    self.by_rule.iter().map(|(rule, count)| format!("{count} {rule}")).collect();
                writeln!(
                    console.out,
                    "{} in {functions}: {}",
                    counted(count, "finding"),
                    parts.join(", ")
                )?
            }
        }
        Ok(match count {
            0 if self.functions == 0 && !self.passed_over.is_empty() => Status::Trouble,
            0 => Status::Fine,
            _ => Status::Finding,
        })
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first line is as a compiler's, so that editors can jump to it.
fn print_text(out: &mut Stream, origin: &Origin, finding: &Finding) -> io::Result<()> {
    let line =
        |site: &Site| site.line.as_ref().map(|line| format!("{}:{}", line.file, line.number));
    out.styled(BOLD, line(&finding.site).as_ref().unwrap_or(&origin.title))?;
    write!(out, ": ")?;
    out.styled(BAD, finding.rule.name)?;
    writeln!(out, ": {}", finding.message)?;
    if !finding.function.is_empty() {
        write!(out, "  in {}", demangle(&finding.function))?;
        match origin.image.and(finding.site.line.as_ref()) {
            Some(_) => writeln!(out, ", of {}", origin.title)?,
            None => writeln!(out)?,
        }
    }
    let sites = finding.cause.iter().map(|cause| (' ', cause)).chain([('>', &finding.site)]);
    let place = |site: &Site| match (origin.image, line(site)) {
        (None, Some(line)) => match origin.expanded_at(site) {
            Some(outer) => format!("{line}, from line {outer}"),
            None => line,
        },
        (Some(_), Some(line)) => format!("{:#x} {line}", site.address),
        (_, None) => format!("{:#x}", site.address),
    };
    let rows: Vec<_> = sites
        .filter_map(|(mark, site)| Some((mark, place(site), site.instruction.as_ref()?)))
        .collect();
    let width = rows.iter().map(|row| row.1.chars().count()).max().unwrap_or(0);
    for (mark, place, instruction) in rows {
        writeln!(out, "  {mark} {place:width$}  {instruction}")?;
    }
    writeln!(out, "  fix: {}\n", finding.fix)
}
