//! One octave of the types whose cells stand upright. The lanes are samples along x. They all enter
//! the next cell at the same row, and until then hash nothing.

use super::Settings;
use super::lattice::{Edge, MIXER, PERLIN_SCALES, PRIMES, direction, floor, round};
use crate::simd::{Chunk, Floats, Ints, LANES, Simd};

/// What the samples of some columns have in common while they stay in one row of cells.
pub trait Cells<S: Simd> {
    fn new(simd: S) -> Self;
    fn row_of(y: f32) -> i32;
    fn enter(&mut self, settings: &Settings, seed: i32, x: Floats<S>, row: i32, z: f32);
    fn value(&self, settings: &Settings, row: i32, y: f32) -> Floats<S>;
}

/// The value and the slope along y, at the upper and at the lower side of a cell.
pub struct Perlin<S, const IS_3D: bool>([[Floats<S>; 2]; 2]);

#[inline(always)]
fn quintic(t: f32) -> f32 {
    t * t * t * (t * (t * 6.0 - 15.0) + 10.0)
}

#[inline(always)]
fn mix<S: Simd>(a: [Floats<S>; 2], b: [Floats<S>; 2], t: Floats<S>) -> [Floats<S>; 2] {
    [
        (b[0] - a[0]).mul_add(t, a[0]),
        (b[1] - a[1]).mul_add(t, a[1]),
    ]
}

impl<S: Simd, const IS_3D: bool> Perlin<S, IS_3D> {
    /// What a corner gives level with it, and its slope along y.
    #[inline(always)]
    fn corner(corner: Ints<S>, x: Floats<S>, z: f32) -> [Floats<S>; 2] {
        if IS_3D {
            let (edge, zero) = (Edge::at(corner), Floats::all(x.0, 0.0));
            [
                edge.dot([x, zero, Floats::all(x.0, z)]),
                edge.dot([zero, Floats::all(x.0, 1.0), zero]),
            ]
        } else {
            let [across, down] = direction(corner);
            [x * across, down]
        }
    }

    /// Between two corners along x.
    #[inline(always)]
    fn side(seed: i32, left: Ints<S>, [x, eased]: [Floats<S>; 2], z: f32) -> [Floats<S>; 2] {
        let far = Self::corner((left + PRIMES[0]) ^ seed, x - 1.0, z);
        mix(Self::corner(left ^ seed, x, z), far, eased)
    }
}

impl<S: Simd, const IS_3D: bool> Cells<S> for Perlin<S, IS_3D> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self([[Floats::all(simd, 0.0); 2]; 2])
    }

    #[inline(always)]
    fn row_of(y: f32) -> i32 {
        (y as i32).wrapping_sub((y < 0.0).into())
    }

    #[inline(always)]
    fn enter(&mut self, _: &Settings, seed: i32, x: Floats<S>, row: i32, z: f32) {
        let (column, layer) = (floor(x), Self::row_of(z));
        let (x, z, left) = (x - column.to_floats(), z - layer as f32, column * PRIMES[0]);
        let along = [x, x * x * x * (x * (x * 6.0 - 15.0) + 10.0)];
        for (row, side) in [row, row.wrapping_add(1)].into_iter().zip(&mut self.0) {
            let seed = seed ^ row.wrapping_mul(PRIMES[1]);
            *side = if IS_3D {
                let front = layer.wrapping_mul(PRIMES[2]);
                let back = Self::side(seed ^ front.wrapping_add(PRIMES[2]), left, along, z - 1.0);
                mix(
                    Self::side(seed ^ front, left, along, z),
                    back,
                    Floats::all(x.0, quintic(z)),
                )
            } else {
                Self::side(seed, left, along, 0.0)
            };
        }
    }

    #[inline(always)]
    fn value(&self, _: &Settings, row: i32, y: f32) -> Floats<S> {
        let ([upper, lower], y) = (self.0, y - row as f32);
        let simd = upper[0].0;
        let upper = upper[1].mul_add(Floats::all(simd, y), upper[0]);
        let lower = lower[1].mul_add(Floats::all(simd, y - 1.0), lower[0]);
        (lower - upper).mul_add(Floats::all(simd, quintic(y)), upper)
            * PERLIN_SCALES[usize::from(IS_3D)]
    }
}

const EUCLIDEAN: u32 = 0;
const MANHATTAN: u32 = 2;
const CELL_VALUE: u32 = 0;
const DISTANCE: u32 = 1;

/// A cell's point: the way to it along x, its shift along y, the way along z, and its hash.
type Point<S> = [Floats<S>; 4];

/// The points of the 9 or 27 cells round each sample, in the engine's order, which settles ties.
pub struct Cellular<S, const COUNT: usize>([Point<S>; COUNT]);

impl<S: Simd, const COUNT: usize> Cellular<S, COUNT> {
    const DEPTH: usize = COUNT / 9;

