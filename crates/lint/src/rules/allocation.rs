//! Registers past those that a kernel's descriptor has the hardware allocate.

use gcnkit_flow::{Reg, RegisterSet};
use gcnkit_isa::{Register, RegisterFile};
use gcnkit_object::descriptor::extra_sgprs;
use gcnkit_target::Setting;

use super::REGISTER_RANGE;
use crate::Finding;
use crate::code::Code;
use crate::traits::CALL;
use crate::units::Launch;

/// How many registers of one file a kernel has.
struct Limit {
    file: RegisterFile,
    count: u32,
    /// The directive that raises it.
    directive: &'static str,
    /// What that directive counts before the first of these registers.
    base: u32,
}

/// The limits of a kernel. `uses_vcc` matters where VCC lies at the top of the SGPRs.
fn limits(code: &Code<'_>, launch: &Launch<'_>, uses_vcc: bool) -> Vec<Limit> {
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

impl Limit {
    /// Those of `registers` that are past it.
    fn past(&self, registers: RegisterSet) -> impl Iterator<Item = Reg> {
        registers.iter().filter(|register| {
            let Register { file, index, .. } = register.register();
            file == self.file && u32::from(index) >= self.count
        })
    }

    fn describe(&self) -> String {
        let kind = match self.file {
            RegisterFile::Vector => "VGPRs",
            RegisterFile::Accumulator => "AGPRs",
            _ => "SGPRs",
        };
        format!("past the {} {kind} that the descriptor allocates", self.count)
    }

    fn fix(&self, highest: Reg) -> String {
        let mut needed = self.base + u32::from(highest.register().index) + 1;
        let mut also = "";
        if self.directive == ".amdhsa_accum_offset" {
            (needed, also) = (needed.next_multiple_of(4), ", and .amdhsa_next_free_vgpr with it");
        }
        format!("the kernel uses up to {highest}: raise {} to {needed}{also}", self.directive)
    }
}

pub fn check(code: &Code<'_>) -> Vec<Finding> {
    let Some(launch) = code.launch() else { return Vec::new() };
    let callees =
        if code.traits & CALL != 0 { code.program.callees(code.unit) } else { Vec::new() };
    let used =
        callees.iter().fold(code.reads | code.writes, |all, (_, usage)| all | usage.registers);
    let finding = |limit: &Limit| {
        let highest = limit.past(used).last()?;
        let own = code.ops.iter().enumerate().find_map(|(step, op)| {
            Some((step, format!("{} is", limit.past(op.reads | op.writes).next()?)))
        });
        let (step, subject) = own.or_else(|| {
            let (callee, _) =
                callees.iter().find(|(_, usage)| usage.registers.contains(highest))?;
            let call = code.ops.iter().position(|op| op.is(CALL))?;
            Some((call, format!("the kernel calls {}, whose {highest} is", callee.name())))
        })?;
        let message = format!("{subject} {}", limit.describe());
        Some(code.finding(REGISTER_RANGE, (step, None), message, limit.fix(highest)))
    };
    let uses_vcc = used.contains(Reg::scalar(Register::VCC as u8));
    limits(code, launch, uses_vcc).iter().filter_map(finding).collect()
}
