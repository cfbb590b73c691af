//! Whole symbols: functions, data and the compiler's special names.

use crate::names::{Name, Role};
use crate::parser::{Detail, Parser};
use crate::text::{Form, Mark};

/// What follows the code of a special name.
#[derive(Clone, Copy)]
enum Subject {
    Type,
    Name,
    Temporary,
    Argument,
    Module,
    Thunk { offsets: usize },
}

const SPECIAL_NAMES: &[(&str, (&str, Subject))] = &[
    ("TV", ("vtable for ", Subject::Type)),
    ("TT", ("VTT for ", Subject::Type)),
    ("TI", ("typeinfo for ", Subject::Type)),
    ("TS", ("typeinfo name for ", Subject::Type)),
    ("TA", ("template parameter object for ", Subject::Argument)),
    ("TW", ("thread-local wrapper routine for ", Subject::Name)),
    ("TH", ("thread-local initialization routine for ", Subject::Name)),
    ("Th", ("non-virtual thunk to ", Subject::Thunk { offsets: 1 })),
    ("Tv", ("virtual thunk to ", Subject::Thunk { offsets: 2 })),
    ("GV", ("guard variable for ", Subject::Name)),
    ("GR", ("reference temporary for ", Subject::Temporary)),
    ("GI", ("initializer for module ", Subject::Module)),
];

/// How many numbers each kind of adjustment in a covariant thunk has.
const CALL_OFFSETS: &[(&str, usize)] = &[("h", 1), ("v", 2)];

impl Parser<'_> {
    /// Parses all of the input.
    pub fn symbol(&mut self) -> Option<()> {
        let start = self.mark();
        if self.eat("_Z") || self.eat("__Z") {
            self.encoding()?;
        } else if self.eat("___Z") || self.eat("____Z") {
            self.push("invocation function for block in ");
            self.encoding()?;
            self.expect("_block_invoke")?;
            self.eat("_");
            self.digits();
        } else {
            return None;
        }
        self.resolve_placeholders(start)?;
        match self.rest() {
            [] => {}
            [b'.', ..] if self.detail == Detail::NameOnly => {}
            suffix @ [b'.', ..] => {
                self.push(" (");
                self.push(suffix);
                self.push(")");
            }
            _ => return None,
        }
        Some(())
    }

    /// Parses a function or a variable, whose template parameters are its own.
    pub fn encoding(&mut self) -> Option<()> {
        self.nested(|parser| {
            parser.in_new_scope(|parser| match parser.peek() {
                b'T' | b'G' => parser.special_name(),
                _ => parser.function_or_data(),
            })
        })
    }

    fn at_encoding_end(&self) -> bool {
        self.rest().is_empty() || matches!(self.peek(), b'E' | b'.' | b'_')
    }

    fn function_or_data(&mut self) -> Option<()> {
        let start = self.mark();
        let pending = self.memory.forward_references.len();
        let name = self.name(Role::Symbol)?;
        self.bind_forward_references(pending)?;
        if self.at_encoding_end() {
            return Some(());
        }
        match self.detail {
            Detail::Full => self.signature(start, name),
            Detail::NameOnly => {
                let end_of_name = self.mark();
                self.aside(|parser| parser.signature(end_of_name, name).map(|()| Form::PLAIN))
                    .map(drop)
            }
        }
    }

    /// Parses a function's type around its name, which has been written since `start`.
    fn signature(&mut self, start: Mark, name: Name) -> Option<()> {
        let mut condition = None;
        if self.eat("Ua9enable_ifI") {
            condition = Some(self.aside(|parser| {
                parser.bracketed(" [enable_if:", "]", |parser| {
                    parser.list(Self::end, Self::template_argument)
                })
            })?);
        }
        let mut result = None;
        if name.has_return_type() {
            let name = self.memory.text.cut(start, Form::PLAIN);
            let form = self.type_()?;
            if form.tail == 0 {
                self.push(" ");
            } else {
                let piece = self.memory.text.cut(start, form);
                self.paste(piece.head())?;
                result = Some(piece);
            }
            self.paste(name)?;
        }
        self.bracketed(if name.explicit_object { "(this " } else { "(" }, ")", |parser| {
            if parser.eat("v") {
                return Some(());
            }
            (!parser.at_encoding_end()).then_some(())?;
            parser.list(|parser| parser.at_encoding_end() || parser.peek() == b'Q', Self::type_)
        })?;
        if let Some(result) = result {
            self.memory.text.paste_tail(result)?;
        }
        self.push_qualifiers(name.qualifiers);
        self.push(name.reference);
        if let Some(condition) = condition {
            self.paste(condition)?;
        }
        self.requires_clause(" requires ", "")
    }

    fn special_name(&mut self) -> Option<()> {
        if self.eat("TC") {
            return self.construction_vtable();
        }
        if self.eat("Tc") {
            self.push("covariant return thunk to ");
            for _ in 0..2 {
                let offsets = self.eat_from(CALL_OFFSETS)?;
                self.skip_offsets(offsets)?;
            }
            return self.encoding();
        }
        let (title, subject) = self.eat_from(SPECIAL_NAMES)?;
        self.push(title);
        match subject {
            Subject::Type => self.type_().map(drop),
            Subject::Name => self.name(Role::Type).map(drop),
            Subject::Temporary => {
                self.name(Role::Type)?;
                let numbered = self.number(36).is_some();
                (self.eat("_") || !numbered).then_some(())
            }
            Subject::Argument => self.template_argument().map(drop),
            Subject::Module => {
                let module = self.module_name(None)??;
                self.paste(module).map(drop)
            }
            Subject::Thunk { offsets } => {
                self.skip_offsets(offsets)?;
                self.encoding()
            }
        }
    }

    fn construction_vtable(&mut self) -> Option<()> {
        let derived = self.aside(Self::type_)?;
        self.skip_offsets(1)?;
        self.push("construction vtable for ");
        self.type_()?;
        self.push("-in-");
        self.paste(derived).map(drop)
    }

    fn skip_offsets(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            self.eat("n");
            self.number(10)?;
            self.expect("_")
        })
    }
}
