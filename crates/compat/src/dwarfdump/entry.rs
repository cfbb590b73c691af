//! One entry with its attributes, each shown by what it means.

use super::printer::{DumpText, Printer, Style};
use gcnkit_debuginfo::constants::{attribute_name, form_name, tag_name, value_name};
use gcnkit_debuginfo::info::{Attribute, Die, Unit, Value};
use gcnkit_debuginfo::lists::List;
use gcnkit_debuginfo::{Result, Spelling, append_type_name};
use gcnkit_output::Text;

/// The width of the offset that starts an entry's line.
const OFFSET_WIDTH: usize = 12;

/// Bounds the memory that spelled types take, whatever the size of the input.
const MAX_CACHED_TYPES: usize = 1 << 14;

impl<'a> Printer<'a> {
    /// `entry` and its attributes, moved right by `indent`.
    pub fn entry(&mut self, entry: Die<'a>, indent: usize) {
        if !self.style.diff {
            self.out.text("\n").prefixed(entry.offset(), 8).text(": ");
        }
        self.out.spaces(indent);
        let Some(abbreviation) = entry.abbreviation() else {
            self.out.text("NULL\n");
            return;
        };
        self.out.constant(tag_name(abbreviation.tag), "TAG", abbreviation.tag.0);
        if self.style.verbose {
            self.out.text(" [").decimal(abbreviation.code);
            self.out.text(if abbreviation.has_children { "] *" } else { "]  " });
            if let Some(parent) = entry.parent() {
                self.out.text(" (").prefixed(parent.offset(), 8).text(")");
            }
        }
        self.out.text("\n");
        for attribute in entry.attributes() {
            let Attribute { name, form, .. } = attribute;
            self.out.spaces(OFFSET_WIDTH + indent + 2).constant(attribute_name(name), "AT", name.0);
            if self.style.verbose || self.style.show_form {
                self.out.text(" [").constant(form_name(form), "FORM", form.0).text("]");
            }
            self.out.text("\t(");
            let printed = self.attribute(entry, &attribute, OFFSET_WIDTH + indent + 5);
            self.note(printed);
            self.out.text(")\n");
        }
    }

    /// `indent` is that of the lines of a list.
    fn attribute(
        &mut self,
        entry: Die<'a>,
        attribute: &Attribute<'a>,
        indent: usize,
    ) -> Result<()> {
        let unit = entry.unit();
        if let Some(bytes) = attribute.expression() {
            self.expression(unit.expression(unit.section().as_stored(bytes)), Some(unit));
            return Ok(());
        }
        if let Some(list) = unit.location_list(attribute) {
            if let Value::ListIndex(_) = attribute.value {
                self.value(attribute, unit.into())?;
            }
            return self.locations(list?, unit, indent);
        }
        match attribute.value {
            Value::Constant(_) | Value::Signed(_) if self.constant(entry, attribute) => {}
            Value::Address(u64::MAX)
                if attribute.name == gimli::DW_AT_low_pc && !self.style.verbose =>
            {
                self.out.text("dead code");
            }
            Value::UnitReference(_) | Value::SectionReference(_) | Value::Signature(_) => {
                self.value(attribute, unit.into())?;
                self.referent(entry, attribute);
            }
            _ => self.value(attribute, unit.into())?,
        }
        if attribute.name == gimli::DW_AT_ranges {
            self.ranges(unit, attribute, indent)?;
        }
        Ok(())
    }

    /// Prints a constant that means more than its form tells, or returns false.
    fn constant(&mut self, entry: Die, attribute: &Attribute) -> bool {
        let Some(number) = attribute.unsigned() else { return false };
        let (unit, Style { verbose, show_form, diff, .. }) = (entry.unit(), self.style);
        match attribute.name {
            gimli::DW_AT_decl_line
            | gimli::DW_AT_decl_column
            | gimli::DW_AT_call_line
            | gimli::DW_AT_call_column
            | gimli::DW_AT_language_version => _ = self.out.decimal(number),
            gimli::DW_AT_decl_file | gimli::DW_AT_call_file => {
                let Some(path) = unit.file_path(number) else { return false };
                self.out.text("\"").text(path).text("\"");
            }
            gimli::DW_AT_high_pc if !verbose && !show_form => {
                let low = entry.attribute(gimli::DW_AT_low_pc).and_then(|low| unit.address(&low));
                let Some(low) = low.filter(|low| low.value != u64::MAX) else { return diff };
                self.known_address(low.plus(number), unit.header().encoding.address_size);
            }
            name => return value_name(name, number).map(|name| self.out.text(name)).is_some(),
        }
        true
    }

    /// The name of the entry that `attribute` refers to.
    fn referent(&mut self, entry: Die<'a>, attribute: &Attribute) {
        let target = || entry.unit().follow(attribute.value);
        let start = if self.style.diff { "\"" } else { " \"" };
        match attribute.name {
            gimli::DW_AT_type | gimli::DW_AT_containing_type => {
                let Some(target) = target().filter(|target| target.abbreviation().is_some()) else {
                    return;
                };
                self.out.text(start);
                self.type_name(target);
                self.out.text("\"");
            }
            gimli::DW_AT_abstract_origin
            | gimli::DW_AT_specification
            | gimli::DW_AT_call_origin
            | gimli::DW_AT_import => {
                if let Some(name) =
                    target().and_then(|target| target.linkage_name().or_else(|| target.name()))
                {
                    self.out.text(start).text(name).text("\"");
                }
            }
            _ => {}
        }
    }

    fn type_name(&mut self, entry: Die<'a>) {
        if let Some(name) = self.type_names.get(&entry) {
            self.out.text(name);
            return;
        }
        if self.type_names.len() == MAX_CACHED_TYPES {
            self.type_names.clear();
        }
        let start = self.out.len();
        append_type_name(&mut self.out, Some(entry.definition()), Spelling::Llvm);
        self.type_names.insert(entry, self.out[start..].into());
    }

    fn locations(&mut self, list: List, unit: Unit, indent: usize) -> Result<()> {
        let start = unit.slice(list.section().id).1;
        self.out.prefixed(list.offset().wrapping_sub(start), 8).text(": ");
        self.location_list(list, Some(unit), unit.header().encoding, indent, false)
    }

    fn ranges(&mut self, unit: Unit, attribute: &Attribute, indent: usize) -> Result<()> {
        let list = unit.range_list(attribute).transpose()?;
        let Some(list) = list.filter(|_| !self.style.diff) else { return Ok(()) };
        let encoding = unit.header().encoding;
        if matches!(attribute.value, Value::ListIndex(_)) {
            self.out.prefixed(list.offset(), 8);
        }
        for range in list.relative().ranges() {
            let range = range?;
            self.out.text("\n").spaces(indent);
            self.range(range, encoding.address_size);
        }
        Ok(())
    }
}
