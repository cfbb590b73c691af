//! Answers requests on one thread, with that thread's caches of names and source files.

use std::path::Path;

use gcnkit_demangle::Demangler;
use gcnkit_output::Text;
use gcnkit_symbolize::Variable;
use rustc_hash::FxHashMap;

use super::answer::{Datum, Entry, Lookup};
use super::module::Module;
use super::request::{Command, Query, Request};
use super::settings::{Settings, Style};
use super::{json, microsoft_names};

pub(super) enum Answer<'a> {
    Frames(&'a [Entry]),
    /// The places that a symbol names.
    Places(&'a [Entry]),
    Data(Datum),
    Locals(Vec<Variable<'static>>),
}

pub(super) struct Printer<'s> {
    pub settings: &'s Settings,
    pub pretty: bool,
    entries: Vec<Entry>,
    demangler: Demangler,
    /// Names as they are printed, by where the mangled ones lie in memory.
    names: FxHashMap<(usize, usize), Box<[u8]>>,
    sources: FxHashMap<&'static [u8], Vec<Vec<u8>>>,
}

impl<'s> Printer<'s> {
    pub fn new(settings: &'s Settings, pretty: bool) -> Self {
        let (entries, demangler, names, sources) = Default::default();
        Self { settings, pretty, entries, demangler, names, sources }
    }

    pub fn print(&mut self, request: &Request<'_>, out: &mut Vec<u8>) {
        let mut entries = std::mem::take(&mut self.entries);
        entries.clear();
        let answer = self.look_up(request, &mut entries);
        if self.settings.style == Style::Json {
            self.print_json(request, &answer, out);
        } else {
            self.print_text(request, &answer, out);
        }
        self.entries = entries;
    }

    fn look_up<'a>(&self, request: &Request<'_>, entries: &'a mut Vec<Entry>) -> Answer<'a> {
        let settings = self.settings;
        let value = match request.query {
            Query::Address(address) => address.wrapping_sub(settings.bias),
            Query::Invalid { .. } => 0,
            Query::Symbol { name, offset } => {
                for symbolizer in request.module.into_iter().flat_map(Module::symbolizers) {
                    if entries.is_empty() {
                        Lookup { symbolizer, settings }.symbol(name, offset, entries);
                    }
                }
                return Answer::Places(entries);
            }
        };
        let symbolizer = request.module.and_then(|module| module.at(value));
        let lookup = symbolizer.map(|symbolizer| Lookup { symbolizer, settings });
        match (request.command, lookup) {
            (Command::Code, Some(lookup)) => {
                lookup.code(lookup.symbolizer.code_address(value), entries)
            }
            (Command::Code, None) => entries.push(Entry::default()),
            (Command::Data, lookup) => {
                return Answer::Data(
                    lookup
                        .map(|lookup| lookup.data(lookup.symbolizer.data_address(value)))
                        .unwrap_or_default(),
                );
            }
            (Command::Frame, lookup) => {
                let locals = lookup.map(|Lookup { symbolizer, .. }| {
                    symbolizer.locals(symbolizer.code_address(value))
                });
                return Answer::Locals(locals.unwrap_or_default());
            }
        }
        Answer::Frames(entries)
    }

    /// A symbol's name as it is printed: demangled if wanted, and quoted in JSON.
    #[inline]
    pub fn name(&mut self, name: &'static [u8]) -> &[u8] {
        let (demangle, is_json) = (self.settings.demangle, self.settings.style == Style::Json);
        if !demangle && !is_json {
            return name;
        }
        self.names.entry((name.as_ptr().addr(), name.len())).or_insert_with(|| {
            let mangled = str::from_utf8(name).ok().filter(|_| demangle);
            let microsoft = mangled.and_then(microsoft_names::demangle);
            let demangled = microsoft.as_deref().or_else(|| self.demangler.demangle(mangled?));
            let name = demangled.map_or(name, str::as_bytes);
            if !is_json {
                return name.into();
            }
            let mut quoted = Vec::new();
            json::quote(name, &mut quoted);
            quoted.into()
        })
    }

    /// Appends the numbered lines of source around an entry, if they can be had.
    pub fn source_context(&mut self, entry: &Entry, out: &mut Vec<u8>) {
        let count = self.settings.context_lines as usize;
        let Some(file) = entry.location.file.filter(|_| count > 0) else { return };
        let lines = self.sources.entry(&file.path).or_insert_with(|| {
            let path = String::from_utf8_lossy(&file.path);
            // The name comes from the input, which mustn't make us read a device or a pipe.
            let on_disk = || {
                Some(Path::new(&*path))
                    .filter(|path| path.is_file())
                    .and_then(|path| std::fs::read(path).ok())
            };
            let text = file.text.map(<[u8]>::to_vec).or_else(on_disk).unwrap_or_default();
            let content = |line: &[u8]| {
                line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line).to_vec()
            };
            text.split_inclusive(|&byte| byte == b'\n').map(content).collect()
        });
        let line = entry.location.line as usize;
        let first = line.saturating_sub(count / 2).max(1);
        // As in LLVM, the last number may be a digit wider than the rest if it is a power of ten.
        let width = (first + count - 2).checked_ilog10().map_or(0, |digits| digits as usize + 1);
        for (number, text) in (first..).zip(lines.iter().skip(first - 1).take(count)) {
            out.decimal_right(number, width)
                .text(if number == line { " >: " } else { "  : " })
                .text(text)
                .text("\n");
        }
    }
}
