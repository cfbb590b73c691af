//! `gcnkit kernels`: the resources of each kernel.

mod csv;
mod text;

use std::cmp::Reverse;
use std::io::{self, Write};

use anyhow::Result;
use gcnkit::inspect::{Detail, KernelInfo, Metric, Subject};
use gcnkit::output::ordered;

use crate::cli::console::{BOLD, Console, JsonList, Status, Stream};
use crate::cli::scan::{note_if_empty, scan};
use crate::cli::select::Inputs;
use crate::cli::table::{Rendered, one_line};

/// Show each kernel's registers, spills, LDS, scratch, code size and occupancy
#[derive(clap::Args)]
pub struct Args {
    /// Sort, worst first, by spills, vgpr_spills, sgpr_spills, occupancy, vgprs, agprs, sgprs, lds,
    /// scratch, code_size or wave_size; or by name or target
    #[arg(long, value_name = "KEY", value_parser = Order::parse)]
    sort: Option<Order>,
    /// Add each kernel's arguments
    #[arg(long)]
    args: bool,
    /// Add where each kernel spills and where it needs the most registers, by source line
    #[arg(long, conflicts_with = "csv")]
    spills: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print JSON, which `diff` takes as a baseline
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone)]
enum Order {
    Name,
    Target,
    Worst(Vec<&'static Metric>),
}

impl Order {
    fn parse(key: &str) -> Result<Self, &'static str> {
        match key.to_ascii_lowercase().as_str() {
            "name" | "demangled" => Ok(Self::Name),
            "target" => Ok(Self::Target),
            key => Some(Metric::named(key))
                .filter(|found| !found.is_empty())
                .map(Self::Worst)
                .ok_or("no such key; see --help"),
        }
    }

    fn sort(&self, kernels: &mut [KernelInfo]) {
        match self {
            Self::Name => kernels.sort_by(|a, b| a.demangled.cmp(&b.demangled)),
            Self::Target => kernels.sort_by_cached_key(|kernel| kernel.target.clone()),
            Self::Worst(metrics) => kernels.sort_by_cached_key(|kernel| {
                Reverse(metrics.iter().map(|metric| metric.badness(kernel)).collect::<Vec<_>>())
            }),
        }
    }
}

/// How kernels are shown.
#[derive(Clone, Copy)]
enum Form {
    Json,
    Csv,
    Text(text::Layout),
}

/// Some kernels in that form, made on any thread.
enum Piece {
    Json(Vec<u8>),
    Csv(Vec<u8>),
    Text(Rendered),
}

impl Form {
    fn render(self, kernels: &[KernelInfo]) -> Piece {
        match self {
            Self::Json => Piece::Json(JsonList::encode(kernels)),
            Self::Csv => Piece::Csv(csv::rows(kernels)),
            Self::Text(layout) => Piece::Text(text::render(kernels, layout)),
        }
    }
}

struct Printer {
    list: JsonList,
    pieces: usize,
}

impl Printer {
    fn print(&mut self, out: &mut Stream, heading: Option<String>, piece: Piece) -> io::Result<()> {
        self.pieces += 1;
        match piece {
            Piece::Json(text) => self.list.write(out, &text),
            Piece::Csv(text) => out.write_all(&text),
            Piece::Text(table) => {
                if let Some(heading) = heading {
                    out.write_all(if self.pieces > 1 { b"\n" } else { b"" })?;
                    out.styled(BOLD, one_line(&heading))?;
                    writeln!(out)?;
                }
                table.print(out)
            }
        }
    }
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let query = args.inputs.query();
    let detail = Detail { args: args.args, code_hash: args.json, spills: args.spills };
    // Whole images get a table each; a sorted or chosen list is one table.
    let is_one_list = args.sort.is_some() || query.kernel.is_some();
    let form = match (args.json, args.csv) {
        (true, _) => Form::Json,
        (_, true) => Form::Csv,
        _ => Form::Text(text::Layout { width: console.out.width, names_image: is_one_list }),
    };
    if args.csv {
        console.out.write_all(&csv::titles(args.args))?;
    }
    let mut printer = Printer { list: JsonList::new("kernels"), pieces: 0 };
    let survey = if is_one_list {
        let mut kernels = Vec::new();
        let gather = |_: &mut _, _, found| {
            kernels.extend(found);
            Ok(())
        };
        let survey = scan(&query, console, |subject| subject.kernels(detail), gather)?;
        args.sort.inspect(|order| order.sort(&mut kernels));
        let step = if let Form::Text(_) = form { usize::MAX } else { 1024 };
        let print = |piece| printer.print(&mut console.out, None, piece);
        ordered::map(kernels.chunks(step), || (), |(), kernels| form.render(kernels), print)?;
        survey
    } else {
        let render = |subject: &mut Subject<'_>| {
            subject
                .kernels(detail)
                .map(|kernels| (!kernels.is_empty()).then(|| form.render(&kernels)))
        };
        scan(&query, console, render, |out, image, piece| match piece {
            Some(piece) => Ok(printer.print(out, Some(image.to_string()), piece)?),
            None => Ok(()),
        })?
    };
    if args.json {
        printer.list.finish(&mut console.out)?;
    } else if printer.pieces == 0 && survey.images.count() > 0 && !survey.is_incomplete {
        console.note(format_args!(
            "{}: no AMDGPU code object or SPIR-V module with a kernel; `gcnkit ls` shows what is there",
            query.name()
        ));
    } else {
        note_if_empty(&query, &survey, console);
    }
    Ok(Status::Fine)
}
