//! The nested layout of `llvm-readobj`, as indented text or as JSON.

use gcnkit_output::Text;

use super::layout::{hex_words, printable};

/// How a [`Tree`] is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Text,
    Json,
    PrettyJson,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Record,
    List,
}

/// Writes labelled values, records and lists. It starts inside the record of one file.
pub struct Tree<'o> {
    pub out: &'o mut Vec<u8>,
    syntax: Syntax,
    depth: usize,
    scope: Scope,
    is_empty: bool,
}

impl<'o> Tree<'o> {
    pub fn new(out: &'o mut Vec<u8>, syntax: Syntax) -> Self {
        // In JSON, a file is an item in the list of files.
        let depth = usize::from(syntax != Syntax::Text);
        Self { out, syntax, depth, scope: Scope::List, is_empty: true }
    }

    pub fn is_json(&self) -> bool {
        self.syntax != Syntax::Text
    }

    /// `label { … }`. An empty label makes a bare item of a list.
    pub fn record(&mut self, label: &str, fill: impl FnOnce(&mut Self)) {
        self.labelled(label, " ", |tree| tree.nest(Scope::Record, fill));
    }

    /// `label [ … ]`.
    pub fn list(&mut self, label: &str, fill: impl FnOnce(&mut Self)) {
        self.labelled(label, " ", |tree| tree.nest(Scope::List, fill));
    }

    /// A line of text that `write` fills, after the indent. Not for JSON.
    #[inline]
    pub fn line(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(self.out.spaces(2 * self.depth));
        self.out.push(b'\n');
    }

    /// A string. With an empty label, an item of a list.
    pub fn text(&mut self, label: &str, value: impl AsRef<[u8]>) {
        self.labelled(label, ": ", |tree| tree.string(value.as_ref()));
    }

    #[inline]
    pub fn number(&mut self, label: &str, value: impl Into<u64>) {
        self.labelled(label, ": ", |tree| _ = tree.out.decimal(value.into()));
    }

    #[inline]
    pub fn hex(&mut self, label: &str, value: impl Into<u64>) {
        self.labelled(label, ": ", |tree| tree.hex_value(value.into()));
    }

    /// In text, a number with one decimal, five characters wide.
    pub fn percentage(&mut self, label: &str, value: f32) {
        self.labelled(label, ": ", |tree| match tree.syntax {
            Syntax::Text => _ = tree.out.format(format_args!("{value:5.1}")),
            _ => {
                // LLVM's JSON has seventeen significant digits.
                let decimals = (16.0 - value.max(1e-9).log10().floor()) as usize;
                let text = format!("{:.decimals$}", f64::from(value));
                tree.out.text(text.trim_end_matches('0').trim_end_matches('.'));
            }
        });
    }

    /// `label: name (index)`.
    pub fn indexed(&mut self, label: &str, name: &[u8], index: impl Into<u64>) {
        self.pair(label, name, index.into(), |out, index| _ = out.decimal(index));
    }

    /// `label: name (0xVALUE)`, or the value alone if it has no name.
    pub fn named(&mut self, label: &str, name: Option<impl AsRef<[u8]>>, value: impl Into<u64>) {
        let write = |out: &mut Vec<u8>, value| _ = out.text("0x").upper_hex(value, 0);
        match name {
            Some(name) => self.pair(label, name.as_ref(), value.into(), write),
            None => self.hex(label, value),
        }
    }

    /// A word of flags, and the name and value of each of `parts`. A part may have no name.
    pub fn flags<'n>(
        &mut self,
        label: &str,
        value: u64,
        parts: impl IntoIterator<Item = (&'n str, u64)>,
    ) {
        let name = |name: &'n str| Some(name).filter(|name| !name.is_empty());
        if self.is_json() {
            return self.record(label, |tree| {
                tree.number("Value", value);
                tree.list("Flags", |tree| {
                    parts.into_iter().for_each(|(part, bits)| tree.named("", name(part), bits));
                });
            });
        }
        self.line(|out| _ = out.text(label).text(" [ (0x").upper_hex(value, 0).text(")"));
        self.depth += 1;
        parts.into_iter().for_each(|(part, bits)| self.named("", name(part), bits));
        self.depth -= 1;
        self.line(|out| out.push(b']'));
    }

