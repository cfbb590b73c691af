//! The functions of a code object.

use gcnkit_isa::Isa;
use gcnkit_object::{CodeObject, Error, STT_AMDGPU_HSA_KERNEL, Symbol, elf};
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

    /// Every function symbol of `object` that has a size, once for each address, in order.
    ///
    /// A kernel is read in its descriptor's wave size, and any other function in that of the
    /// kernels or, where they don't settle it, in the size that its own use of EXEC shows.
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
        let shared_size = by_code
            .values()
            .next()
            .copied()
            .filter(|first| by_code.values().all(|size| size == first));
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
                isa: isa.with_wave_size(
                    kernel_size.or(shared_size).unwrap_or_else(|| wave_size_of(isa, code)),
                ),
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

fn wave_size_of(isa: Isa, code: &[u8]) -> u32 {
    let size =
        |mnemonic: &str| Some(if mnemonic.split_once("_saveexec_")?.1 == "b32" { 32 } else { 64 });
    isa.instructions(code)
        .find_map(|(_, instruction)| size(instruction.ok()?.mnemonic()))
        .unwrap_or(isa.wave_size())
}
