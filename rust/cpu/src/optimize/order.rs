//! Orders arithmetic so that an operation follows one that it reads, whose result is then still held.

use std::collections::{BTreeSet, HashMap};

use super::Uniformity;
use crate::ir::{Function, Instruction, Op};

/// Whether a chain does the instruction.
pub fn is_chained(instruction: &Instruction, uniformity: &Uniformity) -> bool {
    matches!(instruction.op, Op::Alu(alu) if alu.chains())
        && uniformity.varies(instruction.results[0])
}

pub fn order(function: &mut Function, uniformity: &Uniformity) {
    for block in &mut function.blocks {
        let mut run = Vec::new();
        for instruction in std::mem::take(&mut block.code) {
            if is_chained(&instruction, uniformity) {
                run.push(instruction);
                continue;
            }
            // What reads nothing of the run may go before it, and then does not break it in two.
            if instruction.args.iter().any(|&arg| uniformity.varies(arg)) {
                follow_results(std::mem::take(&mut run), &mut block.code);
            }
            block.code.push(instruction);
        }
        follow_results(run, &mut block.code);
    }
}

fn follow_results(run: Vec<Instruction>, ordered: &mut Vec<Instruction>) {
    let places: HashMap<_, _> = run.iter().map(|i| i.results[0]).zip(0usize..).collect();
    let mut readers = vec![Vec::new(); run.len()];
    let mut missing = vec![0; run.len()];
    for (place, instruction) in run.iter().enumerate() {
        for &source in instruction.args.iter().filter_map(|arg| places.get(arg)) {
            readers[source].push(place);
            missing[place] += 1;
        }
    }
    let mut ready: BTreeSet<_> = (0..run.len()).filter(|&n| missing[n] == 0).collect();
    let mut follower = None;
    while let Some(place) = follower.take().or_else(|| ready.first().copied()) {
        ready.remove(&place);
        ordered.push(run[place].clone());
        for &reader in &readers[place] {
            missing[reader] -= 1;
            if missing[reader] == 0 {
                ready.insert(reader);
                follower.get_or_insert(reader);
            }
        }
    }
}
