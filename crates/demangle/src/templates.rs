//! Template arguments and parameters, lambdas and constraints.

use crate::names::Role;
use crate::operators::Precedence;
use crate::parser::{Context, Detail, Parser};
use crate::text::{Form, Piece};

/// Where the template levels and arguments of the innermost symbol begin.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Scope {
    levels: usize,
    arguments: usize,
}

/// Mangled names omit the names of a lambda's template parameters, so they are invented.
#[derive(Clone, Copy)]
enum ParameterKind {
    Type,
    Value,
    Template,
}

const INVENTED_NAMES: [&str; 3] = ["$T", "$N", "$TT"];

impl Parser<'_> {
    /// Parses with no template parameter of the enclosing symbol in sight.
    pub fn in_new_scope<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let inner =
            Scope { levels: self.memory.levels.len(), arguments: self.memory.arguments.len() };
        let outer = std::mem::replace(&mut self.scope, inner);
        let result = self.within(
            Context { in_conversion: false, leave_arguments: false, ..self.context },
            parse,
        );
        self.forget_template_arguments();
        self.scope = outer;
        result
    }

    pub fn forget_template_arguments(&mut self) {
        self.memory.levels.truncate(self.scope.levels);
        self.memory.arguments.truncate(self.scope.arguments);
    }

    /// Parses with one more template level open.
    fn in_new_level<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (levels, arguments) = (self.memory.levels.len(), self.memory.arguments.len());
        self.memory.levels.push(arguments);
        let result = parse(self);
        self.memory.levels.truncate(levels);
        self.memory.arguments.truncate(arguments);
        result
    }

    /// The position in `arguments` of a parameter's value.
    pub fn find_argument(&self, level: usize, index: usize) -> Option<usize> {
        let (start, later) =
            self.memory.levels.get(self.scope.levels.checked_add(level)?..)?.split_first()?;
        let end = later.first().copied().unwrap_or(self.memory.arguments.len());
        start.checked_add(index).filter(|&position| position < end)
    }

    pub fn template_parameter(&mut self) -> Option<Form> {
        let start = self.position;
        self.position += 1;
        let level = if self.eat("L") { self.index(10)? } else { 0 };
        let index = self.index(10)?;
        if self.context.in_constraint {
            self.push(&self.input[start..self.position - 1]);
            return Some(Form::PLAIN);
        }
        if self.context.in_conversion && level == 0 {
            return self.forward_reference(index);
        }
        match self.find_argument(level, index) {
            Some(position) => self.paste(self.memory.text.piece(self.memory.arguments[position])),
            None if self.context.lambda_level == Some(level) => {
                self.push("auto");
                Some(Form::PLAIN)
            }
            None => None,
        }
    }

    pub fn optional_template_arguments(&mut self) -> Option<Form> {
        if self.peek() == b'I' {
            self.template_arguments(Role::Type)?;
        }
        Some(Form::PLAIN)
    }

    pub fn template_arguments(&mut self, role: Role) -> Option<()> {
        self.expect("I")?;
        let start = self.mark();
        self.push("<");
        self.within(
            Context { in_angle_brackets: true, leave_arguments: false, ..self.context },
            |parser| {
                let at_end = |parser: &mut Self| matches!(parser.peek(), b'E' | b'Q');
                if role == Role::Type {
                    return parser.list(at_end, Self::template_argument);
                }
                parser.forget_template_arguments();
                parser.memory.levels.push(parser.memory.arguments.len());
                parser.list(at_end, Self::bound_argument)
            },
        )?;
        if self.peek() == b'Q' {
            self.aside(|parser| parser.requires_clause("", "").map(|()| Form::PLAIN))?;
        }
        self.push(">");
        if self.detail == Detail::NameOnly {
            self.memory.text.cut(start, Form::PLAIN);
        }
        self.expect("E")
    }

    /// Parses an argument and makes it the value of the next template parameter.
    fn bound_argument(&mut self) -> Option<()> {
        // As in LLVM, a pack that comes with its parameter's declaration is one argument.
        let id = if self.eat("J") {
            self.bound_pack()?
        } else {
            let start = self.mark();
            let form = self.template_argument()?;
            self.memory.text.remember(start, form)
        };
        self.memory.arguments.push(id);
        Some(())
    }

    pub fn template_argument(&mut self) -> Option<Form> {
        self.skip_parameter_declaration()?;
        match self.peek() {
            b'L' => self.nested(Self::literal),
            b'X' => {
                self.position += 1;
                let form = self.operand(Precedence::Assignment)?;
                self.end().then_some(form)
            }
            b'J' => {
                self.position += 1;
                self.nested(|parser| parser.list(Self::end, Self::template_argument))?;
                Some(Form::PLAIN)
            }
            _ => self.type_(),
        }
    }

    #[inline]
    fn at_parameter_declaration(&self) -> bool {
        matches!(self.peek_pair(), [b'T', b'y' | b'k' | b'n' | b't' | b'p'])
    }

    /// An argument may come with its parameter's declaration, which is not printed.
    #[inline]
    fn skip_parameter_declaration(&mut self) -> Option<()> {
        if self.at_parameter_declaration() {
            self.aside(|parser| parser.parameter_declaration("").map(|_| Form::PLAIN))?;
        }
        Some(())
    }

    /// Writes a parameter's declaration, with `ellipsis` before its name, and gives that name.
    fn parameter_declaration(&mut self, ellipsis: &str) -> Option<Piece> {
        self.expect("T")?;
        let code = self.next()?;
        self.nested(|parser| {
            let mut declarator = None;
            let name = match code {
                b'p' => return parser.parameter_declaration("..."),
                b'y' => {
                    parser.push("typename ");
                    parser.invent_name(ParameterKind::Type)?
                }
                b'k' => {
                    parser.within(Context { in_constraint: true, ..parser.context }, |parser| {
                        parser.name(Role::Type)
                    })?;
                    parser.push(" ");
                    parser.invent_name(ParameterKind::Type)?
                }
                b'n' => {
                    let name = parser.invent_name(ParameterKind::Value)?;
                    let type_ = parser.aside(Self::type_)?;
                    parser.paste(type_.head())?;
                    parser.push(if type_.form.tail == 0 { " " } else { "" });
                    declarator = Some(type_);
                    name
                }
                b't' => {
                    let name = parser.invent_name(ParameterKind::Template)?;
                    parser.in_new_level(Self::template_template_parameter)?;
                    name
                }
                _ => return None,
            };
            parser.push(ellipsis);
            parser.paste(name)?;
            declarator.map_or(Some(()), |type_| parser.memory.text.paste_tail(type_))?;
            Some(name)
        })
    }

    fn template_template_parameter(&mut self) -> Option<()> {
        self.push("template<");
        self.parameter_declarations()?;
        self.push("> typename ");
        self.aside(|parser| parser.requires_clause("", "").map(|()| Form::PLAIN))?;
        self.expect("E")
    }

    /// Parses the parameters of the innermost template level, each of which stands for its name.
    fn parameter_declarations(&mut self) -> Option<()> {
        self.list(
            |parser| !parser.at_parameter_declaration(),
            |parser| {
                let name = parser.parameter_declaration("")?;
                let id = parser.memory.text.remember_piece(name);
                parser.memory.arguments.push(id);
                Some(())
            },
        )
    }

    fn invent_name(&mut self, kind: ParameterKind) -> Option<Piece> {
        let earlier = self.invented_names[kind as usize];
        self.invented_names[kind as usize] += 1;
        self.aside(|parser| {
            parser.push(INVENTED_NAMES[kind as usize]);
            if let Some(number) = earlier.checked_sub(1) {
                parser.memory.text.push_formatted(format_args!("{number}"));
            }
            Some(Form::PLAIN)
        })
    }

    /// Parses what lies between a closure type's `Ul` and its number.
    pub fn lambda_signature(&mut self) -> Option<Form> {
        let lambda_level = Some(self.memory.levels.len() - self.scope.levels);
        self.within(Context { lambda_level, ..self.context }, |parser| {
            if !parser.at_parameter_declaration() {
                return parser.lambda_parameters();
            }
            parser.in_new_level(|parser| {
                parser.bracketed("<", ">", Self::parameter_declarations)?;
                parser.lambda_parameters()
            })
        })
    }

    fn lambda_parameters(&mut self) -> Option<Form> {
        self.requires_clause(" requires ", " ")?;
        self.eat("v");
        self.bracketed("(", ")", |parser| {
            parser.list(|parser| matches!(parser.peek(), b'E' | b'Q'), Self::type_)
        })?;
        self.requires_clause(" requires ", "")?;
        self.end().then_some(Form::PLAIN)
    }

    /// Parses a requires-clause, if one comes next, between `before` and `after`.
    pub fn requires_clause(&mut self, before: &str, after: &str) -> Option<()> {
        if self.eat("Q") {
            self.push(before);
            self.within(Context { in_constraint: true, ..self.context }, Self::expression)?;
            self.push(after);
        }
        Some(())
    }
}
