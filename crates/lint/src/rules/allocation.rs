//! Registers past those that a kernel's descriptor has the hardware allocate.

use gcnkit_flow::Reg;
use gcnkit_isa::{Register, RegisterFile};
use gcnkit_object::descriptor::extra_sgprs;
use gcnkit_target::Setting;

use super::REGISTER_RANGE;
use crate::Finding;
use crate::code::Code;
use crate::units::Launch;

/// How many registers of one file a kernel has.
pub struct Limit {
    pub file: RegisterFile,
    pub count: u32,
    /// The directive that raises it.
    directive: &'static str,
    /// What that directive counts before the first of these registers.
    base: u32,
}

/// The limits of a kernel. `uses_vcc` matters where VCC lies at the top of the SGPRs.
pub fn limits(code: &Code<'_>, launch: &Launch<'_>, uses_vcc: bool) -> Vec<Limit> {
    const VGPRS: &str = ".amdhsa_next_free_vgpr";
    let limit = |file, count, directive, base| Limit { file, count, directive, base };
    let has_xnack = code.program.target.xnack == Setting::On;
    let reserved = extra_sgprs(code.processor(), uses_vcc, false, has_xnack);
    let scalars = launch.sgprs().map(|all| all.saturating_sub(reserved));
    let scalars =
        scalars.map(|count| limit(RegisterFile::Scalar, count, ".amdhsa_next_free_sgpr", 0));
    let vectors = launch.vgprs().map(|all| match launch.accum_offset() {
        Some(offset) if offset <= all => [
            limit(RegisterFile::Vector, offset, ".amdhsa_accum_offset", 0),
            limit(RegisterFile::Accumulator, all - offset, VGPRS, offset),
        ],
        _ => {
            [RegisterFile::Vector, RegisterFile::Accumulator].map(|file| limit(file, all, VGPRS, 0))
        }
    });
    vectors.into_iter().flatten().chain(scalars).collect()
}

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let Some(launch) = code.launch() else { return Vec::new() };
    let used = code.reads | code.writes;
    let uses_vcc = used.contains(Reg::scalar(Register::VCC as u8));
    let finding = |limit: &Limit| {
        let is_past = |register: &Reg| {
            let Register { file, index, .. } = register.register();
            file == limit.file && u32::from(index) >= limit.count
        };
        let highest = used.iter().filter(is_past).last()?.register();
        let first_past =
            |step: usize| (code.ops[step].reads | code.ops[step].writes).iter().find(is_past);
        let (step, register) =
            (0..code.ops.len()).find_map(|step| Some((step, first_past(step)?)))?;
        let kind = match limit.file {
            RegisterFile::Vector => "VGPRs",
            RegisterFile::Accumulator => "AGPRs",
            _ => "SGPRs",
        };
        let mut needed = limit.base + u32::from(highest.index) + 1;
        let mut also = "";
        if limit.directive == ".amdhsa_accum_offset" {
            (needed, also) = (needed.next_multiple_of(4), ", and .amdhsa_next_free_vgpr with it");
        }
        Some(code.finding(
            REGISTER_RANGE,
            (step, None),
            format!("{register} is past the {} {kind} that the descriptor allocates", limit.count),
            format!("the kernel uses up to {highest}: raise {} to {needed}{also}", limit.directive),
        ))
    };
    limits(code, launch, uses_vcc).iter().filter_map(finding).collect()
}
