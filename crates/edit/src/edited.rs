//! The new file: writing it, and reading it back before anyone gets it.

use std::fs;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use gcnkit_container::{Bytes, Image, Input, Place};
use gcnkit_output::{AtomicFile, weighted};

use crate::error::{Result, refuse};
use crate::plan::bundles;
use crate::rope::Rope;
use crate::{Action, Cause, Error, Outcome, host};

/// The result of an [`Edit`](crate::Edit), not yet written.
pub struct Edited {
    /// What became of each image of the input.
    pub images: Vec<Outcome>,
    /// What the user should know, though the edit was made.
    pub notes: Vec<String>,
    pub(crate) host: Option<host::Expected>,
    place: Arc<Place>,
    contents: Rope,
}

impl Edited {
    pub(crate) fn new(input: &Input, contents: Rope, images: Vec<Outcome>) -> Self {
        Self { images, notes: Vec::new(), host: None, place: input.place().clone(), contents }
    }

    /// The size of the new file.
    pub fn size(&self) -> u64 {
        self.contents.len()
    }

    /// The new file, checked.
    pub fn to_bytes(&self) -> Result<Bytes, Error> {
        let bytes = Bytes::from(self.contents.to_vec());
        self.read_back(&bytes).map(|()| bytes).map_err(|cause| Error::new(&self.place, cause))
    }

    /// Writes the new file beside `path`, with the Unix permissions `mode` less the umask, checks
    /// it, and only then renames it to `path`.
    pub fn save(&self, path: &Path, mode: u32) -> Result<(), Error> {
        self.write(path, mode).map_err(|cause| {
            Error::new(&self.place, cause.within(format_args!("can't write {}", path.display())))
        })
    }

    fn write(&self, path: &Path, mode: u32) -> Result<()> {
        let earlier = fs::metadata(path).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            refuse!("it is no regular file, so the result couldn't be read back");
        }
        let mut file = AtomicFile::with_mode(path, mode)?;
        let mut out = BufWriter::with_capacity(1 << 16, &mut file);
        self.contents.write_to(&mut out)?;
        out.flush()?;
        drop(out);
        let mut written = file.file().try_clone()?;
        written.rewind()?;
        self.read_back(&Bytes::of_file(written)?)?;
        // Some file systems report a full disk only now. It matters if there is a file to lose.
        if earlier.is_some() {
            file.file().sync_data()?;
        }
        Ok(file.commit()?)
    }

    fn read_back(&self, bytes: &Bytes) -> Result<()> {
        let written = Input::from_bytes("the result", bytes.clone());
        let check = || {
            match &self.host {
                Some(expected) => expected.check(&written)?,
                None if self.contents.equals(bytes) => {}
                None => refuse!("its bytes differ from those written"),
            }
            self.check_images(&written)
        };
        check().map_err(|cause| Cause::ReadBack(Box::new(cause)))
    }

    fn check_images(&self, written: &Input) -> Result<()> {
        let mut expected = self.images.iter().filter(|image| image.action != Action::Dropped);
        let mut pair = |image: Image| (image, expected.next());
        let bundles: Vec<Vec<_>> = bundles(written)?
            .into_iter()
            .map(|bundle| bundle.images.into_iter().map(&mut pair).collect())
            .collect();
        if let Some(lost) = expected.next() {
            refuse!("image {} of the input is missing", lost.index);
        }
        let size = |bundle: &&Vec<(Image, _)>| {
            bundle.iter().fold(0, |size, pair| pair.0.stored_size.saturating_add(size)) as usize
        };
        let check = |bundle: &Vec<(Image, Option<&Outcome>)>| {
            bundle.iter().try_for_each(|(image, expected)| check_image(image, *expected))
        };
        weighted::try_map(&bundles, size, check).map(drop)
    }
}

fn check_image(image: &Image, expected: Option<&Outcome>) -> Result<()> {
    // A bare code object has no label to keep: a replacement may leave a mode open.
    let is_alike = |expected: &&Outcome| {
        expected.size == image.size
            && (expected.target == image.target || expected.action == Action::Replaced)
    };
    let Some(expected) = expected.filter(is_alike) else {
        refuse!("image {} has the wrong target or size", image.index);
    };
    if let Some(digest) = expected.digest {
        image.verify()?;
        if Rope::from(&image.load()?).digest() != digest {
            refuse!("image {} has the wrong contents", image.index);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Edit;

    #[test]
    fn damage_to_the_result_is_noticed() {
        let input = Input::open("../../fixtures/containers/libmulti.so".as_ref()).unwrap();
        let edit = Edit { keep: vec!["gfx1100".parse().unwrap()], ..Edit::default() };
        let edited = edit.apply(&input).unwrap();
        let sound = edited.to_bytes().unwrap();
        let object = gcnkit_object::CodeObject::parse(&sound).unwrap();
        let start_of = |name| object.section_by_name(name).unwrap().offset as usize;
        let second_segment_offset = 64 + 56 + 8;
        for place in [start_of(".text"), start_of(".hip_fatbin") + 5000, second_segment_offset] {
            let mut damaged = sound.to_vec();
            damaged[place] ^= 0x10;
            assert!(matches!(edited.read_back(&damaged.into()), Err(Cause::ReadBack(_))));
        }
    }
}
