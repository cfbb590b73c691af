//! Recovers what code refers to when it computes an address from the program counter:
//!
//! ```text
//! s_getpc_b64 s[4:5]
//! s_add_u32   s4, s4, table@rel32@lo+4
//! s_addc_u32  s5, s5, table@rel32@hi+12
//! ```
//!
//! Linking leaves only numbers in the additions, and they go wrong as soon as anything moves.

use gcnkit_isa::Instruction;
use gcnkit_object::RelocationKind as Kind;

use super::references::Scan;
use super::{Base, Place, Program, Reference};

/// How far after `s_getpc` its additions are looked for, in bytes.
const WINDOW: u64 = 64;

/// An address that is partly computed.
struct Pending {
    /// The first register of the pair.
    register: u8,
    /// The value that the pair started with.
    origin: Place,
    /// The literal that was added to the low half.
    low: Option<(Place, u32)>,
}

pub struct AddressTracker<'p> {
    program: &'p Program<'p>,
    pending: Vec<Pending>,
}

/// The operands of a scalar addition to a register, which all generations encode alike: that
/// register, and the code of the other operand.
fn addition(bytes: &[u8]) -> Option<(u8, u8)> {
    let [first, second, target, _] = *bytes.first_chunk()?;
    let register = target & 0x7f;
    (first == register)
        .then_some((register, second))
        .or((second == register).then_some((register, first)))
}

/// The value of a literal or of an inline integer, sign-extended.
fn constant(code: u8, instruction: &Instruction) -> Option<i64> {
    let literal = || &instruction.bytes()[instruction.literal_offset().unwrap_or(0)..];
    match code {
        128..=192 => Some(i64::from(code - 128)),
        193..=208 => Some(192 - i64::from(code)),
        254 => Some(i64::from_le_bytes(literal().try_into().ok()?)),
        255 => Some(i32::from_le_bytes(literal().try_into().ok()?).into()),
        _ => None,
    }
}

impl<'p> AddressTracker<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        Self { program, pending: Vec::new() }
    }

    #[inline]
    pub fn step(&mut self, place: Place, instruction: &Instruction, scan: &mut Scan) {
        if matches!(instruction.mnemonic(), "s_getpc_b64" | "s_get_pc_i64") {
            let register = instruction.bytes()[2] & 0x7f;
            self.pending.push(Pending {
                register,
                origin: place.plus(instruction.size()),
                low: None,
            });
        } else if !self.pending.is_empty() {
            self.follow(place, instruction, scan);
        }
    }

    /// Warns of the addresses that were never completed.
    pub fn finish(self, scan: &mut Scan) {
        self.pending.iter().for_each(|pending| self.warn(pending, scan));
    }

    fn warn(&self, pending: &Pending, scan: &mut Scan) {
        let section = &self.program.sections[pending.origin.section].header;
        scan.warnings.push(format!(
            "the address that s_getpc starts at {:#x} in {section} is left as a number, which is \
             wrong once code or data moves",
            self.program.address(pending.origin).wrapping_sub(4)
        ));
    }

    fn follow(&mut self, place: Place, instruction: &Instruction, scan: &mut Scan) {
        while self.pending.first().is_some_and(|first| place.offset - first.origin.offset > WINDOW)
        {
            let stale = self.pending.remove(0);
            self.warn(&stale, scan);
        }
        let Some((register, code)) = addition(instruction.bytes()) else { return };
        let Some(value) = constant(code, instruction) else { return };
        let Some(index) = self.pending.iter().rposition(|p| p.register == register & !1) else {
            return;
        };
        let literal = instruction.literal_offset().map(|offset| place.plus(offset));
        let (distance, fields) = match (instruction.mnemonic(), self.pending[index].low) {
            ("s_add_u32" | "s_add_co_u32", None) if register % 2 == 0 => {
                self.pending[index].low = literal.map(|literal| (literal, value as u32));
                return;
            }
            ("s_addc_u32" | "s_add_co_ci_u32", Some((low, bits))) if register % 2 == 1 => {
                let high = literal.map(|literal| (literal, Half::High));
                (value << 32 | i64::from(bits), [Some((low, Half::Low)), high])
            }
            ("s_add_nc_u64", None) => {
                let half = if code == 254 { Half::Both } else { Half::Low };
                (value, [literal.map(|literal| (literal, half)), None])
            }
            _ => return,
        };
        let pending = self.pending.remove(index);
        let found: Option<Vec<_>> = (fields.into_iter().flatten())
            .map(|(field, half)| {
                Some((field, self.recover(pending.origin, distance, field, half)?))
            })
            .collect();
        match found.filter(|found| !found.is_empty()) {
            Some(found) => scan.references.extend(found),
            None => self.warn(&pending, scan),
        }
    }

    /// The reference that the literal at `field` holds: one half of `distance` from `origin`.
    fn recover(&self, origin: Place, distance: i64, field: Place, half: Half) -> Option<Reference> {
        let program = self.program;
        // A relocation counts from its own place, and the addend makes up for that.
        let bias = (field.offset - origin.offset) as i64;
        if let Some(&relocation) = program.references.get(&field) {
            let (Base::Place(place), true) = (relocation.base, relocation.kind.pc_relative) else {
                return Some(relocation);
            };
            let (base, rest) = program.nearest(place, relocation.addend.wrapping_sub(bias));
            return Some(Reference { base, addend: rest.wrapping_add(bias), ..relocation });
        }
        let (direct, through_slot) = half.kinds();
        if program.object.is_relocatable() {
            let (base, rest) = program.nearest(origin, distance);
            return (rest == 0).then_some(Reference { kind: direct, base, addend: bias });
        }
        let address = program.address(origin).wrapping_add_signed(distance);
        let Some(slot) = program.slots.get(&address) else {
            let base = Base::Place(program.place_at(address)?);
            return Some(Reference { kind: direct, base, addend: bias });
        };
        let base = match slot.base {
            Base::Place(place) => Base::Symbol(program.symbol_at(place, |s| s.suits_operands())?),
            base => base,
        };
        Some(Reference { kind: through_slot?, base, addend: bias }).filter(|_| slot.addend == 0)
    }
}

/// Which part of a distance a literal holds.
#[derive(Clone, Copy)]
enum Half {
    Low,
    High,
    Both,
}

impl Half {
    /// The relocations for it: to a place, and to a slot of the global offset table.
    fn kinds(self) -> (&'static Kind, Option<&'static Kind>) {
        match self {
            Self::Low => (Kind::REL32_LO, Some(Kind::GOTPCREL32_LO)),
            Self::High => (Kind::REL32_HI, Some(Kind::GOTPCREL32_HI)),
            Self::Both => (Kind::REL64, Some(Kind::GOTPCREL)),
        }
    }
}
