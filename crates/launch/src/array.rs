//! The shape of a buffer, and NumPy's files.

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};

use crate::byte_count;

/// The types of elements, with NumPy's names for them.
const ELEMENTS: [(&str, &str); 11] = [
    ("i8", "|i1"),
    ("u8", "|u1"),
    ("i16", "<i2"),
    ("u16", "<u2"),
    ("i32", "<i4"),
    ("u32", "<u4"),
    ("i64", "<i8"),
    ("u64", "<u8"),
    ("f16", "<f2"),
    ("f32", "<f4"),
    ("f64", "<f8"),
];

/// The type of a buffer's elements, and its dimensions. It parses from `4096` or `32x32xf32`.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    element: DType,
    shape: Vec<u64>,
    size: u64,
}

pub(crate) fn is_numpy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

fn is_big_endian(element: &DType) -> bool {
    match element {
        DType::Plain(plain) => plain.endianness() == Endianness::Big,
        DType::Array(_, inner) => is_big_endian(inner),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}

impl Array {
    fn new(element: DType, shape: Vec<u64>) -> Result<Self, String> {
        let each = element.num_bytes().ok_or("its elements are Python objects")? as u64;
        let size = shape.iter().try_fold(each, |size, &count| size.checked_mul(count));
        Ok(Self { element, shape, size: size.ok_or("the array is too large")? })
    }

    fn of_plain(element: &str, shape: Vec<u64>) -> Result<Self, String> {
        Self::new(DType::Plain(element.parse().map_err(|why| format!("{why}"))?), shape)
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The array in the contents of the file at `path`, and its bytes.
    pub(crate) fn read<'a>(path: &Path, mut bytes: &'a [u8]) -> Result<(Self, &'a [u8]), String> {
        if !is_numpy(path) {
            return Ok((Self::of_plain("|u1", vec![bytes.len() as u64])?, bytes));
        }
        let header = NpyHeader::from_reader(&mut bytes);
        let header = header.map_err(|why| format!("not a NumPy array: {why}"))?;
        let array = Self::new(header.dtype(), header.shape().into())?;
        if is_big_endian(&array.element) {
            return Err("the array is big-endian, and a GPU isn't".into());
        }
        if header.order() == Order::Fortran
            && array.shape.iter().filter(|&&own| own > 1).count() > 1
        {
            return Err(
                "the array is in Fortran order; save numpy.ascontiguousarray of it, or of \
                its transpose for a kernel that wants columns"
                    .into(),
            );
        }
        match bytes.len() as u64 {
            size if size == array.size => Ok((array, bytes)),
            size => Err(format!("its header promises {} bytes, but {size} follow", array.size)),
        }
    }

    pub(crate) fn write_header(&self, out: &mut dyn Write) -> io::Result<()> {
        let options = WriteOptions::new_header_only().dtype(self.element.clone());
        options.shape(&self.shape).writer(out).write_header_only().map(drop)
    }
}

impl FromStr for Array {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = text.rsplit_once('x').filter(|(counts, _)| *counts != "0");
        let Some((counts, name)) = typed else {
            return Self::of_plain("|u1", vec![byte_count(text)?]);
        };
        let element = ELEMENTS.iter().find(|row| row.0.eq_ignore_ascii_case(name));
        let shape = counts.split('x').map(|count| count.parse().ok()).collect::<Option<_>>();
        let (row, shape) = element.zip(shape).ok_or_else(|| {
            format!("`{text}` is neither a number of bytes nor a shape such as 32x32xf32")
        })?;
        Self::of_plain(row.1, shape)
    }
}
