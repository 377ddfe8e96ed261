//! Twins of the include's simplex functions, for any shader that calls them. Their corners hardly
//! chain, so they take three times as long link by link.

use super::simplex;
use crate::simd::{Chunk, Floats, Ints, Simd};

/// One octave of simplex noise with no period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Octave {
    is_smooth: bool,
    is_3d: bool,
}

impl Octave {
    /// The twin of a function of `noise.glslinc`, by the name that glslang gives that. Its first word
    /// says whether the noise repeats, and its last ones are the seed and the position.
    pub fn of_function(name: &str) -> Option<Self> {
        let (function, parameters) = name.split_once("(struct-NoiseTiling-")?;
        let is_smooth = match function {
            "noise_simplex" => false,
            "noise_simplex_smooth" => true,
            _ => return None,
        };
        let is_3d = match parameters.split_once(';')?.1 {
            "i1;vf2;" => false,
            "i1;vf3;" => true,
            _ => return None,
        };
        Some(Self { is_smooth, is_3d })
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
        simplex::octave(self.is_smooth, self.is_3d, seed, at).1
    }
}
