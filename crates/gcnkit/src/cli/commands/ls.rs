//! `gcnkit ls`: the device images in files.


use anyhow::Result;
use gcnkit::inspect::Subject;

use crate::cli::console::{Console, JsonList, Status};
use crate::cli::scan::{note_if_empty, scan};
use crate::cli::select::Inputs;
use crate::cli::table::Table;

/// List the device images in files
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let query = args.inputs.query();
    let describe = |subject: &mut Subject<'_>| subject.info();
    if args.json {
        let mut list = JsonList::new("images");
        scan(&query, console, describe, |out, _, info| Ok(list.write(out, &JsonList::encode(&[info]))?))?;
        list.finish(&mut console.out)?;
        return Ok(Status::Fine);
    }
    let mut table = Table::new(&[">index", "format", "target", ">size", ">kernels", "debug", "in"]);
    let survey = scan(&query, console, describe, |_, image, info| {
        let is_the_input = matches!(&query.inputs[..], [input] if *input == image.place.file);
        table.number(info.index).cell(info.format).cell(&info.target).number(info.size).number::<usize>(info.kernels);
        table.cell(<&str>::from(info.debug));
        table.cell(if is_the_input { info.member.unwrap_or_default() } else { image.place.to_string() });
        Ok(())
    })?;
    table.print(&mut console.out)?;
    note_if_empty(&query, &survey, console);
    Ok(Status::Fine)
}
