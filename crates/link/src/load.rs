//! Reads the inputs in order, resolving symbols and taking from archives the members needed.
//!
//! As in `ld.lld`, an archive satisfies references that come after it too, so the order of
//! archives matters only when several define a symbol.

use gcnkit_object::{CodeObject, Symbol, elf};
use gcnkit_output::weighted;
use object::LittleEndian as LE;
use object::read::archive::ArchiveFile;
use object::read::elf::Dyn;
use rustc_hash::FxHashSet;

use crate::error::{demangled, text};
use crate::input::{File, InputSection, parse_header};
use crate::symbols::{Definition, GlobalId, Symbols};
use crate::{Error, Errors, Input, Options, SymbolValue};

/// A linked code object that symbols are imported from.
pub(crate) struct Library<'a> {
    pub name: &'a str,
    pub object: CodeObject<'a>,
    pub soname: &'a [u8],
    pub as_needed: bool,
}

pub(crate) struct Loaded<'a> {
    pub files: Vec<File<'a>>,
    pub libraries: Vec<Library<'a>>,
    pub symbols: Symbols<'a>,
}

/// An input or a member of one, not yet read.
struct Source<'a> {
    input: &'a Input<'a>,
    member: Option<&'a [u8]>,
    data: &'a [u8],
}

impl Source<'_> {
    fn name(&self) -> String {
        match self.member {
            Some(member) => format!("{}({})", self.input.name, text(member)),
            None => self.input.name.clone(),
        }
    }

    fn is_lazy(&self) -> bool {
        !self.input.whole_archive && (self.input.lazy || self.member.is_some())
    }
}

/// A source, read as far as is sure to be needed.
enum Unit<'a> {
    Object(File<'a>),
    Lazy(Member<'a>, Vec<&'a [u8]>),
    Library(Library<'a>),
    /// An archive may hold files of any kind.
    Foreign,
}

type Member<'a> = (String, CodeObject<'a>);

struct Loader<'a> {
    options: &'a Options,
    loaded: Loaded<'a>,
    /// Lazy objects; `None` once taken.
    members: Vec<Option<Member<'a>>>,
    /// The signatures of COMDAT groups that are local symbols.
    groups: FxHashSet<&'a [u8]>,
    errors: Vec<Error>,
}

pub(crate) fn load<'a>(
    inputs: &'a [Input<'a>],
    options: &'a Options,
) -> Result<Loaded<'a>, Errors> {
    let mut sources = Vec::new();
    for input in inputs {
        expand(input, &mut sources)?;
    }
    let loaded = Loaded { files: Vec::new(), libraries: Vec::new(), symbols: Symbols::default() };
    let (members, groups, errors) = Default::default();
    let mut loader = Loader { options, loaded, members, groups, errors };
    for name in &options.required {
        loader.require(name)?;
    }
    let weight = |source: &Source<'_>| source.data.len();
    weighted::pipe(sources, weight, |source| read(&source, options), |unit| loader.add(unit))?;
    for (_, value) in &options.definitions {
        if let SymbolValue::Alias(name) = value {
            loader.require(name)?;
        }
    }
    if loader.loaded.symbols.find(options.entry.as_bytes()).is_some() {
        loader.require(&options.entry)?;
    }
    let weight = |file: &&mut File<'a>| file.object.data().len();
    let read = weighted::map(&mut loader.loaded.files, weight, |file| file.read_sections(options));
    loader.errors.extend(read.into_iter().filter_map(Result::err));
    Errors::check(std::mem::take(&mut loader.errors))?;
    loader.allocate_common_symbols()?;
    Ok(loader.loaded)
}

fn expand<'a>(input: &'a Input<'a>, sources: &mut Vec<Source<'a>>) -> Result<(), Error> {
    if input.data.starts_with(&object::archive::THIN_MAGIC) {
        return Err(Error::input(
            &input.name,
            "thin archives are not supported: name the members instead",
        ));
    }
    if !input.data.starts_with(&object::archive::MAGIC) {
        sources.push(Source { input, member: None, data: input.data });
        return Ok(());
    }
    let malformed = |cause| Error::input(&input.name, cause);
    for member in ArchiveFile::parse(input.data).map_err(malformed)?.members() {
        let member = member.map_err(malformed)?;
        sources.push(Source {
            input,
            member: Some(member.name()),
            data: member.data(input.data).map_err(malformed)?,
        });
    }
    Ok(())
}

