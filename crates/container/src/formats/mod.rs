//! The formats, a module each. A new one is a module and a row of [`FORMATS`].
//!
//! Readers follow headers and sizes and never search for a magic, since magics occur as data.

mod archive;
mod bare;
pub(crate) mod bundle;
pub(crate) mod compressed_bundle;
mod host;
mod kpack;
mod offload_binary;
mod sycl;
mod text_bundle;
mod zip;

use std::sync::Arc;

pub(crate) use self::bare::is_code_object;
pub(crate) use self::zip::ZipMember;
use crate::layout::Piece;
use crate::region::Region;
use crate::walk::Node;
use crate::{Bundle, Error, Found, Image, Input, Label, Place, bitcode, spirv};

/// This many bytes from the start tell every format.
pub(crate) const MAGIC_SIZE: usize = 64;

/// The first bytes of a PDB file.
pub const PDB_MAGIC: &[u8] = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0";

/// Appends what a region holds. After an error, what was appended stands.
type Reader = fn(&Region, &mut Vec<Node>) -> Result<(), Error>;

#[derive(PartialEq)]
enum Role {
    /// It is an image, also as an entry of a bundle.
    Image,
    /// It holds images, also as an entry of a bundle.
    Container,
    /// It may hold images; as an entry of a bundle it is some other device's own code.
    Host,
    /// It describes host code, and holds no image.
    Companion,
}

struct Format {
    name: &'static str,
    matches: fn(&[u8]) -> bool,
    role: Role,
    read: Reader,
}

/// The first that matches is taken.
const FORMATS: &[Format] = &[
    Format {
        name: "a code object",
        matches: is_code_object,
        role: Role::Image,
        read: bare::read_code_object,
    },
    Format {
        name: "a SPIR-V module",
        matches: |start| start.starts_with(spirv::MAGIC),
        role: Role::Image,
        read: bare::read_spirv,
    },
    Format {
        name: "LLVM bitcode",
        matches: |start| start.starts_with(bitcode::MAGIC),
        role: Role::Image,
        read: bare::read_bitcode,
    },
    Format {
        name: "NVIDIA code",
        matches: bare::is_nvidia,
        role: Role::Image,
        read: bare::read_nvidia,
    },
    Format { name: "a host file", matches: host::is_host, role: Role::Host, read: host::read },
    Format {
        name: "a bundle",
        matches: starts_fat_binary,
        role: Role::Container,
        read: read_fat_binary,
    },
    Format {
        name: "a text bundle",
        matches: text_bundle::matches,
        role: Role::Container,
        read: text_bundle::read,
    },
    Format {
        name: "a kpack archive",
        matches: |start| start.starts_with(kpack::MAGIC),
        role: Role::Container,
        read: kpack::read,
    },
    Format {
        name: "a static archive",
        matches: archive::matches,
        role: Role::Container,
        read: archive::read,
    },
    Format {
        name: "a wheel or zip file",
        matches: |start| start.starts_with(zip::MAGIC),
        role: Role::Container,
        read: zip::read,
    },
    Format {
        name: "a PDB file",
        matches: |start| start.starts_with(PDB_MAGIC),
        role: Role::Companion,
        read: |region, out| {
            out.push(Node::File(Input(region.clone())));
            Ok(())
        },
    },
];

fn format_of(start: &[u8]) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.matches)(start))
}

/// What a file that starts like this is, such as `a static archive`.
pub fn name_of(start: &[u8]) -> Option<&'static str> {
    format_of(start).map(|format| format.name)
}

/// Whether a file that starts like this is worth opening.
pub(crate) fn is_wanted(start: &[u8], with_companions: bool) -> bool {
    format_of(start).is_some_and(|format| with_companions || format.role != Role::Companion)
}

/// Appends what `region` holds, errors included, and says whether its format is known.
pub(crate) fn open(region: Region, out: &mut Vec<Node>) -> bool {
    let Some(format) = format_of(&region.bytes) else { return false };
    let outcome = region.enter().and_then(|region| {
        let outcome = (format.read)(&region, out);
        region.bytes.release();
        outcome
    });
    out.extend(outcome.err().map(Node::Error));
    true
}

/// What a linker joins, with zeros between, into a fat binary.
struct PieceFormat {
    magic: &'static [u8],
    /// Appends what the structure at the start of a region holds, and returns its length.
    read: fn(&Region, &mut Vec<Node>) -> Result<u64, Error>,
    describe: fn(&Region) -> Result<Piece, Error>,
}

