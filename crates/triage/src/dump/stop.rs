//! Why a saved wave had stopped, from its exception flags.

use super::layout::Layout;
use crate::Registers;
use crate::memory::{bit, bits};

/// By their bit among the flags.
const MATH: [&str; 7] = [
    "fp_invalid_operation",
    "fp_input_denormal",
    "fp_divide_by_0",
    "fp_overflow",
    "fp_underflow",
    "fp_inexact",
    "int_divide_by_0",
];

pub fn reasons(layout: &Layout, registers: &Registers, ttmp6: u32) -> Vec<String> {
    let named = |name| registers.named(name).unwrap_or(0) as u32;
    // The flags of math and watchpoints are sticky, so they count only where they are enabled.
    let (flags, math, is_watched) = match registers.named("trapsts") {
        Some(flags) => {
            let (flags, mode) = (flags as u32, named("mode"));
            (flags, flags & mode >> 12, flags & 0x7080 != 0 && bit(mode, 19))
        }
        None => {
            let (flags, enabled) = (named("excp_flag_priv"), named("trap_ctrl"));
            let math = named("excp_flag_user") & enabled;
            (flags, math, flags & 0xf != 0 && bit(enabled, 7))
        }
    };
    let [page, address, illegal] = layout.fault_bits;
    let trap = bits(ttmp6, (28, 25));
    let [step, start, end] =
        layout.step_bits.map_or([false; 3], |all| all.map(|index| bit(flags, index)));
    let all = [
        ("memory_violation", bit(flags, page)),
        ("address_error", bit(flags, address) && !bit(flags, page)),
        ("illegal_instruction", bit(flags, illegal)),
        ("breakpoint", trap == 1),
        ("assert_trap", trap == 2),
        ("debug_trap", trap == 3),
        ("trap", trap > 3 || start || end),
        ("watchpoint", is_watched),
        ("single_step", step),
    ];
    let math = MATH.into_iter().zip(0..).map(|(name, index)| (name, bit(math, index)));
    all.into_iter().chain(math).filter(|row| row.1).map(|row| row.0.into()).collect()
}
