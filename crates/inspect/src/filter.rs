//! Choosing kernels by name.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use gcnkit_container::Image;
use gcnkit_demangle::Demangler;
use regex::Regex;

use crate::image::kernel_names;
use crate::{Fault, Query};

/// A kernel's name, or a regular expression for its mangled or demangled name.
///
/// Text that is no regular expression, such as a signature with `{lambda()#1}`, can still be an exact name.
#[derive(Clone, Debug)]
pub struct KernelFilter {
    text: String,
    regex: Result<Regex, regex::Error>,
}

/// How a name matches. Where any name matches exactly, only those count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// The expression is found in the name.
    Pattern,
    /// The text is the mangled name, the demangled name, or that without its parameters.
    Exact,
}

impl FromStr for KernelFilter {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self { text: text.to_owned(), regex: Regex::new(text) })
    }
}

impl fmt::Display for KernelFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl KernelFilter {
    /// How the kernel with this mangled name matches, if it does.
    pub fn matches(&self, name: &str, demangler: &mut Demangler) -> Option<Match> {
        if name == self.text {
            return Some(Match::Exact);
        }
        let demangled = demangler.demangle(name).unwrap_or(name);
        let rest = [demangled, demangled.trim_start_matches("void ")]
            .map(|name| name.strip_prefix(&self.text));
        if rest.into_iter().flatten().any(|rest| rest.is_empty() || rest.starts_with('(')) {
            return Some(Match::Exact);
        }
        let regex = self.regex.as_ref().ok()?;
        (regex.is_match(name) || regex.is_match(demangled)).then_some(Match::Pattern)
    }

    /// Why no kernel of `query` matches: what is wrong with the expression, or what is there.
    pub fn why_nothing_matches(&self, query: &Query) -> String {
        match &self.regex {
            Ok(_) => format!("no kernel matches `{self}`; {}", query.kernels_present()),
            Err(why) => format!("`{self}` is no kernel's name, and no valid expression: {why}"),
        }
    }

    /// The `items` whose names match: exactly if any does, or else as a pattern.
    pub fn keep<T>(&self, items: impl IntoIterator<Item = T>, name: impl Fn(&T) -> &str) -> Vec<T> {
        let mut demangler = Demangler::new();
        best(items.into_iter().map(|item| (self.matches(name(&item), &mut demangler), item)))
    }

    /// The best match among the kernels of an image.
    pub(crate) fn best_in(
        &self,
        image: &[u8],
        demangler: &mut Demangler,
    ) -> Result<Option<Match>, Fault> {
        Ok(kernel_names(image)?.iter().filter_map(|name| self.matches(name, demangler)).max())
    }

    /// The `images` that hold a matching kernel.
    pub fn images_with_match(&self, images: Vec<Image>) -> Vec<Image> {
        let grade = |demangler: &mut Demangler, image: &Image| {
            let bytes = image.load().ok()?;
            let grade = self.best_in(&bytes, demangler);
            bytes.release();
            grade.ok()?
        };
        let mut graded = Vec::new();
        let work = |demangler: &mut Demangler, image| (grade(demangler, &image), image);
        let Ok(()) = gcnkit_output::ordered::map(images, Demangler::new, work, |result| {
            graded.push(result);
            Ok::<_, Infallible>(())
        });
        best(graded)
    }
}

/// The items with the best match there is.
fn best<T>(graded: impl IntoIterator<Item = (Option<Match>, T)>) -> Vec<T> {
    let matching: Vec<_> = graded.into_iter().filter(|(grade, _)| grade.is_some()).collect();
    let best = matching.iter().filter_map(|(grade, _)| *grade).max();
    matching.into_iter().filter(|(grade, _)| *grade == best).map(|(_, item)| item).collect()
}
