//! How deep in loops each block is.

use crate::Graph;

impl Graph {
    /// For each block, the number of loops around it. Loops that share a header count as one.
    pub fn loop_depths(&self) -> Vec<u32> {
        let (spans, preorder) = self.depth_first_spans();
        let is_within = |block: usize, header: usize| spans[header].contains(&spans[block].start);
        // Inner loops go first, and are then stepped over whole, so each block is visited once.
        let mut outer: Vec<Option<usize>> = vec![None; self.blocks.len()];
        let mut outermost: Vec<usize> = (0..self.blocks.len()).collect();
        let mut is_header = vec![false; self.blocks.len()];
        for &header in preorder.iter().rev() {
            let inside = |block: usize| {
                self.predecessors(block)
                    .iter()
                    .copied()
                    .filter(move |&from| is_within(from, header))
            };
            let mut pending: Vec<_> = inside(header).collect();
            is_header[header] = !pending.is_empty();
            while let Some(block) = pending.pop() {
                let block = root(&mut outermost, block);
                if block != header {
                    (outer[block], outermost[block]) = (Some(header), header);
                    pending.extend(inside(block));
                }
            }
        }
        let mut depths = vec![0; self.blocks.len()];
        for block in preorder {
            depths[block] =
                outer[block].map_or(0, |header| depths[header]) + u32::from(is_header[block]);
        }
        depths
    }

    /// The preorder numbers of each block and its descendants, and the blocks in that order. The
    /// span of an unreachable block is empty and within no other.
    fn depth_first_spans(&self) -> (Vec<std::ops::Range<usize>>, Vec<usize>) {
        let mut spans = vec![usize::MAX..usize::MAX; self.blocks.len()];
        let mut preorder = Vec::new();
        let mut pending: Vec<_> = self.blocks.first().map(|_| (0, false)).into_iter().collect();
        while let Some((block, is_finished)) = pending.pop() {
            if is_finished {
                spans[block].end = preorder.len();
            } else if spans[block].start == usize::MAX {
                spans[block].start = preorder.len();
                preorder.push(block);
                pending.push((block, true));
                pending.extend(self.blocks[block].successors().map(|successor| (successor, false)));
            }
        }
        (spans, preorder)
    }
}

/// The representative of `item` in a disjoint-set forest.
fn root(parents: &mut [usize], mut item: usize) -> usize {
    while parents[item] != item {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    item
}
