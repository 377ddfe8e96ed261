//! The dominators and loops of a function. A loop is a range of blocks, named by its first.

use std::iter::successors;
use std::ops::Range;

use super::Function;
use crate::error::{Result, malformed, within};

const MAX_LOOP_DEPTH: u64 = 256;

pub struct Flow {
    /// The nearest dominator of each block; the entry has itself.
    pub dominator: Vec<usize>,
    /// The last block of the loop that each block starts.
    loop_ends: Vec<Option<usize>>,
    innermost: Vec<Option<usize>>,
    /// Like `innermost`, but leaving out the loop that the block starts.
    enclosing: Vec<Option<usize>>,
    /// Where each block's descendants lie in a walk of the dominator tree.
    subtrees: Vec<Range<usize>>,
}

impl Flow {
    pub fn of(function: &Function) -> Result<Self> {
        let unstructured = || malformed("the control flow is not structured");
        let count = function.blocks.len();
        let mut dominator = vec![usize::MAX; count];
        let mut loop_ends = vec![None; count];
        dominator[0] = 0;
        for (from, block) in function.blocks.iter().enumerate() {
            if dominator[from] == usize::MAX {
                return Err(unstructured());
            }
            for edge in &block.edges {
                if edge.target > from {
                    dominator[edge.target] =
                        common_dominator(&dominator, from, dominator[edge.target]);
                } else if loop_ends[edge.target].replace(from).is_some() {
                    return Err(unstructured());
                }
            }
        }

        let mut innermost = Vec::with_capacity(count);
        let mut enclosing = Vec::with_capacity(count);
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (block, &end) in loop_ends.iter().enumerate() {
            while open.pop_if(|&mut (_, end)| end < block).is_some() {}
            if let Some(&(start, outer_end)) = open.last()
                && (dominator[block] < start || end.is_some_and(|end| end > outer_end))
            {
                return Err(unstructured());
            }
            enclosing.push(open.last().map(|&(start, _)| start));
            open.extend(end.map(|end| (block, end)));
            within(open.len() as u64, MAX_LOOP_DEPTH, "nested loops")?;
            innermost.push(open.last().map(|&(start, _)| start));
        }
        let subtrees = subtrees(&dominator);
        Ok(Self {
            dominator,
            loop_ends,
            innermost,
            enclosing,
            subtrees,
        })
    }

    pub fn dominates(&self, a: usize, b: usize) -> bool {
        self.subtrees[a].contains(&self.subtrees[b].start)
    }

    pub fn starts_loop(&self, block: usize) -> bool {
        self.loop_ends[block].is_some()
    }

    pub fn loop_end(&self, start: usize) -> usize {
        self.loop_ends[start].unwrap_or(start)
    }

    pub fn loop_contains(&self, start: usize, block: usize) -> bool {
        (start..=self.loop_end(start)).contains(&block)
    }

    /// The loops around a block, from the inside out.
    pub fn loops(&self, block: usize) -> impl Iterator<Item = usize> {
        successors(self.innermost[block], |&start| self.enclosing[start])
    }

    /// The outermost loop that holds `inside` but not `outside`.
    pub fn loop_between(&self, inside: usize, outside: usize) -> Option<usize> {
        self.loops(inside)
            .take_while(|&start| !self.loop_contains(start, outside))
            .last()
    }
}

fn common_dominator(dominator: &[usize], mut a: usize, mut b: usize) -> usize {
    while b != usize::MAX && a != b {
        if a > b {
            a = dominator[a];
        } else {
            b = dominator[b];
        }
    }
    a
}

fn subtrees(dominator: &[usize]) -> Vec<Range<usize>> {
    let mut sizes = vec![1; dominator.len()];
    for block in (1..dominator.len()).rev() {
        sizes[dominator[block]] += sizes[block];
    }
    let mut next_child = vec![1; dominator.len()];
    let mut ranges = Vec::with_capacity(dominator.len());
    ranges.push(0..sizes[0]);
    for (block, &parent) in dominator.iter().enumerate().skip(1) {
        let start = next_child[parent];
        next_child[parent] += sizes[block];
        next_child[block] = start + 1;
        ranges.push(start..start + sizes[block]);
    }
    ranges
}
