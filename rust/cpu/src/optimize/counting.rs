//! Finds the values that count up by one from lane to lane: the local index, plus what is uniform.

use super::Uniformity;
use crate::ir::{Function, Input, Op, Value};
use crate::ops::Alu::{IAdd, ISub};

/// Says it for each value.
pub fn counting_values(function: &Function, uniformity: &Uniformity) -> Vec<bool> {
    let mut counts = vec![false; function.values.count()];
    for instruction in function.blocks.iter().flat_map(|block| &block.code) {
        let args = &instruction.args[..];
        let terms = match instruction.op {
            Op::Input(Input::LocalIndex) => {
                counts[instruction.results[0].index()] = true;
                continue;
            }
            Op::Alu(IAdd) => args,
            Op::Alu(ISub) => &args[..1],
            _ => continue,
        };
        let varying = args.iter().filter(|arg| uniformity.varies(**arg)).count();
        let has_counter = terms.iter().any(|term: &Value| counts[term.index()]);
        counts[instruction.results[0].index()] = varying == 1 && has_counter;
    }
    counts
}
