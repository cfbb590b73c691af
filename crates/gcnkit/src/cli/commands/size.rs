//! `gcnkit size`: where the bytes of device code go.

use std::io::Write;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gcnkit::inspect::size::{By, Row, Totals};

use crate::cli::console::{Console, JsonList, Status};
use crate::cli::scan::{note_if_empty, scan};
use crate::cli::select::Inputs;
use crate::cli::table::{Table, human_size};

const GROUPINGS: [(&str, By); 4] =
    [("target", By::Target), ("kernel", By::Kernel), ("template", By::Template), ("section", By::Section)];

/// Show where the bytes of device code go
#[derive(clap::Args)]
pub struct Args {
    /// What a row stands for
    #[arg(long, default_value = "target", ignore_case = true, value_parser = groupings())]
    by: (&'static str, By),
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

fn groupings() -> impl TypedValueParser<Value = (&'static str, By)> {
    let find = |text: String| GROUPINGS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&text)).ok_or("unknown");
    PossibleValuesParser::new(GROUPINGS.map(|(name, _)| name)).try_map(find)
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let (query, (title, by)) = (args.inputs.query(), args.by);
    let mut totals = Totals::default();
    let add = |_: &mut _, _, rows| {
        totals.add(rows);
        Ok(())
    };
    let survey = scan(&query, console, |subject| by.rows(subject), add)?;
    let rows = totals.into_rows(by);
    if args.json {
        let mut list = JsonList::new("rows");
        rows.chunks(1024).try_for_each(|rows| list.write(&mut console.out, &JsonList::encode(rows)))?;
        list.finish(&mut console.out)?;
    } else {
        let total = rows.iter().map(|row| row.bytes).sum();
        table(&rows, total, title).print(&mut console.out)?;
        if !rows.is_empty() {
            writeln!(console.out, "{} in all", human_size(total))?;
        }
        note_if_empty(&query, &survey, console);
    }
    Ok(Status::Fine)
}

fn table(rows: &[Row], total: u64, title: &'static str) -> Table {
    let is_compressed = rows.iter().any(|row| row.stored_bytes != row.bytes);
    let mut table = Table::new(&[">bytes", ">share", ">stored", ">count", title]);
    for row in rows {
        table.number(row.bytes).cell(format!("{:.1}%", 100.0 * row.bytes as f64 / total.max(1) as f64));
        table.cell(if is_compressed { row.stored_bytes.to_string() } else { String::new() });
        table.number(row.count).cell(row.demangled.as_ref().unwrap_or(&row.name));
    }
    table
}
