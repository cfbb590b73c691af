//! How a formula for one lane becomes a loop over all of them.

use crate::row::{Lanes, Row, join};

/// A row for each dword of the arguments, in order.
pub type Inputs<'a> = [&'a Row; 8];
/// The low and high half of the value, and the flag.
pub type Outputs = [Row; 3];
pub type Kernel = fn(Lanes, &Inputs, &mut Outputs);

/// What the pipeline must know of an argument or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    B16,
    B32,
    B64,
    /// Half precision in registers, and single precision in the kernel.
    F16,
    F32,
    F64,
    /// A bit of a mask of lanes.
    Flag,
    /// No operand, but a number that the instruction implies.
    Parameter,
    /// No operand, but the mask of the lanes below this one.
    LowerLanes,
}

impl Format {
    pub const fn dwords(self) -> usize {
        if matches!(self, Format::B64 | Format::F64 | Format::LowerLanes) { 2 } else { 1 }
    }

    pub fn is_16_bits(self) -> bool {
        matches!(self, Format::B16 | Format::F16)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Format::F16 | Format::F32 | Format::F64)
    }
}

/// See [`Format::F16`].
#[derive(Clone, Copy)]
pub struct Half(pub f32);

/// See [`Format::Parameter`].
#[derive(Clone, Copy)]
pub struct Parameter(pub u32);

/// See [`Format::LowerLanes`].
#[derive(Clone, Copy)]
pub struct LowerLanes(pub u64);

/// A type that formulas take.
pub trait Argument {
    const FORMAT: Format;
    fn from_dwords(low: u32, high: u32) -> Self;
}

/// A type that formulas give: a value, a flag, or both.
pub trait Outcome {
    const FORMAT: Format;
    const HAS_FLAG: bool;
    fn put(self, out: &mut Outputs, lane: usize);
}

macro_rules! arguments {
    ($($type:ty: $format:ident, |$bits:ident| $value:expr;)*) => {$(
        impl Argument for $type {
            const FORMAT: Format = Format::$format;

            #[inline(always)]
            fn from_dwords(low: u32, high: u32) -> Self {
                let $bits = join(high, low);
                $value
            }
        }
    )*};
}

arguments! {
    u16: B16, |bits| bits as u16;
    i16: B16, |bits| bits as i16;
    u32: B32, |bits| bits as u32;
    i32: B32, |bits| bits as i32;
    u64: B64, |bits| bits;
    i64: B64, |bits| bits as i64;
    Half: F16, |bits| Half(f32::from_bits(bits as u32));
    f32: F32, |bits| f32::from_bits(bits as u32);
    f64: F64, |bits| f64::from_bits(bits);
    bool: Flag, |bits| bits as u32 != 0;
    Parameter: Parameter, |bits| Parameter(bits as u32);
    LowerLanes: LowerLanes, |bits| LowerLanes(bits);
}

macro_rules! outcomes {
    ($($type:ty: |$value:ident| $bits:expr;)*) => {$(
        impl Outcome for $type {
            const FORMAT: Format = <$type as Argument>::FORMAT;
            const HAS_FLAG: bool = false;

            #[inline(always)]
            fn put(self, out: &mut Outputs, lane: usize) {
                let $value = self;
                let bits = $bits as u64;
                out[0][lane] = bits as u32;
                if size_of::<Self>() == 8 {
                    out[1][lane] = (bits >> 32) as u32;
                }
            }
        }
    )*};
}

outcomes! {
    u16: |value| value;
    i16: |value| value as u16;
    u32: |value| value;
    i32: |value| value as u32;
    u64: |value| value;
    i64: |value| value;
    Half: |value| value.0.to_bits();
    f32: |value| value.to_bits();
    f64: |value| value.to_bits();
}

impl Outcome for bool {
    const FORMAT: Format = Format::Flag;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn put(self, out: &mut Outputs, lane: usize) {
        out[2][lane] = if self { u32::MAX } else { 0 };
    }
}

impl<T: Outcome> Outcome for (T, bool) {
    const FORMAT: Format = T::FORMAT;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn put(self, out: &mut Outputs, lane: usize) {
        self.0.put(out, lane);
        self.1.put(out, lane);
    }
}

/// A row of a table of instructions.
pub struct Definition {
    /// A name followed by ` clamp` is that of an integer instruction that saturates.
    pub names: &'static [&'static str],
    pub arguments: &'static [Format],
    pub result: Format,
    pub has_flag: bool,
    pub kernel: Kernel,
}

/// Makes a table of [`Definition`]s from rows of names and a formula for one lane.
///
/// The arguments are the sources in the order of the text. Where those run out come the destination
/// (for `v_fmac_f32`) or `vcc` (for `v_div_fmas_f32`).
macro_rules! definitions {
    ($($($name:literal)+ ($($argument:tt: $type:ty),*) -> $result:ty = $formula:expr;)*) => {
        &[$($crate::op::vector::kernel::Definition {
            names: &[$($name),+],
            arguments: &[$(<$type as $crate::op::vector::kernel::Argument>::FORMAT),*],
            result: <$result as $crate::op::vector::kernel::Outcome>::FORMAT,
            has_flag: <$result as $crate::op::vector::kernel::Outcome>::HAS_FLAG,
            kernel: |lanes, inputs, out| {
                use $crate::op::vector::kernel::{Argument, Outcome};
                lanes.vectorized(out, #[inline(always)] move |out| {
                    let inputs = *inputs;
                    lanes.each(#[inline(always)] |lane| {
                        let mut _at = 0;
                        $(
                            let (low, high) = (inputs[_at][lane], inputs[_at + 1][lane]);
                            let $argument = <$type>::from_dwords(low, high);
                            _at += <$type as Argument>::FORMAT.dwords();
                        )*
                        <$result>::put($formula, out, lane);
                    });
                });
            },
        }),*]
    };
}

pub(super) use definitions;
