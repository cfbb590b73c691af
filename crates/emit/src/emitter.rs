//! The emitter's state, from its start to its finish.

use rustc_hash::FxHashMap;

use crate::dwarf::{Frames, Lines, SourceInfo};
use crate::expr::Nodes;
use crate::instruction::Counters;
use crate::kernel::{LateField, PalMetadata};
use crate::object::{Fixup, Part};
use crate::print::Printer;
use crate::section::{OpenSection, SectionKey};
use crate::symbol::{NumberedLabel, Symbols};
use crate::{Config, Error, Expr, FinishError, Format, LateError, Os, Symbol};

/// Builds an object, or its assembly text, one call at a time. It starts in `.text`.
///
/// A call that returns an error has no effect that matters, so a caller may go on to find more.
pub struct Emitter {
    pub(crate) config: Config,
    /// The text so far, unless the format is an object.
    text: Option<Vec<u8>>,
    pub(crate) origin: u32,
    pub(crate) errors: Vec<LateError>,

    pub(crate) symbols: Symbols,
    pub(crate) nodes: Nodes,
    /// How many temporaries of each stem text has named.
    pub(crate) temporaries: FxHashMap<&'static str, u32>,
    pub(crate) numbered_labels: FxHashMap<u64, NumberedLabel>,
    /// Each symbol's size, with the origin of that.
    pub(crate) sizes: FxHashMap<Symbol, (Expr, u32)>,
    /// The origins of values that may turn out to be unusable.
    pub(crate) assigned_at: FxHashMap<Symbol, u32>,
    pub(crate) weak_references: Vec<(Symbol, Symbol)>,
    pub(crate) has_address_table: bool,
    pub(crate) significant: Vec<Symbol>,

    pub(crate) sections: Vec<OpenSection>,
    pub(crate) section_indices: FxHashMap<SectionKey, usize>,
    pub(crate) parts: Vec<Part>,
    /// The part that output goes to.
    pub(crate) part: u32,
    pub(crate) previous_part: Option<u32>,
    /// The part that the text last switched to.
    pub(crate) printed_part: Option<u32>,
    pub(crate) section_stack: Vec<(u32, Option<u32>)>,
    /// Each with the place that it asks for.
    pub(crate) given_relocations: Vec<(Expr, Fixup)>,
    /// The bytes that count towards the size limit before the end.
    pub(crate) reserved: u64,
    /// The bytes of filling and padding so far.
    pub(crate) filled: u64,
    /// Changes whenever bytes are added, in text as in an object.
    pub(crate) progress: u64,
    pub(crate) is_identified: bool,
    pub(crate) is_laid_out: bool,

    /// The operands of the current instruction that aren't numbers.
    pub(crate) operands: Vec<Expr>,
    pub(crate) counters: Counters,
    pub(crate) kernels: Vec<Symbol>,
    pub(crate) late_fields: Vec<LateField>,
    pub(crate) pal: PalMetadata,
    pub(crate) lines: Lines,
    pub(crate) frames: Frames,
    pub(crate) source_info: Option<SourceInfo>,
}

impl Emitter {
    /// An emitter with nothing in it.
    pub fn new(config: Config) -> Self {
        let mut emitter = Self {
            text: (config.format != Format::Object).then(Vec::new),
            config,
            origin: 0,
            errors: Vec::new(),
            symbols: Symbols::default(),
            nodes: Nodes::default(),
            temporaries: FxHashMap::default(),
            numbered_labels: FxHashMap::default(),
            sizes: FxHashMap::default(),
            assigned_at: FxHashMap::default(),
            weak_references: Vec::new(),
            has_address_table: false,
            significant: Vec::new(),
            sections: Vec::new(),
            section_indices: FxHashMap::default(),
            parts: Vec::new(),
            part: 0,
            previous_part: None,
            printed_part: None,
            section_stack: Vec::new(),
            given_relocations: Vec::new(),
            reserved: 0,
            filled: 0,
            progress: 0,
            is_identified: false,
            is_laid_out: false,
            operands: Vec::new(),
            counters: Counters::default(),
            kernels: Vec::new(),
            late_fields: Vec::new(),
            pal: PalMetadata::default(),
            lines: Lines::default(),
            frames: Frames::default(),
            source_info: None,
        };
        emitter.open_text_section();
        emitter.predefine_symbols();
        if emitter.config.triple.os == Os::Hsa && emitter.is_text() {
            let target = emitter.config.target_name();
            emitter.verbatim(format!("\t.amdgcn_target \"{target}\"\n"));
        }
        emitter
    }

