//! `--offloading`: describes the images in offload binaries, and extracts all others.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcnkit_container::{Bundle, Format, Found, Image, Input, Label, Place};
use gcnkit_output::{Text, write_file};
use object::read::archive::ArchiveFile;
use rustc_hash::{FxHashMap, FxHashSet};

use super::options::Options;
use crate::input;
use crate::tool::{Status, Stop, Streams};

/// What LLVM calls ELF files, by machine.
const ELF_FORMATS: [([u8; 2], &str); 4] = [
    ([62, 0], "elf64-x86-64"),
    ([183, 0], "elf64-littleaarch64"),
    ([21, 0], "elf64-powerpcle"),
    ([224, 0], "elf64-amdgpu"),
];

/// The offload kinds of an offload binary. HIP's was 3 up to LLVM 19.
const PRODUCERS: [(u16, &str); 5] =
    [(1, "openmp"), (2, "cuda"), (3, "hip"), (4, "hip"), (8, "sycl")];

/// The longest part of a file's name that is taken from the input.
const MAX_NAME: usize = 120;

pub fn run(options: &Options, streams: &mut Streams) -> Result<Status, Stop> {
    let mut success = true;
    for path in &options.paths {
        match input::open(path, streams) {
            Ok(input) => success &= Lister::new(&input, options).list(streams)?,
            Err(Stop::Fatal(message)) => success = streams.error(message).map(|()| false)?,
            Err(other) => return Err(other),
        }
    }
    Ok(Status::from_success(success))
}

struct Lister<'a> {
    input: &'a Input,
    options: &'a Options,
    /// If the input is an archive, its members by name.
    members: FxHashMap<&'a [u8], &'a [u8]>,
    /// The file or member whose title was printed last.
    place: Option<Arc<Place>>,
    /// The images described so far in that place.
    described: usize,
    /// The bundles so far under each stem, which members with the same name share.
    bundles: FxHashMap<PathBuf, usize>,
    written: FxHashSet<PathBuf>,
}

impl<'a> Lister<'a> {
    fn new(input: &'a Input, options: &'a Options) -> Self {
        let (bundles, written) = Default::default();
        let bytes = &input.bytes()[..];
        let members = ArchiveFile::parse(bytes).into_iter().flat_map(|archive| archive.members());
        let members =
            members.map_while(|member| member.and_then(|m| Ok((m.name(), m.data(bytes)?))).ok());
        Self {
            input,
            options,
            members: members.collect(),
            place: None,
            described: 0,
            bundles,
            written,
        }
    }

    /// Returns whether everything could be read and written.
    fn list(mut self, streams: &mut Streams) -> io::Result<bool> {
        let mut success = true;
        for found in self.input.walk() {
            match found {
                Ok(Found::Bundle(bundle)) => success &= self.bundle(&bundle, streams)?,
                Ok(Found::Nvidia(place)) => {
                    streams.warning(format_args!("{place}: NVIDIA code is not listed"))?
                }
                Ok(Found::Kpack(reference)) => streams.warning(format_args!(
                    "{}: its device code is in {}",
                    reference.place,
                    reference.search_paths.join(", ")
                ))?,
                Err(error) => success = streams.error(error).map(|()| false)?,
            }
        }
        if self.place.is_none() && success {
            self.enter(self.input.place(), streams)?;
        }
        Ok(success)
    }

    fn enter(&mut self, place: &Arc<Place>, streams: &mut Streams) -> io::Result<()> {
        if self.place.replace(place.clone()).is_some_and(|last| last == *place) {
            return Ok(());
        }
        self.described = 0;
        let mut title = Vec::new();
        let bytes = match place.members.first() {
            Some(name) => self.members.get(name.as_bytes()).copied(),
            None => Some(&self.input.bytes()[..]),
        };
        super::write_title(&place.to_string(), format_name(bytes), &mut title);
        streams.out.write_all(&title)
    }

    fn bundle(&mut self, bundle: &Bundle, streams: &mut Streams) -> io::Result<bool> {
        self.enter(&bundle.place, streams)?;
        if bundle.is_bare {
            return Ok(true);
        }
        let stem = match bundle.place.members.last() {
            Some(member) => {
                PathBuf::from(tame(member.rsplit(['/', '\\']).next().unwrap_or(member)))
            }
            None if bundle.place.file.is_file() => bundle.place.file.clone(),
            None => PathBuf::from("image"),
        };
        let number = *self.bundles.entry(stem.clone()).and_modify(|count| *count += 1).or_default();
        let mut success = true;
        for image in self.options.selection.pick(bundle) {
            match self.image(image, &stem, number) {
                Ok(text) => streams.out.write_all(&text)?,
                Err(message) => success = streams.error(message).map(|()| false)?,
            }
        }
        Ok(success)
    }

    /// Describes or extracts an image of the bundle `number`, and returns the text for that.
    fn image(&mut self, image: &Image, stem: &Path, number: usize) -> Result<Vec<u8>, String> {
        let bytes = image.load().map_err(|error| error.to_string())?;
        let mut text = Vec::new();
        let id = match &image.label {
            Label::Binary { triple, arch, offload_kind } => {
                let kind = ["elf", "spirv", "llvm ir", "<none>"][Format::of(&bytes) as usize];
                let producer = PRODUCERS.iter().find(|producer| producer.0 == *offload_kind);
                let producer = producer.map_or("none", |producer| producer.1);
                text.text("\nOFFLOADING IMAGE [").decimal(self.described).text("]:\n");
                self.described += 1;
                for (label, value) in
                    [("kind", kind), ("arch", arch), ("triple", triple), ("producer", producer)]
                {
                    text.left(label, 16).text(value).push(b'\n');
                }
                return Ok(text);
            }
            Label::Entry(id) => id,
            Label::None => &image.target,
        };
        image.verify().map_err(|error| error.to_string())?;
        let mut path = PathBuf::from(stem);
        path.as_mut_os_string().push(format!(".{number}.{}", tame(id)));
        while !self.written.insert(path.clone()) {
            path.as_mut_os_string().push(format!(".{}", image.index));
        }
        write_file(&path, &bytes)
            .map_err(|why| format!("can't write {}: {why}", path.display()))?;
        bytes.release();
        text.format(format_args!("Extracting offload bundle: {}\n", path.display()));
        Ok(text)
    }
}

/// Text from an input, made safe as part of a file's name.
fn tame(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "._+-:".contains(c);
    let characters = text.trim_start_matches(['.', '-']).chars().take(MAX_NAME);
    characters.map(|c| if is_safe(c) { c } else { '_' }).collect()
}

/// LLVM's name for the format of a file.
fn format_name(bytes: Option<&[u8]>) -> &'static str {
    match bytes {
        Some(bytes @ [0x7f, b'E', b'L', b'F', ..]) => {
            let format = ELF_FORMATS.iter().find(|format| bytes.get(18..20) == Some(&format.0));
            format.map_or("elf64-unknown", |format| format.1)
        }
        Some([b'M', b'Z', ..] | [0x64, 0x86, ..]) => "coff-x86-64",
        _ => "unknown",
    }
}
