//! The routines that touch only registers.

use std::marker::PhantomData;

use super::Machine;
use super::kernels::Routine;
use super::mask::MAX_CHUNKS;
use crate::code::Step;
use crate::ir::Op;
use crate::ops::{Alu, LaneOp};
use crate::simd::{Chunk, LANES, Simd, each_lane, lanes};

/// An operation that is in no chain, since it is uniform or long.
pub struct Arithmetic<O>(PhantomData<O>);

impl<O: LaneOp> Routine for Arithmetic<O> {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let (chunks, registers) = (machine.chunks_for(step), machine.registers.as_mut_ptr());
        let ([a, b, c, ..], result) = (step.args, step.results[0]);
        for chunk in chunks {
            // SAFETY: by the invariants of `Register` and `Machine::active`, each address is that of
            // one of the machine's registers.
            unsafe {
                let a = *registers.add(a.offset() + (chunk & a.spread()));
                let b = *registers.add(b.offset() + (chunk & b.spread()));
                let c = *registers.add(c.offset() + (chunk & c.spread()));
                *registers.add(result.offset() + chunk) =
                    lanes!(simd, lane => O::apply::<S>([a[lane], b[lane], c[lane]]));
            }
        }
    }
}

/// Sorts the active lanes by the condition that the block's chain noted.
pub struct Split;

impl Routine for Split {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, _: &Step) {
        (machine.active).split(simd, &machine.chosen, &mut machine.sides);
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
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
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
    unsafe fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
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

pub struct Octaves;

impl Routine for Octaves {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Octave(octave)) = step.op else {
            return;
        };
        let [seed, x, y, z, ..] = step.args;
        for chunk in machine.chunks_for(step) {
            let args = [
                *machine.read(seed, chunk),
                *machine.read(x, chunk),
                *machine.read(y, chunk),
                *machine.read(z, chunk),
            ];
            machine.write(step.results[0], chunk, octave.sample(simd, args));
        }
    }
}
