//! The scalar unit's integer instructions. Its floating-point ones are those of the vector unit.

use super::Translated;
use super::operands::{Destination, Parts, Source, dwords, predicate};
use crate::Wave;
use crate::wave::place;
use gcnkit_isa::{Access, Value};

/// From two sources and `scc` to the result and the new `scc`.
type Compute = fn(u64, u64, u64) -> (u64, bool);

#[derive(Clone, Copy)]
pub struct Scalar {
    compute: Compute,
    /// The third is `scc`, or the relations of a comparison.
    sources: [Source; 3],
    destination: Destination,
    /// For an operation on `exec`, where its old value goes, or its new one.
    copy: Option<(Destination, bool)>,
}

impl Scalar {
    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave) {
        let [a, b, c] = self.sources;
        let (a, b, c) = (a.read(wave), b.read(wave), c.read(wave));
        let (value, scc) = (self.compute)(a, b, c);
        self.destination.write(wave, value);
        wave.set_scalar(place::SCC, scc.into());
        if let Some((destination, is_old)) = self.copy {
            destination.write(wave, if is_old { b } else { value });
        }
    }
}

pub fn translate(parts: &Parts) -> Translated<Option<Scalar>> {
    let comparison = predicate::split(&parts.name);
    let on_exec = ["_saveexec", "_wrexec"].into_iter().find(|piece| parts.name.contains(piece));
    let name = match (&comparison, on_exec) {
        (Some((name, _)), _) => name.clone(),
        (_, Some(piece)) => parts.name.replace(piece, ""),
        _ => parts.name.clone(),
    };
    let Some(&(_, compute)) = TABLE.iter().find(|row| row.0.contains(&name.as_str())) else {
        return Ok(None);
    };

    let mut sources = [Source::Constant(0), Source::Constant(0), Source::Dword(place::SCC)];
    let read_results = parts.results.iter().filter(|result| result.access == Access::ReadWrite);
    for (source, operand) in sources.iter_mut().zip(parts.sources.iter().chain(read_results)) {
        *source = match operand.value {
            Value::Immediate(bits) if name.ends_with("u32") => Source::Constant(bits as u16 as u64),
            Value::Immediate(bits) => Source::Constant(bits as i16 as u64),
            _ => parts.scalar(operand)?,
        };
    }
    // A constant of 32 bits is extended as a register is.
    if !name.contains("64") {
        for source in &mut sources {
            if let Source::Constant(value) = source {
                *value = *value as i32 as u64;
            }
        }
    }
    if let Some((_, relations)) = comparison {
        sources[2] = Source::Constant(relations.into());
    }

    let named = parts.results.first().map(|result| parts.destination(result)).transpose()?;
    let mut op = Scalar { compute, sources, destination: Destination::NONE, copy: None };
    match (named, on_exec) {
        (Some(named), Some(piece)) => {
            let is_pair = dwords(parts.result(0)?) > 1 || name.ends_with("64");
            op.sources[1] = if is_pair { Source::Pair } else { Source::Dword }(place::EXEC);
            op.destination = Destination { place: place::EXEC, is_pair };
            op.copy = Some((named, piece == "_saveexec"));
        }
        (Some(named), None) => op.destination = named,
        (None, _) => {}
    }
    Ok(Some(op))
}

/// What a row of the table gives: a value, which leaves `scc` alone, a new `scc`, or both.
trait Outcome {
    fn with(self, scc: bool) -> (u64, bool);
}

impl Outcome for bool {
    fn with(self, _: bool) -> (u64, bool) {
        (0, self)
    }
}

macro_rules! outcomes {
    ($($number:ty),*) => {$(
        impl Outcome for $number {
            fn with(self, scc: bool) -> (u64, bool) {
                (self as u64, scc)
            }
        }

        impl Outcome for ($number, bool) {
            fn with(self, _: bool) -> (u64, bool) {
                (self.0 as u64, self.1)
            }
        }
    )*};
}

outcomes!(u32, i32, u64, i64);

/// `value`, with `scc` set if it isn't zero.
fn tested<T: Default + PartialEq + Copy>(value: T) -> (T, bool) {
    (value, value != T::default())
}

/// A sum or difference in 64 bits as its low half, with `scc` set if there is more.
fn carried(wide: u64) -> (u32, bool) {
    (wide as u32, wide >> 32 != 0)
}

/// The number of a bit that was searched for among `bits`, or -1.
#[inline(always)]
pub fn found(position: u32, bits: u32) -> u32 {
    if position < bits { position } else { u32::MAX }
}

/// The field of `bits` bits that the low bits of `shape` place and its high half sizes.
fn field(value: i128, shape: u32, bits: u32, is_signed: bool) -> u64 {
    let (offset, width) = (shape % bits, (shape >> 16 & 0x7f).min(bits));
    let top = (value >> offset).unbounded_shl(128 - width);
    let unsigned = (top as u128).unbounded_shr(128 - width);
    if is_signed { top.unbounded_shr(128 - width) as u64 } else { unsigned as u64 }
}

