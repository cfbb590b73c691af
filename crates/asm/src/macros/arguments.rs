//! The arguments of a macro call or an `.irp`.

use std::ops::Range;

use gcnkit_emit::syntax::{Cursor, SyntaxError, is_word_byte};

use super::Macro;
use crate::assembler::{Assembler, Result, Statement};
use crate::diagnostic::suggest;

/// The texts of arguments, in one buffer.
#[derive(Default)]
pub(crate) struct Arguments {
    pub(super) text: Vec<u8>,
    pub(super) ranges: Vec<Range<usize>>,
}

impl Arguments {
    #[inline]
    pub(super) fn get(&self, index: usize) -> &[u8] {
        self.ranges.get(index).map_or(&[], |range| &self.text[range.clone()])
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.ranges.clear();
    }
}

/// Whether an operator is next. Blanks around one don't end an argument.
#[inline]
fn at_operator(cursor: &Cursor) -> bool {
    match cursor.byte(0) {
        b'+' | b'-' | b'~' | b'/' | b'*' | b'=' | b'|' | b'^' | b'&' | b'!' | b'<' | b'>' => true,
        b'.' => !is_word_byte(cursor.byte(1)),
        _ => false,
    }
}

/// Appends one argument, which ends at a comma or a blank outside parentheses. Strings lose their
/// quotes.
pub(super) fn take_argument(cursor: &mut Cursor, out: &mut Vec<u8>) -> Result {
    let (start, mut depth, mut is_joined) = (cursor.here(), 0u32, true);
    loop {
        let before = cursor.at;
        if cursor.at_end() || depth == 0 && cursor.byte(0) == b',' {
            break;
        }
        let is_operator = at_operator(cursor);
        if cursor.at > before {
            if depth > 0 {
                out.push(b' ');
            } else if !is_joined && !is_operator {
                break;
            }
        }
        is_joined = is_operator;
        let token = cursor.at;
        match cursor.byte(0) {
            byte if is_word_byte(byte) => drop(cursor.take_while(is_word_byte)),
            b'"' => {
                out.extend_from_slice(
                    cursor.quoted().ok_or_else(|| cursor.error("unterminated string"))?,
                );
                continue;
            }
            b'\'' => cursor.skip_quoted(),
            byte => {
                depth = (depth + u32::from(byte == b'(')).saturating_sub((byte == b')').into());
                cursor.at += 1;
            }
        }
        out.extend_from_slice(&cursor.text[token..cursor.at]);
    }
    if depth > 0 {
        Err(SyntaxError::new(start, "unbalanced parentheses in macro argument"))
    } else {
        Ok(())
    }
}

/// Appends the text between `<` and `>`, in which `!` escapes, if the `>` is on the line.
fn take_bracketed(cursor: &mut Cursor, out: &mut Vec<u8>) -> bool {
    let (length, mut ahead) = (out.len(), 1);
    while cursor.byte(ahead) != b'>' {
        if cursor.byte(ahead) == b'!' {
            ahead += 1;
        }
        if cursor.byte(ahead) == b'\n' {
            out.truncate(length);
            return false;
        }
        out.push(cursor.byte(ahead));
        ahead += 1;
    }
    cursor.at += ahead + 1;
    true
}

/// Takes `name =`, if that is next.
#[inline]
fn take_keyword<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let mut ahead = *cursor;
    let name = ahead.word().filter(|_| ahead.eat(b'=') && ahead.byte(0) != b'=')?;
    *cursor = ahead;
    Some(name)
}

impl Assembler<'_> {
    /// Appends an argument, and returns where it is.
    #[inline]
    fn argument(
        &mut self,
        statement: &mut Statement,
        is_rest: bool,
        out: &mut Vec<u8>,
    ) -> Result<Range<usize>> {
        let (start, first) = (out.len(), statement.cursor.peek());
        if self.is_altmacro && statement.cursor.eat(b'%') {
            let value = self.absolute(statement)?;
            out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
        } else if self.is_altmacro && first == b'<' && take_bracketed(&mut statement.cursor, out) {
        } else if is_rest {
            let from = statement.cursor.at;
            statement.cursor.seek_end();
            out.extend_from_slice(
                statement.cursor.text[from..statement.cursor.at].trim_ascii_end(),
            );
        } else {
            take_argument(&mut statement.cursor, out)?;
        }
        Ok(start..out.len())
    }

    /// Reads any number of arguments.
    pub(super) fn free_arguments(
        &mut self,
        statement: &mut Statement,
        arguments: &mut Arguments,
    ) -> Result {
        while !statement.cursor.at_end() {
            let range = self.argument(statement, false, &mut arguments.text)?;
            arguments.ranges.push(range);
            statement.cursor.eat(b',');
        }
        Ok(())
    }

    /// Reads an argument for each parameter of `definition`, by position or by name.
    pub(super) fn bind_arguments(
        &mut self,
        statement: &mut Statement,
        definition: &Macro,
        arguments: &mut Arguments,
    ) -> Result {
        let parameters = &definition.parameters;
        arguments.ranges.resize(parameters.len(), 0..0);
        let mut position = Some(0);
        while !statement.cursor.at_end() {
            let at = statement.cursor.at;
            let index = match (take_keyword(&mut statement.cursor), position) {
                (Some(name), _) => {
                    position = None;
                    parameters.iter().position(|parameter| *parameter.name == *name).ok_or_else(
                        || {
                            let help =
                                suggest(name, parameters.iter().map(|parameter| &*parameter.name));
                            SyntaxError::new(at, "the macro has no parameter of this name")
                                .with_help(help)
                        },
                    )?
                }
                (None, Some(index)) if index < parameters.len() => {
                    position.replace(index + 1).unwrap_or(index)
                }
                (None, Some(_)) => {
                    return Err(SyntaxError::new(at, "too many positional arguments"));
                }
                (None, None) => {
                    return Err(SyntaxError::new(
                        at,
                        "cannot mix positional and keyword arguments",
                    ));
                }
            };
            arguments.ranges[index] =
                self.argument(statement, parameters[index].takes_rest, &mut arguments.text)?;
            statement.cursor.eat(b',');
        }
        for (parameter, range) in parameters
            .iter()
            .zip(&mut arguments.ranges)
            .filter(|(_, range)| range.start == range.end)
        {
            if parameter.is_required {
                let name = String::from_utf8_lossy(&parameter.name);
                return Err(statement
                    .cursor
                    .error(format_args!("missing value for required parameter '{name}'")));
            }
            *range = arguments.text.len()..arguments.text.len() + parameter.default.len();
            arguments.text.extend_from_slice(&parameter.default);
        }
        Ok(())
    }
}
