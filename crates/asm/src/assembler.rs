//! Reads statements: labels, assignments, macro calls, directives and instructions.

use std::rc::Rc;
use std::sync::Arc;

use gcnkit_emit::syntax::{Cursor, Number, SyntaxError};
use gcnkit_emit::{Assignment, Emitter, Error, Expr, Location, SourceFile};
use md5::{Digest, Md5};
use rustc_hash::FxHashMap;

use crate::diagnostic::suggest;
use crate::directives::{self, Condition};
use crate::macros::{Buffers, Macro};
use crate::passes::Plan;
use crate::scope::{Kind, Scope};
use crate::source::Source;
use crate::{Diagnostic, Options, Severity, Site, limits};

pub(crate) type Result<T = ()> = std::result::Result<T, SyntaxError>;

/// How much of a file is read before its memory is given back.
const RELEASE_STEP: usize = 1 << 21;

const MOST_SUGGESTIONS: usize = 200;

/// Why reading stops before the end of the text.
pub(crate) enum Stop {
    /// `.exitm`: only the innermost expansion ends.
    ExitMacro,
    /// `.end`.
    End,
    /// A limit was reached, or nothing more can be understood.
    Fatal,
    /// The source must be read again, under other assumptions.
    Replan(Box<Plan>),
}

/// The statement being read.
pub(crate) struct Statement<'a> {
    pub cursor: Cursor<'a>,
    pub scope: &'a Scope<'a>,
    /// The offset of its first word.
    pub start: usize,
}

impl Statement<'_> {
    /// An error about the statement as a whole.
    pub fn error(&self, message: impl ToString) -> SyntaxError {
        SyntaxError::new(self.start, message)
    }

    /// Blames the statement as a whole for an error of the emitter.
    #[inline]
    pub fn check<T>(&self, result: std::result::Result<T, Error>) -> Result<T> {
        blame(self.start, result)
    }
}

/// Places an error of the emitter at offset `at`.
#[inline]
pub(crate) fn blame<T>(at: usize, result: std::result::Result<T, Error>) -> Result<T> {
    result.map_err(|error| SyntaxError::new(at, error))
}

pub(crate) struct Assembler<'a> {
    pub source: &'a Source<'a>,
    pub options: &'a Options,
    pub plan: Plan,
    pub emitter: Emitter,
    pub diagnostics: Vec<Diagnostic>,
    pub printed: Vec<u8>,
    pub stop: Option<Stop>,

    pub macros: FxHashMap<Box<[u8]>, Rc<Macro>>,
    pub is_altmacro: bool,
    pub macro_calls: u64,
    pub spare_buffers: Vec<Buffers>,
    pub conditions: Vec<Condition>,
    /// Whether the innermost condition is false.
    pub is_skipping: bool,
    depth: usize,
    expanded: u64,

    /// The wave size that each kernel's descriptor gives.
    pub wave_sizes: FxHashMap<Vec<u8>, u32>,
    /// Whether one of those isn't the one that was assumed.
    pub wave_size_differs: bool,
    /// While the source describes itself, the numbers of its files.
    pub source_files: Option<FxHashMap<Arc<str>, u32>>,
    /// Whether a `.file` had no checksum, and whether one had.
    pub checksums_seen: [bool; 2],
    /// For bytes that one statement needs.
    pub scratch: Vec<u8>,

    /// How many statements have begun. The emitter's late errors name statements by this number.
    pub ordinal: u32,
    /// The statements whose sites are wanted, last first.
    pub watched: Vec<u32>,
    pub sightings: FxHashMap<u32, Vec<Site>>,
}

impl<'a> Assembler<'a> {
    pub fn new(
        source: &'a Source<'a>,
        options: &'a Options,
        plan: Plan,
        watched: Vec<u32>,
    ) -> Self {
        Self {
            source,
            options,
            emitter: Emitter::new(plan.config.clone()),
            plan,
            diagnostics: Vec::new(),
            printed: Vec::new(),
            stop: None,
            macros: FxHashMap::default(),
            is_altmacro: false,
            macro_calls: 0,
            spare_buffers: Vec::new(),
            conditions: Vec::new(),
            is_skipping: false,
            depth: 0,
            expanded: 0,
            wave_sizes: FxHashMap::default(),
            wave_size_differs: false,
            source_files: None,
            checksums_seen: [false; 2],
            scratch: Vec::new(),
            ordinal: 0,
            watched,
            sightings: FxHashMap::default(),
        }
    }