/// A bit for each group of four that has any set, in the lowest bit of the group.
fn quads(value: u64) -> u64 {
    (value | value >> 1 | value >> 2 | value >> 3) & 0x1111_1111_1111_1111
}

fn quad_mask(value: u64) -> u64 {
    (0..16).fold(0, |mask, quad| mask | (quads(value) >> (4 * quad) & 1) << quad)
}

/// Each row has names, the sources with the types they are read as, and what it gives.
macro_rules! table {
    ($($($name:literal)+ ($($source:tt: $type:ty),*) = $value:expr;)*) => {
        &[$((&[$($name),+], |first, second, third| {
            let mut sources = [first, second, third].into_iter();
            $(let $source = sources.next().unwrap_or(0) as $type;)*
            Outcome::with($value, third != 0)
        })),*]
    };
}

/// A destination that is read too comes after the sources, and then comes `scc`.
static TABLE: &[(&[&str], Compute)] = table! {
    "s_mov_b32" "s_mov_b64" "s_movk_i32" (a: u64) = a;
    "s_cselect_b32" "s_cselect_b64" "s_cmov_b32" "s_cmov_b64" "s_cmovk_i32"
        (a: u64, b: u64, scc: u32) = if scc != 0 { a } else { b };

    "s_add_u32" "s_add_co_u32" (a: u32, b: u32) = a.overflowing_add(b);
    "s_sub_u32" "s_sub_co_u32" (a: u32, b: u32) = a.overflowing_sub(b);
    "s_add_i32" "s_add_co_i32" "s_addk_i32" "s_addk_co_i32" (a: i32, b: i32) = a.overflowing_add(b);
    "s_sub_i32" "s_sub_co_i32" (a: i32, b: i32) = a.overflowing_sub(b);
    "s_addc_u32" "s_add_co_ci_u32" (a: u32, b: u32, scc: u64) = carried(a as u64 + b as u64 + scc);
    "s_subb_u32" "s_sub_co_ci_u32"
        (a: u32, b: u32, scc: u64) = carried((a as u64).wrapping_sub(b as u64 + scc));
    "s_add_u64" (a: u64, b: u64) = a.wrapping_add(b);
    "s_sub_u64" (a: u64, b: u64) = a.wrapping_sub(b);
    "s_lshl1_add_u32" (a: u32, b: u32) = carried(((a as u64) << 1) + b as u64);
    "s_lshl2_add_u32" (a: u32, b: u32) = carried(((a as u64) << 2) + b as u64);
    "s_lshl3_add_u32" (a: u32, b: u32) = carried(((a as u64) << 3) + b as u64);
    "s_lshl4_add_u32" (a: u32, b: u32) = carried(((a as u64) << 4) + b as u64);
    "s_mul_i32" "s_mulk_i32" "s_mul_u64" (a: u64, b: u64) = a.wrapping_mul(b);
    "s_mul_hi_u32" (a: u32, b: u32) = (a as u64 * b as u64) >> 32;
    "s_mul_hi_i32" (a: i32, b: i32) = (a as i64 * b as i64) >> 32;
    "s_min_i32" (a: i32, b: i32) = (a.min(b), a < b);
    "s_min_u32" (a: u32, b: u32) = (a.min(b), a < b);
    "s_max_i32" (a: i32, b: i32) = (a.max(b), a >= b);
    "s_max_u32" (a: u32, b: u32) = (a.max(b), a >= b);
    "s_abs_i32" (a: i32) = tested(a.wrapping_abs());
    "s_absdiff_i32" (a: i32, b: i32) = tested(a.wrapping_sub(b).wrapping_abs());
    "s_sext_i32_i8" (a: i8) = a as i32;
    "s_sext_i32_i16" (a: i16) = a as i32;

    "s_not_b32" "s_not_b64" (a: u64) = tested(!a);
    "s_and_b32" "s_and_b64" (a: u64, b: u64) = tested(a & b);
    "s_or_b32" "s_or_b64" (a: u64, b: u64) = tested(a | b);
    "s_xor_b32" "s_xor_b64" (a: u64, b: u64) = tested(a ^ b);
    "s_nand_b32" "s_nand_b64" (a: u64, b: u64) = tested(!(a & b));
    "s_nor_b32" "s_nor_b64" (a: u64, b: u64) = tested(!(a | b));
    "s_xnor_b32" "s_xnor_b64" (a: u64, b: u64) = tested(!(a ^ b));
    "s_andn1_b32" "s_andn1_b64" (a: u64, b: u64) = tested(!a & b);
    "s_andn2_b32" "s_andn2_b64" (a: u64, b: u64) = tested(a & !b);
    "s_orn1_b32" "s_orn1_b64" (a: u64, b: u64) = tested(!a | b);
    "s_orn2_b32" "s_orn2_b64" (a: u64, b: u64) = tested(a | !b);

    "s_lshl_b32" (a: u32, b: u32) = tested(a.wrapping_shl(b));
    "s_lshl_b64" (a: u64, b: u32) = tested(a.wrapping_shl(b));
    "s_lshr_b32" (a: u32, b: u32) = tested(a.wrapping_shr(b));
    "s_lshr_b64" (a: u64, b: u32) = tested(a.wrapping_shr(b));
    "s_ashr_i32" (a: i32, b: u32) = tested(a.wrapping_shr(b));
    "s_ashr_i64" (a: i64, b: u32) = tested(a.wrapping_shr(b));
    "s_bfe_u32" (a: u32, b: u32) = tested(field(a.into(), b, 32, false));
    "s_bfe_i32" (a: i32, b: u32) = tested(field(a.into(), b, 32, true));
    "s_bfe_u64" (a: u64, b: u32) = tested(field(a.into(), b, 64, false));
    "s_bfe_i64" (a: i64, b: u32) = tested(field(a.into(), b, 64, true));
    "s_bfm_b32" (a: u32, b: u32) = (!u32::MAX.wrapping_shl(a)).wrapping_shl(b);
    "s_bfm_b64" (a: u32, b: u32) = (!u64::MAX.wrapping_shl(a)).wrapping_shl(b);
    "s_pack_ll_b32_b16" (a: u32, b: u32) = a & 0xffff | b << 16;
    "s_pack_lh_b32_b16" (a: u32, b: u32) = a & 0xffff | b & !0xffff;
    "s_pack_hl_b32_b16" (a: u32, b: u32) = a >> 16 | b << 16;
    "s_pack_hh_b32_b16" (a: u32, b: u32) = a >> 16 | b & !0xffff;

    "s_brev_b32" (a: u32) = a.reverse_bits();
    "s_brev_b64" (a: u64) = a.reverse_bits();
    "s_bcnt0_i32_b32" (a: u32) = tested(a.count_zeros());
    "s_bcnt0_i32_b64" (a: u64) = tested(a.count_zeros());
    "s_bcnt1_i32_b32" (a: u32) = tested(a.count_ones());
    "s_bcnt1_i32_b64" (a: u64) = tested(a.count_ones());
    "s_ff0_i32_b32" (a: u32) = found(a.trailing_ones(), 32);
    "s_ff0_i32_b64" (a: u64) = found(a.trailing_ones(), 64);
    "s_ff1_i32_b32" "s_ctz_i32_b32" (a: u32) = found(a.trailing_zeros(), 32);
    "s_ff1_i32_b64" "s_ctz_i32_b64" (a: u64) = found(a.trailing_zeros(), 64);
    "s_flbit_i32_b32" "s_clz_i32_u32" (a: u32) = found(a.leading_zeros(), 32);
    "s_flbit_i32_b64" "s_clz_i32_u64" (a: u64) = found(a.leading_zeros(), 64);
    "s_flbit_i32" "s_cls_i32" (a: i32) = found((a ^ a >> 31).leading_zeros(), 32);
    "s_flbit_i32_i64" "s_cls_i32_i64" (a: i64) = found((a ^ a >> 63).leading_zeros(), 64);
    "s_bitset0_b32" (bit: u32, old: u32) = old & !1u32.wrapping_shl(bit);
    "s_bitset0_b64" (bit: u32, old: u64) = old & !1u64.wrapping_shl(bit);
    "s_bitset1_b32" (bit: u32, old: u32) = old | 1u32.wrapping_shl(bit);
    "s_bitset1_b64" (bit: u32, old: u64) = old | 1u64.wrapping_shl(bit);
    "s_wqm_b32" "s_wqm_b64" (a: u64) = tested(quads(a) * 15);
    "s_quadmask_b32" (a: u32) = tested(quad_mask(a.into()));
    "s_quadmask_b64" (a: u64) = tested(quad_mask(a));
    "s_bitreplicate_b64_b32"
        (a: u64) = (0..32).fold(0u64, |pairs, bit| pairs | ((a >> bit & 1) * 3) << (2 * bit));

    "s_cmp_i32" (a: i32, b: i32, relations: u32) = predicate::holds(a, b, relations);
    "s_cmp_u32" (a: u32, b: u32, relations: u32) = predicate::holds(a, b, relations);
    "s_cmp_u64" (a: u64, b: u64, relations: u32) = predicate::holds(a, b, relations);
    "s_bitcmp0_b32" (a: u32, bit: u32) = a.wrapping_shr(bit) & 1 == 0;
    "s_bitcmp0_b64" (a: u64, bit: u32) = a.wrapping_shr(bit) & 1 == 0;
    "s_bitcmp1_b32" (a: u32, bit: u32) = a.wrapping_shr(bit) & 1 == 1;
    "s_bitcmp1_b64" (a: u64, bit: u32) = a.wrapping_shr(bit) & 1 == 1;
};
