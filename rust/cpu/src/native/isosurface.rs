//! `isosurface.glsl`.

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::{CASE_WORDS, RUNS_IN_A_GROUP, SAMPLES_IN_A_RUN};

use super::{Column, Pass, Words};

const RUN: usize = SAMPLES_IN_A_RUN as usize;

struct Lattice<'a> {
    field: Column<'a>,
    work: Words<'a>,
    table: Words<'a>,
    outputs: [Column<'a>; 2],
    size: [usize; 3],
    /// From a sample of the field to the next along each axis.
    strides: [usize; 3],
    margin: usize,
    level: f32,
    inner: [usize; 3],
    across: usize,
    runs: usize,
}

pub fn step(pass: &Pass, groups: Range<u32>, _: [u32; 2]) {
    let given: kernels::Isosurface<_> = pass.arguments();
    let lattice = Lattice::of(&given);
    let first_of = |group: u32| (group as usize * RUNS_IN_A_GROUP as usize).min(lattice.runs);
    let runs = lattice.with_starts(first_of(groups.start)..first_of(groups.end));
    let fits =
        || (lattice.totals().into_iter().zip(&given.capacity)).all(|(total, most)| total <= *most);
    match given.step {
        0 => runs.for_each(|(run, start)| lattice.find_signs(run, start)),
        1 => runs.for_each(|(run, start)| lattice.count(run, start)),
        2 if fits() => runs.for_each(|(run, start)| lattice.add_vertices(run, start)),
        3 if fits() => runs.for_each(|(run, start)| lattice.add_triangles(run, start)),
        4 if groups.start == 0 => {
            let [vertices, triangles] = lattice.totals();
            for (counter, count) in [given.first, given.second, given.third].iter().zip([
                vertices,
                vertices,
                triangles * 3,
            ]) {
                counter.set(0, if fits() { count } else { 0 });
            }
            lattice
                .work
                .set(lattice.runs * 8 + 1, vertices.max(triangles));
        }
        _ => {}
    }
}

