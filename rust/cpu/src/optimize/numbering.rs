//! Computes each value once, and outside the loops that do not change it.

use std::collections::HashMap;

use super::cleanup::Replacements;
use crate::ir::{Flow, Function, Instruction, Op, Simplified, ValueList, simplify};

/// How many earlier copies of an instruction are tried; the latest are the likeliest to be in reach.
const COPIES_TRIED: usize = 8;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    args: ValueList,
    results: usize,
    /// For a load, how many times memory may have changed before it.
    epoch: usize,
}

fn reads_memory(op: Op) -> bool {
    !op.is_pure() && matches!(op, Op::Load(_) | Op::ImageLoad(_) | Op::Sample { .. })
}

pub fn share_and_hoist(function: &mut Function, flow: &Flow, has_volatile_memory: bool) {
    let writes: Vec<bool> = (function.blocks.iter())
        .map(|block| has_volatile_memory || block.code.iter().any(|i| i.op.writes_memory()))
        .collect();
    let loop_writes: Vec<bool> = (0..writes.len())
        .map(|start| {
            flow.starts_loop(start) && writes[start..=flow.loop_end(start)].contains(&true)
        })
        .collect();
    let mut homes = function.homes();
    let mut replacements = Replacements::new(function);
    let mut known: HashMap<Key, Vec<(usize, ValueList)>> = HashMap::new();
    let mut epoch = 0;

    for block in 0..function.blocks.len() {
        epoch += usize::from(loop_writes[block]);
        for Instruction {
            mut op,
            mut args,
            results,
        } in std::mem::take(&mut function.blocks[block].code)
        {
            args.iter_mut()
                .for_each(|arg| *arg = replacements.resolve(*arg));
            if let Op::Alu(alu) = op {
                match simplify(&mut function.values, alu, &args) {
                    Simplified::Operation(alu, simpler) => (op, args) = (Op::Alu(alu), simpler),
                    Simplified::Value(value) => {
                        replacements.replace(results[0], value);
                        continue;
                    }
                }
            }
            epoch += usize::from(op.writes_memory());

            let mut home = block;
            let movable = op.is_pure() || reads_memory(op);
            for start in flow.loops(block) {
                let outside = |home: Option<&Option<usize>>| {
                    home.copied().flatten().is_none_or(|home| home < start)
                };
                let invariant = args.iter().all(|arg| outside(homes.get(arg.index())))
                    && !(reads_memory(op) && loop_writes[start]);
                // What only some iterations reach may be reached by none.
                if !(movable && invariant && flow.dominates(home, flow.loop_end(start))) {
                    break;
                }
                home = flow.dominator[start];
            }

            if movable || matches!(op, Op::Check(_)) {
                let epoch = if reads_memory(op) { epoch } else { 0 };
                let copies = known
                    .entry(Key {
                        op,
                        args: args.clone(),
                        results: results.len(),
                        epoch,
                    })
                    .or_default();
                let in_reach = |(block, _): &&(usize, _)| {
                    flow.dominates(*block, home) && flow.loop_between(*block, home).is_none()
                };
                if let Some((_, earlier)) = copies.iter().rev().take(COPIES_TRIED).find(in_reach) {
                    results
                        .iter()
                        .zip(earlier)
                        .for_each(|(&old, &new)| replacements.replace(old, new));
                    continue;
                }
                copies.push((home, results.clone()));
            }
            results
                .iter()
                .for_each(|result| homes[result.index()] = Some(home));
            function.blocks[home]
                .code
                .push(Instruction { op, args, results });
        }
    }
    replacements.apply(function);
}
