//! Source positions and source text, as comments between instructions.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use gcnkit_debuginfo::Sections;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_object::CodeObject;
use gcnkit_output::Text;
use gcnkit_symbolize::{Address, SourceFile, Symbolizer};
use rustc_hash::FxHashMap;

/// Which comments [`SourceLines`] writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceStyle<'a> {
    /// `; function():` where the function changes.
    pub functions: bool,
    /// `; file:line` where the line changes.
    pub lines: bool,
    /// The text of each new line.
    pub source: bool,
    /// Whether function names are demangled.
    pub demangle: bool,
    /// What is put before absolute paths, and how many of their folders it replaces.
    pub prefix: Option<(&'a str, usize)>,
}

/// Where in the source some instructions come from. The default is nowhere.
#[derive(Clone, Copy, Debug, Default)]
pub struct Location<'a> {
    function: Option<&'a [u8]>,
    file: Option<&'a SourceFile<'a>>,
    line: u32,
    /// The address up to which it holds.
    end: u64,
}

/// A source file's bytes, and where each line ends.
struct Lines(Vec<u8>, Vec<usize>);

/// Interleaves one code object's source with its instructions. Threads may share it.
pub struct SourceLines<'a> {
    symbolizer: Symbolizer<'a>,
    is_relocatable: bool,
    style: SourceStyle<'a>,
    files: Mutex<FxHashMap<Vec<u8>, Option<Arc<Lines>>>>,
    warnings: Mutex<BTreeSet<String>>,
}

impl SourceLines<'_> {
    /// Calls `print` with the source lines of `object`, or with `None` if `style` asks for no
    /// comments. Returns its result, and warnings about sources and debug information.
    pub fn with<R>(
        object: CodeObject<'_>,
        style: SourceStyle<'_>,
        print: impl FnOnce(Option<&SourceLines<'_>>) -> R,
    ) -> (R, Vec<String>) {
        if !(style.functions || style.lines || style.source) {
            return (print(None), Vec::new());
        }
        let sections = Sections::new(&object);
        let dwarf = Dwarf::new(&sections);
        let lines = SourceLines {
            symbolizer: Symbolizer::new(object, &dwarf),
            is_relocatable: object.is_relocatable(),
            style,
            files: Mutex::default(),
            warnings: Mutex::default(),
        };
        let result = print(Some(&lines));
        let faults = lines.symbolizer.take_errors().into_iter().map(|error| error.to_string());
        let warnings = lines.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        (result, faults.chain(warnings.iter().cloned()).collect())
    }

    /// Whether the object has any debug information.
    pub fn has_debug_info(&self) -> bool {
        self.symbolizer.has_debug_info()
    }

    /// Where the instruction at `address`, in the section with this index, comes from.
    pub fn locate(&self, section: usize, address: u64) -> Location<'_> {
        let at = Address { value: address, section: self.is_relocatable.then_some(section as u32) };
        let line = self.symbolizer.line(at);
        let position = line.map(|line| line.location).unwrap_or_default();
        let (mut function, mut end) = (None, line.map_or(address, |line| line.end));
        if self.style.functions {
            let symbol = self.symbolizer.symbol(at);
            let described = || line.and_then(|_| self.symbolizer.frames(at).next()?.function);
            function = match symbol {
                Some(symbol) => Some(symbol.name),
                None => described().and_then(|function| function.linkage_name.or(function.name)),
            };
            if let Some(symbol) = symbol.filter(|symbol| symbol.size > 0) {
                end = end.min(symbol.address.value.saturating_add(symbol.size));
            }
        }
        Location { function, file: position.file, line: position.line, end }
    }

    /// Moves `shown` on to a later instruction of the same function, and writes what changed.
    #[inline]
    pub fn advance<'s>(
        &'s self,
        shown: &mut Location<'s>,
        section: usize,
        address: u64,
        out: &mut Vec<u8>,
    ) {
        if address >= shown.end {
            self.change(shown, self.locate(section, address), out);
        }
    }

    /// Replaces `shown` with `new`, and writes what changed.
    pub fn change<'s>(&self, shown: &mut Location<'s>, new: Location<'s>, out: &mut Vec<u8>) {
        let old = std::mem::replace(shown, new);
        let is_same = |a: &[u8], b: &[u8]| std::ptr::eq(a, b) || a == b;
        let function =
            new.function.filter(|name| !old.function.is_some_and(|old| is_same(old, name)));
        if let Some(name) = function {
            crate::write_name(out.text("; "), name, self.style.demangle);
            out.text(if out.ends_with(b"()") { ":\n" } else { "():\n" });
        }
        let Some(file) = new.file.filter(|_| new.line != 0) else { return };
        let moved = old.line != new.line || !old.file.is_some_and(|f| is_same(&f.path, &file.path));
        if self.style.lines && (moved || function.is_some()) {
            let start = out.len();
            self.write_path(out.text("; "), &file.path);
            end_comment(out.text(":").decimal(new.line), start);
        }
        if self.style.source && moved {
            self.write_source(file, new.line as usize, out);
        }
    }

    fn write_path(&self, out: &mut Vec<u8>, path: &[u8]) {
        match self.style.prefix.filter(|_| path.starts_with(b"/")) {
            Some((prefix, strip)) => {
                let kept = memchr::memchr_iter(b'/', path).take(strip.saturating_add(1)).last();
                out.text(prefix.trim_end_matches('/')).text(&path[kept.unwrap_or(0)..])
            }
            None => out.text(path),
        };
    }

    fn write_source(&self, file: &SourceFile, line: usize, out: &mut Vec<u8>) {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        let known = files.get(&file.path).cloned();
        let read = || files.entry(file.path.clone()).or_insert(self.read(file)).clone();
        let Some(lines) = known.unwrap_or_else(read) else { return };
        drop(files);
        let Lines(text, ends) = &*lines;
        let Some(&end) = ends.get(line - 1) else {
            let path = String::from_utf8_lossy(&file.path);
            return self
                .warn(format!("debug info line numbers exceed the number of lines in {path}"));
        };
        let text = &text[line.checked_sub(2).map_or(0, |before| ends[before] + 1)..end];
        let start = out.len();
        end_comment(out.text("; ").text(text.strip_suffix(b"\r").unwrap_or(text)), start);
    }

    fn read(&self, file: &SourceFile) -> Option<Arc<Lines>> {
        let mut path = Vec::new();
        self.write_path(&mut path, &file.path);
        let path = String::from_utf8_lossy(&path);
        // The input chose this path, and reading a device or a pipe might never end.
        let from_disk = || Path::new(&*path).is_file().then(|| std::fs::read(&*path).ok())?;
        let Some(text) = file.text.map(<[u8]>::to_vec).or_else(from_disk) else {
            self.warn(format!("failed to find source {path}"));
            return None;
        };
        let mut ends: Vec<_> = memchr::memchr_iter(b'\n', &text).collect();
        ends.extend(text.last().filter(|&&last| last != b'\n').map(|_| text.len()));
        Some(Arc::new(Lines(text, ends)))
    }

    fn warn(&self, warning: String) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(warning);
    }
}

/// Ends the comment that begins at `start`, so that nothing in it begins a new line.
fn end_comment(out: &mut Vec<u8>, start: usize) {
    for byte in &mut out[start..] {
        *byte = if matches!(*byte, b'\n' | b'\r') { b' ' } else { *byte };
    }
    out.push(b'\n');
}