fn read<'a>(source: &Source<'a>, options: &Options) -> Result<Unit<'a>, Error> {
    let name = source.name();
    if source.member.is_some()
        && ![&b"\x7fELF"[..], b"BC\xc0\xde"].iter().any(|magic| source.data.starts_with(magic))
    {
        return Ok(Unit::Foreign);
    }
    let object = parse_header(&name, source.data)?;
    if source.member.is_none() && object.header().e_type.get(LE) == elf::ET_DYN {
        let Input { name, as_needed, .. } = source.input;
        let soname = soname(&object).unwrap_or(name.as_bytes());
        return Ok(Unit::Library(Library { name, object, soname, as_needed: *as_needed }));
    }
    if !source.is_lazy() {
        return File::parse(name, object, options).map(Unit::Object);
    }
    let symbols = object.symbols().map_err(|cause| Error::input(&name, cause))?;
    Ok(Unit::Lazy(
        (name, object),
        symbols.iter().filter(is_global_definition).map(|symbol| symbol.name).collect(),
    ))
}

fn is_global_definition(symbol: &Symbol<'_>) -> bool {
    symbol.binding != elf::STB_LOCAL && symbol.shndx != elf::SHN_UNDEF
}

fn soname<'a>(object: &CodeObject<'a>) -> Option<&'a [u8]> {
    let dynamic = object.sections().find(|section| section.kind == elf::SHT_DYNAMIC)?;
    let entries: &[elf::Dyn64<LE>] =
        object::slice_from_all_bytes(object.section_data(&dynamic).ok()?).ok()?;
    let offset = entries.iter().find(|entry| entry.d_tag(LE) == elf::DT_SONAME)?.d_val(LE);
    let strings = object.section_data(&object.section(dynamic.link as usize).ok()?).ok()?;
    strings.get(usize::try_from(offset).ok()?..)?.split(|&byte| byte == 0).next()
}

impl<'a> Loader<'a> {
    fn add(&mut self, unit: Result<Unit<'a>, Error>) -> Result<(), Error> {
        match unit {
            Ok(Unit::Object(file)) => self.add_object(file)?,
            Ok(Unit::Lazy(member, names)) => self.add_lazy(member, &names)?,
            Ok(Unit::Library(library)) => self.add_library(library)?,
            Ok(Unit::Foreign) => {}
            Err(error) => self.errors.push(error),
        }
        Ok(())
    }

    /// Refers to a symbol on behalf of the command line.
    fn require(&mut self, name: &'a str) -> Result<(), Error> {
        let id = self.loaded.symbols.intern(name.as_bytes());
        match self.refer(id, false)? {
            Some(file) => self.add_object(file),
            None => Ok(()),
        }
    }

