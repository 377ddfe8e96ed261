//! Joins an operation with the only one that uses it, where one link can do both.

use std::collections::HashMap;

use crate::ir::{Function, Instruction, Op, Value, ValueList};
use crate::ops::Alu;

/// A branch on `!x` is one on `x` with its edges swapped.
pub fn skip_negations(function: &mut Function) {
    for block in &mut function.blocks {
        let is_condition = |i: &&Instruction| i.results.first().copied() == block.condition;
        if let Some(Instruction {
            op: Op::Alu(Alu::Xor),
            args,
            ..
        }) = block.code.iter().find(is_condition)
            && function.values.bits(args[1]) == Some(u32::MAX)
        {
            block.condition = Some(args[0]);
            block.edges.swap(0, 1);
        }
    }
}

pub fn fuse(function: &mut Function) {
    let uses = function.use_counts();
    for block in &mut function.blocks {
        let mut used_once: HashMap<Value, (Alu, ValueList)> = HashMap::new();
        for instruction in &mut block.code {
            let (Op::Alu(outer), &[a, b]) = (instruction.op, &instruction.args[..]) else {
                continue;
            };
            let fused =
                [(a, b), (b, a)]
                    .into_iter()
                    .enumerate()
                    .find_map(|(position, (inner, other))| {
                        let (inner, args) = used_once.get(&inner)?;
                        Some((outer.after(*inner, position)?, [args[0], args[1], other]))
                    });
            if let Some((alu, args)) = fused {
                (instruction.op, instruction.args) = (Op::Alu(alu), args[..].into());
            } else if uses[instruction.results[0].index()] == 1 {
                used_once.insert(instruction.results[0], (outer, instruction.args.clone()));
            }
        }
    }
}
