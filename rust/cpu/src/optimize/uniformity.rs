//! Which values are the same in every active lane of a batch. Those are computed once.

use std::ops::Range;

use crate::grid::Layout;
use crate::ir::{Flow, Function, Input, Memory, Op, Value};

pub struct Uniformity {
    varying: Vec<bool>,
    /// How many of the blocks before each one end in a branch that lanes may disagree on.
    divergent_before: Vec<usize>,
}

impl Uniformity {
    pub fn of(function: &Function, flow: &Flow, layout: &Layout) -> Self {
        let mut this = Self {
            varying: vec![false; function.values.count()],
            divergent_before: vec![0; function.blocks.len() + 1],
        };
        let choosers = choosers(function, flow);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, block) in function.blocks.iter().enumerate() {
                for instruction in &block.code {
                    let varies = always_varies(instruction.op, layout)
                        || instruction.args.iter().any(|&arg| this.varies(arg));
                    for result in &instruction.results {
                        this.varying[result.index()] = varies;
                    }
                }
                let diverges = block
                    .condition
                    .is_some_and(|condition| this.varies(condition));
                let count = this.divergent_before[index] + usize::from(diverges);
                changed |= std::mem::replace(&mut this.divergent_before[index + 1], count) != count;
                for assignment in block.edges.iter().flat_map(|edge| &edge.moves) {
                    let chooser = choosers[assignment.to.index()].clone();
                    if this.varies(assignment.from) || this.diverges_within(chooser) {
                        changed |=
                            !std::mem::replace(&mut this.varying[assignment.to.index()], true);
                    }
                }
            }
        }
        this
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying[value.index()]
    }

    pub fn diverges_within(&self, blocks: Range<usize>) -> bool {
        self.divergent_before[blocks.end] > self.divergent_before[blocks.start]
    }
}

/// For each phi, blocks that include every branch that decides which edge assigns it, and when.
fn choosers(function: &Function, flow: &Flow) -> Vec<Range<usize>> {
    let mut last_users = vec![0; function.values.count()];
    for (index, block) in function.blocks.iter().enumerate() {
        block
            .uses()
            .for_each(|value| last_users[value.index()] = index);
    }
    let mut choosers = vec![0..0; function.values.count()];
    let mut carried = vec![false; function.values.count()];
    for (from, edge) in function.edges() {
        for assignment in &edge.moves {
            let phi = assignment.to.index();
            carried[phi] |= edge.target <= from;
            let mut blocks = flow.dominator[edge.target].min(from)..edge.target.max(from + 1);
            if let Some(start) = flow.loop_between(from, last_users[phi]) {
                blocks = blocks.start.min(start)..blocks.end.max(flow.loop_end(start) + 1);
            }
            if let Some(start) = flow.loop_between(blocks.start, edge.target) {
                blocks.start = start;
            }
            let known = &choosers[phi];
            choosers[phi] = match known.is_empty() {
                true => blocks,
                false => known.start.min(blocks.start)..known.end.max(blocks.end),
            };
        }
    }
    // All the lanes in a loop are in the same iteration, so its own phis choose alike for them.
    for (chooser, _) in choosers
        .iter_mut()
        .zip(carried)
        .filter(|(_, carried)| *carried)
    {
        *chooser = 0..0;
    }
    choosers
}

fn always_varies(op: Op, layout: &Layout) -> bool {
    let mixes_workgroups = layout.max_groups_per_batch > 1;
    match op {
        Op::Input(Input::GroupCount(_)) => false,
        Op::Input(Input::GroupId(_)) => mixes_workgroups,
        Op::Load(access) if access.memory == Memory::Shared => mixes_workgroups,
        Op::Load(access) => access.memory == Memory::Private,
        Op::Input(_)
        | Op::Atomic(..)
        | Op::ImageAtomic(_)
        | Op::Ballot
        | Op::Shuffle
        | Op::Scan(_) => true,
        _ => false,
    }
}