    /// Reads the whole source.
    pub fn run(&mut self) {
        let scope = Scope::new(self.source.text(), Kind::File(self.source), None);
        let result = blame(0, self.begin()).and_then(|()| {
            self.read(&scope);
            match self.stop {
                None | Some(Stop::End) => self.require_target(0),
                _ => Ok(()),
            }
        });
        if let Err(error) = result {
            self.report(Severity::Error, &scope, error);
        }
    }

    fn begin(&mut self) -> std::result::Result<(), Error> {
        if self.source.text().starts_with(b"\x7fELF") {
            self.stop = Some(Stop::Fatal);
            return Err(Error::Invalid("this is an ELF file, not assembly source"));
        }
        for (name, value) in &self.options.definitions {
            self.emitter.assign(name, (*value).into(), Assignment::Plain)?;
        }
        if self.options.force_frames {
            self.emitter.force_frames();
        }
        if self.options.force_frames && self.options.debug {
            self.emitter.derive_frames();
        }
        if self.options.debug {
            let producer = self
                .options
                .producer
                .as_deref()
                .unwrap_or(concat!("gcnkit ", env!("CARGO_PKG_VERSION")));
            let needs_md5 = self.emitter.config().dwarf_version >= 5;
            let md5 = if needs_md5 { Md5::digest(self.source.text()).into() } else { [0; 16] };
            let number =
                self.emitter.describe_source(self.source.name.as_bytes(), md5, producer)?;
            self.source_files = Some(FxHashMap::from_iter([(self.source.name.clone(), number)]));
        }
        Ok(())
    }

    /// Stops the run unless the target is known.
    #[inline]
    pub fn require_target(&mut self, at: usize) -> Result {
        if self.plan.has_target {
            return Ok(());
        }
        let help = "pass --gpu, or start the source with a line such as .amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"";
        Err(self.fatal(at, "no target GPU is named").with_help(Some(help.into())))
    }

    /// An error after which nothing more is read.
    #[cold]
    pub fn fatal(&mut self, at: usize, message: impl ToString) -> SyntaxError {
        self.stop = Some(Stop::Fatal);
        SyntaxError::new(at, message)
    }

    #[cold]
    pub fn report(&mut self, severity: Severity, scope: &Scope, error: SyntaxError) {
        let (file, sites) = (self.source.name.clone(), scope.sites(error.0.column));
        let mut diagnostic =
            Diagnostic { severity, message: error.0.message, help: error.0.help, file, sites };
        if self.diagnostics.len() >= limits::DIAGNOSTICS {
            let message =
                format!("stopped at the limit of {} errors and warnings", limits::DIAGNOSTICS);
            diagnostic =
                Diagnostic { severity: Severity::Error, message, help: None, ..diagnostic };
            self.stop = Some(Stop::Fatal);
        }
        self.diagnostics.push(diagnostic);
    }

    pub fn warn(&mut self, statement: &Statement, at: usize, message: impl ToString) {
        self.report(Severity::Warning, statement.scope, SyntaxError::new(at, message));
    }

    /// Counts `rounds` expansions of `size` bytes towards the limit.
    #[inline]
    pub fn charge(&mut self, statement: &Statement, rounds: u64, size: usize) -> Result {
        self.expanded = self
            .expanded
            .saturating_add(rounds.saturating_mul(size as u64 + limits::EXPANSION_OVERHEAD));
        if self.expanded <= limits::EXPANSION {
            return Ok(());
        }
        let limit = limits::EXPANSION >> 20;
        Err(self.fatal(
            statement.start,
            format_args!("macros, repetitions and includes expand past the limit of {limit} MiB"),
        ))
    }

    /// Reads `text`, which `statement` expands to or includes.
    pub fn read_nested(&mut self, statement: &Statement, text: &[u8], kind: Kind) -> Result {
        if self.depth == limits::NESTING {
            let message = format!(
                "macros, repetitions and includes nest deeper than the limit of {}",
                self.depth
            );
            return Err(self.fatal(statement.start, message));
        }
        self.depth += 1;
        self.read(&Scope::new(text, kind, Some((statement.scope, statement.start))));
        self.depth -= 1;
        Ok(())
    }

    fn read(&mut self, scope: &Scope) {
        let mut statement = Statement { cursor: Cursor::new(scope.text), scope, start: 0 };
        while statement.cursor.at < scope.text.len() && self.stop.is_none() {
            let end = scope.text.len().min(statement.cursor.at + RELEASE_STEP);
            while statement.cursor.at < end && self.stop.is_none() {
                if let Err(error) = self.statement(&mut statement) {
                    self.report(Severity::Error, scope, error);
                    skip_rest(&mut statement);
                }
            }
            if let Kind::File(source) = scope.kind {
                source.release(end);
            }
        }
    }

