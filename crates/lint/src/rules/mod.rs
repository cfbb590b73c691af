//! The rules. A new one is a row of [`RULES`], and either a row of `hazards/table.rs` or a function
//! in [`CHECKS`] that reports it.

mod allocation;
mod control;
mod convention;
mod descriptor;
pub mod hazards;
mod replay;
mod undefined;
mod waits;

pub use descriptor::check as check_descriptors;

use crate::Finding;
use crate::code::Code;

/// A kind of fault.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// The name by which it is reported and allowed.
    pub name: &'static str,
    /// What it finds.
    pub summary: &'static str,
}

impl Rule {
    /// The rule of this name.
    pub fn by_name(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }
}

macro_rules! rules {
    ($($constant:ident $name:literal $summary:literal)*) => {
        $(const $constant: &Rule = &Rule { name: $name, summary: $summary };)*
        /// Every rule.
        pub const RULES: &[&Rule] = &[$($constant),*];
    };
}

rules! {
    MISSING_WAIT        "missing-wait"        "A register, or LDS, is used before the wait for its load"
    BARRIER_WAIT        "barrier-wait"        "A barrier is reached with a write to LDS outstanding"
    WAIT_STATES         "wait-states"         "Two instructions are too close together"
    MASK_WAIT_STATES    "mask-wait-states"    "A lane mask is read sooner after its write than LLVM would"
    MATRIX_HAZARD       "matrix-hazard"       "An instruction is too close to a matrix or dot product"
    ALU_HAZARD          "alu-hazard"          "A dependency that gfx10, gfx11 or gfx12 doesn't detect"
    ERRATUM             "erratum"             "An instruction that one GPU gets wrong"
    XNACK_REPLAY        "xnack-replay"        "A run of memory instructions overwrites what its replay would read"
    REGISTER_RANGE      "register-range"      "A register is past what the descriptor allocates"
    UNDEFINED_REGISTER  "undefined-register"  "A register is read before anything wrote it"
    CALLEE_SAVED        "callee-saved"        "A function returns with a register changed that it must keep"
    DESCRIPTOR_MISMATCH "descriptor-mismatch" "A descriptor disagrees with the metadata, the code or itself"
    BAD_BRANCH          "bad-branch"          "A branch goes into the middle of an instruction, or out of the code"
    FALLS_OFF_END       "falls-off-end"       "A path runs past the end of its function"
    INVALID_INSTRUCTION "invalid-instruction" "A path reaches a word that is no instruction of this GPU"
}

/// What is run on each function.
const CHECKS: &[fn(&Code<'_>) -> Vec<Finding>] = &[
    waits::check,
    hazards::check_distances,
    hazards::check_sequences,
    hazards::check_errata,
    replay::check,
    allocation::check,
    undefined::check,
    convention::check,
    control::check,
];

/// The findings in one function, by address.
pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let mut findings: Vec<_> = CHECKS.iter().flat_map(|check| check(code)).collect();
    findings.sort_by_key(|finding| finding.site.address);
    findings
}
