//! A shader as one function in single-assignment form, over 32-bit words.
//!
//! Blocks stand in structured order: every edge leads to a later block, except the one from a
//! loop's last block to its first. A phi is a value that the edges into a block assign.

mod builder;
mod flow;
mod simplify;

use std::collections::HashMap;

pub use builder::Builder;
pub use flow::Flow;
pub use simplify::{Simplified, simplify};
use smallvec::SmallVec;

use crate::native::Octave;
use crate::ops::{Alu, Double};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub type ValueList = SmallVec<[Value; 4]>;

#[derive(Debug, Default)]
pub struct Values {
    constants: Vec<Option<u32>>,
    by_bits: HashMap<u32, Value>,
}

impl Values {
    pub fn fresh(&mut self) -> Value {
        self.constants.push(None);
        Value(self.constants.len() as u32 - 1)
    }

    pub fn constant(&mut self, bits: u32) -> Value {
        *self.by_bits.entry(bits).or_insert_with(|| {
            self.constants.push(Some(bits));
            Value(self.constants.len() as u32 - 1)
        })
    }

    pub fn bits(&self, value: Value) -> Option<u32> {
        self.constants[value.index()]
    }

    pub fn count(&self) -> usize {
        self.constants.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.constants.len() as u32).map(Value)
    }
}

#[derive(Debug, Default)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub values: Values,
}

#[derive(Debug, Default)]
pub struct Block {
    pub code: Vec<Instruction>,
    /// With two edges, the first is taken where this is true.
    pub condition: Option<Value>,
    /// With none, the invocation ends.
    pub edges: SmallVec<[Edge; 2]>,
}

#[derive(Clone, Debug, Default)]
pub struct Edge {
    pub target: usize,
    /// These happen all at once.
    pub moves: Vec<Move>,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Value,
    pub from: Value,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub args: ValueList,
    pub results: ValueList,
}

impl Function {
    /// Every edge, with the block that it leaves.
    pub fn edges(&self) -> impl Iterator<Item = (usize, &Edge)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(from, block)| block.edges.iter().map(move |edge| (from, edge)))
    }

    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.count()];
        self.blocks
            .iter()
            .flat_map(Block::uses)
            .for_each(|value| counts[value.index()] += 1);
        counts
    }

    /// The block that defines each value; none for a constant.
    pub fn homes(&self) -> Vec<Option<usize>> {
        let mut homes = vec![None; self.values.count()];
        for (index, block) in self.blocks.iter().enumerate() {
            for result in block
                .code
                .iter()
                .flat_map(|instruction| &instruction.results)
            {
                homes[result.index()] = Some(index);
            }
        }
        for (_, edge) in self.edges() {
            edge.moves
                .iter()
                .for_each(|assignment| homes[assignment.to.index()] = Some(edge.target));
        }
        homes
    }
}

impl Block {
    /// The values that the block reads after its last instruction.
    pub fn exit_uses(&self) -> impl Iterator<Item = Value> {
        let moves = self.edges.iter().flat_map(|edge| &edge.moves);
        self.condition.into_iter().chain(moves.map(|m| m.from))
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let args = self.code.iter().flat_map(|instruction| &instruction.args);
        args.copied().chain(self.exit_uses())
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let args = self.code.iter_mut().flat_map(|i| &mut i.args);
        let moves = self.edges.iter_mut().flat_map(|edge| &mut edge.moves);
        args.chain(&mut self.condition)
            .chain(moves.map(|m| &mut m.from))
    }
}

/// A slot is a place in the dispatch's list of bindings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Alu(Alu),
    Double(Double),
    /// `(seed, position)` to the noise there.
    Octave(Octave),
    Input(Input),
    ArrayLength {
        slot: u32,
        offset: u32,
        stride: u32,
    },
    /// `(index, length)` to as many as four consecutive words.
    Load(Access),
    /// `(index, length, words...)`.
    Store(Access),
    /// `(index, length, value, comparator)` to the old word.
    Atomic(Access, Atomic),
    /// `(index, length)`. Under `check_bounds`, reports this site if the index is out of range.
    Check(u32),
    /// Lanes run in step, so a barrier only has to order memory accesses.
    Barrier {
        across_workgroups: bool,
    },
    /// `(slot, level)` to width, height, depth and level count.
    ImageSize(Shape),
    /// `(slot, level, x, y, z)` to four channels.
    ImageLoad(Shape),
    /// `(slot, x, y, z, four channels)`.
    ImageStore,
    /// `(slot, x, y, z, value, comparator)` to the old word.
    ImageAtomic(Atomic),
    /// `(slot, sampler's slot, level, u, v, w, layer, three offsets)` to four channels, or with
    /// `gather` to that channel of four texels.
    Sample {
        shape: Shape,
        gather: Option<u8>,
    },
    /// `(condition)` to a bit for each lane of the subgroup.
    Ballot,
    /// `(value, lane)`.
    Shuffle,
    /// `(value)`, as one word or two.
    Scan(Scan),
}

impl Op {
    pub fn writes_memory(self) -> bool {
        use Op::*;
        matches!(
            self,
            Store(_) | Atomic(..) | Barrier { .. } | ImageStore | ImageAtomic(_)
        )
    }

    /// Whether the arguments alone decide the results, whichever lanes run it and whenever.
    pub fn is_pure(self) -> bool {
        use Op::*;
        match self {
            Alu(_) | Double(_) | Octave(_) | Input(_) | ArrayLength { .. } | ImageSize(_) => true,
            Load(access) => matches!(access.memory, Memory::PushConstants | Memory::Constants),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    GroupCount(usize),
    /// Only where lanes ignore workgroups.
    GlobalId(usize),
    /// These three only where lanes follow workgroups.
    GroupId(usize),
    LocalId(usize),
    LocalIndex,
}

/// Reaches the byte `offset + index * stride`, if `index < length` and the memory is that long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub memory: Memory,
    pub offset: u32,
    pub stride: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Buffer(u32),
    PushConstants,
    /// The shader's constant arrays.
    Constants,
    Shared,
    /// An invocation's own arrays.
    Private,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Load,
    Exchange,
    CompareExchange,
    Combine(Alu),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Flat,
    Layers,
    Volume,
    Cube,
    Cubes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub combine: Alu,
    pub identity: [u32; 2],
    pub kind: ScanKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScanKind {
    /// Over each run of this many lanes.
    Reduce(u8),
    Inclusive,
    Exclusive,
}
