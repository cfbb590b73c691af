//! The data and address of an image instruction, whose sizes follow from its modifiers.
//!
//! An address is one run of VGPRs, or a list with a byte for each place: in dwords that follow the
//! word up to gfx11, within the word on gfx12. From gfx11 the last place holds all that remain.

use super::Kind;
use crate::cursor::{Cursor, Fail, Parse};
use crate::inspect::Class;
use crate::instruction::Instruction;
use crate::parse::Assembly;
use crate::register::{Register, RegisterFile};
use crate::table::model::*;
use crate::table::{Slot, flag, traits};
use gcnkit_output::Text;

/// The numbers of registers in the data and address; zero in other instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImageSizes {
    pub data: u8,
    pub address: u8,
    /// The places in the list of addresses, or one.
    pub places: u8,
}

/// Name, coordinates and gradients.
const DIMENSIONS: [(&str, u8, u8); 8] = [
    ("1D", 1, 2),
    ("2D", 2, 4),
    ("3D", 3, 6),
    ("CUBE", 3, 4),
    ("1D_ARRAY", 2, 2),
    ("2D_ARRAY", 3, 4),
    ("2D_MSAA", 3, 4),
    ("2D_MSAA_ARRAY", 4, 4),
];
const DIMENSION_PREFIX: &str = "SQ_RSRC_IMG_";
const FIRST_MULTISAMPLED: u64 = 6;
const MOST_PLACES: usize = 13;

pub fn print_dimension(value: u64, out: &mut Vec<u8>) {
    out.text("dim:").text(DIMENSION_PREFIX).text(DIMENSIONS[value as usize & 7].0);
}

pub fn parse_dimension(cursor: &mut Cursor) -> Parse<u64> {
    let (fail, name) = (cursor.fail("invalid dim value"), cursor.name());
    let name = name.strip_prefix(DIMENSION_PREFIX.as_bytes()).unwrap_or(name);
    Ok(DIMENSIONS.iter().position(|row| row.0.as_bytes() == name).ok_or(fail)? as u64)
}

fn contains(set: u16, count: u8) -> bool {
    (1..=16).contains(&count) && set >> (count - 1) & 1 == 1
}

fn least(set: u16) -> u8 {
    set.trailing_zeros() as u8 + 1
}

/// The longest list that has a place for each register.
fn greatest_within(slot: &Slot) -> u8 {
    (1..=slot.field.width() / 8).rfind(|&count| contains(slot.lists, count)).unwrap_or(1)
}

impl Instruction {
    fn modifier(&self, name: &str) -> u64 {
        self.form.shape().value(name, self.word)
    }

    /// Whether it reads one channel of four samples.
    fn is_gather(&self) -> bool {
        self.form.is(traits::GATHER)
            || self.form.is(traits::MULTISAMPLED) && self.isa.since(GFX1100)
    }

    /// The data registers that the modifiers call for.
    fn data_dwords(&self) -> u8 {
        let channels =
            if self.is_gather() { 4 } else { self.modifier("dmask").count_ones().max(1) };
        let is_packed = self.modifier("d16") != 0 && self.isa.since(GFX810);
        (if is_packed { channels.div_ceil(2) } else { channels }) as u8 + self.modifier("tfe") as u8
    }

    /// The address registers that the modifiers call for, from gfx10.
    fn address_dwords(&self) -> u8 {
        let has = |traits| u8::from(self.form.is(traits));
        let (_, coordinates, gradients) = DIMENSIONS[self.modifier("dim") as usize & 7];
        let position = coordinates * (1 - has(traits::NO_COORDINATES)) + has(traits::LEVEL);
        let position = if self.modifier("a16") != 0 { position.div_ceil(2) } else { position };
        let gradients =
            if self.form.is(traits::G16) { (gradients / 2).next_multiple_of(2) } else { gradients };
        let extra = has(traits::OFFSET) + has(traits::BIAS) + has(traits::COMPARE);
        extra + position + gradients * has(traits::GRADIENTS)
    }

    /// The most places that a list of addresses can have.
    fn most_places(&self, slot: &Slot) -> u8 {
        match self.isa.model {
            GFX1200.. => slot.field.width() / 8,
            GFX1100.. => 5,
            _ => MOST_PLACES as u8,
        }
    }

    /// The first register in a place of a list; in the first place, also that of a single run.
    fn address_place(&self, slot: &Slot, place: u8) -> u8 {
        match self.isa.since(GFX1200) || place == 0 {
            true => (slot.field.get(self.word) >> (8 * place)) as u8,
            false => self.bytes[7 + usize::from(place)],
        }
    }

