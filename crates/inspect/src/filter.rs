//! Choosing kernels by name.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use gcnkit_container::Image;
use gcnkit_demangle::{Demangler, demangle};
use regex::Regex;

use crate::Fault;
use crate::image::kernel_names;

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

/// How many kernels are listed when none matches.
const SHOWN: usize = 10;

/// The best match among the kernels of an image, or else the names of the first few.
pub(crate) type Grade = Result<Match, Vec<String>>;

/// A few of the kernels that didn't match.
#[derive(Default)]
pub(crate) struct Others(BTreeSet<String>);

impl Others {
    pub fn add(&mut self, names: Vec<String>) {
        if self.0.len() <= SHOWN {
            self.0.extend(names);
        }
    }
}

impl fmt::Display for Others {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0.len() {
            0 => "there are none",
            1..=SHOWN => "there are:",
            _ => "there are, among others:",
        })?;
        self.0.iter().take(SHOWN).try_for_each(|name| write!(f, "\n  {}", demangle(name)))
    }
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

    /// Why no kernel matches: what is wrong with the expression, or what is there.
    pub(crate) fn why_nothing_matches(&self, others: &Others) -> String {
        match &self.regex {
            Ok(_) => format!("no kernel matches `{self}`; {others}"),
            Err(why) => format!("`{self}` is no kernel's name, and no valid expression: {why}"),
        }
    }

    /// The `items` whose names match: exactly if any does, or else as a pattern.
    pub fn keep<T>(&self, items: impl IntoIterator<Item = T>, name: impl Fn(&T) -> &str) -> Vec<T> {
        let mut demangler = Demangler::new();
        best(items.into_iter().map(|item| (self.matches(name(&item), &mut demangler), item)))
    }

    pub(crate) fn grade(&self, image: &[u8], demangler: &mut Demangler) -> Result<Grade, Fault> {
        let names = kernel_names(image)?;
        let best = names.iter().filter_map(|name| self.matches(name, demangler)).max();
        Ok(best.ok_or_else(|| names.into_iter().take(SHOWN + 1).map(String::from).collect()))
    }

    /// The `images` that hold a matching kernel. With none, the error says what is there.
    pub fn images_with_match(&self, images: Vec<Image>) -> Result<Vec<Image>, String> {
        let grade = |demangler: &mut Demangler, image: &Image| {
            let bytes = image.load().ok()?;
            let grade = self.grade(&bytes, demangler);
            bytes.release();
            grade.ok()
        };
        let (mut graded, mut others) = (Vec::new(), Others::default());
        let work = |demangler: &mut Demangler, image| (grade(demangler, &image), image);
        let Ok(()) = gcnkit_output::ordered::map(images, Demangler::new, work, |(grade, image)| {
            graded.push((
                grade.and_then(|grade| grade.map_err(|names| others.add(names)).ok()),
                image,
            ));
            Ok::<_, Infallible>(())
        });
        Some(best(graded))
            .filter(|images| !images.is_empty())
            .ok_or_else(|| self.why_nothing_matches(&others))
    }
}

/// The items with the best match there is.
fn best<T>(graded: impl IntoIterator<Item = (Option<Match>, T)>) -> Vec<T> {
    let matching: Vec<_> = graded.into_iter().filter(|(grade, _)| grade.is_some()).collect();
    let best = matching.iter().filter_map(|(grade, _)| *grade).max();
    matching.into_iter().filter(|(grade, _)| *grade == best).map(|(_, item)| item).collect()
}
