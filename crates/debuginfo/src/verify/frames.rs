//! Checks call frame information: that it decodes, makes rows, and covers no address twice.

use super::{Fault, Finding, is_discarded, overlaps};
use crate::cfi::{Action, CfaRule, Entry, Fde, FrameTable, Instructions, Rule};
use crate::expr::{Opcode, Operand, Operation};
use crate::{Problem, Section, SectionId, Sections};

/// The faults in the frame section `id`.
pub fn frames<'a>(sections: &Sections, id: SectionId) -> Vec<Finding<'a>> {
    let section = match sections.get(id) {
        Ok(section) => section,
        Err(error) => return vec![error.into()],
    };
    let mut faults = Vec::new();
    let mut covered = Vec::new();
    for entry in FrameTable::new(section).entries() {
        let checked = match entry {
            Err(error) => Err(Fault::Malformed(error)),
            Ok(Entry::Terminator(_)) => Ok(()),
            Ok(Entry::Cie(cie)) => expressions(cie.instructions(), &section),
            Ok(Entry::Fde(fde)) => {
                let range = fde.range();
                if !is_discarded(&range, sections) {
                    covered.push((fde.extent.offset, range));
                }
                expressions(fde.instructions(), &section)
                    .and_then(|()| rows(&fde).map_err(Fault::Malformed))
            }
        };
        faults.extend(checked.err());
    }
    faults.extend(
        overlaps(&mut covered).into_iter().map(|pair| Fault::OverlappingFrames(id.name(), pair)),
    );
    faults.into_iter().map(Finding::from).collect()
}

fn rows(fde: &Fde) -> crate::Result<()> {
    let mut rows = fde.rows()?;
    while let Some(row) = rows.next_row()? {
        if row.start.wrapping_sub(fde.start.value) > fde.size {
            let problem = Problem::Malformed("the FDE has a row past the end of its range");
            return Err(fde.extent.body.at(fde.extent.offset).error(problem));
        }
    }
    Ok(())
}

fn expressions(mut instructions: Instructions, section: &Section) -> Result<(), Fault> {
    instructions.try_for_each(|instruction| match instruction.map_err(Fault::Malformed)?.action {
        Action::Cfa(CfaRule::Expression(expression))
        | Action::Set(_, Rule::Expression(expression) | Rule::ValueExpression(expression)) => {
            expression
                .check(&mut forbidden)
                .map_err(|error| Fault::Expression(section.place_error(expression.bytes, &error)))
        }
        _ => Ok(()),
    })
}

/// Operations that need a context which unwinding doesn't have.
const NEED_CONTEXT: [Opcode; 9] = [
    Opcode::PUSH_LANE,
    Opcode::FBREG,
    Opcode::CALL_FRAME_CFA,
    Opcode::ENTRY_VALUE,
    Opcode::PUSH_OBJECT_ADDRESS,
    Opcode::ADDRX,
    Opcode::CONSTX,
    Opcode::CALL2,
    Opcode::CALL4,
];

fn forbidden(operation: &Operation) -> Option<Problem> {
    let needs_entries = |kind: &Operand| matches!(kind, Operand::BaseType | Operand::Reference);
    (NEED_CONTEXT.contains(&operation.opcode)
        || operation.opcode.operands().iter().any(needs_entries))
    .then_some(Problem::Malformed("operation is not allowed in call frame information"))
}
