//! Finds the arrays that are read at `gl_GlobalInvocationID.x` with nothing to keep it in range.

use std::collections::{HashMap, HashSet};

use rspirv::dr::Instruction;
use spirv::{BuiltIn, Op, Word};

use crate::index::{Index, Operands};

/// The variables of those arrays' blocks. It follows the id within one function only, and gives up
/// at a comparison with anything but the length of another array.
pub fn read_at_invocation(index: &Index) -> HashSet<Word> {
    let functions = index.code.split(|i| i.op() == Op::FunctionEnd);
    functions
        .flat_map(|code| in_function(index, code))
        .collect()
}

/// What a value is, or what a pointer leads to.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Id,
    X,
    Length(Word),
    Element(Word),
}

fn in_function(index: &Index, code: &[Instruction]) -> HashSet<Word> {
    let mut stores = HashMap::<Word, u32>::new();
    for store in code.iter().filter(|i| i.op() == Op::Store) {
        *stores.entry(store.id_at(0).unwrap_or(0)).or_default() += 1;
    }
    let (mut known, mut read, mut guarded) = (HashMap::new(), HashSet::new(), HashSet::new());
    for instruction in code {
        let operands: Vec<Word> = instruction.ids().collect();
        let of = |id: Word| match index.built_in(id) {
            Some(BuiltIn::GlobalInvocationId) => Some(Known::Id),
            _ => known.get(&id).copied(),
        };
        let (first, last) = (operands.first().copied(), operands.last().copied());
        let name = instruction.class.opname;
        let result = match (instruction.op(), first.and_then(of), &operands[..]) {
            (Op::Load, Some(Known::Element(block)), _) => {
                read.extend(Some(block).filter(|block| !guarded.contains(block)));
                None
            }
            (Op::Load | Op::Bitcast | Op::CopyObject, same, _) => same,
            (Op::AccessChain, Some(Known::Id), [_, axis]) => {
                (index.integer(*axis) == Ok(0)).then_some(Known::X)
            }
            (Op::CompositeExtract, Some(Known::Id), _) => {
                (instruction.literal_at(1) == Ok(0)).then_some(Known::X)
            }
            (Op::AccessChain, None, [block, _, element, ..]) => {
                (of(*element) == Some(Known::X)).then_some(Known::Element(*block))
            }
            (Op::ArrayLength, _, [block]) => Some(Known::Length(*block)),
            (Op::Store, _, [variable, value]) if stores[variable] == 1 => {
                let held = of(*value).filter(|_| of(*variable).is_none());
                known.extend(held.map(|held| (*variable, held)));
                None
            }
            (op, left, [_, _])
                if name.contains("Than") || op == Op::IEqual || op == Op::INotEqual =>
            {
                match (left, last.and_then(of)) {
                    (Some(Known::X), Some(Known::Length(block)))
                    | (Some(Known::Length(block)), Some(Known::X)) => _ = guarded.insert(block),
                    (Some(Known::X), _) | (_, Some(Known::X)) => break,
                    _ => {}
                }
                None
            }
            _ => None,
        };
        known.extend(result.map(|result| (instruction.id(), result)));
    }
    read
}
