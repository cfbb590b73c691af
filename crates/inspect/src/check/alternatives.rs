//! Which bundles stand in for one another, so that a GPU needs only one of them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcnkit_container::{Bundle, Place};

use super::judge::{Judgement, UNNAMED_TARGET};

/// The endings of bundles that a program opens itself, as rocBLAS and hipBLASLt do.
const SIDE_FILE_EXTENSIONS: [&str; 3] = ["co", "hsaco", "hipfb"];

/// What the members of a set of alternatives have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// Nothing: the bundle stands alone.
    Bundle,
    /// They are the per-GPU files of a folder.
    Folder(Place),
    /// They are one bundle of one library, spread over kpack archives.
    Kpack(String),
}

impl Key {
    pub fn of(bundle: &Bundle) -> Self {
        if let Some(owner) = &bundle.owner {
            return Self::Kpack(owner.clone());
        }
        if bundle.images.iter().all(|image| image.target == UNNAMED_TARGET) {
            return Self::Folder(Place::clone(&bundle.place));
        }
        let mut place = Place::clone(&bundle.place);
        let path = place.members.pop().map_or_else(|| place.file.clone(), PathBuf::from);
        let is_side_file = bundle.is_bare
            || path
                .extension()
                .is_some_and(|ending| SIDE_FILE_EXTENSIONS.iter().any(|known| ending == *known));
        let processor = bundle.images[0].target.split(':').next().unwrap_or_default();
        let Some(folder) = folder_above(&path, processor).filter(|_| is_side_file) else {
            return Self::Bundle;
        };
        match (bundle.place.members.is_empty(), folder.as_os_str().is_empty()) {
            (true, true) => place.file = ".".into(),
            (true, false) => place.file = folder.to_owned(),
            (false, true) => {}
            (false, false) => place.members.push(folder.to_string_lossy().into_owned()),
        }
        Self::Folder(place)
    }
}

/// The folder above the last parts of `path` that name `processor`: `library` for
/// `library/gfx90a/Tensile_gfx90a.co`, and `hsa` for `hsa/gfx90a/fmha/forward.co`.
fn folder_above<'a>(path: &'a Path, processor: &str) -> Option<&'a Path> {
    let names_it = |path: &&Path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().contains(processor))
    };
    let is_named_after_it = |path: &&Path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(processor))
    };
    path.ancestors().find(names_it)?.ancestors().skip(1).find(|folder| !is_named_after_it(folder))
}

/// `lib/libx.so` of `lib/libx.so#3`.
pub(super) fn library_of(owner: &str) -> &str {
    owner.rsplit_once('#').map_or(owner, |(library, _)| library)
}

/// Picks the bundles whose kernels are named if their set fails. In a set, those of one target are
/// enough, which spares inflating thousands of per-GPU files.
#[derive(Default)]
pub(super) struct Samples(HashMap<Key, String>);

impl Samples {
    pub fn take(&mut self, bundle: &Bundle) -> bool {
        let target = &bundle.images[0].target;
        match Key::of(bundle) {
            Key::Bundle => true,
            key => self.0.entry(key).or_insert_with(|| target.clone()) == target,
        }
    }
}

/// Judgements, merged by their keys.
#[derive(Default)]
pub(super) struct Alternatives {
    sets: Vec<Judgement>,
    /// The index of each key's set.
    by_key: HashMap<Key, usize>,
    libraries: HashSet<String>,
}

impl Alternatives {
    pub fn add(&mut self, judgement: Judgement) {
        if let Key::Kpack(owner) = &judgement.key {
            self.libraries.insert(library_of(owner).to_owned());
        }
        let Some(index) = self.by_key.get(&judgement.key) else {
            if judgement.key != Key::Bundle {
                self.by_key.insert(judgement.key.clone(), self.sets.len());
            }
            return self.sets.push(judgement);
        };
        let set = &mut self.sets[*index];
        if let Key::Folder(folder) = &set.key {
            set.place = Arc::new(folder.clone());
        }
        set.kernels.extend(judgement.kernels);
        set.targets.extend(judgement.targets);
        set.route = set.route.into_iter().chain(judgement.route).min();
        set.refusal = set.refusal.take().or(judgement.refusal);
    }

    /// Whether a kpack archive with code of `library` was met.
    pub fn has_library(&self, library: &str) -> bool {
        self.libraries.contains(library)
    }

    pub fn into_sets(mut self) -> Vec<Judgement> {
        // A lone file with a GPU in its name is just a file.
        for set in &mut self.sets {
            if matches!(&set.key, Key::Folder(folder) if *folder != *set.place) {
                set.key = Key::Bundle;
            }
        }
        self.sets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn per_gpu_files_belong_to_the_folder_above_their_gpu() {
        for (path, folder) in [
            ("rocblas/library/Kernels.so-000-gfx90a-xnack-.hsaco", Some("rocblas/library")),
            ("library/gfx90a/Tensile_gfx90a.co", Some("library")),
            ("hsa/gfx90a/fmha/forward.co", Some("hsa")),
            ("build-gfx90a/k_gfx90a.co", Some("build-gfx90a")),
            ("cache/kernel.hsaco", None),
        ] {
            assert_eq!(folder_above(Path::new(path), "gfx90a"), folder.map(Path::new), "{path}");
        }
    }
}
