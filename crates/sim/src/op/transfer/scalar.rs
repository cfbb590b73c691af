//! Loads into scalar registers.

use super::address::Descriptor;
use crate::op::operands::Source;
use crate::op::vector::Bits;
use crate::op::{Context, Executed};
use crate::{Direction, Problem, Reason, Space, Violation, Wave};

pub struct ScalarLoad {
    /// The registers of a pointer, or of a buffer's descriptor.
    pub base: u8,
    pub is_buffer: bool,
    pub register_offset: Source,
    pub offset: i32,
    pub size: u8,
    /// How less than a dword is extended.
    pub extension: Bits,
    pub destination: u8,
}

impl ScalarLoad {
    pub fn execute(&self, context: &Context, wave: &mut Wave) -> Executed {
        let piece = u64::from(self.size.min(4));
        let offset = u64::from(self.register_offset.read(wave) as u32);
        let offset = offset.wrapping_add_signed(self.offset.into());
        let (base, room) = match self.is_buffer {
            true => {
                let Descriptor { base, stride, records, .. } = Descriptor::read(wave, self.base);
                (base, (records * stride.max(1)).saturating_sub(offset) & !(piece - 1))
            }
            false => (wave.pair(self.base), u64::MAX),
        };
        let (address, size) =
            (base.wrapping_add(offset) & !(piece - 1), room.min(self.size.into()));

        let mut bytes = [0; 64];
        if size != 0 {
            // Compilers load a whole dword to get its first bytes, so its end may stick out.
            let needed = if piece == 4 { size - 3 } else { size };
            let Some(region) = context.launch.memory.region(address, needed) else {
                return Err(Box::new(Reason::Violation(Violation {
                    lane: None,
                    lanes: 0,
                    space: Space::Global,
                    address,
                    size: size as u32,
                    direction: Direction::Load,
                    problem: Problem::OutOfBounds,
                })));
            };
            region.read(address, &mut bytes[..size.min(region.range().end - address) as usize]);
        }
        for (index, &dword) in (0..self.size.div_ceil(4)).zip(bytes.as_chunks().0) {
            let value = self.extension.apply(u32::from_le_bytes(dword));
            wave.set_scalar(self.destination.wrapping_add(index), value);
        }
        Ok(())
    }
}
