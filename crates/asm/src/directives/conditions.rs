//! `.if` and its relatives.

use gcnkit_emit::syntax::Cursor;

use crate::assembler::{Assembler, Result, Statement};

/// An `.if` that hasn't ended.
pub(crate) struct Condition {
    /// The number of its statement.
    pub ordinal: u32,
    /// Whether statements were being skipped before it.
    was_skipping: bool,
    /// Whether no later branch can be taken.
    is_decided: bool,
    has_else: bool,
}

impl Assembler<'_> {
    pub(super) fn begin_comparison(
        &mut self,
        statement: &mut Statement,
        holds: fn(i64) -> bool,
    ) -> Result {
        self.begin_test(statement, |this, statement| this.absolute(statement).map(holds), true)
    }

    /// Begins a condition that holds if `test` gives `wanted`.
    #[inline]
    pub(super) fn begin_test(
        &mut self,
        statement: &mut Statement,
        test: impl FnOnce(&mut Self, &mut Statement) -> Result<bool>,
        wanted: bool,
    ) -> Result {
        self.conditions.push(Condition {
            ordinal: self.ordinal,
            was_skipping: self.is_skipping,
            is_decided: self.is_skipping,
            has_else: false,
        });
        self.branch(statement, |this, statement| Ok(test(this, statement)? == wanted))
    }

    /// `.elseif` or `.else`.
    pub(super) fn next_branch(&mut self, statement: &mut Statement, has_test: bool) -> Result {
        let open = self.conditions.last_mut().filter(|condition| !condition.has_else);
        open.ok_or_else(|| statement.error("this branch doesn't follow an .if or an .elseif"))?
            .has_else = !has_test;
        self.branch(statement, |this, statement| Ok(!has_test || this.absolute(statement)? != 0))
    }

    /// Takes the branch if none was taken before and `test` holds.
    #[inline]
    fn branch(
        &mut self,
        statement: &mut Statement,
        test: impl FnOnce(&mut Self, &mut Statement) -> Result<bool>,
    ) -> Result {
        let innermost = self.conditions.len() - 1;
        if self.conditions[innermost].is_decided {
            self.is_skipping = true;
            statement.cursor.seek_end();
            return Ok(());
        }
        let result = test(self, statement);
        // A test that fails picks no branch, since either might add errors. LLVM takes this one.
        self.is_skipping = !*result.as_ref().unwrap_or(&self.options.llvm.is_some());
        self.conditions[innermost].is_decided =
            *result.as_ref().unwrap_or(&self.options.llvm.is_none());
        result.map(drop)
    }

    pub(super) fn end_condition(&mut self, statement: &mut Statement) -> Result {
        let condition = self
            .conditions
            .pop()
            .ok_or_else(|| statement.error("this .endif doesn't follow an .if"))?;
        self.is_skipping = condition.was_skipping;
        Ok(())
    }
}

pub(super) fn is_defined(assembler: &mut Assembler, statement: &mut Statement) -> Result<bool> {
    Ok(assembler.emitter.is_defined(statement.cursor.expect_name()?))
}

pub(super) fn is_blank(_: &mut Assembler, statement: &mut Statement) -> Result<bool> {
    let is_blank = statement.cursor.at_end();
    statement.cursor.seek_end();
    Ok(is_blank)
}

/// Compares the text before the first comma with the text after it.
pub(super) fn texts_match(_: &mut Assembler, statement: &mut Statement) -> Result<bool> {
    let cursor = &mut statement.cursor;
    let start = cursor.here();
    while !cursor.at_end() && cursor.byte(0) != b',' {
        if cursor.quoted().is_none() {
            cursor.at += 1;
        }
    }
    let first = &cursor.text[start..cursor.at];
    cursor.expect(b',')?;
    let start = cursor.here();
    cursor.seek_end();
    Ok(first.trim_ascii() == cursor.text[start..cursor.at].trim_ascii())
}

pub(super) fn strings_match(_: &mut Assembler, statement: &mut Statement) -> Result<bool> {
    let cursor: &mut Cursor = &mut statement.cursor;
    let first = cursor.string()?;
    cursor.expect(b',')?;
    Ok(first == cursor.string()?)
}
