//! One walk over a module, which notes where each position starts and what it refers to.

use gcnkit_container::spirv::{BadInstruction, DebugInfo, Instruction, instructions, op};
use rustc_hash::FxHashMap;

use super::{Body, Position, Run, SpirvIndex};
use crate::SourceFile;

/// Instructions of the debug sets, which agree on these numbers.
pub mod debug {
    pub const FUNCTION: u32 = 20;
    pub const BLOCK: u32 = 21;
    pub const DISCRIMINATOR: u32 = 22;
    pub const SCOPE: u32 = 23;
    pub const NO_SCOPE: u32 = 24;
    pub const INLINED_AT: u32 = 25;
    pub const SOURCE: u32 = 35;
    pub const FUNCTION_DEFINITION: u32 = 101;
    pub const LINE: u32 = 103;
    pub const NO_LINE: u32 = 104;
}

const DECORATION_LINKAGE: u32 = 41;
/// Where OpenCL's `DebugFunction` names its `OpFunction`.
const DESCRIBED_FUNCTION: usize = 9;

/// How a debug instruction is spelled.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Numbers are literals.
    OpenCl,
    /// Numbers are the IDs of constants.
    NonSemantic100,
    /// Also, `DebugInlinedAt` has a column.
    NonSemantic200,
}

/// A debug instruction, with only its own operands.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub kind: u32,
    pub dialect: Dialect,
    pub instruction: Instruction<'a>,
}

#[derive(Default)]
struct Walk<'a> {
    sets: FxHashMap<u32, Dialect>,
    names: FxHashMap<u32, &'a [u8]>,
    /// The `DebugFunction` of each `OpFunction`.
    descriptions: FxHashMap<u32, u32>,
    /// The function that is open, and its first word.
    function: Option<(u32, usize)>,
    /// Whether the open function has had a block.
    has_block: bool,
    position: Position,
}

impl<'a> SpirvIndex<'a> {
    pub(super) fn read(&mut self, module: &'a [u8]) -> Result<(), BadInstruction> {
        let (mut walk, mut last_change) = (Walk::default(), 0);
        instructions(module).try_for_each(|instruction| {
            let (instruction, before) = (instruction?, walk.position);
            self.note(instruction, &mut walk)?;
            if walk.position != before {
                let is_end = instruction.opcode == op::FUNCTION_END;
                let start = if is_end { instruction.end() } else { instruction.offset } as u64;
                // A scope and a line that change together make one position, with none between.
                let joined = self.runs.pop_if(|_| !is_end && last_change == instruction.offset);
                self.runs.push(Run {
                    start: joined.map_or(start, |run| run.start),
                    position: walk.position,
                });
                last_change = if is_end { 0 } else { instruction.end() };
            }
            Ok(())
        })
    }

    fn note(&mut self, at: Instruction<'a>, walk: &mut Walk<'a>) -> Result<(), BadInstruction> {
        match at.opcode {
            op::STRING => _ = self.strings.insert(at.word(0)?, at.text(1)?),
            op::CONSTANT => _ = self.constants.insert(at.word(1)?, at.word(2)?),
            op::NAME => _ = walk.names.entry(at.word(0)?).or_insert(at.text(1)?),
            op::ENTRY_POINT => _ = walk.names.insert(at.word(1)?, at.text(2)?),
            op::DECORATE if at.word(1)? == DECORATION_LINKAGE => {
                walk.names.insert(at.word(0)?, at.text(2)?);
            }
            op::EXT_INST_IMPORT => {
                let name = at.text(1)?;
                let dialect = match DebugInfo::of_set(name) {
                    DebugInfo::OpenCl => Dialect::OpenCl,
                    DebugInfo::NonSemantic if name.ends_with(b".200") => Dialect::NonSemantic200,
                    DebugInfo::NonSemantic => Dialect::NonSemantic100,
                    DebugInfo::None | DebugInfo::Lines => return Ok(()),
                };
                walk.sets.insert(at.word(0)?, dialect);
            }
            op::EXT_INST | op::EXT_INST_WITH_FORWARD_REFS => {
                if let Some(&dialect) = walk.sets.get(&at.word(2)?) {
                    let kind = at.word(3)?;
                    let instruction = Instruction { operands: &at.operands[4..], ..at };
                    self.note_debug(at.word(1)?, Entry { kind, dialect, instruction }, walk)?;
                }
            }
            op::LINE => self.set_line(walk, at.word(0)?, at.word(1)?, at.word(2)?),
            op::NO_LINE => self.set_line(walk, 0, 0, 0),
            op::FUNCTION => {
                (walk.function, walk.has_block) = (Some((at.word(1)?, at.offset)), false)
            }
            // A position lasts to the end of its block.
            op::LABEL if walk.has_block => walk.position = Position::default(),
            op::LABEL => walk.has_block = true,
            op::FUNCTION_END => {
                walk.position = Position::default();
                // One with no block is only declared.
                if let Some((id, start)) = walk.function.take().filter(|_| walk.has_block) {
                    self.functions.push(Body {
                        words: start as u64..at.end() as u64,
                        name: walk.names.get(&id).copied().filter(|name| !name.is_empty()),
                        description: walk.descriptions.get(&id).copied(),
                    });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn note_debug(
        &mut self,
        id: u32,
        entry: Entry<'a>,
        walk: &mut Walk<'a>,
    ) -> Result<(), BadInstruction> {
        let at = entry.instruction;
        match entry.kind {
            debug::SCOPE => {
                (walk.position.scope, walk.position.inlined_at) =
                    (at.word(0)?, at.get(1).unwrap_or(0));
            }
            debug::NO_SCOPE => (walk.position.scope, walk.position.inlined_at) = (0, 0),
            debug::LINE => {
                self.set_line(walk, at.word(0)?, self.number(entry, 1), self.number(entry, 3));
            }
            debug::NO_LINE => self.set_line(walk, 0, 0, 0),
            debug::SOURCE => self.add_file(id, at.word(0)?, at.get(1)),
            debug::FUNCTION_DEFINITION => _ = walk.descriptions.insert(at.word(1)?, at.word(0)?),
            debug::FUNCTION | debug::BLOCK | debug::DISCRIMINATOR | debug::INLINED_AT => {
                if entry.kind == debug::FUNCTION && entry.dialect == Dialect::OpenCl {
                    walk.descriptions
                        .extend(at.get(DESCRIBED_FUNCTION).map(|described| (described, id)));
                }
                self.entries.insert(id, entry);
            }
            _ => {}
        }
        Ok(())
    }

    /// `file` is a `DebugSource`, or an `OpString` as `OpLine` and Intel's `DebugLine` give.
    fn set_line(&mut self, walk: &mut Walk<'_>, file: u32, line: u32, column: u32) {
        if file != walk.position.file && !self.files.contains_key(&file) {
            self.add_file(file, file, None);
        }
        walk.position = Position { file, line, column, ..walk.position };
    }

    fn add_file(&mut self, id: u32, name: u32, text: Option<u32>) {
        let Some(path) = self.strings.get(&name) else { return };
        // The translator puts a checksum where the text belongs.
        let text = text.and_then(|text| self.strings.get(&text).copied());
        let text = text.filter(|text| text.contains(&b'\n'));
        let index = *self.file_numbers.entry(name).or_insert_with(|| {
            self.sources.push(SourceFile {
                path: path.to_vec(),
                relative_path: path.to_vec(),
                text,
            });
            self.sources.len() - 1
        });
        self.files.insert(id, index);
    }
}
