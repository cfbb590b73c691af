//! Turning a failure into a message with a suggestion.

use crate::cursor::{Cursor, Fail};
use crate::isa::Isa;
use crate::operand::Kind;
use crate::parse::Mnemonic;
use crate::statement::ParseError;
use crate::table::{MNEMONICS, PROCESSORS, Slot, flag};

impl Cursor<'_> {
    pub fn error(&mut self, fail: Fail) -> ParseError {
        let own = || ParseError { column: fail.column, message: fail.message.into(), help: None };
        self.expression_error.take().filter(|_| fail.message.is_empty()).unwrap_or_else(own)
    }
}

impl Isa {
    #[cold]
    pub(crate) fn explain(self, cursor: &mut Cursor, fail: Fail) -> ParseError {
        let mut error = cursor.error(fail);
        cursor.seek(fail.column);
        if cursor.at_end() && fail.expected.is_some() {
            error.message = "too few operands for instruction".into();
        }
        cursor.seek(0);
        cursor.advance(0);
        let (start, name) = (cursor.column(), cursor.peek_name());
        let Some(mnemonic) = Mnemonic::find(name) else {
            let help = self.nearest(name).map(|name| format!("did you mean {name}?"));
            return ParseError { help, ..error };
        };
        let has = |isa, mnemonic: Mnemonic| mnemonic.forms(isa).next().is_some();
        let help = if has(self, mnemonic) {
            let elsewhere = self.elsewhere("is valid", |isa| {
                cursor.seek(start);
                isa.statement(cursor).is_ok()
            });
            let expected = fail.expected.map(|slot| format!("expected {}", self.describe(slot)));
            [expected, elsewhere.map(|place| format!("this {place}"))]
                .into_iter()
                .flatten()
                .reduce(|a, b| a + "; " + &b)
        } else {
            error.message = match has(self, Mnemonic { suffix: None, ..mnemonic }) {
                true => "this encoding of the instruction is not supported on this GPU".into(),
                false => "instruction not supported on this GPU".into(),
            };
            self.elsewhere("exists", |isa| has(isa, mnemonic))
        };
        ParseError { help: error.help.or(help), ..error }
    }

    /// Where `holds` is true: in another mode of this processor, or else on which others.
    fn elsewhere(self, verb: &str, mut holds: impl FnMut(Isa) -> bool) -> Option<String> {
        let modes = [
            (self.with_wave_size(32), "in wave32"),
            (self.with_wave_size(64), "in wave64"),
            (self.with_true16(true), "with +real-true16"),
            (self.with_true16(false), "with -real-true16"),
        ];
        if let Some((_, mode)) = modes.into_iter().find(|&(isa, _)| isa != self && holds(isa)) {
            return Some(format!("{verb} only {mode}"));
        }
        let models = PROCESSORS.chunk_by(|a, b| a.1 == b.1).map(|rows| rows[0].0);
        let others: Vec<&str> = models
            .filter(|name| !name.ends_with("generic") && Isa::new(name).is_ok_and(&mut holds))
            .collect();
        let here = self.processor();
        (!others.is_empty()).then(|| format!("{verb} on {}, not {here}", others.join(", ")))
    }

    /// This processor's mnemonic that is at most two slips away from `name`.
    fn nearest(self, name: &[u8]) -> Option<&'static str> {
        let name = String::from_utf8_lossy(name).to_ascii_lowercase();
        let stem = ["_e32", "_e64"].iter().find_map(|s| name.strip_suffix(s)).unwrap_or(&name);
        let known = MNEMONICS.iter().map(|entry| entry.0.text());
        let is_here = |known: &&str| {
            Mnemonic::find(known.as_bytes()).is_some_and(|m| m.forms(self).next().is_some())
        };
        gcnkit_output::spelt_like(stem, 2, known).find(is_here)
    }

    fn describe(self, slot: &Slot) -> String {
        match slot.kind {
            Kind::Register => {}
            Kind::Vcc if self.wave_size() == 32 => return "vcc_lo".into(),
            Kind::ImageData | Kind::ImageAddress | Kind::RayAddress => return "VGPRs".into(),
            _ => return slot.name.text().into(),
        }
        let count = if slot.is(flag::MASK) { self.mask_dwords() } else { slot.dwords };
        let registers = |article: &str, file: &str| match count {
            1 => format!("{article} {file}"),
            _ => format!("{count} {file}s"),
        };
        let choices = [
            (
                flag::VGPR,
                registers("a", if slot.is(flag::HALF) { "half VGPR (.l or .h)" } else { "VGPR" }),
            ),
            (flag::AGPR | flag::ACCUMULATOR, registers("an", "AGPR")),
            (flag::SGPR, registers("an", "SGPR")),
            (flag::M0, "m0".into()),
            (flag::NULL, "null".into()),
            (
                flag::INLINE,
                if slot.is(flag::LITERAL) { "a constant" } else { "an inline constant" }.into(),
            ),
        ];
        let choices: Vec<String> =
            choices.into_iter().filter(|c| slot.is(c.0)).map(|c| c.1).collect();
        choices.join(" or ")
    }
}
