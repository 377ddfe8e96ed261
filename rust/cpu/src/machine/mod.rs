//! Runs a batch of invocations in step, one in each lane.
//!
//! Lanes that disagree at a branch wait at different blocks, and the earliest block with waiting
//! lanes always runs next. As blocks are in structured order, lanes meet again as soon as they can,
//! so a workgroup reaches each barrier together. A step passes over the chunks with no active lane.

mod arithmetic;
mod atomics;
mod chains;
mod images;
mod inputs;
mod kernels;
mod links;
mod mask;
mod memory;
mod private;
mod sampling;
mod shared;
mod subgroups;
mod waiting;

pub use self::chains::{Link, MAX_TILE};
pub use self::kernels::{Kernel, Kernels};
pub use self::links::Chain;
use self::mask::Mask;
pub use self::mask::{MAX_CHUNKS, lanes_below};
use self::waiting::Waiting;
use crate::code::{Edge, Exit, Register, Step};
use crate::grid::Grid;
use crate::simd::{Chunk, LANES, LaneBits, SetBits};
use crate::{Bytes, Dispatch, OutOfBounds, Program, RunError};

const ITERATIONS_BETWEEN_POLLS: u32 = 64;

pub struct Context<'a> {
    pub program: &'a Program,
    pub dispatch: &'a Dispatch<'a>,
    pub grid: Grid,
}

impl Context<'_> {
    pub fn cells_per_batch(&self, threads: usize) -> u64 {
        let Program { code, layout, .. } = self.program;
        let (most, step) = match layout.follows_workgroups {
            true => ((code.chunks / layout.local_ids.len()) as u64, 1),
            false => ((code.chunks * LANES) as u64, LANES as u64),
        };
        // A few invocations that loop for long are still worth sharing.
        let share = self
            .grid
            .cells
            .div_ceil(threads as u64)
            .max(1)
            .next_multiple_of(step);
        if code.has_loops {
            most.min(share)
        } else {
            most
        }
    }
}

/// A thread's working memory, kept between dispatches.
#[derive(Default)]
pub struct Scratch {
    registers: Vec<Chunk>,
    private: Vec<Chunk>,
    shared: Vec<u32>,
    waiting: Waiting,
}

pub struct Machine<'a> {
    context: &'a Context<'a>,
    /// As many as the code asks for.
    registers: &'a mut [Chunk],
    /// For each chunk of the batch, a chunk for each word of an invocation's arrays.
    private: &'a mut [Chunk],
    /// For each workgroup of the batch.
    shared: Bytes<'a>,
    /// Invariant: no chunk past `Code::chunks` is active.
    active: Mask,
    /// The lanes whose condition is true, of those in the chunks that the block ran for.
    chosen: [LaneBits; MAX_CHUNKS],
    /// The lanes for which the last branch was true, and false.
    sides: [Mask; 2],
    waiting: &'a mut Waiting,
    /// The batch's first cell of the grid.
    first_cell: u64,
    /// Which of the batch's workgroups each chunk belongs to.
    groups: [u8; MAX_CHUNKS],
    fault: Option<OutOfBounds>,
    until_poll: u32,
}

fn at_least<T: Copy>(memory: &mut Vec<T>, length: usize, zero: T) -> &mut [T] {
    memory.resize(length.max(memory.len()), zero);
    &mut memory[..length]
}

impl<'a> Machine<'a> {
    pub fn new(context: &'a Context<'a>, scratch: &'a mut Scratch) -> Self {
        let Program {
            code,
            layout,
            storage,
            ..
        } = context.program;
        let registers = at_least(&mut scratch.registers, code.register_chunks, Chunk::ZERO);
        for (register, &bits) in registers.iter_mut().zip(&code.constants) {
            *register = Chunk::splat(bits);
        }
        let (mut groups, mut shared_words) = ([0; MAX_CHUNKS], 0);
        if layout.follows_workgroups {
            shared_words = storage.shared_words as usize * (code.chunks / layout.local_ids.len());
            (0..)
                .zip(groups.chunks_mut(layout.local_ids.len()))
                .for_each(|(n, chunks)| chunks.fill(n));
        }

        Self {
            context,
            registers,
            private: at_least(
                &mut scratch.private,
                storage.private_words as usize * code.chunks,
                Chunk::ZERO,
            ),
            shared: Bytes::writable(bytemuck::cast_slice_mut(at_least(
                &mut scratch.shared,
                shared_words,
                0,
            ))),
            active: Mask::NONE,
            chosen: [0; MAX_CHUNKS],
            sides: [Mask::NONE; 2],
            waiting: &mut scratch.waiting,
            first_cell: 0,
            groups,
            fault: None,
            until_poll: ITERATIONS_BETWEEN_POLLS,
        }
    }

