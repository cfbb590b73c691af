//! The JSON output style. Keys are written in alphabetical order, as LLVM writes them.

use gcnkit_output::Text;
use gcnkit_symbolize::Variable;

use super::answer::{Datum, Entry};
use super::printer::{Answer, Printer};
use super::request::{Query, Request};

pub(super) fn quote(text: &[u8], out: &mut Vec<u8>) {
    // Writing to a vector can't fail.
    _ = serde_json::to_writer(out, &String::from_utf8_lossy(text));
}

/// Joins objects, one a line, into an array.
pub(super) fn array(lines: Vec<u8>, pretty: bool) -> Vec<u8> {
    let objects: Vec<_> = lines.trim_ascii_end().split(|&byte| byte == b'\n').collect();
    let mut out = Vec::new();
    out.text("[").text(objects.join(&b',')).text("]");
    finish(&mut out, 0, pretty);
    out
}

/// Ends the value that begins at `start`, and indents it if asked to.
fn finish(out: &mut Vec<u8>, start: usize, pretty: bool) {
    if pretty && let Ok(value) = serde_json::from_slice::<serde_json::Value>(&out[start..]) {
        out.truncate(start);
        _ = serde_json::to_writer_pretty(&mut *out, &value);
    }
    out.push(b'\n');
}

/// Writes the fields of an object. Each ends with a comma, of which the last is taken back.
trait Fields {
    fn key(&mut self, key: &str) -> &mut Self;
    fn string(&mut self, key: &str, value: Option<&[u8]>) -> &mut Self;
    fn number(&mut self, key: &str, value: i64) -> &mut Self;
    fn address(&mut self, key: &str, value: Option<u64>) -> &mut Self;
    fn close(&mut self, bracket: &str) -> &mut Self;
}

impl Fields for Vec<u8> {
    #[inline]
    fn key(&mut self, key: &str) -> &mut Self {
        self.text("\"").text(key).text("\":")
    }

    fn string(&mut self, key: &str, value: Option<&[u8]>) -> &mut Self {
        quote(value.unwrap_or_default(), self.key(key));
        self.text(",")
    }

    #[inline]
    fn number(&mut self, key: &str, value: i64) -> &mut Self {
        self.key(key).decimal(value).text(",")
    }

    fn address(&mut self, key: &str, value: Option<u64>) -> &mut Self {
        match value {
            Some(value) => self.key(key).text("\"0x").hex(value, 0).text("\","),
            None => self.key(key).text("\"\","),
        }
    }

    fn close(&mut self, bracket: &str) -> &mut Self {
        self.pop_if(|last| *last == b',');
        self.text(bracket)
    }
}

impl Printer<'_> {
    pub fn print_json(&mut self, request: &Request<'_>, answer: &Answer<'_>, out: &mut Vec<u8>) {
        let start = out.len();
        out.text("{");
        if let Query::Address(address) = request.query {
            out.address("Address", Some(address));
        }
        let error = request.module.and_then(|module| module.loaded.as_ref().err());
        match (error, answer) {
            (Some(message), _) => {
                _ = out
                    .key("Error")
                    .text("{")
                    .string("Message", Some(message.as_bytes()))
                    .close("},")
            }
            (None, Answer::Data(datum)) => self.json_datum(datum, out),
            (None, Answer::Locals(locals)) => {
                out.key("Frame").text("[");
                locals.iter().for_each(|local| variable(local, out));
                out.close("],");
            }
            (None, Answer::Places(entries)) => self.json_entries("Loc", entries, out),
            (None, Answer::Frames(_)) => {}
        }
        let module = match request.query {
            Query::Invalid { file } => file,
            _ => request.module.map_or("", |module| &module.name),
        };
        out.string("ModuleName", Some(module.as_bytes()));
        if let Query::Symbol { name, .. } = request.query {
            out.string("SymName", Some(name.as_bytes()));
        }
        if let (None, Answer::Frames(entries)) = (error, answer) {
            self.json_entries("Symbol", entries, out);
        }
        finish(out.close("}"), start, self.pretty);
    }

    fn json_entries(&mut self, key: &str, entries: &[Entry], out: &mut Vec<u8>) {
        out.key(key).text("[");
        for entry in entries {
            let Entry { location, declaration, .. } = entry;
            out.text(if entry.is_approximate { "{\"Approximate\":true," } else { "{" });
            out.number("Column", location.column.into())
                .number("Discriminator", location.discriminator.into());
            out.string("FileName", entry.file)
                .key("FunctionName")
                .text(self.name(entry.name.unwrap_or_default()));
            out.text(",").number("Line", location.line.into());
            let mut source = Vec::new();
            if key == "Symbol" {
                self.source_context(entry, &mut source);
            }
            if !source.is_empty() {
                out.string("Source", Some(&source));
            }
            out.address("StartAddress", entry.start);
            out.string("StartFileName", declaration.file.map(|file| self.settings.path(file)));
            out.number("StartLine", declaration.line.into()).close("},");
        }
        out.close("],");
    }

    fn json_datum(&mut self, datum: &Datum, out: &mut Vec<u8>) {
        let (name, size, start) = datum
            .symbol
            .map(|symbol| (symbol.name, symbol.size, symbol.address.value))
            .unwrap_or_default();
        out.key("Data").text("{").key("Name").text(self.name(name)).text(",");
        out.address("Size", Some(size)).address("Start", Some(start)).close("},");
    }
}

fn variable(local: &Variable<'_>, out: &mut Vec<u8>) {
    out.text("{").string("DeclFile", local.declaration.file.map(|file| &file.path[..]));
    out.number("DeclLine", local.declaration.line.into());
    if let Some(offset) = local.frame_offset {
        out.number("FrameOffset", offset);
    }
    out.string("FunctionName", local.function).string("Name", local.name);
    out.address("Size", local.size).address("TagOffset", None).close("},");
}
