//! The debug sections of a code object: found by name, and on first use inflated and relocated.

use crate::{Address, Error, Problem, Reader, Result};
use gcnkit_object::{CodeObject, Relocation, RelocationKind, SymbolTable};
use gimli::{EndianSlice, LittleEndian};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::OnceLock;

macro_rules! section_ids {
    ($($id:ident $name:literal $(/ $split:ident)?,)*) => {
        /// A section of debug information.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum SectionId {
            $(#[doc = concat!("`", $name, "`")] $id,
            $(#[doc = concat!("`", $name, ".dwo`")] $split,)?)*
        }

        /// Each section with its name, in the order of the enum, so a `.dwo` form follows its own.
        const NAMES: &[(SectionId, &str)] =
            &[$((SectionId::$id, $name), $((SectionId::$split, concat!($name, ".dwo")),)?)*];
    };
}

section_ids! {
    Abbrev ".debug_abbrev" / AbbrevDwo,
    Info ".debug_info" / InfoDwo,
    Types ".debug_types" / TypesDwo,
    Line ".debug_line" / LineDwo,
    Str ".debug_str" / StrDwo,
    StrOffsets ".debug_str_offsets" / StrOffsetsDwo,
    Loc ".debug_loc" / LocDwo,
    Loclists ".debug_loclists" / LoclistsDwo,
    Rnglists ".debug_rnglists" / RnglistsDwo,
    Macro ".debug_macro" / MacroDwo,
    Macinfo ".debug_macinfo" / MacinfoDwo,
    LineStr ".debug_line_str",
    Addr ".debug_addr",
    Ranges ".debug_ranges",
    Aranges ".debug_aranges",
    Frame ".debug_frame",
    EhFrame ".eh_frame",
    Names ".debug_names",
    Pubnames ".debug_pubnames",
    Pubtypes ".debug_pubtypes",
    GnuPubnames ".debug_gnu_pubnames",
    GnuPubtypes ".debug_gnu_pubtypes",
    CuIndex ".debug_cu_index",
    TuIndex ".debug_tu_index",
    GdbIndex ".gdb_index",
    AppleNames ".apple_names",
    AppleTypes ".apple_types",
    AppleNamespaces ".apple_namespaces",
    AppleObjc ".apple_objc",
}

impl SectionId {
    /// The section called `name`, which may be the `.zdebug` form.
    pub fn named(name: &[u8]) -> Option<Self> {
        let name = name.strip_prefix(b".z").or_else(|| name.strip_prefix(b"."))?;
        NAMES.iter().find(|row| &row.1.as_bytes()[1..] == name).map(|row| row.0)
    }

    /// Its name, such as `.debug_info`.
    #[inline]
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Whether it is a `.dwo` section.
    #[inline]
    pub fn is_split(self) -> bool {
        self.name().ends_with(".dwo")
    }

    /// Its `.dwo` form, or itself if it has none.
    pub fn split(self) -> Self {
        NAMES.get(self as usize + 1).map(|row| row.0).filter(|next| next.is_split()).unwrap_or(self)
    }
}

/// The contents of a debug section. One that is absent is empty.
#[derive(Debug, Clone, Copy)]
pub struct Section<'a> {
    /// Which it is.
    pub id: SectionId,
    /// Its address, if it is loaded with the code.
    pub address: u64,
    /// Its bytes, with the relocations applied.
    pub data: &'a [u8],
    stored: &'a [u8],
    targets: &'a [Target],
}

impl<'a> Section<'a> {
    /// A section that holds `data` and has no relocations.
    pub fn new(id: SectionId, data: &'a [u8]) -> Self {
        Self { id, address: 0, data, stored: data, targets: &[] }
    }

    /// A reader at its start.
    #[inline]
    pub fn reader(&self) -> Reader<'a> {
        Reader::new(self.id.name(), self.data)
    }

    /// In a relocatable object, the index of the section that the address at `offset` points into.
    #[inline]
    pub fn target_at(&self, offset: u64) -> Option<u32> {
        self.address_at(offset, 0).section
    }

    /// The address that was read as `value` at `offset`. A relocation supplies all of it, even if
    /// its field is wider.
    #[inline]
    pub fn address_at(&self, offset: u64, value: u64) -> Address {
        match self
            .targets
            .binary_search_by_key(&offset, |target| target.offset)
            .map(|found| self.targets[found])
        {
            Ok(Target { section, high: Some(high), .. }) => {
                Address { value: u64::from(high) << 32 | value & 0xffff_ffff, section }
            }
            found => Address { value, section: found.ok().and_then(|target| target.section) },
        }
    }

    fn offset_of(&self, part: &[u8]) -> usize {
        part.as_ptr().addr().wrapping_sub(self.data.as_ptr().addr())
    }

    /// `part` of [`Self::data`], as it is before relocation.
    #[inline]
    pub fn as_stored(&self, part: &'a [u8]) -> &'a [u8] {
        self.stored
            .get(self.offset_of(part)..)
            .and_then(|rest| rest.get(..part.len()))
            .unwrap_or(part)
    }

    /// Turns an error whose offset counts from `part` into one whose offset is in this section.
    pub fn place_error(&self, part: &[u8], error: &Error) -> Error {
        let offset = error.offset().wrapping_add(self.offset_of(part) as u64);
        Error::new(self.id.name(), offset, error.problem().clone())
    }
}

