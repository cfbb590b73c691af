//! The files and rows of the line table.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::section::Place;
use crate::{Emitter, Error, Symbol};

/// A file that code comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFile {
    /// Its directory; if empty, that is the first part of its name.
    pub directory: Vec<u8>,
    /// Its name.
    pub name: Vec<u8>,
    /// The MD5 of its content. It is recorded only if every file has one.
    pub md5: Option<[u8; 16]>,
    /// Its content, to be embedded.
    pub source: Option<Vec<u8>>,
}

impl SourceFile {
    /// The file at `path`.
    pub fn new(path: impl AsRef<[u8]>) -> Self {
        Self { name: path.as_ref().into(), ..Self::default() }
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The number given to [`Emitter::file`].
    pub file: u32,
    /// From 1; 0 for code that belongs to no line.
    pub line: u32,
    /// From 1; 0 for the whole line.
    pub column: u16,
    /// Tells apart blocks of code that have the same line and column.
    pub discriminator: u32,
    /// The instruction set's number, which AMDGPU doesn't use.
    pub isa: u8,
    /// Whether this is a good place for a breakpoint on its line.
    pub is_statement: bool,
    /// Whether a basic block starts here.
    pub basic_block: bool,
    /// Whether the function's prologue has ended here.
    pub prologue_end: bool,
    /// Whether the function's epilogue starts here.
    pub epilogue_begin: bool,
}

impl Location {
    /// A statement at this place.
    pub fn new(file: u32, line: u32, column: u16) -> Self {
        Self { file, line, column, is_statement: true, ..Self::default() }
    }
}

pub(super) enum Row {
    At(Place, Location),
    /// Ends the sequence here, and defines the symbol as the start of the next.
    Break(Place, Symbol),
}

#[derive(Default)]
pub(crate) struct Lines {
    /// File 0: the main source file, in the directory of the compilation.
    pub(super) root: Option<SourceFile>,
    /// The other files, each with its origin.
    pub(super) files: BTreeMap<u32, (SourceFile, u32)>,
    current: Option<Location>,
    /// Whether the next bytes start a row.
    pub is_pending: bool,
    /// The rows of each section that has any, in the order of their first rows.
    pub(super) sequences: Vec<(usize, Vec<Row>)>,
    sequence_indices: FxHashMap<usize, usize>,
    /// The start of the table, if something refers to it.
    pub(super) start: Option<Symbol>,
}

impl Emitter {
    /// Gives `file` a number for [`Location`]s. Numbers from 1 on must leave no holes by the end.
    /// File 0 is the main source file; naming it selects DWARF 5.
    pub fn file(&mut self, number: u32, mut file: SourceFile) -> Result<(), Error> {
        if number == 0 {
            self.config.dwarf_version = 5;
            self.print_file(0, &file);
            self.lines.root = Some(file);
            return Ok(());
        }
        if self.lines.files.contains_key(&number) {
            return Err(Error::Invalid("file number already allocated"));
        }
        if self.lines.root.as_ref().is_some_and(|root| root.directory == file.directory) {
            file.directory.clear();
        }
        if file.name.is_empty() {
            file = SourceFile { directory: Vec::new(), name: b"<stdin>".into(), ..file };
        }
        if let Some(slash) = memchr::memrchr(b'/', &file.name).filter(|_| file.directory.is_empty())
        {
            file.directory = file.name.drain(..=slash).take(slash.max(1)).collect();
        }
        self.print_file(number, &file);
        self.lines.files.insert(number, (file, self.origin));
        Ok(())
    }

    /// Gives `file` the next free number from 1 on.
    pub fn next_file(&mut self, file: SourceFile) -> Result<u32, Error> {
        let number =
            self.lines.files.last_key_value().map_or(1, |(last, _)| last.saturating_add(1));
        self.file(number, file).map(|()| number)
    }

    fn print_file(&mut self, number: u32, file: &SourceFile) {
        let Some(mut text) = self.printer() else { return };
        text.directive(".file").number(number).text(" ");
        if !file.directory.is_empty() {
            text.string(&file.directory).text(" ");
        }
        text.string(&file.name);
        if let Some(md5) = file.md5 {
            text.text(format!(" md5 {:#034x}", u128::from_be_bytes(md5)));
        }
        if let Some(source) = &file.source {
            text.text(" source ").string(source);
        }
        text.end();
    }

    pub(crate) fn has_file(&self, number: u32) -> bool {
        if number == 0 {
            self.config.dwarf_version >= 5
        } else {
            self.lines.files.contains_key(&number)
        }
    }

    /// Whether the last location given was a statement, or there was none.
    pub fn is_at_statement(&self) -> bool {
        self.lines.current.is_none_or(|location| location.is_statement)
    }

    /// Says that the next instruction comes from `location`.
    #[inline]
    pub fn location(&mut self, location: Location) -> Result<(), Error> {
        if !self.has_file(location.file) {
            return Err(Error::Invalid("unassigned file number"));
        }
        if self.is_text() {
            self.print_location(location);
        } else if self.lines.is_pending {
            self.add_line_row();
        }
        self.lines.current = Some(location);
        self.lines.is_pending = true;
        Ok(())
    }

    fn print_location(&mut self, location: Location) {
        let was_statement = self.is_at_statement();
        let Some(mut text) = self.printer() else { return };
        text.directive(".loc").list(
            [location.file, location.line, location.column.into()],
            " ",
            |text, number| text.number(number),
        );
        let marks = [
            (location.basic_block, " basic_block"),
            (location.prologue_end, " prologue_end"),
            (location.epilogue_begin, " epilogue_begin"),
            (location.is_statement && !was_statement, " is_stmt 1"),
            (!location.is_statement && was_statement, " is_stmt 0"),
        ];
        text.list(marks.into_iter().filter(|mark| mark.0), "", |text, mark| text.text(mark.1));
        let numbers = [(" isa ", location.isa.into()), (" discriminator ", location.discriminator)];
        text.list(numbers.into_iter().filter(|number| number.1 != 0), "", |text, number| {
            text.text(number.0).number(number.1)
        });
        text.comment().text(":").number(location.line).text(":").number(location.column).end();
    }

    /// Ends the line table's sequence here, and defines `symbol` as the start of the next one.
    pub fn line_sequence_label(&mut self, symbol: Symbol) {
        match self.printer() {
            Some(mut text) => text.directive(".loc_label").symbol(symbol).end(),
            None => self.push_row(Row::Break(self.place(), symbol)),
        }
    }

    pub(crate) fn add_line_row(&mut self) {
        self.lines.is_pending = false;
        self.push_row(Row::At(self.place(), self.lines.current.unwrap_or_default()));
    }

    fn push_row(&mut self, row: Row) {
        let section = self.section_index();
        let Lines { sequences, sequence_indices, .. } = &mut self.lines;
        let index = *sequence_indices.entry(section).or_insert_with(|| {
            sequences.push((section, Vec::new()));
            sequences.len() - 1
        });
        sequences[index].1.push(row);
    }

    /// A label at the start of the line table, for a compile unit to refer to.
    pub fn line_table_start(&mut self) -> Symbol {
        let symbol = self.lines.start.unwrap_or_else(|| self.named_temporary("line_table_start"));
        *self.lines.start.insert(symbol)
    }
}
