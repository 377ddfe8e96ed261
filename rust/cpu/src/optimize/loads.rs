//! Joins loads of neighbouring fields of one element, since gathering four words costs as much as one.

use std::collections::HashMap;

use crate::ir::{Access, Function, Instruction, Memory, Op};

const MAX_WORDS: usize = 4;

pub fn join(function: &mut Function) {
    for block in &mut function.blocks {
        // For each array and index, where in the block its latest load is.
        let mut latest = HashMap::new();
        for instruction in std::mem::take(&mut block.code) {
            if instruction.op.writes_memory() {
                latest.clear();
            }
            if let Op::Load(
                access @ Access {
                    memory: Memory::Buffer(slot),
                    ..
                },
            ) = instruction.op
            {
                let element = (slot, access.stride, instruction.args.clone());
                let earlier = latest.get(&element).map(|&at| &mut block.code[at]);
                if earlier.is_some_and(|earlier| absorb(earlier, access, &instruction)) {
                    continue;
                }
                latest.insert(element, block.code.len());
            }
            block.code.push(instruction);
        }
    }
}

/// Says whether `earlier` could take the words of `later` on.
fn absorb(earlier: &mut Instruction, access: Access, later: &Instruction) -> bool {
    let Op::Load(joined) = &mut earlier.op else {
        return false;
    };
    let (had, added) = (earlier.results.len(), later.results.len());
    if had + added > MAX_WORDS.min(access.stride as usize / 4) {
        return false;
    }
    let place = match i64::from(access.offset) - i64::from(joined.offset) {
        gap if gap == 4 * had as i64 => had,
        gap if gap == -4 * added as i64 => 0,
        _ => return false,
    };
    earlier.results.insert_from_slice(place, &later.results);
    joined.offset = joined.offset.min(access.offset);
    true
}
