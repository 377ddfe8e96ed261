//! `noise.glsl`, within rounding, for Perlin, simplex and cellular noise with no domain warp and no
//! period. A sample does not depend on the lane or the patch that it is in, so chunks agree in every bit.

mod lattice;
mod octave;
mod simplex;
mod upright;

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::NOISE_PATCH;

pub use self::octave::Octave;
use self::upright::{Cells, Cellular, Perlin};
use super::{Column, Pass, Routine, Words};
use crate::InstructionSet;
use crate::simd::{Baseline, Chunk, Floats, Ints, LANES, Simd};

/// How many workgroups along x are sampled at once, at most.
pub const BATCH: u32 = 8;
const WIDEST: usize = (BATCH * NOISE_PATCH[0]) as usize;
const ROWS: usize = NOISE_PATCH[1] as usize;

const SIMPLEX: u32 = 0;
const SIMPLEX_SMOOTH: u32 = 1;
const CELLULAR: u32 = 2;
const PERLIN: u32 = 3;
const NO_FRACTAL: u32 = 0;
const RIDGED: u32 = 2;
const PING_PONG: u32 = 3;

/// The routine for the shader's specialization constants.
pub fn sample_for(form: &kernels::Noise<Words>) -> Option<Routine> {
    let routines: [Routine; 2] = match form.noise_type as u32 {
        _ if form.warp_enabled || form.periodic => return None,
        SIMPLEX => [sample::<SIMPLEX, false>, sample::<SIMPLEX, true>],
        SIMPLEX_SMOOTH => [
            sample::<SIMPLEX_SMOOTH, false>,
            sample::<SIMPLEX_SMOOTH, true>,
        ],
        CELLULAR => [sample::<CELLULAR, false>, sample::<CELLULAR, true>],
        PERLIN => [sample::<PERLIN, false>, sample::<PERLIN, true>],
        _ => return None,
    };
    Some(routines[usize::from(form.is_3d)])
}

struct Settings<'a> {
    vectors: Words<'a>,
    seed: i32,
    fractal: u32,
    octaves: i32,
    /// The first octave's.
    amplitude: f32,
    lacunarity: f32,
    gain: f32,
    weighted_strength: f32,
    ping_pong_strength: f32,
    distance: u32,
    result: u32,
    jitter: f32,
}

/// The octaves so far.
#[derive(Clone, Copy)]
struct Fractal<S> {
    sum: Floats<S>,
    amplitude: Floats<S>,
}

impl<S: Simd> Fractal<S> {
    #[inline(always)]
    fn new(simd: S, settings: &Settings) -> Self {
        Self {
            sum: Floats::all(simd, 0.0),
            amplitude: Floats::all(simd, settings.amplitude),
        }
    }

    /// As `noise_fold()`.
    #[inline(always)]
    fn add(&mut self, settings: &Settings, value: Floats<S>, is_3d: bool) {
        let (share, weight) = match settings.fractal {
            RIDGED => (1.0 - value.abs() * 2.0, 1.0 - value.abs()),
            PING_PONG => {
                let t = (value + 1.0) * settings.ping_pong_strength;
                let t = t - (t * 0.5).truncated().to_floats() * 2.0;
                let t = t.min(2.0 - t);
                (t * 2.0 - 1.0, t)
            }
            _ if is_3d => (value, (value + 1.0) * 0.5),
            _ => (value, ((value + 1.0) * 0.5).min(Floats::all(value.0, 1.0))),
        };
        self.sum = share.mul_add(self.amplitude, self.sum);
        if settings.weighted_strength != 0.0 {
            self.amplitude = self.amplitude * ((weight - 1.0) * settings.weighted_strength + 1.0);
        }
        self.amplitude = self.amplitude * settings.gain;
    }
}

/// The samples of some workgroups. Their coordinates have the offset and the frequency in them.
struct Patch<'a> {
    settings: Settings<'a>,
    /// The last is repeated to the end of its chunk.
    xs: [f32; WIDEST],
    width: usize,
    ys: [f32; ROWS],
    height: usize,
    z: f32,
    target: Column<'a>,
    /// The first sample's element, and the way to the one below it.
    first: usize,
    pitch: usize,
}

impl<'a> Patch<'a> {
    fn of(pass: &Pass<'a>, groups: Range<u32>, [strip, layer]: [u32; 2]) -> Self {
        let noise: kernels::Noise<_> = pass.arguments();
        let ([pitch, rows, _], fractal) = (
            noise.size.map(|side| side as usize),
            noise.fractal_type as u32,
        );
        let [left, right] = [groups.start, groups.end]
            .map(|group| (group as usize * NOISE_PATCH[0] as usize).min(pitch));
        let top = (strip as usize * ROWS).min(rows);
        let coordinate = |axis: usize, index: usize| {
            let given = noise
                .coordinates
                .get([0, pitch, pitch + rows][axis] + index);
            (f32::from_bits(given) + noise.offset[axis]) * noise.frequency
        };
        let mut xs = [0.0; WIDEST];
        for (index, x) in xs[..(right - left).next_multiple_of(LANES)]
            .iter_mut()
            .enumerate()
        {
            *x = coordinate(0, (left + index).min(right - 1));
        }
        let is_fractal = fractal != NO_FRACTAL;
        Self {
            settings: Settings {
                vectors: noise.vectors_3d,
                seed: noise.seed,
                fractal,
                octaves: if is_fractal { noise.octaves } else { 1 },
                amplitude: if is_fractal { noise.scales[0] } else { 1.0 },
                lacunarity: noise.lacunarity,
                gain: noise.gain,
                weighted_strength: noise.weighted_strength,
                ping_pong_strength: noise.ping_pong_strength,
                distance: noise.distance_function as u32,
                result: noise.return_type as u32,
                jitter: noise.jitter,
            },
            xs,
            width: right - left,
            ys: std::array::from_fn(|row| coordinate(1, top + row)),
            height: ROWS.min(rows - top),
            z: coordinate(2, layer as usize),
            target: noise.target.words_at(noise.to, 0),
            first: (layer as usize * rows + top) * pitch + left,
            pitch,
        }
    }

