//! What is wrong with the debug information of a binary.

use std::path::Path;
use std::sync::Arc;

use gcnkit_driver::{Format, Rule, can_pair, is_writable};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{HostAudit, ImageAudit, PdbAudit, PdbStatus};
use crate::DebugFormat;

/// One thing that is wrong, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// `device-missing`, `host-missing`, `unpaired`, `pdb-missing`, `pdb-mismatch`, `no-cfi` or
    /// `debug-in-wheel`.
    pub rule: &'static str,
    /// What is wrong.
    pub message: String,
    /// The flags, or the command, that mend it. Empty if none do.
    pub fix: String,
    /// The member of an archive or wheel that it is about.
    pub member: Option<String>,
    /// The indices of the images that it is about.
    pub images: Vec<usize>,
    /// The source files whose commands it is about.
    pub sources: Vec<String>,
    /// The bytes that the fix would save.
    pub bytes: Option<u64>,
}

impl Finding {
    /// The one in `list` that says this, which is added if it is new.
    pub(super) fn in_list<'a>(
        list: &'a mut Vec<Self>,
        rule: &'static str,
        message: &str,
        fix: &str,
    ) -> &'a mut Self {
        let known = list.iter().position(|found| found.message == message && found.fix == fix);
        let at = known.unwrap_or_else(|| {
            list.push(Self { rule, message: message.into(), fix: fix.into(), ..Self::default() });
            list.len() - 1
        });
        &mut list[at]
    }
}

/// What is wrong with one image: the rule, the message and the fix.
type Flaw = (&'static str, &'static str, &'static str);

/// Only a file with device code has findings.
pub(super) fn of_file(path: &Path, hosts: &[HostAudit], images: &[ImageAudit]) -> Vec<Finding> {
    let is_wheel = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("whl"));
    // Members of an archive may share a name, but not a place in memory.
    let by_place: FxHashMap<_, _> =
        hosts.iter().map(|host| (Arc::as_ptr(&host.place), host)).collect();
    let mut findings = Vec::new();
    for group in images.chunk_by(|one, next| Arc::ptr_eq(&one.place, &next.place)) {
        let host = by_place.get(&Arc::as_ptr(&group[0].place));
        // A release wheel is meant to leave its PDBs out, and then has no host information.
        let is_stripped = |pdb: &PdbAudit| is_wheel && pdb.status == PdbStatus::Missing;
        let host = host.filter(|host| !host.pdb.as_ref().is_some_and(is_stripped));
        let mut found: Vec<_> =
            host.and_then(|host| of_pdb(host.pdb.as_ref()?)).into_iter().collect();
        for image in group {
            if let Some((rule, message, fix)) =
                flaw(host.map_or(Format::None, |host| host.format), image)
            {
                Finding::in_list(&mut found, rule, message, fix).images.push(image.info.index);
            }
        }
        let member = &group[0].info.member;
        findings
            .extend(found.into_iter().map(|finding| Finding { member: member.clone(), ..finding }));
    }
    if is_wheel && !images.is_empty() {
        findings.extend(shipped(hosts, images));
    }
    findings
}

fn flaw(host: Format, image: &ImageAudit) -> Option<Flaw> {
    const DWARF: &str = "-Xarch_device -gdwarf";
    if let Some((triple, format)) = &image.request {
        if !is_writable(triple, *format) {
            let message =
                "the device's bitcode asks only for CodeView, which its back end drops at the link";
            return Some((Rule::Unpaired.into(), message, DWARF));
        }
        let fix = if host.has_dwarf() { DWARF } else { "-Xarch_device -gcodeview" };
        return (host != Format::None && !can_pair(host, triple, *format)).then_some((
            Rule::Unpaired.into(),
            "the device's debug format isn't the host's",
            fix,
        ));
    }
    if image.info.debug == DebugFormat::None && image.has_code && host != Format::None {
        // With CodeView on the host, the likely cause is a -gcodeview that reached the device.
        let is_displaced = host.has_codeview() && image.info.target.starts_with("gfx");
        let fix = if is_displaced { DWARF } else { "-Xarch_device -g" };
        return Some((
            Rule::DeviceMissing.into(),
            "the host has debug information and the device doesn't",
            fix,
        ));
    }
    let message = "some functions have no call frame information, so a backtrace stops in them";
    (image.without_cfi > 0).then_some(("no-cfi", message, "gcnkit edit --add-cfi"))
}

fn of_pdb(PdbAudit { path, id, status, found }: &PdbAudit) -> Option<Finding> {
    let (rule, message) = match (status, found) {
        (PdbStatus::Matches, _) => return None,
        (_, Some(found)) => {
            ("pdb-mismatch", format!("{found} isn't the PDB of this link, whose ID is {id}"))
        }
        (_, None) => {
            ("pdb-missing", format!("its PDB is missing: not beside it, and not at {path}"))
        }
    };
    let fix = "link with /DEBUG /PDBALTPATH:%_PDB%, and keep that PDB beside it".to_owned();
    Some(Finding { rule, message, fix, ..Finding::default() })
}

/// The debug information in a wheel, a finding for each side.
fn shipped(hosts: &[HostAudit], images: &[ImageAudit]) -> impl Iterator<Item = Finding> {
    let finding = |side: &str, fix: &str, sizes: &mut dyn Iterator<Item = u64>| Finding {
        rule: "debug-in-wheel",
        message: format!("the wheel ships debug information for the {side}"),
        fix: fix.to_owned(),
        bytes: Some(sizes.fold(0, u64::saturating_add)),
        ..Finding::default()
    };
    let described: Vec<_> =
        images.iter().filter(|image| image.info.debug != DebugFormat::None).collect();
    let of_device = Finding {
        images: described.iter().map(|image| image.info.index).collect(),
        ..finding(
            "device",
            "-Xarch_device -g0",
            &mut described.iter().filter_map(|image| image.debug_size),
        )
    };
    let of_host = finding(
        "host",
        "-g0, or strip it and leave PDBs out",
        &mut hosts.iter().map(|host| host.debug_size),
    );
    let of_host = Some(of_host).filter(|finding| finding.bytes > Some(0));
    of_host.into_iter().chain(Some(of_device).filter(|finding| !finding.images.is_empty()))
}
