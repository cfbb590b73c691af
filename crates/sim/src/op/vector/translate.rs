//! From a vector instruction's operands and modifiers to passes through the pipeline.

use std::rc::Rc;

use gcnkit_isa::{Operand, Value};
use gcnkit_target::Generation;
use half::f16;
use smallvec::SmallVec;

use super::kernel::{Definition, Format, Kernel};
use super::{Bits, Fetch, Origin, Pass, Targets, Vector, Write};
use super::{convert, division, float, integer};
use crate::op::operands::{Parts, Source, dwords, is_vector, predicate};
use crate::op::shuffle::Shuffle;
use crate::op::{Op, Translated, Translator};
use crate::row::Row;
use crate::wave::place;

/// The first bit and the width of each SDWA selection.
const SELECTIONS: [(u32, u32); 7] = [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)];
/// What each `omod` multiplies by.
const SCALES: [Option<f32>; 4] = [None, Some(2.0), Some(4.0), Some(0.5)];
/// The moves that add `m0` to the number of their source (1), their destination (8) or both.
const RELATIVE: [(&str, u32); 3] =
    [("v_movrels_b32", 1), ("v_movreld_b32", 8), ("v_movrelsd_b32", 9)];
/// The beginnings of names that borrow a vector instruction's meaning for one scalar value.
const SCALAR_FORMS: [&str; 2] = ["v_s_", "s_"];

/// A row of the tables, as one instruction uses it.
struct Meaning {
    kernel: Kernel,
    arguments: SmallVec<[Format; 4]>,
    result: Format,
    has_flag: bool,
    parameter: u32,
    /// Whether `clamp` is left for the pipeline to apply.
    clamps: bool,
}

fn definition(name: &str) -> Option<&'static Definition> {
    let tables =
        [integer::DEFINITIONS, float::DEFINITIONS, convert::DEFINITIONS, division::DEFINITIONS];
    tables.into_iter().flatten().find(|definition| definition.names.contains(&name))
}

impl Meaning {
    fn of(parts: &Parts, name: &str) -> Translated<Meaning> {
        let implied = parts.modifier("bitop3").unwrap_or(parts.number("neg_lo")) as u32;
        let (name, parameter) = predicate::split(name).unwrap_or((name.into(), implied));
        let single = name.strip_suffix("_f16").filter(|stem| float::SAME_IN_HALF.contains(stem));
        let row = match single {
            Some(stem) => definition(&format!("{stem}_f32")),
            None => definition(&name),
        };
        let mut row = row.ok_or_else(|| parts.unimplemented())?;
        let clamps = parts.number("clamp") != 0;
        // On a comparison `clamp` only picks an exception, and a conversion saturates anyway.
        if clamps && !row.arguments.iter().chain([&row.result]).any(|format| format.is_float()) {
            row = definition(&format!("{name} clamp")).ok_or_else(|| parts.lacks("with clamp"))?;
        }
        let format = |own| if single.is_some() && own == Format::F32 { Format::F16 } else { own };
        Ok(Meaning {
            kernel: row.kernel,
            arguments: row.arguments.iter().copied().map(format).collect(),
            result: format(row.result),
            has_flag: row.has_flag,
            parameter,
            clamps: clamps && row.result.is_float(),
        })
    }
}

/// Which part of an operand an argument is, and what happens to its sign.
#[derive(Clone, Copy)]
struct View {
    operand: Operand,
    format: Format,
    first_dword: usize,
    bits: Bits,
}

impl View {
    /// The operand as its own modifiers give it.
    fn new(operand: Operand, format: Format, is_high: bool) -> View {
        let (first_dword, bits) = match is_high {
            true if format.is_16_bits() => (0, Bits::take(16, 16, false)),
            _ => (usize::from(is_high), Bits::WHOLE),
        };
        View { operand, format, first_dword, bits }
    }

    fn negated(mut self, is_negated: bool) -> View {
        self.operand.negated ^= is_negated;
        self
    }
}

struct Builder<'a> {
    translator: &'a mut Translator,
    parts: &'a Parts,
    is_shuffled: bool,
}

