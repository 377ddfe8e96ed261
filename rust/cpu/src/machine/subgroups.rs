//! A subgroup is two chunks, of which the first has an even number.

use super::Machine;
use super::kernels::Routine;
use crate::code::Step;
use crate::ir::{Op, ScanKind};
use crate::machine::Register;
use crate::ops::{Alu, Double};
use crate::simd::{Chunk, LANES, SetBits, Simd};

const WIDTH: usize = crate::SUBGROUP_SIZE as usize;

pub struct Ballot;

impl Routine for Ballot {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        for first in machine.active_subgroups() {
            let mut votes = 0;
            for (half, chunk) in [first, first + 1].into_iter().enumerate() {
                let lanes = simd.true_lanes(machine.read(step.args[0], chunk))
                    & machine.active.lanes(chunk);
                votes |= u32::from(lanes) << (half * LANES);
            }
            machine.write_subgroup(step.results[0], first, [votes; WIDTH]);
        }
    }
}

pub struct Shuffle;

impl Routine for Shuffle {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
        for first in machine.active_subgroups() {
            let [values, from] = [0, 1].map(|arg| machine.read_subgroup(step.args[arg], first));
            let active = machine.subgroup_lanes(first);
            // An idle lane holds whatever ran before, which must not show.
            let pick = |lane: usize| {
                if active >> lane & 1 == 1 {
                    values[lane]
                } else {
                    0
                }
            };
            machine.write_subgroup(
                step.results[0],
                first,
                from.map(|lane| pick(lane as usize % WIDTH)),
            );
        }
    }
}

pub struct Scan;

impl Routine for Scan {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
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
    /// The first chunk of each.
    fn active_subgroups(&self) -> SetBits {
        let chunks = self.active.chunks;
        SetBits((chunks | chunks >> 1) & 0x5555_5555_5555_5555)
    }

    fn subgroup_lanes(&self, first: usize) -> u32 {
        u32::from(self.active.lanes(first)) | u32::from(self.active.lanes(first + 1)) << LANES
    }

    fn read_subgroup(&self, register: Register, first: usize) -> [u32; WIDTH] {
        bytemuck::cast([first, first + 1].map(|chunk| self.read(register, chunk).0))
    }

    /// As any step does, it leaves a chunk with no active lane alone.
    fn write_subgroup(&mut self, register: Register, first: usize, words: [u32; WIDTH]) {
        for (chunk, words) in (first..).zip(words.as_chunks().0) {
            if self.active.lanes(chunk) != 0 {
                self.write(register, chunk, Chunk(*words));
            }
        }
    }
    fn scan(
        &mut self,
        step: &Step,
        scan: crate::ir::Scan,
        combine: impl Fn([u32; 2], [u32; 2]) -> [u32; 2],
    ) {
        let cluster = if let ScanKind::Reduce(lanes) = scan.kind {
            lanes.into()
        } else {
            WIDTH
        };
        for chunk in self.active_subgroups() {
            let [low, high] = [0, 1].map(|arg| self.read_subgroup(step.args[arg], chunk));
            let (active, mut results) = (self.subgroup_lanes(chunk), [[0; WIDTH]; 2]);
            for first in (0..WIDTH).step_by(cluster) {
                let (lanes, mut total) = (first..WIDTH.min(first + cluster), scan.identity);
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
                    results[0][lanes.clone()].fill(total[0]);
                    results[1][lanes].fill(total[1]);
                }
            }
            for (&register, words) in step.results[..step.result_count.into()].iter().zip(results) {
                self.write_subgroup(register, chunk, words);
            }
        }
    }
}
