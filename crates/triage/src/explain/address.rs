//! The address that a memory instruction computes in each lane.

use gcnkit_debuginfo::wave::swizzle;
use gcnkit_flow::{Reg, RegisterSet};
use gcnkit_isa::{Instruction, Register, RegisterFile, Value};

use crate::Wave;
use crate::memory::{bit, bits};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A generic address, which may be in LDS or scratch.
    Flat,
    Global,
    Local,
    Scratch,
    Buffer,
}

/// By the start of a mnemonic.
const KINDS: [(&str, Kind); 8] = [
    ("ds_", Kind::Local),
    ("flat_", Kind::Flat),
    ("global_", Kind::Global),
    ("s_load_", Kind::Global),
    ("s_store_", Kind::Global),
    ("s_atomic_", Kind::Global),
    ("scratch_", Kind::Scratch),
    ("buffer_", Kind::Buffer),
];

/// How an instruction adds up its address.
pub struct Formula {
    kind: Kind,
    /// Registers of one or two dwords.
    terms: Vec<Register>,
    offset: u64,
    /// A buffer's descriptor, and the offset that it adds without a check or a swizzle.
    descriptor: Option<Register>,
    scalar_offset: Option<Value>,
}

impl Formula {
    /// `None` for the instructions whose addresses aren't worked out, such as those of images.
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let name = instruction.mnemonic();
        let kind = KINDS.iter().find(|row| name.starts_with(row.0) && !name.contains("addtid"))?.1;
        let mut formula =
            Self { kind, terms: Vec::new(), offset: 0, descriptor: None, scalar_offset: None };
        let slot = |name: &'static str| name.split('.').next().unwrap_or(name);
        let modifiers =
            instruction.modifiers().map(|(name, value)| (name, Value::Immediate(value)));
        for (name, value) in
            instruction.operands().map(|own| (own.name, own.value)).chain(modifiers)
        {
            match (slot(name), value) {
                ("idxen" | "scale_offset", Value::Immediate(1..)) => return None,
                ("soffset", _) if kind == Kind::Buffer => formula.scalar_offset = Some(value),
                ("srsrc", Value::Register(register)) => formula.descriptor = Some(register),
                ("addr" | "vaddr" | "saddr" | "sbase" | "soffset", Value::Register(register)) => {
                    formula.terms.push(register);
                }
                ("offset" | "displacement", Value::Immediate(offset)) => {
                    formula.offset = formula.offset.wrapping_add_signed(offset);
                }
                _ => {}
            }
        }
        Some(formula)
    }

    /// The registers that go into the address.
    pub fn inputs(&self) -> RegisterSet {
        let offset = self.scalar_offset.and_then(|value| match value {
            Value::Register(register) => Some(register),
            _ => None,
        });
        self.terms
            .iter()
            .copied()
            .chain(self.descriptor)
            .chain(offset)
            .flat_map(Reg::each)
            .collect()
    }

    /// Whether `address` went to LDS or scratch through an aperture.
    pub fn is_in_aperture(&self, wave: &Wave, address: u64) -> bool {
        self.kind == Kind::Flat
            && (wave.apertures.local.contains(&address)
                || wave.apertures.private.contains(&address))
    }

    pub fn address(&self, wave: &Wave, lane: u32) -> Option<u64> {
        let add = |sum: u64, &term| Some(sum.wrapping_add(read(wave, term, lane)?));
        let sum = self.terms.iter().try_fold(self.offset, add)?;
        let private = swizzle(sum, lane, wave.registers.lanes);
        match self.kind {
            Kind::Flat | Kind::Global => Some(sum),
            Kind::Local => Some(sum & 0xffff_ffff),
            Kind::Scratch => {
                let base =
                    wave.registers.named("flat_scratch").or(wave.registers.named("scratch_base"));
                Some(base?.wrapping_add(private))
            }
            Kind::Buffer => {
                let descriptor = self.descriptor?;
                let [low, high, size, flags] =
                    [0, 1, 2, 3].map(|index| dword(wave, descriptor, index, 0));
                let scalar = match self.scalar_offset {
                    Some(Value::Register(register)) => read(wave, register, 0)?,
                    Some(Value::Inline(bits) | Value::Literal(bits)) => bits & 0xffff_ffff,
                    _ => 0,
                };
                let base = (u64::from(high? & 0xffff) << 32 | u64::from(low?)).wrapping_add(scalar);
                // Only scratch's descriptor and a plain one are followed. Past its size, a plain
                // one drops the access.
                match (bits(high?, (31, 16)), bit(flags?, 23)) {
                    (0x8000, true) => Some(base.wrapping_add(private)),
                    (0, false) if sum < u64::from(size?) => Some(base.wrapping_add(sum)),
                    _ => None,
                }
            }
        }
    }
}