    /// `label: [a, b]`, with each item written by `write`.
    pub fn inline_list<T>(
        &mut self,
        label: &str,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) {
        if self.is_json() {
            return self.list(label, |tree| {
                items.into_iter().for_each(|item| tree.labelled("", "", |tree| write(tree, item)));
            });
        }
        self.labelled(label, ": ", |tree| {
            tree.out.push(b'[');
            for (index, item) in items.into_iter().enumerate() {
                tree.out.text(if index == 0 { "" } else { ", " });
                write(tree, item);
            }
            tree.out.push(b']');
        });
    }

    /// `label: (7F 45)`.
    pub fn short_bytes(&mut self, label: &str, bytes: &[u8]) {
        if self.is_json() {
            return self.bytes(label, bytes);
        }
        let digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
        self.text(label, format!("({})", digits.join(" ")));
    }

    /// A hex dump.
    pub fn bytes(&mut self, label: &str, bytes: &[u8]) {
        if self.is_json() {
            return self.record(label, |tree| {
                tree.number("Offset", 0u8);
                tree.inline_list("Bytes", bytes, |tree, &byte| _ = tree.out.decimal(byte));
            });
        }
        let width = (bytes.len().next_power_of_two().trailing_zeros().div_ceil(4) as usize).max(4);
        self.line(|out| _ = out.text(label).text(" ("));
        for (offset, row) in (0..).step_by(16).zip(bytes.chunks(16)) {
            self.line(|out| {
                hex_words(out.text("  ").upper_hex(offset, width).text(": "), row, true);
                printable(out.text("  |"), row).push(b'|');
            });
        }
        self.line(|out| out.push(b')'));
    }

    /// A bare number: hexadecimal in text, decimal in JSON.
    #[inline]
    pub fn hex_value(&mut self, value: u64) {
        match self.syntax {
            Syntax::Text => self.out.text("0x").upper_hex(value, 0),
            _ => self.out.decimal(value),
        };
    }

    /// A bare string.
    pub fn string(&mut self, value: &[u8]) {
        if self.is_json() {
            // Writing a string to a vector can't fail.
            let _ = serde_json::to_writer(&mut *self.out, &String::from_utf8_lossy(value));
        } else {
            self.out.text(value);
        }
    }

    #[inline]
    fn pair(&mut self, label: &str, name: &[u8], value: u64, write: impl Fn(&mut Vec<u8>, u64)) {
        if self.is_json() {
            return self.record(label, |tree| {
                tree.text("Name", name);
                tree.number("Value", value);
            });
        }
        self.labelled(label, ": ", |tree| {
            write(tree.out.text(name).text(" ("), value);
            tree.out.push(b')');
        });
    }

    /// Places the value that `write` gives. In text, `separator` follows the label.
    #[inline]
    fn labelled(&mut self, label: &str, separator: &str, write: impl FnOnce(&mut Self)) {
        if self.is_json() {
            let mut write = Some(write);
            return self.json_item(label, &mut |tree| write.take().map_or((), |write| write(tree)));
        }
        self.out.spaces(2 * self.depth);
        if !label.is_empty() {
            self.out.text(label).text(separator);
        }
        write(self);
        self.out.push(b'\n');
    }

    fn json_item(&mut self, label: &str, write: &mut dyn FnMut(&mut Self)) {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        self.break_json_line();
        if self.scope == Scope::Record {
            self.string(label.as_bytes());
            self.out.text(if self.syntax == Syntax::PrettyJson { ": " } else { ":" });
        } else if !label.is_empty() {
            return self.nest(Scope::Record, |tree| tree.json_item(label, write));
        }
        write(self);
    }

    #[inline]
    fn nest(&mut self, scope: Scope, fill: impl FnOnce(&mut Self)) {
        let [open, close] = if scope == Scope::List { *b"[]" } else { *b"{}" };
        self.out.push(open);
        if !self.is_json() {
            self.out.push(b'\n');
        }
        let outer = std::mem::replace(&mut self.scope, scope);
        (self.depth, self.is_empty) = (self.depth + 1, true);
        fill(self);
        (self.depth, self.scope) = (self.depth - 1, outer);
        if !self.is_json() {
            self.out.spaces(2 * self.depth);
        } else if !std::mem::take(&mut self.is_empty) {
            self.break_json_line();
        }
        self.out.push(close);
    }

    fn break_json_line(&mut self) {
        if self.syntax == Syntax::PrettyJson {
            self.out.text("\n").spaces(2 * self.depth);
        }
    }
}