#[inline]
fn bits_of(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

impl<'a> Lattice<'a> {
    fn of(given: &kernels::Isosurface<Words<'a>>) -> Self {
        let (size, margin) = (given.size.map(|side| side as usize), given.margin as usize);
        let inner = size.map(|side| side - 2 * margin);
        let across = inner[0].div_ceil(RUN);
        Self {
            field: given.field.words_at(given.from, 0),
            work: given.work,
            table: given.table,
            outputs: [
                given.first.words_at(given.to_first, 0),
                given.second.words_at(given.to_second, 0),
            ],
            size,
            strides: [1, size[0], size[0] * size[1]],
            margin,
            level: given.level,
            inner,
            across,
            runs: across * inner[1] * inner[2],
        }
    }

    /// Each run with its first sample, counted from within the margin.
    fn with_starts(&self, runs: Range<usize>) -> impl Iterator<Item = (usize, [usize; 3])> {
        let (row, [width, height, _]) = (runs.start / self.across, self.inner);
        let first = [runs.start % self.across * RUN, row % height, row / height];
        let next = move |&[x, y, z]: &[usize; 3]| match () {
            _ if x + RUN < width => Some([x + RUN, y, z]),
            _ if y + 1 < height => Some([0, y + 1, z]),
            _ => Some([0, 0, z + 1]),
        };
        runs.zip(std::iter::successors(Some(first), next))
    }

    fn totals(&self) -> [u32; 2] {
        let vertices = self.work.get(self.runs * 7);
        [vertices, self.work.get(self.runs * 8) - vertices]
    }

    #[inline]
    fn index_of(&self, [x, y, z]: [usize; 3]) -> usize {
        x + y * self.strides[1] + z * self.strides[2]
    }

    #[inline]
    fn value(&self, index: usize) -> f32 {
        f32::from_bits(self.field.get(index))
    }

    #[inline]
    fn with_next(&self, start: [usize; 3]) -> u32 {
        ((1_u64 << (self.inner[0] - 1 - start[0]).min(RUN)) - 1) as u32
    }

    #[inline]
    fn solid_pairs(&self, run: usize, start: [usize; 3]) -> [u32; 2] {
        let next = if start[0] + RUN < self.inner[0] {
            self.work.get(run + 1)
        } else {
            0
        };
        let own = self.work.get(run);
        [own, own >> 1 | next << 31]
    }

    /// Each cell of a run that the surface crosses, with where its case starts in the table.
    #[inline]
    fn cases(&self, run: usize, start: [usize; 3]) -> impl Iterator<Item = (usize, usize)> {
        let mut corners = [[0; 2]; 4];
        if start[1] + 1 < self.inner[1] && start[2] + 1 < self.inner[2] {
            let (above, behind) = (self.across, self.across * self.inner[1]);
            corners =
                [0, above, behind, behind + above].map(|row| self.solid_pairs(run + row, start));
        }
        let corners: [u32; 8] = bytemuck::cast(corners);
        let differing = corners
            .iter()
            .fold(0, |all, corner| all | corner ^ corners[0]);
        bits_of(differing & self.with_next(start)).map(move |bit| {
            let case = (0..8).fold(0, |case, corner| {
                case | (corners[corner] >> bit & 1) << corner
            });
            (bit, case as usize * CASE_WORDS)
        })
    }

    fn find_signs(&self, run: usize, start: [usize; 3]) {
        let first = self.index_of(start.map(|at| at + self.margin));
        let count = (self.inner[0] - start[0]).min(RUN);
        let is_solid = |bit: usize| u32::from(self.value(first + bit) < self.level);
        self.work.set(
            run,
            (0..count)
                .rev()
                .fold(0, |signs, bit| signs * 2 + is_solid(bit)),
        );
    }

    fn count(&self, run: usize, start: [usize; 3]) {
        let [own, next] = self.solid_pairs(run, start);
        let crossed = |axis: usize, rows: usize| match start[axis] + 1 < self.inner[axis] {
            true => own ^ self.work.get(run + rows * self.across),
            false => 0,
        };
        let edges = [
            (own ^ next) & self.with_next(start),
            crossed(1, 1),
            crossed(2, self.inner[1]),
        ];
        for (slot, edges) in (run * 3..).zip(edges) {
            self.work.set(self.runs + slot, edges);
            self.work.set(self.runs * 4 + slot, edges.count_ones());
        }
        let triangles = self.cases(run, start).map(|(_, case)| self.table.get(case));
        self.work.set(self.runs * 7 + run, triangles.sum());
    }

    #[inline]
    fn gradient(&self, at: [usize; 3]) -> [f32; 3] {
        let index = self.index_of(at);
        std::array::from_fn(|axis| {
            let (has_low, has_high) = (at[axis] > 0, at[axis] + 1 < self.size[axis]);
            let [down, up] = [has_low, has_high].map(|has| usize::from(has) * self.strides[axis]);
            (self.value(index + up) - self.value(index - down))
                * if has_low && has_high { 0.5 } else { 1.0 }
        })
    }

    #[inline]
    fn coordinate(&self, at: [usize; 3], axis: usize) -> f32 {
        f32::from_bits(
            self.table
                .get([0, self.size[0], self.size[0] + self.size[1]][axis] + at[axis]),
        )
    }

    /// The position and the normal on the edge that starts at this sample.
    #[inline]
    fn vertex<const AXIS: usize>(&self, at: [usize; 3]) -> [[f32; 3]; 2] {
        let mut other = at;
        other[AXIS] += 1;
        let value = self.value(self.index_of(at));
        let share = (self.level - value) / (self.value(self.index_of(other)) - value);
        let share = if share.is_finite() {
            share.clamp(0.0, 1.0)
        } else {
            0.5
        };
        let mix = |a: f32, b: f32| a * (1.0 - share) + b * share;
        let mut position = [0, 1, 2].map(|axis| self.coordinate(at, axis));
        position[AXIS] = mix(position[AXIS], self.coordinate(other, AXIS));
        let (near, far) = (self.gradient(at), self.gradient(other));
        let mut normal = [0, 1, 2].map(|axis| mix(near[axis], far[axis]));
        let scale: f32 = normal.iter().map(|slope| slope.abs()).sum();
        if scale.is_finite() && scale > 1e-30 {
            let scaled = normal.map(|slope| slope / scale);
            let length = scaled.iter().map(|slope| slope * slope).sum::<f32>().sqrt();
            normal = scaled.map(|slope| slope / length);
        } else {
            normal = [0.0; 3];
            normal[AXIS] = if value < self.level { 1.0 } else { -1.0 };
        }
        [position, normal]
    }

    #[inline]
    fn add_vertices_along<const AXIS: usize>(&self, run: usize, start: [usize; 3]) {
        let ([x, y, z], slot) = (start.map(|at| at + self.margin), run * 3 + AXIS);
        let places = self.work.get(self.runs * 4 + slot) as usize..;
        for (bit, place) in bits_of(self.work.get(self.runs + slot)).zip(places) {
            for (output, vector) in self
                .outputs
                .iter()
                .zip(self.vertex::<AXIS>([x + bit, y, z]))
            {
                for (word, value) in (place * output.stride..).zip(vector) {
                    output.words.set(word, value.to_bits());
                }
            }
        }
    }

    fn add_vertices(&self, run: usize, start: [usize; 3]) {
        self.add_vertices_along::<0>(run, start);
        self.add_vertices_along::<1>(run, start);
        self.add_vertices_along::<2>(run, start);
    }

    #[inline]
    fn vertex_on(&self, edge: usize, run: usize, bit: usize) -> u32 {
        let (bit, rows) = (
            bit + (edge & 1),
            (edge >> 1 & 1) + (edge >> 2 & 1) * self.inner[1],
        );
        let slot = (run + bit / RUN + rows * self.across) * 3 + (edge >> 3 & 3);
        let earlier = self.work.get(self.runs + slot) & ((1 << (bit % RUN)) - 1);
        self.work.get(self.runs * 4 + slot) + earlier.count_ones()
    }

    fn add_triangles(&self, run: usize, start: [usize; 3]) {
        let [own, next, first] = [run, run + 1, 0].map(|run| self.work.get(self.runs * 7 + run));
        if own == next {
            return;
        }
        let mut place = (own - first) as usize * 3;
        for (bit, case) in self.cases(run, start) {
            for triangle in 0..self.table.get(case) as usize {
                let edges = self.table.get(case + 1 + triangle) as usize;
                for corner in 0..3 {
                    self.outputs[0].set(
                        place + corner,
                        self.vertex_on(edges >> (corner * 8), run, bit),
                    );
                }
                place += 3;
            }
        }
    }
}
