//! Kernel descriptors as text: LLVM's listing, and directives that give back the same bytes.

mod listing;
mod source;

use gcnkit_object::descriptor::{self, Field, Role};
use gcnkit_output::Text;
use gcnkit_target::Processor;
pub use listing::{ListingError, Setting, write_listing};
pub(crate) use source::{is_expressible, write_directives, write_words};

/// The bytes of a descriptor, and the processor that gives them their meaning.
#[derive(Clone, Copy)]
pub struct Descriptor<'a> {
    /// The bytes.
    pub bytes: &'a [u8; descriptor::SIZE],
    /// The processor.
    pub processor: &'a Processor,
}

impl Descriptor<'_> {
    /// The lanes in the kernel's waves.
    pub fn wave_size(self) -> u32 {
        if self.stored(Role::Wave32) == 1 { 32 } else { 64 }
    }

    /// What is stored in `field`.
    fn read(self, field: &Field) -> u32 {
        field.bits.map_or(0, |bits| bits.read(self.bytes))
    }

    /// What is stored in the field with this role; 0 if the processor has none.
    fn stored(self, role: Role) -> u32 {
        Field::all(self.processor).find(|field| field.role == role).map_or(0, |f| self.read(f))
    }

    fn vgpr_unit(self) -> u32 {
        // gfx1250 has no wave64; LLVM reads a descriptor that asks for it in units of 8.
        self.processor.register_file(self.wave_size()).map_or(8, |file| file.descriptor_unit)
    }

    /// What `field` stands for, with counts in registers rather than in their stored units.
    fn value(self, field: &Field) -> u32 {
        let stored = self.read(field);
        match field.role {
            Role::NextFreeVgpr => (stored + 1) * self.vgpr_unit(),
            Role::NextFreeSgpr => (stored + 1) * descriptor::SGPR_UNIT,
            Role::AccumOffset => (stored + 1) * 4,
            _ => stored,
        }
    }
}

fn write_directive(out: &mut Vec<u8>, field: &Field, value: u32) {
    out.text("\t").text(field.directive).text(" ").decimal(value).push(b'\n');
}
