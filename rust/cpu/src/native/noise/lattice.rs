//! Cells, hashes and gradients, as in `noise.glslinc`.

use crate::simd::{Floats, Ints, Simd};

pub const PRIMES: [i32; 3] = [501_125_321, 1_136_930_381, 1_720_413_743];
pub const MIXER: i32 = 0x27d4_eb2d;

/// `noise_direction()` before its reduction to 24: each direction's x, and each one's y.
const DIRECTIONS: [[[u32; 8]; 4]; 2] = {
    const RISING: [f32; 6] = [
        0.130_526_19,
        0.382_683_43,
        0.608_761_4,
        0.793_353_3,
        0.923_879_5,
        0.991_444_9,
    ];
    let mut table = [[[0; 8]; 4]; 2];
    let mut entry = 0;
    while entry < 48 {
        // A cosine is the sine of a quarter turn later.
        let (axis, index) = (entry / 24, entry % 24);
        let turn = (index + axis * 6) % 24;
        let size = RISING[if turn % 12 < 6 {
            turn % 12
        } else {
            11 - turn % 12
        }];
        table[axis][index / 8][index % 8] = (if turn < 12 { size } else { -size }).to_bits();
        entry += 1;
    }
    table
};

/// Four bits for each of the 64 gradients in 3D, highest first. They say whether the first term is y
/// and not x, whether the second is y and not z, and whether each is negated.
const EDGES: [[u32; 8]; 1] = {
    let (mut table, mut index) = ([0; 8], 0);
    while index < 64 {
        let edge = if index < 60 {
            index % 12
        } else {
            [8, 1, 9, 3][index - 60]
        } as u32;
        let code =
            ((edge < 4) as u32) << 3 | ((edge >= 8) as u32) << 2 | (edge & 1) << 1 | edge >> 1 & 1;
        table[index / 8] |= code << (28 - index % 8 * 4);
        index += 1;
    }
    [table]
};

/// The engine puts a negative whole number in the cell below it.
#[inline(always)]
pub fn floor<S: Simd>(at: Floats<S>) -> Ints<S> {
    at.truncated() + at.is_below(Floats::all(at.0, 0.0))
}

#[inline(always)]
pub fn round<S: Simd>(at: Floats<S>) -> Ints<S> {
    (at + Floats::all(at.0, 0.5).flipped(at.bits())).truncated()
}

#[inline(always)]
fn scrambled<S: Simd>(corner: Ints<S>) -> Ints<S> {
    let hash = corner * MIXER;
    hash ^ hash >> 15
}

/// The gradient in 2D. A corner here is the exclusive or of the seed and the primed coordinates.
#[inline(always)]
pub fn direction<S: Simd>(corner: Ints<S>) -> [Floats<S>; 2] {
    let index = scrambled(corner) >> 1 & 127;
    let index = index.max(index + (index << 1) - 239);
    let turns = (index * 43) >> 10;
    let index = index - ((turns << 4) + (turns << 3));
    [
        index.index_into(&DIRECTIONS[0]).as_bits(),
        index.index_into(&DIRECTIONS[1]).as_bits(),
    ]
}

/// The gradient in 3D, as its entry of [`EDGES`] in the top bits.
#[derive(Clone, Copy)]
pub struct Edge<S>(Ints<S>);

impl<S: Simd> Edge<S> {
    #[inline(always)]
    pub fn at(corner: Ints<S>) -> Self {
        let hash = scrambled(corner);
        Self((hash >> 5).index_into(&EDGES) << (hash & 28))
    }

    #[inline(always)]
    pub fn dot(self, [x, y, z]: [Floats<S>; 3]) -> Floats<S> {
        let code = self.0;
        x.unless(code, y).flipped(code << 2) + z.unless(code << 1, y).flipped(code << 3)
    }
}
