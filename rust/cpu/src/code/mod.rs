//! The form that the machine runs: blocks of steps, each a routine and its registers.

mod lifetimes;
mod registers;

use std::collections::HashMap;

use self::registers::{Allocation, Location, allocate};
use crate::InstructionSet;
use crate::error::{Result, within};
use crate::grid::Layout;
use crate::ir::{self, Input, Op, Value};
use crate::machine::{Kernel, Kernels, MAX_CHUNKS, lanes_below};
use crate::ops::Alu;
use crate::optimize::Optimized;
use crate::simd::{Chunk, LaneBits};

/// What the varying registers of a batch should fit in: the first-level cache.
const REGISTER_BYTES: usize = 32 << 10;
/// With fewer chunks, starting a routine costs more than a miss in that cache.
const MIN_CHUNKS: usize = 8;
const PRIVATE_BYTES: usize = 128 << 10;
const MAX_SCRATCH_BYTES: u64 = 256 << 20;

/// Invariant: `offset` and, for a varying register, the `Code::chunks` chunks after it lie within
/// `Code::register_chunks`. The default is the constant zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Register {
    offset: u32,
    /// All ones if varying, zero if uniform.
    spread: i32,
}

impl Register {
    #[inline(always)]
    pub fn varies(self) -> bool {
        self.spread != 0
    }

    /// In chunks.
    #[inline(always)]
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// Keeps an offset into a varying register, and makes one into a uniform register zero.
    #[inline(always)]
    pub fn spread(self) -> usize {
        self.spread as usize
    }
}

/// What arithmetic reads comes first, to stay within a cache line.
#[derive(Debug)]
#[repr(C)]
pub struct Step {
    pub kernel: Kernel,
    pub results: [Register; 4],
    pub args: [Register; 10],
    pub result_count: u8,
    /// None for a move.
    pub op: Option<Op>,
}

#[derive(Debug)]
pub struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
}

#[derive(Debug)]
pub enum Exit {
    Return,
    Jump(Edge),
    /// `true` takes the first edge. If the step's result is uniform, that is the condition;
    /// otherwise the step works the condition out and splits the active lanes by it.
    Branch(Box<Step>, [Edge; 2]),
}

#[derive(Debug)]
pub struct Edge {
    pub target: usize,
    pub moves: Vec<Step>,
}

#[derive(Debug)]
pub struct Code {
    pub blocks: Vec<Block>,
    pub constants: Vec<u32>,
    /// The width of a batch.
    pub chunks: usize,
    pub register_chunks: usize,
    pub has_loops: bool,
    /// See [`lanes_below`]; empty unless the shader reads its local index.
    pub lanes_below: Vec<[LaneBits; MAX_CHUNKS]>,
}

struct Assembler<'a> {
    allocation: Allocation,
    chunks: usize,
    kernels: Kernels,
    /// How often each value is read.
    uses: Vec<u32>,
    counts: &'a [bool],
    local_index: Option<Value>,
}

pub fn assemble(
    optimized: &Optimized,
    layout: &Layout,
    private_words: u32,
    set: InstructionSet,
) -> Result<Code> {
    let allocation = allocate(optimized);
    let (uniform, varying) = (
        allocation.uniform_count as usize,
        allocation.varying_count as usize,
    );
    let fitting = |bytes: usize, words: usize| bytes / size_of::<Chunk>() / words.max(1);
    let for_registers = fitting(REGISTER_BYTES, varying).clamp(MIN_CHUNKS, MAX_CHUNKS);
    let mut chunks = for_registers.min(fitting(PRIVATE_BYTES, private_words as usize).max(1));
    if layout.follows_workgroups {
        let group = layout.local_ids.len();
        chunks = group * (chunks / group).clamp(1, layout.max_groups_per_batch as usize);
    }
    let register_chunks = uniform + varying * chunks;
    let scratch = (register_chunks as u64 + u64::from(private_words) * chunks as u64)
        * size_of::<Chunk>() as u64;
    within(
        scratch,
        MAX_SCRATCH_BYTES,
        "bytes of variables for a workgroup",
    )?;

    let function = &optimized.function;
    let mut instructions = function.blocks.iter().flat_map(|block| &block.code);
    let local_index = instructions.find(|i| i.op == Op::Input(Input::LocalIndex));
    let assembler = Assembler {
        allocation,
        chunks,
        kernels: Kernels::new(set)?,
        uses: function.use_counts(),
        counts: &optimized.counts,
        local_index: local_index.map(|input| input.results[0]),
    };
    Ok(Code {
        blocks: function
            .blocks
            .iter()
            .map(|block| assembler.block(block))
            .collect(),
        has_loops: function.edges().any(|(from, edge)| edge.target <= from),
        lanes_below: local_index
            .map_or_else(Vec::new, |_| lanes_below(layout.invocations() as usize)),
        constants: assembler.allocation.constants,
        chunks,
        register_chunks,
    })
}