    pub fn run_batch(
        &mut self,
        first_cell: u64,
        cells: usize,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<(), RunError> {
        let code = &self.context.program.code;
        self.first_cell = first_cell;
        self.activate(cells);
        assert!(
            self.active.chunk_span() <= code.chunks,
            "the batch is wider than its registers"
        );
        if self.active.is_empty() {
            return Ok(());
        }
        // What an unset variable reads must not depend on which batch ran here before.
        let private_chunks =
            self.context.program.storage.private_words as usize * self.active.chunk_span();
        self.private[..private_chunks].fill(Chunk::ZERO);
        let shared_bytes = cells * self.context.program.storage.shared_words as usize * 4;
        // SAFETY: each thread has shared memory of its own.
        unsafe { self.shared.part(0, shared_bytes).clear() };
        self.waiting.reset(code.blocks.len());

        let mut at = 0;
        loop {
            let block = &code.blocks[at];
            // SAFETY: the block is of this machine's code.
            unsafe { self.run_steps(&block.steps) };
            if self.fault.is_some() {
                return self.fault.take().map_or(Ok(()), |fault| Err(fault.into()));
            }
            let target = match &block.exit {
                Exit::Jump(target) => *target,
                // SAFETY: as above.
                Exit::Branch(split, edges) => unsafe {
                    let edge = self.branch(split, edges);
                    self.run_steps(&edge.moves);
                    edge.target
                },
                Exit::Return => match self.waiting.take_earliest(&mut self.active) {
                    Some(next) => {
                        at = next;
                        continue;
                    }
                    None => return Ok(()),
                },
            };
            if target <= at {
                self.until_poll -= 1;
                if self.until_poll == 0 {
                    self.until_poll = ITERATIONS_BETWEEN_POLLS;
                    if should_stop() {
                        return Err(RunError::Stopped);
                    }
                }
            }
            at = self.waiting.go_on(target, &mut self.active);
        }
    }

    /// # Safety
    /// The steps must belong to the machine's own code.
    #[inline(always)]
    unsafe fn run_steps(&mut self, steps: &[Step]) {
        for step in steps {
            // SAFETY: the caller vouches for the steps.
            unsafe { step.kernel.run(self, step) };
        }
    }

    /// Leaves the lanes that take the later edge waiting, and gives the edge of the rest.
    ///
    /// # Safety
    /// As for [`Self::run_steps`].
    #[inline(always)]
    unsafe fn branch<'e>(&mut self, split: &Step, edges: &'e [Edge; 2]) -> &'e Edge {
        let condition = split.results[0];
        if !condition.varies() {
            return &edges[usize::from(self.read(condition, 0).int(0) >= 0)];
        }
        // SAFETY: the caller vouches for the step.
        unsafe { split.kernel.run(self, split) };
        if self.sides[0].is_empty() || self.sides[1].is_empty() {
            return &edges[usize::from(self.sides[0].is_empty())];
        }
        let later = usize::from(edges[1].target > edges[0].target);
        if !edges[later].moves.is_empty() {
            self.active.copy(&self.sides[later]);
            // SAFETY: the caller vouches for the edges.
            unsafe { self.run_steps(&edges[later].moves) };
        }
        self.waiting.add(edges[later].target, &self.sides[later]);
        self.active.copy(&self.sides[1 - later]);
        &edges[1 - later]
    }

    #[inline(always)]
    fn read(&self, register: Register, chunk: usize) -> &Chunk {
        &self.registers[register.offset() + (chunk & register.spread())]
    }

    #[inline(always)]
    fn write(&mut self, register: Register, chunk: usize, value: Chunk) {
        self.registers[register.offset() + (chunk & register.spread())] = value;
    }

    #[inline(always)]
    fn write_results(&mut self, step: &Step, chunk: usize, values: &[Chunk]) {
        for (&register, &value) in step.results[..step.result_count.into()].iter().zip(values) {
            self.write(register, chunk, value);
        }
    }

    /// The chunks that a step has to compute: the active ones, or one if its result is uniform.
    #[inline(always)]
    fn chunks_for(&self, step: &Step) -> SetBits {
        SetBits(if step.results[0].varies() {
            self.active.chunks
        } else {
            1
        })
    }

    #[inline(always)]
    fn lanes_for(&self, step: &Step, chunk: usize) -> LaneBits {
        if step.results[0].varies() {
            self.active.lanes(chunk)
        } else {
            LaneBits::MAX
        }
    }

    #[inline(always)]
    fn active_chunks(&self) -> SetBits {
        SetBits(self.active.chunks)
    }
}
