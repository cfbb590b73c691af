//! Finding the file that a code object's debug information was moved to.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use gcnkit_object::{CodeObject, elf};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// Where to look for separate debug files, by the conventions of GDB and LLVM.
#[derive(Debug, Clone, Default)]
pub struct DebugFileSearch {
    /// Folders that have a `.build-id` tree. With none, `/usr/lib/debug` is searched.
    pub build_id_folders: Vec<PathBuf>,
    /// The root of a tree that mirrors the objects' own folders, in place of `/usr/lib/debug`.
    pub mirror: Option<PathBuf>,
}

impl DebugFileSearch {
    /// The debug file of `object`, which was read from `path`: the one with its build ID, or else
    /// the one that its `.gnu_debuglink` names, if the checksum agrees.
    pub fn find(&self, object: &CodeObject<'_>, path: &Path) -> Option<PathBuf> {
        let notes = object.notes().unwrap_or_default();
        let id =
            notes.iter().find(|note| note.name == b"GNU" && note.kind == elf::NT_GNU_BUILD_ID.0);
        let by_id = id.and_then(|id| {
            self.by_build_id(&id.data.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
        });
        by_id.or_else(|| self.by_link(object, path))
    }

    /// The file with this build ID, which is in hexadecimal.
    pub fn by_build_id(&self, id: &str) -> Option<PathBuf> {
        let id = Some(id.to_ascii_lowercase())
            .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let (first, rest) = id.split_at_checked(2)?;
        let system = self.build_id_folders.is_empty().then_some(Path::new(SYSTEM_FOLDER));
        let folders = self.build_id_folders.iter().map(PathBuf::as_path).chain(system);
        folders
            .map(|folder| folder.join(format!(".build-id/{first}/{rest}.debug")))
            .find(|path| path.is_file())
    }

    fn by_link(&self, object: &CodeObject<'_>, path: &Path) -> Option<PathBuf> {
        let link = object.section_data(&object.section_by_name(".gnu_debuglink")?).ok()?;
        let name = str::from_utf8(link.split(|&byte| byte == 0).next()?).ok()?;
        let expected =
            u32::from_le_bytes(*link.get((name.len() + 1).next_multiple_of(4)..)?.first_chunk()?);
        let path = std::path::absolute(path).ok()?;
        let folder = path.parent()?;
        let mut mirrored = self.mirror.clone().unwrap_or_else(|| SYSTEM_FOLDER.into());
        mirrored.extend(
            folder
                .components()
                .filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir)),
        );
        // The name comes from the input, which mustn't make us read a device or a pipe.
        [folder.join(name), folder.join(".debug").join(name), mirrored.join(name)]
            .into_iter()
            .find(|path| path.is_file() && checksum(path).is_ok_and(|actual| actual == expected))
    }
}

fn checksum(path: &Path) -> io::Result<u32> {
    let mut reader = flate2::CrcReader::new(File::open(path)?);
    io::copy(&mut reader, &mut io::sink())?;
    Ok(reader.crc().sum())
}
