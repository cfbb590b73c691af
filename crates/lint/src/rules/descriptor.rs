//! A kernel's descriptor, against its metadata, its code and itself.

use gcnkit_object::Symbol;
use gcnkit_object::descriptor::{ENTRY_OFFSET, Field, Role};
use rustc_hash::FxHashSet;

use super::DESCRIPTOR_MISMATCH;
use crate::units::{Launch, Program};
use crate::{Finding, Site};

/// What is wrong, and the fix.
type Fault = (String, String);

/// The hardware ignores the low bits of a kernel's address.
const ENTRY_ALIGNMENT: u64 = 256;

/// The findings in the descriptors of the kernels whose names pass `is_wanted`.
pub fn check(program: &Program<'_>, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<Finding> {
    // Version 2 has a header of another layout in place of a descriptor.
    if program.object.version().is_some_and(|version| version < 3) {
        return Vec::new();
    }
    let finding = |name: &[u8], symbol: Option<Symbol<'_>>, (message, fix): Fault| {
        let section =
            symbol.and_then(|symbol| symbol.section).filter(|_| program.object.is_relocatable());
        let site =
            Site { address: symbol.map_or(0, |symbol| symbol.value), section, ..Site::default() };
        let function = String::from_utf8_lossy(name).into();
        Finding { rule: DESCRIPTOR_MISMATCH, function, site, cause: None, message, fix }
    };
    let mut findings = Vec::new();
    for launch in program.launches.iter().filter(|launch| is_wanted(launch.name())) {
        let faults = faults(program, launch).into_iter();
        findings.extend(faults.map(|fault| finding(launch.name(), launch.entry, fault)));
    }
    let listed: FxHashSet<_> =
        program.launches.iter().map(|launch| launch.kernel.metadata.symbol.as_bytes()).collect();
    for symbol in program.descriptors.iter().filter(|symbol| !listed.contains(symbol.name)) {
        let name = symbol.name.strip_suffix(b".kd").unwrap_or_default();
        let fault = (
            "the kernel has a descriptor, but the metadata doesn't list it".into(),
            "add it to amdhsa.kernels".into(),
        );
        findings.extend(is_wanted(name).then(|| finding(name, Some(*symbol), fault)));
    }
    findings
}

fn faults(program: &Program<'_>, launch: &Launch<'_>) -> Vec<Fault> {
    if launch.kernel.descriptor.is_none() {
        return vec![(
            format!(
                "the metadata names the descriptor {}, which isn't there",
                launch.kernel.metadata.symbol
            ),
            "correct .symbol, or add an .amdhsa_kernel block".into(),
        )];
    }
    let mut faults = [against_metadata(launch), against_itself(program, launch)].concat();
    faults.extend(arguments(launch).into_iter().chain(entry(program, launch)));
    faults
}

fn arguments(launch: &Launch<'_>) -> Option<Fault> {
    let metadata = &launch.kernel.metadata;
    let ends =
        metadata.arguments().ok()?.into_iter().map(|one| one.offset.saturating_add(one.size));
    let (end, size) = (ends.max()?, metadata.kernarg_size?);
    (end > size).then(|| {
        (
            format!("the arguments end at byte {end}, past the {size} of their segment"),
            format!("raise .kernarg_segment_size and .amdhsa_kernarg_size to {end}"),
        )
    })
}

fn against_metadata(launch: &Launch<'_>) -> Vec<Fault> {
    let metadata = &launch.kernel.metadata;
    let field = |directive| (directive, launch.field(directive));
    // A descriptor may leave the size of the arguments at 0, for "not given".
    let kernarg_size = launch.field(".amdhsa_kernarg_size").filter(|&size| size != 0);
    let equal = [
        (".group_segment_fixed_size", metadata.lds, field(".amdhsa_group_segment_fixed_size")),
        (
            ".private_segment_fixed_size",
            metadata.scratch,
            field(".amdhsa_private_segment_fixed_size"),
        ),
        (".kernarg_segment_size", metadata.kernarg_size, (".amdhsa_kernarg_size", kernarg_size)),
        (".wavefront_size", metadata.wave_size, (".amdhsa_wavefront_size32", launch.wave_size())),
        (
            ".uses_dynamic_stack",
            metadata.uses_dynamic_stack.then_some(1),
            field(".amdhsa_uses_dynamic_stack"),
        ),
    ];
    let at_most = [
        (".vgpr_count", metadata.vgprs, (".amdhsa_next_free_vgpr", launch.vgprs())),
        (".sgpr_count", metadata.sgprs, (".amdhsa_next_free_sgpr", launch.sgprs())),
    ];
    let rows = equal.map(|row| (row, true)).into_iter().chain(at_most.map(|row| (row, false)));
    let fault =
        |((key, said, (directive, set)), is_exact): ((_, Option<u32>, (_, Option<u32>)), _)| {
            let (said, set) = (said?, set?);
            (said > set || is_exact && said < set).then(|| {
                (
                    format!("the metadata has {key} {said}, but the descriptor gives {set}"),
                    format!("make {key} and {directive} agree"),
                )
            })
        };
    rows.filter_map(fault).collect()
}

fn against_itself(program: &Program<'_>, launch: &Launch<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    let taken = |field: &Field| match field.role {
        Role::UserSgprs(each) => {
            Some(field.bits?.read(launch.kernel.descriptor?) * u32::from(each))
        }
        _ => None,
    };
    let enabled: u32 = Field::all(program.target.processor).filter_map(taken).sum();
    if let Some(count) = launch.field(".amdhsa_user_sgpr_count").filter(|&count| count < enabled) {
        faults.push((
            format!("the descriptor enables {enabled} user SGPRs, but counts {count}"),
            format!("raise .amdhsa_user_sgpr_count to {enabled}"),
        ));
    }
    if let Some((offset, all)) =
        launch.accum_offset().zip(launch.vgprs()).filter(|(at, all)| at > all)
    {
        faults.push((
            format!("the descriptor starts the AGPRs at {offset}, past its {all} registers"),
            "lower .amdhsa_accum_offset, or raise .amdhsa_next_free_vgpr".into(),
        ));
    }
    let scratch = launch.field(".amdhsa_private_segment_fixed_size").unwrap_or(0);
    let switches =
        [".amdhsa_enable_private_segment", ".amdhsa_system_sgpr_private_segment_wavefront_offset"];
    if let Some(switch) =
        switches.iter().find(|switch| scratch > 0 && launch.field(switch) == Some(0))
    {
        faults.push((
            format!("the descriptor asks for {scratch} bytes of scratch, but doesn't enable it"),
            format!("set {switch} to 1"),
        ));
    }
    faults
}

/// Whether the descriptor leads to the kernel's code. Before linking, a relocation does.
fn entry(program: &Program<'_>, launch: &Launch<'_>) -> Option<Fault> {
    let (descriptor, code) = (launch.descriptor?.value, launch.entry?.value);
    let distance = i64::from_le_bytes(*launch.kernel.descriptor?[ENTRY_OFFSET..].first_chunk()?);
    let start = descriptor.wrapping_add_signed(distance);
    if !program.object.is_relocatable() && start != code {
        return Some((
            format!("the descriptor starts the kernel at {start:#x}, but its code is at {code:#x}"),
            "link the code object again".into(),
        ));
    }
    (code % ENTRY_ALIGNMENT != 0).then(|| {
        (
            format!("the kernel's code isn't aligned to {ENTRY_ALIGNMENT} bytes"),
            "put `.p2align 8` before its label".into(),
        )
    })
}
