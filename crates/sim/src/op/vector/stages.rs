//! The steps before and after a kernel, each over a whole row.

use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use num_traits::Float;

use super::float;
use super::kernel::{Format, Outputs};
use crate::Wave;
use crate::row::{Lanes, Row, join};

/// Moves a field of a dword, and then clears and flips bits.
#[derive(Clone, Copy, PartialEq)]
pub struct Bits {
    left: u32,
    right: u32,
    is_signed: bool,
    and: u32,
    xor: u32,
}

impl Bits {
    pub const WHOLE: Bits = Bits { left: 0, right: 0, is_signed: false, and: !0, xor: 0 };

    /// Takes the `width` bits at `shift`.
    pub fn take(shift: u32, width: u32, is_signed: bool) -> Bits {
        Bits { left: 32 - shift - width, right: 32 - width, is_signed, ..Bits::WHOLE }
    }

    /// Puts the low `width` bits at `shift`, with zeros below them.
    pub fn put(shift: u32, width: u32, is_signed: bool) -> Bits {
        Bits { left: 32 - width, right: 32 - width - shift, is_signed, ..Bits::WHOLE }
    }

    /// Then clears the bits of `absolute`, and flips those of `negated`.
    pub fn signs(self, absolute: u32, negated: u32) -> Bits {
        Bits { and: self.and & !absolute, xor: self.xor ^ negated, ..self }
    }

    #[inline(always)]
    pub fn apply(self, value: u32) -> u32 {
        let top = value << (self.left % 32);
        let right = self.right % 32;
        (if self.is_signed { (top as i32 >> right) as u32 } else { top >> right }) & self.and
            ^ self.xor
    }
}

/// How a row of results goes into a register.
#[derive(Clone, Copy)]
pub struct Write {
    pub row: usize,
    /// For part of a dword, where the value goes and which bits of the register change.
    pub part: Option<(Bits, u32)>,
}

impl Write {
    pub fn whole(row: usize) -> Write {
        Write { row, part: None }
    }

    /// Into one half of a register, keeping the other.
    pub fn half(row: usize, is_high: bool) -> Write {
        let shift = if is_high { 16 } else { 0 };
        Write { row, part: Some((Bits::put(shift, 16, false), 0xffff << shift)) }
    }

    /// Writes the lanes that are set in `active`, or all.
    #[inline(always)]
    pub fn apply(self, wave: &mut Wave, values: &Row, active: Option<&Row>) {
        let (lanes, register) = (wave.lanes, &mut wave.vectors[self.row]);
        match (self.part, active) {
            (None, None) => lanes.update(register, [values], |_, [new]| new),
            (None, Some(active)) => {
                lanes.update(register, [values, active], |old, [new, active]| {
                    blend(old, new, active)
                });
            }
            (Some(part), _) => write_part(lanes, register, part, values, active),
        }
    }
}

#[inline(always)]
pub fn blend(old: u32, new: u32, changed: u32) -> u32 {
    old & !changed | new & changed
}

#[inline(never)]
fn write_part(
    lanes: Lanes,
    register: &mut Row,
    (bits, changed): (Bits, u32),
    values: &Row,
    active: Option<&Row>,
) {
    let active = active.unwrap_or(&const { Row::splat(!0) });
    lanes.vectorized(
        register,
        #[inline(always)]
        move |register| {
            lanes.each(|lane| {
                register[lane] =
                    blend(register[lane], bits.apply(values[lane]), changed & active[lane]);
            });
        },
    );
}

/// The lanes of `mask` for [`Write::apply`].
#[inline(always)]
pub fn selection(lanes: Lanes, mask: u64, buffer: &mut Row) -> Option<&Row> {
    if mask == lanes.all() {
        return None;
    }
    lanes.spread(mask, buffer);
    Some(buffer)
}

/// From half precision to single.
#[inline(always)]
pub fn widen(lanes: Lanes, row: &mut Row) {
    let (mut halves, count) = ([0; 64], lanes.count());
    lanes.each(|lane| halves[lane % 64] = row[lane] as u16);
    let singles = bytemuck::cast_slice_mut(&mut row.0[..count]);
    halves[..count].reinterpret_cast::<f16>().convert_to_f32_slice(singles);
}

/// From single precision to half.
#[inline(always)]
pub fn narrow(lanes: Lanes, row: &mut Row) {
    let (mut halves, count) = ([f16::ZERO; 64], lanes.count());
    halves[..count].convert_from_f32_slice(bytemuck::cast_slice(&row.0[..count]));
    lanes.each(|lane| row[lane] = halves[lane % 64].to_bits().into());
}

#[inline(always)]
pub fn flush(lanes: Lanes, row: &mut Row) {
    lanes.each(|lane| row[lane] = float::flushed(f32::from_bits(row[lane])).to_bits());
}

/// Applies `omod` and `clamp`, under which a NaN becomes 0.
pub fn modify(lanes: Lanes, format: Format, scale: Option<f32>, clamps: bool, out: &mut Outputs) {
    fn modified<F: Float + From<f32>>(value: F, scale: Option<f32>, clamps: bool) -> F {
        let value = scale.map_or(value, |scale| value * scale.into() + F::zero());
        match clamps {
            true if value > F::zero() => value.min(F::one()),
            true => F::zero(),
            false => value,
        }
    }
    let [low, high, _] = out;
    lanes.each(|lane| match format {
        Format::F64 => {
            let value = f64::from_bits(join(high[lane], low[lane]));
            let bits = modified(value, scale, clamps).to_bits();
            (low[lane], high[lane]) = (bits as u32, (bits >> 32) as u32);
        }
        _ => low[lane] = modified(f32::from_bits(low[lane]), scale, clamps).to_bits(),
    });
}
