//! Where in the source a kernel spills, and where it needs the most registers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gcnkit_flow::{Function, Liveness, RegisterSet, SpillKind};
use gcnkit_symbolize::{Address, Location, Symbolizer};
use serde::{Deserialize, Serialize};

use crate::KernelInfo;

/// The spills and the peak of one kernel, without the functions that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spills {
    /// The spills by source line or, with no line table, by basic block; the deepest loop first.
    pub sites: Vec<SpillSite>,
    /// The first instruction at which the most vector registers are live.
    pub peak: Option<Peak>,
}

/// A place in a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The address of its first instruction, as `0x…`.
    pub address: String,
    /// How many loops are around it.
    pub loop_depth: u32,
    /// Its source file.
    pub file: Option<String>,
    /// Its source line.
    pub line: Option<u32>,
    /// For inlined code, the kernel's own line that it was inlined at, as `file:line`.
    pub inlined_at: Option<String>,
}

/// The registers that the instructions of one site move.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct SpillSite {
    #[serde(flatten)]
    pub site: Site,
    pub vgpr_spills: u32,
    pub vgpr_reloads: u32,
    pub sgpr_spills: u32,
    pub sgpr_reloads: u32,
}

/// The registers that are live at one site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Peak {
    #[serde(flatten)]
    pub site: Site,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
}

impl Spills {
    pub(crate) fn find(
        kernel: &KernelInfo,
        function: &Function<'_>,
        symbolizer: &Symbolizer<'_>,
    ) -> Self {
        let (graph, spills) = gcnkit_flow::spills(function);
        let depths = graph.loop_depths();
        let section = function.section.map(|index| index as u32);
        let site_of = |step: usize| {
            locate(
                symbolizer,
                Address { value: graph.steps[step].address, section },
                depths[graph.block_of(step)],
            )
        };

        // Where the compiler counted none, what looks like a spill is a variable or a lane shuffle.
        let is_counted = |kind| match kind {
            SpillKind::VectorSpill | SpillKind::VectorReload => kernel.vgpr_spills != Some(0),
            SpillKind::ScalarSpill | SpillKind::ScalarReload => kernel.sgpr_spills != Some(0),
        };
        let mut sites: BTreeMap<_, SpillSite> = BTreeMap::new();
        for spill in spills.into_iter().filter(|spill| is_counted(spill.kind)) {
            let site = site_of(spill.step);
            let block = site.line.is_none().then(|| graph.block_of(spill.step));
            let key = (
                Reverse(site.loop_depth),
                site.inlined_at.clone(),
                site.file.clone(),
                site.line,
                block,
            );
            let sum =
                sites.entry(key).or_insert_with(|| SpillSite { site, ..SpillSite::default() });
            *match spill.kind {
                SpillKind::VectorSpill => &mut sum.vgpr_spills,
                SpillKind::VectorReload => &mut sum.vgpr_reloads,
                SpillKind::ScalarSpill => &mut sum.sgpr_spills,
                SpillKind::ScalarReload => &mut sum.sgpr_reloads,
            } += spill.registers;
        }
        let pressures =
            Liveness::new(&graph, RegisterSet::default()).pressures().into_iter().enumerate();
        let peak = pressures.min_by_key(|(_, live)| Reverse(live.vgprs + live.agprs));
        Self {
            sites: sites.into_values().collect(),
            peak: peak.map(|(step, live)| Peak {
                site: site_of(step),
                vgprs: live.vgprs,
                agprs: live.agprs,
                sgprs: live.sgprs,
            }),
        }
    }
}

fn locate(symbolizer: &Symbolizer<'_>, address: Address, loop_depth: u32) -> Site {
    let name = |location: Location<'_>| {
        Some((String::from_utf8_lossy(&location.file?.relative_path).into_owned(), location.line))
            .filter(|_| location.line > 0)
    };
    // The compiler gives many spills no line, so the one before them stands in.
    let own = symbolizer.nearest_line(address).and_then(|line| name(line.location));
    let outermost =
        symbolizer.frames(address).skip(1).last().and_then(|frame| name(frame.location));
    let (file, line) = own.unzip();
    let inlined_at = outermost.map(|(file, line)| format!("{file}:{line}"));
    Site { address: format!("{:#x}", address.value), loop_depth, file, line, inlined_at }
}
