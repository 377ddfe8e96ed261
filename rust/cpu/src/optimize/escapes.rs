//! Lanes leave a loop at different times, and an instruction writes whole chunks, idle lanes
//! included. So each value that outlives its loop is copied aside by the edges that leave it.

use std::collections::HashMap;

use crate::ir::{Flow, Function, Move};

pub fn hold_at_exits(function: &mut Function, flow: &Flow) {
    let homes = function.homes();
    let mut held = HashMap::new();
    let mut copies = Vec::new();
    for (user, block) in function.blocks.iter_mut().enumerate() {
        for value in block.uses_mut() {
            let Some(home) = homes[value.index()] else {
                continue;
            };
            let Some(outermost) = flow.loop_between(home, user) else {
                continue;
            };
            *value = *held.entry((*value, outermost)).or_insert_with(|| {
                let to = function.values.fresh();
                copies.push((home, Move { to, from: *value }));
                to
            });
        }
    }

    let mut exits: HashMap<usize, Vec<(usize, usize)>> = HashMap::new();
    for (from, block) in function.blocks.iter().enumerate() {
        for (n, edge) in block.edges.iter().enumerate() {
            for start in flow
                .loops(from)
                .take_while(|&start| !flow.loop_contains(start, edge.target))
            {
                exits.entry(start).or_default().push((from, n));
            }
        }
    }
    for (home, copy) in copies {
        let innermost = flow.loops(home).next().and_then(|start| exits.get(&start));
        for &(from, n) in innermost.into_iter().flatten() {
            if flow.dominates(home, from) {
                function.blocks[from].edges[n].moves.push(copy);
            }
        }
    }
}
