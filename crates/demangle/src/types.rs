//! Types, and the declarator syntax that wraps pointers to arrays and functions.

use crate::names::Role;
use crate::parser::Parser;
use crate::text::{Form, Kind, Mark, Piece};

/// A set of `const` (1), `volatile` (2) and `restrict` (4).
pub(crate) type Qualifiers = u8;

/// Something applied to a type: [`Qualifiers`], or the letter `P`, `R` or `O`.
pub(crate) type Modifier = u8;

/// The built-in types with a code of one letter, from `a` to `z`.
#[rustfmt::skip]
const BUILTIN_TYPES: [&str; 26] = [
    "signed char", "bool", "char", "double", "long double", "float", "__float128", "unsigned char", "int",
    "unsigned int", "", "long", "unsigned long", "__int128", "unsigned __int128", "", "", "", "short",
    "unsigned short", "", "void", "wchar_t", "long long", "unsigned long long", "...",
];

const EXTENDED_TYPES: &[(&str, &str)] = &[
    ("Dh", "half"),
    ("DF16b", "std::bfloat16_t"),
    ("Da", "auto"),
    ("Dc", "decltype(auto)"),
    ("Dn", "std::nullptr_t"),
    ("Du", "char8_t"),
    ("Ds", "char16_t"),
    ("Di", "char32_t"),
    ("Df", "decimal32"),
    ("Dd", "decimal64"),
    ("De", "decimal128"),
];

const FIXED_POINT_KINDS: &[(&str, &str)] = &[("DA", "_Accum"), ("DR", "_Fract")];
const FIXED_POINT_SIZES: &[(&str, &str)] = &[
    ("s", "short "),
    ("t", "unsigned short "),
    ("i", ""),
    ("j", "unsigned "),
    ("l", "long "),
    ("m", "unsigned long "),
];
const ELABORATIONS: &[(&str, &str)] = &[("Ts", "struct "), ("Tu", "union "), ("Te", "enum ")];
const CONSTRAINED_PLACEHOLDERS: &[(&str, &str)] = &[("Dk", " auto"), ("DK", " decltype(auto)")];
const FUNCTION_ENDS: &[(&str, &str)] = &[("E", ""), ("RE", " &"), ("OE", " &&")];

