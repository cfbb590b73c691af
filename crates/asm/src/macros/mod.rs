//! `.macro`, `.rept`, `.irp` and `.irpc`.

mod arguments;
mod template;

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arguments::{Arguments, take_argument};
use gcnkit_emit::syntax::{Cursor, SyntaxError};
use template::Template;

use crate::assembler::{Assembler, Result, Statement, Stop};
use crate::scope::Kind;

/// The directives that open a kind of body, and those that close it.
type Brackets = (&'static [&'static str], &'static [&'static str]);

const MACRO: Brackets = (&[".macro"], &[".endm", ".endmacro"]);
const REPETITION: Brackets = (&[".rept", ".rep", ".irp", ".irpc"], &[".endr"]);

struct Parameter {
    name: Box<[u8]>,
    default: Vec<u8>,
    is_required: bool,
    takes_rest: bool,
}

pub(crate) struct Macro {
    pub name: Box<[u8]>,
    /// Where its body starts.
    pub file: Arc<str>,
    pub line: u64,
    parameters: Vec<Parameter>,
    body: Box<[u8]>,
    /// For calls without `.altmacro`, and with it.
    templates: [OnceCell<Template>; 2],
    calls: Cell<u64>,
}

/// What one expansion needs. They are reused, so that expanding allocates nothing.
#[derive(Default)]
pub(crate) struct Buffers {
    arguments: Arguments,
    text: Vec<u8>,
}

/// Takes the lines up to the directive that closes the body, and that directive.
fn take_body(statement: &mut Statement, (openers, closers): Brackets) -> Result<Range<usize>> {
    let cursor = &mut statement.cursor;
    cursor.end_statement()?;
    let (start, mut depth) = (cursor.at, 0u32);
    while !cursor.rest().is_empty() {
        if cursor.peek() == b'.' {
            let end = cursor.at;
            let word = cursor.word().unwrap_or_default();
            let is_among = |names: &[&str]| {
                names.iter().any(|name| name.as_bytes().eq_ignore_ascii_case(word))
            };
            if is_among(openers) {
                depth += 1;
            }
            if is_among(closers) {
                let Some(outer) = depth.checked_sub(1) else { return Ok(start..end) };
                depth = outer;
            }
        }
        cursor.skip_statement();
    }
    Err(statement.error(format_args!("no matching '{}' in definition", closers[0])))
}

fn parameter(cursor: &mut Cursor) -> Result<Parameter> {
    let name = cursor.expect_name()?.into();
    let at = cursor.at;
    let (is_required, takes_rest) = match cursor.eat(b':').then(|| cursor.word()) {
        None => (false, false),
        Some(Some(b"req")) => (true, false),
        Some(Some(b"vararg")) => (false, true),
        Some(_) => {
            return Err(SyntaxError::new(at, "a parameter's qualifier is 'req' or 'vararg'"));
        }
    };
    let mut default = Vec::new();
    if cursor.eat(b'=') {
        take_argument(cursor, &mut default)?;
    }
    Ok(Parameter { name, default, is_required, takes_rest })
}

