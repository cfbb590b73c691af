//! Aligned columns for people.

use std::io::{self, Write};

use gcnkit::output::Text;

use super::console::{BOLD, Stream};

/// Cutting the last column shorter than this would leave nothing to read.
const LEAST_LAST_WIDTH: usize = 24;
const GAP: usize = 2;

/// A column's title, which starts with `>` if the column is aligned to the right.
pub type Column = &'static str;

/// Cells, row by row. Every row has a cell for each column.
pub struct Table {
    columns: Vec<Column>,
    widths: Vec<usize>,
    /// Whether any cell of the column says something.
    is_used: Vec<bool>,
    text: Vec<u8>,
    /// Where each cell ends in `text`, and how wide it is.
    cells: Vec<(usize, usize)>,
    /// Lines to follow the row with this number.
    notes: Vec<(usize, String)>,
}

impl Table {
    /// A column in which every cell is empty is left out.
    pub fn new(columns: &[Column]) -> Self {
        Self {
            columns: columns.to_vec(),
            widths: columns.iter().map(|title| title.trim_start_matches('>').len()).collect(),
            is_used: vec![false; columns.len()],
            text: Vec::new(),
            cells: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Adds a cell. A line break or a tab in it would break the rows, so they are escaped.
    pub fn cell(&mut self, text: impl AsRef<str>) -> &mut Self {
        let text = one_line(text.as_ref());
        self.text.text(&*text);
        self.end_cell(if text.is_ascii() { text.len() } else { text.chars().count() })
    }

    /// Adds a number, or `-` if it is unknown.
    pub fn number<N: TryInto<u64>>(&mut self, number: impl Into<Option<N>>) -> &mut Self {
        let start = self.text.len();
        match number.into().and_then(|number| number.try_into().ok()) {
            Some(number) => self.text.decimal(number),
            None => self.text.text("-"),
        };
        self.end_cell(self.text.len() - start)
    }

    /// Adds a line under the last row.
    pub fn note(&mut self, line: String) {
        self.notes.push((
            (self.cells.len() / self.columns.len()).saturating_sub(1),
            one_line(&line).into_owned(),
        ));
    }

    fn end_cell(&mut self, width: usize) -> &mut Self {
        let column = self.cells.len() % self.columns.len();
        self.widths[column] = self.widths[column].max(width);
        self.is_used[column] |= width > 0;
        self.cells.push((self.text.len(), width));
        self
    }

    /// Lays the table out, cutting the last column so that lines fit `width`.
    pub fn render(&self, width: Option<usize>) -> Rendered {
        let mut rendered = Rendered::default();
        if self.cells.is_empty() {
            return rendered;
        }
        let titles = self.columns.iter().map(|title| title.trim_start_matches('>'));
        self.line(&mut rendered.titles, titles.map(|title| (title.as_bytes(), title.len())), width);
        let (mut start, mut notes) = (0, self.notes.iter().peekable());
        for (number, row) in self.cells.chunks(self.columns.len()).enumerate() {
            let cells = row
                .iter()
                .map(|&(end, width)| (&self.text[std::mem::replace(&mut start, end)..end], width));
            self.line(&mut rendered.rows, cells, width);
            rendered.rows.push(b'\n');
            while let Some((_, note)) = notes.next_if(|(row, _)| *row == number) {
                rendered.rows.spaces(4).text(note).text("\n");
            }
        }
        rendered
    }

    /// Prints the table, fitted to `out` if that is a terminal.
    pub fn print(&self, out: &mut Stream) -> io::Result<()> {
        self.render(out.width).print(out)
    }

    fn line<'a>(
        &self,
        out: &mut Vec<u8>,
        cells: impl Iterator<Item = (&'a [u8], usize)>,
        limit: Option<usize>,
    ) {
        let (mut used, mut pending) = (0, 0);
        for (column, (text, width)) in cells.enumerate().filter(|&(column, _)| self.is_used[column])
        {
            let padding = self.widths[column] - width;
            let (before, after) =
                if self.columns[column].starts_with('>') { (padding, 0) } else { (0, padding) };
            let room = limit
                .filter(|_| column + 1 == self.columns.len())
                .map(|limit| limit.saturating_sub(used));
            if width > 0 {
                out.spaces(std::mem::take(&mut pending) + before);
            } else {
                pending += before;
            }
            match room.map(|room| room.max(LEAST_LAST_WIDTH)) {
                Some(room) if width > room => {
                    out.text(shorten(&String::from_utf8_lossy(text), room))
                }
                _ => out.text(text),
            };
            pending += after + GAP;
            used += self.widths[column] + GAP;
        }
    }
}

/// A table as text, which any thread can make.
#[derive(Default)]
pub struct Rendered {
    titles: Vec<u8>,
    rows: Vec<u8>,
}

impl Rendered {
    pub fn print(&self, out: &mut Stream) -> io::Result<()> {
        if !self.rows.is_empty() {
            out.styled(BOLD, String::from_utf8_lossy(&self.titles))?;
            out.write_all(b"\n")?;
        }
        out.write_all(&self.rows)
    }
}

/// `text` with its control characters as escapes.
pub fn one_line(text: &str) -> std::borrow::Cow<'_, str> {
    // With no early exit, the compiler makes this a vector loop.
    if !text.bytes().fold(false, |found, byte| found | byte.is_ascii_control()) {
        return text.into();
    }
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// The start of `text`, in at most `width` characters.
pub fn shorten(text: &str, width: usize) -> String {
    match text.chars().nth(width) {
        Some(_) => text.chars().take(width - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// A size as people read it: `912 B`, `5.1 kB`, `1.3 GB`.
pub fn human_size(bytes: u64) -> String {
    match (bytes.max(1).ilog10() / 3).min(4) {
        0 => format!("{bytes} B"),
        step => format!(
            "{:.1} {}B",
            bytes as f64 / 1000_f64.powi(step as i32),
            ["k", "M", "G", "T"][step as usize - 1]
        ),
    }
}

/// `1 kernel`, `2 kernels`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_and_the_last_fits_the_terminal() {
        let mut table = Table::new(&[">size", "unused", "name"]);
        table
            .number(123_456_u32)
            .cell("")
            .cell("a\nb")
            .number::<u32>(None)
            .cell("")
            .cell("x".repeat(99));
        let rendered = table.render(Some(40));
        assert_eq!(rendered.titles, b"  size  name");
        assert_eq!(
            String::from_utf8(rendered.rows).unwrap(),
            format!("123456  a\\nb\n     -  {}…\n", "x".repeat(31))
        );
    }
}
