//! Line tables, call frame information, and the description of assembly source.

mod cfi;
mod frame;
mod line;
mod line_program;
mod source;

pub(crate) use cfi::Operations;
pub use cfi::{Cfi, CfiOperand};
pub use frame::FrameSections;
pub(crate) use frame::Frames;
pub(crate) use line::Lines;
pub use line::{Location, SourceFile};
pub(crate) use source::SourceInfo;

use crate::{Emitter, Error, Expr, Symbol};

/// The unit of distances in code, and of offsets in frames.
const WORD: u8 = 4;
pub(crate) const ADDRESS_SIZE: u8 = 8;

impl Emitter {
    /// Appends what `body` does, after its length in four bytes.
    pub(crate) fn with_length(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (start, end) = (self.temporary(), self.temporary());
        self.value(Expr::Difference(end, start), 4)?;
        self.place_label(start);
        body(self)?;
        self.place_label(end);
        Ok(())
    }

    /// Appends `text` and a zero.
    pub(crate) fn c_string(&mut self, text: &[u8]) {
        self.bytes(&[text, b"\0"].concat());
    }

    pub(crate) fn uleb128(&mut self, value: impl Into<u64>) {
        self.leb128(value.into() as i64, false);
    }

    /// A label at `place`, for a relocation to refer to.
    fn label_at(&mut self, place: crate::section::Place) -> Symbol {
        let symbol = self.temporary();
        self.symbols[symbol].definition = crate::symbol::Definition::Label(place);
        symbol
    }
}
