//! `models.txt`, and sets of models.

/// Conditions on a row besides its models, by the bit that each takes in a set of targets.
pub const MODES: [(&str, u32); 4] =
    [("wave32", 1 << 28), ("wave64", 1 << 29), ("true16", 1 << 30), ("fake16", 1 << 31)];

/// A group of processors with the same instructions.
pub struct Model {
    pub name: &'static str,
    pub processors: Vec<&'static str>,
}

/// Every model, in the order that ranges refer to.
pub struct Models(pub Vec<Model>);

impl Models {
    pub fn load() -> Models {
        let model = |line: &'static str| {
            let mut words = line.split_whitespace();
            Model { name: words.next().expect("a model"), processors: words.collect() }
        };
        Models(super::lines(include_str!("../../tables/models.txt")).map(model).collect())
    }

    /// The models in a list such as `803-906,1100-`, a bit each.
    pub fn set(&self, list: &str) -> u32 {
        let index = |name: &str| match self.0.iter().position(|model| model.name == name) {
            None if name.is_empty() => self.0.len() - 1,
            found => found.unwrap_or_else(|| panic!("no model {name}")),
        };
        let ranges = list.split(',').map(|range| range.split_once('-').unwrap_or((range, range)));
        ranges.flat_map(|(first, last)| index(first)..=index(last)).map(|bit| 1 << bit).sum()
    }
}