    /// Notes a reference, and gives the archive member that it calls for.
    fn refer(&mut self, id: GlobalId, weak: bool) -> Result<Option<File<'a>>, Error> {
        let symbol = &mut self.loaded.symbols[id];
        if weak || symbol.definition.is_here() {
            return Ok(None);
        }
        symbol.binding = elf::STB_GLOBAL;
        match symbol.definition {
            Definition::Lazy { member } => self.extract(member),
            _ => Ok(None),
        }
    }

    fn extract(&mut self, member: u32) -> Result<Option<File<'a>>, Error> {
        self.members[member as usize]
            .take()
            .map(|(name, object)| File::parse(name, object, self.options))
            .transpose()
    }

    /// Adds an object and, depth first, the archive members that it needs.
    fn add_object(&mut self, file: File<'a>) -> Result<(), Error> {
        let mut pending = vec![(self.add_definitions(file), 0)];
        while let Some((index, next)) = pending.last_mut() {
            let file = &self.loaded.files[*index as usize];
            let Some(&id) = file.globals.get(*next) else {
                pending.pop();
                continue;
            };
            let symbol = &file.symbols[file.first_global + *next];
            *next += 1;
            if let Some(member) = self.refer(id, symbol.binding == elf::STB_WEAK)? {
                pending.push((self.add_definitions(member), 0));
            }
        }
        Ok(())
    }

    fn add_definitions(&mut self, mut file: File<'a>) -> u32 {
        let index = self.loaded.files.len() as u32;
        let names = file.symbols[file.first_global..].iter().zip(std::mem::take(&mut file.hashes));
        file.globals = names
            .map(|(symbol, hash)| self.loaded.symbols.intern_hashed(symbol.name, hash))
            .collect();
        file.number_sections(|name, id| self.claim_group(name, id));
        for (symbol, &id) in file.symbols[file.first_global..].iter().zip(&file.globals) {
            self.add_symbol(&file, index, symbol, id);
        }
        self.loaded.files.push(file);
        index
    }

    /// Whether no group has had this signature yet. Nearly all are global symbols, already found.
    fn claim_group(&mut self, name: &'a [u8], id: Option<GlobalId>) -> bool {
        let symbols = &mut self.loaded.symbols;
        match id {
            Some(id) if std::mem::replace(&mut symbols[id].names_group, true) => false,
            Some(_) => !self.groups.contains(name),
            None if symbols.find(name).is_some_and(|id| symbols[id].names_group) => false,
            None => self.groups.insert(name),
        }
    }

    fn add_symbol(&mut self, file: &File<'a>, index: u32, symbol: &Symbol<'a>, id: GlobalId) {
        let global = &mut self.loaded.symbols[id];
        global.restrict(symbol.visibility);
        if !std::mem::replace(&mut global.mentioned, true) {
            global.file = index;
            if !matches!(global.definition, Definition::Imported { .. }) {
                global.kind = symbol.kind;
            }
        }
        let mut definition = Definition::of(index, symbol);
        if symbol.section == Some(0) || !definition.is_here() {
            return;
        }
        let (old, new) =
            (strength(global.definition, global.binding), strength(definition, symbol.binding));
        let mut size = symbol.size;
        match (global.definition, &mut definition) {
            (Definition::Common { align: earlier }, Definition::Common { align }) => {
                *align = earlier.max(*align);
                size = size.max(global.size);
            }
            _ if new > old => {}
            (earlier, later) => {
                if new == Strength::Strong && earlier != *later && !self.options.allow_duplicates {
                    let first =
                        self.loaded.files.get(global.file as usize).unwrap_or(file).name.clone();
                    self.errors.push(Error::Duplicate {
                        symbol: demangled(symbol.name),
                        first,
                        second: file.name.clone(),
                    });
                }
                return;
            }
        }
        if new > old || size > global.size {
            global.file = index;
        }
        (global.definition, global.size, global.kind, global.binding) =
            (definition, size, symbol.kind, symbol.binding);
    }

    fn add_lazy(&mut self, object: Member<'a>, names: &[&'a [u8]]) -> Result<(), Error> {
        let member = self.members.len() as u32;
        self.members.push(Some(object));
        for name in names {
            let id = self.loaded.symbols.intern(name);
            let symbol = &mut self.loaded.symbols[id];
            if symbol.definition != Definition::Undefined {
                continue;
            }
            symbol.definition = Definition::Lazy { member };
            if !symbol.is_weak() {
                return self.extract(member)?.map_or(Ok(()), |file| self.add_object(file));
            }
        }
        Ok(())
    }

    fn add_library(&mut self, library: Library<'a>) -> Result<(), Error> {
        if self.loaded.libraries.iter().any(|earlier| earlier.soname == library.soname) {
            return Ok(());
        }
        let exports =
            library.object.dynamic_symbols().map_err(|cause| Error::input(library.name, cause))?;
        for export in exports.iter().filter(is_global_definition) {
            let id = self.loaded.symbols.intern(export.name);
            let symbol = &mut self.loaded.symbols[id];
            if symbol.definition == Definition::Undefined {
                symbol.definition =
                    Definition::Imported { library: self.loaded.libraries.len() as u32 };
                symbol.kind = export.kind;
            }
        }
        self.loaded.libraries.push(library);
        Ok(())
    }

    /// Gives each common symbol a section of its own, in the file whose definition is largest.
    fn allocate_common_symbols(&mut self) -> Result<(), Error> {
        for symbol in &mut self.loaded.symbols.all {
            let Definition::Common { align } = symbol.definition else { continue };
            let file = &mut self.loaded.files[symbol.file as usize];
            let index = file.sections.len();
            let align = file.checked_layout(text(symbol.name), symbol.size, align)?;
            let flags = elf::SHF_ALLOC | elf::SHF_WRITE;
            file.sections.push(InputSection::added(
                b".bss",
                elf::SHT_NOBITS,
                flags,
                symbol.size,
                align,
            ));
            symbol.definition =
                Definition::Section { file: symbol.file, section: index as u32, offset: 0 };
        }
        Ok(())
    }
}

/// A stronger definition replaces a weaker one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Absent,
    Weak,
    Common,
    Strong,
}

fn strength(definition: Definition<'_>, binding: elf::SymbolBind) -> Strength {
    match definition {
        Definition::Common { .. } => Strength::Common,
        _ if !definition.is_here() => Strength::Absent,
        _ if binding == elf::STB_GLOBAL => Strength::Strong,
        _ => Strength::Weak,
    }
}
