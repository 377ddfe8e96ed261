//! One octave of the two simplex types, at a skewed position.

use super::lattice::{Edge, PRIMES, direction, floor, round};
use crate::simd::{Floats, Ints, Simd};

const SKEW: f32 = 0.366_025_4;
const UNSKEW: f32 = 0.211_324_87;
const SECOND_SEED: i32 = 1_293_373;

type Point<S> = [Floats<S>; 3];
type Pair<S> = [Floats<S>; 2];

#[inline(always)]
pub fn skew<S: Simd>([x, y, z]: Point<S>, is_3d: bool) -> Point<S> {
    if is_3d {
        let turn = (x + y + z) * (2.0 / 3.0);
        [turn - x, turn - y, turn - z]
    } else {
        let shift = (x + y) * SKEW;
        [x + shift, y + shift, z]
    }
}

#[inline(always)]
pub fn octave<S: Simd>(is_smooth: bool, is_3d: bool, seed: Ints<S>, at: Point<S>) -> Floats<S> {
    match (is_smooth, is_3d) {
        (false, false) => flat(seed, at),
        (false, true) => spatial(seed, at),
        (true, false) => smooth_flat(seed, at),
        (true, true) => smooth_spatial(seed, at),
    }
}

#[inline(always)]
fn falloff<S: Simd>(room: Floats<S>) -> Floats<S> {
    let inside = room.max(Floats::all(room.0, 0.0));
    let square = inside * inside;
    square * square
}

/// Adds what a corner gives that reaches as far as the root of `reach`.
#[inline(always)]
fn add_flat<S: Simd>(sum: Floats<S>, reach: f32, corner: Ints<S>, [x, y]: Pair<S>) -> Floats<S> {
    let room = Floats::all(x.0, reach).less_square(x).less_square(y);
    let [across, down] = direction(corner);
    falloff(room).mul_add(x.mul_add(across, y * down), sum)
}

#[inline(always)]
fn add_spatial<S: Simd>(
    sum: Floats<S>,
    room: Floats<S>,
    corner: Ints<S>,
    delta: Point<S>,
) -> Floats<S> {
    falloff(room).mul_add(Edge::at(corner).dot(delta), sum)
}

/// The primed cell, the place within it, and the way from its first corner.
#[inline(always)]
fn flat_cell<S: Simd>([x, y, _]: Point<S>) -> ([Ints<S>; 2], Pair<S>, Pair<S>) {
    let cell = [floor(x), floor(y)];
    let within = [x - cell[0].to_floats(), y - cell[1].to_floats()];
    let back = (within[0] + within[1]) * UNSKEW;
    (
        [cell[0] * PRIMES[0], cell[1] * PRIMES[1]],
        within,
        [within[0] - back, within[1] - back],
    )
}

/// What the two ends of a cell's diagonal give.
#[inline(always)]
fn diagonal<S: Simd>(
    seed: Ints<S>,
    reach: f32,
    [left, top]: [Ints<S>; 2],
    [x, y]: Pair<S>,
) -> Floats<S> {
    let near = add_flat(Floats::all(x.0, 0.0), reach, left ^ top ^ seed, [x, y]);
    let far = (left + PRIMES[0]) ^ (top + PRIMES[1]) ^ seed;
    add_flat(
        near,
        reach,
        far,
        [x - (1.0 - 2.0 * UNSKEW), y - (1.0 - 2.0 * UNSKEW)],
    )
}

#[inline(always)]
fn flat<S: Simd>(seed: Ints<S>, at: Point<S>) -> Floats<S> {
    let ([left, top], _, [x, y]) = flat_cell(at);
    let is_upper = x.is_below(y);
    let side = (left + (!is_upper & PRIMES[0])) ^ (top + (is_upper & PRIMES[1])) ^ seed;
    let (moved, still) = (Floats::all(x.0, UNSKEW - 1.0), Floats::all(x.0, UNSKEW));
    let delta = [
        x + moved.unless(is_upper, still),
        y + still.unless(is_upper, moved),
    ];
    add_flat(diagonal(seed, 0.5, [left, top], [x, y]), 0.5, side, delta) * 99.836_85
}