impl Parser<'_> {
    #[inline]
    pub fn type_(&mut self) -> Option<Form> {
        match BUILTIN_TYPES.get(self.peek().wrapping_sub(b'a') as usize) {
            Some(name) if !name.is_empty() => {
                self.position += 1;
                self.push(name);
                Some(Form::PLAIN)
            }
            _ => self.nested(Self::compound_type),
        }
    }

    fn compound_type(&mut self) -> Option<Form> {
        let start = self.mark();
        let form = match self.peek_pair() {
            [b'S', next] if next != b't' => {
                let position = self.position;
                let form = self.substitution()?;
                if form.kind == Kind::Module {
                    self.memory.text.cut(start, form);
                    self.position = position;
                    self.name(Role::Type)?.form
                } else if self.at_own_arguments() {
                    self.instantiate(form)?
                } else {
                    return Some(form);
                }
            }
            [modifier @ (b'P' | b'R' | b'O'), _] => {
                self.position += 1;
                let form = self.type_()?;
                self.modify(start, form, modifier)?
            }
            [b'r' | b'V' | b'K', _] if self.at_function_type() => self.function_type()?,
            [b'r' | b'V' | b'K', _] | [b'U', b'0'..=b'9'] => self.qualified_type()?,
            [b'F', _] | [b'D', b'o' | b'O' | b'w' | b'x'] => self.function_type()?,
            [b'A', _] => self.array_type()?,
            [b'M', _] => self.member_pointer_type()?,
            [b'T', b's' | b'u' | b'e'] => {
                let keyword = self.eat_from(ELABORATIONS)?;
                self.push(keyword);
                self.name(Role::Type)?.form
            }
            [b'T', _] => {
                let form = self.template_parameter()?;
                if self.at_own_arguments() {
                    self.add_substitution(start, form);
                    self.instantiate(form)?
                } else {
                    form
                }
            }
            [domain @ (b'C' | b'G'), _] => {
                self.position += 1;
                self.type_()?;
                self.push(if domain == b'C' { " complex" } else { " imaginary" });
                Form::PLAIN
            }
            [b'u', _] => self.vendor_type()?,
            [b'D', b'p'] => {
                self.position += 2;
                self.expansion(Self::type_)?
            }
            [b'D', b't' | b'T'] => self.decltype()?,
            [b'D', b'v'] => self.vector_type()?,
            [b'D', b'B' | b'U'] => self.bit_integer_type()?,
            [b'D', b'k' | b'K'] => {
                let placeholder = self.eat_from(CONSTRAINED_PLACEHOLDERS)?;
                self.name(Role::Type)?;
                self.push(placeholder);
                Form::PLAIN
            }
            [b'D', _] => return self.extended_type(),
            _ => self.name(Role::Type)?.form,
        };
        self.add_substitution(start, form);
        Some(form)
    }

    fn at_own_arguments(&self) -> bool {
        self.peek() == b'I' && !self.context.leave_arguments
    }

    fn instantiate(&mut self, template: Form) -> Option<Form> {
        self.template_arguments(Role::Type)?;
        Some(Form { class_name: template.class_name, ..Form::PLAIN })
    }

    fn extended_type(&mut self) -> Option<Form> {
        if let Some(name) = self.eat_from(EXTENDED_TYPES) {
            self.push(name);
        } else if self.eat("DF") {
            let bits = self.digits();
            self.expect("_")?;
            self.push("_Float");
            self.push(bits);
        } else {
            if self.eat("DS") {
                self.push("_Sat ");
            }
            let kind = self.eat_from(FIXED_POINT_KINDS)?;
            let size = self.eat_from(FIXED_POINT_SIZES)?;
            self.push(size);
            self.push(kind);
        }
        Some(Form::PLAIN)
    }

    fn vendor_type(&mut self) -> Option<Form> {
        self.position += 1;
        self.source_name()?;
        if self.eat("I") {
            self.bracketed("(", ")", |parser| parser.list(Self::end, Self::template_argument))?;
        }
        Some(Form::PLAIN)
    }

    fn bit_integer_type(&mut self) -> Option<Form> {
        let open = if self.peek_at(1) == b'U' { "unsigned _BitInt(" } else { "_BitInt(" };
        self.position += 2;
        self.bracketed(open, ")", Self::dimension)
    }

    pub fn decltype(&mut self) -> Option<Form> {
        self.position += 2;
        self.bracketed("decltype(", ")", Self::expression)?;
        self.end().then_some(Form::PLAIN)
    }

    /// Parses a number, an expression or nothing, and the `_` after it.
    fn dimension(&mut self) -> Option<Form> {
        let digits = self.digits();
        self.push(digits);
        if digits.is_empty() && self.peek() != b'_' {
            self.expression()?;
        }
        self.eat("_").then_some(Form::PLAIN)
    }

    fn vector_type(&mut self) -> Option<Form> {
        self.position += 2;
        let length = self.aside(Self::dimension)?;
        if self.eat("p") {
            self.push("pixel");
        } else {
            self.type_()?;
        }
        self.push(" vector[");
        self.paste(length)?;
        self.push("]");
        Some(Form::PLAIN)
    }

    pub fn qualifiers(&mut self) -> Qualifiers {
        u8::from(self.eat("r")) << 2 | u8::from(self.eat("V")) << 1 | u8::from(self.eat("K"))
    }

    pub fn push_qualifiers(&mut self, qualifiers: Qualifiers) {
        for (bit, keyword) in [" const", " volatile", " restrict"].into_iter().enumerate() {
            if qualifiers >> bit & 1 != 0 {
                self.push(keyword);
            }
        }
    }

    /// Parses a type with all its qualifiers, address spaces among them, which together make
    /// one substitution.
    fn qualified_type(&mut self) -> Option<Form> {
        let start = self.mark();
        if self.peek() == b'U' && self.peek_at(1).is_ascii_digit() {
            self.position += 1;
            let qualifier = self.identifier()?;
            let arguments = self.aside(Self::optional_template_arguments)?;
            self.nested(Self::qualified_type)?;
            self.push(" ");
            self.push(qualifier);
            self.paste(arguments)?;
            return Some(Form::PLAIN);
        }
        let qualifiers = self.qualifiers();
        let form = self.type_()?;
        if qualifiers == 0 { Some(form) } else { self.modify(start, form, qualifiers) }
    }

    /// Applies `modifier` to the type written since `start`.
    pub fn modify(&mut self, start: Mark, form: Form, modifier: Modifier) -> Option<Form> {
        let (symbol, kind) = match (modifier, form.kind) {
            (_, Kind::Placeholder) => return Some(self.defer(modifier)),
            (b'R' | b'O', Kind::LvalueReference) | (b'O', Kind::RvalueReference) => {
                return Some(form);
            }
            (b'R', Kind::RvalueReference) => return self.collapse_reference(start, form),
            (b'P', _) => ("*", Kind::Plain),
            (b'R', _) => ("&", Kind::LvalueReference),
            (b'O', _) => ("&&", Kind::RvalueReference),
            (_, Kind::Array | Kind::Function) => ("", form.kind),
            _ => ("", Kind::Plain),
        };
        let inner = self.open_declarator(start, form)?;
        let wraps = !symbol.is_empty() && matches!(form.kind, Kind::Array | Kind::Function);
        if wraps {
            self.push(if form.kind == Kind::Array { " (" } else { "(" });
        }
        if symbol.is_empty() {
            self.push_qualifiers(modifier);
        }
        self.push(symbol);
        let tail = self.memory.text.len();
        if wraps {
            self.push(")");
        }
        self.close_declarator(inner, tail, kind)
    }

    /// Turns the `&&` of the type written since `start` into `&`.
    fn collapse_reference(&mut self, start: Mark, form: Form) -> Option<Form> {
        let inner = self.memory.text.cut(start, form);
        self.paste(inner.slice(0, inner.head().len() - 1))?;
        self.close_declarator(Some(inner), self.memory.text.len(), Kind::LvalueReference)
    }

    /// Leaves the output at the place of the declarator in the type written since `start`.
    /// Gives that type if text had to be taken off its end.
    #[inline]
    fn open_declarator(&mut self, start: Mark, form: Form) -> Option<Option<Piece>> {
        if form.tail == 0 {
            return Some(None);
        }
        let inner = self.memory.text.cut(start, form);
        self.paste(inner.head())?;
        Some(Some(inner))
    }

    /// Puts back what was taken off `inner`, ending a type whose tail began at offset `tail`.
    #[inline]
    fn close_declarator(&mut self, inner: Option<Piece>, tail: usize, kind: Kind) -> Option<Form> {
        if let Some(inner) = inner {
            self.memory.text.paste_tail(inner)?;
        }
        Some(Form { tail: (self.memory.text.len() - tail) as u32, ..Form::of(kind) })
    }

    fn array_type(&mut self) -> Option<Form> {
        self.position += 1;
        let length = self.aside(Self::dimension)?;
        let start = self.mark();
        let element = self.type_()?;
        let element = self.open_declarator(start, element)?;
        let tail = self.memory.text.len();
        self.memory.text.space_before_bound();
        self.push("[");
        self.paste(length)?;
        self.push("]");
        self.close_declarator(element, tail, Kind::Array)
    }

    fn member_pointer_type(&mut self) -> Option<Form> {
        self.position += 1;
        let class = self.aside(Self::type_)?;
        let start = self.mark();
        let member = self.type_()?;
        let wraps = matches!(member.kind, Kind::Array | Kind::Function);
        let member = self.open_declarator(start, member)?;
        self.push(if wraps { "(" } else { " " });
        self.paste(class)?;
        self.push("::*");
        let tail = self.memory.text.len();
        if wraps {
            self.push(")");
        }
        self.close_declarator(member, tail, Kind::Plain)
    }

    fn at_function_type(&mut self) -> bool {
        let start = self.position;
        self.qualifiers();
        let found = matches!(self.peek_pair(), [b'F', _] | [b'D', b'o' | b'O' | b'w' | b'x']);
        self.position = start;
        found
    }

    fn function_type(&mut self) -> Option<Form> {
        let qualifiers = self.qualifiers();
        let exceptions = self.aside(Self::exception_specification)?;
        self.eat("Dx");
        self.expect("F")?;
        self.eat("Y");
        let start = self.mark();
        let result = self.type_()?;
        let result = self.open_declarator(start, result)?;
        self.push(" ");
        let tail = self.memory.text.len();
        self.eat("v");
        let at_end =
            |parser: &mut Self| matches!(parser.peek_pair(), [b'E', _] | [b'R' | b'O', b'E']);
        self.bracketed("(", ")", |parser| parser.list(at_end, Self::type_))?;
        self.close_declarator(result, tail, Kind::Function)?;
        self.push_qualifiers(qualifiers);
        let reference = self.eat_from(FUNCTION_ENDS)?;
        self.push(reference);
        self.paste(exceptions)?;
        self.close_declarator(None, tail, Kind::Function)
    }

    fn exception_specification(&mut self) -> Option<Form> {
        if self.eat("Do") {
            self.push(" noexcept");
        } else if self.eat("DO") {
            self.bracketed(" noexcept(", ")", Self::expression)?;
            self.expect("E")?;
        } else if self.eat("Dw") {
            self.bracketed(" throw(", ")", |parser| parser.list(Self::end, Self::type_))?;
        }
        Some(Form::PLAIN)
    }
}