    /// The runs of registers in an image's data or address.
    pub(crate) fn image_registers(&self, slot: &Slot) -> impl Iterator<Item = Register> {
        let ImageSizes { data, address, places } = self.image;
        let (kind, groups) = (slot.kind, slot.groups);
        let is_accumulator = slot.is(flag::ACCUMULATOR) && slot.bank.is_set(self.word);
        let file = if is_accumulator { RegisterFile::Accumulator } else { RegisterFile::Vector };
        (0..if kind == Kind::ImageData { data.min(1) } else { places }).map(move |place| {
            let index = self.address_place(slot, place);
            let count = match kind {
                Kind::ImageData => data,
                Kind::RayAddress => (groups >> (4 * place)) as u8 & 15,
                _ if place + 1 == places => address - place,
                _ => 1,
            };
            Register { file, index: index.into(), count }
        })
    }

    /// Makes room after the word for the further places of a list.
    fn set_places(&mut self, places: u8) {
        self.image.places = places;
        if !self.isa.since(GFX1200) {
            self.size += (places - 1).next_multiple_of(4);
        }
    }
}

/// Sizes the data and the address. If the instruction doesn't come in the sizes that its modifiers
/// call for, LLVM shows those of its basic form.
pub fn decode(instruction: &mut Instruction, slot: &Slot) -> Option<()> {
    let isa = instruction.isa;
    let data_slot = instruction.form.shape().operands().find(|slot| slot.kind == Kind::ImageData);
    let more_dwords =
        if isa.since(GFX1200) { 0 } else { (slot.field.get(instruction.word) >> 8) as u8 };
    let is_list = more_dwords != 0 || isa.since(GFX1200);
    let wanted = if isa.since(GFX1010) { instruction.address_dwords() } else { least(slot.sizes) };
    let (address, sizes, basic) = match () {
        _ if isa.since(GFX1200) => (wanted, slot.lists | slot.sizes & 1, greatest_within(slot)),
        _ if !is_list => (if wanted > 12 { 16 } else { wanted }, slot.sizes, least(slot.sizes)),
        _ => {
            let room = 1 + 4 * more_dwords;
            let basic = (room - 3..=room).rev().find(|&count| contains(slot.lists, count))?;
            (
                wanted,
                if isa.since(GFX1100) { slot.lists } else { slot.lists & ((1 << basic) - 1) },
                basic,
            )
        }
    };
    let places = |address: u8| if is_list { address.min(instruction.most_places(slot)) } else { 1 };
    let last = u64::from(instruction.address_place(slot, places(address) - 1));
    let data = instruction.data_dwords();
    let exists =
        contains(sizes, address) && data_slot.is_none_or(|slot| contains(slot.sizes, data));
    let fits = |slot: &Slot, count: u8| {
        let first = slot.field.get(instruction.word) & 0xff;
        first + u64::from(count) <= 256
            && (count == 1 || first.is_multiple_of(2) || !isa.aligns_tuples())
    };
    let exists = exists
        && data_slot.is_none_or(|slot| fits(slot, data))
        && (address == basic || last + u64::from(address + 1 - places(address)) <= 256);
    let basic_data = data_slot.map_or(1, |slot| least(slot.sizes));
    let (data, address) = if exists { (data, address) } else { (basic_data, basic) };
    instruction.image = ImageSizes { data, address, places: places(address) };
    instruction.size += 4 * more_dwords;
    Some(())
}

pub fn decode_ray(instruction: &mut Instruction, slot: &Slot) -> Option<()> {
    instruction.set_places((u64::BITS - slot.groups.leading_zeros()).div_ceil(4) as u8);
    Some(())
}

/// Clears the places that a list doesn't use.
pub fn canonicalize(instruction: &mut Instruction, slot: &Slot) {
    let places = instruction.image.places;
    if instruction.isa.since(GFX1200) {
        instruction.word &= !slot.field.place(u64::MAX << (8 * places));
    } else {
        instruction.bytes[7 + usize::from(places)..].fill(0);
    }
}

pub fn print(instruction: &Instruction, slot: &Slot, out: &mut Vec<u8>) {
    let is_list = slot.kind != Kind::ImageData && instruction.image.places > 1;
    for (place, register) in instruction.image_registers(slot).enumerate() {
        out.text(if place > 0 {
            ", "
        } else if is_list {
            "["
        } else {
            ""
        });
        register.print(out);
    }
    let is_off = slot.kind == Kind::ImageData && instruction.image.data == 0;
    out.text(if is_list {
        "]"
    } else if is_off {
        "off"
    } else {
        ""
    });
}

