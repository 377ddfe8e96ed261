//! When each value needs its register, as positions along the blocks in their order.
//!
//! A block takes one position for its start, one for each instruction, one at which its edges
//! write and one at which they read, so that what an edge writes never shares with what it reads.

use crate::ir::Value;
use crate::optimize::Optimized;

#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    /// From here on, some lanes may hold the value while they wait.
    pub first_write: usize,
    /// Where the lanes that hold it are the ones running.
    pub start: usize,
    pub end: usize,
    /// For a loop's phi, the end of the loop, whose last edge writes it; otherwise `end`.
    pub last_touch: usize,
    /// An instruction writes idle lanes too; an edge writes only the lanes that take it.
    pub writes_idle_lanes: bool,
}

impl Lifetime {
    /// Whether the two values can be in one register.
    pub fn can_share(&self, other: &Self) -> bool {
        let spoils =
            |a: &Self, b: &Self| a.writes_idle_lanes && b.first_write < a.start && a.start < b.end;
        let overlaps = self.start < other.end && other.start < self.end;
        !(overlaps || spoils(self, other) || spoils(other, self))
    }
}

/// None for a constant, and for a value that nothing defines.
pub fn lifetimes(
    Optimized {
        function,
        flow,
        uniformity,
        ..
    }: &Optimized,
) -> Vec<Option<Lifetime>> {
    let mut starts = vec![0];
    for block in &function.blocks {
        starts.push(starts[starts.len() - 1] + block.code.len() + 3);
    }
    let edges_write = |block: usize| starts[block + 1] - 2;

    // For a phi, the last block that assigns it: that lies in just the loops that renew the value.
    let mut definers = vec![0; function.values.count()];
    let mut lifetimes: Vec<Option<Lifetime>> = vec![None; function.values.count()];
    for (index, block) in function.blocks.iter().enumerate() {
        for (at, instruction) in (starts[index] + 1..).zip(&block.code) {
            for result in &instruction.results {
                definers[result.index()] = index;
                lifetimes[result.index()] = Some(Lifetime {
                    first_write: at,
                    start: at,
                    end: at + 1,
                    last_touch: 0,
                    writes_idle_lanes: true,
                });
            }
        }
        for edge in &block.edges {
            for phi in edge.moves.iter().map(|assignment| assignment.to.index()) {
                let start = starts[edge.target];
                let unset = Lifetime {
                    first_write: usize::MAX,
                    start,
                    end: 0,
                    last_touch: 0,
                    writes_idle_lanes: false,
                };
                let lifetime = lifetimes[phi].get_or_insert(unset);
                lifetime.start = lifetime.start.min(start);
                lifetime.end = lifetime.end.max(start + 1);
                lifetime.last_touch = edges_write(index) + 1;
                definers[phi] = index;
            }
        }
    }

    let mut last_users = definers.clone();
    for (index, block) in function.blocks.iter().enumerate() {
        let mut read = |value: Value, at: usize| {
            let Some(lifetime) = &mut lifetimes[value.index()] else {
                return;
            };
            let repeats = flow.loop_between(index, definers[value.index()]);
            lifetime.end = lifetime
                .end
                .max(repeats.map_or(at, |start| edges_write(flow.loop_end(start)) + 1));
            last_users[value.index()] = index;
        };
        for (at, instruction) in (starts[index] + 1..).zip(&block.code) {
            instruction.args.iter().for_each(|&arg| read(arg, at));
        }
        block
            .exit_uses()
            .for_each(|value| read(value, edges_write(index) + 1));
    }

    for (from, edge) in function.edges() {
        for phi in edge.moves.iter().map(|assignment| assignment.to.index()) {
            let written = match flow.loop_between(from, last_users[phi]) {
                None => edges_write(from),
                Some(start) => {
                    let end = flow.loop_end(start);
                    // Lanes that leave a loop early wait while the others run all of it again.
                    let together = edge.target > end && !uniformity.diverges_within(start..end + 1);
                    if together {
                        edges_write(end)
                    } else {
                        starts[start]
                    }
                }
            };
            if let Some(lifetime) = &mut lifetimes[phi] {
                lifetime.first_write = lifetime.first_write.min(written);
            }
        }
    }
    for lifetime in lifetimes.iter_mut().flatten() {
        lifetime.last_touch = lifetime.last_touch.max(lifetime.end);
    }
    lifetimes
}
