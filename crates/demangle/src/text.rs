//! The text being written, and the pieces of it that later parts of a name can refer to.

use std::io::Write;

use crate::MAX_TEXT;
use crate::operators::Precedence;

/// What a run of text is, as far as the text around it needs to know.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Plain,
    Array,
    Function,
    LvalueReference,
    RvalueReference,
    Module,
    /// A placeholder for a template argument that is chosen later.
    Placeholder,
    Expression(Precedence),
}

/// The description of a type, name or expression whose text has been written.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Form {
    pub kind: Kind,
    /// How many bytes at the end follow the declarator: the `)(int)` of `void (*)(int)`.
    pub tail: u32,
    /// Where the mangled name spells the class's own name, for its constructors; 0 if nowhere.
    pub class_name: u32,
}

impl Form {
    pub const PLAIN: Self = Self::of(Kind::Plain);

    pub const fn of(kind: Kind) -> Self {
        Self { kind, tail: 0, class_name: 0 }
    }
}

/// A run of finished text.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Piece {
    start: u32,
    end: u32,
    /// Whether the range is in the clipboard and not in the output.
    clipped: bool,
    pub form: Form,
}

impl Piece {
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// The bytes `from..to` of this piece.
    pub fn slice(self, from: usize, to: usize) -> Self {
        Self { start: self.start + from as u32, end: self.start + to as u32, ..self }
    }

    /// The text before the declarator.
    pub fn head(self) -> Self {
        Self { end: self.end - self.form.tail, ..self }
    }
}

/// The index of a remembered [`Piece`].
pub(crate) type PieceId = u32;

/// A position in the output.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mark {
    offset: u32,
    pieces: u32,
}

/// The output, with cut and paste that keep every remembered piece valid.
#[derive(Debug, Default, Clone)]
pub(crate) struct Text {
    output: Vec<u8>,
    clipboard: Vec<u8>,
    pieces: Vec<Piece>,
    copied: usize,
}

impl Text {
    pub fn clear(&mut self) {
        self.output.clear();
        self.clipboard.clear();
        self.pieces.clear();
        self.copied = 0;
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.output
    }

    pub fn len(&self) -> usize {
        self.output.len()
    }

    #[inline]
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.output.extend_from_slice(text.as_ref());
    }

    pub fn push_formatted(&mut self, text: std::fmt::Arguments<'_>) {
        // Writing to a vector cannot fail.
        let _ = self.output.write_fmt(text);
    }

    /// Takes back punctuation that no piece includes.
    pub fn unpush(&mut self, count: usize) {
        self.output.truncate(self.output.len() - count);
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { offset: self.output.len() as u32, pieces: self.pieces.len() as u32 }
    }

    pub fn since(&self, mark: Mark) -> &[u8] {
        &self.output[mark.offset as usize..]
    }

    /// Remembers the text written since `mark`.
    #[inline]
    pub fn remember(&mut self, mark: Mark, form: Form) -> PieceId {
        let (start, end) = (mark.offset, self.output.len() as u32);
        // An empty piece may follow a comma that is about to be taken back.
        let piece = if start == end {
            Piece { start: 0, end: 0, clipped: true, form }
        } else {
            Piece { start, end, clipped: false, form }
        };
        self.remember_piece(piece)
    }

    #[inline]
    pub fn remember_piece(&mut self, piece: Piece) -> PieceId {
        self.pieces.push(piece);
        self.pieces.len() as PieceId - 1
    }

    #[inline]
    pub fn piece(&self, id: PieceId) -> Piece {
        self.pieces[id as usize]
    }

    pub fn bytes(&self, piece: Piece) -> &[u8] {
        let buffer = if piece.clipped { &self.clipboard } else { &self.output };
        &buffer[piece.start as usize..piece.end as usize]
    }

    /// Moves the text written since `mark` to the clipboard.
    pub fn cut(&mut self, mark: Mark, form: Form) -> Piece {
        let start = self.clipboard.len() as u32;
        self.clipboard.extend_from_slice(&self.output[mark.offset as usize..]);
        self.output.truncate(mark.offset as usize);
        for piece in self.pieces[mark.pieces as usize..].iter_mut().filter(|piece| !piece.clipped) {
            piece.start = piece.start - mark.offset + start;
            piece.end = piece.end - mark.offset + start;
            piece.clipped = true;
        }
        Piece { start, end: self.clipboard.len() as u32, clipped: true, form }
    }

    /// Counts `bytes` of copying against the limit. Copies are the only way for text and time to
    /// outgrow the mangled name by more than a constant factor.
    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Option<()> {
        self.copied += bytes;
        (self.copied <= MAX_TEXT).then_some(())
    }

    /// Appends a copy of `piece`.
    #[inline]
    pub fn paste(&mut self, piece: Piece) -> Option<Form> {
        self.charge(piece.len())?;
        let range = piece.start as usize..piece.end as usize;
        if piece.clipped {
            self.output.extend_from_slice(&self.clipboard[range]);
        } else {
            self.output.extend_from_within(range);
        }
        Some(piece.form)
    }

    /// Appends the text that follows the declarator of `piece`.
    pub fn paste_tail(&mut self, piece: Piece) -> Option<()> {
        let mut tail = piece.slice(piece.head().len(), piece.len());
        if piece.form.kind == Kind::Array {
            if self.bytes(tail).starts_with(b" ") {
                tail.start += 1;
            }
            self.space_before_bound();
        }
        self.paste(tail).map(drop)
    }

    /// Array bounds are set off by a space, except from another bracket.
    pub fn space_before_bound(&mut self) {
        if !self.output.ends_with(b"]") {
            self.push(" ");
        }
    }
}
