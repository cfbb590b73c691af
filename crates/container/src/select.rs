//! Choosing images by target and index.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use gcnkit_target::{Device, Fit, TargetId};

use crate::{Bundle, Image, Mapped};

/// Which images to work on. The default picks all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only those for this target.
    pub gpu: Option<TargetFilter>,
    /// Only the one with this index.
    pub image: Option<usize>,
}

/// A target ID, a product name, or any other target as `ls` shows it (`spir64`).
///
/// A mode that it leaves out may be anything, so `gfx90a` picks `gfx90a:xnack+` and
/// `gfx90a:xnack-`. In a bundle with nothing for the processor itself it picks the generic target,
/// as the runtime would.
#[derive(Clone, Debug)]
pub struct TargetFilter {
    text: String,
    target: Option<TargetId>,
}

impl FromStr for TargetFilter {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let of_product = || Some(text.parse::<Device>().ok()?.target);
        Ok(Self { text: text.trim().to_owned(), target: text.parse().ok().or_else(of_product) })
    }
}

impl fmt::Display for TargetFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TargetFilter {
    /// How `target`, as `ls` shows it, suits this filter.
    pub fn fit(&self, target: &str) -> Option<Fit> {
        match self.target.zip(target.parse().ok()) {
            Some((wanted, code)) => Device { target: wanted }.loads(code).ok(),
            None => {
                let processor = target.split(':').next().unwrap_or_default();
                [target, processor]
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&self.text))
                    .then_some(Fit::Exact)
            }
        }
    }
}

impl Selection {
    /// Whether it picks everything.
    pub fn is_everything(&self) -> bool {
        self.gpu.is_none() && self.image.is_none()
    }

    /// The images of `bundle` that it picks.
    pub fn pick<'a>(&self, bundle: &'a Bundle) -> impl Iterator<Item = &'a Image> {
        let fit = |image: &Image| match &self.gpu {
            _ if self.image.is_some_and(|index| index != image.index) => None,
            Some(gpu) => gpu.fit(&image.target),
            None => Some(Fit::Exact),
        };
        let best = bundle.images.iter().filter_map(fit).min();
        bundle.images.iter().filter(move |image| best.is_some() && fit(image) == best)
    }

    /// Every image of `bundle`, as picked or not.
    pub(crate) fn mark(&self, bundle: Bundle) -> Vec<Mapped<()>> {
        let picked: Vec<usize> = self.pick(&bundle).map(|image| image.index).collect();
        let mark = |image: Image| match picked.binary_search(&image.index) {
            Ok(_) => Mapped::Selected(image, ()),
            Err(_) => Mapped::Skipped(image),
        };
        bundle.images.into_iter().map(mark).collect()
    }
}

impl fmt::Display for Selection {
    /// As the flags that make it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpu = self.gpu.iter().map(|gpu| format!("--gpu {gpu}"));
        let flags: Vec<_> = gpu.chain(self.image.map(|index| format!("--image {index}"))).collect();
        f.write_str(&flags.join(" "))
    }
}

/// The images of an input by target, to say what is there when a selection doesn't fit.
#[derive(Clone, Debug, Default)]
pub struct Census {
    /// The indices of each target's images.
    targets: BTreeMap<String, Vec<usize>>,
}

impl Census {
    /// Counts an image.
    pub fn add(&mut self, image: &Image) {
        self.targets.entry(image.target.clone()).or_default().push(image.index);
    }

    /// The number of images counted.
    pub fn count(&self) -> usize {
        self.targets.values().map(Vec::len).sum()
    }

    /// Why `selection` picks none of the images counted.
    pub fn why_nothing_matches(&self, selection: &Selection) -> String {
        if self.targets.is_empty() {
            return "it holds no AMD GPU code".to_owned();
        }
        format!("no image matches {selection}; there is {self}")
    }
}

impl fmt::Display for Census {
    /// As `gfx90a (images 0, 2), gfx942 (image 1)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        let describe = |(target, indices): (&String, &Vec<usize>)| {
            let shown: Vec<_> = indices.iter().take(SHOWN).map(usize::to_string).collect();
            match indices.len() {
                1 => format!("{target} (image {})", shown[0]),
                ..=SHOWN => format!("{target} (images {})", shown.join(", ")),
                count => {
                    format!("{target} (images {} and {} more)", shown.join(", "), count - SHOWN)
                }
            }
        };
        f.write_str(&self.targets.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}
