//! Cuts a dispatch into boxes of workgroups.

use crate::{Count, Piece};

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

    pub fn is_done(&self) -> bool {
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

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::volume;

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
                let mut pieces = Pieces::new(whole, max_groups);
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
