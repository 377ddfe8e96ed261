//! Gives each value a register. Few registers keep a batch in the first-level cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lifetimes::{Lifetime, lifetimes};
use crate::optimize::Optimized;

/// Bounds the work of comparing two sets of values.
const MAX_SHARERS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// One chunk, with the same word in each lane.
    Uniform(u32),
    /// A chunk for each sixteen lanes of the batch.
    Varying(u32),
}

pub struct Allocation {
    pub locations: Vec<Location>,
    /// What the first uniform registers hold throughout.
    pub constants: Vec<u32>,
    /// The last register of each kind is a spare, for moves that form a cycle.
    pub uniform_count: u32,
    pub varying_count: u32,
}

/// Hands out the register that was freed last, which is the likeliest to be cached.
#[derive(Default)]
struct Bank {
    count: u32,
    free: Vec<u32>,
    busy_until: BinaryHeap<Reverse<(usize, u32)>>,
}

impl Bank {
    fn take(&mut self, from: usize, until: usize) -> u32 {
        while let Some(&Reverse((_, register))) =
            self.busy_until.peek().filter(|next| next.0.0 <= from)
        {
            self.busy_until.pop();
            self.free.push(register);
        }
        let register = self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        });
        self.busy_until.push(Reverse((until, register)));
        register
    }
}

pub fn allocate(optimized: &Optimized) -> Allocation {
    let Optimized {
        function,
        uniformity,
        ..
    } = optimized;
    // Register 0 holds zero, which is also what a value that nothing defines reads as.
    let mut locations = vec![Location::Uniform(0); function.values.count()];
    let mut constants = vec![0];
    for block in &function.blocks {
        for value in block.uses() {
            let unplaced = locations[value.index()] == Location::Uniform(0);
            if let Some(bits) = function
                .values
                .bits(value)
                .filter(|&bits| unplaced && bits != 0)
            {
                locations[value.index()] = Location::Uniform(constants.len() as u32);
                constants.push(bits);
            }
        }
    }

    let varies: Vec<bool> = function
        .values
        .all()
        .map(|value| uniformity.varies(value))
        .collect();
    let mut spans: Vec<_> = (sharing_sets(optimized).into_iter())
        .filter_map(|set| {
            let from = set.iter().map(|(_, lifetime)| lifetime.first_write).min()?;
            let until = set.iter().map(|(_, lifetime)| lifetime.last_touch).max()?;
            Some((from, until, set))
        })
        .collect();
    spans.sort_by_key(|&(from, ..)| from);
    let mut uniform = Bank {
        count: constants.len() as u32,
        ..Bank::default()
    };
    let mut varying = Bank::default();
    for (from, until, set) in spans {
        let location = match varies[set[0].0] {
            true => Location::Varying(varying.take(from, until)),
            false => Location::Uniform(uniform.take(from, until)),
        };
        set.iter()
            .for_each(|&(value, _)| locations[value] = location);
    }
    Allocation {
        locations,
        constants,
        uniform_count: uniform.count + 1,
        varying_count: varying.count + 1,
    }
}

/// Puts the two sides of a move in one set where they can share a register, so that it vanishes.
fn sharing_sets(optimized: &Optimized) -> Vec<Vec<(usize, Lifetime)>> {
    let Optimized {
        function,
        flow,
        uniformity,
        ..
    } = optimized;
    let mut sets: Vec<Vec<(usize, Lifetime)>> = (lifetimes(optimized).into_iter().enumerate())
        .map(|(value, lifetime)| {
            lifetime
                .map(|lifetime| (value, lifetime))
                .into_iter()
                .collect()
        })
        .collect();
    let mut set_of: Vec<usize> = (0..sets.len()).collect();
    let mut edges: Vec<_> = function.edges().collect();
    edges.sort_by_cached_key(|&(from, edge)| {
        Reverse(
            flow.loops(from)
                .count()
                .min(flow.loops(edge.target).count()),
        )
    });
    for assignment in edges.into_iter().flat_map(|(_, edge)| &edge.moves) {
        let (a, b) = (
            set_of[assignment.to.index()],
            set_of[assignment.from.index()],
        );
        let joins = a != b
            && uniformity.varies(assignment.from)
            && sets[a].len() + sets[b].len() <= MAX_SHARERS
            && sets[a]
                .iter()
                .all(|(_, x)| sets[b].iter().all(|(_, y)| x.can_share(y)));
        if joins {
            let moved = std::mem::take(&mut sets[b]);
            moved.iter().for_each(|&(value, _)| set_of[value] = a);
            sets[a].extend(moved);
        }
    }
    sets
}