impl Assembler<'_> {
    fn location(&self, value: Value) -> Location {
        self.allocation.locations[value.index()]
    }

    fn step(
        &self,
        kernel: Kernel,
        op: Option<Op>,
        args: impl IntoIterator<Item = Location>,
        results: impl IntoIterator<Item = Location>,
    ) -> Step {
        let register = |location| match location {
            Location::Uniform(offset) => Register { offset, spread: 0 },
            Location::Varying(n) => Register {
                offset: self.allocation.uniform_count + n * self.chunks as u32,
                spread: -1,
            },
        };
        let mut step = Step {
            kernel,
            results: Default::default(),
            args: Default::default(),
            result_count: 0,
            op,
        };
        step.args
            .iter_mut()
            .zip(args)
            .for_each(|(slot, arg)| *slot = register(arg));
        for (slot, result) in step.results.iter_mut().zip(results) {
            *slot = register(result);
            step.result_count += 1;
        }
        step
    }

    fn block(&self, block: &ir::Block) -> Block {
        // A comparison that only the branch reads need not be stored.
        let test = block.code.last().and_then(|last| {
            let (Op::Alu(alu), Some(condition)) = (last.op, block.condition) else {
                return None;
            };
            let is_private = last.results[0] == condition && self.uses[condition.index()] == 1;
            let varies = matches!(self.location(condition), Location::Varying(_));
            (alu.is_test() && is_private && varies).then(|| (alu, last.args.clone()))
        });
        let code = &block.code[..block.code.len() - usize::from(test.is_some())];
        let steps = code.iter().filter_map(|instruction| {
            let args = instruction.args.iter().map(|&value| self.location(value));
            let results = instruction
                .results
                .iter()
                .map(|&value| self.location(value));
            let varies = results
                .clone()
                .any(|result| matches!(result, Location::Varying(_)));
            let counts = instruction
                .args
                .first()
                .is_some_and(|index| self.counts[index.index()]);
            Some(self.step(
                self.kernels.of(instruction, varies, counts)?,
                Some(instruction.op),
                args,
                results,
            ))
        });
        let exit = match (&block.edges[..], block.condition) {
            ([first, second], Some(condition)) => {
                let (alu, args) = test.unwrap_or((Alu::Or, [condition; 2][..].into()));
                let kernel = self.split(alu, &args);
                let args = args.iter().map(|&arg| self.location(arg));
                let split = self.step(kernel, Some(Op::Alu(alu)), args, [self.location(condition)]);
                Exit::Branch(Box::new(split), [self.edge(first), self.edge(second)])
            }
            ([only, ..], _) => Exit::Jump(self.edge(only)),
            ([], _) => Exit::Return,
        };
        Block {
            steps: steps.collect(),
            exit,
        }
    }

    fn split(&self, test: Alu, args: &[Value]) -> Kernel {
        let is_index = |arg: &Value| Some(*arg) == self.local_index;
        let is_uniform = |arg: &Value| matches!(self.location(*arg), Location::Uniform(_));
        let by_index = args.iter().any(is_index) && args.iter().any(is_uniform);
        let quick = self.kernels.split_by_index(test).filter(|_| by_index);
        quick.unwrap_or_else(|| self.kernels.split(test))
    }

    /// Orders an edge's moves so that none overwrites what a later one reads.
    fn edge(&self, edge: &ir::Edge) -> Edge {
        let pairs = edge
            .moves
            .iter()
            .map(|m| (self.location(m.to), self.location(m.from)));
        let pairs: Vec<_> = pairs.filter(|(to, from)| to != from).collect();
        let mut sources: HashMap<Location, Location> = pairs.iter().copied().collect();
        let mut readers: HashMap<Location, usize> = HashMap::new();
        sources
            .values()
            .for_each(|&from| *readers.entry(from).or_default() += 1);
        let mut ordered = Vec::new();
        for &(mut to, _) in &pairs {
            while readers.get(&to).is_none_or(|&count| count == 0)
                && let Some(from) = sources.remove(&to)
            {
                ordered.push((to, from));
                readers.entry(from).and_modify(|count| *count -= 1);
                to = from;
            }
        }
        // Only cycles are left. A uniform register never reads a varying one, so each is of one kind.
        for &(first, _) in &pairs {
            if !sources.contains_key(&first) {
                continue;
            }
            let spare = match first {
                Location::Uniform(_) => Location::Uniform(self.allocation.uniform_count - 1),
                Location::Varying(_) => Location::Varying(self.allocation.varying_count - 1),
            };
            ordered.push((spare, first));
            let mut to = first;
            while let Some(from) = sources.remove(&to) {
                ordered.push((to, if from == first { spare } else { from }));
                to = from;
            }
        }
        let varies = |(to, _): &(Location, _)| matches!(to, Location::Varying(_));
        let batches = ordered
            .chunk_by(|a, b| varies(a) == varies(b))
            .flat_map(|run| run.chunks(4));
        let step = |moves: &[(Location, Location)]| {
            let (to, from) = (moves.iter().map(|m| m.0), moves.iter().map(|m| m.1));
            self.step(self.kernels.assign(moves.len()), None, from, to)
        };
        Edge {
            target: edge.target,
            moves: batches.map(step).collect(),
        }
    }
}
