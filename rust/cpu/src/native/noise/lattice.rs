//! Cells, hashes and gradients, as in `noise.glslinc`.

use crate::simd::{Floats, Ints, Simd};

pub const PRIMES: [i32; 3] = [501_125_321, 1_136_930_381, 1_720_413_743];
pub const MIXER: i32 = 0x27d4_eb2d;
/// In 2D and in 3D.
pub const PERLIN_SCALES: [f32; 2] = [1.424_769, 0.964_921_4];

/// The x of the six directions in a quarter turn, by the eighth of that turn in which each starts.
const RISING: [f32; 8] = [
    0.130_526_19,
    0.382_683_43,
    0.608_761_4,
    0.608_761_4,
    0.793_353_3,
    0.923_879_5,
    0.991_444_9,
    0.991_444_9,
];

/// Those, and each one's y.
const SIDES: [[[u32; 8]; 1]; 2] = {
    let (mut table, mut eighth) = ([[[0; 8]]; 2], 0);
    while eighth < 8 {
        table[0][0][eighth] = RISING[eighth].to_bits();
        table[1][0][eighth] = RISING[[7, 5, 4, 4, 3, 1, 0, 0][eighth]].to_bits();
        eighth += 1;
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

/// `noise_lattice_value()` of a corner's hash.
#[inline(always)]
pub fn value<S: Simd>(corner: Ints<S>) -> Floats<S> {
    let hash = corner * MIXER;
    let square = hash * hash;
    (square ^ square << 19).to_floats() * (1.0 / 2_147_483_648.0)
}

#[inline(always)]
fn scrambled<S: Simd>(corner: Ints<S>) -> Ints<S> {
    let hash = corner * MIXER;
    hash ^ hash >> 15
}

/// The gradient in 2D. A corner here is the exclusive or of the seed and the primed coordinates.
#[inline(always)]
pub fn direction<S: Simd>(corner: Ints<S>) -> [Floats<S>; 2] {
    // Twice `noise_direction()`'s index.
    let index = scrambled(corner) & 254;
    let index = index.max(index + index + index - 478);
    // A whole turn of 24 directions is 2^32, and the product drops those. The factor is rounded up.
    let angle = index * (171 << 19);
    let (eighth, is_swapped) = (angle >> 27, angle << 1);
    let rising = eighth.index_into(&SIDES[0]).as_bits();
    let falling = eighth.index_into(&SIDES[1]).as_bits();
    [
        rising.unless(is_swapped, falling).flipped(angle),
        (falling.unless(is_swapped, rising)).flipped(angle ^ is_swapped),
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
