//! The generated source, with one copy of everything that repeats.

use std::collections::HashMap;
use std::fmt::Write;

/// An array of distinct items, or of distinct runs of items.
#[derive(Default)]
pub struct Pool {
    pub items: Vec<String>,
    starts: HashMap<Vec<String>, usize>,
}

impl Pool {
    pub fn add(&mut self, item: String) -> usize {
        self.add_run(vec![item])
    }

    pub fn add_run(&mut self, run: Vec<String>) -> usize {
        *self.starts.entry(run).or_insert_with_key(|run| {
            self.items.extend_from_slice(run);
            self.items.len() - run.len()
        })
    }
}

#[derive(Default)]
pub struct Output {
    pub text: String,
    pub slots: Pool,
    pub slot_lists: Pool,
    pub shapes: Pool,
    pub effects: Pool,
    strings: String,
    spans: HashMap<String, usize>,
}

impl Output {
    /// A `Span` of `STRINGS` that holds `text`.
    pub fn span(&mut self, text: &str) -> String {
        let start = *self.spans.entry(text.into()).or_insert_with(|| {
            self.strings += text;
            self.strings.len() - text.len()
        });
        format!("Span({start}, {})", text.len())
    }

    pub fn array(&mut self, name: &str, item: &str, items: &[impl AsRef<str>]) {
        _ = writeln!(self.text, "pub static {name}: [{item}; {}] = [", items.len());
        items.iter().for_each(|item| _ = writeln!(self.text, "{},", item.as_ref()));
        self.text += "];\n";
    }

    pub fn finish(mut self) -> String {
        let pools = [
            ("SLOTS", "Slot", std::mem::take(&mut self.slots)),
            ("SLOT_LISTS", "u16", std::mem::take(&mut self.slot_lists)),
            ("SHAPES", "Shape", std::mem::take(&mut self.shapes)),
            ("EFFECTS", "Effects", std::mem::take(&mut self.effects)),
        ];
        for (name, item, pool) in pools {
            self.array(name, item, &pool.items);
        }
        // The printer copies a fixed number of bytes from the start of any string.
        _ = writeln!(self.text, "pub const STRINGS: &str = \"{}{:64}\";", self.strings, "");
        self.text
    }
}

/// An expression for the union of the constants `module::NAME`.
pub fn union<'a>(module: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let constant = |name: &str| format!(" | {module}::{}", name.to_uppercase().replace('-', "_"));
    let text: String = names.into_iter().map(constant).collect();
    text.strip_prefix(" | ").unwrap_or("0").into()
}
