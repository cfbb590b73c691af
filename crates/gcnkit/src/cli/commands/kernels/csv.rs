//! Kernels as CSV.

use std::borrow::Cow;

use gcnkit::inspect::KernelInfo;
use serde::Serialize;

use crate::cli::table::one_line;

#[derive(Default, Serialize)]
struct Row<'a> {
    image: usize,
    target: Cow<'a, str>,
    name: Cow<'a, str>,
    demangled: Cow<'a, str>,
    vgprs: Option<u32>,
    agprs: Option<u32>,
    sgprs: Option<u32>,
    vgpr_spills: Option<u32>,
    sgpr_spills: Option<u32>,
    lds: Option<u32>,
    scratch: Option<u32>,
    wave_size: Option<u32>,
    code_size: Option<u32>,
    occupancy: Option<u32>,
    limited_by: Option<&'a str>,
    file: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<String>,
}

/// Keeps a spreadsheet from running text as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let text = one_line(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text
    }
}

impl<'a> From<&'a KernelInfo> for Row<'a> {
    fn from(kernel: &'a KernelInfo) -> Self {
        let known = |bytes: Option<u32>| bytes.map_or("?".to_owned(), |bytes| bytes.to_string());
        let args = kernel.args.as_ref().map(|args| {
            let each: Vec<_> = args
                .iter()
                .map(|arg| {
                    format!("{}:{}:{}", known(arg.offset), known(arg.size), one_line(&arg.kind))
                })
                .collect();
            each.join(" ")
        });
        Self {
            image: kernel.image,
            target: inert(&kernel.target),
            name: inert(&kernel.name),
            demangled: inert(&kernel.demangled),
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            sgprs: kernel.sgprs,
            vgpr_spills: kernel.vgpr_spills,
            sgpr_spills: kernel.sgpr_spills,
            lds: kernel.lds,
            scratch: kernel.scratch,
            wave_size: kernel.wave_size,
            code_size: kernel.code_size,
            occupancy: kernel.occupancy,
            limited_by: kernel.limited_by.as_deref(),
            file: inert(&kernel.file),
            args,
        }
    }
}

fn write<'a>(rows: impl Iterator<Item = Row<'a>>, with_titles: bool) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().has_headers(with_titles).from_writer(Vec::new());
    // Flat rows always serialise, and a vector takes any write.
    rows.for_each(|row| _ = writer.serialize(row));
    writer.into_inner().unwrap_or_default()
}

/// The first line, which is there even if no kernel is.
pub fn titles(with_args: bool) -> Vec<u8> {
    let sample = Row { args: with_args.then(String::new), ..Row::default() };
    write([sample].into_iter(), true)
        .split_inclusive(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default()
        .to_vec()
}

pub fn rows(kernels: &[KernelInfo]) -> Vec<u8> {
    write(kernels.iter().map(Row::from), false)
}