    #[inline]
    fn statement(&mut self, statement: &mut Statement) -> Result {
        let first = statement.cursor.peek();
        if first == b'#' || statement.cursor.at_end() {
            // Text keeps empty lines, but not those that held a comment.
            if first == b'\n' && !statement.cursor.rest().is_empty() {
                self.emitter.verbatim("\n");
            }
            statement.cursor.skip_line();
            return Ok(());
        }
        statement.start = statement.cursor.at;
        self.ordinal = self.ordinal.saturating_add(1);
        self.emitter.set_origin(self.ordinal);
        if self.watched.last() == Some(&self.ordinal) {
            self.watched.pop();
            self.sightings.insert(self.ordinal, statement.scope.sites(statement.start));
        }
        if self.is_skipping {
            return self.skipped_statement(statement);
        }
        let Some(name) = statement.cursor.name() else { return self.numbered_label(statement) };
        match statement.cursor.peek() {
            b':' => return self.label(statement, name),
            b'=' if statement.cursor.byte(1) != b'=' => {
                statement.cursor.at += 1;
                self.assignment(statement, name, Assignment::Plain)?;
                return statement.cursor.end_statement();
            }
            _ => {}
        }
        match self.macros.get(name) {
            Some(definition) => self.call_macro(statement, &definition.clone()),
            None if first == b'.' => self.directive(statement, name),
            None => self.instruction(statement, name),
        }
    }

    fn label(&mut self, statement: &mut Statement, name: &[u8]) -> Result {
        if name == b"." {
            return Err(statement.error("invalid use of pseudo-symbol '.' as a label"));
        }
        if let Some(&lanes) = self.plan.wave_sizes.get(name) {
            statement.check(self.emitter.set_wave_size(lanes))?;
        }
        let symbol = self.emitter.symbol(name);
        statement.check(self.emitter.label(symbol))?;
        if self.source_files.is_some() && self.emitter.is_in_code() {
            let location = self.source_location(statement)?;
            self.emitter.describe_label(symbol, location.file, location.line);
        }
        end_label(&mut statement.cursor);
        Ok(())
    }

    fn numbered_label(&mut self, statement: &mut Statement) -> Result {
        let cursor = &mut statement.cursor;
        if cursor.byte(0).is_ascii_digit()
            && let Ok(Number::Integer(number)) = cursor.number()
            && cursor.peek() == b':'
        {
            self.emitter.define_numbered_label(number as u64);
            end_label(cursor);
            return Ok(());
        }
        if cursor.rest().starts_with(b"/*") {
            return Err(self.fatal(statement.start, "unterminated comment"));
        }
        Err(statement.error("unexpected token at start of statement"))
    }

    pub fn assignment(
        &mut self,
        statement: &mut Statement,
        name: &[u8],
        how: Assignment,
    ) -> Result {
        let value = self.expression(statement)?;
        if name == b"." {
            self.emitter.advance_to(value, 0);
            return Ok(());
        }
        statement.check(self.emitter.assign(name, value, how))
    }

    #[inline]
    fn instruction(&mut self, statement: &mut Statement, mnemonic: &[u8]) -> Result {
        self.require_target(statement.start)?;
        let has_comment = statement.cursor.seek_end();
        let mut text = statement.cursor.text[statement.start..statement.cursor.at].trim_ascii_end();
        statement.cursor.skip_line();
        let blanked;
        if has_comment {
            blanked = without_comments(text);
            text = blanked.trim_ascii_end();
        }
        let parsed = self.emitter.parse_instruction(text);
        let warning = parsed.as_ref().map_or_else(
            |_| self.emitter.config().isa.warning_before_error(text),
            |parsed| parsed.warning,
        );
        if let Some(warning) = warning {
            self.warn(statement, statement.start + warning.column, warning.message);
        }
        let result = match parsed {
            Ok(parsed) => {
                if self.source_files.is_some() && self.emitter.is_in_code() {
                    let location = self.source_location(statement)?;
                    statement.check(self.emitter.location(location))?;
                }
                self.emitter.parsed_instruction(&parsed)
            }
            Err(error) => Err(error),
        };
        result.map_err(|mut error| {
            if error.0.column == 0 && error.0.help.is_none() {
                error.0.help = self.suggest_statement(mnemonic, std::iter::empty());
            }
            error.0.column += statement.start;
            error
        })
    }

