//! Where the bytes of device code go.

use std::cmp::Reverse;

use gcnkit_container::Format;
use gcnkit_demangle::demangle;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::{Detail, Fault, Subject};

/// What the rows stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    /// Whole images, by target.
    Target,
    /// The instructions of kernels, by name.
    Kernel,
    /// The instructions of kernels, by their name without template arguments.
    Template,
    /// The sections of code objects, by name. Another kind of image counts as one section.
    Section,
}

/// The bytes that go by one name.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The target, mangled kernel name, template or section.
    pub name: String,
    /// For a kernel, its name as in the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demangled: Option<String>,
    /// The bytes, once inflated.
    pub bytes: u64,
    /// Their share of the bytes that the file takes.
    pub stored_bytes: u64,
    /// How many images, kernels or sections they are in.
    pub count: u64,
}

impl By {
    /// The rows of one image.
    pub fn rows(self, subject: &mut Subject<'_>) -> Result<Vec<Row>, Fault> {
        let image = subject.image;
        let row = |name: String, bytes: u64| {
            let stored_bytes = (u128::from(bytes) * u128::from(image.stored_size)
                / u128::from(image.size.max(1))) as u64;
            Row { name, demangled: None, bytes, stored_bytes, count: 1 }
        };
        Ok(match (self, subject.code_object()?) {
            (Self::Target, _) => vec![row(image.target.clone(), image.size)],
            (Self::Section, None) => {
                vec![row(format!("({})", Format::of(subject.bytes).name()), image.size)]
            }
            (Self::Section, Some(object)) => {
                let sections = object.sections().filter(|section| section.file_size() > 0);
                let section = |section| Ok((section, object.section_data(&section)?.len() as u64));
                let sections =
                    sections.map(section).collect::<Result<Vec<_>, gcnkit_object::Error>>()?;
                let rest = image.size.saturating_sub(sections.iter().map(|(_, size)| size).sum());
                let rows = sections.iter().map(|(section, size)| {
                    row(String::from_utf8_lossy(section.name).into(), *size)
                });
                rows.chain([row("(headers and padding)".to_owned(), rest)]).collect()
            }
            (Self::Kernel | Self::Template, _) => {
                let kernels = subject.kernels(Detail::default())?.into_iter();
                let sized =
                    kernels.filter_map(|kernel| Some((kernel.name, u64::from(kernel.code_size?))));
                let group = |(name, size): (String, u64)| match self {
                    Self::Template => row(
                        subject.demangler.template_name(&name).unwrap_or(&name).to_owned(),
                        size,
                    ),
                    _ => row(name, size),
                };
                sized.map(group).collect()
            }
        })
    }
}

/// Rows summed by name.
#[derive(Debug, Default)]
pub struct Totals(FxHashMap<String, (u64, u64, u64)>);

impl Totals {
    /// Adds the rows of an image.
    pub fn add(&mut self, rows: Vec<Row>) {
        for row in rows {
            let (bytes, stored_bytes, count) = self.0.entry(row.name).or_default();
            *bytes += row.bytes;
            *stored_bytes += row.stored_bytes;
            *count += row.count;
        }
    }

    /// The sums, largest first.
    pub fn into_rows(self, by: By) -> Vec<Row> {
        let row = |(name, (bytes, stored_bytes, count)): (String, _)| {
            let demangled = (by == By::Kernel).then(|| demangle(&name).into_owned());
            Row { name, demangled, bytes, stored_bytes, count }
        };
        let mut rows: Vec<_> = self.0.into_iter().map(row).collect();
        rows.sort_unstable_by(|a, b| (Reverse(a.bytes), &a.name).cmp(&(Reverse(b.bytes), &b.name)));
        rows
    }
}
