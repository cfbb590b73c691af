//! Output sections: what each input section is put in, and the sections the linker adds.

use std::borrow::Cow;

use gcnkit_object::{Section, elf};
use rustc_hash::FxHashMap;

use crate::dynamic::{Exports, RELA_SIZE};
use crate::frames::Frames;
use crate::input::{InputSection, State};
use crate::symtab::SYMBOL_SIZE;
use crate::{Error, HashStyle, Linked, MAX_IMAGE_SIZE, Strip, merge};

/// An input section named `NAME` or `NAME.anything` goes in the first of these that matches.
const COMMON_NAMES: [&str; 11] = [
    ".text",
    ".rodata",
    ".data.rel.ro",
    ".data",
    ".bss.rel.ro",
    ".bss",
    ".gcc_except_table",
    ".init_array",
    ".fini_array",
    ".ctors",
    ".dtors",
];

/// Writable sections that only the loader writes to.
const RELRO_NAMES: [&str; 9] = [
    ".data.rel.ro",
    ".bss.rel.ro",
    ".ctors",
    ".dtors",
    ".init_array",
    ".fini_array",
    ".preinit_array",
    ".got",
    ".eh_frame",
];

const SIGNATURE: &str = concat!("Linker: gcnkit ", env!("CARGO_PKG_VERSION"), "\0");

/// The most sections that ELF can number without an extension table.
const MAX_SECTIONS: usize = 0xff00 - 1;

/// The sections that the linker makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Gathered,
    BuildId,
    DynamicSymbols,
    GnuHash,
    Hash,
    Dynamic,
    DynamicStrings,
    Relocations,
    EhFrameIndex,
    EhFrame,
    Got,
    RelroPadding,
    Symbols,
    SectionNames,
    Strings,
}

const R: u64 = elf::SHF_ALLOC.0;
const RW: u64 = R | elf::SHF_WRITE.0;

/// Role, name, type, flags, alignment, entry size, and the section that `sh_link` names.
type Template = (Role, &'static str, elf::SectionType, u64, u64, u64, Option<Role>);

/// In the order that breaks ties when sections are sorted.
#[rustfmt::skip]
const TEMPLATES: [Template; 14] = [
    (Role::BuildId,        ".note.gnu.build-id", elf::SHT_NOTE,     R,  4, 0,  None),
    (Role::DynamicSymbols, ".dynsym",            elf::SHT_DYNSYM,   R,  8, 24, Some(Role::DynamicStrings)),
    (Role::GnuHash,        ".gnu.hash",          elf::SHT_GNU_HASH, R,  8, 0,  Some(Role::DynamicSymbols)),
    (Role::Hash,           ".hash",              elf::SHT_HASH,     R,  4, 4,  Some(Role::DynamicSymbols)),
    (Role::Dynamic,        ".dynamic",           elf::SHT_DYNAMIC,  RW, 8, 16, Some(Role::DynamicStrings)),
    (Role::DynamicStrings, ".dynstr",            elf::SHT_STRTAB,   R,  1, 0,  None),
    (Role::Relocations,    ".rela.dyn",          elf::SHT_RELA,     R,  8, 24, Some(Role::DynamicSymbols)),
    (Role::EhFrameIndex,   ".eh_frame_hdr",      elf::SHT_PROGBITS, R,  4, 0,  None),
    (Role::EhFrame,        ".eh_frame",          elf::SHT_PROGBITS, R,  1, 0,  None),
    (Role::Got,            ".got",               elf::SHT_PROGBITS, RW, 8, 0,  None),
    (Role::RelroPadding,   ".relro_padding",     elf::SHT_NOBITS,   RW, 1, 0,  None),
    (Role::Symbols,        ".symtab",            elf::SHT_SYMTAB,   0,  8, 24, Some(Role::Strings)),
    (Role::SectionNames,   ".shstrtab",          elf::SHT_STRTAB,   0,  1, 0,  None),
    (Role::Strings,        ".strtab",            elf::SHT_STRTAB,   0,  1, 0,  None),
];

pub(crate) enum Content {
    Input { file: u32, section: u32 },
    Bytes(Vec<u8>),
}

/// Part of an output section. What no chunk covers is zero.
pub(crate) struct Chunk {
    pub offset: u64,
    pub content: Content,
}

impl Chunk {
    pub fn bytes(offset: u64, bytes: Vec<u8>) -> Self {
        Self { offset, content: Content::Bytes(bytes) }
    }
}

/// A file and a section in it.
type Member = (u32, u32);

pub(crate) struct OutputSection<'a> {
    pub role: Role,
    pub name: &'a [u8],
    pub kind: elf::SectionType,
    pub flags: u64,
    pub align: u64,
    pub entry_size: u64,
    pub link: u32,
    pub info: u32,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub chunks: Vec<Chunk>,
    members: Vec<Member>,
}

