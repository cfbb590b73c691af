//! Names: scoped, local and unqualified ones, and back-references to them.

use crate::parser::{Context, Detail, Parser};
use crate::text::{Form, Kind, Piece};
use crate::types::Qualifiers;

/// What a name is the name of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A function or variable: its template arguments become the values of `T_`, `T0_`, ….
    Symbol,
    Type,
}

/// What a name tells about the signature that follows it.
#[derive(Default, Clone, Copy)]
pub(crate) struct Name {
    pub form: Form,
    pub qualifiers: Qualifiers,
    pub reference: &'static str,
    pub explicit_object: bool,
    ends_with_arguments: bool,
    /// A constructor, destructor or conversion operator.
    never_returns_a_type: bool,
}

impl Name {
    pub fn has_return_type(&self) -> bool {
        self.ends_with_arguments && !self.never_returns_a_type
    }
}

/// The letter after `S`, the usual spelling, the class's own name, and the arguments that are
/// spelled out before a constructor or destructor.
const ABBREVIATIONS: &[(u8, &str, &str, &str)] = &[
    (b'a', "std::allocator", "allocator", ""),
    (b'b', "std::basic_string", "basic_string", ""),
    (b's', "std::string", "basic_string", "<char, std::char_traits<char>, std::allocator<char>>"),
    (b'i', "std::istream", "basic_istream", "<char, std::char_traits<char>>"),
    (b'o', "std::ostream", "basic_ostream", "<char, std::char_traits<char>>"),
    (b'd', "std::iostream", "basic_iostream", "<char, std::char_traits<char>>"),
];

const REFERENCE_QUALIFIERS: &[(&str, &str)] = &[("R", " &"), ("O", " &&")];