    /// Where debug information puts `statement`: at the line of a file that it was expanded from.
    fn source_location(&mut self, statement: &Statement) -> Result<Location> {
        let (mut scope, mut at) = statement.scope.file_position(statement.start);
        let mut discriminator = 0;
        if self.options.replaces_debug && statement.scope.parent.is_some() {
            let outermost = statement.scope.chain(statement.start).last().unwrap_or((scope, at));
            discriminator = outermost.0.written_at(outermost.1).1 as u32;
            (scope, at) = (statement.scope, statement.start);
        }
        let (name, line) = scope.written_at(at);
        let files = self.source_files.get_or_insert_default();
        let file = match files.get(name) {
            Some(&file) => file,
            None => statement.check(self.emitter.next_file(SourceFile::new(name.as_bytes())))?,
        };
        files.entry(name.clone()).or_insert(file);
        self.emitter.describe_section();
        Ok(Location { discriminator, ..Location::new(file, line as u32, 0) })
    }

    #[inline]
    pub fn expression(&mut self, statement: &mut Statement) -> Result<Expr> {
        self.emitter.parse_expression(&mut statement.cursor)
    }

    /// Reads an expression whose value must be known now.
    #[inline]
    pub fn absolute(&mut self, statement: &mut Statement) -> Result<i64> {
        let at = statement.cursor.here();
        let expr = self.expression(statement)?;
        self.emitter.absolute(expr).ok_or_else(|| {
            let help = self
                .emitter
                .undefined_name(expr)
                .map(|name| format!("'{name}' has no value at this point"));
            SyntaxError::new(at, "expected absolute expression").with_help(help)
        })
    }

    /// Reads an expression whose value must be known now and fit in `T`.
    pub fn bounded<T: TryFrom<i64>>(&mut self, statement: &mut Statement, what: &str) -> Result<T> {
        let at = statement.cursor.here();
        let value = self.absolute(statement)?;
        T::try_from(value)
            .or_else(|_| blame(at, Err(Error::OutOfRange { value, place: what.into() })))
    }

    /// Reads a comma and an expression whose value must be known now, if a comma is next.
    pub fn optional_absolute(&mut self, statement: &mut Statement) -> Result<Option<i64>> {
        statement.cursor.eat(b',').then(|| self.absolute(statement)).transpose()
    }

    /// Calls `item` for each item of a list with commas, which may be empty.
    #[inline]
    pub fn list(
        &mut self,
        statement: &mut Statement,
        mut item: impl FnMut(&mut Self, &mut Statement) -> Result,
    ) -> Result {
        let mut has_more = !statement.cursor.at_end();
        while has_more {
            item(self, statement)?;
            has_more = statement.cursor.eat(b',');
        }
        Ok(())
    }

    pub fn unknown_directive(&self, statement: &Statement, name: &[u8]) -> SyntaxError {
        statement
            .error("unknown directive")
            .with_help(self.suggest_statement(name, directives::names()))
    }

    /// Suggests a macro or one of `others`. That takes time, so only the first errors get it.
    fn suggest_statement<'n>(
        &'n self,
        name: &[u8],
        others: impl Iterator<Item = &'n [u8]>,
    ) -> Option<String> {
        let known = others.chain(self.macros.keys().map(|name| &**name));
        (self.diagnostics.len() < MOST_SUGGESTIONS).then(|| suggest(name, known))?
    }
}

/// Takes a label's colon, and the end of the line if nothing else is on it.
fn end_label(cursor: &mut Cursor) {
    cursor.at += 1;
    if cursor.peek() == b'#' || cursor.at_end() {
        cursor.skip_line();
    }
}

/// After an error, goes to the next statement, unless the cursor has just reached it.
pub(crate) fn skip_rest(statement: &mut Statement) {
    let Cursor { text, at } = statement.cursor;
    if at <= statement.start || text.get(at - 1).is_some_and(|&byte| byte != b'\n') {
        statement.cursor.skip_statement();
    }
}

/// `text` with blanks in place of its `/* */` comments.
fn without_comments(text: &[u8]) -> Vec<u8> {
    let (mut blanked, mut cursor) = (text.to_vec(), Cursor::new(text));
    while cursor.at < text.len() {
        let start = cursor.at;
        if cursor.skip_block_comment() {
            blanked[start..cursor.at].fill(b' ');
        } else if matches!(cursor.byte(0), b'"' | b'\'') {
            cursor.skip_quoted();
        } else {
            cursor.at += 1;
        }
    }
    blanked
}
