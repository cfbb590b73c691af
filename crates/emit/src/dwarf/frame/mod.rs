//! `.debug_frame` and `.eh_frame`.

mod derive;
mod missing;
mod write;

use gcnkit_debuginfo::Register;
use gimli::constants::*;
use rustc_hash::FxHashMap;

use super::Cfi;
use super::cfi::Program;
use crate::section::Place;
use crate::{Emitter, Error, Expr, LateError, Symbol};

/// Where frames go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameSections {
    /// In `.eh_frame`, which is loaded.
    pub eh_frame: bool,
    /// In `.debug_frame`, which isn't.
    pub debug_frame: bool,
}

impl FrameSections {
    /// `.debug_frame` alone: AMDGPU has no exceptions, so only debuggers unwind.
    pub const DEBUG: Self = Self { eh_frame: false, debug_frame: true };
}

/// What functions must agree on to share a CIE.
#[derive(Clone, Copy, Default, PartialEq)]
struct Common {
    personality: Option<(Symbol, u8)>,
    lsda_encoding: Option<u8>,
    is_signal: bool,
    is_simple: bool,
    return_column: u32,
}

struct Frame {
    start: Place,
    size: Expr,
    origin: u32,
    common: Common,
    lsda: Option<Symbol>,
    program: Program,
    /// Places in the code, each with the length of the program before the rules that start there.
    steps: Vec<(Place, usize)>,
    /// Labels in the program, by their offsets in it.
    labels: Vec<(Symbol, usize)>,
}

impl Frame {
    fn new(start: Place, origin: u32, is_simple: bool) -> Self {
        let common = Common { is_simple, return_column: Register::PC.0, ..Common::default() };
        let (steps, labels) = (Vec::new(), Vec::new());
        Self {
            start,
            size: 0.into(),
            origin,
            common,
            lsda: None,
            program: Program::default(),
            steps,
            labels,
        }
    }
}

#[derive(Default)]
pub(crate) struct Frames {
    /// `.eh_frame` unless this says otherwise.
    sections: Option<FrameSections>,
    /// Whether every function gets a frame, in `.debug_frame`.
    is_forced: bool,
    /// If empty frames get derived rules, the wave size at each label.
    pub wave_sizes: Option<FxHashMap<Symbol, u32>>,
    all: Vec<Frame>,
    /// Those that have begun and not ended, which are in different sections.
    open: Vec<usize>,
}

/// The size of a pointer in one of `.eh_frame`'s encodings, if it is supported.
fn pointer_size(encoding: u8) -> Option<u8> {
    let size =
        [Some(8), None, Some(2), Some(4), Some(8)].get(usize::from(encoding & 7)).copied()?;
    size.filter(|_| [DW_EH_PE_absptr, DW_EH_PE_pcrel].contains(&DwEhPe(encoding).application()))
}

impl Emitter {
    /// Says where frames go. Until it is called, they go in `.eh_frame`, as in other assemblers.
    pub fn frame_sections(&mut self, sections: FrameSections) {
        self.frames.sections = Some(sections);
        if let Some(mut text) = self.printer() {
            let names = [(sections.eh_frame, ".eh_frame"), (sections.debug_frame, ".debug_frame")];
            let names = names.into_iter().filter(|name| name.0);
            text.text("\t.cfi_sections ").list(names, ", ", |text, name| text.text(name.1)).end();
        }
    }

    /// Puts all of an object's frames in `.debug_frame`, and gives an empty one to each function
    /// that has none by the end.
    pub fn force_frames(&mut self) {
        self.frames.is_forced = true;
    }

    /// Gives each of an object's frames that has no rules those that data flow over its code finds.
    /// Call it before the first label.
    pub fn derive_frames(&mut self) {
        self.frames.wave_sizes.get_or_insert_default();
    }

    /// Begins a function's frame. A `simple` one has no initial rules, and on AMDGPU none has.
    pub fn begin_frame(&mut self, simple: bool) -> Result<(), Error> {
        if self.frame().is_ok() {
            return Err(Error::Invalid(
                "starting new .cfi frame before finishing the previous one",
            ));
        }
        self.frames.open.push(self.frames.all.len());
        self.frames.all.push(Frame::new(self.place(), self.origin, simple));
        self.verbatim(if simple { "\t.cfi_startproc simple\n" } else { "\t.cfi_startproc\n" });
        Ok(())
    }

