//! Turns short divergent branches into selects, and drops the blocks that do nothing.

use smallvec::smallvec;

use super::Uniformity;
use super::cleanup::Replacements;
use crate::ir::{Block, Edge, Flow, Function, Instruction, Move, Op};
use crate::ops::Alu;

/// Past this cost, skipping a side for the chunks that do not take it beats running both.
const MAX_SPECULATED_COST: usize = 6;

struct Graph<'a> {
    function: &'a mut Function,
    /// How many edges lead to each block; none once it is gone.
    entries: Vec<usize>,
    replacements: Replacements,
}

pub fn flatten(function: &mut Function, flow: &Flow, uniformity: &Uniformity) {
    let mut entries = vec![0; function.blocks.len()];
    entries[0] = 1;
    function
        .edges()
        .for_each(|(_, edge)| entries[edge.target] += 1);
    let replacements = Replacements::new(function);
    let mut graph = Graph {
        function,
        entries,
        replacements,
    };
    for block in (0..graph.entries.len()).rev() {
        if graph.function.blocks[block]
            .condition
            .is_some_and(|c| uniformity.varies(c))
        {
            graph.select(block);
        }
        graph.absorb_next(block);
    }
    for block in (0..graph.entries.len()).rev() {
        graph.skip_empty_targets(block, flow);
    }
    graph.finish();
}

impl Graph<'_> {
    /// The block that only this edge reaches, if all it does then is jump forwards.
    fn detour(&self, edge: &Edge) -> Option<&Block> {
        let block = &self.function.blocks[edge.target];
        let jumps = matches!(&block.edges[..], [next] if next.target > edge.target);
        (self.entries[edge.target] == 1 && edge.moves.is_empty() && jumps).then_some(block)
    }

    fn remove(&mut self, block: usize) -> Block {
        self.entries[block] = 0;
        std::mem::take(&mut self.function.blocks[block])
    }

    fn select(&mut self, head: usize) -> Option<()> {
        let block = &self.function.blocks[head];
        let (condition, mut sides, mut ends) = (block.condition?, Vec::new(), Vec::new());
        let mut cost = 0;
        for edge in &block.edges {
            let Some(side) = self.detour(edge) else {
                ends.push(edge.clone());
                continue;
            };
            for instruction in &side.code {
                let Op::Alu(alu) = instruction.op else {
                    return None;
                };
                cost += alu.cost();
            }
            sides.push(edge.target);
            ends.push(side.edges[0].clone());
        }
        let [taken, other] = &ends[..] else {
            return None;
        };
        if cost > MAX_SPECULATED_COST || taken.target != other.target {
            return None;
        }

        let mut code: Vec<_> = sides
            .into_iter()
            .flat_map(|side| self.remove(side).code)
            .collect();
        let mut moves = Vec::new();
        // Every edge into a block lists its phis in the same order.
        for (a, b) in taken.moves.iter().zip(&other.moves) {
            let mut from = a.from;
            if a.from != b.from {
                from = self.function.values.fresh();
                let args = smallvec![condition, a.from, b.from];
                code.push(Instruction {
                    op: Op::Alu(Alu::Select),
                    args,
                    results: smallvec![from],
                });
            }
            moves.push(Move { to: a.to, from });
        }
        self.entries[taken.target] -= 1;
        let block = &mut self.function.blocks[head];
        block.code.extend(code);
        block.condition = None;
        block.edges = smallvec![Edge {
            target: taken.target,
            moves
        }];
        Some(())
    }

    fn absorb_next(&mut self, head: usize) {
        let [edge] = &self.function.blocks[head].edges[..] else {
            return;
        };
        let next = edge.target;
        if next <= head
            || self.entries[next] != 1
            || self.entries[head + 1..next].iter().any(|&n| n > 0)
        {
            return;
        }
        for assignment in &edge.moves {
            self.replacements.replace(assignment.to, assignment.from);
        }
        let Block {
            code,
            condition,
            edges,
        } = self.remove(next);
        let block = &mut self.function.blocks[head];
        block.code.extend(code);
        (block.condition, block.edges) = (condition, edges);
    }

    /// The block before a loop stays: its phis count on all lanes entering at once.
    fn skip_empty_targets(&mut self, block: usize, flow: &Flow) {
        for n in 0..self.function.blocks[block].edges.len() {
            let edge = &self.function.blocks[block].edges[n];
            if self.detour(edge).is_some_and(|detour| {
                detour.code.is_empty() && !flow.starts_loop(detour.edges[0].target)
            }) {
                let onward = self.remove(edge.target).edges.remove(0);
                self.function.blocks[block].edges[n] = onward;
            }
        }
    }

    fn finish(mut self) {
        let mut places = Vec::with_capacity(self.entries.len());
        for (block, entries) in std::mem::take(&mut self.function.blocks)
            .into_iter()
            .zip(self.entries)
        {
            places.push(self.function.blocks.len());
            if entries > 0 {
                self.function.blocks.push(block);
            }
        }
        for edge in self
            .function
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.edges)
        {
            edge.target = places[edge.target];
        }
        self.replacements.apply(self.function);
    }
}