const PIECES: &[PieceFormat] = &[
    PieceFormat { magic: bundle::MAGIC, read: bundle::read, describe: bundle::describe },
    PieceFormat {
        magic: compressed_bundle::MAGIC,
        read: compressed_bundle::read,
        describe: compressed_bundle::describe,
    },
    PieceFormat {
        magic: offload_binary::MAGIC,
        read: offload_binary::read_run,
        describe: offload_binary::describe,
    },
];

/// Whether a bundle, a compressed bundle or an offload binary starts like this.
pub fn starts_fat_binary(start: &[u8]) -> bool {
    PIECES.iter().any(|format| start.starts_with(format.magic))
}

/// Calls `visit` on the bytes from each piece on. It returns the piece's length.
fn for_each_piece(
    region: &Region,
    mut visit: impl FnMut(&PieceFormat, &Region) -> Result<u64, Error>,
) -> Result<(), Error> {
    let mut rest = after_padding(region, 0)?;
    while rest.len() > 0 {
        let format = PIECES
            .iter()
            .find(|format| rest.bytes.starts_with(format.magic))
            .ok_or_else(|| rest.malformed("the fat binary", "no bundle starts here"))?;
        let length = visit(format, &rest)?;
        rest.part("the bundle", 0, length)?.bytes.release();
        rest = after_padding(&rest, length)?;
    }
    Ok(())
}

fn read_fat_binary(region: &Region, out: &mut Vec<Node>) -> Result<(), Error> {
    for_each_piece(region, |format, rest| (format.read)(rest, out))
}

pub(crate) fn describe_fat_binary(region: &Region) -> Result<Vec<Piece>, Error> {
    let mut pieces = Vec::new();
    for_each_piece(region, |format, rest| {
        let piece = Piece { offset: region.len() - rest.len(), ..(format.describe)(rest)? };
        let length = piece.stored.len() as u64;
        pieces.push(piece);
        Ok(length)
    })?;
    Ok(pieces)
}

/// What follows the zeros at `start`.
fn after_padding(region: &Region, start: u64) -> Result<Region, Error> {
    let rest = region.rest("the bundle's end", start)?;
    let blocks =
        32 * rest.bytes.as_chunks().0.iter().take_while(|&block| *block == [0; 32]).count();
    let zeros = blocks + rest.bytes[blocks..].iter().take_while(|&&byte| byte == 0).count();
    rest.rest("the padding", zeros as u64)
}

/// Gathers the entries of one bundle, keeping them in order with whatever else turns up.
struct Entries<'a> {
    out: &'a mut Vec<Node>,
    bundle: Bundle,
}

impl<'a> Entries<'a> {
    fn new(place: &Arc<Place>, out: &'a mut Vec<Node>) -> Self {
        Self {
            out,
            bundle: Bundle {
                place: place.clone(),
                images: Vec::new(),
                owner: None,
                is_bare: false,
            },
        }
    }

    /// Adds an entry for `target`, or for the host if that is `None`.
    fn add(&mut self, target: Option<String>, label: Label, entry: Result<Region, Error>) {
        let holds_images = |entry: &Region| {
            format_of(&entry.bytes).is_some_and(|format| match format.role {
                Role::Image | Role::Companion => false,
                Role::Container => true,
                Role::Host => target.is_none(),
            })
        };
        match entry {
            Ok(entry) if holds_images(&entry) => _ = open(entry, self.flush()),
            Ok(entry) => self
                .bundle
                .images
                .extend(target.map(|target| Image { label, ..entry.into_image(target) })),
            Err(error) if target.is_some() => self.flush().push(Node::LostImage(error)),
            Err(error) => self.flush().push(Node::Error(error)),
        }
    }

    fn add_image(&mut self, image: Result<Image, Error>) {
        match image {
            Ok(image) => self.bundle.images.push(image),
            Err(error) => self.flush().push(Node::LostImage(error)),
        }
    }

    /// Ends the bundle, so that the next entry starts another.
    fn flush(&mut self) -> &mut Vec<Node> {
        let Bundle { place, images, owner, is_bare } = &mut self.bundle;
        if !images.is_empty() {
            let (place, images, owner) = (place.clone(), std::mem::take(images), owner.clone());
            self.out.push(Node::Found(Found::Bundle(Bundle {
                place,
                images,
                owner,
                is_bare: *is_bare,
            })));
        }
        self.out
    }
}

impl Drop for Entries<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

/// The architecture of a triple.
fn first_word(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}
