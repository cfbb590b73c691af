//! What LLVM would say of an address, put together from the symbolizer's answers.

use gcnkit_demangle::Demangler;
use gcnkit_symbolize::{Address, Frame, Location, SourceFile, Symbol, Symbolizer};

use super::settings::{Flavor, Names, Paths, Settings, Style};

/// A frame as it is printed. The default is one of which nothing is known.
#[derive(Default, Clone, Copy)]
pub(super) struct Entry {
    pub name: Option<&'static [u8]>,
    /// How far the address is past the symbol, where that is all there is to say.
    pub offset: u64,
    pub file: Option<&'static [u8]>,
    pub location: Location<'static>,
    pub is_approximate: bool,
    pub declaration: Location<'static>,
    pub start: Option<u64>,
}

/// A global variable, or any other symbol that is asked about as data.
#[derive(Default)]
pub(super) struct Datum {
    pub symbol: Option<&'static Symbol<'static>>,
    pub declaration: Option<(&'static [u8], u32)>,
}

impl Settings {
    pub fn path(&self, file: &'static SourceFile<'static>) -> &'static [u8] {
        match self.paths {
            Paths::Full => &file.path,
            Paths::Relative => &file.relative_path,
            Paths::Base => {
                file.path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default()
            }
        }
    }
}

pub(super) struct Lookup<'s> {
    pub symbolizer: &'static Symbolizer<'static>,
    pub settings: &'s Settings,
}

impl Lookup<'_> {
    /// Appends the entries for a code address.
    pub fn code(&self, address: Address, entries: &mut Vec<Entry>) {
        let settings = self.settings;
        if settings.inlines {
            entries.extend(
                self.symbolizer
                    .frames(address)
                    .map(|frame| self.entry(frame, address, !frame.is_inlined)),
            );
        } else {
            // LLVM's style pairs the innermost line with the outermost name, and GNU's doesn't.
            entries.push(self.single(address, settings.style != Style::Gnu));
        }
        if let (true, Some(first)) = (settings.skip_line_zero, entries.first_mut()) {
            self.skip_line_zero(address, first);
        }
    }

    /// Appends an entry for each symbol of that name that is long enough.
    pub fn symbol(&self, name: &str, offset: u64, entries: &mut Vec<Entry>) {
        let is_native = self.settings.flavor == Flavor::Native;
        let mut symbols: Vec<_> = self.symbolizer.symbols_named(name.as_bytes()).collect();
        if symbols.is_empty() && is_native {
            symbols = self.symbols_called(name);
        }
        let mut places: Vec<_> = symbols.iter().map(|found| (found.address, found.size)).collect();
        if places.is_empty() && is_native {
            places = self.symbolizer.procedures_called(name.as_bytes());
        }
        for (start, _) in places.into_iter().filter(|&(_, size)| size == 0 || offset < size) {
            let entry = self.single(start.plus(offset), true);
            entries.extend(Some(entry).filter(|entry| {
                entry.file.is_some() || is_native && !self.symbolizer.has_debug_info()
            }));
        }
    }

    /// The C++ functions that have this qualified name, with any template arguments.
    fn symbols_called(&self, name: &str) -> Vec<&'static Symbol<'static>> {
        let mut demangler = Demangler::new();
        let last_part = name.rsplit("::").next().unwrap_or(name);
        let is_called = |symbol: &&Symbol<'_>| {
            let mangled = str::from_utf8(symbol.name).unwrap_or_default();
            mangled.contains(last_part)
                && !mangled.contains('.')
                && demangler.template_name(mangled) == Some(name)
        };
        self.symbolizer.symbols().iter().filter(is_called).collect()
    }

    pub fn data(&self, address: Address) -> Datum {
        let symbol = self.symbolizer.symbol(address);
        let declared = self.symbolizer.declaration(symbol.map_or(address, |symbol| symbol.address));
        let declared = declared.and_then(|place| Some((&place.file?.path[..], place.line)));
        Datum { symbol, declaration: declared.or_else(|| Some((symbol?.file?, 0))) }
    }

    /// The one entry that stands for all the frames at `address`.
    fn single(&self, address: Address, as_outermost: bool) -> Entry {
        // From CodeView, LLVM gives the line of the outermost call along with its name.
        if as_outermost && self.symbolizer.is_codeview() {
            let frame = self.symbolizer.frames(address).last().unwrap_or_default();
            return self.entry(frame, address, true);
        }
        if self.settings.names == Names::None
            && self.settings.style == Style::Gnu
            && !self.settings.verbose
        {
            let location =
                self.symbolizer.line(address).map(|line| line.location).unwrap_or_default();
            return self.entry(Frame { location, ..Frame::default() }, address, false);
        }
        let frame = self.symbolizer.frames(address).next().unwrap_or_default();
        self.entry(frame, address, as_outermost || !frame.is_inlined)
    }

    fn skip_line_zero(&self, address: Address, entry: &mut Entry) {
        if let Some(line) = self.symbolizer.nearest_line(address) {
            (entry.location, entry.is_approximate) = (line.location, line.is_approximate);
            entry.file = line.location.file.map(|file| self.settings.path(file));
        }
    }

    /// The outermost frame takes its name from the symbol table, if that has one.
    #[inline]
    fn entry(&self, frame: Frame<'static>, address: Address, is_outermost: bool) -> Entry {
        let (settings, function) = (self.settings, frame.function.unwrap_or_default());
        let mut entry = Entry {
            name: match settings.names {
                Names::None => None,
                Names::Short => function.name,
                Names::Linkage => function.linkage_name.or(function.name),
            },
            file: frame.location.file.map(|file| settings.path(file)),
            location: frame.location,
            declaration: function.declaration,
            start: function.start,
            ..Entry::default()
        };
        if self.symbolizer.is_codeview() {
            (entry.declaration, entry.start) = Default::default();
            if frame.function.is_none() && settings.names == Names::Linkage {
                entry.name = self.symbolizer.symbol(address).map(|symbol| symbol.name);
            }
        } else if is_outermost
            && settings.names == Names::Linkage
            && let Some(symbol) = self.symbolizer.symbol(address)
        {
            (entry.name, entry.start) = (Some(symbol.name), Some(symbol.address.value));
            entry.file = entry.file.or(symbol.file);
            if settings.flavor == Flavor::Native && !self.symbolizer.has_debug_info() {
                entry.offset = address.value - symbol.address.value;
            }
        }
        entry
    }
}