impl Assembler<'_> {
    pub fn define_macro(&mut self, statement: &mut Statement) -> Result {
        let cursor = &mut statement.cursor;
        let name: Box<[u8]> = cursor.expect_name()?.into();
        let mut parameters: Vec<Parameter> = Vec::new();
        cursor.eat(b',');
        while !cursor.at_end() {
            let (at, next) = (cursor.at, parameter(cursor)?);
            if parameters.iter().any(|earlier| earlier.takes_rest || earlier.name == next.name) {
                return Err(SyntaxError::new(
                    at,
                    "a parameter can't repeat a name or follow a vararg",
                ));
            }
            parameters.push(next);
            cursor.eat(b',');
        }
        let body = take_body(statement, MACRO)?;
        if self.macros.contains_key(&name) {
            return Err(statement.error(format_args!(
                "macro '{}' is already defined",
                String::from_utf8_lossy(&name)
            )));
        }
        let (file, line) = statement.scope.written_at(body.start);
        let (file, body) = (file.clone(), statement.cursor.text[body].into());
        let definition = Macro {
            name: name.clone(),
            file,
            line,
            parameters,
            body,
            templates: Default::default(),
            calls: Cell::new(0),
        };
        self.macros.insert(name, Rc::new(definition));
        Ok(())
    }

    pub fn purge_macro(&mut self, statement: &mut Statement) -> Result {
        let removed = self.macros.remove(statement.cursor.expect_name()?);
        removed.map(drop).ok_or_else(|| statement.error("the macro is not defined"))
    }

    pub fn exit_macro(&mut self, statement: &mut Statement) -> Result {
        if statement.scope.chain(0).all(|(scope, _)| matches!(scope.kind, Kind::File(_))) {
            return Err(statement.error("there is no macro to leave"));
        }
        self.stop = Some(Stop::ExitMacro);
        Ok(())
    }

    pub fn call_macro(&mut self, statement: &mut Statement, definition: &Macro) -> Result {
        self.with_buffers(|this, Buffers { arguments, text }| {
            this.bind_arguments(statement, definition, arguments)?;
            statement.cursor.skip_line();
            let template = definition.templates[usize::from(this.is_altmacro)].get_or_init(|| {
                let names: Vec<&[u8]> =
                    definition.parameters.iter().map(|parameter| &*parameter.name).collect();
                Template::new(&definition.body, &names, this.is_altmacro, true)
            });
            this.charge(statement, 1, template.size(arguments, 0))?;
            let round = definition.calls.replace(definition.calls.get() + 1);
            template.expand(&definition.body, arguments, 0, [this.macro_calls, round], text);
            this.macro_calls += 1;
            this.read_nested(statement, text, Kind::Macro(definition))
        })
    }

    /// Runs an expansion, which is as far as an `.exitm` in it reaches.
    #[inline]
    fn with_buffers(&mut self, expand: impl FnOnce(&mut Self, &mut Buffers) -> Result) -> Result {
        let mut buffers = self.spare_buffers.pop().unwrap_or_default();
        buffers.arguments.clear();
        let conditions = self.conditions.len();
        let result = expand(self, &mut buffers);
        self.spare_buffers.push(buffers);
        if self.stop.take_if(|stop| matches!(stop, Stop::ExitMacro)).is_some() {
            self.conditions.truncate(conditions);
        }
        result
    }

    pub fn repeat(&mut self, statement: &mut Statement) -> Result {
        let rounds = match self.bounded(statement, "a count") {
            Ok(rounds) => rounds,
            Err(error) => {
                // Reading the body as if it stood alone would only add errors.
                if self.options.llvm.is_none() {
                    statement.cursor.seek_end();
                    take_body(statement, REPETITION)?;
                }
                return Err(error);
            }
        };
        self.with_buffers(|this, buffers| this.run_rounds(statement, rounds, None, buffers))
    }

    /// `.irp`, or `.irpc` if each character is an argument.
    pub fn repeat_for_each(&mut self, statement: &mut Statement, by_character: bool) -> Result {
        let name = statement.cursor.expect_name()?;
        statement.cursor.expect(b',')?;
        self.with_buffers(|this, buffers| {
            let arguments = &mut buffers.arguments;
            this.free_arguments(statement, arguments)?;
            if by_character {
                arguments.ranges = (0..arguments.text.len()).map(|at| at..at + 1).collect();
            }
            this.run_rounds(statement, buffers.arguments.ranges.len() as u64, Some(name), buffers)
        })
    }

    fn run_rounds(
        &mut self,
        statement: &mut Statement,
        rounds: u64,
        parameter: Option<&[u8]>,
        buffers: &mut Buffers,
    ) -> Result {
        let range = take_body(statement, REPETITION)?;
        statement.cursor.end_statement()?;
        let body = &statement.cursor.text[range.clone()];
        self.charge(statement, rounds, body.len())?;
        let template = Template::new(
            body,
            parameter.as_slice(),
            self.is_altmacro && parameter.is_some(),
            parameter.is_some(),
        );
        for round in 0..rounds {
            let mut text = body;
            if !template.is_plain() {
                let Buffers { arguments, text: expansion } = buffers;
                if let Some(growth) =
                    template.size(arguments, round as usize).checked_sub(body.len())
                {
                    self.charge(statement, 1, growth)?;
                }
                template.expand(
                    body,
                    arguments,
                    round as usize,
                    [self.macro_calls, round],
                    expansion,
                );
                text = expansion;
            }
            self.read_nested(statement, text, Kind::Round { body: range.start, round })?;
            if self.stop.is_some() {
                break;
            }
        }
        Ok(())
    }
}
