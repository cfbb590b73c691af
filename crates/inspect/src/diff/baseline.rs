//! Saved `kernels --json` output as one side of a diff.

use std::collections::BTreeSet;

use gcnkit_container::Input;
use gcnkit_demangle::demangle;
use serde::Deserialize;

use crate::{Error, KernelInfo, Query};

/// The newest format that this build reads. It reads all older ones too.
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Deserialize)]
struct Baseline {
    kernels: Vec<KernelInfo>,
}

/// The kernels in `input` that `query` selects, or `None` if `input` isn't JSON.
pub fn read_baseline(input: &Input, query: &Query) -> Result<Option<Vec<KernelInfo>>, Error> {
    // PowerShell's `>` writes UTF-16, which `decode` knows by its mark.
    let decode = |bytes| encoding_rs::UTF_8.decode(bytes).0;
    let bytes = input.bytes();
    if !decode(&bytes[..bytes.len().min(1024)]).trim_start().starts_with('{') {
        return Ok(None);
    }
    let (file, text) = (&input.place().file, decode(bytes));
    let unusable =
        |why| Error::unusable(file, format_args!("not the output of `kernels --json`: {why}"));
    let Header { version } = serde_json::from_str(&text).map_err(unusable)?;
    if version > VERSION {
        return Err(Error::unusable(
            file,
            format_args!("its format is version {version}, which needs a newer gcnkit"),
        ));
    }
    let Baseline { mut kernels } = serde_json::from_str(&text).map_err(unusable)?;
    for kernel in kernels.iter_mut().filter(|kernel| kernel.demangled.is_empty()) {
        kernel.demangled = demangle(&kernel.name).into_owned();
    }
    let targets: BTreeSet<_> = kernels.iter().map(|kernel| kernel.target.clone()).collect();
    let selected = select(kernels, query);
    if selected.is_empty() && !targets.is_empty() {
        let why = format!(
            "no kernel matches the selection; there are kernels for {}",
            Vec::from_iter(targets).join(", ")
        );
        return Err(Error::NothingSelected { inputs: query.name(), why });
    }
    Ok(Some(selected))
}

/// As [`Query::run`] would. A baseline has no bundles, so generic code stands in by kernel name.
fn select(mut kernels: Vec<KernelInfo>, query: &Query) -> Vec<KernelInfo> {
    kernels.retain(|kernel| query.selection.image.is_none_or(|index| index == kernel.image));
    if let Some(gpu) = &query.selection.gpu {
        let mut best = rustc_hash::FxHashMap::default();
        for (kernel, fit) in
            kernels.iter().filter_map(|kernel| Some((kernel, gpu.fit(&kernel.target)?)))
        {
            let known = best.entry(kernel.name.clone()).or_insert(fit);
            *known = fit.min(*known);
        }
        kernels.retain(|kernel| {
            gpu.fit(&kernel.target).is_some_and(|fit| best.get(&kernel.name) == Some(&fit))
        });
    }
    match &query.kernel {
        Some(filter) => filter.keep(kernels, |kernel| &kernel.name),
        None => kernels,
    }
}