    /// Where a point's cell is, from the sample's.
    #[inline(always)]
    fn step_to(point: usize) -> [i32; 3] {
        [
            point / Self::DEPTH / 3,
            point / Self::DEPTH % 3,
            point % Self::DEPTH,
        ]
        .map(|step| step as i32 - 1)
    }

    /// The two smallest distances, and the hash of the nearest point.
    #[inline(always)]
    fn nearest<const IS_PLAIN: bool>(&self, distance: u32, downs: [f32; 3]) -> [Floats<S>; 3] {
        let simd = self.0[0][0].0;
        let (mut first, mut second, mut hash) = (
            Floats::all(simd, 1e10),
            Floats::all(simd, 1e10),
            Floats::all(simd, 0.0),
        );
        for (index, [x, shift, z, its_hash]) in self.0.iter().enumerate() {
            let y = *shift + downs[index / Self::DEPTH % 3];
            let mut apart = *x * *x + y * y;
            if COUNT > 9 {
                apart = apart + *z * *z;
            }
            if !IS_PLAIN {
                if distance >= MANHATTAN {
                    let blocks = x.abs() + y.abs() + z.abs();
                    apart = if distance == MANHATTAN {
                        blocks
                    } else {
                        blocks + apart
                    };
                }
                hash = hash.unless(apart.is_below(first), *its_hash);
                second = second.min(apart).max(first);
            }
            first = first.min(apart);
        }
        [first, second, hash]
    }
}

impl<S: Simd, const COUNT: usize> Cells<S> for Cellular<S, COUNT> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self([[Floats::all(simd, 0.0); 4]; COUNT])
    }

    #[inline(always)]
    fn row_of(y: f32) -> i32 {
        (y + 0.5f32.copysign(y)) as i32
    }

    #[inline(always)]
    fn enter(&mut self, settings: &Settings, seed: i32, x: Floats<S>, row: i32, z: f32) {
        let (middle, layer) = (round(x), Self::row_of(z));
        // Neighbouring lanes mostly share a cell, so each cell's point is fetched once, into a slot.
        let (mut slots, mut columns, mut last) = (Chunk::ZERO, [middle.1.int(0); LANES], 0);
        for lane in 1..LANES {
            last += usize::from(middle.1[lane] != middle.1[lane - 1]);
            (slots[lane], columns[last]) = (last as u32, middle.1.int(lane));
        }
        for (index, point) in self.0.iter_mut().enumerate() {
            let [right, down, back] = Self::step_to(index);
            let mut seed = seed ^ row.wrapping_add(down).wrapping_mul(PRIMES[1]);
            if COUNT > 9 {
                seed ^= layer.wrapping_add(back).wrapping_mul(PRIMES[2]);
            }
            for (slot, column) in columns[..=last].iter().enumerate() {
                let hash =
                    (seed ^ column.wrapping_add(right).wrapping_mul(PRIMES[0])).wrapping_mul(MIXER);
                let first = if COUNT > 9 {
                    512 + (hash & 255 << 2)
                } else {
                    hash & 255 << 1
                } as usize;
                for (axis, way) in point[..2 + usize::from(COUNT > 9)].iter_mut().enumerate() {
                    way.1[slot] = settings.vectors.get(first + axis);
                }
                point[3].1[slot] = hash as u32;
            }
        }
        let (slots, jitter) = (
            Ints(x.0, slots),
            settings.jitter
                * if COUNT > 9 {
                    0.396_143_53
                } else {
                    0.437_015_95
                },
        );
        for (index, point) in self.0.iter_mut().enumerate() {
            for part in point.iter_mut() {
                *part = slots.index_into::<2>(&bytemuck::cast(part.1.0)).as_bits();
            }
            let [right, _, back] = Self::step_to(index);
            point[0] = ((middle + right).to_floats() - x) + point[0] * jitter;
            point[1] = point[1] * jitter;
            if COUNT > 9 {
                point[2] = point[2] * jitter + (layer.wrapping_add(back) as f32 - z);
            }
        }
    }

    #[inline(always)]
    fn value(&self, settings: &Settings, row: i32, y: f32) -> Floats<S> {
        let downs = [-1, 0, 1].map(|down| row.wrapping_add(down) as f32 - y);
        let [mut first, mut second, hash] =
            if settings.distance < MANHATTAN && settings.result == DISTANCE {
                self.nearest::<true>(settings.distance, downs)
            } else {
                self.nearest::<false>(settings.distance, downs)
            };
        if settings.distance == EUCLIDEAN {
            first = first.sqrt();
            if settings.result > DISTANCE {
                second = second.sqrt();
            }
        }
        match settings.result {
            CELL_VALUE => hash.bits().to_floats() * (1.0 / 2_147_483_648.0),
            DISTANCE => first - 1.0,
            2 => second - 1.0,
            3 => (second + first) * 0.5 - 1.0,
            4 => second - first - 1.0,
            5 => second * first * 0.5 - 1.0,
            _ => first.over(second) - 1.0,
        }
    }
}
