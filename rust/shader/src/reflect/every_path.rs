//! Proves what an invocation does to its own element or texel, whichever way it takes through `main`.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use spirv::{Dim, Op, Word};

use super::indexing::{Known, follow};
use crate::index::{Index, Operands};

/// Past this many parts, a store is not noted and a type is not looked into.
const MAX_PARTS: usize = 256;

/// What has happened on every way to some place in the code.
#[derive(Clone, Default)]
pub struct EveryPath {
    /// Each port's variable, with the indices that lead from its element to a stored part.
    stored: Vec<(Word, Vec<u32>)>,
    read: HashSet<Word>,
    /// Whether the invocation is past the end of an output, so that it has nothing to read for.
    is_idle: bool,
}

impl EveryPath {
    /// `outputs` are the variables that the shader stores to anywhere.
    pub fn of(index: &Index, outputs: &HashSet<Word>) -> Self {
        let entry = index.all(Op::EntryPoint).find_map(|i| i.id_at(1).ok());
        let mut functions = index.code.split(|i| i.op() == Op::FunctionEnd);
        let is_entry = |code: &&[Instruction]| code.iter().any(|i| i.result_id == entry);
        let code = functions.find(is_entry).unwrap_or_default();
        let (known, mut arriving) = (follow(index, code), HashMap::new());
        let (mut here, mut is_first) = (None::<Self>, true);
        // Blocks come before those that they lead to, but for the way back of a loop, which can only add.
        const EXIT: Word = 0;
        for instruction in code {
            let operand = |position| known.get(&instruction.id_at(position).ok()?);
            if instruction.op() == Op::Label {
                here = arriving.remove(&instruction.id());
                if std::mem::take(&mut is_first) {
                    here = Some(Self::default());
                } else {
                    // Nothing is known of a block that stands before the way to it.
                    here = here.or(has_way_to(code, instruction).then(Self::default));
                }
            }
            let Some(facts) = &mut here else { continue };
            let mut go = |label: Word, facts: Self| {
                let joined = arriving.remove(&label).map(|other| facts.join(&other));
                arriving.insert(label, joined.unwrap_or(facts));
            };
            match (instruction.op(), operand(0)) {
                (Op::Load, Some(Known::Element(block, _))) => _ = facts.read.insert(*block),
                (Op::Store, Some(Known::Element(block, Some(path)))) => facts.store(*block, path),
                (Op::ImageWrite, Some(Known::Image(image)))
                    if operand(1) == Some(&Known::Id(axes(index, *image))) =>
                {
                    facts.store(*image, &[]);
                }
                (Op::BranchConditional, Some(Known::IsInside(block, when))) => {
                    for (label, taken) in instruction.ids().skip(1).zip([true, false]) {
                        let mut facts = facts.clone();
                        if taken != *when {
                            facts.store(*block, &[]);
                            facts.is_idle |= outputs.contains(block);
                        }
                        go(label, facts);
                    }
                }
                (Op::Branch, _) => instruction.ids().for_each(|label| go(label, facts.clone())),
                (Op::BranchConditional | Op::Switch, _) => {
                    let labels = instruction.ids().skip(1);
                    labels.for_each(|label| go(label, facts.clone()));
                }
                (Op::Return, _) => go(EXIT, facts.clone()),
                _ => {}
            }
        }
        arriving.remove(&EXIT).unwrap_or_default()
    }

    fn store(&mut self, port: Word, path: &[u32]) {
        if self.stored.len() < MAX_PARTS && !self.has_stored(port, path) {
            self.stored.push((port, path.into()));
        }
    }

    fn has_stored(&self, port: Word, path: &[u32]) -> bool {
        let mut stored = self.stored.iter();
        stored.any(|(other, part)| *other == port && path.starts_with(part))
    }

    fn join(&self, other: &Self) -> Self {
        let mut joined = Self {
            stored: Vec::new(),
            read: match (self.is_idle, other.is_idle) {
                (true, false) => other.read.clone(),
                (false, true) => self.read.clone(),
                _ => &self.read & &other.read,
            },
            is_idle: self.is_idle && other.is_idle,
        };
        for (port, path) in self.stored.iter().chain(&other.stored) {
            if self.has_stored(*port, path) && other.has_stored(*port, path) {
                joined.store(*port, path);
            }
        }
        joined
    }

    pub fn reads(&self, port: Word) -> bool {
        self.read.contains(&port)
    }

    /// `ty` is the port's image type, or its block. A block must hold only an array.
    pub fn replaces(&self, index: &Index, port: Word, ty: &Instruction) -> bool {
        let element = || {
            let array = index.get(ty.id_at(0).ok()?).ok()?;
            let is_alone = ty.operands.len() == 1 && array.op() == Op::TypeRuntimeArray;
            array.id_at(0).ok().filter(|_| is_alone)
        };
        match ty.op() {
            Op::TypeImage => self.has_stored(port, &[]),
            _ => element().is_some_and(|element| self.covers(index, port, &[], element)),
        }
    }

    fn covers(&self, index: &Index, port: Word, path: &[u32], ty: Word) -> bool {
        let is_deeper = |(other, part): &(Word, Vec<u32>)| *other == port && part.starts_with(path);
        let parts = || {
            let ty = index.get(ty).ok()?;
            let count = match ty.op() {
                Op::TypeStruct => return Some(ty.ids().collect()),
                Op::TypeVector | Op::TypeMatrix => ty.literal_at(1).ok()?.into(),
                Op::TypeArray => index.integer(ty.id_at(1).ok()?).ok()?,
                _ => return None,
            };
            let count = usize::try_from(count).ok().filter(|n| *n <= MAX_PARTS)?;
            Some(vec![ty.id_at(0).ok()?; count])
        };
        self.has_stored(port, path)
            || self.stored.iter().any(is_deeper)
                && parts().is_some_and(|parts: Vec<Word>| {
                    let mut each = (0..).zip(parts);
                    each.all(|(part, ty)| self.covers(index, port, &[path, &[part]].concat(), ty))
                })
    }
}

fn has_way_to(code: &[Instruction], label: &Instruction) -> bool {
    let mut branches = code
        .iter()
        .filter(|i| matches!(i.op(), Op::Branch | Op::BranchConditional | Op::Switch));
    branches.any(|branch| branch.ids().any(|id| id == label.id()))
}

/// How many components name a texel of the image in this variable.
fn axes(index: &Index, variable: Word) -> usize {
    let ty = index
        .get(variable)
        .and_then(|variable| index.get(index.pointer(variable)?.1));
    match ty.map(|ty| &ty.operands[..]) {
        Ok([_, Operand::Dim(Dim::Dim2D), _, Operand::LiteralBit32(0), ..]) => 2,
        _ => 3,
    }
}
