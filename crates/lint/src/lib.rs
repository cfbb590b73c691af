//! Finds faults in AMD GPU machine code that no assembler reports: missing waits, hazards, and
//! registers or descriptors that are used wrongly.
//!
//! [`lint`] checks a code object against the [`RULES`] and returns a [`Report`] of [`Finding`]s. For
//! assembly source, assemble it with a line table first.
//!
//! ```
//! let source = r#"
//!     .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
//!     global_load_dword v1, v0, s[0:1]
//!     v_add_f32 v2, v1, v1
//! "#;
//! let options = gcnkit_asm::Options { debug: true, ..Default::default() };
//! let object = gcnkit_asm::assemble("add.s", source.as_bytes(), &options).output.unwrap();
//! let report = gcnkit_lint::lint(&object, &Default::default())?;
//! let finding = &report.findings[0];
//! assert_eq!(finding.rule.name, "missing-wait");
//! assert_eq!(finding.site.line.as_ref().unwrap().number, 4);
//! assert_eq!(finding.fix, "insert `s_waitcnt vmcnt(0)` before it");
//! # Ok::<(), gcnkit_object::Error>(())
//! ```
//!
//! `units` cuts the object into functions. `op` digests each distinct instruction once, into its
//! `traits` and the roles of its registers. `code` joins those to the control-flow graph, and each
//! module of `rules` reads the result.

mod calls;
mod code;
mod finding;
mod op;
mod rules;
mod traits;
mod units;

use std::convert::Infallible;

pub use finding::{Finding, Report, Site, SourceLine, Unchecked};
use gcnkit_object::{CodeObject, Error};
pub use rules::{RULES, Rule};

use code::Code;
use op::Digests;
use units::{Program, Unit};

/// What to check.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Rules whose findings are left out.
    pub allowed: &'a [&'static Rule],
    /// The symbol names of the only kernels or functions to check.
    pub only: Option<&'a [&'a [u8]]>,
    /// The wave size of code that has no descriptor. Without it, that is taken from the kernels
    /// beside it or from its use of EXEC.
    pub wave_size: Option<u32>,
}

/// Checks the code object in `bytes`, on all cores if it is large.
pub fn lint(bytes: &[u8], options: &Options<'_>) -> Result<Report, Error> {
    let object = CodeObject::parse(bytes)?;
    let program = Program::new(object, options.wave_size)?;
    let is_wanted = |name: &[u8]| options.only.is_none_or(|names| names.contains(&name));
    let units: Vec<_> = program.units.iter().filter(|unit| is_wanted(unit.function.name)).collect();

    let mut report = Report { functions: units.len(), ..Report::default() };
    let Ok(()) = gcnkit_output::ordered::map(
        gcnkit_output::weighted::jobs(units, |unit| unit.function.weight()),
        || Digests::new(program.target),
        |digests, units| check_all(&program, &units, digests),
        |part: Report| {
            report.findings.extend(part.findings);
            report.unchecked.extend(part.unchecked);
            report.partly_checked.extend(part.partly_checked);
            Ok::<(), Infallible>(())
        },
    );
    report.findings.extend(rules::check_descriptors(&program, is_wanted));
    report.findings.retain(|finding| !options.allowed.contains(&finding.rule));
    finding::add_lines(object, &mut report.findings);
    Ok(report)
}

fn check_all(program: &Program<'_>, units: &[&Unit<'_>], digests: &mut Digests) -> Report {
    let mut report = Report::default();
    for unit in units {
        let left_out = |why| Unchecked { function: unit.name(), why };
        match Code::new(program, unit, digests) {
            Ok(code) => {
                report.findings.extend(rules::check(&code));
                report.partly_checked.extend(code.gap.get().map(left_out));
            }
            Err(why) => report.unchecked.push(left_out(why)),
        }
    }
    report
}
