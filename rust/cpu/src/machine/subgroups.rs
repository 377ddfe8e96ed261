//! A subgroup is a chunk.

use super::Machine;
use super::kernels::Routine;
use crate::code::Step;
use crate::ir::{Op, ScanKind};
use crate::ops::{Alu, Double};
use crate::simd::{Chunk, LANES, Simd, lanes};

pub struct Ballot;

impl Routine for Ballot {
    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        for chunk in machine.active_chunks() {
            let votes =
                simd.true_lanes(machine.read(step.args[0], chunk)) & machine.active.lanes(chunk);
            machine.write(step.results[0], chunk, Chunk::splat(votes.into()));
        }
    }
}

pub struct Shuffle;

impl Routine for Shuffle {
    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        for chunk in machine.active_chunks() {
            // An idle lane holds whatever ran before, which must not show.
            let values = machine.read(step.args[0], chunk).or_else(
                simd,
                machine.active.lanes(chunk),
                &Chunk::ZERO,
            );
            let from = machine.read(step.args[1], chunk);
            let shuffled = lanes!(simd, lane => values[from[lane] as usize % LANES]);
            machine.write(step.results[0], chunk, shuffled);
        }
    }
}

pub struct Scan;

impl Routine for Scan {
    #[inline(always)]
    fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Scan(scan)) = step.op else {
            return;
        };
        let function = scan.combine.function();
        match (step.result_count, scan.combine) {
            (2, alu) => machine.scan(step, scan, |[a, b], [c, d]| {
                Double::Like(alu).apply([a, b, c, d, 0, 0])
            }),
            (_, Alu::IAdd) => machine.scan(step, scan, |[a, _], [b, _]| [a.wrapping_add(b), 0]),
            (_, Alu::FAdd) => {
                machine.scan(step, scan, |[a, _], [b, _]| {
                    [(f32::from_bits(a) + f32::from_bits(b)).to_bits(), 0]
                });
            }
            _ => machine.scan(step, scan, |[a, _], [b, _]| [function([a, b, 0]), 0]),
        }
    }
}

impl Machine<'_> {
    fn scan(
        &mut self,
        step: &Step,
        scan: crate::ir::Scan,
        combine: impl Fn([u32; 2], [u32; 2]) -> [u32; 2],
    ) {
        let cluster = if let ScanKind::Reduce(lanes) = scan.kind {
            lanes.into()
        } else {
            LANES
        };
        for chunk in self.active_chunks() {
            let (low, high) = (
                self.read(step.args[0], chunk),
                self.read(step.args[1], chunk),
            );
            let active = self.active.lanes(chunk);
            let mut results = [Chunk::ZERO; 2];
            for first in (0..LANES).step_by(cluster) {
                let (lanes, mut total) = (first..LANES.min(first + cluster), scan.identity);
                for lane in lanes.clone().filter(|lane| active >> lane & 1 == 1) {
                    let before = total;
                    total = combine(total, [low[lane], high[lane]]);
                    [results[0][lane], results[1][lane]] = if scan.kind == ScanKind::Exclusive {
                        before
                    } else {
                        total
                    };
                }
                if let ScanKind::Reduce(_) = scan.kind {
                    results[0].0[lanes.clone()].fill(total[0]);
                    results[1].0[lanes].fill(total[1]);
                }
            }
            self.write_results(step, chunk, &results);
        }
    }
}
