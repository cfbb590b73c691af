//! Formatting without `core::fmt`, for loops that print millions of lines.

/// Appends text to a byte buffer. Calls chain.
pub trait Text {
    /// Appends a string or bytes.
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self;

    /// Appends `count` spaces.
    fn spaces(&mut self, count: usize) -> &mut Self;

    /// Appends lower-case hexadecimal, with no prefix, padded with zeros to `digits` (at most 16).
    fn hex(&mut self, value: u64, digits: usize) -> &mut Self;

    /// Appends upper-case hexadecimal, otherwise as [`Text::hex`].
    fn upper_hex(&mut self, value: u64, digits: usize) -> &mut Self;

    /// Appends an integer in decimal.
    #[inline]
    fn decimal(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(value))
    }

    /// Appends an integer in decimal, right-aligned in `width` bytes.
    #[inline]
    fn decimal_right(&mut self, value: impl itoa::Integer, width: usize) -> &mut Self {
        self.right(itoa::Buffer::new().format(value), width)
    }

    /// Appends `text`, then spaces up to `width` bytes.
    #[inline]
    fn left(&mut self, text: impl AsRef<[u8]>, width: usize) -> &mut Self {
        self.text(&text).spaces(width.saturating_sub(text.as_ref().len()))
    }

    /// Appends spaces, then `text`, `width` bytes in all.
    #[inline]
    fn right(&mut self, text: impl AsRef<[u8]>, width: usize) -> &mut Self {
        self.spaces(width.saturating_sub(text.as_ref().len())).text(text)
    }

    /// Appends `format_args!(…)`, for what is too rare to need speed.
    fn format(&mut self, arguments: std::fmt::Arguments<'_>) -> &mut Self;
}

impl Text for Vec<u8> {
    #[inline]
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    fn spaces(&mut self, count: usize) -> &mut Self {
        if count <= 32 {
            push_prefix(self, &[b' '; 32], count);
        } else {
            self.resize(self.len() + count, b' ');
        }
        self
    }

    #[inline]
    fn hex(&mut self, value: u64, digits: usize) -> &mut Self {
        push_hex(self, value, digits, b'a');
        self
    }

    #[inline]
    fn upper_hex(&mut self, value: u64, digits: usize) -> &mut Self {
        push_hex(self, value, digits, b'A');
        self
    }

    fn format(&mut self, arguments: std::fmt::Arguments<'_>) -> &mut Self {
        // Writing to a vector can't fail.
        let _ = std::io::Write::write_fmt(self, arguments);
        self
    }
}

/// Appends the first `count` of `bytes`. A copy of fixed size is a few moves, not a call.
#[inline]
fn push_prefix<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], count: usize) {
    let end = out.len() + count;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

#[inline]
fn push_hex(out: &mut Vec<u8>, value: u64, digits: usize, ten: u8) {
    let needed = (u64::BITS - (value | 1).leading_zeros()).div_ceil(4) as usize;
    let count = needed.max(digits.min(16));
    let aligned = value << (64 - 4 * count);
    push_prefix(out, &eight_digits((aligned >> 32) as u32, ten), count.min(8));
    if count > 8 {
        push_prefix(out, &eight_digits(aligned as u32, ten), count - 8);
    }
}

/// Spreads the nibbles of `value` over the bytes of a word and turns all into digits at once.
#[inline]
fn eight_digits(value: u32, ten: u8) -> [u8; 8] {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let mut nibbles = u64::from(value);
    nibbles = (nibbles | nibbles << 16) & 0x0000_ffff_0000_ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff_00ff_00ff_00ff;
    nibbles = (nibbles | nibbles << 4) & (0x0f * ONES);
    let letters = ((nibbles + 6 * ONES) >> 4) & ONES;
    (nibbles + u64::from(b'0') * ONES + letters * u64::from(ten - b'0' - 10)).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_agrees_with_the_standard_library() {
        for shift in 0..64 {
            for value in [0xfedc_ba98_7654_3210_u64 >> shift, 1 << shift, 0] {
                for digits in 0..=16 {
                    let mut out = Vec::new();
                    out.hex(value, digits).text(" ").upper_hex(value, digits);
                    assert_eq!(out, format!("{value:0digits$x} {value:0digits$X}").as_bytes());
                }
            }
        }
    }

    #[test]
    fn padding_never_cuts() {
        let mut out = Vec::new();
        out.left("abc", 2).right("d", 40).decimal_right(-12, 2);
        assert_eq!(out, format!("abc{:>40}-12", "d").as_bytes());
    }
}