impl Parser<'_> {
    pub fn name(&mut self, role: Role) -> Option<Name> {
        match self.peek() {
            b'N' => self.nested_name(role),
            b'Z' => self.nested(|parser| parser.local_name(role)),
            _ => self.unscoped_name(role),
        }
    }

    fn unscoped_name(&mut self, role: Role) -> Option<Name> {
        let start = self.mark();
        let mut name = Name::default();
        if self.eat("St") {
            self.push("std::");
        }
        let mut module = None;
        if self.peek() == b'S' {
            name.form = self.substitution()?;
            if name.form.kind != Kind::Module {
                return self.name_arguments(role, name);
            }
            module = Some(self.memory.text.cut(start, name.form));
        }
        self.unqualified_name(role, &mut name, module)?;
        if self.peek() != b'I' {
            return Some(name);
        }
        self.add_substitution(start, name.form);
        self.name_arguments(role, name)
    }

    #[inline]
    fn name_arguments(&mut self, role: Role, name: Name) -> Option<Name> {
        self.template_arguments(role)?;
        Some(Name { ends_with_arguments: true, ..name })
    }

    fn nested_name(&mut self, role: Role) -> Option<Name> {
        self.position += 1;
        let start = self.mark();
        let mut name = Name { explicit_object: self.eat("H"), ..Name::default() };
        if matches!(self.peek(), b'r' | b'V' | b'K' | b'R' | b'O') {
            name.qualifiers = self.qualifiers();
            name.reference = self.eat_from(REFERENCE_QUALIFIERS).unwrap_or_default();
        }
        let mut first = true;
        loop {
            match self.peek_pair() {
                [b'I', _] if !first && !name.ends_with_arguments => {
                    name = self.name_arguments(role, name)?
                }
                [b'T', _] if first => name.form.class_name = self.template_parameter()?.class_name,
                [b'D', b't' | b'T'] if first => _ = self.decltype()?,
                [b'S', b't'] if first => {
                    self.position += 2;
                    self.push("std");
                    first = false;
                    continue;
                }
                [b'S', _] if first && !self.at_module_substitution() => {
                    name.form.class_name = self.substitution()?.class_name;
                    first = false;
                    continue;
                }
                _ => {
                    if !first {
                        self.push("::");
                    }
                    let module =
                        if self.peek() == b'S' { Some(self.module_substitution()?) } else { None };
                    self.unqualified_name(role, &mut name, module)?;
                }
            }
            first = false;
            // Marks a data member as the scope of a lambda.
            self.eat("M");
            if self.end() {
                return Some(name);
            }
            self.add_substitution(start, name.form);
        }
    }

    fn local_name(&mut self, role: Role) -> Option<Name> {
        self.position += 1;
        self.encoding()?;
        self.expect("E")?;
        self.push("::");
        let name = if self.eat("s") {
            self.push("string literal");
            Name::default()
        } else {
            if self.peek() == b'd' && matches!(self.peek_at(1), b'_' | b'0'..=b'9') {
                self.position += 1;
                self.index(10)?;
            }
            match role {
                Role::Symbol => self.name(role)?,
                Role::Type => self.in_new_scope(|parser| parser.name(role))?,
            }
        };
        self.skip_discriminator();
        Some(name)
    }

    fn skip_discriminator(&mut self) {
        let start = self.position;
        let found = match self.peek_pair() {
            [b'_', b'0'..=b'9'] => {
                self.position += 2;
                true
            }
            [b'_', b'_'] => self.eat("__") && !self.digits().is_empty() && self.eat("_"),
            _ => !self.digits().is_empty() && self.rest().is_empty(),
        };
        if !found {
            self.position = start;
        }
    }

    #[inline]
    fn unqualified_name(
        &mut self,
        role: Role,
        name: &mut Name,
        module: Option<Piece>,
    ) -> Option<()> {
        name.ends_with_arguments = false;
        name.never_returns_a_type = false;
        if module.is_none() && self.peek().is_ascii_digit() {
            name.form = self.source_name()?;
        } else {
            self.unusual_name(role, name, module)?;
        }
        self.abi_tags()
    }

    fn unusual_name(&mut self, role: Role, name: &mut Name, module: Option<Piece>) -> Option<()> {
        let module = self.module_name(module)?;
        if self.eat("F") {
            self.push("friend ");
        }
        self.eat("L");
        let class = std::mem::replace(&mut name.form, Form::PLAIN);
        match self.peek_pair() {
            [b'0'..=b'9', _] => name.form = self.source_name()?,
            [b'U', _] => self.unnamed_type(role)?,
            [b'D', b'C'] => {
                self.position += 2;
                self.bracketed("[", "]", |parser| parser.list(Self::end, Self::source_name))?;
            }
            [b'C' | b'D', _] => {
                self.structor(class)?;
                name.never_returns_a_type = true;
            }
            code => {
                self.operator_name(role)?;
                name.never_returns_a_type = &code == b"cv";
            }
        }
        if let Some(module) = module {
            self.push("@");
            self.paste(module)?;
        }
        Some(())
    }

    #[inline]
    pub fn source_name(&mut self) -> Option<Form> {
        let class_name = self.position as u32;
        let identifier = self.identifier()?;
        if identifier.starts_with(b"_GLOBAL__N") {
            self.push("(anonymous namespace)");
        } else {
            self.push(identifier);
        }
        Some(Form { class_name, ..Form::PLAIN })
    }

    #[inline]
    fn abi_tags(&mut self) -> Option<()> {
        while self.eat("B") {
            let tag = self.identifier()?;
            self.push("[abi:");
            self.push(tag);
            self.push("]");
        }
        Some(())
    }

    /// Parses a constructor or destructor of `class`.
    fn structor(&mut self, class: Form) -> Option<()> {
        let inherited = self.eat("CI");
        if !inherited && self.next()? == b'D' {
            self.push("~");
        }
        matches!(self.next()?, b'0'..=b'5').then_some(())?;
        if class.class_name != 0 {
            let resume = std::mem::replace(&mut self.position, class.class_name as usize);
            match ABBREVIATIONS.iter().find(|row| row.0 == self.peek()) {
                Some(&(_, _, class, _)) => self.push(class),
                None => _ = self.source_name()?,
            }
            self.position = resume;
        }
        if inherited {
            self.aside(|parser| {
                parser.nested(|parser| parser.name(Role::Type)).map(|name| name.form)
            })?;
        }
        Some(())
    }

    fn unnamed_type(&mut self, role: Role) -> Option<()> {
        if role == Role::Symbol {
            self.forget_template_arguments();
        }
        let mut signature = None;
        if self.eat("Ul") {
            signature = Some(self.aside(Self::lambda_signature)?);
            self.push("'lambda");
        } else if self.eat("Ut") {
            self.push("'unnamed");
        } else {
            self.expect("Ub")?;
            self.push("'block-literal'");
            return self.index(10).map(drop);
        }
        let number = self.digits();
        self.expect("_")?;
        self.push(number);
        self.push("'");
        signature.map_or(Some(()), |signature| self.paste(signature).map(drop))
    }

    pub fn operator_name(&mut self, role: Role) -> Option<()> {
        self.push("operator");
        if self.eat("cv") {
            self.push(" ");
            let in_conversion = self.context.in_conversion || role == Role::Symbol;
            self.within(
                Context { in_conversion, leave_arguments: true, ..self.context },
                Self::type_,
            )?;
        } else if self.eat("li") {
            self.push("\"\" ");
            self.source_name()?;
        } else if self.peek() == b'v' && self.peek_at(1).is_ascii_digit() {
            self.position += 2;
            self.push(" ");
            self.source_name()?;
        } else {
            let spelling =
                self.operator().filter(|operator| operator.can_be_overloaded())?.spelling;
            if spelling.starts_with(char::is_alphabetic) {
                self.push(" ");
            }
            self.push(spelling);
        }
        Some(())
    }

    /// Parses any parts of a module's name that follow `module`, and gives the whole.
    pub fn module_name(&mut self, mut module: Option<Piece>) -> Option<Option<Piece>> {
        while self.eat("W") {
            let start = self.mark();
            let partition = self.eat("P");
            if let Some(parent) = module {
                self.paste(parent)?;
            }
            if partition || module.is_some() {
                self.push(if partition { ":" } else { "." });
            }
            self.source_name()?;
            self.add_substitution(start, Form::of(Kind::Module));
            module = Some(self.memory.text.cut(start, Form::of(Kind::Module)));
        }
        Some(module)
    }

    fn module_substitution(&mut self) -> Option<Piece> {
        self.numbered_substitution().filter(|piece| piece.form.kind == Kind::Module)
    }

    pub fn at_module_substitution(&mut self) -> bool {
        let start = self.position;
        let found = self.module_substitution().is_some();
        self.position = start;
        found
    }

    #[inline]
    fn numbered_substitution(&mut self) -> Option<Piece> {
        self.position += 1;
        let index = self.index(36)?;
        Some(self.memory.text.piece(*self.memory.substitutions.get(index)?))
    }

    /// Parses a back-reference or a standard abbreviation, other than `St`.
    #[inline]
    pub fn substitution(&mut self) -> Option<Form> {
        if self.peek_at(1).is_ascii_lowercase() {
            return self.abbreviation();
        }
        let piece = self.numbered_substitution()?;
        self.paste(piece)
    }

    fn abbreviation(&mut self) -> Option<Form> {
        let start = self.mark();
        let &(_, spelling, class, arguments) =
            ABBREVIATIONS.iter().find(|row| row.0 == self.peek_at(1))?;
        let form = Form { class_name: self.position as u32 + 1, ..Form::PLAIN };
        self.position += 2;
        if matches!(self.peek_pair(), [b'C' | b'D', b'0'..=b'5']) {
            self.push("std::");
            self.push(class);
            if self.detail == Detail::Full {
                self.push(arguments);
            }
        } else {
            self.push(spelling);
        }
        if self.peek() == b'B' {
            self.abi_tags()?;
            self.add_substitution(start, form);
        }
        Some(form)
    }
}
