//! Checks that one code object can stand in for another.
//!
//! The host was compiled against the old image: it looks kernels and variables up by name, and
//! packs arguments as they were then.

use gcnkit_container::{Bytes, Format, Image, Input};
use gcnkit_object::{Argument, CodeObject, Kernel, KernelMetadata, Symbol, elf};
use gcnkit_target::{Setting, TargetId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Result, refuse};
use crate::plan::{bundles, census};

/// Every runtime that loads a later version loads this one too.
const OLDEST_CURRENT_VERSION: u32 = 4;

/// clang defines one for each source file, by a hash of its path and flags. Nothing looks it up.
const UNIT_MARKER: &[u8] = b"__hip_cuid_";

/// The code object that `input` is or holds, if it can take the place of `old`.
pub fn replacement(old: &[u8], input: &Input) -> Result<Bytes> {
    if Format::of(old) != Format::AmdgpuElf {
        refuse!("only a code object can be replaced, and this is {}", Format::of(old).name());
    }
    let old = CodeObject::parse(old)?;
    let checked = choose(&old, input).and_then(|bytes| {
        let new = CodeObject::parse(&bytes)?;
        check_header(&old, &new)?;
        check_kernels(&old, &new)?;
        check_symbols(&old, &new)?;
        Ok(bytes)
    });
    checked.map_err(|cause| cause.within(format_args!("{} can't replace it", input.place())))
}

/// The only image of `input`, or its only one for the right target.
fn choose(old: &CodeObject, input: &Input) -> Result<Bytes> {
    let images: Vec<Image> = bundles(input)?.into_iter().flat_map(|bundle| bundle.images).collect();
    let suits = |image: &&Image| {
        images.len() == 1 || old.target().zip(image.target_id()).is_some_and(runs_in_place_of)
    };
    let [image] = images.iter().filter(suits).collect::<Vec<_>>()[..] else {
        match images.is_empty() {
            true => refuse!("it holds no AMD GPU code"),
            false => refuse!("it must hold one image for this target, but has {}", census(&images)),
        }
    };
    image.verify()?;
    let bytes = image.load()?;
    if Format::of(&bytes) != Format::AmdgpuElf {
        refuse!("it is no code object, but {}", Format::of(&bytes).name());
    }
    Ok(bytes)
}

/// Whether every GPU that loads the first loads the second.
fn runs_in_place_of((old, new): (TargetId, TargetId)) -> bool {
    let is_no_stricter = |old, new| new == old || new == Setting::Any;
    old.processor == new.processor
        && is_no_stricter(old.xnack, new.xnack)
        && is_no_stricter(old.sramecc, new.sramecc)
}

fn check_header(old: &CodeObject, new: &CodeObject) -> Result<()> {
    let name = |object: &CodeObject| match object.target() {
        Some(target) => target.to_string(),
        None => format!("an unknown processor (flags {:#x})", object.flags()),
    };
    if old.flags() != new.flags() && !old.target().zip(new.target()).is_some_and(runs_in_place_of) {
        refuse!("it is for {}, not {}", name(new), name(old));
    }
    match (old.is_relocatable(), new.is_relocatable()) {
        (false, true) => refuse!("it isn't linked; pass it through `gcnkit link` first"),
        (true, false) => refuse!("it is linked, and the image is a relocatable object"),
        _ => {}
    }
    if old.header().e_ident.os_abi != new.header().e_ident.os_abi {
        refuse!("it is for another operating system ABI");
    }
    if let Some((old, new)) = old.version().zip(new.version())
        && new != old
        && !(OLDEST_CURRENT_VERSION..old).contains(&new)
    {
        refuse!(
            "it has code object version {new}, which a runtime for version {old} may not load; \
             build it with -mcode-object-version={old}"
        );
    }
    if old.sections().len() > 0 && new.sections().len() == 0 {
        refuse!("it has no section headers");
    }
    // A cut-off file may still have all that the other checks read.
    crate::elf::check_layout(new)
}

