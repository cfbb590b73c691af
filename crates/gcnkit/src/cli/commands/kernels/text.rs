//! Kernels as a table.

use gcnkit::inspect::spills::{Site, Spills};
use gcnkit::inspect::{ArgumentInfo, KernelInfo, NextWave};

use crate::cli::table::{Rendered, Table, counted};

#[derive(Clone, Copy)]
pub struct Layout {
    /// The columns of the terminal.
    pub width: Option<usize>,
    /// Whether rows say which image they are from.
    pub names_image: bool,
}

#[rustfmt::skip]
const COLUMNS: &[&str] = &[
    "file", ">image", "target", ">vgpr", ">agpr", ">sgpr", ">spills", ">lds", ">scratch",
    ">wave", ">code", ">occ", "limit", "kernel",
];

pub fn render(kernels: &[KernelInfo], layout: Layout) -> Rendered {
    let has_files = kernels.windows(2).any(|pair| pair[0].file != pair[1].file);
    let has_agprs = kernels.iter().any(|kernel| kernel.agprs != Some(0) && !kernel.is_spirv());
    let is_all_spirv = kernels.iter().all(KernelInfo::is_spirv);
    let mut table = Table::new(COLUMNS);
    for kernel in kernels {
        table.cell(if has_files { &kernel.file } else { "" });
        if layout.names_image {
            table.number(kernel.image).cell(&kernel.target);
        } else {
            table.cell("").cell("");
        }
        if is_all_spirv {
            // No column of figures has anything to say, but for a required sub-group size.
            (0..6).for_each(|_| _ = table.cell(""));
            table.cell(kernel.wave_size.map(|lanes| lanes.to_string()).unwrap_or_default());
            table.cell("").cell("").cell("");
        } else {
            figures(&mut table, kernel, has_agprs);
        }
        table.cell(&kernel.demangled);
        if let Some(waves) = kernel.occupancy_with_lds_rounding {
            table.note(format!(
                "the hardware rounds LDS up, which lowers the occupancy to {}",
                counted(waves as usize, "wave")
            ));
        }
        kernel
            .args
            .iter()
            .flatten()
            .enumerate()
            .for_each(|(index, argument)| table.note(describe(index, argument)));
        kernel
            .spills
            .iter()
            .flat_map(|spills| describe_spills(spills))
            .for_each(|line| table.note(line));
    }
    table.render(layout.width)
}

fn figures(table: &mut Table, kernel: &KernelInfo, has_agprs: bool) {
    table.number::<u32>(kernel.vgprs);
    if has_agprs {
        table.number::<u32>(kernel.agprs)
    } else {
        table.cell("")
    };
    table.number::<u32>(kernel.sgprs);
    match (kernel.vgpr_spills, kernel.sgpr_spills) {
        (Some(0), Some(0)) => table.cell("0"),
        (Some(vector), Some(scalar)) => table.cell(format!("{vector}v+{scalar}s")),
        (either, other) => table.number::<u32>(either.or(other)),
    };
    table.number::<u32>(kernel.lds);
    match kernel.scratch {
        Some(fixed) if kernel.dynamic_stack => table.cell(format!("{fixed}+stack")),
        scratch => table.number::<u32>(scratch),
    };
    for figure in [kernel.wave_size, kernel.code_size, kernel.occupancy] {
        table.number::<u32>(figure);
    }
    table.cell(limit(kernel));
}

/// What limits the occupancy, and how much must go to gain a wave: `vgprs -5`.
fn limit(kernel: &KernelInfo) -> String {
    match (kernel.next_wave, kernel.limited_by.as_deref()) {
        (Some(NextWave { vgprs, sgprs, lds }), _) => {
            let cuts = [("vgprs", vgprs), ("lds", lds), ("sgprs", sgprs)]
                .into_iter()
                .filter(|&(_, cut)| cut > 0);
            cuts.map(|(name, cut)| format!("{name} -{cut}")).collect::<Vec<_>>().join(", ")
        }
        (None, limit) => limit.unwrap_or("-").to_owned(),
    }
}

fn describe(
    index: usize,
    ArgumentInfo { offset, size, kind, name, type_name, address_space }: &ArgumentInfo,
) -> String {
    let space = address_space.as_ref().map(|space| format!("({space})"));
    let words: Vec<_> = [Some(kind), space.as_ref(), type_name.as_ref(), name.as_ref()]
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    let [offset, size] =
        [offset, size].map(|known| known.map_or("-".to_owned(), |bytes| bytes.to_string()));
    format!("arg {index:<2}  offset {offset:<4}  size {size:<3}  {}", words.join(" "))
}

fn describe_spills(spills: &Spills) -> impl Iterator<Item = String> {
    let peak = spills.peak.iter().map(|peak| {
        let live = tally([(peak.vgprs, "VGPR"), (peak.agprs, "AGPR"), (peak.sgprs, "SGPR")]);
        format!("{}: the peak, with {live} live", place(&peak.site))
    });
    peak.chain(spills.sites.iter().map(|at| {
        let moves = tally([
            (at.vgpr_spills, "VGPR spill"),
            (at.vgpr_reloads, "VGPR reload"),
            (at.sgpr_spills, "SGPR spill"),
            (at.sgpr_reloads, "SGPR reload"),
        ]);
        format!("{}: {moves}", place(&at.site))
    }))
}

/// The counts that aren't zero.
fn tally(counts: impl IntoIterator<Item = (u32, &'static str)>) -> String {
    let each = counts
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, what)| counted(count as usize, what));
    each.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "no register".to_owned())
}

fn place(Site { address, loop_depth, file, line, inlined_at }: &Site) -> String {
    let source = file
        .as_ref()
        .zip(*line)
        .map_or_else(|| address.clone(), |(file, line)| format!("{file}:{line}"));
    let inlined = inlined_at.as_ref().map(|at| format!(", inlined at {at}")).unwrap_or_default();
    format!("{source}{inlined}, loop depth {loop_depth}")
}
