//! Defining and describing symbols.

mod table;

use gcnkit_output::Text;
pub use table::Symbol;
pub(crate) use table::{Definition, Symbols};

use crate::{Emitter, Error, Expr, LateError, Section};

/// Who can see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// This object.
    Local = 0,
    /// Every object.
    Global = 1,
    /// Every object, but another definition may take its place.
    Weak = 2,
    /// Every object, with one definition in a whole process.
    Unique = 10,
}

/// Who can see a global symbol after linking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// Other code objects, which may also replace it.
    Default = 0,
    /// As `Hidden`.
    Internal = 1,
    /// Only its code object.
    Hidden = 2,
    /// Other code objects, which can't replace it.
    Protected = 3,
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolType {
    /// Nothing in particular.
    None,
    /// Data.
    Object,
    /// Data that the linker allocates.
    Common,
    /// Data with [`Binding::Unique`].
    UniqueObject,
    /// Code.
    Function,
    /// Code that returns the address to use.
    IndirectFunction,
    /// Thread-local data.
    ThreadLocal,
    /// A kernel that starts with an `amd_kernel_code_t` header.
    LegacyKernel,
}

/// Each type with its name after `@`, its name in ELF and its number.
const TYPES: [(SymbolType, &str, &str, u8); 8] = [
    (SymbolType::None, "notype", "STT_NOTYPE", 0),
    (SymbolType::Object, "object", "STT_OBJECT", 1),
    (SymbolType::Common, "common", "STT_COMMON", 1),
    (SymbolType::UniqueObject, "gnu_unique_object", "", 1),
    (SymbolType::Function, "function", "STT_FUNC", 2),
    (SymbolType::IndirectFunction, "gnu_indirect_function", "STT_GNU_IFUNC", 10),
    (SymbolType::ThreadLocal, "tls_object", "STT_TLS", 6),
    (SymbolType::LegacyKernel, "", "", 10),
];

impl SymbolType {
    /// The type that `.type` calls `name`, such as `function` or `STT_FUNC`.
    pub fn by_name(name: &[u8]) -> Option<Self> {
        let row = TYPES.iter().find(|row| row.1.as_bytes() == name || row.2.as_bytes() == name);
        row.filter(|_| !name.is_empty()).map(|row| row.0)
    }

    pub(crate) fn number(self) -> u8 {
        TYPES[self as usize].3
    }

    /// The more specific of two types; they are declared in that order.
    pub(crate) fn merge(self, other: Self) -> Self {
        if self as u8 > other as u8 { self } else { other }
    }
}

/// How a symbol gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    /// `name = value`: it may get another later.
    Plain,
    /// `.set`: the same, but text marks the symbol as one to keep.
    Set,
    /// `.equiv`: as `.set`, but it must have none yet and can't get another.
    Once,
}

/// The labels that share a number, such as `1:`.
#[derive(Default)]
pub(crate) struct NumberedLabel {
    last: Option<Symbol>,
    /// The next one, if it is referred to already, and from where.
    next: Option<(Symbol, u32)>,
}

impl Emitter {
    /// The symbol called `name`, which needn't be defined yet, or ever. One whose name starts with
    /// `.L` is left out of the object.
    #[inline]
    pub fn symbol(&mut self, name: impl AsRef<[u8]>) -> Symbol {
        self.symbols.intern(name.as_ref())
    }

    /// Whether `name` is a label or has a value.
    pub fn is_defined(&self, name: impl AsRef<[u8]>) -> bool {
        self.symbols.find(name.as_ref()).is_some_and(|symbol| self.symbols[symbol].is_defined())
    }

    /// A new symbol that is left out of the object.
    pub fn temporary(&mut self) -> Symbol {
        self.named_temporary("tmp")
    }

    /// A new symbol, which text calls `.L`, then `stem`, then a number.
    pub(crate) fn named_temporary(&mut self, stem: &'static str) -> Symbol {
        if !self.is_text() {
            return self.symbols.unlisted(b"");
        }
        let count = self.temporaries.entry(stem).or_default();
        loop {
            let mut name = Vec::new();
            name.text(".L").text(stem).decimal(*count);
            *count += 1;
            if self.symbols.find(&name).is_none() {
                return self.symbols.generate(&name);
            }
        }
    }

    /// A new temporary label at the current place.
    pub fn here(&mut self) -> Symbol {
        let symbol = self.temporary();
        self.place_label(symbol);
        symbol
    }

    /// Defines `symbol` as the current place.
    #[inline]
    pub fn label(&mut self, mut symbol: Symbol) -> Result<(), Error> {
        if self.symbols[symbol].is_defined() {
            symbol = self.redefine(symbol)?;
        }
        if let Some(sizes) =
            self.frames.wave_sizes.as_mut().filter(|_| !self.symbols[symbol].temporary)
        {
            sizes.insert(symbol, self.config.isa.wave_size());
        }
        self.place_label(symbol);
        Ok(())
    }

