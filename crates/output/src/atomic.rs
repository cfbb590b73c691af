//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// An output that is written to a temporary file and renamed by [`AtomicFile::commit`].
///
/// Dropping it leaves the destination as it was. A destination that is no regular file, such as
/// `/dev/null` or a pipe, is written directly, since a rename would replace it. Writes aren't
/// buffered.
pub struct AtomicFile {
    file: File,
    rename: Option<(TempPath, PathBuf)>,
}

impl AtomicFile {
    /// Starts a file that will become `path`.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::with_mode(path, 0o666)
    }

    /// Starts a file that, like a linker's output, may be executed.
    pub fn create_executable(path: &Path) -> io::Result<Self> {
        Self::with_mode(path, 0o777)
    }

    /// Starts a file with these Unix permissions, less the umask.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn with_mode(path: &Path, mode: u32) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self { file: File::options().write(true).open(path)?, rename: None });
        }
        let mut options = File::options();
        options.read(true).write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
        let folder = path.parent().unwrap_or(Path::new("."));
        let temporary = tempfile::Builder::new()
            .prefix(".gcnkit-")
            .make_in(folder, |path| options.open(path))?;
        let (file, temporary) = temporary.into_parts();
        Ok(Self { file, rename: Some((temporary, path.to_owned())) })
    }

    /// What has been written so far, to read back or to sync.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Puts the file in place.
    pub fn commit(self) -> io::Result<()> {
        drop(self.file);
        match self.rename {
            Some((temporary, path)) => Ok(temporary.persist(path)?),
            None => Ok(()),
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Replaces `path` with `bytes` through an [`AtomicFile`].
pub fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes)?;
    file.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_file_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write_file(&path, b"old").unwrap();
        AtomicFile::create(&path).unwrap().write_all(b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
