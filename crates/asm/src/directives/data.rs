//! Numbers, strings, padding and relocations.

use gcnkit_emit::syntax::{Cursor, Number, SyntaxError};
use gcnkit_emit::{Error, Expr, Pattern, RelocationKind};
use gcnkit_object::RELOCATION_KINDS;

use crate::assembler::{Assembler, Result, Statement, blame};
use crate::diagnostic::suggest;

const NT_VERSION: u32 = 1;

/// The names that GNU tools have for relocations of any target.
const PORTABLE_RELOCATIONS: [(&str, &RelocationKind); 3] = [
    ("BFD_RELOC_NONE", RelocationKind::NONE),
    ("BFD_RELOC_32", RelocationKind::ABS32),
    ("BFD_RELOC_64", RelocationKind::ABS64),
];

pub(super) fn wide_integer(cursor: &mut Cursor) -> Result<u128> {
    let at = cursor.here();
    match cursor.number()? {
        Number::Integer(value) => Ok(value),
        Number::Float(_) => Err(SyntaxError::new(at, "expected an integer")),
    }
}

/// The bits of a floating-point number of `size` bytes.
fn float_bits(cursor: &mut Cursor, size: u8) -> Result<u64> {
    let sign = u64::from(!cursor.eat(b'+') && cursor.eat(b'-')) << (8 * size - 1);
    let at = cursor.here();
    let value = match cursor.word().map(<[u8]>::to_ascii_lowercase).as_deref() {
        Some(b"inf" | b"infinity") => f64::INFINITY,
        Some(b"nan") => return Ok(sign | u64::MAX >> (65 - 8 * size)),
        Some(_) => return Err(SyntaxError::new(at, "invalid floating point literal")),
        None => match cursor.number()? {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        },
    };
    // Going through a double would round twice.
    let single = || str::from_utf8(&cursor.text[at..cursor.at]).ok()?.parse().ok();
    Ok(sign
        | if size == 4 {
            single().unwrap_or(value as f32).to_bits().into()
        } else {
            value.to_bits()
        })
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn values(&mut self, statement: &mut Statement, size: u8) -> Result {
        self.list(statement, |this, statement| {
            let at = statement.cursor.at;
            let value = this.expression(statement)?;
            blame(at, this.emitter.value(value, size))
        })
    }

    pub(super) fn wide_values(&mut self, statement: &mut Statement) -> Result {
        self.list(statement, |this, statement| {
            let value = wide_integer(&mut statement.cursor)?;
            statement.check(
                [value, value >> 64]
                    .into_iter()
                    .try_for_each(|half| this.emitter.value(half as i64, 8)),
            )
        })
    }

    pub(super) fn floats(&mut self, statement: &mut Statement, size: u8) -> Result {
        self.list(statement, |this, statement| {
            let bits = float_bits(&mut statement.cursor, size)?;
            statement.check(this.emitter.value(bits as i64, size))
        })
    }

    pub(super) fn leb128s(&mut self, statement: &mut Statement, signed: bool) -> Result {
        self.list(statement, |this, statement| {
            this.expression(statement).map(|value| this.emitter.leb128(value, signed))
        })
    }

    pub(super) fn strings(&mut self, statement: &mut Statement, is_terminated: bool) -> Result {
        self.list(statement, |this, statement| {
            loop {
                this.scratch.clear();
                statement.cursor.string_into(&mut this.scratch)?;
                this.emitter.bytes(&this.scratch);
                if is_terminated {
                    this.emitter.bytes(&[0]);
                }
                if is_terminated || statement.cursor.peek() != b'"' {
                    return Ok(());
                }
            }
        })
    }

    pub(super) fn space(&mut self, statement: &mut Statement) -> Result {
        let count = self.expression(statement)?;
        let byte = self.optional_absolute(statement)?.unwrap_or(0);
        let result = self.emitter.space(count, byte as u8);
        self.stop_if_full(statement.start, result)
    }

    /// Once the object is too large, everything that follows would be an error too.
    fn stop_if_full(&mut self, at: usize, result: std::result::Result<(), Error>) -> Result {
        if result == Err(Error::TooLarge) {
            Err(self.fatal(at, Error::TooLarge))
        } else {
            blame(at, result)
        }
    }

    pub(super) fn fill(&mut self, statement: &mut Statement) -> Result {
        let at = statement.cursor.here();
        let count = self.expression(statement)?;
        let size = self.optional_absolute(statement)?.unwrap_or(1);
        let value = self.optional_absolute(statement)?.unwrap_or(0);
        if size < 0 || self.emitter.absolute(count).is_some_and(|count| count < 0) {
            self.warn(
                statement,
                at,
                "'.fill' directive with a negative count or size has no effect",
            );
            return Ok(());
        }
        if size > 8 {
            self.warn(
                statement,
                at,
                "'.fill' directive with size greater than 8 has been truncated to 8",
            );
        }
        if size > 4 && u32::try_from(value).is_err() {
            self.warn(statement, at, "'.fill' directive pattern has been truncated to 32-bits");
        }
        let result = self.emitter.fill(count, Pattern { value, size: size.min(8) as u8 });
        self.stop_if_full(at, result)
    }

    /// `.ds`, or `.dcb` if a value follows the count.
    pub(super) fn block(&mut self, statement: &mut Statement, size: u8, has_value: bool) -> Result {
        let count: u32 = self.bounded(statement, "a count")?;
        let value = if has_value {
            statement.cursor.expect(b',').and_then(|()| self.expression(statement))?
        } else {
            0.into()
        };
        self.charge(statement, count.into(), 0)?;
        let one = |_| {
            if has_value {
                self.emitter.value(value, size)
            } else {
                self.emitter.space(i64::from(size).into(), 0)
            }
        };
        statement.check((0..count).try_for_each(one))
    }

    pub(super) fn align(&mut self, statement: &mut Statement, is_power: bool, size: u8) -> Result {
        let at = statement.cursor.here();
        let alignment = match self.absolute(statement)? {
            power @ 0..32 if is_power => 1 << power,
            bytes @ 0..0x1_0000_0000 if !is_power => bytes.max(1) as u64,
            value => {
                return blame(at, Err(Error::OutOfRange { value, place: "an alignment".into() }));
            }
        };
        let has_value = statement.cursor.eat(b',') && statement.cursor.peek() != b',';
        let value = has_value.then(|| self.absolute(statement)).transpose()?;
        let most = match self.optional_absolute(statement)? {
            Some(..1) => {
                return Err(statement.error("alignment can never be satisfied in this many bytes"));
            }
            Some(most) if most as u64 >= alignment => {
                self.warn(
                    statement,
                    at,
                    "maximum bytes expression exceeds alignment and has no effect",
                );
                None
            }
            most => most.map(|most| most as u64),
        };
        let pattern = value
            .or((!self.emitter.is_in_code()).then_some(0))
            .map(|value| Pattern { value, size });
        blame(at, self.emitter.align_with(alignment, pattern, most))
    }

    pub(super) fn origin(&mut self, statement: &mut Statement) -> Result {
        let offset = self.expression(statement)?;
        let byte = self.optional_absolute(statement)?.unwrap_or(0);
        self.emitter.advance_to(offset, byte as u8);
        Ok(())
    }

    pub(super) fn relocation(&mut self, statement: &mut Statement) -> Result {
        let place = self.expression(statement)?;
        statement.cursor.expect(b',')?;
        let (at, name) = (statement.cursor.here(), statement.cursor.expect_name()?);
        let kinds =
            || RELOCATION_KINDS.iter().map(|&kind| (kind.name, kind)).chain(PORTABLE_RELOCATIONS);
        let (_, kind) = kinds().find(|kind| kind.0.as_bytes() == name).ok_or_else(|| {
            SyntaxError::new(at, "unknown relocation name")
                .with_help(suggest(name, kinds().map(|kind| kind.0.as_bytes())))
        })?;
        let target: Option<Expr> =
            statement.cursor.eat(b',').then(|| self.expression(statement)).transpose()?;
        self.emitter.relocation(place, kind, target);
        Ok(())
    }

    pub(super) fn identify(&mut self, statement: &mut Statement) -> Result {
        let tool = statement.cursor.string()?;
        statement.check(self.emitter.identify(&tool))
    }

    pub(super) fn version_note(&mut self, statement: &mut Statement) -> Result {
        let version = statement.cursor.string()?;
        statement.check(self.emitter.note(&version, NT_VERSION, &[], false))
    }
}
