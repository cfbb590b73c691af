//! The drop-in for `llvm-symbolizer` and `llvm-addr2line`.
//!
//! Lines become [`Request`]s in order, which loads their files. The requests are then answered and
//! printed in parallel. Whatever has been read from a pipe is answered before more is read.

mod answer;
mod host;
mod json;
mod microsoft_names;
mod module;
mod printer;
mod request;
mod settings;
mod text;

use std::ffi::OsString;
use std::io::{self, Write};

use gcnkit_output::ordered::{self, Buffers};

use crate::tool::{Status, Stop, Streams, Tool};
use printer::Printer;
use request::{Reader, Request};
use settings::{Flavor, Names, Settings, Style};

pub(crate) const TOOLS: &[Tool] = &[
    Tool {
        name: "symbolize",
        links: &[],
        about: "Turn addresses into source lines, with inlined frames",
        main: |arguments, streams| main(Flavor::Native, arguments, streams),
    },
    Tool {
        name: "symbolizer",
        links: &["llvm-symbolizer"],
        about: "As symbolize, without its additions to llvm-symbolizer",
        main: |arguments, streams| main(Flavor::Symbolizer, arguments, streams),
    },
    Tool {
        name: "addr2line",
        links: &["llvm-addr2line"],
        about: "As symbolize, with the defaults of llvm-addr2line",
        main: |arguments, streams| main(Flavor::Addr2line, arguments, streams),
    },
];

/// The most that is read at once, and the longest line.
const BATCH_SIZE: usize = 1 << 20;

/// Fewer requests than this aren't worth a thread.
const PARALLEL_REQUESTS: usize = 512;

fn main(flavor: Flavor, arguments: &[OsString], streams: &mut Streams<'_>) -> Result<Status, Stop> {
    let settings = Settings::parse(flavor, arguments)?;
    let mut session =
        Session { settings: &settings, reader: Reader::new(&settings), found_faults: false };
    if let Some(Err(message)) =
        settings.object.as_ref().map(|name| session.reader.modules.get(name).0.loaded.as_ref())
    {
        if settings.style != Style::Json {
            return Err(Stop::fatal(message));
        }
        session.answer(["0"], streams)?;
        return Ok(Status::Failure);
    }
    if settings.addresses.is_empty() {
        session.serve(streams)?;
    } else if settings.style == Style::Json {
        session.answer_as_array(streams)?;
    } else {
        session.answer(settings.addresses.iter().map(String::as_str), streams)?;
    }
    Ok(Status::from_success(!session.found_faults))
}

struct Session<'s> {
    settings: &'s Settings,
    reader: Reader<'s>,
    found_faults: bool,
}

impl Session<'_> {
    /// Answers the lines of standard input, as they come.
    fn serve(&mut self, streams: &mut Streams<'_>) -> Result<(), Stop> {
        let mut decoder = encoding_rs::UTF_8.new_decoder();
        let (mut bytes, mut text) = (vec![0; BATCH_SIZE], String::new());
        loop {
            let count = match streams.stdin.read(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other?,
            };
            text.reserve(decoder.max_utf8_buffer_length(count).unwrap_or(0));
            _ = decoder.decode_to_string(&bytes[..count], &mut text, count == 0);
            let whole =
                if count == 0 { text.len() } else { text.rfind('\n').map_or(0, |end| end + 1) };
            self.answer(
                text[..whole].lines().flat_map(|line| line.trim_end().split('\r')),
                streams,
            )?;
            streams.out.flush()?;
            text.drain(..whole);
            if count == 0 {
                return Ok(());
            }
            if text.len() > BATCH_SIZE {
                return Err(Stop::fatal("standard input has a line of more than 1 MiB"));
            }
        }
    }

    fn answer<'l>(
        &mut self,
        lines: impl IntoIterator<Item = &'l str>,
        streams: &mut Streams<'_>,
    ) -> io::Result<()> {
        let requests = self.reader.read_all(lines, streams)?;
        self.print(&requests, self.settings.pretty, streams.out)?;
        self.report_faults(streams)
    }

    /// Addresses on the command line give one JSON array, not an object a line.
    fn answer_as_array(&mut self, streams: &mut Streams<'_>) -> io::Result<()> {
        let requests =
            self.reader.read_all(self.settings.addresses.iter().map(String::as_str), streams)?;
        let mut lines = Vec::new();
        self.print(&requests, false, &mut lines)?;
        streams.out.write_all(&json::array(lines, self.settings.pretty))?;
        self.report_faults(streams)
    }

    fn print(&self, requests: &[Request<'_>], pretty: bool, out: &mut dyn Write) -> io::Result<()> {
        let settings = self.settings;
        // The names of inlined templates run to kilobytes an address, and a job's text should fit
        // in the cache.
        let is_wordy =
            settings.inlines && settings.names != Names::None && requests.len() > PARALLEL_REQUESTS;
        let buffers = Buffers::default();
        let work = |printer: &mut Printer<'_>, job: &[Request<'_>]| {
            let mut text = buffers.take();
            job.iter().for_each(|request| printer.print(request, &mut text));
            text
        };
        let jobs = requests.chunks(if is_wordy { 48 } else { PARALLEL_REQUESTS });
        ordered::map(jobs, || Printer::new(settings, pretty), work, |text| buffers.write(out, text))
    }

    /// Reports what the lookups so far have found wrong with the debug information.
    fn report_faults(&mut self, streams: &mut Streams<'_>) -> io::Result<()> {
        for message in self.reader.modules.take_faults() {
            self.found_faults = true;
            streams.error(message)?;
        }
        Ok(())
    }
}
