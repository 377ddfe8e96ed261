//! The ids of a batch's invocations, and reporting the one that leaves an array.

use super::kernels::Routine;
use super::mask::Mask;
use super::{Context, Machine};
use crate::code::Step;
use crate::ir::{Input, Op};
use crate::simd::{Baseline, Chunk, LANES, Simd, each_lane, first_lane, lanes};
use crate::{IndexKind, OutOfBounds, Owner};

impl Machine<'_> {
    /// Activates the lanes of a batch of this many cells.
    pub(super) fn activate(&mut self, cells: usize) {
        let layout = &self.context.program.layout;
        self.active = Mask::NONE;
        if layout.follows_workgroups {
            for group in 0..cells {
                self.active.set_run(
                    group * layout.local_ids.len(),
                    layout.invocations() as usize,
                );
            }
        } else {
            self.active.set_run(0, cells);
        }
        if let Some(size) = self.context.grid.size {
            for chunk in 0..cells * layout.local_ids.len() {
                let inside = |&lane: &usize| {
                    self.global_id(chunk, lane)
                        .iter()
                        .zip(size)
                        .all(|(&id, end)| id < end)
                };
                let lanes = each_lane(self.active.lanes(chunk))
                    .filter(inside)
                    .map(|lane| 1 << lane)
                    .sum();
                self.active.set_lanes(chunk, lanes);
            }
        }
        self.active.recount(Baseline::<false>);
    }

    /// The id of a cell of this batch.
    fn cell_id(&self, cell: usize) -> [u32; 3] {
        let grid = &self.context.grid;
        let place = grid.place(self.first_cell + cell as u64);
        [0, 1, 2].map(|axis| grid.origin[axis].wrapping_add(place[axis]))
    }

    fn global_id(&self, chunk: usize, lane: usize) -> [u32; 3] {
        let layout = &self.context.program.layout;
        if !layout.follows_workgroups {
            return self.cell_id(chunk * LANES + lane);
        }
        let group = self.cell_id(self.groups[chunk].into());
        let local = &layout.local_ids[self.chunk_in_group(chunk)];
        [0, 1, 2].map(|axis| group[axis] * layout.local_size[axis] + local[axis][lane])
    }

    #[inline(always)]
    pub(super) fn chunk_in_group(&self, chunk: usize) -> usize {
        chunk - usize::from(self.groups[chunk]) * self.context.program.layout.local_ids.len()
    }

    /// Inputs are read before any branch, so every chunk up to the last active one is filled.
    #[inline(always)]
    fn fill_global_ids<S: Simd>(&mut self, simd: S, step: &Step, axis: usize) {
        let grid = self.context.grid;
        let mut place = grid.place(self.first_cell);
        let (origin, is_x) = (grid.origin[axis], axis == 0);
        let along = |[x, y, z]: [u32; 3]| {
            origin.wrapping_add(if is_x {
                x
            } else if axis == 1 {
                y
            } else {
                z
            })
        };
        let first = step.results[0].offset();
        let mut left = &mut self.registers[first..first + self.active.chunk_span()];
        while !left.is_empty() {
            let whole = left.len().min((grid.extent[0] - place[0]) as usize / LANES);
            let (row, rest) = left.split_at_mut(whole.max(1));
            if whole > 0 {
                let (mut ids, stride) = match is_x {
                    true => (Chunk::counting_from(simd, along(place)), LANES as u32),
                    false => (lanes!(simd, _lane => along(place)), 0),
                };
                for chunk in row {
                    *chunk = ids;
                    ids = lanes!(simd, lane => ids[lane].wrapping_add(stride));
                }
                grid.advance(&mut place, (whole * LANES) as u32);
            } else {
                for id in &mut row[0].0 {
                    *id = along(place);
                    grid.advance(&mut place, 1);
                }
            }
            left = rest;
        }
    }
}

pub struct Inputs;

impl Routine for Inputs {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Input(input)) = step.op else {
            return;
        };
        let Context {
            program, dispatch, ..
        } = machine.context;
        let (result, local_ids) = (step.results[0], &program.layout.local_ids);
        match input {
            Input::GlobalId(axis) => return machine.fill_global_ids(simd, step, axis),
            Input::GroupCount(axis) => {
                return machine.write(result, 0, Chunk::splat(dispatch.group_count[axis]));
            }
            Input::GroupId(axis) if !result.varies() => {
                return machine.write(result, 0, Chunk::splat(machine.cell_id(0)[axis]));
            }
            _ => {}
        }
        let firsts = (0..machine.active.chunk_span()).step_by(local_ids.len());
        for (group, first) in firsts.enumerate() {
            let (mut ids, stride) = match input {
                Input::GroupId(axis) => (Chunk::splat(machine.cell_id(group)[axis]), 0),
                _ => (Chunk::counting_from(simd, 0), LANES as u32),
            };
            let chunks = &mut machine.registers[result.offset() + first..][..local_ids.len()];
            if let Input::LocalId(axis) = input {
                for (chunk, ids) in chunks.iter_mut().zip(local_ids) {
                    *chunk = ids[axis];
                }
                continue;
            }
            for chunk in chunks {
                *chunk = ids;
                ids = lanes!(simd, lane => ids[lane].wrapping_add(stride));
            }
        }
    }
}

pub struct CheckIndex;

impl Routine for CheckIndex {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Check(site)) = step.op else {
            return;
        };
        let site = &machine.context.program.storage.sites[site as usize];
        let live = (site.kind == IndexKind::Live).then(|| {
            let mut counters = machine.context.dispatch.counters.iter();
            let own = counters.find(
                |counter| matches!(site.owner, Owner::Port { index, .. } if index == counter.port),
            );
            own.map(|counter| Chunk::splat(counter.live_count()))
        });
        if matches!(live, Some(None)) {
            return;
        }
        let live = live.flatten();
        for chunk in machine.active_chunks() {
            let (indices, lengths) = (
                machine.read(step.args[0], chunk),
                live.as_ref().unwrap_or(machine.read(step.args[1], chunk)),
            );
            let outside = simd.true_lanes(&lanes!(simd, lane => indices[lane] >= lengths[lane]))
                & machine.active.lanes(chunk);
            if outside != 0 && machine.fault.is_none() {
                let lane = first_lane(outside);
                machine.fault = Some(OutOfBounds {
                    owner: site.owner.clone(),
                    kind: site.kind,
                    index: if site.signed {
                        indices.int(lane).into()
                    } else {
                        indices[lane].into()
                    },
                    length: lengths[lane],
                    invocation: machine.global_id(chunk, lane),
                    line: site.line.clone(),
                });
            }
        }
    }
}
