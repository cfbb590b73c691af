//! The LLVM and GNU output styles.

use gcnkit_output::Text;
use gcnkit_symbolize::Variable;

use super::answer::{Datum, Entry};
use super::printer::{Answer, Printer};
use super::request::{Query, Request};
use super::settings::{Names, Style};

const UNKNOWN: &[u8] = b"??";

impl Printer<'_> {
    pub fn print_text(&mut self, request: &Request<'_>, answer: &Answer<'_>, out: &mut Vec<u8>) {
        if let (true, Query::Address(address)) = (self.settings.print_address, request.query) {
            out.text("0x").hex(address, 0).text(if self.pretty { ": " } else { "\n" });
        }
        match answer {
            Answer::Frames(entries) => {
                for (depth, entry) in entries.iter().enumerate() {
                    self.frame(entry, depth > 0, out);
                }
            }
            Answer::Places([]) => self.frame(&Entry::default(), false, out),
            Answer::Places(entries) => {
                entries.iter().for_each(|entry| self.frame(entry, false, out))
            }
            Answer::Data(datum) => self.datum(datum, out),
            Answer::Locals(locals) if locals.is_empty() => _ = out.text("??\n"),
            Answer::Locals(locals) => locals.iter().for_each(|local| variable(local, out)),
        }
        if self.settings.style == Style::Llvm {
            out.text("\n");
        }
    }

    #[inline]
    fn frame(&mut self, entry: &Entry, is_caller: bool, out: &mut Vec<u8>) {
        if self.settings.names != Names::None {
            if self.pretty && is_caller {
                out.text(" (inlined by) ");
            }
            out.text(entry.name.map_or(UNKNOWN, |name| self.name(name)));
            if entry.offset != 0 {
                out.text("+0x").hex(entry.offset, 0);
            }
            out.text(if self.pretty { " at " } else { "\n" });
        }
        if self.settings.verbose {
            return self.verbose_location(entry, out);
        }
        let location = entry.location;
        out.text(entry.file.unwrap_or(UNKNOWN)).text(":").decimal(location.line);
        if self.settings.style == Style::Llvm {
            out.text(":").decimal(location.column);
        }
        if entry.is_approximate {
            out.text(" (approximate)");
        }
        if self.settings.style == Style::Gnu && location.discriminator != 0 {
            out.text(" (discriminator ").decimal(location.discriminator).text(")");
        }
        self.source_context(entry, out.text("\n"));
    }

    fn verbose_location(&self, entry: &Entry, out: &mut Vec<u8>) {
        let Entry { location, declaration, .. } = entry;
        out.text("  Filename: ").text(entry.file.unwrap_or(UNKNOWN));
        if declaration.line != 0 {
            out.text("\n  Function start filename: ")
                .text(declaration.file.map_or(&[][..], |file| self.settings.path(file)));
            out.text("\n  Function start line: ").decimal(declaration.line);
        }
        if let (Style::Llvm, Some(start)) = (self.settings.style, entry.start) {
            out.text("\n  Function start address: 0x").hex(start, 0);
        }
        out.text("\n  Line: ").decimal(location.line).text("\n  Column: ").decimal(location.column);
        if location.discriminator != 0 {
            out.text("\n  Discriminator: ").decimal(location.discriminator);
        }
        out.text(if entry.is_approximate { "\n  Approximate: true\n" } else { "\n" });
    }

    fn datum(&mut self, datum: &Datum, out: &mut Vec<u8>) {
        match datum.symbol {
            Some(symbol) => out
                .text(self.name(symbol.name))
                .text("\n")
                .decimal(symbol.address.value)
                .text(" ")
                .decimal(symbol.size),
            None => out.text("??\n0 0"),
        };
        match datum.declaration {
            Some((file, line)) => out.text("\n").text(file).text(":").decimal(line).text("\n"),
            None => out.text("\n??:?\n"),
        };
    }
}

fn variable(local: &Variable<'_>, out: &mut Vec<u8>) {
    let or_unknown = |number: Option<String>| number.map_or(UNKNOWN.to_vec(), String::into_bytes);
    out.text(local.function.unwrap_or(UNKNOWN))
        .text("\n")
        .text(local.name.unwrap_or(UNKNOWN))
        .text("\n");
    out.text(local.declaration.file.map_or(UNKNOWN, |file| &file.path))
        .text(":")
        .decimal(local.declaration.line)
        .text("\n");
    out.text(or_unknown(local.frame_offset.map(|offset| offset.to_string()))).text(" ");
    // The last field is a memory tag, which AMDGPU doesn't have.
    out.text(or_unknown(local.size.map(|size| size.to_string()))).text(" ??\n");
}
