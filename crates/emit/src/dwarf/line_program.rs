//! Encodes `.debug_line`.

use gimli::constants::*;
use rustc_hash::FxHashMap;

use super::line::Row;
use super::{ADDRESS_SIZE, Location, SourceFile, WORD};
use crate::object::push_leb;
use crate::{Emitter, Error, LateError, Section, Symbol};

const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
/// How many operands each standard opcode has, from opcode 1 on.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const OPCODE_BASE: u64 = OPERAND_COUNTS.len() as u64 + 1;
/// The words that `DW_LNS_const_add_pc` advances by.
const CONSTANT_ADVANCE: u64 = (255 - OPCODE_BASE) / LINE_RANGE;

/// Byte strings, numbered in the order in which they are first seen.
#[derive(Default)]
struct Numbered<'a> {
    list: Vec<&'a [u8]>,
    numbers: FxHashMap<&'a [u8], usize>,
}

impl<'a> Numbered<'a> {
    fn number(&mut self, text: &'a [u8]) -> usize {
        *self.numbers.entry(text).or_insert_with(|| {
            self.list.push(text);
            self.list.len() - 1
        })
    }
}

/// The content of `.debug_line_str`, with a label for each string.
#[derive(Default)]
struct Strings<'a> {
    texts: Numbered<'a>,
    labels: Vec<Symbol>,
}

impl Emitter {
    pub(crate) fn write_lines(&mut self) -> Result<(), Error> {
        let lines = std::mem::take(&mut self.lines);
        if let Some((_, (_, &(_, origin)))) =
            (1..).zip(&lines.files).find(|(expected, file)| expected != file.0)
        {
            let error = Error::Invalid("the file numbers before this one are not all assigned");
            self.errors.push(LateError { origin, error });
        }
        let is_needed = !self.is_text()
            && (lines.root.is_some() || !lines.files.is_empty() || !lines.sequences.is_empty());
        if !is_needed && lines.start.is_none() {
            return Ok(());
        }
        self.switch_section(&Section::named(".debug_line"))?;
        if let Some(start) = lines.start {
            self.place_label(start);
        }
        if self.is_text() {
            return Ok(());
        }
        let files: Vec<&SourceFile> = lines.files.values().map(|file| &file.0).collect();
        let directory = self.config.compilation_directory.clone().into_bytes();
        let mut strings = Strings::default();
        self.with_length(|emitter| {
            let version = emitter.config.dwarf_version;
            emitter.integer(version, 2);
            if version >= 5 {
                emitter.bytes(&[ADDRESS_SIZE, 0]);
            }
            emitter.with_length(|emitter| {
                emitter.bytes(if version >= 4 { &[WORD, 1] } else { &[WORD] });
                emitter.bytes(&[1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]);
                emitter.bytes(&OPERAND_COUNTS);
                if version >= 5 {
                    return emitter.write_files(
                        &directory,
                        lines.root.as_ref(),
                        &files,
                        &mut strings,
                    );
                }
                emitter.write_old_files(&files);
                Ok(())
            })?;
            lines
                .sequences
                .iter()
                .try_for_each(|(section, rows)| emitter.write_sequence(*section, rows))
        })?;
        if !strings.labels.is_empty() {
            self.switch_section(&Section::named(".debug_line_str"))?;
        }
        for (text, label) in strings.texts.list.into_iter().zip(strings.labels) {
            self.place_label(label);
            self.c_string(text);
        }
        Ok(())
    }

    /// The directories and files, before DWARF 5.
    fn write_old_files(&mut self, files: &[&SourceFile]) {
        let (directories, numbers) = directories(files);
        directories.iter().for_each(|directory| self.c_string(directory));
        self.integer(0, 1);
        for (file, directory) in files.iter().zip(numbers) {
            self.c_string(&file.name);
            self.uleb128(directory);
            self.bytes(&[0, 0]);
        }
        self.integer(0, 1);
    }

