//! The form that the machine runs: blocks of steps, each a routine and its registers.

mod blocks;
mod lifetimes;
mod moves;
mod registers;

use self::blocks::Assembler;
use self::registers::allocate;
use crate::InstructionSet;
use crate::error::{Result, within};
use crate::grid::Layout;
use crate::ir::{Input, Op};
use crate::machine::{Kernel, Kernels, Link, MAX_CHUNKS, MAX_TILE, lanes_below};
use crate::optimize::Optimized;
use crate::simd::{Chunk, LaneBits};

/// What the varying registers of a batch should fit in: the first-level cache.
const REGISTER_BYTES: usize = 32 << 10;
/// In a narrower batch, starting each step costs more than overflowing that cache somewhat.
const WORTHWHILE_CHUNKS: usize = 24;
const PRIVATE_BYTES: usize = 128 << 10;
const MAX_SCRATCH_BYTES: u64 = 256 << 20;

/// Invariant: `offset` and, for a varying register, the whole tiles that cover `Code::chunks` chunks
/// lie within `Code::register_chunks`. The default is the constant zero.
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

/// What most routines read comes first, to stay within a cache line.
#[derive(Debug)]
#[repr(C)]
pub struct Step {
    pub kernel: Kernel,
    /// Empty unless the step is a chain.
    pub links: Box<[Link]>,
    pub results: [Register; 4],
    pub args: [Register; 10],
    pub result_count: u8,
    /// None unless the step is one instruction.
    pub op: Option<Op>,
}

impl Step {
    fn new(kernel: Kernel, op: Option<Op>) -> Self {
        Self {
            kernel,
            links: Box::default(),
            results: Default::default(),
            args: Default::default(),
            result_count: 0,
            op,
        }
    }
}

#[derive(Debug)]
pub struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
}

#[derive(Debug)]
pub enum Exit {
    Return,
    /// The block's own steps make the moves.
    Jump(usize),
    /// `true` takes the first edge. If the step's result is uniform, that is the condition;
    /// otherwise the step splits the active lanes.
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
    let worthwhile = fitting(2 * REGISTER_BYTES, varying).min(WORTHWHILE_CHUNKS);
    let tiles = fitting(REGISTER_BYTES, varying).max(worthwhile) / MAX_TILE;
    let for_registers = (tiles * MAX_TILE).clamp(MAX_TILE, MAX_CHUNKS);
    let mut chunks = for_registers.min(fitting(PRIVATE_BYTES, private_words as usize).max(1));
    if layout.follows_workgroups {
        let group = layout.local_ids.len();
        chunks = group * (chunks / group).clamp(1, layout.max_groups_per_batch as usize);
    }
    let stride = chunks.next_multiple_of(MAX_TILE);
    let register_chunks = uniform + varying * stride;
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
        optimized,
        allocation: &allocation,
        stride: stride as u32,
        kernels: Kernels::new(set)?,
        uses: function.use_counts(),
        local_index: local_index.map(|input| input.results[0]),
    };
    Ok(Code {
        blocks: function
            .blocks
            .iter()
            .map(|block| assembler.block(block))
            .collect(),
        has_loops: function.edges().any(|(from, edge)| edge.target <= from),
        lanes_below: local_index.map_or_else(Vec::new, |_| {
            lanes_below(layout.invocations() as usize, layout.local_ids.len())
        }),
        constants: allocation.constants,
        chunks,
        register_chunks,
    })
}
