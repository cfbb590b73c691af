//! Columns and hex dumps.

use gcnkit_output::Text;

/// A line of a table.
pub struct Row<'o> {
    out: &'o mut Vec<u8>,
    start: usize,
}

impl<'o> Row<'o> {
    #[inline]
    pub fn new(out: &'o mut Vec<u8>) -> Self {
        Self { start: out.len(), out }
    }

    /// Moves to `column` or, if the line is already that long, on by one space.
    #[inline]
    pub fn at(&mut self, column: usize) -> &mut Vec<u8> {
        let length = self.out.len() - self.start;
        self.out.spaces(column.saturating_sub(length).max(usize::from(length > 0)))
    }
}

/// Appends up to 16 bytes as four groups of digits, padded to the width of a full row.
pub fn hex_words(out: &mut Vec<u8>, row: &[u8], upper_case: bool) {
    const WIDTH: usize = 4 * 8 + 3;
    let end = out.len() + WIDTH;
    for word in row.chunks(4) {
        let value = word.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let digits = 2 * word.len();
        if upper_case { out.upper_hex(value, digits) } else { out.hex(value, digits) }.push(b' ');
    }
    out.resize(end, b' ');
}

/// Appends `bytes`, with a dot for each that isn't printable ASCII.
pub fn printable<'o>(out: &'o mut Vec<u8>, bytes: &[u8]) -> &'o mut Vec<u8> {
    out.extend(bytes.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte } else { b'.' }));
    out
}