#[inline(always)]
fn smooth_flat<S: Simd>(seed: Ints<S>, at: Point<S>) -> Floats<S> {
    const REACH: f32 = 2.0 / 3.0;
    let (cell, within, near) = flat_cell(at);
    let mut sum = diagonal(seed, REACH, cell, near);
    // Besides those, one of two corners on each side of the diagonal is in range.
    let upper = Floats::all(sum.0, 1.0).is_below(within[0] + within[1]) & 1;
    let level = upper.to_floats();
    for (axis, other) in [(0, 1), (1, 0)] {
        let leans = level.is_below(within[axis] + within[axis] - within[other]);
        let steps = (leans & 2) + upper - 1;
        let corner =
            (cell[axis] + steps * PRIMES[axis]) ^ (cell[other] + upper * PRIMES[other]) ^ seed;
        let back = (steps.to_floats() + level) * UNSKEW;
        let mut delta = [near[0] + back, near[1] + back];
        (delta[axis], delta[other]) = (delta[axis] - steps.to_floats(), delta[other] - level);
        sum = add_flat(sum, REACH, corner, delta);
    }
    sum * 18.241_962
}

/// A corner of a cubic lattice, and what changes with a step along each axis towards the position.
struct Corner<S> {
    hashed: Ints<S>,
    delta: Point<S>,
    room: Floats<S>,
    flips: [Ints<S>; 3],
    stepped: Point<S>,
    gains: Point<S>,
}

impl<S: Simd> Corner<S> {
    /// The position is `apart` from the corner on each axis, and below it where `is_below` is -1.
    #[inline(always)]
    fn new(
        seed: Ints<S>,
        reach: f32,
        primed: [Ints<S>; 3],
        apart: Point<S>,
        is_below: [Ints<S>; 3],
    ) -> Self {
        let simd = apart[0].0;
        let mut corner = Self {
            hashed: seed,
            delta: apart,
            room: Floats::all(simd, reach),
            flips: primed,
            stepped: apart,
            gains: apart,
        };
        corner.set_axis(0, is_below[0]);
        corner.set_axis(1, is_below[1]);
        corner.set_axis(2, is_below[2]);
        corner
    }

    #[inline(always)]
    fn set_axis(&mut self, axis: usize, is_below: Ints<S>) {
        let (primed, apart) = (self.flips[axis], self.delta[axis]);
        let step =
            Ints::all(apart.0, PRIMES[axis]).unless(is_below, Ints::all(apart.0, -PRIMES[axis]));
        let rest = apart - 1.0;
        self.hashed = self.hashed ^ primed;
        self.flips[axis] = primed ^ (primed + step);
        self.room = self.room.less_square(apart);
        self.delta[axis] = apart.flipped(is_below);
        self.stepped[axis] = rest.flipped(is_below);
        self.gains[axis] = apart + rest;
    }

    /// Adds the corner itself, and its neighbour along the axis on which the position is farthest.
    #[inline(always)]
    fn add_nearest_two(&self, sum: Floats<S>, [x, y, z]: Point<S>) -> Floats<S> {
        let (is_not_x, is_not_y) = (x.is_below(y.max(z)), y.is_below(z));
        let (flips, delta, stepped) = (self.flips, self.delta, self.stepped);
        let flip = flips[0].unless(is_not_x, flips[1].unless(is_not_y, flips[2]));
        let moved = [
            stepped[0].unless(is_not_x, delta[0]),
            delta[1].unless(is_not_x & !is_not_y, stepped[1]),
            delta[2].unless(is_not_x & is_not_y, stepped[2]),
        ];
        let room = self.room + self.gains[0].max(self.gains[1]).max(self.gains[2]);
        add_spatial(
            add_spatial(sum, self.room, self.hashed, delta),
            room,
            self.hashed ^ flip,
            moved,
        )
    }

    #[inline(always)]
    fn is_in_reach_along(&self, axis: usize) -> Ints<S> {
        Floats::all(self.room.0, 0.0).is_below(self.room + self.gains[axis])
    }

