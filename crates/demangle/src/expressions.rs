//! Expressions, as they occur in template arguments, `decltype` and constraints.

use crate::names::Role;
use crate::operators::{Operator, Precedence, Syntax};
use crate::parser::{Context, Parser};
use crate::text::{Form, Kind};

fn binding(precedence: Precedence) -> Option<Form> {
    Some(Form::of(Kind::Expression(precedence)))
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<Form> {
        self.nested(|parser| {
            if parser.eat("gs") && !matches!(&parser.peek_pair(), b"cl" | [b'L', _]) {
                parser.push("::");
            }
            match parser.operator() {
                Some(operator) => parser.operation(operator),
                None => parser.special_expression(),
            }
        })
    }

    /// Parses an expression, in parentheses if it binds more loosely than `loosest`.
    pub fn operand(&mut self, loosest: Precedence) -> Option<Form> {
        self.operand_if(|precedence| precedence <= loosest)
    }

    /// Parses an expression, in parentheses unless it binds more tightly than `operator`.
    fn tighter_operand(&mut self, operator: Precedence) -> Option<Form> {
        self.operand_if(|precedence| precedence < operator)
    }

    fn operand_if(&mut self, stands_bare: impl Fn(Precedence) -> bool) -> Option<Form> {
        // An operator shows its precedence in advance, and parentheses change how `>` is printed.
        let position = self.position;
        let ahead = self.operator().filter(|operator| operator.syntax != Syntax::Step);
        self.position = position;
        if ahead.is_some_and(|operator| !stands_bare(operator.precedence)) {
            return self.bracketed("(", ")", Self::expression);
        }
        let start = self.mark();
        let form = self.expression()?;
        match form.kind {
            Kind::Expression(precedence) if !stands_bare(precedence) => {
                let operand = self.memory.text.cut(start, form);
                self.bracketed("(", ")", |parser| parser.paste(operand))
            }
            _ => Some(form),
        }
    }

    /// Parses expressions up to `end`, in parentheses.
    fn arguments(&mut self, end: &str) -> Option<Form> {
        self.bracketed("(", ")", |parser| {
            parser.list(|parser| parser.eat(end), |parser| parser.operand(Precedence::Assignment))
        })
    }

    fn operation(&mut self, operator: Operator) -> Option<Form> {
        let Operator { spelling, syntax, precedence } = operator;
        match syntax {
            Syntax::Step if !self.eat("_") => {
                self.operand(precedence)?;
                self.push(spelling);
            }
            Syntax::Prefix | Syntax::Step => {
                self.push(spelling);
                if spelling.starts_with(char::is_alphabetic) {
                    self.push(" ");
                }
                self.tighter_operand(Precedence::Unary)?;
                return binding(Precedence::Unary);
            }
            Syntax::Infix if self.context.in_angle_brackets && matches!(spelling, ">" | ">>") => {
                self.bracketed("(", ")", |parser| parser.infix(operator))?;
            }
            Syntax::Infix => self.infix(operator)?,
            Syntax::Access => {
                self.operand(precedence)?;
                self.push(spelling);
                self.tighter_operand(precedence)?;
            }
            Syntax::Subscript => {
                self.tighter_operand(precedence)?;
                self.bracketed("[", "]", Self::expression)?;
            }
            Syntax::Call => {
                self.expression()?;
                self.arguments("E")?;
            }
            Syntax::Ternary => {
                self.tighter_operand(precedence)?;
                self.push(" ? ");
                self.expression()?;
                self.push(" : ");
                self.operand(Precedence::Assignment)?;
            }
            Syntax::New => self.new_expression(spelling)?,
            Syntax::Delete => {
                self.push(spelling);
                self.push(" ");
                self.expression()?;
            }
            Syntax::NamedCast => {
                self.push(spelling);
                self.push("<");
                self.within(Context { in_angle_brackets: true, ..self.context }, Self::type_)?;
                self.bracketed(">(", ")", Self::expression)?;
            }
            Syntax::OfType | Syntax::OfExpression => {
                self.push(spelling);
                self.bracketed(
                    " (",
                    ")",
                    if syntax == Syntax::OfType { Self::type_ } else { Self::expression },
                )?;
            }
        }
        binding(precedence)
    }

    fn infix(&mut self, Operator { spelling, precedence, .. }: Operator) -> Option<()> {
        let assigns = precedence == Precedence::Assignment;
        self.operand(if assigns { Precedence::And } else { precedence })?;
        self.push(if precedence == Precedence::Comma { "" } else { " " });
        self.push(spelling);
        self.push(" ");
        if assigns { self.operand(precedence) } else { self.tighter_operand(precedence) }.map(drop)
    }

    fn new_expression(&mut self, keyword: &str) -> Option<()> {
        self.push(keyword);
        if !self.eat("_") {
            self.arguments("_")?;
        }
        self.push(" ");
        self.type_()?;
        let initialized = self.eat("pi");
        if self.end() { Some(()) } else { initialized.then(|| self.arguments("E"))?.map(drop) }
    }

    /// Parses an expression that doesn't start with a code from the operator table.
    fn special_expression(&mut self) -> Option<Form> {
        let code = self.peek_pair();
        match &code {
            [b'L', _] => return self.literal(),
            [b'T', _] => return self.template_parameter(),
            [b'0'..=b'9', _] | b"on" | b"dn" => return self.member_name(),
            [b'u', _] => {
                self.position += 1;
                self.source_name()?;
                self.bracketed("(", ")", |parser| parser.list(Self::end, Self::template_argument))?;
                return binding(Precedence::Postfix);
            }
            _ => self.position += 2,
        }
        match &code {
            b"sr" => self.scoped_name(),
            b"fp" => self.function_parameter(),
            b"fL" if self.peek().is_ascii_digit() => {
                self.digits();
                self.expect("p")?;
                self.function_parameter()
            }
            [b'f', side @ (b'l' | b'r' | b'L' | b'R')] => {
                self.bracketed("(", ")", |parser| parser.fold(*side))
            }
            b"cv" => self.conversion(),
            b"mc" => {
                self.bracketed("(", ")", Self::type_)?;
                self.bracketed("(", ")", Self::expression)?;
                self.eat("n");
                self.digits();
                self.end().then(|| binding(Precedence::Unary))?
            }
            b"cp" => {
                self.bracketed("(", ")", Self::expression)?;
                self.arguments("E")?;
                binding(Precedence::Postfix)
            }
            b"il" => self.initializer_list(),
            b"tl" => self.typed_initializer_list(),
            b"so" => self.subobject(),
            b"sp" => self.expansion(Self::expression),
            b"sZ" if self.peek() == b'T' => self
                .bracketed("sizeof...(", ")", |parser| parser.expansion(Self::template_parameter)),
            b"sZ" => self.bracketed("sizeof... (", ")", Self::expression),
            b"sP" => self.bracketed("sizeof... (", ")", |parser| {
                parser.list(Self::end, Self::template_argument)
            }),
            b"tw" => {
                self.push("throw ");
                self.expression().map(|_| Form::PLAIN)
            }
            b"tr" => {
                self.push("throw");
                Some(Form::PLAIN)
            }
            b"rq" | b"rQ" => self.requires_expression(code[1] == b'Q'),
            _ => None,
        }
    }

    fn function_parameter(&mut self) -> Option<Form> {
        if self.eat("T") {
            self.push("this");
            return Some(Form::PLAIN);
        }
        self.qualifiers();
        let number = self.digits();
        self.push("fp");
        self.push(number);
        self.eat("_").then_some(Form::PLAIN)
    }

    fn conversion(&mut self) -> Option<Form> {
        self.bracketed("(", ")", Self::type_)?;
        if self.eat("_") {
            self.arguments("E")?;
        } else {
            self.bracketed("(", ")", |parser| parser.operand(Precedence::Assignment))?;
        }
        binding(Precedence::Cast)
    }

    /// Parses a fold from the `l`eft or `r`ight; a capital letter means it has an initial value.
    fn fold(&mut self, side: u8) -> Option<()> {
        let operator = self
            .operator()
            .filter(|operator| matches!(operator.syntax, Syntax::Infix | Syntax::Access))?;
        let parts: &[u8] = match side {
            b'l' => b".p",
            b'r' => b"p.",
            b'L' => b"i.p",
            _ => b"p.i",
        };
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.push(" ");
                self.push(operator.spelling);
                self.push(" ");
            }
            match part {
                b'p' => {
                    self.bracketed("(", ")", |parser| parser.expansion(Self::expression))?;
                }
                b'i' => _ = self.operand(Precedence::Cast)?,
                _ => self.push("..."),
            }
        }
        Some(())
    }

    fn subobject(&mut self) -> Option<Form> {
        let type_ = self.aside(Self::type_)?;
        self.expression()?;
        self.push(".<");
        self.paste(type_)?;
        self.push(" at offset ");
        if self.signed_number().is_none() {
            self.push("0");
        }
        self.push(">");
        while self.eat("_") {
            self.digits();
        }
        self.eat("p");
        self.end().then_some(Form::PLAIN)
    }

    fn requires_expression(&mut self, has_parameters: bool) -> Option<Form> {
        self.push("requires ");
        if has_parameters {
            self.bracketed("(", ") ", |parser| parser.list(|parser| parser.eat("_"), Self::type_))?;
        }
        self.bracketed("{", " }", |parser| {
            while !parser.end() {
                parser.requirement()?;
                parser.push(";");
            }
            Some(())
        })
    }

    fn requirement(&mut self) -> Option<Form> {
        match self.next()? {
            b'T' => self.bracketed(" typename ", "", Self::type_),
            b'Q' => self.bracketed(" requires ", "", Self::expression),
            b'X' => {
                let expression = self.aside(Self::expression)?;
                let (open, close) =
                    if matches!(self.peek(), b'N' | b'R') { (" {", "}") } else { (" ", "") };
                self.bracketed(open, close, |parser| parser.paste(expression))?;
                if self.eat("N") {
                    self.push(" noexcept");
                }
                if self.eat("R") {
                    self.push(" -> ");
                    self.name(Role::Type)?;
                }
                Some(Form::PLAIN)
            }
            _ => None,
        }
    }

    /// Parses a name whose scope depends on a template parameter.
    fn scoped_name(&mut self) -> Option<Form> {
        let has_levels = self.eat("N") || self.peek().is_ascii_digit();
        if !self.peek().is_ascii_digit() {
            self.dependent_type()?;
            self.optional_template_arguments()?;
            self.push("::");
        }
        while has_levels && !self.end() {
            self.source_name()?;
            self.optional_template_arguments()?;
            self.push("::");
        }
        self.member_name()
    }

    fn dependent_type(&mut self) -> Option<()> {
        let start = self.mark();
        let form = match self.peek_pair() {
            [b'T', _] => self.template_parameter()?,
            [b'D', b't' | b'T'] => self.decltype()?,
            [b'S', _] => return self.substitution().map(drop),
            _ => return None,
        };
        self.add_substitution(start, form);
        Some(())
    }

    fn member_name(&mut self) -> Option<Form> {
        let destructor = self.eat("dn");
        if destructor {
            self.push("~");
        }
        if self.peek().is_ascii_digit() {
            self.source_name()?;
        } else if destructor {
            self.dependent_type()?;
        } else {
            self.eat("on");
            self.operator_name(Role::Type)?;
        }
        self.optional_template_arguments()
    }
}
