//! Checks the entries of a unit: references, strings, addresses, expressions and nesting.

use super::{Fault, Finding, is_discarded, overlaps};
use crate::expr::{Opcode, Operand, Operation};
use crate::info::{Attribute, Die, Unit, Value};
use crate::lists::Coverage;
use crate::{AddressRange, Problem, Section};

/// The faults in the entries of `unit`.
pub fn unit(unit: Unit<'_>) -> Vec<Finding<'_>> {
    let mut check = Check { unit, findings: Vec::new(), open: Vec::new() };
    check.root();
    for entry in unit.entries().filter(|entry| entry.abbreviation().is_some()) {
        for attribute in entry.attributes() {
            if let Err(fault) = check.attribute(entry, &attribute) {
                check.report(fault, [entry]);
            }
        }
        check.ranges(entry);
    }
    check.close(0);
    check.findings.extend(unit.error().cloned().map(Finding::from));
    check.findings
}

struct Check<'a> {
    unit: Unit<'a>,
    findings: Vec<Finding<'a>>,
    /// The ancestors of the current entry that have code.
    open: Vec<Scope<'a>>,
}

struct Scope<'a> {
    entry: Die<'a>,
    /// Sorted, with neighbours joined.
    ranges: Vec<AddressRange>,
    children: Vec<(Die<'a>, AddressRange)>,
}

impl Scope<'_> {
    fn contains(&self, inner: &AddressRange) -> bool {
        let after = self
            .ranges
            .partition_point(|outer| (outer.section, outer.start) <= (inner.section, inner.start));
        self.ranges[..after]
            .last()
            .is_some_and(|outer| outer.section == inner.section && inner.end <= outer.end)
    }
}

fn is_type(tag: gimli::DwTag) -> bool {
    let is_alias = matches!(
        tag,
        gimli::DW_TAG_typedef
            | gimli::DW_TAG_template_alias
            | gimli::DW_TAG_template_type_parameter
    );
    is_alias || crate::constants::tag_name(tag).is_none_or(|name| name.ends_with("_type"))
}

impl<'a> Check<'a> {
    fn report(&mut self, fault: Fault, entries: impl Into<Vec<Die<'a>>>) {
        self.findings.push(Finding { fault, entries: entries.into() });
    }

    fn root(&mut self) {
        let Some(root) = self.unit.root() else { return };
        let header = self.unit.header();
        let fits = match root.tag() {
            gimli::DW_TAG_type_unit => header.described_type.is_some(),
            gimli::DW_TAG_skeleton_unit => header.kind == gimli::DW_UT_skeleton,
            gimli::DW_TAG_compile_unit | gimli::DW_TAG_partial_unit => {
                header.described_type.is_none()
            }
            _ => false,
        };
        if !fits {
            self.report(Fault::WrongRoot(root.tag()), [root]);
        } else if let Some((_, offset)) =
            header.described_type.filter(|_| self.unit.described_type().is_none())
        {
            self.report(Fault::ReferenceToNoEntry(header.offset.wrapping_add(offset)), [root]);
        }
    }

    fn attribute(&self, entry: Die<'a>, attribute: &Attribute<'a>) -> Result<(), Fault> {
        let unit = self.unit;
        if let Some(bytes) = attribute.expression() {
            return self.expression(bytes, unit.section());
        }
        if let Some(list) = unit.location_list(attribute) {
            let list = list.map_err(Fault::Malformed)?;
            let section = *list.section();
            return list.into_iter().try_for_each(|item| match item.map_err(Fault::Malformed)? {
                (_, Coverage::Range(range)) if range.end < range.start => {
                    Err(Fault::BackwardRange(range))
                }
                (item, _) => {
                    item.expression.map_or(Ok(()), |bytes| self.expression(bytes, &section))
                }
            });
        }
        unit.string(attribute.value).transpose().map_err(Fault::Malformed)?;
        match (attribute.value, attribute.name) {
            (Value::UnitReference(_) | Value::SectionReference(_), _) => self.reference(attribute),
            (Value::AddressIndex(index, _), _) => self
                .address_index(index)
                .map_or(Ok(()), |problem| Err(Fault::Malformed(entry.error(problem)))),
            (_, gimli::DW_AT_decl_file | gimli::DW_AT_call_file) => match attribute.unsigned() {
                Some(index @ 1..)
                    if unit.top(gimli::DW_AT_stmt_list).is_some()
                        && unit.file_path(index).is_none() =>
                {
                    Err(Fault::NoSuchFile(attribute.name, index))
                }
                _ => Ok(()),
            },
            (_, gimli::DW_AT_stmt_list) => {
                unit.line_program().transpose().map(drop).map_err(Fault::Malformed)
            }
            _ => Ok(()),
        }
    }

