//! Finds how the code uses its arrays and images at `gl_GlobalInvocationID`. The id is followed
//! within one function only.

use std::collections::{HashMap, HashSet};

use rspirv::dr::Instruction;
use spirv::{BuiltIn, Op, Word};

use crate::index::{Index, Operands};

/// What a value is, or what a pointer leads to. The words are the variables of ports.
#[derive(Clone, PartialEq)]
pub(super) enum Known {
    /// This many components of the id, from x on.
    Id(usize),
    Length(Word),
    /// Whether x is within the array, or with `false` whether it is past the end.
    IsInside(Word, bool),
    /// The element at x, and the constant indices that lead on from there.
    Element(Word, Option<Vec<u32>>),
    Image(Word),
}

/// The arrays that are read at x, those of them with nothing in sight to keep x in range, and those
/// that an atomic uses at x.
pub fn used_at_invocation(index: &Index) -> [HashSet<Word>; 3] {
    let [mut read, mut unguarded, mut atomic] = <[HashSet<Word>; 3]>::default();
    for code in index.code.split(|i| i.op() == Op::FunctionEnd) {
        let (known, mut guarded, mut is_compared) = (follow(index, code), HashSet::new(), false);
        for instruction in code {
            let (op, mut operands) = (instruction.op(), instruction.ids());
            let first = instruction.ids().next().and_then(|id| known.get(&id));
            let compares = instruction.class.opname.contains("Than")
                || matches!(op, Op::IEqual | Op::INotEqual);
            if let (Op::Load, Some(Known::Element(block, _))) = (op, first) {
                read.insert(*block);
                if !is_compared && !guarded.contains(block) {
                    unguarded.insert(*block);
                }
            } else if let Some(Known::Element(block, _)) = first
                && instruction.class.opname.starts_with("Atomic")
            {
                atomic.insert(*block);
            } else if compares && operands.any(|id| known.get(&id) == Some(&Known::Id(1))) {
                match instruction.ids().find_map(|id| match known.get(&id)? {
                    Known::Length(block) => Some(*block),
                    _ => None,
                }) {
                    Some(block) => _ = guarded.insert(block),
                    None => is_compared = true,
                }
            }
        }
    }
    [read, unguarded, atomic]
}

/// How often each variable may be given a value, in whole or in part.
fn count_assignments(code: &[Instruction]) -> HashMap<Word, u32> {
    let (mut counts, mut roots) = (HashMap::new(), HashMap::new());
    for instruction in code {
        let root = |id| roots.get(&id).copied().unwrap_or(id);
        let assigned: Vec<_> = match instruction.op() {
            Op::AccessChain => {
                let base = instruction.ids().next().map(root);
                roots.extend(base.map(|base| (instruction.id(), base)));
                continue;
            }
            Op::Variable => instruction.ids().map(|_| instruction.id()).collect(),
            Op::Store | Op::CopyMemory => instruction.ids().take(1).map(root).collect(),
            Op::FunctionCall | Op::ExtInst => instruction.ids().map(root).collect(),
            _ => continue,
        };
        for variable in assigned {
            *counts.entry(variable).or_default() += 1;
        }
    }
    counts
}

/// What is known of the values and the local variables of one function.
pub(super) fn follow(index: &Index, code: &[Instruction]) -> HashMap<Word, Known> {
    use Known::*;
    let (assignments, mut known) = (count_assignments(code), HashMap::new());
    let constants = |ids: &[Word]| {
        let each = ids
            .iter()
            .map(|id| index.integer(*id).ok()?.try_into().ok());
        each.collect::<Option<Vec<u32>>>()
    };
    for instruction in code {
        let operands: Vec<Word> = instruction.ids().collect();
        let of = |position: usize| match index.built_in(*operands.get(position)?) {
            Some(BuiltIn::GlobalInvocationId) => Some(Id(3)),
            _ => known.get(&operands[position]).cloned(),
        };
        let is_image = || {
            let ty = index.get(instruction.result_type.unwrap_or(0));
            ty.is_ok_and(|ty| ty.op() == Op::TypeImage)
        };
        let literal = |position| instruction.literal_at(position).ok();
        let result = match (instruction.op(), of(0), &operands[..]) {
            (Op::Load, None, [variable]) if is_image() => Some(Image(*variable)),
            (Op::Load, Some(Element(..)), _) => None,
            (Op::Load | Op::Bitcast | Op::CopyObject, same, _) => same,
            (Op::AccessChain, Some(Id(_)), [_, axis]) => {
                (index.integer(*axis) == Ok(0)).then_some(Id(1))
            }
            (Op::CompositeExtract, Some(Id(_)), _) => (literal(1) == Some(0)).then_some(Id(1)),
            (Op::VectorShuffle, Some(Id(_)), _) => {
                ([2, 3, 4].map(literal) == [Some(0), Some(1), None]).then_some(Id(2))
            }
            (Op::AccessChain, None, [block, _, _, path @ ..]) => {
                (of(2) == Some(Id(1))).then(|| Element(*block, constants(path)))
            }
            (Op::AccessChain, Some(Element(block, path)), [_, rest @ ..]) => {
                let joined = path.zip(constants(rest)).map(|(a, b)| [a, b].concat());
                Some(Element(block, joined))
            }
            (Op::ArrayLength, _, [block]) => Some(Length(*block)),
            (Op::LogicalNot, Some(IsInside(block, is)), _) => Some(IsInside(block, !is)),
            (Op::Store, None, [variable, _]) if assignments.get(variable) == Some(&1) => {
                known.extend(of(1).map(|held| (*variable, held)));
                None
            }
            (op, left, [_, _]) => match (left, op, of(1)) {
                (Some(Id(1)), Op::ULessThan | Op::SLessThan, Some(Length(block)))
                | (Some(Length(block)), Op::UGreaterThan | Op::SGreaterThan, Some(Id(1))) => {
                    Some(IsInside(block, true))
                }
                (
                    Some(Id(1)),
                    Op::UGreaterThanEqual | Op::SGreaterThanEqual,
                    Some(Length(block)),
                )
                | (Some(Length(block)), Op::ULessThanEqual | Op::SLessThanEqual, Some(Id(1))) => {
                    Some(IsInside(block, false))
                }
                _ => None,
            },
            _ => None,
        };
        known.extend(result.map(|result| (instruction.id(), result)));
    }
    known
}
