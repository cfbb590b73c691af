//! Puts a code object into memory.

use std::path::PathBuf;

use gcnkit_container::Bytes;
use gcnkit_demangle::demangle;
use gcnkit_object::{Base, CodeObject, Relocation, Section, elf};
use gcnkit_sim::Access;
use gcnkit_target::{PROCESSORS, Processor};
use object::LittleEndian as LE;

use crate::Error;
use crate::process::Process;

/// No GPU has more memory than this.
const LARGEST_IMAGE: u64 = 1 << 40;

/// A code object that is linked.
#[derive(Clone)]
pub struct Executable {
    pub(crate) bytes: Bytes,
    pub(crate) path: PathBuf,
    pub(crate) was_linked_here: bool,
    pub(crate) processor: &'static Processor,
}

impl Executable {
    /// Takes a code object, and links it alone if it is relocatable.
    pub fn new(mut bytes: Bytes) -> Result<Self, Error> {
        let object = CodeObject::parse(&bytes)?;
        let target = object.target().ok_or_else(|| Error::Load("its GPU is unknown".into()))?;
        if object.version().is_none_or(|version| version < 3) {
            return Err(Error::Load(
                "only HSA code objects of version 3 or later can be run".into(),
            ));
        }
        // Code for a family runs on any member.
        let member = PROCESSORS
            .iter()
            .find(|own| !own.is_generic() && own.generic() == Some(target.processor));
        let was_linked_here = object.is_relocatable();
        if was_linked_here {
            let options = gcnkit_link::Options { allow_undefined: true, ..Default::default() };
            let inputs = [gcnkit_link::Input::new("the object", &bytes)];
            bytes = { gcnkit_link::link(&inputs, &options)?.to_vec()? }.into();
        }
        Ok(Self {
            bytes,
            path: PathBuf::new(),
            was_linked_here,
            processor: member.unwrap_or(target.processor),
        })
    }

    /// Tells it the file that it came from, beside which split debug information is looked for.
    pub fn found_at(self, path: PathBuf) -> Self {
        Self { path, ..self }
    }

    /// The code object.
    pub fn object(&self) -> Result<CodeObject<'_>, Error> {
        Ok(CodeObject::parse(&self.bytes)?)
    }

    /// The GPU that it is run on.
    pub fn processor(&self) -> &'static Processor {
        self.processor
    }
}

/// Maps and relocates `object`, and returns what was added to its addresses.
pub fn load(object: &CodeObject, process: &mut Process) -> Result<u64, Error> {
    let bias = process.memory.reserve(LARGEST_IMAGE)?;
    for segment in object.segments().iter().filter(|own| own.p_type.get(LE) == elf::PT_LOAD) {
        let (start, size, flags) =
            (segment.p_vaddr.get(LE), segment.p_memsz.get(LE), segment.p_flags.get(LE));
        let contents = object::read::elf::ProgramHeader::data(segment, LE, object.data()).ok();
        let contents = contents
            .filter(|own| own.len() as u64 <= size && start.saturating_add(size) <= LARGEST_IMAGE);
        let contents = contents.ok_or_else(|| {
            Error::Load(format!("the segment at {start:#x} has impossible sizes"))
        })?;
        let (access, what) = match (flags.contains(elf::PF_X), flags.contains(elf::PF_W)) {
            (true, _) => (Access::Execute, "code"),
            (_, true) => (Access::ReadWrite, "global variables"),
            _ => (Access::ReadOnly, "constants"),
        };
        if size > 0 {
            process.map(
                format!("the program's {what}"),
                bias + start..bias + start + size,
                access,
                contents,
            )?;
        }
    }
    let is_dynamic = |table: &Section| table.is_relocation_table() && table.has(elf::SHF_ALLOC);
    for table in object.sections().filter(is_dynamic) {
        for relocation in object.relocations(&table)? {
            relocate(object, &relocation, bias, process).map_err(|why| {
                Error::Load(format!("the relocation at {:#x} {why}", relocation.offset))
            })?;
        }
    }
    if object.sections().len() == 0
        && object.segments().iter().any(|own| has_relocations(object, own))
    {
        return Err(Error::Load(
            "it has relocations but no section headers, which ROCm's loader needs too".into(),
        ));
    }
    Ok(bias)
}

fn has_relocations(object: &CodeObject, segment: &elf::ProgramHeader64<LE>) -> bool {
    let entries = object::read::elf::ProgramHeader::dynamic(segment, LE, object.data());
    entries
        .ok()
        .flatten()
        .unwrap_or_default()
        .iter()
        .any(|entry| entry.d_tag.get(LE) == elf::DT_RELA)
}

fn relocate(
    object: &CodeObject,
    relocation: &Relocation,
    bias: u64,
    process: &mut Process,
) -> Result<(), String> {
    let kind = relocation.kind().filter(|kind| kind.base != Base::GotSlot);
    let kind =
        kind.ok_or_else(|| format!("has type {}, which no loader applies", relocation.number))?;
    let symbol = object.dynamic_symbols().ok().and_then(|all| all.get(relocation.symbol));
    let base = match symbol {
        _ if kind.base == Base::LoadAddress => bias,
        _ if relocation.symbol == 0 => 0,
        None => return Err("has no symbol".into()),
        Some(symbol) if symbol.shndx == elf::SHN_ABS => symbol.value,
        Some(symbol) if symbol.shndx != elf::SHN_UNDEF => bias.wrapping_add(symbol.value),
        Some(symbol) if symbol.binding == elf::STB_WEAK => 0,
        Some(symbol) => {
            let name = String::from_utf8_lossy(symbol.name);
            process.stand_in(format!("`{}`, which the code object doesn't define", demangle(&name)))
        }
    };
    let (place, mut bytes) = (bias.wrapping_add(relocation.offset), [0; 8]);
    let bytes = &mut bytes[..kind.size()];
    let is_read = process.memory.read(place, bytes);
    let addend = relocation.addend.map_or_else(|| kind.implicit_addend(bytes), Ok);
    addend
        .and_then(|addend| kind.apply(bytes, base, addend, place))
        .map_err(|why| format!("fails: {why}"))?;
    match bytes.is_empty() || is_read && process.memory.write(place, bytes) {
        true => Ok(()),
        false => Err("is in no segment".into()),
    }
}