    /// Ends the frame.
    pub fn end_frame(&mut self) -> Result<(), Error> {
        let start = self.frame()?.start;
        if !self.is_text() {
            self.frame()?.size = Expr::Difference(self.here(), self.label_at(start));
        }
        self.frames.open.pop();
        self.verbatim("\t.cfi_endproc\n");
        Ok(())
    }

    /// The frame that is open in the current section.
    fn frame(&mut self) -> Result<&mut Frame, Error> {
        match self.frames.open.last() {
            Some(&index)
                if self.section_of(self.frames.all[index].start) == self.section_index() =>
            {
                Ok(&mut self.frames.all[index])
            }
            _ => Err(Error::Invalid(
                "this directive must appear between .cfi_startproc and .cfi_endproc",
            )),
        }
    }

    /// The frame, ready for something that holds from the current place on.
    fn frame_here(&mut self) -> Result<&mut Frame, Error> {
        let place = self.place();
        let frame = self.frame()?;
        if frame.steps.last().map_or(frame.start, |step| step.0) != place {
            frame.steps.push((place, frame.program.bytes.len()));
        }
        Ok(frame)
    }

    /// Adds a rule to the frame.
    pub fn cfi(&mut self, rule: Cfi, operands: &[i64]) -> Result<(), Error> {
        rule.check(operands)?;
        match rule {
            Cfi::ReturnColumn => self.frame()?.common.return_column = operands[0] as u32,
            Cfi::SignalFrame => self.frame()?.common.is_signal = true,
            _ => self.frame_here()?.program.push(rule, operands)?,
        }
        if let Some(mut text) = self.printer() {
            text.text("\t").text(rule.directive()).text(if operands.is_empty() { "" } else { " " });
            text.list(operands, ", ", |text, &operand| match rule {
                Cfi::Escape => text.hex(operand as u64 & 0xff, 2),
                _ => text.number(operand),
            });
            text.end();
        }
        Ok(())
    }

    /// Defines `symbol` as the place of the frame's next rule.
    pub fn frame_label(&mut self, symbol: Symbol) -> Result<(), Error> {
        let frame = self.frame_here()?;
        frame.labels.push((symbol, frame.program.bytes.len()));
        if let Some(mut text) = self.printer() {
            text.text("\t.cfi_label ").symbol(symbol).end();
        }
        Ok(())
    }

    /// Names the frame's personality routine, in one of `.eh_frame`'s pointer encodings.
    pub fn personality(&mut self, encoding: u8, routine: Symbol) -> Result<(), Error> {
        self.frame_pointer(".cfi_personality", encoding, routine)?.common.personality =
            Some((routine, encoding));
        Ok(())
    }

    /// Names the frame's language-specific data, in one of `.eh_frame`'s pointer encodings.
    pub fn language_data(&mut self, encoding: u8, data: Symbol) -> Result<(), Error> {
        let frame = self.frame_pointer(".cfi_lsda", encoding, data)?;
        (frame.lsda, frame.common.lsda_encoding) = (Some(data), Some(encoding));
        Ok(())
    }

    fn frame_pointer(
        &mut self,
        directive: &str,
        encoding: u8,
        symbol: Symbol,
    ) -> Result<&mut Frame, Error> {
        pointer_size(encoding).ok_or(Error::Invalid("unsupported encoding"))?;
        if let Some(mut text) = self.printer() {
            text.text("\t")
                .text(directive)
                .text(" ")
                .number(encoding)
                .text(", ")
                .symbol(symbol)
                .end();
        }
        self.frame()
    }

    pub(crate) fn check_frames(&mut self) {
        for &index in &self.frames.open {
            let error = Error::Invalid("unfinished frame: .cfi_endproc is missing");
            self.errors.push(LateError { origin: self.frames.all[index].origin, error });
        }
    }
}
