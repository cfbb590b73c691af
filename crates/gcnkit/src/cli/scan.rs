//! Running a query as the commands do: with progress, and with faults reported as they come.

use std::io::Write;

use anyhow::Result;
use gcnkit::container::Image;
use gcnkit::inspect::{Event, Fault, Query, Subject, Survey};

use super::console::{Console, Stream};
use super::progress::Progress;

/// Calls `work` on each selected image, on all cores, and `receive` on the results in order.
pub fn scan<R: Send>(
    query: &Query,
    console: &mut Console,
    work: impl Fn(&mut Subject<'_>) -> Result<R, Fault> + Sync,
    mut receive: impl FnMut(&mut Stream, Image, R) -> Result<()>,
) -> Result<Survey> {
    let progress = Progress::new(&query.inputs, console.err.is_terminal);
    query.run(work, |event| match event {
        Event::Result(image, result) => {
            progress.reached(&image);
            if !console.out.is_terminal {
                return receive(&mut console.out, image, result);
            }
            progress.suspend(|| {
                receive(&mut console.out, image, result).and_then(|()| Ok(console.out.flush()?))
            })
        }
        Event::Broken(error) => {
            progress.suspend(|| console.error(error));
            Ok(())
        }
    })
}

/// Says what the inputs are, if they hold no image.
pub fn note_if_empty(query: &Query, survey: &Survey, console: &mut Console) {
    if let Some(why) = survey.why_empty() {
        console.note(format_args!("{}: {why}", query.name()));
    }
}
