//! Visiting everything in inputs and folders, in file order and with bounded memory.

use std::collections::{HashSet, VecDeque};
use std::convert::Infallible;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcnkit_output::ordered;

use crate::formats::{self, ZipMember};
use crate::region::Region;
use crate::{Bundle, Bytes, Cause, Error, Found, Image, Input, Place, Selection};

/// Files and zip members are opened side by side, this many at a time,
const BATCH_COUNT: usize = 256;
/// or until they inflate to this much.
const BATCH_BYTES: u64 = 512 << 20;

/// A step of a walk: a result, or something still to be opened.
pub(crate) enum Node {
    Found(Found),
    Error(Error),
    /// An image that can't be read. It keeps its index, so that the others keep theirs.
    LostImage(Error),
    /// A file or folder that the user named, and that must therefore be of a known format.
    Named(PathBuf),
    /// A file in a folder.
    Listed(PathBuf),
    /// The start of a file on disk.
    FileStart(Arc<Place>),
    /// A host file or a PDB.
    File(Input),
    ZipMember(ZipMember),
}

impl Node {
    /// What opening it holds in memory, or `None` if there is nothing to open.
    fn cost(&self) -> Option<u64> {
        match self {
            Self::Named(_) | Self::Listed(_) => Some(0),
            Self::ZipMember(member) => Some(member.size),
            _ => None,
        }
    }

    fn open(self, with_files: bool) -> Vec<Self> {
        let mut nodes = Vec::new();
        let outcome = match self {
            Self::Named(path) if path.is_dir() => return list_folder(&path),
            Self::Named(path) => Input::open(&path).map(|input| nodes = open_input(input)),
            Self::Listed(path) => open_listed(path, with_files, &mut nodes),
            Self::ZipMember(member) => member.open(with_files, &mut nodes),
            result => return vec![result],
        };
        nodes.extend(outcome.err().map(Self::Error));
        // A host file that nobody wants mustn't hold its memory until its turn comes.
        nodes.retain(|node| with_files || !matches!(node, Self::File(_)));
        nodes
    }
}

fn open_input(Input(region): Input) -> Vec<Node> {
    let mut nodes = vec![Node::FileStart(region.place.clone())];
    let cause = if region.len() == 0 { Cause::Empty } else { Cause::Unrecognised };
    let unknown = Error::of(&region.place, cause);
    if !formats::open(region, &mut nodes) {
        nodes.push(Node::Error(unknown));
    }
    nodes
}

fn open_listed(path: PathBuf, with_files: bool, nodes: &mut Vec<Node>) -> Result<(), Error> {
    let place = Arc::new(Place { file: path, members: Vec::new() });
    let read = || {
        let file = File::open(&place.file)?;
        let mut start = Vec::with_capacity(formats::MAGIC_SIZE);
        (&file).take(formats::MAGIC_SIZE as u64).read_to_end(&mut start)?;
        formats::is_wanted(&start, with_files)
            .then(|| File::open(&place.file).and_then(Bytes::of_file))
            .transpose()
    };
    if let Some(bytes) = read().map_err(|why| Error::of(&place, why))? {
        nodes.push(Node::FileStart(place.clone()));
        formats::open(Region::new(place, bytes), nodes);
    }
    Ok(())
}

/// The files under `folder`, by name. A link counts only if it leads to a file not yet listed.
fn list_folder(folder: &Path) -> Vec<Node> {
    let inside = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let mut linked = HashSet::new();
    let is_new = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !entry.path_is_symlink()
            || entry
                .path()
                .canonicalize()
                .is_ok_and(|real| !real.starts_with(&inside) && linked.insert(real))
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let node = |entry: walkdir::Result<walkdir::DirEntry>| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Node::Listed(entry.into_path())),
        Err(error) => {
            let place = Arc::new(Place { file: error.path()?.to_owned(), members: Vec::new() });
            // A dangling or circular link hides nothing.
            let why =
                error.into_io_error().filter(|why| why.kind() != std::io::ErrorKind::NotFound)?;
            Some(Node::Error(Error::of(&place, why)))
        }
    };
    entries.filter_entry(is_new).filter_map(node).collect()
}

/// An iterator over what inputs hold. An error doesn't end it: what else can be read follows.
pub struct Walk {
    pending: VecDeque<Node>,
    next_index: usize,
    visitor: Option<Box<dyn FnMut(Visit) + Send>>,
}

/// What [`Walk::with_files`] tells of.
pub enum Visit {
    /// A file on disk starts. Its images are numbered from 0.
    Start(Arc<Place>),
    /// An ELF, COFF or PE file for the host, or a PDB. What it holds follows.
    File(Input),
}

/// One result of [`Walk::map`].
pub enum Mapped<R> {
    /// An image that was selected, and what the work made of it.
    Selected(Image, R),
    /// An image that wasn't.
    Skipped(Image),
    /// A finding that is no image.
    Other(Found),
    /// Something that couldn't be read.
    Error(Error),
}

