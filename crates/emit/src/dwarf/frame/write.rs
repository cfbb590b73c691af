//! Encodes frames as CIEs and FDEs.

use gimli::constants::*;

use super::{Common, Frame, FrameSections, pointer_size};
use crate::dwarf::{ADDRESS_SIZE, WORD};
use crate::{Emitter, Error, Expr, Section, Symbol};

/// A pointer of four bytes that counts from its own address.
const PC_RELATIVE_POINTER: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;

impl Emitter {
    pub(crate) fn write_frames(&mut self) -> Result<(), Error> {
        let mut sections =
            self.frames.sections.unwrap_or(FrameSections { eh_frame: true, debug_frame: false });
        if self.frames.is_forced {
            sections = FrameSections::DEBUG;
            self.add_missing_frames();
        }
        let mut frames = std::mem::take(&mut self.frames.all);
        if let Some(wave_sizes) = &self.frames.wave_sizes {
            self.derive_rules(&mut frames, wave_sizes);
        }
        frames.sort_by_cached_key(|Frame { common, .. }| {
            let personality = common
                .personality
                .map(|(routine, encoding)| (self.symbols.display(routine), encoding));
            (
                personality,
                common.lsda_encoding,
                common.is_signal,
                common.is_simple,
                common.return_column,
            )
        });
        for (is_eh, is_wanted) in [(true, sections.eh_frame), (false, sections.debug_frame)] {
            if is_wanted && !frames.is_empty() {
                self.write_frame_section(&frames, is_eh)?;
            }
        }
        Ok(())
    }

    fn write_frame_section(&mut self, frames: &[Frame], is_eh: bool) -> Result<(), Error> {
        self.switch_section(&Section::named(if is_eh { ".eh_frame" } else { ".debug_frame" }))?;
        let alignment = if is_eh { WORD } else { ADDRESS_SIZE };
        let mut last: Option<(Common, Symbol)> = None;
        for (index, frame) in frames.iter().enumerate() {
            self.origin = frame.origin;
            let shares = |common: &Common| match is_eh {
                true => *common == frame.common,
                false => common.return_column == frame.common.return_column,
            };
            let cie = match last.filter(|last| shares(&last.0)) {
                Some((_, cie)) => cie,
                None => {
                    let cie = self.here();
                    self.with_length(|emitter| {
                        emitter.write_cie(frame.common, is_eh).and(emitter.align(alignment.into()))
                    })?;
                    cie
                }
            };
            last = Some((frame.common, cie));
            let alignment = if index + 1 == frames.len() { ADDRESS_SIZE } else { alignment };
            self.with_length(|emitter| {
                emitter.write_fde(frame, cie, is_eh).and(emitter.align(alignment.into()))
            })?;
        }
        Ok(())
    }

    fn write_cie(&mut self, common: Common, is_eh: bool) -> Result<(), Error> {
        let version = if is_eh {
            1
        } else {
            [1, 3, 4][usize::from(self.config.dwarf_version.clamp(2, 4)) - 2]
        };
        self.integer(if is_eh { 0 } else { -1 }, 4);
        self.integer(version, 1);
        let letters = [
            (b'z', true),
            (b'P', common.personality.is_some()),
            (b'L', common.lsda_encoding.is_some()),
            (b'R', true),
            (b'S', common.is_signal),
        ];
        let augmentation: Vec<u8> = match is_eh {
            true => letters.iter().filter(|letter| letter.1).map(|letter| letter.0).collect(),
            false => self.config.frame_augmentation.clone().into(),
        };
        self.c_string(&augmentation);
        if version == 4 {
            self.bytes(&[ADDRESS_SIZE, 0]);
        }
        self.bytes(&[WORD, WORD]);
        match version {
            1 => self.value(i64::from(common.return_column), 1)?,
            _ => self.uleb128(common.return_column),
        }
        if is_eh {
            let personality = common.personality.and_then(|(_, encoding)| pointer_size(encoding));
            self.uleb128(
                personality.map_or(0, |size| 1 + size)
                    + u8::from(common.lsda_encoding.is_some())
                    + 1,
            );
            if let Some((routine, encoding)) = common.personality {
                self.integer(encoding, 1);
                self.pointer(routine, encoding)?;
            }
            self.bytes(common.lsda_encoding.as_slice());
            self.integer(PC_RELATIVE_POINTER, 1);
        }
        Ok(())
    }

    fn pointer(&mut self, target: Symbol, encoding: u8) -> Result<(), Error> {
        let is_relative = DwEhPe(encoding).application() == DW_EH_PE_pcrel;
        let value = if is_relative { Expr::Difference(target, self.here()) } else { target.into() };
        self.value(value, pointer_size(encoding).unwrap_or(ADDRESS_SIZE))
    }

    fn write_fde(&mut self, frame: &Frame, cie: Symbol, is_eh: bool) -> Result<(), Error> {
        let start = self.label_at(frame.start);
        let cie = if is_eh { Expr::Difference(self.here(), cie) } else { cie.into() };
        self.value(cie, 4)?;
        self.pointer(start, if is_eh { PC_RELATIVE_POINTER } else { DW_EH_PE_absptr.0 })?;
        self.value(frame.size, if is_eh { 4 } else { ADDRESS_SIZE })?;
        if is_eh {
            self.uleb128(frame.common.lsda_encoding.and_then(pointer_size).unwrap_or(0));
            if let Some((data, encoding)) = frame.lsda.zip(frame.common.lsda_encoding) {
                self.pointer(data, encoding)?;
            }
        }
        self.write_rules(frame);
        Ok(())
    }

    /// Writes the frame's program, with the advances and the labels that go between its rules.
    fn write_rules(&mut self, frame: &Frame) {
        let (mut address, mut written) = (self.address(frame.start), 0);
        let mut labels = frame.labels.iter().peekable();
        let steps = frame.steps.iter().map(|step| (Some(step.0), step.1));
        for (place, end) in steps.chain([(None, frame.program.bytes.len())]) {
            while let Some(&(label, offset)) =
                labels.next_if(|label| label.1 < end || place.is_none())
            {
                self.bytes(&frame.program.bytes[written..offset]);
                written = offset;
                if !self.symbols[label].is_defined() {
                    self.place_label(label);
                }
            }
            self.bytes(&frame.program.bytes[written..end]);
            written = end;
            if let Some(next) = place.map(|place| self.address(place)) {
                self.advance(next.saturating_sub(address) / u64::from(WORD));
                address = next;
            }
        }
    }

    fn advance(&mut self, words: u64) {
        let (instruction, size) = match words {
            0 => return,
            1..0x40 => return self.integer(DW_CFA_advance_loc.0 | words as u8, 1),
            0x40..0x100 => (DW_CFA_advance_loc1, 1),
            0x100..0x10000 => (DW_CFA_advance_loc2, 2),
            _ => (DW_CFA_advance_loc4, 4),
        };
        self.integer(instruction.0, 1);
        self.integer(words as i64, size);
    }
}