/// What loading a section had to make. A plain section of a linked file needs none of it.
#[derive(Debug, Default)]
struct Made {
    inflated: Option<Vec<u8>>,
    relocated: Option<Vec<u8>>,
    /// In order of offset.
    targets: Vec<Target>,
}

/// A field that a relocation supplies.
#[derive(Debug, Clone, Copy)]
struct Target {
    offset: u64,
    section: Option<u32>,
    /// If the relocation stores only the low half of its value, the high half.
    high: Option<u32>,
}

#[derive(Debug)]
struct Slot<'a> {
    id: SectionId,
    header: gcnkit_object::Section<'a>,
    file_bytes: &'a [u8],
    relocations: Vec<usize>,
    made: OnceLock<Result<Made>>,
}

/// The debug sections of one code object.
pub struct Sections<'a> {
    object: CodeObject<'a>,
    slots: Vec<Slot<'a>>,
    /// For each [`SectionId`], its first slot.
    first: [Option<u32>; NAMES.len()],
    symbols: Result<SymbolTable<'a>, gcnkit_object::Error>,
    bases: Vec<u64>,
    has_unique_name: OnceLock<Vec<bool>>,
}

impl std::fmt::Debug for Sections<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.slots.iter().map(|slot| slot.id)).finish()
    }
}

impl<'a> Sections<'a> {
    /// Finds the sections, and reads none. In a relocatable object every section starts at 0.
    pub fn new(object: &CodeObject<'a>) -> Self {
        Self::placed(object, Vec::new())
    }

    /// The same, but section `i` of a relocatable object starts at `bases[i]`, so that addresses in
    /// different sections differ. Debug sections must get 0, as do those past its end.
    pub fn placed(object: &CodeObject<'a>, bases: Vec<u64>) -> Self {
        let (mut slots, mut first) = (Vec::new(), [None; NAMES.len()]);
        for header in object.sections().filter(|header| header.file_size() > 0) {
            if let Some(id) = SectionId::named(header.name) {
                first[id as usize].get_or_insert(slots.len() as u32);
                let file_bytes = object.section_data(&header).unwrap_or_default();
                slots.push(Slot {
                    id,
                    header,
                    file_bytes,
                    relocations: Vec::new(),
                    made: OnceLock::new(),
                });
            }
        }
        let mut symbols = Ok(SymbolTable::default());
        if object.is_relocatable() && !slots.is_empty() {
            symbols = object.symbols();
            for table in object.sections().filter(|table| table.is_relocation_table()) {
                if let Ok(found) =
                    slots.binary_search_by_key(&(table.info as usize), |slot| slot.header.index)
                {
                    slots[found].relocations.push(table.index);
                }
            }
        }
        Self { object: *object, slots, first, symbols, bases, has_unique_name: OnceLock::new() }
    }

