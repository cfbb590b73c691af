//! `.include` and `.incbin`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use gcnkit_emit::syntax::SyntaxError;

use crate::assembler::{Assembler, Result, Statement};
use crate::scope::Kind;
use crate::source::{Source, read_limited};

/// What opening a file counts towards the limit on expansion.
const OPENING_COST: usize = 4096;

impl Assembler<'_> {
    /// Reads a file's name, and gives `open` the first file of that name on the search path.
    fn find_file<T>(
        &mut self,
        statement: &mut Statement,
        open: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T> {
        let at = statement.cursor.here();
        let name = String::from_utf8_lossy(&statement.cursor.string()?).into_owned();
        let (current, _) = statement.scope.written_at(at);
        let listed = self.options.include_dirs.iter().map(PathBuf::as_path);
        let directories =
            [Path::new("")].into_iter().chain(listed).chain(Path::new(&**current).parent());
        let Some(path) =
            directories.map(|directory| directory.join(&name)).find(|path| path.is_file())
        else {
            let message = format!("could not find file '{name}'");
            // What it would have defined is missing, so going on would mostly add errors.
            let error = if self.options.llvm.is_none() {
                self.fatal(at, message)
            } else {
                SyntaxError::new(at, message)
            };
            return Err(error.with_help(Some("add its directory with -I".into())));
        };
        self.charge(statement, 1, OPENING_COST)?;
        open(&path)
            .map_err(|error| SyntaxError::new(at, format_args!("{}: {error}", path.display())))
    }

    pub(super) fn include(&mut self, statement: &mut Statement) -> Result {
        let source = self.find_file(statement, Source::open)?;
        // LLVM's text shows the end of this line as an empty one twice: here, and after the file.
        if statement.cursor.peek() == b'\n' {
            self.emitter.verbatim("\n");
        }
        self.charge(statement, 1, source.text().len())?;
        self.read_nested(statement, source.text(), Kind::File(&source))
    }

    pub(super) fn include_bytes(&mut self, statement: &mut Statement) -> Result {
        let bytes = self.find_file(statement, |path| read_limited(File::open(path)?))?;
        let has_skip = statement.cursor.eat(b',') && statement.cursor.peek() != b',';
        let skip = if has_skip { self.bounded(statement, "an offset")? } else { 0usize };
        let count = if statement.cursor.eat(b',') {
            self.bounded(statement, "a count")?
        } else {
            usize::MAX
        };
        let rest = bytes
            .get(skip..)
            .ok_or_else(|| statement.error("the offset is past the end of the file"))?;
        self.emitter
            .reserve(bytes.len() as u64)
            .map_err(|error| self.fatal(statement.start, error))?;
        self.emitter.bytes(&rest[..count.min(rest.len())]);
        Ok(())
    }
}