fn read(wave: &Wave, register: Register, lane: u32) -> Option<u64> {
    let high = if register.count > 1 { dword(wave, register, 1, lane)? } else { 0 };
    Some(u64::from(high) << 32 | u64::from(dword(wave, register, 0, lane)?))
}

fn dword(wave: &Wave, register: Register, part: u16, lane: u32) -> Option<u32> {
    let (registers, index) = (&wave.registers, register.index + part);
    let special = |name, shift: u16| Some((registers.named(name)? >> shift) as u32);
    match register.file {
        RegisterFile::Scalar => registers.sgprs.get(index.into()),
        RegisterFile::Trap => registers.ttmps.get(index.into()),
        RegisterFile::Vector => {
            registers.vgprs.get((u32::from(index) * registers.lanes + lane) as usize)
        }
        RegisterFile::Special if register.index == Register::NULL => Some(0),
        RegisterFile::Special if index == Register::M0 => special("m0", 0),
        RegisterFile::Special if index & !1 == Register::VCC => special("vcc", 32 * (index & 1)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use gcnkit_isa::Isa;

    use super::*;
    use crate::Words;

    #[test]
    fn each_addressing_mode_adds_its_parts() {
        let mut wave = Wave::default();
        wave.registers.lanes = 64;
        let sgprs = [0x1000, 0x7f, 0x100, 0, 0x2000, 0x8000_007f, 0, 1 << 23, 0x40];
        wave.registers.sgprs = Words::Listed(sgprs.map(Some).into());
        wave.registers.vgprs.set(3, 0x20);
        wave.registers.vgprs.set(64 + 3, 0x7e);
        wave.registers.special.push(("flat_scratch".into(), 0x9000));
        let rows = [
            ("gfx90a", "global_load_dword v4, v[0:1], off offset:-8", Some(0x7e_0000_0018)),
            ("gfx90a", "global_store_dword v0, v4, s[0:1] offset:4", Some(0x7f_0000_1024)),
            ("gfx1201", "global_load_b32 v4, v0, s[0:1] offset:-4", Some(0x7f_0000_101c)),
            ("gfx1100", "flat_load_b32 v4, v[0:1] offset:8", Some(0x7e_0000_0028)),
            ("gfx1100", "ds_store_b32 v0, v4 offset:12", Some(0x2c)),
            ("gfx90a", "s_load_dword s9, s[0:1], 0x10", Some(0x7f_0000_1010)),
            ("gfx1030", "s_load_dword s9, s[0:1], s8 offset:0x10", Some(0x7f_0000_1050)),
            ("gfx942", "scratch_load_dword v4, off, s8 offset:4", Some(0x9000 + 17 * 256 + 12)),
            ("gfx90a", "buffer_load_dword v4, v0, s[0:3], s8 offen", Some(0x7f_0000_1060)),
            ("gfx90a", "buffer_load_dword v4, v0, s[0:3], 0 offen offset:256", None),
            ("gfx90a", "buffer_load_dword v4, off, s[4:7], s8 offset:4", Some(0x7f_0000_214c)),
            ("gfx90a", "buffer_load_dword v4, v0, s[0:3], 0 idxen", None),
            ("gfx90a", "global_load_dword v4, v[2:3], off", None),
        ];
        for (processor, text, expected) in rows {
            let formula = Formula::of(&Isa::new(processor).unwrap().assemble(text).unwrap());
            assert_eq!(formula.and_then(|formula| formula.address(&wave, 3)), expected, "{text}");
        }
    }
}