impl<'a> OutputSection<'a> {
    fn new(
        role: Role,
        name: &'a [u8],
        kind: elf::SectionType,
        flags: u64,
        align: u64,
        entry_size: u64,
    ) -> Self {
        let (link, info, address, offset, size, chunks, members) = Default::default();
        Self {
            role,
            name,
            kind,
            flags,
            align,
            entry_size,
            link,
            info,
            address,
            offset,
            size,
            chunks,
            members,
        }
    }

    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags & flag.0 != 0
    }

    pub fn is_loaded(&self) -> bool {
        self.has(elf::SHF_ALLOC)
    }

    pub fn file_size(&self) -> u64 {
        if self.kind == elf::SHT_NOBITS { 0 } else { self.size }
    }

    fn add(&mut self, member: Member, header: &Section<'_>) {
        self.flags |=
            header.flags.0 & !(elf::SHF_GROUP.0 | elf::SHF_COMPRESSED.0 | elf::SHF_INFO_LINK.0);
        self.align = self.align.max(header.align);
        if self.kind != header.kind {
            self.kind = elf::SHT_PROGBITS;
        }
        if self.entry_size != header.entry_size {
            self.entry_size = 0;
        }
        self.members.push(member);
    }

    /// Makes room at the end, and gives its offset.
    fn reserve(&mut self, size: u64, align: u64) -> Result<u64, Error> {
        let offset = self.size.next_multiple_of(align);
        self.size = offset + size;
        if self.size > MAX_IMAGE_SIZE { Err(crate::layout::TOO_LARGE) } else { Ok(offset) }
    }
}

fn output_name(name: &[u8]) -> &[u8] {
    let matches = |common: &&[u8]| matches!(name.strip_prefix(*common), Some([] | [b'.', ..]));
    COMMON_NAMES.iter().map(|common| common.as_bytes()).find(matches).unwrap_or(name)
}

/// Constructors run in the order of the number in `.init_array.N`, and those with none last.
fn priority(name: &[u8]) -> u32 {
    let suffix =
        name.rsplit(|&byte| byte == b'.').next().and_then(|suffix| str::from_utf8(suffix).ok());
    suffix.and_then(|suffix| suffix.parse().ok()).unwrap_or(0x10000)
}

impl<'a> Linked<'a> {
    pub(crate) fn position(&self, role: Role) -> Option<usize> {
        self.sections.iter().rposition(|section| section.role == role)
    }