    fn write_files<'a>(
        &mut self,
        default_directory: &'a [u8],
        root: Option<&'a SourceFile>,
        files: &[&'a SourceFile],
        strings: &mut Strings<'a>,
    ) -> Result<(), Error> {
        let mut string = |emitter: &mut Self, text: &'a [u8]| {
            let number = strings.texts.number(text);
            strings.labels.resize_with(strings.texts.list.len(), || emitter.temporary());
            emitter.value(strings.labels[number], 4)
        };
        let (directories, numbers) = directories(files);
        let first = root.map(|root| &root.directory[..]).filter(|directory| !directory.is_empty());
        self.bytes(&[1, DW_LNCT_path.0 as u8, DW_FORM_line_strp.0 as u8]);
        self.uleb128(directories.len() as u64 + 1);
        for directory in [first.unwrap_or(default_directory)].into_iter().chain(directories) {
            string(self, directory)?;
        }
        let others = files.iter().copied().zip(numbers);
        let entries: Vec<_> = root
            .map(|root| (root, 0))
            .or(others.clone().next())
            .into_iter()
            .chain(others)
            .collect();
        let has_md5 = entries.iter().all(|entry| entry.0.md5.is_some());
        let has_source = entries.iter().any(|entry| entry.0.source.is_some());
        let columns = [
            (true, DW_LNCT_path, DW_FORM_line_strp),
            (true, DW_LNCT_directory_index, DW_FORM_udata),
            (has_md5, DW_LNCT_MD5, DW_FORM_data16),
            (has_source, DW_LNCT_LLVM_source, DW_FORM_line_strp),
        ];
        self.integer(2 + u8::from(has_md5) + u8::from(has_source), 1);
        for (_, content, form) in columns.into_iter().filter(|column| column.0) {
            self.uleb128(content.0);
            self.uleb128(form.0);
        }
        self.uleb128(entries.len() as u64);
        for (file, directory) in entries {
            string(self, &file.name)?;
            self.uleb128(directory);
            if let Some(md5) = file.md5.filter(|_| has_md5) {
                self.bytes(&md5);
            }
            if has_source {
                string(self, file.source.as_deref().unwrap_or_default())?;
            }
        }
        Ok(())
    }

    fn write_sequence(&mut self, section: usize, rows: &[Row]) -> Result<(), Error> {
        let initial = Location::new(1, 1, 0);
        let (mut last, mut address) = (initial, None::<u64>);
        let words = |from: u64, to: u64| to.saturating_sub(from) / u64::from(WORD);
        let has_discriminators = self.config.dwarf_version >= 4;
        for row in rows {
            match *row {
                Row::At(place, location) => {
                    let here = self.address(place);
                    // Subsections may put later rows at earlier addresses, which needs a new sequence.
                    if address.is_some_and(|from| from > here) {
                        end_sequence(self.data(), 1);
                        (last, address) = (initial, None);
                    }
                    change_state(self.data(), last, location, has_discriminators);
                    if address.is_none() {
                        self.bytes(&[0, ADDRESS_SIZE + 1, DW_LNE_set_address.0]);
                        let label = self.label_at(place);
                        self.value(label, ADDRESS_SIZE)?;
                    }
                    let lines = i64::from(location.line) - i64::from(last.line);
                    add_row(self.data(), lines, words(address.unwrap_or(here), here));
                    (last, address) = (location, Some(here));
                }
                Row::Break(place, label) => {
                    if let Some(from) = address.take() {
                        let words = words(from, self.address(place));
                        end_sequence(self.data(), words);
                    }
                    last = initial;
                    self.label(label)?;
                }
            }
        }
        if let Some(from) = address {
            let words = words(from, self.sections[section].size);
            end_sequence(self.data(), words);
        }
        Ok(())
    }
}

/// The directories of `files`, and each file's number in them, from 1; 0 if it has none.
fn directories<'a>(files: &[&'a SourceFile]) -> (Vec<&'a [u8]>, Vec<u64>) {
    let mut directories = Numbered::default();
    let number = |file: &&'a SourceFile| match &file.directory[..] {
        [] => 0,
        directory => directories.number(directory) as u64 + 1,
    };
    let numbers = files.iter().map(number).collect();
    (directories.list, numbers)
}

/// Sets every register but the line and the address.
fn change_state(out: &mut Vec<u8>, old: Location, new: Location, has_discriminators: bool) {
    let set = |out: &mut Vec<u8>, opcode: DwLns, old: u32, new: u32| {
        if old != new {
            out.push(opcode.0);
            push_leb(out, new.into(), false);
        }
    };
    set(out, DW_LNS_set_file, old.file, new.file);
    set(out, DW_LNS_set_column, old.column.into(), new.column.into());
    if new.discriminator != 0 && has_discriminators {
        let size = gimli::leb128::write::uleb128_size(new.discriminator.into());
        out.extend([0, size as u8 + 1, DW_LNE_set_discriminator.0]);
        push_leb(out, new.discriminator.into(), false);
    }
    set(out, DW_LNS_set_isa, old.isa.into(), new.isa.into());
    let marks = [
        (old.is_statement != new.is_statement, DW_LNS_negate_stmt),
        (new.basic_block, DW_LNS_set_basic_block),
        (new.prologue_end, DW_LNS_set_prologue_end),
        (new.epilogue_begin, DW_LNS_set_epilogue_begin),
    ];
    out.extend(marks.iter().filter(|mark| mark.0).map(|mark| mark.1.0));
}

/// Advances the line and the address and adds a row, in as few bytes as can be.
fn add_row(out: &mut Vec<u8>, mut lines: i64, words: u64) {
    let is_far = !(LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&lines);
    if is_far {
        out.push(DW_LNS_advance_line.0);
        push_leb(out, std::mem::take(&mut lines), true);
    }
    let special = |words: u64| {
        let opcode =
            words.checked_mul(LINE_RANGE)?.checked_add(OPCODE_BASE + (lines - LINE_BASE) as u64)?;
        u8::try_from(opcode).ok()
    };
    if (lines, words) == (0, 0) {
        out.push(DW_LNS_copy.0);
    } else if let Some(opcode) = special(words) {
        out.push(opcode);
    } else if let Some(opcode) = words.checked_sub(CONSTANT_ADVANCE).and_then(special) {
        out.extend([DW_LNS_const_add_pc.0, opcode]);
    } else {
        out.push(DW_LNS_advance_pc.0);
        push_leb(out, words as i64, false);
        out.extend(if is_far { Some(DW_LNS_copy.0) } else { special(0) });
    }
}

fn end_sequence(out: &mut Vec<u8>, words: u64) {
    if words == CONSTANT_ADVANCE {
        out.push(DW_LNS_const_add_pc.0);
    } else if words != 0 {
        out.push(DW_LNS_advance_pc.0);
        push_leb(out, words as i64, false);
    }
    out.extend([0, 1, DW_LNE_end_sequence.0]);
}
