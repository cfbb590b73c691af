//! The notes that describe kernels to the HSA and PAL runtimes.

use std::collections::BTreeMap;

use gcnkit_object::NT_AMDGPU_METADATA;
use gcnkit_object::yaml::{self, Value};

use crate::{Emitter, Error, Os};

const NT_AMD_HSA_ISA_NAME: u32 = 11;
const NT_AMD_PAL_METADATA: u32 = 12;

/// PAL's metadata, of which an object has one note, at its end.
#[derive(Default)]
pub(crate) struct PalMetadata {
    document: Option<Value>,
    /// The older form: values by register number.
    registers: BTreeMap<u32, u32>,
}

fn invalid(error: impl ToString) -> Error {
    Error::Metadata(error.to_string())
}

/// Turns keys such as `0x2c0a (SPI_SHADER_PGM_RSRC1_PS)`, in which compilers name registers for the
/// reader, back into numbers.
fn number_registers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(number_registers),
        Value::Map(entries) => {
            for (key, value) in entries {
                let digits = key.as_str().and_then(|key| key.strip_prefix("0x")?.split_once(" ("));
                if let Some(number) =
                    digits.and_then(|digits| u64::from_str_radix(digits.0, 16).ok())
                {
                    *key = number.into();
                }
                number_registers(value);
            }
        }
        _ => {}
    }
}

impl Emitter {
    /// Adds a note with the kernels' names, arguments and resources, which must follow the AMDHSA
    /// schema. [`yaml::parse`] makes a document from text.
    pub fn metadata(&mut self, document: &Value) -> Result<(), Error> {
        let encoded = yaml::encode(document);
        yaml::verify(&encoded).map_err(invalid)?;
        let Some(mut text) = self.printer() else {
            return self.runtime_note(b"AMDGPU", NT_AMDGPU_METADATA, &encoded);
        };
        text.text("\t.amdgpu_metadata\n");
        yaml::print(text.out, &encoded).map_err(invalid)?;
        text.text("\n\t.end_amdgpu_metadata\n");
        Ok(())
    }

    /// Sets PAL's metadata.
    pub fn pal_metadata(&mut self, mut document: Value) {
        number_registers(&mut document);
        self.pal.document = Some(document);
    }

    /// Sets bits of a register, in the older form of PAL's metadata.
    pub fn pal_register(&mut self, register: u32, bits: u32) {
        *self.pal.registers.entry(register).or_default() |= bits;
    }

    /// Adds the note that names the target, for runtimes other than HSA.
    pub fn target_note(&mut self) -> Result<(), Error> {
        let target = self.config.target_name();
        if !self.is_text() {
            return self.runtime_note(b"AMD", NT_AMD_HSA_ISA_NAME, target.as_bytes());
        }
        self.verbatim(format!("\t.amd_amdgpu_isa \"{target}\"\n"));
        Ok(())
    }

    fn runtime_note(&mut self, owner: &[u8], kind: u32, content: &[u8]) -> Result<(), Error> {
        self.note(owner, kind, content, self.config.triple.os == Os::Hsa)
    }

    pub(crate) fn write_pal_metadata(&mut self) -> Result<(), Error> {
        let PalMetadata { document, registers } = std::mem::take(&mut self.pal);
        let words = registers.iter().flat_map(|(&register, &value)| [register, value]);
        match (document.as_ref().map(yaml::encode), self.printer()) {
            (None, _) if registers.is_empty() => {}
            (None, Some(mut text)) => {
                text.text("\t.amd_amdgpu_pal_metadata ")
                    .list(words, ",", |text, word| text.hex(word.into(), 1))
                    .end();
            }
            (Some(encoded), Some(mut text)) => {
                text.text("\t.amdgpu_pal_metadata\n");
                yaml::print_hex(text.out, &encoded).map_err(invalid)?;
                text.text("\t.end_amdgpu_pal_metadata\n");
            }
            (None, None) => {
                let content: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
                self.runtime_note(b"AMD", NT_AMD_PAL_METADATA, &content)?;
            }
            (Some(encoded), None) => self.runtime_note(b"AMDGPU", NT_AMDGPU_METADATA, &encoded)?,
        }
        Ok(())
    }
}