    #[inline]
    pub(crate) fn place_label(&mut self, symbol: Symbol) {
        self.symbols[symbol].definition = Definition::Label(self.place());
        self.symbols[symbol].redefinable = false;
        self.symbols.enlist(symbol);
        if let Some(mut text) = self.printer() {
            text.symbol(symbol).text(":").end();
        }
    }

    /// The symbol that takes a new definition of `symbol`, which has one.
    #[inline]
    fn redefine(&mut self, mut symbol: Symbol) -> Result<Symbol, Error> {
        if !self.symbols[symbol].redefinable {
            return Err(Error::Redefined(self.symbols.display(symbol)));
        }
        if self.symbols[symbol].referenced {
            symbol = self.symbols.supersede(symbol);
        }
        self.symbols[symbol].rank = 0;
        Ok(symbol)
    }

    /// Defines a label such as `1:`, of which there may be many.
    pub fn define_numbered_label(&mut self, number: u64) {
        let awaited = self.numbered_labels.entry(number).or_default().next.take();
        let symbol = awaited.map_or_else(|| self.temporary(), |(symbol, _)| symbol);
        self.numbered_labels.entry(number).or_default().last = Some(symbol);
        self.place_label(symbol);
    }

    /// The nearest label with this number that comes later, or that came earlier.
    pub(crate) fn numbered_label(&mut self, number: u64, forward: bool) -> Result<Symbol, Error> {
        let known = self.numbered_labels.entry(number).or_default();
        match (forward, known.next) {
            (false, _) => known.last.ok_or(Error::UndefinedNumberedLabel),
            (true, Some((symbol, _))) => Ok(symbol),
            (true, None) => {
                let symbol = self.temporary();
                self.numbered_labels.entry(number).or_default().next = Some((symbol, self.origin));
                Ok(symbol)
            }
        }
    }

    pub(crate) fn check_numbered_labels(&mut self) {
        let awaited = self.numbered_labels.values().filter_map(|label| label.next);
        let error = |(_, origin)| LateError { origin, error: Error::UndefinedNumberedLabel };
        self.errors.extend(awaited.map(error));
    }

    /// What a mention of `symbol` stands for: its value if that is a constant now.
    #[inline]
    pub(crate) fn current_value(&mut self, symbol: Symbol) -> Expr {
        let entry = &mut self.symbols[symbol];
        match entry.definition {
            Definition::Variable(constant @ Expr::Constant(_)) => constant,
            _ => {
                entry.referenced = true;
                symbol.into()
            }
        }
    }

    /// Gives the symbol called `name` a value. Earlier uses keep the value that it had, and those
    /// from before its first value get that one.
    pub fn assign(
        &mut self,
        name: impl AsRef<[u8]>,
        value: Expr,
        how: Assignment,
    ) -> Result<(), Error> {
        let (mut symbol, mut kept) = (self.symbol(name), value);
        self.nodes.for_each_symbol(value, &mut |named| self.symbols[named].referenced = true);
        if self.symbols[symbol].is_defined() {
            if how == Assignment::Once {
                return Err(Error::Redefined(self.symbols.display(symbol)));
            }
            symbol = self.redefine(symbol)?;
            self.symbols[symbol].redefinable = true;
            kept = self.shortcut(symbol, value)?;
        }
        self.symbols[symbol].definition = Definition::Variable(kept);
        self.symbols[symbol].redefinable = how != Assignment::Once;
        self.symbols.enlist(symbol);
        if !matches!(value, Expr::Constant(_)) {
            self.use_symbols(kept);
            self.assigned_at.insert(symbol, self.origin);
        }
        if let Some(mut text) = self.printer() {
            text.text(".set ").symbol(symbol).text(", ").expr(value).end();
            if how != Assignment::Plain {
                text.directive(".no_dead_strip").symbol(symbol).end();
            }
        }
        Ok(())
    }

    /// Defines a constant that neither text nor the object shows.
    pub(crate) fn predefine(&mut self, name: &str, value: i64) -> Symbol {
        let symbol = self.symbol(name);
        self.symbols[symbol].definition = Definition::Variable(value.into());
        self.symbols[symbol].redefinable = true;
        symbol
    }

    fn describe(&mut self, symbol: Symbol, directive: &str) {
        self.symbols.enlist(symbol);
        if let Some(mut text) = self.printer() {
            text.directive(directive).symbol(symbol).end();
        }
    }

    /// Sets who can see `symbol`. By default it is local if it is defined, and global if not.
    pub fn set_binding(&mut self, symbol: Symbol, binding: Binding) {
        let directive = match binding {
            Binding::Local => ".local",
            Binding::Global => ".globl",
            Binding::Weak => ".weak",
            Binding::Unique => return self.set_type(symbol, SymbolType::UniqueObject),
        };
        self.symbols[symbol].binding = Some(binding);
        self.describe(symbol, directive);
    }

