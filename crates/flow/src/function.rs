//! The functions of a code object.

use std::collections::BTreeSet;

use gcnkit_isa::Isa;
use gcnkit_object::{CodeObject, Error, STT_AMDGPU_HSA_KERNEL, Symbol, elf};
use gcnkit_target::Processor;
use rustc_hash::FxHashMap;

/// A run of code with one entry, at its start.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    /// Its mangled name.
    pub name: &'a [u8],
    /// In a relocatable object, the index of its section.
    pub section: Option<usize>,
    /// The address of its first instruction or, in a relocatable object, the offset.
    pub address: u64,
    /// Its instructions.
    pub code: &'a [u8],
    /// How they are read.
    pub isa: Isa,
    /// Whether the hardware launches it, so that it has no caller.
    pub is_kernel: bool,
    /// Whether it is called as LLVM calls functions. GCC has a convention of its own.
    pub follows_llvm: bool,
}

impl<'a> Function<'a> {
    /// An unnamed function that is called by LLVM's convention.
    pub fn new(isa: Isa, address: u64, code: &'a [u8]) -> Self {
        Self { name: b"", section: None, address, code, isa, is_kernel: false, follows_llvm: true }
    }

    /// The address after its last instruction.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.code.len() as u64)
    }

    /// What following its data flow costs, as the bytes that could be copied in that time.
    pub fn weight(&self) -> usize {
        self.code.len().saturating_mul(16)
    }

    /// Every function symbol of `object` that has a size, once for each address, in order.
    ///
    /// Each is read in its [`wave_size`]. Any kernel of the object may be a function's caller.
    pub fn all(object: &CodeObject<'a>) -> Result<Vec<Self>, Error> {
        let name = object.target().map_or("an unknown processor", |target| target.processor.name);
        let isa = Isa::new(name).map_err(|why| Error::malformed("the processor", 48, why))?;
        let kernels = object.kernels()?;
        let by_code: FxHashMap<_, _> = kernels
            .iter()
            .filter_map(|kernel| {
                Some((
                    object.offset_of(kernel.code?),
                    kernel.metadata.wave_size.unwrap_or(isa.wave_size()),
                ))
            })
            .collect();
        let all_sizes: BTreeSet<_> = by_code.values().copied().collect();
        let comment = object
            .section_by_name(".comment")
            .and_then(|section| object.section_data(&section).ok());
        let follows_llvm = !comment
            .unwrap_or_default()
            .split(|&byte| byte == 0)
            .any(|line| line.starts_with(b"GCC:"));

        let function = |symbol: Symbol<'a>| {
            let code = object.code_of(&symbol)?;
            let kernel_size = by_code.get(&object.offset_of(code)).copied();
            Some(Self {
                name: symbol.name,
                section: symbol.section.filter(|_| object.is_relocatable()),
                address: symbol.value.checked_add(symbol.size - code.len() as u64)?,
                code,
                isa: isa.with_wave_size(match kernel_size {
                    Some(own) => wave_size(isa, [own], code),
                    None => wave_size(isa, all_sizes.iter().copied(), code),
                }),
                is_kernel: kernel_size.is_some(),
                follows_llvm,
            })
        };
        let is_function =
            |symbol: &Symbol<'_>| matches!(symbol.kind, elf::STT_FUNC | STT_AMDGPU_HSA_KERNEL);
        let mut functions: Vec<_> =
            object.symbols()?.iter().filter(is_function).filter_map(function).collect();
        functions.sort_by_key(|function| (function.section, function.address));
        functions.dedup_by_key(|function| (function.section, function.address));
        Ok(functions)
    }
}

/// The wave size to read `code` in, given those of the `kernels` that may run it.
///
/// If they agree, it is theirs. If they don't, or there are none, it is the one that the code's own
/// use of EXEC shows, and failing that the processor's default.
pub fn wave_size(isa: Isa, kernels: impl IntoIterator<Item = u32>, code: &[u8]) -> u32 {
    let processor = Processor::by_name(isa.processor());
    if processor.is_none_or(|it| it.register_file(32).and(it.register_file(64)).is_none()) {
        return isa.wave_size();
    }
    let mut sizes = kernels.into_iter();
    let agreed = sizes.next().filter(|&first| sizes.all(|size| size == first));
    let shown =
        |mnemonic: &str| Some(if mnemonic.split_once("_saveexec_")?.1 == "b32" { 32 } else { 64 });
    let own =
        || isa.instructions(code).find_map(|(_, instruction)| shown(instruction.ok()?.mnemonic()));
    agreed.or_else(own).unwrap_or(isa.wave_size())
}
