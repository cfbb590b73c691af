//! Dumps every code object of the inputs: small ones side by side, large ones as a stream.

use std::io::{self, Write};
use std::path::PathBuf;

use gcnkit_container::{Bytes, Selection};
use gcnkit_output::ordered::{self, Buffers};

use super::file::File;
use crate::input::{self, Object};
use crate::tool::{Status, Stop, Streams};

/// Small objects go to a thread in batches of about this many bytes.
const BATCH_BYTES: usize = 256 << 10;

/// Where the text of one object goes.
pub struct Output<'w> {
    pub text: &'w mut Vec<u8>,
    /// Standard output, if all earlier objects are written and the cores are free for this one.
    stream: Option<&'w mut dyn Write>,
}

impl Output<'_> {
    pub fn is_streamed(&self) -> bool {
        self.stream.is_some()
    }

    /// Where to write a long text, which will follow `text`.
    pub fn writer(&mut self) -> io::Result<&mut dyn Write> {
        let Some(stream) = &mut self.stream else { return Ok(self.text) };
        stream.write_all(self.text)?;
        self.text.clear();
        Ok(*stream)
    }
}

/// A code object, and where it was found.
pub struct Found<'a> {
    pub name: &'a str,
    /// Whether it is inside its input.
    pub is_nested: bool,
    /// Whether that input is a container that LLVM's tools don't open, as opposed to an archive.
    pub is_embedded: bool,
    pub file: &'a File<'a>,
}

/// What a tool does with its inputs.
pub struct Run<'a> {
    pub paths: &'a [PathBuf],
    pub selection: &'a Selection,
    pub demangle: bool,
    /// The size from which an object is streamed.
    pub streamed_from: usize,
    /// What stands between the texts of two objects.
    pub separator: &'a str,
    pub dump: &'a (dyn Fn(Found, &mut Output) -> Result<(), Stop> + Sync),
}

type Loaded = Result<(Object, Bytes), String>;

/// What is left to do for one object once its batch is done.
enum Item {
    /// Its text ends at this offset in the batch's.
    Dumped(usize, Messages),
    Postponed(Loaded),
}

#[derive(Default)]
struct Messages {
    warnings: Vec<String>,
    error: Option<Stop>,
}

impl Run<'_> {
    /// A fault in one input or object doesn't stop the others from being dumped.
    pub fn start(&self, streams: &mut Streams<'_>) -> Result<Status, Stop> {
        let mut receiver = Receiver { streams, is_first: true, success: true };
        let buffers = Buffers::default();
        for path in self.paths {
            let input = match input::open(path, receiver.streams) {
                Ok(input) => input,
                Err(error) => {
                    receiver.report(Messages { error: Some(error), ..Messages::default() })?;
                    continue;
                }
            };
            let is_archive = input.bytes().starts_with(&object::archive::MAGIC);
            let work = |(): &mut (), batch: Vec<Loaded>| {
                let mut text = buffers.take();
                let items =
                    batch.into_iter().map(|loaded| self.item(loaded, is_archive, &mut text));
                (items.collect::<Vec<_>>(), text)
            };
            let batches = batches(input::objects(&input, self.selection));
            ordered::map(
                batches,
                || (),
                work,
                |(items, text)| {
                    receiver.receive(self, is_archive, items, &text)?;
                    buffers.write(&mut io::sink(), text)
                },
            )?;
        }
        Ok(Status::from_success(receiver.success))
    }

    fn item(&self, loaded: Loaded, is_archive: bool, text: &mut Vec<u8>) -> Item {
        if loaded.as_ref().is_ok_and(|(_, bytes)| bytes.len() >= self.streamed_from) {
            return Item::Postponed(loaded);
        }
        let messages = self.dump_one(loaded, is_archive, &mut Output { text, stream: None });
        Item::Dumped(text.len(), messages)
    }

    fn dump_one(&self, loaded: Loaded, is_archive: bool, output: &mut Output) -> Messages {
        let failed = |message| Messages { warnings: Vec::new(), error: Some(Stop::Fatal(message)) };
        let (Object { name, is_nested, .. }, bytes) = match loaded {
            Ok(loaded) => loaded,
            Err(message) => return failed(message),
        };
        let about = |message: &dyn std::fmt::Display| format!("'{name}': {message}");
        let file = match File::parse(&bytes, self.demangle) {
            Ok(file) => file,
            Err(error) => return failed(about(&error)),
        };
        let is_embedded = is_nested && !is_archive;
        let result =
            (self.dump)(Found { name: &name, is_nested, is_embedded, file: &file }, output);
        if bytes.len() >= BATCH_BYTES {
            bytes.release();
        }
        let error = result.err().map(|error| match error {
            Stop::Fatal(message) => Stop::Fatal(about(&message)),
            other => other,
        });
        Messages { warnings: file.take_warnings().iter().map(|w| about(w)).collect(), error }
    }
}

/// Loads the objects, in order as compressed ones must be, and groups them.
fn batches(
    objects: impl Iterator<Item = Result<Object, String>>,
) -> impl Iterator<Item = Vec<Loaded>> {
    let load = |object: Object| Ok(object.load()?.map(|bytes| (object, bytes)));
    let mut loaded = objects.filter_map(move |object| object.and_then(load).transpose());
    std::iter::from_fn(move || {
        let (mut batch, mut size) = (Vec::new(), 0);
        while size < BATCH_BYTES
            && let Some(next) = loaded.next()
        {
            size += next.as_ref().map_or(0, |(_, bytes)| bytes.len());
            batch.push(next);
        }
        Some(batch).filter(|batch| !batch.is_empty())
    })
}

struct Receiver<'r, 's> {
    streams: &'r mut Streams<'s>,
    is_first: bool,
    success: bool,
}

impl Receiver<'_, '_> {
    fn receive(
        &mut self,
        run: &Run,
        is_archive: bool,
        items: Vec<Item>,
        text: &[u8],
    ) -> io::Result<()> {
        // Neighbours with nothing to report between them are written in one piece.
        let (mut written, mut ready) = (0, 0);
        for item in items {
            let messages = match item {
                Item::Dumped(end, messages) => {
                    if !run.separator.is_empty()
                        && end > ready
                        && !std::mem::take(&mut self.is_first)
                    {
                        self.streams
                            .out
                            .write_all(&text[std::mem::replace(&mut written, ready)..ready])?;
                        self.streams.out.write_all(run.separator.as_bytes())?;
                    }
                    ready = end;
                    messages
                }
                Item::Postponed(loaded) => {
                    self.streams
                        .out
                        .write_all(&text[std::mem::replace(&mut written, ready)..ready])?;
                    let mut output =
                        Output { text: &mut Vec::new(), stream: Some(self.streams.out) };
                    let messages = run.dump_one(loaded, is_archive, &mut output);
                    output.writer()?;
                    messages
                }
            };
            if messages.error.is_some() || !messages.warnings.is_empty() {
                self.streams.out.write_all(&text[std::mem::replace(&mut written, ready)..ready])?;
                self.report(messages)?;
            }
        }
        self.streams.out.write_all(&text[written..])
    }

    fn report(&mut self, Messages { warnings, error }: Messages) -> io::Result<()> {
        warnings.iter().try_for_each(|warning| self.streams.warning(warning))?;
        self.success &= error.is_none();
        match error {
            Some(Stop::Io(error)) => Err(error),
            Some(Stop::Fatal(message)) => self.streams.error(message),
            Some(Stop::Version | Stop::Help(_)) | None => Ok(()),
        }
    }
}
