//! Line and call frame directives.

use gcnkit_emit::syntax::SyntaxError;
use gcnkit_emit::{
    Cfi, CfiOperand, Emitter, Error, FrameSections, Location, Register, SourceFile, Symbol,
};

use super::data::wide_integer;
use crate::assembler::{Assembler, Result, Statement, blame};

/// The pointer encoding that means there is no pointer.
const OMITTED: u8 = 0xff;

impl Assembler<'_> {
    pub(super) fn file(&mut self, statement: &mut Statement) -> Result {
        if statement.cursor.peek() == b'"' {
            // Without a number, it only names the source for a symbol that AMDGPU objects lack.
            return statement.cursor.string().map(drop);
        }
        let number = self.bounded(statement, "a file number")?;
        let cursor = &mut statement.cursor;
        let mut file = SourceFile::new(cursor.string()?);
        if cursor.peek() == b'"' {
            file.directory = std::mem::replace(&mut file.name, cursor.string()?);
        }
        while !cursor.at_end() {
            match (cursor.at, cursor.word()) {
                (_, Some(b"md5")) => file.md5 = Some(wide_integer(cursor)?.to_be_bytes()),
                (_, Some(b"source")) => file.source = Some(cursor.string()?),
                (at, _) => return Err(SyntaxError::new(at, "expected 'md5' or 'source'")),
            }
        }
        if self.options.replaces_debug {
            return Ok(());
        }
        if self.source_files.take().is_some() {
            self.emitter.forget_source();
        }
        let is_new =
            !std::mem::replace(&mut self.checksums_seen[usize::from(file.md5.is_some())], true);
        statement.check(self.emitter.file(number, file))?;
        // Compilers do this, and nothing can be done about it, so only the drop-in says so.
        if is_new && self.checksums_seen == [true; 2] && self.options.llvm.is_some() {
            self.warn(statement, statement.start, "inconsistent use of MD5 checksums");
        }
        Ok(())
    }

    pub(super) fn location(&mut self, statement: &mut Statement) -> Result {
        let at = statement.cursor.here();
        let mut numbers = [0u32; 3];
        for (index, number) in numbers.iter_mut().enumerate() {
            if index == 0 || statement.cursor.peek().is_ascii_digit() {
                *number = self.bounded(statement, "a file, line or column")?;
            }
        }
        let [file, line, column] = numbers;
        let mut location = Location {
            is_statement: self.emitter.is_at_statement(),
            ..Location::new(file, line, column as u16)
        };
        while !statement.cursor.at_end() {
            match (statement.cursor.at, statement.cursor.word()) {
                (_, Some(b"basic_block")) => location.basic_block = true,
                (_, Some(b"prologue_end")) => location.prologue_end = true,
                (_, Some(b"epilogue_begin")) => location.epilogue_begin = true,
                (_, Some(b"isa")) => location.isa = self.bounded(statement, "isa")?,
                (_, Some(b"discriminator")) => {
                    location.discriminator = self.bounded(statement, "a discriminator")?
                }
                (at, Some(b"is_stmt")) => match self.absolute(statement)? {
                    value @ (0 | 1) => location.is_statement = value == 1,
                    _ => return Err(SyntaxError::new(at, "is_stmt value not 0 or 1")),
                },
                (at, _) => {
                    return Err(SyntaxError::new(at, "unknown sub-directive in '.loc' directive"));
                }
            }
        }
        if self.options.replaces_debug {
            return Ok(());
        }
        blame(at, self.emitter.location(location))
    }

    pub(super) fn frame_sections(&mut self, statement: &mut Statement) -> Result {
        let mut sections = FrameSections { eh_frame: false, debug_frame: false };
        self.list(statement, |_, statement| {
            match (statement.cursor.here(), statement.cursor.word()) {
                (_, Some(b".eh_frame")) => sections.eh_frame = true,
                (_, Some(b".debug_frame")) => sections.debug_frame = true,
                (at, _) => return Err(SyntaxError::new(at, "expected .eh_frame or .debug_frame")),
            }
            Ok(())
        })?;
        self.emitter.frame_sections(sections);
        Ok(())
    }

    pub(super) fn begin_frame(&mut self, statement: &mut Statement) -> Result {
        let is_simple = !statement.cursor.at_end();
        if is_simple && statement.cursor.word() != Some(b"simple") {
            return Err(statement.error("only 'simple' may follow .cfi_startproc"));
        }
        statement.check(self.emitter.begin_frame(is_simple))
    }

    pub(super) fn cfi(&mut self, statement: &mut Statement, rule: Cfi) -> Result {
        let mut operands = Vec::new();
        self.list(statement, |this, statement| {
            let is_register = rule.operand(operands.len()) == Some(CfiOperand::Register);
            operands.push(if is_register {
                this.register(statement)?
            } else {
                this.absolute(statement)?
            });
            Ok(())
        })?;
        statement.check(self.emitter.cfi(rule, &operands))
    }

    /// Reads a register's DWARF number, or its name: `s4`, `v[base+1]`, `exec`.
    fn register(&mut self, statement: &mut Statement) -> Result<i64> {
        let before = statement.cursor;
        let Some(word) = statement.cursor.word().filter(|word| !self.emitter.is_defined(word))
        else {
            statement.cursor = before;
            return self.absolute(statement);
        };
        let mut name = String::from_utf8_lossy(word).into_owned();
        if statement.cursor.peek() == b'[' {
            name += &self.absolute(statement)?.to_string();
        }
        let register = Register::parse(&name, self.emitter.config().isa.wave_size());
        register.map(|register| register.0.into()).ok_or_else(|| {
            SyntaxError::new(before.at, format_args!("'{name}' is no register with a DWARF number"))
        })
    }

    pub(super) fn frame_pointer(
        &mut self,
        statement: &mut Statement,
        set: fn(&mut Emitter, u8, Symbol) -> std::result::Result<(), Error>,
    ) -> Result {
        let encoding = self.bounded(statement, "an encoding")?;
        if encoding == OMITTED {
            return Ok(());
        }
        statement.cursor.expect(b',')?;
        let symbol = self.symbol(statement)?;
        statement.check(set(&mut self.emitter, encoding, symbol))
    }

    pub(super) fn frame_label(&mut self, statement: &mut Statement) -> Result {
        let symbol = self.symbol(statement)?;
        statement.check(self.emitter.frame_label(symbol))
    }
}
