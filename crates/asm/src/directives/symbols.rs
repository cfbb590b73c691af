//! Directives that define and describe symbols.

use gcnkit_emit::syntax::SyntaxError;
use gcnkit_emit::{Assignment, Emitter, Symbol, SymbolType};

use crate::assembler::{Assembler, Result, Statement};

impl Assembler<'_> {
    pub(super) fn symbol(&mut self, statement: &mut Statement) -> Result<Symbol> {
        Ok(self.emitter.symbol(statement.cursor.expect_name()?))
    }

    fn symbol_and_comma(&mut self, statement: &mut Statement) -> Result<Symbol> {
        let symbol = self.symbol(statement)?;
        statement.cursor.expect(b',').map(|()| symbol)
    }

    pub(super) fn set(&mut self, statement: &mut Statement, how: Assignment) -> Result {
        let name = statement.cursor.expect_name()?;
        statement.cursor.expect(b',')?;
        self.assignment(statement, name, how)
    }

    /// Calls `describe` for each symbol of a list.
    pub(super) fn symbols(
        &mut self,
        statement: &mut Statement,
        describe: fn(&mut Emitter, Symbol),
    ) -> Result {
        self.list(statement, |this, statement| {
            this.symbol(statement).map(|symbol| describe(&mut this.emitter, symbol))
        })
    }

    pub(super) fn symbol_type(&mut self, statement: &mut Statement) -> Result {
        let symbol = self.symbol(statement)?;
        let cursor = &mut statement.cursor;
        cursor.eat(b',');
        if matches!(cursor.peek(), b'@' | b'%' | b'#') {
            cursor.at += 1;
        }
        let at = cursor.here();
        let kind = cursor.name().and_then(SymbolType::by_name);
        self.emitter.set_type(
            symbol,
            kind.ok_or_else(|| {
                SyntaxError::new(at, "expected a type such as @function or @object")
            })?,
        );
        Ok(())
    }

    pub(super) fn symbol_size(&mut self, statement: &mut Statement) -> Result {
        let symbol = self.symbol_and_comma(statement)?;
        self.expression(statement).map(|size| self.emitter.set_size(symbol, size))
    }

    pub(super) fn weak_reference(&mut self, statement: &mut Statement) -> Result {
        let (alias, target) = (self.symbol_and_comma(statement)?, self.symbol(statement)?);
        statement.check(self.emitter.weak_reference(alias, target))
    }

    /// Reads a comma and an alignment, if a comma is next.
    fn alignment(&mut self, statement: &mut Statement) -> Result<Option<u32>> {
        let at = statement.cursor.here() + 1;
        match self.optional_absolute(statement)?.map(i32::try_from) {
            None => Ok(None),
            Some(Ok(alignment @ 1..)) if alignment.count_ones() == 1 => Ok(Some(alignment as u32)),
            _ => Err(SyntaxError::new(at, "alignment must be a power of two below 2 GiB")),
        }
    }

    pub(super) fn common(&mut self, statement: &mut Statement, is_local: bool) -> Result {
        let symbol = self.symbol_and_comma(statement)?;
        let size = self.bounded(statement, "a size")?;
        match (is_local, self.optional_absolute(statement)?) {
            (true, Some(_)) => {
                Err(statement.error(".lcomm takes no alignment; use .local and .comm"))
            }
            (true, None) => statement.check(self.emitter.local_common(symbol, size)),
            (false, None) => statement.check(self.emitter.common(symbol, size, 1)),
            (false, Some(power @ 0..32)) => {
                statement.check(self.emitter.common(symbol, size, 1 << power))
            }
            (false, _) => {
                Err(statement.error("the alignment of .comm is a power of two from 0 to 31"))
            }
        }
    }

    pub(super) fn lds(&mut self, statement: &mut Statement) -> Result {
        self.require_target(statement.start)?;
        let symbol = self.symbol_and_comma(statement)?;
        let (at, size) = (statement.cursor.here(), self.bounded(statement, "a size")?);
        let most = self.emitter.config().target.processor.resources.lds_pool;
        if size > most.into() {
            return Err(SyntaxError::new(
                at,
                format_args!("size is too large: the LDS has {most} bytes"),
            ));
        }
        let alignment = self.alignment(statement)?.unwrap_or(4);
        statement.check(self.emitter.lds(symbol, size, alignment))
    }
}