    fn address_index(&self, index: u64) -> Option<Problem> {
        let is_missing =
            !self.unit.section().id.is_split() && self.unit.indexed_address(index).is_none();
        is_missing.then_some(Problem::Invalid("address index", index))
    }

    fn reference(&self, attribute: &Attribute) -> Result<(), Fault> {
        let header = self.unit.header();
        let size = header.end - header.offset;
        match (self.unit.follow(attribute.value), attribute.value) {
            (Some(target), _) => {
                let (name, tag) = (attribute.name, target.tag());
                let is_null = tag == gimli::DW_TAG_null && name != gimli::DW_AT_sibling;
                if is_null || name == gimli::DW_AT_type && !is_type(tag) {
                    return Err(Fault::WrongReferent(name, tag));
                }
                Ok(())
            }
            (_, Value::UnitReference(offset)) if offset >= size => {
                Err(Fault::ReferencePastUnit(attribute.form, offset, size))
            }
            // The unit's own error explains the references into its unreadable part.
            _ if self.unit.error().is_some() => Ok(()),
            (_, Value::UnitReference(offset)) => {
                Err(Fault::ReferenceToNoEntry(header.offset + offset))
            }
            (_, Value::SectionReference(offset)) => Err(Fault::ReferenceToNoEntry(offset)),
            _ => Ok(()),
        }
    }

    fn expression(&self, bytes: &'a [u8], section: &Section) -> Result<(), Fault> {
        let checked = self.unit.expression(bytes).check(&mut |operation| self.operation(operation));
        checked.map_err(|error| Fault::Expression(section.place_error(bytes, &error)))
    }

    fn operation(&self, operation: &Operation) -> Option<Problem> {
        if matches!(operation.opcode, Opcode::ADDRX | Opcode::GNU_ADDR_INDEX) {
            return self.address_index(operation.operands[0]);
        }
        operation.explicit_operands().find_map(|(kind, offset)| match kind {
            Operand::BaseType if offset != 0 => {
                let tag = self.unit.entry_at(offset).map(Die::tag);
                (tag != Some(gimli::DW_TAG_base_type))
                    .then_some(Problem::Invalid("base type reference", offset))
            }
            Operand::Reference => {
                let target = self.unit.follow(Value::SectionReference(offset));
                target.is_none().then_some(Problem::Invalid("entry reference", offset))
            }
            _ => None,
        })
    }

    /// Ends the scopes at `depth` and below.
    fn close(&mut self, depth: usize) {
        while let Some(mut scope) = self.open.pop_if(|scope| scope.entry.depth() >= depth) {
            for [(first, a), (second, b)] in overlaps(&mut scope.children) {
                // A linker may fold identical functions into one.
                if first != second && a != b {
                    self.report(Fault::OverlappingEntries, [first, second]);
                }
            }
        }
    }

    fn ranges(&mut self, entry: Die<'a>) {
        self.close(entry.depth());
        let mut ranges = match entry.ranges() {
            Ok(ranges) if ranges.is_empty() => return,
            Ok(ranges) => ranges,
            Err(error) => return self.report(Fault::Malformed(error), [entry]),
        };
        if let Some(&range) = ranges.iter().find(|range| range.end < range.start) {
            self.report(Fault::BackwardRange(range), [entry]);
        }
        let in_discarded = self
            .open
            .last()
            .is_some_and(|parent| parent.entry.depth() > 0 && parent.ranges.is_empty());
        let sections = self.unit.dwarf().sections();
        ranges.retain(|range| {
            range.start < range.end && !in_discarded && !is_discarded(range, sections)
        });
        let mut own: Vec<_> = ranges.iter().map(|&range| (entry, range)).collect();
        if let Some([(_, a), (_, b)]) = overlaps(&mut own).into_iter().find(|[a, b]| a.1 != b.1) {
            self.report(Fault::OverlappingRanges(a, b), [entry]);
        }
        // A function's code lies apart from that of the function in which it is declared.
        let is_function = entry.tag() == gimli::DW_TAG_subprogram;
        let parent = if is_function {
            self.open.first_mut().filter(|scope| scope.entry.depth() == 0)
        } else {
            self.open.last_mut()
        };
        if let Some(parent) = parent {
            parent.children.extend(&own);
            if !ranges.iter().all(|range| parent.contains(range)) {
                let parent = parent.entry;
                self.report(Fault::OutsideParent, [parent, entry]);
            }
        }
        ranges.sort();
        ranges.dedup_by(|next, joined| {
            let touches = next.section == joined.section && next.start <= joined.end;
            if touches {
                joined.end = joined.end.max(next.end);
            }
            touches
        });
        self.open.push(Scope { entry, ranges, children: Vec::new() });
    }
}