impl Walk {
    /// Walks files, folders and code object URIs.
    pub fn new(names: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            pending: names.into_iter().map(|name| Node::Named(name.into())).collect(),
            next_index: 0,
            visitor: None,
        }
    }

    pub(crate) fn of_input(input: Input) -> Self {
        Self { pending: open_input(Input(input.0.afresh())).into(), next_index: 0, visitor: None }
    }

    /// Tells `visitor`, in order, of the files that hold or describe host code, whether or not they
    /// have device code.
    pub fn with_files(self, visitor: impl FnMut(Visit) + Send + 'static) -> Self {
        Self { visitor: Some(Box::new(visitor)), ..self }
    }

    fn tell(&mut self, visit: Visit) {
        if let Some(visitor) = &mut self.visitor {
            visitor(visit);
        }
    }

    /// Calls `work` on the bytes of each selected image, on all cores, and `receive` on everything
    /// in file order. The first error from `receive` ends the walk.
    ///
    /// `work` also gets a value of its thread's own, made by `new_state`.
    pub fn map<S, R: Send, E>(
        self,
        selection: &Selection,
        new_state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, &Image, &Bytes) -> R + Sync,
        mut receive: impl FnMut(Mapped<R>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut steps = self
            .flat_map(|found| match found {
                Ok(Found::Bundle(bundle)) => selection.mark(bundle),
                Ok(other) => vec![Mapped::Other(other)],
                Err(error) => vec![Mapped::Error(error)],
            })
            .peekable();
        let jobs = std::iter::from_fn(move || next_job(&mut steps));
        let run = |state: &mut S, job: Vec<Mapped<()>>| -> Vec<Mapped<R>> {
            let step = |step| match step {
                Mapped::Selected(image, ()) => image.load().map_or_else(Mapped::Error, |bytes| {
                    let result = work(state, &image, &bytes);
                    bytes.release();
                    Mapped::Selected(image, result)
                }),
                Mapped::Skipped(image) => Mapped::Skipped(image),
                Mapped::Other(found) => Mapped::Other(found),
                Mapped::Error(error) => Mapped::Error(error),
            };
            job.into_iter().map(step).collect()
        };
        ordered::map(jobs, new_state, run, |results| results.into_iter().try_for_each(&mut receive))
    }

    /// Opens the files and members at the front, side by side.
    fn open_batch(&mut self) {
        let mut bytes = 0;
        let fits = |node: &&Node| {
            bytes < BATCH_BYTES
                && node.cost().inspect(|cost| bytes += cost.min(&BATCH_BYTES)).is_some()
        };
        let count = self.pending.iter().take(BATCH_COUNT).take_while(fits).count();
        let batch: Vec<Node> = self.pending.drain(..count).collect();
        let mut opened = Vec::new();
        let keep = |nodes: Vec<Node>| {
            opened.extend(nodes);
            Ok::<_, Infallible>(())
        };
        let with_files = self.visitor.is_some();
        let Ok(()) = ordered::map(batch, || (), |(), node| node.open(with_files), keep);
        opened.into_iter().rev().for_each(|node| self.pending.push_front(node));
    }
}

/// Takes enough steps to be worth a thread, and never parts the images of one compressed stream.
fn next_job(
    steps: &mut std::iter::Peekable<impl Iterator<Item = Mapped<()>>>,
) -> Option<Vec<Mapped<()>>> {
    const JOB_BYTES: u64 = 1 << 20;
    const JOB_STEPS: usize = 1024;
    fn image(step: &Mapped<()>) -> Option<&Image> {
        match step {
            Mapped::Selected(image, ()) | Mapped::Skipped(image) => Some(image),
            Mapped::Other(_) | Mapped::Error(_) => None,
        }
    }
    let (mut job, mut bytes) = (Vec::new(), 0_u64);
    while let Some(step) = steps.next_if(|next| {
        let same_stream = job
            .last()
            .and_then(image)
            .zip(image(next))
            .is_some_and(|(a, b)| a.shares_stream_with(b));
        same_stream || bytes < JOB_BYTES && job.len() < JOB_STEPS
    }) {
        if let Mapped::Selected(image, ()) = &step {
            bytes = bytes.saturating_add(image.size);
        }
        job.push(step);
    }
    (!job.is_empty()).then_some(job)
}

impl Iterator for Walk {
    type Item = Result<Found, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.pending.pop_front()? {
                Node::FileStart(place) => {
                    self.next_index = 0;
                    self.tell(Visit::Start(place));
                }
                Node::File(input) => self.tell(Visit::File(input)),
                Node::Error(error) => return Some(Err(error)),
                Node::LostImage(error) => {
                    self.next_index += 1;
                    return Some(Err(error));
                }
                Node::Found(mut found) => {
                    if let Found::Bundle(Bundle { images, .. }) = &mut found {
                        for image in images {
                            image.index = self.next_index;
                            self.next_index += 1;
                        }
                    }
                    return Some(Ok(found));
                }
                closed @ (Node::Named(_) | Node::Listed(_) | Node::ZipMember(_)) => {
                    self.pending.push_front(closed);
                    self.open_batch();
                }
            }
        }
    }
}
