//! Finding which kernel of the old build each kernel of the new build was.
//!
//! Passes go from the surest evidence to the weakest, each over what the earlier ones left. Within
//! a pass, kernels with equal keys pair up by how alike their names are.

use std::hash::Hash;

use gcnkit_demangle::Demangler;
use rustc_hash::FxHashMap;

use super::Change;
use crate::{KernelInfo, Metric};

/// Groups with more candidate pairs than this pair up in order, to keep the time linear.
const MAX_COMPARISONS: usize = 1 << 16;

pub(super) struct Pairs {
    pub pairs: Vec<Change>,
    pub removed: Vec<KernelInfo>,
    pub added: Vec<KernelInfo>,
}

pub(super) fn pair(old: Vec<KernelInfo>, new: Vec<KernelInfo>) -> Pairs {
    let mut matcher = Matcher {
        old: &old,
        new: &new,
        old_of_new: vec![None; new.len()],
        is_paired: vec![false; old.len()],
    };
    let figures = |kernel: &KernelInfo| {
        Metric::ALL.iter().map(|metric| (metric.of)(kernel)).collect::<Vec<_>>()
    };
    let mut demangler = Demangler::new();
    let mut template = |kernel: &KernelInfo| {
        demangler.template_name(&kernel.name).unwrap_or(&kernel.name).to_owned()
    };

    // One name can be in many images, with other figures in each.
    matcher.pass(|kernel| Some((&kernel.target, &kernel.name, figures(kernel))));
    matcher.pass(|kernel| Some((&kernel.target, &kernel.name)));
    matcher.pass(|kernel| Some((processor(kernel), &kernel.name)));
    matcher.pass(|kernel| Some((processor(kernel), kernel.code_hash.as_ref()?)));
    matcher.pass(|kernel| Some((processor(kernel), template(kernel), figures(kernel))));
    matcher.pass(|kernel| Some((processor(kernel), template(kernel))));

    let old_of_new = matcher.old_of_new;
    let mut old: Vec<_> = old.into_iter().map(Some).collect();
    let (mut pairs, mut added) = (Vec::new(), Vec::new());
    for (new, index) in new.into_iter().zip(old_of_new) {
        match index.and_then(|index| old[index].take()) {
            Some(old) => pairs.push(Change { old, new }),
            None => added.push(new),
        }
    }
    Pairs { pairs, removed: old.into_iter().flatten().collect(), added }
}

fn processor(kernel: &KernelInfo) -> &str {
    kernel.target.split(':').next().unwrap_or_default()
}

struct Matcher<'a> {
    old: &'a [KernelInfo],
    new: &'a [KernelInfo],
    old_of_new: Vec<Option<usize>>,
    is_paired: Vec<bool>,
}

impl<'a> Matcher<'a> {
    fn pass<K: Hash + Eq>(&mut self, mut key: impl FnMut(&'a KernelInfo) -> Option<K>) {
        let mut groups: FxHashMap<K, (Vec<usize>, Vec<usize>)> = FxHashMap::default();
        for (index, kernel) in
            self.old.iter().enumerate().filter(|&(index, _)| !self.is_paired[index])
        {
            if let Some(key) = key(kernel) {
                groups.entry(key).or_default().0.push(index);
            }
        }
        for (index, kernel) in
            self.new.iter().enumerate().filter(|&(index, _)| self.old_of_new[index].is_none())
        {
            if let Some(group) = key(kernel).and_then(|key| groups.get_mut(&key)) {
                group.1.push(index);
            }
        }
        for (olds, news) in groups.into_values() {
            for (old, new) in self.candidates(olds, news) {
                if !self.is_paired[old] && self.old_of_new[new].is_none() {
                    self.is_paired[old] = true;
                    self.old_of_new[new] = Some(old);
                }
            }
        }
    }

    /// The pairs to try, the likeliest first.
    fn candidates(&self, olds: Vec<usize>, news: Vec<usize>) -> Vec<(usize, usize)> {
        if !(2..=MAX_COMPARISONS).contains(&olds.len().saturating_mul(news.len())) {
            return olds.into_iter().zip(news).collect();
        }
        let mut all: Vec<_> =
            olds.iter().flat_map(|&old| news.iter().map(move |&new| (old, new))).collect();
        all.sort_by_cached_key(|&(old, new)| distance(&self.old[old], &self.new[new]));
        all
    }
}

/// Whether the targets differ, and how much of the names is left between their common ends.
fn distance(old: &KernelInfo, new: &KernelInfo) -> (bool, usize) {
    let (a, b) = (old.demangled.as_bytes(), new.demangled.as_bytes());
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let end =
        a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (old.target != new.target, a.len() + b.len() - 2 * (start + end))
}
