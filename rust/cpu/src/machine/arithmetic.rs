//! The routines that touch only registers.

use std::marker::PhantomData;

use super::Machine;
use super::kernels::Routine;
use super::mask::MAX_CHUNKS;
use crate::code::Step;
use crate::ir::Op;
use crate::ops::{Alu, LaneOp};
use crate::simd::{Chunk, LANES, SetBits, Simd, each_lane, lanes};

/// Works out `O` for these chunks, and hands each result to `$then`. It is the hottest loop of all,
/// so it does without bounds checks.
macro_rules! for_each_result {
    ($simd:ident, $registers:ident, $step:ident, $chunks:expr, |$chunk:ident, $result:ident| $then:expr) => {{
        const SIZE: usize = size_of::<Chunk>();
        let [a, b, c, ..] = $step.args;
        let starts = [a, b, c].map(|arg| $registers.wrapping_add(arg.offset()));
        let spread = [a.spread(), b.spread(), c.spread()];
        let mut chunks: SetBits = $chunks;
        // Where the active chunks start unbroken, as they mostly do, plain strides are cheaper.
        if O::IS_LIGHT && chunks.0 & 0xf == 0xf {
            let count = chunks.0.trailing_ones() as usize & !1;
            chunks.0 &= !(u64::MAX >> (64 - count));
            let mut at = starts;
            for pair in 0..count / 2 {
                for $chunk in [2 * pair, 2 * pair + 1] {
                    // SAFETY: these are the addresses that the loop below would use for this chunk.
                    let $result = unsafe { apply::<O, S>($simd, at) };
                    $then;
                    at = [0, 1, 2].map(|n| at[n].wrapping_byte_add(SIZE & spread[n]));
                }
            }
        }
        for $chunk in chunks {
            let at = [0, 1, 2].map(|n| starts[n].wrapping_byte_add(($chunk * SIZE) & spread[n]));
            // SAFETY: by the invariants of `Register` and `Machine::active`, each address is that of
            // one of the machine's registers.
            let $result = unsafe { apply::<O, S>($simd, at) };
            $then;
        }
    }};
}

/// # Safety
/// Each pointer must be to a chunk that no mutable reference borrows.
#[inline(always)]
unsafe fn apply<O: LaneOp, S: Simd>(simd: S, [a, b, c]: [*mut Chunk; 3]) -> Chunk {
    // SAFETY: the caller vouches for the pointers.
    let (a, b, c) = unsafe { (*a, *b, *c) };
    lanes!(simd, lane => O::apply::<S>([a[lane], b[lane], c[lane]]))
}

pub struct Arithmetic<O>(PhantomData<O>);

impl<O: LaneOp> Routine for Arithmetic<O> {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let (chunks, registers) = (machine.chunks_for(step), machine.registers.as_mut_ptr());
        let results = registers.wrapping_add(step.results[0].offset());
        for_each_result!(simd, registers, step, chunks, |chunk, result| {
            // SAFETY: as for the arguments; a uniform result is visited at chunk 0 alone.
            unsafe { *results.add(chunk) = result }
        });
    }
}

/// Sorts the active lanes by a test.
pub struct Split<O>(PhantomData<O>);

impl<O: LaneOp> Routine for Split<O> {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let (chunks, registers) = (machine.active_chunks(), machine.registers.as_mut_ptr());
        let mut chosen = [0; MAX_CHUNKS];
        for_each_result!(simd, registers, step, chunks, |chunk, result| {
            chosen[chunk % MAX_CHUNKS] = simd.true_lanes(&result)
        });
        machine.active.split(simd, &chosen, &mut machine.sides);
    }
}

/// Sorts the active lanes by comparing their local index with a uniform number, as workgroups that
/// cooperate do at every turn. The answer is in a table, so no lane is looked at.
pub struct SplitByIndex;

impl SplitByIndex {
    pub fn takes(test: Alu) -> bool {
        use Alu::*;
        matches!(
            test,
            IEqual | INotEqual | ULess | ULessEqual | SLess | SLessEqual
        )
    }
}

impl Routine for SplitByIndex {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        use Alu::*;
        let Some(Op::Alu(test)) = step.op else {
            return;
        };
        let index_is_first = step.args[0].varies();
        let number = machine.read(step.args[usize::from(index_is_first)], 0);
        let number = match test {
            SLess | SLessEqual => i64::from(number.int(0)),
            _ => i64::from(number[0]),
        };
        // The test holds for the indices in this range, or for all the others.
        let (start, end, flip) = match (test, index_is_first) {
            (IEqual, _) => (number, number + 1, 0),
            (INotEqual, _) => (number, number + 1, !0),
            (ULess | SLess, true) => (0, number, 0),
            (ULess | SLess, false) => (0, number + 1, !0),
            (_, true) => (0, number + 1, 0),
            (_, false) => (0, number, !0),
        };
        let table = &machine.context.program.code.lanes_below;
        let last = table.len() as i64 - 1;
        let before = &table[start.min(last).max(0) as usize];
        let mut chosen = table[end.min(last).max(0) as usize];
        for chunk in 0..MAX_CHUNKS {
            chosen[chunk] ^= before[chunk] ^ flip;
        }
        machine.active.split(simd, &chosen, &mut machine.sides);
    }
}

pub struct Doubles;

impl Routine for Doubles {
    #[inline(always)]
    fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Double(op)) = step.op else {
            return;
        };
        for chunk in machine.chunks_for(step) {
            let args: [Chunk; 6] = std::array::from_fn(|n| *machine.read(step.args[n], chunk));
            let mut results = [Chunk::ZERO; 2];
            for lane in each_lane(machine.lanes_for(step, chunk)) {
                [results[0][lane], results[1][lane]] =
                    op.apply(std::array::from_fn(|n| args[n][lane % LANES]));
            }
            machine.write_results(step, chunk, &results);
        }
    }
}

/// Copies registers, in order and in the active lanes only. The targets are all of one kind.
pub struct Assign<const MOVES: usize>;

impl<const MOVES: usize> Routine for Assign<MOVES> {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let from: [_; MOVES] = std::array::from_fn(|n| step.args[n]);
        let to: [_; MOVES] = std::array::from_fn(|n| step.results[n].offset());
        if !step.results[0].varies() {
            for n in 0..MOVES {
                machine.registers[to[n]] = machine.registers[from[n].offset()];
            }
            return;
        }
        let (chunks, registers) = (machine.active_chunks(), machine.registers.as_mut_ptr());
        for chunk in chunks {
            let active = machine.active.lanes(chunk);
            for n in 0..MOVES {
                // SAFETY: by the invariants of `Register` and `Machine::active`, both are among the
                // machine's registers.
                unsafe {
                    let source = registers.add(from[n].offset() + (chunk & from[n].spread()));
                    let target = registers.add(to[n] + chunk);
                    *target = simd.choose(active, &*source, &*target);
                }
            }
        }
    }
}
