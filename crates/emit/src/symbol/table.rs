//! Every symbol of an emitter, by number and by name.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{Binding, SymbolType, Visibility};
use crate::Expr;
use crate::error::lossy;
use crate::section::Place;

/// A name for a place or a value. It belongs to the [`Emitter`](crate::Emitter) that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Definition {
    None,
    Label(Place),
    Variable(Expr),
    /// Storage that the linker allocates, in LDS if `in_lds`.
    Common {
        size: u64,
        alignment: u32,
        in_lds: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    name: std::ops::Range<u32>,
    pub definition: Definition,
    /// Its rank in the object's symbol table; 0 until the object defines, describes or uses it.
    pub rank: u32,
    pub binding: Option<Binding>,
    pub kind: SymbolType,
    pub visibility: Visibility,
    /// Left out of the object unless a relocation needs it.
    pub temporary: bool,
    /// Whether an expression names it, so that a new value needs a new entry.
    pub referenced: bool,
    pub redefinable: bool,
    pub is_section: bool,
    /// Made by the emitter, and not to be found by its name.
    generated: bool,
    /// Whether a generated symbol took its name first.
    pub shares_name: bool,
}

impl Entry {
    pub fn place(&self) -> Option<Place> {
        if let Definition::Label(place) = self.definition { Some(place) } else { None }
    }

    pub fn is_defined(&self) -> bool {
        self.definition != Definition::None
    }
}

#[derive(Default)]
pub(crate) struct Symbols {
    entries: Vec<Entry>,
    names: Vec<u8>,
    /// Each symbol with part of its name's hash, so that growing the table reads no names.
    by_name: HashTable<(Symbol, u32)>,
    last_rank: u32,
    has_generated_names: bool,
}

fn hash(name: &[u8]) -> u32 {
    FxBuildHasher.hash_one(name) as u32
}

/// The table takes its tag from the top bits and its bucket from the bottom ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Symbols {
    #[inline]
    pub fn name(&self, symbol: Symbol) -> &[u8] {
        let range = &self[symbol].name;
        &self.names[range.start as usize..range.end as usize]
    }

    pub fn display(&self, symbol: Symbol) -> String {
        lossy(self.name(symbol))
    }

    pub fn all(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.entries.len() as u32).map(Symbol)
    }

    #[inline]
    fn lookup(&self, name: &[u8], hash: u32, generated: bool) -> Option<Symbol> {
        let matches = |&(symbol, known): &(Symbol, u32)| {
            known == hash && self.name(symbol) == name && self[symbol].generated == generated
        };
        self.by_name.find(widen(hash), matches).map(|found| found.0)
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Symbol> {
        self.lookup(name, hash(name), false)
    }

    /// The symbol called `name`, made if there is none.
    #[inline]
    pub fn intern(&mut self, name: &[u8]) -> Symbol {
        let hash = hash(name);
        self.lookup(name, hash, false).unwrap_or_else(|| {
            let symbol = self.unlisted(name);
            self[symbol].shares_name =
                self.has_generated_names && self.lookup(name, hash, true).is_some();
            self.by_name.insert_unique(widen(hash), (symbol, hash), |entry| widen(entry.1));
            symbol
        })
    }

    /// A new symbol that [`Symbols::find`] doesn't find.
    pub fn unlisted(&mut self, name: &[u8]) -> Symbol {
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.entries.push(Entry {
            name: start..start.saturating_add(name.len() as u32),
            definition: Definition::None,
            rank: 0,
            binding: None,
            kind: SymbolType::None,
            visibility: Visibility::Default,
            temporary: name.is_empty() || name.starts_with(b".L"),
            referenced: false,
            redefinable: false,
            is_section: false,
            generated: false,
            shares_name: false,
        });
        Symbol(self.entries.len() as u32 - 1)
    }

    /// As [`Symbols::unlisted`], but a later symbol of this name is marked, so text can tell them
    /// apart.
    pub fn generate(&mut self, name: &[u8]) -> Symbol {
        let (symbol, hash) = (self.unlisted(name), hash(name));
        self[symbol].generated = true;
        self.has_generated_names = true;
        self.by_name.insert_unique(widen(hash), (symbol, hash), |entry| widen(entry.1));
        symbol
    }

    /// Hands the name of `old` to a copy of it. What refers to `old` keeps its value.
    pub fn supersede(&mut self, old: Symbol) -> Symbol {
        let new = Symbol(self.entries.len() as u32);
        self.entries.push(Entry { referenced: false, ..self[old].clone() });
        (self[old].temporary, self[old].binding) = (true, None);
        let hash = widen(hash(self.name(old)));
        if let Some(entry) = self.by_name.find_mut(hash, |entry| entry.0 == old) {
            entry.0 = new;
        }
        new
    }

    /// Gives `symbol` the next rank, unless it has one.
    #[inline]
    pub fn enlist(&mut self, symbol: Symbol) {
        if self[symbol].rank == 0 {
            self.last_rank = self.last_rank.saturating_add(1);
            self[symbol].rank = self.last_rank;
        }
    }
}

impl Index<Symbol> for Symbols {
    type Output = Entry;

    #[inline]
    fn index(&self, symbol: Symbol) -> &Entry {
        &self.entries[symbol.0 as usize]
    }
}

impl IndexMut<Symbol> for Symbols {
    #[inline]
    fn index_mut(&mut self, symbol: Symbol) -> &mut Entry {
        &mut self.entries[symbol.0 as usize]
    }
}