    /// Adds the neighbour along an axis, or else the one along both of the others.
    #[inline(always)]
    fn add_step(&self, sum: Floats<S>, axis: usize, is_along: Ints<S>) -> Floats<S> {
        let (second, third) = ((axis + 1) % 3, (axis + 2) % 3);
        let flip = (self.flips[second] ^ self.flips[third]).unless(is_along, self.flips[axis]);
        let gain = (self.gains[second] + self.gains[third]).unless(is_along, self.gains[axis]);
        let mut delta = self.delta;
        delta[axis] = delta[axis].unless(is_along, self.stepped[axis]);
        delta[second] = self.stepped[second].unless(is_along, delta[second]);
        delta[third] = self.stepped[third].unless(is_along, delta[third]);
        add_spatial(sum, self.room + gain, self.hashed ^ flip, delta)
    }
}

/// The nearest whole number, the way from it, and whether the position is below it. The engine finds
/// these in two ways, which differ where a float has no fraction left.
#[inline(always)]
fn nearest_cell<S: Simd, const IS_SMOOTH: bool>(at: Floats<S>) -> (Ints<S>, Floats<S>, Ints<S>) {
    if IS_SMOOTH {
        let cell = floor(at);
        let within = at - cell.to_floats();
        let is_upper = !within.is_below(Floats::all(at.0, 0.5));
        (cell - is_upper, within + is_upper.to_floats(), is_upper)
    } else {
        let cell = round(at);
        let delta = at - cell.to_floats();
        (cell, delta, Floats::all(at.0, -1.0).is_below(-1.0 - delta))
    }
}

/// The nearest corners of two cubic lattices that are half a cell apart, each with the position's
/// distance from it on each axis.
#[inline(always)]
fn corners<S: Simd, const IS_SMOOTH: bool>(
    seeds: [Ints<S>; 2],
    reach: f32,
    at: Point<S>,
) -> [(Corner<S>, Point<S>); 2] {
    let zero = Ints::all(at[0].0, 0);
    let (mut primed, mut is_below, mut apart) = ([[zero; 3]; 2], [[zero; 3]; 2], [at; 2]);
    for axis in 0..3 {
        let (cell, delta, below) = nearest_cell::<S, IS_SMOOTH>(at[axis]);
        (is_below[0][axis], is_below[1][axis]) = (below, !below);
        apart[0][axis] = delta.flipped(below);
        apart[1][axis] = 0.5 - apart[0][axis];
        primed[0][axis] = cell * PRIMES[axis];
        primed[1][axis] = primed[0][axis] + (!below & PRIMES[axis]);
    }
    [
        (
            Corner::new(seeds[0], reach, primed[0], apart[0], is_below[0]),
            apart[0],
        ),
        (
            Corner::new(seeds[1], reach, primed[1], apart[1], is_below[1]),
            apart[1],
        ),
    ]
}

#[inline(always)]
fn spatial<S: Simd>(seed: Ints<S>, at: Point<S>) -> Floats<S> {
    let [(first, from_first), (second, from_second)] = corners::<S, false>([seed, !seed], 0.6, at);
    let sum = first.add_nearest_two(Floats::all(at[0].0, 0.0), from_first);
    second.add_nearest_two(sum, from_second) * 32.694_283
}

#[inline(always)]
fn add_steps<S: Simd>(
    sum: Floats<S>,
    first: &Corner<S>,
    second: &Corner<S>,
    axis: usize,
) -> Floats<S> {
    let is_along = first.is_in_reach_along(axis);
    let sum = first.add_step(sum, axis, is_along);
    second.add_step(sum, axis, second.is_in_reach_along(axis) & !is_along)
}

#[inline(always)]
fn smooth_spatial<S: Simd>(seed: Ints<S>, at: Point<S>) -> Floats<S> {
    let [(first, _), (second, _)] = corners::<S, true>([seed, seed + SECOND_SEED], 0.75, at);
    let sum = add_spatial(
        Floats::all(at[0].0, 0.0),
        first.room,
        first.hashed,
        first.delta,
    );
    let sum = add_spatial(sum, second.room, second.hashed, second.delta);
    let sum = add_steps(add_steps(sum, &first, &second, 0), &first, &second, 1);
    add_steps(sum, &first, &second, 2) * 9.046_026
}
