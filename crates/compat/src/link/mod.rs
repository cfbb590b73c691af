//! The drop-in for `ld.lld`.

mod files;
mod settings;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::Path;

use gcnkit_link::{Error, Errors, Input, Linked};
use gcnkit_output::AtomicFile;

use crate::tool::{Status, Stop, Streams, Tool};
use settings::Settings;

pub(crate) const TOOLS: &[Tool] = &[Tool {
    name: "link",
    links: &["ld.lld", "lld"],
    about: "Link objects, archives and assembly sources into a code object, as ld.lld does",
    main,
}];

fn main(arguments: &[OsString], streams: &mut Streams<'_>) -> Result<Status, Stop> {
    let settings = Settings::parse(arguments)?;
    let Some(files) = files::read(&settings, streams)? else { return Ok(Status::Failure) };
    let inputs: Vec<Input<'_>> = files.iter().map(files::File::as_input).collect();
    let outcome = gcnkit_link::link(&inputs, &settings.options).and_then(|linked| {
        if settings.print_removed {
            for section in linked.removed_sections() {
                writeln!(streams.out, "removing unused section {section}")?;
            }
        }
        // Freeing it piece by piece would take a tenth of the time, just before the process ends.
        write(&ManuallyDrop::new(linked), &settings.output, streams)
    });
    let Err(Errors(errors)) = outcome else {
        std::mem::forget(files);
        return Ok(Status::Success);
    };
    let (count, limit) = (errors.len(), settings.error_limit);
    for error in errors.into_iter().take(limit) {
        match error {
            Error::Io(error) if settings.output == Path::new("-") => return Err(error.into()),
            Error::Io(error) => {
                streams.error(format_args!("can't write {}: {error}", settings.output.display()))?
            }
            error => streams.error(error)?,
        }
    }
    if count > limit {
        streams
            .error(format_args!("{} more errors; --error-limit=0 shows them all", count - limit))?;
    }
    Ok(Status::Failure)
}

fn write(linked: &Linked<'_>, path: &Path, streams: &mut Streams<'_>) -> Result<(), Errors> {
    if path == Path::new("-") {
        // A failed link must write nothing, and a stream can't be taken back.
        return Ok(streams.out.write_all(&linked.to_vec()?)?);
    }
    let mut file = AtomicFile::create_executable(path)?;
    linked.write_to(&mut file)?;
    Ok(file.commit()?)
}
