//! The parser's state and its cursor. The grammar is in the other modules.

use std::ops::Range;

use crate::MAX_DEPTH;
use crate::templates::Scope;
use crate::text::{Form, Mark, Piece, PieceId, Text};

/// How much of a name is printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Full,
    NameOnly,
}

/// Everything that lives on the heap, kept between names.
#[derive(Debug, Default, Clone)]
pub(crate) struct Memory {
    pub text: Text,
    /// What `S_`, `S0_`, … refer to.
    pub substitutions: Vec<PieceId>,
    /// What `T_`, `T0_`, … refer to, for all the open template levels.
    pub arguments: Vec<PieceId>,
    /// Where each open template level starts in `arguments`.
    pub levels: Vec<usize>,
    /// The elements of each pack, as a range of `pack_elements`.
    pub packs: Vec<Range<usize>>,
    pub pack_elements: Vec<PieceId>,
    /// Packs that stand for an argument that is yet to be read, with that argument's index.
    pub forward_references: Vec<(usize, usize)>,
}

/// Where the parser is, for the few productions whose meaning depends on it.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Context {
    /// A bare `>` would close a template argument list.
    pub in_angle_brackets: bool,
    /// Template parameters have no value in a constraint, and are printed as they are mangled.
    pub in_constraint: bool,
    /// In a conversion operator's type, `T_` refers to arguments that follow the type.
    pub in_conversion: bool,
    /// Template arguments after a back-reference belong to the enclosing conversion operator.
    pub leave_arguments: bool,
    /// The template level of the lambda being read, whose undeclared parameters are `auto`.
    pub lambda_level: Option<usize>,
}

pub(crate) struct Parser<'a> {
    pub input: &'a [u8],
    pub position: usize,
    pub memory: Memory,
    pub detail: Detail,
    pub context: Context,
    pub scope: Scope,
    /// How many type, value and template parameters have been given a name.
    pub invented_names: [u32; 3],
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(input: &'a [u8], mut memory: Memory, detail: Detail) -> Self {
        memory.text.clear();
        memory.substitutions.clear();
        memory.arguments.clear();
        memory.levels.clear();
        memory.packs.clear();
        memory.pack_elements.clear();
        memory.forward_references.clear();
        let (context, scope) = Default::default();
        Self {
            input,
            position: 0,
            memory,
            detail,
            context,
            scope,
            invented_names: [0; 3],
            depth: 0,
        }
    }

    pub fn into_memory(self) -> Memory {
        self.memory
    }

    /// The byte `ahead` places on, or 0 past the end.
    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.input.get(self.position + ahead).copied().unwrap_or(0)
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_pair(&self) -> [u8; 2] {
        [self.peek(), self.peek_at(1)]
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.input.get(self.position..).unwrap_or_default()
    }

    pub fn next(&mut self) -> Option<u8> {
        let byte = *self.input.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    #[inline]
    pub fn eat(&mut self, code: &str) -> bool {
        let found = self.rest().starts_with(code.as_bytes());
        if found {
            self.position += code.len();
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, code: &str) -> Option<()> {
        self.eat(code).then_some(())
    }

    /// Reads whichever code of `table` comes next, and gives its meaning.
    pub fn eat_from<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(code, _)| self.eat(code)).map(|&(_, meaning)| meaning)
    }

    /// Reads any number of decimal digits.
    pub fn digits(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.position += count;
        &rest[..count]
    }

    /// Reads a number of at least one digit, with capital letters as the digits past 9.
    #[inline]
    pub fn number(&mut self, radix: usize) -> Option<usize> {
        let start = self.position;
        let mut value = 0usize;
        loop {
            let digit = match self.peek() {
                byte @ b'0'..=b'9' => byte - b'0',
                byte @ b'A'..=b'Z' if radix > 10 => byte - b'A' + 10,
                _ => return (self.position > start).then_some(value),
            };
            value = value.checked_mul(radix)?.checked_add(digit.into())?;
            self.position += 1;
        }
    }

    /// Reads `_` as 0, `0_` as 1, `1_` as 2 and so on.
    #[inline]
    pub fn index(&mut self, radix: usize) -> Option<usize> {
        if self.eat("_") {
            return Some(0);
        }
        let index = self.number(radix)?.checked_add(1)?;
        self.expect("_")?;
        Some(index)
    }

    /// Reads an identifier that is prefixed with its length.
    #[inline]
    pub fn identifier(&mut self) -> Option<&'a [u8]> {
        let length = self.number(10).filter(|&length| length > 0)?;
        let identifier = self.rest().get(..length)?;
        self.position += length;
        Some(identifier)
    }

    #[inline]
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.memory.text.push(text);
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        self.memory.text.mark()
    }

    #[inline]
    pub fn paste(&mut self, piece: Piece) -> Option<Form> {
        self.memory.text.paste(piece)
    }

    /// Makes the text since `mark` the next substitution.
    #[inline]
    pub fn add_substitution(&mut self, mark: Mark, form: Form) {
        let id = self.memory.text.remember(mark, form);
        self.memory.substitutions.push(id);
    }

    /// Parses something that is printed later, or not at all.
    pub fn aside(&mut self, parse: impl FnOnce(&mut Self) -> Option<Form>) -> Option<Piece> {
        let mark = self.mark();
        let form = parse(self)?;
        Some(self.memory.text.cut(mark, form))
    }

    /// Parses one level deeper. Every cycle of the grammar passes through here.
    #[inline]
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    #[inline]
    pub fn within<T>(&mut self, context: Context, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = parse(self);
        self.context = outer;
        result
    }

    /// Parses between brackets, inside which `>` is an ordinary operator.
    pub fn bracketed<T>(
        &mut self,
        open: &str,
        close: &str,
        parse: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<Form> {
        self.push(open);
        self.within(Context { in_angle_brackets: false, ..self.context }, parse)?;
        self.push(close);
        Some(Form::PLAIN)
    }

    /// Parses items, with commas between them, until `at_end`. Empty packs get no comma.
    #[inline]
    pub fn list<T>(
        &mut self,
        at_end: impl Fn(&mut Self) -> bool,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<()> {
        let start = self.memory.text.len();
        while !at_end(self) {
            self.list_item(start, &mut item)?;
        }
        Some(())
    }

    /// Writes one item of the list whose text begins at `start`.
    #[inline]
    pub fn list_item<T>(
        &mut self,
        start: usize,
        item: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<()> {
        let follows_another = self.memory.text.len() > start;
        if follows_another {
            self.push(", ");
        }
        let before = self.memory.text.len();
        item(self)?;
        if follows_another && self.memory.text.len() == before {
            self.memory.text.unpush(2);
        }
        Some(())
    }

    /// Reads the `E` that closes a list.
    #[inline]
    pub fn end(&mut self) -> bool {
        self.eat("E")
    }
}
