//! This machine's GPUs, from the kernel driver's topology in sysfs.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use gcnkit_target::{Device, Processor, Setting, TargetId, Version};

use super::advice::posing_as;
use crate::Error;

/// Where Linux has the topology.
pub const KFD_TOPOLOGY: &str = "/sys/class/kfd/kfd/topology";

/// The bit of a node's `capability` that says that its SRAM has ECC on.
const SRAM_ECC: u64 = 1 << 26;

/// The different GPUs under `topology`, as the runtime sees them given the variables in
/// `environment`: `HSA_XNACK` and `HSA_OVERRIDE_GFX_VERSION`. Finding none is an error.
pub fn devices_in(
    topology: &Path,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Vec<Device>, Error> {
    let no_gpu = |why: &dyn std::fmt::Display| {
        Error::unusable(
            topology,
            format_args!("no AMD GPU found ({why}); name one with --gpu, such as --gpu gfx90a"),
        )
    };
    let entries = fs::read_dir(topology.join("nodes")).map_err(|why| no_gpu(&why))?;
    let mut nodes: Vec<u32> =
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    nodes.sort_unstable();
    let mut devices = Vec::new();
    for node in nodes {
        let file = topology.join(format!("nodes/{node}/properties"));
        // A container may not read the nodes of GPUs that it wasn't given.
        let Ok(text) = fs::read_to_string(&file) else { continue };
        let overridden =
            [format!("HSA_OVERRIDE_GFX_VERSION_{node}"), "HSA_OVERRIDE_GFX_VERSION".to_owned()];
        let overridden =
            overridden.iter().find_map(|name| environment(name).filter(|value| !value.is_empty()));
        let xnack = environment("HSA_XNACK").is_some_and(|value| value == "1");
        let device = read_node(&text, xnack, overridden.as_deref())
            .map_err(|why| Error::unusable(file, why))?;
        devices.extend(device.filter(|device| !devices.contains(device)));
    }
    if devices.is_empty() { Err(no_gpu(&"every node is a CPU")) } else { Ok(devices) }
}

/// `None` for a CPU.
fn read_node(text: &str, xnack: bool, overridden: Option<&str>) -> Result<Option<Device>, String> {
    let properties: HashMap<&str, u64> = text
        .lines()
        .filter_map(|line| {
            line.split_once(' ').and_then(|(key, value)| Some((key, value.trim().parse().ok()?)))
        })
        .collect();
    let property = |key| properties.get(key).copied().unwrap_or(0);
    let number = property("gfx_target_version");
    if number == 0 && property("simd_count") == 0 {
        return Ok(None);
    }
    let processor =
        by_version([number / 10_000, number / 100 % 100, number % 100]).ok_or_else(|| {
            format!("gfx_target_version {number} is no known GPU; name one with --gpu")
        })?;
    let mode =
        |has_mode: bool, on| if has_mode { Setting::from_bool(on) } else { Setting::Unsupported };
    let sramecc = mode(processor.has_sramecc, property("capability") & SRAM_ECC != 0);
    let device =
        Device { target: TargetId { processor, sramecc, xnack: mode(processor.has_xnack, xnack) } };
    let Some(text) = overridden else { return Ok(Some(device)) };
    let parts = text.split('.').map(|part| part.trim().parse().ok()).collect::<Option<Vec<u64>>>();
    let other = parts.and_then(|parts| by_version(parts.try_into().ok()?));
    Ok(Some(posing_as(
        device,
        other.ok_or_else(|| format!("HSA_OVERRIDE_GFX_VERSION={text} names no known GPU"))?,
    )))
}

fn by_version(parts: [u64; 3]) -> Option<&'static Processor> {
    let [major, minor, stepping] = parts.map(|part| u8::try_from(part).ok());
    Processor::by_version(Version { major: major?, minor: minor?, stepping: stepping? })
}
