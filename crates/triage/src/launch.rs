//! Sets a logged launch against its kernel's metadata.

use gcnkit_container::Image;
use gcnkit_demangle::demangle;
use gcnkit_object::{CodeObject, KernelMetadata};

use crate::Shape;
use crate::report::{Launch, LaunchCheck};

/// Adds a check to each of `launches` whose kernel is in `bytes`.
pub fn check(launches: &mut [Launch], image: &Image, bytes: &[u8]) {
    let Some(object) = CodeObject::parse(bytes).ok().filter(|_| !launches.is_empty()) else {
        return;
    };
    let lds_pool = object.target().map(|target| target.processor.resources.lds_pool);
    for kernel in object.kernels().unwrap_or_default() {
        let (kernel, demangled) = (&kernel.metadata, demangle(&kernel.metadata.name));
        for launch in launches.iter_mut() {
            let name = launch.kernel.trim_end_matches(" [clone .kd]").trim_end_matches(".kd");
            let is_bare_name =
                demangled.strip_prefix(name).is_some_and(|rest| rest.starts_with('('));
            if name == kernel.name || name == demangled || is_bare_name {
                launch.checks.push(LaunchCheck {
                    file: image.place.to_string(),
                    target: image.target.clone(),
                    findings: findings(kernel, launch.shape, lds_pool),
                });
            }
        }
    }
}

fn findings(kernel: &KernelMetadata, shape: Option<Shape>, lds_pool: Option<u32>) -> Vec<String> {
    let mut findings = shape.map(|shape| misfits(kernel, shape, lds_pool)).unwrap_or_default();
    if kernel.uses_dynamic_stack {
        findings.push("the kernel's stack has no known bound, so it may have overflowed".into());
    }
    findings
}

/// What is wrong with launching `kernel` in `shape`, on a GPU with `lds_pool` bytes of LDS.
pub fn misfits(kernel: &KernelMetadata, shape: Shape, lds_pool: Option<u32>) -> Vec<String> {
    let Shape { grid, workgroup_size, private_size, group_size } = shape;
    let mut findings = Vec::new();
    let items = workgroup_size.into_iter().fold(1, u32::saturating_mul);
    if grid.contains(&0) || items == 0 {
        findings.push("a size of the grid or of a work-group is 0".into());
    }
    if let Some(most) = kernel.max_group_size.filter(|&most| items > most) {
        findings.push(format!(
            "a work-group has {items} work-items, but the kernel was compiled for at most {most}"
        ));
    }
    if let Some(required) = kernel.required_group_size.filter(|&required| items != required) {
        findings.push(format!(
            "a work-group has {items} work-items, but the kernel requires {required}"
        ));
    }
    if let Some(needed) = kernel.lds.filter(|&needed| group_size < needed) {
        findings.push(format!(
            "the launch gives {group_size} bytes of LDS, but the kernel needs {needed}"
        ));
    }
    if let Some(pool) = lds_pool.filter(|&pool| group_size > pool) {
        findings
            .push(format!("the launch asks for {group_size} bytes of LDS, but the GPU has {pool}"));
    }
    if let Some(needed) = kernel.scratch.filter(|&needed| private_size < needed) {
        findings.push(format!(
            "the launch gives {private_size} bytes of scratch a lane, but the kernel needs {needed}"
        ));
    }
    findings
}