    /// The settings, as they are now.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Reads later instructions, and describes later kernels, for waves of 32 or 64 lanes.
    pub fn set_wave_size(&mut self, lanes: u32) -> Result<(), Error> {
        if self.config.target.processor.register_file(lanes).is_none() {
            return Err(Error::Invalid("the processor has no waves of this size"));
        }
        if self.config.isa.wave_size() != lanes {
            self.config.isa = self.config.isa.with_wave_size(lanes);
            self.verbatim(if lanes == 32 {
                "\t.wavefront_size 32\n"
            } else {
                "\t.wavefront_size 64\n"
            });
        }
        Ok(())
    }

    /// Sets the code object version, from 3 to 6.
    pub fn set_code_object_version(&mut self, version: i64) -> Result<(), Error> {
        if !(3..=6).contains(&version) {
            return Err(Error::OutOfRange {
                value: version,
                place: "a code object version (3 to 6)".into(),
            });
        }
        self.config.code_object_version = version as u8;
        if let Some(mut text) = self.printer() {
            text.text("\t.amdhsa_code_object_version ").number(version).end();
        }
        Ok(())
    }

    /// Tags later calls with a number of the caller's choosing, such as a line. Errors that show
    /// only in [`Emitter::finish`] carry it.
    #[inline]
    pub fn set_origin(&mut self, origin: u32) {
        self.origin = origin;
    }

    /// Whether the result is text.
    #[inline]
    pub fn is_text(&self) -> bool {
        self.text.is_some()
    }

    /// Adds `text` as it is to assembly text, and nothing to an object.
    #[inline]
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        if let Some(out) = &mut self.text {
            out.extend_from_slice(text.as_ref());
        }
    }

    /// Adds a comment line to assembly text, and nothing to an object.
    pub fn comment(&mut self, comment: &str) {
        if let Some(mut text) = self.printer() {
            comment.split(['\n', '\r']).for_each(|line| text.text("\t;").text(line).end());
        }
    }

    #[inline]
    pub(crate) fn printer(&mut self) -> Option<Printer<'_>> {
        let (symbols, nodes, comment_column) =
            (&self.symbols, &self.nodes, self.config.comment_column);
        self.text.as_mut().map(|out| Printer { out, symbols, nodes, comment_column })
    }

    /// Resolves everything and returns the object or the text.
    pub fn finish(mut self) -> Result<Vec<u8>, FinishError> {
        self.origin = 0;

        self.check_numbered_labels();
        self.check_frames();
        if let Err(error) = self.add_generated_sections() {
            self.errors.push(LateError { origin: 0, error });
        }
        let mut object = Vec::new();
        if !self.is_text() {
            let errors = self.lay_out();
            self.errors.extend(errors);
            self.check_late_fields();
            object = self.write_object();
        }
        self.errors.sort_by_key(|error| error.origin);
        match self.errors.is_empty() {
            true => Ok(self.text.unwrap_or(object)),
            false => Err(FinishError { errors: self.errors, text: self.text.unwrap_or_default() }),
        }
    }

    fn add_generated_sections(&mut self) -> Result<(), Error> {
        self.write_pal_metadata()?;
        if !self.is_text() {
            // Frames and lines hold distances in code. What is wrong is reported by the last layout,
            // when the labels in these sections have their places too.
            self.lay_out();
            self.write_frames()?;
        }
        self.write_source_info()?;
        self.write_lines()
    }

    /// Gives up, and returns the text so far.
    pub fn abandon(self) -> Vec<u8> {
        self.text.unwrap_or_default()
    }
}
