//! Cuts a dispatch into boxes of workgroups.

use crate::{Count, Piece, volume};

/// Into how many stripes a sliced dispatch is cut.
pub(super) const STRIPES: u32 = 8;

pub(super) struct Pieces {
    whole: Piece,
    max_groups: [u32; 3],
    /// Boxes still to run, as (first, groups); the next is last.
    rest: smallvec::SmallVec<[([u32; 3], [u32; 3]); 4]>,
}

impl Pieces {
    pub fn new(whole: Piece, max_groups: [u32; 3]) -> Self {
        let mut rest = smallvec::SmallVec::new();
        if !whole.groups.contains(&0) {
            rest.push((whole.first, whole.groups));
        }
        Self {
            whole,
            max_groups,
            rest,
        }
    }

    fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next box within the device's limit, of at most `budget` workgroups but at least one.
    pub fn next(&mut self, budget: u64) -> Option<Piece> {
        let (first, mut groups) = self.rest.pop()?;
        if !matches!(self.whole.count, Count::Indirect(..)) {
            // Whole planes or rows where the budget allows, so that memory is met in order.
            let mut fits = [0; 3];
            let mut room = budget.max(1);
            for axis in 0..3 {
                let most = room.min(self.max_groups[axis].into()).max(1) as u32;
                fits[axis] = groups[axis].min(most);
                room /= u64::from(fits[axis]);
            }
            for axis in (0..3).rev() {
                if fits[axis] < groups[axis] {
                    let (mut after, mut left) = (first, groups);
                    after[axis] += fits[axis];
                    left[axis] -= fits[axis];
                    self.rest.push((after, left));
                    groups[axis] = fits[axis];
                }
            }
        }
        Some(Piece {
            first,
            groups,
            ..self.whole
        })
    }
}

/// A dispatch that is run in slices. Its cost may differ from place to place, so it is cut into
/// stripes, and each slice takes a piece of several: one slice's time then foretells the next's.
pub(super) struct Stripes {
    /// The next to give a piece is the first.
    stripes: std::collections::VecDeque<Pieces>,
    pub left: u64,
}

impl Stripes {
    pub fn new(whole: Piece, max_groups: [u32; 3], most: u32) -> Self {
        // Along the outermost axis that is long enough, so that a stripe's memory lies together.
        let longest = (0..3).max_by_key(|axis| whole.groups[*axis].min(most));
        let axis = longest.expect("there are axes");
        let step = whole.groups[axis].div_ceil(most).max(1);
        let stripes = (0..whole.groups[axis]).step_by(step as usize).map(|first| {
            let mut stripe = whole;
            stripe.first[axis] = first;
            stripe.groups[axis] = step.min(whole.groups[axis] - first);
            Pieces::new(stripe, max_groups)
        });
        Self {
            stripes: stripes.collect(),
            left: volume(whole.groups),
        }
    }

    pub fn count(&self) -> u64 {
        self.stripes.len().max(1) as u64
    }

    /// A piece of the next stripe, of at most `budget` workgroups but at least one.
    pub fn next(&mut self, budget: u64) -> Option<Piece> {
        let mut stripe = self.stripes.pop_front()?;
        let piece = stripe.next(budget)?;
        self.left -= volume(piece.groups);
        if !stripe.is_done() {
            self.stripes.push_back(stripe);
        }
        Some(piece)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn pieces_cover_each_workgroup_once_within_every_limit() {
        for total in [[1, 1, 1], [23, 1, 1], [5, 7, 1], [4, 9, 5], [0, 3, 3]] {
            for (max_groups, budget) in [
                ([4, 3, 2], u64::MAX),
                ([99; 3], 11),
                ([3; 3], 1),
                ([6, 2, 9], 30),
            ] {
                let whole = Piece {
                    first: [0; 3],
                    groups: total,
                    total,
                    count: Count::Fixed,
                    guard: [0; 3],
                };
                let mut pieces = Stripes::new(whole, max_groups, budget.min(STRIPES.into()) as u32);
                let mut seen = HashSet::new();
                while let Some(Piece { first, groups, .. }) = pieces.next(budget) {
                    assert!(volume(groups) <= budget);
                    assert!((0..3).all(|a| groups[a] <= max_groups[a] && first[a] + groups[a] <= total[a]));
                    for i in 0..volume(groups) as u32 {
                        let cell = [
                            i % groups[0],
                            i / groups[0] % groups[1],
                            i / groups[0] / groups[1],
                        ];
                        assert!(seen.insert([0, 1, 2].map(|a| first[a] + cell[a])));
                    }
                }
                assert_eq!(seen.len() as u64, volume(total));
            }
        }
    }
}
