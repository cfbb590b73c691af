//! What becomes of each image, decided before any container is touched.

use gcnkit_container::{Bundle, Bytes, Census, Found, Image, Input};

use crate::error::{Result, refuse};
use crate::rope::Rope;
use crate::{Edit, LEVELS, image};

/// What an edit did to one image of its input.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Its index in the input.
    pub index: usize,
    /// Its target.
    pub target: String,
    /// What became of it.
    pub action: Action,
    /// Its size in the output, uncompressed.
    pub size: u64,
    /// What it must hash to when read back, unless its bundle was copied whole.
    pub(crate) digest: Option<u64>,
    pub(crate) remarks: image::Remarks,
}

/// What became of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It is there, byte for byte.
    Kept,
    /// It is gone.
    Dropped,
    /// Another code object has its place.
    Replaced,
    /// It gained or lost sections that are never loaded.
    Changed,
}

impl Action {
    /// The name in reports.
    pub fn name(self) -> &'static str {
        ["kept", "dropped", "replaced", "changed"][self as usize]
    }
}

struct Fate<'a> {
    image: Image,
    is_kept: bool,
    /// Whether sections are to be added to it or removed.
    is_selected: bool,
    replacement: Option<&'a Input>,
}

pub struct Plan<'a> {
    pub edit: &'a Edit,
    pub input: &'a Input,
    fates: Vec<Fate<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(edit: &'a Edit, input: &'a Input) -> Result<Self> {
        if let Some(level) = edit.compress.filter(|level| !LEVELS.contains(level)) {
            refuse!("the level of compression is {level}, but must be in {LEVELS:?}");
        }
        image::check_comment_names(&edit.comments)?;
        let mut plan = Self { edit, input, fates: Vec::new() };
        for bundle in bundles(input)? {
            plan.add(&bundle)?;
        }
        if plan.fates.is_empty() {
            refuse!("it holds no AMD GPU code");
        }
        if edit.changes_sections() && !plan.fates.iter().any(|fate| fate.is_selected) {
            let kept = plan.fates.iter().filter(|fate| fate.is_kept).map(|fate| &fate.image);
            refuse!("{}", census(kept).why_nothing_matches(&edit.selection));
        }
        let count = plan.fates.len();
        for (index, replacement) in &edit.replacements {
            match plan.fates.get_mut(*index) {
                None => refuse!("there is no image {index}: the last is {}", count - 1),
                Some(fate) if !fate.is_kept => {
                    refuse!("image {index} ({}) is both replaced and dropped", fate.image.target)
                }
                Some(Fate { replacement: Some(_), .. }) => {
                    refuse!("image {index} is replaced twice")
                }
                Some(fate) => fate.replacement = Some(replacement),
            }
        }
        Ok(plan)
    }

    fn add(&mut self, bundle: &Bundle) -> Result<()> {
        let (first, is_kept) = (self.fates.len(), self.edit.keep.is_empty());
        let fate = |image| Fate { image, is_kept, is_selected: false, replacement: None };
        self.fates.extend(bundle.images.iter().cloned().map(fate));
        for gpu in &self.edit.keep {
            let needed = gpu.needs(&bundle.images);
            if needed.is_empty() {
                refuse!(
                    "the bundle that starts with image {first} has nothing for {gpu}; it has {}",
                    census(&bundle.images)
                );
            }
            needed.into_iter().for_each(|index| self.fates[index].is_kept = true);
        }
        if self.edit.changes_sections() {
            for image in self.edit.selection.pick(bundle) {
                self.fates[image.index].is_selected = self.fates[image.index].is_kept;
            }
        }
        Ok(())
    }

    /// Checks that a container's own entries, as targets and sizes, are the images that `ls` finds.
    pub fn expect<'t>(&'t self, entries: impl IntoIterator<Item = (&'t str, u64)>) -> Result<()> {
        let images = self.fates.iter().map(|fate| (fate.image.target.as_str(), fate.image.size));
        if !entries.into_iter().eq(images) {
            refuse!("a container that is nested in the entry of a bundle can't be edited");
        }
        Ok(())
    }

    /// For an input that is only `what`, which has no compressed form.
    pub fn refuse_compression(&self, what: &str) -> Result<()> {
        if self.edit.compress.is_some() {
            refuse!("only bundles can be compressed: there is no compressed form of {what}");
        }
        Ok(())
    }

    pub fn is_kept(&self, index: usize) -> bool {
        self.fates[index].is_kept
    }

    /// Whether the image stays as it is, whatever it holds.
    pub fn leaves_alone(&self, index: usize) -> bool {
        let fate = &self.fates[index];
        fate.is_kept && !fate.is_selected && fate.replacement.is_none()
    }

    /// The outcome for an image that isn't read: one that is dropped or left alone.
    pub fn unread(&self, index: usize) -> Outcome {
        let Fate { image, is_kept, .. } = &self.fates[index];
        let (action, size) =
            if *is_kept { (Action::Kept, image.size) } else { (Action::Dropped, 0) };
        let remarks = image::Remarks::default();
        Outcome { index, target: image.target.clone(), action, size, digest: None, remarks }
    }

    /// The new contents of an image that is kept, unless they are the same.
    pub fn rewrite_image(&self, index: usize, bytes: &Bytes) -> Result<(Option<Rope>, Outcome)> {
        let (fate, mut outcome) = (&self.fates[index], self.unread(index));
        let mut rewrite = || {
            let replacement = fate.replacement.map(|input| image::replacement(bytes, input));
            let replacement = replacement.transpose()?;
            let mut contents = None;
            if fate.is_selected {
                let source = replacement.as_ref().unwrap_or(bytes);
                contents = image::change_sections(self.edit, source, &mut outcome.remarks)?;
            }
            Ok(contents.or(replacement.as_ref().map(Rope::from)))
        };
        let name = || format!("image {index} ({})", fate.image.target);
        let contents = rewrite().map_err(|cause: crate::Cause| cause.within(name()))?;
        if let Some(contents) = &contents {
            outcome.size = contents.len();
            outcome.action =
                if fate.replacement.is_some() { Action::Replaced } else { Action::Changed };
        }
        outcome.digest = Some(contents.as_ref().unwrap_or(&bytes.into()).digest());
        Ok((contents, outcome))
    }

    /// What the user should know of the outcomes.
    pub fn review(&self, outcomes: &[Outcome]) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let passed_over = outcomes.iter().filter(|outcome| outcome.remarks.is_foreign).count();
        if passed_over > 0 {
            if passed_over == self.fates.iter().filter(|fate| fate.is_selected).count()
                && (self.edit.add_cfi || !self.edit.comments.is_empty())
            {
                refuse!("sections can be added only to code objects, and it has none");
            }
            notes.push(format!("images left as they are, being no code objects: {passed_over}"));
        }
        let undecided = outcomes.iter().flat_map(|outcome| &outcome.remarks.undecided);
        if let Some(first) = undecided.clone().next() {
            notes.push(format!(
                "functions with no rules derived: {}, as {first}",
                undecided.count()
            ));
        }
        Ok(notes)
    }
}

/// Every bundle of `input`, which must be sound throughout.
pub fn bundles(input: &Input) -> Result<Vec<Bundle>> {
    let mut bundles = Vec::new();
    for found in input.walk() {
        match found? {
            Found::Bundle(bundle) => bundles.push(bundle),
            Found::Kpack(_) => {
                refuse!("its device code is in kpack archives, which can't be edited")
            }
            Found::Nvidia(_) => {}
        }
    }
    Ok(bundles)
}

pub fn census<'a>(images: impl IntoIterator<Item = &'a Image>) -> Census {
    let mut census = Census::default();
    images.into_iter().for_each(|image| census.add(image));
    census
}