pub fn translate(translator: &mut Translator, parts: &Parts) -> Translated {
    let shuffle = Shuffle::dpp(parts)?.map(Box::new);
    let may_ignore_scale = translator.generation < Generation::Gfx11;
    let mut passes = Vec::new();
    let halves = parts.instruction.halves().map(|halves| halves.map(|half| Parts::of(&half)));
    for parts in halves.as_ref().map_or(std::slice::from_ref(parts), |halves| halves) {
        passes.extend(Builder { translator, parts, is_shuffled: shuffle.is_some() }.passes()?);
    }
    let relative = RELATIVE.iter().find(|row| row.0 == parts.name).map_or(0, |row| row.1);
    let is_plain = relative == 0 && shuffle.is_none() && passes.iter().all(Pass::is_plain);
    let modes = passes.iter().fold(0, |modes, pass| modes | pass.modes());
    let mut passes = passes.into_iter();
    Ok(Op::Vector(Rc::new(Vector {
        mnemonic: parts.instruction.mnemonic(),
        first: passes.next().ok_or_else(|| parts.unimplemented())?,
        second: passes.next().map(Box::new),
        shuffle,
        modes,
        may_ignore_scale,
        relative,
        is_plain,
    })))
}

impl Builder<'_> {
    fn passes(&mut self) -> Translated<Vec<Pass>> {
        let name = self.parts.name.as_str();
        if let Some(rest) = name.strip_prefix("v_pk_") {
            return [false, true].into_iter().map(|is_high| self.packed(rest, is_high)).collect();
        }
        if let Some(rest) = name.strip_prefix("v_swap_") {
            return [[0, 1], [1, 0]].into_iter().map(|order| self.swap(rest, order)).collect();
        }
        let scalar = SCALAR_FORMS.iter().find_map(|start| name.strip_prefix(start));
        Ok(vec![match scalar {
            Some(rest) => self.plain(&format!("v_{rest}"))?,
            None if name.starts_with("v_fma_mix") => self.mixed()?,
            None => self.plain(name)?,
        }])
    }

    fn plain(&mut self, name: &str) -> Translated<Pass> {
        let (parts, meaning) = (self.parts, Meaning::of(self.parts, name)?);
        if parts
            .modifier("op_sel_hi")
            .is_some_and(|high| high & 3 != 3 || parts.number("op_sel") != 0)
        {
            return Err(parts.lacks("with op_sel"));
        }
        let destination = parts.results.first().filter(|_| meaning.result != Format::Flag);
        let selects = |operand: &Operand, index| {
            operand.high_half.unwrap_or_else(|| parts.element("op_sel", index))
        };
        let mut views = Vec::new();
        for (index, (operand, &format)) in
            parts.sources.iter().chain(destination).zip(&meaning.arguments).enumerate()
        {
            let is_implied = index == parts.sources.len() && format != meaning.result;
            if is_implied || matches!(format, Format::Parameter | Format::LowerLanes) {
                break;
            }
            let mut view =
                View::new(*operand, format, format.is_16_bits() && selects(operand, index));
            if let Some(selection) = parts.modifier(["src0_sel", "src1_sel", ""][index.min(2)]) {
                let (shift, width) = self.selection(selection)?;
                view.bits = Bits::take(shift, width, operand.sign_extended);
            }
            // A dot product negates each half by itself.
            if meaning.result.is_float() && format == Format::B32 {
                let sign = |name, bit: u32| u32::from(parts.element(name, index)) << bit;
                view.bits = view.bits.signs(0, sign("neg_lo", 15) | sign("neg_hi", 31));
            }
            views.push(view.negated(format.is_float() && parts.element("neg_lo", index)));
        }

        let mut targets = match destination {
            Some(own) => self.targets(own, meaning.result, selects(own, parts.sources.len()))?,
            None => Targets::default(),
        };
        if meaning.has_flag {
            let named = parts.results.get(usize::from(destination.is_some()));
            let exec = parts.name.starts_with("v_cmpx").then_some(place::EXEC);
            targets.masks = [named.map(|mask| parts.place(mask)).transpose()?, exec];
            targets.scalar = parts.name.starts_with("s_").then_some(place::SCC);
        }
        self.pass(&meaning, &views, targets)
    }

    /// One half of a packed instruction.
    fn packed(&mut self, rest: &str, is_high: bool) -> Translated<Pass> {
        let (parts, meaning) = (self.parts, Meaning::of(self.parts, &format!("v_{rest}"))?);
        let (selects, negations) =
            if is_high { ("op_sel_hi", "neg_hi") } else { ("op_sel", "neg_lo") };
        let destination = parts.result(0)?;
        let mut views = Vec::new();
        if rest == "mov_b32" {
            let index = usize::from(is_high);
            views.push(View::new(
                *parts.source(index)?,
                Format::B32,
                parts.element("op_sel", index),
            ));
        } else {
            let operands = parts.sources.iter().chain([destination]);
            for (index, (operand, &format)) in operands.zip(&meaning.arguments).enumerate() {
                let reads_high =
                    parts.modifier(selects).map_or(is_high, |list| list >> index & 1 == 1);
                views.push(
                    View::new(*operand, format, reads_high)
                        .negated(parts.element(negations, index)),
                );
            }
        }
        let row = self.translator.row(destination)?;
        let write = match meaning.result.is_16_bits() {
            true => Write::half(row, is_high),
            false if dwords(destination) == 2 => Write::whole(row + usize::from(is_high)),
            false => return Err(parts.unimplemented()),
        };
        self.pass(&meaning, &views, only(write))
    }

    /// `v_fma_mix*`, whose sources are each of single or half precision.
    fn mixed(&mut self) -> Translated<Pass> {
        let (parts, mut meaning) = (self.parts, Meaning::of(self.parts, "v_fma_f32")?);
        let view = |(index, operand): (usize, &Operand)| match parts.element("op_sel_hi", index) {
            true => View::new(*operand, Format::F16, parts.element("op_sel", index)),
            false => View::new(as_single(*operand), Format::F32, false),
        };
        let views: Vec<_> = parts.sources.iter().enumerate().map(view).collect();
        let row = self.translator.row(parts.result(0)?)?;
        let write = match parts.name.as_str() {
            "v_fma_mix_f32" => Write::whole(row),
            name => {
                meaning.result = Format::F16;
                Write::half(row, name == "v_fma_mixhi_f16")
            }
        };
        self.pass(&meaning, &views, only(write))
    }

    /// One direction of `v_swap_*`.
    fn swap(&mut self, rest: &str, [from, to]: [usize; 2]) -> Translated<Pass> {
        let meaning = Meaning::of(self.parts, &format!("v_mov_{rest}"))?;
        let (from, to) = (self.parts.result(from)?, self.parts.result(to)?);
        let view = View::new(*from, meaning.result, from.high_half == Some(true));
        let targets = self.targets(to, meaning.result, to.high_half == Some(true))?;
        self.pass(&meaning, &[view], targets)
    }

    fn selection(&self, number: i64) -> Translated<(u32, u32)> {
        SELECTIONS.get(number as usize).copied().ok_or(crate::Reason::IllegalInstruction)
    }

    fn targets(&self, destination: &Operand, format: Format, is_high: bool) -> Translated<Targets> {
        const SIGN_EXTENDS: i64 = 1;
        const PRESERVES: i64 = 2;
        let parts = self.parts;
        if !is_vector(destination) {
            return Ok(Targets { scalar: Some(parts.place(destination)?), ..Targets::default() });
        }
        let row = self.translator.row(destination)?;
        // On gfx9, instructions that predate `op_sel` clear the high half, unless they accumulate.
        let keeps_other_half = self.translator.generation > Generation::Gfx9
            || parts.modifier("op_sel").is_some()
            || parts.name == "v_fmac_f16";
        let write =
            match parts.modifier("dst_sel").map(|number| self.selection(number)).transpose()? {
                Some((shift, width @ ..32)) => {
                    let unused = parts.number("dst_unused");
                    let changed = if unused == PRESERVES { !(!0 << width) << shift } else { !0 };
                    Write {
                        row,
                        part: Some((Bits::put(shift, width, unused == SIGN_EXTENDS), changed)),
                    }
                }
                None if format.is_16_bits() && keeps_other_half => Write::half(row, is_high),
                _ => Write::whole(row),
            };
        match (format.dwords(), dwords(destination)) {
            (1, 1) => Ok(only(write)),
            (2, 2) => {
                Ok(Targets { vectors: [Some(write), Some(Write::whole(row + 1))], ..only(write) })
            }
            _ => Err(parts.unimplemented()),
        }
    }

    /// Arguments that `views` has nothing for are those that the instruction implies.
    fn pass(&mut self, meaning: &Meaning, views: &[View], targets: Targets) -> Translated<Pass> {
        let mut fetches = Vec::new();
        for (index, &format) in meaning.arguments.iter().enumerate() {
            for dword in 0..format.dwords() {
                let source = index as u8;
                let implied =
                    |origin| Fetch { origin, is_shuffled: false, bits: None, format, source };
                fetches.push(match (views.get(index), format) {
                    (Some(view), _) => self.fetch(view, source, dword)?,
                    (None, Format::Flag) => implied(Origin::Scalar(Source::Pair(place::VCC), None)),
                    (None, Format::Parameter) => {
                        implied(Origin::Constant(self.translator.constant(meaning.parameter)))
                    }
                    (None, Format::LowerLanes) => {
                        let lower = |lane: usize| (!(u64::MAX << lane) >> (32 * dword)) as u32;
                        implied(Origin::Constant(Rc::new(Row(std::array::from_fn(lower)))))
                    }
                    _ => return Err(self.parts.unimplemented()),
                });
            }
        }
        let scale =
            SCALES[self.parts.number("omod") as usize % 4].filter(|_| meaning.result.is_float());
        let (kernel, format, clamps) = (meaning.kernel, meaning.result, meaning.clamps);
        Ok(Pass { kernel, fetches: fetches.into(), format, scale, clamps, targets })
    }

    fn fetch(&mut self, view: &View, source: u8, dword: usize) -> Translated<Fetch> {
        let View { operand, format, first_dword, mut bits } = *view;
        if dword + 1 == format.dwords() {
            let sign = |is_set| u32::from(is_set) << if format.is_16_bits() { 15 } else { 31 };
            bits = bits.signs(sign(operand.absolute), sign(operand.negated));
        }
        let dword = first_dword + dword;
        let origin = if is_vector(&operand) {
            if dword >= dwords(&operand) {
                return Err(self.parts.unimplemented());
            }
            Origin::Vector(self.translator.row(&operand)? + dword)
        } else {
            match self.parts.scalar(&operand)? {
                mask if format == Format::Flag => Origin::Scalar(mask, None),
                Source::Constant(value) => {
                    let value = std::mem::replace(&mut bits, Bits::WHOLE)
                        .apply((value >> (32 * dword)) as u32);
                    Origin::Constant(self.translator.constant(value))
                }
                scalar => Origin::Scalar(scalar, Some(32 * dword as u8)),
            }
        };
        let is_shuffled = self.is_shuffled && source == 0;
        Ok(Fetch {
            origin,
            is_shuffled,
            bits: (bits != Bits::WHOLE).then_some(bits),
            format,
            source,
        })
    }
}

fn only(write: Write) -> Targets {
    Targets { vectors: [Some(write), None], ..Targets::default() }
}

/// An operand whose inline constants were decoded as half precision, as single precision.
fn as_single(mut operand: Operand) -> Operand {
    const HALF_INVERSE_TAU: u64 = 0x3118;
    if let Value::Inline(bits @ 0x3000..0xc800) = operand.value {
        let value = match bits {
            HALF_INVERSE_TAU => std::f32::consts::TAU.recip(),
            _ => f16::from_bits(bits as u16).to_f32(),
        };
        operand.value = Value::Inline(value.to_bits().into());
    }
    operand
}