    #[inline(always)]
    fn store(&self, column: usize, row: usize, values: &[u32]) {
        let first = self.first + row * self.pitch + column;
        self.target.write(first..first + values.len(), values);
    }

    #[inline(always)]
    fn sample<S: Simd, const KIND: u32, const IS_3D: bool>(&self, simd: S) {
        match KIND {
            PERLIN => self.sample_upright::<S, Perlin<S, IS_3D>>(simd, IS_3D),
            CELLULAR if IS_3D => self.sample_upright::<S, Cellular<S, 27>>(simd, true),
            CELLULAR => self.sample_upright::<S, Cellular<S, 9>>(simd, false),
            _ => self.sample_skewed::<S, KIND, IS_3D>(simd),
        }
    }

    #[inline(always)]
    fn sample_upright<S: Simd, C: Cells<S>>(&self, simd: S, is_3d: bool) {
        let (settings, mut cells) = (&self.settings, C::new(simd));
        for column in (0..self.width).step_by(LANES) {
            let (mut x, mut ys, mut z) = (chunk_at(simd, &self.xs, column), self.ys, self.z);
            let mut rows = [Fractal::new(simd, settings); ROWS];
            for octave in 0..settings.octaves {
                let mut entered = None;
                for (y, fractal) in ys.iter_mut().zip(&mut rows).take(self.height) {
                    let row = C::row_of(*y);
                    if entered.replace(row) != Some(row) {
                        cells.enter(settings, settings.seed.wrapping_add(octave), x, row, z);
                    }
                    fractal.add(settings, cells.value(settings, row, *y), is_3d);
                    *y *= settings.lacunarity;
                }
                (x, z) = (x * settings.lacunarity, z * settings.lacunarity);
            }
            for (row, fractal) in rows[..self.height].iter().enumerate() {
                self.store(
                    column,
                    row,
                    &fractal.sum.1.0[..LANES.min(self.width - column)],
                );
            }
        }
    }

    /// The rows are laid end to end, so that a width such as 33 leaves no lanes idle.
    #[inline(always)]
    fn sample_skewed<S: Simd, const KIND: u32, const IS_3D: bool>(&self, simd: S) {
        let (settings, width) = (&self.settings, self.width);
        let (mut xs, mut ys) = ([0.0; WIDEST * ROWS], [0.0; WIDEST * ROWS]);
        for row in 0..self.height {
            xs[row * width..][..width].copy_from_slice(&self.xs[..width]);
            ys[row * width..][..width].fill(self.ys[row]);
        }
        for first in (0..width * self.height).step_by(LANES) {
            let at = [
                chunk_at(simd, &xs, first),
                chunk_at(simd, &ys, first),
                Floats::all(simd, self.z),
            ];
            let (mut at, mut fractal) = (simplex::skew(at, IS_3D), Fractal::new(simd, settings));
            for octave in 0..settings.octaves {
                let seed = Ints::all(simd, settings.seed.wrapping_add(octave));
                let value = simplex::octave(KIND == SIMPLEX_SMOOTH, IS_3D, seed, at);
                fractal.add(settings, value, IS_3D);
                at = [
                    at[0] * settings.lacunarity,
                    at[1] * settings.lacunarity,
                    at[2] * settings.lacunarity,
                ];
            }
            xs[first..][..LANES].copy_from_slice(bytemuck::cast_slice(&fractal.sum.1.0));
        }
        for row in 0..self.height {
            self.store(0, row, bytemuck::cast_slice(&xs[row * width..][..width]));
        }
    }
}

#[inline(always)]
fn chunk_at<S: Simd>(simd: S, floats: &[f32], first: usize) -> Floats<S> {
    let words = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&floats[first..][..LANES]));
    Floats(simd, simd.pin(Chunk(words)))
}

fn sample<const KIND: u32, const IS_3D: bool>(pass: &Pass, groups: Range<u32>, at: [u32; 2]) {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2")]
    fn avx2<const KIND: u32, const IS_3D: bool>(patch: &Patch) {
        patch.sample::<_, KIND, IS_3D>(crate::simd::Avx2::enabled());
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,bmi1,bmi2")]
    fn avx512<const KIND: u32, const IS_3D: bool>(patch: &Patch) {
        patch.sample::<_, KIND, IS_3D>(crate::simd::Avx512::enabled());
    }

    let patch = Patch::of(pass, groups, at);
    match pass.set {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a `Native` has only an instruction set that is present.
        InstructionSet::Avx2 => unsafe { avx2::<KIND, IS_3D>(&patch) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        InstructionSet::Avx512 => unsafe { avx512::<KIND, IS_3D>(&patch) },
        #[cfg(target_arch = "aarch64")]
        InstructionSet::Neon => patch.sample::<_, KIND, IS_3D>(Baseline::<true>),
        _ => patch.sample::<_, KIND, IS_3D>(Baseline::<false>),
    }
}
