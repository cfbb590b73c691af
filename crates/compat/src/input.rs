//! The ELF files in an input: itself, the members of an archive, or the images of a container.

use std::path::Path;

use gcnkit_container::{Bytes, Format, Found, Image, Input, Selection};

use crate::options::{Given, Opt};
use crate::tool::{Stop, Streams};

/// `--gpu`, which every drop-in adds to LLVM's options. Pass it to [`select`].
pub(crate) const fn gpu_option<K>(key: K) -> Opt<K> {
    Opt::value(key, "gpu", "TARGET", "Of a container, take only the images for this GPU")
}

/// `--image`, likewise.
pub(crate) const fn image_option<K>(key: K) -> Opt<K> {
    Opt::value(key, "image", "INDEX", "Of a container, take only this image, as `ls` numbers them")
}

/// Notes a [`gpu_option`] or an [`image_option`].
pub(crate) fn select<K>(selection: &mut Selection, given: &Given<K>) -> Result<(), Stop> {
    if given.name == "gpu" {
        selection.gpu = given.text().parse().ok();
    } else {
        selection.image = Some(given.text().parse().map_err(|_| given.invalid("an index"))?);
    }
    Ok(())
}

/// Opens a path or a code object URI; `-` is standard input, which is then named `<stdin>`.
pub(crate) fn open(path: &Path, streams: &mut Streams<'_>) -> Result<Input, Stop> {
    if path != Path::new("-") {
        return Ok(Input::open(path)?);
    }
    Ok(Input::from_bytes("<stdin>", Bytes::of_stream(&mut streams.stdin)?))
}

/// One ELF file, which isn't read or inflated before [`Object::load`].
pub(crate) struct Object {
    /// As LLVM names it: `a.o` or `lib.a(a.o)`. An image is `lib.so(image 3, gfx90a)`.
    pub name: String,
    /// Whether it is inside its input, rather than the whole of it.
    pub is_nested: bool,
    contents: Contents,
}

enum Contents {
    Whole(Bytes),
    Image(Image),
}

impl Object {
    /// Its bytes, or `None` for an image that is no code object, such as SPIR-V. The error is a
    /// whole message. Call `release` on the bytes when done with them, to keep memory flat.
    pub fn load(&self) -> Result<Option<Bytes>, String> {
        match &self.contents {
            Contents::Whole(bytes) => Ok(Some(bytes.clone())),
            Contents::Image(image) => {
                let bytes = image.load().map_err(|error| error.to_string())?;
                Ok((Format::of(&bytes) == Format::AmdgpuElf).then_some(bytes))
            }
        }
    }
}

/// The ELF files of `input` that `selection` picks, in order, and a whole message for each fault.
/// An input with none gives one message that says what it has.
pub(crate) fn objects<'a>(
    input: &Input,
    selection: &'a Selection,
) -> Box<dyn Iterator<Item = Result<Object, String>> + Send + 'a> {
    let name = input.place().to_string();
    // Files made for no machine in particular, as by yaml2obj, are read as they are.
    if input.bytes().starts_with(&object::elf::ELFMAG) && input.bytes().get(18..20) == Some(&[0, 0])
    {
        let contents = Contents::Whole(input.bytes().clone());
        return Box::new(std::iter::once(Ok(Object { name, is_nested: false, contents })));
    }
    let mut walk = input.walk();
    let mut census = Some(gcnkit_container::Census::default());
    let mut has_picked = false;
    let next_bundle = move || match walk.next() {
        Some(Ok(Found::Bundle(bundle))) => {
            let picked: Vec<_> =
                selection.pick(&bundle).map(|image| Ok(object(image, bundle.is_bare))).collect();
            let is_other_format = |object: &Result<Object, _>| {
                matches!(object.as_ref().map(Object::load), Ok(Ok(None)))
            };
            census = census.take().filter(|_| picked.iter().all(is_other_format));
            has_picked |= !picked.is_empty();
            census
                .iter_mut()
                .for_each(|census| bundle.images.iter().for_each(|image| census.add(image)));
            Some(picked)
        }
        Some(Ok(_)) => Some(Vec::new()),
        Some(Err(error)) => {
            census = None;
            Some(vec![Err(error.to_string())])
        }
        None => census.take().map(|census| {
            let why = match has_picked {
                true => "it holds GPU code, but no AMDGPU code object; see `gcnkit ls`".to_owned(),
                false => census.why_nothing_matches(selection),
            };
            vec![Err(format!("{name}: {why}"))]
        }),
    };
    Box::new(std::iter::from_fn(next_bundle).flatten())
}

fn object(image: &Image, is_bare: bool) -> Object {
    let Image { place, index, target, .. } = image;
    Object {
        name: if is_bare { place.to_string() } else { format!("{place}(image {index}, {target})") },
        is_nested: !is_bare || !place.members.is_empty(),
        contents: Contents::Image(image.clone()),
    }
}
