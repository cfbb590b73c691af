//! The text of `--verify`.

use super::printer::{DumpText, Printer};
use gcnkit_debuginfo::constants::{attribute_name, form_name, tag_name};
use gcnkit_debuginfo::info::{Dwarf, Unit};
use gcnkit_debuginfo::verify::{self, Fault, Finding};
use gcnkit_debuginfo::{AddressRange, SectionId};
use gcnkit_output::Text;
use std::collections::BTreeMap;

/// How many faults of each category were found.
pub type Tally = BTreeMap<&'static str, usize>;

struct Report<'p, 'a> {
    printer: &'p mut Printer<'a>,
}

/// Checks one object and prints the progress and the faults.
pub fn report<'a>(printer: &mut Printer<'a>, dwarf: &'a Dwarf<'a>) {
    let (sections, options) = (dwarf.sections(), printer.options);
    let wants = |id| options.request(id).is_some();
    let mut report = Report { printer };
    report.stage(".debug_abbrev", verify::abbreviations(sections));
    if wants(SectionId::Info) {
        report.info(dwarf);
    }
    if wants(SectionId::Line) {
        report.stage(".debug_line", verify::lines(dwarf));
    }
    if wants(SectionId::StrOffsets) {
        report.stage(".debug_str_offsets", verify::string_offsets(dwarf));
    }
    if sections.has(SectionId::Names) {
        report.stage(".debug_names", verify::names(dwarf));
    }
    // LLVM doesn't check frames, so they get a line only if they have faults.
    for id in [SectionId::Frame, SectionId::EhFrame].into_iter().filter(|&id| wants(id)) {
        let findings = verify::frames(sections, id);
        if !findings.is_empty() {
            report.stage(id.name(), findings);
        }
    }
    report.finish();
}

/// The file that `--verify-json` writes.
pub fn json(tally: &Tally) -> String {
    let categories: BTreeMap<_, _> = tally
        .iter()
        .map(|(name, count)| (name, serde_json::json!({"count": count, "details": {}})))
        .collect();
    serde_json::json!({"error-categories": categories, "error-count": tally.values().sum::<usize>()}).to_string()
}

impl<'a> Report<'_, 'a> {
    fn stage(&mut self, name: &str, findings: Vec<Finding<'a>>) {
        self.printer.out.text("Verifying ").text(name).text("...\n");
        self.findings(findings);
    }

    fn info(&mut self, dwarf: &'a Dwarf<'a>) {
        for (name, types) in
            [(".debug_info Unit Header Chain", false), (".debug_types Unit Header Chain", true)]
        {
            let errors = dwarf
                .errors()
                .iter()
                .filter(|error| error.section().starts_with(".debug_types") == types);
            self.stage(name, errors.cloned().map(Finding::from).collect());
        }
        for (name, split) in [("non-dwo Units", false), ("dwo Units", true)] {
            self.stage(name, Vec::new());
            self.units(
                dwarf.units().filter(|unit| unit.section().id.is_split() == split).collect(),
            );
        }
    }

    fn units(&mut self, units: Vec<Unit<'a>>) {
        for (&unit, number) in units.iter().zip(1usize..) {
            let out = self
                .printer
                .out
                .text("Verifying unit: ")
                .decimal(number)
                .text(" / ")
                .decimal(units.len());
            if let Some(name) = unit.top_string(gimli::DW_AT_name) {
                out.text(", \"").text(name).text("\"");
            }
            out.text("\n");
            self.findings(verify::unit(unit));
        }
    }

    fn findings(&mut self, findings: Vec<Finding<'a>>) {
        for Finding { fault, entries } in findings {
            let (category, message) = describe(&fault);
            *self.printer.tally.entry(category).or_default() += 1;
            if self.printer.options.show_faults {
                self.printer.out.text("error: ").text(message).text("\n");
                let nests = fault == Fault::OutsideParent;
                for (level, &entry) in entries.iter().enumerate() {
                    self.printer.entry(entry, if nests { 2 * level } else { 0 });
                }
                self.printer.out.text(if entries.is_empty() { "" } else { "\n" });
            }
        }
    }

    fn finish(self) {
        let out = &mut self.printer.out;
        if self.printer.options.show_tally && !self.printer.tally.is_empty() {
            out.text("error: Aggregated error counts:\n");
            for (category, count) in &self.printer.tally {
                out.format(format_args!("error: {category} occurred {count} time(s).\n"));
            }
        }
        out.text(if self.printer.tally.is_empty() { "No errors.\n" } else { "Errors detected.\n" });
    }
}

fn shown(range: &AddressRange) -> String {
    format!("[{:#018x}, {:#018x})", range.start, range.end)
}

fn named(name: Option<&str>, kind: &str, number: u16) -> String {
    String::from_utf8_lossy(Vec::new().constant(name, kind, number)).into_owned()
}

/// The category of a fault, and its message. Both are LLVM's where it has the same check.
fn describe(fault: &Fault) -> (&'static str, String) {
    let attribute = |name: &gimli::DwAt| named(attribute_name(*name), "AT", name.0);
    let tag = |tag: &gimli::DwTag| named(tag_name(*tag), "TAG", tag.0);
    match fault {
        Fault::Malformed(error) => ("Malformed data", error.to_string()),
        Fault::RepeatedAttribute(code, name) => (
            "Abbreviation declaration contains multiple attributes",
            format!(
                "Abbreviation declaration {code} contains multiple {} attributes.",
                attribute(name)
            ),
        ),
        Fault::WrongRoot(root) => (
            "Mismatched unit type",
            format!("Unit type and root DIE ({}) do not match:", tag(root)),
        ),
        Fault::ReferencePastUnit(form, offset, size) => (
            "Invalid CU offset",
            format!(
                "{} CU offset {offset:#010x} is invalid (must be less than CU size of {size:#010x}):",
                named(form_name(*form), "FORM", form.0)
            ),
        ),
        Fault::ReferenceToNoEntry(offset) => (
            "Invalid DIE reference",
            format!("invalid DIE reference {offset:#010x}. Offset is in between DIEs:"),
        ),
        Fault::WrongReferent(name, found) => (
            "Incompatible DIE reference",
            format!("DIE has {} with incompatible tag {}:", attribute(name), tag(found)),
        ),
        Fault::NoSuchFile(name, index) => (
            "Invalid file index",
            format!("DIE has {} with an invalid file index {index}:", attribute(name)),
        ),
        Fault::BackwardRange(range) => {
            ("Invalid address range", format!("Invalid address range {}", shown(range)))
        }
        Fault::OverlappingRanges(a, b) => (
            "DIE has overlapping DW_AT_ranges",
            format!(
                "DIE has overlapping ranges in DW_AT_ranges attribute: {} and {}",
                shown(a),
                shown(b)
            ),
        ),
        Fault::OverlappingEntries => {
            ("DIEs have overlapping address ranges", "DIEs have overlapping address ranges:".into())
        }
        Fault::OutsideParent => (
            "DIE address ranges are not contained by parent ranges",
            "DIE address ranges are not contained in its parent's ranges:".into(),
        ),
        Fault::Expression(error) => {
            ("Invalid DWARF expressions", format!("invalid DWARF expression in {error}"))
        }
        Fault::OverlappingFrames(section, [(first, a), (second, b)]) => (
            "FDEs have overlapping address ranges",
            format!(
                "FDEs have overlapping address ranges in {section}: {} at offset {first:#010x} and {} at offset {second:#010x}",
                shown(a),
                shown(b)
            ),
        ),
    }
}
