//! Whether a code object is the one that was loaded. Another build would give wrong lines.

use gcnkit_isa::Isa;
use gcnkit_object::CodeObject;
use gcnkit_object::elf::{PF_X, PT_LOAD};

use object::LittleEndian as LE;
use rustc_hash::FxHashSet;

use crate::{Loaded, Memory, Wave};

/// What the inputs tell of a loaded code object.
pub struct Witness<'a> {
    pub loaded: &'a Loaded,
    pub waves: Vec<&'a Wave>,
    pub memory: &'a Memory,
}

impl Witness<'_> {
    /// `has_same_size` says that the URI gives the size of `bytes`.
    pub fn check(&self, bytes: &[u8], has_same_size: bool) -> Result<(), String> {
        let object = CodeObject::parse(bytes).map_err(|why| why.to_string())?;
        let processor = object.target().ok_or("its target is unknown")?.processor;
        if object.is_relocatable() {
            return Err("it isn't linked".into());
        }
        if let Some(gpu) = self.waves.iter().find_map(|wave| wave.processor)
            && gpu != processor
            && gpu.generic() != Some(processor)
        {
            return Err(format!("it is for {processor}, not {gpu}"));
        }
        let is_compared =
            self.check_segments(&object)? | self.check_listings(&object, processor.name)?;
        match is_compared || has_same_size {
            true => Ok(()),
            false => Err("the input has none of the code to compare it with".into()),
        }
    }

    /// Returns whether any code could be compared.
    fn check_segments(&self, object: &CodeObject) -> Result<bool, String> {
        let (bias, mut end, mut is_compared) = (self.loaded.bias, 0, false);
        for segment in object.segments().iter().filter(|segment| segment.p_type.get(LE) == PT_LOAD)
        {
            let address = segment.p_vaddr.get(LE);
            end = address.saturating_add(segment.p_memsz.get(LE)).max(end);
            let code =
                object.loaded_bytes(address).filter(|_| segment.p_flags.get(LE).contains(PF_X));
            let Some(code) = code else { continue };
            let start = bias.wrapping_add(address);
            let saved = self.memory.get(start, code.len() as u64);
            if let Some(saved) = saved.or_else(|| self.memory.some(start, code.len() as u64)) {
                if let Some(at) = saved.iter().zip(code).position(|(saved, own)| saved != own) {
                    let at = address.wrapping_add(at as u64);
                    return Err(format!("its code differs from the core's at {at:#x}"));
                }
                is_compared = true;
            }
        }
        match self.loaded.end.map(|end| end.wrapping_sub(bias)) {
            Some(size) if size != end => {
                Err(format!("it takes {end:#x} bytes when loaded, not {size:#x}"))
            }
            _ => Ok(is_compared),
        }
    }

    /// Returns whether any instruction could be compared.
    fn check_listings(&self, object: &CodeObject, processor: &str) -> Result<bool, String> {
        let isa = Isa::new(processor).map_err(|why| why.to_string())?;
        let (mut seen, mut is_compared) = (FxHashSet::default(), false);
        for wave in &self.waves {
            let isa = isa.with_wave_size(wave.registers.lanes);
            for line in wave.listing.iter().filter(|line| seen.insert(line.pc)) {
                let address = line.pc.wrapping_sub(self.loaded.bias);
                let own = object.loaded_bytes(address).and_then(|bytes| isa.decode(bytes));
                // LLVM's spelling varies, so text that differs is assembled before it counts.
                let is_same = own.is_some_and(|own| match &line.bytes[..] {
                    [] => {
                        let text = own.to_string();
                        text == line.instruction
                            || match isa.assemble(&line.instruction) {
                                Ok(listed) => listed.to_string() == text,
                                Err(_) => {
                                    line.instruction.split(' ').next() == Some(own.mnemonic())
                                }
                            }
                    }
                    bytes => own.bytes() == bytes,
                });
                if !is_same {
                    return Err(format!("it doesn't have `{}` at {address:#x}", line.instruction));
                }
                is_compared = true;
            }
        }
        Ok(is_compared)
    }
}
