//! The three instructions around the Newton steps of a correctly rounded division. They keep every
//! intermediate value normal, undo that with one rounding, and handle the special cases.

use num_traits::Float;

use super::kernel::{Definition, definitions};

trait Precision: Float {
    /// The power of two by which operands are scaled.
    const SCALE: Self;
    /// Exponents this far apart would let the quotient overflow on the way.
    const FAR_APART: i32;
    /// Up to this biased exponent of the numerator, a remainder could be denormal.
    const TINY: i32;
    fn biased_exponent(self) -> i32;
}

impl Precision for f32 {
    const SCALE: f32 = f32::from_bits((127 + 64) << 23);
    const FAR_APART: i32 = 96;
    const TINY: i32 = 23;

    #[inline(always)]
    fn biased_exponent(self) -> i32 {
        (self.to_bits() >> 23 & 0xff) as i32
    }
}

impl Precision for f64 {
    const SCALE: f64 = f64::from_bits((1023 + 128) << 52);
    const FAR_APART: i32 = 768;
    const TINY: i32 = 53;

    #[inline(always)]
    fn biased_exponent(self) -> i32 {
        (self.to_bits() >> 52 & 0x7ff) as i32
    }
}

/// `value`, which is one of the two operands, scaled; and whether the quotient is scaled too.
#[inline(always)]
fn scale<F: Precision>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let is_small = |value: F| value.abs() < F::min_positive_value();
    let (one, up, down) = (F::one(), F::SCALE, F::SCALE.recip());
    let only = |operand: F, factor: F| if value == operand { factor } else { one };
    let is_huge = denominator.abs() > F::min_positive_value().recip();
    let vanishes = numerator.abs() * up < denominator.abs() * (F::min_positive_value() * up);
    let (factor, is_scaled) = if (numerator == F::zero()) | (denominator == F::zero()) {
        (F::nan(), false)
    } else if numerator.biased_exponent() - denominator.biased_exponent() >= F::FAR_APART {
        (only(denominator, up), true)
    } else if is_small(denominator) {
        (up, false)
    } else if is_huge & vanishes {
        (only(denominator, down), true)
    } else if is_huge {
        (down, false)
    } else if vanishes {
        (only(numerator, up), true)
    } else if numerator.biased_exponent() <= F::TINY {
        (up, false)
    } else {
        (one, false)
    };
    (value * factor, is_scaled)
}

/// `a × b + c`, with the scaling undone before it is rounded.
#[inline(always)]
fn unscale<F: Precision>(a: F, b: F, c: F, is_scaled: bool) -> F {
    let sum = a.mul_add(b, c);
    let down = F::SCALE.recip();
    let factor = if !is_scaled {
        F::one()
    } else if c.abs() >= F::one() + F::one() {
        F::SCALE
    } else {
        down
    };
    // A denormal result is rounded again. If that is a tie, what the first rounding lost breaks it.
    let half_step = F::min_positive_value() * F::SCALE * F::epsilon() / (F::one() + F::one());
    let lost = a.mul_add(b, c - sum);
    let is_tie = (factor == down) & ((sum - sum * factor * F::SCALE).abs() == half_step);
    factor * if is_tie & (lost != F::zero()) { sum + half_step.copysign(lost) } else { sum }
}

#[inline(always)]
fn fix_up<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let is_special = |value: F| (value == F::zero()) | !value.is_finite();
    let plain = numerator / denominator;
    // With ordinary operands, only an overflow or underflow leaves no quotient.
    let has_failed = is_special(numerator) | is_special(denominator) | !quotient.is_finite();
    if has_failed { plain } else { quotient.copysign(plain) }
}

pub static DEFINITIONS: &[Definition] = definitions! {
    "v_div_scale_f32" (a: f32, b: f32, c: f32) -> (f32, bool) = scale(a, b, c);
    "v_div_scale_f64" (a: f64, b: f64, c: f64) -> (f64, bool) = scale(a, b, c);
    "v_div_fmas_f32" (a: f32, b: f32, c: f32, is_scaled: bool) -> f32 = unscale(a, b, c, is_scaled);
    "v_div_fmas_f64" (a: f64, b: f64, c: f64, is_scaled: bool) -> f64 = unscale(a, b, c, is_scaled);
    "v_div_fixup_f32" "v_div_fixup_legacy_f32" (a: f32, b: f32, c: f32) -> f32 = fix_up(a, b, c);
    "v_div_fixup_f64" (a: f64, b: f64, c: f64) -> f64 = fix_up(a, b, c);
};

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence that compilers emit.
    fn divide<F: Precision>(numerator: F, denominator: F) -> F {
        let (d, _) = scale(denominator, denominator, numerator);
        let (n, is_scaled) = scale(numerator, denominator, numerator);
        let inverse = (-d).mul_add(d.recip(), F::one()).mul_add(d.recip(), d.recip());
        let quotient = (-d).mul_add(n * inverse, n).mul_add(inverse, n * inverse);
        let unscaled = unscale((-d).mul_add(quotient, n), inverse, quotient, is_scaled);
        fix_up(unscaled, denominator, numerator)
    }

    #[test]
    fn the_usual_sequence_divides_as_the_host_does_across_the_whole_range() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200_000 {
            // Short significands make ties, and extreme exponents need the scaling.
            let [a, b] = [(); 2].map(|()| random.u32(..) & !0 << random.u32(..24));
            let (a, b) = (f32::from_bits(a), f32::from_bits(b));
            assert!(divide(a, b).to_bits() == (a / b).to_bits() || (a / b).is_nan(), "{a:e}/{b:e}");
            let [a, b] = [(); 2].map(|()| random.u64(..) & !0 << random.u32(..53));
            let (a, b) = (f64::from_bits(a), f64::from_bits(b));
            assert!(divide(a, b).to_bits() == (a / b).to_bits() || (a / b).is_nan(), "{a:e}/{b:e}");
        }
    }
}