    /// The object that they are in.
    pub fn object(&self) -> &CodeObject<'a> {
        &self.object
    }

    /// Where section `index` of the object was placed.
    pub fn base_of(&self, index: Option<usize>) -> u64 {
        index.and_then(|index| self.bases.get(index)).map_or(0, |&base| base)
    }

    /// Whether the object has a section `id` that isn't empty.
    pub fn has(&self, id: SectionId) -> bool {
        self.first[id as usize].is_some()
    }

    /// The bytes that all debug sections take in the file.
    pub fn file_size(&self) -> usize {
        self.slots.iter().map(|slot| slot.file_bytes.len()).sum()
    }

    /// The first section `id`.
    #[inline]
    pub fn get(&self, id: SectionId) -> Result<Section<'_>> {
        self.first[id as usize]
            .map_or(Ok(Section::new(id, &[])), |slot| self.load(&self.slots[slot as usize]))
    }

    /// Every section `id`. A relocatable object has one `.debug_info` for each type unit.
    pub fn all(&self, id: SectionId) -> impl Iterator<Item = Result<Section<'_>>> {
        self.slots.iter().filter(move |slot| slot.id == id).map(|slot| self.load(slot))
    }

    /// A reader at the start of the first section `id`.
    #[inline]
    pub fn reader(&self, id: SectionId) -> Result<Reader<'_>> {
        self.get(id).map(|section| section.reader())
    }

    /// The name of section `index` of the object, and whether no other section has it.
    pub fn name_of(&self, index: u32) -> Option<(&'a [u8], bool)> {
        let is_unique = self.has_unique_name.get_or_init(|| {
            let mut counts: FxHashMap<&[u8], usize> = FxHashMap::default();
            self.object
                .sections()
                .for_each(|section| *counts.entry(section.name).or_default() += 1);
            self.object.sections().map(|section| counts[section.name] == 1).collect()
        });
        Some((self.object.section(index as usize).ok()?.name, *is_unique.get(index as usize)?))
    }

    /// The sections as gimli takes them: the `.dwo` ones if `split`. Those for which `wanted` is
    /// false are left empty, and so are neither inflated nor relocated.
    pub fn gimli(
        &self,
        split: bool,
        wanted: impl Fn(SectionId) -> bool,
    ) -> Result<gimli::Dwarf<EndianSlice<'_, LittleEndian>>> {
        let mut dwarf = gimli::Dwarf::load(|id| {
            let name = if split { id.dwo_name() } else { Some(id.name()) };
            let section =
                name.and_then(|name| SectionId::named(name.as_bytes())).filter(|&id| wanted(id));
            let data = section.map_or(Ok(&[][..]), |id| self.get(id).map(|section| section.data));
            data.map(|data| EndianSlice::new(data, LittleEndian))
        })?;
        if split {
            dwarf.file_type = gimli::DwarfFileType::Dwo;
        }
        Ok(dwarf)
    }

    #[inline]
    fn load<'s>(&'s self, slot: &'s Slot<'a>) -> Result<Section<'s>> {
        let made = slot.made.get_or_init(|| self.make(slot)).as_ref().map_err(Error::clone)?;
        let stored = made.inflated.as_deref().unwrap_or(slot.file_bytes);
        let data = made.relocated.as_deref().unwrap_or(stored);
        Ok(Section {
            id: slot.id,
            address: slot.header.address,
            data,
            stored,
            targets: &made.targets,
        })
    }

    fn make(&self, slot: &Slot) -> Result<Made> {
        let fail =
            |offset, cause: String| Error::new(slot.id.name(), offset, Problem::Unloadable(cause));
        let unreadable = |error: gcnkit_object::Error| fail(0, error.to_string());
        let stored = self.object.uncompressed_data(&slot.header).map_err(unreadable)?;
        let mut made = Made::default();
        for &index in &slot.relocations {
            let symbols = self.symbols.clone().map_err(unreadable)?;
            let data = made.relocated.get_or_insert_with(|| stored.to_vec());
            let table =
                self.object.section(index).and_then(|table| self.object.relocations(&table));
            for relocation in table.map_err(unreadable)? {
                let target = self
                    .apply(&relocation, &symbols, data)
                    .map_err(|cause| fail(relocation.offset, cause))?;
                made.targets.push(target);
            }
        }
        made.targets.sort_unstable_by_key(|target| target.offset);
        if let Cow::Owned(inflated) = stored {
            made.inflated = Some(inflated);
        }
        Ok(made)
    }

    fn apply(
        &self,
        relocation: &Relocation,
        symbols: &SymbolTable,
        data: &mut [u8],
    ) -> Result<Target, String> {
        let kind = relocation
            .kind()
            .ok_or_else(|| format!("unknown relocation type {}", relocation.number))?;
        let symbol = symbols
            .get(relocation.symbol)
            .ok_or("a relocation names a symbol that doesn't exist")?;
        let place = usize::try_from(relocation.offset)
            .ok()
            .and_then(|offset| data.get_mut(offset..))
            .unwrap_or_default();
        let base = self.base_of(symbol.section);
        let addend = relocation.addend.map_or_else(|| kind.implicit_addend(place), Ok);
        let applied = addend.and_then(|addend| {
            kind.apply(place, base.wrapping_add(symbol.value), addend, relocation.offset)
        });
        applied.map_err(|error| format!("{}: {error}", kind.name))?;
        let value = base.wrapping_add(symbol.value).wrapping_add_signed(addend.unwrap_or(0));
        let high = (kind.number == RelocationKind::ABS32.number).then_some((value >> 32) as u32);
        Ok(Target {
            offset: relocation.offset,
            section: symbol.section.map(|index| index as u32),
            high,
        })
    }
}