    /// Sets who can see `symbol` after linking.
    pub fn set_visibility(&mut self, symbol: Symbol, visibility: Visibility) {
        self.symbols[symbol].visibility = visibility;
        if visibility != Visibility::Default {
            self.describe(symbol, [".internal", ".hidden", ".protected"][visibility as usize - 1]);
        }
    }

    /// Says what `symbol` names.
    pub fn set_type(&mut self, symbol: Symbol, kind: SymbolType) {
        self.symbols.enlist(symbol);
        let entry = &mut self.symbols[symbol];
        entry.kind = entry.kind.merge(kind);
        match kind {
            SymbolType::UniqueObject => entry.binding = Some(Binding::Unique),
            SymbolType::LegacyKernel => self.reset_register_counts(),
            _ => {}
        }
        match self.printer() {
            Some(mut text) if kind == SymbolType::LegacyKernel => {
                text.text("\t.amdgpu_hsa_kernel ").symbol(symbol).end();
            }
            Some(mut text) => {
                text.directive(".type")
                    .symbol(symbol)
                    .text(",@")
                    .text(TYPES[kind as usize].1)
                    .end();
            }
            None => {}
        }
    }

    /// Sets the size of what `symbol` names.
    pub fn set_size(&mut self, symbol: Symbol, size: Expr) {
        self.sizes.insert(symbol, (size, self.origin));
        if let Some(mut text) = self.printer() {
            text.directive(".size").symbol(symbol).text(", ").expr(size).end();
        }
    }

    /// Makes `alias` stand for `target`, which is weak if nothing else refers to it.
    pub fn weak_reference(&mut self, alias: Symbol, target: Symbol) -> Result<(), Error> {
        if self.symbols[alias].is_defined() {
            return Err(Error::Redefined(self.symbols.display(alias)));
        }
        self.symbols[alias].definition = Definition::Variable(target.into());
        self.symbols[alias].temporary = true;
        self.weak_references.push((alias, target));
        if let Some(mut text) = self.printer() {
            text.text(".weakref ").symbol(alias).text(", ").symbol(target).end();
        }
        Ok(())
    }

    /// Asks the linker for `size` zeroed bytes. A local symbol gets them in `.bss` at once.
    pub fn common(&mut self, symbol: Symbol, size: u64, alignment: u32) -> Result<(), Error> {
        if let Some(mut text) = self.printer() {
            text.directive(".comm").symbol(symbol).text(",").number(size);
            text.text(",").number(alignment.max(1).ilog2()).end();
            return Ok(());
        }
        self.symbols.enlist(symbol);
        if self.symbols[symbol].binding != Some(Binding::Local) {
            return self.declare_common(symbol, size, alignment, false);
        }
        self.set_type(symbol, SymbolType::Object);
        self.set_size(symbol, (size as i64).into());
        self.in_section(&Section::named(".bss"), |emitter| {
            emitter.align(alignment.into())?;
            emitter.label(symbol)?;
            emitter.space((size as i64).into(), 0)
        })
    }

    /// Gives the local `symbol` `size` zeroed bytes in `.bss`.
    pub fn local_common(&mut self, symbol: Symbol, size: u64) -> Result<(), Error> {
        if let Some(mut text) = self.printer() {
            text.directive(".lcomm").symbol(symbol).text(",").number(size).end();
            return Ok(());
        }
        self.set_binding(symbol, Binding::Local);
        self.common(symbol, size, 1)
    }

    /// Asks the linker for `size` bytes of LDS.
    pub fn lds(&mut self, symbol: Symbol, size: u64, alignment: u32) -> Result<(), Error> {
        self.declare_common(symbol, size, alignment, true)?;
        if let Some(mut text) = self.printer() {
            text.text("\t.amdgpu_lds ").symbol(symbol).text(", ").number(size);
            text.text(", ").number(alignment).end();
        }
        Ok(())
    }

    fn declare_common(
        &mut self,
        symbol: Symbol,
        size: u64,
        alignment: u32,
        in_lds: bool,
    ) -> Result<(), Error> {
        let definition = Definition::Common { size, alignment, in_lds };
        if ![Definition::None, definition].contains(&self.symbols[symbol].definition) {
            return Err(Error::Redefined(self.symbols.display(symbol)));
        }
        let entry = &mut self.symbols[symbol];
        (entry.definition, entry.kind) = (definition, SymbolType::Object);
        entry.binding.get_or_insert(Binding::Global);
        Ok(())
    }

    /// Adds the table that tells the linker which symbols' addresses matter.
    pub fn address_significance_table(&mut self) {
        self.has_address_table = true;
        if let Some(mut text) = self.printer() {
            text.text("\t.addrsig").end();
        }
    }

    /// Lists `symbol` in that table.
    pub fn address_is_significant(&mut self, symbol: Symbol) {
        self.significant.push(symbol);
        if let Some(mut text) = self.printer() {
            text.text("\t.addrsig_sym ").symbol(symbol).end();
        }
    }
}