/// Reads one run of vector registers.
fn run(assembly: &mut Assembly, slot: &'static Slot) -> Parse<Register> {
    let (isa, unsuited) = (assembly.isa(), Fail::unsuited(assembly.cursor.column(), slot));
    let register =
        assembly.cursor.register(isa)?.filter(|w| w.half.is_none()).ok_or(unsuited)?.register;
    let is_accumulator = register.file == RegisterFile::Accumulator;
    if !register.is_vector() || is_accumulator && !slot.is(flag::ACCUMULATOR) {
        return Err(unsuited);
    }
    assembly.agree(slot.bank, is_accumulator);
    assembly.note(register);
    if isa.aligns_tuples() && register.index % 2 == 1 && register.count > 1 {
        assembly.object("invalid register class: vgpr tuples must be 64 bit aligned");
    }
    Ok(register)
}

pub fn parse(assembly: &mut Assembly, slot: &'static Slot) -> Parse<()> {
    let (isa, unsuited) = (assembly.isa(), Fail::unsuited(assembly.column(), slot));
    if slot.kind == Kind::ImageData {
        if assembly.form.is(traits::OPTIONAL_DATA)
            && isa.since(GFX1010)
            && assembly.cursor.eat_name("off")
        {
            return Ok(());
        }
        let register =
            Some(run(assembly, slot)?).filter(|r| contains(slot.sizes, r.count)).ok_or(unsuited)?;
        assembly.instruction.image.data = register.count;
        assembly.put(slot.field, register.index.into());
        return Ok(());
    }
    let is_list = isa.since(GFX1010) && assembly.cursor.eat(b'[');
    let (mut indices, mut groups, mut places, mut total) = ([0; 16], 0, 0, 0);
    loop {
        let register = run(assembly, slot)?;
        indices[usize::from(places)] = register.index as u8;
        groups |= u64::from(register.count & 15) << (4 * places);
        (places, total) = (places + 1, register.count.saturating_add(total));
        if !is_list || usize::from(places) == MOST_PLACES || !assembly.cursor.eat(b',') {
            break;
        }
    }
    if is_list {
        assembly.cursor.expect(b']', "expected a comma or a closing square bracket")?;
    }
    let instruction = &mut assembly.instruction;
    let singles = (0..places - 1).all(|place| groups >> (4 * place) & 15 == 1);
    let suits = match slot.kind {
        Kind::RayAddress => groups == slot.groups && total < 16,
        _ if places == 1 => contains(slot.sizes, total),
        _ => {
            contains(slot.lists, total)
                && singles
                && places == total.min(instruction.most_places(slot))
        }
    };
    suits.then_some(()).ok_or(unsuited)?;
    instruction.image.address = if slot.kind == Kind::RayAddress { 0 } else { total };
    instruction.set_places(places);
    let value = if isa.since(GFX1200) {
        u128::from_le_bytes(indices) as u64
    } else {
        instruction.bytes[8..].copy_from_slice(&indices[1..MOST_PLACES]);
        u64::from(indices[0]) | u64::from((places - 1).div_ceil(4)) << 8
    };
    assembly.put(slot.field, value);
    Ok(())
}

/// Whether the registers written are those that the modifiers call for.
pub fn check(assembly: &Assembly) -> Parse<()> {
    let instruction = &assembly.instruction;
    let (form, ImageSizes { data, address, places }) = (instruction.form, instruction.image);
    let fail = |position: usize, message| Err(Fail::new(assembly.columns[position], message));
    let dmask = instruction.modifier("dmask");
    if data != 0 && data != instruction.data_dwords() {
        return fail(0, "image data size does not match dmask, d16 and tfe");
    } else if instruction.is_gather() && !dmask.is_power_of_two() {
        return fail(0, "a gather takes one channel: dmask must have one bit set");
    } else if instruction.class() == Class::Atomic && !matches!(dmask, 1 | 3 | 15) {
        return fail(0, "invalid atomic image dmask");
    } else if form.is(traits::MULTISAMPLED) && instruction.modifier("dim") < FIRST_MULTISAMPLED {
        return fail(0, "invalid dim; must be MSAA type");
    }
    if instruction.isa.since(GFX1010) {
        // Runs once came only in some sizes, and older sources still round up to them.
        let wanted = instruction.address_dwords();
        let is_rounded = places == 1
            && (address == 8 && (5..8).contains(&wanted) || address == 16 && wanted > 12);
        if address != wanted && !is_rounded {
            return fail(usize::from(data != 0), "image address size does not match dim and a16");
        }
    }
    Ok(())
}
