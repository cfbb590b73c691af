//! Line tables, run once and kept as sorted rows.

use std::ops::Range;

use gcnkit_debuginfo::AddressRange;
use gcnkit_debuginfo::line::{LineAction, LineProgram};

use super::{DwarfIndex, UnitIndex};
use crate::intervals::IntervalMap;
use crate::{Address, Line, Location, SourceFile};

#[derive(Clone, Copy)]
struct Row {
    file: u32,
    line: u32,
    column: u32,
    discriminator: u32,
}

#[derive(Default)]
pub(super) struct LineTable {
    /// The address of each row. They are apart so that a search touches less memory.
    addresses: Vec<u64>,
    rows: Vec<Row>,
    /// Each sequence's addresses and rows, the one that ends it included.
    sequences: Vec<(AddressRange, Range<usize>)>,
    by_address: IntervalMap,
}

impl LineTable {
    pub fn ranges(&self) -> impl Iterator<Item = AddressRange> {
        self.sequences.iter().map(|sequence| sequence.0)
    }
}

impl<'a> DwarfIndex<'a> {
    pub(super) fn line_table<'s>(&self, index: &'s UnitIndex<'a>) -> &'s LineTable {
        index.lines.get_or_init(|| {
            let program = index.unit.line_program().and_then(|program| self.faults.note(program));
            program.map(|program| self.run(index, &program)).unwrap_or_default()
        })
    }

    fn run(&self, index: &UnitIndex<'a>, program: &LineProgram<'a>) -> LineTable {
        let mut table = LineTable::default();
        let source = index.unit.dwarf().sections().get(program.section()).ok();
        let (mut first, mut section) = (0, None);
        for step in program.steps() {
            let step = match step {
                Ok(step) => step,
                Err(error) => {
                    self.faults.report(error);
                    break;
                }
            };
            if let (LineAction::Extended(gimli::DW_LNE_set_address, _), Some(source)) =
                (step.action, &source)
            {
                // The operand follows the escape, a length of one byte and the opcode.
                section = source.target_at(step.offset + 3);
            }
            let Some(row) = step.row else { continue };
            let file = row.file.try_into().unwrap_or(u32::MAX);
            table.addresses.push(row.address);
            table.rows.push(Row {
                file,
                line: row.line,
                column: row.column,
                discriminator: row.discriminator,
            });
            if row.ends_sequence {
                let range =
                    AddressRange { section, start: table.addresses[first], end: row.address };
                if self.is_kept(&range) {
                    table.sequences.push((range, first..table.rows.len()));
                }
                first = table.rows.len();
            }
        }
        table.by_address = IntervalMap::new(table.ranges().zip(0..));
        table
    }

    pub(super) fn line_in<'s>(
        &'s self,
        index: &'s UnitIndex<'a>,
        address: Address,
        skip_line_zero: bool,
    ) -> Option<Line<'s>> {
        let table = self.line_table(index);
        let sequence = table.sequences[table.by_address.get(address)?].1.clone();
        let (addresses, rows) = (&table.addresses[sequence.clone()], &table.rows[sequence]);
        let next = addresses.partition_point(|&start| start <= address.value);
        let exact = next.checked_sub(1)?;
        let nearest =
            skip_line_zero.then(|| rows[..next].iter().rposition(|row| row.line != 0)).flatten();
        let Row { file, line, column, discriminator } = rows[nearest.unwrap_or(exact)];
        Some(Line {
            location: Location {
                file: Some(self.file(index, file.into())?),
                line,
                column,
                discriminator,
            },
            end: *addresses.get(next)?,
            is_approximate: nearest.is_some_and(|nearest| nearest != exact),
        })
    }

    #[inline]
    pub(super) fn file<'s>(
        &self,
        index: &'s UnitIndex<'a>,
        number: u64,
    ) -> Option<&'s SourceFile<'a>> {
        let files = index.files.get_or_init(|| {
            let Some(Ok(program)) = index.unit.line_program() else { return Vec::new() };
            (0..=program.files.len() as u64).map(|number| source_file(&program, number)).collect()
        });
        files.get(usize::try_from(number).ok()?)?.as_ref()
    }
}

fn source_file<'a>(program: &LineProgram<'a>, number: u64) -> Option<SourceFile<'a>> {
    let (file, path) = (program.file(number)?, program.path(number)?);
    let name = program.text(&file.name)?;
    // Directory 0 is that of the compilation. Both it and the name end the full path.
    let directory =
        program.directory(file.directory).filter(|_| file.directory != 0).unwrap_or_default();
    let separator = usize::from(directory.last().is_some_and(|&last| last != b'/'));
    let relative_path =
        path[path.len().saturating_sub(directory.len() + separator + name.len())..].to_vec();
    let text = file.source.and_then(|source| program.text(&source)).filter(|text| !text.is_empty());
    Some(SourceFile { path, relative_path, text })
}