    pub(crate) fn section(&self, role: Role) -> Option<&OutputSection<'a>> {
        Some(&self.sections[self.position(role)?])
    }

    /// Sets the contents of one of the linker's sections, if the output has it.
    pub(crate) fn fill(&mut self, role: Role, bytes: Vec<u8>) {
        if let Some(index) = self.position(role) {
            self.sections[index].size = bytes.len() as u64;
            self.sections[index].chunks = vec![Chunk::bytes(0, bytes)];
        }
    }

    pub(crate) fn is_relro(&self, section: &OutputSection<'_>) -> bool {
        let by_name = RELRO_NAMES.iter().any(|name| name.as_bytes() == section.name);
        let by_role = matches!(section.role, Role::Dynamic | Role::RelroPadding);
        self.options.relro
            && section.is_loaded()
            && section.has(elf::SHF_WRITE)
            && (by_name || by_role)
    }

    /// Creates the output sections, in order, with the sizes of all that are loaded.
    pub(crate) fn gather_sections(
        &mut self,
        frames: &Frames,
        exports: &Exports,
    ) -> Result<(), Error> {
        let (mut sections, frame_inputs) = self.group_inputs();
        for (role, name, kind, flags, align, entry_size, _) in TEMPLATES {
            let Some(size) = self.planned_size(role, frames, !frame_inputs.is_empty(), exports)
            else {
                continue;
            };
            let mut section =
                OutputSection::new(role, name.as_bytes(), kind, flags, align, entry_size);
            section.size = size;
            if role == Role::EhFrame {
                section.align = frame_inputs
                    .iter()
                    .map(|&member| self.input(member).header.align)
                    .fold(1, u64::max);
                section.members.clone_from(&frame_inputs);
            }
            sections.push(section);
        }
        if sections.len() > MAX_SECTIONS {
            return Err(Error::Limit("the output would have more than 65,279 sections"));
        }
        sections.sort_by_cached_key(|section| self.rank(section));
        for (index, section) in (0..).zip(&mut sections) {
            for &member in &section.members {
                self.input_mut(member).output = index;
            }
            if section.role == Role::Gathered {
                self.place_members(section)?;
            }
        }
        self.sections = sections;
        self.link_sections();
        self.write_fixed_dynamic_tables(exports);
        Ok(())
    }

    fn input(&self, (file, section): Member) -> &InputSection<'a> {
        &self.files[file as usize].sections[section as usize]
    }

    fn input_mut(&mut self, (file, section): Member) -> &mut InputSection<'a> {
        &mut self.files[file as usize].sections[section as usize]
    }

    /// Deals the live sections to output sections by name. Frames are returned apart.
    fn group_inputs(&mut self) -> (Vec<OutputSection<'a>>, Vec<Member>) {
        self.sign();
        let (mut common, mut members): (Vec<Member>, Vec<Member>) = Default::default();
        for (file_index, file) in (0..).zip(&self.files) {
            for (index, section) in
                (0..).zip(&file.sections).filter(|(_, section)| section.state == State::Live)
            {
                if section.is_common() { &mut common } else { &mut members }
                    .push((file_index, index));
            }
        }
        let (mut sections, mut frames) = (Vec::new(), Vec::new());
        let mut by_name: FxHashMap<&[u8], usize> = FxHashMap::default();
        for member in common.into_iter().chain(members) {
            let input = self.input(member);
            if input.is_eh_frame() {
                frames.push(member);
                continue;
            }
            let (header, name) = (&input.header, output_name(input.header.name));
            let index = *by_name.entry(name).or_insert_with(|| {
                sections.push(OutputSection::new(
                    Role::Gathered,
                    name,
                    header.kind,
                    0,
                    1,
                    header.entry_size,
                ));
                sections.len() - 1
            });
            sections[index].add(member, header);
        }
        (sections, frames)
    }

    /// Names the linker in `.comment`, as if the last file did.
    fn sign(&mut self) {
        let Some(file) = self.files.last_mut() else { return };
        let flags = elf::SHF_MERGE | elf::SHF_STRINGS;
        let mut section =
            InputSection::added(b".comment", elf::SHT_PROGBITS, flags, SIGNATURE.len() as u64, 1);
        (section.data, section.header.entry_size, section.state) =
            (Cow::Borrowed(SIGNATURE.as_bytes()), 1, State::Live);
        file.sections.push(section);
    }

    /// `None` if the output needs no such section, and 0 if it is sized when it is filled.
    fn planned_size(
        &self,
        role: Role,
        frames: &Frames,
        has_frames: bool,
        exports: &Exports,
    ) -> Option<u64> {
        let options = self.options;
        match role {
            Role::BuildId => self.build_id_note(&[0; 32]).map(|note| note.len() as u64),
            Role::DynamicSymbols => Some((exports.symbols.len() as u64 + 1) * SYMBOL_SIZE),
            Role::GnuHash => (options.hash_style != HashStyle::Sysv).then_some(0),
            Role::Hash => (options.hash_style != HashStyle::Gnu).then_some(0),
            Role::Relocations => {
                Some(self.dynamic_relocation_count() * RELA_SIZE).filter(|&size| size > 0)
            }
            Role::EhFrameIndex => {
                (has_frames && options.eh_frame_header).then(|| frames.index_size())
            }
            Role::EhFrame => has_frames.then(|| frames.size()),
            Role::Got => Some(self.references.got.len() as u64 * 8).filter(|&size| size > 0),
            Role::RelroPadding => options.relro.then_some(0),
            Role::Symbols | Role::Strings => (options.strip != Strip::All).then_some(0),
            _ => Some(0),
        }
    }

    /// Orders sections so that each kind of segment is one run: read-only, code, data, then what
    /// is not loaded. Notes come first, to be in the first page, and constants next to the code.
    fn rank(&self, section: &OutputSection<'_>) -> (u8, u8, bool) {
        let (segment, place) = match (section.has(elf::SHF_WRITE), section.has(elf::SHF_EXECINSTR))
        {
            _ if !section.is_loaded() => return (u8::MAX, 0, false),
            (false, false) if section.kind == elf::SHT_NOTE => (0, 0),
            (false, false) => (0, if section.kind == elf::SHT_PROGBITS { 2 } else { 1 }),
            (false, true) => (1, 0),
            (true, true) => (2, 0),
            (true, false) => (3, u8::from(!self.is_relro(section))),
        };
        let takes_no_space = section.kind == elf::SHT_NOBITS;
        (segment, if takes_no_space && segment == 0 { 3 } else { place }, takes_no_space)
    }

    /// Gives each member its offset. Members that merge take the place of the first of them.
    fn place_members(&mut self, output: &mut OutputSection<'a>) -> Result<(), Error> {
        let mut members = std::mem::take(&mut output.members);
        if matches!(output.name, b".init_array" | b".fini_array") {
            members.sort_by_cached_key(|&member| priority(self.input(member).header.name));
        }
        let mut mergers: FxHashMap<_, Vec<Member>> = FxHashMap::default();
        for &member in &members {
            if let Some(key) = merge_key(self.input(member)) {
                mergers.entry(key).or_default().push(member);
            }
        }
        for &member @ (file, section) in &members {
            let input = self.input_mut(member);
            if let Some(key) = merge_key(input) {
                mergers.remove(&key).map_or(Ok(()), |alike| self.place_merged(output, alike))?;
                continue;
            }
            input.offset = output.reserve(input.header.size, input.header.align)?;
            if !input.data.is_empty() {
                let content = Content::Input { file, section };
                output.chunks.push(Chunk { offset: input.offset, content });
            }
        }
        output.members = members;
        Ok(())
    }

    fn place_merged(
        &mut self,
        output: &mut OutputSection<'a>,
        members: Vec<Member>,
    ) -> Result<(), Error> {
        let inputs: Vec<_> = members.iter().map(|&member| self.input(member)).collect();
        let align = inputs.iter().map(|input| input.header.align).fold(1, u64::max);
        if inputs
            .iter()
            .map(|input| input.pieces.len() as u64)
            .sum::<u64>()
            .saturating_mul(align - 1)
            > u32::MAX.into()
        {
            return Err(merge::TOO_LARGE);
        }
        let merged = merge::merge(&inputs, align)?;
        let start = output.reserve(merged.size, align)?;
        members.into_iter().for_each(|member| self.input_mut(member).offset = start);
        output.chunks.extend(
            merged.runs.into_iter().map(|(offset, bytes)| Chunk::bytes(start + offset, bytes)),
        );
        Ok(())
    }

    /// Sets `sh_link`.
    fn link_sections(&mut self) {
        for index in 0..self.sections.len() {
            let section = &self.sections[index];
            let linked = match TEMPLATES.iter().find(|template| template.0 == section.role) {
                Some(template) => template.6.and_then(|role| self.position(role)),
                None => section.members.first().and_then(|&(file, member)| {
                    let file = &self.files[file as usize];
                    Some(file.sections[file.owner_of(member as usize)?].output as usize)
                }),
            };
            self.sections[index].link = linked.map_or(0, |linked| linked as u32 + 1);
        }
    }
}

/// Sections merge if this is the same for them. Strings of unlike alignment would waste padding.
fn merge_key(input: &InputSection<'_>) -> Option<(u64, u64, u64)> {
    let header = &input.header;
    let align = if header.has(elf::SHF_STRINGS) { header.align } else { 0 };
    let flags = header.flags.0 & !(elf::SHF_GROUP.0 | elf::SHF_COMPRESSED.0);
    (!input.pieces.is_empty()).then_some((flags, header.entry_size, align))
}
