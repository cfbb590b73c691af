//! The symbols that the source declares, each under a name of its own.

use std::borrow::Cow;
use std::ops::Range;

use gcnkit_object::elf;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Place, Program};
use crate::Error;

pub struct Symbol<'a> {
    pub raw: gcnkit_object::Symbol<'a>,
    /// As the source spells it: quoted if need be, and numbered if a local name repeats.
    pub name: Cow<'a, [u8]>,
    /// `None` if it is undefined, absolute or common.
    pub place: Option<Place>,
}

/// Names that an operand would take for a register or a modifier.
const OPERAND_WORDS: &str = "vcc vcc_lo vcc_hi exec exec_lo exec_hi m0 scc vccz execz null off tba \
    tma flat_scratch xnack_mask lds_direct abs neg sext lit lit64 pc";

impl Symbol<'_> {
    pub fn is_local(&self) -> bool {
        self.raw.binding == elf::STB_LOCAL
    }

    /// Whether an operand can name it.
    pub fn suits_operands(&self) -> bool {
        let name = self.raw.name;
        let stem =
            &name[..name.iter().rposition(|b| !b.is_ascii_digit()).map_or(0, |last| last + 1)];
        !matches!(stem, b"s" | b"v" | b"a" | b"acc" | b"ttmp")
            && !OPERAND_WORDS.split(' ').any(|word| word.as_bytes() == name)
    }

    /// Whether a reference by name surely means this place, and not one that a loader chooses.
    pub fn names_its_place(&self) -> bool {
        (self.is_local() || self.raw.visibility != elf::STV_DEFAULT) && self.suits_operands()
    }
}

/// A name of a symbol or section, in quotes if it needs them.
pub fn quoted(name: &[u8]) -> Result<Cow<'_, [u8]>, Error> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() | matches!(byte, b'_' | b'.' | b'$');
    let starts_well = !matches!(name, [] | [b'.'] | [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
    if starts_well && name.iter().fold(true, |all, byte| all & is_plain(byte)) {
        return Ok(name.into());
    }
    if name.iter().any(|byte| byte.is_ascii_control() || b"\"\\".contains(byte)) {
        let name = name.escape_ascii();
        return Err(Error::Unsupported(format!(
            "the name \"{name}\" can't be written in assembly"
        )));
    }
    Ok([b"\"", name, b"\""].concat().into())
}

impl<'a> Program<'a> {
    pub(super) fn read_symbols(&mut self) -> Result<(), Error> {
        let table = self.object.symbols()?;
        let mut kept: Vec<_> = table.iter().filter_map(|raw| self.keep(raw)).collect();
        // Global names are fixed, so they are claimed first.
        kept.sort_by_key(|(raw, _)| raw.binding == elf::STB_LOCAL);
        let (mut taken, mut repeats) = (FxHashSet::default(), FxHashMap::default());
        for (raw, place) in kept {
            let mut name = Cow::Borrowed(raw.name);
            while !taken.insert(name.clone()) {
                let count: &mut usize = repeats.entry(raw.name).or_default();
                *count += 1;
                name = [raw.name, format!(".{count}").as_bytes()].concat().into();
            }
            let name = match name {
                Cow::Borrowed(name) => quoted(name)?,
                Cow::Owned(name) => quoted(&name)?.into_owned().into(),
            };
            self.symbols.push(Symbol { raw, name, place });
        }
        self.symbols.sort_by_key(|symbol| (symbol.place, symbol.raw.index));
        Ok(())
    }

    /// `raw` and its place, if the source declares it.
    fn keep(
        &self,
        raw: gcnkit_object::Symbol<'a>,
    ) -> Option<(gcnkit_object::Symbol<'a>, Option<Place>)> {
        let is_local = raw.binding == elf::STB_LOCAL;
        let is_own_label = is_local && raw.name.starts_with(crate::print::LABEL_PREFIX.as_bytes());
        if raw.name.is_empty()
            || is_own_label
            || matches!(raw.kind, elf::STT_SECTION | elf::STT_FILE)
        {
            return None;
        }
        match raw.section {
            Some(_) => Some((raw, Some(self.place_of(&raw)?))),
            // Local absolute symbols are the compiler's notes on register use.
            None => (!is_local || raw.shndx == elf::SHN_UNDEF).then_some((raw, None)),
        }
    }

    /// Where a symbol is, if that is in one of the program's sections.
    pub(super) fn place_of(&self, raw: &gcnkit_object::Symbol) -> Option<Place> {
        if self.object.sections().len() == 0 {
            return raw.section.and_then(|_| self.place_at(raw.value));
        }
        let section = self.section_numbered(raw.section?)?;
        let header = &self.sections[section].header;
        let offset = raw.value.checked_sub(header.address).filter(|&at| at <= header.size)?;
        Some(Place { section, offset })
    }

    /// The program's section that has this index in the object.
    pub(super) fn section_numbered(&self, index: usize) -> Option<usize> {
        self.sections.binary_search_by_key(&index, |section| section.header.index).ok()
    }

    /// The indices of the symbols whose places are in `places`.
    pub fn symbols_in(&self, places: Range<Place>) -> Range<usize> {
        let first_from = |place| self.symbols.partition_point(|symbol| symbol.place < Some(place));
        first_from(places.start)..first_from(places.end)
    }

    /// The index of the first symbol at `place` that `suits`.
    pub fn symbol_at(&self, place: Place, suits: impl Fn(&Symbol) -> bool) -> Option<usize> {
        self.symbols_in(place..place.plus(1)).find(|&index| suits(&self.symbols[index]))
    }
}
