//! Directives that switch sections.

use gcnkit_emit::syntax::{Cursor, SyntaxError, is_blank};
use gcnkit_emit::{Section, SectionType, flags};

use crate::assembler::{Assembler, Result, Statement};

/// The flags of the older syntax, such as `#alloc`.
const FLAG_WORDS: [(&[u8], u64); 4] = [
    (b"alloc", flags::ALLOC),
    (b"write", flags::WRITE),
    (b"execinstr", flags::EXECUTE),
    (b"tls", flags::TLS),
];

/// A section's or group's name, which without quotes may hold more than a symbol's can.
fn name<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8]> {
    if let Some(name) = cursor.quoted() {
        return Ok(name);
    }
    let start = cursor.at;
    while !matches!(cursor.rest(), [] | [b',' | b'\n' | b';', ..] | [b'/', b'/' | b'*', ..])
        && !is_blank(cursor.byte(0))
    {
        cursor.at += 1;
    }
    Some(&cursor.text[start..cursor.at])
        .filter(|name| !name.is_empty())
        .ok_or_else(|| cursor.error("expected a name"))
}

/// Takes a comma and `keyword`, if they are next.
fn take_keyword(cursor: &mut Cursor, keyword: &[u8]) -> bool {
    let mut ahead = *cursor;
    let found = ahead.eat(b',') && ahead.word() == Some(keyword);
    if found {
        *cursor = ahead;
    }
    found
}

impl Assembler<'_> {
    /// `.text` and its like, or `.subsection` if there is no name.
    pub(super) fn standard_section(
        &mut self,
        statement: &mut Statement,
        name: Option<&str>,
    ) -> Result {
        let number =
            if statement.cursor.at_end() { 0 } else { self.bounded(statement, "a subsection")? };
        statement.check(self.emitter.switch_subsection(name.map(Section::named).as_ref(), number))
    }

    pub(super) fn section(&mut self, statement: &mut Statement, is_pushed: bool) -> Result {
        let (mut section, mut number) = (Section::named(name(&mut statement.cursor)?), 0);
        if self.options.replaces_debug && section.name.starts_with(b".debug_") {
            section.name.splice(..0, *b".replaced");
        }
        let mut has_flags = statement.cursor.eat(b',');
        if has_flags && is_pushed && statement.cursor.peek() != b'"' {
            number = self.bounded(statement, "a subsection")?;
            has_flags = statement.cursor.eat(b',');
        }
        if has_flags {
            self.section_flags(&mut statement.cursor, &mut section)?;
            self.section_details(statement, &mut section)?;
        }
        if is_pushed {
            self.emitter.push_section();
        }
        statement.check(self.emitter.switch_subsection(Some(&section), number))
    }

    fn section_flags(&mut self, cursor: &mut Cursor, section: &mut Section) -> Result {
        let at = cursor.here();
        let unknown = || SyntaxError::new(at, "unknown flag");
        if cursor.byte(0) == b'#' {
            while cursor.eat(b'#') {
                let word = cursor.word();
                section.flags |=
                    FLAG_WORDS.iter().find(|flag| Some(flag.0) == word).ok_or_else(unknown)?.1;
                cursor.eat(b',');
            }
            return Ok(());
        }
        let letters = cursor.quoted().ok_or_else(|| cursor.error("expected string"))?;
        if letters.first().is_some_and(u8::is_ascii_digit) {
            section.flags =
                super::data::wide_integer(&mut Cursor::new(letters)).map_err(|_| unknown())? as u64;
            return Ok(());
        }
        for &letter in letters {
            match letter {
                b'?' => (section.group, section.comdat) = self.emitter.current_group(),
                _ => {
                    section.flags |=
                        flags::LETTERS.iter().find(|flag| flag.0 == letter).ok_or_else(unknown)?.1
                }
            }
        }
        Ok(())
    }

    /// Reads the type, then what the flags call for.
    fn section_details(&mut self, statement: &mut Statement, section: &mut Section) -> Result {
        if statement.cursor.eat(b',') {
            let cursor = &mut statement.cursor;
            if matches!(cursor.peek(), b'@' | b'%') {
                cursor.at += 1;
            }
            let at = cursor.here();
            section.kind = Some(match cursor.name() {
                Some(name) => SectionType::by_name(name)
                    .ok_or_else(|| SyntaxError::new(at, "unknown section type"))?,
                None => SectionType(self.bounded(statement, "a section type")?),
            });
        }
        if section.flags & flags::MERGE != 0 {
            statement.cursor.expect(b',')?;
            section.entry_size = self.bounded(statement, "an entry size")?;
        }
        if section.flags & flags::LINK_ORDER != 0 {
            statement.cursor.expect(b',')?;
            section.linked_to =
                (!statement.cursor.eat(b'0')).then(|| self.symbol(statement)).transpose()?;
        }
        if section.flags & flags::GROUP != 0 {
            statement.cursor.expect(b',')?;
            section.group = Some(self.emitter.symbol(name(&mut statement.cursor)?));
            section.comdat = take_keyword(&mut statement.cursor, b"comdat");
        }
        if take_keyword(&mut statement.cursor, b"unique") {
            statement.cursor.expect(b',')?;
            section.unique = Some(self.bounded(statement, "a section's number")?);
        }
        Ok(())
    }
}