fn check_kernels(old: &CodeObject, new: &CodeObject) -> Result<()> {
    let kernels = new.kernels()?;
    let by_name: FxHashMap<_, _> = kernels.iter().map(|new| (&new.metadata.name, new)).collect();
    for old in old.kernels()? {
        let name = &old.metadata.name;
        let Some(new) = by_name.get(name) else { refuse!("it lacks the kernel {name}") };
        check_kernel(&old, new).map_err(|cause| cause.within(format_args!("kernel {name}")))?;
    }
    Ok(())
}

fn check_kernel(old: &Kernel, new: &Kernel) -> Result<()> {
    if old.descriptor.is_some() && new.descriptor.is_none() {
        refuse!("it has no descriptor");
    }
    let (old, new) = (&old.metadata, &new.metadata);
    let (passed, taken) = (explicit_arguments(old)?, explicit_arguments(new)?);
    if passed.len() != taken.len() {
        refuse!("it takes {} arguments, but the host passes {}", taken.len(), passed.len());
    }
    let describe = |Argument { kind, size, offset, .. }: &Argument| {
        format!("{kind} of {size} bytes at offset {offset}")
    };
    for (number, (passed, taken)) in passed.iter().zip(&taken).enumerate() {
        let (passed, taken) = (describe(passed), describe(taken));
        if passed != taken {
            refuse!("its argument {number} is a {taken}, but the host passes a {passed}");
        }
    }
    let largest = old.required_group_size.or(old.max_group_size);
    if let Some((old, new)) = largest.zip(new.max_group_size).filter(|(old, new)| new < old) {
        refuse!("it takes work-groups of at most {new} lanes, but the host may launch {old}");
    }
    match new.required_group_size {
        Some(lanes) if old.required_group_size != Some(lanes) => {
            refuse!("it requires work-groups of exactly {lanes} lanes, which the old one didn't")
        }
        _ => Ok(()),
    }
}

/// The runtime fills in the hidden arguments by the new metadata, so those may differ.
fn explicit_arguments(kernel: &KernelMetadata) -> Result<Vec<Argument>> {
    match kernel.arguments() {
        Ok(all) => Ok(all.into_iter().filter(|argument| !argument.is_hidden()).collect()),
        Err(why) => refuse!("its arguments can't be read: {why}"),
    }
}

fn check_symbols(old: &CodeObject, new: &CodeObject) -> Result<()> {
    let is_defined = |symbol: &Symbol| symbol.shndx != elf::SHN_UNDEF;
    let (old_symbols, new_symbols) = (exported(old)?, exported(new)?);
    let sizes: FxHashMap<_, _> =
        new_symbols.iter().filter(|new| is_defined(new)).map(|new| (new.name, new.size)).collect();
    let variables = old_symbols.iter().filter(|symbol| {
        is_defined(symbol)
            && symbol.kind == elf::STT_OBJECT
            && !symbol.name.starts_with(UNIT_MARKER)
    });
    for Symbol { name, size, .. } in variables {
        let shown = name.escape_ascii();
        match sizes.get(name) {
            None => refuse!("it lacks the variable {shown}"),
            Some(new) if new != size => refuse!("its {shown} has {new} bytes, not {size}"),
            Some(_) => {}
        }
    }
    let supplied: FxHashSet<_> =
        old_symbols.iter().filter(|old| !is_defined(old)).map(|old| old.name).collect();
    let is_unmet = |symbol: &&Symbol| {
        !is_defined(symbol) && symbol.binding != elf::STB_WEAK && !supplied.contains(symbol.name)
    };
    match new_symbols.iter().find(is_unmet).filter(|_| !new.is_relocatable()) {
        Some(symbol) => refuse!("it leaves {} undefined", symbol.name.escape_ascii()),
        None => Ok(()),
    }
}

fn exported<'a>(object: &CodeObject<'a>) -> Result<Vec<Symbol<'a>>> {
    let table = if object.is_relocatable() { object.symbols() } else { object.dynamic_symbols() };
    Ok(table?.iter().filter(|symbol| symbol.binding != elf::STB_LOCAL).collect())
}
