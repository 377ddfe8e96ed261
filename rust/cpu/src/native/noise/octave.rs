//! Twins of the include's functions for one octave, for any shader that calls them. Their corners
//! hardly chain, so they take three times as long link by link.

use super::lattice::{Edge, PERLIN_SCALES, PRIMES, direction, floor, value};
use super::simplex;
use crate::simd::{Chunk, Floats, Ints, Simd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Simplex,
    SimplexSmooth,
    Perlin,
    Value,
}

/// One octave of noise with no period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Octave {
    kind: Kind,
    is_3d: bool,
}

impl Octave {
    /// The twin of a function of `noise.glslinc`, by the name that glslang gives that. Its first word
    /// says whether the noise repeats, and its last ones are the seed and the position.
    pub fn of_function(name: &str) -> Option<Self> {
        let (function, parameters) = name.split_once("(struct-NoiseTiling-")?;
        let kind = match function {
            "noise_simplex" => Kind::Simplex,
            "noise_simplex_smooth" => Kind::SimplexSmooth,
            "noise_perlin" => Kind::Perlin,
            "noise_value" => Kind::Value,
            _ => return None,
        };
        let is_3d = match parameters.split_once(';')?.1 {
            "i1;vf2;" => false,
            "i1;vf3;" => true,
            _ => return None,
        };
        Some(Self { kind, is_3d })
    }

    /// The words of the seed and the position.
    pub fn words(self) -> usize {
        3 + usize::from(self.is_3d)
    }

    #[inline(always)]
    pub fn sample<S: Simd>(self, simd: S, [seed, x, y, z]: [Chunk; 4]) -> Chunk {
        let (seed, at) = (
            Ints(simd, seed),
            [Floats(simd, x), Floats(simd, y), Floats(simd, z)],
        );
        match self.kind {
            Kind::Perlin => interpolated::<S, true>(self.is_3d, seed, at).1,
            Kind::Value => interpolated::<S, false>(self.is_3d, seed, at).1,
            kind => simplex::octave(kind == Kind::SimplexSmooth, self.is_3d, seed, at).1,
        }
    }
}

/// A position's cell along one axis.
#[derive(Clone, Copy)]
struct Span<S> {
    /// Each end's primed coordinate, and the way from it.
    ends: [(Ints<S>, Floats<S>); 2],
    /// How much the second end counts.
    share: Floats<S>,
}

impl<S: Simd> Span<S> {
    #[inline(always)]
    fn new<const IS_PERLIN: bool>(at: Floats<S>, axis: usize) -> Self {
        let cell = floor(at);
        let (primed, t) = (cell * PRIMES[axis], at - cell.to_floats());
        Self {
            ends: [(primed, t), (primed + PRIMES[axis], t - 1.0)],
            share: match IS_PERLIN {
                true => t * t * t * (t * (t * 6.0 - 15.0) + 10.0),
                false => t * t * (3.0 - t * 2.0),
            },
        }
    }

    #[inline(always)]
    fn mix(&self, first: Floats<S>, second: Floats<S>) -> Floats<S> {
        (second - first).mul_add(self.share, first)
    }
}

/// What the corner at these ends gives.
#[inline(always)]
fn corner<S: Simd, const IS_PERLIN: bool>(
    seed: Ints<S>,
    (column, x): (Ints<S>, Floats<S>),
    (row, y): (Ints<S>, Floats<S>),
    z: Option<Floats<S>>,
) -> Floats<S> {
    let corner = seed ^ column ^ row;
    match z {
        _ if !IS_PERLIN => value(corner),
        Some(z) => Edge::at(corner).dot([x, y, z]),
        None => {
            let [across, down] = direction(corner);
            x.mul_add(across, y * down)
        }
    }
}

/// Between the four corners of a cell's face.
#[inline(always)]
fn face<S: Simd, const IS_PERLIN: bool>(
    seed: Ints<S>,
    [x, y]: &[Span<S>; 2],
    z: Option<Floats<S>>,
) -> Floats<S> {
    let upper = x.mix(
        corner::<S, IS_PERLIN>(seed, x.ends[0], y.ends[0], z),
        corner::<S, IS_PERLIN>(seed, x.ends[1], y.ends[0], z),
    );
    let lower = x.mix(
        corner::<S, IS_PERLIN>(seed, x.ends[0], y.ends[1], z),
        corner::<S, IS_PERLIN>(seed, x.ends[1], y.ends[1], z),
    );
    y.mix(upper, lower)
}

/// Perlin or value noise.
#[inline(always)]
fn interpolated<S: Simd, const IS_PERLIN: bool>(
    is_3d: bool,
    seed: Ints<S>,
    [x, y, z]: [Floats<S>; 3],
) -> Floats<S> {
    let plane = [Span::new::<IS_PERLIN>(x, 0), Span::new::<IS_PERLIN>(y, 1)];
    let sum = if is_3d {
        let depth = Span::new::<IS_PERLIN>(z, 2);
        let [(front, from_front), (back, from_back)] = depth.ends;
        depth.mix(
            face::<S, IS_PERLIN>(seed ^ front, &plane, Some(from_front)),
            face::<S, IS_PERLIN>(seed ^ back, &plane, Some(from_back)),
        )
    } else {
        face::<S, IS_PERLIN>(seed, &plane, None)
    };
    match IS_PERLIN {
        true => sum * PERLIN_SCALES[usize::from(is_3d)],
        false => sum,
    }
}
