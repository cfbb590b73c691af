//! From a memory instruction's name and operands to a transfer.

use gcnkit_isa::{Class, Operand, Value};
use smallvec::{SmallVec, smallvec};

use super::address::Address;
use super::{Kind, MOST, ScalarLoad, Transfer, atomic};
use crate::Space;
use crate::op::operands::{Parts, Source, dwords};
use crate::op::vector::{Bits, Write};
use crate::op::{Op, Translated, Translator};

/// The pieces of a name that give the bytes of an access, and whether they are signed.
const SIZES: [(&[&str], usize, bool); 10] = [
    (&["ubyte", "byte", "u8", "b8"], 1, false),
    (&["sbyte", "i8"], 1, true),
    (&["ushort", "short", "u16", "b16"], 2, false),
    (&["sshort", "i16"], 2, true),
    (&["dword", "b32"], 4, false),
    (&["dwordx2", "b64"], 8, false),
    (&["dwordx3", "b96"], 12, false),
    (&["dwordx4", "b128"], 16, false),
    (&["dwordx8", "b256"], 32, false),
    (&["dwordx16", "b512"], 64, false),
];

/// The other pieces that the name of a plain load or store has. Any else, such as `format` or
/// `addtid`, changes its meaning.
const PLAIN: [&str; 18] = [
    "s",
    "ds",
    "flat",
    "global",
    "scratch",
    "buffer",
    "load",
    "store",
    "read",
    "write",
    "d16",
    "hi",
    "read2",
    "write2",
    "2addr",
    "read2st64",
    "write2st64",
    "stride64",
];

/// Modifiers that change what an instruction does in ways that the simulator lacks.
const LACKING: [&str; 4] = ["gds", "lds", "tfe", "scale_offset"];
/// Modifiers that make an access visible to other work-groups.
const COHERENT: [&str; 4] = ["glc", "sc0", "sc1", "scope"];

/// What the name of a load or store says.
struct Shape {
    size: usize,
    is_signed: bool,
    /// For an access to half a register, whether that is the high one.
    half: Option<bool>,
    /// For two accesses, by how many of their size the offsets count.
    pair_stride: Option<usize>,
}

impl Shape {
    fn of(parts: &Parts) -> Translated<Shape> {
        let pieces: Vec<_> = parts.name.split('_').collect();
        let size_of = |piece: &&str| SIZES.iter().find(|row| row.0.contains(piece));
        let is_known = pieces.iter().all(|piece| PLAIN.contains(piece) || size_of(piece).is_some());
        let row = pieces.iter().find_map(size_of).filter(|_| is_known);
        let &(_, size, is_signed) = row.ok_or_else(|| parts.unimplemented())?;
        let stride =
            if parts.name.contains("st64") || pieces.contains(&"stride64") { 64 } else { 1 };
        Ok(Shape {
            size,
            is_signed,
            half: pieces.contains(&"d16").then(|| pieces.contains(&"hi")),
            pair_stride: parts.modifier("offset0").map(|_| stride),
        })
    }

    /// How the bytes that were loaded become a dword.
    fn extension(&self) -> Bits {
        Bits::take(0, 8 * self.size.min(4) as u32, self.is_signed && self.size < 4)
    }

    fn write(&self, row: usize) -> Write {
        let shift = if self.half == Some(true) { 16 } else { 0 };
        let changed = if self.half.is_some() { 0xffff << shift } else { !0 };
        let part = (self.size < 4)
            .then(|| (Bits::put(shift, 8 * self.size as u32, self.is_signed), changed));
        Write { row, part }
    }
}

pub fn translate(translator: &Translator, parts: &Parts) -> Translated {
    if let Some(modifier) = LACKING.into_iter().find(|name| parts.number(name) != 0) {
        return Err(parts.lacks(&format!("with {modifier}")));
    }
    if parts.name.starts_with("s_") {
        return scalar_load(parts).map(Op::ScalarLoad);
    }
    let mut op = Transfer {
        kind: Kind::Load,
        address: address(translator, parts)?,
        offsets: smallvec![parts.number("offset") as i32],
        size: 0,
        sent: SmallVec::new(),
        received: SmallVec::new(),
        is_wide_and_coherent: false,
    };
    let rows = |operands: &mut dyn Iterator<Item = &Operand>| {
        let runs =
            operands.map(|operand| translator.row(operand).map(|row| row..row + dwords(operand)));
        Translated::Ok(
            runs.collect::<Translated<Vec<_>>>()?.into_iter().flatten().collect::<Vec<_>>(),
        )
    };
    let sent =
        rows(&mut ["vdata", "data0", "data1"].into_iter().filter_map(|name| parts.named(name)))?;
    let received = rows(&mut parts.results.iter())?;
    match parts.instruction.class() {
        Class::Atomic => atomic(parts, &mut op, &sent, &received)?,
        class => plain(parts, &mut op, class == Class::Load, &sent, &received)?,
    }
    Ok(Op::Transfer(Box::new(op)))
}

