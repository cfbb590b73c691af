//! Opening what the user named: a path, a code object URI or standard input.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::region::Region;
use crate::{Bytes, Cause, Error, Place, Walk};

/// An open file, a range of one, or a buffer.
#[derive(Clone)]
pub struct Input(pub(crate) Region);

impl Input {
    /// Opens a path, or a `file://PATH#offset=N&size=N` URI as debuggers and profilers print them.
    ///
    /// `-` is standard input. That, and any other pipe, can be read only once, so its contents are
    /// kept and opening it again gives the same.
    pub fn open(name: &Path) -> Result<Self, Error> {
        let named = Arc::new(Place { file: name.to_owned(), members: Vec::new() });
        let uri = name
            .to_str()
            .map_or(Ok(None), Uri::parse)
            .map_err(|why| Error::of(&named, Cause::BadUri(why)))?;
        let path = uri.as_ref().map_or(name, |uri| &uri.path);
        let bytes = read(path).map_err(|why| Error::of(&named, why))?;
        let file = Region::new(named, bytes);
        let what = "the URI's range";
        Ok(Self(match uri {
            Some(Uri { offset, size: Some(size), .. }) => file.part(what, offset, size)?,
            Some(Uri { offset, size: None, .. }) => file.rest(what, offset)?,
            None => file,
        }))
    }

    /// Bytes in memory, which errors and images call `name`.
    pub fn from_bytes(name: impl Into<PathBuf>, bytes: impl Into<Bytes>) -> Self {
        Self(Region::new(Arc::new(Place { file: name.into(), members: Vec::new() }), bytes.into()))
    }

    /// Its contents.
    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    /// Its name.
    pub fn place(&self) -> &Arc<Place> {
        &self.0.place
    }

    /// Walks what it holds.
    pub fn walk(&self) -> Walk {
        Walk::of_input(self.clone())
    }
}

fn read(path: &Path) -> io::Result<Bytes> {
    static PIPES: Mutex<BTreeMap<PathBuf, Bytes>> = Mutex::new(BTreeMap::new());
    let is_standard = path == Path::new("-");
    if !is_standard && path.metadata()?.is_file() {
        return Bytes::of_file(File::open(path)?);
    }
    let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(bytes) = pipes.get(path) {
        return Ok(bytes.clone());
    }
    let bytes = match is_standard {
        true => Bytes::of_stream(io::stdin())?,
        false => Bytes::of_stream(File::open(path)?)?,
    };
    pipes.insert(path.to_owned(), bytes.clone());
    Ok(bytes)
}

/// A code object URI: `file://PATH#offset=N&size=N`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uri {
    /// The file, with its escapes undone.
    pub path: PathBuf,
    /// Where the code object starts in it.
    pub offset: u64,
    /// Its size; `None` for the rest of the file.
    pub size: Option<u64>,
}

impl Uri {
    /// `None` if `text` is an ordinary path. The error says what is wrong with it.
    pub fn parse(text: &str) -> Result<Option<Self>, &'static str> {
        if text.starts_with("memory://") {
            return Err(
                "a memory:// URI names the memory of a process; save the code object to a file",
            );
        }
        let Some(rest) = text.strip_prefix("file://") else { return Ok(None) };
        let (path, range) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
        let mut uri = Self { path: path.into(), offset: 0, size: None };
        for field in range.split('&').filter(|field| !field.is_empty()) {
            match field.split_once('=').map(|(key, value)| (key, c_literal(value))) {
                Some(("offset", Some(offset))) => uri.offset = offset,
                Some(("size", Some(size))) => uri.size = Some(size),
                _ => return Err("a URI's range must read #offset=NUMBER&size=NUMBER"),
            }
        }
        Ok(Some(uri))
    }
}

fn c_literal(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_take_escapes_and_c_literals() {
        let parsed = Uri::parse("file:///opt/my%20lib.so?offset=0x2000&size=010");
        assert_eq!(
            parsed,
            Ok(Some(Uri { path: "/opt/my lib.so".into(), offset: 0x2000, size: Some(8) }))
        );
        assert_eq!(Uri::parse("lib#1.so"), Ok(None));
        assert!(Uri::parse("file:///a#offset=x").is_err());
    }
}