fn plain(
    parts: &Parts,
    op: &mut Transfer,
    is_load: bool,
    sent: &[usize],
    received: &[usize],
) -> Translated<()> {
    let shape = Shape::of(parts)?;
    op.size = shape.size;
    if let Some(stride) = shape.pair_stride {
        let offset = |name| parts.number(name) as i32 * (stride * shape.size) as i32;
        op.offsets = smallvec![offset("offset0"), offset("offset1")];
    } else if matches!(op.address, Address::Buffer { .. }) && shape.size > 4 {
        // A buffer's range is checked for each dword.
        op.offsets = (0..shape.size as i32).step_by(4).map(|at| op.offsets[0] + at).collect();
        op.size = 4;
    }
    op.is_wide_and_coherent =
        op.size == 16 && COHERENT.into_iter().any(|name| parts.number(name) != 0);

    let (registers, count) =
        (if is_load { received } else { sent }, op.offsets.len() * op.size.div_ceil(4));
    if registers.len() != count || count > MOST {
        return Err(parts.unimplemented());
    }
    if is_load {
        op.received = registers.iter().map(|&row| shape.write(row)).collect();
    } else {
        let shift = if shape.half == Some(true) { 16 } else { 0 };
        op.kind = Kind::Store;
        op.sent = registers.iter().enumerate().map(|(index, &row)| (index, row, shift)).collect();
    }
    Ok(())
}

fn atomic(parts: &Parts, op: &mut Transfer, sent: &[usize], received: &[usize]) -> Translated<()> {
    let name = parts.name.replace("_rtn", "");
    let name = name.split_once("_atomic_").map(|pair| pair.1).or(name.strip_prefix("ds_"));
    let (operation, size) = name.and_then(atomic::named).ok_or_else(|| parts.unimplemented())?;
    let dwords = size / 4;
    (op.kind, op.size) = (Kind::Atomic(operation), size);
    // Each operand has two rows of the data, whatever its size.
    let places = sent.iter().take(2 * dwords).enumerate();
    op.sent = places.map(|(index, &row)| (index / dwords * 2 + index % dwords, row, 0)).collect();
    op.received = received.iter().take(dwords).map(|&row| Write::whole(row)).collect();
    Ok(())
}

fn address(translator: &Translator, parts: &Parts) -> Translated<Address> {
    let vector = parts.named("vaddr").or(parts.named("addr"));
    let row = vector.map(|operand| translator.row(operand)).transpose()?;
    let scalar = parts.named("saddr").or(parts.named("soffset"));
    let base =
        scalar.map(|operand| parts.scalar(operand)).transpose()?.unwrap_or(Source::Constant(0));
    let unit = parts.name.split('_').next().unwrap_or_default();
    Ok(match (unit, row) {
        ("ds", _) => Address::Short { base, row, space: Space::Local },
        ("scratch", _) => Address::Short { base, row, space: Space::Private },
        ("flat" | "global", Some(row)) if vector.map(dwords) == Some(2) => {
            Address::Pointer { row, is_flat: unit == "flat" }
        }
        ("global", _) => Address::Based { base, row },
        ("buffer", _) => {
            let descriptor =
                parts.place(parts.named("srsrc").ok_or_else(|| parts.unimplemented())?)?;
            let (is_indexed, has_offset) = (parts.number("idxen") != 0, parts.number("offen") != 0);
            let offset_row = row.filter(|_| has_offset).map(|row| row + usize::from(is_indexed));
            Address::Buffer { descriptor, base, index: row.filter(|_| is_indexed), row: offset_row }
        }
        _ => return Err(parts.unimplemented()),
    })
}

fn scalar_load(parts: &Parts) -> Translated<ScalarLoad> {
    let is_buffer = parts.name.starts_with("s_buffer_load_");
    let base = parts.named("sbase").filter(|_| is_buffer || parts.name.starts_with("s_load_"));
    let (base, shape) = (base.ok_or_else(|| parts.unimplemented())?, Shape::of(parts)?);
    let register_offset =
        parts.named("soffset").map(|operand| parts.scalar(operand)).transpose()?;
    Ok(ScalarLoad {
        base: parts.place(base)?,
        is_buffer,
        register_offset: register_offset.unwrap_or(Source::Constant(0)),
        offset: match parts.named("displacement").map(|operand| operand.value) {
            Some(Value::Immediate(offset)) => offset as i32,
            _ => parts.number("offset") as i32,
        },
        size: shape.size as u8,
        extension: shape.extension(),
        destination: parts.place(parts.result(0)?)?,
    })
}
